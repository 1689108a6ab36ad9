"""Observers for the tests of the forward model: fixed ones, random ones, and two written as a user would."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st
from scipy.stats import binom

from perceptlib import cues

POSITIONS = [-10, -5, 0, 5, 10]
PAPER = cues.CausalInference(p_common=0.28, sigma_v=2.14, sigma_a=9.2, sigma_p=12.3)
ROACH = cues.Roach(sigma_v=2, sigma_a=8, sigma_coupling=5, omega=0.2)
OBSERVERS = {strategy: replace(PAPER, strategy=strategy) for strategy in cues.STRATEGIES} | {
    "fusion": cues.Fusion(sigma_v=2, sigma_a=6),
    "segregation": cues.Segregation(sigma_v=2, sigma_a=6, sigma_p=9),
    "bresciani": cues.Bresciani(sigma_v=2, sigma_a=8, sigma_coupling=5),
    "roach": ROACH,
    "grid": cues.GridPrior(sigma_v=2.5, sigma_a=6, positions=POSITIONS, table=1 + 5 * np.eye(5)),
}


@dataclass(frozen=True, kw_only=True)
class CustomRoach(cues.Observer):
    """Roach's observer, defined by overriding methods."""

    sigma_coupling: cues.Scale
    omega: cues.Ratio

    def common_cause(self, x_v, x_a):
        total_variance = self.sigma_v**2 + self.sigma_a**2 + self.sigma_coupling**2
        coupled_evidence = (
            self.sigma_coupling / np.sqrt(total_variance) * np.exp(-((x_a - x_v) ** 2) / (2 * total_variance))
        )
        return coupled_evidence / (coupled_evidence + self.omega)

    def estimate(self, x_v, x_a):
        total_variance = self.sigma_v**2 + self.sigma_a**2 + self.sigma_coupling**2
        shift = self.common_cause(x_v, x_a) * (x_a - x_v) / total_variance
        return x_v + shift * self.sigma_v**2, x_a - shift * self.sigma_a**2

    def prior(self, s_v, s_a):
        return self.omega + np.exp(-((s_v - s_a) ** 2) / (2 * self.sigma_coupling**2))


@dataclass(frozen=True, kw_only=True)
class Capture(cues.Observer):
    """Locates the sound at the flash if the cues are within ``limit``, so its estimate is discontinuous."""

    limit: cues.Scale = 8.0

    def common_cause(self, x_v, x_a):
        return np.abs(x_v - x_a) < self.limit

    def estimate(self, x_v, x_a):
        return x_v, np.where(self.common_cause(x_v, x_a), x_v, x_a)


def draw_observers(name, sigma_range=(0.3, 40.0)):
    """Return a Hypothesis strategy that draws observers from ``sample_observer``."""
    return st.integers(0, 2**32).map(
        lambda seed: sample_observer(name, np.random.default_rng(seed), sigma_range)
    )


def sample_observer(name, rng, sigma_range=(0.3, 40.0)):
    """Sample an observer like ``OBSERVERS[name]``, with log-uniform sigmas that often lie at a bound."""

    def sample_sigma():
        return float(
            np.clip(
                np.exp(rng.uniform(np.log(sigma_range[0]) - 0.5, np.log(sigma_range[1]) + 0.5)), *sigma_range
            )
        )

    sampled_values = {
        "p_common": rng.choice([0, 1, 1e-4, 0.9999, *rng.random(8)]),
        "omega": 10 ** rng.uniform(-4, 1),
        "mu_p": rng.choice([0, rng.uniform(-6, 6)]),
    } | {name: sample_sigma() for name in ("sigma_v", "sigma_a", "sigma_p", "sigma_coupling")}
    observer = OBSERVERS[name]
    changes = {name: sampled_values[name] for name in observer.parameters() if name in sampled_values}
    if name == "grid":
        changes["table"] = rng.random((5, 5)) * (rng.random((5, 5)) < 0.7) + np.diag(rng.exponential(2, 5))
    return replace(observer, **changes)


def assert_plausible_counts(probabilities, counts, trial_count):
    """Assert that each count is a plausible binomial draw, allowing a quadrature error of 1e-4."""
    lower_tail = binom.cdf(counts, trial_count, np.clip(probabilities - 1e-4, 0, 1))
    upper_tail = binom.sf(counts - 1, trial_count, np.clip(probabilities + 1e-4, 0, 1))
    assert min(lower_tail.min(), upper_tail.min()) > 1e-7
