"""Files that hold an array of numbers. All but .npz and HDF5 are mapped into memory."""

import contextlib
import shlex
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq._utils.extras import require
from softvq.cli.formats.input_file import InputFile

MAX_BATCH_BYTES = 2**25  # Larger batches take more memory, and smaller ones more time.
# The formats of the nearest-neighbour benchmarks, with the type of their numbers.
BENCHMARK_DTYPES = {"fvecs": "<f4", "bvecs": "u1", "fbin": "<f4", "u8bin": "u1", "i8bin": "i1"}


def read_arrays(file: InputFile, kind: str, whole: bool) -> Iterator[tuple[int, NDArray[Any]]]:
    """The file's array, or for HDF5 its batches unless `whole`, each after its first row."""
    if kind == "hdf5":
        with require("h5py", "cli").File(file.path) as stored:
            names: list[str] = []
            stored.visit(names.append)
            arrays = {name: stored[name] for name in names if hasattr(stored[name], "ndim")}
            array = _chosen(arrays, file.sheet)
            step = (
                len(array)
                if whole or array.ndim == 1
                else MAX_BATCH_BYTES * len(array) // array.nbytes + 1
            )
            yield from ((at, array[at : at + step]) for at in range(0, len(array), step))
    elif kind == "npz":
        try:
            with open(file.path, "rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                if "format_version" in archive:
                    raise ValueError("it is a codebook, not data")
                yield 0, _chosen(_readable(archive), file.sheet)
        except zipfile.BadZipFile as error:
            raise ValueError(f"this is not a whole .npz file ({error})") from None
    else:
        yield 0, _checked(map_npy(file.path) if kind == "npy" else _map_benchmark(file.path, kind))


def map_npy(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"this is not a whole .npy file of numbers ({error})") from None


def _map_benchmark(path: Path, kind: str) -> NDArray[Any]:
    """In *vecs each row starts with its length. In *bin the file starts with the array's shape."""
    dtype, size = np.dtype(BENCHMARK_DTYPES[kind]), path.stat().st_size
    start = np.fromfile(path, "<u4", 2).tolist()
    if kind.endswith("bin"):
        if len(start) == 2 and size == 8 + start[0] * start[1] * dtype.itemsize:
            return np.memmap(path, dtype, "r", 8, tuple(start))
    elif start and size % (4 + start[0] * dtype.itemsize) == 0:
        rows = np.memmap(path, [("length", "<u4"), ("vector", dtype, (start[0],))], "r")
        if (rows["length"] == start[0]).all():
            return rows["vector"]
    raise ValueError(f"this is not a whole .{kind} file: its size does not fit the shape it states")


def _readable(archive: Any) -> dict[str, Any]:
    """The arrays of an .npz file, but for those of Python's objects, which are never unpickled."""
    arrays = {}
    for name in archive:
        with contextlib.suppress(ValueError):
            arrays[name] = archive[name]
    return arrays


def _chosen(arrays: Mapping[str, Any], name: str | None) -> Any:
    """The array of this name, or else the only matrix of numbers, or else the only array."""
    matrices = [n for n, array in arrays.items() if array.ndim > 1 and array.dtype.kind in "biuf"]
    if name is None and len(matrices or arrays) == 1:
        [name] = matrices or arrays
    if name is not None and name.lstrip("/") in arrays:
        return _checked(arrays[name.lstrip("/")])
    if not matrices:
        raise ValueError("it holds no dense matrix of numbers")
    shapes = ", ".join(f"{n} {arrays[n].shape}" for n in matrices)
    largest = max(matrices, key=lambda n: arrays[n].size)
    raise ValueError(f"it holds {shapes}; name the data, as in --array {shlex.quote(largest)}")


def _checked(array: Any) -> Any:
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "biuf":
        raise ValueError(
            f"it must hold numbers, one vector a row, not {array.dtype} of shape {array.shape}"
        )
    return array
