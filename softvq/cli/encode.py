"""Give each vector in a file the index of its nearest codevector, or its code.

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

from softvq._codebooks.flat import FlatCodebook
from softvq.cli import _blocks, _options
from softvq.cli._dataset import Dataset, Template, code_shape, plain_codes, size_figures, size_of
from softvq.cli._inputs import list_files, read_book, read_parts
from softvq.cli._outputs import TABLE_ENDS, check_outputs, write_outputs
from softvq.cli._report import Figures, progress
from softvq.cli._training_data import fill_gaps
from softvq.cli.formats import format_by_name
from softvq.cli.formats.codes import NO_LABEL, Codes, has_label, write_codes

_CHUNK_BYTES = 2**23


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("book", type=Path, metavar="CODEBOOK")
    _options.add_data(parser)
    _options.add_output(parser, "the indices: .npy, or a table that also names each row")
    add("--distance", action="store_true", help="add each row's distance from its codevector")
    _options.add_cap(parser, "give no label to more than N rows, at a low total distance")
    _options.add_work(parser, seeded=False)
    _options.add_vectors(parser)
    _options.add_columns(parser, keep="write it beside the labels; it is not data", choice=True)
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    files = list_files(args)
    check_outputs([args.book, *(file.path for file in files)], args.output, [".npy", *TABLE_ENDS])
    to_table = format_by_name(args.output) != "npy"
    if args.distance and not to_table:
        raise ValueError("--distance needs a table to write to, such as labels.csv")
    book = read_book(args.book)
    if args.max_cell_size and not isinstance(book, FlatCodebook):
        raise ValueError("--max-cell-size is for one label a row, not for a code of several")
    template = Template.of_codebook(book)
    args.taken_as, args.needs_bits = "bits" if template.bits else "numbers", "the codebook"
    gapless = "the Jaccard metric" if book.metric == "jaccard" else None
    _options.settle_gaps(
        args, "a tree" if hasattr(book, "shape") else gapless, template.allows_gaps
    )

    start, found, beside, held = time.perf_counter(), [], [], []
    figures: Figures = {}
    for data in read_parts(files, args, template):
        if data.picture is not None and len(files) > 1:
            raise ValueError("encode takes one picture at a time")
        if args.missing == "ignore" and not data.bits:
            fill = template.recipe.fill or book.decode(plain_codes(book, size_of(book))).mean(0)
            fill_gaps(data, fill)
        if book.metric == "cosine":
            data.check_directions()
        if len(empty := data.empty_rows()):
            problem = data.describe(empty, "all gaps")
            if not to_table:
                raise ValueError(f"{problem}; write a table, where such rows get an empty label")
            warnings.warn(f"{problem}; such rows have an empty label", stacklevel=1)
            data.rows = np.array(data.rows)
            data.rows[empty] = 0
        reader = _in_form_of(data, book, args.missing)
        # Under a cap too, this refuses bad rows while it is known which file they are from.
        distances, labels = _nearest(reader, data, args)
        if len(empty):
            distances[empty], labels[empty] = 0, NO_LABEL
        found.append((distances, labels))
        if args.max_cell_size:
            held.append((reader, data.rows[has_label(labels)]))
        if to_table:
            beside.append(_row_labels(data, len(files) > 1))
        filled = figures.get("gaps_filled", 0) + data.notes.get("gaps_filled", 0)
        figures = data.figures() | ({"gaps_filled": filled} if filled else {})
    if not found:
        raise ValueError("the files have no records")
    distances, labels = map(np.concatenate, zip(*found, strict=True))
    if args.max_cell_size:
        given = has_label(labels)
        labels[given], distances[given] = _capped(held, args)
    elif cap := template.recipe.max_cell_size:
        _warn_past_cap(labels, cap)
    total, given = distances.sum(dtype=np.float64), labels[has_label(labels)]
    figures |= {
        "n_rows": len(labels),
        "metric": book.metric,
        **size_figures(book),
        "distortion": data.metric(book.metric).distortion(total / max(len(given), 1)),
        "inertia": total,
        "rate": book.rate,
        **({} if code_shape(book) else {"cell_sizes": np.bincount(given, minlength=len(book))}),
        "seconds": round(time.perf_counter() - start, 3),
    }
    if data.picture is not None:
        codes, _, quality = _blocks.code(data, book, labels)
        codes.labels = labels.astype(np.min_scalar_type(size_of(book) - 1))
        figures |= quality
    else:
        codes = Codes(labels, _joined(beside) if to_table else {})
    representatives = template.recipe.representatives
    if args.distance or representatives or book.metric != data.metric(None).name:
        codes.details["distance"] = np.sqrt(distances) if book.metric == "euclidean" else distances
    if representatives and to_table:
        codes.details["representative"] = np.array(representatives, object)[labels]
    write_outputs({args.output: lambda file: write_codes(file, args.output, codes)})
    return figures | {"output": args.output}


def _nearest(book: Any, data: Dataset, args: Namespace) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's distance from its nearest codevector, and that one's index."""
    count, found = len(data.rows), []
    step = _CHUNK_BYTES // data.rows[:1].nbytes + 1
    with progress(f"encoding {data.path.name}") as advance:
        for at in range(0, count, step):
            try:
                found.append(book.encode_measured(data.rows[at : at + step], args.threads))
            except ValueError as error:
                first = data.first_row + at
                offset = f", counting rows from row {first:,}" if first else ""
                raise ValueError(f"{data.path}{offset}: {error}") from None
            if advance:
                advance(min(at + step, count), count)
    labels, distances = map(np.concatenate, zip(*found, strict=True))
    return distances, labels if code_shape(book) else labels.astype(np.int64)


