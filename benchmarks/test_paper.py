"""Short vectors and the paper's methods, against scikit-learn, fastcluster and NumPy."""

import fastcluster
import numpy as np
import pytest
from sklearn.cluster import KMeans

from benchmarks import datasets
from benchmarks.reference import gla, pnn, search, split
from softvq import BinaryVQ

SIZE = 256
TWINS = {
    "sa": lambda rows, **rest: gla.sa(rows, SIZE, np.random.default_rng(0), **rest),
    "pnn": lambda rows, **rest: pnn.pnn(rows, SIZE, **rest),
    "split": lambda rows, **rest: split.split(rows, SIZE, **rest),
}


def test_short_auto(race, picture):
    rows = datasets.blocks(*picture)
    floats = rows.astype(np.float32)
    race.ours(lambda: BinaryVQ(SIZE).fit(rows))
    theirs = race.against("scikit-learn", lambda: KMeans(SIZE, random_state=0).fit(floats))
    worst = max(BinaryVQ(SIZE, random_state=seed).fit(rows).distortion_ for seed in range(10))
    race.note(
        {
            "worst of 10 seeds": worst,
            "with effort=100": BinaryVQ(SIZE, effort=100).fit(rows).distortion_,
            "scikit-learn's": search.distortion(floats, theirs.cluster_centers_),
        }
    )
    assert worst < search.distortion(floats, theirs.cluster_centers_)


@pytest.mark.parametrize("centroids", ["soft", "binary"])
@pytest.mark.parametrize("method", TWINS)
def test_twin(race, picture, method, centroids):
    rows = datasets.blocks(*picture)

    def twin():  # it, too, works on the distinct rows with weights
        keys = np.packbits(rows, axis=1).view(np.uint16)
        _, first, weights = np.unique(keys, return_index=True, return_counts=True)
        distinct = rows[first].astype(np.float32)
        found = TWINS[method](distinct, binary=centroids == "binary", weights=weights)
        return search.distortion(distinct, found, weights)

    ours = race.ours(lambda: BinaryVQ(SIZE, method, centroids).fit(rows)).distortion_
    theirs = race.against("NumPy", twin)
    race.note({"distortion": ours, "NumPy's": theirs})
    assert ours < 1.03 * theirs


@pytest.mark.parametrize("name", ["bridge", "orb", "signs"])
def test_ward(race, request, name):
    folder = None if name == "signs" else request.getfixturevalue("data_dir")
    if name == "bridge":
        rows = datasets.blocks(name, folder)
    else:
        rows = np.unpackbits(datasets.bits(name, folder)[0][: 10_000 if folder else 4000], axis=1)
    floats = rows.astype(float)
    fitted = race.ours(lambda: BinaryVQ(SIZE, "pnn").fit(rows))
    race.against("linkage", lambda: fastcluster.linkage(floats, "ward"))
    race.against("linkage_vector", lambda: fastcluster.linkage_vector(floats, "ward"))
    assert fitted.n_clusters_ == SIZE
