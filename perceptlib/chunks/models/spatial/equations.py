"""The model of Orbán, Fiser, Aslin & Lengyel (PNAS 2008, Equations 2 and 3): chunks with layouts.

A scene says which shapes y are present, and their positions v in cells from the centre of the grid. Each
latent has a binary state x and a position u, independently of the others::

    P(x_i = 1) = sigmoid(b_i)                u_i ~ N(0, spread²)

The *owner* i of shape j is its active parent of largest weight, if it has an active parent::

    P(y_j = 1 | x) = sigmoid(a_j + w_ij)     v_j ∝ N(0, spread²) × N(u_i + c_ij, jitter²)
    P(y_j = 1 | x) = sigmoid(a_j)            v_j ~ N(0, spread²)                       with no owner

The paper lets every active parent act, which is the same wherever a shape has at most one.
"""

from math import exp, inf, log, pi

import numpy as np
from numpy.typing import NDArray

from perceptlib._numba import compile_subroutine, count_bits, iterate_bits
from perceptlib.chunks.designs.notation import MAX_SHAPES
from perceptlib.chunks.mcmc.random import Record
from perceptlib.chunks.models.shared import equations, records
from perceptlib.chunks.models.shared.equations import compute_log_structure_prior, softplus
from perceptlib.chunks.models.shared.scoring import project_scenes

MAX_MEMBERS = 12  # the latents of one component, all of whose states are enumerated

NETWORK_DTYPE = records.build_network_dtype(axis_count=2, has_shape_biases=True)
CONTEXT_DTYPE = records.build_context_dtype(
    prior=[  # all but the first two come from compute_position_constants
        *((name, "f8") for name in ("shape_bias_scale", "offset_sd", "offset_gain", "shape_variance")),
        *((name, "f8") for name in ("chunk_variance", "half_shape_precision", "half_spread_precision")),
        *((name, "f8", MAX_SHAPES + 1) for name in ("shrinkage", "log_normalizer_ratios")),
    ],
    scenes=[("unowned_log_densities", "f8", MAX_SHAPES)],  # of all positions of each shape, with no owner
    proposal=[("offsets", "f8", (3, MAX_SHAPES, 3))],  # (row, column, SD) for each link proposal and shape
    scratch=[
        ("log_empty", "f8", 1 << MAX_MEMBERS),  # for each state x, log P(x) P(y = 0 | x)
        ("owned_masks", "i8", (1 << MAX_MEMBERS, MAX_MEMBERS + 1)),  # for each state and member
        ("owners", "i8", 1 << MAX_MEMBERS),  # for each state, of the shape being tabulated
        *((name, "f8", MAX_MEMBERS + 1) for name in ("weights", "log_absence", "log_gains")),
        ("gain_masks", "i8", MAX_MEMBERS),  # the shapes for which each log gain was computed
    ],
)


def compute_position_constants(jitter: float, spread: float) -> dict[str, float | NDArray[np.float64]]:
    """Compute the constants of the distribution of positions, with the chunk's position u integrated out.

    On each axis, n shapes with one owner are jointly normal, with means ``offset_gain``·c and covariance
    ``shape_variance``·I + ``chunk_variance``·11ᵀ. Its inverse is (I − ``shrinkage[n]``·11ᵀ) /
    ``shape_variance``. ``log_normalizer_ratios[n]`` compares the normalising constant, on both axes,
    with that of n shapes with no owner.
    """
    shape_variance = 1 / (1 / spread**2 + 1 / jitter**2)
    offset_gain, n = shape_variance / jitter**2, np.arange(MAX_SHAPES + 1)
    chunk_variance = (offset_gain * spread) ** 2
    log_ratios = n * log(spread**2 / shape_variance) - np.log1p(n * chunk_variance / shape_variance)
    return {
        "offset_gain": offset_gain,
        "shape_variance": shape_variance,
        "chunk_variance": chunk_variance,
        "half_shape_precision": 0.5 / shape_variance,
        "half_spread_precision": 0.5 / spread**2,
        "shrinkage": chunk_variance / (shape_variance + n * chunk_variance),
        "log_normalizer_ratios": log_ratios,
    }


@equations.compute_log_prior.register(NETWORK_DTYPE)
def compute_log_prior(network: Record, context: Record) -> float:
    """Return the log prior of the structure, exponential weights, normal offsets and Laplace shape biases."""
    prior, link_count, shape_count = context.prior, network.link_count, context.scenes.shape_count
    weight_sum = square_sum = bias_distance = 0.0
    for i in range(network.latent_count):
        for j in iterate_bits(network.link_masks[i]):
            weight_sum += network.weights[i, j] if network.weights[i, j] > 0 else inf
            square_sum += network.offsets[i, j, 0] ** 2 + network.offsets[i, j, 1] ** 2
    for j in range(shape_count):
        bias_distance += abs(network.shape_biases[j] - prior.shape_bias)
    return (
        compute_log_structure_prior(network, context)
        - (weight_sum / prior.weight_scale + link_count * log(prior.weight_scale))
        - (square_sum / (2 * prior.offset_sd**2) + link_count * log(2 * pi * prior.offset_sd**2))
        - (bias_distance / prior.shape_bias_scale + shape_count * log(2 * prior.shape_bias_scale))
    )


