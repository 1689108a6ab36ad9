"""Time the chunk model's designs, scenes, baselines and plots, and the kernel side of the Chunks page."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import chain, cycle
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import Case, print_report
from perceptlib import chunks
from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.plots.chunk_figures import design_figure
from perceptlib.plots.chunk_results import PeoplePlot
from perceptlib.plots.chunk_stimuli import build_design_archive
from perceptlib.widgets.chunks import ChunkExplorer, SamplerStepper
from perceptlib.widgets.chunks.learner import SPATIAL_MODEL
from perceptlib.widgets.figure import LiveFigure

QUADRUPLES = [SHAPE_NAMES[i : i + 4] for i in range(0, 64, 4)]


def iterate_library_cases(directory: Path) -> Iterator[Case]:
    """Yield the cases for designs, baselines and plots."""
    large_design = chunks.Design(QUADRUPLES, 4, frequencies=range(1, 17), noise=0.01)
    for size_label, design, scene_count in (
        ("Experiment 2", chunks.experiment(2), 424),
        ("64 shapes", large_design, 100_000),
    ):
        yield from _iterate_design_cases(size_label, design, scene_count, directory / "scenes.csv")
    yield Case("Design.scenes", "64 shapes, 1,000,000 scenes", lambda: large_design.scenes(1_000_000, rng=0))

    def run_infeasible_placement() -> None:
        """Run a placement search that fails."""
        with suppress(ValueError):
            chunks.Design(QUADRUPLES, 16, grid=(7, 10)).grids(60, rng=0)

    yield Case("Design.grids, no fit", "16 quadruples on 7×10", run_infeasible_placement)
    for size_label, design, latent_count in (
        ("Experiment 4", chunks.experiment(4), 4),
        ("4×4 bars", chunks.bars(4), 8),
    ):
        scenes = design.scenes(rng=0)
        yield Case(
            "FixedNetwork, one start",
            size_label,
            lambda scenes=scenes, latent_count=latent_count: chunks.FixedNetwork(
                scenes, latent_count, starts=1, rng=0
            ),
        )
    posteriors = chunks.learn_experiments(rng=0)
    comparison = chunks.compare_with_people(posteriors)
    yield Case("learn_experiments", "4 experiments", lambda: chunks.learn_experiments(rng=0))
    yield Case("compare_with_people", "8 tests", lambda: chunks.compare_with_people(posteriors))
    yield Case(
        "fit_beta", "8 tests", lambda: chunks.fit_beta(comparison.log_odds, comparison.predict_percent(0.1))
    )
    yield Case("rival_table", "6 learners", lambda: chunks.rival_table(rng=0))
    yield Case("PeoplePlot", "to PDF", lambda: PeoplePlot(comparison).save(BytesIO(), "pdf"))
    yield Case(
        "design_figure",
        "64 shapes, to PDF",
        lambda: design_figure(large_design, posteriors[3].best).save(BytesIO(), "pdf"),
    )


def _iterate_design_cases(name: str, design: chunks.Design, scene_count: int, path: Path) -> Iterator[Case]:
    """Yield the cases for one design with ``scene_count`` scenes."""
    scenes, size_label = design.scenes(scene_count, rng=0), f"{name}, {scene_count:,} scenes"
    frame = scenes.to_frame()
    frame.to_csv(path, index=False)
    yield Case("Design, from JSON", name, lambda: chunks.Design.from_json(design.to_json()))
    yield Case("Design.tests", name, lambda: replace(design, chosen_tests=None).tests)
    yield Case("Design.scenes", size_label, lambda: design.scenes(scene_count, rng=0))
    yield Case("Design.grids", f"{name}, 500 scenes", lambda: design.grids(500, rng=0))
    yield Case("as_scenes, DataFrame", size_label, lambda: chunks.as_scenes(frame))
    yield Case("read_scenes", size_label, lambda: chunks.read_scenes(path))
    yield Case("CrossCorrelation", size_label, lambda: chunks.CrossCorrelation(scenes).log_odds("AB", "AE"))


def iterate_study_cases(directory: Path) -> Iterator[Case]:
    """Yield the cases for planning, exporting and analysing a study."""
    design = chunks.experiment(4)
    for row_count in (120, 100_000):
        design.grids(row_count, rng=0).to_frame().to_csv(file := directory / f"{row_count}.csv", index=False)
        yield Case(
            "read_scenes, long table", f"{row_count:,} scenes", lambda path=file: chunks.read_scenes(path)
        )
    yield Case("design_archive", "Experiment 4", lambda: build_design_archive(design, rng=0))
    yield Case("participants_needed", "55%", lambda: chunks.participants_needed(55, 8))
    learners, rng = {"pairs": chunks.PairFrequency(design.scenes(rng=0))}, np.random.default_rng(0)
    tests = pd.DataFrame([test.displays for test in design.tests], columns=["target", "foil"])
    for row_count in (1000, 1_000_000):
        choices = tests.sample(row_count, replace=True, random_state=0).assign(
            correct=rng.random(row_count) < 0.7
        )
        yield Case(
            "fit_choices", f"{row_count:,} choices", lambda table=choices: chunks.fit_choices(table, learners)
        )


def iterate_page_cases() -> Iterator[Case]:
    """Yield the latencies from a control's change in the kernel until the kernel sends the new figure."""
    for size_label, design in (
        ("Experiment 3", chunks.experiment(3)),
        ("64 shapes", chunks.Design(QUADRUPLES, 4)),
    ):
        yield from _iterate_explorer_cases(size_label, design)
    stepper = SamplerStepper()
    yield Case("Page: sampler step", "Pilot 2", stepper.step_button.click)


