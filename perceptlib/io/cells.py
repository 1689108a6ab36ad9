"""Conversion of single cells to text and numbers."""

import math
import re
from unicodedata import normalize

#: Lower-case spellings of a missing value.
MISSING_VALUES = ["", "nan", "na", "n/a", "#n/a", "<na>", "none", "null", "[]"]
#: A number whose only mark may be a thousands separator, such as 1,250 or 1.250.
THOUSANDS_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def normalize_cell(value: object) -> str:
    """Convert a cell to text in Unicode form NFC, with whitespace collapsed and 2.0 written as 2."""
    if not isinstance(value, str):
        return "" if value is None else str(value).removesuffix(".0")
    text = value if value.isascii() else normalize("NFC", _INVISIBLE_CHARACTERS.sub("", value))
    return " ".join(text.split())


def parse_number(text: str) -> float:
    """Parse a number with a decimal point or a decimal comma; return NaN for any other text."""
    try:
        return float(text.replace("−", "-").replace(",", ".").replace("_", "?"))  # Python reads 1_2 as 12
    except ValueError:
        return math.nan


def find_ambiguous_numbers(cells: list[str], separator: str) -> list[str]:
    """Return the cells of one column whose comma or point may be either a decimal or a thousands mark.

    ``separator`` is the delimiter of the file; a semicolon implies that commas are decimal marks.
    """
    comma_cells, point_cells = ([cell for cell in cells if mark in cell] for mark in ",.")
    if comma_cells and point_cells:
        return min(comma_cells, point_cells, key=len)
    candidates = comma_cells if comma_cells or separator != ";" else point_cells
    if not candidates or not all(map(THOUSANDS_PATTERN.fullmatch, candidates)):
        return []
    # Between semicolons, 1,250 is a fraction unless the column also has integers in the hundreds.
    has_hundreds = any(abs(parse_number(cell)) >= 100 for cell in set(cells) - set(candidates))
    return candidates if separator != ";" or has_hundreds else []
