"""The default method: a recipe for each kind of data, run on a sample if there are many rows.

Every choice follows from the data and from `effort`, never from the clock or the machine, so that
one seed gives one result.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from softvq._data.block import Block
from softvq._data.rounded_source import RoundedSource
from softvq._data.sampling import reweighted
from softvq._data.source import Source, TrainingSet
from softvq._methods import auto_bits, auto_reals, gla, scalar
from softvq._methods.config import FitConfig
from softvq._metrics.base import Centroids, Metric, Trait

# The sample: larger ones come closer to the result for all rows, and take time in proportion.
ROWS_PER_CODEVECTOR, MIN_SAMPLED = 2048, 2**19
SAMPLE_BYTES, MIN_PER_CODEVECTOR = 2**28, 64
# Passes over all rows then remove what is particular to the sample: as many as its rows for each
# codevector go into this number, within the bounds.
REFINING_ROWS, REFINEMENTS = 384, (1, 12)
# Far real rows that the sample missed are sought among so many, and so many more for each
# codevector. They are added if they hold this share of its error.
FAR_ROWS, FAR_ROWS_EACH, FAR_ERROR = 4096, 4, 0.001

Design = Callable[[TrainingSet, FitConfig], np.ndarray]


@dataclass(frozen=True)
class Recipe:
    needs: tuple[Trait, ...]  # of the metric
    design: Design
    # Tried first, on rows rounded to bytes, if they have `auto_reals.MIN_COMPONENTS`.
    design_on_bytes: Callable[[TrainingSet, FitConfig], np.ndarray | None] | None = None
    design_on_sparse: Design | None = None  # for a sparse matrix too large to make dense
    sample_size: int | None = None  # if it does not depend on the codebook
    has_outliers: bool = False  # a few rows can outweigh the error of all others
    rounded: bool = False  # the passes over all rows work on codevectors


RECIPES = (  # the first whose needs are met is used
    Recipe((Trait.SCALARS,), scalar.design, sample_size=2**24, has_outliers=True),
    Recipe((Trait.BITS, Trait.SQUARED_ERROR), auto_bits.design, rounded=True),
    Recipe(
        (Trait.REALS, Trait.SQUARED_ERROR),
        auto_reals.design,
        auto_reals.design_on_bytes,
        auto_reals.design_on_sparse,
        has_outliers=True,
    ),
)


def _recipe(metric: Metric) -> Recipe:
    for recipe in RECIPES:
        if metric.traits.issuperset(recipe.needs):
            return recipe
    raise ValueError(f'method="auto" has no recipe for metric={metric.name!r}')


def sample_size(metric: Metric, config: FitConfig) -> int:
    """The most distinct rows that are trained on in memory."""
    wanted = max(MIN_SAMPLED, ROWS_PER_CODEVECTOR * config.size * max(1, config.effort))
    affordable = max(SAMPLE_BYTES // metric.row_bytes, MIN_PER_CODEVECTOR * config.size)
    return _recipe(metric).sample_size or int(min(wanted, affordable))


def design(source: Source, config: FitConfig) -> np.ndarray:
    """Run the metric's recipe on a sample, and refine the result on all rows."""
    recipe, monitor = _recipe(source.metric), config.monitor
    if recipe.design_on_sparse and (sparse := source.sparse()):
        return _on_held(sparse, recipe.design_on_sparse, config)
    centroids, sampled = _on_bytes(source, recipe, config) or _on_rows(source, recipe, config)
    if not sampled:
        return centroids
    passes = np.clip(REFINING_ROWS * config.effort * config.size / sampled, *REFINEMENTS)
    return gla.iterate(source, centroids, monitor, monitor.allowed(passes), recipe.rounded)


def _sample(source: Source, config: FitConfig) -> tuple[TrainingSet, int]:
    """The rows to train on, and their number if they are not all; else 0."""
    data = source.sample(sample_size(source.metric, config), config.rng)
    return data, data.n_rows if math.isfinite(data.rate) else 0


def _on_held(data: TrainingSet, design: Design, config: FitConfig) -> np.ndarray:
    if data.n_rows <= config.size:  # the copies are refilled from the whole input, or dropped
        return np.resize(data.metric.points(data.rows), (config.size, data.metric.dim))
    centroids = design(data, config)
    return centroids if config.start is None else data.best_of(centroids, config.start)


def _on_rows(source: Source, recipe: Recipe, config: FitConfig) -> tuple[np.ndarray, int]:
    data, sampled = _sample(source, config)
    centroids = _on_held(data, recipe.design, config)
    may_miss = sampled and recipe.has_outliers and config.monitor.allowed(1)
    if may_miss and (wider := _with_outliers(source, data, centroids)):
        centroids = _on_held(wider, recipe.design, config)
    return centroids, sampled


def _on_bytes(source: Source, recipe: Recipe, config: FitConfig) -> tuple[np.ndarray, int] | None:
    values = source.n_rows * source.metric.dim
    if source.metric.dim < auto_reals.MIN_COMPONENTS or values < auto_reals.MIN_VALUES:
        return None
    if recipe.design_on_bytes is None:
        return None
    rounded = RoundedSource(source)
    start = None if config.start is None else rounded.metric.from_original(config.start)
    monitor = config.monitor.for_attempt(rounded.metric.to_original)
    attempt = replace(
        config, start=start, monitor=monitor, rng=np.random.default_rng(config.seed())
    )
    data, sampled = _sample(rounded, attempt)
    centroids = recipe.design_on_bytes(data, attempt)
    if centroids is None:
        return None
    config.monitor.keep(monitor)
    centroids = rounded.metric.to_original(centroids)
    return centroids if config.start is None else source.best_of(centroids, config.start), sampled


def _with_outliers(source: Source, data: TrainingSet, centroids: np.ndarray) -> TrainingSet | None:
    """The sample and the far rows that it missed, if their error matters."""
    centers = Centroids(centroids)
    distances = data.assign(centers).distances
    far = source.gather(Block.farthest_rows, centers, FAR_ROWS + FAR_ROWS_EACH * len(centroids))
    missed = far.distances > distances.max()
    weights = reweighted(far.weights[missed], data.rate, source.weight)
    if (weights * far.distances[missed]).sum() <= FAR_ERROR * data.weighted(distances).sum():
        return None
    rows = np.concatenate([data.rows, far.rows[missed]])
    return TrainingSet(data.metric, rows, np.concatenate([data.counts, weights]), data.pool)
