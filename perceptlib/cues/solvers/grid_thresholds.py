"""The fast path for ``GridPrior``, whose thresholds are the zeros of a sum Σ c_k N(x; s_k, σ²)."""

import math

import numpy as np

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import VISUAL, Floats, Mask
from perceptlib.cues.model.grid_prior import LOG_ZERO, GridBelief, compute_finite_log
from perceptlib.cues.solvers.quadrature import SMOOTH_TOLERANCE, Curves, compute_cue_range
from perceptlib.cues.solvers.search import SearchSolver


class GridSolver(SearchSolver):
    """The ``Solver`` for ``GridPrior``. It replaces the generic searches, and is 7 to 50 times as fast."""

    @property
    def belief(self) -> GridBelief:
        """The observer's belief."""
        assert isinstance(self.model.belief, GridBelief)
        return self.model.belief

    def build_curves(self, cue: int, edges: Floats) -> Curves:
        """Return the curves, which are smooth and need no breakpoints."""
        return Curves(super().build_curves(cue, edges).evaluate, np.empty((len(edges), 0)), SMOOTH_TOLERANCE)

    def find_thresholds(self, cue: int, edges: Floats, x_other: Floats | None) -> Floats:
        """Find the value of ``cue`` at which Σ posterior × (position − edge) becomes positive."""
        belief, layout = self.belief, self.build_layout(cue)
        if x_other is None:
            log_weights = compute_finite_log(belief.table.sum(axis=1 - cue))[:, None]
        else:
            log_weights = belief.compute_log_weights(cue, x_other)
        bounds = compute_cue_range(layout.target_means, 3 * layout.target_sigma)
        return self._find_zeros(cue, log_weights, belief.positions[:, None] - edges, *bounds)[:, 0].copy()

    def find_unity_boundaries(self, x_a: Floats, low: float, high: float) -> Floats:
        """Find the x_v at which the posterior mass on the diagonal, minus that off it, changes sign."""
        log_weights = self.belief.compute_log_weights(VISUAL, x_a)
        factors = 2 * self.belief.compute_diagonal_fraction(x_a, log_weights) - 1
        return self._find_zeros(VISUAL, log_weights, factors, low, high)

    def _find_zeros(self, cue: int, log_weights: Floats, factors: Floats, low: float, high: float) -> Floats:
        """Find the sign changes for each column of the coefficients exp(log_weights) × factors."""
        log_magnitudes = (log_weights + compute_finite_log(np.abs(factors))).T.copy()
        positions, sigma = self.belief.positions, self.belief.sigmas[cue]
        return _find_sign_changes(log_magnitudes, factors.T.copy(), positions, sigma, low, high)


@compile_kernel
def _find_sign_changes(
    log_magnitudes: Floats, signs: Floats, s: Floats, sigma: float, low: float, high: float
) -> Floats:
    """For each row of coefficients, find the x at which the sum becomes positive, then negative, and so on.

    A sum that is positive at ``low`` counts as becoming so there. Rows are padded with ``high``.

    Multiplying each c_k by (s_k − pivot), with the pivot at a change in the coefficients' signs, removes
    that change. By Rolle's theorem, the zeros of the new sum separate those of the original. The zeros are
    therefore found level by level, starting from a sum that has at most one.
    """
    term_count = len(s)
    sign_changes = np.full((len(signs), term_count + 1), high)
    log_c, positive_mask = np.empty((term_count, term_count)), np.empty((term_count, term_count), np.bool_)
    terms = np.empty(term_count)
    zeros, x = np.empty(term_count + 1), low
    for n in range(len(signs)):
        # Build one level of coefficients for each change of sign but the last.
        level_count, previous_index, pivot = 1, -1, math.nan
        for k in range(term_count):
            log_c[0, k], positive_mask[0, k] = log_magnitudes[n, k], signs[n, k] > 0
        for k in range(term_count):
            if log_c[0, k] <= LOG_ZERO / 2:
                continue
            if previous_index >= 0 and positive_mask[0, k] != positive_mask[0, previous_index]:
                if not math.isnan(pivot):
                    for j in range(term_count):
                        log_c[level_count, j] = log_c[level_count - 1, j] + math.log(abs(s[j] - pivot))
                        positive_mask[level_count, j] = positive_mask[level_count - 1, j] == (s[j] > pivot)
                    level_count += 1
                pivot = (s[k - 1] + s[k]) / 2
            previous_index = k

        # The zeros of each level bracket those of the level before it.
        zero_count, is_low_positive = 0, False
        for level in range(level_count - 1, -1, -1):
            zeros[zero_count] = high
            bracket_count, zero_count, start = zero_count + 1, 0, low
            is_low_positive = _compute_log_ratio(low, log_c, positive_mask, level, s, sigma, terms)[0] > 0
            is_start_positive = is_low_positive
            for bracket_index in range(bracket_count):
                end = zeros[bracket_index]
                is_end_positive = _compute_log_ratio(end, log_c, positive_mask, level, s, sigma, terms)[0] > 0
                if is_start_positive != is_end_positive:
                    left, right, x = start, end, x if start < x < end else (start + end) / 2
                    for iteration in range(200):  # Newton's method, safeguarded by bisection
                        log_ratio, slope = _compute_log_ratio(x, log_c, positive_mask, level, s, sigma, terms)
                        left, right = (x, right) if (log_ratio > 0) == is_start_positive else (left, x)
                        step = -log_ratio / slope
                        if not left <= x + step <= right or (iteration > 8 and iteration % 2):
                            step = (left + right) / 2 - x
                        x += step
                        if abs(step) < 1e-6 * sigma:
                            break
                    zeros[zero_count] = x
                    zero_count += 1
                start, is_start_positive = end, is_end_positive
        if is_low_positive:
            sign_changes[n, 0] = low
        for k in range(zero_count):
            sign_changes[n, k + 1 if is_low_positive else k] = zeros[k]
    return sign_changes


@compile_kernel
def _compute_log_ratio(
    x: float, log_c: Floats, positive_mask: Mask, level: int, s: Floats, sigma: float, terms: Floats
) -> tuple[float, float]:
    """Return log(positive terms / negative terms), which is almost linear in x, and its slope."""
    max_negative = max_positive = LOG_ZERO
    for k in range(len(s)):
        terms[k] = log_c[level, k] - (x - s[k]) ** 2 * (0.5 / sigma**2)
        if positive_mask[level, k]:
            max_positive = max(max_positive, terms[k])
        else:
            max_negative = max(max_negative, terms[k])
    if min(max_negative, max_positive) < LOG_ZERO / 2:
        return max_positive - max_negative, 0.0
    negative_sum = positive_sum = negative_moment = positive_moment = 0.0
    for k in range(len(s)):
        exponent = terms[k] - (max_positive if positive_mask[level, k] else max_negative)
        if exponent > -30:
            term = math.exp(exponent) if exponent else 1.0
            if positive_mask[level, k]:
                positive_sum, positive_moment = positive_sum + term, positive_moment + term * s[k]
            else:
                negative_sum, negative_moment = negative_sum + term, negative_moment + term * s[k]
    slope = (positive_moment / positive_sum - negative_moment / negative_sum) / sigma**2
    return max_positive - max_negative + math.log(positive_sum / negative_sum), slope
