"""Going on from given centroids, which do not say how many rows they stand for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softvq._data.block import Block
from softvq._data.source import Source, TrainingSet
from softvq._encodings.bits import Bits
from softvq._encodings.centers import Centroids
from softvq._methods.auto.sample import max_held_rows
from softvq._methods.config import FitConfig, Monitor
from softvq._methods.running_means import TrainingState, centers_of, pooled, state_of
from softvq._methods.train import train

# The given centroids weigh up to this many rows a cell or, if that is more, this many batches.
PRIOR_CELL_ROWS, PRIOR_BATCHES = 64, 8
MIN_JUDGING_ROWS = 32  # A smaller batch is no evidence against them.
# A batch is of something else if the squared distance from its mean to theirs is over this share
# of their variance.
MAX_MEAN_SHIFT = 0.25
WEIGHTS_TRIED = 6  # Each is half the one before, and none is under that of one batch.
MIN_BIT_MARGIN = 0.1  # A softened bit stays this far from a half.
EQUAL_DISTANCE_SHARE = 1e-6  # Within this much of the mean distance, a row is a centroid.
MAX_ERROR_GIVEN_UP = 0.002  # This share of the error is given up to keep them as they are.
CHANCE_DEVIATIONS = 2.5  # So is a loss of so many standard errors, which may be none at all.
# Rows of the batch are dropped as a start if a fit of half of it has this much less error.
GUESS_MARGIN = 0.005
# Codevectors of bits weigh one batch if they beat a fit of half a batch by less than this many
# doublings of its rows would. It takes a batch of this many rows a cell to tell.
YOUNG_DOUBLINGS, MIN_CELL_ROWS_TO_TELL = 1.3, 16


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
    data = batch.sample(max_held_rows(metric, config), config.rng)
    centers, rows_a_cell = Centroids(start, rounded=True), batch.n_rows / size

    def state(rows: float) -> TrainingState:
        return TrainingState(start, np.full((size, 1), rows * batch.weight / batch.n_rows))

    found = data.assign(centers)
    others = np.flatnonzero(found.distances > EQUAL_DISTANCE_SHARE * found.distances.mean())
    cells = state_of(data.stats_of(found, size))
    if len(others) < MIN_JUDGING_ROWS or _is_elsewhere(cells, start):
        return Resumed(state(max(PRIOR_CELL_ROWS, rows_a_cell)))
    most = supposed = max(PRIOR_CELL_ROWS, PRIOR_BATCHES * rows_a_cell)
    if isinstance(batch.encoding, Bits):
        # Among n rows, a majority that is in doubt leads by about the root of n.
        start = _softened(start, cells)
        most = min(most, np.sqrt(most) / np.abs(2 * start - 1).min())
    first, second = (data.chosen(ids) for ids in np.array_split(config.rng.permutation(others), 2))
    is_of_batch = data.n_rows - len(others) >= size / 2  # most of them are rows of the batch
    if is_of_batch and (1 + GUESS_MARGIN) * _fit_error(first, second, config) < second.error(
        centers
    ):
        return None
    may_be_young = isinstance(batch.encoding, Bits) and MIN_CELL_ROWS_TO_TELL <= rows_a_cell < most
    if may_be_young and _is_young(centers, first, second, config):
        return Resumed(state(rows_a_cell))
    seen = state_of(first.stats(centers, False), batch.weight / data.weight)
    weights = np.unique(np.maximum(most / 2 ** np.arange(WEIGHTS_TRIED), min(most, rows_a_cell)))
    trials = (second.assign(centers_of(metric, pooled(state(rows), seen))) for rows in weights)
    errors = np.array([second.weighted(trial.distances) for trial in trials])
    harmless = weights[_are_harmless(errors)].max()
    return Resumed(state(harmless), supposed / most)


def _are_harmless(errors: np.ndarray) -> np.ndarray:
    """For each trial's errors of the same rows: whether the best leads by little or by chance."""
    best = errors[errors.sum(axis=1).argmin()]
    by_chance = CHANCE_DEVIATIONS * (errors - best).std(axis=1) * np.sqrt(len(best))
    return (errors - best).sum(axis=1) <= np.maximum(MAX_ERROR_GIVEN_UP * best.sum(), by_chance)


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
    return bool(gap > (MAX_MEAN_SHIFT + by_chance) * start.var(axis=0).sum())


def _softened(bits: np.ndarray, cells: TrainingState) -> np.ndarray:
    """Codevectors as the means that they probably came from: ones and zeros each become the share
    of ones that the rows of the cells have at such bits."""
    is_one = bits > 0.5
    high, low = (_mean(cells, where, None) for where in (is_one, ~is_one))
    return np.where(
        is_one, max(float(high), 0.5 + MIN_BIT_MARGIN), min(float(low), 0.5 - MIN_BIT_MARGIN)
    )
