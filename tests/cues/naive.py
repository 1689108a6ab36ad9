"""Slow reference implementations of the cue model, which share no code with the library."""

from itertools import pairwise

import numpy as np
from scipy.special import expit, logit, logsumexp, ndtr, softmax
from scipy.stats import multivariate_normal, norm

from perceptlib import cues


def compute_hypotheses(observer, x_v, x_a):
    """Return w, and the (visual, auditory) posterior means given a common cause and independent causes."""
    V, A = observer.sigma_v**2, observer.sigma_a**2
    x_v, x_a = np.broadcast_arrays(x_v, x_a)
    if isinstance(observer, cues.Bresciani):
        C, disparity = observer.sigma_coupling**2, x_a - x_v
        T = V + A + C
        z = np.sqrt(C / T) * np.exp(-(disparity**2) / (2 * T))
        w = z / (z + observer.omega) if getattr(observer, "omega", 0) else np.ones_like(z)
        return w, (x_v + disparity * V / T, x_a - disparity * A / T), (x_v, x_a)
    prior_precision = observer.sigma_p**-2 if observer.sigma_p else 0.0
    fused_mean = (x_v / V + x_a / A + observer.mu_p * prior_precision) / (1 / V + 1 / A + prior_precision)
    independent_means = tuple(
        (x / variance + observer.mu_p * prior_precision) / (1 / variance + prior_precision)
        for x, variance in [(x_v, V), (x_a, A)]
    )
    if isinstance(observer, cues.CausalInference):
        P, x = observer.sigma_p**2, np.stack([x_v, x_a], axis=-1) - observer.mu_p
        common_term = multivariate_normal.logpdf(x, cov=[[V + P, P], [P, A + P]])
        independent_term = multivariate_normal.logpdf(x, cov=[[V + P, 0], [0, A + P]])
        w = expit(common_term - independent_term + logit(observer.p_common)).reshape(x_v.shape)
    else:
        w = np.full(x_v.shape, float(isinstance(observer, cues.Fusion)))
    return w, (fused_mean, fused_mean), independent_means


def compute_grid_posterior(observer, x_v, x_a):
    """Return the posterior of a grid prior, with shape (…, s_v, s_a). A cue of None is absent."""
    s = np.array(observer.positions)
    with np.errstate(divide="ignore"):
        log_posterior = np.log(observer.table)
    if x_v is not None:
        log_posterior = log_posterior - (x_v[..., None, None] - s[:, None]) ** 2 / (2 * observer.sigma_v**2)
    if x_a is not None:
        log_posterior = log_posterior - (x_a[..., None, None] - s) ** 2 / (2 * observer.sigma_a**2)
    return softmax(log_posterior, axis=(-2, -1))


def compute_common_probability(observer, x_v, x_a):
    """Return the posterior probability of a common cause."""
    if isinstance(observer, cues.GridPrior):
        return np.trace(compute_grid_posterior(observer, x_v, x_a), axis1=-2, axis2=-1)
    return compute_hypotheses(observer, x_v, x_a)[0]


def compute_estimates(observer, x_v, x_a, draw=0.5, buttons=None):
    """Return the (visual, auditory) estimates. A cue of None is absent; ``draw`` is matching's variate."""
    if isinstance(observer, cues.GridPrior):
        posterior = compute_grid_posterior(observer, x_v, x_a)
        return posterior.sum(axis=-1) @ observer.positions, posterior.sum(axis=-2) @ observer.positions
    w, common_means, independent_means = compute_hypotheses(
        observer, x_a if x_v is None else x_v, x_v if x_a is None else x_a
    )
    w = w * (x_v is not None and x_a is not None)
    strategy = getattr(observer, "strategy", "averaging")
    if strategy == "map":
        return tuple(
            _find_map_estimate(observer, w, common_means[cue], independent_means[cue], cue, buttons)
            for cue in range(2)
        )
    w = {"averaging": w, "selection": w > 0.5, "matching": w > draw}[strategy] * 1.0
    return tuple(w * common_means[cue] + (1 - w) * independent_means[cue] for cue in range(2))


