"""From input files to Datasets; with a codebook, to ones that it can encode."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import softvq
from softvq.cli._blocks import cut
from softvq.cli._dataset import Dataset, Template, from_hex
from softvq.cli._options import input_files, naming_errors
from softvq.cli._values import Grid, interpret
from softvq.cli.formats import HEXES, TABLES
from softvq.cli.formats.arrays import BENCHMARK_DTYPES, read_arrays
from softvq.cli.formats.folders import files_in
from softvq.cli.formats.hexes import read_hexes
from softvq.cli.formats.input_file import InputFile
from softvq.cli.formats.pictures import read_picture


def read_book(path: Path) -> Any:
    book = softvq.load(path)
    return book.as_codebook() if isinstance(book, softvq.VocabularyTree) else book


def list_files(args: Namespace) -> list[InputFile]:
    """The files of DATA, with each folder replaced by those in and below it."""
    found: list[tuple[Path, dict[str, str | None] | None]] = []
    for path in args.data:
        found += files_in(path) if path.is_dir() else [(path, None)]
    return input_files(found, args)


def read_parts(
    files: Sequence[InputFile], args: Namespace, template: Template | None = None
) -> Iterator[Dataset]:
    """Each file's rows, a large file's in batches; all match the template, or else the first."""
    kinds = []
    for file in files:  # A stray file of a large folder shows now, and not after hours.
        with naming_errors(file.path):
            kinds.append(file.find_format())
    for file, kind in zip(files, kinds, strict=True):
        if template:
            na, zero = tuple(template.recipe.na), tuple(template.recipe.zero)
            file = replace(file, na=file.na or na, zero=file.zero or zero)
        with naming_errors(file.path):
            n_read = 0
            _check_options(file, kind, args)
            for read in _readers(file, kind, args, template):
                data = read(template)
                data.path, data.first_row, n_read = file.path, n_read, n_read + len(data.rows)
                data.recipe = replace(data.recipe, format=kind, na=file.na, zero=file.zero)
                _check_kind(data, args, template)
                if template:
                    _check_match(data, args, template)
                template = template or Template.of_dataset(data, args)
                yield data


def _readers(
    file: InputFile, kind: str, args: Namespace, template: Template | None
) -> Iterator[Callable[[Template | None], Dataset]]:
    """For each batch of the file, the function that makes a Dataset of it, given the template."""
    whole = args.transpose or bool(template and template.recipe.transposed)
    if kind == "picture":
        yield partial(cut, read_picture(file.path), args.block, args.btc, args.taken_as)
    elif kind in HEXES:
        yield partial(_from_hexes, file, kind == "fps", args)
    elif kind in TABLES:
        # Imported here because arrays and hashes need no extra.
        from softvq.cli._from_table import from_table
        from softvq.cli.formats.tables import read_batches

        names = template.table_columns if template and template.recipe.header else []
        yield from (partial(from_table, table, args) for table in read_batches(file, names, whole))
    else:
        for first_row, array in read_arrays(file, kind, whole):
            yield partial(_from_array, array, first_row, file, kind, args)


def _check_options(file: InputFile, kind: str, args: Namespace) -> None:
    if kind != "picture" and (args.block or args.btc):
        raise ValueError("--block and --btc apply to pictures only")
    if kind not in TABLES and args.columns:
        raise ValueError("--columns applies to tables only")
    if kind not in TABLES + HEXES and file.drop_lines:
        raise ValueError("--drop-lines applies to tables and text only")
    if args.transpose and (args.packed or kind in ("picture", *HEXES)):
        raise ValueError("--transpose applies to tables and arrays that are not packed")


def _check_kind(data: Dataset, args: Namespace, template: Template | None) -> None:
    if (args.n_bits or args.bitorder) and not (data.packing or template):
        raise ValueError("--n-bits and --bitorder go with --packed")
    if args.dtype and not data.recipe.dtype:
        raise ValueError("--dtype applies only to a table's column of bytes or hex")
    if data.bits and args.taken_as == "numbers":
        raise ValueError("it holds bits, where the method or the codebook needs numbers")


def _check_match(data: Dataset, args: Namespace, template: Template) -> None:
    owner, theirs, ours = template.owner, template.recipe, data.recipe
    if data.dim != template.dim:
        turn = "; if its columns are the vectors, add --transpose" * theirs.transposed
        raise ValueError(f"its rows have {data.dim:,} components, {owner}'s {template.dim:,}{turn}")
    if template.bits and not data.bits:
        raise ValueError(f"it holds numbers where {owner} holds only bits; add --as numbers")
    if theirs.type and ours.type and theirs.type != ours.type:
        raise ValueError(
            f"its fingerprints are of type {ours.type!r} and {owner}'s of type "
            f"{theirs.type!r}; make them in the same way"
        )
    if not (data.packing and template.packing):
        return
    order = data.packing["bitorder"]
    if theirs.format == "fps" and ours.format != "fps":
        if not args.bitorder:
            raise ValueError(
                f"{owner} is from an FPS file, and these packed rows do not give their bit order; "
                "add --bitorder big if numpy.packbits made them, or --bitorder little if they "
                "hold the bytes of FPS"
            )
    elif order != template.bitorder:
        raise ValueError(
            f"its bit order is {order} and {owner}'s is {template.bitorder}; train on "
            f"data of the same format, or with --bitorder {order} if it holds the same bytes"
        )


def _from_hexes(file: InputFile, fps: bool, args: Namespace, template: Template | None) -> Dataset:
    hexes = read_hexes(file, fps, args.n_bits or (template.recipe.n_bits if template else None))
    data = from_hex(hexes.packed, hexes.n_bits, args, template)
    data.packing |= {"bitorder": "little"} if fps else {}
    data.recipe.type = hexes.type
    if hexes.ids:
        data.beside, data.identifiers = {"id": hexes.ids}, ["id"]
    return data


def _from_array(
    stored: NDArray[Any],
    first_row: int,
    file: InputFile,
    kind: str,
    args: Namespace,
    template: Template | None,
) -> Dataset:
    # A flat array is one vector where vectors are expected, unless it holds hashes, one a word.
    is_packed = args.packed or bool(template and template.packing)
    are_words = stored.dtype == np.uint64 or (
        is_packed and stored.dtype.itemsize > 1 and stored.dtype.kind in "iu"
    )
    expects_vectors = template.rows.size > 1 if template else file.among_others
    if stored.ndim == 1 and expects_vectors and not (are_words or args.transpose):
        stored = stored[None]
    values = stored.reshape(len(stored), -1)
    values = values if args.packed else file.recode(values)
    says_numbers = kind in BENCHMARK_DTYPES
    grid = Grid(
        values,
        place=lambda row, column: f"row {first_row + row}, column {column} (from 0)",
        typed=lambda row, column: str(values[row, column]),
        may_be_packed=values.dtype in (np.uint8, np.int8, np.uint64) and not says_numbers,
    )
    data = interpret(grid, args, template)
    if args.transpose:
        data.rows, data.recipe.transposed = data.rows.T, True
    elif stored.ndim == 1 and not data.bits:
        data.rows = data.rows[:, 0]
    return data
