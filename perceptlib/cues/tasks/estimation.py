"""The base of the tasks in which each cue's estimate is reported, as a position or a count."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Mask, Pair
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.simulation import TrialSimulator
from perceptlib.cues.solvers.protocol import ResponseDistribution
from perceptlib.cues.tasks.predictions import Prediction
from perceptlib.cues.tasks.task import Scorer, Task
from perceptlib.errors import InputError

MAX_RESPONSES = 2_000
MAX_PREDICTION_SIZE = 50_000_000
REPORTED_CUES = {"both": (VISUAL, AUDITORY), "visual": (VISUAL,), "auditory": (AUDITORY,)}


@dataclass(frozen=True, repr=False, kw_only=True)
class Estimation(Task):
    """A task with a report for one cue or both. The two reports of a trial lapse independently."""

    report: str = "both"

    supported_columns: ClassVar = ("r_v", "r_a")

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_choice("report", self.report, REPORTED_CUES)

    @classmethod
    def infer_arguments(cls, trials: pd.DataFrame, response_columns: list[str]) -> dict[str, Any]:
        """Add ``report`` to the inferred arguments."""
        report = "both" if response_columns[1:] else {"r_v": "visual", "r_a": "auditory"}[response_columns[0]]
        return super().infer_arguments(trials, response_columns) | {"report": report}

    @property
    def reported(self) -> tuple[int, ...]:
        """The cues that ``report`` names."""
        return REPORTED_CUES[self.report]

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The columns of the reported cues."""
        return tuple(self.supported_columns[cue] for cue in self.reported)

    @property
    def response_labels(self) -> tuple[str, ...]:
        """The names of the reported cues."""
        return tuple(self.names[cue] for cue in self.reported)

    def compute_response_mask(self, stimuli: Floats) -> Mask:
        """Return whether each reported cue is present in each row of ``stimuli``."""
        return ~np.isnan(stimuli[:, self.reported])

    def predict(self, observer: Observer) -> Prediction:
        """Return the distribution of each report."""
        return Prediction(observer, self, *self.compute_marginals(observer))

    def compute_probabilities(self, observer: Observer) -> Floats:
        """Return the marginals of the reported cues, with the conditions first."""
        return self.compute_marginals(observer)[list(self.reported)].transpose(1, 0, 2)

    def compute_marginals(self, observer: Observer) -> Floats:
        """Return probabilities or densities with shape (2, conditions, responses); NaN without a report."""
        table = np.full(validate_shape(2, len(self.stimuli), len(self.responses)), np.nan)
        for distribution in self._iterate_distributions(observer):
            for cue in distribution.block.cues:
                if cue in self.reported:
                    table[cue, distribution.block.rows] = self._compute_block_marginal(distribution, cue)
        return self._add_lapses(table, observer)

    def compute_joint(self, observer: Observer) -> Floats:
        """Return the joint distribution, of shape (conditions, responses, responses); NaN without a pair."""
        table = np.full(validate_shape(len(self.stimuli), len(self.responses), len(self.responses)), np.nan)
        for distribution in self._iterate_distributions(observer):
            if distribution.block.is_bimodal and self.report == "both":
                table[distribution.block.rows] = self._compute_block_joint(distribution)
        if not observer.lapse:
            return table
        if self.continuous:  # the table omits the reports beyond the limits
            marginal_v, marginal_a = self.compute_marginals(observer)
        else:
            marginal_v, marginal_a = self._add_lapses(
                np.stack([table.sum(axis=2), table.sum(axis=1)]), observer
            )
        return self._add_joint_lapses(table, (marginal_v[:, :, None], marginal_a[:, None, :]), observer)

    def compute_means(self, prediction: Prediction) -> Floats:
        """Return the mean visual and auditory reports, with shape (conditions, 2)."""
        return np.stack([prediction.visual @ self.responses, prediction.auditory @ self.responses], axis=1)

    def build_scorer(self, conditions: Indices, columns: Indices, responses: Floats) -> Scorer:
        """Return a scorer that computes only the cues and blocks in which there is a response."""
        cues = np.array(self.reported)[columns]
        groups_by_cue = [self._group_by_block(np.where(cues == cue, conditions, -1)) for cue in range(2)]

        def score_responses(observer: Observer) -> Floats:
            scores, distributions = np.empty(len(responses)), self._iterate_distributions(observer)
            for distribution, *groups in zip(distributions, *groups_by_cue, strict=True):
                for cue, (indices, block_rows) in enumerate(groups):
                    if len(indices):
                        scores[indices] = self._score_block(distribution, cue, block_rows, responses[indices])
            return self._add_lapses(scores, observer)

        return score_responses

    def _sample_responses(self, simulator: TrialSimulator, stimuli: Floats) -> Floats:
        """Simulate the reports, and replace each by a random one with probability ``lapse``."""
        reports, random_reports = self._sample_reports(simulator, stimuli)
        lapse_mask = simulator.rng.random(reports.shape) < simulator.observer.lapse
        np.copyto(reports, random_reports, where=lapse_mask)
        return reports.T[list(self.reported)].T

    @abstractmethod
    def _compute_block_marginal(self, distribution: ResponseDistribution, cue: int) -> Floats:
        """Return one report's distribution without lapses, with shape (block conditions, responses)."""

    @abstractmethod
    def _compute_block_joint(self, distribution: ResponseDistribution) -> Floats:
        """Return the joint without lapses, with shape (block conditions, responses, responses)."""

    @abstractmethod
    def _score_block(
        self, distribution: ResponseDistribution, cue: int, rows: Indices, reports: Floats
    ) -> Floats:
        """Return the probability or density, without lapses, of each value in its row of the block."""

    @abstractmethod
    def _sample_reports(self, simulator: TrialSimulator, stimuli: Floats) -> Pair:
        """Return the reports without a lapse and those on a lapse, each with shape (trials, 2)."""

    def _add_motor_noise(self, targets: Floats, simulator: TrialSimulator) -> Floats:
        """Add Gaussian motor noise to ``targets`` in place, and return them."""
        targets += simulator.rng.normal(0.0, self._get_motor_sigma(simulator.observer), targets.shape)
        return targets

    def _group_by_block(self, conditions: Indices) -> list[tuple[Indices, Indices]]:
        """For each block, return the indices of the ``conditions`` in it and their rows there. Skip −1."""
        groups = []
        for block in self.blocks:
            indices = np.flatnonzero(np.isin(conditions, block.rows))
            groups.append((indices, block.rows.searchsorted(conditions[indices])))
        return groups

    def _add_joint_lapses(self, joint_table: Floats, marginals: Pair, observer: Observer) -> Floats:
        """Add independent lapses to ``joint_table``, given ``marginals`` that already include them."""
        lapse_mass = observer.lapse * self.lapse_probability
        return (1 - observer.lapse) ** 2 * joint_table + lapse_mass * (sum(marginals) - lapse_mass)


def validate_shape(*shape: int) -> tuple[int, ...]:
    """Return the shape of a prediction if it has at most ``MAX_PREDICTION_SIZE`` elements."""
    if math.prod(shape) > MAX_PREDICTION_SIZE:
        problem = f"The prediction would have shape {shape}, over {MAX_PREDICTION_SIZE:,} numbers."
        raise InputError(problem, "Use fewer conditions at a time, or fewer responses.", parameter="task")
    return shape
