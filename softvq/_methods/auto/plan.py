"""Choosing what the default method will do. docs/architecture.md has the plans as a table.

Every choice follows from the data and from `effort`, never from the clock or the machine, so that
one seed gives one result.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from softvq._data.source import Source, TrainingSet
from softvq._encodings.base import Encoding
from softvq._encodings.bits import Bits, mean_set_bits
from softvq._encodings.bytes import Bytes
from softvq._encodings.reals import Reals
from softvq._encodings.sparse import SparseReals
from softvq._methods import medoids
from softvq._methods.annealed_lloyd import Rounds, Tuning
from softvq._methods.auto.sample import ends_on_sample, is_scalar, sample_size
from softvq._methods.config import FitConfig, Rounding
from softvq._methods.flat import Passes
from softvq._methods.flips import MAX_FLIPPED_BITS, Flips
from softvq._methods.hartigan import Sweeps
from softvq._methods.relocate import Relocation
from softvq._methods.set_medians import CYCLE_ROUNDS, SWAP_ROUND, SetMedians
from softvq._metrics.jaccard import Jaccard


@dataclass(frozen=True)
class Plan:
    """The steps of a fit, in their order. Those that are None, 0 or False are left out."""

    splits: bool = False  # Split makes the start.
    # One of these two finds the cells. Without either, the rows are scalars and are solved exactly.
    sweeps: Sweeps | None = None
    passes: Passes | None = None
    flips: Flips | None = None
    set_medians: SetMedians | None = None
    medoid_offers: float | None = None
    # After a sample, GLA runs on all rows: up to so many passes, while each gains this share.
    final_passes: int = 0
    final_tolerance: float = 0


MAX_FINAL_PASSES, FINAL_TOLERANCE = 12, 0.005
# With more cells than this, one pass over all rows would outlast a fit at a low effort.
MAX_LOW_EFFORT_REFINED_SIZE = 256

# Rows of so many components are *long*. Real ones are then rounded to bytes for the passes.
MIN_LONG_COMPONENTS = 24
# Where rows are fewer than this many times their components, clusters may differ by less than the
# noise, and show only along the principal axes. No more than so many clusters can be seen that way.
MAX_WIDE_ROWS_EACH, MAX_FAINT_CLUSTERS = 2, 16

# A sweep's *work* is rows × cells × (components + PAIR_COMPONENTS). Passes have quicker kernels,
# lists and threads, but a fixed cost of milliseconds, so up to some work sweeps are the quicker.
PAIR_COMPONENTS = 6
MAX_SWEPT_WORK = {Bits: 2.4e6, Reals: 6e6, SparseReals: 2e8}
# Sweeps end lower on short rows if some are far, or if cells have under so many. They then get up
# to 5 times that work.
SMALL_CELL_ROWS, MAX_SWEPT_FACTOR = 64, 5
MAX_SWEPT_VALUES = 2**24  # Sweeps hold two copies of dense rows.
# A start costs its sweeps' work, and this much for each component of a row and of a mean. Further
# starts get START_WORK between them, or after a sample this share of the work of a pass over all
# rows if that is more. Far rows make for local optima that differ by whole per cents.
ROW_WORK, COMPONENT_WORK, MEAN_WORK = 60, 4, 30
START_WORK, PASS_SHARE, FAR_PASS_SHARE, MAX_STARTS = 1e6, 0.2, 0.6, 6
HOT_SWEEPS_EACH = 1  # times the square root of the cells, if they are small and their rows short
MAX_HOPEFUL_COMPONENTS = 8  # In more, hope changes too little to be worth a try; see `Relocation`.
FAINT_HOT_SWEEPS, MAX_HOT_WORK = 12, 6e8
FAR_ROUGH_TOLERANCE, CHEAP_SWEEP_COMPONENTS = 0.003, 8
SWEPT_RELOCATION = Relocation(sample=48, axis_rounds=2, neighbours=6, hopeful_until=0)
HAMMING_RELOCATION = replace(SWEPT_RELOCATION, hamming_from=0, axis_rounds=4)
HOPEFUL_RELOCATION = replace(SWEPT_RELOCATION, hopeful_until=1)

# The passes of bits at an effort of 1. Real rows get more, and long ones longer lists.
RELOCATION = Relocation(every=2, until=0.9, sample=48, axis_rounds=2, neighbours=5)
TUNING = Tuning(momentum=0.9, handicap=(2.8, 1), rivals_last=4, relocation=RELOCATION)
PASSES = Passes(16, TUNING, stage_length=9, early_cell_rows=88)
REAL_PASSES, LONG_REAL_LISTED = 19, 96
# Passes on a sample of reals cost little beside those on all rows, and without clusters they gain
# for long. So they are as many times more as it is thinner than the first number, up to the second.
SAMPLE_THINNING, MAX_SAMPLE_FACTOR = 2, 2
# Long rows in fewer cells than this get fewer passes, down to a third for 2 cells.
MIN_SIZE_FOR_ALL_PASSES = 256
SETTLED = 3e-4  # See `Tuning`. It is less where a pass compares a row with only some cells.
# See `Rounds`. A round of a smaller codebook than DEAR_ROUND_SIZE costs less, and need gain less.
FIRST_ROUND_GAIN, NEXT_ROUND_GAIN, DEAR_ROUND_SIZE, MIN_ROUND_COST = 0.04, 0.005, 512, 0.2
# So many rounds may be repeated; with the index, REPEATED_ROWS / rows if that is within the bounds.
REPEATS_RANGE, REPEATED_ROWS = (7, 24), 2**23
# A small table of bits has deep local optima. It gets so many bits over its own more starts.
RESTART_BITS, MAX_RESTARTS = 1e5, 4
HAMMING_PHASE = 0.6  # From here on, relocation counts the error of bits about binary centroids.
# The first hardness, by the share of the rarer bit value. Balanced bits do better from a harder
# start. With sparse ones that would bloat a few cells, and a softer one does better.
RARER_SHARES, FIRST_HARDNESS = (0.02, 0.2, 0.45), (-0.6, -0.1, 0.3)
# Many clusters in few bits overlap, and part only slowly. Rows are *crowded* by as much as they
# have under CROWDED_BITS_EACH for each bit of a label. They get so many times the passes, a softer
# start and, from some size, rounds that may gain little and unevenly.
CROWDED_BITS_EACH, MAX_CROWDING_SIZE, MAX_CROWDING, CROWDED_HARDNESS = 16, 256, 4, -0.25
MIN_CROWDED_ROUND_SIZE = 128
CROWDED_ROUNDS = Rounds(first_gain=0.008, next_gain=0.0008, most=REPEATS_RANGE[1], memory=0.7)

# A larger codebook than this, times the effort, is searched through an index.
MAX_EXACT_SIZE = 3000
# A row then meets this many codevectors, times the eighth root of the size in thousands. Meeting
# more lowers the distortion, and takes time in proportion.
PROBED_CODEVECTORS = 950
LOW_EFFORT_CELL_ROWS = 384  # At an effort below 1, a cell trains on this many rows times that.

# Flips get FLIPPED_ROWS / rows sweeps beside a small codebook, if that is within these bounds. Ties
# are rare in large cells of longer rows, so they also get at most TIED_BITS / (bits² × cell rows).
FLIPPED_ROWS, TIED_BITS, MIN_FLIP_SWEEPS, MAX_FLIP_SWEEPS = 3e5, 2**19, 2, 32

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


def is_worth_rounding(source: Source, config: FitConfig) -> bool:
    """Whether these rows are best trained on as bytes."""
    encoding = source.encoding
    is_long = isinstance(encoding, Reals) and encoding.dim >= MIN_LONG_COMPONENTS
    if config.rounding is not Rounding.BYTES or not is_long:
        return False
    n_rows = min(source.n_rows, sample_size(source, source.metric, config))
    return not _is_swept(encoding, n_rows, config)


def _sweep_work(encoding: Encoding, n_rows: int, size: int) -> float:
    return n_rows * size * (encoding.components_read + PAIR_COMPONENTS)


def _may_be_faint(encoding: Encoding, n_rows: int, size: int) -> bool:
    return 1 < size <= MAX_FAINT_CLUSTERS and n_rows < MAX_WIDE_ROWS_EACH * encoding.components_read


def _crowding(dim: int, size: int) -> float:
    crowding = CROWDED_BITS_EACH * math.log2(min(size, MAX_CROWDING_SIZE)) / dim
    return min(max(1, crowding), MAX_CROWDING) if dim >= MIN_LONG_COMPONENTS else 1


def _is_swept(
    encoding: Encoding, n_rows: int, config: FitConfig, has_far_rows: bool = False
) -> bool:
    """Whether Hartigan's sweeps find the cells, and not the passes."""
    if config.rounding is Rounding.NONE or encoding.has_gaps or isinstance(encoding, Bytes):
        return False
    size, is_long = config.size, encoding.dim >= MIN_LONG_COMPONENTS
    most = next(work for kind, work in MAX_SWEPT_WORK.items() if isinstance(encoding, kind))
    if isinstance(encoding, Reals) and not is_long:
        smallness = min(max(1, SMALL_CELL_ROWS * size / n_rows), MAX_SWEPT_FACTOR)
        most *= MAX_SWEPT_FACTOR if has_far_rows else smallness
    if isinstance(encoding, Bits):
        most *= _crowding(encoding.dim, size)
    # Without bytes or lists, passes have no lead on long rows.
    is_level = config.rounding is Rounding.FLOAT32 and is_long and size <= LONG_REAL_LISTED
    if is_level or _may_be_faint(encoding, n_rows, size):
        return n_rows * encoding.components_read <= MAX_SWEPT_VALUES
    return _sweep_work(encoding, n_rows, size) <= most


