"""The reversible-jump moves (Green 1995) that serve both models.

Each move edits ``network`` in place and returns its log proposal ratio, or −inf if it does not apply.
No move depends on the order of the latents, so a new latent can go last: the factor 1/(K + 1) for
inserting it at a random index cancels the 1/(K + 1) for selecting it in the reverse move.
"""

from math import inf, log, sqrt

from perceptlib._numba import compile_subroutine, count_bits, dispatch_on_dtype, find_lowest_bit, iterate_bits
from perceptlib.chunks.mcmc.moves import define_move
from perceptlib.chunks.mcmc.random import Record, compute_log_laplace, draw_index, draw_laplace, draw_uniform
from perceptlib.chunks.models.shared.records import copy_links


@dispatch_on_dtype
def toggle_links(network: Record, context: Record, i: int, shape_mask: int) -> None:
    """Add or remove all links of latent ``i`` to ``shape_mask``; return the log proposal ratio.

    Each model registers an implementation, which returns −inf if only some of those links exist.
    """


@compile_subroutine
def count_tempered_scenes(context: Record) -> float:
    """Return the number of scenes, discounted by the replica's inverse temperature."""
    return context.chain.beta * context.scenes.scene_count


@compile_subroutine
def draw_shape(context: Record, shape_mask: int) -> int:
    """Draw the index of one shape of ``shape_mask`` uniformly."""
    for _ in range(draw_index(context, count_bits(shape_mask))):
        shape_mask &= shape_mask - 1
    return find_lowest_bit(shape_mask)


@compile_subroutine
def draw_latent_pair(network: Record, context: Record) -> tuple[int, int]:
    """Draw the indices of two different latents uniformly."""
    i, k = draw_index(context, network.latent_count), draw_index(context, network.latent_count - 1)
    return i, k + (k >= i)


@compile_subroutine
def draw_group(context: Record) -> int:
    """Draw one of the masks of ``SceneCounts.suggest_groups`` uniformly."""
    return context.proposal.group_masks[draw_index(context, context.proposal.group_count)]


@compile_subroutine
def draw_subset(context: Record, shape_mask: int) -> int:
    """Draw a subset of ``shape_mask``: usually its overlap with a group, else about two random shapes."""
    if draw_uniform(context) < 0.8:
        return shape_mask & draw_group(context)
    subset_mask, rate = 0, 2 / max(4, count_bits(shape_mask))
    for j in iterate_bits(shape_mask):
        subset_mask |= (draw_uniform(context) < rate) << j
    return subset_mask


@compile_subroutine
def _compute_log_subset_probability(context: Record, shape_mask: int, subset_mask: int) -> float:
    """Return the log probability that ``draw_subset(context, shape_mask)`` returns ``subset_mask``."""
    match_count, rate = 0, 2 / max(4, count_bits(shape_mask))
    for index in range(context.proposal.group_count):
        match_count += context.proposal.group_masks[index] & shape_mask == subset_mask
    random_probability = rate ** count_bits(subset_mask) * (1 - rate) ** count_bits(shape_mask & ~subset_mask)
    return log(0.8 * match_count / context.proposal.group_count + 0.2 * random_probability)


@compile_subroutine
def append_latent(network: Record, bias: float) -> int:
    """Add a latent with no links, and return its index."""
    network.link_masks[network.latent_count], network.biases[network.latent_count] = 0, bias
    network.latent_count += 1
    return network.latent_count - 1


@compile_subroutine
def remove_latent(network: Record, i: int) -> None:
    """Remove latent ``i``, and move the last latent to its index."""
    last_index = network.latent_count = network.latent_count - 1
    shape_mask = network.link_masks[last_index]
    network.link_masks[i], network.biases[i] = 0, network.biases[last_index]
    copy_links(network, last_index, network, i, shape_mask)


@define_move("weight", weight=24, source="Metropolis et al. 1953")
def perturb_weight(network: Record, context: Record) -> float:
    """Take a uniform random-walk step in the weight of one link."""
    i = draw_index(context, network.latent_count)
    if network.latent_count == 0 or network.link_masks[i] == 0:
        return -inf
    step_size = 3 * context.prior.weight_scale  # suits a weight that only the prior constrains
    if draw_uniform(context) < 0.4:
        step_size = 12 * (1 + count_tempered_scenes(context)) ** (-0.5 * draw_uniform(context))
    j = draw_shape(context, network.link_masks[i])
    network.weights[i, j] += step_size * (2 * draw_uniform(context) - 1)
    return 0.0


