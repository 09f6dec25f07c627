from collections.abc import Callable

import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.matches import Sink

def match(
    rows: np.ndarray,
    codes: np.ndarray,
    is_triangle: bool,
    masks: np.ndarray,
    radius: int,
    sink: Sink,
    pool: ThreadPool,
    progress: Callable[[float], object],
) -> None: ...
def count_pairs(
    rows: np.ndarray, codes: np.ndarray, masks: np.ndarray, radius: int
) -> tuple[int, int, int]: ...
