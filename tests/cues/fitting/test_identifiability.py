"""Which parameters are fitted by default, and the recovery of miscalibrated modalities."""

from dataclasses import replace

import numpy as np
import pytest

from perceptlib import cues, published
from perceptlib.cues.fitting.data import FitData
from perceptlib.cues.fitting.identifiability import CALIBRATION, FixedReason, resolve_fixed_parameters
from tests.cues.subjects import BUTTONS, TYPICAL_OBSERVER, simulate_subject

GAINS_AND_OFFSETS = {"gain_v", "gain_a", "offset_v", "offset_a"}
POSITIONS = [-20, -10, 0, 10, 20]
HEADINGS = [-8, -4, -2, -1, 1, 2, 4, 8]
CALIBRATED_OBSERVER = cues.CausalInference(p_common=0.5, sigma_v=2, sigma_a=5, sigma_p=30)
UNIMODAL_CONDITIONS = [(s, None) for s in POSITIONS] + [(None, s) for s in POSITIONS]


@pytest.mark.parametrize(
    ("observer", "task", "expected_free"),
    [
        (cues.CausalInference, BUTTONS, GAINS_AND_OFFSETS),
        (cues.CausalInference, cues.Pointer(POSITIONS), set(CALIBRATION)),
        (cues.CausalInference, cues.Pointer(POSITIONS, report="auditory"), GAINS_AND_OFFSETS),
        (cues.CausalInference, cues.Unity(POSITIONS), {"gain_a", "offset_a"}),
        (cues.CausalInference, cues.LeftRight(HEADINGS), {"offset_v", "offset_a"}),
        (cues.CausalInference, cues.Buttons(POSITIONS, buttons=[-10, 10]), GAINS_AND_OFFSETS - {"gain_v"}),
        # Without the other cue, a gain and the bias toward the prior's mean are one slope.
        (cues.CausalInference, cues.Buttons(conditions=UNIMODAL_CONDITIONS), GAINS_AND_OFFSETS - {"gain_v"}),
        (cues.Segregation, BUTTONS, GAINS_AND_OFFSETS - {"gain_v"}),
        (cues.Bresciani, BUTTONS, GAINS_AND_OFFSETS),
        # At one position, a gain is an offset.
        (
            cues.Bresciani,
            cues.Buttons(conditions=[(5, s) for s in POSITIONS], buttons=POSITIONS),
            GAINS_AND_OFFSETS - {"gain_v"},
        ),
    ],
)
def test_calibration_is_free_where_identifiable(observer, task, expected_free):
    trials = simulate_subject(0, replace(CALIBRATED_OBSERVER, sigma_motor=2), task)
    model, reasons = resolve_fixed_parameters(cues.Model(observer), FitData(task, trials))
    assert set(CALIBRATION) - set(model.fixed) == expected_free
    assert GAINS_AND_OFFSETS - expected_free <= set(reasons)


@pytest.mark.parametrize(("gain", "shift"), [(1, 5), (1.3, 0)])
def test_report_gain_and_offset_do_not_bias_p_common(gain, shift):
    trials = cues.simulate(CALIBRATED_OBSERVER, cues.Pointer(POSITIONS), repeats=20, rng=0)
    trials["r_a"] = gain * trials["r_a"] + shift
    fit = cues.fit(cues.CausalInference, cues.infer_task(trials), trials)
    assert fit.observer.p_common == pytest.approx(0.5, abs=0.1)
    assert (fit.observer.report_gain_a, fit.observer.report_offset_a) == pytest.approx((gain, shift), abs=0.1)


def test_auditory_miscalibration_is_recovered_and_paper_fit_fails_check():
    task, true_observer = (
        cues.Buttons(POSITIONS),
        replace(CALIBRATED_OBSERVER, sigma_v=4, gain_a=1.6, offset_a=-6),
    )
    trials = simulate_subject(0, true_observer, task, 30)
    fit = cues.fit(cues.CausalInference, task, trials)
    for name in ("p_common", "offset_a"):
        low, high = fit.interval(name)
        assert low < getattr(true_observer, name) < high < low + 2
    assert fit.observer.gain_a == pytest.approx(1.6, rel=0.15)
    paper_fit = cues.fit(cues.CausalInference, task, trials, paper=True)
    assert list(paper_fit.parameters) == list(published.CAUSAL_INFERENCE_FIT)
    assert not paper_fit.joint
    assert paper_fit.check().clear
    assert paper_fit.check().message.options == {"paper": False}


def test_gain_is_recovered_far_from_origin():
    task = cues.Buttons(np.add(POSITIONS, 200))
    true_observer = replace(CALIBRATED_OBSERVER, sigma_v=4, mu_p=200, gain_a=1.5, offset_a=-97)
    trials = simulate_subject(0, true_observer, task)
    fit = cues.fit(cues.CausalInference, task, trials, joint=False)
    assert fit.log_likelihood >= cues.log_likelihood(true_observer, task, trials)


def test_parameters_without_effect_are_fixed():
    trials = simulate_subject(repeats=40)
    fit = cues.fit(cues.CausalInference, BUTTONS, trials[trials["s_a"].isna()])
    assert list(fit.parameters) == ["sigma_v", "sigma_p", "lapse", "offset_v"]
    assert fit.held == dict.fromkeys(["p_common", "sigma_a", "gain_a", "offset_a"], FixedReason.NO_EFFECT) | {
        "gain_v": FixedReason.CONFOUNDED
    }
    assert "p_common, sigma_a, gain_a, offset_a" in repr(fit)
    assert fit.aic == pytest.approx(8 - 2 * fit.log_likelihood)


def test_p_common_is_fixed_in_unimodal_block():
    trials = simulate_subject()
    trials["block"] = np.where(trials[["s_v", "s_a"]].isna().any(axis=1), "unimodal", "paired")
    fit = cues.fit(cues.CausalInference, BUTTONS, trials, vary={"p_common": "block"}, paper=True)
    assert (list(fit.held), next(iter(fit.parameters))) == (["p_common[unimodal]"], "p_common[paired]")


def test_attention_is_fitted_when_freed():
    trials = simulate_subject(0, replace(TYPICAL_OBSERVER, attention_v=1.8), repeats=60)
    fit = cues.fit(cues.CausalInference, BUTTONS, trials, paper=True, free=["lapse", "attention_v"])
    assert fit.observer.attention_v == pytest.approx(1.8, rel=0.15)
    assert fit.observer.attention_a == 1


def test_fit_to_proportions_uses_paper_parameters():
    fit = cues.fit(cues.CausalInference, BUTTONS, published.beierholm_figure2())
    assert list(fit.parameters) == list(published.CAUSAL_INFERENCE_FIT)
