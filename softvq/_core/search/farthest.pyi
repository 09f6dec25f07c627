import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.scorer import Scorer

def farthest_first(
    scorer: Scorer, rows: Rows, gaps: np.ndarray, floors: np.ndarray, n: int, pool: ThreadPool
) -> np.ndarray: ...
