"""Vector-quantizer design for binary and real vectors."""

import importlib
from typing import TYPE_CHECKING, Any

from softvq._codebooks.binary import BinaryCodebook
from softvq._codebooks.real import FloatCodebook
from softvq._core.cpu import cpu_features
from softvq._estimators.binary import BinaryVQ
from softvq._estimators.real import FloatVQ
from softvq._estimators.tree import VocabularyTree
from softvq._linkage import linkage
from softvq._loading import load

if TYPE_CHECKING:
    from softvq import images, interop, plot, privacy

__version__ = "0.1.0"

__all__ = [
    "BinaryCodebook",
    "BinaryVQ",
    "FloatCodebook",
    "FloatVQ",
    "VocabularyTree",
    "cpu_features",
    "images",
    "interop",
    "linkage",
    "load",
    "plot",
    "privacy",
]


def __getattr__(name: str) -> Any:
    if name in __all__:  # the submodules load on first use, to keep the import quick
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
