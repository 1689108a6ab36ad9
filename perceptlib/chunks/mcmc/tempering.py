"""Control of the replica-exchange kernel: the initial mode search, adaptation, thinning and warm-up."""

from collections.abc import Callable, Collection, Sequence
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from perceptlib.chunks.mcmc.kernel import MAX_RUNGS, MOVE_TABLE_SIZE, SCHEDULE_DTYPE
from perceptlib.chunks.mcmc.moves import Move
from perceptlib.chunks.mcmc.random import Record

States = NDArray[np.void]

_WARMUP_FRACTION = 0.25  # of the rounds, whose draws are discarded
_INITIAL_RUNGS = 4
_ROUNDS_PER_RESTART = 48
_SEARCH_BUDGET = 5e8  # operations
_LONG_RUN_ROUNDS = 2048  # easy problems converge sooner; from here on the ladder may grow
_INACTIVE_MOVE_FACTOR = 0.15  # scales the weight of a move that the cold replicas do not accept
_OPERATIONS_PER_CALL = 4_000_000


class DrawSet(Protocol):
    """A collection of draws, in a model's own layout."""

    @property
    def rounds(self) -> NDArray[np.int64]:
        """The round in which each draw was stored."""

    def select_draws(self, mask: NDArray[np.bool_]) -> Self:
        """Return the draws at which ``mask`` is true."""

    @classmethod
    def concatenate_batches(cls, batches: Sequence[Self]) -> Self:
        """Join ``batches`` in order."""


DrawsT = TypeVar("DrawsT", bound=DrawSet, covariant=True)


class Target(Protocol[DrawsT]):
    """What the sampler requires of a model and its data.

    Attributes
    ----------
    context : record
        Passed to every compiled function. Its field ``chain`` has ``kernel.CHAIN_FIELDS``.
    """

    context: Record

    def load_kernel(self, moves: tuple[Move, ...]) -> Callable[[States, Record, Record, int, int], None]:
        """Return the kernel of ``kernel.build_kernel``, bound to the context, data and draw buffer."""

    def flush_draws(self) -> DrawsT:
        """Return the draws that the kernel has stored, and empty its buffer."""

    def to_draws(self, states: States) -> DrawsT:
        """Convert state records to draws."""

    def estimate_log_mass(self, states: States) -> NDArray[np.float64]:
        """Estimate the log posterior mass of the mode that contains each state."""

    def should_search(self, states: States) -> bool:
        """Return whether a far better mode than those of ``states`` may exist."""


