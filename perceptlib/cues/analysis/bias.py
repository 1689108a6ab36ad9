"""The cross-modal bias of subjects and of their fitted models (Beierholm et al. 2007, section 3.2)."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_float
from perceptlib.cues.analysis.comparison import select_comparable_fits
from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats
from perceptlib.cues.fitting.result import Fit
from perceptlib.cues.likelihood import Likelihood
from perceptlib.cues.tasks.predictions import relative_bias
from perceptlib.errors import InputError


def bias_table(fits: Iterable[Fit], cue: int = AUDITORY) -> pd.DataFrame:
    """Tabulate the observed and the predicted relative bias at each disparity.

    The auditory bias is (report − s_a) / (s_v − s_a), and the visual bias is defined symmetrically.

    Parameters
    ----------
    fits : iterable of Fit
        Fits of every model to every subject.
    cue : {0, 1}
        The modality whose reports are biased: 0 for visual, 1 for auditory.

    Returns
    -------
    pandas.DataFrame
        The columns ``subject``, ``model``, ``disparity``, ``observed`` and ``predicted``.

    Raises
    ------
    InputError
        If the fits are of different data, or no trial with a disparity has an estimate of ``cue``.
    """
    validate_choice("cue", cue, [VISUAL, AUDITORY])
    tables = []
    for fit in select_comparable_fits(fits)[0]:
        reports = _tabulate_mean_reports(fit, cue)
        disparities, observed_bias = relative_bias(reports[:, :2], reports[:, 2], cue)
        _, predicted_bias = relative_bias(reports[:, :2], reports[:, 3], cue)
        columns = {"disparity": disparities, "observed": observed_bias, "predicted": predicted_bias}
        tables.append(pd.DataFrame({"subject": fit.subject, "model": fit.name} | columns))
    table = pd.concat(tables, ignore_index=True)
    if table.empty:
        raise InputError.from_value("cue", cue, "No trial with a disparity has a report of that cue.")
    return table.assign(disparity=table["disparity"].map("{:.10g}".format).astype(float))


def bias_test(
    fits: Iterable[Fit], near: float | None = None, far: float | None = None, cue: int = AUDITORY
) -> pd.DataFrame:
    """Test whether bias decreases between two disparities as each model predicts, by a paired t-test.

    Parameters
    ----------
    fits : iterable of Fit
        Fits of every model to at least two subjects.
    near, far : float, optional
        The disparities, in the units of the stimuli. By default they are the least and the greatest that
        every subject saw, which were 5° and 20° in the paper.
    cue : {0, 1}
        The modality whose reports are biased: 0 for visual, 1 for auditory.

    Returns
    -------
    pandas.DataFrame
        For each model, ``near``, ``far``, ``observed_fall``, ``predicted_fall``, ``t``, ``df`` and the
        two-sided ``p``. A small ``p`` rejects the model.

    Raises
    ------
    InputError
        If there are not two subjects who share two disparities, or ``near`` or ``far`` is not shared.
    """
    from scipy.stats import ttest_rel

    table = bias_table(fits, cue)
    subject_count = table["subject"].nunique()
    subject_counts = table.groupby("disparity")["subject"].nunique()
    disparities = subject_counts.index[subject_counts == subject_count].tolist()
    if subject_count < 2 or len(disparities) < 2:
        problem = "The test needs two subjects who share two disparities"
        raise InputError(f"{problem}; {subject_count} share {disparities}.", parameter="fits")
    near = (
        disparities[0] if near is None else validate_choice("near", validate_float("near", near), disparities)
    )
    far_choices = [disparity for disparity in disparities if disparity != near]
    far = disparities[-1] if far is None else validate_choice("far", validate_float("far", far), far_choices)
    biases = table.set_index(["disparity", "model", "subject"])
    decreases, rows = biases.xs(near) - biases.xs(far), {}
    for model in table["model"].unique():
        measurements, predictions = decreases.xs(model)[["observed", "predicted"]].to_numpy().T
        t_test = ttest_rel(measurements, predictions)
        statistics = t_test.statistic, t_test.df, t_test.pvalue
        rows[model] = near, far, measurements.mean(), predictions.mean(), *statistics
    columns = ["near", "far", "observed_fall", "predicted_fall", "t", "df", "p"]
    return pd.DataFrame(rows.values(), index=pd.Index(rows, name="model"), columns=columns)


def _tabulate_mean_reports(fit: Fit, cue: int) -> Floats:
    """Return a row for each trial, with s_v, s_a, the report of ``cue`` and its predicted mean."""
    if not any(subtask.metric and cue in subtask.reported for subtask in fit.task.parts):
        raise InputError.from_value("cue", cue, "Bias needs an estimate of that cue, which the task lacks.")
    if fit.is_proportions:  # one row for each condition instead of each trial
        means = fit.proportions().query("report == @fit.task.names[@cue]")
        means[["observed", "predicted"]] = means[["observed", "predicted"]].mul(means["response"], axis=0)
        return means.groupby(["s_v", "s_a"], as_index=False)[["observed", "predicted"]].sum().to_numpy()
    blocks = []
    for _, observer, trials in fit.split_trials():
        for component in Likelihood(fit.task, trials).terms:
            if component.task.metric and cue in component.task.reported:
                predicted_means = component.task.predict(observer).means[component.conditions, cue]
                block = np.column_stack([trials[["s_v", "s_a", ("r_v", "r_a")[cue]]], predicted_means])
                blocks.append(block[(component.conditions >= 0) & ~np.isnan(block).any(axis=1)])
    return np.concatenate(blocks)
