"""The mesh of the lattice solver, and the moments of a report within the component at each mesh point.

The noise of a cue is split into two parts: a discrete Gaussian that selects a mesh point, and a narrow
*component* around that point. The component is a five-point stencil along each axis, whose moments are a
Gaussian's up to the fifth. Visual cues run down the rows of a *table*, and auditory cues along its columns.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import Floats, Indices, Values
from perceptlib.cues.model.normal import compile_vectorized, compute_edgeworth_cdf, compute_negative_exp
from perceptlib.cues.model.observer import ResolvedObserver
from perceptlib.cues.model.strategies import Outcome
from perceptlib.cues.solvers.blocks import Block
from perceptlib.errors import InputError

TRUNCATION_SIGMAS = 5.0  # of a cue's noise
MAX_POINTS = 400  # along an axis; a sigma that would need more is rounded up
NEAR_WEIGHT, FAR_WEIGHT = 8 / 36, 1 / 36  # the stencil's weights at one and at two steps from its centre
STENCIL_VARIANCE = 2 / 3  # in squared steps
MAX_SKEW = 1.5  # beyond which the Edgeworth expansion is unreliable


class Axis(NamedTuple):
    """Stimulus k selects ``sizes[k]`` points from ``starts[k]`` on, with probabilities ``weights[k]``."""

    starts: Indices
    sizes: Indices
    weights: Floats
    stimulus_indices: Indices  # of each condition

    def slice_conditions(self, start: int, condition_count: int) -> "Axis":
        """Return the axis of ``condition_count`` conditions from ``start`` on."""
        return self._replace(stimulus_indices=self.stimulus_indices[start : start + condition_count])


class Moments(NamedTuple):
    """For each component: the probability of an outcome, and the moments of its reports given it."""

    mass: Floats  # (rows, columns)
    means: Floats  # (reports, rows, columns)
    covariances: Floats  # (reports, reports, rows, columns); only the upper triangle is filled
    third_cumulants: Floats  # (reports, rows, columns)


class Mesh:
    """The multiples of a step that lie within ``TRUNCATION_SIGMAS`` of some stimulus of ``block``.

    ``cues`` holds x_v as a column and x_a as a row; the cue of a unimodal block is the row. If the mesh
    ``is_discontinuous``, reports may jump, so a component is never averaged with its neighbours.
    """

    def __init__(
        self, model: ResolvedObserver, block: Block, points_per_sigma: float, is_discontinuous: bool
    ) -> None:
        # A finer mesh is cheap with few conditions, and with one cue.
        points_per_sigma *= max(1, (16 / len(block.rows)) ** 0.35) * (1 if block.is_bimodal else 2)
        points, axes, assumed_encoding = [], [], model.observer.assumed_encoding
        if not block.is_bimodal:
            points.append(np.zeros(1))
            stimulus_indices = np.zeros(len(block.rows), np.intp)
            axes.append(Axis(np.zeros(1, np.intp), np.ones(1, np.intp), np.ones((1, 1)), stimulus_indices))
        for cue in block.cues:
            s, modality = block.unique_stimuli[cue], model.encoding[cue]
            assumed_modality = assumed_encoding[cue]
            step = (
                np.min(assumed_modality.compute_sigma(s))
                if assumed_modality.noise
                else assumed_modality.sigma
            ) / points_per_sigma
            sigmas = modality.compute_sigma(s) + np.zeros(len(s))
            x, starts, sizes, weights = _build_axis(modality.compute_mean(s), sigmas, step, points_per_sigma)
            points.append(x)
            axes.append(Axis(starts, sizes, weights, block.stimulus_indices[cue]))
        self.cues, (self.rows, self.columns) = (points[0][:, None], points[1]), axes
        self.is_discontinuous = is_discontinuous

    def stack_tables(self, *values: Values) -> Floats:
        """Broadcast each of ``values`` to the mesh; shape (values, rows, columns)."""
        tables = np.empty((len(values), len(self.cues[0]), len(self.cues[1])))
        for table, value in zip(tables, values, strict=True):
            table[:] = value
        return tables

    def average_table(self, table: Floats) -> Floats:
        """Return the mean of ``table`` over the mesh points of each condition."""
        return _average_table(table, self.rows, self.columns)

    def compute_moments(self, outcome: Outcome[Values]) -> Moments:
        """Return the moments of the outcome's reports, within the part of each component where it occurs."""
        tables = self.stack_tables(*outcome.reports, *map(clip_infinite, outcome.decision_variables))
        offsets = tables.mean(axis=(1, 2), keepdims=True)
        if not math.isfinite(offsets.sum()):
            problem = "The observer returned an estimate that is NaN or infinite."
            raise InputError(problem, "Return finite estimates for any cues.", parameter="observer")
        tables -= offsets  # raw moments about a distant origin would lose their precision
        weights = self.stack_tables(outcome.weight + 1e-30)[0]
        compute_cumulants = _compute_slope_moments if self.is_discontinuous else _compute_stencil_moments
        mass, means, covariances, third_cumulants = compute_cumulants(tables, weights)
        means += offsets
        report_count = len(outcome.reports)
        _truncate_components(mass, means, covariances, third_cumulants, report_count)
        return Moments(
            mass,
            means[:report_count],
            covariances[:report_count, :report_count],
            third_cumulants[:report_count],
        )


