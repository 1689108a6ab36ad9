"""The moves specific to the presence model. They connect modes in which latents inhibit shapes."""

from math import inf, log

import numpy as np

from perceptlib._numba import compile_subroutine, count_bits, find_lowest_bit, iterate_bits
from perceptlib.chunks.mcmc.moves import define_move
from perceptlib.chunks.mcmc.random import Record, compute_log_laplace, draw_index, draw_laplace, draw_uniform
from perceptlib.chunks.models.presence.equations import MAX_HUBS, NETWORK_DTYPE
from perceptlib.chunks.models.shared import moves


@moves.toggle_links.register(NETWORK_DTYPE)
def toggle_links(network: Record, context: Record, i: int, shape_mask: int) -> float:
    """Add or remove all links of latent ``i`` to ``shape_mask``. New weights are drawn from the prior."""
    prior, existing_mask, log_density = context.prior, network.link_masks[i] & shape_mask, 0.0
    if existing_mask != 0 and existing_mask != shape_mask:
        return -inf
    network.link_masks[i] ^= shape_mask
    for j in iterate_bits(shape_mask):
        if not existing_mask:
            network.weights[i, j] = prior.weight_mean + draw_laplace(context, prior.weight_scale)
        log_density += compute_log_laplace(network.weights[i, j] - prior.weight_mean, prior.weight_scale)
    return log_density if existing_mask else -log_density


@compile_subroutine
def _propose_inhibition(network: Record, context: Record, i: int, k: int, j: int, is_new: object) -> float:
    """Return the log density of w_ij under a proposal that just cancels w_kj; first draw it if ``is_new``."""
    margin = log(4 + 2 * moves.count_tempered_scenes(context))
    mean = -network.weights[k, j] - context.prior.shape_bias - margin
    if is_new:
        network.weights[i, j] = mean + draw_laplace(context, 1.5)
    return compute_log_laplace(network.weights[i, j] - mean, 1.5)


@define_move("inhibit", weight=4, source="perceptlib")
def toggle_inhibition(network: Record, context: Record) -> float:
    """Make latent i inhibit some shapes of latent k and raise the bias of k, or reverse that."""
    if network.latent_count < 2:
        return -inf
    i, k = moves.draw_latent_pair(network, context)
    shape_mask = moves.draw_subset(context, network.link_masks[k])
    existing_mask, log_density = network.link_masks[i] & shape_mask, 0.0
    if shape_mask == 0 or (existing_mask != 0 and existing_mask != shape_mask):
        return -inf
    network.link_masks[i] ^= shape_mask
    for j in iterate_bits(shape_mask):
        log_density += _propose_inhibition(network, context, i, k, j, existing_mask == 0)
    bias_step = abs(draw_laplace(context, 1.0 if draw_uniform(context) < 0.5 else 4.0))
    network.biases[k] += -bias_step if existing_mask else bias_step
    return log_density if existing_mask else -log_density


@define_move("fill in", weight=3, source="perceptlib")
def toggle_filler_latent(network: Record, context: Record) -> float:
    """Make latent k a filler, always active but inhibited when ``quota`` others are active; or reverse that.

    This suits scenes with a fixed number of chunks, in which the last chunk follows from the others.
    """
    if not 3 <= network.latent_count <= MAX_HUBS:  # all latents will overlap
        return -inf
    prior, masks, k = context.prior, network.link_masks, draw_index(context, network.latent_count)
    quota, is_forward = 2 + (draw_uniform(context) < 0.3), draw_uniform(context) < 0.5
    shape_mask, margin = masks[k], log(3 + moves.count_tempered_scenes(context) / 4)
    log_ordinary = log_filler = 0.0  # the proposal densities of the weights in the two networks
    for i in range(network.latent_count):
        if i != k and masks[i] & ~shape_mask == 0:
            continue
        if i != k and masks[i] & shape_mask != (0 if is_forward else shape_mask):
            return -inf
        filler_mean = (2 * quota - 1) * margin - prior.shape_bias if i == k else -2 * margin
        mean, scale = (filler_mean, 0.7) if is_forward else (prior.weight_mean, prior.weight_scale)
        for j in iterate_bits(shape_mask):
            w_old, w_new = network.weights[i, j], mean + draw_laplace(context, scale)
            network.weights[i, j] = w_new
            ordinary_weight, filler_weight = (w_old, w_new) if is_forward else (w_new, w_old)
            log_filler += compute_log_laplace(filler_weight - filler_mean, 0.7)
            if i == k:
                log_ordinary += compute_log_laplace(ordinary_weight - prior.weight_mean, prior.weight_scale)
        masks[i] ^= 0 if i == k else shape_mask
    bias_step = margin + 2 + draw_laplace(context, 1.0)
    network.biases[k] += bias_step if is_forward else -bias_step
    return log_ordinary - log_filler if is_forward else log_filler - log_ordinary


