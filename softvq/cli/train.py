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
from softvq.cli import _blocks, _options
from softvq.cli._dataset import Dataset
from softvq.cli._inputs import read_dataset
from softvq.cli._outputs import Writer, check_outputs, figure_writer, write_outputs
from softvq.cli._report import Figures, progress


def add_arguments(parser: ArgumentParser) -> None:
    _options.add_output(parser, "the codebook, .npz")
    _options.add_design(parser)
    parser.add_argument(
        "--method",
        choices=("auto", "gla", "sa", "pnn", "split", "lbg", "mlbg"),
        default="auto",
        help="lbg and mlbg are for numbers (default: auto)",
    )
    parser.add_argument("--centroids", choices=("soft", "binary"), help="for bits (default: soft)")
    _options.add_plot(parser, "the codevectors, cell sizes and history")
    _options.add_vectors(parser)
    _options.add_columns(parser, keep="it identifies the rows, and is not data")
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    check_outputs([args.data], args.output, [".npz"], args.plot)
    if args.method in ("lbg", "mlbg"):
        args.taken_as = args.taken_as or "numbers"
    if args.centroids and args.taken_as == "numbers":
        raise ValueError("--centroids applies to bits, not to numbers or to lbg and mlbg")
    if args.centroids:
        args.taken_as = "bits"
    data = read_dataset(args)
    vq, figures, writers = design(data, args)

    def save(file: BinaryIO) -> None:
        with tempfile.TemporaryDirectory() as folder:
            vq.codebook_.save(draft := Path(folder, "book.npz"), data.recipe)
            file.write(draft.read_bytes())

    write_outputs({args.output: save, **writers})
    return figures | {"output": args.output, "plot": args.plot}


def design(data: Dataset, args: Namespace) -> tuple[Any, Figures, dict[Path, Writer]]:
    """The fitted estimator, its figures, and the writer of its plot if one was asked for."""
    with progress("training") as advance:
        start = time.perf_counter()
        vq = data.fit(
            args,
            args.centroids,
            method=args.method,
            track_history=bool(args.plot),
            progress=advance or False,
        )
    figures = data.figures() | {
        "dim": vq.codebook_.dim,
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
    page = plot.overview(vq, pictures, data.recipe.get("block"))
    return vq, figures, {args.plot: figure_writer(page, args.plot)}
