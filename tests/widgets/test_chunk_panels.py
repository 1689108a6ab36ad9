"""The Chunks panels, driven from Python without a browser."""

import json
import re
from copy import deepcopy
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptlib import chunks
from perceptlib.chunks.models.selection import SINGLE_PARENT_PRIOR
from perceptlib.chunks.posterior import ConvergenceStatus
from perceptlib.errors import Hint, InputError, Message
from perceptlib.io.sources import Upload
from perceptlib.widgets.chunks import (
    ChunkExplorer,
    LearningCurvePanel,
    PeoplePanel,
    SamplerStepper,
    build_dashboard,
)
from perceptlib.widgets.chunks.design_controls import CUSTOM_DESIGN, PRESETS
from perceptlib.widgets.chunks.draft import INDEPENDENT, Draft
from perceptlib.widgets.chunks.jobs import SamplerProgress, interleave_jobs, throttle_results
from perceptlib.widgets.chunks.learner import PRESENCE_MODEL, SPATIAL_MODEL

EXPERIMENT_1, EXPERIMENT_2, EXPERIMENT_3, _, EXPERIMENT_5, *_, BARS = PRESETS
STORAGE_V1 = Path(__file__).parents[1] / "pages" / "saved" / "chunk_designs_storage_v1.json"


@pytest.fixture
def explorer(monkeypatch):
    monkeypatch.setattr(ChunkExplorer, "_curve_lengths", [4])  # the full curve dominates the run time
    panel = ChunkExplorer(chunks.Design(["AB", "CD", "EF"], length=18, grid=(3, 3)))
    yield panel
    panel.cancel_jobs("scenes", "main", "curve")
    assert panel.message.value == ""


def edit_card(editor, card_index, **fields):
    cards = deepcopy(editor.value)
    cards["combos"][card_index] |= fields
    editor.value = cards


def open_file(panel, name, text):
    panel.call_guarded(lambda: panel.design_controls._open_files([Upload(name, text.encode())]))


def is_stale(widget):
    return "pl-stale" in widget._dom_classes


@pytest.mark.parametrize("label", PRESETS)
def test_draft_round_trip_preserves_scenes_and_tests(label):
    design = PRESETS[label]()
    restored_design = replace(Draft.from_design(design), length=20).to_design()
    assert restored_design.grids(rng=0).tolist() == design.grids(20, rng=0).tolist()
    assert restored_design.tests == design.tests


@pytest.mark.parametrize("cells", [[["A", 0, 0], ["B", 0, 1]], [["A", 2, 1], ["B", 2, 2]]])
def test_saved_design_preserves_cell_positions(explorer, cells):
    edit_card(explorer.design_controls.editor, 0, cells=cells)
    cards = explorer.design_controls.editor.value
    design_json = explorer.design_controls.save_button.build_file("Save design")["content"]
    explorer.design_controls.menu.value = EXPERIMENT_3
    open_file(explorer, "design.json", design_json.decode())
    assert explorer.design_controls.editor.value == cards


def test_editing_preset_creates_copy_and_reverting_removes_it(explorer):
    controls, custom_design = explorer.design_controls, explorer.design_controls.source
    for length in (100, 50):
        controls.menu.value = EXPERIMENT_3
        controls.length_slider.value = length
    assert controls.experiment_number is None
    controls.length_slider.value = 224
    assert (controls.experiment_number, controls.menu.value) == (3, EXPERIMENT_3)
    controls.menu.value = f"{EXPERIMENT_3}, edited"
    assert controls.source.length == 100
    controls.menu.value = CUSTOM_DESIGN
    assert controls.source == custom_design


def test_undo_and_redo_cover_every_edit_and_merge_slider_moves(explorer):
    controls = explorer.design_controls
    sources = [controls.source]
    for apply_edit in (
        lambda: edit_card(controls.editor, 1, cells=[["C", 0, 0]]),
        lambda: setattr(controls.grid_menu, "value", (4, 4)),
        lambda: [setattr(controls.length_slider, "value", length) for length in (20, 25, 30)],
        lambda: setattr(controls.menu, "value", BARS),
    ):
        apply_edit()
        sources.append(controls.source)
    for button, expected_designs in (
        (controls.undo_button, sources[-2::-1]),
        (controls.redo_button, sources[1:]),
    ):
        for design in expected_designs:
            button.click()
            assert controls.source == design
        assert button.disabled


