"""Pick rows that are far apart: the first, and then each time the farthest from all picks (MaxMin).

example:
  softvq pick mols.fps -n 1000 --metric tanimoto -o picks.csv
"""

import time
from argparse import ArgumentParser, Namespace

import numpy as np

import softvq
from softvq.cli import _named_rows, _options
from softvq.cli._outputs import write_outputs
from softvq.cli._report import Figures, progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=_options.at_least(1), required=True, help="rows to pick")
    _options.add_output(parser, "a table of the picks' names, in the order of picking")
    _named_rows.add_arguments(parser)


def run(args: Namespace) -> Figures:
    rows, names, options, figures = _named_rows.read(args, "pick")
    start = time.perf_counter()
    with progress("picking") as advance:
        picks = softvq.pick_diverse(rows, args.n, progress=advance, **options)
    figures |= {"n_picks": len(picks), "seconds": round(time.perf_counter() - start, 3)}
    columns = {"name": [names[row] for row in picks], "pick": np.arange(1, len(picks) + 1)}
    write_outputs({args.output: _named_rows.table_writer(args.output, columns)})
    return figures | {"output": args.output}
