import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool

MAX_SHORT_BITS: int

def step(
    rows: Rows, centroids: np.ndarray, binary: bool, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]: ...
