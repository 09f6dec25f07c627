"""Rows that are converted a block at a time on every pass, so that memory stays bounded."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block, CellStats, CellTotals
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.source import Partition, Result, Source, TrainingSet
from softvq._data.sparse import is_read_by_entries, read_entries
from softvq._data.weights import Weights
from softvq._encodings.centers import Codevectors

BLOCK_BYTES = 2**25
# A block that needs no copy is this much larger, to spread the cost of its sums.
IN_PLACE_FACTOR = 4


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

    def sparse(self) -> TrainingSet | None:
        if not is_read_by_entries(self.input_format, self.matrix):
            return None
        weights, present = self.weights.run(0, self.n_rows) if self.weights else None, None
        if weights is not None and not weights.all():
            weights = weights[present := np.flatnonzero(weights)]
        encoding, rows = read_entries(self.input_format, self.matrix, self.pool, present)
        return TrainingSet(self.metric.over(encoding), rows, weights, self.pool)

    def sample(self, size: int, rng: "np.random.Generator") -> TrainingSet:
        # The sample of a sparse matrix is dense, and so takes far more room.
        if is_read_by_entries(self.input_format, self.matrix):
            size = min(size, rows_per_block(self.encoding.row_bytes))
        return super().sample(size, rng)

    def partition(self, codevectors: Codevectors, earlier: Partition | None = None) -> Partition:
        labels = np.empty(self.n_rows, np.int32)

        def record(block: Block) -> CellStats | CellTotals:
            found = block.assign(codevectors)
            labels[block.first : block.first + len(found.labels)] = found.labels
            add_up = block.totals_of if self.metric.keeps_means else block.stats_of
            return add_up(found, len(codevectors.values))

        return Partition(codevectors, self.gather(record), labels)


class InOrder(Stream):
    """Rows that are held, but whose passes read the user's array from end to end.

    That is about twice as quick as through the index of `held`. Samples still come from that, so
    the order of the input changes no codevector.
    """

    def __init__(
        self, input_format: InputFormat, matrix: Matrix, weights: Weights | None, held: TrainingSet
    ) -> None:
        super().__init__(input_format, matrix, weights, held.pool)
        self._held, self._checked = held, True

    def for_drawing(self) -> Source:
        return self._held
