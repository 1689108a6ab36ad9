"""The records that kernels work on, and the functions that copy, compare, store and load a network.

A *network* record is the state of one replica. A *context* record nests everything else of fixed size:

``context.prior``
    The hyperparameters, and constants derived from them.
``context.scenes``
    Summaries of the training scenes. The scenes themselves vary in size, and are passed as ``data``.
``context.proposal``
    Guidance for the moves, which affects their efficiency but never the target.
``context.scratch``
    Work space and caches.
``context.chain``
    The sampler's inverse temperature, random generator and operation count.

Throughout the kernels, i and k index latents, j indexes shapes, and m indexes a component's members.
"""

import numpy as np
from numpy.typing import NDArray

from perceptlib._numba import compile_subroutine, iterate_bits
from perceptlib.chunks.designs.notation import MAX_SHAPES
from perceptlib.chunks.mcmc.kernel import CHAIN_FIELDS, STATE_FIELDS
from perceptlib.chunks.mcmc.random import Record

MAX_LATENTS = 128
MAX_GROUPS = 512

#: The arrays of a ``Draws``, or ``(patterns, positions)``: the scenes as kernels read them.
Arrays = tuple[NDArray, ...]

# These two are saved formats. ``latents`` is a count, and ``links`` a mask of shapes.
DRAW_DTYPE = np.dtype([("round", "i8"), ("latents", "i8"), ("log_prior", "f8"), ("log_likelihood", "f8")])
LATENT_DTYPE = np.dtype([("links", "i8"), ("bias", "f8")])

#: A pattern is a distinct scene, or its projection onto one component, with its number of occurrences.
PATTERN_DTYPE = np.dtype([("mask", "i8"), ("count", "i4"), ("scene_index", "i4")])

_SHARED_CONTEXT_FIELDS: dict[str, list] = {
    "chain": CHAIN_FIELDS,
    "prior": [
        *((name, "f8") for name in ("weight_scale", "latent_bias_scale", "shape_bias", "log_complexity")),
        ("log_link_normalizers", "f8", MAX_LATENTS + 1),  # of P(L | K), for each K
        ("log_factorials", "f8", MAX_LATENTS * MAX_SHAPES + 1),
    ],
    "scenes": [
        ("scene_count", "f8"),
        *((name, "i8") for name in ("distinct_count", "shape_count", "observed_mask")),
        ("present_counts", "f8", MAX_SHAPES),  # the number of scenes that contain each shape
    ],
    "proposal": [("group_count", "i8"), ("group_masks", "i8", MAX_GROUPS)],  # candidate chunks
    "scratch": [
        ("members", "i8", MAX_LATENTS),  # a list of latent indices
        ("pattern_count", "i8"),  # the rows in use: the distinct scenes, then their cached projections
        ("projections", "i8", (1 << 15, 3)),  # hash table of (component mask, start row, stop row)
        ("pattern_rows", "i4", 1 << 16),  # hash table of the row in which a pattern was last stored
    ],
}


def build_context_dtype(**extra_fields: list) -> np.dtype:
    """Build a model's context dtype, from the fields that it adds to each nested record."""
    sections = _SHARED_CONTEXT_FIELDS.items()
    return np.dtype([(name, fields + extra_fields.get(name, [])) for name, fields in sections])


def build_network_dtype(axis_count: int, has_shape_biases: bool) -> np.dtype:
    """Build the dtype of a network whose links have offsets on ``axis_count`` spatial axes."""
    return np.dtype(
        [
            *STATE_FIELDS,
            *((name, "i8") for name in ("latent_count", "link_count", "shape_count")),
            ("link_masks", "i8", MAX_LATENTS),  # the shapes of each latent
            ("biases", "f8", MAX_LATENTS),
            ("component_terms", "f8", MAX_SHAPES),  # each component's log-likelihood, at its first shape
            ("shape_biases", "f8", MAX_SHAPES if has_shape_biases else 0),
            ("weights", "f8", (MAX_LATENTS, MAX_SHAPES)),  # undefined where there is no link
            ("offsets", "f8", (MAX_LATENTS, MAX_SHAPES, axis_count)),
        ]
    )


@compile_subroutine
def copy_links(source: Record, i: int, target: Record, k: int, shape_mask: int) -> None:
    """Give latent ``k`` of ``target`` the links of latent ``i`` of ``source`` to ``shape_mask``."""
    target.link_masks[k] |= shape_mask
    for j in iterate_bits(shape_mask):
        target.weights[k, j] = source.weights[i, j]
        for axis in range(source.offsets.shape[2]):
            target.offsets[k, j, axis] = source.offsets[i, j, axis]


