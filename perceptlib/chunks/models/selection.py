"""The entry point of ``models``: the choice of a model and a prior for a set of scenes."""

import numpy as np

from perceptlib.chunks.designs.scenes import as_grids, as_scenes, has_positions
from perceptlib.chunks.models.presence.model import PresenceModel
from perceptlib.chunks.models.priors import PlacesPrior, Prior
from perceptlib.chunks.models.shared.model import ChunkModel
from perceptlib.chunks.models.shared.scene_counts import SceneCounts
from perceptlib.chunks.models.spatial.model import SpatialModel
from perceptlib.errors import InputError

ChunkPrior = Prior | PlacesPrior

#: Under the 2005 paper's prior, the combos are not the best network in any of its experiments.
SINGLE_PARENT_PRIOR = Prior(max_parents=1)


def resolve_prior(scenes: object, prior: ChunkPrior | None) -> ChunkPrior:
    """Return ``prior`` or, for None, the default prior of the model that suits ``scenes``."""
    if prior is None:
        return PlacesPrior() if has_positions(scenes) else Prior()
    if not isinstance(prior, ChunkPrior):
        raise InputError.from_value("prior", prior, "Give a Prior, a PlacesPrior or None.")
    return prior


def build_model(scenes: object, prior: ChunkPrior) -> ChunkModel:
    """Build the model that ``prior`` belongs to, from scenes in any accepted form or their counts."""
    counts = scenes if isinstance(scenes, SceneCounts) else None
    if isinstance(prior, Prior):
        return PresenceModel(prior, counts or SceneCounts.from_scenes(as_scenes(scenes)))
    return SpatialModel(prior, counts or SceneCounts.from_grids(as_grids(scenes)))


def suggest_prior(scenes: object) -> ChunkPrior:
    """Suggest a prior under which the combos of ``scenes`` should be learnt as the chunks.

    If each scene holds a fixed number of combos, the combos are negatively correlated, and the 2005 model
    learns that correlation as negative links. Limiting each shape to one parent prevents this.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes, in any form that :func:`learn` accepts.

    Returns
    -------
    Prior or PlacesPrior
        ``PlacesPrior()`` for grids; ``Prior(max_parents=1)`` for a table whose combos compete for room;
        otherwise ``Prior()``.
    """
    if has_positions(scenes):
        return PlacesPrior()
    sample = SceneCounts.from_scenes(as_scenes(scenes)).draw_subsample(np.random.default_rng(0))
    if len(sample.masks) < 2:
        return Prior()
    covariance = np.atleast_2d(np.cov(sample.presence.T, fweights=sample.counts))
    sds = np.sqrt(covariance.diagonal())
    same_combo_mask = covariance >= 0.6 * np.outer(sds, sds) + 1e-12
    combo_fractions = 1 / same_combo_mask.sum(axis=1).clip(1)
    # Compare the variance of the number of combos in a scene with its value for independent combos.
    observed_variance = combo_fractions @ covariance @ combo_fractions
    independent_variance = combo_fractions @ (covariance * same_combo_mask) @ combo_fractions
    return SINGLE_PARENT_PRIOR if observed_variance < 0.6 * independent_variance else Prior()
