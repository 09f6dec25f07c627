"""Release a table in which each row equals at least k - 1 others.

Numbers and dates are replaced by the means of groups of similar records. Name each column of
text, identifiers or just two values in --category, --sensitive, --person, --drop or --keep.
Kept columns are not protected.

examples:
  softvq anonymize patients.csv -k 5 --drop name --category sex,region -o release.csv
  softvq anonymize visits.xlsx --person patient_id --sensitive hiv --round -o release.xlsx
"""

import contextlib
import dataclasses
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import softvq
from softvq.cli import _options
from softvq.cli._outputs import TABLE_ENDS, Writer, check_outputs, figure_writer, write_outputs
from softvq.cli._report import Figures, progress
from softvq.privacy import ColumnError, Release, anonymize
from softvq.privacy._grouping import METHODS

if TYPE_CHECKING:
    from softvq.cli._microdata import Microdata

_PLOTTED = (2, 3, 5, 10, 20, 50)
_DIGITS = 12  # significant digits of a written mean
_HARMLESS = 1e-6  # of a column's range: a mean that would move more than this keeps all its digits


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="CSV, TSV, xlsx, Parquet, JSON Lines or Stata")
    _options.add_output(parser, "the release: .csv, .tsv, .xlsx or .parquet")
    add("-k", type=_options.at_least(2), default=5, help="least records in a group (default: 5)")
    known = "text or codes that outsiders may know: publish in their own values, protected"
    add("--category", action="append", default=[], metavar="COL", help=known)
    secret = "what outsiders must not learn: publish unchanged, with mixed values in each group"
    add("--sensitive", action="append", default=[], metavar="COL", help=secret)
    add("--person", metavar="COL", help="whose each row is: k counts people, and COL is left out")
    share = "the most that one person may make up of a mean; 1 for no limit (default: 0.85)"
    add("--dominance", type=float, default=0.85, metavar="SHARE", help=share)
    add("--round", action="store_true", help="give means their own column's decimals")
    add("--dates", choices=("day-first", "month-first"), help="how to read 01/02/2024")
    add("--method", choices=list(METHODS), default="auto", help="(default: auto)")
    add("-m", "--n-clusters", type=_options.at_least(1), metavar="M", help="at most M groups")
    _options.add_work(parser)
    _options.add_plot(parser, "loss against risk for several k")
    _options.add_columns(parser, keep="publish it unchanged and unprotected")
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    from softvq.cli._microdata import read_microdata
    from softvq.cli.formats.export import write_table

    check_outputs([args.table], args.output, TABLE_ENDS, args.plot)
    data = read_microdata(args)
    start = time.perf_counter()
    try:
        release = _release(data, args.k, args)
    except ColumnError as error:
        raise ValueError(f"{args.table}: {data.reworded(error)}") from None
    seconds = round(time.perf_counter() - start, 3)

    report, columns = release.report, dict(release.table.items())
    for name, column in report.columns.items():
        if column.role == "number" and not args.round:
            columns[name] = _shortened(columns[name], data.frame[name])
    writers: dict[Path, Writer] = {args.output: lambda f: write_table(f, args.output, columns)}
    if args.plot:
        reports = {args.k: report}
        for k in sorted(set(_PLOTTED) - {args.k}):
            with contextlib.suppress(ValueError):  # The table does not allow this k.
                reports[k] = _release(data, k, args).report
        writers[args.plot] = figure_writer(softvq.plot.loss_risk(reports, args.k), args.plot)
    write_outputs(writers)

    figures = dataclasses.asdict(report)
    header = "" if data.has_header else "; the table has no header"
    written = ", ".join(map(str, writers))
    return figures | {
        "column_reports": figures["columns"],
        "columns": [n for n, c in report.columns.items() if c.role in ("number", "date")],
        "categories": data.names["categories"],
        "sensitive": data.names["sensitive"],
        "kept": data.names["keep"],
        "dropped": data.names["drop"],
        "n_rows": len(data.frame),
        "header": data.has_header,
        "method": args.method,
        "k": args.k,
        "version": softvq.__version__,
        "settings": {name: value for name, value in vars(args).items() if not callable(value)},
        "seconds": seconds,
        "output": args.output,
        "plot": args.plot,
        "summary": [*report.summary(), "", f"wrote {written}, with k = {args.k}{header}"],
    }


def _release(data: "Microdata", k: int, args: Namespace) -> Release:
    with progress(f"grouping, k = {k}") as advance:
        return anonymize(
            data.frame,
            k,
            args.method,
            args.n_clusters,
            **data.names,
            dominance=args.dominance,
            round=args.round,
            random_state=args.seed,
            n_threads=args.threads,
            progress=advance,
        )


def _shortened(means: Any, originals: Any) -> Any:
    """A Series of means without their last digits, which are a float's noise and not the data's."""
    distinct, places = np.unique(means, return_inverse=True)
    short = np.array([float(f"{mean:.{_DIGITS}g}") for mean in distinct.tolist()])
    allowed = _HARMLESS * float(originals.max()) - _HARMLESS * float(originals.min())
    harmless = np.abs(short - distinct) <= np.maximum(allowed, np.spacing(np.abs(distinct)))
    return means.mask(harmless[places], short[places])
