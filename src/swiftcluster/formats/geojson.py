"""Writing rows and centres as a GeoJSON feature collection (RFC 7946)."""

import collections
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from swiftcluster.formats.batch import Batch
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.writing import Answered, Form, write_table

Position = tuple[float, float] | None  # Longitude first.


def _feature(position: Position, properties: bytes) -> bytes:
    point = b'{"type": "Point", "coordinates": [%r, %r]}' % position if position else b"null"
    return b'{"type": "Feature", "geometry": %s, "properties": %s}' % (point, properties)


def write_features(
    grouped: Iterable[Answered],
    stream: Any,
    form: Form,
    batches: Callable[[], Iterable[Batch]],
    positions: Callable[[CleanBatch], Iterable[Position]],
    centers: Iterable[tuple[Position, dict[str, Any]]],
) -> Iterator[int]:
    """As `write_table`. A row's properties are its line of JSON Lines. The centres come last."""
    waiting, lines, comma = collections.deque[Position](), io.BytesIO(), b""

    def noted() -> Iterator[Answered]:
        for answered in grouped:
            waiting.extend(positions(answered[0]))
            yield answered

    stream.write(b'{"type": "FeatureCollection", "features": [\n')
    for done in write_table(noted(), lines, form._replace(kind="jsonl"), batches):
        if rows := lines.getvalue().split(b"\n")[:-1]:
            stream.write(comma + b",\n".join(_feature(waiting.popleft(), row) for row in rows))
            comma = b",\n"
        lines.seek(0)
        lines.truncate()
        yield done
    features = (_feature(position, json.dumps(own).encode()) for position, own in centers)
    stream.write(comma + b",\n".join(features) + b"\n]}\n")
