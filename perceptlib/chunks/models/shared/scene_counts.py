"""The sufficient statistics of the training scenes, and the candidate chunks that they suggest."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.designs.scenes import Grids, Scenes, as_display
from perceptlib.chunks.models.shared.bitsets import count_shapes, to_masks, to_rows
from perceptlib.errors import InputError

MAX_DISTINCT_GRIDS = 100_000
_MAX_SUBSAMPLE_SIZE = 2000
_MAX_CANDIDATES = 128


class PairStatistics(NamedTuple):
    """Statistics of each ordered pair of shapes, over the scenes that contain both.

    Attributes
    ----------
    counts : ndarray, shape (shapes, shapes)
        The number of such scenes.
    mean_offsets : ndarray, shape (shapes, shapes, axes)
        The mean position of the first shape relative to the second, in cells.
    offset_variances : ndarray, shape (shapes, shapes)
        The variance of that offset, summed over the axes.
    """

    counts: NDArray[np.float64]
    mean_offsets: NDArray[np.float64]
    offset_variances: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class SceneCounts:
    """The distinct scenes of a training set, with their frequencies.

    Attributes
    ----------
    shapes : tuple of str
        The names of the shapes.
    masks : ndarray of int64, shape (distinct scenes,)
        The shapes of each scene, as a bit mask.
    counts : ndarray of int64, shape (distinct scenes,)
        The number of occurrences of each scene.
    positions : ndarray, shape (distinct scenes, shapes, axes)
        The position of each shape in cells from the centre of the grid, or 0 if it is absent. Grids have
        two axes, and presence tables none.
    """

    shapes: tuple[str, ...]
    masks: NDArray[np.int64]
    counts: NDArray[np.int64]
    positions: NDArray[np.float64]

    @classmethod
    def from_scenes(cls, scenes: Scenes) -> Self:
        """Count the distinct rows of a presence table."""
        rows, counts = scenes.distinct()
        return cls(scenes.shapes, to_masks(rows), counts, np.zeros((*rows.shape, 0)))

    @classmethod
    def from_grids(cls, grids: Grids) -> Self:
        """Count the distinct grids."""
        cells = np.ascontiguousarray(grids).reshape(len(grids), grids.shape[1] * grids.shape[2])
        keys = cells.view(f"V{cells.shape[1]}")
        _, indices, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(indices) > MAX_DISTINCT_GRIDS:
            problem = f"There are {len(indices):,} distinct grids."
            raise InputError(problem, f"Give at most {MAX_DISTINCT_GRIDS:,}.", parameter="scenes")
        positions = grids[indices].get_positions() - (np.array(grids.shape[1:]) - 1) / 2
        return cls(grids.shapes, to_masks(~np.isnan(positions[..., 0])), counts, np.nan_to_num(positions))

    @classmethod
    def from_display(cls, display: object, shapes: tuple[str, ...]) -> Self:
        """Describe one test display, centred on the mean position of its shapes."""
        scene = cls.from_grids(Grids.from_array(as_display(display, shapes)[None], shapes))
        presence = scene.presence
        scene.positions[presence] -= scene.positions[presence].sum(axis=0) / max(presence.sum(), 1)
        return scene

    @property
    def scene_count(self) -> int:
        """The number of scenes, counting repeats."""
        return int(self.counts.sum())

    @property
    def presence(self) -> NDArray[np.bool_]:
        """Whether each distinct scene contains each shape; shape (distinct scenes, shapes)."""
        return to_rows(self.masks, len(self.shapes))

    @property
    def spread(self) -> float:
        """The root mean square of the coordinates in cells, or 1 if all are 0."""
        square_sum = np.einsum("s,sja,sja->", self.counts, self.positions, self.positions)
        return (
            float(np.sqrt(square_sum / (2 * self.counts @ count_shapes(self.masks)))) if square_sum else 1.0
        )

    def compute_pair_statistics(self) -> PairStatistics:
        """Compute the co-occurrence count of each pair of shapes, and the moments of its offset."""
        presence, v = self.presence.astype(float), np.moveaxis(self.positions, -1, 0)
        occurrences = presence.T * self.counts
        pair_counts, sums = occurrences @ presence, occurrences @ v
        square_sums = (occurrences @ v**2).sum(axis=0)
        mean_offsets = (sums.mT - sums) / pair_counts.clip(1)
        square_sums = square_sums + square_sums.T - 2 * ((v.mT * self.counts) @ v).sum(axis=0)
        variances = square_sums / pair_counts.clip(1) - (mean_offsets**2).sum(axis=0)
        return PairStatistics(pair_counts, np.moveaxis(mean_offsets, 0, -1), variances)

    def draw_subsample(self, rng: np.random.Generator) -> Self:
        """Return 2,000 scenes drawn with replacement if more than that many are distinct; otherwise all."""
        if len(self.masks) <= _MAX_SUBSAMPLE_SIZE:
            return self
        counts = rng.multinomial(_MAX_SUBSAMPLE_SIZE, self.counts / self.scene_count)
        return type(self)(self.shapes, self.masks[counts > 0], counts[counts > 0], self.positions[counts > 0])

    def suggest_groups(self) -> NDArray[np.int64]:
        """List sets of shapes for the moves to propose: each single shape, the empty set and likely chunks.

        The likely chunks are repeated so that they make up most of the masks returned. The list affects
        how fast the sampler mixes, never its target.
        """
        shape_count, presence = len(self.shapes), self.presence.astype(float)
        pair_counts, _, offset_variances = self.compute_pair_statistics()
        present_counts = pair_counts.diagonal()

        # Three heuristics: a steady offset, a high Jaccard index, and what accompanies an associated pair.
        rigid_masks = to_masks((offset_variances < 0.2 * self.positions.shape[2]) & (pair_counts > 2))
        jaccard_masks = to_masks(pair_counts > 0.7 * (present_counts[:, None] + present_counts - pair_counts))
        expected_counts = np.outer(present_counts, present_counts) / max(self.scene_count, 1)
        z_scores = np.triu(pair_counts - expected_counts) / np.sqrt(expected_counts + 1)
        associated_count = (z_scores > max(1, np.log10(1 + self.scene_count) - 0.5)).sum()
        j, k = np.unravel_index(np.argsort(-z_scores, axis=None)[:associated_count], z_scores.shape)
        triple_counts = (presence.T[j] * self.counts * presence.T[k]) @ presence
        companion_masks = to_masks(triple_counts > 0.75 * pair_counts[j, k, None])

        masks = np.concatenate([rigid_masks, jaccard_masks, companion_masks])
        chunk_masks = np.fromiter(dict.fromkeys(masks[count_shapes(masks) > 1]), np.int64)[:_MAX_CANDIDATES]
        repeat_count = 1 + 3 * shape_count // max(len(chunk_masks), 1)
        return np.append(to_masks(np.eye(shape_count + 1, shape_count)), np.tile(chunk_masks, repeat_count))
