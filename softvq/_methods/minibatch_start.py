"""Going on from given centroids, which do not say how many rows they stand for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softvq._data.block import Block
from softvq._data.source import Source, TrainingSet
from softvq._encodings.bits import Bits
from softvq._encodings.centers import Centroids
from softvq._methods.auto.plan import sample_size
from softvq._methods.config import FitConfig, Monitor
from softvq._methods.running_means import TrainingState, centers_of, part, pooled, state_of
from softvq._methods.train import train

MAX_ROWS, MAX_BATCHES = 64, 8  # they weigh up to so many rows a cell, or so many batches
MIN_JUDGED = 32  # rows: a smaller batch is no evidence against them
ELSEWHERE = 0.25  # of their variance: a batch whose mean is farther off is of something else
WEIGHTS_TRIED = 6  # each half the one before, and none under that of one batch
MIN_LEAN = 0.1  # of a softened bit, away from a half
ROUNDING = 1e-6  # of the mean distance: a row that is nearer to one of them equals it
TOLERANCE = 0.002  # the share of error that is given up to keep them as they are
GUESS_MARGIN = 0.005  # rows are dropped for a fit of half a batch that has this much less error
# Codevectors of bits weigh one batch if they beat a fit of half a batch by less than so many
# doublings of its rows would. A batch needs so many rows a cell to tell.
YOUNG_DOUBLINGS, MIN_YOUNG = 1.3, 16


class Resumed(NamedTuple):
    state: TrainingState
    # Its weights may be up to so many times too low, since they let doubtful bits change.
    understated: float = 1


def resume(start: np.ndarray, batch: Source, config: FitConfig) -> Resumed | None:
    """The state of these centroids, or None if they are a mere guess: copies, or rows of the batch.

    They get the largest weight that does no harm, as judged by learning from one half of the batch
    and measuring on the other. So a trained codebook stays nearly as it is.
    """
    metric, size = batch.metric, len(start)
    if len({vector.tobytes() for vector in start}) <= size / 2:
        return None
    data = batch.sample(sample_size(metric, config), config.rng)
    centers, rows_a_cell = Centroids(start, rounded=True), batch.n_rows / size

    def state(rows: float) -> TrainingState:
        return TrainingState(start, np.full((size, 1), rows * batch.weight / batch.n_rows))

    found = data.assign(centers)
    others = np.flatnonzero(found.distances > ROUNDING * found.distances.mean())
    cells = state_of(data.stats_of(found, size))
    if len(others) < MIN_JUDGED or _is_elsewhere(cells, start):
        return Resumed(state(max(MAX_ROWS, rows_a_cell)))
    most = supposed = max(MAX_ROWS, MAX_BATCHES * rows_a_cell)
    if isinstance(batch.encoding, Bits):
        # Among n rows, a majority that is in doubt leads by about the root of n.
        start = _softened(start, cells)
        most = min(most, np.sqrt(most) / np.abs(2 * start - 1).min())
    first, second = (part(data, ids) for ids in np.array_split(config.rng.permutation(others), 2))
    is_of_batch = data.n_rows - len(others) >= size / 2  # most of them are rows of the batch
    if is_of_batch and (1 + GUESS_MARGIN) * _fit_error(first, second, config) < second.error(
        centers
    ):
        return None
    may_be_young = isinstance(batch.encoding, Bits) and MIN_YOUNG <= rows_a_cell < most
    if may_be_young and _is_young(centers, first, second, config):
        return Resumed(state(rows_a_cell))
    seen = state_of(first.stats(centers, False), batch.weight / data.weight)
    weights = np.unique(np.maximum(most / 2 ** np.arange(WEIGHTS_TRIED), min(most, rows_a_cell)))
    errors = {rows: second.error(centers_of(metric, pooled(state(rows), seen))) for rows in weights}
    least = min(errors.values())
    harmless = max(rows for rows, error in errors.items() if error <= (1 + TOLERANCE) * least)
    return Resumed(state(harmless), supposed / most)


def _fit_error(learnt: Block, judged: Block, config: FitConfig) -> float:
    """The error, on some rows, of a fit of others."""
    data = TrainingSet(learnt.metric, learnt.rows, learnt.weights, learnt.pool)
    fitted = train(data, replace(config, monitor=Monitor()))
    return judged.error(Centroids(fitted, rounded=True))


def _is_young(centers: Centroids, first: Block, second: Block, config: FitConfig) -> bool:
    """Whether the centers are no better than a fit of about one batch, of which these are halves.

    Half a batch changes few majorities, so what it gains says little of a codebook of bits. The
    yardstick is instead what a fit gains when its rows are doubled.
    """
    anew, lead, doubling = replace(config, start=None), 0.0, 0.0
    for learnt, judged in ((first, second), (second, first)):
        of_half = _fit_error(learnt, judged, anew)
        lead += of_half - judged.error(centers)
        doubling += _fit_error(learnt.head(learnt.view.size // 2), judged, anew) - of_half
    return lead < YOUNG_DOUBLINGS * doubling


def _mean(
    cells: TrainingState, where: np.ndarray | bool = True, axis: int | None = 0
) -> np.ndarray:
    """The mean of all rows of the cells, over the components that `where` picks."""
    weights = np.broadcast_to(cells.weights, cells.centroids.shape) * where
    return (weights * cells.centroids).sum(axis) / np.maximum(weights.sum(axis), 1e-300)


def _is_elsewhere(cells: TrainingState, start: np.ndarray) -> bool:
    """Whether the rows of these cells lie to one side of the centroids, more than by chance."""
    by_chance = 4 / len(start)
    gap = np.square(_mean(cells) - start.mean(axis=0)).sum()
    return bool(gap > (ELSEWHERE + by_chance) * start.var(axis=0).sum())


def _softened(bits: np.ndarray, cells: TrainingState) -> np.ndarray:
    """Codevectors as the means that they probably came from: ones and zeros each become the share
    of ones that the rows of the cells have at such bits."""
    is_one = bits > 0.5
    high, low = (_mean(cells, where, None) for where in (is_one, ~is_one))
    return np.where(is_one, max(float(high), 0.5 + MIN_LEAN), min(float(low), 0.5 - MIN_LEAN))
