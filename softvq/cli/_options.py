"""Options that several commands share."""

import argparse
import codecs
import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from softvq._methods.config import CENTROID_KINDS
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq.cli.formats import FORMATS
from softvq.cli.formats.input_file import InputFile

_MAX_RANGE = 1000  # The longest range of sizes or lines. Each size is a whole fit.
_DTYPES = ("float16", "float32", "float64", "int8", "uint8", "int16", "int32")


def at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return parse


def numbers(text: str) -> list[int]:
    """Whole numbers from 1 up, in order, from a list with ranges such as 2-10,16."""
    found: set[int] = set()
    for part in text.split(","):
        first, dash, last = part.partition("-")
        span = range(at_least(1)(first), at_least(1)(last if dash else first) + 1)
        if not span or span[_MAX_RANGE:]:
            raise argparse.ArgumentTypeError(
                f"{part!r} is not a range of 1 to {_MAX_RANGE} numbers"
            )
        found.update(span)
    return sorted(found)


def size(text: str) -> tuple[int, int]:
    """Height and width, from WIDTHxHEIGHT or the side of a square."""
    match = re.fullmatch("([1-9][0-9]*)(?:[xX×]([1-9][0-9]*))?", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4 or 8x4")
    return int(match[2] or match[1]), int(match[1])


def _lines(text: str) -> tuple[str, list[int]]:
    """The file, if one is named, and the lines of FILE:7,9-10."""
    name, _, lines = text.rpartition(":")
    return name, numbers(lines)


def _separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1:
        raise argparse.ArgumentTypeError("give one character, or the word tab or space")
    return character


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_output(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=what)


def add_plot(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", type=Path, metavar="FILE", help=f"draw {what} (png, svg, pdf)")


def add_work(parser: argparse.ArgumentParser, seeded: bool = True) -> None:
    add = parser.add_argument
    if seeded:
        add("--seed", type=at_least(0), default=0, help="of the random numbers (default: 0)")
    add("--threads", type=at_least(1), metavar="N", help="(default: the CPUs available)")


def add_data(parser: argparse.ArgumentParser) -> None:
    what = "tables, arrays, hashes, .fps or pictures, or folders of them"
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA", help=what)


def add_id(parser: argparse.ArgumentParser) -> None:
    what = "the column that names the rows (default: the one with most distinct labels)"
    parser.add_argument("--id", metavar="NAME", help=what)


def add_skip_empty(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-empty", action="store_true", help="leave out rows of only gaps")


def add_metric(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    metrics = f"{', '.join(BIT_METRICS)} for bits; {', '.join(REAL_METRICS)} for numbers"
    add("--metric", choices=[*BIT_METRICS, *REAL_METRICS], type=str.lower, metavar="NAME",
        help=f"{metrics} (default: the first of each)")  # fmt: skip
    add("--as", dest="taken_as", choices=("bits", "numbers"), help="(default: by the values)")


def add_cap(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--max-cell-size", type=at_least(1), metavar="N", help=what)


def add_design(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_metric(parser)
    add("--centroids", choices=CENTROID_KINDS, help="for bits (default: soft)")
    add("--effort", type=float, default=1, help="work, as a multiple of the default")
    add_work(parser)
    parser.set_defaults(skip_empty=True)  # A codebook is the same without rows that are all gaps.


def settle_design(args: argparse.Namespace, needs_numbers: bool = False) -> None:
    """Take the data as bits or numbers if an option of `add_design` applies to nothing else."""
    args.said_numbers = args.taken_as == "numbers"
    if needs_numbers or args.dtype:
        args.taken_as = args.taken_as or "numbers"
    for_bits = (
        "--centroids"
        if args.centroids
        else args.metric in BIT_METRICS and f"--metric {args.metric}"
    )
    if for_bits and (args.taken_as == "numbers" or args.metric in REAL_METRICS):
        raise ValueError(f"{for_bits} applies to bits, but other options ask for numbers")
    if args.metric in REAL_METRICS and args.taken_as == "bits":
        raise ValueError(f"--metric {args.metric} applies to numbers, not to bits")
    if for_bits:
        args.taken_as, args.needs_bits = "bits", for_bits
    gapless = "--centroids medoid" if args.centroids == "medoid" else None
    settle_gaps(
        args, f"--metric {args.metric}" if args.metric in ("jaccard", "tanimoto") else gapless
    )


def settle_gaps(
    args: argparse.Namespace,
    gapless: str | None = None,
    known: bool = False,
    otherwise: str = "train without that, and with --missing ignore",
) -> None:
    """Decide `args.missing`: as said, or else by --na, or by whether the codebook has `known` gaps.

    `gapless` names what takes no gaps whatever is said, and `otherwise` is the advice for a gap
    then. Rows of only gaps are no matter for this.
    """
    implied = "ignore" if args.na or known else "error"
    args.missing, args.gapless = "error" if gapless else args.missing or implied, gapless
    args.gap_advice = otherwise


def add_vectors(parser: argparse.ArgumentParser, gaps_and_pictures: bool = True) -> None:
    parser.set_defaults(said_numbers=False, needs_bits="--as bits")
    add = parser.add_argument_group("vectors").add_argument
    add("--packed", action="store_true", help="each row is packed bytes or words")
    add("--n-bits", type=at_least(1), metavar="N", help="bits in a packed row that ends in padding")
    add("--bitorder", choices=("big", "little"), help="within a packed byte (default: big)")
    add("--dtype", choices=_DTYPES, metavar="T",
        help=f"of the numbers in a column of bytes or hex: {', '.join(_DTYPES)}")  # fmt: skip
    add("--transpose", action="store_true", help="each column is a vector, not each row")
    if not gaps_and_pictures:
        parser.set_defaults(missing=None, block=None, btc=False)
        return
    add("--missing", choices=("error", "ignore"),
        help="ignore: skip gaps in bits, and fill gaps in numbers with the mean")  # fmt: skip
    add("--block", type=size, metavar="WxH", help="of a picture (default: 4x4)")
    add("--btc", action="store_true", help="quantize a grey picture's bit planes, not its pixels")


def add_columns(
    parser: argparse.ArgumentParser, keep: str = "it is not data", choice: bool = False
) -> None:
    """`keep` is the help for --keep, and `choice` adds --columns."""
    group = parser.add_argument_group("columns: names, numbers from 1 or ranges, as in age,5-20")
    if choice:
        group.add_argument("--columns", action="append", default=[], metavar="COLS",
                           help="the data are these and no others")  # fmt: skip
    for option, effect in {
        "--keep": keep,
        "--drop": "leave it out",
        "--use": "take it as data, though it looks like an identifier",
    }.items():
        group.add_argument(option, action="append", default=[], metavar="COLS", help=effect)


def add_source(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where the file does not make it plain").add_argument
    add("--format", choices=FORMATS, metavar="F", help=", ".join(FORMATS))
    add("--header", action=argparse.BooleanOptionalAction, help="the table has a row of names")
    add("--skip", type=at_least(0), default=0, metavar="N", help="lines to pass over at the top")
    add("--drop-lines", type=_lines, action="append", default=[], metavar="[FILE:]LINES",
        help="lines that are not records, as in 7,20-22")  # fmt: skip
    add("--keep-lines", "--keep-totals", action="store_true",
        help="lines that look like totals or notes are records")  # fmt: skip
    add("--quotes", action=argparse.BooleanOptionalAction,
        help="a quoted cell may hold whole records, or quotes are ordinary characters")  # fmt: skip
    add("--separator", type=_separator, metavar="C", help="a character, tab or space")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", type=_encoding, default="utf-8", metavar="E", help="(default: utf-8)")
    add("--sheet", "--array", metavar="NAME", help="of a workbook, .npz or HDF5 file with several")
    add("--na", action="append", default=[], metavar="VALUE", help="a value that marks a gap")
    add("--zero", action="append", default=[], metavar="VALUE",
        help="a value that stands for 0; in a column of words, any other word is 1")  # fmt: skip


def input_files(
    found: Sequence[tuple[Path, Mapping[str, str | None] | None]], args: argparse.Namespace
) -> list[InputFile]:
    """These files, each given with its partition, with the options of `add_source`."""
    dropped: dict[Path, set[int]] = {path: set() for path, _ in found}
    for name, lines in args.drop_lines:
        if (path := Path(name) if name or len(found) > 1 else found[0][0]) not in dropped:
            raise ValueError(f"--drop-lines must name one of the files, as in {found[0][0]}:7")
        dropped[path].update(lines)
    plain = ("format", "encoding", "separator", "header", "quotes", "skip", "keep_lines", "sheet")
    options: dict[str, Any] = {name: getattr(args, name) for name in plain} | {
        "decimal": {"point": ".", "comma": ","}.get(args.decimal),
        "na": tuple(value.strip().lower() for value in args.na),
        "zero": tuple(value.strip().lower() for value in args.zero),
        "among_others": len(found) > 1,
    }
    return [InputFile(p, drop_lines=dropped[p], partition=part, **options) for p, part in found]


@contextlib.contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Errors in reading the file get its name."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    try:
        yield
    except (ValueError, SyntaxError, OSError) as error:  # SyntaxError: broken XML or PNG
        if getattr(error, "filename", None):
            raise
        raise ValueError(f"{path}: {error}") from None


@contextlib.contextmanager
def reading(path: Path, args: argparse.Namespace) -> Iterator[InputFile]:
    """A command's only file with the options of `add_source`; errors in the block get its name."""
    [file] = input_files([(path, None)], args)
    with naming_errors(path):
        yield file
