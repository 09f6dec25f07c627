import numpy as np

from softvq._core.rows import Rows
from softvq._core.team import Team

MOST_BITS: int

def step(
    rows: Rows, centroids: np.ndarray, binary: bool, team: Team
) -> tuple[np.ndarray, np.ndarray]: ...