def choose_plan(
    data: TrainingSet, config: FitConfig, n_rows: int, has_far_rows: bool = False
) -> Plan:
    """The plan for these distinct rows, which may be a sample of `n_rows`."""
    metric, size, is_sample = data.metric, config.size, math.isfinite(data.rate)
    n_rows = n_rows if is_sample else data.n_rows  # Some sources count copies, and some do not.
    effort = config.effort * (MEDOID_START_EFFORT if config.medoids else 1)
    is_swept = not is_scalar(metric) and _is_swept(data.encoding, data.n_rows, config, has_far_rows)
    has_passes = not is_scalar(metric) and not is_swept
    is_refined = is_sample and not ends_on_sample(metric, config)
    is_refined &= effort >= 1 or size <= MAX_LOW_EFFORT_REFINED_SIZE
    return Plan(
        splits=has_passes and _may_be_faint(data.encoding, data.n_rows, size),
        sweeps=_sweeps(data, size, effort, n_rows, has_far_rows) if is_swept else None,
        passes=_passes(data, config, effort, n_rows) if has_passes else None,
        flips=_flips(data, size, effort),
        set_medians=_set_medians(data, size, effort) if isinstance(metric, Jaccard) else None,
        medoid_offers=_medoid_offers(data, config) if config.medoids else None,
        final_passes=MAX_FINAL_PASSES if is_refined else 0,
        final_tolerance=FINAL_TOLERANCE / effort,
    )


