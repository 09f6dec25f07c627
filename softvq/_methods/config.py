"""The settings of one fit, and the count of its iterations."""

import contextlib
import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from softvq._data.source import Source
from softvq._encodings.base import Encoding
from softvq._utils.progress import Progress

if TYPE_CHECKING:
    from softvq._methods.auto.plan import Plan
    from softvq._methods.minibatch import BatchPlan

CENTROID_KINDS = ("soft", "binary", "medoid")
START_ROWS_EACH, MIN_START_ROWS = 8, 2**14  # the sample from which a start is drawn


class Rounding(enum.IntEnum):
    """What the default method may round real rows to, from the quickest to the finest."""

    BYTES = enum.auto()
    FLOAT32 = enum.auto()
    NONE = enum.auto()


@dataclass
class Monitor:
    """Counts iterations, holds them to `max_iter`, and reports them."""

    report: Progress = lambda done, total: None
    max_iter: int | None = None
    # If a history is wanted: the distortion of centroids, which is noted after each iteration.
    measure: Callable[[np.ndarray], float] | None = None
    history: list[float] = field(default_factory=list)
    n_iter: int = 0
    reserved: int = 0  # iterations that later stages of the method will need

    def allowed(self, wanted: float) -> int:
        """As many of the wanted iterations as `max_iter` leaves."""
        wanted = round(wanted)
        if self.max_iter is None:
            return wanted
        return min(wanted, self.max_iter - self.n_iter - self.reserved)

    @contextlib.contextmanager
    def reserving(self, wanted: int) -> Iterator[None]:
        """Keep iterations for a later stage: at most half of those that are left."""
        kept = self.allowed(2 * wanted) // 2
        self.reserved += kept
        try:
            yield
        finally:
            self.reserved -= kept

    def iterated(self, centroids: np.ndarray | Callable[[], np.ndarray], remaining: int) -> None:
        """Count an iteration, after which this stage plans `remaining` more.

        Centroids that take time to make may be given as a function, which only a history calls.
        """
        if self.measure:
            self.history.append(self.measure(centroids() if callable(centroids) else centroids))
        self._count(remaining)

    def improved(self, encoding: Encoding, codevectors: np.ndarray, remaining: int) -> None:
        """`iterated`, for a stage that works on codevectors."""
        self.iterated(lambda: encoding.points(codevectors), remaining)

    @contextlib.contextmanager
    def attempt(
        self, convert: Callable[[np.ndarray], np.ndarray] = lambda centroids: centroids
    ) -> Iterator["Monitor"]:
        """A monitor for work that counts only if it succeeds. `convert` is for its centroids."""
        measure = self.measure
        converted = measure and (lambda centroids: measure(convert(centroids)))
        attempt = replace(self, measure=converted, history=self.history.copy())
        yield attempt
        self.n_iter, self.history = attempt.n_iter, attempt.history

    def _count(self, remaining: int) -> None:
        self.n_iter += 1
        final_assignment = 1
        self.report(self.n_iter, self.n_iter + remaining + self.reserved + final_assignment)


@dataclass(frozen=True)
class FitConfig:
    """The checked arguments of an estimator; see `BinaryVQ` and `FloatVQ`."""

    size: int  # of the codebook
    rng: "np.random.Generator"
    monitor: Monitor
    method: str = "auto"
    centroids: str = "soft"
    effort: float = 1
    start: np.ndarray | None = None
    epsilon: float = 0.01
    tol: float = 0.001
    max_cell_size: int | None = None
    # The default method makes these choices itself, unless a caller within softvq has made them.
    plan: "Plan | None" = None
    batch_plan: "BatchPlan | None" = None
    sample_rows: int | None = None
    rounding: Rounding = Rounding.BYTES  # the roughest that real rows may get

    @property
    def binary(self) -> bool:
        """Whether centroids are rounded after every step."""
        return self.centroids == "binary"

    @property
    def medoids(self) -> bool:
        """Whether every codevector must be a row."""
        return self.centroids == "medoid"

    def seed(self) -> int:
        return int(self.rng.integers(2**63))

    def first_centroids(self, source: Source) -> np.ndarray:
        """The given start, or else distinct training rows, drawn by weight."""
        if self.start is not None:
            return self.start.copy()
        data = source.sample(max(START_ROWS_EACH * self.size, MIN_START_ROWS), self.rng)
        chances = None if data.weights is None else data.weights / data.weight
        chosen = self.rng.choice(data.n_rows, min(self.size, data.n_rows), False, chances)
        # If a sample has too few, the copies get no rows and are refilled.
        return data.encoding.points(data.rows[np.resize(chosen, self.size)])
