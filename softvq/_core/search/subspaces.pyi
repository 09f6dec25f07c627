import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool

MAX_NARROW_SIZE: int

class NarrowSubspaces:
    def __init__(self, vectors: np.ndarray, spans: np.ndarray, pool: ThreadPool) -> None: ...
    def nearest(self, rows: Rows, pool: ThreadPool) -> np.ndarray: ...
