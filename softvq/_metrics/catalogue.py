"""The metrics by name, each over the encoding in which users' rows are read."""

from collections.abc import Callable

import numpy as np

from softvq._encodings.bits import Bits
from softvq._encodings.reals import Directions, Reals
from softvq._metrics.base import Metric
from softvq._metrics.cosine import Cosine
from softvq._metrics.euclidean import Euclidean
from softvq._metrics.hamming import Hamming
from softvq._metrics.jaccard import Jaccard

BIT_METRICS: dict[str, Callable[[int], Metric]] = {
    "hamming": lambda dim: Hamming(Bits(dim)),
    "jaccard": lambda dim: Jaccard(Bits(dim)),
    "tanimoto": lambda dim: Jaccard(Bits(dim)),
}
REAL_METRICS: dict[str, Callable[[int, np.dtype], Metric]] = {
    "euclidean": lambda dim, dtype: Euclidean(Reals(dim, dtype)),
    "cosine": lambda dim, dtype: Cosine(Directions(dim, dtype)),
}
