"""From a file back to a codebook or a tree."""

import zipfile
from typing import Any

from softvq._codebooks import storage
from softvq._codebooks.binary import BinaryCodebook
from softvq._codebooks.product import ProductCodebook
from softvq._codebooks.real import FloatCodebook
from softvq._codebooks.residual import ResidualCodebook
from softvq._estimators.tree import VocabularyTree
from softvq._utils.files import PathLike

# What a file can hold, by the name in its header.
SAVED_KINDS = {
    kind.saved_kind: kind
    for kind in (BinaryCodebook, FloatCodebook, ProductCodebook, ResidualCodebook, VocabularyTree)
}


def load(path: PathLike) -> Any:
    """Read the codebook of any kind, or the `VocabularyTree`, that `save` wrote.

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
            cause = str(error) if type(error) is ValueError else "its contents are damaged"
            if not zipfile.is_zipfile(file):
                cause = "it is not a whole .npz file, as save writes"
            raise ValueError(f"{path} is not a readable softvq codebook: {cause}") from error
