"""The probability of a table of trials under an observer: a sum of one term for each task."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats, Indices, Mask
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.tasks import Several, Task, validate_task
from perceptlib.cues.tasks.conditions import Condition
from perceptlib.cues.tasks.table import TrialTable, find_unique_rows
from perceptlib.errors import InputError

MIN_PROBABILITY = 1e-150  # keeps the log-likelihood of an impossible response finite


def log_likelihood(
    observer: Observer, task: Task | Several, trials: pd.DataFrame, *, joint: bool = False
) -> float:
    """Compute the log probability of the responses in a table of trials.

    Parameters
    ----------
    observer : Observer
        The observer.
    task : Task or Several
        The task, which supplies the buttons, limits, reliability levels and reports.
    trials : pandas.DataFrame or dict of columns
        The trials. :class:`Likelihood` says which responses count, and is faster for many observers.
    joint : bool, default False
        Whether to score a trial's two reports by their joint distribution, and not as independent.

    Returns
    -------
    float
        The natural logarithm of the probability or, for pointing, of the density.
    """
    return Likelihood(task, trials, joint=joint)(observer)


class Likelihood:
    """Trials that are validated and counted once. ``likelihood(observer)`` returns their log-likelihood.

    Parameters
    ----------
    task : Task or Several
        The buttons, limits, reliability levels and reports. The conditions are taken from ``trials``.
    trials : pandas.DataFrame or dict of columns
        A table as from :func:`read_trials` or :func:`simulate`. A response is ignored if it is NaN, its cue
        was absent, or the task does not ask for it.
    joint : bool, default False
        Whether to score a trial's two reports by their joint distribution, and not as independent. For a
        pointer this needs ``sigma_motor`` above 0.

    Attributes
    ----------
    counts : ndarray of shape (cells,)
        The number of observations in each cell. A cell is a distinct response in a distinct condition.
    cell_indices : ndarray of shape (trials, response columns)
        The cell of each response, or −1 for none. A joint pair is listed under its first column.
    used_mask : ndarray of shape (trials,)
        Whether each trial has a response.
    terms : list of LikelihoodTerm
        One term for each task that has a response among the trials.

    Raises
    ------
    InputError
        If a column is missing, a value is not a valid response, or no trial has a response.
    """

    def __init__(self, task: Task | Several, trials: pd.DataFrame, joint: bool = False) -> None:
        validate_task(task)
        table = TrialTable(trials)
        self.terms: list[LikelihoodTerm] = []
        self.cell_indices = np.full((len(table.get_column("s_v")), len(task.response_columns)), -1)
        scored_mask = np.zeros(self.cell_indices.shape, bool)  # the responses that an earlier task scores
        for subtask in task.parts:
            stimuli = np.stack([table.parse_numbers(name) for name in subtask.stimulus_columns], axis=1)
            columns = [task.response_columns.index(name) for name in subtask.response_columns]
            response_mask = subtask.compute_response_mask(stimuli) & ~scored_mask[:, columns]
            column_masks = zip(subtask.response_columns, response_mask.T, strict=True)
            responses = np.column_stack([subtask.parse_responses(table, *column) for column in column_masks])
            if np.isnan(responses).all():
                continue
            offset = sum(len(term.counts) for term in self.terms)
            self.terms.append(LikelihoodTerm(subtask, table, stimuli, responses, joint))
            cells = self.terms[-1].cell_indices
            self.cell_indices[:, columns] = np.where(cells < 0, self.cell_indices[:, columns], cells + offset)
            scored_mask[:, columns] |= ~np.isnan(responses)
        if not self.terms:
            problem = f"None of the {len(scored_mask):,} trials has a response that the task asks for."
            hint = f"Give responses in {' or '.join(task.response_columns)}."
            raise InputError(problem, hint, parameter="trials")
        self.used_mask = scored_mask.any(axis=1)
        self.counts = np.concatenate([term.counts for term in self.terms])

    def log_probabilities(self, observer: Observer) -> Floats:
        """Compute the log probability, or log density, of each cell.

        Parameters
        ----------
        observer : Observer
            The observer.

        Returns
        -------
        ndarray of shape (cells,)
            Finite values, in the order of ``counts``.
        """
        probabilities = [scorer(observer) for term in self.terms for scorer in term.scorers]
        return np.log(np.maximum(np.concatenate(probabilities), MIN_PROBABILITY))

    def __call__(self, observer: Observer) -> float:
        """Return the log-likelihood of the trials under ``observer``."""
        return float(self.counts @ self.log_probabilities(observer))


class LikelihoodTerm:
    """The responses to one task, counted by cell.

    Attributes
    ----------
    task : Task
        The task, with the conditions of the trials.
    conditions : ndarray of shape (trials,)
        Each trial's row of ``task.stimuli``, or −1 if the trial has no response to this task.
    counts, cell_indices : ndarray
        As for ``Likelihood``, for this task's response columns only.
    scorers : list of callable
        The scorer of the cells with one response, then that of the cells with a pair, where there are any.
    """

    def __init__(
        self, task: Task, table: TrialTable, stimuli: Floats, responses: Floats, joint: bool
    ) -> None:
        response_mask = ~np.isnan(responses)
        used_mask = np.count_nonzero(response_mask, axis=1) > 0
        levels = [_parse_levels(task, table, cue, stimuli, used_mask) for cue in range(2)]
        condition_columns = [column[used_mask] for column in (*stimuli.T, *levels)]
        self.conditions = np.full(len(stimuli), -1)
        first_rows, self.conditions[used_mask] = find_unique_rows(condition_columns)
        conditions = _build_conditions(task, [column[first_rows] for column in condition_columns])
        self.task = replace(task, conditions=conditions)

        pair_mask = (np.count_nonzero(response_mask, axis=1) == 2) & joint
        response_mask[pair_mask, -1] = False  # a pair is one observation
        rows, columns = np.nonzero(response_mask)
        keys: list[np.ndarray] = [pair_mask[rows], columns, self.conditions[rows], responses[rows, columns]]
        keys.append(np.where(pair_mask, responses[:, -1], 0)[rows])  # the second response of a pair
        first_rows, cells = find_unique_rows(keys)
        self.counts: Indices = np.bincount(cells)
        self.cell_indices = np.full(responses.shape, -1)
        self.cell_indices[rows, columns] = cells

        is_pair, column, condition, value, second_value = (key[first_rows] for key in keys)  # pairs sort last
        self.scorers = []
        if not is_pair.all():
            subtask, indices = self._select_conditions(conditions, condition[~is_pair])
            self.scorers.append(subtask.build_scorer(indices, column[~is_pair], value[~is_pair]))
        if is_pair.any():
            subtask, indices = self._select_conditions(conditions, condition[is_pair])
            self.scorers.append(subtask.build_joint_scorer(indices, value[is_pair], second_value[is_pair]))

    def _select_conditions(self, conditions: list[Condition], indices: Indices) -> tuple[Task, Indices]:
        """Return the task with only the conditions in ``indices``, and those indices renumbered."""
        unique_indices, new_indices = np.unique(indices, return_inverse=True)
        if len(unique_indices) == len(conditions):
            return self.task, new_indices
        return replace(self.task, conditions=[conditions[row] for row in unique_indices]), new_indices


def _parse_levels(task: Task, table: TrialTable, cue: int, stimuli: Floats, used_mask: Mask) -> Indices:
    """Return the index of each trial's reliability level for ``cue``; 0 where it has none."""
    name, labels = ("level_a", task.levels_a) if cue else ("level_v", task.levels_v)
    required_mask = used_mask & ~np.isnan(stimuli[:, cue::2]).all(axis=1)
    if not labels or not required_mask.any():
        return np.zeros(len(stimuli), dtype=np.intp)
    indices = pd.Index(list(labels)).get_indexer(pd.Index(table.get_column(name)))
    invalid_mask = required_mask & (indices < 0)
    table.raise_if_invalid(name, invalid_mask, f"Give one of the task's levels {list(labels)}.")
    return np.where(required_mask, indices, 0)


def _build_conditions(task: Task, columns: list[np.ndarray]) -> list[Condition]:
    """Convert columns of stimuli and of level indices to the ``conditions`` argument of ``task``."""
    labels_v, labels_a = task.levels_v or [None], task.levels_a or [None]
    rows = [(*stimuli, labels_v[i], labels_a[j]) for *stimuli, i, j in zip(*columns, strict=True)]
    return rows if task.levels_v or task.levels_a else [row[:-2] for row in rows]
