"""Compress a photograph with a codebook, and draw the result.

The photograph is Matplotlib's sample portrait of Grace Hopper. As in the soft-centroids paper,
the bit planes of its 4x4 blocks are quantized with 256 codevectors.

example:
  softvq demo
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from softvq._utils.extras import require
from softvq.cli import _blocks, _options
from softvq.cli._outputs import check_outputs, write_outputs
from softvq.cli._report import Figures
from softvq.cli.formats.pictures import read_picture
from softvq.cli.train import design


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--plot",
        type=Path,
        default=Path("softvq-demo.png"),
        metavar="FILE",
        help="where to draw (default: %(default)s)",
    )
    _options.add_work(parser)
    parser.set_defaults(
        n_clusters=256, method="auto", centroids=None, effort=1, missing="error", metric=None
    )
    parser.set_defaults(max_cell_size=None)


def run(args: Namespace) -> Figures:
    samples = require("matplotlib.cbook", "cli")
    photo = Path(samples.get_sample_data("grace_hopper.jpg", asfileobj=False))
    check_outputs([photo], plot=args.plot)
    data = _blocks.cut(read_picture(photo, warn=False), None, btc=True, taken_as="bits")
    _, figures, writers = design(data, args)
    write_outputs(writers)
    return figures | {"plot": args.plot}
