"""The interface of a solver, and the distribution of responses that tasks receive.

A *bin* is an interval between increasing edges, including the unbounded one at each end. A *report* is
an estimate plus motor noise. Lapses are added by the task.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from perceptlib.cues.arrays import Floats, Indices, Pair, Values
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.solvers.blocks import Block


class Solver(Protocol):
    """The quantities that every solver computes for one observer, block and level of motor noise."""

    def compute_bins(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that the report of ``cue`` is in each bin; shape (conditions, edges + 1)."""

    def compute_joint_bins(self, edges: Pair) -> Floats:
        """Return the joint bin probabilities; shape (conditions, visual edges + 1, auditory edges + 1)."""

    def compute_densities(self, cue: int, conditions: Indices, reports: Floats) -> Floats:
        """Return the density of each report of ``cue``, given the index of its condition in the block."""

    def compute_means(self, cue: int) -> Floats:
        """Return the mean estimate of ``cue``; shape (conditions,)."""

    def compute_unity(self) -> Floats:
        """Return the probabilities of reporting "different" and "same"; shape (conditions, 2)."""


class ResponseDistribution(NamedTuple):
    """The distribution of an observer's responses in a block, with each quantity bound to its solver.

    ``observer`` has the sigmas that it assumes in this block. The first five functions are documented in
    ``Solver``, and the others in ``LatticeSolver``.
    """

    observer: Observer
    block: Block
    compute_bins: Callable[[int, Floats], Floats]
    compute_joint_bins: Callable[[Pair], Floats]
    compute_densities: Callable[[int, Indices, Floats], Floats]
    compute_means: Callable[[int], Floats]
    compute_unity: Callable[[], Floats]
    compute_moments: Callable[[int], Pair]
    compute_choices: Callable[[int, Floats], Floats]
    compute_joint_choices: Callable[[Floats], Floats]
    compute_joint_densities: Callable[[Indices, Floats, Floats], Floats]
    compute_signs: Callable[[Callable[[Floats, Floats], Values]], Floats]
