"""The files of a folder, and the columns that the names of its subfolders hold."""

from pathlib import Path
from urllib.parse import unquote

from softvq._utils.extras import require

_LOG_FOLDERS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def files_in(folder: Path) -> list[tuple[Path, dict[str, str | None]]]:
    """Every file in and below the folder, with its partition, as in dose=5/part-0.parquet.

    Arrow passes over names that start with a dot or an underscore, under which Spark and others
    keep their logs and unfinished files.
    """
    pa, datasets = require("pyarrow", "cli"), require("pyarrow.dataset", "cli")
    root, found = folder.resolve(), []
    for marker, kind in _LOG_FOLDERS.items():
        for log in (*(above / marker for above in root.parents), *root.rglob(marker)):
            if log.is_dir():
                raise ValueError(
                    f"{log.parent} is a {kind} table, whose files also hold rows that were "
                    "replaced or deleted; export its current rows to Parquet elsewhere, and name "
                    "that file"
                )
    for path in folder.rglob("[!._]*"):
        if path.is_symlink() and not path.exists():  # Arrow would pass over it too.
            raise ValueError(f"{path} links to a file that is missing; restore or remove it")
    # With a schema given, Arrow opens no file, so they may have any format.
    for name in sorted(
        Path(n).relative_to(root) for n in datasets.dataset(root, pa.schema([])).files
    ):
        keys = [unquote(part.partition("=")[0]) for part in name.parent.parts if "=" in part]
        hive = datasets.partitioning(pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive")
        values = datasets.get_partition_keys(hive.parse(f"/{name.as_posix()}"))
        found.append((folder / name, {key: values[key] for key in keys}))
    if not found:
        raise ValueError(f"{folder} is a folder without files")
    return found
