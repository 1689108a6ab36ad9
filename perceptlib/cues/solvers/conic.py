"""Kernels for the threshold curves of each strategy under a Gaussian belief.

Each kernel takes values ``x`` of the other cue, of shape (panels, nodes), and the ``edge_indices`` of the
panels. It returns the thresholds of the target cue. The boundary w = ½ is a conic section.
The ``Coefficients`` arrive as a plain tuple, ``fields``, which numba types faster.
"""

import math
from typing import NamedTuple

import numpy as np

from perceptlib._numba import compile_kernel, compile_subroutine
from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.model.normal import compile_vectorized, compute_negative_exp
from perceptlib.cues.model.peaks import Mixture, compute_log_density, compute_responsibility, find_mode

MIN_LOGIT, MAX_LOGIT = -120.0, 40.0


class Coefficients(NamedTuple):
    """A Gaussian belief as polynomials in the target cue t and the other cue u, measured from ``origin``.

    The estimate is ``target_weight·t + other_weight·u`` given a common cause, and ``independent_weight·t``
    given independent causes. The log odds of a common cause are ``constant + tt·t² + tu·t·u + uu·u²``.
    """

    origin: float
    target_weight: float
    other_weight: float
    independent_weight: float
    constant: float
    tt: float
    tu: float
    uu: float
    sigma: float  # that the observer assumes for the target cue


@compile_vectorized
def _evaluate_log_odds(t: float, u: float, belief: Coefficients) -> float:
    """Evaluate the polynomial of the log odds."""
    return belief.constant + belief.tt * t * t + belief.tu * t * u + belief.uu * u * u


@compile_vectorized
def _expand_path(edge: float, u: float, belief: Coefficients) -> tuple[float, float, float, float, float]:
    """Return (start, distance, c0, c1, c2) for the path between the thresholds of the two hypotheses.

    The target cue ``start + λ·distance`` is the threshold given independent causes at λ = 0, and given a
    common cause at λ = 1. Along the path the log odds are c0 + c1·λ + c2·λ², which decreases.
    """
    start = edge / belief.independent_weight
    distance = (edge - belief.other_weight * u) / belief.target_weight - start
    c1 = (2 * belief.tt * start + belief.tu * u) * distance
    return start, distance, _evaluate_log_odds(start, u, belief), c1, belief.tt * distance * distance


