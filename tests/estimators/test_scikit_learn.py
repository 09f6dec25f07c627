"""The shipped estimators work in scikit-learn as `KMeans` does."""

import importlib.util
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, StandardScaler
from sklearn.utils import estimator_checks

from softvq import BinaryVQ, FloatVQ, VocabularyTree
from softvq._data.matrix import Matrix

# `check_estimator` leaves these out, or picks them by scikit-learn's own base classes.
CLUSTERING_CHECKS = [
    "clusterer_compute_labels_predict",
    "estimators_partial_fit_n_features",
    "dataframe_column_names_consistency",
]
OUTPUT_CHECKS = [
    "set_output_transform",
    "set_output_transform_pandas",
    "set_output_transform_polars",
    "global_output_transform_pandas",
    "global_set_output_transform_polars",
    "transformer_get_feature_names_out",
    "transformer_get_feature_names_out_pandas",
    "get_feature_names_out_error",
]


def assert_checks_pass(estimator, more):
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 35
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    for name in more:
        if "polars" in name and not importlib.util.find_spec("polars"):
            continue
        getattr(estimator_checks, f"check_{name}")(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore")
def test_float_vq_passes_the_estimator_checks():
    assert_checks_pass(FloatVQ(3), ["clustering", *CLUSTERING_CHECKS, *OUTPUT_CHECKS])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [BinaryVQ(3), BinaryVQ(3, missing="ignore"), VocabularyTree(2, 2)], ids=repr
)
def test_the_estimator_checks_pass_on_bits(estimator, monkeypatch):
    """The checks bring real numbers, so each is turned into a bit as it is read."""
    run = Matrix.run

    def as_bits(matrix, start, stop):
        values = run(matrix, start, stop)
        return np.where(np.isfinite(values), np.floor(values * 7.3) % 2, values)

    monkeypatch.setattr(Matrix, "run", as_bits)
    more = CLUSTERING_CHECKS + OUTPUT_CHECKS if isinstance(estimator, BinaryVQ) else []
    assert_checks_pass(estimator, more)


@pytest.mark.parametrize("estimator", [BinaryVQ(5, "sa"), FloatVQ(3, tol=0.1), VocabularyTree(3)])
def test_clone(estimator):
    assert clone(estimator).get_params() == estimator.get_params()
    assert repr(clone(estimator)) == repr(estimator)


@pytest.mark.parametrize("steps", [(Binarizer(), BinaryVQ()), (StandardScaler(), FloatVQ())])
def test_pipeline_and_grid_search(rng, steps):
    y = rng.integers(4, size=200)
    X = 4 * rng.normal(size=(4, 30))[y] + rng.normal(size=(200, 30))
    grid = {f"{type(steps[1]).__name__.lower()}__n_clusters": [1, 4]}
    alone = GridSearchCV(make_pipeline(*steps), grid, cv=2).fit(X)
    assert len(set(zip(alone.predict(X), y, strict=True))) == 4
    assert (
        GridSearchCV(make_pipeline(*steps, LogisticRegression()), grid, cv=2).fit(X, y).best_score_
        == 1
    )


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.normal(size=(60, 8)), index=np.arange(60) + 100).add_prefix("c")


@pytest.mark.parametrize("kind", [BinaryVQ, FloatVQ])
def test_frames_come_out_of_a_pipeline(kind, frame):
    pipeline = make_pipeline(Binarizer(), kind(3))
    plain = pipeline.fit_transform(frame)
    with config_context(transform_output="pandas"):
        results = [pipeline.fit_transform(frame)]
    pipeline = clone(pickle.loads(pickle.dumps(pipeline.set_output(transform="pandas"))))
    results += [pipeline.fit_transform(frame), pipeline.transform(frame)]
    names = [f"{kind.__name__.lower()}{j}" for j in range(3)]
    for result in results:
        pd.testing.assert_frame_equal(result, pd.DataFrame(plain, frame.index, names))
    both = make_column_transformer((pipeline, ["c0", "c1", "c2"]), remainder="passthrough")
    assert both.set_output(transform="pandas").fit_transform(frame).shape == (60, 8)


@pytest.mark.parametrize("kind", [BinaryVQ, FloatVQ])
def test_weights_are_routed(kind, frame):
    weights, bits = np.arange(60.0), (frame > 0) * 1.0
    expected = kind(3).fit(bits, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Binarizer(), vq := kind(3))
        assert pipeline.fit(frame).score(frame) == pytest.approx(-vq.inertia_)
        with pytest.raises(ValueError, match="set_fit_request"):
            pipeline.fit(frame, sample_weight=weights)
        vq.set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
        pipeline = clone(pipeline)
        np.testing.assert_array_equal(pipeline.fit_predict(frame, w=weights), expected.labels_)
        np.testing.assert_array_equal(
            pipeline.fit_transform(frame, w=weights), expected.transform(bits)
        )
        assert pipeline.score(frame, sample_weight=weights) == pytest.approx(-expected.inertia_)
        if hasattr(pipeline, "set_score_request"):  # Older pipelines must ask for themselves too.
            pipeline.set_score_request(sample_weight=True)
        search = GridSearchCV(pipeline, {f"{kind.__name__.lower()}__n_clusters": [1, 4]}, cv=2)
        assert search.fit(frame, w=weights, sample_weight=weights).best_index_ == 1


@pytest.mark.parametrize("routing", [False, True])
def test_a_tree_in_a_pipeline(frame, routing):
    pipeline, alone = make_pipeline(Binarizer(), VocabularyTree(2, 2)), VocabularyTree(2, 2)
    with config_context(enable_metadata_routing=routing):
        np.testing.assert_array_equal(pipeline.fit_predict(frame), alone.fit(frame > 0).labels_)
        np.testing.assert_array_equal(pipeline.predict(frame), alone.labels_)
        assert pipeline.score(frame) == pytest.approx(-60 * alone.distortion_)
        search = GridSearchCV(pipeline, {"vocabularytree__depth": [1, 3]}, cv=2)
        assert search.fit(frame).best_index_ == 1
