"""The work of one call of `fit` or `partial_fit`, once its arguments have been checked."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from softvq._codebooks.flat import FlatCodebook
from softvq._data.block import Assignment, Block, CellStats
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.opening import every_row
from softvq._data.source import HeldStats, Partition, Source
from softvq._data.weights import Weights
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Codevectors
from softvq._methods import capped, minibatch
from softvq._methods.capped_gla import max_iterations
from softvq._methods.catalogue import METHODS
from softvq._methods.config import FitConfig
from softvq._methods.finalize import distinct_codevectors, finalize
from softvq._methods.minibatch_start import resume
from softvq._methods.running_means import TrainingState, state_of
from softvq._methods.train import has_few_rows, train
from softvq._metrics.base import Metric
from softvq._utils.progress import Reporter


class Outcome(NamedTuple):
    codevectors: np.ndarray
    cells: TrainingState  # the running means, with weights in the user's own units
    partition: Partition | None = None  # if labels are wanted
    is_capped: bool = False  # Its labels are then those of the input, and not all the nearest.


@dataclass(frozen=True)
class FitCall:
    input_format: InputFormat
    matrix: Matrix
    weights: Weights | None
    config: FitConfig
    progress: Reporter
    compute_labels: bool

    @property
    def _unit(self) -> float:
        """The user's weight of what a method takes for 1."""
        return self.weights.unit if self.weights else 1

    def design(self, source: Source) -> Outcome:
        """Train from the start, to no more codevectors than there are rows."""
        size = min(self.config.size, self.matrix.n_rows)
        self.input_format.check_training(self.matrix)
        start = None if self.config.start is None else self.config.start[:size]
        config = replace(self.config, size=size, start=start)
        if config.max_cell_size is None or config.max_cell_size >= self.matrix.n_rows:
            return self._free(source, config)
        return self._capped(source, config)

    def _capped(self, source: Source, config: FitConfig) -> Outcome:
        """The free fit, unless one of its cells has too many rows."""
        cap, monitor, free = config.max_cell_size, config.monitor, None
        assert cap is not None
        block, copies = every_row(self.input_format, self.matrix, self.weights, source.pool)
        if copies.max() <= cap:
            with monitor.reserving(max_iterations(config)):
                outcome = replace(self, compute_labels=True)._free(source, config)
            assert outcome.partition is not None
            free = block.encoding.narrowed(outcome.codevectors)
            labels = source.input_labels(outcome.partition)
            labels = block.labels(Codevectors(free)) if labels is None else labels
            if np.bincount(labels).max() <= cap:
                return outcome if self.compute_labels else outcome._replace(partition=None)
        work = functools.partial(self._within_cap, block, copies, free)
        return _on_columns_of(block.encoding, config, work)

    def _within_cap(
        self, block: Block, copies: np.ndarray, free: np.ndarray | None, config: FitConfig
    ) -> Outcome:
        codevectors, (labels, scores) = capped.design(block, copies, free, config)
        totals = block.totals_of(Assignment(labels, scores), len(codevectors))
        errors = totals.errors
        if self.weights and self.weights.coarse:
            true_weights = np.asarray(self.weights.values)[block.index] / self._unit
            errors = np.bincount(labels, true_weights * scores)
        stats = HeldStats(totals.weights, errors, block, labels)
        partition = Partition(Codevectors(codevectors), stats, block.in_input_order(labels))
        cells = self._cells(block.metric, partition)
        return Outcome(codevectors, cells, partition if self.compute_labels else None, True)

    def _free(self, source: Source, config: FitConfig) -> Outcome:
        entries = source.sparse() if METHODS[config.method].takes_entries else None
        if entries is None:
            return self._designed(source, config)
        work = functools.partial(self._designed, entries)
        outcome = _on_columns_of(entries.encoding, config, work)
        if partition := outcome.partition:
            has_all = len(entries.inverse) == self.matrix.n_rows  # Or else all are encoded anew.
            labels = entries.input_labels(partition) if has_all else None
            partition = replace(partition, labels=labels)
        return outcome._replace(partition=partition)

    def _cells(self, metric: Metric, partition: Partition) -> TrainingState:
        """What `partial_fit` would go on from."""
        stats = partition.stats
        if metric.keeps_means:
            return TrainingState(partition.codevectors.values, self._unit * stats.weights[:, None])
        assert isinstance(stats, CellStats | HeldStats)
        return state_of(stats, self._unit)

    def _designed(self, source: Source, config: FitConfig) -> Outcome:
        encoding, size = source.encoding, config.size
        means = train(source, config)
        codevectors = encoding.codevectors(means, source.pool)
        if self.compute_labels:
            del means
            partition = finalize(source, codevectors)
            cells = self._cells(source.metric, partition)
            return Outcome(partition.codevectors.values, cells, partition)
        distinct = distinct_codevectors(source, codevectors)
        # Without a last pass the cells' weights are not known, so they are taken to be equal.
        weights = np.full(len(distinct), source.weight / len(codevectors))
        if len(distinct) < len(codevectors):
            means = encoding.points(distinct)
        elif has_few_rows(source, size):
            weights = source.counts
        elif (moved := (distinct != codevectors).any(axis=1)).any():
            means[moved] = encoding.points(distinct[moved])
        return Outcome(distinct, TrainingState(means, self._unit * weights[:, None]))

    def learn(self, source: Source, earlier: Outcome | None) -> Outcome:
        """Go on from the earlier batches, or else from the given start, or else from nothing."""
        start, understated = self.config.start, 1.0
        if earlier:
            codevectors = earlier.codevectors
            state = replace(earlier.cells, weights=earlier.cells.weights / self._unit)
        elif start is not None and (resumed := resume(start, source, self.config)):
            state, understated = resumed
            codevectors = source.encoding.codevectors(start, source.pool)
        else:
            return self.design(source)
        state, codevectors = minibatch.learn(state, codevectors, source, self.config, understated)
        partition = source.partition(Codevectors(codevectors)) if self.compute_labels else None
        return Outcome(codevectors, replace(state, weights=state.weights * self._unit), partition)

    def measured(self, source: Source, book: FlatCodebook, outcome: Outcome) -> dict[str, Any]:
        """The attributes that come from an exact pass over all rows."""
        metric, weights, unit = source.metric, self.weights, self._unit
        partition = outcome.partition
        assert partition is not None
        stats = partition.stats
        labels = partition.labels if outcome.is_capped else source.input_labels(partition)
        error = float(metric.distances(stats.errors).sum())
        if weights and weights.coarse and not outcome.is_capped:
            error = book.inertia(self.matrix, weights.values, n_threads=source.pool.size) / unit
        return {
            "labels_": book.encode(self.matrix) if labels is None else labels,
            "cell_sizes_": stats.weights * unit if weights else stats.weights.astype(np.int64),
            "distortion_": metric.distortion(error / float(stats.weights.sum())),
            "inertia_": error * unit,
        }


def _on_columns_of(
    encoding: Encoding, config: FitConfig, work: Callable[[FitConfig], Outcome]
) -> Outcome:
    """Do the work on the columns that the encoding keeps, and then put the others back."""
    start = None if config.start is None else encoding.narrowed(config.start)
    with config.monitor.attempt(encoding.restored) as monitor:
        outcome = work(replace(config, start=start, monitor=monitor))
    codevectors, means = encoding.restored(outcome.codevectors), outcome.cells.centroids
    means = codevectors if means is outcome.codevectors else encoding.restored(means)
    return outcome._replace(codevectors=codevectors, cells=replace(outcome.cells, centroids=means))
