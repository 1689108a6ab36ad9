"""The moves specific to the spatial model."""

from math import exp, inf, log, sqrt

import numpy as np

from perceptlib._numba import compile_subroutine, count_bits, find_lowest_bit, iterate_bits
from perceptlib.chunks.mcmc import random
from perceptlib.chunks.mcmc.moves import define_move
from perceptlib.chunks.mcmc.random import Record, compute_log_laplace, draw_index, draw_laplace, draw_uniform
from perceptlib.chunks.models.shared import moves, records
from perceptlib.chunks.models.spatial.equations import NETWORK_DTYPE

#: The proposals for a new link: close to the prior; or a large weight, with an offset near the shape's
#: typical position in its chunk, or when alone. NumPy integers stop numba from compiling for each value.
PRIOR_LINK, CHUNK_LINK, SINGLETON_LINK = np.arange(3)


@compile_subroutine
def _sigmoid(value: float) -> float:
    """Return the logistic function of ``value``."""
    return 1 / (1 + exp(-value))


@compile_subroutine
def _list_latents_of_size(network: Record, context: Record, link_count: int) -> int:
    """List the latents with ``link_count`` links in ``context.scratch.members``, and return their count."""
    match_count = 0
    for i in range(network.latent_count):
        context.scratch.members[match_count] = i
        match_count += count_bits(network.link_masks[i]) == link_count
    return match_count


@compile_subroutine
def _redraw_shape_bias(network: Record, context: Record, j: int, gains_parent: bool) -> float:
    """Redraw the bias of a shape that gains or loses its only parent; return the log proposal ratio."""
    prior, raw_count, old_bias = context.prior, context.scenes.present_counts[j], network.shape_biases[j]
    present_count, absent_count = raw_count + 0.5, context.scenes.scene_count - raw_count + 1.5
    data_mean = log(present_count / absent_count)
    data_scale = sqrt((1 / present_count + 1 / absent_count) / context.chain.beta)
    mean, scale = (prior.shape_bias, prior.shape_bias_scale) if gains_parent else (data_mean, data_scale)
    new_bias = network.shape_biases[j] = mean + draw_laplace(context, scale)
    unlinked_bias, linked_bias = (old_bias, new_bias) if gains_parent else (new_bias, old_bias)
    log_ratio = compute_log_laplace(unlinked_bias - data_mean, data_scale)
    log_ratio -= compute_log_laplace(linked_bias - prior.shape_bias, prior.shape_bias_scale)
    return log_ratio if gains_parent else -log_ratio


@moves.toggle_links.register(NETWORK_DTYPE)
def toggle_links(network: Record, context: Record, i: int, shape_mask: int) -> float:
    """Add or remove all links of latent ``i`` to ``shape_mask``, by the prior or by the chunk proposal."""
    existing_mask, is_informed = network.link_masks[i] & shape_mask, draw_uniform(context) < 0.6
    if existing_mask != 0 and existing_mask != shape_mask:
        return -inf
    link_type, other_mask, log_ratio = CHUNK_LINK if is_informed else PRIOR_LINK, 0, 0.0
    for k in range(network.latent_count):
        other_mask |= network.link_masks[k] if k != i else 0
    for j in iterate_bits(shape_mask):  # the proposal for a weight depends on the bias of the linked shape
        if existing_mask:
            log_ratio += _toggle_link(network, context, i, j, link_type)
        if is_informed and other_mask >> j & 1 == 0:
            log_ratio += _redraw_shape_bias(network, context, j, existing_mask == 0)
        if not existing_mask:
            log_ratio += _toggle_link(network, context, i, j, link_type)
    return log_ratio


@compile_subroutine
def _toggle_link(network: Record, context: Record, i: int, j: int, link_type: np.integer) -> float:
    """Add or remove one link by the proposal ``link_type``, and return the log proposal ratio."""
    is_new, is_informed = network.link_masks[i] >> j & 1 == 0, link_type != PRIOR_LINK
    mean, scale = (4 - network.shape_biases[j], 2.5) if is_informed else (0.0, context.prior.weight_scale)
    network.link_masks[i] ^= 1 << j
    if is_new:  # the absolute value of a Laplace variate is exponential, like the prior
        weight = mean + draw_laplace(context, scale)
        network.weights[i, j] = weight if is_informed else abs(weight)
    log_density = compute_log_laplace(network.weights[i, j] - mean, scale) + (0.0 if is_informed else log(2))
    offsets = context.proposal.offsets
    for axis in range(2):
        mean, scale = offsets[link_type, j, axis], 0.8 * offsets[link_type, j, 2]
        if is_new:
            network.offsets[i, j, axis] = mean + draw_laplace(context, scale)
        log_density += compute_log_laplace(network.offsets[i, j, axis] - mean, scale)
    return -log_density if is_new else log_density


