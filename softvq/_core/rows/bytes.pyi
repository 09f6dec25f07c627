import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool

MAX_BYTE: int

def padded_width(dim: int) -> int: ...
def to_bytes(
    rows: Rows, offset: np.ndarray | float, scale: float, pool: ThreadPool
) -> np.ndarray: ...

class ByteRows(Rows):
    def __init__(
        self,
        data: np.ndarray,
        dim: int,
        weights: np.ndarray | None = None,
        index: np.ndarray | None = None,
    ) -> None: ...
