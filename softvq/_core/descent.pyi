import numpy as np

from softvq._core.team import Team

def descend(
    rows: np.ndarray, codes: np.ndarray, first_child: np.ndarray, team: Team
) -> tuple[np.ndarray, np.ndarray]: ...
