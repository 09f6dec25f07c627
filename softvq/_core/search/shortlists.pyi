import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.scorer import Scorer

class Shortlists:
    n_rows: int
    size: int
    n_cells: int
    bounds: np.ndarray
    def __init__(
        self,
        n_rows: int,
        size: int,
        n_cells: int,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> None: ...
    def renew(
        self,
        ids: np.ndarray,
        scorer: Scorer,
        rows: Rows,
        table: np.ndarray,
        roughness: float,
        prices: np.ndarray,
        noise: np.ndarray,
        pool: ThreadPool,
    ) -> None: ...
    def measure(
        self, scorer: Scorer, rows: Rows, labels: np.ndarray, costs: np.ndarray, pool: ThreadPool
    ) -> None: ...
    def least_charges(self, prices: np.ndarray, pool: ThreadPool) -> np.ndarray: ...
