"""Compare models that were fitted to the same trials."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.analysis.model_selection import model_frequencies
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting.collection import Fits
from perceptlib.cues.fitting.result import Fit
from perceptlib.errors import Hint, InputError

#: The factor that converts each criterion to a log evidence.
EVIDENCE_FACTORS = {"log_likelihood": 1.0, "aic": -0.5, "bic": -0.5, "cross_validated": 1.0}
CRITERION_TITLES = {
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "cross_validated": "cross-validation",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):  # numpydoc ignore=PR01
    """A comparison of models across subjects, as returned by ``compare``.

    Attributes
    ----------
    by_subject : pandas.DataFrame
        One row for each fit, with ``subject``, ``model``, the number of ``parameters`` and each criterion.
    reference : str
        The model from which differences are taken.
    criterion : str
        The criterion that determines ``best`` and enters the random-effects analysis.
    left_out : list
        The subjects for whom a fit failed. They count for no model.
    """

    by_subject: pd.DataFrame
    reference: str
    criterion: str
    left_out: list[Hashable]

    @property
    def best(self) -> str:
        """The name of the model with the best total by ``criterion``."""
        return find_best_model(self.by_subject, self.criterion)

    def differences(self, criterion: str = "log_likelihood") -> pd.DataFrame:
        """Subtract the score of the reference from that of each model.

        Parameters
        ----------
        criterion : {"log_likelihood", "aic", "bic", "cross_validated"}
            The score. For AIC and BIC, lower is better.

        Returns
        -------
        pandas.DataFrame
            One row for each subject, and one column for each model.
        """
        table = _pivot_scores(self.by_subject, validate_choice("criterion", criterion, self._criteria))
        return table.sub(table[self.reference], axis=0)

    def to_frame(self) -> pd.DataFrame:
        """Summarize the comparison, with one row for each model.

        Returns
        -------
        pandas.DataFrame
            A table with these columns:

            ``parameters``
                The number of free parameters.
            ``delta_bic``, ``sem_bic``, and likewise for each other criterion
                The mean difference from ``reference`` across subjects, and its standard error.
            ``wins``
                The number of subjects for whom the model is the best by ``criterion``.
            ``frequency``
                The estimated fraction of the population that follows the model.
            ``exceedance``
                The protected probability that the model is the most frequent.
        """
        table = _pivot_scores(self.by_subject, "parameters").max().to_frame("parameters")
        for criterion in self._criteria:
            differences = self.differences(criterion)
            table[f"delta_{criterion}"], table[f"sem_{criterion}"] = differences.mean(), differences.sem()
        evidence = compute_log_evidence(self.by_subject, self.criterion)
        frequencies = model_frequencies(evidence)
        table["wins"] = evidence.idxmax(axis=1).value_counts().reindex(table.index, fill_value=0)
        return table.assign(frequency=frequencies.expected, exceedance=frequencies.protected_exceedance)

    def _format_heading(self) -> list[str]:
        """State the reference, the best model and any subjects left out."""
        subject_count = len(self.differences())
        sample_text = f"mean ± s.e.m. of {subject_count} subjects" if subject_count > 1 else "one subject"
        title = CRITERION_TITLES[self.criterion]
        line = f"Differences from {self.reference}, {sample_text}. Best by {title}: {self.best}."
        if self.left_out:
            line += f" Left out, as a fit failed: {', '.join(map(str, self.left_out))}."
        return [line]

    def _build_display_table(self) -> pd.DataFrame:
        """Format each difference as mean ± s.e.m., with the random-effects columns for several subjects."""
        table = self.to_frame()
        display_table = table[["parameters"]].copy()
        for criterion in self._criteria:
            moments = zip(table[f"delta_{criterion}"], table[f"sem_{criterion}"], strict=True)
            cells = [f"{mean:z.1f} ± {sem:.1f}" if sem > 0 else f"{mean:z.1f}" for mean, sem in moments]
            display_table[CRITERION_TITLES[criterion]] = cells
        group_columns = ["wins", "frequency", "exceedance"] if len(self.differences()) > 1 else []
        return display_table.join(table[group_columns].round(3))

    @property
    def _criteria(self) -> list[str]:
        """The criteria that were computed."""
        return [name for name in EVIDENCE_FACTORS if name in self.by_subject]


def compare(
    fits: Iterable[Fit], *, reference: str | None = None, criterion: str = "bic", folds: int | None = None
) -> Comparison:
    """Compare maximum-likelihood fits of several models, to one subject or to many.

    Parameters
    ----------
    fits : iterable of Fit
        Fits of every model to every subject. A subject with a failed fit is left out.
    reference : str, optional
        The name of the model from which to take differences; by default the best.
    criterion : {"bic", "aic", "log_likelihood", "cross_validated"}
        The score that determines the best model and enters the random-effects analysis.
    folds : int, optional
        Also cross-validate, with this many folds. The criterion "cross_validated" implies 5.

    Returns
    -------
    Comparison
        The scores and their summary.

    Raises
    ------
    InputError
        If there is only one model, a fit is by R², or a subject's fits differ in their trials, task or
        ``joint``.
    """
    validate_choice("criterion", criterion, EVIDENCE_FACTORS)
    folds = 5 if folds is None and criterion == "cross_validated" else folds
    fits, exclusions = select_comparable_fits(fits)
    if len(fits.models) < 2:
        raise InputError.from_value("models", fits.models, "Fit at least two models to compare.")
    if any(fit.objective != "likelihood" for fit in fits):
        hint = Hint("Compare such fits by R², or maximize the likelihood", "objective", "likelihood")
        raise InputError.from_value("objective", "r_squared", hint)
    table = pd.DataFrame(
        [(fit.subject, fit.name, len(fit.parameters), fit.log_likelihood, fit.aic, fit.bic) for fit in fits],
        columns=["subject", "model", "parameters", "log_likelihood", "aic", "bic"],
    )
    if folds is not None:
        table["cross_validated"] = [fit.cross_validate(folds) for fit in fits]
    reference = find_best_model(table, criterion) if reference is None else reference
    return Comparison(table, validate_choice("reference", reference, fits.models), criterion, exclusions)


def compute_log_evidence(scores: pd.DataFrame, criterion: str) -> pd.DataFrame:
    """Convert a table like ``Comparison.by_subject`` to log evidence, subjects by models."""
    return _pivot_scores(scores, criterion) * EVIDENCE_FACTORS[criterion]


def find_best_model(scores: pd.DataFrame, criterion: str) -> str:
    """Return the model with the highest total log evidence in a table like ``Comparison.by_subject``."""
    return str(compute_log_evidence(scores, criterion).sum().idxmax())


def select_comparable_fits(fits: Iterable[Fit]) -> tuple[Fits, list[Hashable]]:
    """Return the fits of the subjects without a failure, validated to be of the same data, and the others."""
    if not isinstance(fits, Fits):
        fits = Fits([fits] if isinstance(fits, Fit) else fits)
    failed_subjects = [failure.subject for failure in fits.failures if failure.model in fits.models]
    excluded_subjects = list(dict.fromkeys(failed_subjects))
    fits = Fits(fit for fit in fits if fit.subject not in excluded_subjects)
    if not fits:
        hint = Hint("Leave out the model that failed", code="fits.failures")
        raise InputError("No subject has a fit of every model.", hint, parameter="fits")
    keys = {(fit.name, fit.subject) for fit in fits}
    for subject in fits.subjects:
        for name in fits.models:
            if (name, subject) not in keys:
                problem = f"These are fits of different data: subject {subject} has no fit of {name}."
                raise InputError(problem, "Fit every model to every subject.", parameter="subject")
        for name in fits.models[1:]:
            _validate_same_data(fits[fits.models[0], subject], fits[name, subject])
    return fits, excluded_subjects


def _validate_same_data(fit_1: Fit, fit_2: Fit) -> None:
    """Raise ``InputError`` unless two fits score the same responses in the same way."""
    expected_data = _describe_data(fit_1)
    for attribute, value in _describe_data(fit_2).items():
        if value != expected_data[attribute]:
            problem = f"For subject {fit_1.subject}, {fit_1.name} and {fit_2.name} differ in “{attribute}”."
            raise InputError(problem, "Fit both in the same way to the same trials.", parameter=attribute)


def _describe_data(fit: Fit) -> dict[str, object]:
    """Return the sample space of each subtask, ``joint``, and the trials in a canonical order."""
    sample_spaces = []
    for subtask in fit.task.parts:
        responses = subtask.responses[[0, -1]] if subtask.continuous else subtask.responses
        sample_spaces.append((subtask.description, subtask.response_columns, *responses))
    rows = fit.trials.filter(["s_v", "s_a", *fit.task.response_columns]).to_numpy(float)
    rows = np.nan_to_num(rows, nan=np.inf) + 0.0  # equal values have equal bytes, except for NaN and -0.0
    return {"task": sample_spaces, "joint": fit.joint, "trials": rows[np.lexsort(rows.T)].tobytes()}


def _pivot_scores(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return ``column`` as subjects by models. Unlike ``pivot``, it keeps their order and label types."""
    subject_indices, subjects = pd.factorize(scores["subject"], use_na_sentinel=False)
    model_indices, models = pd.factorize(scores["model"])
    values = np.empty((len(subjects), len(models)), dtype=scores[column].to_numpy().dtype)
    values[subject_indices, model_indices] = scores[column]
    return pd.DataFrame(values, pd.Index(subjects, name="subject"), pd.Index(models, name="model"))
