import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.search.scorer import Scorer

def squared_lengths(vectors: np.ndarray) -> np.ndarray: ...

class SparseScorer(Scorer):
    def __init__(
        self, centroids: np.ndarray, lengths: np.ndarray, rows: Rows, max_squared_length: float
    ) -> None: ...