@define_move("offset", weight=24, source="Metropolis et al. 1953")
def perturb_offsets(network: Record, context: Record) -> float:
    """Take a random-walk step in one offset or, with a larger step, in all offsets of a chunk together."""
    prior, i = context.prior, draw_index(context, network.latent_count)
    if network.latent_count == 0 or network.link_masks[i] == 0:
        return -inf
    shape_mask, variance = network.link_masks[i], prior.shape_variance
    if draw_uniform(context) < 0.7:
        shape_mask = 1 << moves.draw_shape(context, shape_mask)
    else:
        variance += count_bits(shape_mask) * prior.chunk_variance
    active_count = moves.count_tempered_scenes(context) * _sigmoid(network.biases[i])
    data_precision = active_count * prior.offset_gain**2 / variance if draw_uniform(context) < 0.95 else 0.0
    step_size = 3.5 / sqrt(count_bits(shape_mask) * (data_precision + 1 / prior.offset_sd**2))
    for axis in range(2):
        step = step_size * (2 * draw_uniform(context) - 1)
        for j in iterate_bits(shape_mask):
            network.offsets[i, j, axis] += step
    return 0.0


@define_move("layout", weight=12, source="Hastings 1970")
def redraw_layout(network: Record, context: Record) -> float:
    """Redraw all offsets of a chunk, from about their posterior if no other latent caused its shapes."""
    prior, scenes, i = context.prior, context.scenes, draw_index(context, network.latent_count)
    if network.latent_count == 0 or network.link_masks[i] == 0:
        return -inf
    shape_mask, active_count = network.link_masks[i], scenes.scene_count * _sigmoid(network.biases[i])
    active_count = min(active_count, scenes.present_counts[find_lowest_bit(shape_mask)])
    precision, log_ratio = (1 + 0.8 * context.chain.beta * active_count) * prior.offset_gain**2, 0.0
    for axis in range(2):
        shift, old_sum, new_sum = random.draw_normal(context, prior.chunk_variance / precision), 0.0, 0.0
        for j in iterate_bits(shape_mask):
            old_delta = network.offsets[i, j, axis] - context.proposal.offsets[CHUNK_LINK, j, axis]
            new_delta = shift + random.draw_normal(context, prior.shape_variance / precision)
            network.offsets[i, j, axis] += new_delta - old_delta
            log_ratio = log_ratio + new_delta * new_delta - old_delta * old_delta
            old_sum, new_sum = old_sum + old_delta, new_sum + new_delta
        log_ratio -= prior.shrinkage[count_bits(shape_mask)] * (new_sum * new_sum - old_sum * old_sum)
    return log_ratio * precision * prior.half_shape_precision


@define_move("shape bias", weight=14, source="Metropolis et al. 1953")
def perturb_shape_bias(network: Record, context: Record) -> float:
    """Take a random-walk step in one shape's bias and, usually, the opposite step in its weights."""
    j, step_size = draw_index(context, context.scenes.shape_count), 4 * context.prior.shape_bias_scale
    if draw_uniform(context) < 0.4:
        tempered_count = context.chain.beta * context.scenes.present_counts[j]
        step_size = 4 / sqrt(1 + tempered_count * draw_uniform(context) ** 2)
    step = step_size * (2 * draw_uniform(context) - 1)
    network.shape_biases[j] += step
    for i in range(network.latent_count if draw_uniform(context) < 0.8 else 0):
        network.weights[i, j] -= step
    return 0.0


