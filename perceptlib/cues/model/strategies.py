"""Decision strategies: how the posteriors of a trial become its reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from perceptlib.cues.arrays import Floats, Values
from perceptlib.cues.model.posterior import Posterior

Report = TypeVar("Report")
NewReport = TypeVar("NewReport")


class Outcome(NamedTuple, Generic[Report]):
    """One branch of a strategy, as a function of the cues.

    Attributes
    ----------
    reports : sequence
        For each cue, the posterior on which the observer acts, or a quantity derived from it.
    weight : float or ndarray
        The probability of the branch, where its decision variables allow it.
    decision_variables : tuple of ndarray
        The branch is taken only where all of them are above 0.
    """

    reports: Sequence[Report]
    weight: Values = 1.0
    decision_variables: tuple[Values, ...] = ()

    def compute_probability(self) -> Floats:
        """Return the probability of the branch, given the cues."""
        return self.weight * np.all([np.greater(variable, 0) for variable in self.decision_variables], axis=0)

    def replace_reports(self, reports: Sequence[NewReport]) -> "Outcome[NewReport]":
        """Return the same branch with other ``reports``."""
        return Outcome(reports, self.weight, self.decision_variables)

    def map_reports(self, function: Callable[[Report], NewReport], cues: list[int]) -> "Outcome[NewReport]":
        """Return the same branch with ``function`` of the report of each of ``cues``."""
        return self.replace_reports([function(self.reports[cue]) for cue in cues])


@dataclass(frozen=True, eq=False)
class Strategy:
    """A decision strategy.

    Attributes
    ----------
    estimate : callable
        Maps the ``Posterior`` of one source to the position to report.
    selects_hypothesis : bool
        Whether the observer first decides on one causal hypothesis, and discards the other.
    is_stochastic : bool
        Whether it decides on a common cause with probability w, rather than whenever w > ½.
    response_utility : callable or None
        Maps a ``Posterior`` and the edges between buttons to each button's utility, on a new last axis.
        The observer then chooses the button of highest utility, not the one nearest to its estimate.
    """

    estimate: Callable[[Posterior], Values]
    selects_hypothesis: bool = False
    is_stochastic: bool = False
    response_utility: Callable[[Posterior, Floats], Floats] | None = None

    def list_outcomes(self, posteriors: Sequence[Posterior]) -> list[Outcome[Posterior]]:
        """Return the mutually exclusive branches, each with the posteriors on which the observer acts."""
        if not self.selects_hypothesis:
            return [Outcome(posteriors)]
        common_reports = [Posterior.from_distribution(posterior.common_cause) for posterior in posteriors]
        independent_reports = [
            Posterior.from_distribution(posterior.independent_causes) for posterior in posteriors
        ]
        if self.is_stochastic:
            w = posteriors[0].w
            return [Outcome(common_reports, w), Outcome(independent_reports, 1 - w)]
        log_odds = posteriors[0].log_odds  # log odds of 0 select independent causes
        return [
            Outcome(common_reports, 1.0, (log_odds,)),
            Outcome(independent_reports, 1.0, (1e-300 - log_odds,)),
        ]


#: Minimizes the expected squared error. This is the paper's observer.
AVERAGING = Strategy(Posterior.compute_mean)
#: Maximizes the probability of being correct. This is the paper's alternative.
MAP = Strategy(Posterior.find_mode, response_utility=Posterior.compute_bin_probabilities)
#: Model selection (Wozny, Beierholm & Shams 2010).
SELECTION = Strategy(Posterior.compute_mean, selects_hypothesis=True)
#: Probability matching (Wozny, Beierholm & Shams 2010).
MATCHING = Strategy(Posterior.compute_mean, selects_hypothesis=True, is_stochastic=True)

#: The strategies that an observer's ``strategy`` field accepts by name.
STRATEGIES = {"averaging": AVERAGING, "map": MAP, "selection": SELECTION, "matching": MATCHING}