@compile_vectorized
def find_averaging_thresholds(edges: Floats, fields: tuple, x: Floats, edge_indices: Indices) -> Floats:
    """Find where the average of the two estimates, weighted by w, equals the edge.

    On the path of ``_expand_path`` that is where
    logit λ = log odds + log(target_weight / independent_weight). Newton's method on logit λ converges from
    0, where the equation is steepest. Nodes are solved in batches, so that the iterations vectorize.
    """
    belief = Coefficients(*fields)
    capacity, node_count = max(128, x.shape[1]), x.shape[1]
    starts, distances = np.empty(capacity), np.empty(capacity)
    logits, fractions = np.empty(capacity), np.empty(capacity)
    c0, c1, c2, thresholds = (np.empty(capacity), np.empty(capacity), np.empty(capacity), np.empty(x.shape))
    log_weight_ratio = math.log(belief.target_weight / belief.independent_weight)
    for first_panel in range(0, len(x), capacity // node_count):
        panel_count = min(capacity // node_count, len(x) - first_panel)
        for i in range(panel_count):  # two buffers first hold the edge and the other cue
            edge = edges[edge_indices[first_panel + i]] - belief.origin
            for j in range(node_count):
                n = i * node_count + j
                starts[n], distances[n] = edge, x[first_panel + i, j] - belief.origin
        for n in range(panel_count * node_count):
            starts[n], distances[n], start_logit, c1[n], c2[n] = _expand_path(starts[n], distances[n], belief)
            c0[n] = start_logit + log_weight_ratio
            logits[n] = min(max(min(max(0.0, c0[n] + c1[n] + c2[n]), c0[n]), MIN_LOGIT), MAX_LOGIT)
        for _ in range(200):
            unconverged_count = 0
            for n in range(panel_count * node_count):
                logit, odds = logits[n], compute_negative_exp(abs(logits[n]))
                max_fraction = 1 / (1 + odds)  # of λ and 1 − λ
                fraction = max_fraction if logit > 0 else odds * max_fraction
                derivative = odds * max_fraction * max_fraction
                residual = c0[n] + (c1[n] + c2[n] * fraction) * fraction - logit
                step = residual / (1 - (c1[n] + 2 * c2[n] * fraction) * derivative)
                step = min(max(logit + step, MIN_LOGIT), MAX_LOGIT) - logit
                logits[n], fractions[n] = logit + step, fraction + derivative * step
                unconverged_count += abs(step) > 1e-5
            if not unconverged_count:
                break
        for i in range(panel_count):
            for j in range(node_count):
                n = i * node_count + j
                thresholds[first_panel + i, j] = belief.origin + starts[n] + fractions[n] * distances[n]
    return thresholds


@compile_kernel
def find_selection_thresholds(edges: Floats, fields: tuple, x: Floats, edge_indices: Indices) -> Floats:
    """Return the threshold of the hypothesis that is selected there, or else the jump where w = ½."""
    belief = Coefficients(*fields)
    thresholds = np.empty(x.shape)
    for i in range(len(x)):
        edge = edges[edge_indices[i]] - belief.origin
        for j in range(x.shape[1]):
            start, distance, c0, c1, c2 = _expand_path(edge, x[i, j] - belief.origin, belief)
            fraction = 0.0 if c0 <= 0 else min(2 * c0 / (math.sqrt(c1 * c1 - 4 * c0 * c2) + abs(c1)), 1.0)
            thresholds[i, j] = belief.origin + start + fraction * distance
    return thresholds


@compile_kernel
def find_selection_kinks(edges: Floats, fields: tuple) -> Floats:
    """Return the other cue where each hypothesis's threshold meets w = ½, or inf; shape (edges, 4)."""
    belief = Coefficients(*fields)
    kinks = np.empty((len(edges), 4))
    weights = belief.target_weight, belief.independent_weight
    slopes = -belief.other_weight / belief.target_weight, 0.0
    for i, edge in enumerate(edges):
        for k in range(4):  # two roots of a quadratic on each of the two lines
            intercept, slope = (edge - belief.origin) / weights[k // 2], slopes[k // 2]
            c0 = _evaluate_log_odds(intercept, 0.0, belief)
            c1 = (2 * belief.tt * slope + belief.tu) * intercept
            c2 = (belief.tt * slope + belief.tu) * slope + belief.uu
            kink = belief.origin + (-c1 + (-1, 1)[k % 2] * math.sqrt(c1 * c1 - 4 * c0 * c2)) / (2 * c2)
            kinks[i, k] = kink if math.isfinite(kink) else math.inf
    return kinks


@compile_subroutine
def _build_mixture(t: float, u: float, belief: Coefficients) -> Mixture:
    """Return the posterior of the target source, measured from the origin."""
    common_precision = 1 / (belief.target_weight * belief.sigma**2)
    independent_precision = 1 / (belief.independent_weight * belief.sigma**2)
    log_ratio = _evaluate_log_odds(t, u, belief) + math.log(common_precision / independent_precision) / 2
    common_mean = belief.target_weight * t + belief.other_weight * u
    return common_mean, common_precision, belief.independent_weight * t, independent_precision, log_ratio


@compile_kernel
def find_mode_thresholds(
    edges: Floats, fields: tuple, x: Floats, edge_indices: Indices, order: Indices
) -> Floats:
    """Find the target cue that puts a peak on the edge or, if another peak is then higher, ties the two.

    A change in the target cue tilts the log posterior by change × s / sigma², so one step ties any two
    positions. One tie serves every edge between its peaks, so ``order`` must keep equal rows adjacent.
    """
    belief = Coefficients(*fields)
    thresholds = np.empty(x.shape)
    ties = np.zeros((x.shape[1], 4))  # the latest (u, lower peak, upper peak, threshold) at each node
    tolerance = 1e-3 * belief.sigma * math.sqrt(belief.target_weight)  # the threshold's error is its square
    for i in order:
        edge = edges[edge_indices[i]] - belief.origin
        for j in range(x.shape[1]):
            u = x[i, j] - belief.origin
            if not (ties[j, 0] == u and ties[j, 1] < edge < ties[j, 2]):
                w = compute_responsibility(edge, _build_mixture(edge, u, belief))
                root = w * (edge - belief.other_weight * u) / belief.target_weight
                root += (1 - w) * edge / belief.independent_weight
                low = high = edge
                for _ in range(50):
                    mixture = _build_mixture(root, u, belief)
                    mode = find_mode(mixture)
                    if abs(mode - (high if mode > edge else low)) < tolerance:
                        break
                    low, high = (low, mode) if mode > edge else (mode, high)
                    log_ratio = compute_log_density(high, mixture) - compute_log_density(low, mixture)
                    root -= belief.sigma**2 * log_ratio / (high - low)
                ties[j, 0], ties[j, 1], ties[j, 2], ties[j, 3] = u, low, high, root
            thresholds[i, j] = belief.origin + ties[j, 3]
    return thresholds


@compile_subroutine
def _compare_bins(t: float, u: float, edges: Floats, edge_index: int, belief: Coefficients) -> float:
    """Return log(largest posterior mass of a bin above the edge / largest of a bin below it)."""
    t, u = t - belief.origin, u - belief.origin
    w = 1 / (1 + math.exp(-_evaluate_log_odds(t, u, belief)))
    # The mean of each component, and √2 times its sigma.
    mean_1 = belief.origin + belief.target_weight * t + belief.other_weight * u
    mean_2 = belief.origin + belief.independent_weight * t
    scale_1 = belief.sigma * math.sqrt(2 * belief.target_weight)
    scale_2 = belief.sigma * math.sqrt(2 * belief.independent_weight)
    # No bin outside this range can have the largest mass.
    low, high = (mean_1 - 3 * scale_1, mean_1 + 3 * scale_1) if w > 1e-9 else (math.inf, -math.inf)
    if w < 1 - 1e-9:
        low, high = min(low, mean_2 - 3 * scale_2), max(high, mean_2 + 3 * scale_2)
    first_bin = 0
    while first_bin < len(edges) and edges[first_bin] < low:
        first_bin += 1
    max_mass_below, max_mass_above, previous_tail = 1e-300, 1e-300, 1.0
    for k in range(max(first_bin - 1, 0), len(edges) + 1):
        tail = 0.0
        if k < len(edges):
            tail = (1 - w) * math.erfc((edges[k] - mean_2) / scale_2) / 2
            tail += w * math.erfc((edges[k] - mean_1) / scale_1) / 2 if w > 1e-12 else 0.0
        if k > edge_index and k >= first_bin:
            max_mass_above = max(max_mass_above, previous_tail - tail)
        elif k >= first_bin:
            max_mass_below = max(max_mass_below, previous_tail - tail)
        previous_tail = tail
        if k < len(edges) and edges[k] > high:
            break
    return math.log(max_mass_above / max_mass_below)


@compile_kernel
def find_choice_thresholds(edges: Floats, fields: tuple, x: Floats, edge_indices: Indices) -> Floats:
    """Find where the most probable bin above the edge ties with the most probable bin below it.

    The secant method starts from an extrapolation of the previous nodes, and is safeguarded by bisection.
    """
    belief = Coefficients(*fields)
    thresholds, sigma = np.empty(x.shape), belief.sigma
    for i in range(len(x)):
        root = belief.origin + (edges[edge_indices[i]] - belief.origin) / belief.independent_weight
        slope = 1 / sigma
        for j in range(x.shape[1]):
            if j > 1 and x[i, j - 1] > x[i, j - 2]:
                root += (root - thresholds[i, j - 2]) * (x[i, j] - x[i, j - 1]) / (x[i, j - 1] - x[i, j - 2])
            low, high, max_step, step, last_residual = -math.inf, math.inf, sigma, 0.0, 0.0
            for iteration in range(300):
                residual = _compare_bins(root, x[i, j], edges, edge_indices[i], belief)
                low, high = (root, high) if residual < 0 else (low, root)
                is_informative = iteration > 0 and max(abs(residual), abs(last_residual)) < 30
                if is_informative and (residual - last_residual) / step > 0:
                    slope = (residual - last_residual) / step
                step, last_residual = min(max(-residual / slope, -max_step), max_step), residual
                if not low <= root + step <= high or abs(residual) > 30 or (iteration > 6 and iteration % 2):
                    step = min(max((low + high) / 2 - root, -max_step), max_step)
                root, max_step = root + step, 2 * max_step
                if (abs(step) < 1e-6 * sigma and abs(residual) < 1e-5) or high - low < 1e-9 * sigma:
                    break
            thresholds[i, j] = root
    return thresholds
