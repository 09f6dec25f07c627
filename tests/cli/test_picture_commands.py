from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import softvq
from softvq import images

Y, X = np.mgrid[:37, :50]
GREY = (127 + 90 * np.sin(X / 5) * np.cos(Y / 3) + (X * Y) % 23).astype(np.uint8)
PICTURES = {"bilevel": GREY > 127, "grey": GREY, "deep": GREY * np.uint16(257)}


@pytest.mark.parametrize("codes", ["codes.npy", "codes.csv"])
@pytest.mark.parametrize(
    ("kind", "options", "level_bits"),
    [
        ("bilevel", "", 0),
        ("grey", "--block 3x2", 0),
        ("grey", "--btc", 16),
        ("deep", "", 0),
        ("deep", "--btc", 32),
    ],
)
def test_a_picture_comes_back_with_the_error_reported(sh, kind, options, level_bits, codes):
    Image.fromarray(PICTURES[kind].T).save("other.png")
    Image.fromarray(before := PICTURES[kind]).save("picture.png")
    sh(f"train other.png -m 16 -o book.npz {options}")
    figures = sh(f"encode book.npz picture.png -o {codes}")
    sh(f"decode book.npz {codes} -o back.png")
    after = np.asarray(Image.open("back.png"))
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    assert figures["bits_per_pixel"] == (4 + level_bits) * figures["n_rows"] / before.size
    error = np.mean((after.astype(float) - before) ** 2)
    assert figures["pixel_error_rate" if kind == "bilevel" else "mse"] == pytest.approx(error)
    assert error < before.var() / 2


def test_enough_codevectors_are_lossless(sh):
    Image.fromarray(GREY).save("picture.pgm")
    figures = sh("train picture.pgm -m 500 -o book.npz")
    assert (figures["n_clusters"], figures["mse"], figures["psnr"]) == (130, 0, None)
    assert sh.warnings.count("\n") == 1
    assert "130" in sh.warnings


def test_a_codebook_and_indices_from_python(sh):
    Image.fromarray(GREY).save("picture.png")
    vq = softvq.FloatVQ(8).fit(images.to_blocks(GREY))
    vq.codebook_.save("book.npz")
    sh("encode book.npz picture.png -o codes.npy")
    np.testing.assert_array_equal(np.load("codes.npy"), vq.labels_)
    np.save("codes.npy", vq.labels_)
    assert "--size" in sh.fails("decode book.npz codes.npy -o back.png")
    sh("decode book.npz codes.npy -o back.png --size 50x37")
    assert Image.open("back.png").size == (50, 37)


def test_colour_becomes_grey_and_transparency_white(sh):
    pixels = np.zeros((4, 8, 4), np.uint8)
    pixels[:, :4] = (255, 0, 0, 255)
    Image.fromarray(pixels).save("picture.png")
    sh("train picture.png -m 2 -o book.npz")
    assert "converted to grey" in sh.warnings
    assert sorted(softvq.load("book.npz").vectors[:, 0]) == [76, 255]


def test_a_grey_picture_does_not_pass_for_bilevel(sh):
    for kind in ("bilevel", "grey"):
        Image.fromarray(PICTURES[kind]).save(f"{kind}.png")
    sh("train bilevel.png -m 4 -o book.npz")
    assert "--btc" in sh.fails("encode book.npz grey.png -o codes.npy")


def test_the_demo_draws_a_photograph_that_survives(sh):
    figures = sh("demo")
    assert figures["n_clusters"] == 256
    assert figures["psnr"] > 25
    assert Image.open(Path(figures["plot"])).width > 1000
    assert not sh.warnings
