"""scikit-learn's conventions: parameters, cloning, metadata routing and the output of `transform`.

scikit-learn is imported only in the methods that it alone calls.
"""

import copy
import functools
import importlib
import inspect
import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from softvq._data.input_format import InputFormat
from softvq._data.matrix import MAX_NAMED, ColumnNamesError, Matrix
from softvq._utils.checks import choice

WEIGHTED_METHODS = ("fit", "partial_fit", "score")  # those that a weight can be routed to
UNCHANGED = "$UNCHANGED$"  # scikit-learn's value for a request that stays as it is


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class Estimator:
    """The parameters are the constructor's arguments, kept as given and checked in `fit`."""

    # What `set_output` and `set_*_request` were told, by method. It is replaced, never changed.
    _requests: Mapping[str, Any] = {}

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments.

        Parameters
        ----------
        deep : ignored
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments.

        Parameters
        ----------
        **params
            Their names and new values.
        """
        for name in params.keys() - self._defaults().keys():
            raise ValueError(
                f"Invalid parameter {name!r} for {type(self).__name__}; "
                f"it takes {', '.join(self._defaults())}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(self._defaults()[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_clone__(self) -> Self:
        clone = type(self)(**copy.deepcopy(self.get_params()))
        if self._requests:
            clone._requests = self._requests
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            input_tags=InputTags(sparse=True),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_book")

    def _need_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            # Whoever expects scikit-learn's class has imported it.
            kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise kind(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _replace_results(self, results: dict[str, Any]) -> None:
        """Set the attributes of a fit, and forget those of an earlier one."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | results  # in one step, which Ctrl-C cannot part

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which methods have asked for `sample_weight`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for name in WEIGHTED_METHODS:
            method = getattr(self, name, None)
            if method and "sample_weight" in inspect.signature(method).parameters:
                alias = self._requests.get(name)
                getattr(request, name).add_request(param="sample_weight", alias=alias)
        return request

    def _request(self, method: str, alias: Any) -> Self:
        if alias == UNCHANGED:
            return self
        if not (alias is None or isinstance(alias, bool) or str(alias).isidentifier()):
            raise ValueError(f"sample_weight must be True, False, None or a name, not {alias!r}")
        self._requests = {**self._requests, method: alias}
        return self

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether scikit-learn's metadata routing is to pass weights to `score`.

        Parameters
        ----------
        sample_weight : bool, str or None
            True: pass them. False: do not. A name: pass what is given under that name. None: it
            is an error if any are given.
        """
        return self._request("score", sample_weight)


class WeightedFit(Estimator):
    """An estimator that is fitted with weights."""

    def set_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether scikit-learn's metadata routing is to pass weights to `fit`.

        Parameters
        ----------
        sample_weight
            As in `set_score_request`.
        """
        return self._request("fit", sample_weight)


class Transformer(WeightedFit):
    """One that also has a `transform` with a column a cluster."""

    n_clusters_: int
    n_features_in_: int

    def set_partial_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether scikit-learn's metadata routing is to pass weights to `partial_fit`.

        Parameters
        ----------
        sample_weight
            As in `set_score_request`.
        """
        return self._request("partial_fit", sample_weight)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` and `fit_transform` return.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            An array or a DataFrame. Until this is set, scikit-learn's `transform_output` holds.
        """
        if transform is not None:
            choice("transform", transform, ("default", "pandas", "polars"))
            self._requests = {**self._requests, "transform": transform}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of `transform`.

        Parameters
        ----------
        input_features : list of str, optional
            It is only checked against the columns of the fit.
        """
        self._need_fit()
        if input_features is not None:
            known = getattr(self, "feature_names_in_", input_features)
            if not np.array_equal(known, input_features):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(input_features)}"
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{j}" for j in range(self.n_clusters_)], object)

    def _as_output(self, distances: np.ndarray, X: Any) -> Any:
        """The result of `transform` on X, in the container that was asked for."""
        library = self._requests.get("transform")
        if library is None and "sklearn" in sys.modules:
            library = sys.modules["sklearn"].get_config()["transform_output"]
        if library in (None, "default"):
            return distances
        frame, names = importlib.import_module(library).DataFrame, self.get_feature_names_out()
        if library == "pandas":
            return frame(distances, X.index if hasattr(X, "iloc") else None, names, copy=False)
        return frame(distances, schema=names.tolist(), orient="row")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags


def column_results(matrix: Matrix) -> dict[str, Any]:
    """The attributes that describe the columns of a fit. Only names that are text are listed."""
    results: dict[str, Any] = {"n_features_in_": matrix.n_columns}
    if matrix.names and matrix.names == matrix.contents.labels:
        results["feature_names_in_"] = np.array(matrix.names, object)
    return results


def adopt(estimator: Estimator, input_format: InputFormat, X: Any) -> Matrix:
    """`input_format.adopt`. Wrong names are also told in the words that scikit-learn requires."""
    try:
        return input_format.adopt(X, type(estimator).__name__)
    except ColumnNamesError as error:
        given, known, lines = set(error.given), set(error.known), [str(error)]
        lines.append("The feature names should match those that were passed during fit.")
        for heading, names in [
            ("Feature names unseen at fit time:", given - known),
            ("Feature names seen at fit time, yet now missing:", known - given),
        ]:
            if names:
                lines += [heading, *(f"- {name}" for name in sorted(names)[:MAX_NAMED])]
        if given == known:
            lines.append("Feature names must be in the same order as they were in fit.")
        raise ValueError("\n".join(lines) + "\n") from None
