"""The stimuli of the shapes experiment: Experiment 1 of Orbán et al. (2005), or any saved design."""

from collections.abc import Sequence
from math import ceil
from typing import NotRequired, TypedDict

from perceptlib.chunks import Design, experiment
from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.plots.shapes import format_svg_points, get_glyph_indices
from perceptlib.widgets.experiments.experiment import Experiment, build_task_esm
from perceptlib.widgets.work import MAX_SCENES

DEFAULT_DESIGN = experiment(1)
#: One foil with the layout of each true pair. Like the true pairs, they use every shape once, and each
#: joins two shapes that often share a scene.
FOILS = ("FI", "HK", "BJ", "DL", "AE", "CG")
MIN_TRIAL_COUNT = 6
#: The tests of a saved design are repeated until there are at least this many questions.
MIN_QUESTION_COUNT = 12
MAX_TEST_COUNT = 100
SECONDS_PER_SCENE, SECONDS_PER_QUESTION = 3, 8

#: The label of a version, and the settings that ``planSession`` in shapes.js takes.
Version = dict[str, object]


class Display(TypedDict):
    """The names of a display's shapes, and the shape index in each cell of its grid (-1 if empty)."""

    shapes: str
    grid: list[list[int]]


class ChoiceTrial(TypedDict):
    """A test trial, with a ``kind`` if it is from a saved design. Browser storage holds these keys."""

    target: Display
    foil: Display
    kind: NotRequired[str]


class ShapesExperiment(Experiment):
    """The shapes experiment on ``design``, or by default the two versions of Experiment 1."""

    _esm = build_task_esm("shapes.js")

    def __init__(self, design: Design | None = None) -> None:
        versions = {"saved design": _build_saved_version(design)} if design else _build_default_versions()
        # Every outline is sent, so that a stored session of any design can be continued.
        outlines = dict(zip(SHAPE_NAMES, format_svg_points(SHAPE_NAMES), strict=True))
        super().__init__(versions=versions, resources={"outlines": outlines}, min_trial_count=MIN_TRIAL_COUNT)


def get_default_drawings(design: Design) -> list[str]:
    """Return the letter of the drawing that plots use for each shape of ``design``."""
    return [SHAPE_NAMES[index] for index in get_glyph_indices(design.shapes)]


def read_design(files: Sequence[Upload]) -> Design:
    """Read the only file in ``files`` as a design, and raise ``InputError`` unless it can be run."""
    if len(files) != 1:
        raise InputError(f"These are {len(files)} files.", "Choose one saved design.", parameter="files")
    design = Design.from_json(files[0].content)
    _build_saved_version(design)  # checks the limits, and that the scenes fit the grid
    return design


def build_default_questions(stride: int = 1) -> list[ChoiceTrial]:
    """Pair each true pair of Experiment 1 with every ``stride``-th foil.

    Every display occurs equally often, so the test phase does not reveal the true pairs.
    """
    targets, foils = [], []
    for combo, foil in zip(DEFAULT_DESIGN.combos, FOILS, strict=True):
        target_grid, foil_grid = DEFAULT_DESIGN.test_grids(DEFAULT_DESIGN.test(combo, foil)).tolist()
        targets.append(Display(shapes="".join(combo), grid=target_grid))
        foils.append(Display(shapes=foil, grid=foil_grid))
    return [
        ChoiceTrial(target=target, foil=foil)
        for index, target in enumerate(targets)
        for foil in foils[index % stride :: stride]
    ]


def build_questions(design: Design) -> list[ChoiceTrial]:
    """Return one question for each test of ``design``."""
    questions = []
    for test in design.tests:
        displays = zip(test.displays, design.test_grids(test).tolist(), strict=True)
        target, foil = (Display(shapes=shapes, grid=grid) for shapes, grid in displays)
        questions.append(ChoiceTrial(target=target, foil=foil, kind=test.kind))
    return questions


def _build_default_versions() -> dict[str, Version]:
    """Return the two versions of Experiment 1. The classroom version has half the scenes and questions."""
    versions = {}
    for name, stride in {"classroom": 2, "full": 1}.items():
        scene_count, questions = DEFAULT_DESIGN.length // stride, build_default_questions(stride)
        versions[name] = _build_version(f"{name.title()} version", DEFAULT_DESIGN, scene_count, questions)
    return versions


def _build_saved_version(design: Design) -> Version:
    """Return the version that runs ``design``. Its label omits the design's name, which could be a clue."""
    if not (0 < design.length <= MAX_SCENES and 0 < len(design.tests) <= MAX_TEST_COUNT):
        raise InputError(
            f"This design has {design.length:,} scenes and {len(design.tests)} tests.",
            f"The experiment takes 1 to {MAX_SCENES:,} scenes and 1 to {MAX_TEST_COUNT} tests: change it on "
            "Chunks, and save it.",
            parameter="design",
            value=design,
        )
    questions = build_questions(design) * ceil(MIN_QUESTION_COUNT / len(design.tests))
    version = _build_version("Saved design", design, design.length, questions)
    return version | {"design": " ".join(design.to_json().splitlines())}


def _build_version(title: str, design: Design, scene_count: int, questions: list[ChoiceTrial]) -> Version:
    """Return the version with ``scene_count`` scenes of ``design``, labelled with its duration."""
    duration_minutes = round((scene_count * SECONDS_PER_SCENE + len(questions) * SECONDS_PER_QUESTION) / 60)
    return {
        "label": f"{title}: about {duration_minutes} minutes",
        "scenes": design.grids(scene_count, rng=0).tolist(),
        "tests": questions,
        "drawings": get_default_drawings(design),
    }
