"""The presence model as a target for the sampler and a source of predictions.

Part of a chunk appears alone only if a link fails or if the chunk is really two chunks. A plain average
would estimate that probability from a few draws, or from none, so predictions use two unbiased variance
reductions: ``integrate_weights`` and ``find_split_partners``.
"""

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.designs.scenes import as_scene, as_scenes
from perceptlib.chunks.models.presence import equations, moves
from perceptlib.chunks.models.priors import Prior
from perceptlib.chunks.models.shared.bitsets import to_masks, to_rows
from perceptlib.chunks.models.shared.draws import Draws, Floats, compute_log_joint
from perceptlib.chunks.models.shared.model import ChunkModel, Predictor
from perceptlib.chunks.models.shared.moves import PARAMETER_MOVES
from perceptlib.chunks.models.shared.records import MAX_LATENTS
from perceptlib.chunks.models.shared.scene_counts import SceneCounts

_MIN_SEARCH_GAIN = 50  # nearer than this to the log-likelihood's bound, negative links can gain little
_GREEDY_START_THRESHOLD = 64  # distinct scenes; each new component costs a pass over them
# Beyond either limit links fail often, so the drawn weights are as precise as integrated ones.
_MAX_PATTERNS, _MAX_FAILURES = 256, 20
# With fewer scenes, splits are drawn often enough. With more distinct ones, scoring partners is slow.
_MIN_SCENES, _MAX_DISTINCT_SCENES = 30, 64


class PresenceModel(ChunkModel[Prior]):
    """The 2005 model, which sees only which shapes each scene contains."""

    NETWORK_DTYPE, CONTEXT_DTYPE = equations.NETWORK_DTYPE, equations.CONTEXT_DTYPE
    IMPLEMENTATIONS = equations.compute_log_prior, equations.compute_log_likelihood, moves.toggle_links
    PARAMETER_MOVES, MOVES = PARAMETER_MOVES, (*PARAMETER_MOVES, *moves.STRUCTURE_MOVES)
    SIZE_LIMIT_TEXT = f"{MAX_LATENTS - 1} latents, or {equations.MAX_HUBS + 1} that all overlap"

    def __init__(self, prior: Prior, scenes: SceneCounts) -> None:
        super().__init__(prior, scenes)
        record, scene_count, bias = self.context["scenes"], scenes.scene_count, prior.shape_bias
        record["unlinked_terms"] = record["present_counts"] * bias - scene_count * np.logaddexp(0, bias)
        # No distribution fits the scenes better than their empirical frequencies.
        saturated_log_likelihood = scenes.counts @ np.log(scenes.counts / scene_count)
        self.context["chain"]["max_log_likelihood"] = saturated_log_likelihood + 1e-6
        if prior.max_parents == 1:
            self.applicable_moves = tuple(move for move in self.MOVES if move not in moves.OVERLAP_MOVES)

    def estimate_network(self, links: NDArray[np.bool_]) -> Draws:
        """Set each weight to the prior mean, and each bias from how often all its shapes occur."""
        link_masks, scenes = to_masks(links)[:, None], self.scenes
        active_counts = (scenes.masks & link_masks == link_masks) @ scenes.counts
        biases = np.log((active_counts + 1) / (scenes.scene_count - active_counts + 1))
        return Draws.from_dense(links, np.full(links.shape, self.prior.weight_mean), biases)

    def find_initial_networks(self, rng: np.random.Generator, operation_limit: float) -> list[Draws]:
        """Start from the empty network or, with many distinct scenes, from a greedy one."""
        is_large = len(self.scenes.masks) > _GREEDY_START_THRESHOLD
        return [self.find_greedy_network(rng, operation_limit) if is_large else self.build_empty_network()]

    def should_search(self, states: NDArray[np.void]) -> bool:
        """Return whether overlapping latents could fit the scenes far better than ``states`` do."""
        possible_gain = self.context["chain"]["max_log_likelihood"] - states["log_likelihood"].min()
        return self.prior.max_parents != 1 and possible_gain > _MIN_SEARCH_GAIN

    def build_predictor(self, draws: Draws, seed: int) -> Predictor:
        """Average over ``draws``, with the two variance reductions of this module."""
        integrated_draws, shapes = integrate_weights(draws, self, seed), self.scenes.shapes

        def predict_scene(scene: object, present_only: bool) -> float:
            """Return log P(scene | training scenes)."""
            test_scene = SceneCounts.from_scenes(as_scenes(as_scene(scene, shapes)[None], shapes))
            test_model, scene_mask = PresenceModel(self.prior, test_scene), int(test_scene.masks[0])
            if present_only:
                test_model.context["scenes"]["observed_mask"] = scene_mask
            log_p = test_model.compute_log_likelihood(integrated_draws)
            paired_mask, paired_draws, log_odds = find_split_partners(draws, self, scene_mask, seed)
            if paired_mask.any():
                draw_terms = test_model.compute_log_likelihood(draws.select_draws(paired_mask))
                partner_terms = test_model.compute_log_likelihood(paired_draws) + log_odds
                log_p[paired_mask] = np.logaddexp(draw_terms, partner_terms) - np.logaddexp(0, log_odds)
            return float(np.logaddexp.reduce(log_p) - np.log(len(log_p)))

        return predict_scene


