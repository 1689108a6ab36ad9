"""Learning from scenes: sample until independent runs agree or a budget is spent."""

import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from perceptlib._validation import validate_choice, validate_float, validate_int, validate_positive
from perceptlib.chunks.designs.design import Seed
from perceptlib.chunks.designs.notation import Shapes
from perceptlib.chunks.designs.scenes import as_scene
from perceptlib.chunks.mcmc.convergence import assess_convergence
from perceptlib.chunks.mcmc.moves import Move
from perceptlib.chunks.mcmc.tempering import ReplicaExchange
from perceptlib.chunks.models.selection import ChunkPrior, PresenceModel, Prior, build_model, resolve_prior
from perceptlib.chunks.models.shared.draws import TRACE_DESCRIPTIONS, Draws, Floats
from perceptlib.chunks.models.shared.model import ChunkModel
from perceptlib.chunks.models.shared.records import MAX_LATENTS
from perceptlib.chunks.models.spatial.model import SpatialModel
from perceptlib.chunks.network import Network, compute_median_network
from perceptlib.chunks.posterior import ConvergenceStatus, Posterior
from perceptlib.errors import Hint, InputError, Message

#: The names of all moves of both learners. Each learner uses those that it has.
MOVES = tuple(dict.fromkeys(move.name for move in PresenceModel.MOVES + SpatialModel.MOVES))
#: The names of four moves that both learners have, and that together reach every network.
SIMPLE_MOVES = ("weight", "bias", "link", "birth or death")

_OPERATIONS_PER_SECOND = 1e9
_SMALL_TRAINING_SIZE = 40  # scenes; up to here modes are close and tempering is cheap, so it is not delayed
_MAX_TEMPERED_SCENES = 2000  # distinct scenes; hot replicas create many components, each costing a pass

Progress = bool | Callable[[float], object]


class ConvergenceWarning(UserWarning):
    """The budget was spent before the independent runs agreed, or the sampler reached a size limit."""


@dataclass(frozen=True)
class Step:
    """One Metropolis-Hastings proposal, as :meth:`Sampler.step` returns it.

    Parameters
    ----------
    move : str
        The name of the move.
    current, proposed : Network
        The network before the move, and the network that it proposed.
    log_prior_ratio, log_likelihood_ratio : float
        The log ratios of the proposed network to the current one.
    log_proposal_ratio : float
        The log ratio of the reverse proposal's density to the forward one's.
    accepted : bool
        Whether the proposal was accepted, which has probability min(1, exp(``log_ratio``)).
    """

    move: str
    current: Network
    proposed: Network
    log_prior_ratio: float
    log_likelihood_ratio: float
    log_proposal_ratio: float
    accepted: bool

    @property
    def log_ratio(self) -> float:
        """The log acceptance ratio: the sum of the three log ratios."""
        return self.log_prior_ratio + self.log_likelihood_ratio + self.log_proposal_ratio