@equations.compute_component_log_likelihood.register(NETWORK_DTYPE)
def compute_log_likelihood(network: Record, context: Record, data: records.Arrays, shape_mask: int) -> float:
    """Return the sum over scenes of log Σ_x P(x) P(y, v | x), for the shapes of one connected component.

    P(y, v | x) has three factors: the probability that no shape is present; the odds of each present shape
    and the density of its position, both with no owner; and the gain of each active latent.
    """
    scratch, member_count = context.scratch, records.list_parents(network, context, shape_mask)
    if member_count > MAX_MEMBERS:
        context.chain.exceeds_size_limit = 1
        return -inf
    log_likelihood = _tabulate_states(network, context, member_count, shape_mask)
    (start, stop), (patterns, positions) = project_scenes(context, data, shape_mask), data
    for row in range(start, stop):
        v, present_mask = positions[patterns[row].scene_index], patterns[row].mask
        for m in range(member_count):
            scratch.gain_masks[m] = 0
        max_term, scaled_sum = scratch.log_empty[0], 1.0  # a streaming log-sum-exp over the states
        for x in range(1, 1 << member_count):
            term = scratch.log_empty[x]
            for m in iterate_bits(x):
                owned_mask = scratch.owned_masks[x, m] & present_mask
                if owned_mask:
                    if owned_mask != scratch.gain_masks[m]:  # most states give a latent the same shapes
                        scratch.gain_masks[m], i = owned_mask, scratch.members[m]
                        scratch.log_gains[m] = _compute_log_gain(network, context, v, i, owned_mask)
                    term += scratch.log_gains[m]
            ratio = exp(-abs(term - max_term)) if abs(term - max_term) < 37 else 0.0
            scaled_sum = scaled_sum * ratio + 1 if term > max_term else scaled_sum + ratio
            max_term = max(max_term, term)
        log_likelihood += patterns[row].count * (max_term + log(scaled_sum))
    context.chain.operation_count += (stop - start) * (8 + ((4 + member_count) << member_count))
    return log_likelihood


@compile_subroutine
def _compute_log_gain(network: Record, context: Record, v: NDArray, i: int, owned_mask: int) -> float:
    """Return the log likelihood ratio of present shapes at positions ``v``: owned by ``i``, or unowned."""
    prior, owned_count = context.prior, count_bits(owned_mask)
    log_gain = row_sum = column_sum = square_sum = 0.0
    for j in iterate_bits(owned_mask):
        row, column = v[j, 0], v[j, 1]
        log_gain += network.weights[i, j] + (row * row + column * column) * prior.half_spread_precision
        row -= prior.offset_gain * network.offsets[i, j, 0]
        column -= prior.offset_gain * network.offsets[i, j, 1]
        row_sum, column_sum = row_sum + row, column_sum + column
        square_sum = square_sum + row * row + column * column
    context.chain.operation_count += 4 + 3 * owned_count
    square_sum -= (row_sum * row_sum + column_sum * column_sum) * prior.shrinkage[owned_count]
    return log_gain + prior.log_normalizer_ratios[owned_count] - square_sum * prior.half_shape_precision


@compile_subroutine
def _tabulate_states(network: Record, context: Record, member_count: int, shape_mask: int) -> float:
    """Fill ``log_empty`` and ``owned_masks``, and return the log-likelihood terms that no state changes.

    Bit m of a state is member m. The index ``member_count`` stands for no owner.
    """
    scratch, scenes, log_constant = context.scratch, context.scenes, 0.0
    log_empty, owners, weights = scratch.log_empty, scratch.owners, scratch.weights
    log_empty[0], owners[0], weights[member_count] = 0.0, member_count, 0.0
    for m in range(member_count):
        bias = network.biases[scratch.members[m]]
        log_inactive = -softplus(bias)
        for x in range(1 << m):
            log_empty[x] += log_inactive
            log_empty[x | 1 << m] = log_empty[x] + bias
        for x in range(1 << member_count):
            scratch.owned_masks[x, m] = 0
    for j in iterate_bits(shape_mask):
        log_constant += scenes.present_counts[j] * network.shape_biases[j] + scenes.unowned_log_densities[j]
        scratch.log_absence[member_count] = -softplus(network.shape_biases[j])
        for m in range(member_count):
            i, weights[m] = scratch.members[m], -inf
            if network.link_masks[i] >> j & 1:
                weights[m] = network.weights[i, j]
                scratch.log_absence[m] = -softplus(network.shape_biases[j] + weights[m])
            for x in range(1 << m):
                owners[x | 1 << m] = m if weights[m] > weights[owners[x]] else owners[x]
        for x in range(1 << member_count):
            log_empty[x] += scratch.log_absence[owners[x]]
            scratch.owned_masks[x, owners[x]] |= 1 << j
        context.chain.operation_count += 60 + (4 << member_count)
    return log_constant
