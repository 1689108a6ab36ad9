"""Prediction of response distributions, and simulation of trials."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_int
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.tasks import Several, Task, validate_task

MAX_TRIALS = 20_000_000


def predict(observer: Observer, task: Task | Several) -> Any:
    """Compute the distribution of an observer's responses in each condition, by numerical integration.

    Parameters
    ----------
    observer : Observer
        The observer.
    task : Task or Several
        The conditions and the type of response.

    Returns
    -------
    Prediction or JudgementPrediction or tuple
        A :class:`JudgementPrediction` for :class:`Unity` and :class:`TwoInterval`, a tuple with one result
        for each task of a :class:`Several`, and otherwise a :class:`Prediction`.

    Raises
    ------
    InputError
        If the observer's sigmas do not match the task's levels, or the result is too large.

    Examples
    --------
    >>> from perceptlib import cues
    >>> cues.predict(cues.Fusion(sigma_v=2, sigma_a=8), cues.Buttons([-5, 0, 5])).auditory.shape
    (15, 3)
    """
    if isinstance(task, Observer):
        raise TypeError(f"observer is {observer!r}. Give the observer first, and then the task.")
    validate_task(task)
    if isinstance(task, Several):
        return tuple(subtask.predict(observer) for subtask in task.parts)
    return task.predict(observer)


def simulate(
    observer: Observer,
    task: Task | Several,
    repeats: int = 15,
    *,
    rng: np.random.Generator | int | None = None,
    subject: Hashable = 1,
) -> pd.DataFrame:
    """Simulate an observer's trials.

    Parameters
    ----------
    observer : Observer
        The observer.
    task : Task or Several
        The conditions and the type of response.
    repeats : int, default 15
        The number of consecutive trials in each condition. The total is at most 20 million.
    rng : int or numpy.random.Generator, optional
        The seed or the generator.
    subject : str or int, default 1
        The value of the ``subject`` column.

    Returns
    -------
    pandas.DataFrame
        One row for each trial, with the columns ``subject``, ``s_v``, ``s_a``, ``r_v`` and ``r_a``, followed
        by any levels and the task's own columns. NaN marks an absent cue or a report that was not asked for.
    """
    validate_task(task)
    condition_count = sum(len(subtask.stimuli) for subtask in task.parts)
    repeats = validate_int("repeats", repeats, 1, MAX_TRIALS // condition_count)
    rng, tables = np.random.default_rng(rng), []
    for subtask in task.parts:
        conditions = np.repeat(np.arange(len(subtask.stimuli)), repeats)
        table = {"subject": subject, "s_v": None, "s_a": None, "r_v": np.nan, "r_a": np.nan}
        for name, values in subtask.columns().items():
            table[name] = pd.Series(values).array.take(conditions)
        responses = subtask.simulate_responses(observer, conditions, rng)
        for name, column in zip(subtask.response_columns, responses.T, strict=True):
            table[name] = column if name in table else column.astype(int)
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]
