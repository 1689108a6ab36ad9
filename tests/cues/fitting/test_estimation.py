"""``cues.fit``: the maximum that it finds, its options and its validation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from perceptlib import cues, published
from perceptlib.cues.fitting import optimizer
from perceptlib.cues.fitting.parameter_space import ParameterKey
from perceptlib.errors import InputError
from tests.cues.subjects import (
    BUTTONS,
    FAST_OPTIONS,
    TYPICAL_OBSERVER,
    LinearBias,
    fit_calibrated,
    simulate_group,
    simulate_subject,
)

POINTER = cues.Pointer([-10, 0, 10])


def test_maximum_matches_nelder_mead():
    trials = simulate_subject()
    fit, likelihood = fit_calibrated(cues.CausalInference, BUTTONS, trials), cues.Likelihood(BUTTONS, trials)

    def compute_cost(values):
        """Return the negative log-likelihood."""
        return -likelihood(replace(TYPICAL_OBSERVER, **dict(zip(fit.parameters, values, strict=True))))

    bounds = [(0, 1), (0.5, 30), (0.5, 30), (1, 50), (0, 0.5)]
    reference = optimize.minimize(compute_cost, [0.5, 3, 7, 15, 0.05], method="Nelder-Mead", bounds=bounds)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(-reference.fun, abs=1e-3)
    assert fit.log_likelihood == pytest.approx(likelihood(fit.observer), abs=1e-9)
    assert list(fit.parameters.values()) == pytest.approx(reference.x, rel=0.01, abs=5e-4)
    assert (fit.aic, fit.bic) == pytest.approx(
        (10 + 2 * reference.fun, 5 * np.log(525) + 2 * reference.fun), abs=0.01
    )


def test_maximum_at_edge_of_plateau_is_found():
    """Below a p_common of 0.2 this observer never fuses, so the likelihood is flat there."""
    true_observer = replace(
        TYPICAL_OBSERVER, p_common=0.1, sigma_v=2, sigma_a=6.7, sigma_p=24, strategy="selection"
    )
    trials, model = simulate_subject(28, true_observer), cues.MODELS["CausalInference (selection)"]
    profile = [
        cues.fit(
            model, BUTTONS, trials, fixed={"p_common": p_common}, starts=1, **FAST_OPTIONS
        ).log_likelihood
        for p_common in (0.1, 0.25, 0.3, 0.35)
    ]
    assert cues.fit(model, BUTTONS, trials, **FAST_OPTIONS).log_likelihood >= max(profile) - 0.01


def test_flat_prior_segregation_sigma_equals_rms_error():
    trials = simulate_subject(observer=cues.Segregation(sigma_v=2, sigma_a=6), task=POINTER)
    fit = fit_calibrated(
        cues.Segregation, POINTER, trials, fixed={"sigma_p": None, "lapse": 0, "sigma_motor": 0}
    )
    rms_errors = {
        f"sigma_{cue}": ((trials[f"r_{cue}"] - trials[f"s_{cue}"]) ** 2).mean() ** 0.5 for cue in "va"
    }
    assert fit.parameters == pytest.approx(rms_errors, rel=2e-3)


@settings(max_examples=6)
@given(st.floats(0.02, 0.98), st.floats(0.8, 8), st.floats(2, 20), st.floats(5, 40), st.integers(0, 99))
def test_fit_is_at_least_as_likely_as_true_parameters(p_common, sigma_v, sigma_a, sigma_p, seed):
    true_observer = replace(
        TYPICAL_OBSERVER, p_common=p_common, sigma_v=sigma_v, sigma_a=sigma_a, sigma_p=sigma_p
    )
    trials = simulate_subject(seed, true_observer)
    fit = cues.fit(cues.CausalInference, BUTTONS, trials)
    assert fit.log_likelihood >= cues.log_likelihood(true_observer, BUTTONS, trials, joint=True)


TRUE_OBSERVERS = [
    *(replace(TYPICAL_OBSERVER, strategy=strategy) for strategy in cues.STRATEGIES),
    cues.Roach(sigma_v=2, sigma_a=7, sigma_coupling=5, omega=0.2),
    cues.Bresciani(sigma_v=2, sigma_a=7, sigma_coupling=8),
    cues.Fusion(sigma_v=3, sigma_a=7, sigma_p=12),
    cues.Segregation(sigma_v=3, sigma_a=7, sigma_p=12),
    cues.GridPrior(sigma_v=3, sigma_a=7, positions=[-10, 0, 10], table=np.eye(3) + 0.3),
]


@pytest.mark.parametrize("task_class", [cues.Buttons, cues.Pointer, cues.Unity])
@pytest.mark.parametrize(
    "true_observer",
    TRUE_OBSERVERS,
    ids=lambda observer: type(observer).__name__ + getattr(observer, "strategy", ""),
)
def test_every_observer_fits_every_task(true_observer, task_class):
    task, true_observer = (
        task_class([-6, 6]),
        replace(true_observer, lapse=0.05, sigma_motor=float(task_class is cues.Pointer)),
    )
    trials = simulate_subject(0, true_observer, task, repeats=6)
    fixed_values = {
        name: value
        for name, value in vars(true_observer).items()
        if name in true_observer.__dataclass_fields__
    }
    del fixed_values["sigma_a"], fixed_values["lapse"]
    fit = fit_calibrated(type(true_observer), task, trials, fixed=fixed_values, starts=1)
    assert fit.log_likelihood >= cues.log_likelihood(true_observer, task, trials) - 1e-3
    assert fit.log_likelihood == pytest.approx(cues.log_likelihood(fit.observer, task, trials))


def test_user_defined_observer_is_fitted():
    trials = simulate_subject(
        observer=LinearBias(sigma_v=2, sigma_a=5, weight=0.4), task=(task := cues.Buttons([-8, 0, 8]))
    )
    fit = fit_calibrated(LinearBias, task, trials, fixed={"sigma_v": 2, "lapse": 0}, starts=1)
    assert fit.parameters["weight"] == pytest.approx(0.4, abs=0.1)


def test_joint_likelihood_is_default():
    trials = simulate_subject()
    independent_fit, joint_fit = (
        fit_calibrated(cues.CausalInference, BUTTONS, trials, joint=is_joint, starts=1)
        for is_joint in (False, True)
    )
    assert joint_fit.log_likelihood == pytest.approx(
        cues.log_likelihood(joint_fit.observer, BUTTONS, trials, joint=True)
    )
    assert cues.fit(cues.Bresciani, BUTTONS, trials, starts=1).joint
    assert joint_fit.log_likelihood > cues.log_likelihood(
        independent_fit.observer, BUTTONS, trials, joint=True
    )


def test_duplicated_pointing_has_no_joint_density():
    trials = simulate_subject(observer=cues.Fusion(sigma_v=2, sigma_a=5), task=POINTER)
    with pytest.raises(InputError) as error:
        cues.fit(cues.Fusion, POINTER, trials, joint=True)
    assert error.value.options == {"joint": False}
    assert not cues.fit(cues.Fusion, POINTER, trials, starts=1).joint


def test_motor_noise_includes_rounding_error():
    trials = simulate_subject(
        observer=replace(TYPICAL_OBSERVER, p_common=0.8, sigma_motor=0.5), task=POINTER
    ).round()
    fit = fit_calibrated(cues.CausalInference, POINTER, trials, joint=None, starts=1)
    assert fit.joint
    assert fit.observer.sigma_motor == pytest.approx((0.5**2 + 1 / 12) ** 0.5, rel=0.3)


def test_call_options_override_model_options():
    first_fit = fit_calibrated(cues.Fusion, BUTTONS, simulate_subject(), starts=1)
    second_fit = fit_calibrated(
        first_fit.model, BUTTONS, simulate_subject(), fixed={"lapse": 0.1}, free="mu_p", starts=1
    )
    assert list(second_fit.parameters) == ["sigma_v", "sigma_a", "sigma_p", "mu_p"]


def test_fit_is_invariant_to_row_order_and_units():
    trials = simulate_subject()
    fit = cues.fit(cues.CausalInference, BUTTONS, trials)
    assert (
        cues.fit(cues.CausalInference, BUTTONS, trials.sample(frac=1, random_state=0)).parameters
        == fit.parameters
    )
    for factor in (1e-3, 1e4):
        task = cues.Buttons(factor * np.array(BUTTONS.positions))
        scaled_fit = cues.fit(cues.CausalInference, task, trials.drop(columns="subject") * factor)
        assert scaled_fit.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-3)
        assert scaled_fit.observer.sigma_a == pytest.approx(factor * fit.observer.sigma_a, rel=0.01)


def test_prior_mean_is_fitted_for_off_center_stimuli():
    trials = simulate_subject().drop(columns="subject")
    centered_fit = fit_calibrated(cues.CausalInference, BUTTONS, trials, free=["mu_p"])
    shifted_fit = fit_calibrated(
        cues.CausalInference, cues.Buttons(np.add(BUTTONS.positions, 500)), trials + 500
    )
    assert shifted_fit.observer.mu_p == pytest.approx(centered_fit.observer.mu_p + 500, abs=0.02)


def test_lapse_rate_makes_sigma_robust_to_outliers():
    trials = simulate_subject(observer=replace(TYPICAL_OBSERVER, lapse=0))
    outlier_trials = trials.copy()
    outlier_trials.loc[[0, 20, 40, 60], "r_v"] = 10.0
    baseline_sigma, robust_sigma = (
        fit_calibrated(cues.CausalInference, BUTTONS, table).observer.sigma_v
        for table in (trials, outlier_trials)
    )
    no_lapse_sigma = fit_calibrated(
        cues.CausalInference, BUTTONS, outlier_trials, fixed={"lapse": 0}
    ).observer.sigma_v
    assert robust_sigma == pytest.approx(baseline_sigma, rel=0.03)
    assert no_lapse_sigma > 1.2 * baseline_sigma


def test_bounds_are_enforced_and_reported():
    fit = fit_calibrated(
        cues.CausalInference, BUTTONS, simulate_subject(), bounds={"sigma_a": (1, 5), "p_common": (0.6, 1)}
    )
    assert (fit.parameters["sigma_a"], fit.status["sigma_a"]) == (5, "at upper bound")
    assert (fit.parameters["p_common"], fit.status["p_common"]) == (0.6, "at lower bound")
    assert fit.status["sigma_v"] == "fitted"
    assert "at upper bound" in repr(fit)


def test_ridge_is_reported_in_status():
    """With a flat prior, sensory and motor noise only ever appear as a sum of variances."""
    trials = simulate_subject(observer=cues.Segregation(sigma_v=4, sigma_a=6), task=POINTER)
    fit = fit_calibrated(cues.Segregation, POINTER, trials, fixed={"sigma_p": None})
    assert "fitted" not in (fit.status["sigma_v"], fit.intervals().loc["sigma_v", "status"])


def test_iteration_limit_sets_converged_false(monkeypatch):
    monkeypatch.setattr(optimizer, "MAX_ITERATIONS", 1)
    fit = cues.fit(cues.Bresciani, BUTTONS, simulate_subject(), starts=1)
    assert not fit.converged
    assert "did not converge" in repr(fit)


def test_sigma_varies_by_reliability_level():
    task = cues.Buttons([-10, -5, 0, 5, 10], levels_v=["sharp", "blurred"])
    trials = simulate_subject(observer=replace(TYPICAL_OBSERVER, sigma_v=(2, 6)), task=task)
    fit = fit_calibrated(cues.CausalInference, task, trials)
    assert list(fit.parameters)[1:3] == ["sigma_v[sharp]", "sigma_v[blurred]"]
    assert fit.parameter_keys["sigma_v[sharp]"] == ParameterKey("sigma_v", ("sharp",))
    assert fit.observer.sigma_v == pytest.approx((2, 6), rel=0.2)
    assert fit.log_likelihood == pytest.approx(cues.log_likelihood(fit.observer, task, trials))
    assert "sigma_v" in fit_calibrated(cues.Bresciani, task, trials, vary={"sigma_v": []}).parameters
    assert fit_calibrated(cues.Bresciani, task, trials, fixed={"sigma_v[sharp]": 3}).observer.sigma_v[0] == 3


def test_parameter_varies_by_any_column():
    p_common_by_block = {"independent": 0.1, "correlated": 0.9}
    trials = pd.concat(
        simulate_subject(0, replace(TYPICAL_OBSERVER, p_common=p_common)).assign(block=block)
        for block, p_common in p_common_by_block.items()
    )
    fit = fit_calibrated(cues.CausalInference, BUTTONS, trials, vary={"p_common": "block"})
    assert {levels["block"]: observer.p_common for levels, observer in fit.observers} == pytest.approx(
        p_common_by_block, abs=0.1
    )
    expected_score = sum(
        cues.log_likelihood(observer, BUTTONS, trials[trials["block"] == levels["block"]])
        for levels, observer in fit.observers
    )
    assert fit.log_likelihood == pytest.approx(expected_score)
    with pytest.raises(InputError) as error:
        _ = fit.observer
    assert error.value.parameter == "p_common"


def test_trials_without_cue_do_not_determine_group_levels():
    trials = simulate_subject()[::-1].assign(block=["b", "a", "c"] * 175)
    trials = trials[trials["s_v"].isna() | (trials["block"] != "b")]
    fit = fit_calibrated(cues.Bresciani, BUTTONS, trials, vary={"sigma_v": "block"}, starts=1)
    assert [(levels["block"], set(rows["block"])) for levels, _, rows in fit.split_trials()] == [
        ("a", {"a", "b"}),
        ("c", {"c"}),
    ]


def test_trials_without_cue_add_no_sigma_level():
    fit = fit_calibrated(cues.Bresciani, BUTTONS, simulate_subject(), vary={"sigma_v": "s_v"}, starts=1)
    assert list(fit.parameters)[:6] == [*(f"sigma_v[{s}]" for s in (-10, -5, 0, 5, 10)), "sigma_a"]


def test_r_squared_uses_bisensory_proportions():
    trials = simulate_subject()
    fit = fit_calibrated(cues.CausalInference, BUTTONS, trials, objective="r_squared")
    reports = trials[["r_v", "r_a"]].to_numpy().reshape(35, 15, 2)[:25]
    proportions = (reports[..., None] == BUTTONS.responses).mean(axis=1)
    prediction = cues.predict(fit.observer, BUTTONS)
    residuals = np.stack([prediction.visual, prediction.auditory], axis=1)[:25] - proportions
    assert fit.r_squared == pytest.approx(1 - (residuals**2).mean() / proportions.var())
    assert fit.r_squared > fit_calibrated(cues.CausalInference, BUTTONS, trials, fixed={"lapse": 0}).r_squared
    assert fit.log_likelihood == pytest.approx(cues.log_likelihood(fit.observer, BUTTONS, trials))


def test_missing_responses_are_counted_and_trials_are_copied():
    trials = simulate_subject()
    trials.loc[:9, ["r_v", "r_a"]] = np.nan
    fit = fit_calibrated(cues.Bresciani, BUTTONS, trials)
    trials["r_v"] = 0.0
    assert (fit.n_trials, fit.n_left_out) == (515, 10)
    assert "10 more had no response" in repr(fit)
    assert fit.trials["r_v"].nunique() == 5


def test_fit_without_free_parameters_evaluates_likelihood():
    trials, fixed_values = simulate_subject(), {**published.CAUSAL_INFERENCE_FIT, "lapse": 0.02}
    fit = fit_calibrated(cues.CausalInference, BUTTONS, trials, fixed=fixed_values)
    assert fit.observer == TYPICAL_OBSERVER
    assert fit.cross_validate() == pytest.approx(cues.log_likelihood(TYPICAL_OBSERVER, BUTTONS, trials))
    assert fit.intervals().empty


def test_multiple_subjects_require_pool():
    with pytest.raises(InputError, match="2 subjects") as error:
        fit_calibrated(cues.Bresciani, BUTTONS, simulate_group(2))
    assert error.value.options == {"pool": True}
    fit = fit_calibrated(cues.Bresciani, BUTTONS, simulate_group(2), pool=True)
    assert (fit.subject, fit.n_trials) == ("pooled", 1050)


@pytest.mark.parametrize(
    ("options", "parameter", "value"),
    [
        ({"fixed": {"sigma": 1}}, "fixed", "sigma"),
        ({"fixed": {"p_common": 1.7}}, "p_common", 1.7),
        ({"fixed": {"strategy": "guess"}}, "strategy", "guess"),
        ({"fixed": {"sigma_v[2]": 1}}, "fixed", "sigma_v[2]"),
        ({"fixed": ["lapse"]}, "fixed", ["lapse"]),
        ({"fixed": {"lapse": 0}, "bounds": {"lapse": (0, 0.1)}}, "fixed", "lapse"),
        ({"bounds": {"sigma_a": (9, 3)}}, "bounds", (9, 3)),
        ({"bounds": {"sigma_a": (3, 3)}}, "bounds", (3, 3)),
        ({"bounds": {"sigma_a": (-1, 3)}}, "sigma_a", -1),
        ({"vary": {"sigma_a": "block"}}, "vary", "block"),
        ({"vary": {"p_common": "trial"}}, "vary", None),
        ({"objective": "mle"}, "objective", "mle"),
        ({"objective": "r_squared", "joint": True}, "joint", True),
        ({"starts": 0}, "starts", 0),
    ],
)
def test_invalid_option_raises_input_error(options, parameter, value):
    with pytest.raises(InputError) as error:
        cues.fit(cues.CausalInference, BUTTONS, simulate_subject().assign(trial=range(525)), **options)
    assert (error.value.parameter, error.value.value) == (parameter, value)


def test_equal_bounds_suggest_fixed():
    with pytest.raises(InputError) as error:
        cues.Model(cues.Fusion, bounds={"sigma_a": (3, 3)})
    assert error.value.options == {"fixed": {"sigma_a": 3}}


@pytest.mark.parametrize(
    ("model", "task", "parameter"),
    [
        (TYPICAL_OBSERVER, BUTTONS, "model"),
        (cues.GridPrior, BUTTONS, "positions"),
        (cues.Roach, cues.Buttons([-10, 0, 10]), "task"),
    ],
)
def test_invalid_model_or_task_raises_input_error(model, task, parameter):
    with pytest.raises(InputError) as error:
        cues.fit(model, task, published.beierholm_figure2())
    assert error.value.parameter == parameter
