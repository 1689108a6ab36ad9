"""The text notation for shapes: "ABC", "star moon" or "1,12".

A *display* also gives positions: "/" ends a row and "." is an empty cell, as in "AB/.C".
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from string import ascii_uppercase

from perceptlib.errors import InputError
from perceptlib.io.scenes import IMAGE_SUFFIX

MAX_SHAPES = 64

#: The default names of shapes: A to Z, then A2 to Z2, then A3 to L3.
SHAPE_NAMES = tuple(letter + suffix for suffix in ("", "2", "3") for letter in ascii_uppercase)[:MAX_SHAPES]

#: Some shapes, as "ABC", "star moon" or ["star", "moon"].
Shapes = str | Iterable[str]

#: The (row, column) of each of some shapes.
Layout = tuple[tuple[int, int], ...]

_ROW_END, _GAP = "/", "."
_DELIMITERS = r"\s,;+./"
_LETTER = rf"[^{_DELIMITERS}\d_-]\d*"


def split_names(shapes: Shapes, known_names: Collection[str] = ()) -> tuple[str, ...]:
    """Return the shape names in a text or a list, without positions. A known name is never split."""
    return _filter_names(_tokenize_text(shapes, known_names))


def split_name_groups(groups: Collection[Shapes]) -> list[tuple[str, ...]]:
    """Split several texts consistently: beside "star moon", the text "SUN" is one shape and not three."""
    return [_filter_names(tokens) for tokens in _tokenize_groups(groups)]


def parse_display(display: Shapes, known_names: Collection[str] = ()) -> tuple[tuple[str, ...], Layout]:
    """Return the shape names in a display, and the (row, column) of each."""
    tokens = _tokenize_text(display, known_names)
    positions, row, column = [], 0, 0
    for token in tokens:
        if token not in (_ROW_END, _GAP):
            positions.append((row, column))
        row, column = (row + 1, 0) if token == _ROW_END else (row, column + 1)
    return _filter_names(tokens), tuple(positions)


def parse_layouts(groups: Collection[Shapes], names: Iterable[Collection[str]]) -> list[Layout] | None:
    """Return the layout of each of ``groups``, given its ``names``; None if no group is a display."""
    if not has_displays(groups):
        return None
    return [parse_display(group, known_names)[1] for group, known_names in zip(groups, names, strict=True)]


def has_displays(groups: Collection[Shapes]) -> bool:
    """Return whether any of ``groups`` is a text that gives positions."""
    texts = [text for text in groups if isinstance(text, str) and (_ROW_END in text or _GAP in text)]
    return any(_ROW_END in tokens or _GAP in tokens for tokens in _tokenize_groups(texts))


def format_shapes(shapes: Iterable[str]) -> str:
    """Format shapes as a short label, such as "ABC" or "star + moon"."""
    names = list(shapes)
    return ("" if all(map(_is_letter, names)) else " + ").join(names) or "(empty)"


def format_display(shapes: Sequence[str], layout: Sequence[Sequence[int]]) -> str:
    """Format shapes at their (row, column) as a display without empty margins, such as "AB/.C"."""
    if not shapes:
        return ""
    cells = {(row, column): name for name, (row, column) in zip(shapes, layout, strict=True)}
    rows, columns = (range(min(axis), max(axis) + 1) for axis in zip(*cells, strict=True))
    word_separator = ", " if any(" " in name for name in shapes) else " "
    separator = "" if all(map(_is_letter, shapes)) else word_separator
    return _ROW_END.join(separator.join(cells.get((row, column), _GAP) for column in columns) for row in rows)


def sort_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct names: letters alphabetically, then numbers, then others in their given order."""
    names = list(dict.fromkeys(names))
    letters = [name for name in SHAPE_NAMES if name in names]
    return tuple(dict.fromkeys([*letters, *sorted(filter(str.isdecimal, names), key=int), *names]))


def get_shape_index(name: str, shapes: Sequence[str]) -> int:
    """Return the index of ``name`` in ``shapes``, or raise an ``InputError`` that lists them."""
    if name not in shapes:
        problem = f"There is no shape {name!r}; the shapes are {', '.join(shapes)}."
        raise InputError(problem, parameter="shapes", value=name)
    return shapes.index(name)


def _filter_names(tokens: list[str]) -> tuple[str, ...]:
    """Return the tokens that are shape names."""
    return tuple(token for token in tokens if token not in (_ROW_END, _GAP))


def _tokenize_text(shapes: Shapes, known_names: Collection[str]) -> list[str]:
    """Split a text into names, gaps and row ends, preferring ``known_names``."""
    if known_names and isinstance(shapes, str):
        pattern = _compile_token_pattern(tuple(known_names))
        if re.fullmatch(r"[\s,;+]*", pattern.sub("", shapes)):
            return pattern.findall(shapes)
        if not any(map(_is_letter, known_names)):
            return _split_words(shapes)
    return _tokenize_groups([shapes])[0]


@lru_cache(maxsize=16)
def _compile_token_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """Compile the pattern of one token. Letters may be adjacent; words and numbers must be delimited."""
    letter_re, word_re = r"{}(?!\d)", rf"(?<![^{_DELIMITERS}]){{}}(?![^{_DELIMITERS}])"
    sorted_names = sorted(names, key=len, reverse=True)
    patterns = [(letter_re if _is_letter(name) else word_re).format(re.escape(name)) for name in sorted_names]
    return re.compile("|".join([*patterns, "[./]"]))


def _tokenize_groups(groups: Collection[Shapes]) -> list[list[str]]:
    """Tokenize each group into letters if all the groups allow it, and otherwise into words."""
    word_tokens, letter_tokens, unambiguous_names = [], {}, set[str]()
    for index, group in enumerate(groups):
        if not isinstance(group, Iterable):
            raise InputError(f"{group!r} names no shapes.", "Give letters such as 'AB', or a list of names.")
        word_tokens.append(_split_words(group) if isinstance(group, str) else [str(name) for name in group])
        if isinstance(group, str) and re.fullmatch(rf"({_LETTER}|\s*/\s*|\.)*", group.strip()):
            letter_tokens[index] = re.findall(rf"{_LETTER}|[./]", group)
        else:
            unambiguous_names.update(_filter_names(word_tokens[index]))
    letter_groups = [_filter_names(tokens) for tokens in letter_tokens.values()]
    if all(map(_is_letter, unambiguous_names)) and _is_letter_notation(letter_groups):
        return [letter_tokens.get(index, words) for index, words in enumerate(word_tokens)]
    return word_tokens


def _split_words(text: str) -> list[str]:
    """Split at commas, semicolons and plus signs or, if there are none, at whitespace."""
    tokens = []
    for field in re.split(r"[,;+]" if re.search(r"[,;+]", text) else r"\s", text):
        words = [field] if IMAGE_SUFFIX.search(field.strip()) else re.split("(/)", field)
        for word in map(str.strip, words):
            tokens += [word] if word.strip(_GAP) else list(word)
    return tokens


def _is_letter_notation(groups: Sequence[Sequence[str]]) -> bool:
    """Return whether the characters are consecutive in the alphabet, or capitals that no group repeats."""
    code_points = {ord(name[0]) for group in groups for name in group}
    if not code_points or max(code_points) - min(code_points) < len(code_points):
        return True
    is_repeat_free = all(len(set(group)) == len(group) for group in groups)
    return not any(chr(code).islower() for code in code_points) and is_repeat_free


def _is_letter(name: str) -> bool:
    """Return whether ``name`` is one character with an optional number, such as "A" or "B2"."""
    return re.fullmatch(_LETTER, name) is not None
