"""The base class of observers, and the form in which solvers and simulations use one.

An observer is an encoding, a belief and a strategy. The built-in observers define a ``belief``. A user's
subclass may instead override documented methods such as ``estimate``; ``OverrideAdapter`` presents those
methods as a belief, so that no other code needs to know of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from perceptlib.cues.arrays import Floats, Pair, Values, logit
from perceptlib.cues.model.beliefs import Belief
from perceptlib.cues.model.composition import Composable
from perceptlib.cues.model.encoding import Encoding, Modality
from perceptlib.cues.model.parameters import Factor, Noise, OptionalFactor, OptionalNoise, Probability, Shift
from perceptlib.cues.model.posterior import Distribution, Normal, Posterior
from perceptlib.cues.model.strategies import AVERAGING, Outcome, Strategy

# The documented methods that a subclass may override.
INFERENCE_METHODS = frozenset({"estimate", "common_cause", "together", "alone"})
PRIOR_METHODS = frozenset({"prior", "prior_on_diagonal"})


@dataclass(frozen=True, kw_only=True)
class Observer(Composable):
    """Gets a cue x ~ N(gain·s + offset, sigma²) from each source, and estimates s_v and s_a.

    This is the base class of every observer. Observers are frozen dataclasses with keyword-only fields:
    ``dataclasses.replace`` returns a modified copy, and ``repr`` the Python that creates one.

    To define your own, write a frozen dataclass that derives from this one, annotate each parameter as
    ``Probability``, ``Scale``, ``Location``, ``Ratio`` or ``Rate``, and override ``estimate``. Predictions
    also follow overrides of ``common_cause``, ``together`` and ``alone``. Every method must accept arrays
    that broadcast against each other.

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, in the units of the stimuli. A tuple has one value for each
        reliability level of the task.
    lapse : float, default 0
        The probability that a report is made at random.
    sigma_motor : float, default 0
        The standard deviation of Gaussian noise that is added to each estimate before it is reported.
    gain_v, gain_a : float, default 1
        The factor by which the mean of each cue scales its source. The observer does not know it.
    offset_v, offset_a : float, default 0
        The constant added to the mean of each cue. The observer does not know it.
    report_gain_a : float, default 1
        The factor that scales auditory pointing, after the motor noise.
    report_offset_a : float, default 0
        The constant added to auditory pointing, after ``report_gain_a``.
    attention_v, attention_a : float, default 1
        The factor that multiplies each sigma on trials with both cues.
    assumed_v, assumed_a : float, default 1
        The ratio of the noise that the observer assumes to the true noise.

    Raises
    ------
    InputError
        If a parameter is outside the domain of its kind.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from perceptlib import cues
    >>> @dataclass(frozen=True, kw_only=True)
    ... class FixedWeight(cues.Observer):
    ...     weight: cues.Probability
    ...     def estimate(self, x_v, x_a):
    ...         return x_v, x_a + self.weight * (x_v - x_a)
    >>> FixedWeight(sigma_v=2, sigma_a=8, weight=0.5).estimate(0.0, 10.0)
    (0.0, 5.0)
    """

    sigma_v: Noise
    sigma_a: Noise
    lapse: Probability = 0.0
    sigma_motor: OptionalNoise = 0.0
    gain_v: Factor = 1.0
    gain_a: Factor = 1.0
    offset_v: Shift = 0.0
    offset_a: Shift = 0.0
    report_gain_a: Factor = 1.0
    report_offset_a: Shift = 0.0
    attention_v: OptionalFactor = 1.0
    attention_a: OptionalFactor = 1.0
    assumed_v: OptionalFactor = 1.0
    assumed_a: OptionalFactor = 1.0

    @property
    def encoding(self) -> Encoding:
        """How the visual and the auditory cue arise on a trial with both."""
        noise_v, noise_a = self._bind_component("noise_v"), self._bind_component("noise_a")
        return (
            Modality(self.sigma_v * self.attention_v, noise_v, self.gain_v, self.offset_v),
            Modality(self.sigma_a * self.attention_a, noise_a, self.gain_a, self.offset_a),
        )

    @property
    def assumed_encoding(self) -> Encoding:
        """How the observer assumes that the cues arise: with its assumed sigmas, and no gain or offset."""
        return (
            Modality(self.sigma_v * self.attention_v * self.assumed_v, self._bind_component("noise_v")),
            Modality(self.sigma_a * self.attention_a * self.assumed_a, self._bind_component("noise_a")),
        )

    @property
    def belief(self) -> Belief | None:
        """What the observer infers from its cues; None if its class only overrides methods."""
        return None

    @property
    def decision_rule(self) -> Strategy:
        """How the observer turns a posterior into a report."""
        return AVERAGING

    @property
    def sigmas(self) -> tuple[float, float]:
        """The pair (sigma_v, sigma_a)."""
        return self.sigma_v, self.sigma_a

    def estimate(self, x_v: Values, x_a: Values) -> Pair:
        """Estimate the sources on a trial with both cues.

        Parameters
        ----------
        x_v, x_a : float or ndarray
            The internal cues, in the units of the stimuli. They must broadcast.

        Returns
        -------
        s_v, s_a : ndarray
            The estimates. Under probability matching, they are the more probable pair.
        """
        strategy = self.decision_rule
        outcomes = strategy.list_outcomes(OverrideAdapter(self).combine_hypotheses(x_v, x_a))
        estimates = [map(strategy.estimate, outcome.reports) for outcome in outcomes]
        if len(outcomes) == 1:
            return _to_pair(estimates[0])
        is_common = outcomes[0].compute_probability() > 0.5
        return _to_pair(np.where(is_common, *candidates) for candidates in zip(*estimates, strict=True))

    def common_cause(self, x_v: Values, x_a: Values) -> Floats:
        """Compute the posterior probability w that the cues have one source.

        Parameters
        ----------
        x_v, x_a : float or ndarray
            The internal cues. They must broadcast.

        Returns
        -------
        ndarray
            The probability. A unity report is "same" where it exceeds ½. For ``Roach`` it is the weight of
            the coupled term, and for ``GridPrior`` the posterior mass on the diagonal.
        """
        return _require_belief(self, "common_cause").compute_common_probability(x_v, x_a)

    def together(self, x_v: Values, x_a: Values) -> Pair:
        """Estimate the sources on the hypothesis of a common cause.

        Parameters
        ----------
        x_v, x_a : float or ndarray
            The internal cues. They must broadcast.

        Returns
        -------
        s_v, s_a : ndarray
            The posterior means under that hypothesis.

        Raises
        ------
        NotImplementedError
            If the observer has no such hypothesis, as ``GridPrior`` has not.
        """
        belief = _require_belief(self, "together")
        if not belief.is_mixture:
            raise NotImplementedError(f"{type(self).__name__} has no estimates given a common cause.")
        return _to_pair(posterior.common_cause.mean for posterior in belief.compute_posteriors(x_v, x_a))

    def alone(self, x_v: Values, x_a: Values) -> Pair:
        """Estimate each source from its own cue only.

        Parameters
        ----------
        x_v, x_a : float or ndarray
            The internal cues.

        Returns
        -------
        s_v, s_a : ndarray
            The posterior means; the cues themselves if the observer has no belief.
        """
        belief = self.belief
        if belief is None:
            return _to_pair((x_v, x_a))
        return _to_pair(belief.compute_unimodal_posterior(cue, x).mean for cue, x in enumerate((x_v, x_a)))

    def prior(self, s_v: Values, s_a: Values) -> Floats:
        """Compute the prior density over the plane, without the mass that lies exactly on s_v = s_a.

        Parameters
        ----------
        s_v, s_a : float or ndarray
            The positions of the sources. They must broadcast.

        Returns
        -------
        ndarray
            The density, which is unnormalized if the prior is improper.

        Raises
        ------
        NotImplementedError
            If the observer has no prior over both sources, as ``FixedCriterion`` has not.
        """
        return _require_belief(self, "prior", "s_v, s_a").compute_prior(s_v, s_a)

    def prior_on_diagonal(self, s: Values) -> Floats:
        """Compute the prior density along s_v = s_a of the mass that lies exactly there.

        Parameters
        ----------
        s : float or ndarray
            The position of the common source.

        Returns
        -------
        ndarray
            The density; 0 if the prior has no such mass.
        """
        return (self.belief or Belief()).compute_diagonal_prior(s)

    def compute_posterior_densities(self, x_v: float, x_a: float, s: Floats) -> Pair:
        """Compute the marginal posterior densities of the sources on one trial.

        Parameters
        ----------
        x_v, x_a : float
            The internal cues.
        s : ndarray of shape (n,)
            An evenly spaced grid of positions.

        Returns
        -------
        visual, auditory : ndarray of shape (n,)
            The densities of s_v and s_a, averaged over each cell of the grid.
        """
        return _to_pair(OverrideAdapter(self).compute_marginal_densities(x_v, x_a, s))

    def compute_joint_posterior(self, x_v: float, x_a: float, s: Floats) -> Floats:
        """Compute the joint posterior of the sources on one trial, given that both lie on the grid.

        Parameters
        ----------
        x_v, x_a : float
            The internal cues.
        s : ndarray of shape (n,)
            An evenly spaced grid of positions.

        Returns
        -------
        ndarray of shape (n, n)
            The probability of each cell (s_v, s_a), including the mass on the diagonal.
        """
        modality_v, modality_a = self.assumed_encoding
        prior = self.prior(s[:, None], s) * (s[1] - s[0]) + np.diag(self.prior_on_diagonal(s))
        log_masses = np.log(prior, out=np.full(prior.shape, -1e300), where=prior > 0)
        log_masses += modality_v.compute_log_likelihood(x_v, s[:, None]) + modality_a.compute_log_likelihood(
            x_a, s
        )
        masses = np.exp(np.maximum(log_masses - log_masses.max(), -600))
        return masses / masses.sum()

    def at_level(self, level_v: int = 0, level_a: int = 0) -> Self:
        """Select one reliability level for each cue.

        Parameters
        ----------
        level_v, level_a : int, default 0
            The index into each cue's tuple of sigmas. It is ignored if the cue has a single sigma.

        Returns
        -------
        Observer
            An observer whose ``sigma_v`` and ``sigma_a`` are floats.
        """
        sigma_v, sigma_a = self.sigmas
        if not (isinstance(sigma_v, tuple) or isinstance(sigma_a, tuple)):
            return self
        return self._replace_unchecked(
            sigma_v=sigma_v[level_v] if isinstance(sigma_v, tuple) else sigma_v,
            sigma_a=sigma_a[level_a] if isinstance(sigma_a, tuple) else sigma_a,
        )

    @cached_property
    def _definition(self) -> tuple[Encoding, Belief, Strategy]:
        """The encoding, belief and strategy, with overridden methods adapted; shared by every block."""
        belief, overrides = self.belief, self._find_overridden_methods()
        if belief is None or overrides:
            belief = OverrideAdapter(self)
        # An overridden ``estimate`` has made the decision already; averaging passes its result through.
        return self.encoding, belief, AVERAGING if "estimate" in overrides else self.decision_rule

    def __getstate__(self) -> dict[str, object]:
        """Omit the cached definition, whose strategy is compared by identity and must not be copied."""
        return {name: value for name, value in vars(self).items() if name != "_definition"}

    @classmethod
    @cache
    def _find_overridden_methods(cls) -> frozenset[str]:
        """Return the names of the documented methods of ``Observer`` that this class overrides."""
        names = INFERENCE_METHODS | PRIOR_METHODS
        return frozenset(name for name in names if getattr(cls, name) is not getattr(Observer, name))


class OverrideAdapter(Belief):
    """The belief that an observer's documented methods imply.

    An overridden method replaces the corresponding quantity of the observer's ``belief``, if it has one.
    Such methods return point estimates, so the posteriors built from them have a mean but no width.
    """

    def __init__(self, observer: Observer) -> None:
        self._observer, self._base_belief = observer, observer.belief
        self._overrides = observer._find_overridden_methods()
        self.is_smooth = (self._base_belief or Belief).is_smooth and not self._overrides & INFERENCE_METHODS

    def compute_posteriors(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Use ``estimate`` if it is overridden, and otherwise the two hypotheses."""
        if "estimate" in self._overrides:
            return [Posterior.from_distribution(Normal(mean)) for mean in self._observer.estimate(x_v, x_a)]
        return self.combine_hypotheses(x_v, x_a)

    def combine_hypotheses(self, x_v: Values, x_a: Values) -> Sequence[Posterior]:
        """Return the posteriors that ``common_cause``, ``together`` and ``alone`` imply."""
        observer, is_modified = self._observer, self._overrides & {"common_cause", "together", "alone"}
        if self._base_belief and not (self._base_belief.is_mixture and is_modified):
            return self._base_belief.compute_posteriors(x_v, x_a)
        if not self._overrides & {"common_cause", "together"}:
            _require_belief(observer, "estimate")
        log_odds = logit(observer.common_cause(x_v, x_a))
        means = zip(observer.together(x_v, x_a), observer.alone(x_v, x_a), strict=True)
        return [
            Posterior(log_odds, Normal(common_mean), Normal(independent_mean))
            for common_mean, independent_mean in means
        ]

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Distribution:
        """Use ``alone`` if it is overridden."""
        if self._base_belief is None or "alone" in self._overrides:
            return Normal(self._observer.alone(x, x)[cue])
        return self._base_belief.compute_unimodal_posterior(cue, x)

    def compute_log_odds(self, x_v: Values, x_a: Values) -> Values:
        """Use ``common_cause`` if it is overridden."""
        if self._base_belief is None or "common_cause" in self._overrides:
            return logit(self._observer.common_cause(x_v, x_a))
        return self._base_belief.compute_log_odds(x_v, x_a)

    def compute_marginal_densities(self, x_v: float, x_a: float, s: Floats) -> list[Floats]:
        """Sum the joint posterior on the grid if ``prior`` or ``prior_on_diagonal`` is overridden."""
        if self._base_belief is None or self._overrides & PRIOR_METHODS:
            joint_density = self._observer.compute_joint_posterior(x_v, x_a, s) / (s[1] - s[0])
            return [joint_density.sum(axis=1), joint_density.sum(axis=0)]
        return self._base_belief.compute_marginal_densities(x_v, x_a, s)


