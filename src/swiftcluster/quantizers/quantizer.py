"""`Quantizer`: codebooks that turn a row into a few small numbers, and back."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.data import arrays, kinds
from swiftcluster.numeric import Array
from swiftcluster.quantizers.coder import CELLS_IN_CACHE, Coder
from swiftcluster.wording import counted

if TYPE_CHECKING:
    from swiftcluster.model_file import SavedQuantizer


class Quantizer:
    """A product or a residual quantizer.

    Attributes:
        kind: "product", whose codebooks each cover a run of columns, or "residual", whose
            codebooks' entries add up to a row.
        codebooks: Parts or levels x k x width, read-only, in the space that was clustered.
        columns: The names of the columns that `decode` gives, or None.
        error: The weighted mean squared distance from a training row to its decoded form, in the
            space that was clustered, over about 1,000 of those rows.
    """

    def __init__(self, coder: Coder, error: float, room: kinds.Room = kinds.NO_LIMIT) -> None:
        self.coder, self.error, self._room = coder, error, room
        self.kind, self.columns = coder.kind, coder.preparation.schema.columns
        self.codebooks = np.stack([stage.centers for stage in coder.stages])
        self.codebooks.flags.writeable = False

    def __repr__(self) -> str:
        count, groups, _ = self.codebooks.shape
        return (
            f"<Quantizer: {counted(self.coder.preparation.schema.width, 'column')} as "
            f"{counted(count, self._stage)} of {groups} groups, error {self.error:.6g}>"
        )

    @property
    def _stage(self) -> str:
        return "part" if self.kind == "product" else "level"

    def encode(self, data: Any) -> Any:
        """A code for each row and codebook, in the narrowest unsigned type.

        It takes what `Clustering.predict` takes. Files are streamed, and Dask data gives a lazy
        Dask array.
        """
        if kinds.is_at_hand(data):
            return self.coder.codes(data)
        from swiftcluster.data.predicting import measured

        return measured(data, self.coder, "codes", self._room)

    def decode(self, codes: Any) -> Any:
        """The float32 rows that the codes stand for, in the data's own units.

        A residual quantizer also takes the codes of just its first levels.
        """
        width = self.coder.preparation.schema.width
        if kinds.is_dask(codes):
            self.decode(np.empty((0, *codes.shape[1:]), codes.dtype))
            whole = codes.rechunk({1: -1})
            chunks, meta = (whole.chunks[0], (width,)), np.empty((0, width), np.float32)
            return whole.map_blocks(self.decode, chunks=chunks, meta=meta)
        codes = self._checked(codes)
        rows = np.empty((len(codes), width), np.float32)
        books, preparation = self.codebooks, self.coder.preparation
        books = books.astype(np.float32) if preparation.divisors is None else books
        for slab in arrays.slabs(rows, CELLS_IN_CACHE):
            if self.kind == "product":
                entries = codes[slab].astype(np.intp) + np.arange(len(books)) * books.shape[1]
                decoded = books.reshape(-1, books.shape[2]).take(entries, 0).reshape(-1, width)
            else:
                decoded = books[0][codes[slab, 0]]
                for level in range(1, codes.shape[1]):
                    decoded += books[level][codes[slab, level]]
            rows[slab] = preparation.restore_centers(decoded)
        return rows

    def _checked(self, given: Any) -> Array:
        codes, (count, groups, _) = np.asarray(given), self.codebooks.shape
        fewest = 1 if self.kind == "residual" else count
        if codes.ndim != 2 or not fewest <= codes.shape[1] <= count:
            raise ValueError(
                f"the codes have shape {codes.shape}, but the quantizer has "
                f"{counted(count, self._stage)}; give rows x {count}"
                + ", and one row as [codes]"
                * (codes.ndim == 1)
            )
        if codes.dtype.kind not in "iu":
            raise TypeError(f"the codes are {codes.dtype}; give whole numbers, as encode does")
        if codes.size and not 0 <= int(codes.min()) <= int(codes.max()) < groups:
            row, stage = np.argwhere((codes < 0) | (codes >= groups))[0]
            raise ValueError(
                f"the code in row {row}, column {stage} is {codes[row, stage]}; "
                f"give codes from 0 to {groups - 1}, from this quantizer's encode"
            )
        return codes

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the quantizer to a file of plain data, for `swiftcluster.load`."""
        from swiftcluster import model_file
        from swiftcluster.atomic import replacing, writing

        with replacing(path) as draft, writing(draft, path) as stream:
            model_file.write_quantizer(stream, self.saved())

    def saved(self) -> "SavedQuantizer":
        """What a model file holds."""
        from swiftcluster.model_file import SavedQuantizer

        return SavedQuantizer(self.kind, self.coder.preparation, self.coder.stages, self.error)

    def to_faiss(self) -> Any:
        """A trained `faiss.ProductQuantizer`, or a `faiss.ResidualQuantizer` with a beam of 1."""
        from swiftcluster.quantizers.to_faiss import faiss_quantizer

        if self.coder.preparation.divisors is not None:
            raise ValueError(
                "faiss's quantizers cannot scale columns; scale the data first, "
                'and train with scale="none"'
            )
        return faiss_quantizer(self.kind, self.codebooks)
