"""Psychometric curves, thresholds and cue weights, beside those of optimal fusion (Ernst & Banks 2002)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from perceptlib._lazy import pd
from perceptlib._validation import validate_float
from perceptlib.cues.analysis.probit import ProbitDraws, compute_yes_probability, sample_probit
from perceptlib.cues.arrays import Floats
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting.uncertainty import Seed
from perceptlib.cues.tasks import Several, Task, validate_task
from perceptlib.cues.tasks.table import TrialTable
from perceptlib.errors import InputError

Columns = dict[str, np.ndarray]
Row = dict[str, object]

BOTH_CUES = "both"
MIN_TRIALS = 10  # for one curve
MAX_STANDARDS = 12  # more than this is a roving standard, and stimuli are then measured from it
CONDITION_COLUMNS = ("subject", "report", "cues", "level_v", "level_a")
SUMMARY_COLUMNS = ("bias", "threshold", "optimal_threshold", "weight_v", "optimal_weight_v")


class Estimate(NamedTuple):
    """A posterior median, ``value``, with the limits of its central credible interval."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @classmethod
    def from_draws(cls, draws: Floats, level: float) -> Estimate:
        """Summarize ``draws`` by their median and an interval of probability ``level``."""
        return cls(*np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).tolist())


@dataclass(frozen=True, eq=False)
class Curve:
    """The psychometric curve of one condition, standard and conflict. Call it to evaluate it at stimuli.

    Attributes
    ----------
    condition : dict
        The subject, report, cues, reliability levels, standard (or reference) and conflict. The conflict is
        s_v − s_a of the pair of stimuli that is discrepant.
    x : ndarray, shape (stimulus_count,)
        The distinct stimuli. With both cues, each is the mean of the two.
    yes_counts, trial_counts : ndarray, shape (stimulus_count,)
        The number of responses "right" or "above" at each stimulus, and the number of trials.
    pse : Estimate
        The point of subjective equality.
    threshold : Estimate
        The distance from the PSE to the 84% point, without lapses.
    lapse : float
        The posterior median of the lapse rate.
    """

    condition: Row
    x: Floats
    yes_counts: Floats
    trial_counts: Floats
    pse: Estimate
    threshold: Estimate
    lapse: float

    def __call__(self, x: ArrayLike) -> Floats:
        """Return the probability of the response "right" or "above" at the stimuli ``x``."""
        return compute_yes_probability(np.asarray(x, float), self.pse.value, self.threshold.value, self.lapse)


@dataclass(frozen=True, eq=False, repr=False)
class Psychometrics(Displayable):  # numpydoc ignore=PR01
    """Psychometric curves and their comparison with optimal fusion, as returned by ``psychometrics``.

    Attributes
    ----------
    task : Task
        The subtask that was analysed.
    level : float
        The probability within each credible interval.
    curves : list of Curve
        The curves.
    """

    task: Task
    level: float
    curves: list[Curve]
    _rows: list[Row]

    def to_frame(self) -> pd.DataFrame:
        """Summarize each subject, report, set of cues and reliability level.

        Returns
        -------
        pandas.DataFrame
            The ``bias`` (the PSE minus the standard), the ``threshold``, the weight of vision
            ``weight_v``, and the ``optimal_threshold`` and ``optimal_weight_v`` that the single cues
            predict. The limits of each are in columns that end in ``_low`` and ``_high``.
        """
        return _build_frame(self._rows)

    def curves_frame(self) -> pd.DataFrame:
        """Summarize each curve.

        Returns
        -------
        pandas.DataFrame
            The condition of each curve, its number of ``trials``, its ``pse`` and ``threshold`` with their
            limits, and its ``lapse``.
        """
        rows = []
        for curve in self.curves:
            estimates = {"pse": curve.pse, "threshold": curve.threshold, "lapse": curve.lapse}
            rows.append({**curve.condition, "trials": int(curve.trial_counts.sum()), **estimates})
        return _build_frame(rows)

    def _format_heading(self) -> list[str]:
        """State the task."""
        return [f"Psychometrics of {self.task.description}; to_frame() has the {self.level:.0%} intervals"]

    def _build_display_table(self) -> pd.DataFrame:
        """Return the table without the limits of the intervals."""
        return _build_frame(self._rows, suffixes=[""])


