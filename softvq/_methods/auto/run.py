"""Running the default method: get the rows to train on, and take the steps of a plan."""

from dataclasses import replace

import numpy as np

from softvq._data.block import CellStats
from softvq._data.rounded_source import RoundedSource
from softvq._data.sampling import Importance, Survey, far_excess
from softvq._data.source import Source, TrainingSet
from softvq._encodings.bits import Bits
from softvq._encodings.bytes import Bytes
from softvq._encodings.centers import Centroids, Codevectors
from softvq._methods import (
    flat,
    flips,
    gla,
    hartigan,
    medoids,
    rounding,
    scalar,
    set_medians,
    split,
)
from softvq._methods.auto.plan import Plan, choose_plan, is_worth_rounding
from softvq._methods.auto.sample import max_held_rows, sample_size
from softvq._methods.config import FitConfig, Monitor, Rounding

# A sample of up to so many bytes is drawn before it is rounded, which spares two passes.
MAX_UNROUNDED_BYTES = 2**25


def design(source: Source, config: FitConfig) -> np.ndarray:
    """Train on rounded rows, which is quicker, and on finer ones if they prove too rough.

    An attempt may be thrown away, so it has a monitor of its own.
    """
    rows = source.for_drawing()
    if sample_size(rows, rows.metric, config) < rows.n_rows <= max_held_rows(rows.metric, config):
        # Rows that are held are drawn by their content, whatever their order and their source.
        rows = rows.sample(rows.n_rows, config.rng)
    while True:
        try:
            with config.monitor.attempt() as monitor:
                return _on_samples(source, rows, replace(config, monitor=monitor))
        except rounding.TooRoughError as error:
            config = replace(config, rounding=Rounding(error.rounding + 1))


def _on_samples(source: Source, rows: Source, config: FitConfig) -> np.ndarray:
    """Train on an even sample of `rows` and, if far rows matter, again on one by importance."""
    monitor = config.monitor
    size = sample_size(rows, rows.metric, config)
    if is_worth_rounding(rows, config):
        data, plan, centroids = _on_bytes(rows, config)
    else:
        data = rows.draw(size, config.rng)
        plan = config.plan or choose_plan(data, config, rows.n_rows)
        centroids = run_plan(plan, data, config)
    if not monitor.allowed(plan.final_passes):
        return centroids
    rounded, rate, n_drawn = isinstance(source.encoding, Bits), data.rate, data.n_rows
    importance, has_far_rows = _importance(data, Centroids(centroids, rounded))
    del data
    stats: CellStats | None = None
    if not has_far_rows:  # The sample may have missed them.
        survey = source.gather(Survey.of, importance.centers, importance.mean_error)
        stats, has_far_rows = survey.stats, survey.far_excess > 0
    if has_far_rows and monitor.allowed(2) == 2:
        # If the first sample was of bytes, it may have had more rows than fit as they are.
        data = rows.draw_at(size, rate * min(1, size / n_drawn), config.seed(), importance)
        config = replace(config, rounding=max(config.rounding, Rounding.FLOAT32))
        again = config.plan or choose_plan(data, config, rows.n_rows, has_far_rows=True)
        with monitor.reserving(1):
            centroids = run_plan(again, data, config)
        stats = None
    passes = monitor.allowed(plan.final_passes)
    return gla.iterate(source, centroids, monitor, passes, rounded, plan.final_tolerance, stats)


def _importance(data: TrainingSet, centers: Centroids) -> tuple[Importance, bool]:
    """By the sample's cells, so that how the input is cut into blocks changes nothing.

    It also says whether far rows matter within the sample.
    """
    found = data.assign(replace(centers, values=data.encoding.from_true_units(centers.values)))
    totals = data.totals_of(found, len(centers.values))
    mean_error, shares = totals.errors.sum() / data.weight, totals.weights / data.weight
    importance = Importance(centers, shares, mean_error * data.encoding.squared_unit)
    return importance, far_excess(data, found, mean_error) > 0


def _sample_of_bytes(source: Source, config: FitConfig) -> TrainingSet:
    size = sample_size(source, source.metric, config)
    if size < source.n_rows and size * source.encoding.row_bytes <= MAX_UNROUNDED_BYTES:
        return RoundedSource(source.draw(size, config.rng)).all_rows()
    rounded = RoundedSource(source)
    return rounded.draw(sample_size(source, rounded.metric, config), config.rng)


def _on_bytes(source: Source, config: FitConfig) -> tuple[TrainingSet, Plan, np.ndarray]:
    data = _sample_of_bytes(source, config)
    if data.n_rows <= config.size:
        raise rounding.TooRoughError(Rounding.BYTES)
    rounding.check_bulk_of_bytes(data)

    def to_true_units(centroids: np.ndarray) -> np.ndarray:
        return source.metric.centroids(data.encoding.to_true_units(centroids))

    plan = config.plan or choose_plan(data, config, source.n_rows)
    start = None if config.start is None else data.encoding.from_true_units(config.start)
    with config.monitor.attempt(to_true_units) as monitor:
        found = to_true_units(_designed(plan, data, replace(config, monitor=monitor, start=start)))
    return data, plan, found if config.start is None else source.best_of(found, config.start)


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
    if plan.splits and config.start is None:
        start = split.design(data, replace(config, monitor=Monitor(), centroids="soft"))
        return data.best_of(_designed(plan, data, replace(config, start=start)), start)
    if plan.sweeps:
        centroids = hartigan.design(data, plan.sweeps, config)
    elif plan.passes:
        tries = [_annealed(plan.passes, data, config)]
        while (
            len(tries) < plan.passes.starts and config.start is None and config.monitor.allowed(1)
        ):
            tries.append(_annealed(plan.passes, data, config))
        centroids = data.best_of(*tries)
    else:
        centroids = scalar.design(data, config)
    return flips.improve(data, centroids, plan.flips, config) if plan.flips else centroids


def _annealed(passes: flat.Passes, data: TrainingSet, config: FitConfig) -> np.ndarray:
    for annealing in flat.by_stages(data, passes, config):
        if isinstance(data.encoding, Bytes):
            rounding.check_cells_of_bytes(annealing.weights, annealing.errors, data.metric.dim)
    return annealing.centroids()
