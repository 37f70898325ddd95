from typing import Any

from swiftcluster.blocks.block import Block


class _Block(Block):
    def column_squares(self, labels: Any, means: Any) -> Any:
        squares = (self.values - means[labels]) ** 2
        return squares if self.weights is None else squares * self.weights[:, None]


def open_block(
    values: Any, weights: Any, team: Any, *, gaps: Any = None, once: bool = False
) -> Any:
    if gaps is not None or hasattr(values, "indptr"):
        raise NotImplementedError("sparse rows and missing values have no block yet")
    return _Block(values, weights, team, once=once)
