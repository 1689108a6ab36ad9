"""Parse a number as students type it: with a unit, a decimal comma or grouped digits, or as a ratio."""

import math
import re
from itertools import product

_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
#: The accepted spellings of each unit. A number without a unit may be written as a factor.
_UNIT_PATTERNS = {
    "%": r"%|per ?cent|pct",
    "°": r"[°º˚]|deg(?:ree)?s?",
    "": r"(?:[x×]|-? ?fold|times)(?: (?:as|more|higher|larger|greater|bigger)(?: [a-z]+)?)?",
}
_NUMERAL = r"(?:\d(?:[\d.,]|[ '’](?=\d{3}))*|[.,]\d+)(?:e[-+]?\d+)?"
_RESPONSE_PATTERN = re.compile(
    r"(?:[^\W\d]* ?[=≈] ?|(?:about|around|roughly|approx\w*\.?|[~x×]) ?)?"  # "w = ", "about ", "x"
    rf"(?P<sign>[-+]?) ?(?P<numerator>{_NUMERAL})"
    rf"(?: ?(?:[/:÷]|to(?= 1\b)|in|out of) ?(?P<denominator>{_NUMERAL}))? ?(?P<unit>\D*)"
)


def parse_number(text: str, unit: str) -> list[float]:
    """Return every finite value that ``text`` can denote, in ``unit``.

    The list is empty unless ``text`` is one number in that unit, and has two values for ambiguous text
    such as "3,125". If ``unit`` is empty, a percentage is converted: "80%" gives 0.8.
    """
    text = re.sub("[−–—‒‐‑]|minus", "-", " ".join(text.lower().split())).removesuffix(".")
    text = re.sub("[a-z]+", _replace_number_word, text)
    if not (match := _RESPONSE_PATTERN.fullmatch(text)):
        return []
    scale = -1.0 if match["sign"] == "-" else 1.0
    if not unit and re.fullmatch(_UNIT_PATTERNS["%"], match["unit"]):
        scale /= 100
    elif match["unit"] and not re.fullmatch(_UNIT_PATTERNS.get(unit, re.escape(unit) + "?"), match["unit"]):
        return []
    fractions = product(_parse_numeral(match["numerator"]), _parse_numeral(match["denominator"] or "1"))
    values = (scale * numerator / denominator for numerator, denominator in fractions if denominator)
    return list(filter(math.isfinite, values))


def _replace_number_word(match: re.Match[str]) -> str:
    """Return the digits of a number word from "zero" to "ten", and any other word unchanged."""
    return str(_NUMBER_WORDS.index(match[0])) if match[0] in _NUMBER_WORDS else match[0]


def _parse_numeral(numeral: str) -> list[float]:
    """Return the values of ``numeral`` with its separators read as digit grouping, and as a decimal mark."""
    values = []
    if re.fullmatch(r"[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?", numeral):
        values.append(float(re.sub("[, '’]", "", numeral)))
    # A grouped numeral with a trailing zero, such as 160,000, is not also read as a decimal.
    if re.fullmatch(r"\d*[.,]?\d*(e.+)?", numeral) and not (values and numeral.endswith("0")):
        values.append(float(numeral.replace(",", ".")))
    return values
