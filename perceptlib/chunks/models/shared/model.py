"""The base class of the chunk models: a prior and scene counts, in the form that the sampler requires."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.mcmc.kernel import build_kernel
from perceptlib.chunks.mcmc.moves import Move
from perceptlib.chunks.mcmc.tempering import States
from perceptlib.chunks.models.shared import records, scoring
from perceptlib.chunks.models.shared.bitsets import MAX_SHAPES, count_shapes, to_masks, to_rows
from perceptlib.chunks.models.shared.draws import Draws, Floats, compute_log_joint
from perceptlib.chunks.models.shared.records import MAX_LATENTS
from perceptlib.chunks.models.shared.scene_counts import SceneCounts

PriorT = TypeVar("PriorT")

#: ``predict(scene, present_only)`` returns log P(scene | training scenes).
Predictor = Callable[[object, bool], float]

_get_sampling_kernel, _get_scoring_kernel = cache(build_kernel), cache(scoring.build_scoring_kernel)
_LOG_FACTORIALS = np.log(np.arange(MAX_LATENTS * MAX_SHAPES + 1).clip(1)).cumsum()
_BUFFER_ROW_COUNTS = 4096, 1 << 14, 1 << 16, 1 << 16, 4096  # for each array of a ``Draws``


class ChunkModel(ABC, Generic[PriorT]):
    """A posterior over networks, as a ``mcmc.tempering.Target``.

    Parameters
    ----------
    prior : Prior or PlacesPrior
        The hyperparameters. Each is copied to the field of ``context["prior"]`` that has its name.
    scenes : SceneCounts
        The training scenes.

    Attributes
    ----------
    context : record
        The fixed-size inputs and work space of the kernels; see ``records``.
    applicable_moves : tuple of Move
        The moves that can be accepted under ``prior``.
    data : tuple of ndarray
        The variable-size inputs of the kernels: the pattern array and the positions of the shapes.
    """

    NETWORK_DTYPE: ClassVar[np.dtype]
    CONTEXT_DTYPE: ClassVar[np.dtype]
    IMPLEMENTATIONS: ClassVar[tuple[Callable[..., object], ...]]  # of the ``dispatch_on_dtype`` functions
    MOVES: ClassVar[tuple[Move, ...]]
    PARAMETER_MOVES: ClassVar[tuple[Move, ...]]  # the moves that keep the structure
    SIZE_LIMIT_TEXT: ClassVar[str]
    TEMPERING_DELAY: ClassVar[int] = 0  # rounds in which the runs may converge before they are tempered

    def __init__(self, prior: PriorT, scenes: SceneCounts) -> None:
        self.prior, self.scenes, self.applicable_moves = prior, scenes, self.MOVES
        self.context = context = np.zeros(1, self.CONTEXT_DTYPE)[0]
        shape_count, distinct_count = len(scenes.shapes), len(scenes.masks)
        context["chain"]["beta"], context["scratch"]["pattern_count"] = 1.0, distinct_count

        complexity, slot_counts = vars(prior)["complexity"], shape_count * np.arange(MAX_LATENTS + 1)
        log_normalizers = np.log1p(-(complexity ** (slot_counts + 1))) - np.log1p(-complexity)
        self._set_fields("prior", **vars(prior), log_complexity=np.log(complexity))
        self._set_fields("prior", log_link_normalizers=log_normalizers, log_factorials=_LOG_FACTORIALS)

        present_counts = [scenes.counts @ (scenes.masks >> j & 1) for j in range(shape_count)]
        context["scenes"]["present_counts"][:shape_count] = present_counts
        observed_mask = to_masks(np.ones((1, shape_count)))[0]
        self._set_fields("scenes", shape_count=shape_count, observed_mask=observed_mask)
        self._set_fields("scenes", scene_count=scenes.scene_count, distinct_count=distinct_count)

        # The distinct scenes come first. The other rows cache their projections onto components.
        cache_size = 2 * distinct_count + min(2048 * (distinct_count + 1), 1 << 19)
        patterns = np.empty(distinct_count + cache_size, records.PATTERN_DTYPE)
        patterns["mask"][:distinct_count], patterns["count"][:distinct_count] = scenes.masks, scenes.counts
        self.data = patterns, np.ascontiguousarray(scenes.positions)

    @abstractmethod
    def estimate_network(self, links: NDArray[np.bool_]) -> Draws:
        """Return one network with ``links``, of shape (latents, shapes), and heuristic parameter values."""

    @abstractmethod
    def find_initial_networks(self, rng: np.random.Generator, operation_limit: float) -> list[Draws]:
        """Return the starts: cold replicas use the first; the search and untempered runs use the last."""

    @abstractmethod
    def build_predictor(self, draws: Draws, seed: int) -> Predictor:
        """Build the posterior predictive log probability of a scene from ``draws``."""

    def should_search(self, states: States) -> bool:
        """Return whether a far better mode than those of ``states`` may exist."""
        return False

    def prune_draws(self, draws: Draws) -> Draws:
        """Return ``draws`` without the links that summaries should ignore."""
        return draws

    def estimate_log_mass(self, states: States) -> Floats:
        """Estimate the log mass of each state's mode: its density times a typical width for each weight."""
        log_width = 1 + np.log(2 * self.context["prior"]["weight_scale"])
        return compute_log_joint(states) + states["link_count"] * log_width

    def score_draws(self, draws: Draws, state: np.void | None = None) -> tuple[NDArray[np.void], Floats]:
        """Score ``draws`` on this model's scenes, and leave the last one in ``state`` if that is given.

        Returns
        -------
        networks : ndarray, shape (draws,)
            A copy of ``draws.networks``, with the new log priors and log-likelihoods.
        component_terms : ndarray, shape (draws, shapes)
            The log-likelihood of each connected component at its first shape, and 0 elsewhere.
        """
        networks, terms = draws.networks.copy(), np.empty((len(draws.networks), len(self.scenes.shapes)))
        state = np.zeros(1, self.NETWORK_DTYPE)[0] if state is None else state
        kernel = _get_scoring_kernel(self.IMPLEMENTATIONS)
        kernel((networks, *draws[1:]), terms, state, self.context, self.data)
        return networks, terms

    def compute_log_likelihood(self, draws: Draws) -> Floats:
        """Return log P(scenes | network) for each draw."""
        return self.score_draws(draws)[0]["log_likelihood"]

    def to_states(self, networks: list[Draws]) -> States:
        """Convert single networks to scored state records."""
        states = np.zeros(len(networks), self.NETWORK_DTYPE)
        for network, state in zip(networks, states, strict=True):
            self.score_draws(network, state)
        return states

    def to_draws(self, states: States) -> Draws:
        """Convert state records to draws."""
        latent_counts, shape_count = states["latent_count"], len(self.scenes.shapes)
        used_mask = np.arange(MAX_LATENTS) < latent_counts[:, None]
        links, biases = to_rows(states["link_masks"][used_mask], shape_count), states["biases"][used_mask]
        weights, offsets = (states[name][used_mask][:, :shape_count] for name in ("weights", "offsets"))
        shape_biases = states["shape_biases"][:, :shape_count]
        draws = Draws.from_dense(links, weights, biases, offsets, shape_biases, latent_counts)
        draws.networks[["log_prior", "log_likelihood"]] = states[["log_prior", "log_likelihood"]]
        return draws

    def build_empty_network(self) -> Draws:
        """Return the network with no latents."""
        return self.estimate_network(np.zeros((0, len(self.scenes.shapes)), bool))

    def find_greedy_network(self, rng: np.random.Generator, operation_limit: float) -> Draws:
        """Select latents greedily from the suggested groups, on a subsample of the scenes.

        Groups are tried in the suggested order and by size, because a large group can exclude its subsets.
        Single shapes come last in both.
        """
        model = type(self)(self.prior, self.scenes.draw_subsample(rng))
        masks = np.fromiter(filter(None, dict.fromkeys(model.scenes.suggest_groups())), np.int64)
        sizes = count_shapes(masks)
        orders = dict.fromkeys(tuple(masks[np.lexsort(keys)]) for keys in ([sizes == 1], [sizes, sizes == 1]))
        candidates = [model._select_groups(np.array(order), operation_limit) for order in orders]
        self.context["chain"]["operation_count"] += model.context["chain"]["operation_count"]
        return max(candidates, key=lambda candidate: candidate[0])[1]

    def initialize_proposals(self, rng: np.random.Generator) -> None:
        """Set the groups that guide the moves, and seed the kernels' random generator."""
        masks, proposal = self.scenes.draw_subsample(rng).suggest_groups(), self.context["proposal"]
        proposal["group_masks"][: len(masks)], proposal["group_count"] = masks, len(masks)
        self.context["chain"]["rng_state"] = rng.integers(2**63)

    def load_kernel(self, moves: tuple[Move, ...]) -> Callable[..., None]:
        """Return the sampling kernel for ``moves``, bound to this model's context, data and draw buffer."""
        functions = records.copy_network, scoring.score_proposal, records.store_draw
        kernel = _get_sampling_kernel(moves, *functions, self.IMPLEMENTATIONS)
        return lambda states, proposal, schedule, *limits: kernel(
            states, proposal, self.context, self.data, schedule, self._draw_buffer, *limits
        )

    def flush_draws(self) -> Draws:
        """Return the draws that the kernel has stored, and empty its buffer."""
        *arrays, row_counts = self._draw_buffer
        lengths, row_counts[:] = row_counts[[0, 1, 2, 2, 0]], 0
        return Draws(*(array[:length].copy() for array, length in zip(arrays, lengths, strict=True)))

    @cached_property
    def _draw_buffer(self) -> records.Arrays:
        """The arrays that ``records.store_draw`` fills, followed by their counts of rows in use."""
        templates = zip(_BUFFER_ROW_COUNTS, self.build_empty_network(), strict=True)
        arrays = [np.empty((length, *array.shape[1:]), array.dtype) for length, array in templates]
        return *arrays, np.zeros(3, np.int64)

    def _set_fields(self, section: str, **values: object) -> None:
        """Set the fields of ``context[section]`` that ``values`` names, skipping None and other names."""
        record = self.context[section]
        for name, value in values.items():
            if name in record.dtype.fields and value is not None:
                record[name] = value

    def _select_groups(self, group_masks: NDArray[np.int64], operation_limit: float) -> tuple[float, Draws]:
        """Toggle a latent for each group, in two passes, keeping each change that raises the log joint."""
        links, selected_mask = to_rows(group_masks, len(self.scenes.shapes)), np.zeros(len(group_masks), bool)
        best_network, best_score, state = self.build_empty_network(), -np.inf, np.zeros(1, self.NETWORK_DTYPE)
        for index in 2 * list(range(len(group_masks))):
            selected_mask[index] ^= True
            score, has_budget = -np.inf, self.context["chain"]["operation_count"] < operation_limit
            if has_budget and selected_mask.sum() < MAX_LATENTS:
                network = self.estimate_network(links[selected_mask])
                score = compute_log_joint(self.score_draws(network, state[0])[0])[0]
            if score > best_score:
                best_network, best_score = network, score
            else:
                selected_mask[index] ^= True
        return best_score, best_network
