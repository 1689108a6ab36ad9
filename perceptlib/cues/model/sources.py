"""The prior over one source, and its posterior under any prior and noise.

Integrals over the source are sums over composite Gauss-Legendre nodes. The panels are graded toward 0
and toward the prior's mean, where a noise or a prior may have a cusp.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import Floats, Indices, Values, logistic, normal_density, to_flat_array
from perceptlib.cues.model.encoding import MIN_SIGMA, Modality, compute_surprisal
from perceptlib.cues.model.normal import compile_vectorized, compute_negative_exp
from perceptlib.cues.model.peaks import Peaks
from perceptlib.errors import InputError

ORDER = 6  # nodes in a panel
PANEL_SIGMAS = 3.0  # the width of a panel, in units of the posterior's smallest sigma
MAX_PANELS = 200
TRUNCATION_SIGMAS = 5.5  # of a likelihood
_NODES, _WEIGHTS = legendre.leggauss(ORDER)
# Legendre coefficients of the integral from −1 of each node's Lagrange polynomial, over the node's weight.
_ANTIDERIVATIVES = legendre.legint(np.linalg.inv(legendre.legvander(_NODES, ORDER - 1)), lbnd=-1) / _WEIGHTS
_CUSP_OFFSETS = np.array([0, 1 / 3, 1 / 9, 1 / 27, -1 / 3, -1 / 9, -1 / 27])  # in panel widths
_PROBE_FRACTIONS = np.linspace(0, 1, 33)

_compute_surprisal = compile_vectorized(compute_surprisal)


class QuadratureRule:
    """Gauss-Legendre nodes ``s`` and ``weights`` on the panels between increasing breakpoints."""

    def __init__(self, breakpoints: Floats) -> None:
        self._centers = (breakpoints[1:, None] + breakpoints[:-1, None]) / 2
        self._half_widths = np.diff(breakpoints)[:, None] / 2
        self.s = (self._centers + self._half_widths * _NODES).ravel()
        self.weights = (self._half_widths * _WEIGHTS).ravel()

    def compute_bin_fractions(self, edges: Floats) -> Floats:
        """Return the fraction of each node's term that belongs to each bin; shape (nodes, edges + 1)."""
        local_edges = np.clip((edges - self._centers) / self._half_widths, -1, 1)
        integrals = (legendre.legvander(local_edges, ORDER) @ _ANTIDERIVATIVES).transpose(0, 2, 1)
        return np.diff(integrals.reshape(len(self.s), -1).round(14), prepend=0, append=1)


_REAL_LINE_RULE = QuadratureRule(np.sinh(np.linspace(-21, 21, 161)) * 1e-5)  # in units of the prior's sigma


