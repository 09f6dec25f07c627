"""A row of weight 0 is absent, even if it could not be present."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from softvq import BinaryVQ, FloatVQ

RNG = np.random.default_rng(0)
ROWS = (RNG.random((80, 12)) < 0.5) * 1.0
WEIGHTS = 1 * (np.arange(80) % 9 > 0)
KINDS = {
    "zeros": (FloatVQ, {"metric": "cosine"}, 0),
    "gaps": (BinaryVQ, {"missing": "ignore"}, np.nan),
}
HOLDERS = {
    "array": np.array,
    "frame": lambda X: pd.DataFrame(X).add_prefix("c"),
    "dask": lambda X: da.from_array(X, (30, -1)),
    "sparse": scipy.sparse.csr_array,
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize(("estimator", "options", "blank"), KINDS.values(), ids=KINDS)
def test_a_blank_row_of_weight_0_changes_nothing(estimator, options, blank, hold):
    X = hold(np.where(WEIGHTS[:, None], ROWS, blank))
    expected = estimator(4, **options).fit(hold(ROWS), sample_weight=WEIGHTS)
    vq = estimator(4, **options).fit(X, sample_weight=WEIGHTS)
    np.testing.assert_array_equal(vq.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(np.asarray(vq.labels_) * WEIGHTS, expected.labels_ * WEIGHTS)
    assert vq.score(X, sample_weight=WEIGHTS) == pytest.approx(-expected.inertia_)
    assert vq.partial_fit(X, sample_weight=WEIGHTS).cell_sizes_.sum() == WEIGHTS.sum()
    with pytest.raises(ValueError, match=r"row 18 .*is all"):
        vq.fit(X, sample_weight=WEIGHTS + (np.arange(80) == 18))
