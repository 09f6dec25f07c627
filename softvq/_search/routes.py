"""The one place that chooses how a search is done. docs/architecture.md has it as a table.

A route is a form of the codebook, made ready for one kernel, and a loop that runs over it. All the
routes of a search give the same answer. The choice follows from the search's shape, from the
processor and from a sample of the rows, and never from earlier calls.
"""

import enum
import math
from typing import NamedTuple

import numpy as np

from softvq._core.design import sa_short
from softvq._core.rows.base import Rows
from softvq._core.runtime import cpu
from softvq._core.search import byte_filter, few_codevectors, lookup_scorer, radius_scan, subspaces
from softvq._encodings.base import Encoding
from softvq._encodings.bits import Bits, mean_set_bits
from softvq._encodings.bytes import Bytes
from softvq._encodings.centers import Centers, Centroids, Codevectors, Shares
from softvq._encodings.reals import Reals
from softvq._encodings.sparse import SparseReals
from softvq._metrics.base import Metric
from softvq._metrics.jaccard import Jaccard
from softvq._search import blocks
from softvq._search.guessing import SAMPLE_STRIDE

TILE_ROWS = 64  # A thread searches this many rows at once.
KERNEL_ROWS = 16  # A product takes this many rows at once, and fewer cost as much.
MIN_ROWS_TO_TILE = 8  # Fewer rows of bits would leave most lanes of a tile empty.
MIN_REAL_ROWS_TO_TILE = 4  # And so would fewer real ones.
MAX_K_TO_RANK = 24  # Keeping more than this in order as they come is slower than a scan.
MIN_SIZE_TO_SHARE = 2**13  # For few rows, threads share out a codebook of this size.
MAX_BITS_TO_UNPACK = 2**23  # Larger codebooks are too big to hold as one byte a bit.
MAX_BITS_TO_TABULATE = 2**23  # Larger codebooks have look-up tables that leave the caches.
# On short lists a product of bytes takes this many times its usual cost, since AMX must first
# gather the weights.
LISTED_PRODUCT_PENALTY = 3

# The filter of bytes must repay the rounding of the codebook, unless that is kept for later
# searches, and in any case the setting up of the workers' memory.
MIN_ROWS_TO_ROUND, MIN_ROWS_TO_FILTER = 1024, 128
# It must also repay the rounding of each row, which takes a codebook of MIN_SIZE_TO_FILTER, and of
# MIN_VALUES_TO_FILTER values. Each codevector's bound uses up the gain on BOUND_COMPONENTS.
MIN_SIZE_TO_FILTER, MIN_VALUES_TO_FILTER, BOUND_COMPONENTS = 48, 8192, 16
# Up to this M (D + 2), and twice that if distances are wanted, measuring all beats nominating some.
MAX_FEW_STEPS = 40
# Below this width the products are a small part of a beam search, and bytes gain little.
MIN_BEAM_COMPONENTS_TO_ROUND = 160
# An exact distance between real vectors takes this long, and this much more for each component.
DISTANCE_NS, DISTANCE_COMPONENT_NS = 8, 0.15
MIN_TILE_COST_ROWS = 32  # A scan by tiles takes as long as if it had at least this many rows.

# Sorting by blocks takes this long to choose a set of masks and to start on each; for each row
# under each mask, and more for each 64 bits of it; and each time that a match turns up in a run,
# for each doubling of the masks, since it is checked against the earlier ones.
MASKS_NS, MASK_NS, SORT_NS, SORT_WORD_NS, RUN_MATCH_NS = 2e5, 1e4, 3, 2, 2


class Answer(enum.Enum):
    """What a search is to find for each row."""

    LABELS = enum.auto()  # Its k nearest.
    NEAREST = enum.auto()  # Its k nearest, and their scores.
    WITHIN = enum.auto()  # All within a radius.
    PAIRS = enum.auto()  # The same, where the rows are the centers and each pair is wanted once.
    DISTANCES = enum.auto()  # Its distance to each.
    FARTHEST = enum.auto()  # Whether it is the next pick of MaxMin, where the rows are the centers.
    SUMS = enum.auto()  # Its nearest, of which only the cells' sums are wanted.


