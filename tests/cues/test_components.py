"""Observers composed from noises, priors, criteria and strategies."""

import pickle
import subprocess
import sys
from dataclasses import asdict, replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from perceptlib import cues
from perceptlib.cues.model.observers import Liu
from tests.cues import naive_components
from tests.cues.cases import PAPER, POSITIONS, assert_plausible_counts

ComposedObserver = cues.CausalInference.using(noise="saturating", prior="peaked")
# sigma_v(s) = 1.2 + 1.4·(1 − e^(−0.05|s|)), sigma_a(s) = 3.2 + 2·(1 − e^(−0.1|s|))
NOISE_PARAMETERS = {
    "sigma_v": 1.2,
    "rise_v": 1.4 / 1.2,
    "rate_v": 0.05,
    "sigma_a": 3.2,
    "rise_a": 2 / 3.2,
    "rate_a": 0.1,
}
REFERENCE_OBSERVER = ComposedObserver(
    p_common=0.6, sigma_p=8, peak_weight=0.7, peak_scale=2, **NOISE_PARAMETERS
)


def compute_densities(observer, s_v, s_a, r_v=np.nan, r_a=np.nan):
    """Return the density of each pointing report."""
    trials = pd.DataFrame({"s_v": s_v, "s_a": s_a, "r_v": r_v, "r_a": r_a})
    return np.exp(cues.Likelihood(cues.Pointer(POSITIONS), trials).log_probabilities(observer))


@pytest.mark.parametrize(
    ("strategy", "p_same", "p_right", "densities_a", "density_v"),
    [
        ("averaging", 0.2046, 0.6557, [0.02908, 0.16117, 0.06563], 0.25054),
        ("matching", 0.2894, 0.6776, [0.07648, 0.07359, 0.08325], 0.24671),
    ],
)
def test_composed_observer_matches_reference_values(strategy, p_same, p_right, densities_a, density_v):
    observer, conditions = (
        replace(REFERENCE_OBSERVER, strategy=strategy, sigma_motor=0.5),
        {"conditions": [(-4, 5)]},
    )
    assert_allclose(cues.predict(observer, cues.Unity(**conditions)).same, p_same, atol=3e-4)
    assert_allclose(cues.predict(observer, cues.LeftRight(**conditions)).auditory[0, 1], p_right, atol=3e-4)
    # The references are accurate to 1e-5, and rounded to five decimals.
    assert_allclose(compute_densities(observer, -4, 5, r_a=[-3, 0, 4]), densities_a, atol=1.5e-5)
    assert_allclose(compute_densities(observer, -4, 5, r_v=[-3]), density_v, atol=1.5e-5)
    assert_allclose(compute_densities(observer, np.nan, 5, r_a=[0, 4]), [0.12263, 0.09855], atol=1.5e-5)


def create_composed_observer(base_type, noise, prior):
    """Return an observer with non-default parameters, and the center of the stimuli that suit it."""
    observer_type, center = base_type.using(noise, prior), 30 if noise == "weber" else 0
    parameters = NOISE_PARAMETERS | {
        "growth_v": 0.08,
        "growth_a": 0.05,
        "p_common": 0.55,
        "kappa": 6,
        "sigma_p": 9,
    }
    parameters |= {
        "peak_weight": 0.5,
        "peak_scale": 2.5,
        "mu_p": center + 1,
        "gain_a": 1.05,
        "offset_v": -0.7,
    }
    parameters |= {"attention_v": 1.3, "assumed_a": 0.85, "sigma_motor": 0.8}
    parameters |= {"sigma_v": 0.06, "sigma_a": 0.12} if noise == "weber" else {}
    return observer_type(
        **{name: value for name, value in parameters.items() if name in observer_type.parameters()}
    ), center


