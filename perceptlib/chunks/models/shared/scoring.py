"""Incremental scoring: the likelihood factorises over connected components, and a move changes few."""

from collections.abc import Callable, Sequence
from math import inf

from numpy.typing import NDArray

from perceptlib._numba import compile_kernel, compile_subroutine, count_bits, find_lowest_bit, iterate_bits
from perceptlib.chunks.mcmc.random import Record, hash_integer
from perceptlib.chunks.models.shared.equations import compute_component_log_likelihood, compute_log_prior
from perceptlib.chunks.models.shared.records import MAX_LATENTS, Arrays, find_changed_shapes, load_draw


@compile_subroutine
def _hash_pattern(positions: NDArray, scene_index: int, shape_mask: int) -> int:
    """Return a key for some shapes of a scene and for their positions, which are multiples of half a cell."""
    key = shape_mask
    for j in iterate_bits(shape_mask if positions.shape[2] else 0):
        row, column = int(2 * positions[scene_index, j, 0]), int(2 * positions[scene_index, j, 1])
        key = int(hash_integer(key)) + row + (column << 32)
    return key


@compile_subroutine
def project_scenes(context: Record, data: Arrays, shape_mask: int) -> tuple[int, int]:
    """Count the distinct patterns of the shapes in ``shape_mask``, and cache them in the pattern array.

    Returns
    -------
    start, stop : int
        The rows of ``data[0]`` that hold the patterns.
    """
    (patterns, positions), scratch, distinct_count = data, context.scratch, context.scenes.distinct_count
    cache = scratch.projections
    slot = hash_integer(shape_mask) & (len(cache) - 1)
    if cache[slot, 0] != shape_mask:
        if scratch.pattern_count + distinct_count > len(patterns):  # the array is full: clear the cache
            scratch.pattern_count = distinct_count
            for index in range(len(cache)):
                cache[index, 0] = 0
        start = stop = scratch.pattern_count
        for scene_index in range(distinct_count):
            mask = patterns[scene_index].mask & shape_mask
            key = _hash_pattern(positions, scene_index, mask)
            bucket = hash_integer(key) & (len(scratch.pattern_rows) - 1)
            row = scratch.pattern_rows[bucket]  # a collision only splits one count over two rows
            is_stale = not start <= row < stop
            if is_stale or _hash_pattern(positions, patterns[row].scene_index, patterns[row].mask) != key:
                row = scratch.pattern_rows[bucket] = stop
                patterns[row].mask, patterns[row].count, patterns[row].scene_index = mask, 0, scene_index
                stop += 1
            patterns[row].count += patterns[scene_index].count
        cache[slot, 0], cache[slot, 1], cache[slot, 2] = shape_mask, start, stop
        scratch.pattern_count = stop
        context.chain.operation_count += (4 + 8 * positions.shape[2]) * distinct_count
    return cache[slot, 1], cache[slot, 2]


@compile_subroutine
def _update_log_likelihood(network: Record, context: Record, data: Arrays, changed_mask: int) -> None:
    """Rescore each connected component that contains a shape of ``changed_mask``, and sum all components."""
    while changed_mask:
        mask, previous_mask = 1 << find_lowest_bit(changed_mask), 0
        while mask != previous_mask:  # grow the component until no latent links it to another shape
            previous_mask = mask
            for i in range(network.latent_count):
                mask |= network.link_masks[i] if network.link_masks[i] & mask else 0
        changed_mask &= ~mask
        for j in iterate_bits(mask):
            network.component_terms[j] = 0.0
        term = compute_component_log_likelihood(network, context, data, mask)
        network.component_terms[find_lowest_bit(mask)] = term
    log_likelihood = 0.0
    for j in range(network.shape_count):
        log_likelihood += network.component_terms[j]
    network.log_likelihood = log_likelihood


@compile_subroutine
def _update_log_prior(network: Record, context: Record) -> None:
    """Recount the links of ``network``, and set its log prior."""
    network.link_count = 0
    for i in range(network.latent_count):
        network.link_count += count_bits(network.link_masks[i])
    context.chain.operation_count += 40 + 8 * (network.latent_count + network.link_count)
    network.log_prior = compute_log_prior(network, context)


@compile_subroutine
def score_proposal(state: Record, proposal: Record, context: Record, data: Arrays, threshold: float) -> float:
    """Score ``proposal``, and return the log ratio of its tempered target density to that of ``state``.

    Return −inf without computing the likelihood if even its upper bound gives a ratio below ``threshold``.
    """
    chain = context.chain
    if proposal.latent_count == MAX_LATENTS:  # the last slot exists only so that moves can write to it
        chain.exceeds_size_limit, proposal.log_prior = 1, -inf
        return -inf
    _update_log_prior(proposal, context)
    penalty_change = proposal.tempered_penalty - state.tempered_penalty
    log_ratio = proposal.log_prior - state.log_prior + (1 - chain.beta) * penalty_change
    if log_ratio + chain.beta * (chain.max_log_likelihood - state.log_likelihood) < threshold:
        return -inf
    _update_log_likelihood(proposal, context, data, find_changed_shapes(state, proposal))
    return log_ratio + chain.beta * (proposal.log_likelihood - state.log_likelihood)


def build_scoring_kernel(implementations: Sequence[Callable[..., object]]) -> Callable[..., None]:
    """Compile the kernel that scores draws under a model's ``implementations`` of the generic functions."""

    def score_draws(draws: Arrays, terms: NDArray, network: Record, context: Record, data: Arrays) -> None:
        """Fill in each draw's log prior, log-likelihood and component ``terms``.

        The last draw is left in ``network``. Shapes outside ``observed_mask`` are marginalised out, which
        for a leaf of the network means removing its links.
        """
        latent_row = link_row = 0 * len(terms)  # a literal 0 would compile ``load_draw`` twice
        network.shape_count = context.scenes.shape_count
        for row in range(len(terms)):
            link_row = load_draw(network, draws, row, latent_row, link_row)
            latent_row += network.latent_count
            for i in range(network.latent_count):
                network.link_masks[i] &= context.scenes.observed_mask
            _update_log_prior(network, context)
            _update_log_likelihood(network, context, data, context.scenes.observed_mask)
            draws[0][row].log_prior, draws[0][row].log_likelihood = network.log_prior, network.log_likelihood
            for j in range(network.shape_count):
                terms[row, j] = network.component_terms[j]

    return compile_kernel(score_draws, implementations, _nrt=False)
