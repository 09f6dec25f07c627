"""Other tools' codebooks for packed rows. Each call includes what its users must do around it."""

import ctypes
import ctypes.util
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


def imagequant(picture):
    """The palette and each pixel's index, from libimagequant at its defaults, without dithering."""
    library, pointer = ctypes.CDLL(ctypes.util.find_library("imagequant")), ctypes.c_void_p
    for name in ("attr_create", "image_create_rgba", "get_palette"):
        getattr(library, f"liq_{name}").restype = pointer
    height, width, _ = picture.shape
    rgba = np.dstack([picture, np.full((height, width), 255, np.uint8)])
    indices, result = np.empty(height * width, np.uint8), pointer()
    settings, pixels = pointer(library.liq_attr_create()), pointer(rgba.ctypes.data)
    gamma = ctypes.c_double(0)
    image = pointer(library.liq_image_create_rgba(settings, pixels, width, height, gamma))
    library.liq_image_quantize(image, settings, ctypes.byref(result))
    library.liq_set_dithering_level(result, ctypes.c_float(0))
    room = ctypes.c_size_t(len(indices))
    library.liq_write_remapped_image(result, image, pointer(indices.ctypes.data), room)
    count_and_colours = ctypes.string_at(library.liq_get_palette(result), 4 + 4 * 256)
    library.liq_result_destroy(result)
    library.liq_image_destroy(image)
    library.liq_attr_destroy(settings)
    return np.frombuffer(count_and_colours[4:], np.uint8).reshape(256, 4)[:, :3], indices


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