def clip_infinite(decision_variable: Values) -> Floats:
    """Limit a decision variable to a range in which its cube is finite."""
    return np.clip(decision_variable, -1e30, 1e30)


def has_jump(table: Floats) -> bool:
    """Return whether some difference between neighbours far exceeds the differences on both sides of it."""
    for differences in (np.abs(np.diff(table)), np.abs(np.diff(table.T))):
        if (
            differences[:, 1:-1]
            > 4 * np.maximum(differences[:, :-2], differences[:, 2:]) + 1e-4 * np.ptp(table)
        ).any():
            return True
    return False


@compile_vectorized
def _compute_stencil_moments(tables: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Compute the ``Moments`` of smooth tables over the stencil, weighted by the outcome's probability."""
    table_count, height, width = tables.shape
    means, third_cumulants = np.empty(tables.shape), np.empty(tables.shape)
    covariances, mass = np.empty((table_count, table_count, height, width)), apply_stencil(weights)
    weighted_table, product = np.empty(weights.shape), np.empty(weights.shape)
    for n in range(table_count):
        _average_product(weights, tables[n], mass, weighted_table, means[n])
        for m in range(n + 1):
            _average_product(weighted_table, tables[m], mass, product, covariances[m, n])
        _average_product(product, tables[n], mass, weighted_table, third_cumulants[n])
        for i in range(height):  # convert the raw moments to cumulants
            for m in range(n + 1):
                for j in range(width):
                    covariances[m, n, i, j] -= means[m, i, j] * means[n, i, j]
            for j in range(width):
                mean = means[n, i, j]
                third_cumulants[n, i, j] -= mean * (3 * covariances[n, n, i, j] + mean * mean)
    return mass, means, covariances, third_cumulants


@compile_vectorized
def _average_product(
    table_1: Floats, table_2: Floats, mass: Floats, product: Floats, average: Floats
) -> None:
    """Write the tables' ``product``, and as ``average`` its mean in each component divided by ``mass``."""
    for i in range(len(table_1)):
        for j in range(table_1.shape[1]):
            product[i, j] = table_1[i, j] * table_2[i, j]
    sums = apply_stencil(product)
    for i in range(len(table_1)):
        for j in range(table_1.shape[1]):
            average[i, j] = sums[i, j] / mass[i, j]


def _compute_slope_moments(tables: Floats, weights: Floats) -> Moments:
    """Compute the moments from the smaller one-sided slope at each point, which never crosses a jump."""
    covariances = np.zeros((len(tables), *tables.shape))
    for axis in (1, 2):
        if tables.shape[axis] > 1:
            differences = np.diff(tables, axis=axis, prepend=np.inf, append=np.inf).swapaxes(axis, 2)
            left_slopes, right_slopes = differences[..., :-1], differences[..., 1:]
            slopes = np.where(np.abs(right_slopes) < np.abs(left_slopes), right_slopes, left_slopes).swapaxes(
                axis, 2
            )
            for i, j in combinations_with_replacement(range(len(tables)), 2):
                covariances[i, j] += STENCIL_VARIANCE * slopes[i] * slopes[j]
    return Moments(weights, tables, covariances, np.zeros(tables.shape))


@compile_kernel
def _build_axis(
    means: Floats, sigmas: Floats, step: float, points_per_sigma: float
) -> tuple[Floats, Indices, Indices, Floats]:
    """Return the points of one axis, and the starts, sizes and weights of ``Axis``; ``means`` increase."""
    stimulus_count, diameter = len(means), 2 * TRUNCATION_SIGMAS
    min_sigma, max_sigma = min(sigmas), max(sigmas)
    extent = min(means[-1] - means[0] + diameter * max_sigma, diameter * sum(sigmas))
    step = max(min(step, min_sigma / points_per_sigma), extent / MAX_POINTS)

    # Tabulate each stimulus's Gaussian, less the stencil's variance, by a recurrence that needs no exp.
    starts, sizes = np.empty(stimulus_count, np.intp), np.empty(stimulus_count, np.intp)
    lowest_starts = np.full(stimulus_count + 1, math.inf)  # among stimulus k and those after it
    weights = np.zeros((stimulus_count, int(diameter * max(max_sigma / step, 1.0)) + 4))  # SIMD padding
    for k in range(stimulus_count - 1, -1, -1):
        mean, sigma = means[k] / step, math.sqrt(max((sigmas[k] / step) ** 2 - STENCIL_VARIANCE, 0.6))
        starts[k] = math.ceil(mean - TRUNCATION_SIGMAS * sigma)
        sizes[k] = math.floor(mean + TRUNCATION_SIGMAS * sigma) - starts[k] + 1
        lowest_starts[k] = min(lowest_starts[k + 1], starts[k])
        weight, weight_sum = 1.0, 0.0
        ratio, ratio_factor = math.exp((mean - starts[k] - 0.5) / sigma**2), math.exp(-1 / sigma**2)
        for j in range(sizes[k]):
            weights[k, j] = weight
            weight_sum, weight, ratio = weight_sum + weight, weight * ratio, ratio * ratio_factor
        for j in range(sizes[k]):
            weights[k, j] /= weight_sum

    # List the points. Gaps between stimuli are skipped, except for the two points that a stencil needs.
    points, point_count = np.empty(stimulus_count * (weights.shape[1] + 4) + int(extent / step)), 0
    step_index = int(lowest_starts[0]) - 3
    for k in range(stimulus_count):
        step_index = max(step_index, int(lowest_starts[k]) - 3)
        while step_index < starts[k] + sizes[k] + 1:
            step_index += 1
            points[point_count] = step_index * step
            point_count += 1
        starts[k] += point_count - 1 - step_index
    return points[:point_count], starts, sizes, weights


@compile_vectorized
def apply_stencil(table: Floats) -> Floats:
    """Return the mean of ``table`` over the component at each point, repeating the values at its border."""
    height, width = table.shape
    averages, row = np.empty((height, width)), np.empty(width + 4)
    center_weight = 1 - 2 * (NEAR_WEIGHT + FAR_WEIGHT)
    for i in range(height):
        row_0, row_1, row_2 = table[max(i - 2, 0)], table[max(i - 1, 0)], table[i]
        row_3, row_4, output_row = table[min(i + 1, height - 1)], table[min(i + 2, height - 1)], averages[i]
        for j in range(width):
            row[j + 2] = (
                FAR_WEIGHT * (row_0[j] + row_4[j])
                + NEAR_WEIGHT * (row_1[j] + row_3[j])
                + center_weight * row_2[j]
            )
        row[0] = row[1] = row[2]
        row[width + 2] = row[width + 3] = row[width + 1]
        for j in range(width):
            output_row[j] = (
                FAR_WEIGHT * (row[j] + row[j + 4])
                + NEAR_WEIGHT * (row[j + 1] + row[j + 3])
                + center_weight * row[j + 2]
            )
    return averages


@compile_vectorized
def _average_table(table: Floats, rows: Axis, columns: Axis) -> Floats:
    """Return the weighted mean of ``table`` in each condition."""
    means = np.empty(len(rows.stimulus_indices))
    for condition in range(len(means)):
        index_v, index_a = rows.stimulus_indices[condition], columns.stimulus_indices[condition]
        weights, start, weighted_sum = columns.weights[index_a], columns.starts[index_a], 0.0
        for i in range(rows.sizes[index_v]):
            row, row_total = table[rows.starts[index_v] + i, start:], 0.0
            for j in range(columns.sizes[index_a]):
                row_total += weights[j] * row[j]
            weighted_sum += rows.weights[index_v, i] * row_total
        means[condition] = weighted_sum
    return means


@compile_kernel
def _truncate_components(
    mass: Floats, means: Floats, covariances: Floats, third_cumulants: Floats, report_count: int
) -> None:
    """Condition each component, in place, on every table after the reports being above 0.

    The updates are the cumulants of a truncated multivariate Gaussian, one decision variable at a time.
    """
    slopes = np.empty(len(means))
    for i in range(len(mass)):
        for j in range(mass.shape[1]):
            for k in range(len(means)):  # a constant table has no density, so it gets a negligible width
                covariances[k, k, i, j] = max(covariances[k, k, i, j], 1e-13 * means[k, i, j] ** 2 + 1e-60)
            for k in range(len(means) - 1, report_count - 1, -1):
                sigma = math.sqrt(covariances[k, k, i, j])
                z = means[k, i, j] / sigma
                if abs(z) > 7.5:
                    mass[i, j] = mass[i, j] if z > 0 else 0.0
                    continue
                skew = min(max(third_cumulants[k, i, j] / sigma**3, -MAX_SKEW), MAX_SKEW)
                mass[i, j] *= min(max(compute_edgeworth_cdf(z, -skew), 0.0), 1.0)
                # The inverse Mills ratio is the mean of the truncated standard score.
                density = compute_negative_exp(z * z / 2) / math.sqrt(2 * math.pi)
                mills_ratio = density / compute_edgeworth_cdf(z, 0.0)
                for n in range(k):
                    slopes[n] = covariances[n, k, i, j] / sigma
                    means[n, i, j] += slopes[n] * mills_ratio
                    third_cumulants[n, i, j] += (
                        slopes[n] ** 3 * mills_ratio * ((mills_ratio + z) * (2 * mills_ratio + z) - 1)
                    )
                    for m in range(n + 1):
                        covariances[m, n, i, j] -= (
                            slopes[m] * slopes[n] * min(mills_ratio * (mills_ratio + z), 0.98)
                        )
