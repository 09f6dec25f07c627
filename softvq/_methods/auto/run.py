"""Running the default method: get the rows to train on, and take the steps of a plan."""

import contextlib
import itertools
from dataclasses import replace

import numpy as np

from softvq._data.block import Block
from softvq._data.rounded_source import RoundedSource
from softvq._data.sampling import reweighted
from softvq._data.source import Source, TrainingSet
from softvq._encodings.bits import Bits
from softvq._encodings.bytes import Bytes
from softvq._encodings.centers import Centroids, Codevectors
from softvq._encodings.reals import Reals
from softvq._methods import flat, flips, gla, hartigan, medoids, pnn, scalar, set_medians
from softvq._methods.auto.plan import Plan, choose_plan, is_scalar, is_worth_rounding, sample_size
from softvq._methods.config import FitConfig

# Far real rows that a sample missed are sought among this many, and this many more for each
# codevector. They are added if they hold this share of its error.
FAR_ROWS, FAR_ROWS_EACH, MIN_FAR_ERROR_SHARE = 4096, 4, 0.001
PASSES_AFTER_MERGING = 3
# Rounding a row and a centroid to bytes adds this squared error to each component. Bytes are given
# up if that may cost this share of the error.
BYTE_ROUNDING_ERROR, MAX_ROUNDING_LOSS = 2 / 12, 0.001


class BytesDoNotServeError(Exception):
    """Rounded to bytes, the rows are too rough or too few."""


def design(source: Source, config: FitConfig) -> np.ndarray:
    """Train on the rows in their quickest form, and on a sample of them if they are many."""
    if not is_scalar(source.metric) and (entries := source.sparse()):
        return run_plan(_plan(entries, config), entries, config)
    if config.may_round and isinstance(source.encoding, Reals) and is_worth_rounding(source):
        with contextlib.suppress(BytesDoNotServeError):
            return _finished(*_on_bytes(source, config), source, config)
    data = source.sample(sample_size(source.metric, config), config.rng)
    plan = _plan(data, config)
    centroids = run_plan(plan, data, config)
    may_go_on = plan.seeks_far_rows and config.monitor.allowed(1)
    if may_go_on and (wider := _with_far_rows(source, data, centroids)):
        centroids = run_plan(_plan(wider, config), wider, config)
    return _finished(plan, centroids, source, config)


def _plan(data: TrainingSet, config: FitConfig) -> Plan:
    return config.plan or choose_plan(data, config)


def _finished(plan: Plan, centroids: np.ndarray, source: Source, config: FitConfig) -> np.ndarray:
    """Passes over all rows remove what is particular to the sample."""
    if not plan.final_passes:
        return centroids
    passes, rounded = config.monitor.allowed(plan.final_passes), isinstance(source.encoding, Bits)
    return gla.iterate(source, centroids, config.monitor, passes, rounded)


def _on_bytes(source: Source, config: FitConfig) -> tuple[Plan, np.ndarray]:
    """This attempt may be thrown away, so it has a generator and a monitor of its own."""
    rounded = RoundedSource(source)

    def to_true_units(centroids: np.ndarray) -> np.ndarray:
        return source.metric.centroids(rounded.encoding.to_true_units(centroids))

    attempt = replace(
        config,
        rng=np.random.default_rng(config.seed()),
        monitor=config.monitor.for_attempt(to_true_units),
        start=None if config.start is None else rounded.encoding.from_true_units(config.start),
    )
    data = rounded.sample(sample_size(rounded.metric, config), attempt.rng)
    if data.n_rows <= config.size or not is_worth_rounding(data):
        raise BytesDoNotServeError
    plan = _plan(data, config)
    centroids = to_true_units(_designed(plan, data, attempt))
    config.monitor.keep(attempt.monitor)
    return plan, centroids if config.start is None else source.best_of(centroids, config.start)


