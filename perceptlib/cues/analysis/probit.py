"""The posterior of one psychometric function, by adaptive importance sampling.

P(yes) = lapse / 2 + (1 − lapse) · Φ((x + (weight − ½) · conflict − pse) / threshold)

With a few dozen trials the likelihood is often skewed or has no maximum, so neither its curvature nor its
profile gives calibrated intervals. The proposal is a multivariate t distribution, whose mean and covariance
are matched to the weighted draws of the previous round.
"""

from typing import NamedTuple

import numpy as np

from perceptlib.cues.arrays import Floats, Values

DRAW_COUNT = 4_000
PILOT_DRAW_COUNT = 400  # in each round of adaptation
MAX_ROUNDS = 30
PROPOSAL_DF = 5  # the degrees of freedom of the proposal
LAPSE_PRIOR_BETA = 30  # lapse ~ Beta(1, LAPSE_PRIOR_BETA)


class ProbitDraws(NamedTuple):
    """Equally weighted posterior draws in random order, each of shape (DRAW_COUNT,)."""

    pse: Floats
    threshold: Floats
    weight: Floats
    lapse: Floats


def compute_yes_probability(x: Floats, pse: Values, threshold: Values, lapse: Values) -> Floats:
    """Evaluate a cumulative Gaussian with symmetric lapses."""
    from scipy.special import ndtr

    return lapse / 2 + (1 - lapse) * ndtr((x - pse) / threshold)


def sample_probit(x: Floats, conflict: Floats, responses: Floats, rng: np.random.Generator) -> ProbitDraws:
    """Sample the posterior, given each trial's stimulus ``x``, ``conflict`` and binary response (0 or 1).

    A single non-zero conflict confounds the weight with the PSE, which is then fixed at 0.
    """
    from scipy.special import expit, log_expit

    conditions, condition_indices = np.unique(np.c_[x, conflict], axis=0, return_inverse=True)
    yes_counts, no_counts = (
        np.bincount(condition_indices.ravel(), weights) for weights in (responses, 1 - responses)
    )
    span, is_pse_fixed = np.ptp(x), np.ptp(conflict) == 0 and conflict[0] != 0
    # The coordinates z standardize the normal priors of the PSE, the log threshold and the weight. The
    # fourth coordinate is the logit of the lapse rate, for which these values only start the proposal.
    center = np.array([0 if is_pse_fixed else (x.min() + x.max()) / 2, np.log(span / 4), 0.5, -4])
    scale = np.array([span * (1e-6 if is_pse_fixed else 1), 1.5, 1, 1.3])

    def to_parameters(z: Floats) -> ProbitDraws:
        """Convert standardized coordinates to parameters."""
        pse, log_threshold, weight, logit = (center + scale * np.clip(z, -20, 20)).T
        return ProbitDraws(pse, np.exp(log_threshold), weight, expit(logit))

    def compute_log_posterior(z: Floats) -> Floats:
        """Return the unnormalized log posterior density of each row of ``z``."""
        pse, threshold, weight, lapse = (values[:, None] for values in to_parameters(z))
        stimuli, logit = conditions[:, 0] + (weight - 0.5) * conditions[:, 1], center[3] + scale[3] * z[:, 3]
        p = compute_yes_probability(stimuli, pse, threshold, lapse).clip(1e-15, 1 - 1e-15)
        log_prior = log_expit(logit) + LAPSE_PRIOR_BETA * log_expit(-logit) - (z[:, :3] ** 2).sum(axis=1) / 2
        return log_prior + np.log(p) @ yes_counts + np.log1p(-p) @ no_counts

    def sample_proposal(mean: Floats, cholesky: Floats, draw_count: int) -> tuple[Floats, Floats]:
        """Return ``draw_count`` draws from the proposal, and their log importance weights."""
        t = rng.normal(size=(draw_count, 4))
        t /= np.sqrt(rng.chisquare(PROPOSAL_DF, (draw_count, 1)) / PROPOSAL_DF)
        z = mean + t @ cholesky.T
        blocks = np.array_split(z, 1 + draw_count * len(conditions) // 1_000_000)  # to bound the memory
        log_proposal = -(PROPOSAL_DF + 4) / 2 * np.log1p((t**2).sum(axis=1) / PROPOSAL_DF)
        return z, np.concatenate([compute_log_posterior(block) for block in blocks]) - log_proposal

    cholesky: np.ndarray = np.eye(4)
    mean, adequate_round_count = np.zeros(4), 0
    for _ in range(MAX_ROUNDS):
        z, log_weights = sample_proposal(mean, cholesky, PILOT_DRAW_COUNT)
        weights = np.exp(log_weights - log_weights.max())
        if weights.sum() ** 2 / (weights**2).sum() > PILOT_DRAW_COUNT / 5:  # the effective sample size
            adequate_round_count += 1
        # Truncating the largest weights keeps the proposal from collapsing onto one point.
        weights = np.exp(np.minimum(log_weights - np.sort(log_weights)[-PILOT_DRAW_COUNT // 12], 0))
        mean, cholesky = np.average(z, 0, weights), np.linalg.cholesky(np.cov(z.T, aweights=weights))
        if adequate_round_count == 2:
            break
    z, log_weights = sample_proposal(mean, cholesky, DRAW_COUNT)
    weights = np.exp(log_weights - log_weights.max())
    return to_parameters(z[rng.choice(DRAW_COUNT, DRAW_COUNT, p=weights / weights.sum())])
