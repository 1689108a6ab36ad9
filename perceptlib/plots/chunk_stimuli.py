"""Export a design as images and trial lists, for an experiment in PsychoPy or jsPsych."""

import json
from io import BytesIO
from os import PathLike
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from perceptlib._validation import validate_int
from perceptlib.chunks.designs.design import Design, Seed
from perceptlib.io.serialization import format_csv, write_atomically
from perceptlib.plots.shapes import build_outline, get_glyph_indices

MAX_EXPORTED_SCENES = 5_000
_GRID_LINE_GRAY = 160
_SUPERSAMPLING = 4  # shapes are drawn this many times larger and then reduced, for anti-aliasing


def export_design(
    design: Design, path: str | PathLike[str], *, repeats: int = 2, cell: int = 100, rng: Seed = None
) -> None:
    """Write a ZIP archive of the training scenes and the tests of a design.

    The archive contains a PNG image of each distinct display, the trial lists ``training.csv`` and
    ``test.csv``, a jsPsych script ``timeline.js``, the scenes as ``scenes.csv``, and ``design.json``.

    Parameters
    ----------
    design : Design
        The design, of at most 5,000 scenes.
    path : str or path-like
        The file to write.
    repeats : int, optional
        The number of trials of each test, from 1 to 1,000. The trials are shuffled, and the target comes
        first in half of them.
    cell : int, optional
        The side of a grid cell in pixels, from 16 to 400.
    rng : int or numpy.random.Generator, optional
        The seed. The training scenes are those of ``design.grids(rng=rng)``.

    Raises
    ------
    InputError
        If ``design.length``, ``repeats`` or ``cell`` is out of range.
    """
    write_atomically(path, build_design_archive(design, repeats=repeats, cell=cell, rng=rng))


def build_design_archive(design: Design, *, repeats: int = 2, cell: int = 100, rng: Seed = None) -> bytes:
    """Return the bytes of the archive that :func:`export_design` writes, for the same arguments."""
    validate_int("The number of scenes to export", design.length, 1, MAX_EXPORTED_SCENES)
    repeats, cell = validate_int("repeats", repeats, 1, 1000), validate_int("cell", cell, 16, 400)
    rng = np.random.default_rng(rng)
    grids, tiles = design.grids(rng=rng), _render_tiles(design, cell)
    image_paths: dict[bytes, str] = {}
    files: dict[str, bytes | str] = {}

    def add_image(grid: NDArray[np.int8]) -> str:
        """Add the PNG of ``grid`` to ``files`` unless it is already there, and return its path."""
        path = image_paths.setdefault(grid.tobytes(), f"images/{len(image_paths) + 1:04}.png")
        if path not in files:
            files[path] = _render_png(grid, tiles)
        return path

    training_rows = [{"scene": i + 1, "scene_image": add_image(grid)} for i, grid in enumerate(grids)]
    test_rows = []
    for trial_number, trial_index in enumerate(rng.permutation(len(design.tests) * repeats).tolist(), 1):
        test, is_target_second = design.tests[trial_index // repeats], trial_index % 2 == 1
        first_image, second_image = map(add_image, design.test_grids(test)[:: -1 if is_target_second else 1])
        target, foil = test.displays
        row = {"trial": trial_number, "scenes": len(grids), "kind": test.kind, "target": target, "foil": foil}
        row |= {"first_image": first_image, "second_image": second_image}
        test_rows.append(row | {"correct_key": "2" if is_target_second else "1"})
    for path, rows in (("training.csv", training_rows), ("test.csv", test_rows)):
        files[path] = format_csv({name: [row[name] for row in rows] for name in (rows[0] if rows else ())})
    script = Path(__file__).with_suffix(".js").read_text("utf-8")
    files["timeline.js"] = f"{script}\nconst [TRAINING, TEST] = {json.dumps([training_rows, test_rows])};\n"
    files |= {"scenes.csv": format_csv(grids.to_frame()), "design.json": design.to_json()}
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(ZipInfo(path), content)  # ZipInfo's fixed timestamp makes the bytes reproducible
    return buffer.getvalue()


def _render_tiles(design: Design, cell: int) -> NDArray[np.uint8]:
    """Return the pixels of a cell with each shape, then of an empty cell; all have top and left borders."""
    tiles, side = np.full((len(design.shapes) + 1, cell, cell), 255, np.uint8), cell * _SUPERSAMPLING
    for tile, glyph_index in zip(tiles, get_glyph_indices(design.shapes), strict=False):
        image = Image.new("L", (side, side), 255)
        ImageDraw.Draw(image).polygon(((0.7 * build_outline(glyph_index) + 0.5) * side).ravel().tolist(), 0)
        tile[:] = np.asarray(image.reduce(_SUPERSAMPLING))
    tiles[:, 0] = tiles[:, :, 0] = _GRID_LINE_GRAY
    return tiles


def _render_png(grid: NDArray[np.int8], tiles: NDArray[np.uint8]) -> bytes:
    """Assemble the tiles that ``grid`` indexes, add the right and bottom borders, and encode a PNG."""
    pixels = np.pad(np.block([list(row) for row in tiles[grid]]), (0, 1), constant_values=_GRID_LINE_GRAY)
    Image.fromarray(pixels).save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()
