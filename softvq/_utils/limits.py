"""The stated limits. Input past one is refused before any work starts."""

from collections.abc import Iterable

import numpy as np

from softvq._utils.checks import integer

MAX_COMPONENTS = 2**20  # bits or numbers in a row: scores must fit 32 bits
MAX_CODEVECTORS = 2**24
MAX_CENTROID_VALUES = 2**31  # codevectors times components, at 8 bytes each
MAX_TREE_BITS = 2**32  # in all words. A tree holds few centroids at a time, so these stay bits
MAX_ROWS_HELD = 2**31 - 1  # by methods that hold every row
MAX_PNN_ROWS = 500_000  # distinct rows: the time is quadratic
MAX_SUBSPACE_CODEVECTORS = 2**16  # An index then fits uint16.
MAX_ROTATED_COMPONENTS = 4096  # Learning a rotation takes cubic time.
MAX_STAGES, MAX_BEAM = 64, 256  # A row's time grows with the beam and the stages squared.
MAX_RESIDUAL_CODEVECTORS = 2**14  # In all stages. Tables hold a number for each pair of them.
MAX_EFFORT = 10_000
MAX_VALUE = 1e100  # squares and their weighted sums must stay finite, and above zero


def check_codebook_shape(size: int, dim: int) -> None:
    if size > MAX_CODEVECTORS or size * dim > MAX_CENTROID_VALUES:
        raise ValueError(
            f"{size:,} codevectors of {dim:,} components are past the limit of "
            f"{MAX_CODEVECTORS:,} codevectors and {MAX_CENTROID_VALUES:,} components in all; "
            "ask for fewer with n_clusters"
        )


def check_product_shape(n_subspaces: int, size: int, dim: int, rotated: bool) -> None:
    if n_subspaces > dim:
        raise ValueError(
            f"n_subspaces must be at most the rows' {dim:,} feature(s), not {n_subspaces:,}"
        )
    integer("n_clusters", size, 1, MAX_SUBSPACE_CODEVECTORS)
    check_codebook_shape(size, dim)
    if rotated and dim > MAX_ROTATED_COMPONENTS:
        raise ValueError(
            f"a rotation of {dim:,} components is past the limit of {MAX_ROTATED_COMPONENTS:,}; "
            "leave out rotate=True"
        )


def check_residual_shape(n_stages: int, size: int, dim: int) -> None:
    integer("n_stages", n_stages, 1, MAX_STAGES)
    if n_stages * size > MAX_RESIDUAL_CODEVECTORS:
        raise ValueError(
            f"{n_stages} stages of {size:,} codevectors are past the limit of "
            f"{MAX_RESIDUAL_CODEVECTORS:,} in all; ask for fewer stages, or "
            f"n_clusters={MAX_RESIDUAL_CODEVECTORS // n_stages} at most"
        )
    check_codebook_shape(n_stages * size, dim)


def check_vocabulary_shape(n_words: int, dim: int) -> None:
    if n_words > MAX_CODEVECTORS or n_words * dim > MAX_TREE_BITS:
        raise ValueError(
            f"a tree of {n_words:,} words of {dim:,} bits is past the limit of "
            f"{MAX_CODEVECTORS:,} words and {MAX_TREE_BITS:,} bits in all; lower its depth"
        )


def check_not_vanishing(pieces: Iterable[np.ndarray]) -> None:
    """Refuse real values that are all tiny, unless they are all zero."""
    all_zero = True
    for values in pieces:
        if values.size and not float(max(values.max(), -values.min())) < 1 / MAX_VALUE:
            return
        all_zero = all_zero and not values.any()
    if not all_zero:
        raise ValueError(
            f"all values are within {1 / MAX_VALUE:g} of zero, where their squares vanish; "
            "scale X up"
        )


def check_width(name: str, dim: int) -> None:
    if dim > MAX_COMPONENTS:
        raise ValueError(
            f"{name} has {dim:,} components a row, past the limit of {MAX_COMPONENTS:,}; "
            "select fewer columns, or transpose it if its columns are the samples"
        )
