import numpy as np

from softvq._core import search, sums
from softvq._core.cells import Cells
from softvq._core.principal import try_cuts
from softvq._core.shaping import cheapest_merges, extrapolate
from softvq._methods.relocate import NEIGHBOURS, relocate
from softvq._methods.run import Run
from softvq._sources.source import TrainingSet
from softvq._spaces.bits import BitSpace, set_bits

K = dict(
    passes=18,
    L=64,
    full=(0.15, 0.4),
    mom=0.7,
    reloc=0.6,
    frac=0.3,
    sample=64,
    rounds=3,
    gf=1.0,
    hand=0.0,
    hard=1.0,
    every=1,
    last=2,
    fullbin=False,
    hp=0,
)


def hardening(t):
    p = np.linspace(0, 1, 1025)
    g = 1 / (1 - t * K["hard"])
    return p**g / (p**g + (1 - p) ** g)


def design(data: TrainingSet, centroids: np.ndarray, run: Run) -> np.ndarray:
    space, team, size = data.space, data.team, len(centroids)
    bits = isinstance(space, BitSpace)
    passes = run.allowed(K["passes"] * run.effort)
    cells = Cells(data.nearest(centroids, "final", False)[0], size, team)
    before, near = centroids, None
    listed = min(size, K["L"])
    full = {int(f * passes) for f in K["full"]}
    spare = None
    for done in range(passes):
        t = done / max(1, passes - K["last"])
        errors = np.zeros(size)
        weights, means = sums.means(data.view, cells, team, errors, spare)
        freed = heirs = cut = np.zeros(0, int)
        if (t < K["reloc"] and done % K["every"] == 0 and done) and size > 2:
            chosen = np.argsort(-errors, kind="stable")[: int(K["frac"] * size) + 1].astype(
                np.int32
            )
            gains, halves = try_cuts(data.view, cells, chosen, K["sample"], K["rounds"], team)
            costs, partners = cheapest_merges(means, weights, near[:, :NEIGHBOURS], team)
            freed, heirs, cut = relocate(
                means, weights, chosen, gains * K["gf"], halves, costs, partners
            )
            moved = np.concatenate([freed, heirs, cut])
            before[moved] = means[moved]
        empty = weights == 0
        empty[freed] = False
        means[empty] = before[empty]
        last = t >= 1 or run.binary
        centroids = extrapolate(
            means,
            before,
            K["mom"] if done and t < 1 else 0,
            (hardening(t) if not last else (np.arange(1025) > 512) * 1.0) if bits else None,
            team,
        )
        before, spare = means, centroids
        run.iterated(means, passes - done - 1)
        if done == passes - 1:
            break
        near = space.neighbours(centroids, listed, team)
        if done in full:
            cells = Cells(
                data.nearest(centroids, "final" if K["fullbin"] else "rough", False)[0], size, team
            )
            continue
        lists = near.copy()
        lists[freed] = lists[heirs]
        lists[cut, -1] = freed
        hand = K["hand"] * 2 * errors / np.maximum(weights, 2) ** 2 * (1 - min(t, 1) * K["hp"])
        hand[freed] = 0
        scorer = space.scorer(centroids, "final" if last else "rough", team)
        labels = search.nearest_listed(
            scorer, data.view, cells, lists, team, handicaps=None if t >= 1 else hand
        )
        cells = Cells(labels.ravel(), size, team, cells.order)
    return before
