"""What `encode` and `decode` must know about the training file. It is saved with the codebook."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass
class Recipe:
    """The fields are the keys of the codebook's metadata, so none may be renamed."""

    format: str | None = None
    transposed: bool = False
    fill: Sequence[float] | None = None  # Each column's mean, which stands in for a gap.
    representatives: Sequence[str] | None = None  # The name of each medoid's row.
    type: str | None = None  # How the fingerprints of an FPS file were made.
    max_cell_size: int | None = None  # The cap that it was trained for.
    # The options that need not be given again.
    na: Sequence[str] = ()
    zero: Sequence[str] = ()
    dtype: str | None = None
    n_bits: int | None = None
    # Of a table.
    header: bool = True
    width: int | None = None  # The number of its columns, data or not.
    columns: Sequence[str] | None = None  # Those of packed data; others are the feature names.
    other_columns: Sequence[str] = ()
    vector: str | None = None  # The column that holds a whole vector in each cell.
    vector_kind: str | None = None
    dash_is_zero: bool = False
    # Of a picture.
    way: str | None = None
    block: tuple[int, int] | None = None
    depth: int | None = None

    @classmethod
    def of(cls, book: Any) -> Self:
        """A codebook that the library saved has the defaults, and may have keys of its own."""
        saved = book.metadata
        return cls(
            **{field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        )

    def as_metadata(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}
