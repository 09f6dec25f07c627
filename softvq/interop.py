"""Handing a codebook, and the rows that go with it, to a vector index."""

from typing import Any

import numpy as np

from softvq._codebooks.base import Codebook
from softvq._codebooks.binary import BinaryCodebook
from softvq._codebooks.compound import CompoundCodebook
from softvq._codebooks.flat import FlatCodebook
from softvq._codebooks.product import ProductCodebook
from softvq._codebooks.real import FloatCodebook
from softvq._codebooks.residual import ResidualCodebook
from softvq._data.stream import rows_per_block
from softvq._utils.extras import require
from softvq._utils.threads import thread_pool

__all__ = ["index_rows", "to_faiss"]

# faiss's flat index works out |x|² + |c|² − 2 x·c in float32. That keeps four digits of the squared
# distance between neighbouring codevectors if their squared length is at most so many times larger.
_MAX_LENGTH_TO_GAP = 1000
_MAX_PROBED_CODEVECTORS = 1024


def to_faiss(codebook: Codebook, coarse: FloatCodebook | None = None) -> Any:
    """A trained, empty faiss index: with a list for each codevector, or that holds these codes.

    Pass the rows to add, and the queries, through `index_rows`; with `coarse`, through its own.

    Parameters
    ----------
    codebook : BinaryCodebook, FloatCodebook, ProductCodebook or ResidualCodebook
        Its metric must be one that faiss has, so not Jaccard. For a product or residual code,
        `n_clusters` must be a power of two, and subspaces must be equally wide.
    coarse : FloatCodebook, optional
        The cells of an inverted file, and its metric. `codebook` is then a Euclidean product or
        residual code, trained on what is left of the rows when their cells' codevectors are taken.

    Returns
    -------
    faiss.Index or faiss.IndexBinaryIVF
        `IndexIVFFlat`, `IndexPQ`, `IndexIVFPQ`, `IndexResidualQuantizer` or
        `IndexIVFResidualQuantizer`, inside an `IndexPreTransform` if there is a rotation. It is by
        L2 distance or, for cosine, by inner product.
    """
    _check(codebook)
    faiss = require("faiss", "faiss")
    if codebook.metric not in ("hamming", "euclidean", "cosine"):
        raise ValueError(
            f"faiss has no index for metric={codebook.metric!r}, and would file rows in other "
            'cells; train with metric="hamming"'
        )
    if coarse is not None:
        _check_coarse(codebook, coarse)
    is_cosine = (codebook if coarse is None else coarse).metric == "cosine"
    metric = faiss.METRIC_INNER_PRODUCT if is_cosine else faiss.METRIC_L2
    centroids = None if coarse is None else index_rows(coarse, coarse.vectors)
    if isinstance(codebook, ProductCodebook):
        return _product_index(faiss, codebook, centroids, metric)
    if isinstance(codebook, ResidualCodebook):
        return _residual_index(faiss, codebook, centroids, metric)
    assert isinstance(codebook, FlatCodebook)
    vectors = index_rows(codebook, codebook.vectors)
    if isinstance(codebook, BinaryCodebook):
        quantizer = faiss.IndexBinaryFlat(8 * vectors.shape[1])
        quantizer.add(vectors)
        return faiss.IndexBinaryIVF(quantizer, quantizer.d, len(codebook))
    quantizer = _quantizer(faiss, vectors, metric)
    return faiss.IndexIVFFlat(quantizer, codebook.dim, len(codebook), metric)


def _check_coarse(codebook: Codebook, coarse: Any) -> None:
    if not isinstance(codebook, CompoundCodebook):
        raise ValueError(f"coarse is for product and residual codes, not for {codebook!r}")
    if not isinstance(coarse, FloatCodebook) or coarse.dim != codebook.dim:
        raise ValueError(
            f"coarse must be a FloatCodebook of dimension {codebook.dim}, not {coarse!r}"
        )
    if codebook.metric == "cosine":
        raise ValueError(
            'a code with metric="cosine" ignores the lengths of the residuals; train it with '
            'metric="euclidean", and only coarse with "cosine"'
        )


def _index_bits(codebook: CompoundCodebook) -> int:
    size = codebook.n_clusters
    if size < 2 or size & size - 1:
        raise ValueError(
            f"faiss needs 2, 4, 8 or another power of two of codevectors, not {size}; "
            f"train with n_clusters={1 << size.bit_length()}"
        )
    return size.bit_length() - 1


def _product_index(
    faiss: Any, codebook: ProductCodebook, centroids: np.ndarray | None, metric: int
) -> Any:
    dim, count, rotation = codebook.dim, codebook.n_subspaces, codebook.rotation
    if dim % count:
        even = min((n for n in range(1, dim + 1) if dim % n == 0), key=lambda n: abs(n - count))
        raise ValueError(
            f"faiss needs subspaces of equal width, but {count} do not divide {dim} columns; "
            f"train with n_subspaces={even}"
        )
    if centroids is None:
        index = faiss.IndexPQ(dim, count, _index_bits(codebook), metric)
    else:
        centroids = centroids if rotation is None else _narrowed(centroids @ rotation.T)
        quantizer = _quantizer(faiss, centroids, metric)
        index = faiss.IndexIVFPQ(
            quantizer, dim, len(centroids), count, _index_bits(codebook), metric
        )
    by_subspace = codebook.vectors.reshape(codebook.n_clusters, count, -1).swapaxes(0, 1)
    faiss.copy_array_to_vector(_narrowed(by_subspace).ravel(), index.pq.centroids)
    index.is_trained = True
    if centroids is not None and isinstance(quantizer, faiss.IndexFlat):
        index.precompute_table()  # As faiss's own training does.
    if rotation is None:
        return index
    transform = faiss.LinearTransform(dim, dim, False)
    faiss.copy_array_to_vector(_narrowed(rotation).ravel(), transform.A)
    transform.is_trained = transform.is_orthonormal = True
    return faiss.IndexPreTransform(transform, index)


