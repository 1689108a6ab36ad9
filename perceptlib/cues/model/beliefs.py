"""Beliefs: what an observer assumes about the sources, and so infers from its cues.

As in the paper, V, A, P and C are the squares of ``sigma_v``, ``sigma_a``, ``sigma_p`` and
``sigma_coupling``. ``Belief`` documents the methods that every subclass shares.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Values, logistic, logit
from perceptlib.cues.model.encoding import Encoding
from perceptlib.cues.model.posterior import Distribution, Normal, Posterior
from perceptlib.cues.model.sources import SourcePrior


class Belief:
    """A prior over (s_v, s_a), and the noise that the observer assumes its cues to have.

    Attributes
    ----------
    is_mixture : bool
        Whether the posteriors separate a common cause from independent causes.
    is_smooth : bool
        Whether the posterior means under each hypothesis are known to vary smoothly with the cues.
    """

    is_mixture = True
    is_smooth = True

    def compute_posteriors(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Return the posteriors of s_v and of s_a, given both cues."""
        raise NotImplementedError

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Distribution:
        """Return the posterior of one source, given only its cue ``x``."""
        raise NotImplementedError

    def compute_log_odds(self, x_v: Values, x_a: Values) -> Values:
        """Return the posterior log odds of a common cause."""
        return self.compute_posteriors(x_v, x_a)[0].log_odds

    def compute_common_probability(self, x_v: Values, x_a: Values) -> Floats:
        """Return the posterior probability of a common cause."""
        return logistic(self.compute_log_odds(x_v, x_a))

    def compute_prior(self, s_v: Values, s_a: Values) -> Floats:
        """Return the prior density over the plane, without the mass that lies exactly on s_v = s_a."""
        raise NotImplementedError(f"{type(self).__name__} does not follow from a prior over both sources.")

    def compute_diagonal_prior(self, s: Values) -> Floats:
        """Return the prior density along s_v = s_a = s of the mass that lies exactly there."""
        return np.zeros(np.shape(s))

    def compute_marginal_densities(self, x_v: float, x_a: float, s: Floats) -> list[Floats]:
        """Return the posterior densities of s_v and s_a, averaged over each cell of the even grid ``s``."""
        step = s[1] - s[0]
        edges = np.append(s - step / 2, s[-1] + step / 2)
        posteriors = self.compute_posteriors(x_v, x_a)
        return [posterior.compute_bin_probabilities(edges)[1:-1] / step for posterior in posteriors]