def integrate_weights(draws: Draws, model: PresenceModel, seed: int) -> Draws:
    """Rao-Blackwellise the weights of each latent that shares no shape with another.

    Given the training scenes in which such a latent was active, its weights are independent, and each has
    a one-dimensional posterior. Averaging a prediction over that posterior equals using one equivalent
    weight, which replaces the drawn weight in the result.
    """
    scenes, shape_bias, link_masks = model.scenes, model.prior.shape_bias, draws.link_masks
    isolated_mask, first_link_rows = _find_isolated_latents(draws), draws.first_link_rows
    rng = np.random.default_rng(seed)
    successes, failures = np.zeros(len(draws.weights)), np.full(len(draws.weights), np.inf)
    for mask in np.unique(link_masks[isolated_mask]):
        patterns, pattern_indices = np.unique(scenes.masks & mask, return_inverse=True)
        if len(patterns) > _MAX_PATTERNS:
            continue
        rows = to_rows(np.append(patterns, mask), len(scenes.shapes))
        y = rows[:-1, rows[-1]].astype(float)  # (patterns, linked shapes)
        latent_rows = np.flatnonzero(isolated_mask & (link_masks == mask))
        link_rows = first_link_rows[latent_rows, None] + np.arange(y.shape[1])
        w = draws.weights[link_rows]
        log_empty_ratio = (np.logaddexp(0, shape_bias) - np.logaddexp(0, shape_bias + w)).sum(axis=1)
        log_odds_active = w @ y.T + (draws.latents["bias"][latent_rows] + log_empty_ratio)[:, None]
        pattern_counts = np.bincount(pattern_indices, scenes.counts, len(patterns)).astype(np.int64)
        active_counts = rng.binomial(pattern_counts, 0.5 + 0.5 * np.tanh(log_odds_active / 2))
        successes[link_rows], failures[link_rows] = active_counts @ y, active_counts @ (1 - y)

    weights, reliable_mask, radix = draws.weights.copy(), failures <= _MAX_FAILURES, _MAX_FAILURES + 1
    keys, key_indices = np.unique((successes * radix + failures)[reliable_mask], return_inverse=True)
    weights[reliable_mask] = _compute_equivalent_weights(*np.divmod(keys, radix), model.prior)[key_indices]
    return draws._replace(weights=weights)


def _compute_equivalent_weights(successes: Floats, failures: Floats, prior: Prior) -> Floats:
    """Return the weights whose P(shape | active latent) is its posterior mean after these counts."""
    prior_grid = prior.weight_mean + prior.weight_scale * np.linspace(-30, 30, 241)
    w = np.union1d(prior_grid, np.linspace(-40, 40, 641) - prior.shape_bias)
    log_success, log_failure = -np.logaddexp(0, -prior.shape_bias - w), -np.logaddexp(0, prior.shape_bias + w)
    log_mass = np.log(np.gradient(w) + 1e-300) - np.abs(w - prior.weight_mean) / prior.weight_scale
    log_mass = log_mass + np.outer(successes, log_success) + np.outer(failures, log_failure)
    mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
    return np.log(mass @ np.exp(log_success)) - np.log(mass @ np.exp(log_failure)) - prior.shape_bias


def _find_isolated_latents(draws: Draws) -> NDArray[np.bool_]:
    """Return whether each latent has links, and shares none of its shapes with another latent."""
    counts, first_rows = draws.latent_counts, draws.latent_counts.cumsum() - draws.latent_counts
    linked_masks, shared_masks = np.zeros((2, len(counts)), np.int64)
    for i in range(counts.max()):
        masks = np.where(i < counts, draws.link_masks.take(first_rows + i, mode="clip"), 0)
        shared_masks |= linked_masks & masks
        linked_masks |= masks
    return (draws.link_masks != 0) & (draws.link_masks & np.repeat(shared_masks, counts) == 0)


