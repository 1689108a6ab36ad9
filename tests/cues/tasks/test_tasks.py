"""Task construction, and the tables that ``predict`` and ``simulate`` return."""

import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from perceptlib import cues, published
from perceptlib.errors import InputError
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS

BUTTONS = cues.Buttons(POSITIONS)
FLASH_COUNT_TASK = cues.Buttons(
    conditions=[(1, 2), (2, None), (3, 1)],
    buttons=range(5),
    report="visual",
    names=("flashes", "beeps"),
    unit="",
)
UNITY_WITH_LEVELS = cues.Unity([-10, 0, 10], levels_v=("high", "low"), names=("visual", "vestibular"))


def test_default_conditions_are_those_of_the_paper():
    prediction = cues.predict(PAPER, BUTTONS)
    assert_array_equal(prediction.conditions, published.beierholm_figure2().conditions)
    assert_array_equal(
        np.isnan([prediction.visual[:, 0], prediction.auditory[:, 0]]), np.isnan(BUTTONS.stimuli.T)
    )
    assert prediction.joint.shape == (35, 5, 5)


@pytest.mark.parametrize(
    ("invalid_call", "parameter"),
    [
        (lambda: cues.Buttons([]), "positions"),
        (lambda: cues.Buttons(5), "positions"),
        (lambda: cues.Buttons([1]), "buttons"),
        (lambda: cues.Buttons([1, 2, 2]), "positions"),
        (lambda: cues.Buttons([1, np.nan]), "One of the positions"),
        (lambda: cues.Buttons([1, 2], report="sound"), "report"),
        (lambda: cues.Buttons([1, 2], names=("one",)), "names"),
        (lambda: cues.Buttons([1, 2], conditions=[(None, np.nan)]), "A condition"),
        (lambda: cues.Buttons([1, 2], conditions=[(1, 2, 3)]), "A condition"),
        (lambda: cues.Buttons(range(1000)), "conditions"),
        (lambda: cues.Unity(conditions=[(1, None)]), "A condition"),
        (lambda: cues.Unity(conditions=[(1, 2, "dim", None)], levels_v=["low"]), "level_v"),
        (lambda: cues.Pointer([1, 2], limits=(5, 0)), "limits"),
        (lambda: cues.predict(replace(PAPER, sigma_v=(1, 2, 3)), UNITY_WITH_LEVELS), "sigma_v"),
        (lambda: cues.predict(PAPER, cues.Pointer(range(20), points=2000)).joint, "task"),
        (lambda: cues.predict(replace(PAPER, sigma_v=1e-20), BUTTONS), "sigma_v"),
        (lambda: cues.simulate(PAPER, BUTTONS, repeats=0), "repeats"),
    ],
)
def test_invalid_arguments_raise_with_the_parameter(invalid_call, parameter):
    with pytest.raises(InputError) as exc_info:
        invalid_call()
    assert exc_info.value.parameter == parameter
    assert exc_info.value.message.hints


def test_swapped_arguments_raise():
    with pytest.raises(TypeError, match="observer is Buttons"):
        cues.predict(BUTTONS, PAPER)


@pytest.mark.parametrize(
    "task",
    [BUTTONS, FLASH_COUNT_TASK, UNITY_WITH_LEVELS, cues.Pointer(np.arange(3), limits=(-4, 9))],
    ids=repr,
)
def test_repr_and_asdict_rebuild_the_task(task):
    assert eval(repr(task), vars(cues).copy()) == task == type(task)(**asdict(task))


@pytest.mark.parametrize("name", ["averaging", "matching", "grid"])
def test_any_list_of_conditions_gives_the_same_rows(name):
    rows = [33, 9, 2, 27, 9, 20]
    full_prediction = cues.predict(OBSERVERS[name], BUTTONS)
    subset_prediction = cues.predict(
        OBSERVERS[name], replace(BUTTONS, conditions=pd.DataFrame(BUTTONS.stimuli[rows]))
    )
    for attribute in ("visual", "auditory", "joint"):
        assert_allclose(
            getattr(subset_prediction, attribute),
            getattr(full_prediction, attribute)[rows],
            rtol=0,
            atol=1e-6,
        )


def test_each_level_uses_its_own_sigma():
    task = cues.Buttons([-5, 5], levels_v=("high", "low"), levels_a=(1, 2, 3))
    observer = replace(PAPER, sigma_v=(1, 4), sigma_a=(3, 6, 9))
    prediction = cues.predict(observer, task)
    assert len(prediction.conditions) == 4 * 6 + 2 * 2 + 2 * 3
    for row, (level_v, level_a) in enumerate(task.levels):
        single_level_observer = replace(
            PAPER, sigma_v=observer.sigma_v[level_v], sigma_a=observer.sigma_a[level_a]
        )
        expected = cues.predict(single_level_observer, cues.Buttons([-5, 5], conditions=task.stimuli[[row]]))
        assert_allclose(prediction.joint[row], expected.joint[0], atol=1e-7)
        assert_allclose(prediction.means[row], expected.means[0], atol=1e-7)


