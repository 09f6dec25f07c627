"""The `softvq` command.

Each command is a module. Its docstring is its help, `add_arguments` declares its options, and
`run` does the work and returns the figures to print.
"""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import softvq
from softvq.cli._report import one_line, show

COMMANDS = (
    "demo", "info", "train", "encode", "decode", "compare", "dendrogram",
    "group", "pick", "anonymize",
)  # fmt: skip


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"softvq: error: {one_line(message)} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="softvq",
        description=softvq.__doc__,
        epilog="Start with: softvq demo. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"softvq {softvq.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the figures as JSON")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        args = _parser().parse_args(argv)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            figures = args.run(args)
        for message in dict.fromkeys(one_line(warning.message) for warning in caught):
            print(f"softvq: warning: {message}", file=sys.stderr)
        show(figures, args.json)
    except KeyboardInterrupt:
        print("softvq: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader has gone; keep Python's last flush quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print(f"softvq: error: {one_line(error)}", file=sys.stderr)
        return 1
    return 0
