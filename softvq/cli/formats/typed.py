"""Tables whose cells have types: Parquet, JSON Lines and Stata, each as Arrow reads it."""

import contextlib
import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._data import arrow
from softvq._utils.extras import require
from softvq.cli.formats.arrays import MAX_BATCH_BYTES
from softvq.cli.formats.columns import Column, pa, pc
from softvq.cli.formats.input_file import InputFile

_READ_BYTES = 2**16  # So much of a column is read at a time, so that no row group is held whole.
_MIN_BATCH_ROWS = 256
_CONTROL = r"[\x00-\x08\x0e-\x1f\x7f]"  # Text does not hold these characters.

Batch = tuple[list[Column], NDArray[np.int64], bool]


def typed_batches(file: InputFile, kind: str, whole: bool) -> Iterator[Batch]:
    """For each batch: its columns, the line or row number of each row, and whether it is all."""
    if kind == "jsonl":
        table, lines = _read_json_lines(file.content()[:])
        yield _columns(table, {}), lines, True
    elif kind == "stata":
        table = _read_stata(file)
        yield _columns(table, {}), np.arange(len(table)) + 1, True
    else:
        yield from _parquet_batches(file, whole)


def _parquet_batches(file: InputFile, whole: bool) -> Iterator[Batch]:
    parquet = require("pyarrow.parquet", "cli")
    with open(file.path, "rb") as stream:
        stored = parquet.ParquetFile(stream, buffer_size=_READ_BYTES, pre_buffer=False)
        metadata, start = stored.metadata, 0
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = (group.column(j) for group in groups for j in range(group.num_columns))
        n_bytes = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
        step = max(_MIN_BATCH_ROWS, MAX_BATCH_BYTES * metadata.num_rows // max(n_bytes, 1))
        is_all = whole or step >= metadata.num_rows
        ranges = arrow.range_indexes(stored.schema_arrow, metadata.num_rows)
        for batch in [stored.read()] if is_all else stored.iter_batches(step, use_threads=False):
            rows = np.arange(start, start + len(batch))
            indexes = {name: span.start + span.step * rows for name, span in ranges.items()}
            yield _columns(batch, indexes), rows + 1, is_all
            start += len(batch)


def _read_json_lines(content: bytes) -> tuple[Any, NDArray[np.int64]]:
    reader = require("pyarrow.json", "cli")
    texts = {at: text for at, line in enumerate(content.splitlines(), 1) if (text := line.strip())}
    options = reader.ReadOptions(
        block_size=max(2**22, 2 * max(map(len, texts.values()), default=0))
    )
    try:
        table = reader.read_json(pa.BufferReader(content), options)
    except pa.ArrowInvalid:
        _check_json_objects(texts)  # Arrow does not say on which line it failed.
        raise
    if len(table) != len(texts):
        _check_json_objects(texts)
    # Arrow takes text such as 2024-03-01 for a time, and it would not come out as it was typed.
    if times := [field.name for field in table.schema if pa.types.is_timestamp(field.type)]:
        as_text = reader.ParseOptions(explicit_schema=pa.schema(dict.fromkeys(times, pa.string())))
        names = table.column_names
        table = reader.read_json(pa.BufferReader(content), options, as_text).select(names)
    return table, np.array(list(texts), np.int64)


def _check_json_objects(texts: dict[int, bytes]) -> None:
    for line, text in texts.items():
        with contextlib.suppress(ValueError):
            if isinstance(json.loads(text, parse_constant=int), dict):  # `int` refuses a NaN.
                continue
        raise ValueError(
            f"line {line} is not one valid JSON object. softvq reads JSON Lines, with one record a "
            'line and null for a gap, as pandas writes it by to_json(orient="records", lines=True)'
        )


def _read_stata(file: InputFile) -> Any:
    """Labelled values come as their labels, and days as dates."""
    try:
        frame = require("pandas", "cli").read_stata(file.path)
    except (struct.error, StopIteration) as error:
        raise ValueError(f"this is not a whole Stata file ({error})") from None
    for name, cells in frame.items():
        if cells.dtype == "category":  # It may label only some of its numbers.
            frame[name] = cells.cat.rename_categories(str)
        elif cells.dtype.kind == "M" and cells.equals(cells.dt.normalize()):
            frame[name] = cells.dt.date
    return pa.Table.from_pandas(frame, preserve_index=False)


def _columns(table: Any, indexes: dict[str, NDArray[Any]]) -> list[Column]:
    """The table's columns, followed by `indexes` as they would be if pandas had stored them."""
    index_names = [*arrow.index_names(table.schema), *indexes]
    pairs = [
        *zip(table.schema.names, table.columns, strict=True),
        *((name, pa.array(numbers)) for name, numbers in indexes.items()),
    ]
    flat = (part for name, cells in pairs for part in _flattened(name, cells))
    return [
        Column(n, at, cells, is_index=n in index_names) for at, (n, cells) in enumerate(flat, 1)
    ]


def _flattened(name: str, cells: Any) -> Iterator[tuple[str, Any]]:
    """The column in a basic type. A struct with a list in it is split, as that may be the data."""
    cells = arrow.plain(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
    if pa.types.is_struct(cells.type) and "list<" in str(cells.type):
        for field, part in zip(cells.type, cells.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", part)
        return
    if pa.types.is_null(cells.type) or str(cells.type) == "string_view":
        cells = cells.cast(pa.large_string())
    elif arrow.is_binary(cells.type):
        with contextlib.suppress(pa.ArrowInvalid):  # Bytes that spell text are text.
            text = cells.cast(pa.large_binary()).cast(pa.large_string())
            cells = cells if pc.any(pc.match_substring_regex(text, _CONTROL)).as_py() else text
    yield name, cells
