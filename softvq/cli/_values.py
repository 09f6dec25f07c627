"""Whether the chosen values are packed bits, bits or numbers, and which of them do not belong."""

import shlex
from argparse import Namespace
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq.cli._dataset import Dataset, Template, packing_of, spans
from softvq.cli.formats.cells import WORD_FROM

_MAX_SAMPLE_ROWS = 512  # The shared values are found from so many.
_MAX_CODES = 8  # A column of codes, such as genotypes or ratings, has no more distinct values.
_MIN_CODE_SHARE = 0.01  # A value that fills less of the cells is more likely a slip than a code.


@dataclass
class Grid:
    """Values in rows and columns, with the means to point the user to one of them."""

    values: NDArray[Any]
    place: Callable[[int, int], str]  # Where the value at (row, column) is in the file.
    typed: Callable[[int, int], str]  # That value as the file has it.
    only: Callable[[list[int]], str] | None = None  # The option that keeps just these columns.
    asked: Collection[int] = ()  # The columns that the user named as data.
    may_be_packed: bool = False  # Packed bits come in the file's type or layout.

    def holds(self, row: int, column: int) -> str:
        return f"{self.place(row, column)} holds {self.typed(row, column)[:40]!r}"

    def first(self, test: Callable[[NDArray[Any]], NDArray[np.bool_]]) -> tuple[int, int] | None:
        """The row and column of the first value that passes the test."""
        for span in spans(self.values):
            if (found := test(self.values[span])).any():
                row, column = divmod(int(found.argmax()), found.shape[1])
                return span.start + row, column
        return None


def interpret(grid: Grid, args: Namespace, template: Template | None) -> Dataset:
    """The values as packed bits, bits or numbers; `args.taken_as` None goes by the values."""
    packed_like_template = (
        template is not None
        and template.packing
        and grid.values.shape[1] != template.dim
        and not args.transpose
    )
    if args.packed or packed_like_template:
        return Dataset(_as_words(grid, args, template), True, packing_of(args, template))
    return interpret_unpacked(grid, args, template)


def interpret_unpacked(grid: Grid, args: Namespace, template: Template | None) -> Dataset:
    """The values as bits or numbers."""
    data = Dataset(grid.values, args.taken_as != "numbers" and _are_bits(grid, args))
    if grid.values.dtype.kind == "f" and grid.first(np.isnan):
        _check_gaps(grid, data, args, template is None)
    return data


def check_not_rounded_hashes(grid: Grid) -> None:
    """Spreadsheets and pandas turn long integers and bit strings into numbers such as 8.1e+18."""
    if grid.values.shape[1] > 2:  # a hash has at most a score beside it
        return
    huge = np.abs(grid.values[:_MAX_SAMPLE_ROWS]) >= WORD_FROM
    if (2 * huge.sum(axis=0) > len(huge)).any():
        row, column = np.argwhere(huge)[0].tolist()
        raise ValueError(
            f"{grid.holds(row, column)}, which may be a hash or bit string that was rounded; "
            "export such a column as text, or add --as numbers if it holds numbers"
        )


def is_bytes(values: NDArray[Any]) -> bool:
    """Whether these are integers that all fit unsigned bytes, or all fit signed ones."""
    if values.dtype.kind not in "iu":
        return False
    low, high = values.min(), values.max()
    return bool((low >= 0 and high < 256) or (low >= -128 and high < 128))


def _as_words(grid: Grid, args: Namespace, template: Template | None) -> NDArray[Any]:
    """Packed rows. Text and many programs have no type for bytes, so the values tell."""
    values = grid.values
    known = template.rows.dtype if template and template.packing else None
    if template and known and template.fits(values, known.itemsize):
        word = known if values.dtype.itemsize > 1 else values.dtype
    elif values.dtype.kind == "u" or values.dtype.itemsize == 1:
        word = values.dtype
    elif values.dtype.kind == "f" or (
        is_bytes(values) and (args.n_bits or 0) <= 8 * values.shape[1]
    ):
        word = np.dtype(np.int8 if values.min() < 0 else np.uint8)
    else:
        word = values.dtype
    if values.dtype.kind in "iu" and values.dtype.itemsize == word.itemsize:
        return values.view(word) if word != values.dtype.newbyteorder("=") else values
    if word.kind == "b":
        raise ValueError("it holds one bit a value; leave --packed out")
    with np.errstate(invalid="ignore"):
        if bad := grid.first(lambda chunk: chunk.astype(word) != chunk):
            low, high = np.iinfo(word).min, np.iinfo(word).max
            raise ValueError(f"{grid.holds(*bad)}, but packed rows hold {low} to {high}")
    return values.astype(word)


def _are_bits(grid: Grid, args: Namespace) -> bool:
    """Whether the values are bits. Stops at any that is unlike the few that most columns share."""
    values = grid.values
    if values.dtype == bool or not (odd := grid.first(lambda chunk: _outside(chunk, (0, 1)))):
        return True
    must = args.taken_as == "bits"
    if grid.may_be_packed or (values.dtype.kind in "iu" and abs(int(values[odd])) >= WORD_FROM):
        numbers = f"; {_only_bits(args)}" if must else ", or --as numbers if they are numbers"
        raise ValueError(
            f"{grid.holds(*odd)}, which is not a bit; add --packed if the rows are packed bits"
            + numbers
        )
    shared = _shared_values(values)
    if must and shared != [0, 1]:
        raise ValueError(f"{grid.holds(*odd)}, which is not a bit; {_only_bits(args)}")
    if not shared:
        return False
    # With four codes or more they may be small counts, whose next values are rare but no slips.
    while len(shared) > 3 and grid.first(lambda chunk: chunk == 2 * shared[-1] - shared[-2]):
        shared.append(2 * shared[-1] - shared[-2])
        if len(shared) > 2 * _MAX_CODES:
            return False
    counts = np.sum([_outside(values[span], shared).sum(axis=0) for span in spans(values)], axis=0)
    unlike = counts > 0
    # A column of another kind is welcome if the user named it; a stray value never is.
    for j in () if must else grid.asked:
        known = values[:, j][values[:, j] == values[:, j]]
        unlike[j] &= 2 * counts[j] <= len(known) and len(np.unique(known)) <= _MAX_CODES // 2
    if cell := grid.first(lambda chunk: _outside(chunk, shared) & unlike):
        raise ValueError(_unlike_message(grid, cell, shared, unlike, args))
    return False


