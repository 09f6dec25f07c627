"""Write the tree of all PNN merges of a set of bit vectors, as Newick and as a picture.

example:
  softvq dendrogram markers.csv --missing ignore -o tree.nwk --plot tree.pdf
"""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import softvq
from softvq import plot
from softvq.cli import _options
from softvq.cli._inputs import list_files
from softvq.cli._outputs import Writer, check_outputs, figure_writer, write_outputs
from softvq.cli._report import Figures, progress
from softvq.cli._training_data import read_training_data
from softvq.cli.formats.newick import NEWICK_ENDS, to_newick


def add_arguments(parser: ArgumentParser) -> None:
    _options.add_data(parser)
    _options.add_output(parser, "the tree in Newick's format, .nwk")
    _options.add_plot(parser, "the tree")
    _options.add_id(parser)
    _options.add_skip_empty(parser)
    _options.add_work(parser, seeded=False)
    _options.add_vectors(parser)
    _options.add_columns(parser, choice=True)
    _options.add_source(parser)
    parser.set_defaults(taken_as="bits", needs_bits="dendrogram", metric=None)


def run(args: Namespace) -> Figures:
    files = list_files(args)
    check_outputs([file.path for file in files], args.output, NEWICK_ENDS, args.plot)
    _options.settle_gaps(args)
    data, names = read_training_data(files, args, args.output.parent, named=True)
    start = time.perf_counter()
    with progress("merging") as advance:
        options = data.bit_options(args)
        tree = softvq.linkage(
            data.rows, **options, n_threads=args.threads, progress=advance or False
        )
    figures = data.figures() | {
        "dim": data.dim,
        "height": tree[-1, 2],
        "seconds": round(time.perf_counter() - start, 3),
    }
    writers: dict[Path, Writer] = {args.output: lambda f: f.write(to_newick(tree, names).encode())}
    if args.plot:
        writers[args.plot] = figure_writer(plot.dendrogram(tree, names), args.plot)
    write_outputs(writers)
    return figures | {"output": args.output, "plot": args.plot}
