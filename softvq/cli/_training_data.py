"""All the rows of several files as one Dataset, in bounded memory.

The rows go to a temporary file, converted, as each file or batch is read. A fit can then sample
and pass over all of them, so the order of the files does not matter to the result.
"""

import itertools
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softvq._methods.catalogue import methods_for
from softvq._metrics.catalogue import REAL_METRICS
from softvq._utils.identifiers import names_identifier
from softvq.cli._dataset import Dataset
from softvq.cli._inputs import read_parts
from softvq.cli._report import progress
from softvq.cli._spool import Spool
from softvq.cli.formats.input_file import InputFile

_MAX_SPAN_VALUES = 2**22  # So many are converted in one step.


class _Part(NamedTuple):
    data: Dataset
    names: list[str]
    n_read: int  # rows, the empty ones included


def read_training_data(
    files: Sequence[InputFile], args: Namespace, folder: Path | None = None, named: bool = False
) -> tuple[Dataset, list[str]]:
    """The rows of all files, with gaps in numbers filled, and if `named` a name for each row.

    `folder` is where the temporary file goes.
    """
    parts = _usable_parts(files, args, named)
    head = list(itertools.islice(parts, 2))
    if not head:
        raise ValueError("the files have no records")
    whole = head[0] if len(head) == 1 else _spool(itertools.chain(head, parts), files, folder)
    data, names, n_read = whole
    if n_read > len(data.rows):
        data.notes |= {"n_rows": n_read, "empty_rows": n_read - len(data.rows)}
    if data.bits and args.metric in REAL_METRICS:
        if data.packing or data.picture is not None:
            raise ValueError(
                f"--metric {args.metric} applies to numbers, and {data.path} holds bits"
            )
        data.bits = False
    if not data.bits and args.missing == "ignore":
        data.recipe.fill = _column_means(data.rows).tolist()
        fill_gaps(data, data.recipe.fill)
    return data, names


def suggest_tanimoto(data: Dataset, args: Namespace, methods: Sequence[str]) -> None:
    """Tell of the usual metric for fingerprints, if none was chosen and the methods take it."""
    usable = methods_for(data.metric("tanimoto")) if data.recipe.format == "fps" else None
    if usable and not args.metric and set(methods) <= set(usable):
        warnings.warn(
            "used the Hamming distance, but chemists compare fingerprints by Tanimoto; add "
            "--metric tanimoto for that, or --metric hamming to go without this warning",
            stacklevel=1,
        )


def fill_gaps(data: Dataset, means: Any) -> None:
    """Put its column's mean in each gap of a set of numbers."""
    gaps = sum(int(np.isnan(data.rows[span]).sum()) for span in _spans(data.rows))
    if not gaps:
        return
    data.notes["gaps_filled"] = gaps
    if isinstance(data.rows, Spool):
        data.rows.fill = means
    else:
        data.rows = np.where(np.isnan(data.rows), np.array(means, data.rows.dtype), data.rows)


def _spans(rows: NDArray[Any]) -> list[slice]:
    step = _MAX_SPAN_VALUES // rows[0].size + 1
    return [slice(at, at + step) for at in range(0, len(rows), step)]


def _column_means(rows: NDArray[Any]) -> NDArray[np.float64]:
    sums = sum(np.nansum(rows[span], axis=0, dtype=np.float64) for span in _spans(rows))
    counts = sum((~np.isnan(rows[span])).sum(axis=0) for span in _spans(rows))
    return np.asarray(sums / np.maximum(counts, 1))


def _usable_parts(files: Sequence[InputFile], args: Namespace, named: bool) -> Iterator[_Part]:
    """The parts without their empty rows, which teach nothing."""
    namer = None
    if named and args.id and not args.transpose:
        args = Namespace(**vars(args) | {"keep": [*args.keep, args.id]})
    for data in read_parts(files, args):
        namer = namer or (_Namer(data, args, len(files) > 1) if named else None)
        names, n_read = namer.names(data) if namer else [], len(data.rows)
        if args.metric == "cosine" and not data.packing:
            data.check_directions()
        if len(empty := data.empty_rows()):
            problem = data.describe(empty, "all gaps")
            if not args.skip_empty:
                raise ValueError(f"{problem}; add --skip-empty to leave such rows out")
            warnings.warn(f"{problem}; such rows were left out", stacklevel=1)
            data.rows = np.delete(data.rows, empty, axis=0)
            names = names and np.delete(np.array(names, object), empty).tolist()
        if len(data.rows):
            yield _Part(data, names, n_read)


def _spool(parts: Iterable[_Part], files: Sequence[InputFile], folder: Path | None) -> _Part:
    """The first part, with the rows of all in place of its own."""
    whole, all_names, all_read = None, [], 0
    place = {file.path: at for at, file in enumerate(files)}
    with progress("reading") as advance:
        for part, names, n_read in parts:
            whole = whole or replace(part, rows=Spool(folder, part.rows), beside={}, picture=None)
            if part.packing.get("bitorder") != whole.packing.get("bitorder") or (
                part.packing and part.rows.dtype != whole.rows.dtype
            ):
                raise ValueError(f"{part.path}: its bits are not packed as those of {whole.path}")
            for span in _spans(part.rows):
                whole.rows.append(part.rows[span].reshape(-1, *whole.rows.shape[1:]))
            all_names += names
            all_read += n_read
            if advance:
                advance(place[part.path], len(files))
    assert whole is not None
    whole.rows.columns = None if whole.packing else whole.names
    whole.notes = whole.notes | {"files": len(files), "picture": None}
    return _Part(whole, all_names, all_read)


class _Namer:
    """Names rows by the column of --id, or else by the best one there is, or else by number."""

    def __init__(self, first: Dataset, args: Namespace, several: bool) -> None:
        self._several = several
        by_name = {name.lower(): name for name in first.beside}
        if args.id and args.id.lower() not in by_name:
            others = ", ".join(first.beside) or "there is none"
            raise ValueError(f"--id must name a column that is not data: {others}")
        self._column = by_name[args.id.lower()] if args.id else _best_identifier(first)

    def names(self, data: Dataset) -> list[str]:
        if self._column:
            by_name = {name.lower(): cells for name, cells in data.beside.items()}
            if self._column.lower() not in by_name:
                raise ValueError(
                    f"{data.path} lacks the column {self._column!r} that names the rows"
                )
            return _texts(by_name[self._column.lower()])
        prefix = f"{data.path}:" if self._several else ""
        return [f"{prefix}{data.first_row + row + 1}" for row in range(len(data.rows))]


def _best_identifier(data: Dataset) -> str | None:
    """Of the columns in which most cells differ: one named like an identifier, or the first."""
    distinct = {name: len(set(_texts(data.beside[name]))) for name in data.identifiers}
    usable = [name for name in distinct if 2 * distinct[name] > len(data.rows)]
    return max(usable, key=lambda name: (distinct[name], names_identifier(name)), default=None)


def _texts(cells: Any) -> list[str]:
    values = cells if isinstance(cells, list) else cells.to_pylist()
    return ["" if v is None else v.hex() if isinstance(v, bytes) else str(v) for v in values]
