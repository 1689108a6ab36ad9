"""The functions that a fit maximizes, on the unit box of a ``ParameterSpace``.

The optimizer and the profile intervals use only the ``Objective`` protocol. A penalty on the parameters,
such as a log prior, can therefore be an ``Objective`` that appends its own terms to those of another.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from perceptlib.cues.arrays import Floats, Mask
from perceptlib.cues.fitting.data import FitData
from perceptlib.cues.fitting.optimizer import Objective
from perceptlib.cues.fitting.parameter_space import ParameterSpace
from perceptlib.cues.fitting.proportions import ResponseProportions, compute_explained_variance
from perceptlib.cues.model.observer import Observer

PROPORTION_SD = 0.03  # a nominal error, which puts squared errors on the scale of a log-likelihood


class GroupedObjective(Objective):
    """An objective that concatenates the terms of each group of trials in ``space``.

    ``scorers`` has one function for each group. Recent results are cached, so a finite difference
    recomputes only the groups that depend on its parameter.
    """

    def __init__(self, space: ParameterSpace, scorers: Sequence[Callable[[Observer], Floats]]) -> None:
        self.space, self._scorers = space, scorers
        self._caches: list[dict[tuple[float, ...], Floats]] = [{} for _ in scorers]

    def compute_terms(self, x: Floats) -> Floats:
        """Return the terms of every group at ``x``."""
        values, group_terms = self.space.to_values(x), []
        for group, scorer, cache in zip(self.space.groups, self._scorers, self._caches, strict=True):
            cache_key = tuple([values[index] for index in group.axis_indices.values()])
            if cache_key not in cache:
                if len(cache) > len(cache_key) + 1:
                    del cache[next(iter(cache))]
                cache[cache_key] = scorer(self.space.build_observer(group, values))
            group_terms.append(cache[cache_key])
        return np.concatenate(group_terms)


class LogLikelihood(GroupedObjective):
    """The log-likelihood. Its terms are the log probabilities of the distinct responses.

    Parameters
    ----------
    space : ParameterSpace
        The free parameters.
    data : FitData
        The trials.
    joint : bool
        Whether to score the two reports of a trial as a pair.
    stride : int
        Use one in every ``stride`` trials of each group, stratified by stimuli and responses.

    Attributes
    ----------
    counts : ndarray, shape (term_count,)
        The number of occurrences of each distinct response, which is the weight of its term.
    """

    def __init__(self, space: ParameterSpace, data: FitData, joint: bool = False, stride: int = 1) -> None:
        # The term of each response of each trial; -1 for no response.
        self._term_indices = np.full((len(data.table), len(data.task.response_columns)), -1)
        self.counts, scorers = np.empty(0), []
        for group in space.groups:
            row_indices = group.rows
            if stride > 1:
                sort_keys = (
                    data.table[[*data.task.response_columns, "s_a", "s_v"]].iloc[row_indices].to_numpy().T
                )
                row_indices = row_indices[np.lexsort([*sort_keys, *np.isnan(sort_keys)])][::stride]
            likelihood = data.get_likelihood(row_indices, joint)
            cell_indices = likelihood.cell_indices
            self._term_indices[row_indices] = np.where(cell_indices < 0, -1, cell_indices + len(self.counts))
            self.counts = np.append(self.counts, likelihood.counts)
            scorers.append(likelihood.log_probabilities)
        super().__init__(space, scorers)

    def compute_value(self, terms: Floats) -> float:
        """Return the sum of the log probabilities, weighted by their counts."""
        return float(self.counts @ terms)

    def compute_derivatives(self, terms: Floats, jacobian: Floats) -> tuple[Floats, Floats]:
        """Return the sum of the scores, and the sum of their outer products."""
        weighted_scores = jacobian * self.counts
        return weighted_scores.sum(axis=1), weighted_scores @ jacobian.T

    def select_trials(self, trial_mask: Mask) -> Self:
        """Return the same objective with only the trials in ``trial_mask`` counted."""
        subset, term_indices = copy.copy(self), self._term_indices[trial_mask]
        subset.counts = np.bincount(term_indices[term_indices >= 0], minlength=len(self.counts)).astype(float)
        return subset

    def compute_sandwich_variances(self, covariance: np.ndarray, jacobian: Floats) -> Floats:
        """Return the diagonal of ``covariance``, corrected for correlation between the scores of a trial."""
        cross_products = np.zeros(covariance.shape)
        for indices_1, indices_2 in combinations(self._term_indices.T, 2):
            paired_mask = (indices_1 >= 0) & (indices_2 >= 0)
            cross_products += jacobian[:, indices_1[paired_mask]] @ jacobian[:, indices_2[paired_mask]].T
        return np.diag(covariance + covariance @ (cross_products + cross_products.T) @ covariance)


class SquaredError(GroupedObjective):
    """The negative scaled sum of squares, whose maximum is that of R².

    Its terms are the residuals of the response proportions in the bisensory conditions, or in all
    conditions if none is bisensory.
    """

    def __init__(self, space: ParameterSpace, data: FitData) -> None:
        bisensory_mask = ~np.isnan(data.stimuli).any(axis=1)
        scorers, observed_by_task = [], defaultdict[tuple[str, ...], list[float]](list)
        for group in space.groups:
            rows = group.rows[bisensory_mask[group.rows]] if bisensory_mask.any() else group.rows
            components = data.get_likelihood(rows).terms if len(rows) else []
            tables = [ResponseProportions(component, data, rows, trim=True) for component in components]
            scorers.append(partial(_compute_residuals, tables))
            for table in tables:
                observed_by_task[table.task.response_columns].extend(
                    table.select_scored_entries(table.observed)
                )
        super().__init__(space, scorers)
        # Centre each subtask separately, so that R² excludes differences between their mean proportions.
        observed_arrays = map(np.array, observed_by_task.values())
        self._deviations = np.concatenate(
            [proportions - proportions.mean() for proportions in observed_arrays]
        )

    def compute_value(self, terms: Floats) -> float:
        """Return the Gaussian log-likelihood of the residuals, up to a constant."""
        return -float(terms @ terms) / (2 * PROPORTION_SD**2)

    def compute_derivatives(self, terms: Floats, jacobian: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and the Gauss-Newton matrix."""
        return -jacobian @ terms / PROPORTION_SD**2, jacobian @ jacobian.T / PROPORTION_SD**2

    def compute_r_squared(self, x: Floats) -> float:
        """Return R² at ``x``."""
        return compute_explained_variance(self.compute_terms(x), self._deviations)


def _compute_residuals(tables: list[ResponseProportions], observer: Observer) -> Floats:
    """Return the predicted minus the observed proportions of ``tables``, flattened."""
    return np.concatenate([[], *(table.compute_residuals(observer) for table in tables)])