class Form(enum.IntEnum):
    """A codebook made ready for one kernel."""

    POPCOUNT = enum.auto()  # Words of bits.
    SLICED = enum.auto()  # One register holds the same bit of many codevectors.
    SORTED = enum.auto()  # Slices, in the order of the codevectors' counts of set bits.
    WIDE_WORDS = enum.auto()  # Words of 64 bits.
    UNPACKED = enum.auto()  # One byte a bit, for a product of bytes.
    COLUMNS = enum.auto()  # One byte a bit, by columns, to be added up at a row's set bits.
    LOOKUP = enum.auto()  # A table for each four bits.
    FLOATS = enum.auto()  # A product of float32 nominates, and float64 decides.
    FILTERED = enum.auto()  # A product of bytes nominates first.
    FEW = enum.auto()  # float64, in which all of a few short codevectors are measured.
    PAIRWISE = enum.auto()  # A product that is accurate enough to be the distance.
    BYTES = enum.auto()  # For rows that are themselves bytes.
    ENTRIES = enum.auto()  # For sparse real rows.


class Loop(enum.Enum):
    RANK = enum.auto()  # Keep each row's best in order, a tile of rows at a time.
    SCAN = enum.auto()  # List the scores under a limit, and sort only those.
    DIRECT = enum.auto()  # A scan that measures every distance, without scores.
    GUESS = enum.auto()  # A scan by lower bounds, under a limit guessed from a sample.
    RADIUS = enum.auto()  # Rule out most pairs by bounds, and measure the others.
    BLOCKS = enum.auto()  # Sort by blocks of bits, and compare only within runs.
    MAXMIN = enum.auto()  # Measure the rows against each pick in turn, one pair at a time.
    FILL = enum.auto()  # Write every distance.
    SHORT = enum.auto()  # Search and add up in one loop, for rows of at most 16 bits.


class Route(NamedTuple):
    form: Form
    loop: Loop = Loop.RANK
    masks: np.ndarray | None = None  # The bits to sort by, for `Loop.BLOCKS`.


class Query(NamedTuple):
    """A search. Of its rows and centers, only the kind, the shape and a sample matter."""

    metric: Metric
    centers: Centers
    rows: Rows
    answer: Answer = Answer.LABELS
    k: int = 1
    listed: int = 0  # The centers that each row meets, if it does not meet all.
    n_threads: int = 1
    is_kept: bool = False  # Whether the centers are a codebook that will be searched again.
    radius: float = 0


def is_one_by_one(encoding: Encoding, n_rows: int) -> bool:
    """Whether so few rows are best encoded one by one, without the setting up of any loop."""
    if isinstance(encoding, Reals):
        return 0 < n_rows < MIN_REAL_ROWS_TO_TILE
    return 0 < n_rows < MIN_ROWS_TO_TILE and type(encoding) is Bits


def are_searched_together(size: int, width: int, n_rows: int) -> bool:
    """Whether the subspaces of a product code share one loop, and do not each get a route."""
    return size <= subspaces.MAX_NARROW_SIZE and not (
        _bytes_pay(size, width) and n_rows >= MIN_ROWS_TO_FILTER
    )


def is_beam_rounded(size: int, dim: int) -> bool:
    """Whether a beam search tries a product of bytes first."""
    return dim >= MIN_BEAM_COMPONENTS_TO_ROUND and _bytes_pay(size, dim)


def choose_route(query: Query) -> Route:
    encoding = query.metric.encoding
    if isinstance(encoding, Bits):
        return _for_bits(query, encoding)
    if isinstance(encoding, Bytes):
        return Route(Form.BYTES)
    if isinstance(encoding, SparseReals):
        return Route(Form.ENTRIES)
    return _for_reals(query)


def is_by_overlap(metric: Metric, centers: Centers) -> bool:
    """Whether these centers are scored by Jaccard distance, and not by squared error."""
    is_by_metric = isinstance(centers, Codevectors) and not centers.by_squared_error
    return is_by_metric and isinstance(metric, Jaccard)


