from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from perceptlib import cues
from perceptlib.errors import InputError
from tests.cues import naive
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS

BUTTONS, POINTER = cues.Buttons(POSITIONS), cues.Pointer(POSITIONS)
LAPSE_OBSERVER = replace(PAPER, lapse=0.04)


def build_trials(s_v, s_a, r_v, r_a):
    return pd.DataFrame({"s_v": s_v, "s_a": s_a, "r_v": r_v, "r_a": r_a})


@pytest.mark.parametrize("joint", [False, True])
def test_buttons_sum_the_predicted_log_probabilities(joint):
    trials = cues.simulate(LAPSE_OBSERVER, BUTTONS, 6, rng=0)
    trials.loc[::7, "r_v"] = np.nan
    prediction, expected = cues.predict(LAPSE_OBSERVER, BUTTONS), 0.0
    for row, trial in trials.iterrows():
        index_v, index_a = (
            None if np.isnan(report) else POSITIONS.index(report) for report in (trial.r_v, trial.r_a)
        )
        if joint and None not in (index_v, index_a):
            expected += np.log(prediction.joint[row // 6, index_v, index_a])
        else:
            expected += sum(
                np.log(table[row // 6, index])
                for table, index in [(prediction.visual, index_v), (prediction.auditory, index_a)]
                if index is not None
            )
    shuffled_trials = trials.sample(frac=1, random_state=0)
    assert cues.log_likelihood(LAPSE_OBSERVER, BUTTONS, shuffled_trials, joint=joint) == pytest.approx(
        expected, abs=1e-4
    )


def test_unity_likelihood_uses_each_reliability_level():
    task, observer = (
        cues.Unity([-10, 0, 5], levels_v=("high", "low")),
        replace(LAPSE_OBSERVER, sigma_v=(1, 6)),
    )
    trials = cues.simulate(observer, task, 8, rng=0)
    p_same = np.repeat(cues.predict(observer, task).same, 8)
    expected = np.log(np.where(trials.unity, p_same, 1 - p_same)).sum()
    assert cues.log_likelihood(observer, task, trials[::-1]) == pytest.approx(expected)


def test_cells_map_back_to_trials():
    trials = cues.simulate(PAPER, BUTTONS, 4, rng=0)
    likelihood = cues.Likelihood(BUTTONS, trials)
    trial_log_probabilities = np.append(likelihood.log_probabilities(PAPER), 0)[likelihood.cell_indices].sum(
        axis=1
    )
    for row in (0, 57, 139):
        assert trial_log_probabilities[row] == pytest.approx(
            cues.log_likelihood(PAPER, BUTTONS, trials[row : row + 1]), abs=1e-6
        )
    assert np.array_equal(
        likelihood.terms[0].task.stimuli[likelihood.terms[0].conditions],
        trials[["s_v", "s_a"]],
        equal_nan=True,
    )


@pytest.mark.parametrize("sigma_motor", [0, 1e-12, 0.003, 1, 25])
def test_pointing_by_fusion_is_gaussian_in_the_far_tails(sigma_motor):
    observer = cues.Fusion(sigma_v=3, sigma_a=4, sigma_motor=sigma_motor)
    distribution = norm(0.4, np.hypot(2.4, sigma_motor))
    reports = distribution.mean() + distribution.std() * np.array([-12, -6, -1.3, 0, 0.4, 3, 9])
    actual = cues.Likelihood(POINTER, build_trials(-5, 10, reports, np.nan)).log_probabilities(observer)
    assert_allclose(actual, distribution.logpdf(reports), rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["averaging", "selection", "roach"])
def test_pointing_densities_match_a_mesh(name):
    observer = replace(OBSERVERS[name], sigma_motor=1.5)
    for r_v, r_a in [(-4, 3), (-7, -6), (3, 25)]:
        trial = build_trials(-5, 10, [r_v], [r_a])
        expected = [
            naive.compute_log_density(observer, -5, 10, r_v=r_v),
            naive.compute_log_density(observer, -5, 10, r_a=r_a),
        ]
        assert_allclose(cues.Likelihood(POINTER, trial).log_probabilities(observer), expected, atol=3e-3)
        joint_log_density = naive.compute_log_density(observer, -5, 10, r_v, r_a)
        assert cues.log_likelihood(observer, POINTER, trial, joint=True) == pytest.approx(
            joint_log_density, abs=0.02
        )


@pytest.mark.parametrize("name", OBSERVERS)
def test_pointing_densities_integrate_to_the_predicted_cells(name):
    observer = replace(OBSERVERS[name], lapse=0.1)
    task = cues.Pointer(conditions=[(-5, 10)], limits=(-21, 21), points=15)
    reports = task.edges[0] + (np.arange(15 * 400) + 0.5) * task.step / 400
    densities = np.exp(
        cues.Likelihood(task, build_trials(-5, 10, np.nan, reports)).log_probabilities(observer)
    )
    assert_allclose(
        densities.reshape(15, 400).mean(axis=1), cues.predict(observer, task).auditory[0], atol=2e-4
    )


def test_lapses_bound_the_log_probability_of_an_outlier():
    precise_observer = cues.Fusion(sigma_v=0.1, sigma_a=0.1)
    for task, outlier, lapse_probability in [
        (BUTTONS, 10, 1 / 5),
        (POINTER, 25, 1 / 60),
        (POINTER, 900, 1 / 60),
    ]:
        trial = build_trials(-10, -10, [outlier], np.nan)
        assert -400 < cues.log_likelihood(precise_observer, task, trial) < -100
        assert cues.log_likelihood(replace(precise_observer, lapse=0.02), task, trial) == pytest.approx(
            np.log(0.02 * lapse_probability)
        )


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_likelihood_is_smooth_in_the_parameters(strategy):
    observer = replace(LAPSE_OBSERVER, strategy=strategy)
    likelihood = cues.Likelihood(BUTTONS, cues.simulate(observer, BUTTONS, rng=0))
    log_likelihoods = [likelihood(replace(observer, sigma_v=sigma)) for sigma in np.linspace(1.8, 2.6, 200)]
    assert np.abs(np.diff(log_likelihoods, 5)).max() < 1e-4


def test_unrequested_and_missing_responses_are_ignored():
    task = replace(BUTTONS, report="visual")
    trials = pd.DataFrame({"s_v": [0, np.nan, 5], "s_a": [5, 5, 5], "r_v": [0, 0, np.nan]})
    assert cues.log_likelihood(PAPER, task, trials) == cues.log_likelihood(PAPER, task, trials[:1])


@pytest.mark.parametrize(
    ("task", "column_overrides", "parameter", "error_pattern"),
    [
        (BUTTONS, {"r_a": [0, 3]}, "r_a", "3 in row 11"),
        (BUTTONS, {"r_v": [0, "left"]}, "r_v", "'left' in row 11"),
        (POINTER, {"s_v": [np.inf, 0]}, "s_v", "inf in row 10"),
        (POINTER, {"r_v": np.nan, "r_a": np.nan}, "trials", "2"),
        (cues.Unity([0]), {}, "unity", "'unity'"),
        (cues.Unity([0]), {"unity": [1, 2]}, "unity", "2 in row 11"),
        (replace(BUTTONS, levels_v=(1, 2)), {"level_v": [1, 3]}, "level_v", "3 in row 11"),
    ],
)
def test_invalid_trials_raise_with_the_column_value_and_row(task, column_overrides, parameter, error_pattern):
    trials = build_trials(0, 5, [0, 5], [5, 5]).set_axis([10, 11]).assign(**column_overrides)
    with pytest.raises(InputError, match=error_pattern) as exc_info:
        cues.log_likelihood(PAPER, task, trials)
    assert exc_info.value.parameter == parameter


def test_joint_pointing_needs_motor_noise():
    with pytest.raises(InputError) as exc_info:
        cues.log_likelihood(PAPER, POINTER, build_trials(0, 5, [0], [1]), joint=True)
    assert (exc_info.value.parameter, exc_info.value.options) == ("sigma_motor", {"joint": False})