def test_frequencies_persist_across_independent_mode(explorer):
    controls = explorer.design_controls
    edit_card(controls.editor, 0, frequency=2)
    controls.per_scene_menu.value = INDEPENDENT
    edit_card(controls.editor, 1, probability=0.9)
    assert controls.source.frequencies == (0.3, 0.9, 0.3)
    controls.per_scene_menu.value = 2
    assert controls.source.frequencies == (2, 1, 1)


def test_pinned_checkbox_reflects_and_overrides_preset(explorer):
    controls = explorer.design_controls
    controls.menu.value = BARS
    assert controls.pinned_checkbox.value
    cards = [
        {"cells": [[left_shape, 0, 0], [right_shape, 0, 1]], "frequency": 1, "probability": 0.9}
        for left_shape, right_shape in ("AB", "CD")
    ]
    controls.editor.value = {"grid": [10, 10], "combos": cards, "apart": []}
    with pytest.raises(InputError):
        controls.source.grids(rng=0)
    controls.pinned_checkbox.value = False
    assert controls.source.grids(rng=0).shape == (500, 10, 10)


def test_joins_and_lineups_persist_only_while_valid(explorer):
    controls = explorer.design_controls
    controls.menu.value = EXPERIMENT_2
    edit_card(controls.editor, 0, cells=[["B", 1, 0], ["A", 1, 1]])
    assert controls.source.joins == ()
    controls.menu.value = EXPERIMENT_5
    edit_card(controls.editor, 2, cells=[["I", 1, 0], ["J", 1, 1]])
    assert controls.source.lineups == chunks.experiment(5).lineups
    edit_card(controls.editor, 2, cells=[["I", 1, 0]])
    assert controls.error.parameter == "lineups"
    assert explorer.design_banner.level == "error"


def test_swapping_shapes_reverses_log_odds_only_for_spatial_learner(explorer):
    def get_log_odds():
        explorer.wait_for_jobs()
        assert explorer.choice_figure.plot.tests[-1].displays == ("AB", "BA")
        return explorer.choice_figure.plot.log_odds[-1]

    assert get_log_odds() > 2
    edit_card(explorer.design_controls.editor, 0, cells=[["B", 1, 0], ["A", 1, 1]])
    assert get_log_odds() < -2
    assert ": BA; CD; EF" in explorer.layout_figure.alt
    explorer.learner_controls.menu.value = PRESENCE_MODEL
    assert get_log_odds() == 0


def test_presence_table_invalidates_results_and_selects_presence_learner(explorer):
    explorer.wait_for_jobs()
    table = chunks.experiment(4).scenes(rng=0).to_frame().add_prefix("shape_")
    open_file(explorer, "mine.csv", table.to_csv(index=False))
    explorer.cancel_jobs("scenes")
    figures = explorer.layout_figure, explorer.network_figure, explorer.curve_figure, explorer.choice_figure
    assert all(map(is_stale, figures))
    assert "Converged" not in explorer.status.value
    explorer.design_controls.undo_button.click()
    explorer.design_controls.redo_button.click()
    explorer.wait_for_jobs()
    assert "shape_I + shape_J (" in explorer.chunk_list.value
    assert len(explorer.progress.posterior.best.chunks) == 4
    assert "shape_A + shape_B" in explorer.network_figure.alt
    assert not is_stale(explorer.network_figure)
    explorer.design_controls.menu.value = CUSTOM_DESIGN
    assert explorer.learner_controls.menu.value == SPATIAL_MODEL


def test_upload_errors_omit_python_hints(explorer):
    for csv_text in ("A,B,rt\n1,0,0.4\n0,1,0.5\n", "0,1,0,1,0,1,0,1,0,1,0,1,0,1\n" * 3):
        open_file(explorer, "mine.csv", csv_text)
        assert "mine.csv" in explorer.message.value or "no names" in explorer.message.value
        assert not re.search(r"\w=[^\"]|Python", explorer.message.value)
    open_file(explorer, "mine.csv", "A,B,rt\n1,0,0.4\n0,1,0.5\n")
    assert ChunkExplorer.option_hints["shapes"] in explorer.message.value
    explorer.message.clear()


