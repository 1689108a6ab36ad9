"""Verify the numbers, answers and panels of lesson 5 against the library."""

import math
import re
from unittest.mock import patch

import numpy as np
import pytest

from perceptlib import chunks
from perceptlib.chunks.mcmc import convergence
from perceptlib.widgets.chunks import SamplerStepper
from tests.lessons.notebook import Lesson

LESSON_NAME = "lesson5_sampler"


@pytest.fixture(scope="module")
def panels():
    """Return the lesson's panels by name, with their jobs finished."""
    lesson = Lesson(LESSON_NAME)
    panels = [*lesson.run_cells(), lesson.reveal_panel(1), lesson.reveal_panel(2)]
    return dict(zip(("walk", "tempering", "local_mode", "false_convergence"), panels, strict=True))


def measure_visit_error(panel, control_name, label):
    """Select ``label`` in a dropdown, and return the largest error of a visit fraction."""
    panel.controls[control_name].label = label
    probabilities, visit_fractions = panel.figures[1].plot.series
    return abs(probabilities - visit_fractions).max()


def run_sampler(panel, **control_values):
    """Return each run's median log-likelihood, and the displayed convergence status."""
    panel.set_values(**control_values)
    panel.wait_for_jobs()
    status = re.search("<strong>(.*?)<", panel.readout.value)[1]
    return np.median(panel.figures[0].plot.traces, axis=1), status


def is_converged(r_hat):
    """Return whether the sampler accepts ``r_hat`` at an effective sample size of 400."""
    with patch.object(convergence, "compute_diagnostics", return_value=convergence.Diagnostics(r_hat, 400)):
        return convergence.assess_convergence({"log_likelihood": np.zeros((4, 100))}, 400)[0] == 1


def test_every_number_in_the_text_matches_the_library(panels):
    lesson = Lesson(LESSON_NAME)
    lesson.assert_contains(f"about {round(2**72 / 1e9 / (365.25 * 86400), -4):,.0f} years")
    probabilities = panels["walk"].figures[1].plot.series[0]
    lesson.assert_answer("One step down", 100 * probabilities[5] / probabilities[6])
    lesson.assert_contains(f"6/16 = {100 * probabilities[5] / probabilities[6]:.1f}%")
    lesson.assert_contains(f"every {math.log(10):.1f} below 0", f"each {math.log(10):.1f} below 0")
    log_ratio = chunks.Step("birth or death", None, None, -7, 3, 1.7, False).log_ratio
    lesson.assert_answer("The price of a latent", 100 * math.exp(log_ratio))
    lesson.assert_contains(
        "adds 1.7", f"3 − 7 + 1.7 = −{-log_ratio:.1f}, which is a chance of {math.exp(log_ratio):.0%}"
    )
    max_r_hat = next(filter(is_converged, np.arange(1.1, 1, -0.001)))
    lesson.assert_contains(f"we ask for {max_r_hat:.2f} or less")
    design = chunks.experiment(4)
    weights = [[60 * (shape in combo) for shape in design.shapes] for combo in design.combos]
    network = chunks.Network(design.shapes, weights, np.zeros(4), shape_bias=-30)
    probability = sum(
        math.exp(network.log_likelihood([scene])) for scene in design.scenes(rng=0).distinct()[0]
    )
    lesson.assert_answer("What the combos miss", 100 * probability)
    lesson.assert_contains(
        f"1/2 × 1/2 = {probability:.0%}",
        f"Each of {design.length} scenes",
        f"on {chunks.experiment(3).length} scenes",
    )
    assert lesson.find_unverified() == []


def test_only_the_metropolis_rule_samples_the_target_distribution(panels):
    panel = panels["walk"]
    panel.set_values(steps=20_000)
    greedy_error, random_walk_error, metropolis_error = (
        measure_visit_error(panel, "rule", label) for label, _ in panel.controls["rule"].options
    )
    assert greedy_error > 0.5 and random_walk_error > 0.15 and metropolis_error < 0.02
    panel.set_values(steps=100)
    assert measure_visit_error(panel, "rule", panel.controls["rule"].label) > 0.05


def test_only_parallel_tempering_samples_both_modes_in_proportion(panels):
    panel = panels["tempering"]
    panel.set_values(depth=100_000)
    assert re.findall(r"(\d+)%", panel.readout.value) == ["0", "0", "100", "100", "67"]
    untempered_error, high_temperature_error, tempering_error = (
        measure_visit_error(panel, "chains", label) for label, _ in panel.controls["chains"].options
    )
    assert untempered_error > 0.06 and high_temperature_error > 0.15 and tempering_error < 0.03


def test_most_structural_proposals_are_rejected_once_the_pairs_are_found():
    stepper, pairs = SamplerStepper(), ("AB", "CD", "EF", "GH")
    for _ in range(20):
        stepper.skip_button.click()
    acceptance_flags = [
        step.accepted
        for step in stepper.steps
        if tuple(sorted(step.current.labels)) == pairs and step.proposed.labels != step.current.labels
    ]
    assert len(acceptance_flags) > 20 and np.mean(acceptance_flags) < 0.1


@pytest.mark.parametrize("seed", [1, 2])
def test_simple_moves_converge_only_with_tempering_or_all_moves(panels, seed):
    untempered_medians, status = run_sampler(
        panels["local_mode"], seed=seed, tempering=False, all_moves=False
    )
    assert np.ptp(untempered_medians) > 100 and status == "not converged"
    for tempering in (True, False):
        mixed_medians, status = run_sampler(
            panels["local_mode"], tempering=tempering, all_moves=not tempering
        )
        assert np.ptp(mixed_medians) < 10 and status == "converged"


@pytest.mark.parametrize("seed", [1, 2])
def test_untempered_runs_agree_on_a_local_mode(panels, seed):
    panel = panels["false_convergence"]
    local_medians, status = run_sampler(panel, seed=seed, tempering=False, all_moves=False)
    assert status == "converged" and panel.readout.value.count("ABCD, EFGH, IJ, KL") == 4
    global_medians, _ = run_sampler(panel, tempering=True, all_moves=True)
    assert local_medians == pytest.approx(-338, abs=2) and global_medians == pytest.approx(-175, abs=2)
    Lesson(LESSON_NAME).assert_contains("from about −338 to about −175")
