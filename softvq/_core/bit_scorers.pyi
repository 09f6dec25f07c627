import numpy as np

from softvq._core.scorer import Scorer
from softvq._core.team import Team

class Hamming(Scorer):
    def __init__(self, codes: np.ndarray) -> None: ...

class HammingByRow(Scorer):
    def __init__(self, codes: np.ndarray) -> None: ...
    def encode(self, rows: np.ndarray) -> np.ndarray: ...

class Soft(Scorer):
    def __init__(
        self,
        centroids: np.ndarray,
        team: Team,
        *,
        binary: bool = False,
        gapped: bool = False,
        exact: bool = False,
        sparse: bool = False,
    ) -> None: ...
