import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool

class LinearMap:
    def __init__(
        self,
        matrix: np.ndarray,
        bias: np.ndarray | float = 0,
        centre: np.ndarray | None = None,
        scale: float = 1,
    ) -> None: ...
    def apply(self, rows: Rows, pool: ThreadPool) -> np.ndarray: ...

def inner_products(a: np.ndarray, b: np.ndarray, pool: ThreadPool) -> np.ndarray: ...
