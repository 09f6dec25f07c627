"""Packed and unpacked bits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from softvq._core.rows.packing import cut_run, to_words
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data import integers
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._encodings.bits import Bits, GappedBits, unpack
from softvq._metrics.base import Trait
from softvq._metrics.catalogue import BIT_METRICS
from softvq._utils.checks import choice, flag, integer
from softvq._utils.limits import check_width


@dataclass(frozen=True)
class BitFormat(InputFormat):
    """In a packed word of any size, "big" puts the most significant bit first."""

    packed: bool
    bitorder: str

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        packed: Any,
        n_bits: Any,
        bitorder: Any,
        missing: Any,
        metric: Any = "hamming",
    ) -> Self:
        packed = flag("packed", packed)
        choice("bitorder", bitorder, ("big", "little"))
        gapped = choice("missing", missing, ("error", "ignore")) == "ignore"
        if packed and gapped:
            raise ValueError('missing="ignore" needs unpacked rows, with NaN for a gap')
        n_bits = None if n_bits is None else integer("n_bits", n_bits, 1)
        dtype, n_columns, flat = matrix.dtype, matrix.n_columns, matrix.flat
        if packed and n_bits and integers.are_wide_hashes(matrix, n_bits):
            dtype, n_columns, flat = np.dtype(np.uint8), (n_bits + 7) // 8, False
        elif packed:
            dtype = integers.word_dtype(matrix, n_bits)
            if dtype.itemsize == 1:  # a wider word is a whole hash
                matrix.need_2d()
        else:
            matrix.need_2d()
        step = 8 * dtype.itemsize if packed else 1
        dim = step * n_columns
        if n_bits and not dim - step < n_bits <= dim:
            fits = f"{dim - step + 1} to {dim}" if packed else f"{dim} without packed=True"
            raise ValueError(
                f"n_bits={n_bits} does not fit {matrix.name}, whose {n_columns} columns hold {fits}"
            )
        if n_bits and n_bits < dim and n_columns == matrix.n_columns:
            integers.check_bitorder(matrix, dtype, dim - n_bits, bitorder)
        dim = n_bits or dim
        check_width(matrix.name, dim)
        metric = BIT_METRICS[choice("metric", metric, BIT_METRICS)](dim)
        if gapped and Trait.SUMS not in metric.traits:  # Gaps are left out of a cell's sums.
            raise ValueError(f'metric={metric.name!r} cannot be combined with missing="ignore"')
        metric = metric.over(GappedBits(dim)) if gapped else metric
        names = matrix.names if n_columns == matrix.n_columns else None
        return cls(dtype, n_columns, flat, names, metric, packed, bitorder)

    @cached_property
    def gapped(self) -> bool:
        return self.encoding.has_gaps

    def check(self, matrix: Matrix, owner: str = "the codebook") -> None:
        if self.packed and matrix.dtype != self.dtype and not matrix.shapeless:
            if self.dtype == np.uint8 and integers.are_wide_hashes(matrix, self.metric.dim):
                return
            integers.check_convertible(matrix, self.dtype, owner)
        matrix.match(self.n_columns, self.names, owner)

    @cached_property
    def _stored(self) -> np.dtype:
        """The dtype whose bytes lie in the order of the bits."""
        if self.dtype.itemsize == 1:
            return self.dtype
        return self.dtype.newbyteorder(">" if self.bitorder == "big" else "<")

    @cached_property
    def _is_bytes(self) -> bool:
        return self.dtype == np.uint8

    def _needs_temporaries(self, matrix: Matrix) -> bool:
        as_stored = self.packed and matrix.plain and matrix.data.dtype == self._stored
        return not (as_stored and matrix.data.flags.c_contiguous)

    def convert(self, matrix: Matrix, start: int, stop: int, pool: ThreadPool) -> np.ndarray:
        values, dim = matrix.run(start, stop), self.metric.dim
        if self.packed:
            if matrix.dtype != self.dtype:
                if matrix.n_columns == self.n_columns:
                    integers.check_range(matrix, start, values, self.dtype)
                else:
                    values = integers.hash_bytes(matrix, start, stop, dim, self.bitorder)
            packed = np.ascontiguousarray(values, self._stored)
            packed = packed if self._is_bytes else packed.view(np.uint8)
            return to_words(packed, dim, self.bitorder == "big", pool)

        def pack(bits: np.ndarray) -> np.ndarray:
            run = np.packbits(bits.ravel(), bitorder="little")  # far quicker than row by row
            return cut_run(run, len(bits), dim, pool)

        gapped = self.gapped
        if values.dtype.kind == "b" and not gapped:
            return pack(values)
        ones, zeros = values == 1, values == 0
        if np.count_nonzero(ones) + np.count_nonzero(zeros) < values.size:
            bad = ~(ones | zeros | (gapped & np.isnan(values)))
            if bad.any():
                _refuse(matrix, start, values, bad)
            if not (known := (ones | zeros).any(axis=1)).all():
                raise ValueError(
                    f"row {matrix.first + start + known.argmin()} of {matrix.name} is all gaps, so "
                    "it is as near to one vector as to any other; leave such rows out, as in "
                    "X[~np.isnan(X).all(axis=1)]"
                )
        return np.hstack([pack(ones), pack(zeros)]) if gapped else pack(ones)

    def complete_rows(self, matrix: Matrix) -> np.ndarray:
        if not self.gapped:
            return super().complete_rows(matrix)
        if np.isnan(matrix.run(0, matrix.n_rows)).any():
            raise ValueError(f"{matrix.name} has a gap (NaN), but a codevector can have none")
        return replace(self, metric=self.metric.over(Bits(self.metric.dim))).complete_rows(matrix)

    def restore(self, codevectors: np.ndarray) -> np.ndarray:
        if not self.packed:
            return unpack(codevectors, self.metric.dim).astype(self.dtype)
        size = self.n_columns * self.dtype.itemsize
        # Reversing the bits of each byte is its own inverse.
        width = 32 * codevectors.shape[1]
        words = to_words(codevectors.view(np.uint8), width, self.bitorder == "big", ThreadPool(1))
        packed = np.zeros((len(words), size), np.uint8)
        packed[:, : width // 8] = words.view(np.uint8)[:, :size]
        vectors = packed.view(self._stored).astype(self.dtype)
        return vectors[:, 0] if self.flat else vectors

    def as_bytes(self, codevectors: np.ndarray) -> np.ndarray:
        """Codevectors as the bytes that the user's packed rows are, or would be."""
        values = self.restore(codevectors).reshape(len(codevectors), -1)
        if self.packed:
            return values.view(np.uint8)
        return np.packbits(values != 0, 1, "big" if self.bitorder == "big" else "little")


def _refuse(matrix: Matrix, start: int, values: np.ndarray, bad: np.ndarray) -> NoReturn:
    row, column = np.unravel_index(bad.argmax(), bad.shape)
    value, place = values[row, column], matrix.place(start + int(row), int(column))
    if np.isnan(value):
        raise ValueError(
            f"{matrix.name} has a gap (NaN) at {place}; "
            'pass missing="ignore" to use the known bits only'
        )
    name = matrix.name
    advice = f"for counts or other numbers use FloatVQ, or pass {name} > 0 to keep only presence"
    if integers.may_be_packed(values):
        advice = f"if its rows are packed bits pass packed=True; {advice}"
    raise ValueError(f"{name} must hold only 0 and 1, but has {value} at {place}; {advice}")
