"""A codebook of binary vectors."""

from numbers import Real
from typing import Any, Self

import numpy as np

from softvq._codebooks.flat import FlatCodebook
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.bit_format import BitFormat
from softvq._data.matrix import Matrix
from softvq._encodings.bits import unpack
from softvq._utils.public import public
from softvq._utils.threads import thread_pool

MAX_MATCHES = 2**28  # of a range search, at up to 16 bytes each
MATCHES_A_ROW = 1024  # sizes the blocks of a range search: a block's matches are held twice
# The size of an answer is foreseen from so many runs of rows, which are a small share of all.
SAMPLED_RUNS, SAMPLED_ONE_IN, MAX_RUN = 16, 128, 8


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

    def range_search(
        self, X: Any, radius: float, *, n_threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All codevectors within `radius` of each row: nearest first, the lowest index on a tie.

        Parameters
        ----------
        X, n_threads
            As in `encode`.
        radius : number
            The largest distance of a match. Unlike in faiss, it is included.

        Returns
        -------
        lims, distances, indices : 1-D arrays
            The matches of row i are `indices[lims[i]:lims[i + 1]]`. Distances are as in `search`,
            and the others int64. More than 2**28 matches in all are refused.

        Examples
        --------
        >>> book = BinaryCodebook([[0, 0, 0], [0, 1, 1], [1, 1, 1]])
        >>> lims, distances, indices = book.range_search([[1, 1, 1], [1, 0, 0]], 1)
        >>> lims.tolist(), distances.tolist(), indices.tolist()
        ([0, 2, 3], [0, 1, 1], [2, 1, 0])
        """
        if isinstance(radius, bool) or not isinstance(radius, Real) or not float(radius) >= 0:
            raise ValueError(f"radius must be a number of at least 0, not {radius!r}")
        matrix, metric = self.input_format.adopt(X), self.input_format.metric
        lims = np.zeros(matrix.n_rows + 1, np.int64)
        distances, indices = [np.empty(0, metric.distance_dtype)], [np.empty(0, np.int64)]
        with thread_pool(n_threads) as pool:
            self._need_room(matrix, float(radius), pool)
            for span, rows in self._blocks(matrix, pool, MATCHES_A_ROW):
                view = metric.encoding.view(rows, pool=pool)
                counts, scores, found = self._searcher.within(view, pool, float(radius))
                lims[1:][span] = lims[span.start] + np.cumsum(counts)
                if lims[span.stop] > MAX_MATCHES:
                    raise _too_many(radius, span.stop)
                distances.append(scores.astype(metric.distance_dtype, copy=False))
                indices.append(found)
        return lims, _joined(distances), _joined(indices)

    def _need_room(self, matrix: Matrix, radius: float, pool: ThreadPool) -> None:
        """Count the matches, without keeping them, if a sample says that they may be too many."""

        def count(rows: np.ndarray) -> int:
            view = self.input_format.encoding.view(rows, pool=pool)
            return self._searcher.count_within(view, pool, radius)

        if matrix.n_rows * len(self) <= MAX_MATCHES:
            return
        length = min(MAX_RUN, 1 + matrix.n_rows // (SAMPLED_RUNS * SAMPLED_ONE_IN))
        starts = np.linspace(0, matrix.n_rows - length, SAMPLED_RUNS).astype(int).tolist()
        runs = [self.input_format.rows(matrix, at, at + length, pool) for at in starts]
        if count(np.concatenate(runs)) * matrix.n_rows < MAX_MATCHES / 2 * SAMPLED_RUNS * length:
            return
        total = 0
        for span, rows in self._blocks(matrix, pool, MATCHES_A_ROW):
            if (total := total + count(rows)) > MAX_MATCHES:
                raise _too_many(radius, span.stop)

    def _options(self) -> dict[str, Any]:
        names = ("packed", "n_bits", "bitorder", "missing", "metric")
        return {name: getattr(self, name) for name in names}


def _too_many(radius: float, n_rows: int) -> ValueError:
    return ValueError(
        f"within radius={radius:g}, the first {n_rows:,} rows of X already have more matches than "
        f"the limit of {MAX_MATCHES:,}; use a smaller radius, or search fewer rows at a time"
    )


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """The parts as one array. Each is freed once it is copied, so the whole is never held twice."""
    whole = np.empty(sum(map(len, parts)), parts[0].dtype)
    end = len(whole)
    while parts:
        part = parts.pop()
        whole[end - len(part) : end] = part
        end -= len(part)
    return whole
