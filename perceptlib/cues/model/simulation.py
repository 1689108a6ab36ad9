"""The generative process of a trial, from sources to estimates, which the solvers integrate exactly."""

from collections.abc import Callable

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Mask, Values
from perceptlib.cues.model.observer import Observer, resolve_observer
from perceptlib.cues.model.posterior import Posterior
from perceptlib.errors import InputError

BATCH_SIZE = 20_000  # trials at a time, because a belief may sum over hundreds of nodes for each

ReportFunction = Callable[[Posterior], Values]


class TrialSimulator:
    """Samples trials that share their reliability levels.

    The ``stimuli`` of each method are the sources s_v and s_a, with shape (trials, 2); NaN if absent.

    Parameters
    ----------
    observer : Observer
        The observer.
    levels : tuple of int
        The index of each cue's reliability level.
    rng : numpy.random.Generator
        The source of every draw.

    Attributes
    ----------
    bimodal_observer, unimodal_observer : ResolvedObserver
        The observer on trials with both cues, and on trials with one.
    """

    def __init__(self, observer: Observer, levels: tuple[int, int], rng: np.random.Generator) -> None:
        self.observer, self.rng = observer, rng
        self.bimodal_observer = resolve_observer(observer, levels, is_bimodal=True)
        self.unimodal_observer = resolve_observer(observer, levels, is_bimodal=False)

    def sample_cues(self, stimuli: Floats) -> Floats:
        """Return the cues x_v and x_a, with shape (trials, 2); NaN for an absent one."""
        cues = self.rng.standard_normal(stimuli.shape)
        for cue, modality in enumerate(self.bimodal_observer.encoding):
            unimodal_ratio = self.unimodal_observer.encoding[cue].sigma / modality.sigma
            if unimodal_ratio != 1:  # attention factors apply only to bimodal trials
                cues[np.isnan(stimuli[:, 1 - cue]), cue] *= unimodal_ratio
            cues[:, cue] = modality.sample_cues(stimuli[:, cue], cues[:, cue])
        return cues

    def sample_estimates(self, stimuli: Floats, report: ReportFunction | None = None) -> Floats:
        """Return the estimates, or another ``report`` of each posterior, with shape (trials, 2)."""
        report = report or self.bimodal_observer.strategy.estimate
        cues, estimates = self.sample_cues(stimuli), np.full(stimuli.shape, np.nan)
        for cue in (VISUAL, AUDITORY):
            for rows in _split_batches(np.isnan(cues[:, 1 - cue])):
                estimates[rows, cue] = report(
                    self.unimodal_observer.compute_unimodal_posterior(cue, cues[rows, cue])
                )
        for rows in _split_batches(~np.isnan(stimuli[:, VISUAL] + stimuli[:, AUDITORY])):
            # Inverse transform sampling: the last outcome whose cumulative probability the draw reaches.
            draws, batch_estimates = self.rng.random(len(rows)), np.empty((2, len(rows)))
            for outcome in self.bimodal_observer.list_outcomes(*cues.T.take(rows, axis=1)):
                for cue, posterior in enumerate(outcome.reports):
                    batch_estimates[cue] = np.where(draws >= 0, report(posterior), batch_estimates[cue])
                draws = draws - outcome.compute_probability()
            estimates[rows, VISUAL], estimates[rows, AUDITORY] = batch_estimates
        if (np.isfinite(estimates) == np.isnan(cues)).any():
            problem = f"{self.observer.get_title()} returned an estimate that is NaN or infinite."
            raise InputError(problem, "Return finite estimates for any cues.", parameter="observer")
        return estimates

    def sample_unity(self, stimuli: Floats) -> Mask:
        """Return whether the observer reports a common cause on each trial, all of which are bimodal."""
        cues, w = self.sample_cues(stimuli), np.empty(len(stimuli))
        for start in range(0, len(w), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            w[rows] = self.bimodal_observer.observer.common_cause(*cues[rows].T)
        return w > (self.rng.random(len(w)) if self.bimodal_observer.strategy.is_stochastic else 0.5)


def _split_batches(mask: Mask) -> list[Indices]:
    """Return the indices at which ``mask`` is true, in batches of at most ``BATCH_SIZE``."""
    indices = np.flatnonzero(mask)
    return [indices[start : start + BATCH_SIZE] for start in range(0, len(indices), BATCH_SIZE)]