@dataclass
class SourcePrior:
    """The prior over one source: ``shape(s − mean, sigma)``, or a Gaussian; flat if ``sigma`` is infinite."""

    mean: float
    sigma: float
    shape: Callable[[Values, float], Floats] | None = None

    def compute_density(self, s: Values) -> Floats:
        """Return the normalized density at ``s``; 1 for a flat prior."""
        if self.shape:
            return self.shape(s - self.mean, self.sigma) / self._normalizer
        return normal_density(s, self.mean, self.sigma) if self.sigma < math.inf else np.ones(np.shape(s))

    def compute_posteriors(self, *cues: tuple[Modality, Values]) -> list["DiscretizedPosterior"]:
        """Return the posterior given each (modality, cue values) separately, all on the same nodes."""
        rule = self._build_rule(cues)
        prior_masses = self.compute_density(rule.s)
        prior_masses[prior_masses < 1e-130 * prior_masses.max()] = 0  # subnormal arithmetic is very slow
        prior_masses, posteriors = prior_masses * rule.weights, []
        for modality, x in cues:
            sigmas = np.maximum(modality.compute_sigma(rule.s), np.full(len(rule.s), MIN_SIGMA))
            likelihood = _compute_likelihoods(to_flat_array(x), rule.s, 1 / sigmas, np.log(sigmas))
            posteriors.append(DiscretizedPosterior(rule, prior_masses, likelihood.reshape(*np.shape(x), -1)))
        return posteriors

    @cached_property
    def _normalizer(self) -> float:
        """The integral of ``shape`` over the real line."""
        assert self.shape
        densities = self.shape(self.sigma * _REAL_LINE_RULE.s, self.sigma)
        integral = float(self.sigma * densities @ _REAL_LINE_RULE.weights)
        if not (0 < integral < math.inf and densities.min() >= 0):
            hint = "Return finite numbers of at least 0, not all 0."
            raise InputError("The prior function is not a density.", hint, parameter="prior")
        return integral

    def _build_rule(self, cues: tuple[tuple[Modality, Values], ...]) -> QuadratureRule:
        """Cover the support of the likelihoods and the prior, with narrower panels for the sharper cue."""
        supports, precision = sorted(_find_support(*cue) for cue in cues), self.sigma**-2
        breakpoints = np.empty(0)
        for rank, (_, min_s, max_s) in enumerate(supports):
            sigma = (precision + sum(cue_sigma**-2 for cue_sigma, _, _ in supports[rank:])) ** -0.5
            if precision:
                min_s, max_s = (min(min_s, self.mean - 6 * sigma), max(max_s, self.mean + 6 * sigma))
            width = max(PANEL_SIGMAS * sigma, (max_s - min_s) / MAX_PANELS)
            grid = self.mean + width * np.arange(
                (min_s - self.mean) // width, (max_s - self.mean) // width + 2
            )
            if rank == 0:
                cusps = [cusp + width * _CUSP_OFFSETS for cusp in {0.0, self.mean} if min_s < cusp < max_s]
                breakpoints = np.unique(np.concatenate([grid, *cusps]))
            lower_extension, upper_extension = grid[grid < breakpoints[0]], grid[grid > breakpoints[-1]]
            breakpoints = np.concatenate([lower_extension, breakpoints, upper_extension])
        return QuadratureRule(breakpoints)


