"""A codebook of binary vectors."""

from typing import Any

import numpy as np

from softvq._codebooks.base import Codebook
from softvq._core.bit_scorers import HammingByRow
from softvq._core.scorer import Scorer
from softvq._core.team import Team
from softvq._input.bits import BitForm
from softvq._input.table import Table
from softvq._spaces.bits import FEW_ROWS, GappedSpace, unpack


class BinaryCodebook(Codebook):
    """An immutable set of binary codevectors, searched by Hamming distance.

    Parameters
    ----------
    vectors : array of shape (size, columns)
        The codevectors. Rows given later must have the same form.
    packed : bool
        False: a column is a bit. True: a row is packed bytes or wider integers.
    n_bits : int, optional
        The width of packed rows whose last column is partly padding.
    bitorder : {"big", "little"}
        Whether the first bit of a packed column is its most or its least significant.
    missing : {"error", "ignore"}
        With "ignore", NaN in a row to encode is a gap, and distance counts the known bits.

    Examples
    --------
    >>> book = BinaryCodebook([[0, 0, 0], [1, 1, 1]])
    >>> book.encode([[1, 0, 1], [0, 0, 1]]).tolist()
    [1, 0]
    """

    _kind = "binary"
    _distance_dtype = np.int32
    _form: BitForm

    def __init__(
        self,
        vectors: Any,
        packed: bool = False,
        n_bits: int | None = None,
        bitorder: str = "big",
        missing: str = "error",
    ) -> None:
        table = Table(vectors, "vectors")
        form = BitForm.of(table, packed, n_bits, bitorder, missing)
        self._hold(form, form.complete_rows(table))

    @property
    def packed(self) -> bool:
        return self._form.packed

    @property
    def n_bits(self) -> int:
        return self.dim

    @property
    def bitorder(self) -> str:
        return self._form.bitorder

    @property
    def missing(self) -> str:
        return "ignore" if isinstance(self._form.space, GappedSpace) else "error"

    @property
    def bits(self) -> np.ndarray:
        """The codevectors as a bool array of shape (size, n_bits)."""
        return unpack(self._codevectors, self.dim).view(bool)

    def _as_bytes(self) -> np.ndarray:
        """The codevectors as the bytes that the user's packed rows are, or would be."""
        if self.packed:
            return self.vectors.reshape(len(self), -1).view(np.uint8)
        return np.packbits(self.bits, 1, "big" if self.bitorder == "big" else "little")

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("packed", "n_bits", "bitorder", "missing")}

    def _encode(self, table: Table, n_threads: int | None) -> Any:
        # A query or two takes less time than setting up a scan, once the scorer is there.
        scorer = self._scorers.get("by row")
        if table.n_rows < FEW_ROWS and type(scorer) is HammingByRow and not table.lazy:
            return scorer.encode(self._form.convert(table, 0, table.n_rows, Team(1)))
        return super()._encode(table, n_threads)

    def _scorer(self, rows: np.ndarray, team: Team, every_distance: bool) -> Scorer:
        space = self._form.space
        path = "by row" if every_distance else space.path(len(self), rows, binary=True)
        if path not in self._scorers:
            self._scorers[path] = space.binary_scorer(self._codevectors, path, team)
        return self._scorers[path]
