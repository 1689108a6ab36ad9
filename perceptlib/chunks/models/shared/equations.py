"""The prior over structures that both models share, and the two densities that each model supplies."""

from math import exp, log, log1p

from perceptlib._numba import compile_subroutine, dispatch_on_dtype
from perceptlib.chunks.mcmc.random import Record


@dispatch_on_dtype
def compute_log_prior(network: Record, context: Record) -> None:
    """Return log p(network). Each model registers an implementation for its network dtype."""


@dispatch_on_dtype
def compute_component_log_likelihood(network: Record, context: Record, data: object, shape_mask: int) -> None:
    """Return the log-likelihood of the shapes in ``shape_mask``, which form one connected component."""


@compile_subroutine
def compute_log_structure_prior(network: Record, context: Record) -> float:
    """Return log P(K) + log P(L | K) + log P(links | K, L) + log p(latent biases), up to a constant.

    Each of the K latents and each of the L links costs a factor of ``complexity``, all placements of the
    links are equally probable, and the biases have a Laplace prior.
    """
    prior, latent_count, link_count = context.prior, network.latent_count, network.link_count
    bias_distance = 0.0
    for i in range(latent_count):
        bias_distance += abs(network.biases[i])
    slot_count, log_factorials = latent_count * context.scenes.shape_count, prior.log_factorials
    return (
        (latent_count + link_count) * prior.log_complexity
        - prior.log_link_normalizers[latent_count]
        - (log_factorials[slot_count] - log_factorials[link_count] - log_factorials[slot_count - link_count])
        - (bias_distance / prior.latent_bias_scale + latent_count * log(2 * prior.latent_bias_scale))
    )


@compile_subroutine
def softplus(value: float) -> float:
    """Return log(1 + exp(value)), which is −log sigmoid(−value), without overflow."""
    return max(value, 0.0) + log1p(exp(-abs(value)))
