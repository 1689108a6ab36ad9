"""Validation and single-trial inference of the built-in observers, and observers defined by a user."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from perceptlib import cues
from perceptlib.errors import InputError
from tests.cues import naive
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS, ROACH, Capture, CustomRoach

CUSTOM_ROACH = CustomRoach(**asdict(ROACH))
GRID = np.linspace(-50, 50, 401)


@pytest.mark.parametrize(
    ("observer", "field_override"),
    [
        (PAPER, {"sigma_v": -1}),
        (PAPER, {"sigma_a": np.nan}),
        (PAPER, {"sigma_a": (2, 0)}),
        (PAPER, {"sigma_a": "9"}),
        (PAPER, {"sigma_p": None}),
        (PAPER, {"sigma_p": 1e200}),
        (PAPER, {"p_common": 1.7}),
        (PAPER, {"lapse": -0.1}),
        (PAPER, {"sigma_motor": -2}),
        (PAPER, {"mu_p": np.inf}),
        (PAPER, {"strategy": "mean"}),
        (ROACH, {"omega": -3}),
        (CUSTOM_ROACH, {"sigma_coupling": 0}),
        (OBSERVERS["grid"], {"table": np.eye(4)}),
        (OBSERVERS["grid"], {"table": -np.eye(5)}),
        (OBSERVERS["grid"], {"table": np.zeros((5, 5))}),
        (OBSERVERS["grid"], {"positions": POSITIONS[::-1]}),
    ],
)
def test_invalid_value_raises_an_error_that_names_the_parameter(observer, field_override):
    ((parameter, value),) = field_override.items()
    with pytest.raises(InputError) as exc_info:
        replace(observer, **field_override)
    assert exc_info.value.parameter == parameter
    if np.ndim(value) == 0:
        assert str(value) in str(exc_info.value)


@pytest.mark.parametrize(
    "observer", [*OBSERVERS.values(), replace(PAPER, sigma_v=np.array([1, 2]))], ids=repr
)
def test_repr_and_asdict_rebuild_the_observer(observer):
    assert eval(repr(observer), vars(cues).copy()) == observer == type(observer)(**asdict(observer))


def test_parameters_have_kinds():
    kinds = {name: parameter.kind for name, parameter in PAPER.parameters().items()}
    assert list(kinds)[:7] == ["p_common", "sigma_v", "sigma_a", "sigma_p", "mu_p", "lapse", "sigma_motor"]
    assert (kinds["p_common"], kinds["sigma_p"], kinds["mu_p"]) == ("probability", "scale", "location")
    assert CustomRoach.parameters()["omega"].kind == "ratio"


@pytest.mark.parametrize("observer", OBSERVERS.values(), ids=list(OBSERVERS))
def test_single_trials_follow_the_equations(observer):
    x_v, x_a = np.linspace(-30, 31, 40)[:, None], np.linspace(-42, 40, 30)
    broadcast_cues = np.broadcast_arrays(x_v, x_a)
    assert_allclose(
        observer.estimate(x_v, x_a), naive.compute_estimates(observer, *broadcast_cues), rtol=0, atol=1e-4
    )
    assert_allclose(
        observer.common_cause(x_v, x_a),
        naive.compute_common_probability(observer, *broadcast_cues),
        rtol=0,
        atol=1e-10,
    )


@pytest.mark.parametrize("name", ["averaging", "fusion", "segregation", "bresciani", "roach", "grid"])
def test_posterior_is_prior_times_likelihood_and_its_mean_is_the_estimate(name):
    inference = cues.infer(OBSERVERS[name], -4, 7, GRID + 0.125)
    masses = inference.posteriors * 0.25
    assert_allclose(masses @ inference.grid, inference.estimates, atol=1e-5)
    assert_allclose([inference.plane.sum(axis=1), inference.plane.sum(axis=0)], masses, atol=1e-4)
    assert_allclose(inference.likelihoods.sum(axis=1) * 0.25, 1, atol=1e-5)


def test_causal_prior_has_p_common_on_the_diagonal():
    inference = cues.infer(PAPER, 0, 0, 2 * GRID)
    assert_allclose([inference.prior_on_diagonal.sum() / 2, inference.prior.sum() / 4], [0.28, 0.72])


@pytest.mark.parametrize("observer", [OBSERVERS["fusion"], cues.Segregation(sigma_v=2, sigma_a=5)])
def test_posterior_is_the_response_distribution_under_a_flat_prior(observer):
    assert cues.posterior_and_responses(observer, -5, 10).distance.max() < 1e-7


@pytest.mark.parametrize("name", ["averaging", "map", "selection", "matching", "bresciani", "roach", "grid"])
def test_posterior_is_not_the_response_distribution_otherwise(name):
    assert cues.posterior_and_responses(OBSERVERS[name], -5, 10).distance[1] > 0.05


def test_a_prior_makes_fused_estimates_vary_less_than_the_posterior():
    comparison = cues.posterior_and_responses(cues.Fusion(sigma_v=3, sigma_a=4, sigma_p=2.4), -5, 10, GRID)
    for curves, variance in [(comparison.posteriors, 2.4**2 / 2), (comparison.responses, 2.4**2 / 4)]:
        assert_allclose(curves @ GRID / 4, 0.2, atol=1e-6)
        assert_allclose(curves @ (GRID - 0.2) ** 2 / 4, variance + 0.25**2 / 12, atol=1e-5)


def test_single_trial_input_is_validated():
    with pytest.raises(ValueError, match="x_a is nan"):
        cues.infer(PAPER, 0, np.nan)
    with pytest.raises(ValueError, match="grid"):
        cues.infer(PAPER, 0, 1, grid=[0, 1, 3])
    with pytest.raises(ValueError, match="at_level"):
        cues.posterior_and_responses(replace(PAPER, sigma_v=(1, 2)), 0, 1)


def test_custom_observer_matches_the_built_in_equivalent():
    for task, attributes in [
        (cues.Buttons(POSITIONS), ["visual", "auditory", "joint"]),
        (cues.Pointer([-5, 5], points=9), ["visual", "auditory", "means"]),
        (cues.Unity(POSITIONS), ["same"]),
    ]:
        for attribute in attributes:
            actual, expected = (
                getattr(cues.predict(observer, task), attribute) for observer in (CUSTOM_ROACH, ROACH)
            )
            assert_allclose(actual, expected, rtol=0, atol=1e-5 if attribute == "same" else 1e-7)
    assert_allclose(
        cues.infer(CUSTOM_ROACH, -4, 7, GRID).posteriors, cues.infer(ROACH, -4, 7, GRID).posteriors, atol=2e-4
    )


def test_custom_observer_may_be_discontinuous():
    observer, task = Capture(sigma_v=2, sigma_a=7), cues.Buttons(conditions=[(-3, 4)], buttons=POSITIONS)
    trials = cues.simulate(observer, task, 400_000, rng=0)
    frequencies = np.histogram2d(trials.r_v, trials.r_a, [np.arange(-12.5, 13, 5)] * 2)[0] / len(trials)
    assert_allclose(cues.predict(observer, task).joint[0], frequencies, atol=0.003)
    p_same = cues.predict(observer, cues.Unity(conditions=[(-3, 4)])).same
    assert_allclose(p_same, np.diff(naive.ndtr(np.array([-15, 1]) / np.hypot(2, 7))), atol=1e-5)


def test_search_resolves_a_narrow_band_along_the_diagonal():
    task = cues.Unity(conditions=[(0, 3)])
    p_same = cues.predict(Capture(sigma_v=40, sigma_a=1, limit=0.5), task).same
    assert_allclose(p_same, np.diff(naive.ndtr(np.array([2.5, 3.5]) / np.hypot(40, 1))), atol=1e-5)
    # With x_a almost exactly −0.5, an x_v in (0, 0.5) moves the auditory estimate across the edge at 0.
    task = cues.Buttons(conditions=[(7, -0.5)], buttons=[-1, 1])
    p_right = cues.predict(Capture(sigma_v=40, sigma_a=0.05, limit=1), task).auditory[:, 1]
    assert_allclose(p_right, np.diff(naive.ndtr(np.array([-7, -6.5]) / 40)), atol=1e-5)


def test_overriding_estimate_of_a_built_in_observer_changes_predictions():
    @dataclass(frozen=True, kw_only=True)
    class OffsetObserver(cues.CausalInference):
        def estimate(self, x_v, x_a):
            return super().estimate(x_v, x_a + 5)

    prediction = cues.predict(OffsetObserver(**asdict(PAPER)), cues.Buttons(POSITIONS))
    assert_allclose(prediction.auditory[8], cues.predict(PAPER, prediction.task).auditory[9], atol=1e-7)
    with pytest.raises(ValueError, match="strategy is 'matching'"):
        OffsetObserver(**asdict(PAPER) | {"strategy": "matching"})


def test_custom_observer_may_decrease_and_incomplete_definitions_raise():
    @dataclass(frozen=True, kw_only=True)
    class DecreasingObserver(cues.Observer):
        def estimate(self, x_v, x_a):
            return x_v, -x_a

    @dataclass(frozen=True, kw_only=True)
    class UnannotatedObserver(cues.Observer):
        gain: float = 1.0

    observer = DecreasingObserver(sigma_v=1, sigma_a=1)
    prediction = cues.predict(observer, cues.Buttons(POSITIONS))
    assert_allclose(prediction.auditory[:25:6], prediction.visual[:25:6, ::-1], atol=1e-5)
    with pytest.raises(NotImplementedError, match="common_cause"):
        cues.predict(observer, cues.Unity(POSITIONS))
    with pytest.raises(TypeError, match=r"UnannotatedObserver\.gain"):
        UnannotatedObserver(sigma_v=1, sigma_a=1)
