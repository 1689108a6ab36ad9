"""The base of the tasks with one binary response, and the unity judgement."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from perceptlib.cues.arrays import Floats, Indices, Mask
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.simulation import TrialSimulator
from perceptlib.cues.solvers.protocol import ResponseDistribution
from perceptlib.cues.tasks.predictions import JudgementPrediction
from perceptlib.cues.tasks.task import Scorer, Task


@dataclass(frozen=True, repr=False)
class Judgement(Task):
    """A task whose response, in ``column``, is 1 for ``yes_label`` and 0 for ``no_label``.

    A subclass sets ``description`` and ``column``, and implements ``compute_evidence``.
    """

    column: ClassVar[str]
    yes_label: ClassVar[str] = "yes"
    no_label: ClassVar[str] = "no"

    def __init_subclass__(cls) -> None:
        cls.supported_columns = (cls.column,)

    def compute_evidence(self, observer: Observer, x_v: Floats, x_a: Floats) -> Floats:
        """Return a decision variable that is positive for the cues to which the observer responds 1."""
        raise NotImplementedError

    @property
    def responses(self) -> Floats:
        """0 and 1."""
        return np.array([0.0, 1.0])

    def compute_probabilities(self, observer: Observer) -> Floats:
        """Return the probabilities of 0 and 1, with shape (conditions, 1, 2)."""
        return self._add_lapses(self._compute_judgements(observer), observer)[:, None]

    def predict(self, observer: Observer) -> JudgementPrediction:
        """Return the probability of responding 1 in each condition."""
        return JudgementPrediction(observer, self, self.compute_probabilities(observer)[:, 0, 1])

    def build_scorer(self, conditions: Indices, columns: Indices, responses: Floats) -> Scorer:
        """Return a scorer that indexes the table of probabilities."""
        indices = conditions, columns, responses.astype(int)
        return lambda observer: self.compute_probabilities(observer)[indices]

    def _compute_judgements(self, observer: Observer) -> Floats:
        """Return the probabilities of 0 and 1 without lapses, with shape (conditions, 2)."""
        table = np.empty((len(self.stimuli), 2))
        for distribution in self._iterate_distributions(observer):
            table[distribution.block.rows] = self._compute_block_judgements(distribution)
        return table

    def _compute_block_judgements(self, distribution: ResponseDistribution) -> Floats:
        """Return the probabilities of 0 and 1 without lapses, for the conditions of one block."""
        return distribution.compute_signs(partial(self.compute_evidence, distribution.observer))

    def _sample_judgements(self, simulator: TrialSimulator, stimuli: Floats) -> Mask:
        """Simulate whether the observer responds 1 on each trial, without lapses."""
        return (
            self.compute_evidence(simulator.bimodal_observer.observer, *simulator.sample_cues(stimuli).T) > 0
        )

    def _sample_responses(self, simulator: TrialSimulator, stimuli: Floats) -> Floats:
        """Simulate the judgements, and replace each by a random one with probability ``lapse``."""
        judgements, rng = self._sample_judgements(simulator, stimuli), simulator.rng
        lapse_mask = rng.random(len(stimuli)) < simulator.observer.lapse
        return np.where(lapse_mask, rng.random(len(stimuli)) < 0.5, judgements)[:, None]

    def _describe_responses(self) -> str:
        """Name the two responses."""
        return f"1 for {self.yes_label} and 0 for {self.no_label}"


@dataclass(frozen=True, repr=False)
class Unity(Judgement):
    """The observer reports whether the two cues had a common cause.

    The column ``unity`` is 1 for "same" when the posterior probability of a common cause exceeds ½, or with
    that probability under the matching strategy. Every condition has both cues.

    Parameters
    ----------
    positions : sequence of float, optional
        The values that a stimulus can take, in ``unit``.
    conditions, levels_v, levels_a, names, unit : optional
        As for :class:`Task`.
    """

    description: ClassVar = "same or different"
    column: ClassVar = "unity"
    yes_label: ClassVar = "same"
    no_label: ClassVar = "different"
    needs_both_cues: ClassVar = True

    def _compute_block_judgements(self, distribution: ResponseDistribution) -> Floats:
        """Return the probabilities of "different" and "same"."""
        return distribution.compute_unity()

    def _sample_judgements(self, simulator: TrialSimulator, stimuli: Floats) -> Mask:
        """Simulate whether the observer reports "same"."""
        return simulator.sample_unity(stimuli)