@pytest.mark.parametrize("learner", [SPATIAL_MODEL, PRESENCE_MODEL])
def test_explorer_script_reproduces_downloads(explorer, learner, tmp_path, monkeypatch):
    explorer.learner_controls.menu.value = learner
    explorer.learner_controls.sliders[learner]["complexity"].value = 0.2
    explorer.shuffle_button.click()
    assert_code_reproduces_downloads(explorer, 4, tmp_path, monkeypatch)


def assert_code_reproduces_downloads(panel, file_count, output_directory, monkeypatch):
    panel.wait_for_jobs()
    monkeypatch.chdir(output_directory)
    exec(panel.build_code(), {})
    figures = [widget for widget in vars(panel).values() if "CSV" in getattr(widget, "files", ())]
    files = [figure.build_file("CSV") for figure in figures if "pl-hidden" not in figure._dom_classes]
    assert len(files) == file_count
    for file in files:
        (saved_path,) = output_directory.glob(f"*/{file['name']}")
        pd.testing.assert_frame_equal(pd.read_csv(saved_path), pd.read_csv(BytesIO(file["content"])))


def test_drafts_and_files_round_trip_through_storage(explorer, monkeypatch):
    entries = {}
    monkeypatch.setattr(explorer.design_controls._storage, "save", entries.update)
    open_file(explorer, "mine.csv", "shapes\nAB/.C\nC\n")
    explorer.design_controls.menu.value = EXPERIMENT_5
    explorer.design_controls.noise_slider.value = 0.05
    new_panel = ChunkExplorer()
    new_panel.design_controls._restore_entries(
        entries | {"drafts": json.loads(json.dumps(entries["drafts"]))}
    )
    assert new_panel.design_controls.source == explorer.design_controls.source
    new_panel.design_controls.menu.value = "mine.csv"
    assert np.array_equal(new_panel.design_controls.source, chunks.as_grids(["AB/.C", "C"]))


def test_version_1_storage_restores_every_entry():
    storage_json = STORAGE_V1.read_text("utf-8")
    controls = ChunkExplorer().design_controls
    controls._storage._handle_payload(storage_json.encode(), {})
    assert controls.menu.value == f"{EXPERIMENT_3}, edited"
    assert (controls.source.noise, controls.source.per_scene, controls.source.length) == (0.05, None, 224)
    controls.menu.value = CUSTOM_DESIGN
    design = controls.source
    assert (design.frequencies, design.length, design.pinned) == ((2, 1, 1), 40, True)
    assert design.apart == (design.combos[1:],)
    controls.menu.value = "mine.csv"
    assert np.array_equal(controls.source, chunks.as_grids(["AB/.C", "C"]))
    for label, record in json.loads(storage_json)["drafts"].items():
        assert controls._state.entries[label].to_record() == record


def test_throttled_jobs_yield_final_results():
    jobs = {"a": iter([1, 2, 3]), "b": iter([4])}
    assert list(throttle_results(interleave_jobs(jobs)))[-1] == {"a": 3, "b": 4}


def test_only_latest_change_is_displayed(explorer):
    for length in (5000, 4, 30):
        explorer.design_controls.length_slider.value = length
    explorer.wait_for_jobs()
    assert len(explorer.scenes) == explorer.progress.posterior.tally.counts.sum() == 30
    assert explorer.layout_figure.plot.posterior.best.displays == ("AB", "CD", "EF")


def test_overlapping_combos_disable_max_parents_and_its_hint(explorer):
    explorer._start_sampling = lambda: None
    explorer.learner_controls.menu.value = PRESENCE_MODEL
    explorer.wait_for_jobs()
    assert explorer.learner_controls.prior.max_parents == 1
    edit_card(explorer.design_controls.editor, 1, cells=[["B", 0, 0], ["C", 1, 0]])
    explorer.wait_for_jobs()
    assert explorer.learner_controls.prior.max_parents is None
    assert "one latent" not in explorer._get_convergence_hint()


