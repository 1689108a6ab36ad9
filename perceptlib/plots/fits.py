"""Plots of fits: one fit against its data; and comparison, bias, estimates and recovery over many fits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import cycle, product
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from perceptlib import cues
from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.analysis.comparison import CRITERION_TITLES
from perceptlib.cues.fitting.parameter_space import format_level
from perceptlib.cues.fitting.proportions import coarsen_values
from perceptlib.plots import style
from perceptlib.plots.cue_responses import ResponseGrid, format_cue_label
from perceptlib.plots.style import BLUE, DARK_GRAY, GRAY, Plot, create_panels, escape_mathtext
from perceptlib.published import ResponseProportions

#: An upper bound on the width of one character of a tick label, in inches.
CHARACTER_WIDTH = 0.075
_MAX_GRID_STIMULI, _MAX_CONDITION_PANELS, _MAX_LABELED_SUBJECTS = 10, 6, 30
_MAX_DISTINCT_VALUES, _BIN_COUNT = 25, 13
# The columns of ``Fit.proportions``. Any others, such as reliability levels, define conditions.
_STIMULI, _STANDARDS, _PROPORTIONS = ["s_v", "s_a"], ["standard_v", "standard_a"], ["observed", "predicted"]
_FIXED_COLUMNS = [*_STIMULI, *_STANDARDS, *_PROPORTIONS, "report", "response", "trials"]
_AXIS_NOTE = "dots: data, lines: fit"


def plot_fit(fit: cues.Fit, view: str | None = None) -> Plot:
    """Plot the data of a fit as dots, and its predictions as lines.

    There are separate panels or curves for up to six conditions, such as reliability levels; more are pooled.

    Parameters
    ----------
    fit : Fit
        The result of ``cues.fit``.
    view : {"distributions", "disparity"}, optional
        "distributions" draws the responses to each pair of stimuli, as in Figure 2 of Beierholm et al.
        (2007). It needs a single task whose responses are positions, with at most 10 positions of each
        stimulus, and is the default for such a task with buttons. "disparity" suits every task: it draws
        the response error, or the proportion of each choice.

    Returns
    -------
    Plot
        The first panel. Its ``save`` and ``table`` cover the whole figure.

    Raises
    ------
    InputError
        If ``view`` is unknown or does not suit the design.
    """
    first_task, *other_tasks = fit.task.parts
    has_few_stimuli = fit.trials[_STIMULI].nunique().max() <= _MAX_GRID_STIMULI
    supports_grid = first_task.metric and not other_tasks and has_few_stimuli
    views = ["distributions", "disparity"] if supports_grid else ["disparity"]
    default_view = "disparity" if first_task.continuous else views[0]
    if validate_choice("For this design, view", view or default_view, views) == "distributions":
        return _plot_distributions(fit, first_task)
    panel_data = list(_iterate_panel_data(fit))
    column_count = 2 if len(first_task.response_columns) == 2 or len(panel_data) == 4 else 3
    panels = create_panels(len(panel_data), column_count, (4.4 if len(panel_data) > 1 else 5.4, 3.2))
    tables = []
    for panel, (task, cue, condition, rows) in zip(panels, panel_data, strict=True):
        title, report = _format_title(fit, condition), rows["report"].iloc[0]
        if cue is None:
            tables.append(_draw_unity(panel, title, task, rows).assign(report=report))
        else:
            draw_panel = _draw_errors if task.metric else _draw_choices
            tables.append(draw_panel(panel, title, task, cue, rows).assign(report=report, where=condition))
    return panels[0].set_table(pd.concat(tables))


def plot_comparison(comparison: cues.Comparison, criterion: str = "log_likelihood") -> Plot:
    """Plot each model's difference from the reference model, best model first.

    Each subject is a dot. A bar shows the mean, with its standard error.

    Parameters
    ----------
    comparison : Comparison
        The result of ``cues.compare``.
    criterion : str, optional
        The criterion, as for ``comparison.differences``: for example "log_likelihood", "aic" or "bic".

    Returns
    -------
    Plot
        The figure. Its ``table`` has one row for each subject and model.
    """
    table, is_lower_better = comparison.differences(criterion), criterion in ("aic", "bic")
    table = table[table.mean().sort_values(ascending=is_lower_better).index]
    rows, margin = np.arange(table.shape[1]), _compute_label_margin(table.columns)
    (plot,) = create_panels(1, 1, (3.9 + margin, 1.1 + 0.36 * len(rows)), (margin, 0.66, 0.15, 0.3))
    plot.ax.barh(rows, table.mean(), 0.7, xerr=table.sem().fillna(0), fc=BLUE, alpha=0.35, ecolor=DARK_GRAY)
    direction = "lower" if is_lower_better else "higher"
    x_label = f"Difference in {CRITERION_TITLES[criterion]} ({direction} is better)"
    if len(table) > 1:
        offsets = np.linspace(-0.25, 0.25, len(table))[:, None]
        plot.ax.plot(table.to_numpy().ravel(), (rows + offsets).ravel(), "o", color=BLUE, ms=2.5)
        x_label += "\nA dot is a subject; a bar is the mean ± s.e.m."
    plot.ax.axvline(0, color=GRAY, lw=1)
    plot.ax.set_yticks(rows, _abbreviate_labels(table.columns))
    plot.ax.invert_yaxis()
    plot.ax.use_sticky_edges = False
    plot.set_labels(f"Against {comparison.reference}", x_label)
    return plot.set_table(table.melt(ignore_index=False, value_name=f"delta_{criterion}").reset_index())


def plot_bias(fits: Iterable[cues.Fit], cue: int = 1, data: str = "data") -> Plot:
    """Plot relative bias against disparity, as in Figure 3 of Beierholm et al. (2007).

    The data are drawn as the mean over subjects with its standard error, and each model as the mean of
    its fits' predictions.

    Parameters
    ----------
    fits : Fits, Fit or iterable of Fit
        Fits of one or more models to a task whose responses are positions.
    cue : {0, 1}, optional
        The index of the reported cue: 0 is visual and 1 is auditory.
    data : str, optional
        The label of the data, such as "simulated people".

    Returns
    -------
    Plot
        The figure. Its ``table`` is that of ``cues.bias_table``.
    """
    if not isinstance(fits, cues.Fits):
        fits = cues.Fits([fits] if isinstance(fits, cues.Fit) else fits)
    table, task = cues.bias_table(fits, cue), next(iter(fits)).task
    right_margin = _compute_label_margin(fits.models) + 0.3
    (plot,) = create_panels(1, 1, (3.7 + right_margin, 3.0), (0.6, 0.5, right_margin, 0.3))
    model_groups = [table[table["model"] == model].groupby("disparity") for model in fits.models]
    mean, sem = 100 * model_groups[0]["observed"].mean(), 100 * model_groups[0]["observed"].sem()
    plot.ax.errorbar(mean.index, mean, sem, fmt="o-", color=DARK_GRAY, zorder=3, label=escape_mathtext(data))
    labels = _abbreviate_labels(fits.models)
    for group, label, color, marker in zip(model_groups, labels, cycle(style.PALETTE), cycle("sD^v<>PX")):
        plot.ax.plot(100 * group["predicted"].mean(), "--", marker=marker, ms=4, color=color, label=label)
    if len(mean) <= 8:
        plot.ax.set_xticks(mean.index)
    title = f"{task.names[cue].capitalize()} bias"
    plot.set_labels(f"{title}: {data} and fits", style.append_unit("Disparity", task.unit), f"{title} (%)")
    plot.add_legend(loc="upper left", bbox_to_anchor=(1, 1))
    return plot.set_table(table)


def plot_parameters(fits: cues.Fits, model: str | None = None) -> Plot:
    """Plot each subject's estimates under one model, with one panel for each parameter.

    Intervals are drawn if they have been computed. A cross marks an estimate whose status is not "fitted".

    Parameters
    ----------
    fits : Fits
        The result of ``cues.fit_many``.
    model : str, optional
        The name of the model. The default is the first of ``fits.models``.

    Returns
    -------
    Plot
        The first panel. Its ``save`` and ``table`` cover the whole figure.
    """
    fits = fits.of(model or fits.models[0])
    table, subjects = fits.to_frame().dropna(subset="parameter"), fits.subjects
    parameter_groups = table.groupby("parameter", sort=False)
    labels = _abbreviate_labels(subjects) if len(subjects) <= _MAX_LABELED_SUBJECTS else []
    margin, height = _compute_label_margin(labels), 1.0 + 0.16 * min(len(subjects), _MAX_LABELED_SUBJECTS)
    panels = create_panels(parameter_groups.ngroups, 3, (1.9 + margin, height), (margin, 0.5, 0.15, 0.3))
    for panel, (parameter, rows) in zip(panels, parameter_groups, strict=True):
        _draw_estimates(panel.ax, rows, list(map(subjects.index, rows["subject"])), "x")
        panel.ax.set_yticks(range(len(labels)), labels)
        panel.ax.set_ylim(len(subjects) - 0.4, -0.6)
        x_label = "" if (rows["status"] == "fitted").all() else "× at a bound, or poorly known"
        panel.set_labels(str(parameter), x_label)
    return panels[0].set_table(table)


def plot_recovery(recovery: cues.Recovery) -> Plot:
    """Plot the estimates for simulated subjects against the true values, with one panel for each parameter.

    Parameters
    ----------
    recovery : Recovery
        The result of ``cues.recover``.

    Returns
    -------
    Plot
        The first panel. Its ``save`` and ``table`` cover the whole figure.
    """
    table = recovery.to_frame()
    parameter_groups = table.groupby("parameter", sort=False)
    panels = create_panels(parameter_groups.ngroups, 3, (2.6, 2.5))
    for panel, (parameter, rows) in zip(panels, parameter_groups, strict=True):
        _draw_estimates(panel.ax, rows, rows["true"], "y")
        true_values = np.sort(rows["true"])
        panel.ax.plot(true_values, true_values, color=GRAY, lw=1, zorder=0)
        if panel.ax.get_yscale() == "log" and true_values[0] > 0:
            panel.ax.set_xscale("log")
            panel.ax.xaxis.set_major_formatter("{x:g}")
            panel.ax.tick_params(which="minor", labelbottom=False)
        panel.set_labels(str(parameter), "Simulated value", "Estimate")
    return panels[0].set_table(table)


def plot_confusion(table: pd.DataFrame) -> Plot:
    """Plot a model-recovery confusion matrix.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of ``cues.confusion``: for each simulated model (row), the fraction of subjects for
        whom each fitted model (column) is best.

    Returns
    -------
    Plot
        The figure.
    """
    margin, side = _compute_label_margin(table.index) + 0.25, max(0.55 * len(table), 1.8)
    bottom = 0.6 * margin + 0.3
    (plot,) = create_panels(1, 1, (margin + side + 0.2, bottom + side + 0.3), (margin, bottom, 0.2, 0.3))
    plot.ax.imshow(table, cmap="Blues", vmin=0, vmax=1)
    for (row, column), fraction in np.ndenumerate(table):
        color = "white" if fraction > 0.6 else DARK_GRAY
        plot.ax.text(column, row, f"{fraction:.0%}", ha="center", va="center", size=9, color=color)
    plot.ax.set_yticks(range(len(table)), _abbreviate_labels(table.index))
    plot.ax.set_xticks(range(len(table)), _abbreviate_labels(table.columns), rotation=35, ha="right")
    plot.set_labels("Which model wins?", "Best model", "Simulated model")
    return plot.set_table(table.reset_index())


def _iterate_panel_data(fit: cues.Fit) -> Iterator[tuple[cues.Task, int | None, str, pd.DataFrame]]:
    """Yield the task, reported cue (None for a unity judgement), condition label and rows of each panel."""
    table = fit.proportions(bins=100).fillna({"trials": 1})
    # If several tasks have a report of the same name, its rows are drawn once, for the last of them.
    task_by_report = {name: task for task in fit.task.parts for name in task.response_labels}
    for task in fit.task.parts:
        task_rows = table[[task_by_report[name] is task for name in table["report"]]]
        if not task.reported and len(task_rows):
            yield task, None, "", task_rows
        for condition, condition_rows in _split_by_condition(task_rows).items():
            for cue, name in zip(task.reported, task.response_labels, strict=False):
                if len(rows := condition_rows[condition_rows["report"] == name]):
                    yield task, cue, condition, rows


def _plot_distributions(fit: cues.Fit, task: cues.Task) -> Plot:
    """Draw a ``ResponseGrid`` for each condition of ``fit``, whose only task is ``task``."""
    table = fit.proportions()
    rows_by_condition = _split_by_condition(table)
    panels = create_panels(len(rows_by_condition), 2, ResponseGrid.size, (0.72, *ResponseGrid.margins[1:]))
    buttons = responses = np.unique(table["response"])
    if task.continuous:  # keep the occupied bins and one more on each side, with rounded centres
        first_index, last_index = np.flatnonzero(table.groupby("response")["observed"].any())[[0, -1]]
        responses = responses[max(first_index - 1, 0) : last_index + 2]
        buttons = responses.round(1 - int(np.floor(np.log10(np.diff(responses).min()))))
    task_options = {name: getattr(task, name) for name in ("names", "unit", "report")}
    for panel, (condition, rows) in zip(panels, rows_by_condition.items(), strict=True):
        pivot = _pool_proportions(rows, [*_STIMULI, "report", "response"]).unstack(["report", "response"])
        stacked_values = pivot.T.reindex(list(product(_PROPORTIONS, task.names, responses))).to_numpy()
        # Each has shape (cue, stimulus pair, response).
        observed_values, predicted_values = stacked_values.reshape(2, 2, len(responses), -1).swapaxes(2, 3)
        grid_task = cues.Buttons(conditions=list(pivot.index), buttons=list(buttons), **task_options)
        proportions = ResponseProportions(grid_task.stimuli, *observed_values)
        grid = ResponseGrid(grid_task, proportions, _format_title(fit, condition), panel.ax, dots="data")
        grid.update(cues.Prediction(fit.observers[0][1], grid_task, *predicted_values))
    return style.TablePlot(panels[0].ax).set_table(table)


def _draw_errors(panel: Plot, title: str, task: cues.Task, cue: int, rows: pd.DataFrame) -> pd.DataFrame:
    """Draw the mean and SD of report − stimulus against disparity, and return them."""
    stimuli = rows[_STIMULI[cue]]
    errors, disparities = rows["response"] - stimuli, _bin_values(rows[_STIMULI[1 - cue]] - stimuli)
    unimodal_x = 1.3 * (np.nan_to_num(disparities.abs().max()) or 1.0)
    x = disparities.fillna(unimodal_x).rename("disparity")
    weights = rows[_PROPORTIONS].mul(rows["trials"], axis=0)
    moment_0, moment_1, moment_2 = (weights.mul(errors**k, axis=0).groupby(x).sum() for k in range(3))
    mean = moment_1 / moment_0
    sd = (moment_2 / moment_0 - mean**2).clip(0) ** 0.5
    summary = mean.add_suffix("_mean").join(sd.add_suffix("_sd")).sort_index(axis=1).reset_index()
    _draw_error_summary(panel.ax, summary, unimodal_x, style.CUE_COLORS[cue])
    x_label = format_cue_label(task, 1 - cue, f"− {task.names[cue]} stimulus")
    panel.set_labels(title, x_label, format_cue_label(task, cue, "report − stimulus"))
    panel.add_legend(loc="upper left", ncols=2)
    return summary.replace({"disparity": {unimodal_x: np.nan}})


def _draw_error_summary(ax: Axes, summary: pd.DataFrame, unimodal_x: float, color: str) -> None:
    """Draw the data as error bars and the fit as bands, with unimodal trials at ``unimodal_x``."""
    x, observed_mean, observed_sd, predicted_mean, predicted_sd = summary.to_numpy().T
    bimodal_mask = x != unimodal_x
    ax.axhline(0, color=style.LIGHT_GRAY, lw=1, zorder=0)
    for mask, label in ((bimodal_mask, "fit, mean ± SD"), (~bimodal_mask, None)):
        if mask.any():
            half_width = 0.05 * unimodal_x if mask.sum() == 1 else 0  # a single point needs a visible band
            band_x = np.add.outer(x[mask], [-half_width, half_width]).ravel()
            mean, sd = predicted_mean[mask].repeat(2), predicted_sd[mask].repeat(2)
            ax.fill_between(band_x, mean - sd, mean + sd, color=color, alpha=0.18, lw=0)
            ax.plot(band_x, mean, color=color, label=label)
    ax.errorbar(x, observed_mean, observed_sd, fmt="o", color=color, ms=4, lw=1, label="data, mean ± SD")
    ax.margins(y=0.2)
    if not bimodal_mask.all():
        ax.locator_params("x", nbins=9 if len(ax.figure.axes) == 1 else 8)  # panels of a grid are narrower
        ticks = [tick for tick in ax.get_xticks() if abs(tick) <= unimodal_x / 1.25 and bimodal_mask.any()]
        ax.set_xticks([*ticks, unimodal_x], [*map(style.format_signed, ticks), "alone"])


def _draw_unity(panel: Plot, title: str, task: cues.Task, rows: pd.DataFrame) -> pd.DataFrame:
    """Draw the proportion of common-source reports against disparity for each condition, and return it."""
    disparities = (rows["s_a"] - rows["s_v"]).rename("disparity")
    table = _draw_proportions(panel.ax, _split_by_condition(rows), disparities)
    x_label = format_cue_label(task, 1, f"− {task.names[0]} stimulus")
    panel.set_labels(title, f"{x_label}; {_AXIS_NOTE}", "Proportion “same”")
    panel.add_legend(loc="best")
    return table.rename(columns={"curve": "where"})


def _draw_choices(panel: Plot, title: str, task: cues.Task, cue: int, rows: pd.DataFrame) -> pd.DataFrame:
    """Draw a psychometric function for each sign of the conflict between the cues, and return its points."""
    has_standard = len(task.stimulus_columns) > 2
    stimuli = rows[_STIMULI] - (rows[_STANDARDS].to_numpy() if has_standard else 0)
    target_stimulus, other_name = stimuli.iloc[:, cue], task.names[1 - cue]
    conflict = (stimuli.iloc[:, 1 - cue] - target_stimulus).round(9)
    rows_by_curve = {
        "alone": rows[conflict.isna()],
        f"{other_name} lower": rows[conflict < 0],
        "no conflict": rows[conflict == 0],
        f"{other_name} higher": rows[conflict > 0],
    }
    table = _draw_proportions(panel.ax, rows_by_curve, target_stimulus.rename("stimulus"))
    quantity, response = ("test − standard", "above") if has_standard else ("stimulus", "right")
    x_label = format_cue_label(task, cue, quantity)
    panel.set_labels(title, f"{x_label}; {_AXIS_NOTE}", f"Proportion “{response}”")
    panel.add_legend(loc="upper left")
    return table


def _draw_proportions(ax: Axes, curves: dict[str, pd.DataFrame], x: pd.Series) -> pd.DataFrame:
    """Draw observed proportions ± binomial standard errors, and predicted ones, against ``x``."""
    tables, x = [], _bin_values(x)
    for (name, rows), color, marker in zip(curves.items(), style.PALETTE, "osD^v<", strict=False):
        if len(rows):
            points, label = _pool_proportions(rows, x), escape_mathtext(name or "data")
            sem = np.sqrt(points["observed"] * (1 - points["observed"]) / points["trials"])
            ax.errorbar(points.index, points["observed"], sem, fmt=marker, c=color, ms=4, lw=1, label=label)
            ax.plot(points.index, points["predicted"], color=color)
            tables.append(points.reset_index().assign(curve=name))
    ax.set_ylim(-0.03, 1.05)
    return pd.concat(tables)


def _split_by_condition(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of each condition by label, or all rows under "" if there are too many conditions."""
    table = table.copy()
    for stimulus, level in (("s_v", "level_v"), ("s_a", "level_a")):
        absent_mask = table[stimulus].isna()
        if level in table and 0 < absent_mask.sum() < len(table):  # an absent cue joins the first level
            table.loc[absent_mask, level] = table.loc[~absent_mask, level].iloc[0]
    columns = [name for name in table if name not in _FIXED_COLUMNS and table[name].nunique(False) > 1]
    if not columns or len(table[columns].drop_duplicates()) > _MAX_CONDITION_PANELS:
        return {"": table}
    return {
        ", ".join(f"{column} {format_level(value)}" for column, value in zip(columns, key, strict=True)): rows
        for key, rows in table.groupby(columns, dropna=False, sort=False)
    }


