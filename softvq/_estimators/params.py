"""scikit-learn's conventions, without importing it."""

import functools
import inspect
import sys
from typing import Any, Self


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class Params:
    """The parameters are the constructor's arguments, kept as given and checked in `fit`."""

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments."""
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

    def _need_fit(self) -> None:
        if not hasattr(self, "cluster_centers_"):
            # Whoever expects scikit-learn's class has imported it.
            kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise kind(f"this {type(self).__name__} is not fitted yet; call fit first")
