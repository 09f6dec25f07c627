"""Vector-quantizer design for binary and real vectors."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from softvq import images, interop, plot, privacy
    from softvq._codebooks.binary import BinaryCodebook
    from softvq._codebooks.product import ProductCodebook
    from softvq._codebooks.real import FloatCodebook
    from softvq._codebooks.residual import ResidualCodebook
    from softvq._core.runtime.cpu import cpu_features
    from softvq._estimators.binary import BinaryVQ
    from softvq._estimators.product import ProductVQ
    from softvq._estimators.real import FloatVQ
    from softvq._estimators.residual import ResidualVQ
    from softvq._estimators.tree import VocabularyTree
    from softvq._grouping import group_within, pick_diverse
    from softvq._linkage import linkage
    from softvq._loading import load

__version__ = "0.3.0"

__all__ = [
    "BinaryCodebook",
    "BinaryVQ",
    "FloatCodebook",
    "FloatVQ",
    "ProductCodebook",
    "ProductVQ",
    "ResidualCodebook",
    "ResidualVQ",
    "VocabularyTree",
    "cpu_features",
    "group_within",
    "images",
    "interop",
    "linkage",
    "load",
    "pick_diverse",
    "plot",
    "privacy",
]

# Every name loads on first use, so that a program pays only for what it calls.
_HOMES = {
    "BinaryCodebook": "_codebooks.binary",
    "BinaryVQ": "_estimators.binary",
    "FloatCodebook": "_codebooks.real",
    "FloatVQ": "_estimators.real",
    "ProductCodebook": "_codebooks.product",
    "ProductVQ": "_estimators.product",
    "ResidualCodebook": "_codebooks.residual",
    "ResidualVQ": "_estimators.residual",
    "VocabularyTree": "_estimators.tree",
    "cpu_features": "_core.runtime.cpu",
    "group_within": "_grouping",
    "linkage": "_linkage",
    "load": "_loading",
    "pick_diverse": "_grouping",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
