import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.cells import Cells
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.scorer import Scorer, Shortcut

def nearest(
    scorer: Scorer,
    rows: Rows,
    pool: ThreadPool,
    k: int = 1,
    measure: bool = False,
    largest: float = ...,
    shortcut: Shortcut | None = None,
) -> tuple[np.ndarray, np.ndarray]: ...
def nearest_listed(
    scorer: Scorer,
    rows: Rows,
    cells: Cells,
    candidates: np.ndarray,
    pool: ThreadPool,
    k: int = 1,
    handicaps: np.ndarray | None = None,
    measure: bool = False,
) -> tuple[np.ndarray, np.ndarray]: ...
def all_distances(scorer: Scorer, rows: Rows, pool: ThreadPool) -> np.ndarray: ...
