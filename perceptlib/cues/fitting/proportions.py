"""Observed and predicted response proportions, and the R² between them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats, Indices, mix_lapses
from perceptlib.cues.fitting.data import FitData, ProportionTable
from perceptlib.cues.likelihood import LikelihoodTerm
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.tasks import Pointer
from perceptlib.cues.tasks.predictions import Prediction
from perceptlib.errors import InputError

BIN_COUNT = 12  # the bins across the stimulus span, for pointing


def r_squared(prediction: Prediction, observed: ProportionTable) -> float:
    """Compute R², the measure of fit of Beierholm et al. (2007), over the bisensory conditions.

    Parameters
    ----------
    prediction : Prediction
        The result of ``predict`` for a ``Buttons`` task.
    observed : object
        Response proportions in the same conditions, such as ``published.beierholm_figure2()``.

    Returns
    -------
    float
        1 − SSE/SST of the proportions; NaN if the observed proportions do not vary.

    Raises
    ------
    InputError
        If the conditions or the buttons of the two arguments differ.
    """
    has_same_conditions = np.array_equal(prediction.conditions, observed.conditions, equal_nan=True)
    if not has_same_conditions or prediction.visual.shape != observed.visual.shape:
        problem = f"The proportions do not match the conditions and buttons of {prediction.task!r}."
        raise InputError(problem, "Predict the task that they came from.", parameter="observed")
    bisensory_mask = ~np.isnan(observed.conditions).any(axis=1)
    proportions = np.stack([observed.visual, observed.auditory])[:, bisensory_mask]
    residuals = np.stack([prediction.visual, prediction.auditory])[:, bisensory_mask] - proportions
    reported_mask = ~np.isnan(residuals)
    return compute_explained_variance(residuals[reported_mask], proportions[reported_mask])


def compute_explained_variance(residuals: Floats, observed_values: Floats) -> float:
    """Return 1 − SSE/SST, or NaN if ``observed_values`` is constant."""
    total_squares = observed_values.var() * observed_values.size if observed_values.size else 0
    return float(1 - residuals @ residuals / total_squares) if total_squares else np.nan


class ResponseProportions:
    """The proportion of each response in each condition of one subtask.

    Pointing is binned. A binary judgement keeps only its second response: "same", "right" or "above".

    Parameters
    ----------
    component : LikelihoodTerm
        One component of ``data.get_likelihood(rows)``.
    data : FitData
        The trials or the published proportions.
    rows : ndarray of int
        The rows of ``data`` to count.
    bin_count : int
        The number of bins across the stimulus span, for pointing.
    trim : bool
        Bin only the bulk of the pointing responses. The empty bins out to an outlier would inflate R².

    Attributes
    ----------
    task : Task
        The subtask, binned.
    observed : ndarray, shape (condition_count, report_count, response_count)
        The observed proportions.
    """

    def __init__(
        self,
        component: LikelihoodTerm,
        data: FitData,
        rows: Indices,
        bin_count: int = BIN_COUNT,
        trim: bool = False,
    ) -> None:
        table, answered_mask = data.table.iloc[rows], component.cell_indices >= 0
        responses = table[list(component.task.response_columns)].to_numpy(float)[answered_mask]
        self.task, self._unbinned_task = component.task.coarsen_responses(bin_count), component.task
        if trim and isinstance(component.task, Pointer):
            self.task = _trim_pointer(component.task, responses, bin_count)
        self._response_slice = slice(0 if self.task.metric else 1, None)

        bin_centers = self.task.responses
        bin_indices = np.searchsorted(bin_centers[:-1] + np.diff(bin_centers) / 2, responses)
        max_distance = np.diff(bin_centers).max() / 2 if trim else np.inf
        in_range_mask = np.abs(responses - bin_centers[bin_indices]) <= max_distance
        trial_indices, report_indices = np.nonzero(answered_mask)
        cell_indices = component.conditions[trial_indices], report_indices
        weights = table["proportion"].to_numpy()[trial_indices] if data.is_proportions else 1.0
        self._trial_counts = np.zeros((len(self.task.stimuli), answered_mask.shape[1]))
        self.observed = np.zeros((*self._trial_counts.shape, len(bin_centers)))
        np.add.at(self._trial_counts, cell_indices, weights)
        np.add.at(self.observed, (*cell_indices, bin_indices), np.where(in_range_mask, weights, 0))
        self._observed_mask = self._trial_counts > 0
        if data.is_proportions:
            self._trial_counts.fill(np.nan)
        else:
            trial_totals = np.maximum(self._trial_counts, 1)[..., None]
            self.observed = self.observed[..., self._response_slice] / trial_totals

    def predict_proportions(self, observer: Observer) -> Floats:
        """Return the proportions that ``observer`` predicts, in the shape of ``observed``."""
        if not self.task.continuous:
            return self.task.compute_probabilities(observer)[..., self._response_slice]
        # Lapses spread over the limits of the original pointer, which trimming has changed.
        bin_fraction = np.diff(self.task.responses)[0] / np.ptp(self._unbinned_task.responses)
        probabilities = self.task.compute_probabilities(replace(observer, lapse=0))
        return mix_lapses(probabilities, observer.lapse, bin_fraction)

    def compute_residuals(self, observer: Observer) -> Floats:
        """Return the predicted minus the observed proportions that count toward R²."""
        return self.select_scored_entries(self.predict_proportions(observer) - self.observed)

    def select_scored_entries(self, proportions: Floats) -> Floats:
        """Return the entries that count toward R², pooling neighbouring stimuli if few of them repeat."""
        counts, proportions = self._trial_counts[self._observed_mask], proportions[self._observed_mask]
        if not np.median(counts) < 2:
            return proportions.ravel()
        condition_indices, report_indices = np.nonzero(self._observed_mask)
        stimuli = self.task.stimuli[condition_indices].T
        pooled_stimuli = [coarsen_values(pd.Series(values), 7).fillna(np.inf) for values in stimuli]
        weighted_table = pd.DataFrame(np.column_stack([counts, counts[:, None] * proportions]))
        sums = weighted_table.groupby([report_indices, *pooled_stimuli]).sum().to_numpy()
        return (sums[:, 1:] / sums[:, :1]).ravel()

    def build_columns(self, observer: Observer) -> dict[str, np.ndarray]:
        """Return the columns of ``Fit.proportions``, with a row for each condition, report and response."""
        observed_mask = np.broadcast_to(self._observed_mask[..., None], self.observed.shape)
        condition_indices, report_indices, response_indices = np.nonzero(observed_mask)
        columns = self.task.columns()
        design_columns = {
            name: pd.Series(values).to_numpy()[condition_indices] for name, values in columns.items()
        }
        return design_columns | {
            "report": np.array(self.task.response_labels)[report_indices],
            "response": self.task.responses[self._response_slice][response_indices],
            "trials": self._trial_counts[condition_indices, report_indices],
            "observed": self.observed[observed_mask],
            "predicted": self.predict_proportions(observer)[observed_mask],
        }


def coarsen_values(values: pd.Series, max_count: int) -> pd.Series:
    """If over ``max_count`` values differ, replace each by its mean within that many equal bins."""
    values = values.round(9)
    if values.nunique() <= max_count:
        return values
    return values.groupby(pd.cut(values, max_count, labels=False)).transform("mean")


def _trim_pointer(task: Pointer, responses: Floats, bin_count: int) -> Pointer:
    """Return ``task`` with bins that cover the central 90% of ``responses`` and two more on each side."""
    low, high = np.quantile(responses, [0.05, 0.95])
    origin = min(task.positions)
    bin_width = max(np.ptp(task.positions) / bin_count, (high - low) / (8 * bin_count)) or 1.0
    first_bin, last_bin = round((low - origin) / bin_width) - 2, round((high - origin) / bin_width) + 2
    return replace(
        task,
        limits=(origin + first_bin * bin_width, origin + last_bin * bin_width),
        points=last_bin - first_bin + 1,
    )
