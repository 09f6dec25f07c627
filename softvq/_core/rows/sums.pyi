import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool

def totals(rows: Rows, cells: Cells, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]: ...
def means(
    rows: Rows,
    cells: Cells,
    pool: ThreadPool,
    errors: np.ndarray | None = None,
    dtype: type = ...,
) -> tuple[np.ndarray, np.ndarray]: ...
def weighted_totals(
    rows: Rows, labels: np.ndarray, values: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]: ...
def add_real_sums(a: np.ndarray, b: np.ndarray) -> np.ndarray: ...