@pytest.mark.parametrize("prior", cues.PRIORS)
@pytest.mark.parametrize("noise", cues.NOISES)
@pytest.mark.parametrize("base", [cues.CausalInference, cues.FixedCriterion])
def test_every_combination_on_every_task_matches_an_independent_simulation(base, noise, prior):
    (observer, center), trial_count, rng = (
        create_composed_observer(base, noise, prior),
        3000,
        np.random.default_rng(0),
    )
    s, conditions = center + np.arange(-34.9, 35, 0.2), [(center - 3, center + 4), (None, center + 2)]
    bimodal_samples, unimodal_samples = (
        naive_components.sample_posteriors(asdict(observer), noise, prior, *stimuli, trial_count, rng, s)
        for stimuli in conditions
    )
    button_task = cues.Buttons(conditions=conditions, buttons=center + np.array([-6, -2, 2, 6]))
    left_right_task = cues.LeftRight(conditions=conditions, reference=center + 2)
    pointer_task = cues.Pointer(conditions=conditions, limits=(center - 9, center + 9), points=7)
    interval_task = cues.TwoInterval(conditions=[(*conditions[0], *conditions[1])], report="auditory")
    for strategy in cues.STRATEGIES:
        observer = replace(observer, strategy=strategy)
        (posterior_v, posterior_a), unity_mask = naive_components.apply_strategy(
            *bimodal_samples, strategy, rng
        )
        posteriors = (
            posterior_v,
            posterior_a,
            naive_components.apply_strategy(*unimodal_samples, strategy, rng)[0][1],
        )
        estimates = [naive_components.compute_estimates(posterior, s, strategy) for posterior in posteriors]
        pointer_bins = [pointer_task.edges.searchsorted(rng.normal(mean, 0.8)) - 1 for mean in estimates]
        for task in (button_task, left_right_task, pointer_task):
            bins = (
                pointer_bins
                if task.continuous
                else [
                    naive_components.select_bins(posterior, s, strategy, task.edges)
                    for posterior in posteriors
                ]
            )
            prediction = cues.predict(observer if task.continuous else replace(observer, sigma_motor=0), task)
            step, bin_indices = getattr(task, "step", 1), np.arange(len(task.responses))
            probabilities = step * np.array([prediction.visual[0], *prediction.auditory])
            assert_plausible_counts(
                probabilities, (np.array(bins)[..., None] == bin_indices).sum(axis=1), trial_count
            )
            pair_counts = (bins[0][:, None] == bin_indices).T * 1 @ (bins[1][:, None] == bin_indices)
            assert_plausible_counts(prediction.joint[0] * step**2, pair_counts, trial_count)
        assert_plausible_counts(
            cues.predict(observer, cues.Unity(conditions=conditions[:1])).same, unity_mask.sum(), trial_count
        )
        above_mask = estimates[1] - estimates[2] + rng.normal(0, 1e-9, trial_count) > 0
        assert_plausible_counts(cues.predict(observer, interval_task).above, above_mask.sum(), trial_count)


def test_gain_and_offset_equal_transformed_stimuli():
    task, shifted_conditions = (
        cues.Buttons(POSITIONS),
        {"conditions": cues.Buttons(POSITIONS).stimuli * [0.9, 1.4] + [-1, 3]},
    )
    for strategy in cues.STRATEGIES:
        baseline = replace(PAPER, strategy=strategy)
        observer = replace(baseline, gain_v=0.9, gain_a=1.4, offset_v=-1, offset_a=3)
        expected = cues.predict(baseline, replace(task, **shifted_conditions))
        assert_allclose(cues.predict(observer, task).joint, expected.joint, atol=1e-9)
        assert_allclose(cues.predict(observer, task).means, expected.means, atol=1e-9)


@pytest.mark.parametrize("strategy", cues.STRATEGIES)
@pytest.mark.parametrize("joint", [False, True])
def test_report_gain_scales_reports_and_densities(strategy, joint):
    baseline, task = (
        replace(PAPER, strategy=strategy, sigma_motor=1),
        cues.Pointer([-5, 5], limits=(-20, 20), points=9),
    )
    observer = replace(baseline, report_gain_a=1.3, report_offset_a=5)
    baseline_trials, scaled_trials = (cues.simulate(model, task, 5, rng=0) for model in (baseline, observer))
    assert_allclose(scaled_trials.r_a, 1.3 * baseline_trials.r_a + 5)
    expected = cues.log_likelihood(
        baseline, task, baseline_trials, joint=joint
    ) - baseline_trials.r_a.count() * np.log(1.3)
    assert cues.log_likelihood(observer, task, scaled_trials, joint=joint) == pytest.approx(expected)
    observer = replace(observer, sigma_motor=0)
    trials = cues.simulate(observer, task, 4000, rng=0)[:4000]
    pair_counts = np.histogram2d(trials.r_v, trials.r_a, [task.edges] * 2)[0]
    assert_plausible_counts(cues.predict(observer, task).joint[0] * task.step**2, pair_counts, 4000)


