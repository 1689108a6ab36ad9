"""The model of Orbán, Fiser, Aslin & Lengyel (NIPS 2005): a sigmoid belief network.

A scene y says which shapes are present. Independent binary latents x cause it::

    P(x_i = 1) = sigmoid(b_i)        P(y_j = 1 | x) = sigmoid(shape_bias + Σ_i w_ij·x_i)

The weights w, the biases b, the number of latents and their links are all unknown.

The likelihood P(y) = Σ_x P(x) P(y | x) is exact. It is rearranged so that one factor depends on the scene::

    P(y) = exp(shape_bias·|y|) P(x = 0) Σ_x P(y = 0 | x) Π_i t_i^x_i,    t_i = exp(b_i + Σ_j y_j·w_ij)

The sum uses cutset conditioning (Pearl 1988). The *spokes* of a component are latents that share no shape
with one another, and the rest are its *hubs*. Given the state of the hubs, each spoke is summed out
separately, so the cost is exponential only in the number of hubs.

The sum needs only additions and multiplications, so it is fast on plain numbers. For a scene on which those
overflow, the same code runs on logarithms: numba compiles it once for each value of ``use_logs``.
"""

from math import exp, inf, log

import numpy as np

from perceptlib._numba import compile_subroutine, count_bits, find_lowest_bit, iterate_bits
from perceptlib.chunks.mcmc.random import Record
from perceptlib.chunks.models.shared import equations, records
from perceptlib.chunks.models.shared.records import MAX_LATENTS, MAX_SHAPES, Arrays
from perceptlib.chunks.models.shared.scoring import project_scenes

MAX_HUBS = 12
_MIN_LINEAR_VALUE = 1e-280  # below this, a term that matters may have underflowed

NETWORK_DTYPE = records.build_network_dtype(axis_count=0, has_shape_biases=False)
_TABLE_FIELDS = [  # the terms of one component that no scene changes
    ("p_inactive", "f8"),  # P(x = 0)
    ("latent_odds", "f8", MAX_LATENTS),  # exp(b_i) of each member
    ("gains", "f8", (MAX_HUBS + MAX_SHAPES, MAX_SHAPES)),  # exp(w_ij) of each member and shape
    ("absence", "f8", (1 + 2 * MAX_SHAPES) << MAX_HUBS),  # see _fill_tables
]
CONTEXT_DTYPE = records.build_context_dtype(
    prior=[("weight_mean", "f8"), ("max_parents", "i8")],  # max_parents is 0 for no limit
    scenes=[("unlinked_terms", "f8", MAX_SHAPES)],  # the log-likelihood of each shape if it has no parent
    scratch=[
        *((name, "i8") for name in ("hub_count", "member_count")),  # of the component being scored
        ("state_values", "f8", 1 << MAX_HUBS),  # one value for each state of the hubs
        *((name, _TABLE_FIELDS) for name in ("linear_tables", "log_tables")),
    ],
)


@equations.compute_log_prior.register(NETWORK_DTYPE)
def compute_log_prior(network: Record, context: Record) -> float:
    """Return the log prior of the structure and of Laplace weights, and set ``tempered_penalty``.

    The penalty on weights far from ``weight_mean`` is tempered, because paths between modes need them.
    """
    prior, distance_sum, penalty = context.prior, 0.0, 0.0
    inverse_scale = 1 / prior.weight_scale
    for i in range(network.latent_count):
        for j in iterate_bits(network.link_masks[i]):
            distance = abs(network.weights[i, j] - prior.weight_mean) * inverse_scale
            distance_sum += distance
            penalty += min(max(distance - 3, 0.0), 10.0)
    network.tempered_penalty = penalty
    for j in iterate_bits(records.find_linked_shapes(network)[1] if prior.max_parents else 0):
        if records.list_parents(network, context, 1 << j) > prior.max_parents:
            return -inf
    log_normalizer = network.link_count * log(2 * prior.weight_scale)
    return equations.compute_log_structure_prior(network, context) - distance_sum - log_normalizer


