"""A codebook of binary vectors."""

from typing import Any, Self

import numpy as np

from softvq._codebooks.flat import FlatCodebook
from softvq._data.bit_format import BitFormat
from softvq._data.matrix import Matrix
from softvq._encodings.bits import unpack
from softvq._utils.public import public


@public
class BinaryCodebook(FlatCodebook):
    """An immutable set of binary codevectors, searched by Hamming or Jaccard distance.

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
    metric : {"hamming", "jaccard", "tanimoto"}
        The last two are one: 1 − both / either, and 0 between two empty rows.

    Examples
    --------
    >>> book = BinaryCodebook([[0, 0, 0], [1, 1, 1]])
    >>> book.encode([[1, 0, 1], [0, 0, 1]]).tolist()
    [1, 0]
    """

    saved_kind = "binary"
    input_format: BitFormat

    def __init__(
        self,
        vectors: Any,
        packed: bool = False,
        n_bits: int | None = None,
        bitorder: str = "big",
        missing: str = "error",
        *,
        metric: str = "hamming",
    ) -> None:
        self._hold(*self._converted(vectors, packed, n_bits, bitorder, missing, metric))

    @staticmethod
    def _converted(
        vectors: Any, packed: Any, n_bits: Any, bitorder: Any, missing: Any, metric: Any = "hamming"
    ) -> tuple[BitFormat, np.ndarray]:
        matrix = Matrix(vectors, "vectors")
        input_format = BitFormat.of(matrix, packed, n_bits, bitorder, missing, metric)
        return input_format, input_format.complete_rows(matrix)

    def for_rows_like(self, X: Any, **options: Any) -> Self:
        """The same codebook for bits in another form, which X and the options of `__init__` say."""
        book = object.__new__(type(self))
        vars(book).update(vars(self))
        book._hold(BitFormat.of(Matrix(X), **self._options() | options), self.codevectors)
        return book

    @property
    def packed(self) -> bool:
        return self.input_format.packed

    @property
    def n_bits(self) -> int:
        return self.dim

    @property
    def bitorder(self) -> str:
        return self.input_format.bitorder

    @property
    def missing(self) -> str:
        return "ignore" if self.input_format.gapped else "error"

    @property
    def bits(self) -> np.ndarray:
        """The codevectors as a bool array of shape (size, n_bits)."""
        return unpack(self.codevectors, self.dim).view(bool)

    def as_bytes(self) -> np.ndarray:
        """The codevectors as the bytes that the user's packed rows are, or would be."""
        return self.input_format.as_bytes(self.codevectors)

    def _options(self) -> dict[str, Any]:
        names = ("packed", "n_bits", "bitorder", "missing", "metric")
        return {name: getattr(self, name) for name in names}
