"""From input files to Datasets; with a codebook, to ones that it can encode."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import softvq
from softvq.cli._blocks import cut
from softvq.cli._dataset import Dataset, Template, packing_of
from softvq.cli._options import reading
from softvq.cli._values import Grid, interpret
from softvq.cli.formats import TABLES, format_by_name
from softvq.cli.formats.codes import read_array
from softvq.cli.formats.hexes import read_hexes
from softvq.cli.formats.input_file import InputFile
from softvq.cli.formats.pictures import read_picture


def read_book(path: Path) -> Any:
    book = softvq.load(path)
    return book.as_codebook() if isinstance(book, softvq.VocabularyTree) else book


def list_files(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder replaced by the Parquet files in and below it."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = [
            file
            for file in sorted(path.rglob("*"))
            if format_by_name(file) == "parquet"
            and file.is_file()
            # Spark and others keep their logs and unfinished files under such names.
            and not any(part[0] in "._" for part in file.relative_to(path).parts)
        ]
        if not found:
            raise ValueError(f"{path} is not a regular file, nor a folder with Parquet files")
        files += found
    return files


def read_parts(
    files: Sequence[Path], args: Namespace, template: Template | None = None
) -> Iterator[tuple[Path, int, Dataset]]:
    """Each file's rows, a large Parquet file's in batches; all match the template, or the first.

    With each part come its file and the number of that file's rows before it.
    """
    for path in files:
        with reading(path, args) as file:
            if template:
                marks = {key: tuple(template.recipe.get(key, ())) for key in ("na", "zero")}
                file = replace(file, na=file.na or marks["na"], zero=file.zero or marks["zero"])
            kind = file.find_format()
            _check_options(kind, args)
            for batch in _batches(file, kind, args, template, several=len(files) > 1):
                data = _read(file, kind, batch, args, template)
                data.recipe |= {"format": kind, "na": file.na, "zero": file.zero}
                _check_kind(data, args, template)
                if template:
                    _check_match(data, args, template)
                template = template or Template.of_dataset(data, f"the start of {path}", args)
                yield path, batch.first_row if batch else 0, data


def _check_options(kind: str, args: Namespace) -> None:
    if kind != "picture" and (args.block or args.btc):
        raise ValueError("--block and --btc apply to pictures only")
    if kind not in TABLES and args.columns:
        raise ValueError("--columns applies to tables only")
    if args.transpose and (args.packed or kind not in ("npy", *TABLES)):
        raise ValueError("--transpose applies to tables and arrays that are not packed")


def _batches(
    file: InputFile, kind: str, args: Namespace, template: Template | None, several: bool
) -> Iterator[Any]:
    """The file's tables, or one None if it is not a table."""
    if kind not in TABLES:
        return iter([None])
    # Imported here because arrays and hashes need no extra.
    from softvq.cli.formats.parquet import is_empty_parquet
    from softvq.cli.formats.tables import read_batches

    if several and kind == "parquet" and is_empty_parquet(file.path):
        return iter([])
    recipe = template.recipe if template else {}
    names = template.table_columns if template and recipe.get("header", True) else []
    whole = args.transpose or recipe.get("transposed", False)
    return read_batches(file, names, whole)


def _read(
    file: InputFile, kind: str, table: Any, args: Namespace, template: Template | None
) -> Dataset:
    if kind == "picture":
        return cut(read_picture(file.path), args.block, args.btc, args.taken_as, template)
    if kind == "npy":
        return _from_array(file, args, template)
    if kind not in TABLES:
        return _from_hexes(file, kind == "fps", args, template)
    from softvq.cli._from_table import from_table

    return from_table(table, args, template)


def _check_kind(data: Dataset, args: Namespace, template: Template | None) -> None:
    if (args.n_bits or args.bitorder) and not (data.packing or template):
        raise ValueError("--n-bits and --bitorder go with --packed")
    if data.bits and args.taken_as == "numbers":
        raise ValueError("it holds bits, where the method or the codebook needs numbers")


def _check_match(data: Dataset, args: Namespace, template: Template) -> None:
    owner, theirs, ours = template.owner, template.recipe, data.recipe
    if data.dim != template.dim:
        turn = "; if its columns are the vectors, add --transpose" * bool(theirs.get("transposed"))
        raise ValueError(f"its rows have {data.dim:,} components, {owner}'s {template.dim:,}{turn}")
    if template.bits and not data.bits:
        raise ValueError(f"it holds numbers where {owner} holds only bits; add --as numbers")
    if theirs.get("type") and ours.get("type") and theirs["type"] != ours["type"]:
        raise ValueError(
            f"its fingerprints are of type {ours['type']!r} and {owner}'s of type "
            f"{theirs['type']!r}; make them in the same way"
        )
    if not data.packing or template.word is None:
        return
    order = data.packing["bitorder"]
    if theirs.get("format") == "fps" and ours["format"] != "fps":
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
    hexes = read_hexes(file.lines(), fps, file.skip)
    packing = packing_of(args, template) | ({"bitorder": "little"} if fps else {})
    # Bytes do not show where padding begins, but a template of as many bytes does.
    same_bytes = template is not None and template.fits(hexes.packed)
    if not args.n_bits and (not same_bytes or hexes.n_bits % 8):
        packing["n_bits"] = hexes.n_bits
    beside = {"id": hexes.ids} if hexes.ids else {}
    recipe = {"type": hexes.type} if hexes.type else {}
    return Dataset(hexes.packed, True, packing, None, beside, list(beside), recipe=recipe)


def _from_array(file: InputFile, args: Namespace, template: Template | None) -> Dataset:
    stored = read_array(file.path)
    if stored.ndim not in (1, 2) or not stored.size or stored.dtype.kind not in "biuf":
        raise ValueError(
            f"it must hold numbers, one vector a row, not {stored.dtype} of shape {stored.shape}"
        )
    values = stored.reshape(len(stored), -1)
    values = values if args.packed else file.recode(values)
    grid = Grid(
        values,
        place=lambda row, column: f"row {row}, column {column} (from 0)",
        typed=lambda row, column: str(values[row, column]),
        may_be_packed=values.dtype in (np.uint8, np.int8, np.uint64),
    )
    data = interpret(grid, args, template)
    if args.transpose:
        data.rows, data.recipe["transposed"] = data.rows.T, True
    elif stored.ndim == 1 and not data.bits:
        data.rows = data.rows[:, 0]
    return data