def select_curve_tasks(task: Task | Several) -> list[Task]:
    """Return the subtasks whose binary response compares an estimate with a reference or a standard."""
    return [subtask for subtask in task.parts if len(subtask.responses) == 2 and subtask.reported]


def psychometrics(
    task: Task | Several, trials: pd.DataFrame, *, level: float = 0.95, rng: Seed = 0
) -> Psychometrics:
    """Fit cumulative Gaussians with lapses to each subject's left/right or two-interval responses.

    The curves assume no observer, so the measured thresholds and weights are a test of optimal fusion.

    Parameters
    ----------
    task : Task or Several
        The task. Of several, the first that has psychometric curves is used.
    trials : pandas.DataFrame
        The trials. A curve needs ten of them, at two or more stimuli; smaller conditions are omitted.
    level : float
        The probability within each credible interval, from 0.5 to 0.99.
    rng : int or numpy.random.Generator, optional
        The seed or the generator of the importance sampler.

    Returns
    -------
    Psychometrics
        The curves, thresholds and weights.

    Raises
    ------
    InputError
        If the task has no binary comparison, or no condition has enough trials.
    """
    validate_task(task)
    level = validate_float("level", level, 0.5, 0.99)
    if not select_curve_tasks(task):
        problem = f"The task is {task.description}; psychometric curves need left or right, or two intervals."
        raise InputError(problem, parameter="task", value=task)
    task = select_curve_tasks(task)[0]

    # A generator for each subject makes their results independent of the other subjects in the table.
    generators: dict[Hashable, np.random.Generator] = defaultdict(lambda: np.random.default_rng(rng))
    curves, posteriors = [], []
    for condition, responses in _group_responses(_tabulate_responses(task, trials), CONDITION_COLUMNS):
        generator, x = generators[condition["subject"]], responses["x"] - responses["standard"]
        draws = sample_probit(x, responses["relative_conflict"], responses["yes"], generator)
        posteriors.append((condition, responses["relative_conflict"], draws))
        for curve_condition, subset in _group_responses(responses, ("standard", "conflict")):
            curve_draws = draws._replace(pse=draws.pse + subset["standard"][0])
            # Resample unless the pooled posterior is that of this curve.
            if curve_condition["conflict"] or len(subset["x"]) < len(x):
                curve_draws = sample_probit(subset["x"], 0 * subset["x"], subset["yes"], generator)
            curves.append(_build_curve(condition | curve_condition, subset, curve_draws, level))
    if not posteriors:
        problem = f"No condition has {MIN_TRIALS} answers spread over two or more stimuli."
        raise InputError(problem, "Add trials.", parameter="trials")

    get_key = itemgetter("subject", "cues", "level_v", "level_a")
    thresholds = {get_key(condition): draws.threshold for condition, _, draws in posteriors}
    rows: list[Row] = []
    for condition, conflicts, draws in posteriors:
        quantities = {"threshold": draws.threshold}
        if conflicts.any():
            quantities["weight_v"] = draws.weight
        if np.ptp(conflicts) or not conflicts.any():  # a single conflict confounds the bias with the weight
            quantities["bias"] = draws.pse
        threshold_v = thresholds.get((condition["subject"], task.names[0], condition["level_v"], None))
        threshold_a = thresholds.get((condition["subject"], task.names[1], None, condition["level_a"]))
        if condition["cues"] == BOTH_CUES and threshold_v is not None and threshold_a is not None:
            quantities["optimal_threshold"] = threshold_v * threshold_a / np.hypot(threshold_v, threshold_a)
            quantities["optimal_weight_v"] = threshold_a**2 / (threshold_v**2 + threshold_a**2)
        estimates = dict.fromkeys(SUMMARY_COLUMNS, Estimate())
        estimates |= {name: Estimate.from_draws(samples, level) for name, samples in quantities.items()}
        rows.append({**condition, "trials": len(conflicts), **estimates})
    return Psychometrics(task, level, curves, rows)


def _build_curve(condition: Row, responses: Columns, draws: ProbitDraws, level: float) -> Curve:
    """Count the responses at each stimulus, and summarize the posterior ``draws``."""
    x, stimulus_indices = np.unique(responses["x"], return_inverse=True)
    yes_counts = np.bincount(stimulus_indices, responses["yes"]).astype(float)
    trial_counts = np.bincount(stimulus_indices).astype(float)
    pse, threshold = Estimate.from_draws(draws.pse, level), Estimate.from_draws(draws.threshold, level)
    return Curve(condition, x, yes_counts, trial_counts, pse, threshold, float(np.median(draws.lapse)))


