"""Rows that are converted a block at a time on every pass, so that memory stays bounded."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block, CellStats
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.source import Partition, Result, Source, TrainingSet
from softvq._data.weights import Weights
from softvq._encodings.centers import Codevectors
from softvq._encodings.reals import Reals
from softvq._encodings.sparse import SparseReals
from softvq._utils.limits import MAX_VALUE

BLOCK_BYTES = 2**25
# A block that needs no copy is this much larger, to spread the cost of its sums.
IN_PLACE_FACTOR = 4
# A sparse matrix with more of its entries set is quicker as bytes, and hardly larger when dense.
MAX_SPARSE_DENSITY = 0.25


def rows_per_block(row_bytes: int) -> int:
    return max(64, BLOCK_BYTES // (row_bytes + 32))  # 32: a label, a distance, a weight


class Stream(Source):
    def __init__(
        self, input_format: InputFormat, matrix: Matrix, weights: Weights | None, pool: ThreadPool
    ) -> None:
        self.input_format, self.matrix = input_format, matrix
        self.weights, self.pool = weights, pool
        self.metric, self.encoding = input_format.metric, input_format.encoding
        self.n_rows = matrix.n_rows
        self._in_place, self._checked = input_format.in_place(matrix), False
        self.weight = weights.total if weights else matrix.n_rows

    def block(self, start: int, stop: int) -> Block:
        if self._checked and self._in_place is not None:
            rows = self._in_place[start:stop]
        else:
            rows = self.input_format.rows(self.matrix, start, stop, self.pool)
        weights = self.weights.run(start, stop) if self.weights else None
        return Block(self.metric, rows, weights, self.pool, self.matrix.first + start)

    def gather(self, task: Callable[..., Result], *args: Any) -> Result:
        step = rows_per_block(self.encoding.row_bytes)
        if self._in_place is not None:
            step = rows_per_block(self.encoding.row_bytes // IN_PLACE_FACTOR)
        results = (
            task(self.block(start, min(start + step, self.n_rows)), *args)
            for start in range(0, self.n_rows, step)
        )
        total = functools.reduce(operator.iadd, results)
        self._checked = True
        return total

    @property
    def _is_sparse(self) -> bool:
        if not self.matrix.sparse or not isinstance(self.encoding, Reals):
            return False
        return self.matrix.data.nnz < MAX_SPARSE_DENSITY * self.n_rows * self.metric.dim

    def sparse(self) -> TrainingSet | None:
        if not self._is_sparse:
            return None
        self._check_entries()
        assert isinstance(self.encoding, Reals)
        metric = self.metric.over(SparseReals.of(self.encoding, self.matrix.data))
        numbers = np.arange(self.n_rows, dtype=np.int32)[:, None]
        weights = self.weights.run(0, self.n_rows) if self.weights else None
        return TrainingSet(metric, numbers, weights, self.pool)

    def _check_entries(self) -> None:
        """Read, and so check, the sparse rows that may be refused: empty ones and the largest."""
        csr = self.matrix.data
        sizes = np.asarray(abs(csr.astype(float)).sum(axis=1)).ravel()
        doubtful = [*np.flatnonzero(sizes == 0)[:1], *np.flatnonzero(~(sizes <= MAX_VALUE))]
        for row in sorted(doubtful):
            self.block(row, row + 1)

    def sample(self, size: int, rng: "np.random.Generator") -> TrainingSet:
        if self._is_sparse:  # its rows take far more memory once they are dense
            size = min(size, rows_per_block(self.encoding.row_bytes))
        return super().sample(size, rng)

    def partition(self, codevectors: Codevectors, earlier: Partition | None = None) -> Partition:
        labels = np.empty(self.n_rows, np.int32)

        def record(block: Block) -> CellStats:
            found = block.assign(codevectors)
            labels[block.first : block.first + len(found.labels)] = found.labels
            return block.stats_of(found, len(codevectors.values))

        return Partition(codevectors, self.gather(record), labels)