def _find_map_estimate(observer, w, fused_mean, independent_mean, cue, buttons):
    """Return the most probable button or, without ``buttons``, the posterior mode."""
    common_sigma = (observer.sigma_v**-2 + observer.sigma_a**-2 + observer.sigma_p**-2) ** -0.5
    independent_sigma = ((observer.sigma_v, observer.sigma_a)[cue] ** -2 + observer.sigma_p**-2) ** -0.5
    w, fused_mean, independent_mean = w[..., None], fused_mean[..., None], independent_mean[..., None]
    if buttons is not None:
        edges = np.array([-np.inf, *compute_midpoints(buttons), np.inf])
        mass = np.diff(
            w * ndtr((edges - fused_mean) / common_sigma)
            + (1 - w) * ndtr((edges - independent_mean) / independent_sigma)
        )
        return np.array(buttons)[mass.argmax(axis=-1)]

    def compute_log_posterior(s):
        common_term, independent_term = (
            -(((s - fused_mean) / common_sigma) ** 2) / 2,
            -(((s - independent_mean) / independent_sigma) ** 2) / 2,
        )
        return np.logaddexp(
            common_term + np.log(w / common_sigma + 1e-300),
            independent_term + np.log((1 - w) / independent_sigma + 1e-300),
        )

    s = np.concatenate([fused_mean, independent_mean], axis=-1)
    for _ in range(60):  # mean shift from each mean
        common_term = (
            w
            / common_sigma**3
            * np.exp(-(((s - fused_mean) / common_sigma) ** 2) / 2 - compute_log_posterior(s).clip(-600))
        )
        independent_term = (
            (1 - w)
            / independent_sigma**3
            * np.exp(
                -(((s - independent_mean) / independent_sigma) ** 2) / 2 - compute_log_posterior(s).clip(-600)
            )
        )
        s = np.where(
            common_term + independent_term > 0,
            (common_term * fused_mean + independent_term * independent_mean)
            / (common_term + independent_term + 1e-300),
            s,
        )
    return np.take_along_axis(s, compute_log_posterior(s).argmax(axis=-1)[..., None], axis=-1)[..., 0]


def compute_midpoints(buttons):
    """Return the edges between adjacent buttons."""
    return np.array([(left_button + right_button) / 2 for left_button, right_button in pairwise(buttons)])


def sample_reports(observer, task, s_v, s_a, trial_count, rng):
    """Simulate (visual, auditory) reports, or unity judgements, in one condition."""
    x_v, x_a = (
        None if np.isnan(s) else rng.normal(s, sigma, trial_count)
        for s, sigma in [(s_v, observer.sigma_v), (s_a, observer.sigma_a)]
    )
    if isinstance(task, cues.Unity):
        criterion = rng.random(trial_count) if getattr(observer, "strategy", "") == "matching" else 0.5
        return np.where(
            rng.random(trial_count) < observer.lapse,
            rng.random(trial_count) < 0.5,
            compute_common_probability(observer, x_v, x_a) > criterion,
        )
    buttons = getattr(task, "buttons", None)
    reports = np.array(
        compute_estimates(observer, x_v, x_a, rng.random(trial_count), buttons)
    ) + observer.sigma_motor * rng.normal(size=(2, trial_count))
    if buttons is None:
        lapse_reports = rng.uniform(*task.limits, (2, trial_count))
    else:
        reports = np.array(buttons)[np.abs(reports[..., None] - buttons).argmin(axis=-1)]
        lapse_reports = rng.choice(buttons, (2, trial_count))
    return np.where(rng.random((2, trial_count)) < observer.lapse, lapse_reports, reports)


def compute_cdf(observer, cue, s_v, s_a, edges, line_count=1501, truncation_sigmas=7.0, buttons=None):
    """Return P(estimate < edge) for each edge, by bisection at evenly spaced values of the other cue."""
    stimuli, sigmas = (s_v, s_a), (observer.sigma_v, observer.sigma_a)
    line_count = max(
        line_count, int(30 * truncation_sigmas * sigmas[cue] / sigmas[1 - cue])
    )  # the curve can be that steep
    u = np.linspace(-truncation_sigmas, truncation_sigmas, line_count)
    x_other = stimuli[1 - cue] + sigmas[1 - cue] * u + np.zeros((len(edges), 1))

    def compute_estimate(z, draw=0.5):
        x_target = stimuli[cue] + sigmas[cue] * z
        return compute_estimates(
            observer, *((x_target, x_other) if cue == 0 else (x_other, x_target)), draw, buttons
        )[cue]

    z, step = np.zeros(x_other.shape), truncation_sigmas
    for _ in range(32):
        z, step = z + np.where(compute_estimate(z) < np.array(edges)[:, None], step, -step), step / 2
    return ndtr(z) @ norm.pdf(u) * (u[1] - u[0])


