"""The real rows of another source, rounded to bytes as they pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from softvq._core.rows.columns import column_range
from softvq._data.block import Block
from softvq._data.source import Result, Source
from softvq._encodings.bytes import Bytes
from softvq._encodings.reals import Reals


@dataclass(frozen=True)
class ColumnRanges:
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, block: Block) -> "ColumnRanges":
        """Of the rows that have weight."""
        if block.weights is not None and not block.weights.all():
            present = np.flatnonzero(block.weights).astype(np.int32)
            if len(present) == 0:
                return cls(np.full(block.metric.dim, np.inf), np.full(block.metric.dim, -np.inf))
            block = block.part(present)
        return cls(*column_range(block.view, block.pool))

    def __add__(self, other: "ColumnRanges") -> "ColumnRanges":
        return ColumnRanges(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class RoundedSource(Source):
    encoding: Bytes

    def __init__(self, original: Source) -> None:
        assert isinstance(original.encoding, Reals)
        ranges = original.gather(ColumnRanges.of)
        self.encoding = Bytes.spanning(original.encoding.dtype, ranges.low, ranges.high)
        self.metric = original.metric.over(self.encoding)
        self.original, self.pool = original, original.pool
        self.n_rows, self.weight, self.rate = original.n_rows, original.weight, original.rate

    def gather(self, task: Callable[..., Result], *args: Any) -> Result:
        return self.original.gather(_on_bytes, self.encoding, task, *args)


def _on_bytes(block: Block, encoding: Bytes, task: Callable[..., Result], *args: Any) -> Result:
    rows, metric = encoding.rounded(block.view, block.pool), block.metric.over(encoding)
    return task(Block(metric, rows, block.weights, block.pool, block.first), *args)
