"""Verify the numbers, answers and panels of lesson 3 against the library."""

import math
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from pytest import approx

from perceptlib import cues, published
from tests.lessons.notebook import Lesson, get_readout

OBSERVED, TASK = published.beierholm_figure2(), cues.Buttons(published.POSITIONS)


@pytest.fixture(scope="module")
def lesson():
    """Return the lesson, with its cells executed and its panels in ``panels``."""
    lesson = Lesson("lesson3_model_comparison")
    lesson.panels = lesson.run_cells()
    return lesson


def compute_mean_response(s_v, s_a):
    """Return the mean published auditory response in one condition."""
    (row_index,) = np.flatnonzero(np.isclose(OBSERVED.conditions, [s_v, s_a], equal_nan=True).all(axis=1))
    return OBSERVED.auditory[row_index] @ TASK.responses


def test_every_number_in_the_text_matches_the_library(lesson):
    lesson.assert_contains(f"It is {compute_mean_response(np.nan, 10):.1f}°")
    assert f"{compute_mean_response(np.nan, 10):.1f}°" in get_readout(
        lesson.panels[0], s_v="no flash", s_a=10
    )
    mean_response = round(compute_mean_response(0, 5), 1)  # rounded as in the readout
    bias = cues.relative_bias([(0, 5)], [mean_response])[1][0]
    lesson.assert_answer("Measure the pull", 100 * bias)
    lesson.assert_contains(
        f"answer is {mean_response}°", f"moved {5 - mean_response:.1f}°", f"which is {bias:.0%}"
    )

    fits = {name: cues.fit(model, TASK, OBSERVED) for name, model in lesson.variables["MODELS"].items()}
    best_fit = fits["Causal inference"]
    sigma_v, sigma_a = (round(sigma, 1) for sigma in best_fit.observer.sigmas)
    w_v = cues.Fusion(sigma_v=sigma_v, sigma_a=sigma_a).estimate(1, 0)[0]
    lesson.assert_answer("What the fit says about people", w_v)
    lesson.assert_contains(
        f"= {sigma_v}° and $\\sigma_a$ = {sigma_a}°",
        f"{sigma_a}² / ({sigma_v}² + {sigma_a}²) = {w_v:.2f}",
        f"= {best_fit.observer.p_common:.2f}, they mostly doubt",
        f"get $R^2$ above {best_fit.r_squared - 0.02:.2f}",
        f"an $R^2$ of {best_fit.r_squared:.2f}",
        f"About {fits['Fusion'].r_squared:.1f}",
        f"It gets {fits['Segregation'].r_squared:.3f}",
        f"Above {math.floor(10 * fits['Segregation'].r_squared) / 10}",
        f"scores {cues.fit(cues.MODELS['CausalInference (matching)'], TASK, OBSERVED).r_squared:.3f}",
    )
    assert lesson.quizzes["A model with no ventriloquism"].answer_text.startswith("Above")
    for name, fit in fits.items():
        assert re.search(rf"\| {name} \|[a-z, ]+\| {len(fit.parameters)} \|", lesson.text)
        if published_r_squared := published.R_SQUARED.get(fit.name):
            lesson.assert_contains(f"| {name} | {published_r_squared} | {fit.r_squared:.3f} |")

    biases = {name: 100 * cues.predict(fit.observer, TASK).bias()[1] for name, fit in fits.items()}
    biases["people"] = 100 * cues.relative_bias(OBSERVED.conditions, OBSERVED.auditory @ TASK.responses)[1]
    bias_decreases = {name: round(bias[0] - bias[-1]) for name, bias in biases.items()}
    lesson.assert_contains(
        f"of about {biases['Segregation'].mean():.0f}%",
        f"falls by {bias_decreases['people']} points",
        f"falls by {bias_decreases['Causal inference']}, Roach by {bias_decreases['Roach']} "
        f"and Bresciani by {bias_decreases['Bresciani']}",
        f"{biases['Causal inference'][0]:.0f}% at 5°, against people's {biases['people'][0]:.0f}%",
    )
    assert (biases["Causal inference"] < biases["people"]).all()

    lesson.assert_contains(f"The {biases['people'][0]:.0f}% of lesson 1 is the average of all eight")

    likelihood_a, likelihood_b = math.prod([0.5, 0.4, 0.2]), math.prod([0.8, 0.5, 0.01])
    lesson.assert_answer("Three key presses", likelihood_a / likelihood_b)
    lesson.assert_contains(
        "0.5, 0.4 and 0.2", "0.8, 0.5 and 0.01", f"A gives {likelihood_a:g} and B gives {likelihood_b:g}"
    )
    true_p_common = lesson.variables["typical_observer"].p_common
    lesson.assert_contains(
        f"about {math.exp(3):.0f} times", f"= {true_p_common}. You fit", f"Exactly {true_p_common}"
    )

    fit = cues.fit(
        cues.Fusion, TASK, cues.simulate(best_fit.observer, TASK, 15, rng=0), paper=True, free="lapse"
    )
    penalty = replace(fit, parameters=fit.parameters | {"extra": 0}).bic - fit.bic
    lesson.assert_answer("The price of a parameter", penalty / 2)
    lesson.assert_contains(f"of {fit.n_trials} is {penalty:.2f}", f"adds {penalty:.2f}")
    lesson.assert_contains(
        f"{penalty:.2f} / 2 = {penalty / 2:.1f}", f"about {math.exp(penalty / 2):.0f} times"
    )
    assert lesson.find_unverified() == []


