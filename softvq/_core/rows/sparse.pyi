import numpy as np

from softvq._core.rows.base import Rows

class SparseRows(Rows):
    def __init__(
        self,
        numbers: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        dim: int,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
    ) -> None: ...

def narrow_columns(indices: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]: ...
def number_by_content(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]: ...
