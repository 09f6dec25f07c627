"""Real vectors as the entries of a sparse matrix, so that time and memory follow those.

What is stored of a row is its number among the distinct rows. Only the columns that have an entry
count as components, so centroids are no wider than the entries are many.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.sparse import SparseRows, narrow_columns, number_by_content
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.reals import Directions, RealEncoding, Reals

Entries = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # See `SparseRows`.


@dataclass(frozen=True)
class SparseReals(RealEncoding):
    entries: Entries = field(compare=False)
    used: np.ndarray = field(compare=False)  # The matrix's column for each component.
    n_columns: int
    max_squared_length: float  # Of a row.

    @classmethod
    def of(cls, dense: Reals, csr: Any) -> tuple[Self, np.ndarray]:
        """The encoding and the rows of a SciPy CSR matrix whose rows `dense` accepts."""
        if not (csr.has_canonical_format and csr.data.all()):
            csr = csr.astype(float)  # It is a copy, so the user's is left as it is.
            csr.sum_duplicates()
            csr.eliminate_zeros()
        starts = csr.indptr.astype(np.int64)
        values = np.ascontiguousarray(csr.data[: starts[-1]], float)
        if isinstance(dense, Directions):  # The largest entry comes first, or squares may overflow.
            lengths = np.diff(starts)
            filled, lengths = starts[:-1][lengths > 0], lengths[lengths > 0]
            values = values / np.repeat(np.maximum.reduceat(np.abs(values), filled), lengths)
            values = values / np.repeat(np.sqrt(np.add.reduceat(values**2, filled)), lengths)
        used, columns = narrow_columns(np.ascontiguousarray(csr.indices[: starts[-1]]), dense.dim)
        numbers, firsts, longest = number_by_content(starts, columns, values)
        longest = max(longest, 1e-250)
        entries = starts[firsts], starts[1:][firsts], columns, values
        return cls(len(used), dense.dtype, entries, used, dense.dim, longest), numbers[:, None]

    @property
    def components_read(self) -> float:
        return len(self.entries[-1]) / len(self.entries[0])

    def narrowed(self, vectors: np.ndarray) -> np.ndarray:
        return vectors.take(self.used, axis=1)

    def restored(self, vectors: np.ndarray) -> np.ndarray:
        if self.dim == self.n_columns:
            return vectors
        wide = np.zeros((len(vectors), self.n_columns), vectors.dtype)
        for row, vector in zip(wide, vectors, strict=True):
            row[self.used] = vector
        return wide

    @property
    def row_bytes(self) -> int:
        return 4

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return SparseRows(rows, *self.entries, self.dim, weights, index)

    def points(self, rows: np.ndarray) -> np.ndarray:
        if rows.dtype.kind == "f":  # These are codevectors, which are dense.
            return rows.astype(float)
        starts, stops, columns, values = self.entries
        points = np.zeros((len(rows), self.dim))
        for point, number in zip(points, rows[:, 0], strict=True):
            span = slice(starts[number], stops[number])
            point[columns[span]] = values[span]
        return points

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return centroids.astype(self.dtype, copy=False)
