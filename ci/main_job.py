"""The main job on an installed softvq: train, encode, save and load. Prints a digest that must be
the same on every platform."""

import hashlib
import importlib.resources
import tempfile
from pathlib import Path

import numpy as np

import softvq

rng = np.random.default_rng(0)
prototypes = rng.random((32, 200)) < 0.5
bits = prototypes[rng.integers(32, size=3000)] ^ (rng.random((3000, 200)) < 0.1)
rows = np.packbits(bits, axis=1)

vq = softvq.BinaryVQ(32, packed=True).fit(rows)
assert vq.distortion_ == softvq.BinaryCodebook(prototypes).distortion(bits)
with tempfile.TemporaryDirectory() as folder:
    vq.codebook_.save(Path(folder, "book.npz"))
    assert np.array_equal(softvq.load(Path(folder, "book.npz")).encode(rows), vq.labels_)

digest = hashlib.sha256(vq.cluster_centers_.tobytes())
for method in ("auto", "gla", "sa", "pnn", "split"):
    for estimator in (softvq.BinaryVQ, softvq.FloatVQ):
        digest.update(estimator(9, method).fit(bits[:300, :40]).cluster_centers_.tobytes())
for vq in (softvq.BinaryVQ(9, metric="jaccard"), softvq.FloatVQ(9, metric="cosine")):
    digest.update(vq.fit(bits[:300]).cluster_centers_.tobytes())
for vq in (softvq.BinaryVQ(9), softvq.FloatVQ(9)):
    digest.update(vq.fit(bits[:300]).partial_fit(bits[300:600]).cluster_centers_.tobytes())
for vq in (softvq.BinaryVQ(12, max_cell_size=25), softvq.FloatVQ(12, max_cell_size=25)):
    digest.update(vq.fit(bits[:300]).labels_.tobytes())
assert softvq.privacy.anonymize(rng.random((40, 3)), k=4).report.smallest_group >= 4

package = importlib.resources.files("softvq")
assert (package / "py.typed").is_file()
assert (package / "_core" / "search" / "nearest.pyi").is_file()
assert Path(softvq.__file__).parents[1] != Path(__file__).resolve().parents[1], "not installed"
print(softvq.cpu_features()["in_use"], digest.hexdigest()[:16])