def _tabulate_responses(task: Task, trials: pd.DataFrame) -> Columns:
    """Return a row for each response. ``relative_conflict`` is the test's conflict minus the standard's."""
    table = TrialTable(trials)
    stimuli = np.column_stack([table.parse_numbers(name) for name in task.stimulus_columns])
    test_stimuli, has_standard = stimuli[:, :2], stimuli.shape[1] > 2
    present_mask = ~np.isnan(test_stimuli)
    standard = stimuli[:, 2:] if has_standard else np.where(present_mask, task.edges[0], np.nan)
    cue_counts = np.maximum(present_mask.sum(axis=1), 1)
    x, standard_x = (np.round(np.nansum(pair, axis=1) / cue_counts, 9) for pair in (test_stimuli, standard))
    if len(np.unique(standard_x)) > MAX_STANDARDS:
        x, standard_x = np.round(x - standard_x, 9), 0 * standard_x
    conflict = np.round(np.nan_to_num((test_stimuli - standard) @ [1, -1]), 9) + 0.0  # converts -0.0 to 0.0
    subjects = table.get_column("subject").to_numpy(object) if "subject" in trials else np.full(len(x), None)
    columns = {
        "subject": subjects,
        "cues": np.array([None, *task.names, BOTH_CUES])[present_mask @ [1, 2]],
        "x": x,
        "standard": standard_x,
        "relative_conflict": conflict,
        "conflict": 0.0 - conflict if has_standard else conflict,
    }
    for cue, (name, levels) in enumerate([("level_v", task.levels_v), ("level_a", task.levels_a)]):
        labels = table.get_column(name).to_numpy(object) if levels else np.array(None)
        columns[name] = np.where(present_mask[:, cue], labels, np.array(None))
    matched_mask = (present_mask == ~np.isnan(standard)).all(axis=1, keepdims=True)
    response_mask = task.compute_response_mask(stimuli) & matched_mask
    column_masks = zip(task.response_columns, response_mask.T, strict=True)
    responses = np.column_stack([task.parse_responses(table, name, mask) for name, mask in column_masks])
    row_indices, report_indices = np.nonzero(~np.isnan(responses))
    report_names = np.array([task.names[cue] for cue in task.reported], object)
    columns = {name: values[row_indices] for name, values in columns.items()}
    return columns | {"report": report_names[report_indices], "yes": responses[row_indices, report_indices]}


def _group_responses(columns: Columns, key_columns: Sequence[str]) -> Iterator[tuple[Row, Columns]]:
    """Yield each combination of ``key_columns`` that has enough responses for a curve, with its rows."""
    rows_by_key = defaultdict(list)
    for row_index, key in enumerate(zip(*(columns[name].tolist() for name in key_columns), strict=True)):
        rows_by_key[key].append(row_index)

    def get_sort_key(key: tuple[Hashable, ...]) -> tuple[object, ...]:
        """Order single cues before both, and within a column numbers before text before None."""
        return BOTH_CUES in key, [(value is None, isinstance(value, str), value or 0) for value in key]

    for key in sorted(rows_by_key, key=lambda key: (get_sort_key(key[:1]), get_sort_key(key[1:]))):
        group = {name: values[rows_by_key[key]] for name, values in columns.items()}
        if len(group["x"]) >= MIN_TRIALS and np.ptp(group["x"] - group["standard"]):
            yield dict(zip(key_columns, key, strict=True)), group


def _build_frame(rows: list[Row], suffixes: Sequence[str] = ("", "_low", "_high")) -> pd.DataFrame:
    """Return ``rows`` as a table, with a column for each of the ``suffixes`` of an ``Estimate``."""
    columns = defaultdict(list)
    for name, entry in (item for row in rows for item in row.items()):
        for suffix, value in zip(suffixes, entry if isinstance(entry, Estimate) else [entry], strict=False):
            columns[name + suffix].append(value)
    table = pd.DataFrame(columns)
    unused_columns = [name for name in CONDITION_COLUMNS if name in table and table[name].isna().all()]
    return table.drop(columns=unused_columns)
