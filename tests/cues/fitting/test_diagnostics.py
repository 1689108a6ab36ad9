"""The goodness-of-fit test and R²."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from perceptlib import cues, published
from perceptlib.cues.fitting import diagnostics, result
from perceptlib.errors import InputError
from tests.cues.subjects import BUTTONS, TYPICAL_OBSERVER, simulate_subject

POINTER = cues.Pointer([-20, -10, 0, 10, 20])
FAST_OPTIONS = {"paper": True, "free": "lapse", "starts": 1}


def test_p_value_is_uniform_under_true_model():
    """Without the projection that allows for fitting, the p-values would concentrate near 1."""
    checks = [
        cues.fit(cues.CausalInference, BUTTONS, simulate_subject(seed), **FAST_OPTIONS).check()
        for seed in range(24)
    ]
    assert np.mean([check.p for check in checks]) == pytest.approx(0.5, abs=0.13)
    assert sum(check.passed for check in checks) >= 21
    assert not any(check.clear for check in checks)


def test_stimulus_dependent_noise_is_diagnosed():
    rng, trials = (
        np.random.default_rng(0),
        simulate_subject(0, cues.Segregation(sigma_v=2, sigma_a=4), POINTER, 29),
    )
    for cue, sigma in (("v", 2), ("a", 4)):
        s = trials[f"s_{cue}"]
        trials[f"r_{cue}"] = s + sigma * (1 + s.abs() / 20) * rng.normal(size=len(s))
    fit = cues.fit(cues.Segregation, POINTER, trials, **FAST_OPTIONS)
    assert not fit.check().passed
    assert fit.check().message.options == {"noise": "saturating"}
    assert str(fit).splitlines()[0] == fit.check().message
    assert fit.check().message in str(cues.Fits([fit])).splitlines()[0]


def test_display_runs_check_once_and_repr_never(monkeypatch):
    check_fit = Mock(wraps=diagnostics.check_fit)
    monkeypatch.setattr(result, "check_fit", check_fit)
    fit = cues.fit(cues.Fusion, BUTTONS, simulate_subject(), **FAST_OPTIONS)
    displayables = [fit, cues.Fits([fit])]
    assert all("sigma_v" in repr(displayable) for displayable in displayables)
    assert check_fit.call_count == 0
    for displayable in displayables:
        text, html = str(displayable), displayable._repr_html_()
        assert fit.check().message in text.splitlines()[0]
        assert fit.check().message.problem in html.partition("<br>")[0]
    assert check_fit.call_count == 1


def test_worst_condition_is_listed_first():
    trials = simulate_subject(repeats=30)
    trials.loc[(trials["s_v"] == 5) & (trials["s_a"] == -10), "r_a"] = 10.0
    fit = cues.fit(cues.CausalInference, BUTTONS, trials, **FAST_OPTIONS)
    worst_row = fit.check().to_frame().iloc[0]
    assert fit.check().clear
    assert list(worst_row[["report", "s_v", "s_a", "trials", "observed"]]) == ["auditory", 5, -10, 30, 10]
    assert worst_row["predicted"] == pytest.approx(cues.predict(fit.observer, BUTTONS).means[15, 1], abs=0.3)


def test_reversed_responses_suggest_checking_columns():
    trials = simulate_subject()
    fit = cues.fit(cues.CausalInference, BUTTONS, trials.assign(r_v=-trials["r_v"], r_a=-trials["r_a"]))
    assert fit.check().clear
    assert fit.check().message.hints == (diagnostics.COLUMN_HINT,)


def test_check_rejects_fit_to_proportions():
    with pytest.raises(InputError) as error:
        cues.fit(cues.Bresciani, BUTTONS, published.beierholm_figure2()).check()
    assert error.value.parameter == "trials"


@pytest.mark.parametrize("outlier", [60, 999, 99_999])
def test_r_squared_is_robust_to_one_outlier(outlier):
    trials = simulate_subject(0, replace(TYPICAL_OBSERVER, lapse=0), POINTER, 20)
    outlier_trials = trials.assign(r_a=trials["r_a"].mask(trials.index == 7, outlier))
    baseline_fit, outlier_fit = (
        cues.fit(cues.CausalInference, cues.infer_task(table), table, **FAST_OPTIONS)
        for table in (trials, outlier_trials)
    )
    assert outlier_fit.r_squared == pytest.approx(baseline_fit.r_squared, abs=0.01)
