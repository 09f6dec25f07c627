import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool

SHARE_LEVELS: int

class Targets:
    @property
    def means(self) -> np.ndarray: ...
    def update(
        self, rows: Rows, cells: Cells, momentum: float, measure: bool, pool: ThreadPool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def restart(self, chosen: np.ndarray, pool: ThreadPool) -> None: ...

class RealTargets(Targets):
    def __init__(self, means: np.ndarray) -> None: ...
    @property
    def values(self) -> np.ndarray: ...

class BitTargets(Targets):
    thresholds: np.ndarray
    def __init__(self, means: np.ndarray) -> None: ...
    @property
    def shares(self) -> np.ndarray: ...
    @property
    def codevectors(self) -> np.ndarray: ...

def mend_lists(
    lists: np.ndarray, freed: np.ndarray, merge_targets: np.ndarray, cut: np.ndarray
) -> None: ...
