"""The compiled loop of replica exchange (parallel tempering), for any model.

A replica at inverse temperature beta targets prior × likelihood^beta × exp(tempered_penalty)^(1 − beta),
where ``tempered_penalty`` is the part of −log prior that the model tempers along with the likelihood.
Each independent run has a ladder of replicas. Rung 0 is the cold replica, whose target is the posterior.
"""

from collections.abc import Callable, Sequence
from math import exp, inf, log

import numpy as np
from numpy.typing import NDArray

from perceptlib._numba import compile_kernel, compile_subroutine
from perceptlib.chunks.mcmc.moves import Move, build_move_dispatcher
from perceptlib.chunks.mcmc.random import Record, draw_index, draw_uniform

MAX_MOVES, MAX_RUNGS, MOVE_TABLE_SIZE = 64, 24, 1024
HOT_SWEEP_LENGTH, COLD_SWEEP_LENGTH = 12, 96  # proposals of one replica between exchanges

#: The fields that a model's state record must have.
STATE_FIELDS = [("log_prior", "f8"), ("log_likelihood", "f8"), ("tempered_penalty", "f8")]

#: The fields of ``context.chain``, which the sampler shares with the model's functions.
CHAIN_FIELDS = [
    ("beta", "f8"),  # the inverse temperature of the replica being updated
    ("max_log_likelihood", "f8"),  # an upper bound, for early rejection
    ("rng_state", "u8"),
    ("operation_count", "i8"),  # one operation takes about a nanosecond
    ("exceeds_size_limit", "i8"),  # whether the last proposal was too large to score
]

#: The loop's position and statistics, which let it stop after any proposal and resume.
SCHEDULE_DTYPE = np.dtype(
    [
        *((name, "i8") for name in ("round_index", "run_index", "rung_index", "step_index", "thinning")),
        ("size_limit_round", "i8"),  # the last round in which a cold replica exceeded a size limit
        ("log_proposal_ratio", "f8"),  # of the last proposal
        ("ladder", "f8", MAX_RUNGS),
        ("rejection_sums", "f8", MAX_RUNGS),  # summed probabilities of rejecting a swap with the next rung
        ("proposal_counts", "i8", MAX_MOVES),  # of each move, in cold replicas
        ("acceptance_counts", "i8", MAX_MOVES),
        ("move_tables", "i1", (2, MOVE_TABLE_SIZE)),  # hot, cold: move indices, repeated by weight
    ]
)


def build_kernel(
    moves: Sequence[Move],
    copy_state: Callable[..., None],
    score_proposal: Callable[..., float],
    store_draw: Callable[..., bool],
    dependencies: Sequence[Callable[..., object]],
) -> Callable[..., None]:
    """Compile the replica-exchange loop for a model that is given as compiled functions.

    Parameters
    ----------
    moves : sequence of Move
        The proposals, in the order of the indices in the schedule's move tables.
    copy_state : callable
        ``copy_state(source, target)`` copies one state record into another.
    score_proposal : callable
        ``score_proposal(current, proposal, context, data, threshold)`` returns the log ratio of the
        replica's target density, or −inf as soon as that cannot exceed ``threshold``.
    store_draw : callable
        ``store_draw(state, round_index, buffer)`` appends a draw, and returns whether another would fit.
    dependencies : sequence of callable
        The compiled functions that these call by dispatch. They are part of the cache key.

    Returns
    -------
    callable
        The kernel ``advance_replicas``.
    """
    propose = build_move_dispatcher(moves)

    def advance_replicas(
        states: NDArray[np.void],
        proposal: Record,
        context: Record,
        data: object,
        schedule: Record,
        buffer: object,
        round_limit: int,
        operation_limit: int,
    ) -> None:
        """Update ``states``, of shape (runs, rungs), until either limit is reached or ``buffer`` is full.

        In one round, each replica makes a sweep of proposals. Then the even or the odd pairs of
        neighbouring rungs attempt a swap (Syed, Bouchard-Côté, Deligiannidis & Doucet 2022).
        """
        (run_count, rung_count), chain, has_capacity = states.shape, context.chain, True
        while schedule.round_index < round_limit and has_capacity:
            state, is_cold = states[schedule.run_index, schedule.rung_index], int(schedule.rung_index == 0)
            chain.beta = schedule.ladder[schedule.rung_index]
            while schedule.step_index < (COLD_SWEEP_LENGTH if is_cold else HOT_SWEEP_LENGTH):
                if chain.operation_count >= operation_limit:
                    return
                schedule.step_index += 1
                chain.operation_count, chain.exceeds_size_limit = chain.operation_count + 60, 0
                move_index = schedule.move_tables[is_cold, draw_index(context, len(schedule.move_tables[0]))]
                copy_state(state, proposal)
                schedule.log_proposal_ratio = propose(move_index, proposal, context)
                threshold = log(draw_uniform(context)) - schedule.log_proposal_ratio
                if threshold < inf and score_proposal(state, proposal, context, data, threshold) > threshold:
                    copy_state(proposal, state)
                    schedule.acceptance_counts[move_index] += is_cold
                schedule.proposal_counts[move_index] += is_cold
                if is_cold and chain.exceeds_size_limit:
                    schedule.size_limit_round = schedule.round_index
            schedule.step_index, schedule.rung_index = 0, (schedule.rung_index + 1) % rung_count
            if schedule.rung_index > 0:
                continue

            # Every replica of this run has finished its sweep.
            for rung in range(schedule.round_index % 2, rung_count - 1, 2):
                cold_state, hot_state = states[schedule.run_index, rung], states[schedule.run_index, rung + 1]
                beta_gap = schedule.ladder[rung] - schedule.ladder[rung + 1]
                swap_probability = exp(
                    min(0.0, beta_gap * (_get_energy(cold_state) - _get_energy(hot_state)))
                )
                schedule.rejection_sums[rung] += 1 - swap_probability
                if beta_gap > 0 and draw_uniform(context) < swap_probability:
                    copy_state(cold_state, proposal)
                    copy_state(hot_state, cold_state)
                    copy_state(proposal, hot_state)

            if schedule.round_index % schedule.thinning == 0:
                has_capacity = store_draw(states[schedule.run_index, 0], schedule.round_index, buffer)
            schedule.run_index = (schedule.run_index + 1) % run_count
            schedule.round_index += schedule.run_index == 0

    callees = [copy_state, score_proposal, store_draw, *dependencies, *(move.propose for move in moves)]
    return compile_kernel(advance_replicas, callees, _nrt=False)


@compile_subroutine
def _get_energy(state: Record) -> float:
    """Return the part of the negative log density that the inverse temperature multiplies."""
    return state.tempered_penalty - state.log_likelihood