class ResolvedObserver(NamedTuple):
    """An observer on one type of trial: at one pair of reliability levels, with one cue or with both.

    Attributes
    ----------
    observer : Observer
        The observer, with the sigmas that it assumes on these trials as ``sigma_v`` and ``sigma_a``.
    encoding : tuple of Modality
        How the cues really arise on these trials.
    belief : Belief
        What the observer infers, including the effect of any overridden method.
    strategy : Strategy
        How it turns a posterior into a report.
    """

    observer: Observer
    encoding: Encoding
    belief: Belief
    strategy: Strategy

    def list_outcomes(self, x_v: Values, x_a: Values) -> list[Outcome[Posterior]]:
        """Return the branches of the strategy, given both cues."""
        return self.strategy.list_outcomes(self.belief.compute_posteriors(x_v, x_a))

    def compute_unimodal_posterior(self, cue: int, x: Values) -> Posterior:
        """Return the posterior on which the observer acts, given only one cue."""
        return Posterior.from_distribution(self.belief.compute_unimodal_posterior(cue, x))


def resolve_observer(observer: Observer, levels: tuple[int, int], is_bimodal: bool) -> ResolvedObserver:
    """Resolve ``observer`` at the indices ``levels`` of reliability, for trials with both cues or one."""
    observer = observer.at_level(*levels)
    if (observer.attention_v, observer.attention_a, observer.assumed_v, observer.assumed_a) == (1, 1, 1, 1):
        return ResolvedObserver(observer, *observer._definition)
    if not is_bimodal:
        observer = observer._replace_unchecked(attention_v=1.0, attention_a=1.0)
    encoding, (modality_v, modality_a) = observer.encoding, observer.assumed_encoding
    unit_factors = dict.fromkeys(("attention_v", "attention_a", "assumed_v", "assumed_a"), 1.0)
    observer = observer._replace_unchecked(sigma_v=modality_v.sigma, sigma_a=modality_a.sigma, **unit_factors)
    _, belief, strategy = observer._definition
    return ResolvedObserver(observer, encoding, belief, strategy)


def _require_belief(observer: Observer, method: str, signature: str = "x_v, x_a") -> Belief:
    """Return the observer's belief, or raise an error that names the ``method`` to override."""
    belief = observer.belief
    if belief is None:
        raise NotImplementedError(f"{type(observer).__name__} needs a method {method}(self, {signature}).")
    return belief


def _to_pair(values: Iterable[Values]) -> Pair:
    """Return two values as NumPy arrays or scalars that share no memory with the caller's cues."""
    visual_array, auditory_array = (np.multiply(value, 1.0) for value in values)
    return visual_array, auditory_array
