"""A picture through a codebook and back.

There are three ways, named in a codebook's metadata: "bilevel" blocks are bits, "grey" blocks
are numbers, and "btc" quantizes the bit planes of a grey picture and keeps two levels a block.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq import images
from softvq.cli._dataset import Dataset, Template, has_bits, size_of
from softvq.cli._recipe import Recipe
from softvq.cli._report import Figures
from softvq.cli.formats.codes import Codes

BlockShape = tuple[int, int]  # height and width


def block_of(template: Dataset, asked: BlockShape | None = None) -> BlockShape:
    """The template's blocks: as it was trained, or else as asked, or else square."""
    side = math.isqrt(template.dim)
    height, width = template.recipe.block or asked or (side, side)
    if asked and asked != (height, width):
        raise ValueError(f"the codebook is for {width}x{height} blocks; leave --block out")
    if height * width != template.dim:
        raise ValueError(f"give a --block of {template.dim} pixels, the codebook's dimension")
    return height, width


def cut(
    picture: NDArray[Any],
    block: BlockShape | None,
    btc: bool,
    taken_as: str | None,
    template: Template | None = None,
) -> Dataset:
    """The picture's blocks as rows."""
    block = block_of(template, block) if template else block or (4, 4)
    trained = template.recipe if template else Recipe()
    taken_as = "numbers" if template and not template.bits else taken_as
    depth = trained.depth or 8 * picture.itemsize
    if picture.dtype == bool and (btc or taken_as == "numbers" or trained.way == "btc"):
        picture = picture * np.array(2**depth - 1, f"u{depth // 8}")
    if picture.dtype == bool:
        way = "bilevel"
    elif trained.way == "bilevel" and not btc:
        raise ValueError("it is grey and the codebook is for bilevel pictures; add --btc")
    else:
        way = "btc" if btc or taken_as == "bits" else "grey"
    if way == "grey" and depth != 8 * picture.itemsize:
        raise ValueError(f"its pixels have {8 * picture.itemsize} bits, the codebook's {depth}")
    rows = images.btc(picture, block).planes if way == "btc" else images.to_blocks(picture, block)
    kind = {"btc": "grey, as BTC bit planes"}.get(way, way)
    return Dataset(
        rows.astype(np.float32) if way == "grey" else rows,
        bits=way != "grey",
        picture=picture,
        recipe=Recipe(way=way, block=block, depth=8 * picture.itemsize),
        notes={"picture": f"{_size(picture.shape)} {kind}, in {_size(block)} blocks"},
    )


def code(data: Dataset, book: Any, labels: NDArray[Any]) -> tuple[Codes, NDArray[Any], Figures]:
    """A picture's codes, the picture that they decode to, and its cost and error."""
    before, block, depth = data.picture, block_of(data), data.recipe.depth or 8
    assert before is not None
    codes = Codes(labels, shape=np.array(before.shape))
    if data.recipe.way == "btc":
        # Levels that are fitted to the quantized planes cost no more, and err less.
        codes.levels = np.array(images.btc(before, block, book.bits[labels])[1:])
    after = paint(codes, book, block, depth)
    figures = cost(codes, book, depth)
    if before.dtype == bool:
        return codes, after, figures | {"pixel_error_rate": np.mean(before != after)}
    mse = np.mean(np.square(before.astype(np.float64) - after))
    psnr = 10 * math.log10(np.iinfo(before.dtype).max ** 2 / mse) if mse else math.inf
    return codes, after, figures | {"mse": mse, "psnr": psnr}


def paint(codes: Codes, book: Any, block: BlockShape, depth: int) -> NDArray[Any]:
    """The picture that the codes stand for, with `depth` bits a pixel if it is grey."""
    assert codes.shape is not None
    shape, labels = tuple(codes.shape), codes.labels
    if codes.levels is not None and has_bits(book):
        low, high = codes.levels
        grey = images.from_btc((book.bits[labels], low, high), shape, block)
    elif codes.levels is not None:
        raise ValueError("the indices are of BTC bit planes, and the codebook is of numbers")
    elif has_bits(book):
        return images.from_blocks(book.bits[labels], shape, block)
    else:
        grey = images.from_blocks(book.decode(labels).reshape(len(labels), -1), shape, block)
    return np.rint(grey).clip(0, 2**depth - 1).astype(f"u{depth // 8}")


def cost(codes: Codes, book: Any, depth: int) -> Figures:
    assert codes.shape is not None
    per_block = math.log2(size_of(book)) * codes.labels[0].size + (
        0 if codes.levels is None else 2 * depth
    )
    return {"bits_per_pixel": per_block * len(codes.labels) / math.prod(codes.shape.tolist())}


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"
