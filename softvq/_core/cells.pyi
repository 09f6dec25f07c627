import numpy as np

from softvq._core.team import Team

class Cells:
    def __init__(
        self, labels: np.ndarray, size: int, team: Team, ids: np.ndarray | None = None
    ) -> None: ...
    @property
    def order(self) -> np.ndarray: ...
    @property
    def starts(self) -> np.ndarray: ...
    @property
    def size(self) -> int: ...