class Sampler:
    """A reversible-jump MCMC sampler of networks that can pause and resume.

    :meth:`run` samples to the end, :meth:`advance` for one time slice, and :meth:`step` for one proposal.
    The result depends on ``rng`` alone, not on the machine or on how the work was sliced.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes: grids, a table of 0 and 1, or a list such as ``["AB", "C"]``.
    prior : Prior or PlacesPrior, optional
        The prior, whose type selects the model. The default is ``PlacesPrior()`` for grids, and
        otherwise ``Prior()``.
    rng : int or numpy.random.Generator, optional
        The seed.
    budget : float, default 20
        The limit on work, in seconds of a typical core. It is counted in operations, not timed.
    runs : int, default 4
        The number of independent runs, from 2 to 32.
    effective_size : float, default 400
        The effective sample size that convergence requires, from 20 to 100,000.
    tempering : bool, optional
        True searches with hot replicas from the start, and False never does. By default the 2005 learner
        is tempered from the start, and grids only if the runs disagree.
    moves : collection of str or Move, optional
        The names of the moves to use, and any custom moves. It must include :data:`SIMPLE_MOVES`. The
        default is :data:`MOVES`, which names the moves of both models. A model skips those that it lacks.
    structure : collection of str, optional
        The shapes of each latent, such as ``["AB", "CD"]``. It fixes the links, so that only the
        parameters are learnt.

    Attributes
    ----------
    prior : Prior or PlacesPrior
        The prior in use.
    runs : int
        The number of independent runs.
    moves : tuple of str
        The names of the moves in use.

    Raises
    ------
    InputError
        If the scenes or an option are invalid.
    """

    def __init__(
        self,
        scenes: object,
        prior: ChunkPrior | None = None,
        *,
        rng: Seed = None,
        budget: float = 20.0,
        runs: int = 4,
        effective_size: float = 400,
        tempering: bool | None = None,
        moves: Collection[str | Move] | None = None,
        structure: Collection[Shapes] | None = None,
    ) -> None:
        self._model = model = build_model(scenes, resolve_prior(scenes, prior))
        self.prior, self.runs = model.prior, validate_int("runs", runs, 2, 32)
        self._target_size = validate_float("effective_size", effective_size, 20, 100_000)
        self._operation_limit = _OPERATIONS_PER_SECOND * validate_positive("budget", budget)
        all_moves, self.moves = _select_moves(model, moves, is_structure_fixed=structure is not None)

        generator = np.random.default_rng(rng)
        self._prediction_seed = int(generator.integers(2**63))
        model.initialize_proposals(generator)
        if structure is None:
            networks = model.find_initial_networks(generator, self._operation_limit / 2)
        else:
            networks = [_build_fixed_network(structure, model)]
        states = model.to_states(networks[-1:] if tempering is False else networks)

        scene_count, distinct_count = model.scenes.scene_count, len(model.scenes.masks)
        is_tempered = tempering is not False and scene_count > 2 and distinct_count <= _MAX_TEMPERED_SCENES
        min_beta = 2 / scene_count if is_tempered else 1.0  # the hottest replica in effect sees two scenes
        delay = model.TEMPERING_DELAY if tempering is None and scene_count > _SMALL_TRAINING_SIZE else 0
        self._replicas = ReplicaExchange(model, all_moves, self.moves, states, self.runs, min_beta, delay)
        self._check_round, self._convergence = max(128, int(self._target_size)), 0.0
        self._is_budget_spent = False
        self._status, self._diagnosis = ConvergenceStatus.SAMPLING, Message("Still sampling.")

    @property
    def converged(self) -> bool:
        """Whether the runs agree, have enough effective draws, and are not ``limited``."""
        return self._convergence >= 1 and not self.limited

    @property
    def limited(self) -> bool:
        """Whether the sampler has reached its limit on network size, which a larger budget cannot fix."""
        return self._replicas.has_reached_size_limit

    @property
    def done(self) -> bool:
        """Whether the runs agree or the budget is spent."""
        return self._convergence >= 1 or self._is_budget_spent

    @property
    def progress(self) -> float:
        """From 0 to 1: the progress towards convergence, or the fraction of the budget spent if larger."""
        budget_fraction = self._replicas.operation_count / self._operation_limit
        return 1.0 if self.done else min(0.99, max(self._convergence, budget_fraction))

    @property
    def ladder(self) -> Floats:
        """The inverse temperature of each replica of a run."""
        return self._replicas.ladder

    @property
    def acceptance(self) -> dict[str, float]:
        """The fraction of each move's proposals that the untempered replicas have accepted."""
        return self._replicas.acceptance_rates

    def advance(self, seconds: float = 0.03) -> None:
        """Sample for one time slice, mostly without the GIL, or until ``done``.

        Parameters
        ----------
        seconds : float, default 0.03
            The approximate wall-clock length of the slice.
        """
        deadline = time.perf_counter() + validate_float("seconds", seconds, 0)
        if self._is_check_due and not self.done:  # never in the first slice, because it imports ArviZ
            self._check_convergence()
        while not (self.done or self._is_check_due):
            self._replicas.advance_runs(self._check_round, min_draw_count=8 * max(self._target_size, 400))
            if time.perf_counter() >= deadline:
                return

    def extend(self, budget: float) -> None:
        """Replace the remaining budget.

        Parameters
        ----------
        budget : float
            The work to allow from now, in seconds of a typical core.
        """
        operation_count = _OPERATIONS_PER_SECOND * validate_positive("budget", budget)
        self._operation_limit, self._is_budget_spent = self._replicas.operation_count + operation_count, False

    def run(self, budget: float | None = None, progress: Progress = True) -> Posterior:
        """Sample until ``done``. After an interrupt, call it again to continue.

        Parameters
        ----------
        budget : float, optional
            A new budget, counted from now, as for :meth:`extend`.
        progress : bool or callable, default True
            Whether to show a progress bar after two seconds, or a function of the fraction done.

        Returns
        -------
        Posterior
            The draws.

        Warns
        -----
        ConvergenceWarning
            If the runs have not converged.
        """
        from tqdm import tqdm

        if budget is not None:
            self.extend(budget)
        bar_format = "Learning {percentage:3.0f}%|{bar}| {elapsed}"
        with tqdm(total=1, delay=2, leave=False, bar_format=bar_format, disable=progress is not True) as bar:
            while not self.done:
                self.advance(0.1)
                bar.update(max(0, self.progress - bar.n))
                if callable(progress):
                    progress(self.progress)
        if not self.converged:
            warnings.warn(self._diagnosis, ConvergenceWarning, stacklevel=2)
        return self.posterior()

    def posterior(self) -> Posterior:
        """Take a snapshot, at any time, without affecting the sampling.

        Returns
        -------
        Posterior
            The draws so far or, before there are any, the current network of each run.
        """
        draws, outcome = self._replicas.collect_draws(), (self.converged, self._diagnosis, self._status)
        return Posterior(self.prior, self._model.scenes, draws, self.runs, self._prediction_seed, *outcome)

    def step(self) -> Step:
        """Make one proposal in the untempered replica of the first run.

        Returns
        -------
        Step
            The move, both networks, the log ratios and the outcome.
        """
        name, old_state, new_state, log_proposal_ratio, is_accepted = self._replicas.make_proposal()
        model, states = self._model, (old_state, new_state)
        old_network, new_network = (compute_median_network(model.to_draws(state), model) for state in states)
        log_prior_ratio = (new_state["log_prior"] - old_state["log_prior"]).item()
        log_likelihood_ratio = (new_state["log_likelihood"] - old_state["log_likelihood"]).item()
        log_ratios = log_prior_ratio, log_likelihood_ratio, log_proposal_ratio
        return Step(name, old_network, new_network, *log_ratios, is_accepted)

    @property
    def _is_check_due(self) -> bool:
        """Whether the runs have reached the next scheduled check or the end of the budget."""
        is_scheduled = self._replicas.round_count == self._check_round and not self._replicas.is_searching
        return is_scheduled or self._replicas.operation_count >= self._operation_limit

    def _check_convergence(self) -> None:
        """Assess the draws, schedule the next check, and update the status."""
        replicas, disagreement = self._replicas, "where the modes are"
        if not replicas.is_searching:
            traces = replicas.collect_draws().compute_traces(self.runs)
            self._convergence, trace_name, (r_hat, size) = assess_convergence(traces, self._target_size)
            disagreement = f"{TRACE_DESCRIPTIONS[trace_name]} (R-hat {r_hat:.2f}, {size:.0f} effective draws)"
            if replicas.round_count == self._check_round:
                self._check_round = int(replicas.round_count * (1.25 if self._convergence > 0.5 else 1.7))
        self._is_budget_spent = replicas.operation_count >= self._operation_limit
        summary = f"Converged: {self.runs} independent runs agree."
        if self.limited:
            limit_text = self._model.SIZE_LIMIT_TEXT
            problem = f"Not converged: the sampler met its limit of {limit_text}, which may bias the result."
            hint = "Lower the prior's complexity, or use fewer shapes."
            self._status, self._diagnosis = ConvergenceStatus.SIZE_LIMIT, Message(problem, hint)
        elif self.converged and replicas.is_tempering_deferred:
            caveat = "They were not tempered, so a distant network could still be better."
            self._status, self._diagnosis = ConvergenceStatus.CONVERGED_UNTEMPERED, Message(summary, caveat)
        elif self.converged:
            self._status, self._diagnosis = ConvergenceStatus.CONVERGED, Message(summary)
        elif self._is_budget_spent:
            problem, hints = f"Not converged: the runs differ on {disagreement}.", list_hints(self.prior)
            self._status, self._diagnosis = ConvergenceStatus.BUDGET_EXHAUSTED, Message(problem, *hints)


