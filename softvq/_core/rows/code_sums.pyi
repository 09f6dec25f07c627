import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool

def cell_sums(
    rows: Rows, codes: np.ndarray, spans: np.ndarray, size: int, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]: ...
def add_codevectors(
    table: np.ndarray, codes: np.ndarray, spans: np.ndarray, out: np.ndarray
) -> None: ...
