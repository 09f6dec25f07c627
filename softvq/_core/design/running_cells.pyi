import numpy as np

from softvq._core.rows.reals import RealRows
from softvq._core.rows.sparse import SparseRows
from softvq._core.runtime.thread_pool import ThreadPool

class RunningCells:
    size: int
    rounding_error: float
    def means(self) -> np.ndarray: ...
    def set_means(self, means: np.ndarray) -> None: ...

class DenseCells(RunningCells):
    def __init__(self, rows: RealRows, size: int, pool: ThreadPool) -> None: ...

class SparseCells(RunningCells):
    def __init__(self, rows: SparseRows, size: int, pool: ThreadPool) -> None: ...