def learn(
    scenes: object,
    prior: ChunkPrior | None = None,
    *,
    rng: Seed = None,
    progress: Progress = True,
    **options: Any,
) -> Posterior:
    """Sample the posterior over networks of latent causes, given training scenes.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes: grids, a table of 0 and 1, or a list such as ``["AB", "C"]``.
    prior : Prior or PlacesPrior, optional
        The prior, whose type selects the model. By default, grids get the spatial model, and
        other scenes the presence model.
    rng : int or numpy.random.Generator, optional
        The seed.
    progress : bool or callable, default True
        Whether to show a progress bar after two seconds, or a function of the fraction done.
    **options
        The other options of :class:`Sampler`, such as ``budget`` and ``structure``.

    Returns
    -------
    Posterior
        The draws, with their summaries and predictions.

    Warns
    -----
    ConvergenceWarning
        If the runs have not converged when the budget is spent.

    Examples
    --------
    >>> learn(["AB", "C", "ABC", ""] * 5, rng=0).best
    Network(AB, C)
    """
    return Sampler(scenes, prior, rng=rng, **options).run(progress=progress)


def list_hints(prior: ChunkPrior) -> list[Hint]:
    """List the remedies for runs that have not converged under ``prior``."""
    hints = [Hint("Give a larger budget", "budget")]
    if isinstance(prior, Prior) and prior.max_parents != 1:
        hints.append(Hint("Or limit each shape to one latent", code="Prior(max_parents=1)"))
    return hints


