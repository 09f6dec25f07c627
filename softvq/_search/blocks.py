"""Sorting by blocks: which bits to sort by, so that rows within a Hamming radius r meet in a run.

The bits are split into *parts*, whose *depths* add up to r + 1. Two rows within the radius then
have a part in which they differ in fewer bits than its depth. A part of depth t is split into
*blocks* that are numbered from 1 to 2^t − 1. It has as many *masks*: mask u holds the blocks v for
which u & v has an odd number of ones. Fewer than t such conditions always leave a solution u ≠ 0,
so one of the masks avoids every bit in which the rows differ (Pagh 2016).

At depth 1 this is multi-index hashing. Each step deeper about doubles the sorts, and makes the runs
shorter. `routes` weighs the two on a sample, since real bits are lopsided and go together.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softvq._core.search import runs

MAX_DEPTH = 8
# A sample of this many times the root of the rows resolves one pair for every four rows.
SAMPLE_FACTOR = 2
DENSITY_ROWS = 256  # So many rows of the sample say how lopsided each bit is.


class Work(NamedTuple):
    """The pairs that a search would compare, added up over its masks."""

    pairs: float
    crowded_pairs: float  # Those of each mask's longest run, which one thread must take.
    matches: float  # Those within the radius.


def wide_words(rows: np.ndarray) -> np.ndarray:
    """Rows of bits, in words of 64 in place of 32."""
    if rows.shape[1] % 2:
        rows = np.pad(rows, ((0, 0), (0, 1)))
    return np.require(rows.view(np.uint64), requirements=["C", "A"])


def splits(radius: int) -> Iterator[list[int]]:
    """The depths of the parts, for each way to split the bits, from the fewest masks up."""
    counts = {math.ceil((radius + 1) / depth) for depth in range(1, MAX_DEPTH + 1)}
    for n_parts in sorted(counts, reverse=True):
        yield [(radius + 1 + part) // n_parts for part in range(n_parts)]


def count_masks(depths: list[int]) -> int:
    return sum(2**depth - 1 for depth in depths)


def masks_of(depths: list[int], ranked_bits: np.ndarray) -> np.ndarray:
    """The masks, as wide words. The bits are dealt to the blocks in the order given.

    The deal goes to and fro, so that each mask gets a like share of the bits that tell rows apart.
    A part that is one step less deep has half as many blocks in a mask, so each takes two bits.
    """
    deepest = 2 ** max(depths)
    blocks = [(part, v % 2**depth) for v in range(deepest) for part, depth in enumerate(depths)]
    turns = np.array([block for block in blocks if block[1]])
    dealt = np.empty((len(ranked_bits), 2), np.int64)
    dealt[ranked_bits] = np.resize(np.r_[turns, turns[::-1]], dealt.shape)
    parts, numbers = dealt.T
    masks = []
    for part, depth in enumerate(depths):
        is_odd = np.bitwise_count(np.arange(1, 2**depth)[:, None] & numbers) % 2 == 1
        masks.append(np.packbits(is_odd & (parts == part), axis=1, bitorder="little"))
    packed = np.concatenate(masks)
    words = np.zeros((len(packed), (len(ranked_bits) + 63) // 64), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


class Sample:
    """Some of the rows and of the codevectors. With `is_triangle` those are one, and no row is
    drawn for both."""

    def __init__(self, rows: np.ndarray, codes: np.ndarray, dim: int, is_triangle: bool) -> None:
        n_pairs = len(rows) * len(codes) / (1 + is_triangle)
        size = SAMPLE_FACTOR * math.isqrt(len(rows) + len(codes))
        rng = np.random.default_rng(0)
        sides = (rows[::2], codes[1::2]) if is_triangle else (rows, codes)
        self.rows, self.codes = (
            wide_words(side[rng.integers(len(side), size=size)]) for side in sides
        )
        self.scale = n_pairs / size**2
        few = self.codes[:DENSITY_ROWS].view(np.uint8)
        shares = np.unpackbits(few, axis=1, count=dim, bitorder="little").mean(axis=0)
        self.ranked_bits = np.argsort(np.abs(shares - 0.5), kind="stable")

    def work(self, masks: np.ndarray, radius: int) -> Work:
        counts = runs.count_pairs(self.rows, self.codes, masks, radius)
        return Work(*(self.scale * count for count in counts))