def _sweeps(data: TrainingSet, size: int, effort: float, n_rows: int, has_far_rows: bool) -> Sweeps:
    n, encoding = data.n_rows, data.encoding
    row_work = ROW_WORK + COMPONENT_WORK * encoding.components_read
    work = _sweep_work(encoding, n, size) + n * row_work + MEAN_WORK * size * encoding.dim
    spare = max(START_WORK, (FAR_PASS_SHARE if has_far_rows else PASS_SHARE) * n_rows * row_work)
    starts = max(1, int(min(MAX_STARTS * effort, 1 + effort * spare / work)))
    hot = HOT_SWEEPS_EACH * math.sqrt(size) * min(1, SMALL_CELL_ROWS * size / n)
    hot *= min(1, MIN_LONG_COMPONENTS / encoding.dim)
    hot = FAINT_HOT_SWEEPS if _may_be_faint(encoding, n, size) else min(hot, MAX_HOT_WORK / work)
    if isinstance(encoding, Bits):
        relocations: tuple[Relocation, ...] = (HAMMING_RELOCATION,)
    elif encoding.dim <= MAX_HOPEFUL_COMPONENTS:
        relocations = (SWEPT_RELOCATION, HOPEFUL_RELOCATION)
    else:
        relocations = (SWEPT_RELOCATION,)
    # Sweeps go on for longer where they cost little: on a thin sample, and in few dimensions.
    patience = effort * max(math.sqrt(n_rows / n), (CHEAP_SWEEP_COMPONENTS / encoding.dim) ** 2)
    return Sweeps(
        starts,
        seed_trials=1 if isinstance(encoding, SparseReals) else Sweeps.seed_trials,
        # Far rows hold most of the error, so a sweep gains only a small share of it.
        rough_tolerance=FAR_ROUGH_TOLERANCE / effort if has_far_rows else Sweeps.rough_tolerance,
        relocations=relocations,
        hot_sweeps=int(effort * hot),
        tolerance=Sweeps.tolerance / patience,
    )


def _passes_of_bits(data: TrainingSet, config: FitConfig) -> Passes:
    dim, hardness = data.metric.dim, _first_hardness(data)
    if (crowding := _crowding(dim, config.size)) > 1:
        hardness = min(hardness, round(CROWDED_HARDNESS * (crowding - 2), 2))
    restarts = min(MAX_RESTARTS, RESTART_BITS / (data.n_rows * dim)) / crowding**2
    count, rows = PASSES.count * crowding, PASSES.early_cell_rows * crowding
    stage_length = max(PASSES.stage_length, int(count / 2))
    relocation = replace(RELOCATION, hamming_from=HAMMING_PHASE)
    hardnesses = (1 if config.binary else hardness, 1)
    tuning = replace(TUNING, hardness=hardnesses, relocation=relocation)
    return Passes(count, tuning, stage_length, early_cell_rows=rows, starts=1 + int(restarts))


