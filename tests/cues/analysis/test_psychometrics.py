"""Psychometric curves, thresholds and cue weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from perceptlib import cues
from perceptlib.cues.analysis import probit
from perceptlib.errors import InputError
from perceptlib.plots.psychometrics import plot_psychometrics

FUSION = cues.Fusion(sigma_v=3, sigma_a=4, sigma_p=None, lapse=0.02)  # fused sigma 2.4, visual weight 0.64
STIMULI = np.array([-18.0, -10, -5, -2.5, 0, 2.5, 5, 10, 18])  # the extremes separate lapses from noise
TWO_INTERVAL = cues.TwoInterval(
    50 + STIMULI, standards=[(50, None), (None, 50), (47, 53), (50, 50), (53, 47)]
)
LEFT_RIGHT = cues.LeftRight(
    conditions=[
        pair for s in STIMULI for pair in [(s, None), (None, s), (s - 3, s + 3), (s, s), (s + 3, s - 3)]
    ]
)


@pytest.mark.parametrize(
    ("task", "threshold_factor", "expected_pses"),
    [(TWO_INTERVAL, 2**0.5, [49.16, 50, 50.84]), (LEFT_RIGHT, 1, [0.84, 0, -0.84])],
)
def test_fusion_observer_has_optimal_thresholds_and_weights(task, threshold_factor, expected_pses):
    result = cues.psychometrics(task, cues.simulate(FUSION, task, 1500, rng=0))
    table = result.to_frame().groupby("cues").first()
    assert list(table["threshold"][["visual", "auditory", "both"]] / threshold_factor) == pytest.approx(
        [3, 4, 2.4], rel=0.04
    )
    bimodal_row = table.loc["both"]
    assert bimodal_row["optimal_threshold"] / threshold_factor == pytest.approx(2.4, rel=0.04)
    assert [bimodal_row["weight_v"], bimodal_row["optimal_weight_v"]] == pytest.approx(
        [0.64, 0.64], abs=0.025
    )
    curves = result.curves_frame().query("cues == 'both' and report == 'visual'")
    assert list(curves["conflict"]) == [-6, 0, 6]
    assert list(curves["pse"]) == pytest.approx(expected_pses, abs=0.15)


def test_segregating_observer_has_zero_visual_weight():
    observer = cues.Segregation(sigma_v=3, sigma_a=4, sigma_p=None)
    table = cues.psychometrics(LEFT_RIGHT, cues.simulate(observer, LEFT_RIGHT, 40, rng=0)).to_frame()
    bimodal_row = table.query("cues == 'both' and report == 'auditory'").iloc[0]
    assert (
        bimodal_row["weight_v_low"] < 0 < bimodal_row["weight_v_high"] < bimodal_row["optimal_weight_v_low"]
    )
    assert bimodal_row["threshold_low"] > bimodal_row["optimal_threshold_high"]


def test_probit_draws_match_grid_posterior():
    rng = np.random.default_rng(0)
    x = STIMULI.repeat(6)
    yes_responses = 1.0 * (rng.normal(x - 1, 3) > 0)
    pse, log_threshold, lapse = np.meshgrid(
        np.linspace(-8, 8, 161), np.linspace(-3, 3, 181), np.arange(0.002, 0.3, 0.004), sparse=True
    )
    density = (
        np.exp(-((pse / 36) ** 2) / 2 - ((log_threshold - np.log(9)) / 1.5) ** 2 / 2) * (1 - lapse) ** 29
    )
    for stimulus in STIMULI:
        p = lapse / 2 + (1 - lapse) * ndtr((stimulus - pse) / np.exp(log_threshold))
        density = (
            density
            * p ** yes_responses[x == stimulus].sum()
            * (1 - p) ** (1 - yes_responses[x == stimulus]).sum()
        )
    draws = probit.sample_probit(x, 0 * x, yes_responses, rng)
    for samples, grid in [(draws.pse, pse), (np.log(draws.threshold), log_threshold)]:
        cdf = [
            (density * (grid < quantile)).sum() / density.sum()
            for quantile in np.quantile(samples, [0.025, 0.5, 0.975])
        ]
        assert cdf == pytest.approx([0.025, 0.5, 0.975], abs=0.03)


def test_interval_coverage_is_nominal():
    trials = pd.concat([cues.simulate(FUSION, TWO_INTERVAL, 8, rng=i, subject=i) for i in range(40)])
    bimodal_rows = cues.psychometrics(TWO_INTERVAL, trials).to_frame().query("cues == 'both'")
    true_values = dict.fromkeys(["threshold", "optimal_threshold"], 2.4 * 2**0.5) | {
        "weight_v": 0.64,
        "optimal_weight_v": 0.64,
        "bias": 0,
    }
    coverages = [
        ((bimodal_rows[f"{name}_low"] < true_value) & (true_value < bimodal_rows[f"{name}_high"])).mean()
        for name, true_value in true_values.items()
    ]
    assert min(coverages) > 0.8 and np.mean(coverages) < 0.99


def test_plot_supports_levels_subtasks_and_roving_conflicts():
    stimuli = np.random.default_rng(0).uniform(-10, 10, (150, 2))
    left_right_task = cues.LeftRight(
        conditions=[*stimuli, *LEFT_RIGHT.conditions], levels_v=["$low", "high"], report="auditory"
    )
    task = cues.Several(left_right_task, cues.Unity([-5, 5], levels_v=["$low", "high"]))
    result = cues.psychometrics(
        task, cues.simulate(cues.Fusion(sigma_v=(4, 1), sigma_a=4, sigma_p=None), task, 4, rng=0)
    )
    table = plot_psychometrics(result).table()
    assert list(table["level_v"][1:]) == ["$low", "high"]
    assert list(table["weight_v"][1:]) == pytest.approx([0.5, 16 / 17], abs=0.08)


def test_task_without_curves_raises_input_error():
    task = cues.Unity([0, 5])
    with pytest.raises(InputError) as error:
        cues.psychometrics(task, cues.simulate(FUSION, task, 2, rng=0))
    assert error.value.parameter == "task"
