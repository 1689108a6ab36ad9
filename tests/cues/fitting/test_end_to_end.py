"""Left/right, two-interval and combined tasks, and composed observers, through every use of a fit."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest

from perceptlib import cues
from perceptlib.errors import InputError
from perceptlib.plots import fits as plots
from tests.cues.subjects import simulate_subject

TRUE_OBSERVER = cues.CausalInference(p_common=0.6, sigma_v=(2, 4), sigma_a=3, sigma_p=15, lapse=0.02)
LEVELS = {"levels_v": ["sharp", "blurred"]}
LEFT_RIGHT = cues.LeftRight([-8, -4, -1, 1, 4, 8], report="auditory", **LEVELS)
UNITY = cues.Unity([-12, -4, 4, 12], **LEVELS)
TASKS = {
    "left or right": LEFT_RIGHT,
    "two intervals": cues.TwoInterval([-6, -2, 2, 6], standards=[(-2, 2), (2, -2), (0, None)], **LEVELS),
    "several": cues.Several(cues.Buttons([-8, 0, 8], report="visual", **LEVELS), LEFT_RIGHT, UNITY),
}
FIT_OPTIONS = {"fixed": {"sigma_p": 15, "lapse": 0.02}, "paper": True, "starts": 1}


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_task_supports_fit_check_plot_and_save(task):
    recovery = cues.recover([TRUE_OBSERVER], task, 20, rng=0, folds=2, progress=False, **FIT_OPTIONS)
    (fit,) = recovery.fits
    assert recovery.success_rate == 1
    assert recovery.summary()["coverage"].mean() >= 0.75
    assert fit.log_likelihood == pytest.approx(cues.log_likelihood(fit.observer, task, fit.trials), abs=0.01)
    assert fit.log_likelihood - 15 < fit.cross_validate(2) < fit.log_likelihood
    assert fit.r_squared > 0.8
    assert not fit.check().clear

    table = fit.proportions()
    assert set(table["report"]) == {name for subtask in task.parts for name in subtask.response_labels}
    assert (table["observed"] - table["predicted"]).abs().mean() < 0.07
    plots.plot_fit(fit).figure.savefig(BytesIO(), format="png", dpi=30)

    fusion_fit = cues.fit(cues.Fusion, task, fit.trials.assign(subject=1), **FIT_OPTIONS)
    loaded_fits = cues.Fits.from_json(cues.Fits([fit, fusion_fit]).to_json())
    assert loaded_fits["CausalInference", 1].task == task
    assert repr(cues.compare(loaded_fits)) == repr(cues.compare([fit, fusion_fit]))


def test_combined_tasks_need_fewer_repeats_than_one():
    repeat_counts = [
        cues.trials_needed(TRUE_OBSERVER, task, {"p_common": 0.05}, paper=True).loc["p_common", "repeats"]
        for task in (LEFT_RIGHT, cues.Several(LEFT_RIGHT, UNITY))
    ]
    assert repeat_counts[1] < repeat_counts[0] < np.inf


def test_left_right_fit_recovers_probit_parameters():
    task = cues.LeftRight(conditions=[(None, s) for s in (-8, -4, -2, -1, 1, 2, 4, 8)], report="auditory")
    trials = simulate_subject(0, replace(TRUE_OBSERVER, sigma_v=2, lapse=0, offset_a=1), task, 200)
    fit = cues.fit(cues.CausalInference, task, trials)
    assert fit.parameters == pytest.approx({"sigma_a": 3, "lapse": 0, "offset_a": 1}, abs=0.25)


def compute_linear_noise(s, slope: cues.Rate):
    """Return a noise profile that grows linearly with eccentricity."""
    return 1 + slope * np.abs(s)


SIGMAS = {"sigma_v": (2, 4), "sigma_a": 5, "sigma_p": 12}
COMPOSED_OBSERVERS = [
    cues.FixedCriterion(kappa=8, **SIGMAS),
    cues.Fusion.using(prior="peaked")(peak_weight=0.6, peak_scale=2, **SIGMAS),
    cues.CausalInference.using(noise=("heading", "constant"))(p_common=0.5, growth_v=0.1, **SIGMAS),
    cues.Segregation.using(noise=compute_linear_noise)(slope_v=0.1, slope_a=0.05, **SIGMAS),
]


@pytest.mark.parametrize("observer", COMPOSED_OBSERVERS, ids=lambda observer: observer.get_title())
def test_composed_observer_is_recovered_and_saved(observer):
    task, observers = cues.Buttons([-10, -3, 3, 10], **LEVELS), cues.population(observer, 1, 0.1, rng=0)
    recovery = cues.recover(observers, task, rng=0, paper=True, starts=1, intervals=False)
    assert recovery.success_rate == 1
    (fit,), json_text = recovery.fits, recovery.fits.to_json()
    custom_classes = [type(observer)] if "compute_linear_noise" in observer.get_title() else []
    assert cues.Fits.from_json(json_text, custom_classes)[observer.get_title(), 1].observer == fit.observer
    if custom_classes:
        with pytest.raises(InputError) as error:
            cues.Fits.from_json(json_text)
        assert error.value.parameter == "observers"


def test_weber_fraction_bounds_are_scaled_by_stimulus():
    task, observer_class = cues.Buttons([200, 300, 400, 500, 600]), cues.Fusion.using(noise="weber")
    trials = simulate_subject(0, observer_class(sigma_v=0.2, sigma_a=0.1, sigma_p=300, mu_p=400), task)
    fit = cues.fit(observer_class, task, trials, fixed={"sigma_p": 300, "mu_p": 400}, paper=True, starts=1)
    assert fit.parameters == pytest.approx({"sigma_v": 0.2, "sigma_a": 0.1}, rel=0.15)
