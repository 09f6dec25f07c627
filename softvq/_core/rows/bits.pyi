import numpy as np

from softvq._core.rows.base import Rows

class BitRows(Rows):
    def __init__(
        self,
        data: np.ndarray,
        dim: int,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
    ) -> None: ...

class GappedRows(BitRows): ...
class ExtrapolatedRows(GappedRows): ...