def test_liu_gain_scales_the_true_noise_but_not_the_assumed_noise():
    parameters = asdict(REFERENCE_OBSERVER) | {"gain_a": 1.7}
    equivalent_observer = ComposedObserver(**parameters | {"sigma_a": 3.2 * 1.7, "assumed_a": 1 / 1.7})
    task = cues.Buttons([-5, 5])
    assert_allclose(
        cues.predict(Liu(**parameters), task).auditory,
        cues.predict(equivalent_observer, task).auditory,
        atol=1e-9,
    )


def test_neutral_components_reproduce_the_gaussian_observer():
    neutral_observer = ComposedObserver(
        **asdict(PAPER), rise_v=0, rise_a=0, rate_v=1, rate_a=1, peak_weight=0, peak_scale=1
    )
    x_v, x_a = np.linspace(-30, 30, 13)[:, None], np.linspace(-40, 40, 9)
    assert_allclose(neutral_observer.estimate(x_v, x_a), PAPER.estimate(x_v, x_a), atol=1e-4)
    assert_allclose(
        cues.infer(neutral_observer, -4, 7).posteriors, cues.infer(PAPER, -4, 7).posteriors, atol=1e-3
    )


def compute_linear_noise(s, slope: cues.Rate = 0.1):
    """Return a noise factor that is linear in eccentricity."""
    return 1 + slope * np.abs(s)


def compute_bimodal_prior(s, sigma_p, separation: cues.Scale):
    """Return a prior with peaks at ±``separation``."""
    return np.exp(-((np.abs(s) - separation) ** 2) / (2 * sigma_p**2))


def test_arguments_of_custom_components_become_parameters():
    observer_type = cues.Segregation.using(
        noise=("constant", compute_linear_noise), prior=compute_bimodal_prior
    )
    observer = observer_type(sigma_v=2, sigma_a=4, sigma_p=2, separation=10)
    assert {"slope_a", "separation"} <= set(
        observer_type.parameters()
    ) and "slope_v" not in observer_type.parameters()
    s = np.linspace(-60, 60, 12001)
    weights = compute_bimodal_prior(s, 2, 10) * norm.pdf(3, s, 4 * compute_linear_noise(s))
    assert observer.estimate(0.0, 3.0)[1] == pytest.approx(weights @ s / weights.sum(), abs=1e-5)
    assert observer.prior(s[::10, None], s[::10]).sum() * 0.01 == pytest.approx(1, abs=1e-4)
    assert cloudpickle.loads(cloudpickle.dumps(observer)) == observer


def test_composed_classes_round_trip_through_repr_and_pickle():
    assert cues.CausalInference.using("constant", "gaussian") is cues.CausalInference
    assert (
        ComposedObserver.base.using(**ComposedObserver.components)
        is ComposedObserver
        is cues.CausalInference.using(prior="peaked").using("saturating")
    )
    assert (
        pickle.loads(pickle.dumps(REFERENCE_OBSERVER))
        == REFERENCE_OBSERVER
        == eval(repr(REFERENCE_OBSERVER), vars(cues).copy())
    )
    assert ComposedObserver.get_title() == "CausalInference (saturating, peaked)"


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_composed_class_is_rebuilt_in_a_new_process(pickler):
    script = "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer)))"
    objects = ComposedObserver, REFERENCE_OBSERVER, Liu, cues.Fusion.using(("weber", "constant"))
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, input=pickler.dumps(objects), capture_output=True, check=True)
    assert pickle.loads(process.stdout) == objects


@pytest.mark.parametrize(
    ("invalid_call", "error_pattern"),
    [
        (lambda: cues.CausalInference.using(noise="loud"), "'loud'"),
        (lambda: cues.Roach.using(prior="peaked"), "Roach.*peaked"),
        (lambda: cues.Fusion.using(prior=lambda s, sigma_p, lapse: s), "lapse"),
        (
            lambda: cues.Fusion.using(prior="mixed")(sigma_v=1, sigma_a=1, peak_weight=0, peak_scale=1),
            "sigma_p",
        ),
        (
            lambda: cues.Fusion.using(prior=lambda s, w: s)(sigma_v=1, sigma_a=1, sigma_p=1).prior(0, 0),
            "prior",
        ),
        (
            lambda: cues.predict(cues.Fusion.using("weber")(sigma_v=1, sigma_a=1), cues.Buttons([0, 1])),
            "stimulus 0",
        ),
        (
            lambda: cues.simulate(cues.Fusion.using("weber")(sigma_v=1, sigma_a=1), cues.Buttons([0, 1])),
            "stimulus 0",
        ),
    ],
)
def test_invalid_components_raise_errors_that_name_them(invalid_call, error_pattern):
    with pytest.raises(ValueError, match=error_pattern):
        invalid_call()
