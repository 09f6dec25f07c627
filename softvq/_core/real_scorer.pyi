import numpy as np

from softvq._core.scorer import Scorer

class Euclid(Scorer):
    def __init__(self, centroids: np.ndarray, single: bool) -> None: ...
