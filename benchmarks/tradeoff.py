"""Plot distortion against time, from the saved figures of `test_fit_against_all`.

python -m benchmarks --data FOLDER --slow -k against_all --benchmark-json FIGURES.json
python -m benchmarks.tradeoff FIGURES.json PICTURE.png
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.datasets import REAL_BITS
from benchmarks.peers import PEERS


def draw(ax, figures):
    def point(name):
        return figures[f"{name} ms"] / 1e3, figures[f"{name}'s"]

    default = figures["ms"] / 1e3, figures["distortion"]
    efforts = [key.removesuffix("'s") for key in figures if key.startswith("effort") and "'" in key]
    curve = sorted([default, *map(point, efforts)])
    ax.plot(*zip(*curve, strict=True), "o-", markersize=4, label="softvq, effort 0.5 to 20")
    ax.plot(*default, "*", color="C0", markersize=14, label="softvq, default")
    for marker, peer in zip("sD^v", PEERS, strict=True):
        ax.plot(*point(peer), marker, label=peer)
    ax.set(xscale="log", xlabel="seconds to train")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)


def main(saved, picture):
    cases = json.loads(Path(saved).read_text())["benchmarks"]
    found = {c["param"]: c["extra_info"] for c in cases if "fit_against_all" in c["name"]}
    names = [name for name in found if name in REAL_BITS] or list(found)
    figure = Figure(figsize=(3 * len(names), 3.4), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        draw(ax, found[name])
        ax.set_title(name)
    figure.supylabel("distortion (lower is better)", fontsize="medium")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
