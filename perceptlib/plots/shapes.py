"""Sixty-four abstract shapes (glyphs), as polygons that both matplotlib and the browser draw."""

from collections.abc import Sequence
from functools import cache
from os.path import commonprefix
from string import digits

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.designs.notation import SHAPE_NAMES

# The corners of each glyph as digits "xy", from 0 to 8 with y downwards. A leading "~" rounds the corner.
_CORNERS = (
    "08 28 25 65 68 88 83 40 03",
    "~80 ~00 03 ~51 ~57 05 ~08 ~88",
    "00 80 54 88 08 34",
    "40 ~53 84 ~55 48 ~35 04 ~33",
    "08 06 36 33 63 60 80 88",
    "04 ~00 ~80 84 54 58 38 34",
    "00 24 40 64 80 ~88 ~08",
    "~00 ~40 ~43 ~83 ~88 ~38 ~34 ~04",
    "30 80 53 83 18 34 04",
    "00 80 88 58 53 33 35 05",
    "40 ~84 ~88 45 ~08 ~04",
    "40 62 53 85 88 46 08 05 33 22",
    "00 30 33 83 88 58 55 05",
    "08 ~00 80 ~44 88",
    "~10 ~70 ~54 ~88 ~08 ~34",
    "00 82 34 86 08",
    "28 07 34 01 30 43 81 83 87 45",
    "~43 ~50 ~80 ~64 ~55 ~45 ~18 ~05 ~03",
    "80 85 78 36 06 33 40",
    "~65 ~78 ~45 ~35 ~34 ~02 ~20 ~43 ~80 ~84",
    "26 35 ~01 30 53 82 ~64 55 ~58",
    "54 88 ~48 36 ~05 04 ~10 43 70 83",
    "30 60 63 85 78 45 35 34 00",
    "~38 06 34 33 ~10 ~42 ~81 54 ~86 ~55",
    "56 38 05 03 10 30 60 53 85 87",
    "34 10 40 81 64 55 78 45 08 05",
    "06 24 00 42 62 54 87 48",
    "43 70 ~83 86 55 ~48 35 ~05 23 ~10",
    "83 54 68 48 08 35 03 00 42 80",
    "~45 ~18 ~05 ~03 ~30 53 ~81 84 55",
    "~50 ~82 54 87 ~68 45 06 ~03 ~01 ~20",
    "~38 ~35 ~03 ~23 ~42 ~80 ~54 ~85 ~68",
    "55 38 35 ~05 02 ~43 ~50 80 85",
    "05 02 43 80 54 68 18",
    "~38 ~26 ~34 ~00 ~50 ~82 ~85 ~55",
    "~10 ~42 ~70 ~82 ~54 ~56 ~48 ~26 ~06 ~24",
    "06 23 43 50 82 85 66 58 08",
    "00 43 ~53 84 86 ~68 ~36 06 ~03",
    "04 02 20 43 80 83 86 78 45 07",
    "58 08 24 02 30 50 53 85 55",
    "32 60 63 84 66 68 45 08 04 01",
    "46 07 34 03 20 50 53 54 86 58",
    "~20 ~43 ~82 ~84 ~68 ~45 ~07 ~24 ~33",
    "33 50 82 85 88 46 35 04 00",
    "82 54 87 ~46 28 25 ~04 ~33 30 ~60",
    "~68 28 34 01 60 ~83 86",
    "~00 ~43 ~53 ~83 ~86 ~56 ~38 ~08 ~24",
    "~78 ~45 ~26 ~25 ~03 ~00 ~42 ~60 ~54 ~85",
    "26 34 ~02 32 40 ~52 84 87 45 48",
    "20 53 63 85 78 48 07 34 33",
    "05 34 20 40 70 64 88 58 36",
    "45 28 ~05 ~03 32 42 ~80 84 ~54 88",
    "80 54 78 48 ~36 04 ~02 ~40",
    "~65 ~48 ~26 ~04 ~10 ~42 ~83",
    "82 84 55 58 18 07 34 00 43 70",
    "33 40 70 84 55 58 38 05 03",
    "~05 ~34 ~30 ~62 ~84 ~55 ~28",
    "53 80 84 88 58 45 05 23 43",
    "60 84 68 35 05 20",
    "50 70 ~83 55 68 48 35 34 01 ~20",
    "~87 56 45 ~08 ~24 01 ~33 ~50 70 ~54",
    "04 00 43 60 82 54 78 46 18 05",
    "~03 ~30 ~43 ~54 ~88 ~46 ~08",
    "05 ~02 ~32 40 70 54 ~86 68 ~46 ~26",
)


def get_glyph_indices(shapes: Sequence[str]) -> list[int]:
    """Return the glyph of each shape: fixed for a name in ``SHAPE_NAMES``, otherwise the next unused one."""
    unused_indices = (index for index, name in enumerate(SHAPE_NAMES) if name not in shapes)
    return [SHAPE_NAMES.index(name) if name in SHAPE_NAMES else next(unused_indices) for name in shapes]


def strip_common_prefix(shapes: Sequence[str]) -> list[str]:
    """Remove a prefix that three or more names share: "shape_1" to "shape_24" become "1" to "24"."""
    prefix = commonprefix(shapes).rstrip(digits)  # noqa: RUF071 (names, not paths)
    is_removable = len(prefix) > 1 and len(shapes) > 2 and prefix not in shapes
    return [name.removeprefix(prefix) if is_removable else name for name in shapes]


@cache
def build_outline(glyph_index: int) -> NDArray[np.float64]:
    """Return the read-only vertices of a glyph: shape (vertex_count, 2), from -0.5 to 0.5, y downwards.

    A rounded corner is the control point of a quadratic Bézier curve. The curve ends at each
    neighbouring corner or, if that is rounded too, halfway to it.
    """
    corner_codes = _CORNERS[glyph_index].split()
    corners = np.array([[int(code[-2]), int(code[-1])] for code in corner_codes], float)
    rounded_mask = [code.startswith("~") for code in corner_codes]
    t = np.linspace(0, 1, 7)[:, None]
    segments = []
    for index, corner in enumerate(corners):
        neighbor_indices = (index - 1, (index + 1) % len(corners))
        start, end = ((corners[j] + corner) / 2 if rounded_mask[j] else corners[j] for j in neighbor_indices)
        curve = (1 - t) ** 2 * start + 2 * t * (1 - t) * corner + t**2 * end
        segments.append(curve if rounded_mask[index] else corner)
    vertices = np.vstack(segments)
    vertices = (vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0) - 0.5
    vertices.flags.writeable = False
    return vertices


def format_svg_points(shapes: Sequence[str]) -> list[str]:
    """Return the ``points`` attribute of an SVG polygon for each named shape."""
    outlines = map(build_outline, get_glyph_indices(shapes))
    return [" ".join(f"{x:g},{y:g}" for x, y in outline.round(3)) for outline in outlines]
