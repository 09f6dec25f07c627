"""Handing a codebook, and the rows that go with it, to a vector index."""

from typing import Any

import numpy as np

from softvq._codebooks.binary import BinaryCodebook
from softvq._codebooks.real import FloatCodebook
from softvq._data.stream import rows_per_block
from softvq._utils.extras import require
from softvq._utils.threads import thread_pool

__all__ = ["index_rows", "to_faiss"]

# faiss's flat index works out |x|² + |c|² − 2 x·c in float32. That keeps four digits of the squared
# distance between neighbouring codevectors if their squared length is at most so many times larger.
_MAX_LENGTH_TO_GAP = 1000
_MAX_PROBED_CODEVECTORS = 1024


def to_faiss(codebook: BinaryCodebook | FloatCodebook) -> Any:
    """A trained, empty faiss index with one list for each codevector.

    Pass the rows to add, and the queries, through `index_rows`.

    Parameters
    ----------
    codebook : BinaryCodebook or FloatCodebook
        Its metric must be one that faiss has, so not Jaccard.

    Returns
    -------
    faiss.IndexBinaryIVF or faiss.IndexIVFFlat
        The second is by L2 distance or, for a cosine codebook, by inner product.
    """
    _check(codebook)
    faiss = require("faiss", "faiss")
    if codebook.metric not in ("hamming", "euclidean", "cosine"):
        raise ValueError(
            f"faiss has no index for metric={codebook.metric!r}, and would file rows in other "
            'cells; train with metric="hamming"'
        )
    vectors = index_rows(codebook, codebook.vectors)
    if isinstance(codebook, BinaryCodebook):
        quantizer = faiss.IndexBinaryFlat(8 * vectors.shape[1])
        quantizer.add(vectors)
        return faiss.IndexBinaryIVF(quantizer, quantizer.d, len(codebook))
    metric = faiss.METRIC_INNER_PRODUCT if codebook.metric == "cosine" else faiss.METRIC_L2
    if _are_crowded(vectors):
        # An inverted file measures differences, so one with a single list is an exact flat index.
        origin = faiss.IndexFlatL2(codebook.dim)
        origin.add(np.zeros_like(vectors[:1]))
        quantizer = faiss.IndexIVFFlat(origin, codebook.dim, 1)
        quantizer.make_direct_map()  # With it, the quantizer can give its vectors back.
    else:
        quantizer = faiss.IndexFlat(codebook.dim, metric)
    quantizer.add(vectors)
    return faiss.IndexIVFFlat(quantizer, codebook.dim, len(codebook), metric)


def _are_crowded(vectors: np.ndarray) -> bool:
    """Whether any codevectors are too near each other for their size, as places in a town are."""
    if len(vectors) == 1:
        return False
    probes = vectors[:: len(vectors) // _MAX_PROBED_CODEVECTORS + 1]
    gaps = FloatCodebook(vectors).search(probes, 2)[0][:, 1]
    return bool((np.square(probes, dtype=float).sum(axis=1) > _MAX_LENGTH_TO_GAP * gaps).any())


def index_rows(codebook: BinaryCodebook | FloatCodebook, X: Any) -> np.ndarray:
    """Rows as faiss and Lance take them, so that these file them in the codebook's own cells.

    Parameters
    ----------
    codebook : BinaryCodebook or FloatCodebook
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
    convert = _as_bytes if isinstance(codebook, BinaryCodebook) else _as_floats
    example = convert(codebook, codebook.codevectors[:1])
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
    if not isinstance(codebook, BinaryCodebook | FloatCodebook):
        raise ValueError(
            "codebook must be a BinaryCodebook or a FloatCodebook, such as vq.codebook_, "
            f"not a {type(codebook).__name__}"
        )


def _as_bytes(codebook: Any, rows: np.ndarray) -> np.ndarray:
    ones = np.ascontiguousarray(rows[:, : codebook.codevectors.shape[1]])  # zeros follow, if gapped
    return codebook.input_format.as_bytes(ones)


def _as_floats(codebook: Any, rows: np.ndarray) -> np.ndarray:
    if codebook.metric == "cosine":
        rows = codebook.input_format.encoding.points(rows)
    with np.errstate(over="ignore"):
        values = rows.astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        raise ValueError("an index holds float32, for which these values are too large; scale them")
    return values
