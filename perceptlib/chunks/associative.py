"""The 2008 paper's associative learner, which keeps every pairwise correlation and no higher order."""

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.choices import Floats, Learner
from perceptlib.chunks.designs.scenes import as_grids, as_scene, as_scenes, has_positions
from perceptlib.chunks.models.priors import PlacesPrior
from perceptlib.chunks.models.shared.bitsets import to_masks
from perceptlib.chunks.models.shared.scene_counts import SceneCounts
from perceptlib.errors import InputError

MAX_SHAPE_COUNT = 20  # every possible scene is enumerated
_BIAS_VARIANCE, _COUPLING_VARIANCE = 4.0, 16.0


class AssociativeLearner(Learner):
    """A fully visible Boltzmann machine over the shapes, with normal priors on its parameters.

    The model is ``P(y) ∝ exp(Σ_j a_j·y_j + Σ_j<k w_jk·y_j·y_k)``. From grids it also learns a preferred
    offset for each pair of shapes, whose precision reflects how steady that offset was in training.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes, with at most 20 shapes.

    Attributes
    ----------
    shapes : tuple of str
        The names of the shapes.

    Raises
    ------
    InputError
        If there are more than 20 shapes.
    """

    def __init__(self, scenes: object) -> None:
        if has_positions(scenes):
            self._scenes = SceneCounts.from_grids(as_grids(scenes))
        else:
            self._scenes = SceneCounts.from_scenes(as_scenes(scenes))
        self.shapes, self._pairs = self._scenes.shapes, self._scenes.compute_pair_statistics()
        if len(self.shapes) > MAX_SHAPE_COUNT:
            hint = f"This learner takes at most {MAX_SHAPE_COUNT}."
            raise InputError(f"There are {len(self.shapes)} shapes.", hint, parameter="scenes")
        j, k = np.triu_indices(len(self.shapes))  # one feature for each shape and each pair
        self._feature_masks, self._feature_counts = 1 << j | 1 << k, self._pairs.counts[j, k]
        self._prior_variances = np.where(j == k, _BIAS_VARIANCE, _COUPLING_VARIANCE)
        mode, self._log_evidence = self._find_mode(np.zeros(len(j)))
        self._find_mode_with_scene = cache(partial(self._find_mode, mode))

    def log_probability(self, scene: object) -> float:
        """Compute the posterior predictive log probability of a scene, by Laplace's approximation.

        Parameters
        ----------
        scene : str or array_like
            Shapes such as ``"ABC"``, or a display such as ``"AB/.C"``.

        Returns
        -------
        float
            The value of log P(scene | training scenes).
        """
        row = as_scene(scene, self.shapes)
        # The predictive probability is a ratio of two evidences (Tierney & Kadane 1986).
        log_presence = self._find_mode_with_scene(int(to_masks(row[None])[0]))[1] - self._log_evidence
        if not self._scenes.positions.shape[2]:
            return log_presence
        return log_presence + self._compute_log_position_density(scene, np.flatnonzero(row))

    def log_odds(self, first: object, second: object) -> float:
        """Compute the log odds that ``first`` is more familiar than ``second``.

        Parameters
        ----------
        first, second : str or array_like
            Scenes, as for :meth:`log_probability`.

        Returns
        -------
        float
            The difference of their log probabilities.
        """
        return self.log_probability(first) - self.log_probability(second)

    def _find_mode(self, initial_point: Floats, extra_scene_mask: int | None = None) -> tuple[Floats, float]:
        """Return the posterior mode, by damped Newton steps, and Laplace's approximate log evidence.

        ``extra_scene_mask`` adds one scene to the training set.
        """
        masks, variances = self._feature_masks, self._prior_variances
        counts, scene_count = self._feature_counts, self._scenes.scene_count
        if extra_scene_mask is not None:
            counts, scene_count = counts + (masks & extra_scene_mask == masks), scene_count + 1
        mode, best_log_joint, step = initial_point, -np.inf, np.zeros(len(initial_point))
        while True:
            point = mode + step
            log_normalizer, moments = _compute_moments(masks, point)
            log_joint = float(counts @ point - scene_count * log_normalizer - point**2 @ (0.5 / variances))
            if log_joint < best_log_joint:
                step /= 2
                continue
            mode, best_log_joint, means = point, log_joint, moments[masks]
            covariance = moments[masks[:, None] | masks] - np.outer(means, means)
            precision = scene_count * covariance + np.diag(1 / variances)
            gradient = counts - scene_count * means - mode / variances
            step = np.linalg.solve(precision, gradient)
            if step @ gradient < 1e-8 + 1e-12 * scene_count:
                return mode, best_log_joint - np.linalg.slogdet(precision)[1] / 2

    def _compute_log_position_density(self, display: object, shape_indices: NDArray[np.intp]) -> float:
        """Return the log density of a Gaussian Markov random field with a term for each shape and pair."""
        positions = SceneCounts.from_display(display, self.shapes).positions[0, shape_indices]
        counts, offsets, offset_vars = (array[np.ix_(shape_indices, shape_indices)] for array in self._pairs)
        null_variance, data_weights = 2 * self._scenes.spread**2, counts / (counts + 1)
        variances = data_weights * (offset_vars / 2 + 2 * PlacesPrior.jitter**2)
        variances += (1 - data_weights) * null_variance
        couplings = (1 / variances - 1 / null_variance).clip(0)
        precision = np.diag(2 / null_variance + couplings.sum(axis=1)) - couplings
        potentials = np.einsum("jk,jka->ja", data_weights / variances, offsets)
        residuals = positions - np.linalg.solve(precision, potentials)
        return np.linalg.slogdet(precision / (2 * np.pi))[1] - (residuals * (precision @ residuals)).sum() / 2


def _compute_moments(feature_masks: NDArray[np.int64], parameters: Floats) -> tuple[float, Floats]:
    """Return the log partition function and, for every mask of shapes, the probability that all occur."""
    shape_count = int(feature_masks.max()).bit_length()
    log_mass = np.zeros(1 << shape_count)
    log_mass[feature_masks] = parameters
    for j in range(shape_count):  # the zeta transform: sum over subsets
        halves = log_mass.reshape(-1, 2, 1 << j)
        halves[:, 1] += halves[:, 0]
    mass = np.exp(log_mass - log_mass.max())
    for j in range(shape_count):  # sum over supersets
        halves = mass.reshape(-1, 2, 1 << j)
        halves[:, 0] += halves[:, 1]
    return log_mass.max() + np.log(mass[0]), mass / mass[0]
