"""Tests of the plots of one fit and of many fits."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from perceptlib import cues, published
from perceptlib.errors import InputError
from perceptlib.plots import fits as plots
from tests.cues.subjects import (
    BUTTONS,
    FAST_OPTIONS,
    TYPICAL_OBSERVER,
    fit_calibrated,
    get_group_fits,
    simulate_subject,
)

INVALID_MATHTEXT = r"$\oops$"


def render_plot_table(plot):
    """Render ``plot``, which fails on invalid mathtext, and return its table as a DataFrame."""
    plot.figure.savefig(BytesIO(), format="png", dpi=30)
    return pd.DataFrame(plot.table())


def test_button_task_defaults_to_the_distributions_view():
    fit = fit_calibrated(cues.CausalInference, BUTTONS, simulate_subject().assign(subject=INVALID_MATHTEXT))
    plot = plots.plot_fit(fit)
    cell_rows = render_plot_table(plot).query("s_v == -5 and s_a == 10 and report == 'auditory'")
    responses = fit.trials.query("s_v == -5 and s_a == 10")["r_a"]
    assert list(cell_rows["observed"]) == [(responses == button).mean() for button in BUTTONS.buttons]
    assert list(cell_rows["predicted"]) == pytest.approx(cues.predict(fit.observer, BUTTONS).auditory[9])
    assert f"R² = {fit.r_squared:.3f}" in [text.get_text() for text in plot.ax.texts]
    assert [text.get_text() for text in plot.ax.get_legend().texts][-1] == "data"


def test_pointer_task_defaults_to_the_disparity_view():
    task = cues.Pointer([-10, 0, 10], names=(INVALID_MATHTEXT, "felt"))
    fit = fit_calibrated(cues.Bresciani, task, simulate_subject(task=task), starts=1)
    row = render_plot_table(plots.plot_fit(fit)).query("report == 'felt' and disparity == -20").iloc[0]
    errors = fit.trials.query("s_v == -10 and s_a == 10")["r_a"] - 10
    assert (row["observed_mean"], row["observed_sd"]) == pytest.approx(
        (errors.mean(), errors.std(ddof=0)), abs=0.05
    )
    assert row["predicted_mean"] == pytest.approx(cues.predict(fit.observer, task).means[2, 1] - 10, abs=0.1)
    assert len(render_plot_table(plots.plot_fit(fit, "distributions"))) > 100


def test_unity_task_has_one_curve_per_reliability_level():
    task = cues.Unity([-10, 0, 10], levels_v=[INVALID_MATHTEXT, "blurred"])
    trials = simulate_subject(observer=replace(TYPICAL_OBSERVER, sigma_v=(2, 8), p_common=0.6), task=task)
    table = render_plot_table(plots.plot_fit(fit_calibrated(cues.CausalInference, task, trials, starts=1)))
    row = table.query("where == 'level_v blurred' and disparity == 0").iloc[0]
    assert row["observed"] == pytest.approx(
        trials.query("level_v == 'blurred' and s_v == s_a")["unity"].mean()
    )
    assert row["trials"] == 45


def test_more_than_six_conditions_are_pooled_in_one_panel():
    task = cues.Buttons([-5, 5], levels_v=[1, 2, 3], levels_a=[1, 2, 3])
    fit = fit_calibrated(
        cues.Fusion, task, simulate_subject(task=task, repeats=2), vary={"sigma_a": []}, starts=1
    )
    assert len(plots.plot_fit(fit).figure.axes) == 1


def test_continuous_stimuli_are_binned():
    task = cues.Pointer(conditions=np.random.default_rng(0).uniform(-10, 10, (60, 2)))
    fit = fit_calibrated(cues.Fusion, task, simulate_subject(task=task, repeats=1), starts=1)
    assert len(render_plot_table(plots.plot_fit(fit))) <= 26
    with pytest.raises(InputError, match="'disparity'") as exc_info:
        plots.plot_fit(fit, "distributions")
    assert exc_info.value.value == "distributions"


def test_published_proportions_reproduce_the_published_bias():
    fit = fit_calibrated(cues.CausalInference, BUTTONS, published.beierholm_figure2())
    assert list(render_plot_table(plots.plot_bias([fit]))["observed"]) == pytest.approx(
        [0.41, 0.37, 0.32, 0.29], abs=0.005
    )
    assert len(render_plot_table(plots.plot_fit(fit))) == 300


def test_group_plots_tabulate_every_subject_and_model():
    fits = cues.Fits(replace(fit, subject=f"{INVALID_MATHTEXT}{fit.subject}") for fit in get_group_fits())
    comparison = cues.compare(fits)
    plot = plots.plot_comparison(comparison)
    assert len(render_plot_table(plot)) == 12
    assert [bar.get_width() for bar in plot.ax.patches] == list(comparison.to_frame()["delta_log_likelihood"])
    assert len(render_plot_table(plots.plot_parameters(fits, "Bresciani"))) == 16
    bias_plot = plots.plot_bias(fits, data="simulated people")
    assert len(render_plot_table(bias_plot)) == 48
    assert "simulated people" in bias_plot.ax.get_title("left")


def test_recovery_and_confusion_plots_show_their_input_values():
    recovery = cues.recover(cues.population(TYPICAL_OBSERVER, 2, rng=0), BUTTONS, rng=0, **FAST_OPTIONS)
    assert render_plot_table(plots.plot_recovery(recovery))["true"][0] == recovery.observers[0].p_common
    plot = plots.plot_confusion(
        pd.DataFrame([[0.9, 0.1], [0.3, 0.7]], [INVALID_MATHTEXT, "b"], [INVALID_MATHTEXT, "b"])
    )
    render_plot_table(plot)
    assert [text.get_text() for text in plot.ax.texts] == ["90%", "10%", "30%", "70%"]