def _must_scan(query: Query) -> bool:
    """Whether a user's search for the k nearest has a long answer, or too few rows for threads."""
    few_rows = query.rows.size < TILE_ROWS * query.n_threads
    is_shared = few_rows and len(query.centers.values) >= MIN_SIZE_TO_SHARE
    is_users = query.is_kept and query.answer is Answer.NEAREST
    return is_users and (query.k > MAX_K_TO_RANK or is_shared)


def _for_bits(query: Query, encoding: Bits) -> Route:
    centers, answer = query.centers, query.answer
    if answer in (Answer.WITHIN, Answer.PAIRS):
        return _for_bits_within(query, encoding)
    if answer is Answer.FARTHEST:
        return Route(Form.SLICED, Loop.MAXMIN)
    if answer is Answer.DISTANCES or _must_scan(query):
        form = Form.UNPACKED if encoding.has_gaps else Form.SLICED
        return Route(form, Loop.FILL if answer is Answer.DISTANCES else Loop.SCAN)
    if encoding.has_gaps:
        return Route(Form.UNPACKED)
    is_soft = isinstance(centers, Centroids) and not centers.rounded
    is_short = answer is Answer.SUMS and encoding.dim <= sa_short.MAX_SHORT_BITS
    is_short &= not query.rows.is_indexed
    if is_short and isinstance(centers, Centroids) and not (is_soft and centers.exact):
        return Route(Form.POPCOUNT, Loop.SHORT)
    if isinstance(centers, Shares):
        return Route(Form.LOOKUP if _look_ups_pay(centers) else Form.UNPACKED)
    if not is_soft and not query.listed and query.rows.size < MIN_ROWS_TO_TILE:
        return Route(Form.SLICED)
    if is_by_overlap(query.metric, centers):
        return Route(Form.SLICED)
    costs = (_centroid_costs if is_soft else _codevector_costs)(query, encoding)
    return Route(min(costs, key=costs.__getitem__))


def _for_bits_within(query: Query, encoding: Bits) -> Route:
    """Sort by blocks if some set of masks costs less than a scan, in nanoseconds."""
    best = Route(Form.UNPACKED if encoding.has_gaps else Form.SORTED, Loop.RADIUS)
    rows, codes, is_triangle = query.rows.array, query.centers.values, query.answer is Answer.PAIRS
    is_hamming = not (encoding.has_gaps or is_by_overlap(query.metric, query.centers))
    if not is_hamming or query.rows.is_indexed or query.radius >= encoding.dim:
        return best
    unit, words, radius = cpu.costs(), (encoding.words + 1) // 2, int(query.radius)
    n_pairs = len(rows) * len(codes) / (1 + is_triangle)
    least_ns = n_pairs * radius_scan.pair_cost(mean_set_bits(rows))
    n_sorted = len(codes) if is_triangle else len(rows) + len(codes)
    mask_ns, sample = MASK_NS + n_sorted * (SORT_NS + SORT_WORD_NS * words), None
    for depths in blocks.splits(radius):
        sorts_ns = MASKS_NS + blocks.count_masks(depths) * mask_ns
        if sorts_ns >= least_ns:
            break
        sample = sample or blocks.Sample(rows, codes, encoding.dim, is_triangle)
        masks = blocks.masks_of(depths, sample.ranked_bits)
        work = sample.work(masks, radius)
        match_ns = RUN_MATCH_NS * math.log2(1 + len(masks))
        runs_ns = work.pairs * words * unit.run_word + work.matches * match_ns
        runs_ns *= max(1, query.n_threads * work.crowded_pairs / max(work.pairs, 1))
        if sorts_ns + runs_ns < least_ns:
            best, least_ns = Route(Form.WIDE_WORDS, Loop.BLOCKS, masks), sorts_ns + runs_ns
    return best


