"""The number of latents as a function of the length of training: Figure 2 of the 2005 paper."""

import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptlib._lazy import pd
from perceptlib._validation import validate_int
from perceptlib.chunks.designs.design import Seed
from perceptlib.chunks.designs.scenes import as_grids, as_scenes, has_positions
from perceptlib.chunks.models.selection import ChunkPrior, resolve_prior
from perceptlib.chunks.sampler import ConvergenceWarning, Sampler, list_hints
from perceptlib.errors import InputError, Message

_DEFAULT_POINT_COUNT = 30


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """The posterior number of latents after each length of training, from :func:`learning_curve`.

    Parameters
    ----------
    lengths : ndarray of int
        The number of training scenes at each point.
    mean, sd : ndarray
        The posterior mean and standard deviation of the number of latents.
    converged : ndarray of bool
        Whether the sampler converged at each point.
    """

    lengths: NDArray[np.int64]
    mean: NDArray[np.float64]
    sd: NDArray[np.float64]
    converged: NDArray[np.bool_]

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate the curve.

        Returns
        -------
        pandas.DataFrame
            A row for each point, with the columns ``scenes``, ``mean``, ``sd`` and ``converged``.
        """
        return pd.DataFrame(vars(self)).rename(columns={"lengths": "scenes"})

    def __repr__(self) -> str:
        return "LearningCurve" + "".join(
            f"\n  {length:>7,} scenes: {mean:.2f} ± {sd:.2f} latents{'' if converged else ' (not converged)'}"
            for length, mean, sd, converged in zip(*vars(self).values(), strict=True)
        )


def learning_curve(
    scenes: object, prior: ChunkPrior | None = None, lengths: Iterable[int] | None = None, **options: Any
) -> LearningCurve:
    """Learn independently from the first n scenes, for each n in ``lengths``.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes, in order.
    prior : Prior or PlacesPrior, optional
        The prior, as for :func:`learn`.
    lengths : iterable of int, optional
        The numbers of scenes. The default is up to 30 lengths, spaced about geometrically.
    **options
        The options of :class:`Sampler`. Here the defaults for each point are ``effective_size=100`` and
        ``budget=2``.

    Returns
    -------
    LearningCurve
        The number of latents at each length.

    Warns
    -----
    ConvergenceWarning
        If any point has not converged.
    """
    *_, curve = learning_curve_steps(scenes, prior, lengths, **options)
    if not curve.converged.all():
        problem = f"Not converged at {curve.lengths[~curve.converged].tolist()} scenes."
        hints = list_hints(resolve_prior(scenes, prior))
        warnings.warn(Message(problem, *hints), ConvergenceWarning, stacklevel=2)
    return curve


def learning_curve_steps(
    scenes: object,
    prior: ChunkPrior | None = None,
    lengths: Iterable[int] | None = None,
    *,
    rng: Seed = None,
    **options: Any,
) -> Iterator[LearningCurve]:
    """Compute a :func:`learning_curve` in time slices, for a live display.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes, in order.
    prior : Prior or PlacesPrior, optional
        The prior, as for :func:`learn`.
    lengths : iterable of int, optional
        The numbers of scenes, as for :func:`learning_curve`.
    rng : int or numpy.random.Generator, optional
        The seed.
    **options
        The other options of :class:`Sampler`, with the defaults of :func:`learning_curve`.

    Yields
    ------
    LearningCurve
        The points finished so far, about every 30 ms. The last item is the whole curve.
    """
    dataset = as_grids(scenes) if has_positions(scenes) else as_scenes(scenes)
    lengths = _list_default_lengths(len(dataset)) if lengths is None else lengths
    lengths = np.array([validate_int("lengths", length, 0, len(dataset)) for length in lengths], np.int64)
    if not len(lengths):
        raise InputError("lengths is empty.", "Give at least one number of scenes.", parameter="lengths")
    mean, sd, converged = np.zeros(len(lengths)), np.zeros(len(lengths)), np.zeros(len(lengths), bool)
    options, generator = {"effective_size": 100, "budget": 2.0} | options, np.random.default_rng(rng)
    last_yield_time = time.perf_counter()
    for index, length in enumerate(lengths):
        sampler = Sampler(dataset[:length], prior, rng=generator, **options)
        while not sampler.done:
            sampler.advance(0.015)
            if time.perf_counter() - last_yield_time > 0.02:
                yield LearningCurve(lengths[:index], mean[:index], sd[:index], converged[:index])
                last_yield_time = time.perf_counter()
        latent_counts = sampler.posterior().draws.latent_counts
        mean[index], sd[index] = latent_counts.mean(), latent_counts.std()
        converged[index] = sampler.converged
    yield LearningCurve(lengths, mean, sd, converged)


def _list_default_lengths(scene_count: int) -> list[int]:
    """List every length at first, where the curve bends, and geometrically spaced lengths after that."""
    lengths = [min(scene_count, 1)]
    while lengths[-1] < scene_count:
        ratio = (scene_count / lengths[-1]) ** (1 / (_DEFAULT_POINT_COUNT - len(lengths)))
        lengths.append(max(lengths[-1] + 1, round(lengths[-1] * ratio)))
    return lengths
