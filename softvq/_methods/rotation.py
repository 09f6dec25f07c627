"""Learning the rotation of a product code: optimized product quantization, OPQ.

Steps of the codevectors take turns with solutions of Procrustes' problem, with momentum. They start
from no rotation and from the principal axes, since each is far better on some data, and the one
that leads after a few steps goes on. Rows that the rotation has not seen decide whether it is kept.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from softvq._core.rows.linear_map import inner_products
from softvq._encodings.frame import Frame
from softvq._encodings.parts import decoded
from softvq._methods import product
from softvq._methods.code_sample import HELD_OUT_SHARE, CodeSample
from softvq._methods.linear_algebra import nearest_rotation, principal_axes, times
from softvq._search.codes import RotatedSearcher, SubspaceSearcher
from softvq._utils.progress import Share

# Steps are dear for wide rows, so there are STEP_COMPONENTS / dimension, within these bounds.
STEP_COMPONENTS, STEPS_RANGE = 2560, (6, 24)
START_EFFORT = 0.5  # of the codevectors for the principal axes
MIN_GAIN = 0.005  # A rotation must lower the held-out error by this share, to be more than chance.
# An axis with under this share of the largest variance hardly turns, which keeps Procrustes'
# problem well posed where the rows do not fill the space.
DAMPING = 1e-5
MIN_VARIANCE_SHARE = 1e-12


@dataclass(frozen=True)
class RotationPlan:
    steps: int  # The better start gets so many more.
    trial_steps: int = 4  # Each start gets so many.
    batch_rows: int = 21000
    momentum: float = 0.9
    from_axes: bool = True


def choose_plan(sample: CodeSample) -> RotationPlan:
    steps = np.clip(STEP_COMPONENTS / sample.rows.shape[1], *STEPS_RANGE)
    return RotationPlan(math.ceil(steps * sample.effort))


def design(
    sample: CodeSample, spans: np.ndarray, progress: Share, plan: RotationPlan | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The codevectors and the rotation; or, if none pays, just what `product.design` gives."""
    plain = product.design(sample, spans, progress.part(0, 0.2))
    n_seen = int(len(sample.rows) * (1 - HELD_OUT_SHARE))
    if len(spans) == 1 or n_seen <= sample.size:
        return plain, None
    plan = plan or choose_plan(sample)
    frame, pool = Frame.of(sample.rows), sample.pool
    framed = sample.with_rows(frame.into(sample.rows))
    best = _learnt(framed.head(n_seen), spans, frame.into(plain), plan, progress.part(0.2, 0.8))
    rotation = nearest_rotation(best.rotation.astype(float), pool)
    turned = sample.with_rows(times(framed.rows, rotation.T, pool))
    steps = product.choose_plan(sample)
    vectors = product.refined(turned, best.vectors, spans, steps, progress.part(0.8, 1))
    vectors = vectors / frame.scale + inner_products(frame.centre[None], rotation, pool)

    # The errors are those of the codebooks that the user would get, with all their rounding.
    unseen = sample.part(slice(n_seen, None))
    vectors, plain = vectors.astype(sample.dtype), plain.astype(sample.dtype)
    codes = RotatedSearcher(vectors, spans, rotation).nearest(unseen.view, pool)
    error = unseen.error(inner_products(decoded(vectors, codes, spans), rotation.T, pool))
    codes = SubspaceSearcher(plain, spans).nearest(unseen.view, pool)
    pays = error < (1 - MIN_GAIN) * unseen.error(decoded(plain, codes, spans))
    return (vectors, rotation) if pays else (plain, None)


class _Descent:
    """A rotation and its codevectors, on their way."""

    def __init__(self, rotation: np.ndarray, vectors: np.ndarray, spans: np.ndarray) -> None:
        self.rotation, self.vectors, self._spans = rotation, vectors.astype(float), spans
        self._ahead, self.error = rotation, math.inf

    def step(self, batch: CodeSample, momentum: float) -> None:
        pool = batch.pool
        turned = batch.with_rows(times(batch.rows, self._ahead.T, pool))
        codes, weights, sums = product.cells(turned, self.vectors, self._spans)
        way = product.pull(self.vectors, weights, sums)
        means = (self.vectors + way).astype(np.float32)
        self.vectors += product.OVERSHOOT * way
        targets = decoded(means, codes, self._spans)
        self.error = turned.error(targets)
        shares = (batch.weights / batch.weights.sum()).astype(np.float32)[:, None]
        targets -= (shares * targets).sum(axis=0)
        targets *= shares
        covariance = times(targets.T, batch.rows, pool).astype(float)
        covariance += (DAMPING * np.abs(covariance).sum(axis=1).max() or 1) * self._ahead
        before, self.rotation = self.rotation, nearest_rotation(covariance, pool)
        ahead = self.rotation + momentum * (self.rotation - before)
        # One step of Newton and Schulz makes so nearly orthogonal a matrix orthogonal enough.
        self._ahead = 1.5 * ahead - 0.5 * times(times(ahead, ahead.T, pool), ahead, pool)


def _learnt(
    sample: CodeSample, spans: np.ndarray, plain: np.ndarray, plan: RotationPlan, progress: Share
) -> _Descent:
    tried = [_Descent(np.eye(plain.shape[1]), plain, spans)]
    if plan.from_axes:
        axes = _dealt(*principal_axes(sample.rows, sample.weights, sample.pool), spans)
        turned = sample.with_rows(times(sample.rows, axes.T, sample.pool))
        rough = product.design(replace(turned, effort=START_EFFORT), spans, Share())
        tried.append(_Descent(axes, rough, spans))
    batches, count = sample.batches(plan.batch_rows), plan.trial_steps + plan.steps
    for step in range(count):
        for descent in tried:
            descent.step(batches[step % len(batches)], plan.momentum)
        if step + 1 == plan.trial_steps:
            tried = [min(tried, key=lambda descent: descent.error)]
        progress((step + 1) / count)
    return tried[0]


def _dealt(variances: np.ndarray, axes: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The axes in an order that gives the subspaces nearly equal products of variances.

    In each round every subspace with room gets an axis, and the poorest so far gets the largest.
    """
    logs = np.log(np.maximum(variances, MIN_VARIANCE_SHARE * variances[0] or 1))
    totals, widths = np.zeros(len(spans)), spans[:, 1] - spans[:, 0]
    order, dealt = np.empty(len(axes), int), 0
    for column in range(widths.max()):
        takers = np.flatnonzero(widths > column)
        takers = takers[np.argsort(totals[takers], kind="stable")]
        order[spans[takers, 0] + column] = given = dealt + np.arange(len(takers))
        totals[takers] += logs[given]
        dealt += len(takers)
    return axes[order]
