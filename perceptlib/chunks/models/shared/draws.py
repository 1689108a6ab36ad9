"""Posterior draws: networks of different sizes, packed into flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptlib.chunks.models.shared.bitsets import count_shapes, to_masks, to_rows
from perceptlib.chunks.models.shared.records import DRAW_DTYPE, LATENT_DTYPE

Floats = NDArray[np.float64]

#: What each trace measures, as a phrase that completes "The runs differ on …".
TRACE_DESCRIPTIONS = {
    "log_likelihood": "how well the scenes can be explained",
    "latents": "the number of latents",
    "links": "the number of links",
    "disputed_chunk": "which chunks there are",
}


class Draws(NamedTuple):
    """A ragged collection of networks. The field names are the array names of a saved posterior.

    Attributes
    ----------
    networks : ndarray of DRAW_DTYPE, shape (draws,)
        The round, number of latents, log prior and log-likelihood of each draw.
    latents : ndarray of LATENT_DTYPE, shape (latents,)
        The link mask and bias of each latent, draw after draw.
    weights : ndarray, shape (links,)
        The weight of each link, latent after latent, in the order of the shapes.
    offsets : ndarray, shape (links, axes)
        The offset of each link in cells. The presence model has no axes.
    shape_biases : ndarray, shape (draws, shapes)
        The bias of each shape. The presence model has no columns.
    """

    networks: NDArray[np.void]
    latents: NDArray[np.void]
    weights: Floats
    offsets: Floats
    shape_biases: Floats

    @classmethod
    def from_dense(
        cls,
        links: NDArray[np.bool_],
        weights: Floats,
        biases: Floats,
        offsets: Floats | None = None,
        shape_biases: ArrayLike | None = None,
        latent_counts: NDArray[np.int64] | None = None,
    ) -> "Draws":
        """Pack arrays that have a row for each latent and, except ``biases``, a column for each shape.

        ``latent_counts`` divides the rows among several networks. By default they form one network.
        """
        counts = np.array([len(links)]) if latent_counts is None else latent_counts
        networks, latents = np.zeros(len(counts), DRAW_DTYPE), np.zeros(len(links), LATENT_DTYPE)
        networks["latents"], latents["links"], latents["bias"] = counts, to_masks(links), biases
        offsets = np.zeros((*links.shape, 0)) if offsets is None else offsets
        shape_biases = np.zeros((len(counts), 0)) if shape_biases is None else np.array(shape_biases, ndmin=2)
        return cls(networks, latents, weights[links].astype(float), offsets[links], shape_biases)

    @classmethod
    def concatenate_batches(cls, batches: Sequence["Draws"]) -> "Draws":
        """Join ``batches`` in order."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))

    @property
    def rounds(self) -> NDArray[np.int64]:
        """The round in which each draw was stored."""
        return self.networks["round"]

    @property
    def latent_counts(self) -> NDArray[np.int64]:
        """The number of latents of each draw."""
        return self.networks["latents"]

    @property
    def link_masks(self) -> NDArray[np.int64]:
        """The shapes of each latent, as a bit mask."""
        return self.latents["links"]

    @property
    def first_link_rows(self) -> NDArray[np.int64]:
        """The row of ``weights`` at which each latent's links start."""
        link_counts = count_shapes(self.link_masks)
        return link_counts.cumsum() - link_counts

    def select_draws(self, mask: NDArray[np.bool_]) -> "Draws":
        """Return the draws at which ``mask`` is true."""
        latent_mask = np.repeat(mask, self.latent_counts)
        link_mask = np.repeat(latent_mask, count_shapes(self.link_masks))
        row_masks = mask, latent_mask, link_mask, link_mask, mask
        return Draws(*(array.compress(rows, axis=0) for array, rows in zip(self, row_masks, strict=True)))

    def sum_by_draw(self, values: NDArray[np.int64 | np.bool_]) -> NDArray[np.int64]:
        """Sum integer ``values``, one for each latent, over the latents of each draw."""
        prefix_sums = np.concatenate([np.zeros(1, np.int64), values.cumsum()])
        return np.diff(prefix_sums[self.latent_counts.cumsum()], prepend=0)

    def hash_latents(self) -> NDArray[np.int64]:
        """Return a random 64-bit key for each latent's link mask. A sum of keys identifies a structure."""
        masks, mask_indices = np.unique(self.link_masks, return_inverse=True)
        return np.frombuffer(np.random.default_rng(0).bytes(8 * len(masks) + 8), np.int64)[mask_indices]

    def group_by_structure(self, structure_count: int) -> list["Draws"]:
        """Return the draws of each of the most frequent structures, ignoring the order of the latents."""
        keys = self.sum_by_draw(self.hash_latents())
        _, structure_indices, frequencies = np.unique(keys, return_inverse=True, return_counts=True)
        densities = np.bincount(structure_indices, compute_log_joint(self.networks))  # these break ties
        ranking = np.lexsort((-densities, -frequencies))
        return [self.select_draws(structure_indices == index) for index in ranking[:structure_count]]

    def align_latents(self, shape_count: int) -> tuple[NDArray[np.bool_], Floats, Floats, Floats]:
        """Sort the latents of draws that share one structure into a common order, undoing label switching.

        Returns
        -------
        links : ndarray of bool, shape (latents, shapes)
        weights : ndarray, shape (draws, links)
        biases : ndarray, shape (draws, latents)
        offsets : ndarray, shape (draws, links, axes)
        """
        draw_count, latent_count = len(self.networks), self.latent_counts[0]
        latents = self.latents.reshape(draw_count, latent_count)
        first_rows = latent_count * np.arange(draw_count)[:, None]
        order = first_rows + np.lexsort((latents["bias"], latents["links"]))
        link_ranks = np.repeat(np.argsort(order, axis=None), count_shapes(self.link_masks))
        link_rows = np.argsort(link_ranks, kind="stable").reshape(draw_count, -1)
        links = to_rows(self.link_masks[order[0]], shape_count)
        return links, self.weights[link_rows], self.latents["bias"][order], self.offsets[link_rows]

    def compute_traces(self, run_count: int) -> dict[str, NDArray]:
        """Compute the quantities of ``TRACE_DESCRIPTIONS``, each of shape (runs, draws).

        All are invariant to the order of the latents. Mirror-image modes have equal likelihoods and sizes,
        so ``"disputed_chunk"`` separates them: it counts, in each draw, the latents with the link mask
        whose frequency differs most among the runs.
        """
        disagreement_counts = np.zeros_like(self.latent_counts)
        if len(self.latents):
            masks, mask_indices = np.unique(self.link_masks, return_inverse=True)
            run_indices = np.repeat(np.arange(len(self.networks)) % run_count, self.latent_counts)
            counts = np.bincount(mask_indices * run_count + run_indices, minlength=len(masks) * run_count)
            disputed_index = np.ptp(counts.reshape(-1, run_count), axis=1).argmax()
            disagreement_counts = self.sum_by_draw(mask_indices == disputed_index)
        link_counts = self.sum_by_draw(count_shapes(self.link_masks))
        traces = self.networks["log_likelihood"], self.latent_counts, link_counts, disagreement_counts
        return dict(zip(TRACE_DESCRIPTIONS, (data.reshape(-1, run_count).T for data in traces), strict=True))


def compute_log_joint(networks: NDArray[np.void]) -> Floats:
    """Return the log prior plus the log-likelihood of scored draws or states."""
    return networks["log_prior"] + networks["log_likelihood"]
