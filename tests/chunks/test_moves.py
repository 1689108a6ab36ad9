"""Every move must leave the prior, and a posterior, invariant.

The reference implementations draw networks independently from the target, and each network then takes a few
steps of one move. If the acceptance ratio is correct, no statistic of the networks changes on average.
"""

from functools import cache

import numpy as np
import pytest

from perceptlib import chunks
from perceptlib._numba import compile_kernel, compile_subroutine
from perceptlib.chunks.mcmc.moves import build_move_dispatcher
from perceptlib.chunks.mcmc.random import draw_uniform
from perceptlib.chunks.models.selection import build_model
from perceptlib.chunks.models.shared.bitsets import count_shapes, to_masks, to_rows
from perceptlib.chunks.models.shared.draws import Draws
from perceptlib.chunks.models.shared.records import copy_network, load_draw, store_draw
from perceptlib.chunks.models.shared.scoring import score_proposal
from tests.chunks import reference_presence, reference_spatial
from tests.chunks.example_move import flip_bias

# Small weights of either sign and many links, so that every branch of every move is often accepted.
WEAK_PRIOR = chunks.Prior(
    weight_mean=0.5, weight_scale=2, latent_bias_scale=1.5, shape_bias=-1, complexity=0.65
)
SINGLE_PARENT_PRIOR = chunks.Prior(
    weight_mean=3, weight_scale=1, shape_bias=-2, complexity=0.6, max_parents=1
)
SPATIAL_PRIOR = chunks.PlacesPrior(0.8, 1.0, weight_scale=3, offset_sd=1, shape_bias=-1.5, complexity=0.6)

# For each target: its model, and the number of networks to draw from the prior.
TARGETS = {
    "prior": (build_model(chunks.as_scenes([], "ABC"), WEAK_PRIOR), 60_000),
    "posterior": (build_model(["AB", "AB", "C"], WEAK_PRIOR), 200_000),
    "single parent": (build_model(["AB", "C"], SINGLE_PARENT_PRIOR), 200_000),
    "spatial prior": (build_model(chunks.as_grids(["AB/C."])[:0], SPATIAL_PRIOR), 60_000),
    "spatial posterior": (build_model(["AB/..", "../.C"], SPATIAL_PRIOR), 300_000),
}
TARGET_MOVE_PAIRS = [
    (name, move.name) for name, (model, _) in TARGETS.items() for move in (*model.applicable_moves, flip_bias)
]
GROUP_MASKS = [0b000, 0b001, 0b010, 0b100, 0b011, 0b011, 0b111]
STEP_COUNT = 12
MAX_Z_SCORE = 4.5  # about 1,500 statistics are tested in all


@cache
def build_step_kernel(moves, implementations):
    """Compile a kernel that applies one move to each of many draws."""
    propose = build_move_dispatcher(moves)

    def apply_move(move_index, ratio_error, draws, buffer, network, proposal, context, data):
        """Step each draw. ``ratio_error`` favours the network with the higher ``compute_order_key``."""
        accepted_count = latent_row = link_row = 0 * move_index
        for row in range(len(draws[0])):
            link_row = load_draw(network, draws, row, latent_row, link_row)
            latent_row += network.latent_count
            network.shape_count = proposal.shape_count = 3
            proposal.latent_count, proposal.log_prior, proposal.log_likelihood = 1, 0.0, 0.0
            proposal.link_masks[0], proposal.biases[0] = 0b111, np.nan  # so that every shape is rescored
            score_proposal(proposal, network, context, data, -np.inf)
            for _ in range(STEP_COUNT):
                copy_network(network, proposal)
                threshold = np.log(draw_uniform(context)) - propose(move_index, proposal, context)
                threshold -= ratio_error * np.sign(compute_order_key(proposal) - compute_order_key(network))
                if (
                    threshold < np.inf
                    and score_proposal(network, proposal, context, data, threshold) > threshold
                ):
                    copy_network(proposal, network)
                    accepted_count += 1
            store_draw(network, row, buffer)
        return accepted_count

    dependencies = [score_proposal, *implementations, *(move.propose for move in moves)]
    return compile_kernel(apply_move, dependencies, _nrt=False)


@compile_subroutine
def compute_order_key(network):
    """Return a scalar function of the network that every move can change."""
    order_key = 0.0
    for i in range(network.latent_count):
        order_key += 1 + network.biases[i]
        for j in range(3):
            if network.link_masks[i] >> j & 1:
                order_key += (1 + j) * (4 + network.weights[i, j]) + 3 * (network.link_masks[i] == 1 << j)
                for axis in range(network.offsets.shape[2]):
                    order_key += network.offsets[i, j, axis]
    for j in range(min(3, len(network.shape_biases))):
        order_key += 5 * network.shape_biases[j]
    return round(order_key * 1e6)