def compute_button_probabilities(observer, cue, s_v, s_a, buttons, **options):
    """Return the probability of each button in one condition."""
    if getattr(observer, "strategy", "") == "matching":
        cdf = [_compute_matching_cdf(observer, cue, s_v, s_a, edge) for edge in compute_midpoints(buttons)]
    else:
        cdf = compute_cdf(observer, cue, s_v, s_a, compute_midpoints(buttons), buttons=buttons, **options)
    return np.diff(cdf, prepend=0, append=1)


def _compute_matching_cdf(observer, cue, s_v, s_a, edge, line_count=1501):
    """Integrate w up to the fused threshold, and 1 − w up to the segregated one, by Gauss-Legendre."""
    stimuli, sigmas = (s_v, s_a), (observer.sigma_v, observer.sigma_a)
    u = np.linspace(-6, 6, line_count)[:, None]
    nodes, weights = np.polynomial.legendre.leggauss(100)

    def evaluate_hypotheses(z):
        x_target, x_other = stimuli[cue] + sigmas[cue] * z, stimuli[1 - cue] + sigmas[1 - cue] * u
        return compute_hypotheses(observer, *((x_target, x_other) if cue == 0 else (x_other, x_target)))

    integral = 0.0
    for outcome_index in (1, 2):
        intercept, unit_estimate = (
            evaluate_hypotheses(0.0)[outcome_index][cue],
            evaluate_hypotheses(1.0)[outcome_index][cue],
        )
        half_width = (np.clip((edge - intercept) / (unit_estimate - intercept), -6, 6) + 6) / 2
        z = -6 + half_width * (nodes + 1)
        w = evaluate_hypotheses(z)[0]
        integral += np.sum(
            (w if outcome_index == 1 else 1 - w) * norm.pdf(z) * half_width * weights * norm.pdf(u)
        )
    return integral * (u[1, 0] - u[0, 0])


def compute_same_probability(observer, s_v, s_a, line_count=2001, point_count=201):
    """Return P(w > ½), by scanning oblique lines and bisecting wherever the judgement changes."""
    u, z = np.linspace(-6, 6, line_count), np.linspace(-6, 6, point_count)

    def is_same(z, u):
        z_v, z_a = 0.8 * z + 0.6 * u, 0.8 * u - 0.6 * z  # a grid prior's boundaries can run along an axis
        return (
            compute_common_probability(observer, s_v + observer.sigma_v * z_v, s_a + observer.sigma_a * z_a)
            > 0.5
        )

    same_mask = is_same(z, u[:, None])
    row, column = np.nonzero(same_mask[:, 1:] != same_mask[:, :-1])
    starts_same_mask, root, step = same_mask[row, column], z[column] + (z[1] - z[0]) / 2, (z[1] - z[0]) / 4
    for _ in range(25 if len(row) else 0):
        root, step = root + np.where(is_same(root, u[row]) == starts_same_mask, step, -step), step / 2
    mass = same_mask[:, -1] + np.bincount(row, np.where(starts_same_mask, 1, -1) * ndtr(root), line_count)
    return mass @ norm.pdf(u) * (u[1] - u[0])


def compute_log_density(observer, s_v, s_a, r_v=None, r_a=None, point_count=801, truncation_sigmas=9.0):
    """Return the log density of one or both pointing reports, with motor noise, by a sum over cues."""
    u = np.linspace(-truncation_sigmas, truncation_sigmas, point_count)
    x_v, x_a = np.meshgrid(s_v + observer.sigma_v * u, s_a + observer.sigma_a * u, indexing="ij")
    log_terms = norm.logpdf(u[:, None]) + norm.logpdf(u) + 2 * np.log(u[1] - u[0])
    for report, estimate in zip((r_v, r_a), compute_estimates(observer, x_v, x_a), strict=True):
        if report is not None:
            log_terms = log_terms + norm.logpdf(report, estimate, observer.sigma_motor)
    return logsumexp(log_terms)
