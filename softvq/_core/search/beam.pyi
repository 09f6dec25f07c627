import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool

class BeamTables:
    def __init__(
        self, stages: np.ndarray, centre: np.ndarray, scale: float, rounds: bool, pool: ThreadPool
    ) -> None: ...
    def search(
        self,
        rows: Rows,
        firsts: np.ndarray,
        errors: np.ndarray,
        beam: int,
        kept: int,
        pool: ThreadPool,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