@define_move("complement", weight=3, source="perceptlib")
def complement_latent(network: Record, context: Record) -> float:
    """Exchange the two states of latent i. If latent k is always active, the predictions barely change.

    In general (w_kj, w_ij) becomes (w_kj + w_ij, −w_ij). Where i inhibits a shape of k, i takes over the
    link of k instead; and where only i is linked, k takes over the link and i inhibits the shape.
    """
    if network.latent_count < 2:
        return -inf
    i, k = moves.draw_latent_pair(network, context)
    masks, w, threshold, log_ratio = network.link_masks, network.weights, -context.prior.shape_bias, 0.0
    for j in iterate_bits(masks[i]):  # with np.bool_, one compiled _propose_inhibition serves all calls
        if masks[k] >> j & 1 == 0:
            w[k, j], masks[k] = w[i, j], masks[k] ^ 1 << j
            log_ratio -= _propose_inhibition(network, context, i, k, j, np.bool_(True))
            is_reversible = w[k, j] + w[i, j] < threshold
        elif w[k, j] + w[i, j] < threshold:
            log_ratio += _propose_inhibition(network, context, i, k, j, np.bool_(False))
            w[i, j], masks[k], is_reversible = w[k, j], masks[k] ^ 1 << j, True
        else:
            w[k, j], w[i, j], is_reversible = w[k, j] + w[i, j], -w[i, j], w[k, j] >= threshold
        if not is_reversible:
            return -inf
    network.biases[i] = -network.biases[i]
    return log_ratio


_complement_latent, _toggle_group = complement_latent.propose, moves.toggle_group.propose


@define_move("recode", weight=8, source="perceptlib")
def recode_latent(network: Record, context: Record) -> float:
    """Complement a latent and toggle a group of links in random order, where either alone is rejected."""
    if draw_uniform(context) < 0.5:
        return _complement_latent(network, context) + _toggle_group(network, context)
    return _toggle_group(network, context) + _complement_latent(network, context)


@define_move("scatter or gather", weight=2, source="perceptlib")
def split_or_merge_singletons(network: Record, context: Record) -> float:
    """Replace the weak links of one always-active latent by a latent for each shape, or reverse that.

    Both networks only make the shapes frequent, and the networks between them are improbable.
    """
    prior, masks, singleton_mask, singleton_count = context.prior, network.link_masks, 0, 0
    for k in range(network.latent_count):
        if count_bits(masks[k]) == 1:
            singleton_mask, singleton_count = singleton_mask | masks[k], singleton_count + 1
    if network.latent_count == 0 or singleton_count != count_bits(singleton_mask):
        return -inf
    is_gather, bias_mean = singleton_count > 0, log(1 + moves.count_tempered_scenes(context))
    if is_gather:
        i, shape_mask = moves.append_latent(network, bias_mean + draw_laplace(context, 2.0)), singleton_mask
    else:
        i = draw_index(context, network.latent_count)
        shape_mask = masks[i]
    shape_count, other_count = count_bits(shape_mask), network.latent_count - 1 - singleton_count
    if shape_count < 2:
        return -inf
    # The larger network has more labellings, and the latent to scatter is one of other_count + 1.
    log_scatter_ratio = prior.log_factorials[other_count + shape_count] - prior.log_factorials[other_count]
    log_scatter_ratio += compute_log_laplace(network.biases[i] - bias_mean, 2.0)
    log_ratio = 0.0
    if is_gather:
        masks[i] = shape_mask
        for k in range(i):
            if count_bits(masks[k]) == 1:
                network.weights[i, find_lowest_bit(masks[k])] = network.biases[k] - prior.shape_bias
        for k in range(i - 1, -1, -1):
            if count_bits(masks[k]) == 1:
                log_ratio += moves.toggle_links(network, context, k, masks[k])
                moves.remove_latent(network, k)
        return log_ratio - log_scatter_ratio
    if network.latent_count + shape_count > len(masks):
        return -inf
    for j in iterate_bits(shape_mask):
        k = moves.append_latent(network, network.weights[i, j] + prior.shape_bias)
        log_ratio += moves.toggle_links(network, context, k, 1 << j)
    moves.remove_latent(network, i)
    return log_ratio + log_scatter_ratio


@define_move("swap shapes", weight=3, source="perceptlib")
def swap_shapes(network: Record, context: Record) -> float:
    """Exchange the links of two groups of shapes, once or twice: a balanced design has mirror-image modes."""
    masks, weights, present_counts = network.link_masks, network.weights, context.scenes.present_counts
    for _ in range(1 + (draw_uniform(context) < 0.7)):
        mask_a = mask_b = moves.draw_group(context)
        for _ in range(16):  # look for a disjoint group of the same size and about the same frequency
            mask_b = moves.draw_group(context)
            if mask_a and not mask_a & mask_b and count_bits(mask_a) == count_bits(mask_b):
                delta = present_counts[find_lowest_bit(mask_a)] - present_counts[find_lowest_bit(mask_b)]
                if delta * delta < 4 * context.scenes.scene_count + 1:
                    break
        else:
            return -inf
        for j in iterate_bits(mask_a):
            k, mask_b = find_lowest_bit(mask_b), mask_b & (mask_b - 1)
            for i in range(network.latent_count):
                weights[i, j], weights[i, k] = weights[i, k], weights[i, j]
                if (masks[i] >> j ^ masks[i] >> k) & 1:
                    masks[i] ^= 1 << j | 1 << k
    return 0.0


#: The moves that need a shape to have several parents.
OVERLAP_MOVES = toggle_inhibition, complement_latent, recode_latent, toggle_filler_latent
STRUCTURE_MOVES = *moves.STRUCTURE_MOVES, *OVERLAP_MOVES, split_or_merge_singletons, swap_shapes