class ReplicaExchange(Generic[DrawsT]):
    """Independent runs of replica exchange that share one ladder of inverse temperatures.

    Sampling has two phases. The search restarts each run's spare replicas and keeps the best mode. Then
    the replicas are tempered, and the ladder, move weights and thinning adapt at each doubling of the
    number of rounds.

    Parameters
    ----------
    target : Target
        The model and its data.
    moves : tuple of Move
        The moves to compile.
    enabled_names : collection of str
        The names of the moves to propose.
    initial_states : ndarray
        Cold replicas start at the first state, and the search restarts from the last.
    run_count : int
        The number of independent runs.
    min_beta : float
        The inverse temperature of the hottest replica. At 1 there is no search and no tempering.
    tempering_delay : int
        The number of untempered rounds between the search and tempering: 0 or a power of two from 16.
    """

    def __init__(
        self,
        target: Target[DrawsT],
        moves: tuple[Move, ...],
        enabled_names: Collection[str],
        initial_states: States,
        run_count: int,
        min_beta: float,
        tempering_delay: int,
    ) -> None:
        self._target, self._moves, self._run_kernel = target, moves, target.load_kernel(moves)
        self._min_beta, self._tempering_delay = min_beta, tempering_delay
        self._restart_state, self._proposal = initial_states[-1], np.zeros(1, initial_states.dtype)
        self._move_weights = np.array([move.weight * (move.name in enabled_names) for move in moves])
        self._schedule = np.zeros(1, SCHEDULE_DTYPE)[0]
        self._schedule["move_tables"], self._schedule["thinning"] = _build_move_table(self._move_weights), 1
        self.is_searching = min_beta < 1
        rung_count = _INITIAL_RUNGS if self.is_searching else 1
        self._states = np.zeros((run_count, rung_count), initial_states.dtype)
        self._states[:, 0], self._states[:, 1:] = initial_states[0], self._restart_state
        self._start_phase(np.ones(rung_count))

    @property
    def round_count(self) -> int:
        """The number of complete rounds in the current phase."""
        return int(self._schedule["round_index"])

    @property
    def operation_count(self) -> int:
        """The operations spent so far, each of about a nanosecond."""
        return int(self._target.context["chain"]["operation_count"])

    @property
    def ladder(self) -> NDArray[np.float64]:
        """The inverse temperature of each rung."""
        return self._schedule["ladder"][: self._states.shape[1]].copy()

    @property
    def is_tempering_deferred(self) -> bool:
        """Whether tempering is enabled but has not started."""
        return self._min_beta < 1 and len(self.ladder) == 1

    @property
    def acceptance_rates(self) -> dict[str, float]:
        """The fraction of each move's proposals that the cold replicas have accepted."""
        acceptances, proposals = self._schedule["acceptance_counts"], self._schedule["proposal_counts"]
        return {self._moves[i].name: float(acceptances[i] / proposals[i]) for i in np.flatnonzero(proposals)}

    @property
    def has_reached_size_limit(self) -> bool:
        """Whether a size limit has rejected a cold replica's proposal since the warm-up."""
        return bool(self._schedule["size_limit_round"] >= int(_WARMUP_FRACTION * self.round_count))

    def collect_draws(self) -> DrawsT:
        """Return the thinned draws of complete rounds after the warm-up; before any, the current states."""
        if self.round_count == 0:
            return self._target.to_draws(self._states[:, 0])
        draws = self._draw_batches[0].concatenate_batches(self._draw_batches)
        after_warmup_mask = draws.rounds >= int(_WARMUP_FRACTION * self.round_count)
        draws = draws.select_draws(after_warmup_mask & (draws.rounds % self._schedule["thinning"] == 0))
        self._draw_batches: list[DrawsT] = [draws]
        return draws.select_draws(draws.rounds < self.round_count)

    def make_proposal(self) -> tuple[str, States, States, float, bool]:
        """Make one applicable proposal in the first run's cold replica, without early rejection.

        Returns
        -------
        tuple
            The move's name, the current state and the proposed state (each an array of one record),
            the log proposal ratio, and whether the proposal was accepted.
        """
        chain, schedule = self._target.context["chain"], np.zeros(1, SCHEDULE_DTYPE)[0]
        schedule["move_tables"], schedule["ladder"] = self._schedule["move_tables"][0], 1
        old_state, log_ratio = self._states[0, :1].copy(), -np.inf
        saved_bound, chain["max_log_likelihood"] = chain["max_log_likelihood"], np.inf
        while log_ratio == -np.inf:
            schedule["step_index"] = schedule["proposal_counts"] = 0
            self._run_kernel(self._states, self._proposal[0], schedule, 1, self.operation_count + 1)
            log_ratio = float(schedule["log_proposal_ratio"])
        chain["max_log_likelihood"] = saved_bound
        move = self._moves[schedule["proposal_counts"].argmax()]
        return move.name, old_state, self._proposal, log_ratio, bool(schedule["acceptance_counts"].any())

    def advance_runs(self, round_limit: int, min_draw_count: float) -> None:
        """Sample for a few milliseconds, up to ``round_limit``; thin to no fewer than ``min_draw_count``."""
        interval = _ROUNDS_PER_RESTART if self.is_searching else max(16, self._last_adaptation_round)
        adaptation_round = self._last_adaptation_round + interval
        round_limit = adaptation_round if self.is_searching else min(adaptation_round, round_limit)
        operation_limit = self.operation_count + _OPERATIONS_PER_CALL
        self._run_kernel(self._states, self._proposal[0], self._schedule, round_limit, operation_limit)
        self._draw_batches.append(self._target.flush_draws())
        if self.round_count == adaptation_round and self.is_searching:
            self._restart_search()
        elif self.round_count == adaptation_round:
            self._adapt_schedule(min_draw_count)

    def _restart_search(self) -> None:
        """Make each run's best replica its cold one; then restart the others, or end the search.

        Some modes are reached easily from the initial state and almost never from another mode.
        """
        states, target = self._states, self._target
        for run_index, best_index in enumerate(target.estimate_log_mass(states).argmax(axis=1)):
            states[run_index, 0] = states[run_index, best_index]
        self.is_searching = self.operation_count < _SEARCH_BUDGET and target.should_search(states[:, 0])
        if self.is_searching:
            self._last_adaptation_round, states[:, 1:] = self.round_count, self._restart_state
        else:
            self._start_phase(np.geomspace(1, self._min_beta, 1 if self._tempering_delay else _INITIAL_RUNGS))

    def _start_phase(self, ladder: NDArray[np.float64]) -> None:
        """Discard all draws, and count rounds from 0 with ``ladder``."""
        self._schedule["round_index"], self._schedule["size_limit_round"] = 0, -1
        self._last_adaptation_round, self._draw_batches = 0, []
        self._last_acceptance_counts = self._schedule["acceptance_counts"].copy()
        self._set_ladder(ladder)

    def _adapt_schedule(self, min_draw_count: float) -> None:
        """Thin the draws, reweight the moves, and space the rungs for equal rejection rates."""
        schedule, run_count, rung_count = self._schedule, *self._states.shape
        attempt_count = run_count * (self.round_count - self._last_adaptation_round) / 2  # swaps per pair
        self._last_adaptation_round, is_long_run = self.round_count, self.round_count >= _LONG_RUN_ROUNDS
        if self.round_count / schedule["thinning"] * run_count > min_draw_count:
            schedule["thinning"] *= 2

        inactive_mask = (schedule["acceptance_counts"] == self._last_acceptance_counts)[: len(self._moves)]
        factors = np.where(inactive_mask, 1 if is_long_run else _INACTIVE_MOVE_FACTOR, 1)
        schedule["move_tables"][1] = _build_move_table(self._move_weights * factors)
        self._last_acceptance_counts = schedule["acceptance_counts"].copy()

        if self.round_count == self._tempering_delay and self._min_beta < 1:
            self._set_ladder(np.geomspace(1, self._min_beta, _INITIAL_RUNGS))
        elif rung_count > 1:
            # The cumulative rejection rate is the communication barrier of Syed et al. (2022).
            rejection_rates = schedule["rejection_sums"][: rung_count - 1] / attempt_count + 0.01
            barrier = np.append(0, rejection_rates.cumsum())
            if is_long_run:  # add rungs until about half of all swaps are accepted
                rung_count = min(max(round(1 + barrier[-1] / 0.5), rung_count), 2 * rung_count, MAX_RUNGS)
            log_ladder = np.interp(np.linspace(0, barrier[-1], rung_count), barrier, np.log(self.ladder))
            self._set_ladder(np.exp(log_ladder))

    def _set_ladder(self, ladder: NDArray[np.float64]) -> None:
        """Set the inverse temperatures, copying or removing replicas if their number changes."""
        old_count, new_count = self._states.shape[1], len(ladder)
        if new_count != old_count:
            self._states = self._states.take(np.arange(new_count) * old_count // new_count, axis=1)
        self._schedule["ladder"][:new_count], self._schedule["rejection_sums"] = ladder, 0


def _build_move_table(weights: NDArray[np.float64]) -> NDArray[np.intp]:
    """Repeat each move's index in proportion to its weight, and at least once if that is positive."""
    counts = np.ceil(weights / weights.sum() * (MOVE_TABLE_SIZE - len(weights))).astype(int)
    counts[counts.argmax()] += MOVE_TABLE_SIZE - counts.sum()
    return np.repeat(np.arange(len(counts)), counts)
