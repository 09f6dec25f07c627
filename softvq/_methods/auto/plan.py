"""Choosing what the default method will do. docs/architecture.md has the plans as a table.

Every choice follows from the data and from `effort`, never from the clock or the machine, so that
one seed gives one result.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from softvq._data.source import Source, TrainingSet
from softvq._encodings.bits import Bits, mean_set_bits
from softvq._encodings.reals import Reals
from softvq._methods import medoids
from softvq._methods.annealed_lloyd import Tuning
from softvq._methods.config import FitConfig
from softvq._methods.flat import Passes
from softvq._methods.flips import MAX_FLIPPED_BITS, Flips
from softvq._methods.relocate import Relocation
from softvq._methods.set_medians import CYCLE_ROUNDS, SWAP_ROUND, SetMedians
from softvq._metrics.base import Metric
from softvq._metrics.jaccard import Jaccard
from softvq._utils.limits import MAX_PNN_ROWS


@dataclass(frozen=True)
class Plan:
    """The steps of a fit, in their order. Those that are None, 0 or False are left out."""

    passes: Passes | None  # Without them, the rows are scalars and are solved exactly.
    restarts: int = 0  # The passes run this many more times from fresh starts; the best is kept.
    merges: bool = False  # PNN gets a try too.
    improves_both: bool = False  # Hartigan's moves follow both results, and not only the better.
    hartigan_sweeps: tuple[float, ...] = ()  # Each number is a try of its own.
    flips: Flips | None = None
    set_medians: SetMedians | None = None
    medoid_offers: float | None = None
    # If the rows are a sample: whether to add the far rows that it missed and start again, and the
    # passes over all rows that end the fit.
    seeks_far_rows: bool = False
    final_passes: float = 0


# A sample has this many rows a cell, and this many at least, while it takes no more bytes than
# this, but never fewer rows a cell than this. A larger one comes closer to a fit of all rows.
SAMPLE_CELL_ROWS, MIN_SAMPLE_ROWS, MAX_SAMPLE_BYTES, MIN_SAMPLE_CELL_ROWS = 2048, 2**19, 2**28, 64
SCALAR_SAMPLE_ROWS = 2**24
# The passes over all rows number FINAL_CELL_ROWS / (the sample's rows a cell), within these bounds.
FINAL_CELL_ROWS, FINAL_PASSES_RANGE = 384, (1, 12)
# Real rows are rounded to bytes if they have so many components, and so many values in all. Smaller
# inputs are quick anyway, and gain from PNN and Hartigan's moves.
MIN_COMPONENTS_TO_ROUND, MIN_VALUES_TO_ROUND = 24, 2e6

# A larger codebook than this, times the effort, is searched through an index.
MAX_EXACT_SIZE = 3000
# A row then meets this many codevectors, times the eighth root of the size in thousands. Meeting
# more lowers the distortion, and takes time in proportion.
PROBED_CODEVECTORS = 950
LOW_EFFORT_CELL_ROWS = 384  # At an effort below 1, a cell trains on this many rows times that.

_QUICK_MOVES = Relocation(every=2, sample=48, axis_rounds=2, neighbours=5, even_cells=True)
_BIT_MOVES = replace(_QUICK_MOVES, until=0.9, hamming_from=0.6)
_BYTE_MOVES = replace(_QUICK_MOVES, until=0.8, hub_power=0.6)

# The passes at an effort of 1. A small input can afford more care, and needs it more. In a large
# codebook, lists lose more rows and neighbours are dear to find, while the index makes a search of
# the whole cheap.
FEW_BIT_PASSES = Passes(
    16,
    Tuning(
        (0.05, 1), handicap=(2.5, 0.75), relocation=Relocation(hamming_from=0.5, even_cells=True)
    ),
    stage_length=3,
)
BIT_PASSES = Passes(
    20,
    Tuning((0.1, 1), momentum=0.9, handicap=(2.8, 1), rivals_last=4, relocation=_BIT_MOVES),
    stage_length=10,
    early_cell_rows=96,
)
INDEXED_BIT_PASSES = Passes(
    21,
    Tuning(
        (0.1, 1),
        momentum=0.75,
        handicap=(3.2, 0.6),
        listed=32,
        rivals_last=4,
        relocation=replace(_BIT_MOVES, every=3),
    ),
    stage_length=3,
    stages_until=0.9,
    early_cell_rows=64,
)
FLOAT_PASSES = Passes(20, Tuning(relocation=Relocation()), stage_length=3)
BYTE_PASSES = Passes(
    28,
    Tuning(momentum=0.9, handicap=(2.8, 1), listed=96, rivals_last=4, relocation=_BYTE_MOVES),
    stage_length=11,
    stages_until=0.5,
    early_cell_rows=96,
)
INDEXED_BYTE_PASSES = Passes(
    24,
    Tuning(
        momentum=0.75, handicap=(2.8, 1), rivals_last=4, relocation=replace(_BYTE_MOVES, every=4)
    ),
    stage_length=2,
    stages_until=0.9,
    early_cell_rows=96,
)

# Below this many bits in all, FEW_BIT_PASSES are used. Unless flips follow, they are multiplied by
# the square root of the shortfall, up to this factor.
MIN_MANY_BITS, MAX_FEW_BITS_FACTOR = 8e6, 3
# A small input has deep local optima. Its restarts number these bits or real values over its own,
# up to these bounds.
RESTART_BITS, MAX_BIT_RESTARTS, RESTART_VALUES, MAX_REAL_RESTARTS = 1e5, 4, 4e4, 2
# What is added to the first hardness, by the share of the rarer bit value. Balanced bits do better
# from a harder start. With sparse ones that would bloat a few cells, and a softer one does better.
RARER_SHARES, ADDED_HARDNESS = (0.02, 0.2, 0.45), (-0.7, -0.2, 0.2)
# Flips get FLIPPED_ROWS / rows sweeps beside a small codebook, if that is within these bounds.
FLIPPED_ROWS, MIN_FLIP_SWEEPS, MAX_FLIP_SWEEPS = 3e5, 2, 32

# PNN falls into other traps than the passes do, so it gets a try where it is cheap: while
# rows² × (components + PNN_PAIR_COMPONENTS) is under MAX_PNN_WORK.
MAX_PNN_WORK, PNN_PAIR_COMPONENTS = 1e9, 8
MIN_EFFORT_TO_IMPROVE_BOTH = 2
# Hartigan's moves pay in cells of up to this many rows; in larger ones a row moves its mean little.
MAX_HARTIGAN_CELL_ROWS = 256
# They get HARTIGAN_WORK / (rows × (components + HARTIGAN_ROW_COMPONENTS)) sweeps, within bounds.
HARTIGAN_WORK, HARTIGAN_ROW_COMPONENTS, HARTIGAN_SWEEPS_RANGE = 4e8, 40, (6, 32)
# Long annealing forgets its start, which may have been the better, so a brief one runs too.
LONG_EFFORT, BRIEF_EFFORT = 10, 2

# Under Jaccard distance, this many rows are offered as swaps for each codevector. On short rows
# ties stall the codebook step, so more are offered, while that takes no more distances than this.
JACCARD_OFFERS_EACH = 4
MAX_SHORT_ROW_BITS, SHORT_ROW_OFFERS_EACH, MAX_SHORT_ROW_PAIRS = 64, 48, 2e8
JACCARD_LISTED = 12  # Between two searches of all codevectors, a row meets this many.

# The swaps of medoids undo most of what more effort for their start would gain.
MEDOID_START_EFFORT = 0.5
# So many rows are offered as make MEDOID_PAIRS distances, within these bounds for each medoid. A
# small input gets MIN_MEDOID_OFFERS, which sweeps it until no swap is left.
MEDOID_PAIRS, MEDOID_OFFERS_EACH_RANGE, MIN_MEDOID_OFFERS = 4e9, (8, 96), 4096


def is_scalar(metric: Metric) -> bool:
    """Whether the rows are single numbers, whose cells are intervals."""
    return metric.dim == 1 and type(metric.encoding) is Reals


def sample_size(metric: Metric, config: FitConfig) -> int:
    """The most distinct rows that are trained on in memory."""
    if config.sample_rows or is_scalar(metric):
        return config.sample_rows or SCALAR_SAMPLE_ROWS
    wanted = max(MIN_SAMPLE_ROWS, SAMPLE_CELL_ROWS * config.size * max(1, config.effort))
    affordable = MAX_SAMPLE_BYTES // metric.encoding.row_bytes
    return int(min(wanted, max(affordable, MIN_SAMPLE_CELL_ROWS * config.size)))


def is_worth_rounding(source: Source) -> bool:
    """Whether these real rows are many and wide enough to train on as bytes."""
    dim = source.metric.dim
    return dim >= MIN_COMPONENTS_TO_ROUND and source.n_rows * dim >= MIN_VALUES_TO_ROUND


def choose_plan(data: TrainingSet, config: FitConfig) -> Plan:
    """The plan for these distinct rows, which may be a sample."""
    if isinstance(data.encoding, Bits):
        plan = _for_bits(data, config)
    elif is_scalar(data.metric):
        plan = Plan(None)
    elif isinstance(data.encoding, Reals):
        plan = _for_floats(data, config)
    else:  # Bytes and sparse rows have many components, where a row's pull pins it to its cell.
        passes = INDEXED_BYTE_PASSES if _is_indexed(config.size, config.effort) else BYTE_PASSES
        plan = Plan(_at_effort(passes, config.size, config.effort))
    if math.isinf(data.rate) or plan.set_medians or config.medoids:
        return plan
    final = FINAL_CELL_ROWS * config.effort * config.size / data.n_rows
    return replace(
        plan,
        seeks_far_rows=isinstance(data.encoding, Reals),
        final_passes=np.clip(final, *FINAL_PASSES_RANGE),
    )


def _is_indexed(size: int, effort: float) -> bool:
    return size > MAX_EXACT_SIZE * max(1, effort)


def _at_effort(passes: Passes, size: int, effort: float) -> Passes:
    """Below an effort of 1, passes that can use fewer rows share the saving with them."""
    early = passes.early_cell_rows * max(effort, math.sqrt(effort))
    shares = effort < 1 and math.isfinite(early)
    probed = PROBED_CODEVECTORS * max(1, effort) * math.sqrt(math.sqrt(math.sqrt(size / 1000)))
    return replace(
        passes,
        count=max(1, passes.count * (math.sqrt(effort) if shares else effort)),
        early_cell_rows=early,
        late_cell_rows=max(LOW_EFFORT_CELL_ROWS * effort, early) if shares else math.inf,
        probed=probed if _is_indexed(size, effort) else None,
    )


def _for_bits(data: TrainingSet, config: FitConfig) -> Plan:
    size, n_bits = config.size, data.n_rows * data.metric.dim
    effort = config.effort * (MEDOID_START_EFFORT if config.medoids else 1)
    flips = _flips(data, size, effort)
    passes = INDEXED_BIT_PASSES if _is_indexed(size, effort) else BIT_PASSES
    if n_bits < MIN_MANY_BITS:
        more = 1 if flips else min(math.sqrt(MIN_MANY_BITS / n_bits), MAX_FEW_BITS_FACTOR)
        passes = replace(FEW_BIT_PASSES, count=round(FEW_BIT_PASSES.count * more))
    hardness = 1 if config.binary else _first_hardness(data, passes.tuning)
    passes = replace(passes, tuning=replace(passes.tuning, hardness=(hardness, 1)))
    return Plan(
        _at_effort(passes, size, effort),
        restarts=0 if flips else min(MAX_BIT_RESTARTS, int(RESTART_BITS / n_bits)),
        flips=flips,
        set_medians=_set_medians(data, size, effort) if isinstance(data.metric, Jaccard) else None,
        medoid_offers=_medoid_offers(data, config) if config.medoids else None,
    )


def _first_hardness(data: TrainingSet, tuning: Tuning) -> float:
    assert tuning.hardness is not None
    share = mean_set_bits(data.take(np.arange(min(data.n_rows, 64)))) / data.metric.dim
    added = np.interp(min(share, 1 - share), RARER_SHARES, ADDED_HARDNESS)
    return round(tuning.hardness[0] + added, 2)


def _flips(data: TrainingSet, size: int, effort: float) -> Flips | None:
    if data.metric.dim > MAX_FLIPPED_BITS or data.encoding.has_gaps:
        return None
    sweeps = effort * min(MAX_FLIP_SWEEPS, FLIPPED_ROWS / (data.n_rows * (1 + size / 1024)))
    return Flips(sweeps) if sweeps >= MIN_FLIP_SWEEPS else None


def _set_medians(data: TrainingSet, size: int, effort: float) -> SetMedians:
    rounds = max(SWAP_ROUND + 1, round(CYCLE_ROUNDS * effort))
    offers = JACCARD_OFFERS_EACH * size
    if data.metric.dim <= MAX_SHORT_ROW_BITS:
        short = min(SHORT_ROW_OFFERS_EACH * size, int(MAX_SHORT_ROW_PAIRS / data.n_rows))
        offers = max(offers, short)
    return SetMedians(rounds, int(effort * offers), min(size, JACCARD_LISTED))


def _medoid_offers(data: TrainingSet, config: FitConfig) -> float:
    low, high = MEDOID_OFFERS_EACH_RANGE
    offers = np.clip(MEDOID_PAIRS / data.n_rows, low * config.size, high * config.size)
    one_sweep = medoids.OFFERS_PER_CANDIDATE * data.n_rows
    return config.effort * max(MIN_MEDOID_OFFERS, min(offers, one_sweep))


def _for_floats(data: TrainingSet, config: FitConfig) -> Plan:
    n, dim, size, effort = data.n_rows, data.metric.dim, config.size, config.effort
    passes = _at_effort(FLOAT_PASSES, size, effort)
    if size == 1:
        return Plan(passes)
    # Among a few large cells, one misplaced codevector costs several percent.
    has_large_cells = n > MAX_HARTIGAN_CELL_ROWS * size
    pnn_is_cheap = n * n * (dim + PNN_PAIR_COMPONENTS) <= MAX_PNN_WORK * effort
    sweeps = np.clip(HARTIGAN_WORK / (n * (dim + HARTIGAN_ROW_COMPONENTS)), *HARTIGAN_SWEEPS_RANGE)
    efforts = (BRIEF_EFFORT, effort) if effort > LONG_EFFORT else (effort,)
    moves_pay = n <= MAX_HARTIGAN_CELL_ROWS * size * effort
    return Plan(
        passes,
        restarts=min(MAX_REAL_RESTARTS, int(RESTART_VALUES / (n * dim))) if has_large_cells else 0,
        merges=config.start is None and pnn_is_cheap and n <= MAX_PNN_ROWS,
        improves_both=effort >= MIN_EFFORT_TO_IMPROVE_BOTH,
        hartigan_sweeps=tuple(times * sweeps for times in efforts) if moves_pay else (),
    )
