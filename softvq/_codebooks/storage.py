"""The codebook file: an uncompressed .npz of `format_version`, `header` (JSON) and the arrays."""

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from softvq._utils.files import PathLike, atomic_write

FORMAT_VERSION = 2  # version 1 has no metric among the options, which is then the default one
MAX_HEADER = 2**26


def write(path: PathLike, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    try:
        text = json.dumps(header).encode()
    except (TypeError, ValueError) as error:
        raise ValueError(f"metadata must be something that JSON can hold: {error}") from None
    if len(text) > MAX_HEADER:
        raise ValueError(f"metadata and column names are past the limit of {MAX_HEADER:,} bytes")
    members: dict[str, Any] = {
        "format_version": np.int64(FORMAT_VERSION),
        "header": np.frombuffer(text, np.uint8),
        **arrays,
    }
    with atomic_write(path) as file:
        np.savez(file, **members)


def read(file: io.BufferedReader, kinds: Mapping[str, Any]) -> Any:
    """The object in a file, made by the class that `kinds` has for it.

    A size in a damaged file is not trusted: no more is allocated than the file holds.
    """
    room = os.fstat(file.fileno()).st_size
    with zipfile.ZipFile(file) as archive:
        version = _array(archive, "format_version", 1024).item()
        if version not in range(1, FORMAT_VERSION + 1):
            advice = "; upgrade softvq" if version > FORMAT_VERSION else ""
            raise ValueError(
                f"its format version is {version} and this softvq reads "
                f"up to {FORMAT_VERSION}{advice}"
            )
        header = json.loads(_array(archive, "header", min(room, MAX_HEADER + 1024)).tobytes())
        if header["kind"] not in kinds:
            raise ValueError(f"it holds a {header['kind']!r}")
        names = kinds[header["kind"]].saved_arrays
        arrays = {name: _array(archive, name, room) for name in names}
    return kinds[header["kind"]].from_saved(header, arrays)


def _array(archive: zipfile.ZipFile, name: str, room: int) -> np.ndarray:
    if f"{name}.npy" not in archive.namelist():
        raise ValueError(f"it has no {name!r}")
    member = archive.getinfo(f"{name}.npy")
    if max(member.file_size, member.compress_size) > room:
        raise ValueError(f"its {name!r} claims {member.file_size:,} bytes, more than it can hold")
    with archive.open(member) as stream:
        content = stream.read(member.file_size + 1)  # to the end, which checks the CRC
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(buffer)
    if (
        dtype.kind not in "biuf"
        or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell()
    ):
        raise ValueError(f"its {name!r} does not hold the {shape} numbers that it claims")
    return np.frombuffer(content, dtype, offset=buffer.tell()).reshape(
        shape, order="F" if fortran else "C"
    )
