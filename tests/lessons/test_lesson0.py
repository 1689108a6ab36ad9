"""Verify the numbers, answers and panels of lesson 0 against the library."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from perceptlib import cues
from tests.lessons.notebook import Lesson, get_readout


@pytest.fixture(scope="module")
def lesson():
    """Return the lesson, with its cells executed and its panels in ``panels``."""
    lesson = Lesson("lesson0_thresholds")
    lesson.panels = lesson.run_cells()
    return lesson


def compute_threshold(observer, standard):
    """Return the distance from 50% to 84% on the two-interval psychometric function."""
    test_positions = np.linspace(0, 20, 201)
    p_above = cues.predict(
        observer, cues.TwoInterval(test_positions, standards=[standard], report="auditory")
    ).above
    return np.interp(norm.cdf(1), p_above, test_positions)


def test_every_number_in_the_text_matches_the_library(lesson):
    create_listener = lesson.variables["create_listener"]
    predict_percent_right = lesson.variables["predict_percent_right"]
    lesson.assert_contains(f"About {predict_percent_right(create_listener(6), [2])[0]:.0f}% of the cues")
    low_text, mid_text, high_text = (
        f"{percent:.0f}%" for percent in predict_percent_right(create_listener(5, shift=-2), [-3, 2, 7])
    )
    lesson.assert_contains(
        f"{low_text} of trials at −3°, on {mid_text} at 2°, and on {high_text} at 7°",
        low_text,
        mid_text,
        high_text,
    )
    lesson.assert_answer("Read a curve", 5)
    lesson.assert_contains("Some papers use 75%")  # a convention, not a result

    positions, posterior, estimates = np.array([0, 5, 25]), [0.4, 0.3, 0.3], np.arange(26)
    lesson.assert_answer(
        "Three perches", estimates[((estimates[:, None] - positions) ** 2 @ posterior).argmin()]
    )
    lesson.assert_contains("0.4, at 5° with 0.3, or at 25° with 0.3", "0.4 × 0° + 0.3 × 5° + 0.3 × 25°")

    lesson.assert_contains(f"about {compute_threshold(create_listener(6), (None, 0)) / 6:.2f}, times")
    bimodal_threshold = compute_threshold(cues.Fusion(sigma_v=6 / 2**0.5, sigma_a=8 / 2**0.5), (0, 0))
    lesson.assert_answer("Predict the third threshold", bimodal_threshold)
    equal_noise_observer = cues.Fusion(sigma_v=6, sigma_a=6)
    reduction = 1 - compute_threshold(equal_noise_observer, (0, 0)) / compute_threshold(
        equal_noise_observer, (None, 0)
    )
    lesson.assert_contains(f"which is {bimodal_threshold:.1f}°", f"is {reduction:.0%} lower")
    assert lesson.find_unverified() == []


def test_cue_offset_shifts_only_the_one_interval_curve(lesson):
    _, threshold_panel, _, interval_panel = lesson.panels
    assert "PSE is −4.0°, and her threshold is 6.0°" in get_readout(threshold_panel, shift=4)
    assert "PSE −4°, threshold 6.0°. Two chirps: PSE 0°, threshold 8.5°" in get_readout(
        interval_panel, shift=4
    )
    positions, one_interval_curve, two_interval_curve = interval_panel.figures[0].plot.table().values()
    assert one_interval_curve == approx(
        100 * norm.cdf(positions, -4, 6), abs=0.1
    ) and two_interval_curve == approx(100 * norm.cdf(positions, 0, 72**0.5), abs=0.1)


def test_losses_are_minimized_by_the_mode_median_and_mean(lesson):
    panel, directions, posterior = (
        lesson.panels[2],
        lesson.variables["direction_grid"],
        lesson.variables["belief"],
    )
    statistics = (
        directions[posterior.argmax()],
        np.interp(0.5, posterior.cumsum(), directions),
        directions @ posterior,
    )
    for variant, statistic in zip(panel.static_variants.values(), statistics, strict=True):
        assert "as good an aim" in get_readout(panel, **variant) and variant["aim"] == approx(
            statistic, abs=0.5
        )
    assert "to the left" in get_readout(panel, aim=20)


def test_quadrupling_the_trial_count_halves_the_interval(lesson):
    def get_interval_width(repeats, session):
        """Return the width of the threshold's confidence interval, in degrees."""
        readout = get_readout(panel, repeats=repeats, session=session)
        low, high = map(float, re.search(r"from (\S+)° to (\S+)°", readout).groups())
        return high - low

    panel = lesson.reveal_panel(0)
    short_width, long_width = (
        np.mean([get_interval_width(repeats, session) for session in range(1, 7)]) for repeats in (20, 80)
    )
    assert long_width / short_width == approx(0.5, abs=0.1)


def test_only_the_fusion_observer_reaches_the_optimal_threshold(lesson):
    panel = lesson.reveal_panel(1)
    visual_estimate, auditory_estimate, bimodal_estimate, prediction = panel.figures[0].plot.estimates
    assert (
        bimodal_estimate[1]
        < prediction[0]
        < bimodal_estimate[2]
        < min(visual_estimate[1], auditory_estimate[1])
    )
    get_readout(panel, observer_name="goes by her better sense")
    visual_estimate, auditory_estimate, bimodal_estimate, prediction = panel.figures[0].plot.estimates
    assert (
        prediction[2] < bimodal_estimate[0]
        and bimodal_estimate[1] < min(visual_estimate[0], auditory_estimate[0]) < bimodal_estimate[2]
    )
