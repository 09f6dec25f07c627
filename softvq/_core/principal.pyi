from collections.abc import Callable

import numpy as np

from softvq._core.cells import Cells
from softvq._core.rows import Rows
from softvq._core.team import Team

def try_cuts(
    rows: Rows,
    cells: Cells,
    chosen: np.ndarray,
    sizes: np.ndarray,
    phase: float,
    rounds: int,
    binary: bool,
    team: Team,
) -> tuple[np.ndarray, np.ndarray]: ...
def split_until(
    rows: Rows, size: int, binary: bool, team: Team, progress: Callable[[int, int], object]
) -> np.ndarray: ...