@define_move("second parent", weight=4, source="perceptlib")
def toggle_second_parent(network: Record, context: Record) -> float:
    """Add or remove a link to a shape that has another parent. Weak links of this type cost little."""
    is_new, (linked_mask, shared_mask) = draw_uniform(context) < 0.4, records.find_linked_shapes(network)
    candidate_mask, latent_count = linked_mask if is_new else shared_mask, network.latent_count
    if candidate_mask == 0:
        return -inf
    j = moves.draw_shape(context, candidate_mask)
    parents, parent_count = context.scratch.members, records.list_parents(network, context, 1 << j)
    i = draw_index(context, latent_count) if is_new else parents[draw_index(context, parent_count)]
    if is_new and network.link_masks[i] >> j & 1:
        return -inf
    removal_probability = 0.6 / (count_bits(shared_mask | 1 << j) * (parent_count + is_new))
    log_ratio = log(removal_probability * count_bits(linked_mask) * latent_count / 0.4)
    return _toggle_link(network, context, i, j, PRIOR_LINK) + (log_ratio if is_new else -log_ratio)


@define_move("spare latent", weight=6, source="Richardson & Green 1997")
def toggle_empty_latent(network: Record, context: Record) -> float:
    """Add or remove a latent with no links, which needs no pass over the scenes."""
    is_birth, scale = draw_uniform(context) < 0.2, context.prior.latent_bias_scale
    if is_birth:
        moves.append_latent(network, draw_laplace(context, scale))
    empty_count = _list_latents_of_size(network, context, 0)
    if empty_count == 0:
        return -inf
    i = network.latent_count - 1 if is_birth else context.scratch.members[draw_index(context, empty_count)]
    log_ratio = log(4 * network.latent_count / empty_count) - compute_log_laplace(network.biases[i], scale)
    if is_birth:
        return log_ratio
    moves.remove_latent(network, i)
    return -log_ratio


@define_move("own latent", weight=14, source="perceptlib")
def toggle_singleton_latent(network: Record, context: Record) -> float:
    """Explain a shape's frequency by a new latent in place of a high shape bias, or reverse that.

    The marginal probability of the shape is preserved, which determines the bias of the new latent.
    """
    prior, is_birth = context.prior, draw_uniform(context) < 0.6
    singleton_count = _list_latents_of_size(network, context, 1)
    if is_birth:
        i, j = moves.append_latent(network, 0.0), draw_index(context, context.scenes.shape_count)
    elif singleton_count == 0:
        return -inf
    else:
        i = context.scratch.members[draw_index(context, singleton_count)]
        j = find_lowest_bit(network.link_masks[i])
    old_bias, is_partial = network.shape_biases[j], draw_uniform(context) < 0.4  # partial: a small decrease
    scale = 0.8 if is_partial else prior.shape_bias_scale
    if is_birth:
        mean = old_bias - scale if is_partial else prior.shape_bias
        network.shape_biases[j] = mean + draw_laplace(context, scale)
    log_link_ratio, low_bias = _toggle_link(network, context, i, j, SINGLETON_LINK), network.shape_biases[j]
    p_off, p_on = _sigmoid(low_bias), _sigmoid(low_bias + network.weights[i, j])
    rate = (_sigmoid(old_bias) - p_off) / (p_on - p_off) if is_birth else _sigmoid(network.biases[i])
    p_present = p_off + rate * (p_on - p_off)
    high_bias = log(p_present / (1 - p_present))
    if not (0 < rate < 1 and high_bias > prior.shape_bias + 2 * prior.shape_bias_scale):
        return -inf  # impossible, or the shape is too rare to repay a pass over the scenes
    log_ratio = log(0.4 / 0.6 * network.latent_count * network.shape_count / (singleton_count + is_birth))
    log_ratio += log(p_present * (1 - p_present) / abs(p_on - p_off) / (rate * (1 - rate)))  # Jacobian
    mean = high_bias - scale if is_partial else prior.shape_bias
    log_ratio -= compute_log_laplace(low_bias - mean, scale)
    network.shape_biases[j], network.biases[i] = low_bias if is_birth else high_bias, log(rate / (1 - rate))
    for k in range(network.latent_count):
        network.weights[k, j] += old_bias - network.shape_biases[j] if k != i else 0.0
    if is_birth:
        return log_link_ratio + log_ratio
    moves.remove_latent(network, i)
    return log_link_ratio - log_ratio


PARAMETER_MOVES = *moves.PARAMETER_MOVES, perturb_offsets, redraw_layout, perturb_shape_bias
STRUCTURE_MOVES = (
    *(move._replace(weight=move.weight / 4) for move in moves.STRUCTURE_MOVES),  # they cost more here
    toggle_second_parent,
    toggle_empty_latent,
    toggle_singleton_latent,
)
