"""Bit vectors as hex digits: plain hashes, and FPS fingerprints.

A hash is read as written, its first digit holding the first four bits. FPS, chemfp's format,
puts the first bit lowest in the first byte and may give the width in a ``#num_bits=`` line.
"""

import re
import statistics
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softvq.cli.formats.cells import CellError
from softvq.cli.formats.input_file import InputFile, lines_of

_is_hex = re.compile("[0-9a-fA-F]+").fullmatch


class Hexes(NamedTuple):
    packed: NDArray[np.uint8]
    n_bits: int
    ids: list[str] | None
    type: str | None  # How the fingerprints were made, from an FPS file's "#type=" line.


def pack_hex(texts: list[str], n_bits: int | None) -> tuple[NDArray[np.uint8], int]:
    """The bytes of hex texts of one length, and their number of bits. Raises `CellError`.

    Hashes that were printed as numbers lack their leading zeros, which `n_bits` puts back.
    """
    if bad := [row for row, text in enumerate(texts) if not _is_hex(text)]:
        raise CellError(bad, "is not hex")
    may_be_unpadded = not any(text[0] == "0" and text[1:] for text in texts)
    if n_bits and may_be_unpadded:
        texts = [text.zfill(-(-n_bits // 4)) for text in texts]
    width = statistics.mode(map(len, texts))
    if bad := [row for row, text in enumerate(texts) if len(text) != width]:
        problem = f"has {len(texts[bad[0]])} hex digits, not the same length as most ({width})"
        fix = f"add --n-bits {4 * width} if the hashes were written without their leading zeros"
        is_shorter = width == max(map(len, texts))
        raise CellError(bad, problem, fix if may_be_unpadded and is_shorter else "")
    padding = "0" * (width % 2)
    packed = np.frombuffer(bytes.fromhex(padding.join(texts) + padding), np.uint8)
    return packed.reshape(len(texts), -1), 4 * width


def read_hexes(file: InputFile, fps: bool, n_bits: int | None) -> Hexes:
    """Read one vector a line. `n_bits` is as for `pack_hex`."""
    stated: dict[str, str] = {}
    lines, texts, ids = [], [], []
    for number, line in enumerate(map(str.strip, lines_of(file.content())), 1):
        if fps and (setting := re.fullmatch("#(num_bits|type)=(.*)", line)):
            value = " ".join(setting[2].split())
            if setting[1] == "num_bits" and not re.fullmatch("[1-9][0-9]{0,8}", value):
                raise ValueError(f"line {number}: num_bits is {value[:20]!r}, not a bit count")
            if stated.setdefault(setting[1], value) != value:
                raise ValueError(f"line {number}: {setting[1]} differs from that of a line above")
        elif line and not line.startswith("#"):
            digits, *rest = line.split(maxsplit=1)
            lines.append(number)
            texts.append(digits[2:] if digits[:2] in ("0x", "0X") and not fps else digits)
            ids.append(rest[0].partition("\t")[0] if rest else "")
    if not ids:
        raise ValueError(f"there are no {'fingerprints' if fps else 'hashes'} in the file")
    try:
        packed, width = pack_hex(texts, None if fps else n_bits)
    except CellError as error:
        fix = "" if fps else error.fix
        if re.search("[,;|]", texts[error.rows[0]]):
            fix = "add --format text if this is a table"
        advice = fix or file.correct_or_drop([lines[row] for row in error.rows])
        raise ValueError(f"line {lines[error.rows[0]]} {error}; {advice}") from None
    if fps:
        digits_held, width = width // 4, int(stated.get("num_bits", width))
        if digits_held != (needed := 2 * -(-width // 8)):
            raise ValueError(
                f"line {lines[0]} has {digits_held} hex digits where {needed} are needed"
            )
        if width % 8 and (beyond := packed[:, -1] >> width % 8 > 0).any():
            raise ValueError(f"line {lines[beyond.argmax()]} has a bit set beyond num_bits={width}")
    return Hexes(packed, width, ids if any(ids) else None, stated.get("type"))


def write_hexes(file: BinaryIO, hexes: Hexes, fps: bool) -> None:
    """Write one vector a line, with its identifier if it has one; FPS needs one."""
    packed, n_bits, ids, kind = hexes
    digits = 2 * packed.shape[1] if fps else -(-n_bits // 4)
    if fps:
        file.write(f"#FPS1\n#num_bits={n_bits}\n".encode())
        file.write(f"#type={kind}\n".encode() if kind else b"")
        ids = ids or [str(number) for number in range(1, len(packed) + 1)]
    for at, row in enumerate(packed):
        name = "\t" + re.sub("[\t\r\n]", " ", ids[at]) if ids else ""
        file.write(f"{row.tobytes().hex()[:digits]}{name}\n".encode())
