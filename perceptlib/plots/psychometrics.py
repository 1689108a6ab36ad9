"""A plot of one subject's psychometric functions, thresholds and cue weights, against optimal fusion."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.analysis.psychometrics import BOTH_CUES, Curve, Psychometrics
from perceptlib.plots import style
from perceptlib.plots.cue_responses import get_curve_color
from perceptlib.plots.style import Plot, append_unit, escape_mathtext

_MAX_CURVE_PANELS, _MAX_CONFLICTS, _MAX_POINTS = 6, 5, 15
_LINE_STYLES = ("-", "--", ":", "-.")


def plot_psychometrics(result: Psychometrics, subject: Hashable = None) -> Plot:
    """Plot one subject's psychometric functions, thresholds and cue weights.

    One panel has the curves of the single cues, and one for each reliability level has those of both
    cues, at up to five conflicts. The last panels compare the thresholds and weights with those that
    optimal fusion predicts from the single cues.

    Parameters
    ----------
    result : Psychometrics
        The result of ``cues.psychometrics``.
    subject : hashable, optional
        The subject. The default is the first.

    Returns
    -------
    Plot
        The first panel. Its ``save`` and ``table`` cover the whole figure.

    Raises
    ------
    InputError
        If ``subject`` is not one of the result's subjects.
    """
    table = result.to_frame()
    if "subject" in table:
        subjects = table["subject"].unique()
        subject = subjects[0] if subject is None else validate_choice("subject", subject, subjects)
        table = table[table["subject"] == subject]
    curves_by_title: dict[str, list[Curve]] = {}
    for curve in result.curves:
        if curve.condition["subject"] == subject:
            is_bimodal = curve.condition["cues"] == BOTH_CUES
            title = _format_condition(curve.condition, result) if is_bimodal else "Each cue alone"
            curves_by_title.setdefault(title.capitalize(), []).append(curve)
    titles, weight_rows = list(curves_by_title)[:_MAX_CURVE_PANELS], table.dropna(subset="weight_v")
    panel_count = len(titles) + (2 if len(weight_rows) else 1)
    panels = style.create_panels(panel_count, 2 if panel_count == 4 else 3, (3.3, 2.7), (0.6, 0.62, 0.1, 0.3))
    for panel, title in zip(panels, titles, strict=False):
        _draw_curves(panel, title, curves_by_title[title], result)
    _draw_estimates(panels[len(titles)], table, "threshold", result)
    panels[len(titles)].set_labels("Thresholds", y=append_unit("threshold", result.task.unit))
    if len(weight_rows):
        _draw_estimates(panels[-1], weight_rows, "weight_v", result)
        panels[-1].set_labels("Cue weights", y=f"{result.task.names[0]} weight")
    return panels[0].set_table(table)


def _format_condition(condition: Mapping[Any, object], result: Psychometrics, separator: str = ", ") -> str:
    """Join the cues, the reliability levels and, if bimodal curves differ in it, the reported cue."""
    label_parts = [str(condition["cues"])]
    for level in (condition.get("level_v"), condition.get("level_a")):
        if level is not None and level == level:  # NaN is the level of an absent cue
            label_parts.append(f"level {level:g}" if isinstance(level, float | int) else str(level))
    reports = {curve.condition["report"] for curve in result.curves if curve.condition["cues"] == BOTH_CUES}
    if condition["cues"] == BOTH_CUES and len(reports) > 1:
        label_parts.append(f"{condition['report']} report")
    return separator.join(label_parts)


def _draw_curves(panel: Plot, title: str, curves: list[Curve], result: Psychometrics) -> None:
    """Draw ``curves``, all unimodal or all bimodal, each with its data pooled into ``_MAX_POINTS`` bins."""
    ax, task, is_bimodal = panel.ax, result.task, curves[0].condition["cues"] == BOTH_CUES
    if is_bimodal and len(curves) > _MAX_CONFLICTS:
        curves = [curves[round(index)] for index in np.linspace(0, len(curves) - 1, _MAX_CONFLICTS)]
    grid = np.linspace(min(curve.x[0] for curve in curves), max(curve.x[-1] for curve in curves), 80)
    ax.hlines(0.5, grid[0], grid[-1], color=style.LIGHT_GRAY, lw=1)
    cue_names = [curve.condition["cues"] for curve in curves]
    for index, curve in enumerate(curves):
        if is_bimodal:
            color, line_style = get_curve_color(index, len(curves)), "-"
            label = style.format_signed(curve.condition["conflict"], ".3g")
        else:
            color = style.CUE_COLORS[task.names.index(cue_names[index])]
            line_style = _LINE_STYLES[cue_names[:index].count(cue_names[index]) % len(_LINE_STYLES)]
            label = _format_condition(curve.condition, result)
        if len({other_curve.condition["standard"] for other_curve in curves}) > 1:
            label += f" at {curve.condition['standard']:.3g}"
        bins = np.arange(len(curve.x)) * _MAX_POINTS // max(len(curve.x), _MAX_POINTS)
        trial_counts = np.bincount(bins, curve.trial_counts)
        x = np.bincount(bins, curve.x * curve.trial_counts) / trial_counts
        ax.plot(x, np.bincount(bins, curve.yes_counts) / trial_counts, "o", color=color, ms=3, alpha=0.7)
        ax.plot(grid, curve(grid), color=color, ls=line_style, lw=1.4, label=escape_mathtext(label))
    ax.set(ylim=(-0.04, 1.04), xlim=grid[[0, -1]] + np.ptp(grid) * np.array([-0.04, 0.2]))  # fits the legend
    x_label = append_unit("mean of the stimuli" if is_bimodal else "stimulus", task.unit)
    panel.set_labels(title, x_label, f"share of “{'above' if len(task.stimulus_columns) > 2 else 'right'}”")
    legend_title = "conflict" if is_bimodal else None
    panel.add_legend(loc="lower right", title=legend_title, title_fontsize=8.5, labelspacing=0.2)


def _draw_estimates(panel: Plot, table: "pd.DataFrame", column: str, result: Psychometrics) -> None:
    """Draw the measured and the optimal values of ``column``, with their intervals."""
    ax, x, is_compact = panel.ax, np.arange(len(table)), len(table) > 4
    for name, label, color, marker, offset in (
        (column, "measured", style.DARK_GRAY, "o", -0.1),
        (f"optimal_{column}", "optimal fusion", style.COMMON, "D", 0.1),
    ):
        y, low, high = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float).T
        if not np.isnan(y).all():
            ax.errorbar(x + offset, y, [y - low, high - y], fmt=marker, color=color, ms=4, label=label)
    separator, angle, alignment, size = (" ", 35, "right", 7.5) if is_compact else ("\n", 0, "center", 9)
    labels = [escape_mathtext(_format_condition(row, result, separator)) for row in table.to_dict("records")]
    ax.set_xticks(x, labels, rotation=angle, ha=alignment, rotation_mode="anchor", size=size)
    y_min, y_max = min(ax.get_ylim()[0], 0), ax.get_ylim()[1]
    min_y_max = 1 if column == "weight_v" else 0
    ax.set(xlim=(-0.6, len(table) - 0.4), ylim=(y_min, max(y_max + 0.2 * (y_max - y_min), min_y_max)))
    panel.add_legend(loc="upper left", ncols=2)
