import numpy as np

from softvq._core.team import Team

def perturb(centroids: np.ndarray, amplitude: float, seed: int, clip: bool, team: Team) -> None: ...
def extrapolate(
    means: np.ndarray, before: np.ndarray, momentum: float, curve: np.ndarray | None, team: Team
) -> np.ndarray: ...
def cheapest_merges(
    means: np.ndarray, weights: np.ndarray, neighbours: np.ndarray, binary: bool, team: Team
) -> tuple[np.ndarray, np.ndarray]: ...
def match_moves(
    cut: np.ndarray, gains: np.ndarray, costs: np.ndarray, partners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
