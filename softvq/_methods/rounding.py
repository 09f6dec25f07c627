"""Whether rows that were rounded for speed, to bytes or to float32, are still fine enough."""

import numpy as np

from softvq._data.block import Block
from softvq._methods.config import Rounding

MAX_ROUNDING_LOSS = 0.001  # Rounded rows are given up if they may cost this share of the error.
BYTE_ROUNDING_ERROR = 2 / 12  # Rounding a row and a centroid adds this to each component's error.
PROBED_PAIRS = 32  # of rows, whose median distance shows the scale of the bulk


class TooRoughError(Exception):
    """With this rounding, the rows are too rough or too few."""

    def __init__(self, rounding: Rounding) -> None:
        self.rounding = rounding


def check_loss(rounding: Rounding, loss: float, error: float) -> None:
    if not loss <= MAX_ROUNDING_LOSS * error:
        raise TooRoughError(rounding)


def check_cells_of_bytes(weights: np.ndarray, errors: np.ndarray, dim: int) -> None:
    """For cells of bytes with these weights and errors.

    A cell that lies within one step of the bytes loses the whole rounding error. In a wider one
    the errors of its rows cancel out, and the loss falls with the cell's variance.
    """
    variances = errors / np.maximum(weights * dim, 1e-300)
    losses = weights * dim * BYTE_ROUNDING_ERROR / np.maximum(variances, 1)
    check_loss(Rounding.BYTES, losses.sum(), errors.sum())


def check_bulk_of_bytes(data: Block) -> None:
    """Before any training: far rows may have left the others too few steps even for one cell."""
    points = data.encoding.points(data.head(PROBED_PAIRS + 1).rows)
    error = np.median(np.square(np.diff(points, axis=0)).sum(axis=1)) / 2
    check_cells_of_bytes(np.ones(1), np.full(1, error), data.metric.dim)
