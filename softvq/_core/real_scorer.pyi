import numpy as np

from softvq._core.search import Scorer

class Euclid(Scorer):
    def __init__(self, centroids: np.ndarray, single: bool) -> None: ...
