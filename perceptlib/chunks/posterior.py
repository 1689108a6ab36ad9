"""The posterior over networks: its summaries, its predictions and its file format."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property
from operator import itemgetter
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_int
from perceptlib.chunks.choices import Learner
from perceptlib.chunks.designs.notation import format_shapes
from perceptlib.chunks.mcmc.convergence import compute_diagnostics
from perceptlib.chunks.models.selection import ChunkPrior, PlacesPrior, Prior, build_model
from perceptlib.chunks.models.shared.bitsets import MAX_SHAPES, count_shapes, to_masks, to_rows
from perceptlib.chunks.models.shared.draws import Draws, Floats
from perceptlib.chunks.models.shared.model import ChunkModel, Predictor
from perceptlib.chunks.models.shared.records import DRAW_DTYPE, LATENT_DTYPE, MAX_LATENTS
from perceptlib.chunks.models.shared.scene_counts import SceneCounts
from perceptlib.chunks.network import Network, compute_median_network
from perceptlib.errors import Hint, InputError, Message
from perceptlib.io.serialization import parse_saved_json, write_atomically

_FORMAT = "perceptlib chunk posterior"
_SUMMARY_STRUCTURE_COUNT = 30  # the most frequent structures stand for all in summaries of chunks


class ConvergenceStatus(StrEnum):  # numpydoc ignore=PR01
    """The outcome of sampling.

    Attributes
    ----------
    SAMPLING
        Sampling has not finished.
    CONVERGED
        The independent runs agree.
    CONVERGED_UNTEMPERED
        The runs agreed before tempering started, so a distant network could be more probable.
    BUDGET_EXHAUSTED
        The budget was spent before the runs agreed.
    SIZE_LIMIT
        The sampler reached its limit on the size of a network, which may bias the result.
    """

    SAMPLING = "sampling"
    CONVERGED = "converged"
    CONVERGED_UNTEMPERED = "converged without tempering"
    BUDGET_EXHAUSTED = "budget exhausted"
    SIZE_LIMIT = "size limit"


@dataclass(frozen=True, eq=False)
class Posterior(Learner):
    """Networks drawn from P(network | scenes), as :func:`learn` and :class:`Sampler` return them.

    Parameters
    ----------
    prior : Prior or PlacesPrior
        The prior, with any default ``spread`` filled in.
    tally : SceneCounts
        The distinct training scenes and their counts.
    draws : Draws
        The networks, ordered by round and then by run.
    runs : int
        The number of independent runs.
    seed : int
        The seed of the random numbers that predictions use.
    converged : bool
        Whether the runs agree and met no size limit.
    diagnosis : Message
        A string that explains ``status`` and gives any remedy.
    status : ConvergenceStatus
        The outcome of sampling: ``"sampling"``, ``"converged"``, ``"converged without tempering"``,
        ``"budget exhausted"`` or ``"size limit"``.
    """

    prior: ChunkPrior
    tally: SceneCounts
    draws: Draws
    runs: int
    seed: int
    converged: bool
    diagnosis: Message
    status: ConvergenceStatus = ConvergenceStatus.SAMPLING

    @property
    def shapes(self) -> tuple[str, ...]:
        """The names of the shapes."""
        return self.tally.shapes

    @property
    def sees_places(self) -> bool:
        """Whether this is a posterior of the spatial model."""
        return isinstance(self.prior, PlacesPrior)

    @property
    def log_likelihood(self) -> Floats:
        """The value of log P(scenes | network) for each draw."""
        return self.draws.networks["log_likelihood"].copy()

    @property
    def latent_count(self) -> Floats:
        """P(K = 0, 1, 2, …) up to the largest K drawn, where K counts latents with no links too."""
        return np.bincount(self.draws.latent_counts) / len(self.draws.networks)

    @property
    def best(self) -> Any:
        """The most probable structure, as a :class:`Network` or :class:`PlacesNetwork` of medians."""
        return self._best_structure[0]

    @property
    def best_probability(self) -> float:
        """The posterior probability of the structure of ``best``."""
        return self._best_structure[1]

    @property
    def chunk_probabilities(self) -> Floats:
        """For each of ``best.chunks``, the probability that exactly those shapes form a chunk."""
        structures, chunks = self._frequent_structures, self.best.chunks
        return np.array([sum(p for network, p in structures if chunk in network.chunks) for chunk in chunks])

    @property
    def together(self) -> Floats:
        """The probability that two shapes share a chunk, over the 30 most probable structures.

        The array has shape (shapes, shapes).
        """
        probabilities = np.zeros((len(self.shapes),) * 2)
        for network, probability in self._frequent_structures:
            same_chunk_mask = np.zeros(probabilities.shape, bool)
            for _, shape_indices in network.chunk_links:
                same_chunk_mask[np.ix_(shape_indices, shape_indices)] = True
            probabilities[same_chunk_mask] += probability
        return probabilities

    @property
    def layout_sds(self) -> tuple[Floats, ...]:
        """For each of ``best.chunks``, the posterior SD of each shape's position in the chunk, in cells.

        Only the spatial model has this; otherwise it raises an ``InputError``.
        """
        if not self.sees_places:
            hint = Hint("Learn from grids", code="design.grids()")
            raise InputError("This learner was trained without positions.", hint, parameter="scenes")
        draws, sds = self._pruned_draws, []
        for i, shape_indices in self.best.chunk_links:
            links = self.best.weights[i] != 0
            first_rows = draws.first_link_rows[draws.link_masks == to_masks(links[None]), None]
            offsets = draws.offsets[first_rows + links.cumsum()[shape_indices] - 1]
            positions = self._model.context["prior"]["offset_gain"] * offsets
            sds.append(np.sqrt((positions - positions.mean(axis=1, keepdims=True)).var(axis=0).mean(axis=1)))
        return tuple(sds)

    @property
    def best_of_each_run(self) -> list[Network]:
        """The most frequent structure of each independent run."""
        run_indices = np.arange(len(self.draws.networks)) % self.runs
        run_draws = (self._pruned_draws.select_draws(run_indices == index) for index in range(self.runs))
        return [self._rank_structures(draws, 1)[0][0] for draws in run_draws]

    @cached_property
    def traces(self) -> dict[str, NDArray]:
        """The quantities that decide convergence, each of shape (runs, draws).

        They are ``"log_likelihood"``, the numbers of ``"latents"`` and ``"links"``, and
        ``"disputed_chunk"``, which counts the latents with the set of links on which the runs differ most.
        """
        return self.draws.compute_traces(self.runs)

    def structures(self, count: int = 5) -> list[tuple[Network, float]]:
        """List the most probable structures.

        Parameters
        ----------
        count : int, default 5
            The largest number of structures to return.

        Returns
        -------
        list of (Network, float)
            Each structure, with its median parameters and its probability, most probable first.
        """
        return self._rank_structures(self._pruned_draws, validate_int("count", count, 1))

    def log_probability(self, scene: object, scoring: str = "whole") -> float:
        """Compute the posterior predictive log probability of a scene.

        Parameters
        ----------
        scene : str or array_like
            Shapes such as ``"ABC"``, a list of names, a row of 0 and 1, or a display such as ``"AB/.C"``,
            which is centred on the grid.
        scoring : {"whole", "present"}, default "whole"
            With ``"whole"``, the scene's other shapes must be absent. With ``"present"``, which the 2005
            paper rejects, they are marginalised out.

        Returns
        -------
        float
            The value of log P(scene | training scenes).
        """
        return self._predictor(scene, validate_choice("scoring", scoring, ("whole", "present")) == "present")

    def log_odds(self, first: object, second: object, scoring: str = "whole") -> float:
        """Compute the log odds that ``first`` is more familiar than ``second``.

        Parameters
        ----------
        first, second : str or array_like
            Scenes, as for :meth:`log_probability`.
        scoring : {"whole", "present"}, default "whole"
            As for :meth:`log_probability`.

        Returns
        -------
        float
            The difference of their log probabilities.
        """
        return self.log_probability(first, scoring) - self.log_probability(second, scoring)

    def diagnostics(self) -> "pd.DataFrame":
        """Compute the convergence diagnostics.

        Returns
        -------
        pandas.DataFrame
            The ``r_hat`` and ``effective_size`` of each of ``traces``.
        """
        return pd.DataFrame(map(compute_diagnostics, self.traces.values()), index=list(self.traces))

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate the draws.

        Returns
        -------
        pandas.DataFrame
            A row for each draw, with its ``run``, its index ``draw`` and the values of ``traces``.
        """
        run_indices, draw_indices = np.indices(self.traces["latents"].shape)
        columns = {"run": run_indices, "draw": draw_indices} | self.traces
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the draws and the scenes as a NumPy ``.npz`` archive, for :func:`load_posterior`.

        The archive contains no pickle. Version 2 of the format adds the arrays for positions to version 1,
        and a posterior is saved in the lowest version that can hold it.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced atomically.
        """
        arrays = {"scenes": self.tally.masks, "counts": self.tally.counts, "places": self.tally.positions}
        arrays |= self.draws._asdict()
        arrays = {name: array for name, array in arrays.items() if 0 not in array.shape[1:]}
        metadata = {"format": _FORMAT, "version": 2 if "places" in arrays else 1, "prior": asdict(self.prior)}
        for name in ("shapes", "runs", "seed", "converged", "diagnosis", "status"):
            metadata[name] = getattr(self, name)
        buffer = io.BytesIO()
        np.savez_compressed(buffer, about=json.dumps(metadata), allow_pickle=False, **arrays)
        write_atomically(path, buffer.getvalue())

    def __repr__(self) -> str:
        chunk_labels = self.best.displays if self.sees_places else map(format_shapes, self.best.chunks)
        counts_text = ", ".join(f"{k}: {p:.2f}" for k, p in enumerate(self.latent_count) if p >= 0.005)
        return (
            f"Posterior after {self.tally.scene_count:,} scenes of {len(self.shapes)} shapes\n"
            f"  best: {self.best}, probability {self.best_probability:.2f}\n"
            f"  chunks: {'; '.join(chunk_labels) or 'none'}\n"
            f"  latents: {counts_text}\n  {self.diagnosis}"
        )

    @cached_property
    def _model(self) -> ChunkModel:
        """The model that was sampled."""
        return build_model(self.tally, self.prior)

    @cached_property
    def _predictor(self) -> Predictor:
        """The posterior predictive log probability."""
        return self._model.build_predictor(self.draws, self.seed)

    @cached_property
    def _pruned_draws(self) -> Draws:
        """The draws without the links that summaries ignore."""
        return self._model.prune_draws(self.draws)

    @cached_property
    def _best_structure(self) -> tuple[Network, float]:
        """The most probable structure and its probability."""
        return self.structures(1)[0]

    @cached_property
    def _frequent_structures(self) -> list[tuple[Network, float]]:
        """The most probable structures, with probabilities renormalised to sum to 1."""
        structures = self.structures(_SUMMARY_STRUCTURE_COUNT)
        return [(network, p / sum(p for _, p in structures)) for network, p in structures]

    def _rank_structures(self, draws: Draws, count: int) -> list[tuple[Network, float]]:
        """Return the ``count`` most frequent structures of ``draws``, with their frequencies."""
        groups, draw_count = draws.group_by_structure(count), len(draws.networks)
        return [
            (compute_median_network(group, self._model), len(group.networks) / draw_count) for group in groups
        ]


def load_posterior(path: str | PathLike[str]) -> Posterior:
    """Read a file that :meth:`Posterior.save` wrote.

    Parameters
    ----------
    path : str or path-like
        The file, in version 1 or 2 of the format.

    Returns
    -------
    Posterior
        The posterior, which gives the same summaries and predictions as the one saved.

    Raises
    ------
    InputError
        If the file is damaged, of another format, or of a newer version.
    """
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            metadata = parse_saved_json(str(archive["about"]), _FORMAT, (1, 2), "a saved posterior")
            arrays, shapes = dict(archive), tuple(metadata["shapes"])
        prior = (PlacesPrior if "places" in arrays else Prior)(**metadata["prior"])
        arrays.setdefault("places", np.zeros((len(arrays["scenes"]), len(shapes), 0)))
        arrays.setdefault("offsets", np.zeros((len(arrays["weights"]), 0)))
        arrays.setdefault("shape_biases", np.zeros((len(arrays["networks"]), 0)))
        scenes = SceneCounts(shapes, arrays["scenes"], arrays["counts"], arrays["places"])
        draws = Draws(*(arrays[name] for name in Draws._fields))
        if not _is_consistent(scenes, draws, 2 if isinstance(prior, PlacesPrior) else 0):
            raise ValueError("Its arrays have inconsistent sizes.")
        runs, seed, converged, diagnosis = itemgetter("runs", "seed", "converged", "diagnosis")(metadata)
        status = ConvergenceStatus(metadata.get("status") or _migrate_status(diagnosis, converged))
        return Posterior(prior, scenes, draws, runs, seed, converged, Message(diagnosis), status)
    except (ValueError, KeyError, TypeError, IndexError, zipfile.BadZipFile) as error:
        problem = f"{path} cannot be read as a saved posterior: {error}"
        raise InputError(problem, parameter="path", value=path) from None


def _migrate_status(diagnosis: str, converged: bool) -> ConvergenceStatus:
    """Recover the status from a file saved before 0.3.0, which has only these fixed sentences."""
    if converged:
        is_untempered = "not tempered" in diagnosis
        return ConvergenceStatus.CONVERGED_UNTEMPERED if is_untempered else ConvergenceStatus.CONVERGED
    if "met its limit" in diagnosis:
        return ConvergenceStatus.SIZE_LIMIT
    return ConvergenceStatus.BUDGET_EXHAUSTED if "Not converged" in diagnosis else ConvergenceStatus.SAMPLING


def _is_consistent(scenes: SceneCounts, draws: Draws, axis_count: int) -> bool:
    """Return whether the arrays' types and sizes agree. The kernels do no bounds checking."""
    shape_count, scene_count, counts = len(scenes.shapes), len(scenes.masks), draws.latent_counts
    link_count = count_shapes(draws.link_masks).sum()
    expected_layouts = [
        (draws.latents, LATENT_DTYPE, (counts.sum(),)),
        (draws.weights, float, (link_count,)),
        (draws.offsets, float, (link_count, axis_count)),
        (draws.shape_biases, float, (len(counts), shape_count if axis_count else 0)),
        (scenes.counts, np.int64, (scene_count,)),
        (scenes.positions, float, (scene_count, shape_count, axis_count)),
    ]
    return (
        draws.networks.dtype == DRAW_DTYPE
        and 0 <= counts.min() <= counts.max() < MAX_LATENTS
        and 1 <= shape_count <= MAX_SHAPES
        and all((array.dtype, array.shape) == (dtype, shape) for array, dtype, shape in expected_layouts)
        and not to_rows(np.append(draws.link_masks, scenes.masks), MAX_SHAPES)[:, shape_count:].any()
    )