def run_plan(plan: Plan, data: TrainingSet, config: FitConfig) -> np.ndarray:
    """The centroids after the plan's steps on these rows. A given start is never made worse."""
    encoding, monitor = data.encoding, config.monitor
    if data.n_rows <= config.size:  # The copies are refilled from the whole input, or dropped.
        return np.resize(encoding.points(data.rows), (config.size, encoding.dim))
    with monitor.reserving(0 if plan.medoid_offers is None else medoids.SWEEP_ITERATIONS):
        with monitor.reserving(plan.set_medians.rounds if plan.set_medians else 0):
            centroids = _designed(plan, data, config)
        centroids = centroids if config.start is None else data.best_of(centroids, config.start)
        if not plan.set_medians and plan.medoid_offers is None:
            return centroids
        found = encoding.codevectors(centroids, data.pool)
        start = None if config.start is None else encoding.codevectors(config.start, data.pool)
        if plan.set_medians:
            found = _better(data, set_medians.refine(data, found, plan.set_medians, config), start)
    if plan.medoid_offers is not None:
        if start is not None:
            start = data.take(medoids.central_first(data, start)[: len(start)])
        found = _better(data, medoids.improve(data, found, plan.medoid_offers, config), start)
    return encoding.points(found)


def _better(data: TrainingSet, found: np.ndarray, start: np.ndarray | None) -> np.ndarray:
    if start is None:
        return found
    return min(found, start, key=lambda codevectors: data.error(Codevectors(codevectors)))


def _designed(plan: Plan, data: TrainingSet, config: FitConfig) -> np.ndarray:
    """The plan's steps that lower the squared error."""
    if plan.passes is None:
        return scalar.design(data, config)
    tries = [_annealed(plan.passes, data, config)]
    for _ in range(plan.restarts if config.start is None else 0):
        if config.monitor.allowed(1):
            tries.append(_annealed(plan.passes, data, config))
    tries = [data.best_of(*tries)]
    if plan.merges:
        tries.append(_merged(data, config.size))
        tries = tries if plan.improves_both else [data.best_of(*tries)]
    for wanted, centroids in itertools.product(plan.hartigan_sweeps, tries.copy()):
        if sweeps := config.monitor.allowed(wanted):
            tries.append(hartigan.improve(data, centroids, config, sweeps))
    centroids = data.best_of(*tries)
    return flips.improve(data, centroids, plan.flips, config) if plan.flips else centroids


def _annealed(passes: flat.Passes, data: TrainingSet, config: FitConfig) -> np.ndarray:
    for annealing in flat.by_stages(data, passes, config):
        on_bytes = isinstance(data.encoding, Bytes)
        if on_bytes and is_too_rough(annealing.weights, annealing.errors, data.metric.dim):
            raise BytesDoNotServeError
    return annealing.centroids()


def is_too_rough(weights: np.ndarray, errors: np.ndarray, dim: int) -> bool:
    """Whether rounding may have cost cells with these weights and errors a noticeable share.

    A cell that lies within one step of the bytes loses the whole rounding error. In a wider one
    the errors of its rows cancel out, and the loss falls with the cell's variance.
    """
    variances = errors / np.maximum(weights * dim, 1e-300)
    losses = weights * dim * BYTE_ROUNDING_ERROR / np.maximum(variances, 1)
    return bool(losses.sum() > MAX_ROUNDING_LOSS * errors.sum())


def _merged(data: TrainingSet, size: int) -> np.ndarray:
    labels = pnn.partition(data, np.arange(data.n_rows), size, False, lambda done, total: None)
    centroids = data.centroids(labels, size)
    for _ in range(PASSES_AFTER_MERGING):
        centroids = gla.codebook_step(data, Centroids(centroids), data.step(Centroids(centroids)))
    return centroids


def _with_far_rows(source: Source, data: TrainingSet, centroids: np.ndarray) -> TrainingSet | None:
    """The sample and the far rows that it missed, if their error matters."""
    centers = Centroids(centroids)
    distances = data.assign(centers).distances
    far = source.gather(Block.farthest_rows, centers, FAR_ROWS + FAR_ROWS_EACH * len(centroids))
    missed = far.distances > distances.max()
    weights = reweighted(far.weights[missed], data.rate, source.weight)
    missed_error = (weights * far.distances[missed]).sum()
    if missed_error <= MIN_FAR_ERROR_SHARE * data.weighted(distances).sum():
        return None
    rows = np.concatenate([data.rows, far.rows[missed]])
    return TrainingSet(data.metric, rows, np.concatenate([data.counts, weights]), data.pool)
