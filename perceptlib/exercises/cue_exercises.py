"""The coding exercises of lessons 0 to 3."""

from collections.abc import Callable

import numpy as np
from numpy import array, log
from numpy.typing import ArrayLike, NDArray
from scipy.stats import norm

from perceptlib import cues
from perceptlib.exercises.checking import CodingExercise


def square_error(error: NDArray) -> NDArray:
    """Return the quadratic loss. Feedback shows this function's name to the student."""
    return error**2


def _compute_risks(positions: NDArray, posterior: NDArray, loss: Callable[[NDArray], NDArray]) -> NDArray:
    """Return the expected ``loss`` of reporting each of ``positions``."""
    return loss(positions[:, None] - positions) @ posterior


def _fuse_cues(x_v: float, x_a: float, sigma_v: float, sigma_a: float) -> NDArray:
    """Return the reliability-weighted mean of the two cues."""
    return cues.Fusion(sigma_v=sigma_v, sigma_a=sigma_a).estimate(x_v, x_a)[0]


def _normalize_sum(values: NDArray) -> NDArray:
    """Scale ``values`` to sum to 1."""
    return values / values.sum()


def _simulate_estimates(
    s_v: float, s_a: float, noise_v: NDArray, noise_a: NDArray, *, sigmas: tuple = (3, 6), cue: int = 1
) -> NDArray:
    """Return the lesson observer's estimates of ``cue``, for standard normal noise scaled by ``sigmas``."""
    observer = cues.CausalInference(p_common=0.5, sigma_v=3, sigma_a=6, sigma_p=15)
    return observer.estimate(s_v + sigmas[0] * noise_v, s_a + sigmas[1] * noise_a)[cue]


def _sum_squares(observations: NDArray, predictions: ArrayLike) -> float:
    """Return the residual sum of squares."""
    return square_error(observations - predictions).sum()


_POSITIONS, _POSTERIOR = array([-10, -5, 0, 5, 10]), array([0.4, 0.15, 0.05, 0.1, 0.3])

