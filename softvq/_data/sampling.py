"""Drawing a sample of about so many distinct rows, whatever their weights and duplicates.

This is priority sampling (Duffield, Lund & Thorup 2007). Each row gets a random number u from 0 to
1, and is drawn if u < rate × weight. It then weighs max(1, rate × weight), so that all totals keep
their proportions. The rate is the highest at which the sample has room for its distinct rows.

With an `Importance`, each row has a rate of its own, and its weight is divided by that.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from softvq._core.rows.distinct import collapse
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.block import Assignment, Block, CellStats
from softvq._encodings.base import Encoding
from softvq._encodings.centers import Centroids

# A row of this importance is sure to be drawn, and a higher one may overflow.
MAX_IMPORTANCE = 1e30
# A row is far if it has this many times a sample's mean error. If such rows hold this share of all
# error, an even sample is a poor likeness of the input.
FAR_ERROR_FACTOR, MAX_FAR_ERROR_SHARE = 10, 0.005


def _random_numbers(block: Block, seed: int) -> np.ndarray:
    """A row's number follows from its place, so the blocks' bounds change nothing."""
    return np.random.Generator(np.random.PCG64(seed).advance(block.first)).random(block.view.size)


def _joined(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Append in place, so that a large sample is not held twice."""
    ours = ours if ours.flags.owndata else ours.copy()  # a view may be of the user's rows
    start = len(ours)
    ours.resize((start + len(theirs), *ours.shape[1:]), refcheck=False)
    ours[start:] = theirs
    return ours


def far_excess(block: Block, found: Assignment, mean_error: float) -> float:
    """By how much the error of the far rows is over the share that they may hold."""
    errors = block.weighted(found.distances)
    far_error = errors[found.distances > FAR_ERROR_FACTOR * mean_error].sum()
    return float(far_error - MAX_FAR_ERROR_SHARE * errors.sum())


@dataclass(frozen=True)
class Survey:
    """A measured pass, and the `far_excess` of all its rows."""

    stats: CellStats
    far_excess: float

    @classmethod
    def of(cls, block: Block, centers: Centroids, mean_error: float) -> Self:
        found = block.assign(centers)
        return cls(block.stats_of(found, len(centers.values)), far_excess(block, found, mean_error))

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(self.stats + other.stats, self.far_excess + other.far_excess)


@dataclass(frozen=True)
class Importance:
    """How much a row matters, by a rough codebook, as in coresets (Bachem, Lucic & Krause 2017).

    A third of the draws go by a row's error, a third evenly to the cells, and a third to all alike.
    """

    centers: Centroids
    shares: np.ndarray  # of the weight, in each cell
    mean_error: float

    def factors(self, block: Block) -> np.ndarray:
        """What each row's rate is multiplied by. Their mean is about 1."""
        found = block.assign(self.centers)
        of_cells = 1 / np.where(self.shares > 0, self.shares * len(self.shares), 1)
        unit = max(self.mean_error, 1e-300)
        of_errors = np.minimum(found.distances, MAX_IMPORTANCE * unit) / unit
        return (of_errors + of_cells[found.labels] + 1) / 3


@dataclass
class Draw:
    """Drawn rows with their new weights. Equal ones are merged when they outgrow the room."""

    encoding: Encoding
    room: int
    rows: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        block: Block,
        room: int,
        rate: float,
        total: float,
        seed: int,
        importance: Importance | None,
    ) -> Self:
        """At an infinite rate, every row with its own weight. `total` is that of all weights."""
        if math.isinf(rate):
            weights = block.weighted(np.ones(block.view.size))
            if weights.all():
                return cls(block.encoding, room, block.rows[:], weights)._within_room()
            drawn = np.flatnonzero(weights)
            return cls(block.encoding, room, block.take(drawn), weights[drawn])._within_room()
        factors = importance.factors(block) if importance else np.ones(1)
        drawn = np.flatnonzero(_random_numbers(block, seed) < block.weighted(rate * factors))
        least = reweighted(1 / (factors[drawn] if importance else factors), 1, rate * total)
        weights = np.ones(len(drawn)) if block.weights is None else block.weights[drawn]
        weights = np.maximum(least, reweighted(weights, rate, total))
        return cls(block.encoding, room, block.take(drawn), weights)._within_room()

    def __add__(self, other: "Draw") -> "Draw":
        joined = Draw(self.encoding, self.room, self.rows.copy(), self.weights.copy())
        joined += other
        return joined

    def __iadd__(self, other: "Draw") -> Self:
        self.rows = _joined(self.rows, other.rows)
        self.weights = _joined(self.weights, other.weights)
        return self._within_room()

    def _within_room(self) -> Self:
        if len(self.rows) > 1.5 * self.room:
            view = self.encoding.view(self.rows, self.weights)
            firsts, self.weights, _ = collapse(view, ThreadPool(1), copy=False)
            self.rows = self.rows[firsts]
            self.room = max(self.room, len(self.rows))
        return self


def reweighted(weights: np.ndarray, rate: float, total: float) -> np.ndarray:
    """Weights × rate, as multiples of a step at which all their sums are exact."""
    step = math.ldexp(1, math.frexp(max(rate * total, 2.0**32))[1] - 51)
    return np.ceil(weights * (rate / step)) * step


@dataclass(frozen=True)
class FirstDrawn:
    """The `count` distinct rows that are drawn first as the rate rises, and at which rates."""

    encoding: Encoding
    count: int
    rows: np.ndarray
    rates: np.ndarray

    @classmethod
    def of(cls, block: Block, count: int, seed: int) -> "FirstDrawn":
        weights = block.weighted(np.ones(block.view.size))
        present = np.flatnonzero(weights)
        rates = _random_numbers(block, seed)[present] / weights[present]
        return cls._among(block.encoding, count, block.take(present), rates)

    @classmethod
    def _among(cls, encoding: Encoding, count: int, rows: np.ndarray, rates: np.ndarray) -> Self:
        if len(rows) == 0:
            return cls(encoding, count, rows, rates)
        firsts, _, inverse = collapse(encoding.view(rows), ThreadPool(1), copy=False)
        least = np.full(len(firsts), np.inf)
        np.minimum.at(least, inverse, rates)
        kept = np.argpartition(least, min(count, len(least)) - 1)[:count]
        return cls(encoding, count, rows[firsts[kept]], least[kept])

    @property
    def rate(self) -> float:
        """The rate that draws all of these but the last; infinite if there are no others."""
        return float(self.rates.max()) if len(self.rates) == self.count else math.inf

    def __add__(self, other: "FirstDrawn") -> "FirstDrawn":
        early = other.rates <= self.rate
        rows = np.concatenate([self.rows, other.rows[early]])
        rates = np.concatenate([self.rates, other.rates[early]])
        return self._among(self.encoding, self.count, rows, rates)
