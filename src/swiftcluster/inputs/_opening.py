from typing import Any

from swiftcluster.blocks.block import Block


def open_block(
    values: Any, weights: Any, team: Any, *, gaps: Any = None, once: bool = False
) -> Any:
    if gaps is not None or hasattr(values, "indptr"):
        raise NotImplementedError("sparse rows and missing values have no block yet")
    return Block(values, weights, team, once=once)
