"""Design a codebook for the vectors in a file.

examples:
  softvq train descriptors.npy --packed -m 1024 -o book.npz
  softvq train markers.csv -m 4 --missing ignore -o book.npz --plot clusters.png
  softvq train photo.png -m 256 -o book.npz
  softvq train embeddings.npy --subspaces 48 --rotate --metric cosine -o book.npz
"""

import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, BinaryIO

from softvq import ProductVQ, ResidualVQ, plot
from softvq._methods.catalogue import METHODS
from softvq._metrics.base import Trait
from softvq.cli import _blocks, _options
from softvq.cli._dataset import Dataset, size_figures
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
    _options.add_cap(parser, "design for cells of at most N rows; give it to encode too")
    codes = parser.add_argument_group("a code of several labels for each row of numbers")
    kinds = codes.add_mutually_exclusive_group()
    kinds.add_argument("--subspaces", type=_options.at_least(1), metavar="N",
                       help="a product code: M codevectors for each of N subspaces")  # fmt: skip
    kinds.add_argument("--stages", type=_options.at_least(1), metavar="N",
                       help="a residual code: a sum of N codevectors, each one of M")  # fmt: skip
    codes.add_argument("--rotate", action="store_true", help="learn a rotation for --subspaces")
    _options.add_design(parser)
    _options.add_id(parser)
    _options.add_plot(parser, "the codevectors, cell sizes and history")
    _options.add_vectors(parser)
    _options.add_columns(parser, choice=True)
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    files = list_files(args)
    check_outputs([file.path for file in files], args.output, [".npz"], args.plot)
    code = _code_settings(args)
    _options.settle_design(args, needs_numbers=bool(code) or args.method in _FOR_NUMBERS)
    has_medoids = args.centroids == "medoid"
    if has_medoids and args.max_cell_size:
        raise ValueError("--max-cell-size does not go with --centroids medoid; give it to encode")
    data, names = read_training_data(files, args, args.output.parent, named=has_medoids)
    suggest_tanimoto(data, args, [args.method])
    vq, figures, writers = _design_code(data, args, code) if code else design(data, args)
    data.recipe.max_cell_size = args.max_cell_size
    if has_medoids:
        representatives = [names[row] for row in vq.medoid_indices_]
        data.recipe.representatives = figures["representatives"] = representatives

    def save(file: BinaryIO) -> None:
        with tempfile.TemporaryDirectory() as folder:
            vq.codebook_.save(draft := Path(folder, "book.npz"), data.recipe.as_metadata())
            file.write(draft.read_bytes())

    write_outputs({args.output: save, **writers})
    return figures | {"output": args.output, "plot": args.plot}


def _code_settings(args: Namespace) -> dict[str, Any]:
    """What `Dataset.fit` needs for a product or residual code; nothing for a flat codebook."""
    if args.rotate and not args.subspaces:
        raise ValueError("--rotate is for a product code; give --subspaces N, or leave it out")
    if not (args.subspaces or args.stages):
        return {}
    for option, is_given in {
        f"--method {args.method}": args.method != "auto",
        "--max-cell-size": args.max_cell_size,
        "--plot": args.plot,
        "--as bits": args.taken_as == "bits",
        "--packed": args.packed,
        "--btc": args.btc,
    }.items():
        if is_given:
            raise ValueError(f"{option} does not go with --subspaces or --stages; leave one out")
    if args.stages:
        return {"kind": ResidualVQ, "n_stages": args.stages}
    return {"kind": ProductVQ, "n_subspaces": args.subspaces, "rotate": args.rotate}


def _design_code(
    data: Dataset, args: Namespace, settings: dict[str, Any]
) -> tuple[Any, Figures, dict[Path, Writer]]:
    if data.bits:
        raise ValueError(f"{data.path} holds bits, but --subspaces and --stages are for numbers")
    with progress("training") as advance:
        start = time.perf_counter()
        vq = data.fit(args, args.n_clusters, None, progress=advance or False, **settings)
        book = vq.codebook_
        figures = data.figures() | {
            "dim": book.dim,
            "metric": book.metric,
            **size_figures(book),
            "distortion": book.distortion(data.rows, n_threads=args.threads),
            "rate": book.rate,
            "seconds": round(time.perf_counter() - start, 3),
        }
    if data.picture is not None:
        figures |= _blocks.code(data, book, vq.predict(data.rows))[2]
    return vq, figures, {}


def design(data: Dataset, args: Namespace) -> tuple[Any, Figures, dict[Path, Writer]]:
    """The fitted estimator, its figures, and the writer of its plot if one was asked for."""
    with progress("training") as advance:
        start = time.perf_counter()
        vq = data.fit(
            args,
            args.n_clusters,
            args.centroids,
            method=args.method,
            max_cell_size=args.max_cell_size,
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
