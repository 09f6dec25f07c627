"""Training a residual code: a codebook for what each stage leaves, then refits of all at once.

A stage has many parameters for its rows, so plain means would fit their noise. Two things hold that
back. Each codevector is shrunk along each principal axis, by how much of that axis is noise. And
the refits fit each row's few best codes, not only the best, which stands in for more rows.

A refit also trusts a row the more, the less its error. Otherwise the rows that are fitted worst
would shake the codevectors of those that lie close together, and a search would confuse these.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from softvq._core.rows.code_sums import cell_sums
from softvq._encodings.frame import Frame
from softvq._encodings.parts import decoded, stage_spans
from softvq._methods import product
from softvq._methods.code_sample import HELD_OUT_SHARE, CodeSample
from softvq._methods.linear_algebra import principal_axes, times
from softvq._search.codes import BeamSearcher
from softvq._utils.progress import Share

MAX_AXES = 1536  # The principal axes of wider rows would take longer than all else.
PROBED_ROWS = 4096  # So many rows show the noise, and whether the refits have gone astray.
MIN_SIGNAL_SHARE = 0.1  # At least this much of the means' spread along an axis counts as real.
# In a refit, rows have chosen the cells that their own noise moved, so the noise counts for more.
REFIT_NOISE = 2
# In a refit, a row's weight is divided by this power of its error over the mean error. That ratio
# is kept in this range, so that neither exact rows nor those of a heavy tail stand out.
TRUST_POWER, TRUST_RANGE = 0.25, (0.01, 3)
TINY = 1e-60  # It keeps 0 / 0 from happening, and is far below the squares of float32.
STAGE_EFFORT, MAX_TRAINING_BEAM = 0.3, 32
# A stage learns few rows by heart, and leaves the next too little. So each row gives the residuals
# of several codes, until a cell has about so many.
MIN_CELL_RESIDUALS, MAX_START_BEAM = 128, 5
# Refits are dear for wide rows, so there are REFIT_COMPONENTS / dimension, within these bounds.
REFIT_COMPONENTS, REFITS_RANGE = 1152, (7, 18)
# Refits may fit the training rows less closely than the start does, as they fit less of the noise.
# If their error is over so many times the start's, they have gone astray and are dropped.
MAX_REFIT_LOSS = 1.2
START_SHARE = 0.2  # of the time


@dataclass(frozen=True)
class ResidualPlan:
    beam: int
    refits: int
    start_beam: int  # The residuals of each row that the next stage is trained on.
    choices: int  # The codes of each row that a refit fits, if the beam has so many.
    momentum: float = 0.9
    shrinkage: float = 1  # The noise counts so many times.
    trust_power: float = TRUST_POWER


def choose_plan(sample: CodeSample, beam: int) -> ResidualPlan:
    refits = np.clip(REFIT_COMPONENTS / sample.rows.shape[1], *REFITS_RANGE)
    copies = min(max(1, MIN_CELL_RESIDUALS * sample.size // len(sample.rows)), MAX_START_BEAM)
    return ResidualPlan(
        min(beam, MAX_TRAINING_BEAM), math.ceil(refits * sample.effort), copies, max(2, copies)
    )


def design(sample: CodeSample, count: int, plan: ResidualPlan, progress: Share) -> np.ndarray:
    """The codevectors, as [stage, codevector]."""
    frame, (n_rows, dim), pool = Frame.of(sample.rows), sample.rows.shape, sample.pool
    rows, axes = frame.into(sample.rows), None
    if dim <= min(MAX_AXES, n_rows):
        axes = principal_axes(rows, sample.weights, pool)[1]
        rows = times(rows, axes.T, pool)
    sample = sample.with_rows(rows)
    if plan.start_beam > 1 and (n_unseen := int(HELD_OUT_SHARE * n_rows)):
        # With so few rows refits may fit only the noise, so a trial on held-out rows decides.
        seen, unseen = sample.part(slice(n_unseen, None)), sample.head(n_unseen)
        start, stages = _start_and_end(seen, count, plan, progress.part(0, 0.5))
        if _error(unseen, start, plan.beam) < _error(unseen, stages, plan.beam):
            plan = replace(plan, refits=0)
        progress = progress.part(0.5, 1)
    start, stages = _start_and_end(sample, count, plan, progress)
    probed = sample.head(PROBED_ROWS)
    if _error(probed, stages, plan.beam) > MAX_REFIT_LOSS * _error(probed, start, plan.beam):
        stages = start
    if axes is not None:
        stages = times(stages.reshape(-1, dim), axes, pool).reshape(stages.shape)
    stages = stages.astype(float) / frame.scale
    stages[0] += frame.centre
    return stages


def _start_and_end(
    sample: CodeSample, count: int, plan: ResidualPlan, progress: Share
) -> tuple[np.ndarray, np.ndarray]:
    """The stages before the refits, and after them."""
    start = ahead = stages = _stage_by_stage(sample, count, plan, progress.part(0, START_SHARE))
    for turn in range(plan.refits):
        before, stages = stages, _refitted(sample, ahead, plan)
        ahead = stages + plan.momentum * (stages - before) if turn else stages
        progress.part(START_SHARE, 1)((turn + 1) / plan.refits)
    return start, stages


def _summed(stages: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """What the best of each row's codes stands for."""
    spans = stage_spans(stages.shape[2], len(stages))
    return decoded(np.hstack(list(stages)), np.ascontiguousarray(codes[:, 0]), spans)