EXERCISES = {
    # Lesson 0
    "p_right": CodingExercise(
        [(6, 0, 6), (1, 3, 4), (-2, -2, 3)],
        lambda s, pse, sigma: norm.cdf(s, pse, sigma),
        {
            "That is the chance of “left”. Check the sign of z.": norm.sf,
            "That is the bell curve's height. You need its area: norm.cdf.": lambda s, pse, sigma: norm.pdf(
                (s - pse) / sigma
            ),
            "Divide by the SD, not by the variance.": lambda s, pse, sigma: norm.cdf(s, pse, sigma**2),
            "The curve must pass 0.5 at the PSE, so subtract the PSE from s.": (
                lambda s, pse, sigma: norm.cdf(s, -pse, sigma)
            ),
            "The PSE is left out. Measure s from it.": lambda s, _, sigma: norm.cdf(s, 0, sigma),
        },
    ),
    "log_likelihood": CodingExercise(
        [(array([0.2, 0.5, 0.9]), array([1, 6, 8]), 10), (array([0.3, 0.6]), array([0, 4]), 4)],
        lambda p, k, n: k @ log(p) + (n - k) @ log(1 - p),
        {
            "The “left” answers are data too. Each has probability 1 − p.": lambda p, k, _: k @ log(p),
            "The sign is wrong: the logarithm of a probability is negative.": (
                lambda p, k, n: -k @ log(p) - (n - k) @ log(1 - p)
            ),
            "That is one term for each direction. Add them up.": (
                lambda p, k, n: k * log(p) + (n - k) * log(1 - p)
            ),
            "Only trials − rights of the answers were “left”.": lambda p, k, n: (
                k * log(p) + n * log(1 - p)
            ).sum(),
        },
    ),
    "best_guess": CodingExercise(
        [
            (_POSITIONS, _POSTERIOR, square_error),
            (_POSITIONS, _POSTERIOR, abs),
            (_POSITIONS, _POSTERIOR[::-1], abs),
        ],
        lambda positions, posterior, loss: positions[_compute_risks(positions, posterior, loss).argmin()],
        {
            "That is the position in the list. Return the place that stands there.": (
                lambda *args: _compute_risks(*args).argmin()
            ),
            "That is the worst guess. A loss should be as small as possible.": (
                lambda *args: args[0][_compute_risks(*args).argmax()]
            ),
            "That is the most probable place, whatever the loss.": lambda *args: args[0][args[1].argmax()],
            "Weight each miss's loss by the belief in that place.": lambda *_: 0,
        },
    ),
    # Lesson 1
    "fuse": CodingExercise(
        [(0, 10, 3, 6), (-5, 15, 8, 2), (4, 6, 5, 5)],
        _fuse_cues,
        {
            "The weights are swapped: the smaller SD gets the larger weight.": (
                lambda x_v, x_a, sigma_v, sigma_a: _fuse_cues(x_v, x_a, sigma_a, sigma_v)
            ),
            "You weighted by 1/σ. Reliability is 1/σ².": lambda x_v, x_a, sigma_v, sigma_a: _fuse_cues(
                x_v, x_a, sigma_v**0.5, sigma_a**0.5
            ),
            "The weights must add up to 1. Divide by the total reliability.": (
                lambda x_v, x_a, sigma_v, sigma_a: x_v / sigma_v**2 + x_a / sigma_a**2
            ),
        },
    ),
    "posterior": CodingExercise(
        [
            (array([0.1, 0.6, 0.3]), array([0.2, 0.1, 0.4]), array([0.5, 0.3, 0.2])),
            (array([0.5, 0.1]), array([0.1, 0.2]), array([0.2, 0.8])),
        ],
        lambda p_x_v, p_x_a, prior: _normalize_sum(p_x_v * p_x_a * prior),
        {
            "The shape is right. Now divide by the sum, so that it adds up to 1.": (
                lambda p_x_v, p_x_a, prior: p_x_v * p_x_a * prior
            ),
            "Independent evidence multiplies. Adding would believe a place that only one cue allows.": (
                lambda p_x_v, p_x_a, prior: _normalize_sum((p_x_v + p_x_a) * prior)
            ),
            "The prior is left out.": lambda p_x_v, p_x_a, _: _normalize_sum(p_x_v * p_x_a),
        },
    ),
    # Lesson 2
    "one_cause": CodingExercise(
        [(0.02, 0.01, 0.2), (0.001, 0.004, 0.7), (0.03, 0.03, 0.5)],
        lambda p_x_c1, p_x_c2, p_common: p_common * p_x_c1 / (p_common * p_x_c1 + (1 - p_common) * p_x_c2),
        {
            "The prior is left out. Multiply each story's likelihood by it.": lambda p_x_c1, p_x_c2, _: (
                p_x_c1 / (p_x_c1 + p_x_c2)
            ),
            "Those are the odds. Divide by the sum of both scores.": lambda p_x_c1, p_x_c2, p_common: (
                p_common * p_x_c1 / ((1 - p_common) * p_x_c2)
            ),
            "Two causes have a prior too: 1 − p_common.": lambda p_x_c1, p_x_c2, p_common: (
                p_common * p_x_c1 / (p_common * p_x_c1 + p_x_c2)
            ),
        },
    ),
    "answers": CodingExercise(
        [(0, 14, array([0.5, -1, 0]), array([-1, 0.3, 2])), (5, -5, array([1.0, 0]), array([0, 1.0]))],
        _simulate_estimates,
        {
            "You gave the observer the sources. It only ever gets cues: source plus noise.": (
                lambda s_v, s_a, *_: _simulate_estimates(s_v, s_a, array(0), array(0))
            ),
            "The noise has an SD of 1. Multiply it by that sense's sigma.": lambda *args: _simulate_estimates(
                *args, sigmas=(1, 1)
            ),
            "Scale the noise by the SD, not by the variance.": lambda *args: _simulate_estimates(
                *args, sigmas=(9, 36)
            ),
            "Those are the visual estimates. The auditory ones come second.": lambda *args: (
                _simulate_estimates(*args, cue=0)
            ),
        },
    ),
    # Lesson 3
    "r_squared": CodingExercise(
        [(array([0.1, 0.7, 0.2]), array([0.2, 0.5, 0.3])), (array([0.1, 0.3, 0.6]), array([0.5, 0.3, 0.2]))],
        lambda y, y_hat: 1 - _sum_squares(y, y_hat) / _sum_squares(y, y.mean()),
        {
            "That is the share that the model leaves. Subtract it from 1.": (
                lambda y, y_hat: _sum_squares(y, y_hat) / _sum_squares(y, y.mean())
            ),
            "Measure the total from the people's mean, not from 0.": (
                lambda y, y_hat: 1 - _sum_squares(y, y_hat) / _sum_squares(y, 0)
            ),
            "That is a squared correlation, which forgives a model for being upside down.": (
                lambda y, y_hat: np.corrcoef(y, y_hat)[0, 1] ** 2
            ),
        },
    ),
    "bic": CodingExercise(
        [(-500, 4, 525), (-40.5, 3, 35)],
        lambda log_likelihood, k, n: k * log(n) - 2 * log_likelihood,
        {
            "A better fit must lower BIC. Check the sign.": lambda log_likelihood, k, n: (
                k * log(n) + 2 * log_likelihood
            ),
            "The log-likelihood counts double.": lambda log_likelihood, k, n: k * log(n) - log_likelihood,
            "Use the natural logarithm, np.log.": lambda log_likelihood, k, n: (
                k * np.log10(n) - 2 * log_likelihood
            ),
            "That is AIC. BIC's charge grows with the number of trials.": lambda log_likelihood, k, _: (
                2 * k - 2 * log_likelihood
            ),
        },
    ),
}
