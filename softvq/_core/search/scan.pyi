import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.scorer import Scorer

def k_nearest(
    scorer: Scorer,
    rows: Rows,
    indices: np.ndarray,
    distances: np.ndarray,
    pool: ThreadPool,
    direct: bool = False,
) -> None: ...
def k_nearest_within(
    bounds: Scorer,
    rows: Rows,
    radii: np.ndarray,
    max_hits: int,
    indices: np.ndarray,
    distances: np.ndarray,
    pool: ThreadPool,
) -> np.ndarray: ...
