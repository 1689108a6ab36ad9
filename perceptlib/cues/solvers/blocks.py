"""Conditions arranged so that the work on one stimulus is shared by every condition that presents it."""

from typing import NamedTuple

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices
from perceptlib.cues.model.encoding import Encoding


class Layout(NamedTuple):
    """A block under constant noise, seen from the *target* cue, whose estimate is being computed."""

    target_means: Floats  # the distinct means of the target cue, increasing
    other_means: Floats  # the same for the other cue
    target_indices: Indices  # for each condition, its index into target_means
    order: Indices  # the conditions order[starts[k]:starts[k + 1]] have other_means[k]
    starts: Indices
    target_sigma: float
    other_sigma: float


class Block:
    """Conditions that present the same cues at the same reliability levels.

    Attributes
    ----------
    rows : ndarray of shape (conditions,)
        The index of each condition in the task.
    levels : tuple of int
        The index of each cue's reliability level.
    cues : tuple of int
        The cues that are present.
    stimuli : ndarray of shape (2, conditions)
        The sources s_v and s_a; NaN for an absent one.
    unique_stimuli, stimulus_indices : tuple of ndarray
        For each cue, its distinct stimuli in increasing order, and each condition's index into them.
    """

    def __init__(self, stimuli: Floats, levels: tuple[int, int], rows: Indices) -> None:
        self.levels, self.rows, self.stimuli = levels, rows, stimuli[rows].T.copy()
        self.cues = tuple(cue for cue in (VISUAL, AUDITORY) if not np.isnan(self.stimuli[cue, 0]))
        self.is_bimodal = len(self.cues) == 2
        unique_results = [np.unique(sources, return_inverse=True) for sources in self.stimuli]
        self.unique_stimuli, self.stimulus_indices = zip(*unique_results, strict=True)
        self._orders = [indices.argsort(kind="stable") for indices in self.stimulus_indices]
        self._starts = [np.append(0, np.bincount(indices).cumsum()) for indices in self.stimulus_indices]

    def build_layout(self, cue: int, encoding: Encoding) -> Layout:
        """Return the layout in which ``cue`` is the target."""
        target_modality, other_modality, stimuli = encoding[cue], encoding[1 - cue], self.unique_stimuli
        means = target_modality.compute_mean(stimuli[cue]), other_modality.compute_mean(stimuli[1 - cue])
        indices = self.stimulus_indices[cue], self._orders[1 - cue], self._starts[1 - cue]
        return Layout(*means, *indices, target_modality.sigma, other_modality.sigma)


def split_into_blocks(stimuli: Floats, levels: Indices) -> tuple[Block, ...]:
    """Group conditions by their levels and absent cues. Both arguments have shape (conditions, 2)."""
    level_keys = levels[:, 0] * (levels[:, 1].max() + 1) + levels[:, 1]
    block_keys = 4 * level_keys + np.isnan(stimuli) @ [2, 1]
    row_groups = [np.flatnonzero(block_keys == key) for key in np.unique(block_keys)]
    return tuple(Block(stimuli, tuple(levels[rows[0]].tolist()), rows) for rows in row_groups)