def test_size_limit_hides_continue_button(explorer):
    explorer.wait_for_jobs()
    diagnosis = Message("Not converged: a limit.", Hint("Lower it", "x", 1))
    status = ConvergenceStatus.SIZE_LIMIT
    posterior = replace(explorer.progress.posterior, converged=False, diagnosis=diagnosis, status=status)
    explorer._show_progress(SamplerProgress(posterior, 1, done=True))
    assert "pl-hidden" in explorer.stop_button._dom_classes
    assert not re.search("Keep going|x=1", explorer.status.value)


def test_invalid_design_shows_error_until_corrected(explorer):
    explorer.design_controls.per_scene_menu.value = 4
    explorer.color_checkbox.value = True
    error = explorer.design_controls.error
    assert (error.parameter, error.value) == ("per_scene", 4)
    assert error.message.problem in explorer.design_banner.value
    assert is_stale(explorer.choice_figure)
    explorer.design_controls.per_scene_menu.value = INDEPENDENT
    assert explorer.design_banner.value == ""


def test_stopped_sampler_resumes(explorer):
    explorer.stop_button.click()
    explorer.wait_for_jobs()
    assert "Stopped" in explorer.status.value
    explorer.stop_button.click()
    explorer.wait_for_jobs()
    assert explorer.progress.posterior.converged


def test_stepper_restarts_after_design_change():
    tabs = build_dashboard()
    explorer = tabs.current_view
    explorer._start_sampling = lambda: None
    explorer.design_controls.menu.value = CUSTOM_DESIGN
    explorer.wait_for_jobs()
    tabs.selector.value = "Watch the sampler"
    stepper = tabs.current_view
    stepper.example_menu.index = len(stepper.example_menu.options) - 1
    tabs.selector.value = "Design and learn"
    edit_card(explorer.design_controls.editor, 2, cells=[["P", 0, 0]])
    explorer.wait_for_jobs()
    tabs.selector.value = "Watch the sampler"
    assert stepper.current_figure.plot.network.shapes == tuple("ABCDP")


def test_latent_count_follows_training_length():
    panel = LearningCurvePanel(length=1)
    panel.cancel_jobs("curves")
    panel.wait_for_jobs()
    assert panel.latent_figure.plot.latent_count.argmax() == 1
    panel.length_slider.value = 30
    panel.wait_for_jobs()
    assert panel.latent_figure.plot.latent_count.argmax() == 3
    assert "Converged" in panel.status.value


def test_learning_curve_script_reproduces_downloads(tmp_path, monkeypatch):
    monkeypatch.setattr("perceptlib.widgets.chunks.learning_curve.CURVE_LENGTHS", [1, 3])
    assert_code_reproduces_downloads(LearningCurvePanel(length=4), 3, tmp_path, monkeypatch)


def test_present_scoring_removes_correlation_with_human_scores():
    panel = PeoplePanel(SINGLE_PARENT_PRIOR)
    panel.wait_for_jobs()
    assert panel.chunk_table.value.count(">yes</td>") == 4
    assert panel.comparison.correlation > 0.85
    panel.learner_controls.scoring_menu.value = "present"
    assert abs(panel.comparison.correlation) < 0.3
    assert "rejects this scoring" in panel.summary.value


def test_associative_learner_is_compared_on_all_18_scores(tmp_path, monkeypatch):
    panel = PeoplePanel()
    assert panel.learner_controls.menu.value == SPATIAL_MODEL
    panel.learner_controls.menu.value = "Associative learner"
    assert_code_reproduces_downloads(panel, 1, tmp_path, monkeypatch)
    assert len(panel.comparison.tests) == 18
    assert re.search(r"<b>60%</b> of the time, and this learner <b>(49|50|51)%", panel.summary.value)


def test_stepper_trace_equals_chain_log_likelihood():
    panel = SamplerStepper()
    for _ in range(8):
        panel.skip_button.click()
    last_step = panel.steps[-1]
    network = last_step.proposed if last_step.accepted else last_step.current
    assert panel.trace_figure.plot.traces[0, -1] == pytest.approx(
        network.log_likelihood(chunks.pilot(2).scenes(rng=0))
    )
    assert {step.accepted for step in panel.steps} == {True, False}
