"""A collection of fits of several models to several subjects, as a table and as a file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting.parameter_space import ParameterStatus
from perceptlib.cues.fitting.result import Failure, Fit
from perceptlib.cues.fitting.serialization import decode_fits, encode_fits
from perceptlib.cues.model.observer import Observer
from perceptlib.errors import Hint, InputError
from perceptlib.io.serialization import encode_csv, format_csv, write_atomically

MAX_CHECKED_SUBJECTS = 30  # when fits are printed
FIT_COLUMNS = ("log_likelihood", "aic", "bic", "r_squared", "n_trials", "n_left_out", "converged")


class Fits(Displayable):
    """Fits by model and subject. Iterate over them, or select one as ``fits["Roach", 3]``.

    Printing the collection, or displaying it in a notebook, checks the best model of each of the first 30
    subjects and begins with any clear misfit. ``repr`` runs no check.

    Parameters
    ----------
    fits : iterable of Fit
        The fits, at most one for each model name and subject.
    failures : iterable of Failure
        The fits that could not be made.

    Attributes
    ----------
    models : list of str
        The names of the models.
    subjects : list
        The subjects who have a fit.
    failures : list of Failure
        The ``model``, ``subject`` and ``message`` of each fit that could not be made.

    Raises
    ------
    InputError
        If an element is not a ``Fit``, or two fits have the same model name and subject.
    """

    def __init__(self, fits: Iterable[Fit], failures: Iterable[Failure] = ()) -> None:
        self.failures = list(failures)
        self._fits: dict[tuple[str, Hashable], Fit] = {}
        for fit in fits:
            if not isinstance(fit, Fit):
                raise InputError(f"{fit!r} is not the result of a fit.", parameter="fits", value=fit)
            if self._fits.setdefault((fit.name, fit.subject), fit) is not fit:
                hint = Hint("Give the models distinct names", code="cues.Model(…, name=…)")
                raise InputError(f"Two fits to subject {fit.subject} are named {fit.name}.", hint)
        self.models = list(dict.fromkeys(name for name, _ in self._fits))
        self.subjects = list(dict.fromkeys(subject for _, subject in self._fits))

    def __iter__(self) -> Iterator[Fit]:
        return iter(self._fits.values())

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, key: tuple[str, Hashable]) -> Fit:
        if key not in self._fits:
            raise KeyError(f"{key!r} is not a (model, subject) pair from {self.models} and {self.subjects}.")
        return self._fits[key]

    @classmethod
    def from_results(cls, results: Sequence[Fit | Failure]) -> Fits:
        """Collect a mixed sequence of fits and failures.

        Parameters
        ----------
        results : sequence of Fit or Failure
            The outcome of each job.

        Returns
        -------
        Fits
            The collection.
        """
        failures = [result for result in results if isinstance(result, Failure)]
        return cls([result for result in results if isinstance(result, Fit)], failures)

    @classmethod
    def from_json(cls, text: str | bytes, observers: Iterable[type[Observer]] = ()) -> Fits:
        """Load fits from the text of a file, as ``load_fits`` does from its path.

        Parameters
        ----------
        text : str or bytes
            The result of ``to_json``.
        observers : iterable of subclasses of Observer
            Any user-defined classes that were fitted.

        Returns
        -------
        Fits
            The collection.
        """
        return cls.from_results(decode_fits(text, observers))

    def of(self, model: str) -> Fits:
        """Select the fits of one model.

        Parameters
        ----------
        model : str
            One of ``models``.

        Returns
        -------
        Fits
            The fits and the failures of that model.
        """
        validate_choice("model", model, self.models)
        failures = [failure for failure in self.failures if failure.model == model]
        return Fits([fit for fit in self if fit.name == model], failures)

    def to_frame(self) -> pd.DataFrame:
        """Return every estimate as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each subject, model and free parameter, with the scores of the fit and any 95%
            interval that has been computed. Each failure has one row, with its message in ``status``.
        """
        rows = []
        for fit in self:
            scores = {name: getattr(fit, name) for name in FIT_COLUMNS}
            for row in fit.to_frame().reset_index().to_dict("records") or [{}]:
                rows.append({"subject": fit.subject, "model": fit.name} | row | scores)
        for failure in self.failures:
            status = f"failed: {failure.message}"
            rows.append({"subject": failure.subject, "model": failure.model, "status": status})
        limit_columns = ["low", "high"] if any("low" in row for row in rows) else []
        columns = ["subject", "model", "parameter", "estimate", *limit_columns, "status", *FIT_COLUMNS]
        return pd.DataFrame(rows, columns=columns)

    def summary(self) -> pd.DataFrame:
        """Summarize each parameter of each model across subjects.

        Returns
        -------
        pandas.DataFrame
            The number of ``subjects``; the ``mean``, ``sem`` and ``median`` of the estimates; the number
            ``at_bound``; and the number ``undetermined`` on one side or both.
        """
        rows = []
        for fit in self:
            rows += [(fit.name, label, value, fit.status[label]) for label, value in fit.parameters.items()]
        table = pd.DataFrame(rows, columns=["model", "parameter", "estimate", "status"])
        bound_statuses = [ParameterStatus.AT_LOWER_BOUND, ParameterStatus.AT_UPPER_BOUND]
        table["at_bound"] = table["status"].isin(bound_statuses)
        table["undetermined"] = ~table["at_bound"] & (table["status"] != ParameterStatus.FITTED)
        groups = table.groupby(["model", "parameter"], sort=False)
        summary = groups["estimate"].agg(subjects="count", mean="mean", sem="sem", median="median")
        return summary.join(groups[["at_bound", "undetermined"]].sum())

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """Export the table of ``to_frame`` as CSV.

        Parameters
        ----------
        path : path-like, optional
            A file to write. If writing fails, an existing file is unchanged.

        Returns
        -------
        str
            The CSV. Text that a spreadsheet would run as a formula gains a leading apostrophe.
        """
        table = self.to_frame()
        if path is not None:
            write_atomically(path, encode_csv(table))
        return format_csv(table)

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """Save the fits, **including their trials**, for ``load_fits``.

        Parameters
        ----------
        path : path-like, optional
            A file to write. If writing fails, an existing file is unchanged.

        Returns
        -------
        str
            The JSON.
        """
        json_text = encode_fits(self, self.failures)
        if path is not None:
            write_atomically(path, json_text.encode())
        return json_text

    _build_display_table = summary

    def _format_heading(self) -> list[str]:
        """State the counts, the first failures, the searches that did not converge, and the notes."""
        lines = [f"Fits: {len(self)}; subjects: {len(self.subjects)}", *map(str, self.failures[:10])]
        unconverged_labels = [f"{fit.name}, subject {fit.subject}" for fit in self if not fit.converged]
        lines += [f"The search did not converge for {label}." for label in unconverged_labels]
        return [*lines, *dict.fromkeys(f"{fit.name}: {note}" for fit in self for note in fit.notes)]

    def _format_diagnostics(self) -> list[str]:
        """Name each subject for whom even the model with the lowest BIC is a clear misfit."""
        subjects_by_message = defaultdict(list)
        for subject in self.subjects[:MAX_CHECKED_SUBJECTS]:
            subject_fits = [fit for fit in self if fit.subject == subject and not fit.is_proportions]
            best_fit = min(subject_fits, key=lambda fit: fit.bic, default=None)
            if best_fit and best_fit.check().clear:
                subjects_by_message[f"({best_fit.name}): {best_fit.check().message}"].append(str(subject))
        lines = [f"Subject {', '.join(names)} {message}" for message, names in subjects_by_message.items()]
        if len(self.subjects) > MAX_CHECKED_SUBJECTS:
            lines.append(f"Only the first {MAX_CHECKED_SUBJECTS} subjects were checked.")
        return lines


def load_fits(path: str | PathLike[str], observers: Iterable[type[Observer]] = ()) -> Fits:
    """Load fits that ``Fits.to_json`` saved. No code is imported or run from the file.

    Parameters
    ----------
    path : path-like
        A file of the format ``perceptlib fits``, version 1 or 2.
    observers : iterable of subclasses of Observer
        Any user-defined classes that were fitted, including those composed with a user's function.

    Returns
    -------
    Fits
        The fits, with their trials, and the failures.

    Raises
    ------
    InputError
        If the file is of another format or a later version, is damaged, or names an unknown observer.
    """
    return Fits.from_json(Path(path).read_bytes(), observers)
