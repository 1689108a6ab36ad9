"""Tasks in which each estimate becomes one of a few discrete responses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_float
from perceptlib.cues.arrays import Floats, Indices, Pair
from perceptlib.cues.model.normal import compute_normal_bins
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.posterior import Posterior
from perceptlib.cues.model.simulation import TrialSimulator
from perceptlib.cues.solvers.protocol import ResponseDistribution
from perceptlib.cues.tasks.conditions import find_positions, make_read_only, validate_numbers
from perceptlib.cues.tasks.estimation import MAX_RESPONSES, Estimation, validate_shape
from perceptlib.cues.tasks.task import Scorer
from perceptlib.errors import InputError
from perceptlib.io.trials.values import drop_nan, infer_buttons, is_count_set

JOINT_FLOOR = 1e-10  # a joint probability is a difference, so anything smaller is rounding error


@dataclass(frozen=True, repr=False, kw_only=True)
class DiscreteEstimation(Estimation):
    """A task whose response is the bin, between ``edges``, that contains the estimate plus motor noise.

    A strategy with a ``response_utility`` aims at the bin of greatest utility, in place of its estimate.
    """

    def build_joint_scorer(self, conditions: Indices, reports_v: Floats, reports_a: Floats) -> Scorer:
        """Return a scorer that indexes the joint table."""
        indices = conditions, reports_v.astype(int), reports_a.astype(int)
        return lambda observer: self.compute_joint(observer)[indices] + JOINT_FLOOR

    def _score_block(
        self, distribution: ResponseDistribution, cue: int, rows: Indices, reports: Floats
    ) -> Floats:
        """Index the marginal table."""
        validate_shape(2, len(self.stimuli), len(self.responses))
        return self._compute_block_marginal(distribution, cue)[rows, reports.astype(int)]

    def _compute_block_marginal(self, distribution: ResponseDistribution, cue: int) -> Floats:
        """Return the probability of each bin."""
        if not distribution.observer.decision_rule.response_utility:
            return distribution.compute_bins(cue, self.edges)
        return distribution.compute_choices(cue, self.edges) @ self._build_motor_matrix(distribution.observer)

    def _compute_block_joint(self, distribution: ResponseDistribution) -> Floats:
        """Return the probability of each pair of bins."""
        if not distribution.observer.decision_rule.response_utility:
            return distribution.compute_joint_bins((self.edges, self.edges))
        motor_matrix = self._build_motor_matrix(distribution.observer)
        return motor_matrix.T @ distribution.compute_joint_choices(self.edges) @ motor_matrix

    def _sample_reports(self, simulator: TrialSimulator, stimuli: Floats) -> Pair:
        """Return the responses whose bins contain the noisy targets, and uniformly random responses."""
        utility = simulator.observer.decision_rule.response_utility

        def choose_target(posterior: Posterior) -> Floats:
            assert utility
            return self._bin_targets[utility(posterior, self.edges).argmax(axis=-1)]

        targets = simulator.sample_estimates(stimuli, choose_target if utility else None)
        bin_indices = self.edges.searchsorted(self._add_motor_noise(targets, simulator))
        return self.responses[bin_indices], simulator.rng.choice(self.responses, targets.shape)

    @property
    def _bin_targets(self) -> Floats:
        """The motor target in each bin."""
        return self.responses

    def _build_motor_matrix(self, observer: Observer) -> Floats:
        """Return P(response | intended response), with a row for each intended response."""
        sigma, responses = self._get_motor_sigma(observer), self.responses
        return compute_normal_bins(self.edges, responses, sigma) if sigma else np.eye(len(responses))


@dataclass(frozen=True, repr=False, kw_only=True)
class Buttons(DiscreteEstimation):
    """The observer presses the button nearest to each estimate.

    Parameters
    ----------
    positions : sequence of float, optional
        The values that a stimulus can take, in ``unit``.
    conditions, levels_v, levels_a, names, unit : optional
        As for :class:`Task`.
    report : {"both", "visual", "auditory"}, default "both"
        The cues that are reported, in the columns ``r_v`` and ``r_a``.
    buttons : sequence of float, optional
        The positions of 2 to 2,000 buttons, at any spacing. By default they are the ``positions``.

    Examples
    --------
    >>> len(Buttons([-10, -5, 0, 5, 10]).stimuli)
    35
    """

    buttons: Sequence[float] | None = None

    description: ClassVar = "buttons"
    metric: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        buttons = self.positions if self.buttons is None else validate_numbers("buttons", self.buttons)
        if not 2 <= len(buttons) <= MAX_RESPONSES:
            problem, hint = f"buttons has {len(buttons):,} values.", f"Give from 2 to {MAX_RESPONSES:,}."
            raise InputError(problem, hint, parameter="buttons", value=buttons)
        self._set_field("buttons", tuple(sorted(buttons)))

    @classmethod
    def match_columns(cls, trials: pd.DataFrame) -> list[str]:
        """Match the report columns if their values are discrete."""
        columns = super().match_columns(trials)
        return columns if columns and len(_find_buttons(trials, columns)) else []

    @classmethod
    def infer_arguments(cls, trials: pd.DataFrame, response_columns: list[str]) -> dict[str, Any]:
        """Add ``buttons`` to the inferred arguments, falling back to every distinct response."""
        responses = drop_nan(trials[response_columns])
        buttons = list(_find_buttons(trials, response_columns)) or np.unique(responses)
        return super().infer_arguments(trials, response_columns) | {"buttons": buttons}

    @cached_property
    def responses(self) -> Floats:
        """The buttons, in increasing order."""
        return make_read_only(np.array(self.buttons))

    def _describe_responses(self) -> str:
        """List the buttons."""
        return f"one of the buttons {self.responses.tolist()}"

    def _get_defaults(self) -> dict[str, object]:
        """Add the default buttons."""
        return super()._get_defaults() | {"buttons": self.positions}


@dataclass(frozen=True, repr=False, kw_only=True)
class LeftRight(DiscreteEstimation):
    """The observer responds +1 if an estimate is above a reference, and −1 otherwise.

    Parameters
    ----------
    positions : sequence of float, optional
        The values that a stimulus can take, in ``unit``.
    conditions, levels_v, levels_a, names, unit : optional
        As for :class:`Task`.
    report : {"both", "visual", "auditory"}, default "both"
        The cues that are reported, in the columns ``r_v`` and ``r_a``.
    reference : float, default 0
        The boundary between left and right, in ``unit``.
    """

    reference: float = 0.0

    description: ClassVar = "left or right"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("reference", validate_float("reference", self.reference))

    @classmethod
    def match_columns(cls, trials: pd.DataFrame) -> list[str]:
        """Match columns of −1 and +1, unless those values are the positions of buttons."""
        columns = super().match_columns(trials)
        sign_columns = [name for name in columns if np.isin(drop_nan(trials[name]), [-1, 1]).all()]
        if not sign_columns or trials.attrs.get("buttons") not in (None, [-1, 1]):
            return []
        positions = find_positions(trials)
        other_responses = drop_nan(trials[[name for name in columns if name not in sign_columns]])
        is_counting = is_count_set(positions) and -1 not in drop_nan(trials[sign_columns])
        matches_positions = len(other_responses) and np.isin(other_responses, positions).mean() > 0.9
        has_buttons = matches_positions and 1 in positions
        return [] if is_counting or has_buttons or np.isin(positions, [-1, 1]).all() else sign_columns

    @classmethod
    def infer_arguments(cls, trials: pd.DataFrame, response_columns: list[str]) -> dict[str, Any]:
        """Add ``reference``: 0, or the middle of stimuli that are all on one side of 0."""
        min_position, max_position = find_positions(trials)[[0, -1]]
        reference = 0 if min_position < 0 < max_position else (min_position + max_position) / 2
        return super().infer_arguments(trials, response_columns) | {"reference": reference}

    @property
    def responses(self) -> Floats:
        """−1 for left and +1 for right."""
        return np.array([-1.0, 1.0])

    @cached_property
    def edges(self) -> Floats:
        """The reference."""
        return np.array([self.reference])

    @property
    def _bin_targets(self) -> Floats:
        """A point on each side of any reference."""
        return np.array([-1e300, 1e300])

    def _describe_responses(self) -> str:
        """Name the two responses."""
        return "−1 for left and 1 for right"


def _find_buttons(trials: pd.DataFrame, columns: list[str]) -> Floats:
    """Return the buttons that were passed to ``read_trials``, or else infer them from the responses."""
    buttons = trials.attrs.get("buttons")
    return infer_buttons(find_positions(trials), drop_nan(trials[columns])) if buttons is None else buttons
