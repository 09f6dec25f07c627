import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from softvq.cli.formats.hexes import Hexes, read_hexes, write_hexes
from softvq.cli.formats.input_file import InputFile

BITS = hnp.arrays(bool, st.tuples(st.integers(1, 5), st.integers(1, 70)))
PIECES = [
    b"\n",
    b"\r",
    b"\t",
    b" ",
    b"#",
    b"0x",
    b"f",
    b"00",
    b"#num_bits=",
    b"9" * 30,
    b"\xd9\xa3",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 200), st.integers(0, 4), st.sampled_from(PIECES) | st.binary(max_size=2)
    ),
    max_size=3,
)


def written(bits, fps, ids=None):
    file = io.BytesIO()
    packed = np.packbits(bits, axis=1, bitorder="little" if fps else "big")
    write_hexes(file, Hexes(packed, bits.shape[1], ids, None), fps)
    return file.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("hexes") / "rows.hex"

    def read(text, fps, n_bits=None):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_hexes(InputFile(path), fps, n_bits)

    return read


def unpacked(hexes, fps):
    return np.unpackbits(hexes.packed, 1, hexes.n_bits, "little" if fps else "big")


def by_the_book(text, fps):
    """The bits of a file, from Python's integers; None if it is not valid."""
    lines = [line.strip() for line in re.split("[\r\n]", text)]
    words = [line.split()[0] for line in lines if line and line[0] != "#"]
    matches = [re.fullmatch(("" if fps else "(?:0[xX])?") + "([0-9a-fA-F]+)", w) for w in words]
    if not all(matches) or len({len(match[1]) for match in matches}) != 1:
        return None
    width = 4 * len(matches[0][1])
    if not fps:
        return [[int(m[1], 16) >> j & 1 for j in reversed(range(width))] for m in matches]
    stated = {line[10:].strip() for line in lines if line.startswith("#num_bits=")} or {str(width)}
    if len(stated) > 1 or width % 8 or not stated <= set(map(str, range(width - 7, width + 1))):
        return None
    n_bits = int(stated.pop())
    numbers = [int.from_bytes(bytes.fromhex(word), "little") for word in words]
    return (
        None if max(numbers) >> n_bits else [[n >> j & 1 for j in range(n_bits)] for n in numbers]
    )


@given(BITS, st.booleans())
def test_files_round_trip_at_any_width(read, bits, fps):
    ids = [f"mol {i}" for i in range(len(bits))]
    hexes = read(written(bits, fps, ids), fps)
    assert hexes.ids == ids
    assert hexes.n_bits == bits.shape[1] + (0 if fps else -bits.shape[1] % 4)
    np.testing.assert_array_equal(unpacked(hexes, fps)[:, : bits.shape[1]], bits)


@settings(max_examples=600)
@given(BITS, st.booleans(), EDITS)
def test_a_damaged_file_gives_the_right_bits_or_a_clear_error(read, bits, fps, edits):
    data = written(bits, fps)
    for at, cut, piece in edits:
        at %= len(data) + 1
        data = data[:at] + piece + data[at + cut :]
    try:
        outcome = unpacked(read(data, fps), fps).tolist()
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert re.match(r"line \d+|there are no|this is not utf-8", outcome)
        assert edits
    else:
        assert outcome == by_the_book(data.decode(), fps)


def test_the_bit_order_of_each_format(read):
    assert unpacked(read("0x8F1", False), False).tolist() == [[1, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 1]]
    hexes = read("#FPS1\n#num_bits=10\n0102\taspirin\textra", True)
    assert np.flatnonzero(unpacked(hexes, True)).tolist() == [0, 9]
    assert hexes.ids == ["aspirin"]


@pytest.mark.parametrize(
    ("text", "fps", "cause"),
    [
        ("ab\n\nabcd", False, "line 3 has 4 hex digits, not the same length as most"),
        ("ab\nxb", False, "line 2 is not hex"),
        ("hash\nab", False, "--drop-lines 1"),
        ("#FPS1", True, "no fingerprints"),
        ("#num_bits=999999999\nab\tx", True, "line 2 has 2 hex digits"),
        ("#num_bits=-1\nab\tx", True, "not a bit count"),
        ("#num_bits=4\n1f\tx", True, "beyond num_bits=4"),
        ("abc\tx", True, "3 hex digits where 4"),
    ],
)
def test_errors_name_the_line(read, text, fps, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, fps)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#FPS1\n00\ta\n", "fps"),
        ("8f3a\n0123\n", "hex"),
        ("12\n1e10\n", "text"),
        ("a1,2\n", "text"),
    ],
)
def test_a_file_without_a_telling_name_is_told_by_its_text(tmp_path, text, expected):
    (path := tmp_path / "data.txt").write_text(text)
    assert InputFile(path).find_format() == expected
