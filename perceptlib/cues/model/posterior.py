"""The posterior over one source, given the cues. Every array broadcasts against the cues."""

import math
from typing import NamedTuple, Protocol, Self

import numpy as np

from perceptlib.cues.arrays import Floats, Values, logistic
from perceptlib.cues.model.normal import compute_normal_bins
from perceptlib.cues.model.peaks import Peaks, find_mixture_peaks


class Distribution(Protocol):
    """The posterior over one source under one causal hypothesis."""

    @property
    def mean(self) -> Values:
        """The posterior mean."""

    def compute_bin_probabilities(self, edges: Floats) -> Floats:
        """Return the probabilities below, between and above the increasing ``edges``, on a new last axis."""

    def find_peaks(self, other_component: Self, log_odds: Values) -> Peaks:
        """Find the two highest peaks of its mixture with ``other_component``, at ``log_odds``."""


class Normal(NamedTuple):
    """A Gaussian ``Distribution``. Its ``sigma`` is NaN if only the mean is known."""

    mean: Values
    sigma: float = math.nan

    def compute_bin_probabilities(self, edges: Floats) -> Floats:
        """Return the probabilities below, between and above the increasing ``edges``, on a new last axis."""
        return compute_normal_bins(edges, self.mean, self.sigma)

    def find_peaks(self, other_component: "Normal", log_odds: Values) -> Peaks:
        """Find the peaks of the mixture of this Gaussian and ``other_component``, at ``log_odds``."""
        return find_mixture_peaks(self, other_component, log_odds)


class Posterior(NamedTuple):
    """A mixture over two causal hypotheses.

    Attributes
    ----------
    log_odds : float or ndarray
        The posterior log odds of a common cause.
    common_cause, independent_causes : Distribution
        The posterior over the source under each hypothesis.
    """

    log_odds: Values
    common_cause: Distribution
    independent_causes: Distribution

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> "Posterior":
        """Create the posterior of an observer that considers a single hypothesis."""
        return cls(-math.inf, distribution, distribution)

    @property
    def w(self) -> Floats:
        """The posterior probability of a common cause."""
        return logistic(self.log_odds)

    def compute_mean(self) -> Values:
        """Return the mean of the mixture."""
        if self.common_cause is self.independent_causes:
            return self.common_cause.mean
        w = self.w
        return w * self.common_cause.mean + (1 - w) * self.independent_causes.mean

    def compute_bin_probabilities(self, edges: Floats) -> Floats:
        """Return the probabilities below, between and above the increasing ``edges``, on a new last axis."""
        common_posterior, independent_posterior = self.common_cause, self.independent_causes
        if common_posterior is independent_posterior:
            return common_posterior.compute_bin_probabilities(edges)
        w = np.expand_dims(self.w, -1)
        probabilities = w * common_posterior.compute_bin_probabilities(edges)
        probabilities += (1 - w) * independent_posterior.compute_bin_probabilities(edges)
        return probabilities

    def find_peaks(self) -> Peaks:
        """Find the two highest local maxima of the mixture."""
        return self.common_cause.find_peaks(self.independent_causes, self.log_odds)

    def find_mode(self) -> Floats:
        """Find the global maximum of the mixture."""
        first_peak, second_peak, log_ratio = self.find_peaks()
        return np.where(log_ratio > 0, first_peak, second_peak)
