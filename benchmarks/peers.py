"""Other tools' codebooks for packed rows. Each call includes what its users must do around it."""

import tempfile

import numpy as np


def _floats(packed):
    return np.unpackbits(packed, axis=1).astype(np.float32)


def faiss_flat(codebook):
    import faiss

    index = faiss.IndexBinaryFlat(8 * codebook.shape[1])
    index.add(codebook)
    return index


def faiss_ivf(packed, size):
    import faiss

    dim = 8 * packed.shape[1]
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(dim), dim, size)
    index.cp.min_points_per_centroid = 1  # only silences a warning
    index.train(packed)
    return index.quantizer.reconstruct_n(0, size)


def scikit_learn(packed, size):
    from sklearn.cluster import KMeans

    fitted = KMeans(size, random_state=0, copy_x=False).fit(_floats(packed))
    return np.packbits(fitted.cluster_centers_ > 0.5, axis=1)


def superkmeans(packed, size):
    from superkmeans import SuperKMeans

    rows = _floats(packed)
    centroids = SuperKMeans(n_clusters=size, dimensionality=rows.shape[1]).train(rows)
    return np.packbits(centroids > 0.5, axis=1)


def lance(packed, size):
    """Lance trains only as part of building an index, so that is what is timed."""
    import lance
    import pyarrow as pa

    column = pa.FixedSizeListArray.from_arrays(pa.array(packed.ravel()), packed.shape[1])
    with tempfile.TemporaryDirectory() as folder:
        dataset = lance.write_dataset(pa.table({"v": column}), folder)
        dataset.create_index("v", "IVF_FLAT", metric="hamming", num_partitions=size)
        return np.array(dataset.centroids(column="v").to_pylist(), np.uint8)


def kmodes(packed, size):
    from kmodes.kmodes import KModes

    fitted = KModes(size, n_init=1, random_state=0).fit(np.unpackbits(packed, axis=1))
    return np.packbits(fitted.cluster_centroids_, axis=1)


# name: the module that it needs, and the call
PEERS = {
    "faiss": ("faiss", faiss_ivf),
    "scikit-learn": ("sklearn", scikit_learn),
    "SuperKMeans": ("superkmeans", superkmeans),
    "Lance": ("lance", lance),
}
