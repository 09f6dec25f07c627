"""A file to read, what the user has said about it, and which format it has."""

import codecs
import gzip
import itertools
import mmap
import re
import shlex
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softvq.cli.formats import FORMATS, HEXES, format_by_name
from softvq.cli.formats.cells import is_number

HEAD_ROWS = 200  # A text's format, separator and header are judged from so many rows.
_HEAD_BYTES = 4096  # Binary content shows within so many bytes.
_MAX_FAULTY_LINES = 100  # An error offers to leave out no more than so many.
_TEXT_FORMATS = ("text", "jsonl", *HEXES)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1e]")
# These formats are text but not tables, so their content would not give them away.
_OTHER_TEXT = re.compile(
    r"\.(arff|bib|fa|fast[aq]|geojson|html?|libsvm|md|mol2?|mtx|nex|nwk|pdb|pdf|rtf|sdf|smi|sql"
    r"|svg|svm|toml|vcf|xls|xml|ya?ml)"
)

Content = bytes | mmap.mmap


@dataclass(frozen=True)
class InputFile:
    """A path with the reading options; each field has the meaning of the option of its name."""

    path: Path
    format: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    skip: int = 0
    drop_lines: Collection[int] = ()
    keep_lines: bool = False
    sheet: str | None = None
    na: tuple[str, ...] = ()
    zero: tuple[str, ...] = ()
    among_others: bool = False  # The command reads other files too.
    # For a file of a folder, the columns that its subfolders name, as in dose=5/part-0.parquet.
    partition: Mapping[str, str | None] | None = None

    @property
    def is_gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def find_format(self) -> str:
        """The format named by the user or the extension; other files are told by their start."""
        inner = self.path.with_suffix("") if self.is_gzipped else self.path
        named, start = self.format or format_by_name(inner), self._bytes(_HEAD_BYTES)[:]
        if named and self.is_gzipped and named not in _TEXT_FORMATS:
            raise ValueError("only text is read through gzip; unpack it")
        if named == "jsonl" and re.match(rb"\s*\[[-0-9]", start):
            return "text"  # One list of numbers a line is a table of one column.
        if named and named not in _TEXT_FORMATS:
            return named
        if not named and start.startswith(b"PAR1"):  # Spark and Hive write it without an extension.
            return "parquet"
        # Text in UTF-16 has zero bytes too, and text in UTF-8 may have control characters.
        is_binary = b"\0" in start and _CONTROL.search(start) and self.encoding == "utf-8"
        is_binary = is_binary and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if named and not is_binary:
            return named
        if named:
            problem, fix = "it is not text, whatever its name says", "give it its true extension"
        elif is_binary or _OTHER_TEXT.fullmatch(inner.suffix.lower()):
            problem = f"softvq does not read {inner.suffix or 'such'} files"
            fix = f"convert it to one of {', '.join(FORMATS)}"
        elif self.partition is not None:
            problem, fix = "its name does not tell its format", "add --format if it is data"
        else:
            return self._kind_of_text()
        alone = ", or name the folder's other files without it" * (self.partition is not None)
        raise ValueError(f"{problem}; {fix}{alone}")

    def _kind_of_text(self) -> str:
        head = [line.strip() for line in first_lines(self.content())]
        if head and head[0].startswith(("#FPS", '{"')):
            return "fps" if head[0][0] == "#" else "jsonl"
        hashes = [line for line in head if re.fullmatch("(0[xX])?[0-9a-fA-F]{2,}", line)]
        return "hex" if 2 * len(hashes) > len(head) and not all(map(is_number, hashes)) else "text"

    def content(self) -> Content:
        """A text file in UTF-8. Skipped and dropped lines are empty, so all keep their numbers."""
        advice = "save it as UTF-8, or name its encoding, such as --encoding cp1252 or utf-16"
        content = self._bytes()
        try:
            if self.encoding != "utf-8" or np.frombuffer(content, np.uint8).max(initial=0) > 127:
                content = str(content, self.encoding).replace("\ufeff", "").encode()
        except UnicodeError:
            raise ValueError(f"this is not {self.encoding} text; if it is text, {advice}") from None
        if (at := content.find(b"\0")) >= 0:
            line = len(content[: at + 1].splitlines())
            raise ValueError(f"line {line} holds a NUL byte; if this is text, {advice}")
        if not (self.skip or self.drop_lines):
            return content
        return b"".join(
            line[len(line.rstrip(b"\r\n")) :] if self.leaves_out(number) else line
            for number, line in enumerate(content[:].splitlines(keepends=True), 1)
        )

    def _bytes(self, count: int = -1) -> Content:
        try:
            with gzip.open(self.path) if self.is_gzipped else open(self.path, "rb") as file:
                if self.is_gzipped or count >= 0 or not file.peek(1):
                    return file.read(count)
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # It saves a copy.
        except (EOFError, zlib.error) as error:
            raise ValueError(f"this gzip file is cut short or damaged ({error})") from None

    def leaves_out(self, line: int) -> bool:
        return line <= self.skip or line in self.drop_lines

    def drop_option(self, lines: Iterable[int]) -> str:
        """The option that leaves these lines out, ready to paste into a shell."""
        prefix = f"{self.path}:" if self.among_others else ""
        return f"--drop-lines {shlex.quote(prefix + as_ranges(lines))}"

    def correct_or_drop(self, lines: Iterable[int]) -> str:
        """The advice for lines that cannot be read. If they are many, the fault lies elsewhere."""
        if len(few := list(itertools.islice(lines, _MAX_FAULTY_LINES + 1))) > _MAX_FAULTY_LINES:
            return "correct it, and the many like it"
        return f"correct it, or leave out all such lines with {self.drop_option(few)}"

    def recode(self, values: NDArray[Any]) -> NDArray[Any]:
        """The values with 0 for the numbers given to --zero, and NaN for those given to --na."""
        for texts, meaning in ((self.zero, np.float32(0)), (self.na, np.float32("nan"))):
            for text in texts:
                if text == "nan" and values.dtype.kind == "f":
                    values = np.where(np.isnan(values), meaning, values)
                if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?", text):
                    found = values == float(text)
                    values = np.where(found, meaning, values) if found.any() else values
        return values


def lines_of(content: Content) -> Iterator[str]:
    """The lines of UTF-8 text, with their ends."""
    start = 0
    while start < len(content):
        stop = content.find(b"\n", start + _HEAD_BYTES) + 1 or len(content)
        yield from map(bytes.decode, content[start:stop].splitlines(keepends=True))
        start = stop


def first_lines(content: Content) -> list[str]:
    return list(itertools.islice(filter(str.strip, lines_of(content)), HEAD_ROWS))


def as_ranges(numbers: Iterable[int]) -> str:
    """Whole numbers in the form that options take, such as 2-5,9."""
    runs = itertools.groupby(enumerate(sorted(set(numbers))), key=lambda item: item[1] - item[0])
    spans = [[number for _, number in run] for _, run in runs]
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
