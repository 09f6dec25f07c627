"""Generated fingerprints, and the tools that chemists cluster them with."""

import numpy as np

ROWS_AT_ONCE = 2**14


def generated(n_rows, n_bits=2048, seed=0):
    """Packed rows like Morgan fingerprints: a scaffold of one of many families, some of its bits
    lost, and a few side groups. Some bits are far more common than others."""
    rng = np.random.default_rng(seed)
    n_families, n_groups, most_bits = max(8, n_rows // 40), 500, 48

    def common_first(count, shape):
        return (count * rng.random(shape) ** 3).astype(np.intp)

    scaffolds = common_first(n_bits, (n_families, most_bits))
    lengths = rng.integers(8, most_bits, n_families)
    groups = common_first(n_bits, (n_groups, 4))
    packed = np.empty((n_rows, (n_bits + 7) // 8), np.uint8)
    for at in range(0, n_rows, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, n_rows - at)
        family = (n_families * rng.random(count) ** 2).astype(np.intp)
        kept = (np.arange(most_bits) < lengths[family, None]) & (
            rng.random((count, most_bits)) < 0.8
        )
        sides = groups[common_first(n_groups, (count, 3))].reshape(count, -1)
        bits = np.zeros((count, n_bits + 1), bool)  # the last column takes the lost bits
        np.put_along_axis(bits, np.c_[np.where(kept, scaffolds[family], n_bits), sides], True, 1)
        packed[at : at + count] = np.packbits(bits[:, :-1], axis=1)
    return packed


def distance_matrix(packed):
    """By a product of float32, which is quicker than SciPy's or RDKit's loops."""
    rows = np.unpackbits(packed, axis=1).astype(np.float32)
    both, ones = rows @ rows.T, rows.sum(axis=1)
    either = ones[:, None] + ones
    either -= both
    both /= np.maximum(either, 1, out=either)
    return np.subtract(1, both, out=both)


def fasterpam(packed, size, n_threads):
    import kmedoids

    found = kmedoids.fasterpam(distance_matrix(packed), size, random_state=0, n_cpu=n_threads)
    return packed[found.medoids]


def bitbirch(packed, threshold):
    """The medoids of BitBIRCH's clusters, the largest first. It takes no number of clusters."""
    import bblean

    tree = bblean.BitBirch(threshold=threshold, branching_factor=254, merge_criterion="diameter")
    tree.fit(packed, input_is_packed=True)
    return np.asarray(tree.get_medoids(packed, sort=True))


def rdkit_butina(vectors, radius):
    """Tuples of rows, each with its leader first. The distances are part of the job."""
    from rdkit.DataStructs import BulkTanimotoSimilarity
    from rdkit.ML.Cluster import Butina

    distances = np.concatenate(
        [BulkTanimotoSimilarity(vectors[i], vectors[:i], True) for i in range(1, len(vectors))]
    )
    return Butina.ClusterData(distances, len(vectors), radius, isDistData=True)


def rdkit_leaders(vectors, radius, n_threads):
    from rdkit.SimDivFilters import LeaderPicker

    picker = LeaderPicker()
    return list(picker.LazyBitVectorPick(vectors, len(vectors), radius, numThreads=n_threads))


def rdkit_maxmin(vectors, n):
    from rdkit.SimDivFilters import MaxMinPicker

    return list(MaxMinPicker().LazyBitVectorPick(vectors, len(vectors), n, [0]))
