"""Reading a table once, into the rows that a fit takes."""

import itertools
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swiftcluster.data.coding import Recoder, coding_for
from swiftcluster.data.encoding import Encoder, OneHotRows, not_numeric
from swiftcluster.data.outline import Outline
from swiftcluster.data.schema import MOST_CATEGORIES, EncodedRows, Schema
from swiftcluster.data.table import Table
from swiftcluster.errors import OptionError
from swiftcluster.formats.cleaning.columns import ColumnChoice, ColumnSurvey, Wishes
from swiftcluster.formats.files import array_files
from swiftcluster.sources.spool import Spool
from swiftcluster.sources.stored import Stored


class Loaded(NamedTuple):
    table: Table
    rows: EncodedRows
    choice: ColumnChoice
    outline: Outline


def load_table(
    table: Table, wishes: Wishes, gaps: bool = True, threads: int | None = None
) -> Loaded:
    """Chooses the columns and encodes them. Without `gaps`, a missing value is an error.

    A large table's columns are chosen on its first batch. If all its batches together lead to
    other ones, it is read again.
    """
    recoder = Recoder(coding_for(table.first, wishes), spared=wishes.weights)
    first = recoder.recoded(table.first)
    survey = ColumnSurvey(first)
    for clean in table.held:
        survey.add(first if clean is table.first else recoder.recoded(clean))
    surveyed, named = not table.large, table.first.batch.named
    try:
        choice = survey.choose(wishes)
    except OptionError:
        if surveyed or not table.files:
            raise
        for clean in itertools.islice(table, 1, None):  # The first batch may only look idle.
            survey.add(recoder.recoded(clean))
        choice, surveyed = survey.choose(wishes), True
    plain = choice.used == table.first.batch.names and not choice.weights and not choice.categorical
    plain = plain and not recoder.coding
    if table.large and table.files and plain and (stored := array_files(table.files)):
        outline = Outline()
        for file, part in zip(table.files, stored.parts, strict=True):
            outline.add_rows(file.name, part.count)
        return Loaded(table, EncodedRows(Schema.of(choice.used, {}), stored, None), choice, outline)
    while True:
        for name in filter(survey.is_label, choice.used):
            found = None if name in choice.categorical else first.values(name)
            if found and len(found.strays):  # True and false are numbers, if asked for.
                raise not_numeric(table.first, name)
        encoder = Encoder(choice.used, choice.categorical, wishes.strict, gaps, threads)
        values, weights = _encoded(table, recoder, encoder, choice, None if surveyed else survey)
        earlier, choice, surveyed = choice, choice if surveyed else survey.choose(wishes), True
        if (choice.used, choice.categorical) == (earlier.used, earlier.categorical):
            break
    schema = Schema.of(encoder.names, {name: c.usual() for name, c in encoder.categories.items()})
    if schema.categories:
        values = OneHotRows(values, encoder.one_hot(schema.categories))
    schema = schema._replace(coding=recoder.coding_of(choice))
    if not named and wishes.strict and not schema.is_encoded:
        schema = Schema(schema.width)
    encoder.outline.note(*recoder.notes(choice.used))
    encoder.outline.doubt(*survey.notes(choice))
    return Loaded(table, EncodedRows(schema, values, weights), choice, encoder.outline)


def _encoded(
    table: Table,
    recoder: Recoder,
    encoder: Encoder,
    choice: ColumnChoice,
    survey: ColumnSurvey | None,
) -> tuple[Stored, Stored | None]:
    room = table.budget.answers if table.large else np.inf
    values, weights = (Spool(room, table.budget.scratch) for _ in range(2))
    recoder.counts.clear()
    for read in table:
        clean = recoder.recoded(read)
        if survey and read is not table.first:
            survey.add(clean)
        values.append(encoder.compact(clean))
        if choice.weights:
            weights.append(encoder.weights(clean, choice.weights))
        for name, found in encoder.categories.items():
            if len(found.counts) > MOST_CATEGORIES:
                Schema.of([name], {name: found.usual()})  # It refuses too many.
    if table.large:
        pa.default_memory_pool().release_unused()
    return values.stored(), weights.stored() if choice.weights else None
