"""The observers that the paper compares, and later ones, each as its parameters and its belief.

The Fit page shows students the first paragraph of each class's docstring.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

from perceptlib._validation import validate_choice
from perceptlib.cues.model import beliefs
from perceptlib.cues.model.encoding import Encoding
from perceptlib.cues.model.observer import INFERENCE_METHODS, Observer
from perceptlib.cues.model.parameters import Location, PriorWidth, Probability, Ratio, Scale
from perceptlib.cues.model.sources import SourcePrior
from perceptlib.cues.model.strategies import STRATEGIES, Strategy
from perceptlib.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SourcePriorObserver(Observer):
    """Base of the observers that believe in one source or in two, each drawn from the same prior."""

    sigma_p: PriorWidth = None
    mu_p: Location = 0.0

    _slots: ClassVar = ("noise_v", "noise_a", "prior")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma_p is None and "prior" in self._functions:
            raise InputError.from_value("sigma_p", None, f"The prior of {self.get_title()} needs a number.")

    def _build_belief(self, p_common: float) -> beliefs.Belief:
        """Return the causal belief, in closed form if the noise is constant and the prior Gaussian."""
        modality_v, modality_a = self.assumed_encoding
        prior = SourcePrior(self.mu_p, self.sigma_p or math.inf, self._bind_component("prior"))
        if self.is_composed():
            return beliefs.NumericalCausalBelief((modality_v, modality_a), prior, p_common)
        return beliefs.GaussianCausalBelief(modality_v.sigma**2, modality_a.sigma**2, prior, p_common)


@dataclass(frozen=True, kw_only=True)
class Fusion(SourcePriorObserver):
    """Always assumes one source, and reports the precision-weighted mean of the cues and the prior.

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    sigma_p : float, optional
        The standard deviation of the prior over the source. By default the prior is flat.
    mu_p : float, default 0
        The mean of that prior.

    Examples
    --------
    >>> from perceptlib import cues
    >>> round(float(cues.Fusion(sigma_v=3, sigma_a=4).estimate(0, 10)[0]), 2)
    3.6
    """

    @property
    def belief(self) -> beliefs.Belief:
        """Causal inference that is certain of one source."""
        return self._build_belief(p_common=1)


@dataclass(frozen=True, kw_only=True)
class Segregation(SourcePriorObserver):
    """Always assumes two sources, and shrinks each cue toward the prior.

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    sigma_p : float, optional
        The standard deviation of the prior over each source. By default the prior is flat.
    mu_p : float, default 0
        The mean of that prior.
    """

    @property
    def belief(self) -> beliefs.Belief:
        """Causal inference that is certain of two sources."""
        return self._build_belief(p_common=0)


@dataclass(frozen=True, kw_only=True)
class StrategyObserver(SourcePriorObserver):
    """Base of the observers that infer the number of sources, and so need a ``strategy``."""

    sigma_p: Scale = field()
    strategy: str = "averaging"

    def __post_init__(self) -> None:
        super().__post_init__()
        # An overridden method returns point estimates, which have no utilities and cannot be sampled.
        overridden_methods = self._find_overridden_methods() & INFERENCE_METHODS
        compatible_names = [
            name
            for name, strategy in STRATEGIES.items()
            if not (strategy.is_stochastic and "estimate" in overridden_methods)
            and not (strategy.response_utility and overridden_methods)
        ]
        validate_choice("strategy", self.strategy, compatible_names)

    @property
    def decision_rule(self) -> Strategy:
        """The strategy that the field ``strategy`` names."""
        return STRATEGIES[self.strategy]


@dataclass(frozen=True, kw_only=True)
class CausalInference(StrategyObserver):
    """Believes in one source with probability p_common, and otherwise in two (Beierholm et al. 2007).

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    sigma_p : float
        The standard deviation of the Gaussian prior over each source, in the units of the stimuli.
    mu_p : float, default 0
        The mean of that prior.
    strategy : str, default "averaging"
        A name in ``STRATEGIES``. With w the posterior probability of one source, the observer reports:

        - ``"averaging"``: the posterior mean, which weights the fused estimate by w and the segregated
          estimate by 1 − w.
        - ``"map"``: the button whose interval holds the most posterior mass; otherwise the posterior mode.
        - ``"selection"``: the fused estimate if w > ½, and otherwise the segregated one.
        - ``"matching"``: the fused estimate with probability w, in one draw for both reports.
    p_common : float
        The prior probability of one source.

    Examples
    --------
    >>> from perceptlib import cues
    >>> observer = cues.CausalInference(p_common=0.28, sigma_v=2.14, sigma_a=9.2, sigma_p=12.3)
    >>> bool(observer.common_cause(0, 0) > observer.common_cause(-5, 10))
    True
    """

    p_common: Probability

    @property
    def belief(self) -> beliefs.Belief:
        """Causal inference with the prior probability ``p_common``."""
        return self._build_belief(self.p_common)


@dataclass(frozen=True, kw_only=True)
class FixedCriterion(StrategyObserver):
    """Assumes one source whenever the cues are within kappa of each other (Acerbi et al. 2018).

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    sigma_p : float
        The standard deviation of the Gaussian prior over each source.
    mu_p : float, default 0
        The mean of that prior.
    strategy : str, default "averaging"
        As for ``CausalInference``. The criterion makes w either 0 or 1, so only ``"map"`` differs.
    kappa : float
        The largest distance between the cues at which they are fused, in the units of the stimuli.
    """

    kappa: Annotated[Scale, (0.1, 0.8)]

    @property
    def belief(self) -> beliefs.Belief:
        """Causal inference with the criterion in place of the posterior odds."""
        return beliefs.CriterionBelief(self._build_belief(p_common=0.5), self.kappa)

    @property
    def decision_rule(self) -> Strategy:
        """The named strategy, applied to the one hypothesis that the criterion selects."""
        return replace(super().decision_rule, selects_hypothesis=True, is_stochastic=False)


@dataclass(frozen=True, kw_only=True)
class Liu(CausalInference.using(noise="saturating", prior="peaked")):  # type: ignore[misc]
    """The observer of Liu, Holland, Ma & Acerbi: gain_a stretches the auditory cue, its noise included."""

    @property
    def encoding(self) -> Encoding:
        """The usual encoding, with the auditory sigma multiplied by ``gain_a``."""
        modality_v, modality_a = super().encoding
        return modality_v, modality_a._replace(sigma=modality_a.sigma * modality_a.gain)


@dataclass(frozen=True, kw_only=True)
class Bresciani(Observer):
    """Believes that the sources lie near each other: the prior is exp(−(s_v − s_a)² / 2·sigma_coupling²).

    Each cue moves toward the other by a fixed fraction of their difference (Bresciani et al. 2006).

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    sigma_coupling : float
        The prior standard deviation of s_v − s_a, in the units of the stimuli.
    """

    sigma_coupling: Scale

    _slots: ClassVar = ()

    @property
    def belief(self) -> beliefs.CouplingBelief:
        """The coupling prior without a constant term."""
        modality_v, modality_a = self.assumed_encoding
        flat_prior = SourcePrior(0.0, math.inf)
        return beliefs.CouplingBelief(
            modality_v.sigma**2, modality_a.sigma**2, flat_prior, self.sigma_coupling**2
        )


@dataclass(frozen=True, kw_only=True)
class Roach(Bresciani):
    """Adds omega to that prior, so that cues far apart are left alone (Roach, Heron & McGraw 2006).

    The prior is that of ``Bresciani`` plus a constant: exp(−(s_v − s_a)² / 2·sigma_coupling²) + omega.

    Parameters
    ----------
    sigma_v, sigma_a : float or tuple of float
        The standard deviation of each cue, or one for each reliability level.
    lapse, sigma_motor, gain_v, gain_a, offset_v, offset_a : float, optional
        The response noise and the calibration of the cues; see ``Observer``.
    report_gain_a, report_offset_a, attention_v, attention_a, assumed_v, assumed_a : float, optional
        The calibration of auditory pointing, and factors on the sigmas; see ``Observer``.
    sigma_coupling : float
        The width of the coupled term of the prior, in the units of the stimuli.
    omega : float
        The height of the constant term, relative to the peak of the coupled term; at least 0.
    """

    omega: Ratio

    @property
    def belief(self) -> beliefs.CouplingBelief:
        """The coupling prior with the constant term ``omega``."""
        belief = super().belief
        belief.omega = self.omega
        return belief