@dataclass
class GaussianBelief(Belief):
    """A belief whose posterior under each hypothesis is Gaussian, with a mean that is linear in the cues.

    A subclass implements ``compute_log_odds`` and ``compute_common_posteriors``.
    """

    V: float
    A: float
    source_prior: SourcePrior

    def compute_common_posteriors(self, x_v: Values, x_a: Values) -> tuple[Normal, Normal]:
        """Return the posteriors of s_v and of s_a, given a common cause."""
        raise NotImplementedError

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Normal:
        """Shrink the cue toward the prior's mean, by their precisions."""
        variance, P = (self.V, self.A)[cue], self.source_prior.sigma**2
        if math.isinf(P):
            return Normal(x, math.sqrt(variance))
        precision = 1 / variance + 1 / P
        return Normal((x / variance + self.source_prior.mean / P) / precision, precision**-0.5)

    def compute_posteriors(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Mix the posterior given a common cause with that given each cue separately."""
        log_odds = self.compute_log_odds(x_v, x_a)
        visual_posterior, auditory_posterior = self.compute_common_posteriors(x_v, x_a)
        return (
            Posterior(log_odds, visual_posterior, self.compute_unimodal_posterior(VISUAL, x_v)),
            Posterior(log_odds, auditory_posterior, self.compute_unimodal_posterior(AUDITORY, x_a)),
        )


class CausalBelief(Belief):
    """One source with probability ``p_common``, else two independent ones, drawn from ``source_prior``."""

    source_prior: SourcePrior
    p_common: float

    def compute_prior(self, s_v: Values, s_a: Values) -> Floats:
        """Return the prior density of two independent sources."""
        compute_density = self.source_prior.compute_density
        return (1 - self.p_common) * compute_density(s_v) * compute_density(s_a)

    def compute_diagonal_prior(self, s: Values) -> Floats:
        """Return the prior density of one common source."""
        return self.p_common * self.source_prior.compute_density(s)


@dataclass
class GaussianCausalBelief(GaussianBelief, CausalBelief):
    """Causal inference as in Beierholm, Körding, Shams & Ma (2007): each source is N(mu_p, P)."""

    p_common: float

    def compute_log_odds(self, x_v: Values, x_a: Values) -> Values:
        """Return log p(x_v, x_a | one source) − log p(x_v, x_a | two sources) + the prior log odds."""
        V, A, P, p = self.V, self.A, self.source_prior.sigma**2, self.p_common
        if p in (0, 1):
            return 0 * (x_v + x_a) + (math.inf if p else -math.inf)  # in the shape of the cues
        x_v, x_a = x_v - self.source_prior.mean, x_a - self.source_prior.mean
        D = V * A + V * P + A * P
        # Both log likelihoods omit the term −log 2π, which cancels.
        log_common_evidence = -((x_v - x_a) ** 2 * P + x_v**2 * A + x_a**2 * V) / (2 * D) - math.log(D) / 2
        log_independent_evidence = (
            -(x_v**2) / (2 * (V + P)) - x_a**2 / (2 * (A + P)) - math.log((V + P) * (A + P)) / 2
        )
        return log_common_evidence - log_independent_evidence + math.log(p / (1 - p))

    def compute_common_posteriors(self, x_v: Values, x_a: Values) -> tuple[Normal, Normal]:
        """Weight both cues and the prior's mean by their precisions."""
        V, A, P = self.V, self.A, self.source_prior.sigma**2
        precision = 1 / V + 1 / A + 1 / P
        posterior = Normal((x_v / V + x_a / A + self.source_prior.mean / P) / precision, precision**-0.5)
        return posterior, posterior


@dataclass
class NumericalCausalBelief(CausalBelief):
    """Causal inference with any prior over a source, and with noise that may depend on the source."""

    encoding: Encoding
    source_prior: SourcePrior
    p_common: float

    def compute_posteriors(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Integrate over the source numerically, under each hypothesis."""
        posterior_v, posterior_a = self.source_prior.compute_posteriors(
            *zip(self.encoding, (x_v, x_a), strict=True)
        )
        posterior_va = posterior_v.combine_posteriors(posterior_a)
        log_odds = logit(self.p_common) + np.log(posterior_va.evidence) - np.log(posterior_v.evidence)
        log_odds = log_odds - np.log(posterior_a.evidence)
        return Posterior(log_odds, posterior_va, posterior_v), Posterior(log_odds, posterior_va, posterior_a)

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Distribution:
        """Integrate over the source numerically."""
        return self.source_prior.compute_posteriors((self.encoding[cue], x))[0]


@dataclass
class CouplingBelief(GaussianBelief):
    """Sources near each other or anywhere: the prior is exp(−(s_v − s_a)² / 2C) + omega.

    Each source by itself has a flat ``source_prior``.
    """

    C: float
    omega: float = 0.0

    def compute_prior(self, s_v: Values, s_a: Values) -> Floats:
        """Return the unnormalized prior."""
        return np.exp(-((s_v - s_a) ** 2) / (2 * self.C)) + self.omega

    def compute_log_odds(self, x_v: Values, x_a: Values) -> Values:
        """Return the log odds of the coupled term of the prior against the constant term."""
        T = self.V + self.A + self.C
        log_evidence = math.log(self.C / T) / 2 - (x_a - x_v) ** 2 / (2 * T)
        return log_evidence - (math.log(self.omega) if self.omega else -math.inf)

    def compute_common_posteriors(self, x_v: Values, x_a: Values) -> tuple[Normal, Normal]:
        """Move each cue toward the other by a fixed fraction of their difference."""
        V, A, C = self.V, self.A, self.C
        T = V + A + C
        visual_posterior = Normal((x_v * (A + C) + x_a * V) / T, math.sqrt(V * (A + C) / T))
        return visual_posterior, Normal((x_a * (V + C) + x_v * A) / T, math.sqrt(A * (V + C) / T))


@dataclass
class CriterionBelief(Belief):
    """Certain of one source if the cues are within ``kappa``, else of two; ``base`` locates the sources."""

    base: Belief
    kappa: float

    def compute_log_odds(self, x_v: Values, x_a: Values) -> Values:
        """Return log odds that are effectively infinite, but continuous, so that a solver can locate 0."""
        return 1e12 * (1 - np.abs(x_v - x_a) / self.kappa)

    def compute_posteriors(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Return the posteriors of ``base`` with the criterion's log odds."""
        log_odds = self.compute_log_odds(x_v, x_a)
        return [posterior._replace(log_odds=log_odds) for posterior in self.base.compute_posteriors(x_v, x_a)]

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Distribution:
        """Return the unimodal posterior of ``base``."""
        return self.base.compute_unimodal_posterior(cue, x)
