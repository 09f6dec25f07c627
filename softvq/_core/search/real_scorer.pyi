import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.scorer import Scorer

class EuclideanScorer(Scorer):
    def __init__(self, centroids: np.ndarray, pool: ThreadPool) -> None: ...
    def encode(self, rows: Rows, largest: float) -> np.ndarray: ...
