"""What `group` and `pick` share: rows without gaps, a metric between them, and a table of names."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, NamedTuple

from softvq.cli import _options
from softvq.cli._inputs import list_files
from softvq.cli._outputs import TABLE_ENDS, Writer, check_outputs
from softvq.cli._report import Figures
from softvq.cli._training_data import read_training_data, suggest_tanimoto


class NamedRows(NamedTuple):
    rows: Any
    names: list[str]
    options: dict[str, Any]  # The arguments that `group_within` and `pick_diverse` both take.
    figures: Figures


def add_arguments(parser: ArgumentParser) -> None:
    _options.add_data(parser)
    _options.add_metric(parser)
    _options.add_id(parser)
    _options.add_skip_empty(parser)
    _options.add_work(parser, seeded=False)
    _options.add_vectors(parser, gaps_and_pictures=False)
    _options.add_columns(parser, choice=True)
    _options.add_source(parser)
    parser.set_defaults(centroids=None)


def read(args: Namespace, command: str, plot: Path | None = None) -> NamedRows:
    """The rows of all files, once the outputs are known to be writable."""
    files = list_files(args)
    check_outputs([file.path for file in files], args.output, TABLE_ENDS, plot)
    for file in files:
        with _options.naming_errors(file.path):
            if file.find_format() == "picture":  # Its rows would be its blocks of pixels.
                raise ValueError(f"{command} takes hashes or embeddings of pictures, not pictures")
    _options.settle_design(args)
    _options.settle_gaps(args, command, otherwise="remove its row")
    data, names = read_training_data(files, args, args.output.parent, named=True)
    suggest_tanimoto(data, args, [])
    metric = data.metric(args.metric).name
    options = {"metric": metric, "n_threads": args.threads, **data.packing}
    figures = data.figures() | {"dim": data.dim, "metric": metric}
    return NamedRows(data.rows, names, options, figures)


def table_writer(path: Path, columns: dict[str, Any]) -> Writer:
    # Imported here because `softvq --help` needs no extra.
    from softvq.cli.formats.export import write_table

    return lambda file: write_table(file, path, columns)
