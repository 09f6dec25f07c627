import numpy as np

from softvq._core.team import Team

def mdav(points: np.ndarray, bounds: np.ndarray, k: int, team: Team) -> np.ndarray: ...
