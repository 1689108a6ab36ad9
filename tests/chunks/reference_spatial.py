"""A slow, direct implementation of the spatial model. It shares no code with the library."""

from itertools import combinations, product

import numpy as np
from scipy.special import expit
from scipy.stats import expon, laplace, norm

from tests.chunks.reference_presence import compute_log_structure_prior, draw_structures


def compute_probabilities(weights, biases, offsets, shape_biases, prior, scene, node_count=400):
    """Return P(scene | network) for ``weights`` of shape (networks, K, J).

    ``scene`` has shape (J, 2), with NaN for an absent shape. The states of the latents are enumerated, and
    each chunk's position is integrated by quadrature.
    """
    u = np.linspace(-1, 1, node_count) * prior.spread * (7 if node_count > 50 else 4)
    mass = norm.pdf(u, 0, prior.spread) * (u[1] - u[0])
    present_mask, v = ~np.isnan(scene[:, 0]), np.nan_to_num(scene)
    unowned_density = np.exp(-0.5 * (v / prior.spread) ** 2) / (prior.spread * np.sqrt(2 * np.pi))
    center, total_sd = offsets[..., None] + u, np.hypot(prior.spread, prior.jitter)
    # The product of the two normal densities, divided by its integral.
    owned_density = np.exp(
        0.5 * (center / total_sd) ** 2 - 0.5 * ((v[..., None] - center) / prior.jitter) ** 2
    )
    owned_density *= unowned_density[..., None] * total_sd / prior.jitter
    probabilities = 0
    for x in map(np.array, product((0, 1), repeat=biases.shape[1])):
        active_weights = np.concatenate([np.zeros((len(weights), 1, len(v))), weights * x[:, None]], axis=1)
        owners, owner_weights = active_weights.argmax(axis=1) - 1, active_weights.max(axis=1)
        p = expit((2 * x - 1) * biases).prod(axis=1)
        p *= expit((2 * present_mask - 1) * (shape_biases + owner_weights)).prod(axis=1)
        p *= np.where(present_mask & (owners < 0), unowned_density.prod(axis=1), 1).prod(axis=1)
        for i in np.flatnonzero(x):
            owned_mask = (present_mask & (owners == i))[..., None, None]
            p *= (np.where(owned_mask, owned_density[:, i], 1).prod(axis=1) @ mass / mass.sum()).prod(axis=1)
        probabilities += p
    return probabilities


def compute_log_prior(weights, biases, offsets, shape_biases, prior):
    """Return the log prior density of one network."""
    links = weights != 0
    return (
        compute_log_structure_prior(len(biases), links.sum(), len(shape_biases), prior)
        + expon(0, prior.weight_scale).logpdf(weights[links]).sum()
        + norm(0, prior.offset_sd).logpdf(offsets[links]).sum()
        + laplace(0, prior.latent_bias_scale).logpdf(biases).sum()
        + laplace(prior.shape_bias, prior.shape_bias_scale).logpdf(shape_biases).sum()
    )


def draw_parameters(prior, links, rng):
    """Draw weights, biases, offsets and shape biases for ``links`` of shape (networks, K, J)."""
    return (
        links * rng.exponential(prior.weight_scale, links.shape),
        rng.laplace(0, prior.latent_bias_scale, links.shape[:2]),
        rng.normal(0, prior.offset_sd, (*links.shape, 2)),
        rng.laplace(prior.shape_bias, prior.shape_bias_scale, links.shape[::2]),
    )


def draw_prior(prior, shape_count, draw_count, rng):
    """Draw independent networks from the prior; return the latent counts and the padded parameters."""
    latent_counts, links = draw_structures(prior, shape_count, draw_count, rng)
    return latent_counts, *draw_parameters(prior, links, rng)


def enumerate_posterior(prior, scenes, tests, rng, max_latents=3, draw_count=6000):
    """Return P(K, L) and each log P(test | scenes), by enumerating structures and sampling parameters."""
    shape_count = scenes.shape[1]
    evidence, predictions = np.zeros((max_latents + 1, max_latents * shape_count + 1)), np.zeros(len(tests))
    for k, link_count in np.ndindex(evidence.shape):
        for slots in combinations(range(k * shape_count), link_count):
            sample_size = draw_count if k < max_latents else draw_count // 30  # the largest have little mass
            links = np.isin(range(k * shape_count), slots).reshape(k, shape_count)
            networks = draw_parameters(prior, np.broadcast_to(links, (sample_size, k, shape_count)), rng)
            p = np.array([compute_probabilities(*networks, prior, scene, 17) for scene in (*scenes, *tests)])
            log_prior = compute_log_structure_prior(k, link_count, shape_count, prior)
            mass = np.exp(log_prior) * p[: len(scenes)].prod(axis=0)
            evidence[k, link_count] += mass.mean()
            predictions += p[len(scenes) :] @ mass / sample_size
    return evidence / evidence.sum(), np.log(predictions / evidence.sum())
