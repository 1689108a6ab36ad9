"""Kernels that sum, for each condition, a mixture with one nearly Gaussian component at each mesh point."""

import math

import numpy as np
from numpy.polynomial.legendre import leggauss

from perceptlib._numba import compile_kernel, compile_subroutine
from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.model.normal import compile_vectorized, compute_edgeworth_cdf, compute_negative_exp
from perceptlib.cues.solvers.mesh import Axis

TRUNCATION_SIGMAS = 5.5  # of a component
_ANGLES, _ANGLE_WEIGHTS = (leggauss(6)[0] + 1) / 2, leggauss(6)[1] / (4 * math.pi)


@compile_vectorized
def sum_densities(
    tables: Floats, rows: Axis, columns: Axis, conditions: Indices, reports_1: Floats, reports_2: Floats
) -> Floats:
    """Return the density of each of ``reports_1``, or of its pair with ``reports_2``, in its condition.

    The factor 1 / √(2π) for each report is left to the caller.

    ``tables`` holds each component's mass / sigma, mean and 1 / sigma. For single reports, skew / 6
    follows. For pairs, the second report's mean follows, then its slope on the first's standard score,
    and 1 / its conditional sigma.
    """
    densities, is_joint, width = np.empty(len(reports_1)), len(tables) > 4, tables.shape[2]
    lows, highs = _compute_envelopes(tables)
    fields, column_weights = tables.reshape(len(tables), -1), columns.weights
    for n in range(len(reports_1)):
        index_v, index_a = rows.stimulus_indices[conditions[n]], columns.stimulus_indices[conditions[n]]
        r_1, r_2, row_size = reports_1[n], reports_2[n], columns.sizes[index_a]
        row_step, density = 2 / rows.sizes[index_v], 0.0
        for i in range(rows.sizes[index_v]):
            offset = (rows.starts[index_v] + i) * width + columns.starts[index_a]
            # Skip the corners of the condition's square of points, where the weights are negligible.
            row_position = (i + 0.5) * row_step - 1
            start = int(row_size * row_position * row_position / 4)
            stop = row_size - start
            # Skip the components at either end that do not extend to the report.
            while start < stop and (highs[0, offset + start + 1] < r_1 or highs[1, offset + start + 1] < r_2):
                start += 2
            while start < stop and (lows[0, offset + stop - 2] > r_1 or lows[1, offset + stop - 2] > r_2):
                stop -= 2
            # Round up to whole SIMD vectors. Unsigned indices avoid numba's check for negative ones.
            point_count = min((stop - start + 3) // 4 * 4, row_size // 4 * 4 + 4)
            start = max(min(start, row_size + 2 - point_count), 0)
            point, column, row_total = np.uintp(offset + start), np.uintp(start), 0.0
            if is_joint:
                for j in range(np.uintp(min(point_count, row_size + 2))):
                    z = (r_1 - fields[1, point + j]) * fields[2, point + j]
                    u = (r_2 - fields[3, point + j] - fields[4, point + j] * z) * fields[5, point + j]
                    weight = column_weights[index_a, column + j] * fields[0, point + j]
                    row_total += weight * compute_negative_exp((z * z + u * u) / 2)
            else:
                for j in range(np.uintp(min(point_count, row_size + 2))):
                    z = (r_1 - fields[1, point + j]) * fields[2, point + j]
                    edgeworth_factor = max(1 + fields[3, point + j] * z * (z * z - 3), -1.0)
                    weight = column_weights[index_a, column + j] * fields[0, point + j]
                    row_total += weight * edgeworth_factor * compute_negative_exp(z * z / 2)
            density += rows.weights[index_v, i] * row_total
        densities[n] = density
    return densities


@compile_subroutine
def _compute_envelopes(tables: Floats) -> tuple[Floats, Floats]:
    """For each report, bound along each row the lower ends of later components and the upper of earlier."""
    is_joint, (_, height, width) = len(tables) > 4, tables.shape
    lows, highs = np.empty((2, height * width)), np.empty((2, height * width))
    for report_index in range(2):
        for i in range(height):
            high = -math.inf
            for j in range(width):
                mean, sigma, low = tables[1, i, j], 1 / tables[2, i, j], math.inf
                if tables[0, i, j] * sigma > 1e-12 * (tables[5, i, j] if is_joint else 1.0):  # it has mass
                    if report_index == 1 and is_joint:
                        mean = tables[3, i, j]
                        sigma = math.sqrt(tables[4, i, j] ** 2 + 1 / tables[5, i, j] ** 2)
                    low, high = mean - TRUNCATION_SIGMAS * sigma, max(high, mean + TRUNCATION_SIGMAS * sigma)
                lows[report_index, i * width + j], highs[report_index, i * width + j] = low, high
            for point in range((i + 1) * width - 2, i * width - 1, -1):
                lows[report_index, point] = min(lows[report_index, point], lows[report_index, point + 1])
    return lows, highs


@compile_vectorized
def compute_cdf_table(z: Floats, skew: Floats) -> Floats:
    """Return each component's probability below the standard score ``z``."""
    table = np.empty(z.shape)
    for i in range(len(z)):
        for j in range(z.shape[1]):
            table[i, j] = compute_edgeworth_cdf(z[i, j], skew[i, j])
    return table


@compile_kernel
def sum_bins(tables: Floats, rows: Axis, columns: Axis, edges_1: Floats, edges_2: Floats) -> Floats:
    """Return the probability of each pair of bins; shape (conditions, edges_1 + 1, edges_2 + 1).

    ``tables`` holds each component's mass, the mean, sigma and skew of each report, and their correlation.
    """
    condition_count, max_count = len(rows.stimulus_indices), max(len(edges_1), len(edges_2)) + 2
    sums = np.zeros((condition_count, len(edges_1) + 1, len(edges_2) + 1))
    z, cdf = np.empty((2, max_count)), np.empty((2, max_count))
    bins = np.empty((len(edges_1) + 2, len(edges_2) + 2))
    active_conditions, row_weights = np.empty(condition_count, np.intp), np.empty(condition_count)
    for i in range(tables.shape[1]):
        active_count = 0  # of the conditions that give this row any weight
        for condition, index_v in enumerate(rows.stimulus_indices):
            if 0 <= i - rows.starts[index_v] < rows.sizes[index_v]:
                active_conditions[active_count] = condition
                row_weights[active_count] = rows.weights[index_v, i - rows.starts[index_v]]
                active_count += 1
        for j in range(tables.shape[2] if active_count else 0):
            if tables[0, i, j] < 1e-12:
                continue
            # Tabulate the component's joint distribution function, and difference it in place into bins.
            start_1, bin_count_1 = _fill_cdf(
                edges_1, tables[1, i, j], tables[2, i, j], tables[3, i, j], z[0], cdf[0]
            )
            start_2, bin_count_2 = _fill_cdf(
                edges_2, tables[4, i, j], tables[5, i, j], tables[6, i, j], z[1], cdf[1]
            )
            for p in range(bin_count_1 + 1):
                for q in range(bin_count_2 + 1):
                    bins[p, q] = cdf[0, p] * cdf[1, q]
            _add_correlation(bins, z, bin_count_1, bin_count_2, tables[7, i, j])
            for p in range(bin_count_1):
                for q in range(bin_count_2):
                    bins[p, q] += bins[p + 1, q + 1] - bins[p + 1, q] - bins[p, q + 1]
            for k in range(active_count):
                condition = active_conditions[k]
                index_a = columns.stimulus_indices[condition]
                if 0 <= j - columns.starts[index_a] < columns.sizes[index_a]:
                    weight = (
                        row_weights[k]
                        * columns.weights[index_a, j - columns.starts[index_a]]
                        * tables[0, i, j]
                    )
                    for p in range(bin_count_1 if weight > 1e-13 else 0):
                        for q in range(bin_count_2):
                            sums[condition, start_1 + p, start_2 + q] += weight * bins[p, q]
    return sums


@compile_subroutine
def _fill_cdf(
    edges: Floats, mean: float, sigma: float, skew: float, z: Floats, cdf: Floats
) -> tuple[int, int]:
    """Return the first and the number of the bins that a component covers; fill z and cdf at their ends."""
    start, stop, radius = 0, len(edges), TRUNCATION_SIGMAS * sigma
    while start < stop:  # binary search
        midpoint = (start + stop) // 2
        start, stop = (midpoint + 1, stop) if edges[midpoint] < mean - radius else (start, midpoint)
    bin_count, cdf[0] = 1, 0.0
    while start + bin_count <= len(edges) and edges[start + bin_count - 1] < mean + radius:
        z[bin_count] = (edges[start + bin_count - 1] - mean) / sigma
        cdf[bin_count] = compute_edgeworth_cdf(z[bin_count], skew)
        bin_count += 1
    cdf[bin_count] = 1.0
    return start, bin_count


@compile_subroutine
def _add_correlation(
    joint_cdf: Floats, z: Floats, bin_count_1: int, bin_count_2: int, correlation: float
) -> None:
    """Correct a product of marginal distribution functions for ``correlation``, by Sheppard's integral."""
    if bin_count_1 > 1 and bin_count_2 > 1 and abs(correlation) > 1e-5:
        angle = math.asin(correlation)
        for node in range(len(_ANGLES)):
            sine = math.sin(angle * _ANGLES[node])
            weight, scale = angle * _ANGLE_WEIGHTS[node], 0.5 / (1 - sine * sine)
            for p in range(1, bin_count_1):
                for q in range(1, bin_count_2):
                    quadratic_form = z[0, p] ** 2 + z[1, q] * (z[1, q] - 2 * z[0, p] * sine)
                    joint_cdf[p, q] += weight * compute_negative_exp(quadratic_form * scale)
