"""A slow, direct implementation of the presence model. It shares no code with the library."""

from collections import Counter
from itertools import combinations, product
from math import comb, log

import numpy as np
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import laplace

MAX_LATENTS = 10  # prior draws are padded to this size


def compute_log_probabilities(weights, biases, shape_bias, scenes):
    """Return log P(scene | network) for each scene, by summing over every state of the latents.

    ``weights``, of shape (..., K, J), and ``biases``, of shape (..., K), may hold many networks.
    """
    x = np.array(list(product((0, 1), repeat=biases.shape[-1])), float)
    y = np.asarray(scenes, float)
    log_p_x = log_expit(biases) @ x.T + log_expit(-biases) @ (1 - x.T)
    activation = shape_bias + x @ weights
    log_joint = log_p_x[..., None] + log_expit(activation) @ y.T + log_expit(-activation) @ (1 - y.T)
    return logsumexp(log_joint, axis=-2)


def compute_log_structure_prior(latent_count, link_count, shape_count, prior):
    """Return log P(one labelled structure), up to a constant."""
    slot_count, complexity = latent_count * shape_count, prior.complexity
    log_normalizer = log(sum(complexity**n for n in range(slot_count + 1)))
    return (latent_count + link_count) * log(complexity) - log_normalizer - log(comb(slot_count, link_count))


def compute_log_prior(weights, biases, prior):
    """Return the log prior density of one network."""
    return (
        compute_log_structure_prior(len(biases), np.count_nonzero(weights), weights.shape[1], prior)
        + laplace(prior.weight_mean, prior.weight_scale).logpdf(weights[weights != 0]).sum()
        + laplace(0, prior.latent_bias_scale).logpdf(biases).sum()
    )


def draw_structures(prior, shape_count, draw_count, rng):
    """Draw independent structures from the prior; return the latent counts and the padded links."""
    complexity = prior.complexity
    latent_counts = rng.geometric(1 - complexity, draw_count) - 1
    latent_counts = latent_counts[latent_counts <= MAX_LATENTS]
    quantiles = rng.random(len(latent_counts)) * (1 - complexity ** (latent_counts * shape_count + 1))
    link_counts = np.floor(np.log1p(-quantiles) / log(complexity))
    slot_mask = np.repeat(np.arange(MAX_LATENTS) < latent_counts[:, None], shape_count, axis=1)
    ranks = np.where(slot_mask, rng.random(slot_mask.shape), 2).argsort(axis=1).argsort(axis=1)
    return latent_counts, (ranks < link_counts[:, None]).reshape(-1, MAX_LATENTS, shape_count)


def draw_prior(prior, shape_count, draw_count, rng):
    """Draw independent networks from the prior; return the latent counts, and padded weights and biases."""
    latent_counts, links = draw_structures(prior, shape_count, draw_count, rng)
    latent_mask = np.arange(MAX_LATENTS) < latent_counts[:, None]
    weights = links * rng.laplace(prior.weight_mean, prior.weight_scale, links.shape)
    biases = latent_mask * rng.laplace(0, prior.latent_bias_scale, latent_mask.shape)
    allowed_mask = links.sum(axis=1).max(axis=1) <= (prior.max_parents or MAX_LATENTS)
    return latent_counts[allowed_mask], weights[allowed_mask], biases[allowed_mask]


def draw_posterior(prior, scenes, draw_count, rng):
    """Draw independent networks from the posterior, by rejection sampling from the prior."""
    latent_counts, weights, biases = draw_prior(prior, scenes.shape[1], draw_count, rng)
    log_likelihoods = np.zeros(len(latent_counts))
    for k in np.unique(latent_counts):
        mask = latent_counts == k
        log_p = compute_log_probabilities(weights[mask, :k], biases[mask, :k], prior.shape_bias, scenes)
        log_likelihoods[mask] = log_p.sum(axis=1)
    accepted_mask = np.log(rng.random(len(latent_counts))) < log_likelihoods - log_likelihoods.max()
    return latent_counts[accepted_mask], weights[accepted_mask], biases[accepted_mask]


def enumerate_posterior(prior, scenes, tests, rng, max_latents=4, max_links=5, draw_count=20_000):
    """Return P(K) and each log P(test | scenes), by enumerating structures and sampling their parameters."""
    shape_count, all_scenes = scenes.shape[1], np.vstack([scenes, tests])
    evidence, predictions = np.zeros(max_latents + 1), np.zeros(len(tests))
    for k in range(max_latents + 1):
        labeling_counts = Counter(  # all labellings of a structure have the same evidence
            tuple(sorted(map(tuple, np.isin(range(k * shape_count), slots).reshape(k, shape_count))))
            for link_count in range(min(max_links, k * shape_count) + 1)
            for slots in combinations(range(k * shape_count), link_count)
        )
        for rows, labeling_count in labeling_counts.items():
            links = np.array(rows, bool).reshape(k, shape_count)
            # Only small structures that link every shape have much mass.
            sample_size = draw_count if links.any(axis=0).all() and k + links.sum() <= 6 else draw_count // 50
            weights = links * rng.laplace(
                prior.weight_mean, prior.weight_scale, (sample_size, k, shape_count)
            )
            biases = rng.laplace(0, prior.latent_bias_scale, (sample_size, k))
            log_p = compute_log_probabilities(weights, biases, prior.shape_bias, all_scenes)
            log_prior = compute_log_structure_prior(k, links.sum(), shape_count, prior)
            mass = labeling_count * np.exp(log_prior + log_p[:, : len(scenes)].sum(axis=1))
            evidence[k] += mass.mean()
            predictions += mass @ np.exp(log_p[:, len(scenes) :]) / sample_size
    return evidence / evidence.sum(), np.log(predictions / evidence.sum())


def predict_single_chunk(prior, present_count, absent_count, tests):
    """Return log P(test) for one latent linked to two shapes, by quadrature over its three parameters.

    Training had ``present_count`` scenes with both shapes, and ``absent_count`` with neither.
    """
    w, b = np.arange(-10, prior.weight_mean + 30, 0.25), np.arange(-4, 4, 0.1)
    w1, w2, b = np.meshgrid(w, w, b, indexing="ij", sparse=True)

    def compute_probability(y1, y2):
        s1, s2 = 2 * y1 - 1, 2 * y2 - 1
        p_if_active = expit(s1 * (prior.shape_bias + w1)) * expit(s2 * (prior.shape_bias + w2))
        return expit(b) * p_if_active + expit(-b) * expit(s1 * prior.shape_bias) * expit(
            s2 * prior.shape_bias
        )

    distance = (abs(w1 - prior.weight_mean) + abs(w2 - prior.weight_mean)) / prior.weight_scale
    log_mass = present_count * np.log(compute_probability(1, 1)) + absent_count * np.log(
        compute_probability(0, 0)
    )
    log_mass = log_mass - distance - abs(b) / prior.latent_bias_scale
    mass = np.exp(log_mass - log_mass.max())
    return [np.log((mass * compute_probability(*test)).sum() / mass.sum()) for test in tests]
