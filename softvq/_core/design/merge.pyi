import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool

def merge_nearest(
    labels: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
    part: np.ndarray,
    found: np.ndarray,
    measured: np.ndarray,
    pool: ThreadPool,
) -> None: ...
