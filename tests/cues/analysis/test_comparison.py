"""Model comparison, random-effects model selection and the bias test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from perceptlib import cues
from perceptlib.errors import InputError
from tests.cues.subjects import BUTTONS, fit_calibrated, get_group_fits, simulate_group, simulate_subject


def test_differences_are_paired_within_subjects():
    fits = get_group_fits()
    comparison = cues.compare(fits, folds=3)
    differences = [
        fits["Bresciani", subject].log_likelihood - fits["CausalInference", subject].log_likelihood
        for subject in fits.subjects
    ]
    row = comparison.to_frame().loc["Bresciani"]
    assert comparison.best == comparison.reference == "CausalInference"
    assert (row["delta_log_likelihood"], row["sem_log_likelihood"]) == pytest.approx(
        (np.mean(differences), stats.sem(differences))
    )
    assert row["delta_aic"] == pytest.approx(-2 * np.mean(differences) - 2)
    assert row["delta_bic"] == pytest.approx(-2 * np.mean(differences) - np.log(525))
    assert row["delta_cross_validated"] == pytest.approx(np.mean(differences), abs=3)
    assert (cues.compare(fits, reference="Fusion").differences()["Bresciani"] > 100).all()


def test_compare_rejects_fits_of_different_data():
    trials = simulate_subject()
    first_fit = fit_calibrated(cues.Bresciani, BUTTONS, trials)
    assert cues.compare([first_fit, fit_calibrated(cues.Fusion, BUTTONS, trials[::-1])]).best == "Bresciani"
    for task, second_trials, options, parameter in [
        (BUTTONS, simulate_subject(1), {}, "trials"),
        (BUTTONS, trials[1:], {}, "trials"),
        (BUTTONS, trials.assign(subject=2), {}, "subject"),
        (replace(BUTTONS, report="visual"), trials, {}, "task"),
        (BUTTONS, trials, {"joint": True}, "joint"),
        (BUTTONS, trials, {"objective": "r_squared"}, "objective"),
    ]:
        with pytest.raises(InputError) as error:
            cues.compare([first_fit, fit_calibrated(cues.Fusion, task, second_trials, starts=1, **options)])
        assert error.value.parameter == parameter


def test_model_frequencies_match_closed_form_for_decisive_evidence():
    best_model_indices = [0] * 7 + [1] * 3 + [2]
    actual = cues.model_frequencies(100 * np.eye(3)[best_model_indices] - 5000)
    draws = np.random.default_rng(0).dirichlet([8, 4, 2], 400_000)
    assert actual.expected == pytest.approx(np.array([8, 4, 2]) / 14)
    assert actual.exceedance == pytest.approx(np.bincount(draws.argmax(axis=1)) / len(draws), abs=0.002)
    odds = stats.dirichlet_multinomial.pmf([7, 3, 1], [1, 1, 1], 11) / stats.multinomial.pmf(
        [7, 3, 1], 11, [1 / 3] * 3
    )
    assert actual.null_probability == pytest.approx(1 / (1 + odds))


def test_model_frequencies_are_robust_to_one_outlier():
    actual = cues.model_frequencies([[5, 0]] * 11 + [[0, 1000]])
    assert actual.protected_exceedance[0] > 0.95
    assert cues.model_frequencies(np.zeros((12, 4))).protected_exceedance == pytest.approx([0.25] * 4)


def test_bias_test_equals_paired_t_test():
    fits, trials = get_group_fits(), simulate_group()
    disparity = trials["s_v"] - trials["s_a"]
    observed_bias = (
        ((trials["r_a"] - trials["s_a"]) / disparity)
        .groupby([trials["subject"], disparity.abs()])
        .mean()
        .unstack()
    )
    predicted_bias = np.array([cues.predict(fit.observer, BUTTONS).bias()[1] for fit in fits.of("Bresciani")])
    expected = stats.ttest_rel(
        observed_bias[5] - observed_bias[20], predicted_bias[:, 0] - predicted_bias[:, 3]
    )
    row = cues.bias_test(fits).loc["Bresciani"]
    assert (row["near"], row["far"], row["df"]) == (5, 20, 3)
    assert (row["t"], row["p"]) == pytest.approx((expected.statistic, expected.pvalue))
    with pytest.raises(InputError) as error:
        cues.bias_test(fits, far=25)
    assert (error.value.parameter, error.value.value) == ("far", 25)
    with pytest.raises(InputError) as error:
        cues.bias_test([fits["Bresciani", 1]])
    assert error.value.parameter == "fits"
