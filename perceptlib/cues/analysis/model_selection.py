"""Random-effects Bayesian model selection: the frequency of each model in a population.

The method is the variational one of Stephan, Penny, Daunizeau, Moran & Friston (2009), with the protected
exceedance probability of Rigoux, Stephan, Friston & Daunizeau (2014).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from perceptlib.cues.arrays import Floats
from perceptlib.errors import InputError


@dataclass(frozen=True, eq=False)
class ModelFrequencies:  # numpydoc ignore=PR01
    """The posterior over a population in which each subject follows one model.

    Attributes
    ----------
    expected : ndarray, shape (model_count,)
        The expected fraction of subjects who follow each model.
    exceedance : ndarray, shape (model_count,)
        The probability that each model is the most frequent.
    null_probability : float
        The probability that all models are equally frequent (the Bayesian omnibus risk).
    """

    expected: Floats
    exceedance: Floats
    null_probability: float

    @property
    def protected_exceedance(self) -> Floats:
        """The exceedance probability, allowing that all models may be equally frequent."""
        return self.exceedance * (1 - self.null_probability) + self.null_probability / len(self.expected)


def model_frequencies(log_evidence: ArrayLike) -> ModelFrequencies:
    """Infer the frequency of each model in the population, by random-effects model selection.

    Parameters
    ----------
    log_evidence : array_like, shape (subject_count, model_count)
        The log evidence of each model for each subject, such as −BIC/2.

    Returns
    -------
    ModelFrequencies
        The expected frequencies and the exceedance probabilities.

    Raises
    ------
    InputError
        If ``log_evidence`` is not a finite, non-empty matrix.
    """
    from scipy.special import digamma, expit, gammaln, logsumexp, softmax

    evidence = np.asarray(log_evidence, dtype=float)
    if evidence.ndim != 2 or not evidence.size or not np.isfinite(evidence).all():
        problem = "log_evidence must be finite, with a row for each subject and a column for each model."
        raise InputError(problem, parameter="log_evidence", value=log_evidence)
    evidence, model_count = evidence - evidence.max(axis=1, keepdims=True), evidence.shape[1]

    alpha = np.ones(model_count)  # the parameters of the Dirichlet posterior, from a uniform prior
    for _ in range(10_000):
        previous_alpha, alpha = alpha, 1 + softmax(evidence + digamma(alpha), axis=1).sum(axis=0)
        if np.abs(alpha - previous_alpha).max() < 1e-10:
            break

    log_frequency = digamma(alpha) - digamma(alpha.sum())
    log_normalizer = gammaln(alpha.sum()) - gammaln(alpha).sum()
    divergence = log_normalizer - gammaln(model_count) + (alpha - 1) @ log_frequency
    free_energy = logsumexp(evidence + log_frequency, axis=1).sum() - divergence
    null_energy = logsumexp(evidence - np.log(model_count), axis=1).sum()
    null_probability = float(expit(null_energy - free_energy))
    return ModelFrequencies(alpha / alpha.sum(), _compute_exceedance(alpha), null_probability)


def _compute_exceedance(alpha: Floats) -> Floats:
    """Return P(each Dirichlet component is the largest), by quadrature over independent gamma variables."""
    from scipy.special import gammainc, gammaincinv

    grid = np.sort(gammaincinv(alpha[:, None], np.linspace(1e-9, 1 - 1e-9, 2001)), axis=None)
    cdfs = gammainc(alpha[:, None], grid)
    integrals = [np.trapezoid(np.delete(cdfs, k, axis=0).prod(axis=0), cdfs[k]) for k in range(len(alpha))]
    return np.array(integrals) / sum(integrals)
