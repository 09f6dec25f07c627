"""Choosing where the rows stay during a fit."""

import numpy as np

from softvq._core.rows.cells import Cells
from softvq._core.rows.distinct import collapse
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Block
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._data.source import Source, TrainingSet
from softvq._data.sparse import is_read_by_entries, read_entries
from softvq._data.stream import InOrder, Stream
from softvq._data.weights import Weights
from softvq._encodings.reals import Reals
from softvq._utils.limits import MAX_ROWS_HELD

HELD_BYTES = 2**28  # the memory that held rows may take, unless a method asks for more
MAX_COPIED_BYTES = 2**24  # real rows that need a larger copy than this are streamed instead
# With smaller cells, the sums that a stream keeps would take more memory than is worth it.
MIN_IN_ORDER_CELL_ROWS = 256


def hold(
    input_format: InputFormat, matrix: Matrix, weights: Weights | None, pool: ThreadPool
) -> TrainingSet:
    if matrix.n_rows > MAX_ROWS_HELD:
        raise ValueError(
            f"this method holds every row and is limited to {MAX_ROWS_HELD:,}, but X has "
            f'{matrix.n_rows:,}; use method="auto" or "gla"'
        )
    rows = input_format.rows(matrix, 0, matrix.n_rows, pool)
    return TrainingSet(
        input_format.metric, rows, weights.run(0, matrix.n_rows) if weights else None, pool
    )


def every_row(
    input_format: InputFormat, matrix: Matrix, weights: Weights | None, pool: ThreadPool
) -> tuple[Block, np.ndarray]:
    """All rows in memory, copies and those of weight 0 included, in an order set by their content;
    and the length of each run of equal ones. The block's `index` gives their places in the input.
    """
    if matrix.n_rows > MAX_ROWS_HELD:
        raise ValueError(
            f"max_cell_size is limited to {MAX_ROWS_HELD:,} rows, but X has {matrix.n_rows:,}"
        )
    metric = input_format.metric
    if is_read_by_entries(input_format, matrix):
        encoding, rows = read_entries(input_format, matrix, pool)
        metric = metric.over(encoding)
    else:
        rows = input_format.rows(matrix, 0, matrix.n_rows, pool)
    _, counts, numbers = collapse(metric.encoding.view(rows, pool=pool), pool, copy=False)
    order, ordered = Cells(numbers, len(counts), pool).order, None
    if weights:
        values = weights.run(0, matrix.n_rows)
        order = np.lexsort((values, numbers)).astype(np.int32)
        ordered = values[order]
    return Block(metric, rows, ordered, pool, index=order), counts.astype(np.int64)


def open_source(
    input_format: InputFormat,
    matrix: Matrix,
    weights: Weights | None,
    pool: ThreadPool,
    max_held: int | None,
    size: int = 1,
) -> Source:
    """Rows are held up to `max_held` or, by default, while that takes little memory."""
    if matrix.lazy:
        from softvq._data.dask_source import DaskSource

        return DaskSource(input_format, matrix, weights, pool)
    encoding, samples = input_format.encoding, max_held is not None
    if max_held is None:  # collapsing them takes a second copy and about 40 bytes a row
        max_held = HELD_BYTES // (2 * encoding.row_bytes + 40)
    copied = isinstance(encoding, Reals) and input_format.in_place(matrix) is None
    if copied and (samples or matrix.sparse):  # few passes, or a copy far larger than the input
        max_held = min(max_held, MAX_COPIED_BYTES // encoding.row_bytes)
    if matrix.n_rows <= max_held and not (samples and is_read_by_entries(input_format, matrix)):
        held = hold(input_format, matrix, weights, pool)
        is_scattered = (
            samples and not copied and held.index is not None and isinstance(encoding, Reals)
        )
        if is_scattered and held.n_rows > max(matrix.n_rows / 2, MIN_IN_ORDER_CELL_ROWS * size):
            return InOrder(input_format, matrix, weights, held)
        return held
    return Stream(input_format, matrix, weights, pool)
