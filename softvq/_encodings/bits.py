"""Bits in 32-bit words, with and without gaps. A centroid holds the share of ones in each bit."""

from typing import ClassVar

import numpy as np

from softvq._core.design.annealed_lloyd import SHARE_LEVELS
from softvq._core.rows.base import Rows
from softvq._core.rows.bits import BitRows, GappedRows
from softvq._core.rows.packing import binarise
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Centers, Codevectors, Shares

DENSITY_SAMPLE_ROWS = 64


def unpack(words: np.ndarray, dim: int) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), axis=1, count=dim, bitorder="little")


def mean_set_bits(rows: np.ndarray) -> float:
    """The mean number of set bits in a row, from a sample."""
    sample = rows[:: max(1, len(rows) // DENSITY_SAMPLE_ROWS)]
    return int(np.bitwise_count(sample).sum()) / len(sample)


class Bits(Encoding):
    centroid_dtype: ClassVar[type] = np.float32
    centroid_range = (0, 1)

    @property
    def words(self) -> int:
        return (self.dim + 31) // 32

    @property
    def row_bytes(self) -> int:
        return 4 * self.words

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return BitRows(rows, self.dim, weights, index)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return unpack(rows, self.dim).astype(float)

    def codevectors(self, centroids: np.ndarray, pool: ThreadPool) -> np.ndarray:
        return binarise(centroids, pool)

    def rough(self, centroids: np.ndarray) -> Centers:
        levels = np.rint(SHARE_LEVELS * centroids).astype(np.uint8)
        return Shares(np.pad(levels, ((0, 0), (0, -self.dim % 32))))

    def as_rows(self, centers: Centers, pool: ThreadPool) -> tuple[Encoding, np.ndarray]:
        if isinstance(centers, Codevectors):
            return Bits(self.dim), centers.values
        return Bits(self.dim), self.codevectors(centers.values, pool)


class GappedBits(Bits):
    """A row is the words of its known ones, then those of its known zeros."""

    has_gaps = True

    @property
    def row_bytes(self) -> int:
        return 8 * self.words

    def view(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
        pool: ThreadPool | None = None,
    ) -> Rows:
        return GappedRows(rows, self.dim, weights, index)

    def known_weights(self, sums: np.ndarray) -> np.ndarray:
        """For each cell and bit, the weight of the rows in which that bit is known."""
        return sums[:, : self.dim] + sums[:, 32 * self.words :][:, : self.dim]

    def means(self, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        known = self.known_weights(sums)
        return np.divide(sums[:, : self.dim], known, out=np.full(known.shape, 0.5), where=known > 0)
