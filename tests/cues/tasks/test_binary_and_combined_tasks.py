"""The ``LeftRight``, ``TwoInterval`` and ``Several`` tasks."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from perceptlib import cues
from perceptlib.cues.tasks import from_record
from perceptlib.errors import InputError
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS, assert_plausible_counts

FUSION = cues.Fusion(sigma_v=3, sigma_a=4, sigma_motor=5)  # motor noise affects neither task
VISUAL_LEVELS = {"levels_v": ("sharp", "blurred")}
INTERVAL_TASK = cues.TwoInterval(POSITIONS, standards=[(-2, 2), (1, None), (None, 0)], **VISUAL_LEVELS)
SEVERAL_TASKS = cues.Several(
    cues.Pointer(POSITIONS, report="visual", **VISUAL_LEVELS),
    cues.LeftRight(conditions=[(None, -2), (None, 2)], report="auditory"),
    cues.Unity([-5, 5], **VISUAL_LEVELS),
    INTERVAL_TASK,
)


def test_left_right_thresholds_the_estimate_at_the_reference():
    task = cues.LeftRight(conditions=[(-5, 10), (None, 3)], reference=1)
    assert_allclose(cues.predict(FUSION, task).auditory[:, 1], norm.cdf([(0.4 - 1) / 2.4, 2 / 4]))
    assert set(cues.simulate(FUSION, task, rng=0).r_a) == {-1, 1}
    with pytest.raises(InputError) as exc_info:
        cues.predict(FUSION, task).bias()
    assert exc_info.value.value == task


def test_two_interval_fusion_matches_the_closed_form():
    task = cues.TwoInterval(POSITIONS, standards=[(-2, 2), (1, None)])
    z = np.concatenate([(np.array(POSITIONS) + 0.56) / 2.4, (np.array(POSITIONS) - 1) / 3]) / np.sqrt(2)
    assert_allclose(cues.predict(FUSION, task).above, norm.cdf(z), atol=3e-5)
    assert_allclose(task.compute_probabilities(FUSION)[:, 0], norm.cdf([-z, z]).T, rtol=0.02)


@pytest.mark.parametrize("name", OBSERVERS)
@pytest.mark.parametrize("report", ["visual", "auditory"])
def test_two_intervals_are_predicted_as_simulated(name, report):
    observer, task = (
        replace(OBSERVERS[name], sigma_v=(2, 7), lapse=0.05),
        replace(INTERVAL_TASK, report=report),
    )
    counts = cues.simulate(observer, task, 2000, rng=0).above.to_numpy().reshape(-1, 2000).sum(axis=1)
    assert_plausible_counts(cues.predict(observer, task).above, counts, 2000)


def test_the_likelihood_of_several_tasks_is_the_sum_of_terms():
    observer = replace(PAPER, sigma_v=(2, 7), lapse=0.02)
    trials = cues.simulate(observer, SEVERAL_TASKS, 3, rng=0)
    terms = [cues.log_likelihood(observer, subtask, trials) for subtask in SEVERAL_TASKS.parts]
    assert cues.log_likelihood(observer, SEVERAL_TASKS, trials) == pytest.approx(sum(terms))
    assert (
        cues.Likelihood(SEVERAL_TASKS, trials).counts.sum()
        == trials[list(SEVERAL_TASKS.response_columns)].count().sum()
    )


def test_a_shared_column_is_scored_once():
    visual_task, dual_task = cues.Buttons(POSITIONS, report="visual"), cues.Buttons(POSITIONS)
    trials = cues.simulate(PAPER, dual_task, rng=0)
    expected = cues.log_likelihood(PAPER, dual_task, trials)
    assert cues.log_likelihood(PAPER, cues.Several(visual_task, dual_task), trials) == pytest.approx(expected)


def test_record_and_repr_round_trip():
    assert (
        from_record(json.loads(json.dumps(SEVERAL_TASKS.to_record())))
        == SEVERAL_TASKS
        == eval(repr(SEVERAL_TASKS), vars(cues).copy())
    )


@pytest.mark.parametrize(
    ("invalid_call", "parameter"),
    [
        (lambda: cues.Several(cues.Buttons([-1, 1]), cues.LeftRight([-1, 1])), "r_a"),
        (lambda: cues.Several(INTERVAL_TASK, cues.Unity([0], levels_v=[1, 2])), "levels_v"),
        (lambda: cues.TwoInterval([0, 1], standards=[0, 1]), "A standard"),
        (lambda: cues.TwoInterval([0, 1], standards=[(None, None)]), "A condition"),
        (lambda: cues.TwoInterval(conditions=[(0, 1)]), "A condition"),
        (lambda: cues.TwoInterval([], standards=[(0, 0)]), "positions"),
    ],
)
def test_invalid_arguments_raise_with_the_parameter(invalid_call, parameter):
    with pytest.raises(InputError) as exc_info:
        invalid_call()
    assert exc_info.value.parameter == parameter
