"""Training, as a function from rows, a metric and settings to centroids."""

from typing import TypeGuard

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.opening import hold, open_source
from softvq._data.source import Source, TrainingSet
from softvq._data.weights import Weights
from softvq._methods import medoids
from softvq._methods.catalogue import METHODS, checked_method, methods_for
from softvq._methods.config import FitConfig


def source_for(
    input_format: InputFormat,
    matrix: Matrix,
    weights: Weights | None,
    config: FitConfig,
    pool: ThreadPool,
) -> Source:
    """The rows, held or left where they are, as the method needs them."""
    metric = input_format.metric
    method = checked_method(config, metric)
    if method.streams:
        max_held = method.max_held_rows(metric, config) if method.max_held_rows else None
        return open_source(input_format, matrix, weights, pool, max_held, config.size)
    if matrix.lazy:
        usable = [name for name in methods_for(metric) if METHODS[name].streams]
        raise ValueError(
            f"method={config.method!r} needs all rows in memory and cannot be distributed; "
            f"with a Dask array use {', '.join(map(repr, usable))}, or pass X.compute()"
        )
    return hold(input_format, matrix, weights, pool)


def has_few_rows(source: Source, size: int) -> TypeGuard[TrainingSet]:
    """Whether each distinct row can be a centroid of its own."""
    return isinstance(source, TrainingSet) and source.n_rows <= size


def train(source: Source, config: FitConfig) -> np.ndarray:
    """The centroids that the method of `config` finds for the rows of `source`."""
    method = checked_method(config, source.metric)
    if has_few_rows(source, config.size):
        return source.encoding.points(source.rows)
    return method.design(source, config)


def medoid_results(
    source: Source, config: FitConfig, codevectors: np.ndarray
) -> dict[str, np.ndarray]:
    """What an estimator reports of its final codevectors, if they are medoids."""
    return {"medoid_indices_": medoids.indices(source, codevectors)} if config.medoids else {}
