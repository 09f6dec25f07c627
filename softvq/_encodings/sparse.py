"""Real vectors as the entries of a sparse matrix. What is stored of a row is its number there.

The default method trains on these, in time and memory that follow the stored entries.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.sparse import SparseRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.reals import Directions, RealEncoding, Reals


@dataclass(frozen=True)
class SparseReals(RealEncoding):
    entries: tuple[np.ndarray, np.ndarray, np.ndarray] = field(compare=False)  # See `SparseRows`.
    max_squared_length: float  # Of a row.

    @classmethod
    def of(cls, dense: Reals, csr: Any) -> Self:
        """For a SciPy CSR matrix whose rows `dense` accepts. It is left as it is."""
        csr = csr.astype(float)
        csr.sum_duplicates()
        values, starts, lengths = csr.data, csr.indptr, np.diff(csr.indptr)
        if isinstance(dense, Directions):  # The largest entry comes first, or squares may overflow.
            values = values / np.repeat(np.maximum.reduceat(np.abs(values), starts[:-1]), lengths)
            values = values / np.repeat(np.sqrt(np.add.reduceat(values**2, starts[:-1])), lengths)
        longest = np.bincount(np.repeat(np.arange(csr.shape[0]), lengths), values**2, 1).max()
        entries = starts.astype(np.int64), csr.indices.astype(np.int32), values
        return cls(dense.dim, dense.dtype, entries, max(longest, 1e-250))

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
        starts, columns, values = self.entries
        points = np.zeros((len(rows), self.dim))
        for point, number in zip(points, rows[:, 0], strict=True):
            span = slice(starts[number], starts[number + 1])
            point[columns[span]] = values[span]
        return points

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return centroids
