"""The rows on which a product or residual code is trained."""

import contextlib
import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softvq._core.rows.columns import to_reals
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._data.source import TrainingSet
from softvq._encodings.centers import Codevectors
from softvq._encodings.reals import RealEncoding
from softvq._methods.auto.plan import Plan
from softvq._methods.auto.run import run_plan
from softvq._methods.auto.sample import is_scalar
from softvq._methods.config import FitConfig, Monitor
from softvq._methods.linear_algebra import view
from softvq._methods.rounding import TooRoughError
from softvq._methods.train import train
from softvq._search.codes import squared_error

# The sample has so many rows a codevector, and so many at least, times any effort above 1. It is
# cut to so many values, but never to fewer rows a codevector than the last number.
CELL_ROWS, MIN_ROWS, MAX_VALUES, MIN_CELL_ROWS = 256, 2**15, 2**26, 16
HELD_OUT_SHARE = 1 / 8  # These rows judge a step that might fit only the noise of the others.


def sample_size(size: int, dim: int, effort: float) -> int:
    wanted = min(max(CELL_ROWS * size, MIN_ROWS), MAX_VALUES / dim) * max(1, effort)
    return int(max(wanted, MIN_CELL_ROWS * size))


@dataclass(frozen=True)
class CodeSample:
    """Distinct rows in an order that looks random, and what all steps of a fit share."""

    rows: np.ndarray
    weights: np.ndarray  # A typical row's is 1.
    dtype: np.dtype  # of the user's codevectors
    size: int  # The codevectors of each part.
    effort: float
    rng: "np.random.Generator"
    pool: ThreadPool

    @classmethod
    def of(cls, data: TrainingSet, size: int, effort: float, rng: "np.random.Generator") -> Self:
        assert isinstance(data.encoding, RealEncoding)
        dtype, weights = data.encoding.dtype, data.counts / np.median(data.counts)
        return cls(
            to_reals(data.view, dtype, data.pool), weights, dtype, size, effort, rng, data.pool
        )

    @functools.cached_property
    def view(self) -> RealRows:
        return view(self.rows, self.weights)

    def part(self, rows: slice) -> Self:
        return replace(self, rows=self.rows[rows], weights=self.weights[rows])

    def head(self, count: int) -> Self:
        return self.part(slice(count))

    def batches(self, rows_each: int) -> list[Self]:
        """All rows, in runs of about this length."""
        n_rows = len(self.rows)
        count = max(1, round(n_rows / rows_each))
        return [
            self.part(slice(n_rows * i // count, n_rows * (i + 1) // count)) for i in range(count)
        ]

    def with_rows(self, rows: np.ndarray) -> Self:
        """The same weights, for rows that were derived from these."""
        return replace(self, rows=rows)

    def error(self, vectors: np.ndarray) -> float:
        """The weighted squared error, if each row stands as one of these vectors."""
        gaps = self.rows - vectors
        return float((np.einsum("ij,ij->i", gaps, gaps, dtype=float) * self.weights).sum())

    def nearest(self, vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k nearest of these vectors, and the squared distances to them."""
        block = Block(squared_error(self.rows), self.rows, None, self.pool)
        return block.nearest(Codevectors(vectors), k, measure=True)

    def distinct(self) -> TrainingSet:
        """Rows that were derived from distinct ones may have copies again."""
        return TrainingSet(squared_error(self.rows), self.rows, self.weights, self.pool)

    def centroids(self, data: TrainingSet, plan: Plan) -> np.ndarray:
        """One part's codevectors, by the plan where it applies. Too few rows give some copies.

        Rows that are too fine for the plan's float32 get the default method, which has other plans.
        """
        config = FitConfig(self.size, self.rng, Monitor())
        if not is_scalar(data.metric):
            with contextlib.suppress(TooRoughError):
                return run_plan(plan, data, config)
        return np.resize(train(data, config), (self.size, data.metric.dim))