@define_move("bias", weight=10, source="Metropolis et al. 1953")
def perturb_bias(network: Record, context: Record) -> float:
    """Take a uniform random-walk step in the bias of one latent, scaled to the data or to the prior."""
    if network.latent_count == 0:
        return -inf
    data_step_size = 8 / sqrt(4 + count_tempered_scenes(context))
    step_size = data_step_size if draw_uniform(context) < 0.7 else 2 * context.prior.latent_bias_scale
    network.biases[draw_index(context, network.latent_count)] += step_size * (2 * draw_uniform(context) - 1)
    return 0.0


@define_move("link", weight=4, source="Green 1995")
def toggle_single_link(network: Record, context: Record) -> float:
    """Add or remove one link."""
    if network.latent_count == 0:
        return -inf
    i, j = draw_index(context, network.latent_count), draw_index(context, context.scenes.shape_count)
    return toggle_links(network, context, i, 1 << j)


@define_move("birth or death", weight=6, source="Green 1995")
def toggle_latent(network: Record, context: Record) -> float:
    """Add a latent with its links, or remove one."""
    is_birth = draw_uniform(context) < 0.5
    if is_birth:
        i = append_latent(network, draw_laplace(context, context.prior.latent_bias_scale))
        shape_mask = draw_subset(context, context.scenes.observed_mask)
    elif network.latent_count == 0:
        return -inf
    else:
        i = draw_index(context, network.latent_count)
        shape_mask = network.link_masks[i]
    log_density = compute_log_laplace(network.biases[i], context.prior.latent_bias_scale)
    log_density += _compute_log_subset_probability(context, context.scenes.observed_mask, shape_mask)
    log_ratio = toggle_links(network, context, i, shape_mask)
    if is_birth:
        return log_ratio - log_density
    remove_latent(network, i)
    return log_ratio + log_density


@define_move("transfer", weight=2, source="perceptlib")
def transfer_link(network: Record, context: Record) -> float:
    """Move one link from latent i to latent k."""
    if network.latent_count < 2:
        return -inf
    (i, k), masks = draw_latent_pair(network, context), network.link_masks
    if masks[i] == 0:
        return -inf
    shape_mask, choice_count = 1 << draw_shape(context, masks[i]), count_bits(masks[i])
    if masks[k] & shape_mask:
        return -inf
    copy_links(network, i, network, k, shape_mask)
    masks[i] ^= shape_mask
    return log(choice_count / count_bits(masks[k]))


@define_move("split or merge", weight=4, source="Richardson & Green 1997")
def split_or_merge_latents(network: Record, context: Record) -> float:
    """Move some links of latent i to a new latent k, or merge k into i if they share no shape."""
    is_split, masks = draw_uniform(context) < 0.5, network.link_masks
    if network.latent_count < (1 if is_split else 2):
        return -inf
    if is_split:
        i = draw_index(context, network.latent_count)
        k = append_latent(network, network.biases[i] + draw_laplace(context, 1.0))
        source, target, moved_mask = i, k, draw_subset(context, masks[i])
    else:
        i, k = draw_latent_pair(network, context)
        source, target, moved_mask = k, i, masks[k]
    if masks[target] & moved_mask:
        return -inf
    log_density = _compute_log_subset_probability(context, masks[i] | masks[k], moved_mask)
    log_density += compute_log_laplace(network.biases[k] - network.biases[i], 1.0)
    log_ratio = 0.0
    if draw_uniform(context) < 0.5:  # redraw the weights, which may not suit the other latent
        log_ratio = toggle_links(network, context, source, moved_mask)
        log_ratio += toggle_links(network, context, target, moved_mask)
    else:
        copy_links(network, source, network, target, moved_mask)
        masks[source] ^= moved_mask
    if is_split:
        return log_ratio - log_density
    remove_latent(network, k)
    return log_ratio + log_density


@define_move("group", weight=3, source="perceptlib")
def toggle_group(network: Record, context: Record) -> float:
    """Add or remove the links of latent i to a group, and perturb the bias of a k that overlaps the group."""
    group_mask = draw_group(context)
    if network.latent_count == 0 or group_mask == 0:
        return -inf
    i, k = draw_index(context, network.latent_count), draw_index(context, network.latent_count)
    if k != i and network.link_masks[k] & group_mask:
        network.biases[k] += draw_laplace(context, 0.7)
    return toggle_links(network, context, i, group_mask)


PARAMETER_MOVES = perturb_weight, perturb_bias
STRUCTURE_MOVES = toggle_single_link, toggle_latent, transfer_link, split_or_merge_latents, toggle_group
