import numpy as np

from softvq._core.team import Team

def perturb(centroids: np.ndarray, amplitude: float, seed: int, clip: bool, team: Team) -> None: ...
def extrapolate(
    means: np.ndarray, before: np.ndarray, momentum: float, curve: np.ndarray | None, team: Team
) -> np.ndarray: ...
