"""What a command prints: figures, messages and progress."""

import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from softvq._utils.extras import require

Figures = dict[str, Any]

# The library names its arguments; the user typed options.
_OPTIONS = {
    'missing="ignore"': "--missing ignore",
    "missing='ignore'": "--missing ignore",
    "packed=True": "--packed",
    "bitorder=": "--bitorder ",
    "metric=": "--metric ",
    "method=": "--method ",
    "centroids=": "--centroids ",
    "n_clusters must": "-m must",
    "n_threads must": "--threads must",
    "n_subspaces must": "--subspaces must",
    "n_stages must": "--stages must",
    "n_clusters=": "-m ",
    "rotate=True": "--rotate",
    "max_cell_size must": "--max-cell-size must",
    "max_cell_size=": "--max-cell-size ",
    "n_bits must": "--n-bits must",
}
_UNITS = {"hamming": "bits a row", "euclidean": "squared error a component"}  # of distortion
_LABELS = {
    "n_rows": "rows",
    "n_clusters": "codevectors",
    "best_n_clusters": "best silhouette at",
    "n_iter": "iterations",
    "n_groups": "groups",
    "n_duplicates": "duplicates",
    "n_picks": "picks",
    "dim": "dimension",
    "mse": "mean squared error",
    "psnr": "PSNR (dB)",
    "information_loss": "information loss (%)",
    "output": "wrote",
}


def one_line(problem: object) -> str:
    text = str(problem)
    if isinstance(problem, OSError) and problem.filename:
        text = f"{problem.filename}: {problem.strerror}"
    elif isinstance(problem, MemoryError):
        text = f"not enough memory. {text}"
    for argument, option in _OPTIONS.items():
        text = text.replace(argument, option)
    return _printable(" ".join(text.split())) or type(problem).__name__


def show(figures: Figures, as_json: bool) -> None:
    """Print the figures. A command that words its own summary gives the lines as "summary"."""
    figures = _plain(figures)
    summary = figures.pop("summary", None)
    lines = [json.dumps(figures)] if as_json else map(_printable, summary or _summary(figures))
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal, a callback ``(done, total)`` that moves a bar; elsewhere None."""
    if not sys.stderr.isatty():
        yield None
        return
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    with require("tqdm", "cli").tqdm(desc=label, total=1, leave=False, bar_format=shape) as bar:
        yield lambda done, total: bar.update(done / max(total, 1) - bar.n)


def _plain(value: Any) -> Any:
    """The value in the types of JSON, which has no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _summary(figures: Figures) -> Iterator[str]:
    for key, value in figures.items():
        if key == "results":
            yield from ("", *_table(value))
        elif value not in (None, []):
            yield f"{_LABELS.get(key, key.replace('_', ' ')):<21}{_text(key, value, figures)}"


def _text(key: str, value: Any, figures: Figures) -> str:
    if key in ("cell_sizes", "group_sizes"):
        unused = f", {value.count(0):,} unused" if 0 in value else ""
        return f"{min(value):,.0f} to {max(value):,.0f}, median {np.median(value):,.0f}{unused}"
    if key == "distortion" and "metric" in figures:
        unit = _UNITS.get(figures["metric"], f"{figures['metric']} distance a row")
        return f"{_number(value)} {unit}"
    if key == "rate":
        return f"{_number(value)} bits a component"
    if isinstance(value, list) and len(value) > 12:
        return f"{len(value):,}: {', '.join(value[:4])}, ..., {', '.join(value[-2:])}"
    return ", ".join(value) if isinstance(value, list) else _number(value)


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.5g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _table(results: list[Figures]) -> Iterator[str]:
    keys = [k for k in results[0] if k != "inertia" and any(r[k] is not None for r in results)]
    rows = [[_LABELS.get(key, key) for key in keys]]
    rows += [
        ["-" if result[key] is None else _number(result[key]) for key in keys] for result in results
    ]
    return ("".join(f"{cell:<13}" for cell in row).rstrip() for row in rows)


def _printable(text: str) -> str:
    """Column names come from the file, and must not drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
