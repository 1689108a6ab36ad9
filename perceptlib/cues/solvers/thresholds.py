"""The base of the fast paths, which integrate exactly along threshold curves.

Under constant Gaussian noise an estimate increases with its own cue, the *target* cue, whatever the prior.
It is therefore below an edge exactly when the target cue is below a threshold, which depends on the other
cue. ``quadrature`` integrates along that curve, ``joint`` combines the curves of both estimates, and
``spline`` interpolates between edges to give densities, means and the effect of motor noise.
"""

import math
from functools import partial

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Pair
from perceptlib.cues.model.normal import convert_tails_to_bins
from perceptlib.cues.model.observer import ResolvedObserver
from perceptlib.cues.solvers.blocks import Block, Layout
from perceptlib.cues.solvers.joint import integrate_joint_bins
from perceptlib.cues.solvers.quadrature import Curves, integrate_curves
from perceptlib.cues.solvers.spline import COVERED_Z, DEFAULT_TOLERANCE, FINE_TOLERANCE, Spline, fit_spline

_PARITY_MATRIX = np.tile(np.eye(2), (2100, 1))  # sums every other band, of as many as a scan can find
_INITIAL_KNOTS = np.linspace(0, 1, 25)


class ThresholdSolver:
    """A ``Solver`` whose subclass supplies the threshold curves."""

    def __init__(self, model: ResolvedObserver, block: Block, sigma_motor: float = 0.0) -> None:
        self.model, self.block, self.sigma_motor = model, block, sigma_motor

    def build_curves(self, cue: int, edges: Floats) -> Curves:
        """Return, for each edge, the value of ``cue`` at which its estimate crosses the edge."""
        raise NotImplementedError

    def build_unity_curves(self) -> Curves:
        """Return curves of x_v against x_a. The report is "same" between the first and second, and so on."""
        raise NotImplementedError

    def build_layout(self, cue: int) -> Layout:
        """Return the layout of the block in which ``cue`` is the target."""
        return self.block.build_layout(cue, self.model.encoding)

    def compute_tails(self, cue: int, edges: Floats, is_coarse: bool = False) -> Floats:
        """Return the probabilities of an estimate below and above each edge; shape (2, edges, conditions)."""
        segment_tails = integrate_curves(self.build_curves(cue, edges), self.build_layout(cue), is_coarse)
        return segment_tails[0] if len(segment_tails) == 1 else segment_tails.sum(axis=0)

    def compute_bins(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that the report of ``cue`` is in each bin."""
        if not self.sigma_motor:
            return convert_tails_to_bins(self.compute_tails(cue, edges))
        tolerance = FINE_TOLERANCE if len(edges) < 20 else DEFAULT_TOLERANCE  # buttons, or a pointer's grid
        spline = self.fit_spline(cue, self.sigma_motor, tolerance)
        return convert_tails_to_bins(spline.compute_tails(edges, self.sigma_motor))

    def compute_joint_bins(self, edges: Pair) -> Floats:
        """Return the probability of each pair of bins, without motor noise."""
        curves = [self.build_curves(cue, edges[cue]) for cue in (VISUAL, AUDITORY)]
        return integrate_joint_bins([self.build_layout(VISUAL), self.build_layout(AUDITORY)], curves)

    def compute_densities(self, cue: int, conditions: Indices, reports: Floats) -> Floats:
        """Return the density of each report in its condition."""
        return self.fit_spline(cue, self.sigma_motor).compute_densities(conditions, reports, self.sigma_motor)

    def compute_means(self, cue: int) -> Floats:
        """Return the mean estimate in each condition."""
        return self.fit_spline(cue, 0.0).compute_means()

    def compute_unity(self) -> Floats:
        """Return the probabilities of reporting "different" and "same"."""
        tails = integrate_curves(self.build_unity_curves(), self.build_layout(VISUAL)).sum(axis=0)
        band_masses = convert_tails_to_bins(tails)
        return band_masses @ _PARITY_MATRIX[: band_masses.shape[1]]

    def fit_spline(self, cue: int, sigma_motor: float, tolerance: float = DEFAULT_TOLERANCE) -> Spline:
        """Interpolate the distribution of the estimate, starting from the range of its unimodal values."""
        layout, infer_source = self.build_layout(cue), self.model.belief.compute_unimodal_posterior
        margin = (COVERED_Z + 1) * layout.target_sigma
        extreme_cues = layout.target_means[0] - margin, layout.target_means[-1] + margin
        low, high = (float(infer_source(cue, x).mean) for x in extreme_cues)
        width = max(high - low, 1e-6 * layout.target_sigma)
        min_width = math.sqrt(tolerance) * min(layout.target_sigma, layout.other_sigma, width / 12)
        knots = low + width * _INITIAL_KNOTS
        return fit_spline(partial(self.compute_tails, cue), knots, min_width, sigma_motor, tolerance)