def _find_support(modality: Modality, x: Values) -> tuple[float, float, float]:
    """Return the smallest sigma to resolve, and the lowest and highest source that could produce ``x``."""
    min_s, max_s = min_x, max_x = float(np.min(x)), float(np.max(x))
    sigmas = [modality.sigma]
    for _ in range(2):  # the noise may be larger at the ends of the widened range
        if modality.noise:
            probes = np.append(min_s + (max_s - min_s) * _PROBE_FRACTIONS, 0.0)
            sigmas = sorted((modality.sigma * modality.noise(probes)).tolist())
        min_s, max_s = (min_x - TRUNCATION_SIGMAS * sigmas[-1], max_x + TRUNCATION_SIGMAS * sigmas[-1])
    return max(sigmas[0], sigmas[len(sigmas) // 2] / 6, 1e-30), min_s, max_s


@compile_vectorized
def _compute_likelihoods(x: Floats, s: Floats, inverse_sigmas: Floats, log_sigmas: Floats) -> Floats:
    """Return p(x | s) with shape (cues, sources), each row scaled to a maximum of 1."""
    table = np.empty((len(x), len(s)))
    for i in range(len(x)):
        for j in range(len(s)):
            table[i, j] = _compute_surprisal(x[i] - s[j], inverse_sigmas[j], log_sigmas[j])
        min_surprisal = table[i, 0]
        for j in range(len(s)):
            min_surprisal = min(min_surprisal, table[i, j])
        for j in range(len(s)):
            table[i, j] = compute_negative_exp(min(table[i, j] - min_surprisal, 190.0))
    return table


class DiscretizedPosterior:
    """A ``Distribution`` proportional to the prior times one or two likelihoods, on quadrature nodes.

    The nodes are on the last axis of each likelihood. ``evidence`` is the normalizing constant, up to a
    scale factor for each likelihood, which cancels in the odds of a common cause.
    """

    def __init__(self, rule: QuadratureRule, prior_masses: Floats, *likelihoods: Floats) -> None:
        self.rule, self.prior_masses, self.likelihoods = rule, prior_masses, likelihoods
        self.evidence = self._sum_over_nodes(prior_masses[None])[0] + 1e-300

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean."""
        return self._sum_over_nodes((self.prior_masses * self.rule.s)[None])[0] / self.evidence

    def combine_posteriors(self, posterior: "DiscretizedPosterior") -> "DiscretizedPosterior":
        """Return the posterior given the cues of both, if they have a common cause."""
        return DiscretizedPosterior(self.rule, self.prior_masses, *self.likelihoods, *posterior.likelihoods)

    def compute_bin_probabilities(self, edges: Floats) -> Floats:
        """Return the probabilities below, between and above the increasing ``edges``, on a new last axis."""
        sums = self._sum_over_nodes(self.prior_masses * self.rule.compute_bin_fractions(edges).T)
        return np.moveaxis(np.maximum(sums, 0) / self.evidence, 0, -1)

    def find_peaks(self, other_component: "DiscretizedPosterior", log_odds: Values) -> Peaks:
        """Find the mode of the mixture with ``other_component`` (one likelihood); return it as both peaks."""
        node_count = len(self.prior_masses)
        w = 1.0 if other_component is self else logistic(log_odds)
        factors = (*self.likelihoods, np.ones(node_count))[:2] + other_component.likelihoods[:1]
        table_v, table_a, table_x = (factor.reshape(-1, node_count) for factor in factors)
        rows = [np.arange(factor.size // node_count).reshape(factor.shape[:-1]) for factor in factors]
        arrays = np.broadcast_arrays(*rows, w / self.evidence, (1 - w) / other_component.evidence)
        row_indices, weights = np.reshape(arrays[:3], (3, -1)), np.reshape(arrays[3:], (2, -1))
        modes = _find_modes(
            self.rule.s,
            self.prior_masses / self.rule.weights,
            table_v,
            table_a,
            table_x,
            row_indices,
            weights,
        )
        return Peaks(modes.reshape(arrays[0].shape), modes.reshape(arrays[0].shape), math.inf)

    def _sum_over_nodes(self, terms: Floats) -> Floats:
        """Sum each row of ``terms`` times the likelihoods over the nodes; the rows form the first axis."""
        first_factor, last_factor, node_count = self.likelihoods[0], self.likelihoods[-1], terms.shape[1]
        if len(self.likelihoods) == 2 and first_factor.shape[1:-1] == (1,) and last_factor.ndim == 2:
            # A column of visual cues against a row of auditory ones is a matrix product.
            rows = (first_factor[:, 0] * terms[:, None]).reshape(-1, node_count)
            return (rows @ last_factor.T).reshape(len(terms), -1, len(last_factor))
        product = math.prod(self.likelihoods[1:], start=first_factor)
        return (terms @ product.reshape(-1, node_count).T).reshape(len(terms), *product.shape[:-1])


@compile_kernel
def _find_modes(
    s: Floats,
    prior: Floats,
    table_v: Floats,
    table_a: Floats,
    table_x: Floats,
    row_indices: Indices,
    weights: Floats,
) -> Floats:
    """Maximize prior × (weights[0]·table_v·table_a + weights[1]·table_x) by log-parabolic fit."""
    modes, density = np.empty(weights.shape[1]), np.empty(len(s))
    for n in range(len(modes)):
        i, j, k = row_indices[0, n], row_indices[1, n], row_indices[2, n]
        w_common, w_independent, argmax = weights[0, n], weights[1, n], 1
        for node in range(len(s)):
            likelihood = w_common * table_v[i, node] * table_a[j, node] + w_independent * table_x[k, node]
            density[node] = prior[node] * likelihood + 1e-300
        for node in range(2, len(s) - 1):
            argmax = node if density[node] > density[argmax] else argmax
        left_slope = math.log(density[argmax] / density[argmax - 1]) / (s[argmax] - s[argmax - 1])
        right_slope = math.log(density[argmax] / density[argmax + 1]) / (s[argmax + 1] - s[argmax])
        fraction = min(max(left_slope / (left_slope + right_slope + 1e-300), 0.0), 1.0)
        modes[n] = (s[argmax - 1] + s[argmax] + fraction * (s[argmax + 1] - s[argmax - 1])) / 2
    return modes