def _select_moves(
    model: ChunkModel, moves: Collection[str | Move] | None, is_structure_fixed: bool
) -> tuple[tuple[Move, ...], tuple[str, ...]]:
    """Return the moves to compile, and the names of those to propose."""
    moves = [moves] if isinstance(moves, str) else moves
    moves = MOVES if moves is None else moves
    custom_moves = tuple(move for move in moves if isinstance(move, Move) and move not in model.MOVES)
    names = [m.name if isinstance(m, Move) else validate_choice("moves", m, MOVES) for m in moves]
    if not (is_structure_fixed or set(names) >= set(SIMPLE_MOVES)):
        raise InputError.from_value("moves", names, f"To reach every network, include all of {SIMPLE_MOVES}.")
    candidates = () if is_structure_fixed else model.applicable_moves + custom_moves
    enabled_moves = *model.PARAMETER_MOVES, *(move for move in candidates if move.name in names)
    return model.MOVES + custom_moves, tuple(dict.fromkeys(move.name for move in enabled_moves))


def _build_fixed_network(structure: Collection[Shapes], model: ChunkModel) -> Draws:
    """Return a network with the links of ``structure``, if the prior and the size limits allow it."""
    if isinstance(structure, str):
        hint = Hint("Give a list of each latent's shapes", "structure", ["AB", "CD"])
        raise InputError.from_value("structure", structure, hint)
    links = np.array([as_scene(chunk, model.scenes.shapes) for chunk in structure], bool)
    if 0 < len(links) < MAX_LATENTS:
        network = model.estimate_network(links)
        scores = model.score_draws(network)[0][0]
        if scores["log_prior"] == -np.inf:
            problem = f"structure gives a shape more latents than max_parents ({model.prior.max_parents})."
            raise InputError(problem, parameter="structure", value=structure)
        if scores["log_likelihood"] > -np.inf:
            return network
    problem, size_hint = f"structure has {len(links)} latents.", f"Give from one to {model.SIZE_LIMIT_TEXT}."
    raise InputError(problem, size_hint, parameter="structure", value=structure)
