"""The spatial model as a target for the sampler and a source of predictions."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.choices import sigmoid
from perceptlib.chunks.models.priors import PlacesPrior
from perceptlib.chunks.models.shared.bitsets import count_shapes, to_masks, to_rows
from perceptlib.chunks.models.shared.draws import Draws, Floats
from perceptlib.chunks.models.shared.model import ChunkModel, Predictor
from perceptlib.chunks.models.shared.records import MAX_LATENTS
from perceptlib.chunks.models.shared.scene_counts import SceneCounts
from perceptlib.chunks.models.spatial import equations, moves


class SpatialModel(ChunkModel[PlacesPrior]):
    """The 2008 model, which sees which shapes each scene contains and where they are."""

    NETWORK_DTYPE, CONTEXT_DTYPE = equations.NETWORK_DTYPE, equations.CONTEXT_DTYPE
    IMPLEMENTATIONS = equations.compute_log_prior, equations.compute_log_likelihood, moves.toggle_links
    PARAMETER_MOVES, MOVES = moves.PARAMETER_MOVES, (*moves.PARAMETER_MOVES, *moves.STRUCTURE_MOVES)
    SIZE_LIMIT_TEXT = f"{MAX_LATENTS - 1} latents, or {equations.MAX_MEMBERS} joined by shared shapes"
    TEMPERING_DELAY = 2048

    def __init__(self, prior: PlacesPrior, scenes: SceneCounts) -> None:
        spread = prior.spread or max(scenes.spread, 0.05)
        super().__init__(replace(prior, spread=spread), scenes)
        self._presence, self._constants = scenes.presence, self.context["prior"]
        self._set_fields("prior", **equations.compute_position_constants(prior.jitter, spread))

        present_counts = scenes.counts @ self._presence
        square_sums = np.einsum("s,sja,sja->j", scenes.counts, scenes.positions, scenes.positions)
        log_densities = -square_sums / (2 * spread**2) - present_counts * np.log(2 * np.pi * spread**2)
        self.context["scenes"]["unowned_log_densities"][: len(scenes.shapes)] = log_densities
        max_log_density = max(0, -np.log(2 * np.pi * self._constants["shape_variance"]))
        self.context["chain"]["max_log_likelihood"] = present_counts.sum() * max_log_density

        self._proposals = self.context["proposal"]["offsets"][:, : len(scenes.shapes)]
        self._proposals[moves.PRIOR_LINK, :, 2] = prior.offset_sd
        self._proposals[[moves.CHUNK_LINK, moves.SINGLETON_LINK]] = self._fit_proposals(self._presence)

    def estimate_network(self, links: NDArray[np.bool_]) -> Draws:
        """Estimate the parameters from the scenes that contain most of each latent's shapes."""
        counts, presence = self.scenes.counts, self._presence.astype(float)
        activity = self._infer_activity(links)
        unowned_mask, activations = activity.T.astype(float) @ links == 0, activity * counts.astype(float)
        unowned_counts = counts @ (presence * unowned_mask)
        shape_biases = _estimate_log_odds(unowned_counts, counts @ unowned_mask, self.prior.shape_bias)
        active_counts, present_counts = activations.sum(axis=1), activations @ presence
        weights = (_estimate_log_odds(present_counts, active_counts[:, None], 6) - shape_biases).clip(0.1)
        offsets, _ = self._estimate_offsets(
            np.tensordot(activations, self.scenes.positions, 1), present_counts
        )
        biases = np.log((active_counts + 1) / (self.scenes.scene_count - active_counts + 1))
        return Draws.from_dense(links, weights, biases, offsets, shape_biases)

    def find_initial_networks(self, rng: np.random.Generator, operation_limit: float) -> list[Draws]:
        """Return a greedy network and the empty one, and fit the offset proposals to the former's chunks."""
        network = self.find_greedy_network(rng, operation_limit)
        chunks = to_rows(network.link_masks[count_shapes(network.link_masks) > 1], len(self.scenes.shapes))
        activity = self._infer_activity(chunks)
        self._proposals[moves.SINGLETON_LINK] = self._fit_proposals(self._presence & ~(activity.T @ chunks))
        for links, active_mask in zip(chunks, activity, strict=True):
            self._proposals[moves.CHUNK_LINK, links, :2] = self._fit_layout(links, active_mask)
        return [network, self.build_empty_network()]

    def prune_draws(self, draws: Draws) -> Draws:
        """Remove each link that explains less than one occurrence of its shape, and latents left unlinked.

        A weak link, or one that a stronger parent overrides, barely changes the likelihood, so about half
        of all draws have one somewhere.
        """
        links = to_rows(draws.link_masks, len(self.scenes.shapes))
        latent_rows, shape_indices = np.nonzero(links)
        draw_rows = np.repeat(np.arange(len(draws.networks)), draws.latent_counts)[latent_rows]
        biases = draws.latents["bias"][latent_rows]
        usage = sigmoid(biases) * sigmoid(draws.shape_biases[draw_rows, shape_indices] + draws.weights)

        # Multiply by the probability that every stronger parent of the same shape is inactive.
        shape_keys = draw_rows * links.shape[1] + shape_indices
        order = np.lexsort((-draws.weights, shape_keys))
        prefix_sums = np.append(0, np.logaddexp(0, biases[order]).cumsum())
        strongest_rows = np.searchsorted(shape_keys[order], shape_keys[order])
        usage[order] *= np.exp(prefix_sums[strongest_rows] - prefix_sums[:-1])

        links[links] = used_mask = usage > 1 / max(10, self.scenes.scene_count)
        networks, latents, linked_mask = draws.networks.copy(), draws.latents.copy(), links.sum(axis=1) > 0
        networks["latents"], latents["links"] = draws.sum_by_draw(linked_mask), to_masks(links)
        weights, offsets = draws.weights[used_mask], draws.offsets[used_mask]
        return Draws(networks, latents[linked_mask], weights, offsets, draws.shape_biases)

    def build_predictor(self, draws: Draws, seed: int) -> Predictor:
        """Average each connected component over all draws that contain it, and then multiply components.

        Components are independent given the links. A plain average of their product is also unbiased, but
        depends on several rare events coinciding in one draw.
        """
        shapes = self.scenes.shapes
        first_indices, labels = _label_components(draws, len(shapes))

        def predict_display(display: object, present_only: bool) -> float:
            """Return log P(display | training scenes)."""
            test_model = SpatialModel(self.prior, SceneCounts.from_display(display, shapes))
            if present_only:
                test_model.context["scenes"]["observed_mask"] = test_model.scenes.masks[0]
            terms = np.bincount(first_indices, test_model.score_draws(draws)[1].ravel(), len(first_indices))
            maxima = np.full(labels.max() + 1, -np.inf)
            np.maximum.at(maxima, labels, terms)
            scaled_means = np.bincount(labels, np.exp(terms - maxima[labels])) / np.bincount(labels)
            log_p = (maxima + np.log(scaled_means))[labels].reshape(-1, len(shapes)).sum(axis=1)
            return float(np.logaddexp.reduce(log_p) - np.log(len(log_p)))

        return predict_display

    def _infer_activity(self, links: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return whether each scene contains most of each latent's shapes; shape (latents, scenes)."""
        return 2 * (links @ self._presence.T.astype(float)) > links.sum(axis=1)[:, None]

    def _estimate_offsets(self, position_sums: Floats, position_counts: Floats) -> tuple[Floats, Floats]:
        """Return the posterior mean and SD of each offset, from the sum and the count of its positions."""
        gain = self._constants["offset_gain"]
        variance = self._constants["shape_variance"] + self._constants["chunk_variance"]
        precision = position_counts * gain**2 / variance + 1 / self.prior.offset_sd**2
        return position_sums * gain / variance / precision[..., None], precision**-0.5

    def _fit_proposals(self, presence: NDArray[np.bool_]) -> Floats:
        """Return the (row, column, SD) of each shape's offset, from the occurrences in ``presence``."""
        occurrences = presence * self.scenes.counts[:, None]
        position_sums = np.einsum("sj,sja->ja", occurrences, self.scenes.positions)
        return np.column_stack(self._estimate_offsets(position_sums, occurrences.sum(axis=0)))

    def _fit_layout(self, links: NDArray[np.bool_], active_mask: NDArray[np.bool_]) -> Floats:
        """Fit one chunk's offsets by least squares, since partial occurrences bias the mean positions."""
        presence, v = (data[active_mask][:, links] for data in (self._presence, self.scenes.positions))
        counts, gain = presence.T * self.scenes.counts[active_mask], self._constants["offset_gain"]
        shrunk_counts = counts * self._constants["shrinkage"][presence.sum(axis=1)]
        ridge = self._constants["shape_variance"] / (gain * self.prior.offset_sd) ** 2
        precision = np.diag(counts.sum(axis=1)) - shrunk_counts @ presence + ridge * np.eye(links.sum())
        position_sums = np.einsum("js,sja->ja", counts, v) - shrunk_counts @ v.sum(axis=1)
        return np.linalg.solve(precision, position_sums) / gain


def _estimate_log_odds(successes: Floats, trials: Floats, default: float) -> Floats:
    """Estimate log odds from counts, with one pseudo-trial at the log odds ``default``."""
    return np.log((successes + sigmoid(default)) / (trials - successes + sigmoid(-default)))


def _label_components(draws: Draws, shape_count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Identify the connected component of each (draw, shape), flattened.

    Return the flat index of the component's first shape, and a label that is equal for equal shapes in
    components with equal links.
    """
    used_mask = np.arange(draws.latent_counts.max() + 1) < draws.latent_counts[:, None]
    (closures, keys), shape_indices = np.zeros((2, *used_mask.shape), np.int64), np.arange(shape_count)
    closures[used_mask], keys[used_mask] = draws.link_masks, draws.hash_latents()
    for j in shape_indices:  # Warshall's algorithm: each latent's mask grows to its whole component
        shape_bits = closures >> j & 1
        closures |= shape_bits * np.bitwise_or.reduce(closures * shape_bits, axis=1, keepdims=True)
    memberships = [closures >> j & 1 for j in shape_indices]
    masks = np.column_stack([np.bitwise_or.reduce(closures * members, axis=1) for members in memberships])
    masks |= 1 << shape_indices
    hashes = np.column_stack([(keys * members).sum(axis=1) for members in memberships]) + shape_indices
    first_indices = count_shapes((masks & -masks) - 1) + shape_count * np.arange(len(masks))[:, None]
    return first_indices.ravel(), np.unique(hashes.ravel(), return_inverse=True)[1]