def _pool_proportions(table: pd.DataFrame, keys: list[str] | pd.Series) -> pd.DataFrame:
    """Return the trial-weighted mean proportions, and the trial count, of the rows that share ``keys``."""
    trial_counts = table["trials"].fillna(1)
    counts = table.assign(trials=trial_counts, **table[_PROPORTIONS].mul(trial_counts, axis=0))
    sums = counts.groupby(keys, dropna=False)[[*_PROPORTIONS, "trials"]].sum()
    return sums.div(sums["trials"], axis=0).assign(trials=sums["trials"])


def _bin_values(values: pd.Series) -> pd.Series:
    """Replace each value by the mean of its bin, if more than ``_MAX_DISTINCT_VALUES`` are distinct."""
    needs_bins = values.round(9).nunique() > _MAX_DISTINCT_VALUES
    return coarsen_values(values, _BIN_COUNT if needs_bins else _MAX_DISTINCT_VALUES)


def _format_title(fit: cues.Fit, condition: str) -> str:
    """Join the model's name, the subject and the label ``condition``, omitting any that is absent."""
    subject = "" if fit.subject is None else f"subject {fit.subject}"
    return ", ".join(filter(None, [fit.name, subject, condition]))


def _draw_estimates(ax: Axes, rows: pd.DataFrame, positions: ArrayLike, axis: Literal["x", "y"]) -> None:
    """Draw estimates and intervals along ``axis``, whose limits ignore the intervals of unreliable rows."""
    fitted_mask, estimates = (rows["status"] == "fitted").to_numpy(), rows["estimate"].to_numpy()
    if "low" in rows:
        draw_lines = ax.hlines if axis == "x" else ax.vlines
        draw_lines(positions, rows["low"], rows["high"], color=style.LIGHT_GRAY, lw=1.5, zorder=1)
    points = np.array([estimates, positions] if axis == "x" else [positions, estimates])
    ax.plot(*points[:, fitted_mask], "o", color=BLUE, ms=4)
    ax.plot(*points[:, ~fitted_mask], "x", color=style.VERMILION, ms=4)
    axis_values = np.append(rows.filter(["low", "high"])[fitted_mask], estimates)
    low, high = np.nanmin(axis_values), np.nanmax(axis_values)
    if low > 0 and high > max(30 * low, 1):
        ax.set(**{f"{axis}scale": "log", f"{axis}lim": (low / 1.3, high * 1.3)})
        (ax.xaxis if axis == "x" else ax.yaxis).set_major_formatter("{x:g}")
    elif high > low:
        ax.set(**{f"{axis}lim": (low - 0.06 * (high - low), high + 0.06 * (high - low))})


def _abbreviate_labels(names: Iterable[object]) -> list[str]:
    """Return ``names`` as tick labels of at most 32 characters, with an ellipsis in the middle."""
    labels = (name if len(name) <= 32 else f"{name[:15]}…{name[-16:]}" for name in map(str, names))
    return list(map(escape_mathtext, labels))


def _compute_label_margin(names: Iterable[object]) -> float:
    """Return the margin, in inches, that the abbreviated ``names`` need as tick labels."""
    return 0.25 + CHARACTER_WIDTH * max(map(len, _abbreviate_labels(names)), default=0)
