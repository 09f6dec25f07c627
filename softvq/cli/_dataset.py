"""The vectors of a file as the estimators take them, and what further files must match."""

import math
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import softvq
from softvq._codebooks.compound import CompoundCodebook
from softvq._methods.catalogue import METHODS
from softvq._metrics.base import Metric
from softvq._metrics.catalogue import BIT_METRICS, REAL_METRICS
from softvq._utils.extras import require
from softvq.cli._recipe import Recipe
from softvq.cli._report import Figures
from softvq.cli.formats import TABLES

_MAX_SPAN_VALUES = 2**20  # So many are looked at or converted in one step.


@dataclass
class Dataset:
    """Rows to quantize, and what else their file held."""

    rows: Any  # An array or a Spool.
    bits: bool  # False for numbers.
    packing: dict[str, Any] = field(default_factory=dict)  # `packed`, `n_bits` and `bitorder`.
    names: list[str] | None = None  # Of the columns of `rows`.
    beside: dict[str, Any] = field(default_factory=dict)  # The columns that are not data, as typed.
    identifiers: list[str] = field(default_factory=list)  # Those of `beside` that may name rows.
    picture: NDArray[Any] | None = None  # The picture whose blocks the rows are.
    recipe: Recipe = field(default_factory=Recipe)
    notes: Figures = field(default_factory=dict)  # Figures for the summary.
    path: Path = Path()
    first_row: int = 0  # The number of the file's rows that came in earlier batches.

    @property
    def dim(self) -> int:
        """The bits or components of a row."""
        if not self.packing:
            return self.rows[0].size
        room, n_bits = 8 * self.rows[0].nbytes, self.packing["n_bits"] or 0
        return n_bits if room - 8 * self.rows.dtype.itemsize < n_bits <= room else room

    def describe(self, rows: NDArray[np.intp], state: str) -> str:
        """A sentence that says of these rows, counted from 1 in their file, that they are so."""
        more = f", like {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"{self.path}: row {self.first_row + rows[0] + 1} is {state}{more}"

    def empty_rows(self) -> NDArray[np.intp]:
        """The rows of bits that are all gaps, which are as near to one codevector as to any."""
        if not self.bits or self.rows.dtype.kind != "f":
            return np.empty(0, np.intp)
        suspects = np.flatnonzero(np.isnan(self.rows[:, 0]))
        return suspects[np.isnan(self.rows[suspects]).all(axis=1)]

    def check_directions(self) -> None:
        """Stop at a table's row of zeros, which has no cosine. The library would count from 0."""
        if self.recipe.format in TABLES and len(zeros := np.flatnonzero(~self.rows.any(axis=1))):
            raise ValueError(
                f"{self.describe(zeros, 'all zeros')}, so it has no cosine; remove it, or train "
                "without --metric cosine"
            )

    def figures(self) -> Figures:
        taken_as = "bits" if self.bits else "numbers"
        return {"n_rows": len(self.rows), "columns": self.names, "taken_as": taken_as, **self.notes}

    def estimator(self) -> Any:
        """The class that quantizes these rows."""
        return softvq.BinaryVQ if self.bits else softvq.FloatVQ

    def metric(self, name: str | None) -> Metric:
        """The metric of this name, or the default one, for these rows."""
        if self.bits:
            return BIT_METRICS[name or next(iter(BIT_METRICS))](self.dim)
        return REAL_METRICS[name or next(iter(REAL_METRICS))](self.dim, np.dtype(np.float64))

    def bit_options(self, args: Namespace) -> dict[str, Any]:
        """The arguments that tell the library how these bits are laid out."""
        return self.packing or {"missing": args.missing}

    def fit(
        self,
        args: Namespace,
        n_clusters: int,
        centroids: str | None,
        kind: Any = None,
        **settings: Any,
    ) -> Any:
        """An estimator, by default of a flat codebook, fitted with the options of `add_design`."""
        settings = {"random_state": args.seed, "n_threads": args.threads, **settings}
        settings["metric"] = self.metric(args.metric).name
        if METHODS[settings.get("method", "auto")].takes_effort:
            settings["effort"] = args.effort
        if self.bits:
            settings |= self.bit_options(args) | {"centroids": centroids or "soft"}
        rows = self.rows
        if self.names and not self.packing and isinstance(rows, np.ndarray):
            # The codebook learns the names from a frame.
            rows = require("pandas", "cli").DataFrame(rows, columns=self.names, copy=False)
        return (kind or self.estimator())(n_clusters=n_clusters, **settings).fit(rows)


