"""How many rows a faiss index scans for 90% recall@10: in softvq's capped cells, and in its own."""

import math

import faiss
import numpy as np
import pytest
from faiss.contrib.ivf_tools import add_preassigned

from benchmarks import peers
from softvq import BinaryCodebook, BinaryVQ, FloatCodebook, FloatVQ
from softvq.interop import to_faiss

N_QUERIES, RECALL, CAP = 1024, 0.9, 1.1  # The cap is in mean sizes of a cell.


def rows_scanned(codebook, labels, base, queries, is_found):
    """The rows in the probed lists, for the mean query and at the 99th percentile; interpolated."""
    index, sizes = to_faiss(codebook), np.bincount(labels, minlength=len(codebook))
    add_preassigned(index, base, labels.astype(np.int64))
    curve = [(0.0, 0.0, 0.0)]
    while curve[-1][0] < RECALL:
        index.nprobe = max(len(curve), int(1.1 * index.nprobe))
        scanned = sizes[index.quantizer.search(queries, index.nprobe)[1]].sum(axis=1)
        recall = is_found(index.search(queries, 10)[0]).mean()
        curve.append((recall, scanned.mean(), np.percentile(scanned, 99)))
    recalls, *counts = zip(*curve, strict=True)
    return np.array([np.interp(RECALL, recalls, count) for count in counts])


def compare(race, rows, size, estimator, faiss_codebook, tenth_distances, draws):
    """softvq's rows over faiss's, as means over some draws of held-out queries."""
    splits = [
        np.split(np.random.default_rng(s).permutation(rows), [N_QUERIES]) for s in range(draws)
    ]
    vq, ratios = estimator(size, math.ceil(CAP * (len(rows) - N_QUERIES) / size)), []
    race.ours(lambda: vq.fit(splits[0][1]), 1)
    for queries, base in splits:
        tenth, theirs = tenth_distances(base, queries), faiss_codebook(base)
        search = base, queries, lambda found, tenth=tenth: found <= tenth  # A tie is as good.
        ours = rows_scanned(vq.fit(base).codebook_, vq.labels_, *search)
        ratios.append(ours / rows_scanned(theirs, theirs.encode(base), *search))
    mean, percentile = np.mean(ratios, axis=0)
    race.note({"× rows": 1 / mean, "× rows at the 99th percentile": 1 / percentile})
    return mean


@pytest.mark.parametrize("effort", [1, 5])
def test_rows_scanned_of_bits(race, bits, effort):
    rows, size = bits
    ratio = compare(
        race,
        rows,
        size,
        lambda size, cap: BinaryVQ(size, packed=True, max_cell_size=cap, effort=effort),
        lambda base: BinaryCodebook(peers.faiss_ivf(base, size), packed=True),
        lambda base, queries: peers.faiss_flat(base).search(queries, 10)[0][:, -1:],
        draws=3,
    )
    assert ratio <= 1.05


def test_rows_scanned_of_reals(race, reals):
    rows, size = reals

    def faiss_codebook(base):
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(base.shape[1]), base.shape[1], size)
        index.train(base)
        return FloatCodebook(index.quantizer.reconstruct_n(0, size))

    ratio = compare(
        race,
        rows,
        size,
        lambda size, cap: FloatVQ(size, max_cell_size=cap),
        faiss_codebook,
        lambda base, queries: 1.00001 * FloatCodebook(base).search(queries, 10)[0][:, -1:],
        draws=1,
    )
    assert ratio <= 1
