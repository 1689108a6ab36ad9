"""The benchmark baseline: a direct NumPy implementation of the presence model's sampler.

It has the four simple moves and replica exchange, and sums over all 2^K states for every scene at each step.
"""

from functools import cache
from itertools import product
from math import comb, log

import numpy as np

from perceptlib import chunks
from perceptlib.chunks.models.presence.model import PresenceModel

CUMULATIVE_WEIGHTS = np.cumsum(
    [move.weight for move in PresenceModel.MOVES if move.name in chunks.SIMPLE_MOVES]
)


@cache
def list_states(latent_count):
    """Return all binary states of ``latent_count`` latents."""
    return np.array(list(product((0.0, 1.0), repeat=latent_count)))


def compute_log_likelihood(weights, biases, scenes, prior):
    """Return log P(scenes | network), by summing over all states."""
    states = list_states(len(biases))
    activation = prior.shape_bias + states @ weights
    log_joint = scenes @ activation.T - np.logaddexp(0, activation).sum(axis=1)
    log_joint += states @ biases - np.logaddexp(0, biases).sum()
    maxima = log_joint.max(axis=1)
    return (maxima + np.log(np.exp(log_joint - maxima[:, None]).sum(axis=1))).sum()


def compute_log_laplace(values, mean, scale):
    """Return the summed Laplace log density of ``values``."""
    return np.sum(-np.abs(values - mean) / scale - log(2 * scale))


def compute_log_prior(weights, biases, prior):
    """Return the log prior density of a network."""
    link_mask, complexity = weights != 0, prior.complexity
    if prior.max_parents and link_mask.sum(axis=0).max() > prior.max_parents:
        return -np.inf
    link_count = int(link_mask.sum())
    log_structure_prior = (len(biases) + link_count) * log(complexity) - log(
        (1 - complexity ** (weights.size + 1)) * comb(weights.size, link_count)
    )
    return (
        log_structure_prior
        + compute_log_laplace(weights[link_mask], prior.weight_mean, prior.weight_scale)
        + compute_log_laplace(biases, 0, prior.latent_bias_scale)
    )


def propose_network(weights, biases, prior, scene_count, rng):
    """Return new weights and biases, and the log proposal ratio."""
    weights, biases, log_ratio = weights.copy(), biases.copy(), 0.0
    move_index = np.searchsorted(CUMULATIVE_WEIGHTS, rng.random() * CUMULATIVE_WEIGHTS[-1])
    if move_index == 3 and rng.random() < 0.5:
        bias = rng.laplace(0, prior.latent_bias_scale)
        weights, biases = np.vstack([weights, np.zeros(weights.shape[1])]), np.append(biases, bias)
        return weights, biases, -compute_log_laplace(bias, 0, prior.latent_bias_scale)
    if not len(biases):
        return weights, biases, -np.inf
    latent_index = rng.integers(len(biases))
    if move_index == 0 and weights[latent_index].any():
        link_indices = np.flatnonzero(weights[latent_index])
        weights[latent_index, link_indices[rng.integers(len(link_indices))]] += rng.normal(
            0, 2 * prior.weight_scale
        )
    elif move_index == 1:
        biases[latent_index] += rng.normal(0, 5 / np.sqrt(4 + scene_count))
    elif move_index == 2:
        shape_index = rng.integers(weights.shape[1])
        old_weight, new_weight = (
            weights[latent_index, shape_index],
            rng.laplace(prior.weight_mean, prior.weight_scale),
        )
        weights[latent_index, shape_index] = 0 if old_weight else new_weight
        log_ratio = (1 if old_weight else -1) * compute_log_laplace(
            old_weight or new_weight, prior.weight_mean, prior.weight_scale
        )
    elif move_index == 3 and not weights[latent_index].any():
        log_ratio = compute_log_laplace(biases[latent_index], 0, prior.latent_bias_scale)
        weights, biases = np.delete(weights, latent_index, axis=0), np.delete(biases, latent_index)
    else:
        log_ratio = -np.inf
    return weights, biases, log_ratio


def sample_trace(scenes, prior, initial_network, ladder, round_count, rng, sweep_length=12):
    """Return the cold replica's log-likelihood after each round. Replicas start at ``initial_network``."""
    scenes = np.asarray(scenes, float)
    network = initial_network.weights, initial_network.biases
    replicas = [
        (network, compute_log_prior(*network, prior), compute_log_likelihood(*network, scenes, prior))
    ] * len(ladder)
    trace = []
    for round_index in range(round_count):
        for replica_index, beta in enumerate(ladder):
            for _ in range(sweep_length):
                network, old_log_prior, old_log_likelihood = replicas[replica_index]
                *network, log_ratio = propose_network(*network, prior, beta * len(scenes), rng)
                if log_ratio == -np.inf or (new_log_prior := compute_log_prior(*network, prior)) == -np.inf:
                    continue
                new_log_likelihood = compute_log_likelihood(*network, scenes, prior)
                if log(rng.random()) < log_ratio + new_log_prior - old_log_prior + beta * (
                    new_log_likelihood - old_log_likelihood
                ):
                    replicas[replica_index] = network, new_log_prior, new_log_likelihood
        for replica_index in range(round_index % 2, len(ladder) - 1, 2):
            cold_replica, hot_replica = replicas[replica_index : replica_index + 2]
            if log(rng.random()) < (ladder[replica_index] - ladder[replica_index + 1]) * (
                hot_replica[2] - cold_replica[2]
            ):
                replicas[replica_index : replica_index + 2] = hot_replica, cold_replica
        trace.append(replicas[0][2])
    return np.array(trace)
