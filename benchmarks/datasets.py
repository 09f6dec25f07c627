"""The sets that are measured: generated ones, and real ones when their folder is given."""

import functools
import gzip
from pathlib import Path

import numpy as np

from softvq import images

REAL_BITS = {"minilm": 1024, "orb": 1024, "fashion": 256, "morgan": 256}
GENERATED_BITS = {"planted": 1024, "signs": 256, "sparse": 256}
REAL_FLOATS = {"minilm": 1024, "sift": 1024, "fashion": 256}
GENERATED_FLOATS = {"embeddings": 1024}
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
PICTURES = ("bridge", "camera", "ccitt5")


def planted(n_rows, size, n_bits=256, flip=0.05, seed=0):
    """Packed rows around random prototypes, and the prototypes."""
    rng = np.random.default_rng(seed)
    prototypes = np.packbits(rng.random((size, n_bits)) < 0.5, axis=1)
    noise = np.packbits(rng.random((n_rows, n_bits), np.float32) < flip, axis=1)
    return prototypes[rng.integers(size, size=n_rows)] ^ noise, prototypes


def hashes(n_rows, n_bits, radius, seed=0):
    """Packed random hashes. A tenth are copies of others, with up to `radius` bits flipped."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(256, size=(n_rows, n_bits // 8), dtype=np.uint8)
    copies = rng.choice(n_rows, n_rows // 10, replace=False)
    rows[copies] = rows[rng.integers(n_rows, size=len(copies))]
    n_flips = rng.integers(radius + 1, size=len(copies))
    for flip in range(radius):
        flipped = copies[n_flips > flip]
        bits = rng.integers(n_bits, size=len(flipped))
        rows[flipped, bits // 8] ^= (1 << bits % 8).astype(np.uint8)
    return rows


def sparse_planted(n_rows, size, n_set, kept, n_bits=2048, seed=0):
    """Packed rows that keep some of a sparse prototype's bits and add two; and the prototypes."""
    rng = np.random.default_rng(seed)
    prototypes = rng.random((size, n_bits)).argsort(axis=1) < n_set
    rows = prototypes[rng.integers(size, size=n_rows)]
    rows &= rng.random(rows.shape, np.float32) < kept
    rows[np.arange(n_rows)[:, None], rng.integers(n_bits, size=(n_rows, 2))] = True
    return np.packbits(rows, axis=1), np.packbits(prototypes, axis=1)


def embeddings(n_rows, dim, seed=0):
    """Like sentence embeddings: overlapping topics, a falling spectrum, unit length."""
    rng = np.random.default_rng(seed)
    topics = rng.standard_normal((2000, dim), np.float32)
    rows = topics[rng.zipf(1.2, n_rows) % 2000] + 1.5 * rng.standard_normal(
        (n_rows, dim), np.float32
    )
    rotation = np.linalg.qr(rng.standard_normal((dim, dim)))[0]
    rows = rows @ (rotation / np.sqrt(np.arange(8, dim + 8))[:, None]).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def write_clustered(path, n_rows, size):
    """A map of 256-bit rows around prototypes that themselves come in families."""
    rng = np.random.default_rng(0)
    prototypes = planted(size, max(1, size // 16), flip=0.2)[0].view(np.uint64)
    rows = np.lib.format.open_memmap(path, "w+", np.uint8, (n_rows, 32))
    for at in range(0, n_rows, 2**20):
        count = min(2**20, n_rows - at)
        noise = np.bitwise_and.reduce(rng.integers(2**64, size=(3, count, 4), dtype=np.uint64))
        rows[at : at + count] = (prototypes[rng.integers(size, size=count)] ^ noise).view(np.uint8)
    rows.flush()
    return np.load(path, mmap_mode="r")


@functools.cache
def bits(name, folder):
    """Packed rows and the number of codevectors."""
    if name in REAL_BITS:
        return np.load(folder / "bits" / f"{name}.npy"), REAL_BITS[name]
    if name == "planted":
        rows = planted(100_000, 1024)[0]
    elif name == "signs":
        rows = np.packbits(embeddings(30_000, 384) > 0, axis=1)
    else:
        rows = np.packbits(embeddings(20_000, 1024) > 0.065, axis=1)
    return rows, GENERATED_BITS[name]


@functools.lru_cache(1)
def reals(name, folder):
    """float32 rows and the number of codevectors."""
    if name in GENERATED_FLOATS:
        return embeddings(50_000, 384), GENERATED_FLOATS[name]
    if name == "fashion":
        files = (FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
        pixels = b"".join(gzip.decompress(file.read_bytes())[16:] for file in files)
        rows = np.frombuffer(pixels, np.uint8).reshape(-1, 784)
    else:
        rows = np.load(folder / "reals" / f"{name}.npy")
    return rows.astype(np.float32), REAL_FLOATS[name]


def signs(n_rows, n_bits=256):
    """Packed signs of `embeddings`: rows with structure, but without planted clusters."""
    return np.packbits(embeddings(n_rows, n_bits) > 0, axis=1)


def picture(name, folder):
    from PIL import Image

    if name == "hopper":  # the portrait that Matplotlib ships
        from matplotlib.cbook import get_sample_data

        path = get_sample_data("grace_hopper.jpg", asfileobj=False)
        return np.asarray(Image.open(path).convert("L").resize((256, 256)))
    return np.asarray(Image.open(folder / "images" / f"{name}.png").convert("L"))


def blocks(name, folder):
    """The paper's training sets: BTC bit planes, or the distinct blocks of the fax page."""
    if name == "ccitt5":
        return np.unique(images.to_blocks(picture(name, folder) > 127), axis=0)
    return images.btc(picture(name, folder)).planes


def rootrot(folder):
    return np.loadtxt(
        folder / "tables" / "rootrot.csv", delimiter=",", skiprows=3, usecols=range(2, 58)
    )