@dataclass
class Template(Dataset):
    """One row of what a file must match: a codebook, or the first of several training files."""

    is_codebook: bool = False
    allows_gaps: bool = False
    bitorder: str = "big"

    @classmethod
    def of_codebook(cls, book: Any) -> Self:
        bits, recipe = has_bits(book), Recipe.of(book)
        return cls(
            book.decode(plain_codes(book, 1)),
            bits,
            packing={"n_bits": book.dim} if bits and book.packed else {},
            names=list(book.feature_names or recipe.columns or ()) or None,
            recipe=recipe,
            is_codebook=True,
            allows_gaps=book.missing == "ignore" if bits else recipe.fill is not None,
            bitorder=book.bitorder if bits else "big",
        )

    @classmethod
    def of_dataset(cls, data: Dataset, args: Namespace) -> Self:
        return cls(
            data.rows[:1].copy(),
            data.bits,
            data.packing,
            data.names,
            recipe=data.recipe,
            path=data.path,
            allows_gaps=args.missing == "ignore",
            bitorder=data.packing.get("bitorder", "big"),
        )

    @property
    def owner(self) -> str:
        """What messages call it."""
        return "the codebook" if self.is_codebook else f"the start of {self.path}"

    @property
    def table_columns(self) -> list[str]:
        """The columns of data in its table: one of vectors, or one for each component."""
        return [self.recipe.vector] if self.recipe.vector else self.names or []

    def fits(self, rows: NDArray[Any], word_bytes: int = 1) -> bool:
        """Whether its bits, packed into words of this size, would be as wide as these rows."""
        return -(-self.dim // (8 * word_bytes)) == rows.shape[1]


def spans(rows: Any) -> list[slice]:
    """The rows in runs that are small enough to copy."""
    step = _MAX_SPAN_VALUES // math.prod(rows.shape[1:]) + 1
    return [slice(at, at + step) for at in range(0, len(rows), step)]


def has_bits(book: Any) -> bool:
    return isinstance(book, softvq.BinaryCodebook)


def code_shape(book: Any) -> tuple[int, ...]:
    """The shape of one row's code: a single label has none."""
    return (book.code_length,) if isinstance(book, CompoundCodebook) else ()


def size_of(book: Any) -> int:
    """The codevectors that a label, or each part of a code, chooses among."""
    return book.n_clusters if code_shape(book) else len(book)


def plain_codes(book: Any, count: int) -> NDArray[np.intp]:
    """The first codes whose parts are all equal."""
    return np.add.outer(np.arange(count), np.zeros(code_shape(book), np.intp))


def size_figures(book: Any) -> Figures:
    figures = {"n_clusters": size_of(book)}
    if isinstance(book, softvq.ProductCodebook):
        return figures | {"subspaces": book.n_subspaces, "rotated": book.rotation is not None}
    if isinstance(book, softvq.ResidualCodebook):
        return figures | {"stages": book.n_stages, "beam": book.beam}
    return figures


def packing_of(args: Namespace, template: Template | None) -> dict[str, Any]:
    """How packed rows are laid out: as the options say, or else as the template's are."""
    return {
        "packed": True,
        "n_bits": args.n_bits or (template.dim if template and template.bits else None),
        "bitorder": args.bitorder or (template.bitorder if template else "big"),
    }


def from_hex(
    packed: NDArray[np.uint8], n_bits: int, args: Namespace, template: Template | None
) -> Dataset:
    """The bytes of hex that spells `n_bits`."""
    packing = packing_of(args, template)
    # Bytes do not show where padding begins, but a template of as many bytes does.
    if not args.n_bits and not (template and template.fits(packed) and n_bits % 8 == 0):
        packing["n_bits"] = n_bits
    return Dataset(packed, True, packing, recipe=Recipe(n_bits=args.n_bits))
