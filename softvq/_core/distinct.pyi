import numpy as np

from softvq._core.rows import Rows
from softvq._core.team import Team

def collapse(rows: Rows, team: Team) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
