import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from PIL import Image

from softvq.images import btc, from_blocks, from_btc, to_blocks

SHAPES = st.tuples(st.integers(1, 13), st.integers(1, 13))
BLOCKS = st.integers(1, 5) | st.tuples(st.integers(1, 5), st.integers(1, 5))


@given(hnp.arrays(st.sampled_from([bool, np.uint8, np.uint16, np.float32]), SHAPES), BLOCKS)
def test_blocks_round_trip_at_any_size(picture, block):
    blocks = to_blocks(picture, block)
    assert blocks.dtype == picture.dtype
    assert not np.shares_memory(blocks, picture)
    np.testing.assert_array_equal(from_blocks(blocks, picture.shape, block), picture)


def test_blocks_are_in_reading_order_and_repeat_the_edge():
    blocks = to_blocks(np.arange(12).reshape(3, 4), (2, 3))
    assert blocks.tolist() == [
        [0, 1, 2, 4, 5, 6],
        [3, 3, 3, 7, 7, 7],
        [8, 9, 10, 8, 9, 10],
        [11] * 6,
    ]


@given(hnp.arrays(np.uint8, SHAPES), BLOCKS)
def test_btc_follows_its_definition(picture, block):
    for pixels, plane, low, high in zip(
        to_blocks(picture, block), *btc(picture, block), strict=True
    ):
        assert (plane == (pixels >= pixels.mean())).all()
        assert high == np.rint(pixels[plane].mean())
        assert low == (high if plane.all() else np.rint(pixels[~plane].mean()))


@given(hnp.arrays(bool, SHAPES), BLOCKS)
def test_btc_is_exact_on_two_levels(mask, block):
    picture = np.where(mask, 200, 13).astype(np.uint8)
    back = from_btc(btc(picture, block), picture.shape, block)
    np.testing.assert_array_equal(back, picture, strict=True)


def test_a_flat_block_of_floats_is_all_ones():
    assert btc(np.full((1, 3), 0.1), (1, 3)).planes.all()


def test_levels_fit_the_planes_given():
    coded = btc([[0, 10], [20, 50]], 2, planes=[[1, 0, 0, 1]])
    assert from_btc(coded, (2, 2), 2).tolist() == [[25, 15], [15, 25]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: to_blocks(np.zeros((4, 4, 3))), "colour"),
        (lambda: to_blocks(np.zeros((0, 4))), "shape"),
        (lambda: to_blocks(np.zeros((4, 4)), 0), "block"),
        (lambda: to_blocks(np.zeros((4, 4)), (1, 2, 3)), "block"),
        (lambda: from_blocks(np.zeros((2, 16)), (4, 4)), r"\(1, 16\)"),
        (lambda: btc([[np.nan]]), "NaN"),
        (lambda: btc([[1]], planes=[[1]]), "planes"),
        (lambda: from_btc((np.zeros((1, 16)), [1, 2], [3]), (4, 4)), "level"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize(
    ("name", "cut", "total", "distinct"),
    [
        ("bridge", lambda p: btc(p).planes, 4096, 2813),
        ("camera", lambda p: btc(p).planes, 4096, 3172),
        ("ccitt5", to_blocks, 256608, 1784),
    ],
)
def test_the_papers_training_sets(data_dir, name, cut, total, distinct):
    rows = cut(np.asarray(Image.open(data_dir / "images" / f"{name}.png")))
    assert (len(rows), len(np.unique(rows, axis=0))) == (total, distinct)
