"""Turn the indices that encode wrote into codevectors, or into a picture.

examples:
  softvq decode book.npz labels.csv -o vectors.csv
  softvq decode book.npz photo.npy -o restored.png
"""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from softvq._utils.progress import Progress
from softvq.cli import _blocks, _options
from softvq.cli._dataset import Template, code_shape, has_bits, size_figures, size_of
from softvq.cli._inputs import read_book
from softvq.cli._outputs import TABLE_ENDS, check_outputs, write_outputs
from softvq.cli._recipe import Recipe
from softvq.cli._report import Figures, progress
from softvq.cli.formats import FORMATS, format_by_name
from softvq.cli.formats.codes import Codes, read_codes
from softvq.cli.formats.hexes import Hexes, write_hexes
from softvq.cli.formats.pictures import write_picture


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("book", type=Path, metavar="CODEBOOK")
    add("indices", type=Path, metavar="INDICES", help=".npy, or a table with a column 'label'")
    _options.add_output(parser, ".npy, a table, .hex, .fps or a picture")
    add("--size", type=_options.size, metavar="WxH", help="of a picture, if INDICES lacks it")
    add("--block", type=_options.size, metavar="WxH", help="of a picture, if CODEBOOK lacks it")
    _options.add_source(parser)


def run(args: Namespace) -> Figures:
    ends = [".npy", *TABLE_ENDS, ".hex", ".fps", *FORMATS["picture"]]
    check_outputs([args.book, args.indices], args.output, ends)
    book, start = read_book(args.book), time.perf_counter()
    with _options.reading(args.indices, args) as file:
        codes = read_codes(file, code_shape(book))
        if (outside := (codes.labels < 0) | (codes.labels >= size_of(book))).any():
            place = np.unravel_index(np.argmax(outside), outside.shape)
            raise ValueError(
                f"row {place[0] + 1} holds {codes.labels[place]}, "
                f"but the codebook's indices run from 0 to {size_of(book) - 1}"
            )
    figures = {"n_rows": len(codes.labels), **size_figures(book), "rate": book.rate}
    if format_by_name(args.output) == "picture":
        if args.size:
            codes.shape = np.array(args.size)
        if codes.shape is None:
            raise ValueError(f"{args.indices} does not give a picture's size; add --size WxH")
        wide = codes.levels is not None and codes.levels.max() > 255
        depth = 16 if wide else Recipe.of(book).depth or 8
        figures |= _blocks.cost(codes, book, depth)
        with progress("decoding"):
            pixels = _blocks.paint(
                codes, book, _blocks.block_of(Template.of_codebook(book), args.block), depth
            )
            write_outputs({args.output: lambda file: write_picture(file, args.output, pixels)})
    else:
        with progress("decoding") as advance:
            write_outputs(
                {args.output: lambda f: _write_vectors(f, args.output, codes, book, advance)}
            )
    return figures | {"seconds": round(time.perf_counter() - start, 3), "output": args.output}


def _write_vectors(
    file: BinaryIO, path: Path, codes: Codes, book: Any, advance: Progress | None
) -> None:
    kind, recipe = format_by_name(path), Recipe.of(book)
    if kind is None and recipe.format == "hex":
        kind = "hex"
    if kind == "npy":
        np.save(file, book.decode(codes.labels))
    elif kind in ("hex", "fps"):
        if not has_bits(book):
            raise ValueError(f"{path} would hold bits, but the codebook holds numbers")
        order: Any = "little" if kind == "fps" else book.bitorder
        packed = np.packbits(book.bits, axis=1, bitorder=order)[codes.labels]
        names = [name for name in codes.beside if name != "row"]
        names.sort(key=lambda name: name != "id")
        ids = [str(cell) for cell in codes.beside[names[0]].to_pylist()] if names else None
        n_bits = book.dim if kind == "fps" or order == "big" else 8 * packed.shape[1]
        write_hexes(file, Hexes(packed, n_bits, ids, recipe.type), kind == "fps")
    else:
        from softvq.cli.formats.export import write_table

        write_table(file, path, codes.beside | _columns(book, codes.labels), advance)


def _columns(book: Any, labels: NDArray[Any]) -> dict[str, Any]:
    """The codevectors with these labels, in the columns that the training table had."""
    recipe = Recipe.of(book)
    if code_shape(book):  # Each row has a vector of its own.
        vectors, labels = book.decode(labels), np.arange(len(labels))
    else:
        vectors = book.vectors.reshape(len(book), -1)
    if recipe.vector_kind == "hex" and has_bits(book):
        digits = -(-book.dim // 4) if book.bitorder == "big" else None
        texts = [row.tobytes().hex()[:digits] for row in vectors]
    elif recipe.vector_kind == "bit string":
        texts = [(row.astype(np.uint8) + ord("0")).tobytes().decode() for row in vectors]
    else:
        if has_bits(book) and not (book.packed and recipe.columns):
            vectors = book.bits.astype(np.uint8)
        names = book.feature_names or recipe.columns
        names = names or [f"x{j}" for j in range(vectors.shape[1])]
        return {name: vectors[labels, j] for j, name in enumerate(names)}
    return {str(recipe.vector): np.array(texts, object)[labels]}