def _residual_index(
    faiss: Any, codebook: ResidualCodebook, centroids: np.ndarray | None, metric: int
) -> Any:
    kinds = faiss.AdditiveQuantizer  # Neither of these two ways to search adds a norm to a code.
    search = kinds.ST_decompress if metric == faiss.METRIC_L2 else kinds.ST_LUT_nonorm
    shape = codebook.n_stages, _index_bits(codebook), metric, search
    if centroids is None:
        index = faiss.IndexResidualQuantizer(codebook.dim, *shape)
    else:
        quantizer = _quantizer(faiss, centroids, metric)
        index = faiss.IndexIVFResidualQuantizer(quantizer, codebook.dim, len(centroids), *shape)
    faiss.copy_array_to_vector(_narrowed(codebook.vectors).ravel(), index.rq.codebooks)
    index.rq.max_beam_size = codebook.beam
    index.is_trained = index.rq.is_trained = True
    index.rq.compute_codebook_tables()
    return index


def _quantizer(faiss: Any, vectors: np.ndarray, metric: int) -> Any:
    """The index that finds a row's cell."""
    if _are_crowded(vectors):
        # An inverted file measures differences, so one with a single list is an exact flat index.
        origin = faiss.IndexFlatL2(vectors.shape[1])
        origin.add(np.zeros_like(vectors[:1]))
        quantizer = faiss.IndexIVFFlat(origin, vectors.shape[1], 1)
        quantizer.make_direct_map()  # With it, the quantizer can give its vectors back.
    else:
        quantizer = faiss.IndexFlat(vectors.shape[1], metric)
    quantizer.add(vectors)
    return quantizer


def _are_crowded(vectors: np.ndarray) -> bool:
    """Whether any codevectors are too near each other for their size, as places in a town are."""
    if len(vectors) == 1:
        return False
    probes = vectors[:: len(vectors) // _MAX_PROBED_CODEVECTORS + 1]
    gaps = FloatCodebook(vectors).search(probes, 2)[0][:, 1]
    return bool((np.square(probes, dtype=float).sum(axis=1) > _MAX_LENGTH_TO_GAP * gaps).any())


def index_rows(codebook: Codebook, X: Any) -> np.ndarray:
    """Rows as faiss and Lance take them, so that these file them in the codebook's own cells.

    Parameters
    ----------
    codebook : a codebook of any kind
    X : rows in the form of the codevectors, without gaps

    Returns
    -------
    2-D array
        Bits are packed uint8, with padding of zero; signed bytes keep their bits, and wider words
        are in the machine's byte order. Reals are float32, and for cosine of unit length.

    Examples
    --------
    >>> index_rows(BinaryCodebook(np.int8([[0, 1]]), packed=True), np.int8([[-1, 5]])).tolist()
    [[255, 5]]
    """
    _check(codebook)
    input_format = codebook.input_format
    matrix, metric = input_format.adopt(X), input_format.metric
    convert, example = _as_floats, np.empty((1, codebook.dim), np.float32)
    if isinstance(codebook, BinaryCodebook):
        convert, example = _as_bytes, _as_bytes(codebook, codebook.codevectors[:1])
    result = np.empty((matrix.n_rows, example.shape[1]), example.dtype)
    step = rows_per_block(8 * metric.dim)
    with thread_pool(None) as pool:
        for start in range(0, matrix.n_rows, step):
            stop = min(start + step, matrix.n_rows)
            if metric.encoding.has_gaps and np.isnan(matrix.run(start, stop)).any():
                raise ValueError("X has a gap (NaN), but an index can hold only complete rows")
            result[start:stop] = convert(codebook, input_format.rows(matrix, start, stop, pool))
    return result


def _check(codebook: Any) -> None:
    if not isinstance(codebook, Codebook):
        raise ValueError(
            "codebook must be a BinaryCodebook or a FloatCodebook, or of a product or residual "
            "code, such as vq.codebook_, "
            f"not a {type(codebook).__name__}"
        )


def _as_bytes(codebook: Any, rows: np.ndarray) -> np.ndarray:
    ones = np.ascontiguousarray(rows[:, : codebook.codevectors.shape[1]])  # zeros follow, if gapped
    return codebook.input_format.as_bytes(ones)


def _as_floats(codebook: Any, rows: np.ndarray) -> np.ndarray:
    if codebook.metric == "cosine":
        rows = codebook.input_format.encoding.points(rows)
    return _narrowed(rows)


def _narrowed(rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = rows.astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        raise ValueError("an index holds float32, for which these values are too large; scale them")
    return values
