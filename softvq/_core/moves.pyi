import numpy as np

from softvq._core.team import Team

def cheapest_merges(
    means: np.ndarray, weights: np.ndarray, neighbours: np.ndarray, binary: bool, team: Team
) -> tuple[np.ndarray, np.ndarray]: ...
def match_moves(
    cut: np.ndarray, gains: np.ndarray, costs: np.ndarray, partners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
