"""Group the rows that lie within a radius of each other, such as near duplicates.

The radius is a distance, not a similarity, and it is included:
  hamming    the number of bits that differ
  tanimoto   1 - similarity: for 0.65 or more, give 0.35
  cosine     1 - cosine: for 0.95 or more, give 0.05
  euclidean  the squared distance

examples:
  softvq group hashes.csv --radius 5 -o groups.csv --plot sizes.png
  softvq group mols.fps --metric tanimoto --radius 0.35 --method butina -o groups.csv
"""

import time
from argparse import ArgumentParser, Namespace

import numpy as np

import softvq
from softvq import plot
from softvq._grouping import checked_radius
from softvq._search.groups import METHODS
from softvq.cli import _named_rows, _options
from softvq.cli._outputs import figure_writer, write_outputs
from softvq.cli._report import Figures, progress


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--radius", type=float, required=True, metavar="R",
        help="the largest distance of a match; see below")  # fmt: skip
    add("--method", choices=METHODS, default="connected",
        help="connected (default) joins chains of matches; with the others, every row matches its "
        "leader, and leaders are chosen by most matches (butina) or in order (leader)")  # fmt: skip
    _options.add_output(parser, "a table of each row's name, group and leader")
    _options.add_plot(parser, "the sizes of the groups")
    _named_rows.add_arguments(parser)


def run(args: Namespace) -> Figures:
    # A wrong radius is refused before the files are read. Euclidean distance allows the most.
    checked_radius(args.radius, args.metric or "euclidean")
    rows, names, options, figures = _named_rows.read(args, "group", args.plot)
    start = time.perf_counter()
    with progress("grouping") as advance:
        labels, leaders = softvq.group_within(
            rows, args.radius, method=args.method, progress=advance, **options
        )
    figures |= {
        "squared_radius" if options["metric"] == "euclidean" else "radius": args.radius,
        "method": args.method,
        "n_groups": len(leaders),
        "n_duplicates": len(labels) - len(leaders),
        "largest_group": np.bincount(labels).max(),
        "seconds": round(time.perf_counter() - start, 3),
    }
    own_leaders = leaders[labels]
    columns = {
        "name": names,
        "group": labels,
        "leader": np.array(names, object)[own_leaders],
        "is_leader": (own_leaders == np.arange(len(labels))).astype(np.int8),  # Names may repeat.
    }
    writers = {args.output: _named_rows.table_writer(args.output, columns)}
    if args.plot:
        writers[args.plot] = figure_writer(plot.group_sizes(labels), args.plot)
    write_outputs(writers)
    return figures | {"output": args.output, "plot": args.plot}