def _passes_of_reals(is_long: bool, thinning: float) -> Passes:
    """For one row in `thinning`."""
    tuning = replace(TUNING, listed=LONG_REAL_LISTED) if is_long else TUNING
    factor = min(max(1, thinning / SAMPLE_THINNING), MAX_SAMPLE_FACTOR)
    count, rows = round(factor * REAL_PASSES), factor**2 * PASSES.early_cell_rows
    return Passes(count, tuning, stage_length=count // 2, early_cell_rows=rows)


def _passes(data: TrainingSet, config: FitConfig, effort: float, n_rows: int) -> Passes:
    size, dim, is_bits = config.size, data.metric.dim, isinstance(data.encoding, Bits)
    is_long = dim >= MIN_LONG_COMPONENTS
    if is_bits:
        passes = _passes_of_bits(data, config)
    else:
        passes = _passes_of_reals(is_long, n_rows / data.n_rows)
    tuning, relocation = passes.tuning, passes.tuning.relocation
    assert relocation is not None
    if _is_indexed(size, effort) and is_long:
        # Lists lose more rows and neighbours are dear to find, while a search of all is cheap.
        tuning = replace(tuning, momentum=0.75, listed=32)
        relocation = replace(relocation, every=3)
        passes = replace(passes, count=21, stage_length=3, stages_until=0.9)
    if is_long and not data.encoding.has_gaps:
        share = (2 + math.log2(size)) / (2 + math.log2(MIN_SIZE_FOR_ALL_PASSES))
        passes = replace(passes, count=round(passes.count * min(1, share), 6))
    settled = SETTLED * min(1, tuning.listed / size, dim / MIN_LONG_COMPONENTS) / effort
    rounds = _rounds(data, size, effort)
    tuning = replace(tuning, relocation=relocation, rounds=rounds, settled=settled)
    return _at_effort(replace(passes, tuning=tuning), size, dim, effort)


def _rounds(data: TrainingSet, size: int, effort: float) -> Rounds:
    dim, cost = data.metric.dim, min(1, max(MIN_ROUND_COST, size / DEAR_ROUND_SIZE))
    rounds = Rounds(FIRST_ROUND_GAIN * cost, NEXT_ROUND_GAIN * math.sqrt(cost), REPEATS_RANGE[1])
    is_crowded = isinstance(data.encoding, Bits) and _crowding(dim, size) > 1
    if dim < MIN_LONG_COMPONENTS:  # Moves then gain much even where there are no clusters.
        rounds = replace(rounds, cluster_gain=math.inf)
    elif _is_indexed(size, effort):
        most = int(np.clip(REPEATED_ROWS / data.n_rows, *REPEATS_RANGE))
        rounds = replace(rounds, first_gain=FIRST_ROUND_GAIN / 4, most=most)
    elif is_crowded and size >= MIN_CROWDED_ROUND_SIZE:
        rounds = CROWDED_ROUNDS
    return replace(rounds, most=int(effort * rounds.most))


def _is_indexed(size: int, effort: float) -> bool:
    return size > MAX_EXACT_SIZE * max(1, effort)


def _at_effort(passes: Passes, size: int, dim: int, effort: float) -> Passes:
    """Below an effort of 1, fewer rows and fewer passes share the saving. Short rows save less."""
    early = passes.early_cell_rows * max(effort, math.sqrt(effort))
    late = effort if dim >= MIN_LONG_COMPONENTS else math.sqrt(effort)
    probed = PROBED_CODEVECTORS * max(1, effort) * math.sqrt(math.sqrt(math.sqrt(size / 1000)))
    return replace(
        passes,
        count=max(1, passes.count * (math.sqrt(late) if effort < 1 else effort)),
        early_cell_rows=early,
        late_cell_rows=max(LOW_EFFORT_CELL_ROWS * late, early) if effort < 1 else math.inf,
        probed=probed if _is_indexed(size, effort) else None,
    )


def _first_hardness(data: TrainingSet) -> float:
    share = mean_set_bits(data.take(np.arange(min(data.n_rows, 64)))) / data.metric.dim
    return round(float(np.interp(min(share, 1 - share), RARER_SHARES, FIRST_HARDNESS)), 2)


def _flips(data: TrainingSet, size: int, effort: float) -> Flips | None:
    if type(data.encoding) is not Bits or data.metric.dim > MAX_FLIPPED_BITS:
        return None
    useful = TIED_BITS * size / (data.metric.dim**2 * data.n_rows)
    sweeps = effort * min(MAX_FLIP_SWEEPS, useful, FLIPPED_ROWS / (data.n_rows * (1 + size / 1024)))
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
