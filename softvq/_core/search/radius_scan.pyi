from collections.abc import Callable

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.matches import Sink
from softvq._core.search.scorer import Scorer

class SortedSlices(Scorer):
    def __init__(self, codes: np.ndarray, pool: ThreadPool, *, jaccard: bool = False) -> None: ...

def pair_cost(n_set: float) -> float: ...
def match(
    scorer: Scorer,
    rows: Rows,
    is_triangle: bool,
    radius: float,
    sink: Sink,
    pool: ThreadPool,
    progress: Callable[[float], object],
    fallback: Scorer | None = None,
) -> None: ...
