"""An observer whose prior is a table, such as the one that Shams, Ma & Beierholm (2005) estimated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Pair, Values, logit
from perceptlib.cues.model.beliefs import Belief
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.posterior import Normal, Posterior
from perceptlib.errors import InputError

MAX_POSITIONS = 201
LOG_ZERO = -1e200  # finite, so that a difference of two logs is never NaN


@dataclass
class GridBelief(Belief):
    """Point masses ``table[i, j]``, which sum to 1, at (s_v, s_a) = (positions[i], positions[j]).

    A common cause means i = j. In the intermediate arrays, the first axis runs over the positions.
    """

    positions: Floats
    table: Floats
    sigmas: tuple[float, float]

    is_mixture = False
    is_smooth = False  # with small sigmas, the posterior mean is nearly a staircase

    def compute_posteriors(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Return the posterior means."""
        means = map(self._compute_mean, self._compute_log_marginals(x_v, x_a))
        return [Posterior.from_distribution(Normal(mean)) for mean in means]

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Normal:
        """Return the posterior mean under the marginal prior."""
        log_prior = _expand_like(compute_finite_log(self.table.sum(axis=1 - cue)), x)
        return Normal(self._compute_mean(self._compute_log_likelihood(cue, x) + log_prior))

    def compute_common_probability(self, x_v: Values, x_a: Values) -> Floats:
        """Return the posterior mass on the diagonal."""
        x_v, x_a = _match_dimensions(x_v, x_a)
        log_weights = self.compute_log_weights(VISUAL, x_a)
        posterior = _normalize_log_weights(self._compute_log_likelihood(VISUAL, x_v) + log_weights)
        return (posterior * self.compute_diagonal_fraction(x_a, log_weights)).sum(axis=0)

    def compute_log_odds(self, x_v: Values, x_a: Values) -> Floats:
        """Return the log odds of the diagonal."""
        return logit(np.minimum(self.compute_common_probability(x_v, x_a), 1.0))

    def compute_prior(self, s_v: Values, s_a: Values) -> Floats:
        """Return the prior as a histogram, with each mass spread over the bin around its position."""
        (rows, inverse_widths_v), (columns, inverse_widths_a) = self._find_bins(s_v), self._find_bins(s_a)
        return self.table[rows, columns] * inverse_widths_v * inverse_widths_a

    def compute_marginal_densities(self, x_v: float, x_a: float, s: Floats) -> list[Floats]:
        """Return the marginal posteriors as histograms."""
        indices, inverse_widths = self._find_bins(s)
        marginals = map(_normalize_log_weights, self._compute_log_marginals(x_v, x_a))
        return [masses[indices] * inverse_widths for masses in marginals]

    def compute_joint_density(self, x_v: float, x_a: float, s: Floats) -> Floats:
        """Return the joint posterior as a histogram on the grid ``s`` × ``s``."""
        indices, inverse_widths = self._find_bins(s)
        log_masses = compute_finite_log(self.table) + self._compute_log_likelihood(VISUAL, x_v)[:, None]
        log_masses += self._compute_log_likelihood(AUDITORY, x_a)
        masses = _normalize_log_weights(log_masses.ravel()).reshape(log_masses.shape)
        return masses[np.ix_(indices, indices)] * np.outer(inverse_widths, inverse_widths)

    def compute_log_weights(self, cue: int, x_other: Floats) -> Floats:
        """For each position of the source of ``cue``, return log Σ prior × likelihood of the other cue."""
        table = self.table.T if cue == AUDITORY else self.table
        log_likelihood = self._compute_log_likelihood(1 - cue, x_other).reshape(len(table), -1)
        max_log_likelihood = log_likelihood.max(axis=0)
        weighted_sums = table @ np.exp(np.maximum(log_likelihood - max_log_likelihood, -600))
        log_weights = compute_finite_log(weighted_sums) + max_log_likelihood
        # A row that is 0 where the likelihood peaks may underflow, so it is summed again in logs.
        for row in np.flatnonzero((weighted_sums < 1e-240).any(axis=1) & table.any(axis=1)):
            support_mask = table[row] > 0
            log_terms = log_likelihood[support_mask] + np.log(table[row, support_mask, None])
            log_weights[row] = np.logaddexp.reduce(log_terms, axis=0)
        return log_weights.reshape(len(table), *x_other.shape)

    def compute_diagonal_fraction(self, x_a: Floats, log_weights: Floats) -> Floats:
        """Return P(s_a = s_v | s_v, x_a), given the visual source's ``log_weights`` at ``x_a``."""
        log_prior = _expand_like(compute_finite_log(np.diag(self.table)), x_a)
        return np.exp(np.clip(log_prior + self._compute_log_likelihood(AUDITORY, x_a) - log_weights, -600, 0))

    def _compute_log_likelihood(self, cue: int, x: Values) -> Floats:
        """Return log p(x | position) up to a constant."""
        return (x - _expand_like(self.positions, x)) ** 2 / (-2 * self.sigmas[cue] ** 2)

    def _compute_log_marginals(self, x_v: Values, x_a: Values) -> list[Floats]:
        """Return the unnormalized log posteriors of s_v and s_a."""
        x = _match_dimensions(x_v, x_a)
        return [
            self._compute_log_likelihood(cue, x[cue]) + self.compute_log_weights(cue, x[1 - cue])
            for cue in (VISUAL, AUDITORY)
        ]

    def _compute_mean(self, log_posterior: Floats) -> Floats:
        """Return the mean position under an unnormalized log posterior."""
        return np.tensordot(self.positions, _normalize_log_weights(log_posterior), 1)

    def _find_bins(self, s: Values) -> tuple[Indices, Floats]:
        """Return the index of the nearest position, and 1 / the width of its bin; 0 beyond the outer bins."""
        padded_positions = np.pad(self.positions, 1, "reflect", reflect_type="odd")
        edges = (padded_positions[:-1] + padded_positions[1:]) / 2
        bin_indices = np.searchsorted(edges[1:-1], s)
        return bin_indices, np.where((edges[0] <= s) & (s <= edges[-1]), 1 / np.diff(edges)[bin_indices], 0.0)