def find_split_partners(
    draws: Draws, model: PresenceModel, scene_mask: int, seed: int
) -> tuple[NDArray[np.bool_], Draws, Floats]:
    """Pair draws with networks in which an always-active latent is split, or merged, along a test scene.

    If the latent for ABCD is always active, AB can hardly appear alone, unless there are really two
    latents, AB and CD. Runs seldom draw that network, yet it can hold most of P(AB). The caller averages
    each pair by its posterior odds. The pairing is an involution, which keeps the average unbiased.

    Returns
    -------
    paired_mask : ndarray of bool, shape (draws,)
        The draws that have a partner.
    paired_draws : Draws
        The partner of each such draw.
    log_odds : ndarray, shape (paired draws,)
        The log posterior odds of the partner against its draw.
    """
    scenes, scale, shape_count = model.scenes, model.prior.latent_bias_scale, len(model.scenes.shapes)
    min_bias = np.log(1 + scenes.scene_count) - 2
    is_within_limits = scenes.scene_count >= _MIN_SCENES and len(scenes.masks) <= _MAX_DISTINCT_SCENES
    active_mask = (draws.latents["bias"] > min_bias) & is_within_limits
    in_mask, out_mask = draws.link_masks & scene_mask != 0, draws.link_masks & ~scene_mask != 0
    active_counts, sizes = draws.sum_by_draw(active_mask), draws.latent_counts
    overlap_masks = in_mask & out_mask, in_mask & ~out_mask, out_mask & ~in_mask
    straddling_counts, inner_counts, outer_counts = (
        draws.sum_by_draw(active_mask & mask) for mask in overlap_masks
    )
    split_mask = (active_counts == 1) & (straddling_counts == 1) & (sizes < MAX_LATENTS - 1)
    paired_mask = split_mask | ((active_counts == 2) & (inner_counts == 1) & (outer_counts == 1))
    if not paired_mask.any():
        return paired_mask, draws, np.zeros(0)

    # Unpack to (draws, latents, shapes), with a spare last latent for the shapes outside the scene.
    latent_mask = np.repeat(paired_mask, sizes)
    draws, split_mask, sizes = draws.select_draws(paired_mask), split_mask[paired_mask], sizes[paired_mask]
    used_mask, rows = np.arange(sizes.max() + 1) < sizes[:, None], np.arange(len(sizes))
    links, biases = np.zeros((*used_mask.shape, shape_count), bool), np.zeros(used_mask.shape)
    links[used_mask], biases[used_mask] = to_rows(draws.link_masks, shape_count), draws.latents["bias"]
    weights, roles = np.zeros(links.shape), np.zeros(used_mask.shape, int)
    weights[links], roles[used_mask] = draws.weights, np.where(active_mask, 1 + in_mask, 0)[latent_mask]
    inner_index = rows, (roles == 2).argmax(axis=1)  # the always-active latent with shapes in the scene
    outer_index = rows, np.where(split_mask, -1, (roles == 1).argmax(axis=1))  # the other one, or the spare

    new_biases = min_bias + np.random.default_rng(seed).exponential(scale, len(rows))
    biases[outer_index] = np.where(split_mask, new_biases, biases[outer_index])
    log_bias_density = -(biases[outer_index] - min_bias) / scale - np.log(scale)
    moved_mask = split_mask[:, None] & ~to_rows(np.array([scene_mask]), shape_count)
    for array in (links, weights):
        union = array[inner_index] + array[outer_index]
        array[inner_index] = np.where(moved_mask, 0, union)
        array[outer_index] = np.where(moved_mask, union, 0)
    used_mask[outer_index] = split_mask

    rows_in_use = links[used_mask], weights[used_mask], biases[used_mask]
    paired_draws = Draws.from_dense(*rows_in_use, latent_counts=used_mask.sum(axis=1))
    log_odds = compute_log_joint(model.score_draws(paired_draws)[0]) - compute_log_joint(draws.networks)
    log_split_ratio = np.log(sizes + split_mask) - log_bias_density  # a split has K + 1 times the labellings
    return paired_mask, paired_draws, log_odds + np.where(split_mask, log_split_ratio, -log_split_ratio)
