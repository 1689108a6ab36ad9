"""A complete example of a custom move."""

from math import inf

from perceptlib.chunks.mcmc.moves import define_move
from perceptlib.chunks.mcmc.random import draw_index


@define_move("flip bias", weight=2, source="an example")
def flip_bias(network, context):
    """Negate the bias of one latent. The move is its own inverse, so its log proposal ratio is 0."""
    if network.latent_count == 0:
        return -inf
    network.biases[draw_index(context, network.latent_count)] *= -1
    return 0.0
