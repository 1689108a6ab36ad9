"""Factorial model comparison: fit every combination of components, and average over the other factors."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import product
from typing import Any

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.analysis import comparison
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting.batch import fit_many
from perceptlib.cues.fitting.data import TaskLike
from perceptlib.cues.fitting.models import Model
from perceptlib.cues.fitting.result import Fit
from perceptlib.cues.model.composition import Component
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.observers import CausalInference
from perceptlib.errors import Hint, InputError

MAX_MODELS = 500


def factorial_models(
    noises: Iterable[Component] = ("constant",),
    priors: Iterable[Component] = ("gaussian",),
    strategies: Iterable[str] = ("averaging",),
    observers: Iterable[type[Observer]] = (CausalInference,),
) -> list[Model]:
    """Build a model for each combination of a noise, a prior, a strategy and an observer class.

    Parameters
    ----------
    noises, priors : iterable of str or callable
        The levels of those factors, as ``Observer.using`` takes them.
    strategies : iterable of str
        Names in ``STRATEGIES``.
    observers : iterable of subclasses of Observer
        The base classes.

    Returns
    -------
    list of Model
        One model for each distinct combination.

    Raises
    ------
    InputError
        If there is no combination, or more than 500.
    """
    levels = list(map(_to_levels, (observers, noises, priors, strategies)))
    model_count = math.prod(map(len, levels))
    if not 0 < model_count <= MAX_MODELS:
        problem = f"The factors have {model_count:,} combinations."
        raise InputError(problem, f"Give from 1 to {MAX_MODELS}.", value=model_count)
    return [
        Model(observer.using(noise, prior), fixed={} if strategy == "averaging" else {"strategy": strategy})
        for observer, noise, prior, strategy in product(*levels)
    ]


def factorial(
    task: TaskLike,
    trials: pd.DataFrame,
    *,
    noises: Iterable[Component] = ("constant",),
    priors: Iterable[Component] = ("gaussian",),
    strategies: Iterable[str] = ("averaging",),
    observers: Iterable[type[Observer]] = (CausalInference,),
    criterion: str = "bic",
    **options: Any,
) -> Factorial:
    """Fit every combination of components to every subject, and compare the levels of each factor.

    Parameters
    ----------
    task : Task or Several
        The task that produced the trials.
    trials : pandas.DataFrame
        The trials of all subjects.
    noises, priors, strategies, observers : iterable
        The levels of each factor, as in ``factorial_models``.
    criterion : {"bic", "aic", "log_likelihood", "cross_validated"}
        The score from which the log evidence is taken.
    **options
        Options of ``fit_many``.

    Returns
    -------
    Factorial
        The fits and their comparisons.

    Raises
    ------
    InputError
        If there are fewer than two combinations, or an option is invalid.
    """
    models = factorial_models(noises, priors, strategies, observers)
    if len(models) < 2:
        hint = "Give two or more noises, priors, strategies or observers."
        raise InputError("The factors have only one combination.", hint, value=len(models))
    validate_choice("criterion", criterion, comparison.EVIDENCE_FACTORS)  # before the fits, which are slow
    return Factorial(fit_many(models, task, trials, **options), criterion)


class Factorial(Displayable):
    """The evidence for each level of each factor that varies among some fits.

    A subject's evidence for a level is the mean evidence, not the mean log evidence, of the models that
    have that level.

    Parameters
    ----------
    fits : iterable of Fit
        Fits of every model to every subject.
    criterion : {"bic", "aic", "log_likelihood", "cross_validated"}
        The score from which the log evidence is taken.

    Attributes
    ----------
    fits : Fits
        The fits of the subjects without a failure.
    comparison : Comparison
        The comparison of the models themselves.
    factors : dict of str to Comparison
        The comparison of the levels of each factor: "observer", "noise", "prior" or "strategy".

    Raises
    ------
    InputError
        If no factor varies, or the fits cannot be compared.
    """

    def __init__(self, fits: Iterable[Fit], criterion: str = "bic") -> None:
        from scipy.special import logsumexp

        self.fits, self.criterion = comparison.select_comparable_fits(fits)[0], criterion
        self.comparison = comparison.compare(self.fits, criterion=criterion)
        self.factors: dict[str, comparison.Comparison] = {}
        levels = pd.DataFrame(_get_levels(fit.model) for fit in self.fits)
        scale = comparison.EVIDENCE_FACTORS[criterion]
        for factor in levels.columns[levels.nunique() > 1]:
            scores = self.comparison.by_subject.assign(model=levels[factor])
            groups = scores.groupby(["subject", "model"], sort=False, dropna=False)
            means = groups[criterion].agg(lambda values: logsumexp(scale * values, b=1 / len(values)) / scale)
            table = means.to_frame().assign(parameters=groups["parameters"].min()).reset_index()
            best_level = comparison.find_best_model(table, criterion)
            self.factors[factor] = comparison.Comparison(
                table, best_level, criterion, self.comparison.left_out
            )
        if not self.factors:
            hint = Hint("Compare them as models", code="cues.compare(fits)")
            raise InputError("These models share their observer, noise, prior and strategy.", hint)

    def to_frame(self) -> pd.DataFrame:
        """Summarize the comparison, with one row for each level of each factor.

        Returns
        -------
        pandas.DataFrame
            The columns of ``Comparison.to_frame``, with differences from the best level of the factor.
        """
        tables = {name: factor.to_frame().drop(columns="parameters") for name, factor in self.factors.items()}
        return pd.concat(tables, names=["factor", "level"])

    def _format_heading(self) -> list[str]:
        """State the best level of each factor."""
        best_levels_text = "; ".join(f"{name}: {factor.best}" for name, factor in self.factors.items())
        counts_text = f"{len(self.fits.models)} models on {len(self.fits.subjects)} subjects"
        title = comparison.CRITERION_TITLES[self.criterion]
        return [f"{counts_text}. Best by {title}, across the other factors: {best_levels_text}."]

    def _build_display_table(self) -> pd.DataFrame:
        """Return the rounded table."""
        return self.to_frame().round(3)


def _to_levels(factor: Any) -> list[Any]:
    """Return one level or several, of any type, as a list without duplicates."""
    return [factor] if isinstance(factor, str) or callable(factor) else list(dict.fromkeys(factor))


def _get_levels(model: Model) -> dict[str, str]:
    """Return the level of each factor in ``model``."""
    observer, strategy = model.observer, model.fixed.get("strategy", "averaging")
    return {"observer": observer.base.__name__, **observer.get_component_names(), "strategy": strategy}