def _error(sample: CodeSample, stages: np.ndarray, beam: int) -> float:
    return sample.error(
        _summed(stages, BeamSearcher(stages).search(sample.view, sample.pool, beam))
    )


def _noise(sample: CodeSample, stages: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean squared error along each axis."""
    probed = sample.head(PROBED_ROWS)
    gaps = probed.rows - _summed(stages, codes[:PROBED_ROWS])
    return np.average(np.square(gaps, dtype=float), axis=0, weights=probed.weights)


def _shrunk(weights: np.ndarray, sums: np.ndarray, noise: np.ndarray, is_refit: bool) -> np.ndarray:
    """The cells' posterior means, if a row has this noise along each axis.

    The prior's variance along an axis is the spread of the means, less what noise would give.
    In a refit, a mean that lies far out has a wider prior in proportion, or heavy tails would
    shrink again each time.
    """
    weights, total = weights[:, None], weights.sum()
    centre = sums.sum(axis=0) / total
    means = (sums - weights * centre) / (weights + TINY) * (weights > 0)
    spread = (weights * np.square(means)).sum(axis=0) / total
    chance = noise * np.count_nonzero(weights) / total
    evidence = weights * np.maximum(spread - chance, MIN_SIGNAL_SHARE * spread)
    if is_refit:
        reach = np.square(means).sum(axis=1, keepdims=True) / (spread.sum() + TINY)
        evidence *= reach / REFIT_NOISE
    return (centre + means * (evidence / (evidence + noise + TINY))).astype(np.float32)


def _stage_by_stage(
    sample: CodeSample, count: int, plan: ResidualPlan, progress: Share
) -> np.ndarray:
    """Each stage is a product code of one subspace, for what the best codes so far leave."""
    left, (n_rows, dim) = replace(sample, effort=STAGE_EFFORT * sample.effort), sample.rows.shape
    spans, stages, width = stage_spans(dim, 1), [], min(plan.start_beam, sample.size)
    for stage in range(count):
        means = product.design(left, spans, progress.part(stage / count, (stage + 1) / count))
        codes, weights, sums = product.cells(left, means, spans)
        noise = plan.shrinkage * _noise(left, means.astype(np.float32)[None], codes[:, None])
        stages.append(_shrunk(weights[:, 0], sums, noise, is_refit=False))
        if width == 1:
            left = left.with_rows(left.rows - stages[-1][codes[:, 0]])
            continue
        # Residual r belongs to row r % n_rows, so that every batch has many different rows.
        nearest, errors = left.nearest(stages[-1], width)
        by_row = errors.reshape(-1, n_rows, width).swapaxes(0, 1).reshape(n_rows, -1)
        parents, ranks = np.divmod(np.argsort(by_row, kind="stable")[:, :width].T, width)
        parents = (parents * n_rows + np.arange(n_rows)).ravel()
        rows = left.rows[parents] - stages[-1][nearest[parents, ranks.ravel()]]
        left = replace(left, rows=rows, weights=left.weights[parents])
    return np.array(stages)


def _refitted(sample: CodeSample, stages: np.ndarray, plan: ResidualPlan) -> np.ndarray:
    """Encode the rows, and take one Gauss-Seidel sweep of the ridge regression on their codes."""
    (count, size, dim), pool = stages.shape, sample.pool
    kept = min(plan.beam, plan.choices)
    codes, errors = BeamSearcher(stages).measured(sample.view, pool, plan.beam, kept)
    sample = _trusting(sample, errors, plan.trust_power)
    weights, sums = cell_sums(sample.view, codes, stage_spans(dim, count), size, pool)
    noise = plan.shrinkage * codes.shape[1] * _noise(sample, stages, codes)
    shared, stages = _shared_weights(codes, sample.weights, size), stages.copy()
    for stage in range(count):
        others = times(shared[stage].reshape(size, -1), stages.reshape(-1, dim), pool)
        own = sums[:, stage * dim : (stage + 1) * dim] - others
        stages[stage] = _shrunk(weights[stage], own, noise, is_refit=True)
    return stages


def _trusting(sample: CodeSample, errors: np.ndarray, power: float) -> CodeSample:
    """The same rows and total weight, with more of it on those of little error."""
    shares = errors / (np.average(errors, weights=sample.weights) + TINY)
    weights = sample.weights * np.clip(shares, *TRUST_RANGE) ** -power
    return replace(sample, weights=weights * (sample.weights.sum() / weights.sum()))


def _shared_weights(codes: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """[a, i, b, j]: the weight of the codes that have i in stage a and j in another stage b."""
    _, choices, count = codes.shape
    by_stage, each = codes.reshape(-1, count).T.copy(), np.repeat(weights, choices)
    shared = np.zeros((count, size, count, size), np.float32)
    for a, b in itertools.combinations(range(count), 2):
        pairs = np.bincount(by_stage[a] * size + by_stage[b], each, size * size)
        shared[a, :, b] = pairs.reshape(size, size)
        shared[b, :, a] = shared[a, :, b].T
    return shared
