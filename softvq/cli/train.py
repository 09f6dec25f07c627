"""Design a codebook for the vectors in a file.

examples:
  softvq train descriptors.npy --packed -m 1024 -o book.npz
  softvq train markers.csv -m 4 --missing ignore -o book.npz --plot clusters.png
  softvq train photo.png -m 256 -o book.npz
"""

import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, BinaryIO

from softvq import plot
from softvq._methods.catalogue import METHODS
from softvq._metrics.base import Trait
from softvq.cli import _blocks, _options
from softvq.cli._dataset import Dataset
from softvq.cli._inputs import list_files
from softvq.cli._outputs import Writer, check_outputs, figure_writer, write_outputs
from softvq.cli._report import Figures, progress
from softvq.cli._training_data import read_training_data, suggest_tanimoto

_FOR_NUMBERS = [name for name, method in METHODS.items() if Trait.REALS in method.needs]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _options.add_data(parser)
    _options.add_output(parser, "the codebook, .npz")
    add("-m", "--n-clusters", type=_options.at_least(1), default=256, metavar="M",
        help="number of codevectors (default: 256)")  # fmt: skip
    add("--method", choices=METHODS, default="auto",
        help=f"{' and '.join(_FOR_NUMBERS)} are for numbers (default: auto)")  # fmt: skip
    _options.add_design(parser)
    _options.add_id(parser)
    _options.add_plot(parser, "the codevectors, cell sizes and history")
    _options.add_vectors(parser)
    _options.add_columns(parser, choice=True)
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    files = list_files(args)
    check_outputs([file.path for file in files], args.output, [".npz"], args.plot)
    _options.settle_design(args, needs_numbers=args.method in _FOR_NUMBERS)
    has_medoids = args.centroids == "medoid"
    data, names = read_training_data(files, args, args.output.parent, named=has_medoids)
    suggest_tanimoto(data, args, [args.method])
    vq, figures, writers = design(data, args)
    if has_medoids:
        representatives = [names[row] for row in vq.medoid_indices_]
        data.recipe.representatives = figures["representatives"] = representatives

    def save(file: BinaryIO) -> None:
        with tempfile.TemporaryDirectory() as folder:
            vq.codebook_.save(draft := Path(folder, "book.npz"), data.recipe.as_metadata())
            file.write(draft.read_bytes())

    write_outputs({args.output: save, **writers})
    return figures | {"output": args.output, "plot": args.plot}


def design(data: Dataset, args: Namespace) -> tuple[Any, Figures, dict[Path, Writer]]:
    """The fitted estimator, its figures, and the writer of its plot if one was asked for."""
    with progress("training") as advance:
        start = time.perf_counter()
        vq = data.fit(
            args,
            args.n_clusters,
            args.centroids,
            method=args.method,
            track_history=bool(args.plot),
            progress=advance or False,
        )
    figures = data.figures() | {
        "dim": vq.codebook_.dim,
        "metric": vq.codebook_.metric,
        "method": args.method,
        "n_clusters": vq.n_clusters_,
        "distortion": vq.distortion_,
        "inertia": vq.inertia_,
        "rate": vq.codebook_.rate,
        "cell_sizes": vq.cell_sizes_.astype(int),
        "n_iter": vq.n_iter_,
        "seconds": round(time.perf_counter() - start, 3),
    }
    pictures = None
    if data.picture is not None:
        _, after, quality = _blocks.code(data, vq.codebook_, vq.labels_)
        pictures, figures = (data.picture, after), figures | quality
    if not args.plot:
        return vq, figures, {}
    page = plot.overview(vq, pictures, data.recipe.block)
    return vq, figures, {args.plot: figure_writer(page, args.plot)}
