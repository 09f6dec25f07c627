"""Matplotlib figures of codebooks, clusters and releases.

Each function returns a `matplotlib.figure.Figure` that pyplot knows nothing of, so none needs a
display; write one with ``figure.savefig(path)``. Given `ax`, it draws there instead.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from softvq._data.matrix import Matrix
from softvq._utils.extras import require
from softvq.images import from_blocks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "before_after",
    "bit_frequencies",
    "cell_sizes",
    "cluster_counts",
    "codebook",
    "comparison",
    "dendrogram",
    "group_sizes",
    "history",
    "loss_risk",
    "overview",
]

# Okabe and Ito's palette, which stays distinct to the colour-blind.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")
_CLEAR_SILHOUETTE = 0.25  # its axis reaches at least this far
_MAX_TILES = 1024
_MAX_NAMED_LEAVES = 1000  # each takes a line, so this many make a picture three metres tall
_MAX_NAMED_COLUMNS = 64
_LEAF_INCHES = 0.125


def history(runs: Any, ax: Any = None) -> "Figure":
    """Distortion by iteration.

    Parameters
    ----------
    runs : estimator, sequence of float, or a dict of these by label
        An estimator must have been fitted with ``track_history=True``.
    ax : Axes, optional
    """
    ax = _axes(ax, "Distortion by iteration", "iteration", "distortion")
    labelled = runs if isinstance(runs, Mapping) else {None: runs}
    for at, (label, run) in enumerate(labelled.items()):
        values = getattr(run, "history_", run)
        if values is None:
            raise ValueError("the estimator has no history; fit it with track_history=True")
        ax.plot(
            np.arange(1, len(values) + 1),
            values,
            color=_COLOURS[at % len(_COLOURS)],
            marker="o" if len(values) <= 40 else None,
            markersize=3.5,
            label=label,
        )
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if isinstance(runs, Mapping):
        ax.legend(frameon=False)
    return ax.figure


def comparison(distortions: Mapping[tuple[str, str], float], ax: Any = None) -> "Figure":
    """Methods side by side, as bars from zero.

    Parameters
    ----------
    distortions : dict
        The distortion of each ``(method, centroids)``.
    ax : Axes, optional
    """
    methods = list(dict.fromkeys(method for method, _ in distortions))
    kinds = list(dict.fromkeys(kind for _, kind in distortions))
    ax = _axes(ax, "Distortion by method", "", "distortion")
    width = 0.8 / max(len(kinds), 1.25)
    for at, kind in enumerate(kinds):
        places, heights = [], []
        for place, method in enumerate(methods):
            present = [k for k in kinds if (method, k) in distortions]
            if kind in present:
                places.append(place + width * (present.index(kind) - (len(present) - 1) / 2))
                heights.append(distortions[method, kind])
        bars = ax.bar(places, heights, 0.94 * width, color=_COLOURS[at % len(_COLOURS)], label=kind)
        labels = [f"{h:,.0f}" if 999 < h < 1e7 else f"{h:#.4g}" for h in heights]
        ax.bar_label(bars, labels, padding=2, fontsize=8)
    ax.set_xticks(range(len(methods)), methods)
    ax.tick_params(axis="x", length=0)
    ax.margins(y=0.32 if len(kinds) > 1 else 0.08)
    if len(kinds) > 1:
        ax.legend(title="centroids", frameon=False, ncols=len(kinds), loc="upper right")
    return ax.figure


def cluster_counts(
    sizes: Sequence[int],
    distortions: Sequence[float],
    silhouettes: Sequence[float | None],
    axes: Any = None,
) -> "Figure":
    """Distortion and silhouette by the number of clusters, with the highest silhouette marked.

    Parameters
    ----------
    sizes : sequence of int
        The numbers of clusters, in rising order.
    distortions, silhouettes : sequence of float
        One for each size. A silhouette is None where there is none, as for one cluster.
    axes : two Axes, optional
    """
    axes = _figure((9.6, 3.8)).subplots(1, 2, sharex=True) if axes is None else axes
    scores = np.array(silhouettes, float)
    _axes(axes[0], "Distortion (lower is better)", "clusters")
    _axes(axes[1], "Silhouette (higher is better)", "clusters")
    for ax, values in zip(axes, (distortions, scores), strict=True):
        ax.plot(sizes, values, marker="o", markersize=4.5, color=_COLOURS[0])
        if len(sizes) > 2 and sizes[-1] - sizes[-2] > 2 * (sizes[1] - sizes[0]):
            ax.set_xscale("log")
            ax.minorticks_off()
        shown = sizes[:: math.ceil(len(sizes) / 12)]
        ax.set_xticks(shown, list(map(str, shown)))
        ax.margins(y=0.15)
    axes[0].set_ylim(bottom=0)
    # On an axis of its own range, a silhouette near 0 would look like a peak.
    axes[1].set_ylim(min(0, axes[1].get_ylim()[0]), max(_CLEAR_SILHOUETTE, axes[1].get_ylim()[1]))
    if not np.isnan(scores).all():
        best = sizes[int(np.nanargmax(scores))], np.nanmax(scores)
        axes[1].plot(*best, marker="o", markersize=10, color=_COLOURS[1])
        axes[1].annotate(str(best[0]), best, (0, 9), textcoords="offset points", ha="center")
    return axes[0].figure


def dendrogram(tree: ArrayLike, names: Sequence[str] | None = None, ax: Any = None) -> "Figure":
    """A merge tree with its root at the left and a line for each row at the right.

    Parameters
    ----------
    tree : array of shape (n_rows - 1, 4)
        A linkage matrix, as `softvq.linkage` returns.
    names : sequence of str, optional
        Of the rows; shown if there are at most 1,000. By default, their numbers from 0.
    ax : Axes, optional
    """
    tree = np.asarray(tree, float)
    count = len(tree) + 1
    names = list(map(str, range(count) if names is None else names))
    if tree.shape[1:] != (4,) or len(names) != count:
        raise ValueError(
            f"{len(names)} rows need a tree of shape ({len(names) - 1}, 4), not {tree.shape}"
        )
    merges = tree[:, :2].astype(int)
    lines = _node_lines(merges.tolist(), [1] * count + tree[:, 3].astype(int).tolist())
    heights = np.r_[np.zeros(count), tree[:, 2]]
    # Each merge is a bracket: from one child back to the merge's height, across, and to the other.
    x = np.c_[heights[merges[:, 0]], tree[:, 2], tree[:, 2], heights[merges[:, 1]]]
    brackets = np.stack([x, lines[merges].repeat(2, axis=1)], axis=2)

    named = count <= _MAX_NAMED_LEAVES
    size = (8, 1.3 + _LEAF_INCHES * max(count, 12)) if named else (8, 10)
    ax = _axes(ax, f"Dendrogram of {count:,} rows", "height", size=size)
    collections = require("matplotlib.collections", "plot")
    ax.add_collection(collections.LineCollection(brackets, color=_COLOURS[0], linewidth=0.8))
    top = heights.max() or 1  # The margin past 0 keeps the joins of equal rows in view.
    ax.set(xlim=(1.03 * top, -0.01 * top), ylim=(count - 0.3, -0.7), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="#e6e6e6")
    if named:
        ax.tick_params(axis="y", length=0, labelleft=False, labelright=True)
        short = [_shortened(" ".join(name.split()), 48) for name in names]
        ax.set_yticks(lines[:count], short, fontsize=7, parse_math=False)
        ax.grid(False, axis="y")
    return ax.figure


def _node_lines(merges: list[list[int]], sizes: list[int]) -> np.ndarray:
    """Where each node is drawn: leaves on lines 0, 1, ..., and a merge between its children."""
    count = len(merges) + 1
    lines = [0.0] * len(sizes)
    for node, (left, right) in reversed(list(enumerate(merges, count))):  # its first leaf's line
        lines[left], lines[right] = lines[node], lines[node] + sizes[left]
    for node, (left, right) in enumerate(merges, count):
        lines[node] = (lines[left] + lines[right]) / 2
    return np.array(lines)


def cell_sizes(sizes: Any, ax: Any = None) -> "Figure":
    """The rows in each cell, largest first.

    Parameters
    ----------
    sizes : fitted estimator or sequence of float
    ax : Axes, optional
    """
    sizes = np.asarray(getattr(sizes, "cell_sizes_", sizes), float)
    order = np.argsort(-sizes, kind="stable")
    sizes = sizes[order]
    ax = _axes(ax, "Cell sizes", "cell" if len(sizes) <= 20 else "cells, largest first", "rows")
    if len(sizes) <= 20:
        ax.bar(list(map(str, order)), sizes, color=_COLOURS[0])
    else:
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.stairs(sizes, np.arange(len(sizes) + 1) + 0.5, fill=True, color=_COLOURS[0])
    ax.axhline(sizes.mean(), color=_COLOURS[1], linestyle="--", label=f"mean, {sizes.mean():,.1f}")
    if sizes[0] > 30 * np.median(sizes):
        ax.set_yscale("log")
        ax.set_ylim(bottom=sizes[sizes > 0][-1] / 2)
    ax.margins(x=0.01, y=0.2)
    ax.legend(edgecolor="none", framealpha=1, loc="upper right")
    return ax.figure


def group_sizes(labels: ArrayLike, ax: Any = None) -> "Figure":
    """How many groups there are of each size. Most are often single rows, so counts are in logs.

    Parameters
    ----------
    labels : sequence of int
        Each row's group, as `softvq.group_within` returns.
    ax : Axes, optional
    """
    sizes = np.unique(labels, return_counts=True)[1]
    # A bar is for 1, 2, 3 to 4, 5 to 8, and so on.
    counts = np.bincount(np.ceil(np.log2(sizes)).astype(int))
    names = [f"{2**at // 2 + 1:,}–{2**at:,}" if at > 1 else str(2**at) for at in range(len(counts))]
    ax = _axes(ax, f"{len(sizes):,} groups of {sizes.sum():,} rows", "groups", "rows in the group")
    bars = ax.barh(names, counts, color=_COLOURS[0], log=True)
    ax.bar_label(bars, [f"{count:,}" if count else "" for count in counts], padding=3, fontsize=8)
    ax.set_xlim(0.5, 4 * counts.max(initial=3))
    ax.invert_yaxis()
    ax.grid(visible=False, axis="y")
    return ax.figure


def codebook(vectors: Any, block: tuple[int, int] | None = None, ax: Any = None) -> "Figure":
    """The first 1,024 codevectors as tiles, in reading order; white is 1, or the highest value.

    Parameters
    ----------
    vectors : fitted estimator, codebook, or 2-D array (unpacked)
    block : (height, width), optional
        The shape of a tile; by default, as near to a square as the dimension allows.
    ax : Axes, optional
    """
    vectors = _vectors(vectors)
    shown, dim = vectors[:_MAX_TILES], vectors.shape[1]
    h, w = block or (math.isqrt(dim), math.ceil(dim / math.isqrt(dim)))
    if h * w < dim:
        raise ValueError(f"{h}×{w} tiles cannot hold {dim} components")
    across = min(math.ceil(math.sqrt(len(shown) * h / w)), len(shown))
    down = math.ceil(len(shown) / across)
    tiles = np.full((down * across, h * w), np.nan)
    tiles[: len(shown), :dim] = shown
    zoom = math.ceil(8 / min(h, w))  # keeps the gutter thin beside small tiles
    tiles = tiles.reshape(-1, h, w).repeat(zoom, axis=1).repeat(zoom, axis=2)
    tiles = np.pad(tiles, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    h, w = zoom * h + 2, zoom * w + 2
    sheet = from_blocks(tiles.reshape(len(tiles), -1), (down * h, across * w), (h, w))
    part = f"{len(shown):,} of " if len(shown) < len(vectors) else ""
    ax = _axes(ax, f"{part}{len(vectors):,} codevectors", size=(6, 6.2))
    ax.imshow(sheet, cmap=require("matplotlib", "plot").colormaps["gray"].with_extremes(bad="#9cc"))
    ax.set_axis_off()
    return ax.figure


def bit_frequencies(shares: Any, names: Sequence[str] | None = None, ax: Any = None) -> "Figure":
    """The share of ones at each bit in each cluster.

    Parameters
    ----------
    shares : fitted BinaryVQ, or array or frame of shape (clusters, bits)
    names : sequence of str, optional
        Of the bits; shown if there are at most 64. An estimator or a frame brings its own.
    ax : Axes, optional
    """
    if hasattr(shares, "soft_centers_"):
        own, shares = shares.codebook_.feature_names, shares.soft_centers_
    else:
        own = Matrix(shares, "shares").names
    shares, names = np.asarray(shares, float), own if names is None else list(map(str, names))
    ax = _axes(ax, "Bit frequencies", "bit", "cluster", size=(8, 4))
    image = _heat_map(ax, shares, names, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="share of ones", pad=0.02)
    return ax.figure


def before_after(before: ArrayLike, after: ArrayLike, axes: Any = None) -> "Figure":
    """A bilevel or grey picture beside its reconstruction, on one grey scale.

    Parameters
    ----------
    before, after : array of shape (height, width)
    axes : two Axes, optional
    """
    before = np.asarray(before)
    if axes is None:
        axes = _figure((9, 0.5 + 4.4 * min(len(before) / before.shape[1], 1.6))).subplots(1, 2)
    for ax, pixels, title in zip(axes, (before, after), ("Before", "After"), strict=True):
        ax.imshow(pixels, cmap="gray", vmin=min(0, before.min()), vmax=before.max() or 1)
        ax.set(xticks=[], yticks=[])
        ax.set_title(title, loc="left")
    return axes[0].figure


def loss_risk(reports: Mapping[int, Any], chosen: int | None = None, ax: Any = None) -> "Figure":
    """Information loss against linkage risk, one point for each k.

    The risk is that from someone who knows the kept columns too.

    Parameters
    ----------
    reports : dict
        For each k, a release of `softvq.privacy.anonymize` or its report.
    chosen : int, optional
        The k to mark.
    ax : Axes, optional
    """
    ax = _axes(ax, "Loss against risk", "records found by linkage (%)", "information loss (%)")
    points = {}
    for k in sorted(reports):
        report = getattr(reports[k], "report", reports[k])
        points[k] = (100 * report.linkage_risk_with_kept, report.information_loss)
        weight = "bold" if k == chosen else "normal"
        ax.annotate(f"k = {k}", points[k], (7, 5), textcoords="offset points", weight=weight)
    ax.plot(*zip(*points.values(), strict=True), marker="o", color=_COLOURS[0])
    if chosen in points:
        ax.plot(*points[chosen], marker="o", markersize=11, color=_COLOURS[1])
    ax.margins(0.12)
    ax.set(xlim=(0, None), ylim=(0, None))
    return ax.figure


def overview(
    vq: Any,
    pictures: tuple[ArrayLike, ArrayLike] | None = None,
    block: tuple[int, int] | None = None,
) -> "Figure":
    """One page on a fit: its codevectors, cell sizes and, if it was tracked, history.

    Parameters
    ----------
    vq : fitted estimator
    pictures : (before, after), optional
        Adds them, and shows the codevectors as tiles.
    block : (height, width), optional
        The shape of a tile.
    """
    page = _figure((11, 7.5))
    top, bottom = page.subfigures(2, 1, squeeze=False, height_ratios=(3, 2)).flat
    if pictures is not None:
        *sides, last = top.subplots(1, 3)
        before_after(*pictures, axes=sides)
        codebook(vq, block, last)
        for ax in top.axes:
            ax.set_anchor("N")
    elif hasattr(vq, "soft_centers_"):
        bit_frequencies(vq, ax=top.subplots())
    else:
        _real_codevectors(_vectors(vq), vq.codebook_.feature_names, top.subplots())
    tracked = vq.history_ is not None and len(vq.history_) > 1
    axes = bottom.subplots(1, 1 + tracked, squeeze=False)[0]
    cell_sizes(vq, axes[-1])
    if tracked:
        history(vq, axes[0])
    return page


def _real_codevectors(vectors: np.ndarray, names: Sequence[str] | None, ax: Any) -> None:
    if vectors.shape[1] == 1:
        _axes(ax, "Levels", "level, lowest first", "value")
        ax.plot(np.sort(vectors[:, 0]), "o", color=_COLOURS[0])
    elif vectors.shape[1] == 2:
        x, y = names or ("component 0", "component 1")
        _axes(ax, "Codevectors", x, y)
        ax.plot(*vectors.T, "o", color=_COLOURS[0])
    else:
        _axes(ax, "Codevectors", "component", "codevector")
        spread = vectors.std(axis=0)
        scores = (vectors - vectors.mean(axis=0)) / np.where(spread > 0, spread, 1)
        image = _heat_map(ax, scores, names, cmap="RdBu_r", vmin=-3, vmax=3)
        ax.figure.colorbar(image, ax=ax, label="z-score among the codevectors", pad=0.02)


def _heat_map(ax: Any, values: np.ndarray, names: Sequence[str] | None, **colours: Any) -> Any:
    image = ax.imshow(values, aspect="auto", **colours)
    ax.grid(False)
    ax.spines[:].set_visible(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if names is not None and len(names) == values.shape[1] <= _MAX_NAMED_COLUMNS:
        short = [_shortened(name, 16) for name in names]
        upright = len(names) * max(map(len, short)) <= 100
        ax.set_xticks(
            range(len(names)), short, rotation=0 if upright else 90, fontsize=8, parse_math=False
        )
        ax.set_xlabel("")
    return image


def _shortened(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def _vectors(source: Any) -> np.ndarray:
    source = getattr(source, "codebook_", source)
    vectors = np.asarray(getattr(source, "bits", getattr(source, "vectors", source)), float)
    return vectors.reshape(len(vectors), -1)


def _figure(size: tuple[float, float]) -> "Figure":
    figure = require("matplotlib.figure", "plot").Figure(size, dpi=130)
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)
    return figure


def _axes(
    ax: Any, title: str, x: str = "", y: str = "", size: tuple[float, float] = (6.4, 4)
) -> Any:
    ax = _figure(size).subplots() if ax is None else ax
    ax.set_title(title, loc="left")
    ax.set_xlabel(x, parse_math=False)  # A column's name may hold dollar signs.
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#e6e6e6")
    ax.set_axisbelow(True)
    return ax