@equations.compute_component_log_likelihood.register(NETWORK_DTYPE)
def compute_log_likelihood(network: Record, context: Record, data: Arrays, shape_mask: int) -> float:
    """Return the sum of log P(y) over the scenes, for the shapes of one connected component."""
    hub_count, member_count = _order_members(network, context, shape_mask)
    if member_count == 0:
        return context.scenes.unlinked_terms[find_lowest_bit(shape_mask)]
    if hub_count > MAX_HUBS:
        context.chain.exceeds_size_limit = 1
        return -inf
    (start, stop), shape_count = project_scenes(context, data, shape_mask), count_bits(shape_mask)
    row_cost = 12 + 8 * member_count + ((2 + member_count - hub_count) << hub_count) // 5
    context.chain.operation_count += (stop - start + shape_count) * row_cost
    _fill_tables(network, context, shape_mask, False)
    row, log_sum = _sum_patterns(network, context, data, range(start, stop), 0.0, False)
    if row < stop:
        _fill_tables(network, context, shape_mask, True)
    while row < stop:  # this pattern is out of range
        context.chain.operation_count += (50 * (member_count + shape_count)) << hub_count
        row, log_sum = _sum_patterns(network, context, data, range(row, row + 1), log_sum, True)
        row, log_sum = _sum_patterns(network, context, data, range(row, stop), log_sum, False)
    return log_sum


@compile_subroutine
def _order_members(network: Record, context: Record, shape_mask: int) -> tuple[int, int]:
    """List a component's latents in ``scratch.members``, hubs first; return the hub and member counts."""
    scratch, masks = context.scratch, network.link_masks
    members, member_count = scratch.members, records.list_parents(network, context, shape_mask)
    for sorted_count in range(1, member_count):  # insertion sort, by decreasing number of links
        i, m = members[sorted_count], sorted_count
        while m > 0 and count_bits(masks[members[m - 1]]) < count_bits(masks[i]):
            members[m], m = members[m - 1], m - 1
        members[m] = i
    hub_count, spoke_mask = member_count, 0
    for m in range(member_count - 1, -1, -1):  # choose the spokes greedily, smallest first
        if masks[members[m]] & spoke_mask == 0:
            hub_count, spoke_mask = hub_count - 1, spoke_mask | masks[members[m]]
            members[m], members[hub_count] = members[hub_count], members[m]
    scratch.hub_count, scratch.member_count = hub_count, member_count
    return hub_count, member_count


@compile_subroutine
def _fill_tables(network: Record, context: Record, shape_mask: int, use_logs: bool) -> None:
    """Fill ``scratch.linear_tables`` or, if ``use_logs``, ``scratch.log_tables``.

    ``absence`` is a flat table of P(y = 0 | x), with a column for each state x of the hubs. Row 0
    covers the shapes of no spoke. Each spoke then has two rows for its shapes: inactive and active.
    Indices are unsigned so that numba omits its check for negative ones, and the loops vectorise.
    """
    scratch = context.scratch
    tables = scratch.log_tables if use_logs else scratch.linear_tables
    absence, odds = tables.absence, scratch.state_values
    hub_count, member_count = scratch.hub_count, scratch.member_count
    state_count, one = np.uint64(1 << hub_count), _from_log(0.0, use_logs)
    table_size = np.uint64(1 + 2 * (member_count - hub_count)) * state_count
    for index in range(table_size):
        absence[index] = one
    odds[0] = _from_log(context.prior.shape_bias, use_logs)
    bias_normalizer = _add_product(one, odds[0], one, use_logs)  # equal for all shapes, and slow in logs
    for j in iterate_bits(shape_mask):
        off_row = np.uint64(0)
        for m in range(member_count):
            i = scratch.members[m]
            is_linked = network.link_masks[i] >> j & 1
            gain = tables.gains[m, j] = _from_log(network.weights[i, j], use_logs) if is_linked else one
            if m < hub_count:  # extend the odds of shape j to the states in which hub m is active
                bit = np.uint64(1 << m)
                for x in range(bit):
                    odds[bit + x] = _multiply_values(odds[x], gain, use_logs)
            elif is_linked:
                off_row = np.uint64(1 + 2 * (m - hub_count)) * state_count
                on_row = off_row + state_count
                for x in range(state_count):
                    normalizer = _add_product(one, odds[x], gain, use_logs)
                    absence[on_row + x] = _multiply_values(absence[on_row + x], normalizer, use_logs)
        for x in range(state_count):
            normalizer = bias_normalizer if use_logs and x == 0 else _add_product(one, odds[x], one, use_logs)
            absence[off_row + x] = _multiply_values(absence[off_row + x], normalizer, use_logs)
    for index in range(table_size):
        absence[index] = _divide_values(one, absence[index], use_logs)
    p_inactive = one
    for m in range(member_count):
        tables.latent_odds[m] = _from_log(network.biases[scratch.members[m]], use_logs)
        p_inactive = _divide_values(
            p_inactive, _add_product(one, tables.latent_odds[m], one, use_logs), use_logs
        )
    tables.p_inactive = p_inactive


