from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.real_scorer import EuclideanScorer
from softvq._core.search.scorer import Scorer, Shortcut

MAX_FILTERED_COMPONENTS: int

class ByteFilter(Shortcut):
    def __init__(self, scorer: EuclideanScorer, pool: ThreadPool) -> None: ...

class ByteBounds(Scorer):
    def __init__(self, filter: ByteFilter, exact_scorer: EuclideanScorer) -> None: ...
