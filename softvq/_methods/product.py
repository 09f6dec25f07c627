"""Training a product code.

Each subspace starts with a few passes of the default method on a small sample. Then all subspaces
learn together from one batch of rows after another. A step goes beyond the batch's means, by less
and less, which gains as much from five passes over the rows as GLA does from over twenty-five.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from softvq._core.rows.code_sums import cell_sums
from softvq._data.source import TrainingSet
from softvq._methods.auto.plan import PASSES, Plan
from softvq._methods.code_sample import CodeSample
from softvq._methods.flat import Passes
from softvq._methods.hartigan import Sweeps
from softvq._search.codes import SubspaceSearcher
from softvq._utils.progress import Share

START_CELL_ROWS, START_PASSES = 32, 6
MAX_SWEPT_SIZE = 32  # For so few codevectors, the fixed cost of passes would outweigh the rest.
SWEEP_TOLERANCE = 0.1
BATCH_CELL_ROWS, MIN_BATCH_ROWS, STEPS = 32, 2048, 35
# A step goes so many times the way to the means, until this share of the steps is left. From then
# on it falls to 0.
OVERSHOOT, COOLING = 1.6, 0.9
MOMENTUM = 0.3  # The share of the last step that the next goes on by.
INERTIA = 2  # A codevector holds its place with the weight of so many rows.
START_SHARE = 0.3  # of the time


@dataclass(frozen=True)
class ProductPlan:
    start: Plan
    start_rows: int
    batch_rows: int
    steps: int
    overshoot: float = OVERSHOOT


def choose_plan(sample: CodeSample) -> ProductPlan:
    """Rows and steps share the effort."""
    size, effort = sample.size, math.sqrt(sample.effort)
    start = Plan(sweeps=Sweeps(rough_tolerance=SWEEP_TOLERANCE, tolerance=SWEEP_TOLERANCE))
    if size > MAX_SWEPT_SIZE:
        assert PASSES.tuning.relocation
        relocation = replace(PASSES.tuning.relocation, until=math.inf)
        tuning = replace(PASSES.tuning, plain_passes=0, relocation=relocation)
        count = max(1, round(START_PASSES * effort))
        start = Plan(passes=Passes(count, tuning, stage_length=count, stages_until=0))
    return ProductPlan(
        start,
        start_rows=int(size * max(2, START_CELL_ROWS * effort)),
        batch_rows=math.ceil(effort * max(BATCH_CELL_ROWS * size, MIN_BATCH_ROWS)),
        steps=math.ceil(STEPS * effort),
    )


def design(
    sample: CodeSample, spans: np.ndarray, progress: Share, plan: ProductPlan | None = None
) -> np.ndarray:
    """The codevectors: row j holds those numbered j of all subspaces."""
    plan = plan or choose_plan(sample)
    vectors = start(sample, spans, plan, progress.part(0, START_SHARE))
    return refined(sample, vectors, spans, plan, progress.part(START_SHARE, 1))


def start(sample: CodeSample, spans: np.ndarray, plan: ProductPlan, progress: Share) -> np.ndarray:
    starts = []
    for first, stop in spans:
        subspace = sample.with_rows(sample.rows[:, first:stop])
        starts.append(subspace.centroids(_start_rows(subspace, plan.start_rows), plan.start))
        progress(len(starts) / len(spans))
    return np.hstack(starts)


def _start_rows(subspace: CodeSample, count: int) -> TrainingSet:
    """The first rows; but all if those are mostly copies, since rare values may then get cells."""
    data = subspace.head(count).distinct()
    return data if 2 * data.n_rows > count else subspace.distinct()


def refined(
    sample: CodeSample, vectors: np.ndarray, spans: np.ndarray, plan: ProductPlan, progress: Share
) -> np.ndarray:
    """The codevectors after the steps. The last takes the means of each batch's latest cells."""
    batches = sample.batches(plan.batch_rows)
    latest, velocity = {}, np.zeros_like(vectors)
    for step in range(plan.steps):
        batch = batches[step % len(batches)]
        weights, sums = latest[step % len(batches)] = cells(batch, vectors, spans)[1:]
        done = (step + 1) / plan.steps
        gain = plan.overshoot * min(1, (1 - done) / COOLING)
        velocity = MOMENTUM * velocity + pull(vectors, weights, sums)
        vectors = vectors + gain * velocity
        progress(done)
    weights, sums = (functools.reduce(np.add, each) for each in zip(*latest.values(), strict=True))
    return np.divide(sums, weights, out=vectors, where=weights > 0)


def cells(
    batch: CodeSample, vectors: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' codes; and their cells' weights and sums, each in the shape of `vectors`."""
    codes = SubspaceSearcher(vectors, spans).nearest(batch.view, batch.pool)
    weights, sums = cell_sums(batch.view, codes[:, None], spans, batch.size, batch.pool)
    return codes, np.repeat(weights.T, spans[:, 1] - spans[:, 0], axis=1), sums


def pull(vectors: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The way from each codevector to its cell's mean, or less of it for a cell of few rows."""
    return (sums - weights * vectors) / (weights + INERTIA)