@compile_subroutine
def copy_network(source: Record, target: Record) -> None:
    """Copy the entries of ``source`` that are in use into ``target``."""
    target.latent_count, target.link_count = source.latent_count, source.link_count
    target.log_prior, target.log_likelihood = source.log_prior, source.log_likelihood
    target.tempered_penalty, target.shape_count = source.tempered_penalty, source.shape_count
    for j in range(source.shape_count):
        target.component_terms[j] = source.component_terms[j]
        if len(source.shape_biases):
            target.shape_biases[j] = source.shape_biases[j]
    for i in range(source.latent_count):
        target.link_masks[i], target.biases[i] = 0, source.biases[i]
        copy_links(source, i, target, i, source.link_masks[i])


@compile_subroutine
def find_changed_shapes(old_state: Record, new_state: Record) -> int:
    """Return the mask of shapes whose bias, or any of whose latents, differs between two networks."""
    changed_mask = 0
    for j in range(old_state.shape_count if len(old_state.shape_biases) else 0):
        changed_mask |= (old_state.shape_biases[j] != new_state.shape_biases[j]) << j
    for i in range(max(old_state.latent_count, new_state.latent_count)):
        old_mask = old_state.link_masks[i] if i < old_state.latent_count else 0
        new_mask = new_state.link_masks[i] if i < new_state.latent_count else 0
        is_equal = old_mask == new_mask and old_state.biases[i] == new_state.biases[i]
        for j in iterate_bits(new_mask if is_equal else 0):
            is_equal &= old_state.weights[i, j] == new_state.weights[i, j]
            for axis in range(old_state.offsets.shape[2]):
                is_equal &= old_state.offsets[i, j, axis] == new_state.offsets[i, j, axis]
        if not is_equal:
            changed_mask |= old_mask | new_mask
    return changed_mask


@compile_subroutine
def store_draw(network: Record, round_index: int, buffer: Arrays) -> bool:
    """Append ``network`` to ``buffer``, and return whether a network of any size would still fit.

    ``buffer`` holds the arrays of a ``Draws``, and then the numbers of draws, latents and links stored.
    """
    networks, latents, weights, offsets, shape_biases, row_counts = buffer
    draw_row, latent_row, link_row = row_counts[0], row_counts[1], row_counts[2]
    draw = networks[draw_row]
    draw.round, draw.latents = round_index, network.latent_count
    draw.log_prior, draw.log_likelihood = network.log_prior, network.log_likelihood
    for j in range(shape_biases.shape[1]):
        shape_biases[draw_row, j] = network.shape_biases[j]
    for i in range(network.latent_count):
        latents[latent_row + i].links, latents[latent_row + i].bias = network.link_masks[i], network.biases[i]
        for j in iterate_bits(network.link_masks[i]):
            weights[link_row] = network.weights[i, j]
            for axis in range(network.offsets.shape[2]):
                offsets[link_row, axis] = network.offsets[i, j, axis]
            link_row += 1
    row_counts[0], row_counts[1], row_counts[2] = draw_row + 1, latent_row + network.latent_count, link_row
    has_link_capacity = link_row + MAX_LATENTS * MAX_SHAPES < len(weights)
    return has_link_capacity and row_counts[0] < len(networks) and row_counts[1] + MAX_LATENTS < len(latents)


@compile_subroutine
def load_draw(network: Record, draws: Arrays, draw_row: int, latent_row: int, link_row: int) -> int:
    """Read the draw that starts at these rows into ``network``; return the next draw's ``link_row``."""
    networks, latents, weights, offsets, shape_biases = draws
    network.latent_count = networks[draw_row].latents
    for j in range(shape_biases.shape[1]):
        network.shape_biases[j] = shape_biases[draw_row, j]
    for i in range(network.latent_count):
        network.link_masks[i], network.biases[i] = latents[latent_row + i].links, latents[latent_row + i].bias
        for j in iterate_bits(network.link_masks[i]):
            network.weights[i, j] = weights[link_row]
            for axis in range(network.offsets.shape[2]):
                network.offsets[i, j, axis] = offsets[link_row, axis]
            link_row += 1
    return link_row


@compile_subroutine
def list_parents(network: Record, context: Record, shape_mask: int) -> int:
    """List the latents linked to any of ``shape_mask`` in ``context.scratch.members``; return their count."""
    parent_count = 0
    for i in range(network.latent_count):
        context.scratch.members[parent_count] = i
        parent_count += network.link_masks[i] & shape_mask != 0
    return parent_count


@compile_subroutine
def find_linked_shapes(network: Record) -> tuple[int, int]:
    """Return the masks of the shapes that have at least one parent, and at least two."""
    linked_mask = shared_mask = 0
    for i in range(network.latent_count):
        shared_mask |= linked_mask & network.link_masks[i]
        linked_mask |= network.link_masks[i]
    return linked_mask, shared_mask