def _iterate_explorer_cases(size_label: str, design: chunks.Design) -> Iterator[Case]:
    """Yield a case for each control of the dashboard."""
    page = ChunkExplorer(design)
    page.stop_button.click()
    page.wait_for_jobs()  # simulates a connected browser

    def change_control(control: Any, value_cycle: cycle, figure: LiveFigure) -> None:
        """Set ``control`` to its next value, and wait until ``figure`` is redrawn."""
        redraw_event = Event()

        def record_redraw(_: object) -> None:
            """Record that the figure was redrawn."""
            redraw_event.set()

        figure.observe(record_redraw, "moving_layer")
        control.value = next(value_cycle)
        assert redraw_event.wait(60), page.message.value
        figure.unobserve(record_redraw, "moving_layer")
        for job_name in ("scenes", "main", "curve"):
            page.cancel_jobs(job_name)

    editor, swapped_layout = page.design_controls.editor, deepcopy(page.design_controls.editor.value)
    first_cell, second_cell, *_ = swapped_layout["combos"][0]["cells"]
    first_cell[0], second_cell[0] = second_cell[0], first_cell[0]
    editor_values = cycle([swapped_layout, editor.value])
    for label, control, value_cycle, figure in (
        ("a shape moved, new scenes", editor, editor_values, page.scene_figure),
        ("a shape moved, first chunks", editor, editor_values, page.layout_figure),
        ("a shape moved, first choices", editor, editor_values, page.choice_figure),
        (
            "prior, first chunks",
            page.learner_controls.sliders[SPATIAL_MODEL]["jitter"],
            cycle([0.4, 0.6]),
            page.layout_figure,
        ),
        ("β", page.beta_slider, cycle([0.1, 1.0]), page.choice_figure),
    ):
        yield Case(f"Page: {label}", size_label, partial(change_control, control, value_cycle, figure))


def main() -> None:
    """Print the timings. The arguments library, study and page select groups of cases."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        case_groups = {
            "library": iterate_library_cases(directory),
            "study": iterate_study_cases(directory),
            "page": iterate_page_cases(),
        }
        selected_groups = [cases for group, cases in case_groups.items() if group in sys.argv]
        print_report(chain(*selected_groups or case_groups.values()))


if __name__ == "__main__":
    main()