def _look_ups_pay(shares: Shares) -> bool:
    costs, values = cpu.costs(), shares.values
    fits = values.size <= MAX_BITS_TO_TABULATE and values.shape[1] <= lookup_scorer.MAX_LOOKUP_BITS
    return fits and costs.lookup_word < LISTED_PRODUCT_PENALTY * costs.unpacked_word


def _codevector_costs(query: Query, encoding: Bits) -> dict[Form, float]:
    """Nanoseconds for a row: the comparisons, reading the row, and its share of making the form."""
    unit, size, words = cpu.costs(), len(query.centers.values), encoding.words
    met, bits_a_row = query.listed or size, encoding.dim * size / query.rows.size
    costs = {Form.POPCOUNT: (met * unit.popcount_word + 0.5) * words}
    if size * encoding.dim <= MAX_BITS_TO_UNPACK:
        costs[Form.UNPACKED] = (met * unit.unpacked_word + 2) * words + 2 * bits_a_row
    if not query.listed and words >= 8:  # Slices hold 256 codevectors each.
        adding = (mean_set_bits(query.rows.array) + 40) * (size + 255 & -256) * unit.set_bit / 4
        costs[Form.SLICED] = adding + 150 + words + bits_a_row / 16
    return costs


def _centroid_costs(query: Query, encoding: Bits) -> dict[Form, float]:
    """As `_codevector_costs`, for soft centroids."""
    unit, size, words = cpu.costs(), len(query.centers.values), encoding.words
    costs = {Form.UNPACKED: ((query.listed or size) * unit.unpacked_word + 2) * words}
    if words >= 4:  # Columns hold 128 centroids each.
        adding = (mean_set_bits(query.rows.array) + 8) * (size + 127 & -128) * unit.set_bit
        costs[Form.COLUMNS] = adding + 1.5 * words + 0.5 * encoding.dim * size / query.rows.size
    return costs


def _bytes_pay(size: int, dim: int) -> bool:
    return (
        size >= MIN_SIZE_TO_FILTER
        and size * (dim - BOUND_COMPONENTS) >= MIN_VALUES_TO_FILTER
        and dim <= byte_filter.MAX_FILTERED_COMPONENTS
    )


def _are_few(query: Query) -> bool:
    size, dim = query.centers.values.shape
    most = MAX_FEW_STEPS * (2 if query.answer is Answer.NEAREST else 1)
    return dim <= few_codevectors.MAX_FEW_COMPONENTS and size * (dim + 2) <= most


def _for_reals(query: Query) -> Route:
    if query.answer is Answer.DISTANCES:
        return Route(Form.PAIRWISE, Loop.FILL)
    if query.answer is Answer.FARTHEST:
        return Route(Form.FLOATS, Loop.MAXMIN)
    n_rows, (size, dim) = query.rows.size, query.centers.values.shape
    bytes_pay = _bytes_pay(size, dim)
    if query.answer in (Answer.WITHIN, Answer.PAIRS):
        return Route(Form.FILTERED if bytes_pay else Form.FLOATS, Loop.RADIUS)
    may_guess = query.is_kept and size >= MIN_SIZE_TO_SHARE and 1 < query.k <= size // SAMPLE_STRIDE
    # Threads share out the rows of a scan by bytes, and never the codebook.
    if bytes_pay and may_guess and n_rows > KERNEL_ROWS * (query.n_threads - 1):
        return Route(Form.FILTERED, Loop.GUESS)
    if _must_scan(query):
        by_tiles_ns = MIN_TILE_COST_ROWS * (dim + 1) * cpu.costs().float_component
        is_direct = n_rows * (DISTANCE_NS + DISTANCE_COMPONENT_NS * dim) < by_tiles_ns
        return Route(Form.FLOATS, Loop.DIRECT if is_direct else Loop.SCAN)
    if query.k == 1 and not query.listed and _are_few(query):
        return Route(Form.FEW)
    enough_rows = n_rows >= (MIN_ROWS_TO_FILTER if query.is_kept else MIN_ROWS_TO_ROUND)
    filters = bytes_pay and enough_rows and query.k == 1 and not query.listed
    return Route(Form.FILTERED if filters else Form.FLOATS)
