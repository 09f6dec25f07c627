"""How many rows the default method holds in memory, and how many it trains on."""

import math

from softvq._data.source import Source, TrainingSet
from softvq._encodings.reals import Reals
from softvq._methods.config import FitConfig
from softvq._metrics.base import Metric, Trait

# So many rows a cell are held in memory, and so many in all at least, while they take no more than
# so many bytes; but never fewer rows a cell than the last number.
HELD_CELL_ROWS, MIN_HELD_ROWS, MAX_HELD_BYTES, MIN_HELD_CELL_ROWS = 2048, 2**19, 2**28, 64
HELD_SCALARS = 2**24
# A sample's size is the geometric mean of all rows and SAMPLE_CELL_ROWS for each cell. It is drawn
# only if that is MIN_SAMPLE_REDUCTION times fewer than all, since passes over all must follow.
SAMPLE_CELL_ROWS, MIN_SAMPLE_ROWS, MIN_SAMPLE_CELL_ROWS, MIN_SAMPLE_REDUCTION = 160, 2048, 16, 3
# Nor is it drawn from so few components in all that its fixed cost would outweigh its gain. Each
# row counts as ROW_COMPONENTS more.
MAX_UNSAMPLED_COMPONENTS, ROW_COMPONENTS = 2**18, 6


def is_scalar(metric: Metric) -> bool:
    """Whether the rows are single numbers, whose cells are intervals."""
    return metric.dim == 1 and type(metric.encoding) is Reals


def max_held_rows(metric: Metric, config: FitConfig) -> int:
    """The most distinct rows that are held in memory."""
    if config.sample_rows or is_scalar(metric):
        return config.sample_rows or HELD_SCALARS
    wanted = max(MIN_HELD_ROWS, HELD_CELL_ROWS * config.size * max(1, config.effort))
    affordable = MAX_HELD_BYTES // metric.encoding.row_bytes
    return int(min(wanted, max(affordable, MIN_HELD_CELL_ROWS * config.size)))


def sample_size(source: Source, metric: Metric, config: FitConfig) -> int:
    """The distinct rows to train on, stored as `metric` has them."""
    most = source.n_rows if isinstance(source, TrainingSet) else max_held_rows(metric, config)
    if ends_on_sample(metric, config) or is_scalar(metric):
        return most
    if (
        source.n_rows * (source.encoding.components_read + ROW_COMPONENTS)
        <= MAX_UNSAMPLED_COMPONENTS
    ):
        return most
    effort = max(config.effort, math.sqrt(config.effort))
    wanted = effort * math.sqrt(source.n_rows * SAMPLE_CELL_ROWS * config.size)
    wanted = max(wanted, MIN_SAMPLE_ROWS, MIN_SAMPLE_CELL_ROWS * config.size)
    return min(most, int(wanted)) if MIN_SAMPLE_REDUCTION * wanted < source.n_rows else most


def ends_on_sample(metric: Metric, config: FitConfig) -> bool:
    """Whether the codevectors do not follow from sums, so that GLA cannot refine them."""
    return config.medoids or Trait.SUMS not in metric.traits