@compile_subroutine
def _sum_patterns(
    network: Record, context: Record, data: Arrays, rows: range, log_sum: float, use_logs: bool
) -> tuple[int, float]:
    """Add count · log P(y) to ``log_sum`` for the pattern ``rows`` of the component last tabulated.

    Return the row reached, which is in ``rows`` if its pattern was out of range, and the new sum.
    """
    scratch = context.scratch
    tables = scratch.log_tables if use_logs else scratch.linear_tables
    absence, sums = tables.absence, scratch.state_values
    hub_count, member_count = scratch.hub_count, scratch.member_count
    state_count, patterns = np.uint64(1 << hub_count), data[0]
    for row in rows:
        present_mask, upper_bound = patterns[row].mask, 1.0
        for x in range(state_count):
            sums[x] = absence[x]
        for m in range(member_count - 1, -1, -1):
            t = tables.latent_odds[m]
            for j in iterate_bits(present_mask & network.link_masks[scratch.members[m]]):
                t = _multiply_values(t, tables.gains[m, j], use_logs)
            upper_bound *= 1 + t
            if m < hub_count:  # summing out a hub halves the table
                bit = np.uint64(1 << m)
                for x in range(bit):
                    sums[x] = _add_product(sums[x], t, sums[bit + x], use_logs)
            else:
                off_row = np.uint64(1 + 2 * (m - hub_count)) * state_count
                on_row = off_row + state_count
                for x in range(state_count):
                    spoke_sum = _add_product(absence[off_row + x], t, absence[on_row + x], use_logs)
                    sums[x] = _multiply_values(sums[x], spoke_sum, use_logs)
        pattern_mass = _multiply_values(sums[0], tables.p_inactive, use_logs)
        if not (use_logs or (sums[0] > _MIN_LINEAR_VALUE * upper_bound and pattern_mass > _MIN_LINEAR_VALUE)):
            return row, log_sum
        log_mass = pattern_mass if use_logs else log(pattern_mass)
        log_sum += patterns[row].count * (log_mass + context.prior.shape_bias * count_bits(present_mask))
    return rows.stop, log_sum


@compile_subroutine
def _from_log(log_value: float, use_logs: bool) -> float:
    """Convert a logarithm to the working representation."""
    return log_value if use_logs else exp(log_value)


@compile_subroutine
def _multiply_values(a: float, b: float, use_logs: bool) -> float:
    """Return a·b in the working representation."""
    return a + b if use_logs else a * b


@compile_subroutine
def _divide_values(a: float, b: float, use_logs: bool) -> float:
    """Return a/b in the working representation."""
    return a - b if use_logs else a / b


@compile_subroutine
def _add_product(a: float, b: float, c: float, use_logs: bool) -> float:
    """Return a + b·c in the working representation."""
    return max(a, b + c) + equations.softplus(-abs(a - (b + c))) if use_logs else a + b * c
