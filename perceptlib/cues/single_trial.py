"""Inference on a single trial, and its difference from the distribution of responses over many trials."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from perceptlib._validation import validate_float
from perceptlib.cues.arrays import Floats
from perceptlib.cues.display import ColumnarResult
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.tasks import Pointer
from perceptlib.cues.tasks.estimation import MAX_RESPONSES
from perceptlib.errors import Hint, InputError


@dataclass(frozen=True, eq=False, repr=False)
class Inference(ColumnarResult):  # numpydoc ignore=PR01
    """An observer's inference from one pair of cues. An axis of length 2 is visual, then auditory.

    Attributes
    ----------
    observer : Observer
        The observer.
    cues : tuple of float
        The cues ``x_v`` and ``x_a``.
    grid : ndarray of shape (n,)
        The source positions at which the curves are evaluated.
    likelihoods : ndarray of shape (2, n)
        The density of each cue, as a function of its source.
    posteriors : ndarray of shape (2, n)
        The marginal posterior density of each source.
    estimates : tuple of float
        The estimates of ``s_v`` and ``s_a``.
    """

    observer: Observer
    cues: tuple[float, float]
    grid: Floats
    likelihoods: Floats
    posteriors: Floats
    estimates: tuple[float, float]

    @property
    def common_cause(self) -> float:
        """The posterior probability of one source."""
        return float(self.observer.common_cause(*self.cues))

    @property
    def prior(self) -> Floats:
        """The prior density over ``(s_v, s_a)``, with shape (n, n), without the mass on the diagonal."""
        return self.observer.prior(self.grid[:, None], self.grid)

    @property
    def prior_on_diagonal(self) -> Floats:
        """The density of the prior mass that lies exactly on ``s_v = s_a``, with shape (n,)."""
        return self.observer.prior_on_diagonal(self.grid)

    @property
    def plane(self) -> Floats:
        """The posterior mass of each cell over ``(s_v, s_a)``, with shape (n, n), diagonal included."""
        return self.observer.compute_joint_posterior(*self.cues, self.grid)

    def columns(self) -> dict[str, ArrayLike]:
        """Return the grid, the likelihoods and the posteriors as columns.

        Returns
        -------
        dict of str to ndarray
            One row for each grid point.
        """
        return _build_columns(self.grid, likelihood=self.likelihoods, posterior=self.posteriors)

    def _format_heading(self) -> list[str]:
        """State the cues and the estimates."""
        cues_text, estimates_text = ("({:.4g}, {:.4g})".format(*pair) for pair in (self.cues, self.estimates))
        return [f"{self.observer!r} takes the cues {cues_text} for sources at {estimates_text}"]


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorAndResponses(ColumnarResult):  # numpydoc ignore=PR01
    """A posterior beside the distribution of estimates. An axis of length 2 is visual, then auditory.

    Attributes
    ----------
    observer : Observer
        The observer.
    stimuli : tuple of float
        The stimuli ``s_v`` and ``s_a``.
    grid : ndarray of shape (n,)
        The positions at which the densities are evaluated.
    posteriors : ndarray of shape (2, n)
        The posterior densities on a trial whose cues have no noise.
    responses : ndarray of shape (2, n)
        The densities of the estimates over all trials.
    """

    observer: Observer
    stimuli: tuple[float, float]
    grid: Floats
    posteriors: Floats
    responses: Floats

    @property
    def distance(self) -> Floats:
        """The total variation distance between the two densities on the grid, with shape (2,)."""
        return np.abs(self.posteriors - self.responses).sum(axis=1) * (self.grid[1] - self.grid[0]) / 2

    def columns(self) -> dict[str, ArrayLike]:
        """Return the grid and the densities as columns.

        Returns
        -------
        dict of str to ndarray
            One row for each grid point.
        """
        return _build_columns(self.grid, posterior=self.posteriors, responses=self.responses)

    def _format_heading(self) -> list[str]:
        """State the distances."""
        percent_v, percent_a = (f"{distance:.1%}" for distance in self.distance)
        return [f"Posterior and responses of {self.observer!r} differ by {percent_v} and {percent_a}"]


def infer(observer: Observer, x_v: float, x_a: float, grid: ArrayLike | None = None) -> Inference:
    """Compute the likelihoods, posterior and estimates for one pair of cues.

    Parameters
    ----------
    observer : Observer
        An observer with one sigma for each cue; see :meth:`Observer.at_level`.
    x_v, x_a : float
        The internal cues, in the units of the stimuli.
    grid : array_like of shape (n,), optional
        Increasing, evenly spaced positions. By default, 241 points cover the cues and the estimates.

    Returns
    -------
    ~perceptlib.cues.single_trial.Inference
        The curves on the grid, and the estimates.
    """
    cues = validate_float("x_v", x_v), validate_float("x_a", x_a)
    grid = _resolve_grid(_validate_single_level(observer), cues, grid)
    modalities = zip(observer.assumed_encoding, cues, strict=True)
    log_likelihoods = [modality.compute_log_likelihood(x, grid) for modality, x in modalities]
    s_v, s_a = observer.estimate(*np.array(cues))
    posteriors = np.array(observer.compute_posterior_densities(*cues, grid))
    return Inference(observer, cues, grid, np.exp(log_likelihoods), posteriors, (float(s_v), float(s_a)))


def posterior_and_responses(
    observer: Observer, s_v: float, s_a: float, grid: ArrayLike | None = None
) -> PosteriorAndResponses:
    """Compare the posterior for noiseless cues with the distribution of estimates over trials.

    The two are equal for fusion and for segregation with a flat prior. With a Gaussian prior, including
    Bresciani's, the means agree but the estimates vary less. For other observers the shapes differ too.

    Parameters
    ----------
    observer : Observer
        An observer with one sigma for each cue. Its lapses and motor noise are ignored.
    s_v, s_a : float
        The stimuli.
    grid : array_like of shape (n,), optional
        As for :func:`infer`.

    Returns
    -------
    ~perceptlib.cues.single_trial.PosteriorAndResponses
        Both densities, as means within half a step of each grid point.
    """
    stimuli = validate_float("s_v", s_v), validate_float("s_a", s_a)
    modality_v, modality_a = _validate_single_level(observer).encoding
    x_v, x_a = float(modality_v.compute_mean(stimuli[0])), float(modality_a.compute_mean(stimuli[1]))
    grid = _resolve_grid(observer, (x_v, x_a), grid)
    task = Pointer(conditions=[stimuli], limits=(grid[0], grid[-1]), points=len(grid))
    responses = task.compute_marginals(replace(observer, lapse=0.0, sigma_motor=0.0))[:, 0]
    posteriors = np.array(observer.compute_posterior_densities(x_v, x_a, grid))
    return PosteriorAndResponses(observer, stimuli, grid, posteriors, responses)


def _validate_single_level(observer: Observer) -> Observer:
    """Return ``observer`` if it has one sigma for each cue."""
    if any(isinstance(sigma, tuple) for sigma in observer.sigmas):
        problem = "The observer has several reliability levels."
        hint = Hint("Choose one", code="observer.at_level(…)")
        raise InputError(problem, hint, parameter="observer", value=observer)
    return observer


def _resolve_grid(observer: Observer, cues: tuple[float, float], grid: ArrayLike | None) -> Floats:
    """Validate ``grid``, or build one that extends 4 sigmas beyond the cues and the estimates."""
    if grid is None:
        centers = np.array([cues, observer.estimate(*np.array(cues))])
        margins = 4 * np.array([observer.assumed_encoding[i].compute_sigma(x) for i, x in enumerate(cues)])
        return np.linspace((centers - margins).min(), (centers + margins).max(), 241)
    grid = np.array(grid, dtype=float)
    steps = np.diff(grid.ravel())
    if grid.ndim != 1 or not 2 <= len(grid) <= MAX_RESPONSES or not np.ptp(steps) < 1e-6 * steps[0]:
        hint = f"Give 2 to {MAX_RESPONSES:,} increasing, evenly spaced positions."
        raise InputError(f"grid is {np.array2string(grid, threshold=8)}.", hint, parameter="grid", value=grid)
    return grid


def _build_columns(grid: Floats, **curves: Floats) -> dict[str, ArrayLike]:
    """Return the grid as column ``s``, and each curve as two columns with the suffixes ``_v`` and ``_a``."""
    columns: dict[str, ArrayLike] = {"s": grid}
    for name, (visual_curve, auditory_curve) in curves.items():
        columns |= {f"{name}_v": visual_curve, f"{name}_a": auditory_curve}
    return columns
