"""Simulated populations, parameter recovery, model recovery and sample size."""

from dataclasses import replace

import numpy as np
import pytest

from perceptlib import cues
from perceptlib.errors import InputError
from tests.cues.subjects import BUTTONS, FAST_OPTIONS, TYPICAL_OBSERVER, fit_calibrated, simulate_subject


def test_population_median_equals_observer():
    observers = cues.population(replace(TYPICAL_OBSERVER, lapse=0), 2000, spread=0.4, rng=0)
    log_sigmas = np.log([observer.sigma_a for observer in observers])
    assert (log_sigmas.mean(), log_sigmas.std()) == pytest.approx((np.log(9.2), 0.4), abs=0.03)
    assert np.median([observer.p_common for observer in observers]) == pytest.approx(0.28, abs=0.02)
    assert {observer.lapse for observer in observers} == {0}


def test_trial_limit_applies_to_all_subjects_combined():
    with pytest.raises(InputError, match="35,000,000"):
        cues.simulate_people([TYPICAL_OBSERVER] * 100, BUTTONS, 10_000)


def test_recovery_supports_levels_and_strategy():
    task = cues.Buttons([-10, -5, 0, 5, 10], levels_v=["b", "a"])
    observers = cues.population(replace(TYPICAL_OBSERVER, sigma_v=(2, 5), strategy="selection"), 2, rng=0)
    recovery = cues.recover(observers, task, rng=0, intervals=False, starts=1, **FAST_OPTIONS)
    rows = recovery.to_frame().query("parameter == 'sigma_v[a]'")
    assert recovery.fits.models == ["CausalInference (selection)"]
    assert list(rows["true"]) == [observer.sigma_v[1] for observer in observers]
    assert list(rows["estimate"]) == pytest.approx(list(rows["true"]), rel=0.25)


def test_confusion_matrix_reveals_indistinguishable_models():
    sigmas = {"sigma_v": 3, "sigma_a": 7, "sigma_p": 12}
    groups = [
        cues.population(observer_class(**sigmas), 3, rng=0)
        for observer_class in (cues.Segregation, cues.Fusion)
    ]
    assert cues.confusion(groups, BUTTONS, rng=0, **FAST_OPTIONS).to_numpy().tolist() == [[1, 0], [0, 1]]
    unimodal_task = cues.Buttons(
        conditions=[(s, None) for s in (-10, 0, 10)] + [(None, s) for s in (-10, 0, 10)]
    )
    assert np.diag(cues.confusion(groups, unimodal_task, rng=0, **FAST_OPTIONS)).sum() < 2


def test_trials_needed_gives_requested_interval_width():
    sample_sizes = cues.trials_needed(
        TYPICAL_OBSERVER, BUTTONS, {"p_common": 0.03, "sigma_a": 0.4}, **FAST_OPTIONS
    )
    for name, row in sample_sizes.iterrows():
        trials = simulate_subject(repeats=int(row["repeats"]))
        interval = fit_calibrated(cues.CausalInference, BUTTONS, trials).intervals().loc[name]
        assert len(trials) == row["trials"]
        assert (interval["high"] - interval["low"]) / 2 == pytest.approx(row["within"], rel=0.1)
    unimodal_task = cues.Buttons(conditions=[(-10, None), (0, None), (None, 10)])
    assert (
        cues.trials_needed(TYPICAL_OBSERVER, unimodal_task, {"p_common": 0.1}).loc["p_common", "trials"]
        == np.inf
    )
