"""Verify the numbers, answers and panels of lesson 1 against the library."""

import numpy as np
from pytest import approx

from perceptlib import cues, published
from perceptlib.plots.style import format_signed
from tests.lessons.notebook import Lesson, get_readout

GRID = np.linspace(-60, 60, 1201)


def create_fusion(sigma_v, sigma_a, **prior_options):
    """Return a fusion observer, by default with a flat prior."""
    return cues.Fusion(sigma_v=sigma_v, sigma_a=sigma_a, **prior_options)


def compute_response_moments(observer, s_v, s_a):
    """Return the mean and SD of the auditory responses."""
    density = cues.posterior_and_responses(observer, s_v, s_a, GRID).responses[1]
    mean = np.average(GRID, weights=density)
    return mean, np.sqrt(np.average((GRID - mean) ** 2, weights=density))


def test_every_number_in_the_text_matches_the_library():
    lesson = Lesson("lesson1_two_cues")
    segregation = cues.Segregation(sigma_v=3, sigma_a=6)
    p_left, p_middle, p_right = cues.predict(
        segregation, cues.Buttons([-6, 6, 18], conditions=[(None, 6)])
    ).auditory[0]
    lesson.assert_answer("The wrong side", 100 * p_left)
    lesson.assert_contains(
        f"About {p_middle:.0%} of", f"the other {p_left + p_right:.0%}", f"So {p_left:.0%} fall"
    )

    assert lesson.quizzes["Where to aim"].answer_text.startswith(
        f"At {create_fusion(3, 6).estimate(0, 10)[0]:.0f}°"
    )
    lesson.assert_contains(f"the weights were {5 * create_fusion(3, 6).estimate(1, 0)[0]:.0f}/5 and")
    w_v, estimate = create_fusion(4, 8).estimate(1, 0)[0], create_fusion(4, 8).estimate(-5, 15)[0]
    lesson.assert_answer("Your turn to aim", estimate)
    lesson.assert_contains(
        f"are {w_v:.1f} and {1 - w_v:.1f}",
        f"{w_v:.1f} × (−5°) + {1 - w_v:.1f} × 15° = {format_signed(estimate, '.0f')}°",
    )

    assert (
        compute_response_moments(create_fusion(3, 6), 0, 0)[1] < 3
        and lesson.quizzes["Good eyes, poor ears"].answer_text == "better"
    )
    sd = compute_response_moments(create_fusion(3, 4), 0, 0)[1]
    lesson.assert_answer("How good is the pair?", sd)
    lesson.assert_contains(f"12/5 = {sd:.1f}°")

    assert compute_response_moments(create_fusion(9, 6), 0, 10)[0] > 5
    assert lesson.quizzes["Night falls"].answer_text.startswith("Nearer the loudspeaker")
    weights = {sigma_v: create_fusion(sigma_v, 6).estimate(1, 0)[0] for sigma_v in range(1, 30)}
    inferred_sigma = min(weights, key=lambda sigma_v: abs(weights[sigma_v] - 0.2))
    lesson.assert_answer("Read the noise from the pull", inferred_sigma)
    lesson.assert_contains(f"pull is only {weights[inferred_sigma]:.0%}", f"= {inferred_sigma}°.")

    assert create_fusion(12, 12, sigma_p=10).estimate(15, 15) < create_fusion(3, 6, sigma_p=10).estimate(
        15, 15
    )
    assert lesson.quizzes["When expectations matter"].answer_text.startswith("At night")

    bias = cues.predict(create_fusion(3, 6), cues.Pointer(published.POSITIONS)).bias()[1]
    assert bias == approx(bias[0]) and lesson.quizzes["A wider gap"].answer_text == "It stays the same"
    human_data = published.beierholm_figure2()
    bias = cues.relative_bias(human_data.conditions, human_data.auditory @ published.POSITIONS)[1]
    lesson.assert_contains(f"from {bias[0]:.0%} at 5° to {bias[-1]:.0%} at 20°")
    assert lesson.find_unverified() == []


def test_panel_readouts_match_the_exercise_answers():
    _, fusion_panel, weight_panel, response_panel, _, bias_panel = Lesson("lesson1_two_cues").run_cells()
    assert "weight of 0.80" in get_readout(fusion_panel, x_v=-5, x_a=15, sigma_v=4, sigma_a=8)
    assert "estimate is −1.0°" in get_readout(fusion_panel)
    assert f"SD of {compute_response_moments(create_fusion(3, 4), 0, 0)[1]:.2f}°" in get_readout(
        weight_panel, w_v=0.64, sigma_a=4
    )
    assert "pull of 20%" in get_readout(response_panel, sigma_v=12)
    assert "50% at 5° and 50% at 20°" in get_readout(bias_panel, sigma_v=6)