@dataclass(frozen=True, kw_only=True)
class GridPrior(Observer):
    """Believes that (s_v, s_a) is (positions[i], positions[j]) with probability ∝ table[i][j].

    The observer reports the posterior means. A common cause means i = j. The prior is a set of point
    masses, so its densities are histograms, with each mass spread over the bin around its position.

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    positions : array_like of shape (n,)
        From 2 to 201 increasing positions, in the units of the stimuli. They are stored as a tuple.
    table : array_like of shape (n, n)
        Non-negative weights, with a row for each s_v. They are stored as nested tuples.

    Raises
    ------
    InputError
        If ``positions`` or ``table`` has the wrong shape or invalid values.
    """

    positions: ArrayLike
    table: ArrayLike

    _slots: ClassVar = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        positions, table = np.array(self.positions, dtype=float), np.array(self.table, dtype=float)
        size = positions.size
        if positions.ndim != 1 or not 2 <= size <= MAX_POSITIONS:
            hint = f"Give a list of 2 to {MAX_POSITIONS} numbers."
            raise InputError(f"positions has shape {positions.shape}.", hint, parameter="positions")
        if not (np.isfinite(positions).all() and (np.diff(positions) > 0).all()):
            hint = "Give finite numbers in increasing order."
            raise InputError.from_value("positions", positions.tolist(), hint)
        if table.shape != (size, size):
            hint = f"Give shape ({size}, {size}), with a row for each visual position."
            raise InputError(f"table has shape {table.shape}.", hint, parameter="table")
        invalid_weights = table[~(np.isfinite(table) & (table >= 0))]
        if len(invalid_weights) or not table.any():
            weight = invalid_weights[0] if len(invalid_weights) else 0
            hint = "Give finite weights of at least 0, not all 0."
            raise InputError(f"table contains {weight}.", hint, parameter="table", value=weight)
        object.__setattr__(self, "positions", tuple(positions.tolist()))
        object.__setattr__(self, "table", tuple(map(tuple, table.tolist())))

    @cached_property
    def belief(self) -> GridBelief:
        """The normalized table, with the sigmas that the observer assumes."""
        table, (modality_v, modality_a) = np.array(self.table), self.assumed_encoding
        return GridBelief(np.array(self.positions), table / table.sum(), (modality_v.sigma, modality_a.sigma))

    def compute_joint_posterior(self, x_v: float, x_a: float, s: Floats) -> Floats:
        """Compute the joint posterior of the sources on one trial, as a histogram.

        Parameters
        ----------
        x_v, x_a : float
            The internal cues.
        s : ndarray of shape (n,)
            An evenly spaced grid of positions.

        Returns
        -------
        ndarray of shape (n, n)
            The probability of each cell (s_v, s_a).
        """
        return self.belief.compute_joint_density(x_v, x_a, s) * (s[1] - s[0]) ** 2


def compute_finite_log(values: Floats) -> Floats:
    """Return the natural logarithm, with ``LOG_ZERO`` in place of −inf."""
    return np.log(values, out=np.full(values.shape, LOG_ZERO), where=values > 0)


def _match_dimensions(x_v: Values, x_a: Values) -> Pair:
    """Return both as arrays with the same number of dimensions."""
    ndim = max(np.ndim(x_v), np.ndim(x_a))
    return np.array(x_v, dtype=float, ndmin=ndim), np.array(x_a, dtype=float, ndmin=ndim)


def _expand_like(values: Floats, x: Values) -> Floats:
    """Reshape a vector so that it broadcasts against ``x`` along a new first axis."""
    return values.reshape(-1, *[1] * np.ndim(x))


def _normalize_log_weights(log_weights: Floats) -> Floats:
    """Return the softmax along the first axis, without subnormal numbers."""
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=0), -600))
    return weights / weights.sum(axis=0)
