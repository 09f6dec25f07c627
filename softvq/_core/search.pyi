import numpy as np

from softvq._core.cells import Cells
from softvq._core.rows import Rows
from softvq._core.scorer import Scorer
from softvq._core.team import Team

def nearest(
    scorer: Scorer, rows: Rows, team: Team, k: int = 1, measure: bool = False
) -> tuple[np.ndarray, np.ndarray]: ...
def nearest_listed(
    scorer: Scorer,
    rows: Rows,
    cells: Cells,
    candidates: np.ndarray,
    team: Team,
    k: int = 1,
    handicaps: np.ndarray | None = None,
) -> np.ndarray: ...
def all_distances(scorer: Scorer, rows: Rows, team: Team) -> np.ndarray: ...
