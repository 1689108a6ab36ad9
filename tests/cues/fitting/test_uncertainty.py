"""Profile intervals, posterior samples and cross-validation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from perceptlib import cues, published
from perceptlib.cues.fitting import uncertainty
from perceptlib.errors import InputError
from tests.cues.subjects import BUTTONS, FAST_OPTIONS, TYPICAL_OBSERVER, fit_calibrated, simulate_subject

AUDITORY_BUTTONS = cues.Buttons(published.POSITIONS, report="auditory")


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_refit_at_interval_limit_has_critical_deviance(level):
    """With one report a trial there is no correction, so this is the uncorrected likelihood-ratio test."""
    trials, fixed_values = (
        simulate_subject(task=AUDITORY_BUTTONS, repeats=40),
        {"sigma_v": 2.14, "lapse": 0.02},
    )
    fit = fit_calibrated(cues.CausalInference, AUDITORY_BUTTONS, trials, fixed=fixed_values)
    for name, row in fit.intervals(level).iterrows():
        for limit in (row["low"], row["high"]):
            refit = fit_calibrated(
                cues.CausalInference, AUDITORY_BUTTONS, trials, fixed=fixed_values | {name: limit}, starts=1
            )
            deviance = 2 * (fit.log_likelihood - refit.log_likelihood)
            assert deviance == pytest.approx(stats.chi2.ppf(level, 1), abs=0.05)


def test_interval_coverage_is_nominal():
    recovery = cues.recover(
        cues.population(TYPICAL_OBSERVER, 40, rng=0), BUTTONS, rng=0, n_jobs=1, starts=2, **FAST_OPTIONS
    )
    assert recovery.success_rate == 1
    assert 0.91 <= recovery.summary()["coverage"].mean() <= 0.98


def test_duplicate_report_does_not_narrow_interval(monkeypatch):
    """Fusion gives one estimate twice, which the product of the two reports counts as independent."""
    trials = simulate_subject(observer=cues.Fusion(sigma_v=5, sigma_a=8)).dropna()

    def compute_interval_width(task):
        """Return the width of the interval of sigma_v."""
        fit = fit_calibrated(cues.Fusion, task, trials, fixed={"sigma_p": None, "lapse": 0})
        return np.ptp(fit.intervals().loc["sigma_v", ["low", "high"]].to_numpy())

    assert compute_interval_width(BUTTONS) == pytest.approx(
        compute_interval_width(AUDITORY_BUTTONS), rel=0.01
    )
    monkeypatch.setattr(uncertainty, "compute_variance_inflation", lambda *_: np.ones(2))
    assert compute_interval_width(BUTTONS) == pytest.approx(
        compute_interval_width(AUDITORY_BUTTONS) / 2**0.5, rel=0.02
    )


def test_one_sided_interval_is_reported_in_status():
    fit = fit_calibrated(
        cues.Segregation, BUTTONS, simulate_subject(observer=cues.Segregation(sigma_v=0.3, sigma_a=6))
    )
    row = fit.intervals().loc["sigma_v"]
    assert row["status"] in ("at lower bound", "no lower limit")
    assert row["low"] == fit.model.bounds["sigma_v"][0]
    assert 0.3 < row["high"] < 1.2


def test_samples_match_grid_posterior():
    trials, fixed_values = (
        simulate_subject(task=AUDITORY_BUTTONS, repeats=3),
        {"sigma_v": 2.14, "sigma_p": 12.3, "lapse": 0.02},
    )
    samples = fit_calibrated(cues.CausalInference, AUDITORY_BUTTONS, trials, fixed=fixed_values).sample(rng=0)
    p_grid, sigma_grid, likelihood = (
        np.linspace(0.0125, 0.9875, 40),
        np.geomspace(3, 30, 40),
        cues.Likelihood(AUDITORY_BUTTONS, trials),
    )
    log_likelihoods = np.array(
        [
            [
                likelihood(replace(TYPICAL_OBSERVER, p_common=p_common, sigma_a=sigma_a))
                for sigma_a in sigma_grid
            ]
            for p_common in p_grid
        ]
    )
    weights = np.exp(log_likelihoods - log_likelihoods.max())
    assert samples.converged
    for name, grid, marginal in (
        ("p_common", p_grid, weights.sum(1)),
        ("sigma_a", sigma_grid, weights.sum(0)),
    ):
        mean = np.average(grid, weights=marginal)
        posterior_sd = np.average((grid - mean) ** 2, weights=marginal) ** 0.5
        assert samples.to_frame()[name].mean() == pytest.approx(mean, abs=0.15 * posterior_sd)
        assert samples.to_frame()[name].std() == pytest.approx(posterior_sd, rel=0.12)


def test_short_chain_warns_and_is_reproducible():
    fit = fit_calibrated(cues.Bresciani, BUTTONS, simulate_subject())
    with pytest.warns(UserWarning, match="most_steps"):
        samples, same_seed_samples, other_seed_samples = (
            fit.sample(rng=seed, most_steps=20) for seed in (1, 1, 2)
        )
    assert "not converged" in repr(samples)
    assert np.array_equal(samples.chain, same_seed_samples.chain)
    assert not np.array_equal(samples.chain, other_seed_samples.chain)


def test_cross_validation_equals_refitting_without_each_fold():
    trials, fixed_values = simulate_subject(), {"lapse": 0.02}
    fold_indices, expected_score = np.arange(len(trials)) % 3, 0
    for fold_index in range(3):
        observer = fit_calibrated(
            cues.Bresciani, BUTTONS, trials[fold_indices != fold_index], fixed=fixed_values
        ).observer
        expected_score += cues.log_likelihood(observer, BUTTONS, trials[fold_indices == fold_index])
    assert fit_calibrated(cues.Bresciani, BUTTONS, trials, fixed=fixed_values).cross_validate(
        3
    ) == pytest.approx(expected_score, abs=0.1)


def test_cross_validation_is_robust_to_one_outlier():
    trials = simulate_subject(observer=replace(TYPICAL_OBSERVER, lapse=0, sigma_v=1.2))
    trials.loc[0, "r_v"] = 10.0
    fit = fit_calibrated(cues.CausalInference, BUTTONS, trials)
    assert fit.log_likelihood - 12 < fit.cross_validate() < fit.log_likelihood


@pytest.mark.parametrize("method", ["intervals", "sample", "cross_validate"])
def test_likelihood_methods_reject_fit_by_r_squared(method):
    fit = fit_calibrated(cues.Bresciani, BUTTONS, published.beierholm_figure2())
    with pytest.raises(InputError) as error:
        getattr(fit, method)()
    assert error.value.options == {"objective": "likelihood"}
