"""How many rows a faiss index of real vectors scans: on softvq's cells, and on faiss's own."""

import faiss
import numpy as np

from softvq import FloatCodebook, FloatVQ
from softvq.interop import to_faiss

N_QUERIES, RECALL = 2048, 0.9


def rows_scanned(codebook, base, queries, neighbours):
    """The mean number of rows in the lists that are probed for this recall@10, interpolated."""
    index = to_faiss(codebook)
    cells = index.quantizer.assign(base, 1)[:, 0]
    probed = index.quantizer.assign(queries, index.nlist)
    probes_needed = np.take_along_axis(np.argsort(probed), cells[neighbours], axis=1)
    recall = np.bincount(probes_needed.ravel(), minlength=index.nlist).cumsum() / neighbours.size
    scanned = np.bincount(cells, minlength=index.nlist)[probed].mean(axis=0).cumsum()
    return float(np.interp(RECALL, np.r_[0, recall], np.r_[0, scanned]))


def test_real_rows_scanned(race, reals):
    rows, size = np.random.default_rng(0).permutation(reals[0]), reals[1]
    queries, base = np.split(rows, [N_QUERIES])
    neighbours = faiss.knn(queries, base, 10)[1]
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(base.shape[1]), base.shape[1], size)
    index.train(base)
    books = (
        race.ours(lambda: FloatVQ(size).fit(base), 1).codebook_,
        FloatCodebook(index.quantizer.reconstruct_n(0, size)),
    )
    ours, theirs = (rows_scanned(book, base, queries, neighbours) for book in books)
    race.note({"rows": ours, "faiss's": theirs, "× rows": theirs / ours})
    assert ours <= 1.05 * theirs  # The default lowers the distortion, and does not even out cells.
