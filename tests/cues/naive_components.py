"""Trials of observers with any noise and prior, simulated on a dense grid with no code of the library."""

import numpy as np
from scipy.stats import laplace, norm

NOISE_PROFILES = {
    "constant": lambda s, parameters, suffix: 1 + 0 * s,
    "saturating": lambda s, parameters, suffix: (
        1 + parameters[f"rise_{suffix}"] * -np.expm1(-parameters[f"rate_{suffix}"] * abs(s))
    ),
    "heading": lambda s, parameters, suffix: np.hypot(
        1, parameters[f"growth_{suffix}"] * 180 / np.pi * np.sin(np.radians(s))
    ),
    "weber": lambda s, parameters, suffix: np.maximum(s, 1e-9),
}
PEAK_DISTRIBUTIONS = {"gaussian": None, "peaked": laplace, "mixed": norm}


def sample_posteriors(parameters, noise, prior, s_v, s_a, trial_count, rng, s):
    """Sample cues; return the posteriors over ``s`` given a common cause and independent causes, and w."""
    prior_masses = norm.pdf(s, parameters["mu_p"], parameters["sigma_p"])
    if PEAK_DISTRIBUTIONS[prior]:
        prior_masses += parameters["peak_weight"] * (
            PEAK_DISTRIBUTIONS[prior].pdf(s, parameters["mu_p"], parameters["peak_scale"]) - prior_masses
        )
    prior_masses, x, likelihoods = prior_masses * (s[1] - s[0]), [], []
    for suffix, source in zip("va", (s_v, s_a), strict=True):
        sigma = parameters[f"sigma_{suffix}"] * (
            1 if None in (s_v, s_a) else parameters[f"attention_{suffix}"]
        )
        if source is None:
            x.append(None)
            likelihoods.append(np.ones((trial_count, len(s))))
            continue
        mean = parameters[f"gain_{suffix}"] * source + parameters[f"offset_{suffix}"]
        x.append(rng.normal(mean, sigma * NOISE_PROFILES[noise](source, parameters, suffix), trial_count))
        width = parameters[f"assumed_{suffix}"] * sigma * NOISE_PROFILES[noise](s, parameters, suffix)
        likelihoods.append(np.exp(-(np.minimum((x[-1][:, None] - s) / width, 25).clip(-25) ** 2) / 2) / width)
    common_posterior, independent_posteriors = (
        likelihoods[0] * likelihoods[1] * prior_masses,
        [term * prior_masses for term in likelihoods],
    )
    if None in (s_v, s_a):
        w = np.zeros(trial_count)
    elif "kappa" in parameters:
        w = 1.0 * (abs(x[0] - x[1]) < parameters["kappa"])
    else:
        evidence = parameters["p_common"] * common_posterior.sum(axis=1)
        w = evidence / (
            evidence
            + (1 - parameters["p_common"])
            * independent_posteriors[0].sum(axis=1)
            * independent_posteriors[1].sum(axis=1)
        )
    return _normalize_rows(common_posterior), [_normalize_rows(term) for term in independent_posteriors], w


def apply_strategy(common_posterior, independent_posteriors, w, strategy, rng):
    """Return the posteriors on which the strategy acts, and whether the observer reports "same"."""
    same_mask = w > (rng.random(len(w)) if strategy == "matching" else 0.5)
    weight = (1.0 * same_mask if strategy in ("selection", "matching") else w)[:, None]
    return [weight * common_posterior + (1 - weight) * term for term in independent_posteriors], same_mask


def compute_estimates(posterior, s, strategy):
    """Return the mode or the mean of each row of ``posterior``."""
    return s[posterior.argmax(axis=1)] if strategy == "map" else posterior @ s


def select_bins(posterior, s, strategy, edges):
    """Return the index of the reported bin on each trial."""
    if strategy == "map":
        return (posterior @ np.eye(len(edges) + 1)[np.searchsorted(edges, s)]).argmax(axis=1)
    return np.searchsorted(edges, posterior @ s)


def _normalize_rows(weights):
    """Scale each row to sum to 1."""
    return weights / weights.sum(axis=1, keepdims=True)
