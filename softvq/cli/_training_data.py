"""All the rows of several files as one Dataset, in bounded memory.

The rows go to a temporary file, converted, as each file or batch is read. A fit can then sample
and pass over all of them, so the order of the files does not matter to the result.
"""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._data.arrow import UNNAMED_INDEX
from softvq._methods.catalogue import methods_for
from softvq._metrics.catalogue import REAL_METRICS
from softvq._utils.identifiers import names_identifier
from softvq.cli._dataset import Dataset, spans
from softvq.cli._inputs import read_parts
from softvq.cli._report import progress
from softvq.cli._spool import Spool
from softvq.cli.formats.input_file import InputFile


def read_training_data(
    files: Sequence[InputFile], args: Namespace, folder: Path | None = None, named: bool = False
) -> tuple[Dataset, list[str]]:
    """The rows of all files, with gaps in numbers filled, and if `named` a name for each row.

    `folder` is where the temporary file goes.
    """
    if named and args.id and not args.transpose:
        args = Namespace(**vars(args) | {"keep": [*args.keep, args.id]})
    data, names, name_column, n_empty = None, [], None, 0
    place = {file.path: at for at, file in enumerate(files)}
    with progress("reading") as advance:
        for at, part in enumerate(read_parts(files, args)):
            if named and at == 0:
                name_column = args.id or _best_identifier(part)
            part_names = _row_names(part, name_column, len(files) > 1) if named else []
            if args.metric == "cosine" and not part.packing:
                part.check_directions()
            empty = _remove_empty_rows(part, args.skip_empty)
            names += [name for row, name in enumerate(part_names) if row not in empty]
            n_empty += len(empty)
            if not len(part.rows):
                continue
            if data is None:
                data = part
            else:
                _append(data, part, folder)
                data.notes |= {"files": len(files), "picture": None}
            if advance:
                advance(place[part.path], len(files))
    if data is None:
        raise ValueError("the files have no records")
    if n_empty:
        data.notes |= {"n_rows": len(data.rows) + n_empty, "empty_rows": n_empty}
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
    gaps = sum(int(np.isnan(data.rows[span]).sum()) for span in spans(data.rows))
    if not gaps:
        return
    data.notes["gaps_filled"] = gaps
    if isinstance(data.rows, Spool):
        data.rows.fill = means
    else:
        data.rows = np.where(np.isnan(data.rows), np.array(means, data.rows.dtype), data.rows)


def _column_means(rows: NDArray[Any]) -> NDArray[np.float64]:
    sums = sum(np.nansum(rows[span], axis=0, dtype=np.float64) for span in spans(rows))
    counts = sum((~np.isnan(rows[span])).sum(axis=0) for span in spans(rows))
    return np.asarray(sums / np.maximum(counts, 1))


def _remove_empty_rows(data: Dataset, allowed: bool) -> set[int]:
    """Take out the rows of only gaps, which teach nothing, and say which they were."""
    if len(empty := data.empty_rows()):
        problem = data.describe(empty, "all gaps")
        if not allowed:
            raise ValueError(f"{problem}; add --skip-empty to leave such rows out")
        warnings.warn(f"{problem}; such rows were left out", stacklevel=1)
        data.rows = np.delete(data.rows, empty, axis=0)
    return set(empty.tolist())


def _append(data: Dataset, part: Dataset, folder: Path | None) -> None:
    """Add the part's rows to the data's, in a temporary file whose type holds them all."""
    if part.packing.get("bitorder") != data.packing.get("bitorder") or (
        part.packing and part.rows.dtype.name != data.rows.dtype.name
    ):
        raise ValueError(f"{part.path}: its bits are not packed as those of {data.path}")
    pending, dtype = [part.rows], np.result_type(data.rows.dtype, part.rows.dtype)
    if not isinstance(data.rows, Spool) or dtype != data.rows.dtype:
        pending.insert(0, data.rows)
        data.rows, data.beside, data.picture = Spool(folder, data.rows.shape[1:], dtype), {}, None
        data.rows.columns = None if data.packing else data.names
    for rows in pending:
        for span in spans(rows):
            data.rows.append(rows[span])


def _row_names(data: Dataset, column: str | None, with_path: bool) -> list[str]:
    """The cells of this column or, without one, the numbers of the rows in their file."""
    if not column:
        prefix = f"{data.path}:" if with_path else ""
        return [f"{prefix}{data.first_row + row + 1}" for row in range(len(data.rows))]
    by_name = {name.lower(): cells for name, cells in data.beside.items()}
    if column.lower() not in by_name:
        raise ValueError(
            f"{data.path} has no column {column!r} to name its rows; --id must name a column that "
            f"is not data: {', '.join(data.beside) or 'there is none'}"
        )
    return _texts(by_name[column.lower()])


def _best_identifier(data: Dataset) -> str | None:
    """The column with the most distinct cells, if most differ. pandas' row numbers come last."""
    distinct = {name: len(set(_texts(data.beside[name]))) for name in data.identifiers}
    usable = [name for name in distinct if 2 * distinct[name] > len(data.rows)]
    if UNNAMED_INDEX in usable and str(data.beside[UNNAMED_INDEX].type) == "int64":
        distinct[UNNAMED_INDEX] = 0
    return max(usable, key=lambda name: (distinct[name], names_identifier(name)), default=None)


def _texts(cells: Any) -> list[str]:
    values = cells if isinstance(cells, list) else cells.to_pylist()
    return ["" if v is None else v.hex() if isinstance(v, bytes) else str(v) for v in values]
