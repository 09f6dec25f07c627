"""Packed bits in integers whose type does not give their width.

Python's integers have no width, and a list, a JSON reply or a CSV file turns bytes into int64.
Read as words, such bytes would be eight times as wide, and a sign would count as 57 bits.
"""

import numpy as np

from softvq._data.matrix import Matrix

WORD_BITS = 64  # of the widest integers that NumPy has


def _is_default_integer(dtype: np.dtype) -> bool:
    """Whether numbers may have got this type without anyone's choosing it."""
    return dtype.kind == "i" and dtype.itemsize > 1


def _all_within(matrix: Matrix, low: int, high: int) -> bool:
    return all(low <= int(part.min()) and int(part.max()) <= high for part in matrix.peek())


def may_be_packed(values: np.ndarray) -> bool:
    """Whether integers reach the highest bit of a byte or of a long word, as packed bits do."""
    if values.dtype.kind not in "iu":
        return False
    low, high = int(values.min()), int(values.max())
    are_bytes = (low >= 0 and 128 <= high < 256) or (-128 <= low < -64 and high < 128)
    return are_bytes or max(high, -low) >= 2 ** (min(8 * values.itemsize, 32) - 2)


def word_dtype(matrix: Matrix, n_bits: int | None) -> np.dtype:
    """The type of the words that the columns of packed rows are, or an error if it is in doubt."""
    name, dtype, n_columns = matrix.name, matrix.dtype, matrix.n_columns
    if dtype.kind not in "iu":
        raise ValueError(f"packed=True needs integers, but {name} {_why_not_words(matrix)}")
    width = 8 * dtype.itemsize
    if width == 8:
        return dtype
    if n_bits is None:
        if _is_default_integer(dtype) and _all_within(matrix, -128, 255):
            if matrix.flat:
                advice = f"pass [{name}] if it is one row of bytes"
            else:
                advice = f"pass n_bits={8 * n_columns} if they are bytes"
            raise ValueError(
                f"{name} is {dtype}, but all its values would fit in bytes; {advice}, or "
                f"n_bits={width * n_columns} if they are words of {width} bits"
            )
    elif 1 < n_columns == (n_bits + 7) // 8 and _all_within(matrix, -128, 255):
        return np.dtype(np.uint8 if _all_within(matrix, 0, 255) else np.int8)
    return dtype


def check_bitorder(matrix: Matrix, dtype: np.dtype, n_padding: int, bitorder: str) -> None:
    """Refuse rows of `dtype` that have bits set in their padding, and none in the other order's."""
    word = np.dtype(f"u{dtype.itemsize}")
    lowest = 2**n_padding - 1
    padding = {"big": lowest, "little": lowest << 8 * word.itemsize - n_padding}
    other, seen = "little" if bitorder == "big" else "big", 0
    parts = (matrix.data[:, -1:].toarray(),) if matrix.sparse else matrix.peek()
    for part in parts:
        seen |= int(np.bitwise_or.reduce(part[:, -1].astype(word)))
        if seen & padding[other]:
            return
    if seen & padding[bitorder]:
        raise ValueError(
            f'the last column of {matrix.name} has bits set that bitorder="{bitorder}" would drop '
            f'as padding, and none that the other order would; pass bitorder="{other}"'
        )


def _why_not_words(matrix: Matrix) -> str:
    exact = matrix.contents.integers
    if exact is None and matrix.dtype.kind == "b":
        return "is bool, one bit a column; leave packed out"
    if exact is None:
        return f"is {matrix.dtype}; fill any gaps, and convert it with astype"
    if exact.min() < 0:
        return f"mixes negative ones with ones past 2**63; pass [h % 2**64 for h in {matrix.name}]"
    return (
        f"has some of {int(exact.max()).bit_length()} bits, wider than a word; "
        "pass one integer a row, and its full width as n_bits"
    )


def are_wide_hashes(matrix: Matrix, n_bits: int) -> bool:
    """Whether each row is one Python integer that stands for `n_bits`, more than a word holds."""
    exact = matrix.contents.integers
    # Small integers are more likely to be the bytes of one row.
    return exact is not None and matrix.n_columns == 1 and n_bits > WORD_BITS and exact.max() > 255


def hash_bytes(matrix: Matrix, start: int, stop: int, n_bits: int, bitorder: str) -> np.ndarray:
    """A run of wide hashes as packed bytes, with any padding at the end."""
    assert matrix.contents.integers is not None
    hashes, size = matrix.contents.integers[start:stop].ravel().tolist(), (n_bits + 7) // 8
    for row, value in enumerate(hashes, matrix.first + start):
        if value >> n_bits:
            raise ValueError(
                f"{matrix.name} has an integer at row {row} that is negative or wider than "
                f"n_bits={n_bits}"
            )
    if bitorder == "big":
        rows = [(value << -n_bits % 8).to_bytes(size, "big") for value in hashes]
    else:
        rows = [value.to_bytes(size, "little") for value in hashes]
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), size)


def check_convertible(matrix: Matrix, dtype: np.dtype, owner: str) -> None:
    """Refuse rows of another type than `dtype`, unless theirs says nothing of their width."""
    given = matrix.dtype
    is_python = matrix.contents.integers is not None and given.kind in "iu"
    if not (is_python or (_is_default_integer(given) and given.itemsize >= dtype.itemsize)):
        raise ValueError(
            f"{matrix.name} has dtype {given}, but {owner} holds packed {dtype}; "
            "convert it as the training data was (signed bytes may be offset by 128)"
        )


def check_range(matrix: Matrix, start: int, values: np.ndarray, dtype: np.dtype) -> None:
    """Refuse a run of integers that are not all words of `dtype`."""
    if matrix.contents.integers is not None and 8 * dtype.itemsize == WORD_BITS:
        return  # which of the two 64-bit types a list gets depends only on its largest value
    limits = np.iinfo(dtype)
    outside = (values < limits.min) | (values > limits.max)
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"{matrix.name} has {values[row, column]} at {matrix.place(start + row, column)}, "
            f"which does not fit packed {dtype}; give all rows the same sign convention "
            "(signed bytes may be offset by 128)"
        )
