"""Predictions against published reference values, slow quadrature and independent simulation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from perceptlib import cues
from tests.cues import naive
from tests.cues.cases import (
    OBSERVERS,
    PAPER,
    POSITIONS,
    assert_plausible_counts,
    draw_observers,
    sample_observer,
)

BUTTONS = cues.Buttons(POSITIONS)
CONDITION_INDEX = 9  # s_v = −5, s_a = 10
stimulus_pairs = st.tuples(st.sampled_from(POSITIONS), st.sampled_from(POSITIONS))


@pytest.mark.parametrize(
    ("name", "report", "expected", "tolerance"),
    [
        ("averaging", "visual", [0.0947828, 0.7667630, 0.1382162, 0.0002381, 0], 1e-7),
        ("averaging", "auditory", [0.0060066, 0.0912710, 0.2759258, 0.2944235, 0.3323731], 1e-7),
        ("selection", "auditory", [0.00918, 0.05625, 0.18817, 0.31952, 0.42687], 2e-5),
        ("matching", "auditory", [0.01476, 0.17603, 0.16730, 0.24801, 0.39391], 2e-5),
        ("roach", "auditory", [0.0081908, 0.0917719, 0.2447480, 0.2364253, 0.4188641], 1e-7),
    ],
)
def test_button_probabilities_match_reference_values(name, report, expected, tolerance):
    prediction = cues.predict(OBSERVERS[name], BUTTONS)
    assert tuple(prediction.conditions[CONDITION_INDEX]) == (-5, 10)
    assert_allclose(getattr(prediction, report)[CONDITION_INDEX], expected, rtol=0, atol=tolerance)


def test_joint_probabilities_match_reference_values():
    expected = [0.00411, 0.07354, 0.21411, 0.22071, 0.25430]
    assert_allclose(cues.predict(PAPER, BUTTONS).joint[CONDITION_INDEX, 1], expected, rtol=0, atol=2e-5)


def assert_matches_slow_quadrature(observer, s_v, s_a, tolerance):
    prediction = cues.predict(observer, BUTTONS)
    row = 5 * POSITIONS.index(s_v) + POSITIONS.index(s_a)
    for cue, table in enumerate([prediction.visual, prediction.auditory]):
        expected = naive.compute_button_probabilities(observer, cue, s_v, s_a, POSITIONS)
        assert_allclose(table[row], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", OBSERVERS)
@settings(max_examples=5)
@given(data=st.data())
def test_buttons_match_slow_quadrature(name, data):
    tolerance = 1e-4 if name in ("map", "selection", "matching", "grid") else 1e-6
    assert_matches_slow_quadrature(data.draw(draw_observers(name)), *data.draw(stimulus_pairs), tolerance)


@pytest.mark.parametrize("p_common", [0, 0.5, 1])
def test_averaging_is_accurate_at_extreme_parameters(p_common):
    for sigma_v, sigma_a, sigma_p in product([0.3, 40], repeat=3):
        observer = cues.CausalInference(p_common=p_common, sigma_v=sigma_v, sigma_a=sigma_a, sigma_p=sigma_p)
        task = cues.Buttons(conditions=[(2.4, -3)], buttons=[0, 5])
        prediction = cues.predict(observer, task)
        for cue, table in enumerate([prediction.visual, prediction.auditory]):
            assert_allclose(
                table[0, 0], naive.compute_cdf(observer, cue, 2.4, -3, [2.5])[0], rtol=0, atol=1e-6
            )


@pytest.mark.parametrize("name", ["averaging", "roach", "grid"])
@settings(max_examples=4)
@given(data=st.data())
def test_unity_matches_slow_quadrature(name, data):
    observer, (s_v, s_a) = data.draw(draw_observers(name, (1, 15))), data.draw(stimulus_pairs)
    same_probability = cues.predict(observer, cues.Unity(conditions=[(s_v, s_a)])).same
    assert_allclose(same_probability, naive.compute_same_probability(observer, s_v, s_a), rtol=0, atol=1e-4)


def test_grid_prior_unity_is_accurate_with_multiple_decision_boundaries():
    rng, task = np.random.default_rng(0), cues.Unity(conditions=[(10, -10)])
    for _ in range(40):
        observer = sample_observer("grid", rng, (3, 15))
        expected = naive.compute_same_probability(observer, 10, -10, line_count=241, point_count=41)
        assert_allclose(cues.predict(observer, task).same, expected, rtol=0, atol=5e-3)


def test_binomial_assertion_rejects_an_implausible_count():
    with pytest.raises(AssertionError):
        assert_plausible_counts(np.array([0.30]), np.array([6500]), 20_000)


@pytest.mark.parametrize("task_type", [cues.Buttons, cues.Pointer, cues.Unity])
@pytest.mark.parametrize("name", OBSERVERS)
@settings(max_examples=4)
@given(data=st.data())
def test_every_observer_on_every_task_matches_simulation(name, task_type, data):
    observer = replace(
        data.draw(draw_observers(name)),
        lapse=data.draw(st.sampled_from([0, 0.1])),
        sigma_motor=data.draw(st.sampled_from([0, 0, 0.2, 2])),
    )
    s_v, s_a = data.draw(stimulus_pairs)
    conditions, trial_count, rng = [(s_v, s_a), (s_v, None), (None, s_a)], 20_000, np.random.default_rng(0)
    if task_type is cues.Unity:
        task = cues.Unity(conditions=conditions[:1])
        same_count = naive.sample_reports(observer, task, s_v, s_a, trial_count, rng).sum()
        assert_plausible_counts(cues.predict(observer, task).same, same_count, trial_count)
        return
    if task_type is cues.Buttons:
        task = cues.Buttons(conditions=conditions, buttons=[-12, -4, -1, 3, 11])
        bins, inner_bins, step = [-np.inf, *task.edges, np.inf], slice(None), 1.0
    else:  # the outer bins extend past the limits, where the lapse density is 0
        task = cues.Pointer(conditions=conditions, limits=(-21, 21), points=15)
        bins, inner_bins, step = task.edges, slice(1, -1), task.step
    prediction = cues.predict(observer, task)
    assert np.array_equal(prediction.auditory, cues.predict(observer, task).auditory, equal_nan=True)
    for row, sources in enumerate(task.stimuli):
        reports = naive.sample_reports(observer, task, *sources, trial_count, rng)
        for cue in np.flatnonzero(~np.isnan(sources)):
            table = prediction.auditory if cue else prediction.visual
            assert_plausible_counts(
                table[row, inner_bins] * step, np.histogram(reports[cue], bins)[0][inner_bins], trial_count
            )
            if task_type is cues.Pointer:
                error = abs(prediction.means[row, cue] - reports[cue].mean())
                assert error < 5 * reports[cue].std() / np.sqrt(trial_count) + 0.01
        if row == 0:
            joint_counts = np.histogram2d(*reports, [bins, bins])[0]
            assert_plausible_counts(
                prediction.joint[0, inner_bins, inner_bins] * step**2,
                joint_counts[inner_bins, inner_bins],
                trial_count,
            )


@pytest.mark.parametrize("name", OBSERVERS)
@settings(max_examples=8)
@given(data=st.data())
def test_joint_sums_to_the_marginals(name, data):
    prediction = cues.predict(replace(data.draw(draw_observers(name)), lapse=0.05), BUTTONS)
    tolerance = 1e-4 if name in ("map", "matching") else 1e-6
    assert_allclose(prediction.joint[:25].sum(axis=2), prediction.visual[:25], rtol=0, atol=tolerance)
    assert_allclose(prediction.joint[:25].sum(axis=1), prediction.auditory[:25], rtol=0, atol=tolerance)
    assert np.isnan(prediction.joint[25:]).all()


@pytest.mark.parametrize("name", ["averaging", "selection", "matching"])
def test_joint_converges_as_motor_noise_vanishes(name):
    task = cues.Buttons(conditions=[(-5, 10), (0, 5)], buttons=POSITIONS)
    noisy_joint = cues.predict(replace(OBSERVERS[name], sigma_motor=1e-4), task).joint
    assert_allclose(noisy_joint, cues.predict(OBSERVERS[name], task).joint, rtol=0, atol=5e-4)


def test_tails_are_accurate_in_relative_terms():
    visual_table = cues.predict(PAPER, BUTTONS).visual[[4, 20]]  # (−10, 10) and its mirror image
    expected = naive.compute_cdf(PAPER, 0, 10, -10, [-2.5], truncation_sigmas=12)[0]
    assert expected < 1e-8
    assert_allclose([visual_table[0, 3:].sum(), visual_table[1, :2].sum()], expected, rtol=1e-5)


@pytest.mark.parametrize("sigma_motor", [1e-12, 0.01, 1, 30])
def test_motor_noise_adds_its_variance_to_fusion(sigma_motor):
    observer = cues.Fusion(sigma_v=3, sigma_a=4, sigma_motor=sigma_motor)
    response = norm(0.64 * -5 + 0.36 * 10, np.hypot(2.4, sigma_motor))
    expected = np.diff(response.cdf(BUTTONS.edges), prepend=0, append=1)
    assert_allclose(cues.predict(observer, BUTTONS).visual[CONDITION_INDEX], expected, rtol=0, atol=1e-6)
    pointer = cues.Pointer(POSITIONS)
    expected = np.diff(response.cdf(pointer.edges)) / pointer.step
    assert_allclose(cues.predict(observer, pointer).auditory[CONDITION_INDEX], expected, rtol=0, atol=1e-5)
