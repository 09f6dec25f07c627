"""Rows in a Dask array. Only centroids, sums and bounded samples travel.

Each task is a pure function of its chunk, so the scheduler may run it again when a worker is lost.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
import dask.array
import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.source import Result, Source
from softvq._data.stream import Stream
from softvq._data.weights import Weights
from softvq._encodings.centers import Centers

FAN_IN = 8


def _in_whole_rows(matrix: Matrix) -> tuple[Any, list[int]]:
    """The array in chunks of whole rows, none empty, and the number of each one's first row."""
    heights = tuple(height for height in matrix.data.chunks[0] if height)
    return matrix.data.rechunk((heights, -1)), np.cumsum((0, *heights[:-1])).tolist()


def _on_chunk(
    job: tuple[InputFormat, Weights | None, Callable[..., Result], tuple[Any, ...]],
    first: int,
    chunk: np.ndarray,
    chunk_weights: np.ndarray | None,
) -> Result:
    input_format, scale, task, args = job
    # An array that came over the wire may lie at any address, and the kernels need it aligned.
    args = tuple(
        replace(arg, values=np.require(arg.values, None, "A")) if isinstance(arg, Centers) else arg
        for arg in args
    )
    weights = scale.part(chunk_weights) if scale else None
    # One thread a task: Dask already runs as many tasks as the worker has threads.
    return Stream(input_format, Matrix(chunk, first=first), weights, ThreadPool(1)).gather(
        task, *args
    )


def _add(*results: Any) -> Any:
    return functools.reduce(operator.add, results)


def _opaque(value: Any) -> Any:
    """One node of the graph that all tasks share, sent to each worker once."""
    return dask.delayed(value, traverse=False, pure=False)


def map_rows(matrix: Matrix, function: Callable[[Matrix], np.ndarray], like: np.ndarray) -> Any:
    """The lazy array of `function`, on each chunk. It gives rows like those of `like`."""
    shape, dtype = like.shape[1:], like.dtype
    if matrix.n_rows == 0:
        return dask.array.empty((0, *shape), dtype=dtype)
    array, firsts = _in_whole_rows(matrix)
    shared = _opaque(functools.partial(_apply, function))
    chunks = zip(array.to_delayed().ravel(), firsts, array.chunks[0], strict=True)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(shared(chunk, first), (height, *shape), dtype)
            for chunk, first, height in chunks
        ]
    )


def _apply(function: Callable[[Matrix], np.ndarray], chunk: np.ndarray, first: int) -> np.ndarray:
    return function(Matrix(chunk, first=first))


class DaskSource(Source):
    def __init__(
        self, input_format: InputFormat, matrix: Matrix, weights: Weights | None, pool: ThreadPool
    ) -> None:
        self.input_format, self.pool = input_format, pool
        self.metric, self.encoding = input_format.metric, input_format.encoding
        self.n_rows = matrix.n_rows
        self.weight = weights.total if weights else matrix.n_rows
        self._scale = weights.part(None) if weights else None
        array, firsts = _in_whole_rows(matrix)
        weight_chunks = [None] * len(firsts)
        if weights:
            weight_chunks = (
                dask.array.asarray(weights.values).rechunk(array.chunks[:1]).to_delayed()
            )
        self._chunks = list(zip(firsts, array.to_delayed().ravel(), weight_chunks, strict=True))

    def gather(self, task: Callable[..., Result], *args: Any) -> Result:
        job = _opaque((self.input_format, self._scale, task, args))
        results = [dask.delayed(_on_chunk)(job, *chunk) for chunk in self._chunks]
        while len(results) > 1:
            results = [
                dask.delayed(_add)(*results[at : at + FAN_IN])
                for at in range(0, len(results), FAN_IN)
            ]
        result: Result = results[0].compute()
        return result
