"""Readers and writers of the files that the command line takes and gives."""

from pathlib import Path

# Each format's name, which --format takes, and its extensions.
FORMATS = {
    "text": (".csv", ".tsv", ".tab"),
    "xlsx": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "stata": (".dta",),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    **{name: (f".{name}",) for name in ("npy", "npz", "fvecs", "bvecs", "fbin", "u8bin", "i8bin")},
    "hex": (".hex",),
    "fps": (".fps",),
    "picture": (".png", ".pbm", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".gif", ".jpg", ".jpeg"),
}
TABLES = ("text", "xlsx", "parquet", "jsonl", "stata")
HEXES = ("hex", "fps")


def format_by_name(path: Path) -> str | None:
    """The format that a file's extension stands for."""
    return next((name for name, ends in FORMATS.items() if path.suffix.lower() in ends), None)
