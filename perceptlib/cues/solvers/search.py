"""The fast path for overridden methods, which finds thresholds by root finding on the methods themselves."""

import numpy as np

from perceptlib.cues.arrays import VISUAL, Floats, Indices
from perceptlib.cues.model.normal import compute_tails
from perceptlib.cues.solvers.quadrature import Curves, compute_cue_range
from perceptlib.cues.solvers.roots import find_roots
from perceptlib.cues.solvers.thresholds import ThresholdSolver

ROOT_TOLERANCE = 1e-10  # in sigmas


class SearchSolver(ThresholdSolver):
    """The ``Solver`` for any deterministic observer with constant noise and increasing estimates."""

    def is_applicable(self) -> bool:
        """Return whether the observer meets those conditions, as far as a grid of cues shows."""
        has_constant_noise = not any(modality.noise for modality in self.model.encoding)
        is_deterministic = not self.model.strategy.is_stochastic
        return has_constant_noise and is_deterministic and all(map(self._is_increasing, self.block.cues))

    def compute_tails(self, cue: int, edges: Floats, is_coarse: bool = False) -> Floats:
        """Return the tails at each edge. With one cue, a threshold is a point rather than a curve."""
        if self.block.is_bimodal:
            return super().compute_tails(cue, edges, is_coarse)
        layout, thresholds = self.build_layout(cue), self.find_thresholds(cue, edges, None)
        means = layout.target_means[layout.target_indices]
        return compute_tails((thresholds[:, None] - means) / layout.target_sigma)

    def build_curves(self, cue: int, edges: Floats) -> Curves:
        """Return curves that search for each of their thresholds."""

        def evaluate_curves(x: Floats, curve_indices: Indices) -> Floats:
            node_edges = edges[curve_indices].repeat(x.shape[1])
            return self.find_thresholds(cue, node_edges, x.ravel()).reshape(x.shape)

        # Cues interact in a band near the diagonal, which nodes spaced for a far noisier cue could miss.
        sigma, other_sigma = self.model.encoding[cue].sigma, self.model.encoding[1 - cue].sigma
        offsets = np.array([-4.0, 4.0] if sigma < other_sigma / 6 else [])
        return Curves(evaluate_curves, edges[:, None] + sigma * offsets)

    def build_unity_curves(self) -> Curves:
        """Return as many curves as a scan finds changes of the report along x_v."""
        layout = self.build_layout(VISUAL)
        low, high = compute_cue_range(layout.target_means, 1.1 * layout.target_sigma)

        def evaluate_curves(x: Floats, curve_indices: Indices) -> Floats:
            x_a, rows = np.unique(x, return_inverse=True)
            boundaries = self.find_unity_boundaries(x_a, low, high)
            columns = np.minimum(curve_indices, boundaries.shape[1] - 1)
            return boundaries[rows.reshape(x.shape), columns[:, None]]

        means = layout.other_means[:: 1 + len(layout.other_means) // 100]
        sample_x_a = np.append(np.linspace(*compute_cue_range(means, layout.other_sigma), 150), means)
        boundary_count = (self.find_unity_boundaries(sample_x_a, low, high) < high).sum(axis=1).max()
        # Two more curves allow for a closed region that lies between the probes.
        return Curves(evaluate_curves, np.empty((boundary_count + 2, 0)), is_linked=True)

    def find_thresholds(self, cue: int, edges: Floats, x_other: Floats | None) -> Floats:
        """Find the value of ``cue`` at which its estimate crosses each edge, given the other cue if any."""

        def compute_residual(x: Floats, i: Indices) -> Floats:
            return self._compute_estimates(cue, x, None if x_other is None else x_other[i]) - edges[i]

        layout = self.build_layout(cue)
        bounds = compute_cue_range(layout.target_means, 3 * layout.target_sigma)
        low, high = (np.full(len(edges), bound) for bound in bounds)
        return find_roots(compute_residual, low, high, ROOT_TOLERANCE * layout.target_sigma)

    def find_unity_boundaries(self, x_a: Floats, low: float, high: float) -> Floats:
        """For each x_a, find every x_v at which the report changes, first to "same"; pad with ``high``."""
        sigma, common_cause = self.model.encoding[VISUAL].sigma, self.model.observer.common_cause
        step_count = min(int(6 * (high - low) / sigma), 4000)
        step = (high - low) / step_count
        # Each scan passes through x_v = x_a, so it finds even the narrowest band along the diagonal.
        scan_v = np.clip(low + (x_a[:, None] - low) % step + step * np.arange(-1, step_count + 1), low, high)
        same_mask = np.zeros((len(x_a), step_count + 3), bool)
        same_mask[:, 1:] = common_cause(scan_v, np.broadcast_to(x_a[:, None], scan_v.shape)) > 0.5
        rows, columns = np.nonzero(same_mask[:, 1:] != same_mask[:, :-1])
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        signs = np.where(ranks % 2, -1, 1)

        def compute_residual(x_v: Floats, i: Indices) -> Floats:
            return signs[i] * (common_cause(x_v, x_a[rows[i]]) - 0.5)

        boundaries = np.full((len(x_a), ranks.max(initial=0) + 2), high)
        lower_bounds, upper_bounds = scan_v[rows, np.maximum(columns - 1, 0)], scan_v[rows, columns]
        boundaries[rows, ranks] = find_roots(
            compute_residual, lower_bounds, upper_bounds, ROOT_TOLERANCE * sigma
        )
        return boundaries

    def _is_increasing(self, cue: int) -> bool:
        """Return whether, on a grid of cues, the estimate is finite and never decreases with its own cue."""
        layout, x_other = self.build_layout(cue), None
        x = np.linspace(*compute_cue_range(layout.target_means, layout.target_sigma), 128)
        if self.block.is_bimodal:
            other_range = compute_cue_range(layout.other_means, layout.other_sigma)
            x, x_other = np.meshgrid(x, np.linspace(*other_range, 24))
        estimates = self._compute_estimates(cue, x, x_other)
        tolerance = 1e-9 * np.abs(estimates).max()
        return bool(np.isfinite(estimates).all() and np.diff(estimates).min() >= -tolerance)

    def _compute_estimates(self, cue: int, x: Floats, x_other: Floats | None) -> Floats:
        """Return the observer's estimates of ``cue``, given the other cue if it is present."""
        if x_other is None:
            posterior = self.model.compute_unimodal_posterior(cue, x)
            return np.asarray(self.model.strategy.estimate(posterior))
        x_v, x_a = (x, x_other) if cue == VISUAL else (x_other, x)
        return self.model.observer.estimate(x_v, x_a)[cue]
