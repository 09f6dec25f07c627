"""From a file back to a codebook or a tree."""

from typing import Any

from softvq._codebooks import storage
from softvq._codebooks.binary import BinaryCodebook
from softvq._codebooks.real import FloatCodebook
from softvq._estimators.tree import VocabularyTree
from softvq._utils.files import PathLike

# What a file can hold, by the name in its header.
SAVED_KINDS = {kind.saved_kind: kind for kind in (BinaryCodebook, FloatCodebook, VocabularyTree)}


def load(path: PathLike) -> Any:
    """Read the `BinaryCodebook`, `FloatCodebook` or `VocabularyTree` that `save` wrote.

    Parameters
    ----------
    path : str or path

    Raises
    ------
    ValueError
        If the file is damaged, is something else, or needs a newer softvq.
    """
    with open(path, "rb") as file:
        try:
            return storage.read(file, SAVED_KINDS)
        except MemoryError:
            raise
        except Exception as error:  # damage surfaces in zipfile, NumPy or JSON as almost anything
            cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            raise ValueError(f"{path} is not a readable softvq codebook: {cause}") from error
