"""A new strategy, task or observer needs no edit to the library, and is predicted as it is simulated."""

from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlib import cues
from perceptlib.cues import tasks
from perceptlib.cues.model.strategies import Strategy
from perceptlib.cues.tasks.judgement import Judgement
from perceptlib.errors import InputError
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS, assert_plausible_counts

CONDITIONS = [(-3, 6), (None, 4), (2, None)]


def assert_prediction_matches_simulation(observer, task, repeats=8000):
    """Assert that simulated response counts are plausible under the predicted probabilities."""
    trials, probabilities = (
        cues.simulate(observer, task, repeats, rng=0),
        task.compute_probabilities(observer),
    )
    responses = (
        trials[list(task.response_columns)].to_numpy(float).reshape(len(probabilities), repeats, -1, 1)
    )
    counts, response_mask = (responses == task.responses).sum(axis=1), ~np.isnan(probabilities)
    assert_plausible_counts(probabilities[response_mask], counts[response_mask], repeats)


def compute_conservative_mean(posterior):
    """Implement a new strategy: model averaging with the weight w² in place of w."""
    w = posterior.w**2
    return w * posterior.common_cause.mean + (1 - w) * posterior.independent_causes.mean


def test_registered_strategy_is_predicted_and_simulated(monkeypatch):
    monkeypatch.setitem(cues.STRATEGIES, "hedging", Strategy(compute_conservative_mean))
    observer, task = (
        replace(PAPER, strategy="hedging"),
        cues.Buttons(conditions=CONDITIONS, buttons=POSITIONS),
    )
    assert_prediction_matches_simulation(observer, task)
    assert cues.predict(observer, task).bias()[1] < cues.predict(PAPER, task).bias()[1] - 0.05


@dataclass(frozen=True, repr=False)
class RelativePosition(Judgement):
    """A new task: was the sound to the right of the light?"""

    description: ClassVar = "relative position"
    column: ClassVar = "sound_right"
    needs_both_cues: ClassVar = True

    def compute_evidence(self, observer, x_v, x_a):
        s_v, s_a = observer.estimate(x_v, x_a)
        return s_a - s_v


def test_registered_task_is_predicted_fitted_and_saved(tmp_path):
    tasks.TASKS.append(RelativePosition)
    try:
        observer, task = cues.Segregation(sigma_v=3, sigma_a=4, lapse=0.04), RelativePosition(POSITIONS)
        assert cues.predict(observer, task).yes[1] == pytest.approx(0.02 + 0.96 * 0.841345, abs=1e-4)
        assert_prediction_matches_simulation(PAPER, task, 1000)
        trials = cues.simulate(observer, task, 100, rng=0)
        inferred_task = cues.infer_task(trials)
        fit = cues.fit(
            cues.Segregation, inferred_task, trials, fixed={"sigma_v": 3, "sigma_p": None}, paper=True
        )
        cues.Fits([fit]).to_json(tmp_path / "fits.json")
        (loaded_fit,) = cues.load_fits(tmp_path / "fits.json")
        assert type(loaded_fit.task) is RelativePosition and 3 < loaded_fit.observer.sigma_a < 6
    finally:
        tasks.TASKS.remove(RelativePosition)


def create_subclass(base_type, method_name, shift):
    """Create a subclass in which one documented method receives shifted or reflected cues."""

    def call_with_shifted_cues(self, x_v, x_a):
        return getattr(base_type, method_name)(self, x_v + shift, x_a * (-1 if shift < -3 else 1) - shift)

    return dataclass(frozen=True, kw_only=True)(
        type("Changed", (base_type,), {method_name: call_with_shifted_cues})
    )


@pytest.mark.parametrize("method", ["estimate", "alone", "together", "common_cause", "prior"])
@given(
    name=st.sampled_from(sorted(set(OBSERVERS) - {"map"})),
    shift=st.integers(-5, 5),
    sigma_motor=st.sampled_from([0, 2]),
)
def test_prediction_matches_simulation_for_each_overridden_method(method, name, shift, sigma_motor):
    name = "selection" if (name, method) == ("matching", "estimate") else name  # matching is rejected here
    parameters = asdict(OBSERVERS[name]) | {"sigma_motor": sigma_motor, "assumed_a": 1.2, "attention_v": 1.5}
    observer = create_subclass(type(OBSERVERS[name]), method, shift)(**parameters)
    assert_prediction_matches_simulation(observer, cues.Buttons(conditions=CONDITIONS, buttons=POSITIONS))
    assert_prediction_matches_simulation(observer, cues.Unity(conditions=CONDITIONS[:1]))


@pytest.mark.parametrize("method", ["alone", "together", "common_cause"])
def test_overridden_method_changes_predictions_and_excludes_map(method):
    observer, task = (
        create_subclass(cues.CausalInference, method, 5)(**asdict(PAPER)),
        cues.Buttons(POSITIONS),
    )
    assert (
        np.nanmax(np.abs(cues.predict(observer, task).auditory - cues.predict(PAPER, task).auditory)) > 0.05
    )
    with pytest.raises(InputError) as exc_info:
        replace(observer, strategy="map")
    assert (exc_info.value.parameter, exc_info.value.value) == ("strategy", "map")
