"""The distribution of an estimate as a smooth function, for densities, means and motor noise.

The distribution function F is computed exactly at adaptively placed knots, and its probit z = Φ⁻¹(F) is
interpolated by a monotone cubic Hermite spline. This is exact for a Gaussian, and keeps the relative
accuracy of the tails for any distribution that is close to one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import Floats, Indices, Pair, normal_density
from perceptlib.cues.model.normal import compute_tails
from perceptlib.cues.solvers.gauss_legendre import build_rule

FINE_TOLERANCE, DEFAULT_TOLERANCE = 1e-5, 1.5e-3  # on the fourth difference of z between knots
MAX_Z = 7.4  # beyond which the quadrature does not resolve z
COVERED_Z = 5.0  # to which the knots must extend in every condition
MAX_KNOTS = 20_000
_NODES, _WEIGHTS = (leggauss(4)[0] + 1) / 2, leggauss(4)[1] / 2

TailFunction = Callable[[Floats, bool], Floats]


class Spline(NamedTuple):
    """The probit of the distribution function in each condition. Piece k ends at knot k."""

    knots: Floats
    cubics: Floats  # (conditions, knots + 1, 4): z in powers of the distance past the previous knot

    def compute_densities(self, conditions: Indices, reports: Floats, sigma_motor: float) -> Floats:
        """Return the density of the estimate plus motor noise at each report, in its condition."""
        pieces = self.knots.searchsorted(reports)
        if sigma_motor > 1e-9 * (self.knots[-1] - self.knots[0]):
            return _convolve_densities(self.knots, self.cubics, conditions, reports, pieces, sigma_motor)
        z, slope = self._evaluate_cubics(self.cubics[conditions, pieces], reports, pieces)
        return normal_density(z, 0.0, 1.0) * np.maximum(slope, 0)

    def compute_tails(self, edges: Floats, sigma_motor: float) -> Floats:
        """Return the probabilities of a report below and above each edge; shape (2, edges, conditions)."""
        sigma, tails = max(sigma_motor, 1e-9 * (self.knots[-1] - self.knots[0])), []
        for batch in np.array_split(edges, 1 + len(edges) // 70):
            nodes, weights, pieces = build_rule(batch, sigma, self.knots, 3.0, 5)
            kernel = normal_density(batch[:, None], nodes, sigma) * weights
            cubics = self.cubics.transpose(1, 0, 2)[pieces]
            z, _ = self._evaluate_cubics(cubics, nodes[:, None], pieces[:, None])
            tails.append((kernel / kernel.sum(axis=1, keepdims=True)) @ compute_tails(z))
        return np.concatenate(tails, axis=1)

    def compute_means(self) -> Floats:
        """Return the mean in each condition: the first knot plus the integral of 1 − F from there."""
        widths, pieces = np.diff(self.knots)[:, None], np.arange(1, len(self.knots))[:, None]
        z, _ = self._evaluate_cubics(self.cubics[:, pieces], self.knots[:-1, None] + widths * _NODES, pieces)
        return self.knots[0] + np.tensordot(compute_tails(z)[1], widths * _WEIGHTS, 2)

    def _evaluate_cubics(self, cubics: Floats, x: Floats, pieces: Indices) -> Pair:
        """Return z and its slope at ``x``, given the coefficients and the index of each piece."""
        t, (c0, c1, c2, c3) = x - self.knots[np.maximum(pieces - 1, 0)], np.moveaxis(cubics, -1, 0)
        return c0 + t * (c1 + t * (c2 + t * c3)), c1 + t * (2 * c2 + 3 * t * c3)


def fit_spline(
    tail_function: TailFunction, knots: Floats, min_width: float, sigma_motor: float, tolerance: float
) -> Spline:
    """Add to the initial ``knots`` until every condition is covered and resolved.

    ``tail_function(edges, is_coarse)`` is as ``ThresholdSolver.compute_tails``. An interval narrower than
    ``min_width`` is not divided, because a point mass would otherwise be refined forever.
    """
    is_coarse = tolerance >= DEFAULT_TOLERANCE
    probits = _compute_probits(tail_function(knots, is_coarse))
    while True:
        z = _extrapolate_probits(knots, probits)
        new_knots = np.sort(_propose_knots(knots, z, tolerance, min_width, sigma_motor))
        if not len(new_knots) or len(knots) > MAX_KNOTS:
            return Spline(knots, _fit_monotone_cubics(knots, z))
        knots = np.concatenate([knots, new_knots])
        probits = np.concatenate([probits, _compute_probits(tail_function(new_knots, is_coarse))])
        order = knots.argsort()
        knots, probits = knots[order], probits[order]


def _compute_probits(tails: Floats) -> Floats:
    """Return Φ⁻¹ of the distribution function, from the smaller tail, limited to ±``MAX_Z``."""
    from scipy.special import ndtri

    lower_tail, upper_tail = tails
    return np.copysign(np.maximum(ndtri(np.minimum(lower_tail, upper_tail)), -MAX_Z), lower_tail - upper_tail)


@compile_kernel
def _extrapolate_probits(knots: Floats, probits: Floats) -> Floats:
    """Return z with shape (conditions, knots): non-decreasing, and continued linearly beyond ``MAX_Z``."""
    knot_count, condition_count = probits.shape
    z = np.empty((condition_count, knot_count))
    for c in range(condition_count):
        first_knot, last_knot = 0, knot_count - 1
        for k in range(knot_count):
            z[c, k] = max(probits[k, c], z[c, k - 1]) if k else probits[k, c]
        while first_knot + 1 < last_knot and z[c, first_knot] <= -MAX_Z and z[c, first_knot + 1] < -COVERED_Z:
            first_knot += 1
        while last_knot - 1 > first_knot and z[c, last_knot] >= MAX_Z and z[c, last_knot - 1] > COVERED_Z:
            last_knot -= 1
        for k in range(knot_count):
            if not first_knot <= k <= last_knot:
                j = first_knot if k < first_knot else last_knot - 1
                fraction = (knots[k] - knots[j]) / (knots[j + 1] - knots[j])
                z[c, k] = z[c, j] + fraction * (z[c, j + 1] - z[c, j])
    return z


@compile_kernel
def _fit_monotone_cubics(knots: Floats, z: Floats) -> Floats:
    """Return a cubic between each two knots, and a straight line beyond either end."""
    condition_count, knot_count = z.shape
    cubics, stencil = np.empty((condition_count, knot_count + 1, 4)), np.empty(5)
    for k in range(knot_count):
        start = min(max(k - 2, 0), knot_count - 5)
        for i in range(5):  # the weights that give the slope at knot k of the quartic through five knots
            stencil[i] = 0.0 if start + i == k else 1 / (knots[start + i] - knots[k])
            for j in range(start, start + 5):
                if j != k and j != start + i:
                    stencil[i] *= (knots[k] - knots[j]) / (knots[start + i] - knots[j])
        k_left, k_right = (max(k - 1, 0), min(k, knot_count - 2))  # the intervals adjacent to knot k
        left_scale = 1 / (knots[k_left + 1] - knots[k_left])
        right_scale = 1 / (knots[k_right + 1] - knots[k_right])
        for c in range(condition_count):
            slope = 0.0
            for i in range(5):
                slope += stencil[i] * (z[c, start + i] - z[c, k])
            secant = (z[c, k_left + 1] - z[c, k_left]) * left_scale
            min_secant = min(secant, (z[c, k_right + 1] - z[c, k_right]) * right_scale)
            slope = min(max(slope, min_secant / 4), 2.9 * min_secant)  # below 3 secants, a cubic is monotone
            for piece in range(k + 1 if k else 0, k + 2):
                cubics[c, piece, 0], cubics[c, piece, 1] = z[c, k], slope
                cubics[c, piece, 2] = cubics[c, piece, 3] = 0.0
            if k:
                cubics[c, k, 2] = (3 * secant - 2 * cubics[c, k, 1] - slope) * left_scale
                cubics[c, k, 3] = (cubics[c, k, 1] + slope - 2 * secant) * left_scale**2
    return cubics


@compile_kernel
def _propose_knots(
    knots: Floats, z: Floats, tolerance: float, min_width: float, sigma_motor: float
) -> Floats:
    """Return new knots where z is too steep or too curved, and past either end if it is not covered."""
    knot_count, n = len(knots), 0
    new_knots, stencil = np.empty(3 * knot_count + 12), np.empty(5)
    for k in range(knot_count - 1):
        width, refinement = knots[k + 1] - knots[k], 1.0
        tolerance_scale = max(1.0, sigma_motor / width)  # motor noise smooths much finer errors
        max_increment = min(2.3 * tolerance_scale, 4.5)
        for start in range(min(max(k - 2, 0), knot_count - 5), min(max(k - 1, 0), knot_count - 5) + 1):
            for i in range(5):  # the weights of the fourth divided difference, relative to the tolerance
                stencil[i] = width**4 / (tolerance * tolerance_scale)
                for j in range(5):
                    stencil[i] /= knots[start + i] - knots[start + j] if i != j else 1.0
            for c in range(len(z)):
                min_abs_z = max(z[c, k], -z[c, k + 1], 0.0)
                if min_abs_z < COVERED_Z:
                    difference = 0.0
                    for i in range(5):
                        difference += stencil[i] * z[c, start + i]
                    error = abs(difference) / (1 + min_abs_z * min_abs_z / 16) ** 4  # tails may be less exact
                    z_increment = z[c, k + 1] - z[c, k]
                    refinement = max(refinement, math.sqrt(math.sqrt(error)), z_increment / max_increment)
        split_count = math.ceil(min(refinement, 4.0)) if width > min_width else 1
        for i in range(1, split_count):
            new_knots[n] = knots[k] + width * i / split_count
            n += 1
    for sign, end in ((-1, 0), (1, knot_count - 1)):
        coverage = math.inf
        for c in range(len(z)):
            coverage = min(coverage, sign * z[c, end])
        for i in range(6 if coverage < COVERED_Z else 0):
            new_knots[n] = knots[end] + sign * (knots[-1] - knots[0]) * 2.0**i / 24
            n += 1
    return new_knots[:n]


@compile_kernel
def _convolve_densities(
    knots: Floats, cubics: Floats, conditions: Indices, reports: Floats, pieces: Indices, sigma: float
) -> Floats:
    """Return the density of the estimate, convolved with N(0, sigma²), at each report.

    With u the standardized motor noise, the integrand decays as exp(−(z² + u²)/2), so only the estimates
    near the minimum of z² + u² contribute.
    """
    densities, knot_count, scale = np.empty(len(reports)), len(knots), 1 / sigma
    for n in range(len(reports)):
        c, r, k = conditions[n], reports[n], pieces[n]
        # Bound the minimum of z² + u², by following the knots from the report toward the median.
        z = cubics[c, k, 0]
        if k in (0, knot_count):
            z += cubics[c, k, 1] * (r - knots[max(k - 1, 0)])
        min_square = z**2 if k in (0, knot_count) else max(z**2, cubics[c, k + 1, 0] ** 2)
        j, direction = (k - 1, -1) if z > 0 else (k, 1)
        while 0 <= j < knot_count and ((knots[j] - r) * scale) ** 2 < min_square:
            min_square = min(min_square, cubics[c, j + 1, 0] ** 2 + ((knots[j] - r) * scale) ** 2)
            j += direction

        # Find the range of estimates in which both z and u are within a radius.
        radius, integral = math.sqrt(min(min_square, 650.0) + 22), 0.0
        lowest_estimate = knots[0] - max(radius + cubics[c, 0, 0], 0.0) / (cubics[c, 0, 1] + 1e-300)
        highest_estimate = knots[-1] + max(radius - cubics[c, -1, 0], 0.0) / (cubics[c, -1, 1] + 1e-300)
        low, end = max(r - radius * sigma, lowest_estimate), min(r + radius * sigma, highest_estimate)
        while k > 0 and knots[k - 1] > low:
            k -= 1
        while k < knot_count and knots[k] <= low:
            k += 1

        # Integrate each piece in that range by Gauss-Legendre panels.
        while low < end:
            high, origin = min(knots[k], end) if k < knot_count else end, knots[max(k - 1, 0)]
            c0, c1, c2, c3 = cubics[c, k, 0], cubics[c, k, 1], cubics[c, k, 2], cubics[c, k, 3]
            t_low, t_high = low - origin, high - origin
            z_low = c0 + t_low * (c1 + t_low * (c2 + t_low * c3))
            z_high = c0 + t_high * (c1 + t_high * (c2 + t_high * c3))
            if max(z_low, -z_high, 0.0) ** 2 + (max(low - r, r - high, 0.0) * scale) ** 2 < radius**2:
                panel_count = int(math.sqrt((z_high - z_low) ** 2 + ((t_high - t_low) * scale) ** 2) / 2) + 1
                width = (t_high - t_low) / panel_count
                for panel in range(panel_count):
                    for j in range(len(_NODES)):
                        t = t_low + width * (panel + _NODES[j])
                        z, u = c0 + t * (c1 + t * (c2 + t * c3)), (origin - r + t) * scale
                        slope = c1 + t * (2 * c2 + 3 * t * c3)
                        integral += width * _WEIGHTS[j] * slope * math.exp(-(z * z + u * u) / 2)
            low, k = high, k + 1
        densities[n] = integral * scale / (2 * math.pi)
    return densities