def _outside(chunk: NDArray[Any], allowed: Collection[float]) -> NDArray[np.bool_]:
    """Where the values are neither gaps nor allowed."""
    outside = chunk == chunk
    for value in allowed:
        outside &= chunk != value
    return outside


def _shared_values(values: NDArray[Any]) -> list[float]:
    """The few values that most columns are coded in, such as 0, 1 and 2; none for measurements."""
    sample = np.sort(values[:: len(values) // _MAX_SAMPLE_ROWS + 1], axis=0)
    width, known = sample.shape[1], sample == sample
    if 2 * _outside(sample, (0, 1)).any(axis=0).sum() < width:
        return [0.0, 1.0]
    is_new = known & np.r_[known[:1], sample[1:] != sample[:-1]]
    is_coded = is_new.sum(axis=0) <= _MAX_CODES
    levels, n_cells = np.unique(sample[known & is_coded], return_counts=True)
    n_columns = np.unique(sample[is_new & is_coded], return_counts=True)[1]
    common = (4 * n_columns > max(width, 8)) & (n_cells >= _MIN_CODE_SHARE * n_cells.sum())
    cells = dict(zip(levels[common].astype(float).tolist(), n_cells[common].tolist(), strict=True))
    if len(shared := list(cells)) < 2 or 2 * sum(cells.values()) <= known.sum():
        return []
    # Codes are evenly spaced. A value that stands apart (9, -999), or a lone negative one beside
    # 0 and 1, is how many programs mark a gap.
    if len(shared) > 2 and shared[0] < 0 <= shared[1]:
        shared = shared[1:]
    steps = np.diff(shared)
    runs = np.split(np.array(shared), np.flatnonzero(steps > 1.5 * steps.min()) + 1)
    return max(runs, key=lambda run: (len(run) > 1, sum(cells[v] for v in run))).tolist()


def _only_bits(args: Namespace) -> str:
    return (
        f"{args.needs_bits} takes only bits. Dosages, counts and other numbers are clustered by "
        "softvq train --as numbers, with the Euclidean or cosine metric"
    )


def _unlike_message(
    grid: Grid,
    cell: tuple[int, int],
    shared: list[float],
    unlike: NDArray[np.bool_],
    args: Namespace,
) -> str:
    kind = "bits" if shared == [0, 1] else ", ".join(f"{value:g}" for value in shared)
    value, fixes = grid.values[cell], []
    # A 2 or a 0.5 among bits is a rare dosage, and never a program's mark for a gap.
    may_mark_gaps = not (0 < value <= 2 or args.gapless)
    if may_mark_gaps and not grid.first(
        lambda chunk: _outside(chunk[:, [cell[1]]], [*shared, value])
    ):
        fixes.append(f"--na {np.format_float_positional(value, trim='-')} if that marks a gap")
    if grid.only and 2 * unlike.sum() < len(unlike):
        which = "that column" if unlike.sum() == 1 else f"{unlike.sum()} such columns"
        fixes.append(f"{grid.only(np.flatnonzero(~unlike).tolist())} to leave {which} out")
    if args.taken_as != "bits":
        fixes.append("--as numbers to take all values as numbers")
    advice = f", or add {', or '.join(fixes)}" if fixes else ""
    note = f"; {_only_bits(args)}" if args.taken_as == "bits" else ""
    return f"{grid.holds(*cell)}, but most of the data are {kind}; correct it{advice}{note}"


def _check_gaps(grid: Grid, data: Dataset, args: Namespace, training: bool) -> None:
    """Stop at a gap that is not allowed. A row of bits that is all gaps is left to the caller."""

    def are_gaps(chunk: NDArray[Any]) -> NDArray[np.bool_]:
        gaps = np.isnan(chunk)
        return gaps & ~gaps.all(axis=1, keepdims=True) if data.bits and data.dim > 1 else gaps

    if not (gap := grid.first(are_gaps)):
        return
    as_zero = f"--zero {shlex.quote(grid.typed(*gap).strip())}"
    if data.bits and training and not grid.first(lambda chunk: chunk == 0):
        raise ValueError(
            f"{grid.holds(*gap)}, and no cell holds a 0; add {as_zero} if that means absent"
        )
    if args.gapless:
        raise ValueError(
            f"{grid.place(*gap)} has a gap, and {args.gapless} takes only rows without gaps; add "
            f"{as_zero} if it stands for 0, or else {args.gap_advice}"
        )
    if args.missing != "ignore":
        effect = "use the known bits only" if data.bits else "fill gaps with their column's mean"
        column = grid.values[:, gap[1]]
        counts_without_zero = not (column == 0).any() and not (column % 1 > 0).any()
        raise ValueError(
            f"{grid.place(*gap)} has a gap; add --missing ignore to {effect}"
            + (f", or {as_zero} if it stands for 0" if counts_without_zero else "")
        )
