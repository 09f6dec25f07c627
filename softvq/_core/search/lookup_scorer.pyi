import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.scorer import Scorer

MAX_LOOKUP_BITS: int

class LookupScorer(Scorer):
    def __init__(self, shares: np.ndarray, pool: ThreadPool) -> None: ...
