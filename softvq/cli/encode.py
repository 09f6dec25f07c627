"""Give each vector in a file the index of its nearest codevector.

examples:
  softvq encode book.npz markers.csv -o labels.csv
  softvq encode book.npz embeddings/ -o labels.parquet --distance
  softvq encode book.npz photo.png -o photo.npy
"""

import time
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq.cli import _blocks, _options
from softvq.cli._dataset import Dataset, Template, allows_gaps
from softvq.cli._inputs import list_files, read_book, read_parts
from softvq.cli._outputs import TABLE_ENDS, check_outputs, write_outputs
from softvq.cli._report import Figures, progress
from softvq.cli._training_data import describe_empty, fill_gaps
from softvq.cli.formats import format_by_name
from softvq.cli.formats.codes import NO_LABEL, Codes, write_codes

_CHUNK_BYTES = 2**23


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("book", type=Path, metavar="CODEBOOK")
    _options.add_data(parser)
    _options.add_output(parser, "the indices: .npy, or a table that also names each row")
    add("--distance", action="store_true", help="add each row's distance from its codevector")
    _options.add_work(parser, seeded=False)
    _options.add_vectors(parser)
    _options.add_columns(parser, keep="write it beside the labels; it is not data", choice=True)
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    files = list_files(args.data)
    check_outputs([args.book, *files], args.output, [".npy", *TABLE_ENDS])
    to_table = format_by_name(args.output) != "npy"
    if args.distance and not to_table:
        raise ValueError("--distance needs a table to write to, such as labels.csv")
    book = read_book(args.book)
    template = Template.of_codebook(book)
    args.taken_as = "bits" if template.bits else "numbers"

    start, found, beside = time.perf_counter(), [], []
    figures: Figures = {}
    for path, rows_before, data in read_parts(files, args, template):
        if data.picture is not None and len(files) > 1:
            raise ValueError("encode takes one picture at a time")
        gaps = allows_gaps(args, template)
        if gaps and not data.bits:
            fill_gaps(data, template.recipe.get("fill", book.vectors.mean(axis=0)))
        if book.metric == "cosine":
            data.check_directions(path, rows_before)
        if len(empty := data.empty_rows()):
            problem = describe_empty(path, rows_before + empty)
            if not to_table:
                raise ValueError(f"{problem}; write a table, where such rows get an empty label")
            warnings.warn(f"{problem}; such rows have an empty label", stacklevel=1)
            data.rows = np.array(data.rows)
            data.rows[empty] = 0
        distances, labels = _nearest(_in_form_of(data, book, gaps), data, path, rows_before, args)
        distances[empty], labels[empty] = 0, NO_LABEL
        found.append((distances, labels))
        if to_table:
            beside.append(_row_labels(data, path if len(files) > 1 else None, rows_before))
        filled = figures.get("gaps_filled", 0) + data.notes.get("gaps_filled", 0)
        figures = data.figures() | ({"gaps_filled": filled} if filled else {})
    if not found:
        raise ValueError("the files have no records")
    distances, labels = map(np.concatenate, zip(*found, strict=True))
    total, given = distances.sum(dtype=np.float64), labels[labels != NO_LABEL]
    figures |= {
        "n_rows": len(labels),
        "metric": book.metric,
        "n_clusters": len(book),
        "distortion": data.metric(book.metric).distortion(total / max(len(given), 1)),
        "inertia": total,
        "rate": book.rate,
        "cell_sizes": np.bincount(given, minlength=len(book)),
        "seconds": round(time.perf_counter() - start, 3),
    }
    if data.picture is not None:
        codes, _, quality = _blocks.code(data, book, labels)
        codes.labels = labels.astype(np.min_scalar_type(len(book) - 1))
        figures |= quality
    else:
        codes = Codes(labels, _joined(beside) if to_table else {})
    representatives = template.recipe.get("representatives")
    if args.distance or representatives or book.metric != data.metric(None).name:
        codes.details["distance"] = np.sqrt(distances) if book.metric == "euclidean" else distances
    if representatives and to_table:
        codes.details["representative"] = np.array(representatives, object)[labels]
    write_outputs({args.output: lambda file: write_codes(file, args.output, codes)})
    return figures | {"output": args.output}


def _nearest(
    book: Any, data: Dataset, path: Path, rows_before: int, args: Namespace
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's distance from its nearest codevector, and that one's index."""
    count, found = len(data.rows), []
    step = _CHUNK_BYTES // data.rows[:1].nbytes + 1
    with progress(f"encoding {path.name}") as advance:
        for at in range(0, count, step):
            try:
                found.append(book.encode_measured(data.rows[at : at + step], args.threads))
            except ValueError as error:
                first = rows_before + at
                offset = f", counting rows from row {first:,}" if first else ""
                raise ValueError(f"{path}{offset}: {error}") from None
            if advance:
                advance(min(at + step, count), count)
    labels, distances = map(np.concatenate, zip(*found, strict=True))
    return distances, labels.astype(np.int64)


def _in_form_of(data: Dataset, book: Any, gaps: bool) -> Any:
    """The same codevectors, packed or not as the data are."""
    if not data.bits:
        return book
    if not data.packing:
        missing = "ignore" if gaps else "error"
        return book.for_rows_like(data.rows[:1], packed=False, missing=missing)
    word, order = data.rows.dtype, data.packing["bitorder"]
    if book.packed and order == book.bitorder and word.itemsize == book.decode([0]).itemsize:
        return book  # It refuses bytes of the other sign, which may be offset by 128.
    return book.for_rows_like(data.rows[:1], **data.packing, missing="error")


def _row_labels(data: Dataset, path: Path | None, rows_before: int) -> dict[str, Any]:
    """The columns that tell the rows apart in the output; `path` is given if there are several."""
    columns = data.beside or {"row": np.arange(len(data.rows)) + rows_before + 1}
    if path is None:
        return columns
    return {"softvq_file" if "file" in columns else "file": [str(path)] * len(data.rows), **columns}


def _joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
    from softvq.cli.formats.export import join_columns

    return parts[0] if len(parts) == 1 else join_columns(parts)
