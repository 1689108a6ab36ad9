"""Two-interval forced choice, as in Ernst & Banks (2002) and Alais & Burr (2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from perceptlib._validation import validate_choice
from perceptlib.cues.arrays import Floats, Indices, Mask
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.simulation import TrialSimulator
from perceptlib.cues.solvers.blocks import Block, split_into_blocks
from perceptlib.cues.solvers.comparison import compare_estimates
from perceptlib.cues.solvers.dispatch import create_distribution
from perceptlib.cues.tasks.conditions import Condition, validate_list
from perceptlib.cues.tasks.judgement import Judgement
from perceptlib.cues.tasks.table import find_unique_rows
from perceptlib.errors import InputError


@dataclass(frozen=True, repr=False, kw_only=True)
class TwoInterval(Judgement):
    """The observer estimates a test and a standard, and reports which is greater.

    The column ``above`` is 1 if the estimate of the test exceeds that of the standard, and 0 otherwise.

    Parameters
    ----------
    positions : sequence of float, optional
        The values that the test can take, in ``unit``.
    conditions : table, optional
        In place of ``positions`` and ``standards``, any rows of ``(s_v, s_a, standard_v, standard_a)``,
        optionally followed by ``level_v`` and ``level_a``.
    levels_v, levels_a, names, unit : optional
        As for :class:`Task`.
    standards : sequence of tuple, optional
        Pairs ``(s_v, s_a)``, with None for an absent cue. Each is compared with a test at each position,
        which has the same cues. The default is the middle position, with both cues and with each alone.
    report : {"visual", "auditory"}, default "visual"
        The estimate that is compared in an interval that has both cues.
    """

    standards: Sequence[Condition] | None = None
    report: str = "visual"

    description: ClassVar = "two intervals"
    column: ClassVar = "above"
    yes_label: ClassVar = "above"
    no_label: ClassVar = "below"
    stimulus_columns: ClassVar = ("s_v", "s_a", "standard_v", "standard_a")

    def __post_init__(self) -> None:
        if self.standards is not None:
            pairs = [validate_list("A standard", pair) for pair in validate_list("standards", self.standards)]
            if not pairs or any(len(pair) != 2 for pair in pairs):
                raise InputError.from_value("standards", self.standards, "Give a list of (s_v, s_a).")
            self._set_field("standards", tuple(self._validate_condition(pair * 2)[2:] for pair in pairs))
        validate_choice("report", self.report, ("visual", "auditory"))
        super().__post_init__()

    @property
    def reported(self) -> tuple[int, ...]:
        """The cue that ``report`` names."""
        return (int(self.report == "auditory"),)

    def _compute_judgements(self, observer: Observer) -> Floats:
        """Return the probabilities that the test's estimate is below and above the standard's."""
        self._validate_observer(observer)
        blocks, interval_indices = self._unique_intervals
        compared_cues = [self.reported[0] if block.is_bimodal else block.cues[0] for block in blocks]
        distributions = [create_distribution(observer, block) for block in blocks]
        return compare_estimates(list(zip(distributions, compared_cues, strict=True)), *interval_indices.T)

    def _sample_judgements(self, simulator: TrialSimulator, stimuli: Floats) -> Mask:
        """Simulate both intervals, and break ties at random."""

        def sample_interval(interval_stimuli: Floats) -> Floats:
            estimates = simulator.sample_estimates(interval_stimuli)
            target_estimates = estimates[:, self.reported[0]]
            fallback_estimates = estimates[:, 1 - self.reported[0]]
            return np.where(np.isnan(target_estimates), fallback_estimates, target_estimates)

        s_test, s_standard = sample_interval(stimuli[:, :2]), sample_interval(stimuli[:, 2:])
        return np.where(s_test == s_standard, simulator.rng.random(len(s_test)) < 0.5, s_test > s_standard)

    @cached_property
    def _unique_intervals(self) -> tuple[tuple[Block, ...], Indices]:
        """The distinct intervals as blocks, and the indices of each condition's test and standard."""
        stimuli = self.interval_stimuli.reshape(-1, 2)
        levels = np.where(np.isnan(stimuli), 0, self.levels.repeat(2, axis=0))
        first_rows, interval_indices = find_unique_rows([*stimuli.T, *levels.T])
        return split_into_blocks(stimuli[first_rows], levels[first_rows]), interval_indices.reshape(-1, 2)

    def _list_default_conditions(self) -> list[Condition]:
        """Pair each standard with a test at each position."""
        median = float(np.median(self.positions))
        standards = self.standards or [(median, median), (median, None), (None, median)]
        return [
            (*(None if s is None else test_position for s in standard), *standard)
            for standard in standards
            for test_position in self.positions
        ]

    def _count_default_conditions(self) -> int:
        """Return the approximate number of default conditions at all levels."""
        standard_count = len(self.standards) if self.standards else 3
        return super()._count_default_conditions() // len(self.positions) * standard_count
