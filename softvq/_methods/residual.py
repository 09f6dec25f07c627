"""Training a residual code: a codebook for what each stage leaves, then refits of all at once.

A stage has many parameters for its rows, so plain means would fit their noise. Two things hold that
back. Each codevector is shrunk along each principal axis, by how much of that axis is noise. And
the refits fit each row's few best codes, not only the best, which stands in for more rows.
"""

from dataclasses import dataclass

import numpy as np

from softvq._core.rows.code_sums import cell_sums
from softvq._encodings.frame import Frame
from softvq._encodings.parts import decoded, stage_spans
from softvq._methods.code_sample import CodeSample
from softvq._methods.linear_algebra import principal_axes, times as product
from softvq._search.codes import BeamSearcher
from softvq._utils.progress import Share

MAX_AXES = 1536  # Finding the principal axes of wider rows takes longer than all else.


@dataclass(frozen=True)
class ResidualPlan:
    stage_effort: float = 0.15
    start_rows: int = 48000
    start_shrink: float = 1
    lead: float = 1
    refits: int = 6
    beam: int = 8
    choices: int = 4
    sweeps: int = 2
    shrinkage: float = 1
    momentum: float = 0
    last_choices: int = 4
    first_rows: float = 1
    show: object = None


def choose_plan(sample: CodeSample, beam: int) -> ResidualPlan:
    return ResidualPlan()


def design(sample: CodeSample, count: int, plan: ResidualPlan, progress: Share) -> np.ndarray:
    frame, (n_rows, dim) = Frame.of(sample.rows), sample.rows.shape
    axes = principal_axes(frame.into(sample.rows), sample.weights, sample.pool)[1]
    turned = sample.with_rows(frame.onto(axes).apply(sample.view, sample.pool))
    def out(stages):
        s = product(stages.reshape(-1, dim), axes, sample.pool).reshape(stages.shape).astype(float) / frame.scale
        s[0] += frame.centre
        return s
    stages = _stage_by_stage(turned.part(slice(plan.start_rows)), count, plan)
    ahead = stages
    for turn in range(plan.refits):
        if plan.show: plan.show(turn, lambda: out(stages))
        part = turned
        if plan.first_rows < 1 and turn < plan.refits - 2:
            part = turned.part(slice(turn % 2, None, 2)); part = replace(part, rows=part.rows.copy(), weights=part.weights.copy())
        new = _refitted(part, ahead, plan, plan.choices if turn < plan.refits - 1 else plan.last_choices)
        ahead = new + plan.momentum * (new - stages) if turn else new
        stages = new
    return out(stages)
from dataclasses import replace

def _shrunk(weights, sums, noise, shrinkage):
    mean = sums.sum(axis=0) / weights.sum()
    sums = sums - weights[:, None] * mean
    used = weights > 0
    spread = (np.square(sums[used]) / weights[used, None]).sum(axis=0) / weights.sum()
    signal = np.maximum(spread - noise * used.sum() / weights.sum(), 0.1 * spread) + 1e-30
    return mean + sums / (weights[:, None] + shrinkage * noise / signal + 1e-30)


def _stage_by_stage(sample, count, plan):
    left, dim = sample.rows.copy(), sample.rows.shape[1]
    spans, stages = stage_spans(dim, 1), []
    for _ in range(count):
        residuals = sample.with_rows(left)
        lead = max(1, int(dim * plan.lead))
        some = sample.with_rows(left[:, :lead])
        centroids = some.centroids(some.distinct(), effort=plan.stage_effort).astype(np.float32)
        codes = BeamSearcher(centroids[None]).search(some.view, sample.pool, 1)
        weights, sums = cell_sums(residuals.view, codes, spans, sample.size, sample.pool)
        noise = np.einsum("ij,ij->j", left, left) / len(left) - (np.square(sums) / np.maximum(weights.T, 1e-30)).sum(0) / len(left)
        stages.append(_shrunk(weights[0], sums, noise, plan.start_shrink).astype(np.float32))
        left -= decoded(stages[-1], codes[:, 0], spans)
    return np.array(stages)


def _refitted(sample, stages, plan, choices):
    (count, size, dim), pool = stages.shape, sample.pool
    spans = stage_spans(dim, count)
    codes = BeamSearcher(stages).search(sample.view, pool, plan.beam, choices)
    weights, sums = (t / codes.shape[1] for t in cell_sums(sample.view, codes, spans, size, pool))
    few = slice(2048)
    noise = np.square(sample.rows[few] - decoded(np.hstack(list(stages)), codes[few, 0].copy(), spans)).mean(axis=0)
    by_stage = codes.reshape(-1, count).T.astype(np.intp, order="C")
    each = np.repeat(sample.weights / codes.shape[1], codes.shape[1])
    shared = np.zeros((count, size, count, size), np.float32)
    for a in range(count):
        for b in range(a):
            shared[a, :, b] = np.bincount(by_stage[a] * size + by_stage[b], each, size * size).reshape(size, size)
            shared[b, :, a] = shared[a, :, b].T
    stages = stages.copy()
    for _ in range(plan.sweeps):
        for s in range(count):
            others = product(shared[s].reshape(size, -1), stages.reshape(-1, dim), pool)
            stages[s] = _shrunk(weights[s], sums[:, s * dim : (s + 1) * dim] - others, noise, plan.shrinkage)
    return stages
