"""The default method beside scikit-learn's KMeans, on many kinds of data at many shapes.

python -m benchmarks.kinds [--seed N] [--plot PICTURE.png]

Each ratio of errors is softvq's over the median of three KMeans runs, on the training rows and on
as many held-out ones, up to MAX_HELD_OUT_ROWS. KMeans gets bits as float32, and its centres are
rounded.
"""

import argparse
import statistics
import time
import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse
from matplotlib.figure import Figure
from sklearn.cluster import KMeans

from benchmarks import datasets
from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ

# Rows, columns and clusters. Bits get 16 times the columns, and word counts 500 times.
SHAPES = [(200, 4, 3), (1500, 30, 12), (4000, 6, 120), (20_000, 60, 8), (25_000, 20, 150)]
SHAPES += [(200_000, 3, 20)]
MAX_HELD_OUT_ROWS, PEER_RUNS = 20_000, 3
MIN_TIMED_SECONDS, MAX_TIMED_RUNS, SETTLE_SECONDS = 0.1, 8, 0.1


def clusters(rng, n, dim, size):
    """Stretched clusters of very unequal sizes and spreads."""
    members = np.minimum(rng.geometric(min(0.5, 4 / size), n), size) - 1
    spreads = rng.lognormal(-1, 0.5, (size, dim))
    return rng.normal(0, 2, (size, dim))[members] + spreads[members] * rng.normal(size=(n, dim))


def table(rng, n, dim, size):
    """Columns in their own units, as a table has before it is standardised."""
    return rng.gamma(rng.uniform(0.5, 5, dim), size=(n, dim)) * rng.lognormal(0, 2, dim)


def outliers(rng, n, dim, size):
    """Noise in which a row in 2,000 has slipped by some powers of ten."""
    return rng.normal(size=(n, dim)) * np.where(rng.random(n) < 5e-4, 1000, 1)[:, None]


def ratings(rng, n, dim, size):
    """Whole numbers from 0 to 5, so that many rows are equal."""
    return rng.binomial(5, rng.beta(2, 2, (size, dim))[rng.integers(size, size=n)]).astype("f4")


def curve(rng, n, dim, size):
    return np.cos(rng.random((n, 1)) * rng.uniform(2, 20, dim)) + rng.normal(0, 0.05, (n, dim))


def embeddings(rng, n, dim, size):
    return datasets.embeddings(n, 4 * dim, int(rng.integers(2**32)))


def word_counts(rng, n, dim, size):
    """Texts of 40 words, from a law of Zipf's that each topic shifts."""
    shifts = rng.integers(500 * dim, size=size)[rng.integers(size, size=(n, 1))]
    words = (rng.zipf(1.2, (n, 40)) + shifts * (rng.random((n, 40)) < 0.5)) % (500 * dim)
    places = np.arange(n, dtype=np.int32).repeat(40), words.ravel().astype(np.int32)
    return scipy.sparse.csr_array((np.ones(words.size), places), (n, 500 * dim)).sqrt()


def signs(rng, n, dim, size):
    return datasets.embeddings(n, 16 * dim, int(rng.integers(2**32))) > 0


def markers(rng, n, dim, size):
    """Populations that differ in how often each marker is present."""
    frequencies = rng.beta(0.4, 1.2, (size, 16 * dim)).astype("f4")
    return rng.random((n, 16 * dim), "f4") < frequencies[rng.integers(size, size=n)]


KINDS = [clusters, table, outliers, ratings, curve, embeddings, word_counts, signs, markers]


class Result(NamedTuple):
    kind: str
    shape: tuple[int, int, int]
    speed: float
    error: float
    held_out_error: float


def least_time(fit):
    time.sleep(SETTLE_SECONDS)
    times = []
    while sum(times) < MIN_TIMED_SECONDS and len(times) < MAX_TIMED_RUNS:
        start = time.perf_counter()
        centres = fit().cluster_centers_
        times.append(time.perf_counter() - start)
    return min(times), centres


def race(kind, shape, rng):
    n, dim, size = shape
    rows = kind(rng, n + min(n, MAX_HELD_OUT_ROWS), dim, size)
    training, held_out, are_bits = rows[:n], rows[n:], rows.dtype == bool
    floats = training.astype("f4") if are_bits else training

    def errors(centres):
        book = BinaryCodebook(centres > 0.5) if are_bits else FloatCodebook(centres)
        return book.inertia(training), book.inertia(held_out)

    seconds, ours = least_time(lambda: (BinaryVQ if are_bits else FloatVQ)(size).fit(training))
    peers = [
        least_time(lambda seed=seed: KMeans(size, random_state=seed).fit(floats))
        for seed in range(PEER_RUNS)
    ]
    ratios = errors(ours) / np.median([errors(centres) for _, centres in peers], axis=0)
    speed = statistics.median(taken for taken, _ in peers) / seconds
    return Result(kind.__name__.replace("_", " "), shape, speed, *ratios)


def draw(results):
    figure = Figure(figsize=(11, 4), layout="constrained")
    titles = ["times as fast as KMeans", "error / its, training rows", "error / its, held-out rows"]
    for ax, title, field in zip(figure.subplots(1, 3, sharey=True), titles, (2, 3, 4), strict=True):
        ax.axvline(1, color="grey", linewidth=0.8)
        for shape, marker in zip(SHAPES, "os^Dv*", strict=True):
            values, names = zip(
                *((r[field], r.kind) for r in results if r.shape == shape), strict=True
            )
            ax.plot(
                values, names, marker, alpha=0.75, label="{:,} × {}, {} clusters".format(*shape)
            )
        ax.set(xlabel=title, xscale="log" if field == 2 else "linear")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.grid(axis="y", color="#eeeeee")
        ax.spines[["top", "right"]].set_visible(False)
    ax.invert_yaxis()
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", metavar="PICTURE")
    args, results = parser.parse_args(), []
    warnings.simplefilter("ignore")  # There may be fewer distinct rows than clusters.
    for number, kind in enumerate(KINDS):
        for shape in SHAPES:
            results.append(race(kind, shape, np.random.default_rng([args.seed, number, *shape])))
            print("{:12} {!s:20} {:6.1f}× {:6.3f} {:6.3f}".format(*results[-1]), flush=True)
    for field in Result._fields[2:]:
        values = [getattr(result, field) for result in results]
        mean = statistics.geometric_mean(values)
        print(f"{field}: geometric mean {mean:.3f}, from {min(values):.3f} to {max(values):.3f}")
    if args.plot:
        draw(results).savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
