"""Pointing: the response is the estimate itself."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_float, validate_int
from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Mask, Pair, mix_lapses
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.simulation import TrialSimulator
from perceptlib.cues.solvers.protocol import ResponseDistribution
from perceptlib.cues.tasks.conditions import make_read_only, validate_list
from perceptlib.cues.tasks.estimation import MAX_RESPONSES, Estimation
from perceptlib.cues.tasks.predictions import Prediction
from perceptlib.cues.tasks.table import TrialTable
from perceptlib.cues.tasks.task import Scorer
from perceptlib.errors import Hint, InputError
from perceptlib.io.trials.values import drop_nan

MAX_COARSE_BINS = 400


@dataclass(frozen=True, repr=False, kw_only=True)
class Pointer(Estimation):
    """The observer points at each estimate, so that responses are continuous.

    Parameters
    ----------
    positions : sequence of float, optional
        The values that a stimulus can take, in ``unit``.
    conditions, levels_v, levels_a, names, unit : optional
        As for :class:`Task`.
    report : {"both", "visual", "auditory"}, default "both"
        The cues that are reported, in the columns ``r_v`` and ``r_a``.
    limits : tuple of float, optional
        The range ``(low, high)`` of a lapse, and of the grid on which densities are tabulated. By default it
        is three times as wide as the positions.
    points : int, default 121
        The number of equally spaced grid points, from 2 to 2,000.
    """

    limits: tuple[float, float] = None  # type: ignore[assignment]  # set by __post_init__
    points: int = 121

    description: ClassVar = "pointing"
    continuous: ClassVar = True
    metric: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        bounds = self._get_defaults()["limits"] if self.limits is None else self.limits
        limits = tuple(validate_float("A limit", bound) for bound in validate_list("limits", bounds))
        if len(limits) != 2 or limits[0] >= limits[1]:
            raise InputError.from_value("limits", limits, "Give the range of the pointer as (low, high).")
        self._set_field("limits", limits)
        self._set_field("points", validate_int("points", self.points, 2, MAX_RESPONSES))

    @classmethod
    def infer_arguments(cls, trials: pd.DataFrame, response_columns: list[str]) -> dict[str, Any]:
        """Add ``limits`` to the inferred arguments, 5% beyond the stimuli and responses."""
        positions = drop_nan(trials[["s_v", "s_a", *response_columns]])
        margin = 0.05 * np.ptp(positions)
        limits = positions.min() - margin, positions.max() + margin
        return super().infer_arguments(trials, response_columns) | {"limits": limits}

    @cached_property
    def responses(self) -> Floats:
        """The grid on which densities are tabulated."""
        return make_read_only(np.linspace(*self.limits, self.points))

    @property
    def step(self) -> float:
        """The spacing of the grid."""
        return (self.limits[1] - self.limits[0]) / (self.points - 1)

    @cached_property
    def edges(self) -> Floats:
        """The edges of the bins, each one step wide, that are centred on the grid."""
        return self.limits[0] + self.step * (np.arange(self.points + 1) - 0.5)

    @property
    def lapse_probability(self) -> float:
        """The density of a response on a lapse."""
        return 1 / (self.limits[1] - self.limits[0])

    def compute_probabilities(self, observer: Observer) -> Floats:
        """Return the probability of each bin."""
        return super().compute_probabilities(observer) * self.step

    def compute_means(self, prediction: Prediction) -> Floats:
        """Return the mean reports, including those beyond the limits."""
        observer, means = prediction.observer, np.full(self.stimuli.shape, np.nan)
        for distribution in self._iterate_distributions(observer):
            for cue in set(distribution.block.cues) & set(self.reported):
                gain, offset = _get_calibration(observer, cue)
                means[distribution.block.rows, cue] = gain * distribution.compute_means(cue) + offset
        return mix_lapses(means, observer.lapse, sum(self.limits) / 2)

    def parse_responses(self, table: TrialTable, name: str, response_mask: Mask) -> Floats:
        """Return the values of column ``name`` unchanged; NaN outside the mask."""
        return np.where(response_mask, table.parse_numbers(name), np.nan)

    def build_joint_scorer(self, conditions: Indices, reports_v: Floats, reports_a: Floats) -> Scorer:
        """Return a scorer of joint densities, which exist only with motor noise."""
        groups = self._group_by_block(conditions)

        def score_pairs(observer: Observer) -> Floats:
            if not observer.sigma_motor:
                problem = "sigma_motor is 0, so fused estimates are exactly equal and have no joint density."
                hints = "Give sigma_motor above 0.", Hint("Or score the reports separately", "joint", False)
                raise InputError(problem, *hints, parameter="sigma_motor", value=observer.sigma_motor)
            gain, offset = _get_calibration(observer, AUDITORY)
            densities = np.empty((3, len(conditions)))  # joint, visual, auditory
            distributions = self._iterate_distributions(observer)
            for distribution, (indices, rows) in zip(distributions, groups, strict=True):
                if len(indices):
                    raw_reports = reports_v[indices], (reports_a[indices] - offset) / gain
                    densities[:, indices] = distribution.compute_joint_densities(rows, *raw_reports)
            density_v, density_a = self._add_lapses(np.stack([densities[1], densities[2] / gain]), observer)
            return self._add_joint_lapses(densities[0] / gain, (density_v, density_a), observer)

        return score_pairs

    def coarsen_responses(self, bin_count: int) -> Self:
        """Return this task with about ``bin_count`` grid steps across the stimuli."""
        width = self.limits[1] - self.limits[0]
        step_count = math.ceil(round(bin_count * width / (np.ptp(self.positions) or width), 6))
        return replace(self, points=min(step_count, MAX_COARSE_BINS) + 1)

    def _score_block(
        self, distribution: ResponseDistribution, cue: int, rows: Indices, reports: Floats
    ) -> Floats:
        """Return the density at each value."""
        gain, offset = _get_calibration(distribution.observer, cue)
        return distribution.compute_densities(cue, rows, (reports - offset) / gain) / gain

    def _compute_block_marginal(self, distribution: ResponseDistribution, cue: int) -> Floats:
        """Return the mean density in each bin."""
        edges = self._transform_edges(distribution.observer, cue)
        return distribution.compute_bins(cue, edges)[:, 1:-1] / self.step

    def _compute_block_joint(self, distribution: ResponseDistribution) -> Floats:
        """Return the mean density in each pair of bins."""
        edges = self.edges, self._transform_edges(distribution.observer, AUDITORY)
        return distribution.compute_joint_bins(edges)[:, 1:-1, 1:-1] / self.step**2

    def _sample_reports(self, simulator: TrialSimulator, stimuli: Floats) -> Pair:
        """Return the calibrated noisy estimates, and uniformly random positions."""
        reports = self._add_motor_noise(simulator.sample_estimates(stimuli), simulator)
        gain, offset = _get_calibration(simulator.observer, AUDITORY)
        reports[:, AUDITORY] = gain * reports[:, AUDITORY] + offset
        return reports, simulator.rng.uniform(*self.limits, reports.shape)

    def _transform_edges(self, observer: Observer, cue: int) -> Floats:
        """Return the edges before the report's gain and offset are applied."""
        gain, offset = _get_calibration(observer, cue)
        return (self.edges - offset) / gain

    def _get_defaults(self) -> dict[str, object]:
        """Add the default limits."""
        minimum, maximum = min(self.positions), max(self.positions)
        return super()._get_defaults() | {
            "limits": (minimum - (maximum - minimum), maximum + (maximum - minimum))
        }


def _get_calibration(observer: Observer, cue: int) -> tuple[float, float]:
    """Return the gain and offset of a report. The visual report is the reference."""
    return (1.0, 0.0) if cue == VISUAL else (observer.report_gain_a, observer.report_offset_a)
