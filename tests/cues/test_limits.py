"""Limits and symmetries that any correct implementation has."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from perceptlib import cues
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS, ROACH, draw_observers

TASKS = [cues.Buttons(POSITIONS), cues.Pointer(POSITIONS, limits=(-19, 19), points=11), cues.Unity(POSITIONS)]
parametrize_tasks = pytest.mark.parametrize("task", TASKS, ids=lambda task: type(task).__name__)


def predict_probabilities(observer, task):
    """Return the predicted probability of each response, as one array."""
    prediction = cues.predict(observer, task)
    if isinstance(task, cues.Unity):
        return prediction.same
    return np.array([prediction.visual, prediction.auditory]) * getattr(task, "step", 1)


@parametrize_tasks
@pytest.mark.parametrize("strategy", cues.STRATEGIES)
@pytest.mark.parametrize(
    ("p_common", "limiting_type"),
    [(1, cues.Fusion), (1 - 1e-15, cues.Fusion), (0, cues.Segregation), (1e-15, cues.Segregation)],
)
def test_extreme_p_common_reduces_to_fusion_or_segregation(task, strategy, p_common, limiting_type):
    if strategy == "map" and isinstance(task, cues.Buttons):
        task = TASKS[1]  # the outer buttons' unbounded intervals bias map away from the nearest button
    shared_parameters = {"sigma_v": 4, "sigma_a": 9.2, "sigma_p": 12.3, "mu_p": 1.5, "lapse": 0.02}
    observer = cues.CausalInference(p_common=p_common, strategy=strategy, **shared_parameters)
    assert_allclose(
        predict_probabilities(observer, task),
        predict_probabilities(limiting_type(**shared_parameters), task),
        rtol=0,
        atol=1e-6,
    )


@parametrize_tasks
def test_roach_with_zero_omega_equals_bresciani(task):
    expected = predict_probabilities(OBSERVERS["bresciani"], task)
    assert_allclose(predict_probabilities(replace(ROACH, omega=0), task), expected, rtol=0, atol=1e-9)
    assert_allclose(predict_probabilities(replace(ROACH, omega=1e-30), task), expected, rtol=0, atol=1e-7)


def test_fine_grid_prior_approximates_the_continuous_prior():
    s = np.linspace(-60, 60, 81)
    table = PAPER.prior(s[:, None], s) * (s[1] - s[0]) + np.diag(PAPER.prior_on_diagonal(s))
    grid_observer = cues.GridPrior(sigma_v=2.14, sigma_a=9.2, positions=s, table=table)
    assert_allclose(
        predict_probabilities(grid_observer, TASKS[0]),
        predict_probabilities(PAPER, TASKS[0]),
        rtol=0,
        atol=1e-5,
    )


@parametrize_tasks
@pytest.mark.parametrize("name", OBSERVERS)
@settings(max_examples=4)
@given(data=st.data())
def test_mirrored_stimuli_give_mirrored_responses(name, task, data):
    observer = mirrored_observer = data.draw(draw_observers(name))
    if name == "grid":
        mirrored_observer = replace(observer, table=np.flip(observer.table))
    elif hasattr(observer, "mu_p"):
        mirrored_observer = replace(observer, mu_p=-observer.mu_p)
    actual = predict_probabilities(mirrored_observer, replace(task, conditions=-task.stimuli))
    actual = actual if isinstance(task, cues.Unity) else actual[..., ::-1]
    assert_allclose(actual, predict_probabilities(observer, task), rtol=0, atol=2e-5)


@parametrize_tasks
@pytest.mark.parametrize("name", OBSERVERS)
@pytest.mark.parametrize(("factor", "sigma_motor"), [(1e-6, 0), (1e6, 1)])
def test_predictions_are_scale_invariant(name, task, factor, sigma_motor):
    observer = replace(OBSERVERS[name], sigma_motor=sigma_motor, lapse=0.01)
    length_names = [
        name for name, parameter in observer.parameters().items() if parameter.kind in ("scale", "location")
    ]
    changes = {name: getattr(observer, name) * factor for name in length_names if getattr(observer, name)}
    position_options = {"positions": np.multiply(POSITIONS, factor)}
    pointer_options = (
        {"limits": (-19 * factor, 19 * factor), "points": 11} if isinstance(task, cues.Pointer) else {}
    )
    scaled_observer = replace(observer, **changes, **(position_options if name == "grid" else {}))
    expected = predict_probabilities(observer, task)
    assert_allclose(
        predict_probabilities(scaled_observer, type(task)(**position_options, **pointer_options)),
        expected,
        rtol=0,
        atol=1e-7,
    )


@pytest.mark.parametrize("strategy", cues.STRATEGIES)
def test_predictions_are_translation_invariant(strategy):
    observer = replace(PAPER, strategy=strategy)
    probabilities = predict_probabilities(replace(observer, mu_p=1e4), cues.Buttons(np.add(POSITIONS, 1e4)))
    assert_allclose(probabilities, predict_probabilities(observer, TASKS[0]), rtol=0, atol=1e-7)
