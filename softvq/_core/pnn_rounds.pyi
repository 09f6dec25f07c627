from collections.abc import Callable

import numpy as np

from softvq._core.rows import Rows
from softvq._core.team import Team

def merge_all(
    rows: Rows,
    order: np.ndarray,
    nearest: np.ndarray | None,
    team: Team,
    progress: Callable[[int, int], object],
) -> tuple[np.ndarray, np.ndarray]: ...