def compute_statistics(draws):
    """Return test statistics of shape (draws, statistics)."""
    draw_count, links, sizes = (
        len(draws.networks),
        to_rows(draws.link_masks, 3),
        count_shapes(draws.link_masks),
    )
    draw_indices = np.repeat(np.arange(draw_count), draws.latent_counts)
    w, b, c = draws.weights, draws.latents["bias"], draws.offsets.T
    parent_counts = np.array([np.bincount(draw_indices, column, draw_count) for column in links.T])
    latent_values = sizes == 1, sizes == 2, sizes == 3, links[:, 0] & links[:, 1], b, abs(b), b * sizes
    link_values = w, abs(w), w < -2, *c, *c**2
    return np.column_stack(
        [
            draws.latent_counts,
            draws.latent_counts == 1,
            *parent_counts,
            (parent_counts > 1).sum(axis=0),
            *(np.bincount(draw_indices, values, draw_count) for values in latent_values),
            *(np.bincount(draw_indices.repeat(sizes), values, draw_count) for values in link_values),
            draws.shape_biases,
        ]
    )


@cache
def sample_target(name):
    """Return the named model, independent draws from it, and their statistics."""
    model, draw_count = TARGETS[name]
    prior, rng = model.prior, np.random.default_rng(0)
    if prior == SPATIAL_PRIOR:
        counts, weights, biases, offsets, shape_biases = reference_spatial.draw_prior(
            prior, 3, draw_count, rng
        )
    else:
        scenes = np.repeat(model.scenes.presence, model.scenes.counts, axis=0)
        counts, weights, biases = reference_presence.draw_posterior(prior, scenes, draw_count, rng)
        offsets, shape_biases = np.zeros((*weights.shape, 0)), None
    mask = np.arange(biases.shape[1]) < counts[:, None]
    draws = Draws.from_dense(
        weights[mask] != 0, weights[mask], biases[mask], offsets[mask], shape_biases, counts
    )
    if prior == SPATIAL_PRIOR:  # reject by the library's likelihood, which test_spatial checks
        log_likelihoods = model.compute_log_likelihood(draws)
        draws = draws.select_draws(np.log(rng.random(len(counts))) < log_likelihoods - log_likelihoods.max())
    return model, draws, compute_statistics(draws)


def measure_drift(target_name, move_name, ratio_error=0.0):
    """Return the largest z score of a statistic's mean change, and the number of accepted proposals."""
    model, draws, statistics_before = sample_target(target_name)
    moves, proposal = (*model.MOVES, flip_bias), model.context["proposal"]
    proposal["group_masks"][: len(GROUP_MASKS)], proposal["group_count"] = GROUP_MASKS, len(GROUP_MASKS)
    model.context["chain"]["rng_state"] = 0
    arrays = [np.zeros((4 * len(array) + 1000, *array.shape[1:]), array.dtype) for array in draws]
    row_counts, move_index = np.zeros(3, int), [move.name for move in moves].index(move_name)
    records = *np.zeros(2, model.NETWORK_DTYPE), model.context, model.data
    kernel = build_step_kernel(moves, model.IMPLEMENTATIONS)
    accepted_count = kernel(move_index, ratio_error, tuple(draws), (*arrays, row_counts), *records)
    lengths = row_counts[[0, 1, 2, 2, 0]]
    moved_draws = Draws(*(array[:length] for array, length in zip(arrays, lengths, strict=True)))
    changes = compute_statistics(moved_draws) - statistics_before
    standard_errors = changes.std(axis=0) / np.sqrt(len(changes)) + 1e-9
    return abs(changes.mean(axis=0) / standard_errors).max(), accepted_count


@pytest.mark.parametrize(("target_name", "move_name"), TARGET_MOVE_PAIRS)
def test_move_leaves_target_invariant(target_name, move_name):
    z_score, accepted_count = measure_drift(target_name, move_name)
    assert accepted_count > 200
    assert z_score < MAX_Z_SCORE


@pytest.mark.parametrize(
    ("target_name", "move_name"), [pair for pair in TARGET_MOVE_PAIRS if pair[0].endswith("prior")]
)
def test_doubled_acceptance_ratio_is_detected(target_name, move_name):
    assert measure_drift(target_name, move_name, ratio_error=np.log(2))[0] > MAX_Z_SCORE


def test_sampler_accepts_custom_move():
    sampler = chunks.Sampler(["AB", "AB", "C", "ABC"], rng=0, moves=[*chunks.SIMPLE_MOVES, flip_bias])
    assert sampler.run().latent_count[2] == pytest.approx(0.827, abs=0.05)
    assert 0.2 < sampler.acceptance["flip bias"] < 1


def test_masks_use_the_sign_bit_for_shape_63():
    assert to_masks(np.eye(64)[[0, 63]]).tolist() == [1, -(2**63)]
