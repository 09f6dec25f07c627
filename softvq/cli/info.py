"""Show the version and instruction sets, or describe a codebook.

examples:
  softvq info
  softvq info book.npz
"""

import platform
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import softvq
from softvq._utils.threads import available_threads
from softvq.cli._dataset import has_bits, size_figures
from softvq.cli._inputs import read_book
from softvq.cli._recipe import Recipe
from softvq.cli._report import Figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("book", nargs="?", type=Path, metavar="CODEBOOK")


def run(args: Namespace) -> Figures:
    if args.book is None:
        return {
            "version": softvq.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "threads": available_threads(),
            **softvq.cpu_features(),
        }
    book = read_book(args.book)
    packed = has_bits(book) and book.packed
    recipe = Recipe.of(book)
    block = recipe.block
    return {
        "taken_as": "bits" if has_bits(book) else "numbers",
        "metric": book.metric,
        **size_figures(book),
        **dict(zip(("branching", "depth"), getattr(book, "shape", ()), strict=False)),
        "dim": book.dim,
        "rate": book.rate,
        "dtype": book.vectors.dtype,
        "packed": packed,
        "bitorder": book.bitorder if packed else None,
        "columns": book.feature_names,
        "max_cell_size": recipe.max_cell_size,
        "trained_on": recipe.format,
        "fingerprint_type": recipe.type,
        "representatives": recipe.representatives,
        "picture": block and f"{recipe.way}, in {block[1]}x{block[0]} blocks",
    }
