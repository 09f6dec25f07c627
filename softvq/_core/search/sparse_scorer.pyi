import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.search.scorer import Scorer

class SparseScorer(Scorer):
    def __init__(self, centroids: np.ndarray, rows: Rows, max_squared_length: float) -> None: ...