def test_single_report_and_renamed_cues():
    prediction = cues.predict(
        cues.CausalInference(p_common=0.6, sigma_v=0.6, sigma_a=0.2, sigma_p=2, mu_p=2), FLASH_COUNT_TASK
    )
    assert np.isnan(prediction.auditory).all() and np.isnan(prediction.joint).all()
    assert prediction.visual[0].argmax() == 2  # one flash with two beeps is seen as two
    frame = prediction.to_frame()
    assert list(frame) == ["s_v", "s_a", "report", "response", "probability"]
    assert set(frame.report) == {"flashes"} and frame.probability.sum() == pytest.approx(3)


def test_html_representation_escapes_cue_names():
    task = cues.Buttons([0, 1], names=("<b>seen</b>", "heard"))
    results = [
        cues.predict(PAPER, task),
        cues.predict(PAPER, UNITY_WITH_LEVELS),
        cues.predict(PAPER, cues.Pointer([0, 5])),
    ]
    for result in [*results, cues.infer(PAPER, 0, 1), cues.posterior_and_responses(PAPER, 0, 1)]:
        html = result._repr_html_()
        assert "<table" in html and "p_common=0.28" in html and "<b>" not in html


def test_bias_of_fusion_is_the_weight_of_vision():
    prediction = cues.predict(cues.Fusion(sigma_v=3, sigma_a=4), cues.Pointer(POSITIONS))
    assert_allclose(prediction.bias(), [[5, 10, 15, 20], [0.64] * 4], atol=1e-5)
    assert_allclose(prediction.bias(cue=0)[1], 0.36, atol=1e-5)


def test_bias_of_the_published_data():
    published_data = published.beierholm_figure2()
    _, bias = cues.relative_bias(published_data.conditions, published_data.auditory @ POSITIONS)
    assert_allclose(bias, [0.41, 0.37, 0.32, 0.29], atol=0.006)


def test_disparities_equal_up_to_rounding_are_pooled():
    assert len(cues.relative_bias([(0.1, 0.2), (0.2, 0.3)], [0.15, 0.25])[0]) == 1


def test_simulate_returns_a_seeded_trial_table():
    trials = cues.simulate(PAPER, BUTTONS, repeats=15, rng=0)
    assert list(trials) == ["subject", "s_v", "s_a", "r_v", "r_a"] and len(trials) == 525
    assert_array_equal(trials[["r_v", "r_a"]].isna(), trials[["s_v", "s_a"]].isna())
    assert trials.equals(cues.simulate(PAPER, BUTTONS, repeats=15, rng=0))
    assert not trials.equals(cues.simulate(PAPER, BUTTONS, repeats=15, rng=1))
    assert cues.simulate(PAPER, FLASH_COUNT_TASK, rng=0).r_a.isna().all()


@pytest.mark.parametrize("name", OBSERVERS)
def test_simulated_frequencies_match_predictions(name):
    observer, repeats = replace(OBSERVERS[name], lapse=0.1, sigma_motor=1.0), 20_000
    task = cues.Buttons(conditions=[(-5, 5), (None, 3)], buttons=POSITIONS)
    prediction, trials = cues.predict(observer, task), cues.simulate(observer, task, repeats, rng=0)
    bin_edges = np.arange(-12.5, 13, 5)
    joint_counts = np.histogram2d(trials.r_v[:repeats], trials.r_a[:repeats], [bin_edges, bin_edges])[0]
    assert_allclose(joint_counts / repeats, prediction.joint[0], atol=0.014)
    assert_allclose(
        np.histogram(trials.r_a[repeats:], bin_edges)[0] / repeats, prediction.auditory[1], atol=0.014
    )
    observer = replace(observer, sigma_v=(1, 6))
    unity_rates = (
        cues.simulate(observer, UNITY_WITH_LEVELS, repeats, rng=0)
        .groupby(["s_v", "s_a", "level_v"])
        .unity.mean()
    )
    assert_allclose(unity_rates, cues.predict(observer, UNITY_WITH_LEVELS).same, atol=0.015)


def test_predict_does_not_import_pandas():
    script = (
        "import sys; from perceptlib import cues;"
        "cues.predict(cues.Fusion(sigma_v=1, sigma_a=2), cues.Buttons([0, 1])).bias();"
        "assert not {'pandas', 'scipy.stats', 'scipy.optimize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
