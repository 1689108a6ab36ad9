"""Verify the numbers, answers and panels of lesson 2 against the library."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq

from perceptlib import cues
from tests.lessons.notebook import Lesson, get_readout

GRID = np.linspace(-40, 60, 1001)


@pytest.fixture(scope="module")
def lesson():
    """Return the lesson, with its cells executed and its panels in ``panels``."""
    lesson = Lesson("lesson2_causal_inference")
    lesson.panels = lesson.run_cells()
    return lesson


def count_modes(density):
    """Return the number of local maxima of ``density`` above 1e-4."""
    return ((density[1:-1] > np.maximum(density[:-2], density[2:])) & (density[1:-1] > 1e-4)).sum()


def compute_sd(density):
    """Return the standard deviation of ``density`` on ``GRID``."""
    return np.sqrt(np.cov(GRID, aweights=density, ddof=0))


def test_every_number_in_the_text_matches_the_library(lesson):
    observer = lesson.variables["base_observer"]
    lesson.assert_contains(
        f"$\\sigma_v$ = {observer.sigma_v:g}° and your ears $\\sigma_a$ = {observer.sigma_a:g}°"
    )
    lesson.assert_contains(f"$\\sigma_p$ = {observer.sigma_p:g}°", f"{observer.p_common:.0%}, as before")
    p_cause = observer.common_cause(0, 0)
    assert (
        lesson.quizzes["A perfect match"].answer_text == f"About {round(p_cause, 1):.0%}" and p_cause < 0.99
    )
    lesson.assert_contains(
        f"About {round(p_cause, 1):.0%}", "Over 99%", f"about {p_cause / (1 - p_cause):.1f} times"
    )

    x_a_at_odds_2 = brentq(lambda x_a: observer.common_cause(0, x_a) - 2 / 3, 0, 30)
    p_cause = replace(observer, p_common=0.2).common_cause(0, x_a_at_odds_2)
    lesson.assert_answer("A windy evening", 100 * p_cause)
    lesson.assert_contains(
        "is only 0.2", f"0.2 × 2 = {0.2 * 2:g}", f"0.8 × 1 = {1 - 0.2:g}", f"0.4 / 1.2 = {p_cause:.0%}"
    )

    shift = (observer.alone(0 * GRID, GRID)[1] - observer.estimate(0 * GRID, GRID)[1])[GRID >= 0]
    assert shift[0] == approx(0) and shift.max() > 3 and shift[-1] < 0.01
    assert lesson.quizzes["Walking the chirp away"].answer_text.startswith("More at first, then less")

    # Cues, and a prior, that give the exercise its two estimates and its probability of one cause
    x_a = brentq(lambda x: observer.alone(x, x)[1] - 13, 0, 30)
    x_v = brentq(lambda x: observer.together(x, x_a)[1] - 3, -30, 30)
    p_common = brentq(
        lambda p_common: replace(observer, p_common=p_common).common_cause(x_v, x_a) - 0.3, 0.01, 0.99
    )
    estimate = replace(observer, p_common=p_common).estimate(x_v, x_a)[1]
    lesson.assert_answer("Between two stories", estimate)
    lesson.assert_contains("one cause is 0.3", "0.3 belongs", f"0.3 × 3° + 0.7 × 13° = {estimate:.0f}°")

    segregation = lesson.variables["observers"]["Segregation, narrow prior"]
    comparison = cues.posterior_and_responses(segregation, 0, 14, GRID)
    lesson.assert_contains(f"has an SD of {compute_sd(comparison.posteriors[1]):.1f}°")
    lesson.assert_answer("Doubt is not scatter", compute_sd(comparison.responses[1]))
    assert lesson.find_unverified() == []


def test_one_posterior_gives_three_response_distributions(lesson):
    observers = list(lesson.variables["observers"].values())
    reference, *comparisons = (cues.posterior_and_responses(model, 0, 14, GRID) for model in observers[:3])
    assert (count_modes(reference.posteriors[1]), count_modes(reference.responses[1])) == (2, 1)
    for comparison in comparisons:
        assert comparison.posteriors == approx(reference.posteriors)
        assert np.abs(comparison.responses[1] - reference.responses[1]).max() > 0.01
    assert lesson.quizzes["Same beliefs, different habits"].answer_text.startswith("Yes")
    assert "move 0% of" in get_readout(lesson.panels[-1], observer=observers[3])


def test_notebook_arithmetic_matches_the_library(lesson):
    observer, (_, cause_panel, averaging_panel, *_) = lesson.variables["base_observer"], lesson.panels
    for x_a in (2, 14):
        p_cause = observer.common_cause(0, x_a)
        assert f"{max(p_cause / (1 - p_cause), (1 - p_cause) / p_cause):.1f} times" in get_readout(
            cause_panel, x_a=x_a
        )
        assert f"= {observer.estimate(0, x_a)[1]:.1f}°" in get_readout(averaging_panel, x_a=x_a)