def _capped(held: list[tuple[Any, Any]], args: Namespace) -> tuple[NDArray[Any], NDArray[Any]]:
    """The labels and distances under the cap, for each part's rows and the codebook in its form."""
    if len({(getattr(book, "packed", False), rows.shape[1:]) for book, rows in held}) > 1:
        raise ValueError("with --max-cell-size, all files must hold their bits in the same way")
    book = max(held, key=lambda part: part[1].dtype.kind == "f")[0]  # Only floats have gaps.
    with progress("assigning") as advance:
        rows = np.concatenate([rows for _, rows in held])
        return book.assign_measured(rows, args.max_cell_size, args.threads, advance)


def _warn_past_cap(labels: NDArray[Any], cap: int) -> None:
    if (largest := np.bincount(labels[has_label(labels)]).max(initial=0)) > cap:
        warnings.warn(
            f"each row got its nearest codevector, so a cell has {largest:,} rows, though the "
            f"codebook was trained for {cap:,}; add --max-cell-size N to keep to a cap",
            stacklevel=1,
        )


def _in_form_of(data: Dataset, book: Any, missing: str) -> Any:
    """The same codevectors, packed or not as the data are."""
    if not data.bits:
        return book
    if not data.packing:
        return book.for_rows_like(data.rows[:1], packed=False, missing=missing)
    word, order = data.rows.dtype, data.packing["bitorder"]
    if book.packed and order == book.bitorder and word.itemsize == book.decode([0]).itemsize:
        return book  # It refuses bytes of the other sign, which may be offset by 128.
    return book.for_rows_like(data.rows, **data.packing, missing="error")


def _row_labels(data: Dataset, several: bool) -> dict[str, Any]:
    """The columns that tell the rows apart in the output, and their file if there are `several`."""
    columns = data.beside or {"row": np.arange(len(data.rows)) + data.first_row + 1}
    if not several:
        return columns
    return {
        "softvq_file" if "file" in columns else "file": [str(data.path)] * len(data.rows),
        **columns,
    }


def _joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
    from softvq.cli.formats.export import join_columns

    return parts[0] if len(parts) == 1 else join_columns(parts)
