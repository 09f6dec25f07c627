"""From a file back to a codebook."""

import dataclasses

from softvq._codebooks import storage
from softvq._codebooks.binary import BinaryCodebook
from softvq._codebooks.real import FloatCodebook
from softvq._files import PathLike


def load(path: PathLike) -> BinaryCodebook | FloatCodebook:
    """Read a codebook that `save` wrote.

    Raises ValueError if the file is damaged, is something else, or needs a newer softvq.
    """
    with open(path, "rb") as file:
        try:
            header, vectors = storage.read(file)
            kinds = {kind._kind: kind for kind in (BinaryCodebook, FloatCodebook)}
            book: BinaryCodebook | FloatCodebook = kinds[header["kind"]](
                vectors, **header["options"]
            )
            book._metadata = dict(header["metadata"])
            if header["feature_names"] is not None:
                names = tuple(map(str, header["feature_names"]))
                if len(names) != book._form.n_columns:
                    raise ValueError("its column names do not fit its vectors")
                book._form = dataclasses.replace(book._form, names=names)
        except MemoryError:
            raise
        except (
            Exception
        ) as error:  # damage can surface in zipfile, NumPy or JSON as almost anything
            cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            raise ValueError(f"{path} is not a readable softvq codebook: {cause}") from error
    return book
