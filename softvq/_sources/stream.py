"""Rows that are converted a block at a time on every pass, so that memory stays bounded."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from softvq._core.team import Team
from softvq._input.forms import Form
from softvq._input.table import Table
from softvq._input.weights import Weights
from softvq._sources.block import Block, Totals
from softvq._sources.source import Result, Source

BLOCK_BYTES = 2**25


def rows_per_block(row_bytes: int) -> int:
    return max(64, BLOCK_BYTES // (row_bytes + 32))  # 32: a label, a distance, a weight


class Stream(Source):
    def __init__(self, form: Form, table: Table, weights: Weights | None, team: Team) -> None:
        self.form, self.table, self.weights, self.team = form, table, weights, team
        self.space, self.n_rows = form.space, table.n_rows
        self.weight = weights.total if weights else table.n_rows

    def block(self, start: int, stop: int) -> Block:
        rows = self.form.rows(self.table, start, stop, self.team)
        weights = self.weights.run(start, stop) if self.weights else None
        return Block(self.space, rows, weights, self.team, self.table.first + start)

    def gather(self, task: Callable[..., Result], *args: Any) -> Result:
        step = rows_per_block(self.space.row_bytes)
        results = (
            task(self.block(start, min(start + step, self.n_rows)), *args)
            for start in range(0, self.n_rows, step)
        )
        return functools.reduce(operator.add, results)

    @functools.cached_property
    def _labels(self) -> np.ndarray:
        return np.empty(self.n_rows, np.int32)

    def assign(self, centroids: np.ndarray) -> Totals:
        def record(block: Block) -> Totals:
            labels, distances = block.nearest(centroids, "final")
            self._labels[block.first : block.first + len(labels)] = labels
            return block.totals_of(labels, distances, len(centroids))

        return self.gather(record)

    def labels(self) -> np.ndarray:
        return self._labels