def test_one_coordinate_search_over_the_sliders_reaches_the_target_r_squared(lesson):
    def compute_r_squared(parameters):
        """Return the R² of the causal-inference observer with ``parameters``."""
        return cues.r_squared(cues.predict(cues.CausalInference(**parameters), TASK), OBSERVED)

    panel = lesson.panels[1]
    panel.buttons["Reset"].click()
    parameters = panel.values
    for name, slider in panel.controls.items():
        candidates = np.linspace(slider.min, slider.max, 20)  # the resolution of dragging a slider
        parameters = max((parameters | {name: value} for value in candidates), key=compute_r_squared)
    assert compute_r_squared(parameters) > 0.95


def test_model_recovery_uses_the_selected_criterion(lesson, monkeypatch):
    monkeypatch.setitem(lesson.variables, "CRITERION", "aic")
    assert "by AIC" in lesson.variables["show_comparison"](
        next(lesson.variables["run_model_recovery"]("Roach", 1))
    )
    assert "AIC" in lesson.variables["comparison_figures"][1].plot.ax.get_xlabel()


def test_fit_buttons_display_the_maximum_likelihood_fits(lesson):
    manual_panel = lesson.panels[1]
    manual_panel.buttons["Fit it for me"].click()
    assert manual_panel.values == manual_panel.static_variants["See it with the best fit"]
    assert manual_panel.values == approx(cues.fit(cues.CausalInference, TASK, OBSERVED).parameters, abs=0.05)
    get_readout(lesson.reveal_panel(0), name="Segregation")
    assert (
        f"{cues.fit(cues.Segregation, TASK, OBSERVED).r_squared:.3f}" in lesson.variables["score_table"].value
    )


def test_quadrupling_the_trial_count_halves_the_interval(lesson):
    panel = lesson.reveal_panel(1)
    intervals = [
        re.search(r"from (\S+) to (\S+)", get_readout(panel, repeats=count)).groups() for count in (8, 32)
    ]
    short_width, long_width = (float(high) - float(low) for low, high in intervals)
    assert long_width / short_width == approx(0.5, abs=0.1)


def test_model_recovery_win_counts_match_the_text(lesson):
    def run_recovery(model_name, repeat_count):
        """Return the win counts and log-likelihood differences of the first 8 subjects."""
        *_, comparison = islice(
            lesson.variables["run_model_recovery"](model_name, repeat_count), 8
        )  # all 19 would be slow
        assert "8 of 19 simulated people" in lesson.variables["show_comparison"](comparison)
        return comparison.to_frame()["wins"], comparison.differences()

    assert run_recovery("Causal inference", 15)[0]["Causal inference"] >= 7
    assert run_recovery("Causal inference", 1)[0]["Bresciani"] >= 3
    win_counts, differences = run_recovery("Bresciani", 15)
    assert win_counts["Bresciani"] >= 7 and differences["Roach"].min() > -0.01
    assert run_recovery("Roach", 15)[0]["Bresciani"] >= 3
