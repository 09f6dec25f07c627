import numpy as np

from softvq._core.cells import Cells
from softvq._core.rows import Rows
from softvq._core.team import Team

def totals(rows: Rows, cells: Cells, team: Team) -> tuple[np.ndarray, np.ndarray]: ...
def means(
    rows: Rows,
    cells: Cells,
    team: Team,
    errors: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]: ...
