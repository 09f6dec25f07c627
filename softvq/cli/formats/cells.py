"""How people spell bits, numbers, vectors and gaps in a cell.

The patterns apply to trimmed, lower-case text, and suit both `re` and Arrow's RE2.
"""

import re
from collections.abc import Sequence

GAPS = frozenset(
    {"", "?", "-", "--", "–", "—", "−", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null"}
    | {"none", "missing", "unknown"}
)
BIT_WORDS = {"n": 0, "no": 0, "false": 0, "y": 1, "yes": 1, "true": 1}
BITS = {"0": 0, "1": 1, "+": 1, **BIT_WORDS}
DASHES = ("-", "--", "–", "—", "−")  # a gap, or a 0 where nothing else is

# Spaces and apostrophes group digits whatever the decimal mark is.
GROUPING = " \u00a0\u202f'\u2019"


class CellError(ValueError):
    """Rows whose cell does not hold a vector like the others, and any option that reads them."""

    def __init__(self, rows: list[int], problem: str, fix: str = "") -> None:
        super().__init__(problem)
        self.rows, self.fix = rows, fix


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark; the other mark may group its thousands."""
    grouping = GROUPING + ("," if decimal == "." else ".")
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+)"
    return f"^[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?$"


NUMBER = f"{number_pattern('.')}|{number_pattern(',')}"
# What is meant as a quantity, whether or not we can read it: 12, $12, <5, (12), 12 %, 12 kg, inf.
_DIGITS = f"[.,]?[0-9][0-9,{GROUPING}]*(?:[.][0-9]*)?|[0-9]+(?:[.][0-9]{{3}})+(?:,[0-9]*)?"
QUANTITY = (
    f"^[-+−<>~≤≥($€£¥ ]*(?:(?:{_DIGITS})(?:e[-+]?[0-9]+)?|inf|infinity)"
    "(?:[-%)$€£¥]| [a-zµ°/]{1,4})?$"
)

is_number = re.compile(NUMBER, re.IGNORECASE).match
is_quantity = re.compile(QUANTITY).match


def is_value(cell: str) -> bool:
    """Whether a cell, as typed, is meant as a bit, a number or a vector."""
    text = cell.strip().lower()
    return text in BITS or bool(is_quantity(text)) or bool(vector_kind([text]))


# Two or more numbers in brackets, as in [0.1, 0.2] or {1,2}.
_LISTED = r" *[-+.0-9][-+.0-9e]*[,;\s][-+.0-9e,;\sa-fil-nu]*"
BRACKETED = rf"\[{_LISTED}\]|\({_LISTED}\)|\{{{_LISTED}\}}"
NUMPY_SCALAR = r"np\.[a-z]+[0-9]*\("  # as a list of them is printed: [np.float32(0.1), ...
VECTOR_FORMS = {
    "bit string": "(?:0b)?[01?]{4,}",
    "hex": r"(?:0x|\\x)?[0-9a-f]{8,}",
    "word": "-?[0-9]+",
    "numbers": "|".join(
        [
            BRACKETED,
            # Eight in a row, whatever surrounds them; a telephone number has fewer.
            r"[^0-9]{0,12}(?:[0-9][-+.0-9e]*[,;|\s]+[-+.]*){7}[0-9](?s:.*)",
            rf"\[{NUMPY_SCALAR}.*",
            r"\{[0-9]+:.*\}/[0-9]+",  # pgvector's sparse form: refused, where text would be ignored
        ]
    ),
}
# Text that is probably a vector, in a spelling that is not read.
UNREAD_VECTOR = "|".join(
    [
        "^[a-z0-9+/]{32,}={0,2}$",  # base64
        "(?:[0-9a-f]{2}[: ]){7}",  # hex, a byte at a time
        r"^b.*\\x[0-9a-f]{2}",  # Python's bytes
        "[-01n]{16}",  # bits in quotes, or with other marks for gaps
        r"(?:(?:true|false)\W+){4}",
        r"(?:[0-9]\.[0-9]+[ ,;|]+-?){2}[0-9]+\.[0-9]",  # a few numbers without brackets
    ]
)
has_form = {kind: re.compile(form).fullmatch for kind, form in VECTOR_FORMS.items()}
WORD_FROM = 10**16  # Whole numbers this large are hashes or codes, never measurements.


def vector_kind(texts: Sequence[str]) -> str | None:
    """The key of `VECTOR_FORMS` that these cells of one column are written in, if any.

    Two more kinds, "list" and "bytes", are told by a Parquet column's type.
    """
    fit = {kind: list(filter(fits, texts)) for kind, fits in has_form.items()}
    common = {kind for kind in fit if 2 * len(fit[kind]) > len(texts)}
    if 10 * len(strings := fit["bit string"]) > 9 * len(texts):
        # 1000 and 10000 are numbers, but 0100 and eight digits in every row are not.
        one_length = len(set(map(len, strings))) == 1
        if any(s[0] == "0" or len(s) >= (8 if one_length else 17) for s in strings):
            return "bit string"
    # Neither 20240301 nor AB123456 is hex, though both have its form.
    if "hex" in common and any(_is_plainly_hex(t) and not _is_float(t) for t in fit["hex"]):
        return "hex"
    if "word" in common and any(abs(float(text)) >= WORD_FROM for text in fit["word"]):
        return "word"
    return "numbers" if "numbers" in common else None


_is_plainly_hex = re.compile("x|[0-9][a-f]|[a-f]{6}|^0[0-9]{20}").search
_is_float = re.compile("[0-9]+e[0-9]{1,3}").fullmatch
