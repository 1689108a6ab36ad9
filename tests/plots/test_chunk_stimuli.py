"""Tests of the export of a design as images and trial lists."""

from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from perceptlib import chunks
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.plots.chunk_stimuli import export_design

DESIGN = replace(chunks.experiment(5), length=24)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Yield the open ZIP archive of ``DESIGN``, exported with 20-pixel cells."""
    path = tmp_path_factory.mktemp("export") / "design.zip"
    export_design(DESIGN, path, repeats=4, cell=20, rng=3)
    with ZipFile(path) as zip_file:
        yield zip_file


def read_cell_pixels(archive, image_path):
    """Return the bytes of each cell of the PNG at ``image_path``, in row-major order."""
    pixels = np.asarray(Image.open(BytesIO(archive.read(image_path))))
    assert pixels.shape == (101, 101)
    return [cell.tobytes() for row in np.vsplit(pixels[:-1, :-1], 5) for cell in np.hsplit(row, 5)]


def test_images_encode_the_grids_and_correct_key_selects_the_target(archive):
    grids, shape_by_pixels = DESIGN.grids(rng=3), {}
    for image_path, grid in zip(pd.read_csv(archive.open("training.csv")).scene_image, grids, strict=True):
        for pixels, shape_index in zip(read_cell_pixels(archive, image_path), grid.flat, strict=True):
            assert shape_by_pixels.setdefault(pixels, shape_index) == shape_index
    assert len(shape_by_pixels) == 13
    trials, test_by_kind = pd.read_csv(archive.open("test.csv")), {test.kind: test for test in DESIGN.tests}
    assert trials.groupby(["kind", "correct_key"]).size().tolist() == [2] * 6
    for trial in trials.itertuples():
        image_paths = [trial.first_image, trial.second_image][:: 1 if trial.correct_key == 1 else -1]
        decoded_grids = [
            [shape_by_pixels[pixels] for pixels in read_cell_pixels(archive, image_path)]
            for image_path in image_paths
        ]
        assert decoded_grids == DESIGN.test_grids(test_by_kind[trial.kind]).reshape(2, -1).tolist()
        assert (trial.target, trial.foil) == test_by_kind[trial.kind].displays


def test_exported_design_and_scenes_round_trip(archive):
    assert chunks.Design.from_json(archive.read("design.json")) == DESIGN
    scenes = chunks.read_scenes(Upload("scenes.csv", archive.read("scenes.csv")))
    assert np.array_equal(scenes, DESIGN.grids(rng=3))


def test_excessive_scene_count_raises_before_writing(tmp_path):
    with pytest.raises(InputError) as exc_info:
        export_design(replace(DESIGN, length=6000), tmp_path / "design.zip")
    assert exc_info.value.value == 6000
    assert not list(tmp_path.iterdir())
