"""The base class of the result tabs, and the tabs of parameters, predictions and code."""

from collections.abc import Hashable, Mapping
from html import escape
from typing import Any

import ipywidgets

from perceptlib import cues
from perceptlib.cues.fitting.parameter_space import ParameterStatus
from perceptlib.errors import Message
from perceptlib.plots.fits import plot_fit
from perceptlib.plots.style import format_signed
from perceptlib.widgets import controls, layout
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.figure import FigureSlot
from perceptlib.widgets.fit.batch import CheckSummary, FitBatch
from perceptlib.widgets.fit.export import build_script
from perceptlib.widgets.fit.labels import OPTION_HINTS, describe_model, describe_parameter
from perceptlib.widgets.markup import Cell, format_list, format_table
from perceptlib.widgets.panel import Banner, Panel


class Results:
    """A snapshot of the ``fits`` and ``checks`` of ``batch``, and the ``script`` that reproduces them."""

    def __init__(self, batch: FitBatch) -> None:
        self.batch, self.fits, self.checks = batch, batch.collect_fits(), batch.collect_checks()
        self.script = build_script(batch.dataset, batch.selection) if batch.selection.models else ""

    def format_check(self, fit: cues.Fit) -> str:
        """Return the outcome of the goodness-of-fit check of ``fit``, with the page's own hints."""
        check = self.checks[fit]
        # The browser stores only the text of a check, so a restored misfit is checked again for its hints.
        has_hints = check.passed or isinstance(check.message, Message)
        return format_error(check.message if has_hints else fit.check().message, OPTION_HINTS)

    def format_misfit(self) -> str:
        """List the subjects whom no model describes, with the check of the first one's best model."""
        described_subjects = {fit.subject for fit, check in self.checks.items() if not check.clear}
        misfits = [fit for fit in self.checks if fit.subject not in described_subjects]
        if not misfits:
            return ""
        subjects = list(dict.fromkeys(fit.subject for fit in misfits))
        subjects_text = f"person {subjects[0]}"
        if len(subjects) > 1:
            subjects_text = (
                f"{len(subjects)} of the {len(self.fits.subjects)} people ({format_list(subjects)})"
            )
        best_fit = min((fit for fit in misfits if fit.subject == subjects[0]), key=lambda fit: fit.bic)
        return (
            f"No fitted model describes the trials of {subjects_text}, so the estimates may mislead.\n"
            f"{best_fit.name}, person {best_fit.subject}: {self.format_check(best_fit)}"
        )


class ResultsView(Panel):
    """A tab that displays ``rows`` if it can draw the current results, and ``placeholder`` otherwise."""

    placeholder = "Nothing is fitted yet. Choose your trials and models, then press <b>Fit</b>."

    def __init__(self, *rows: ipywidgets.Widget) -> None:
        super().__init__()
        self._results: Results | None = None
        self._placeholder_note = layout.note(self.placeholder)
        self._body = layout.column(*rows).add_class("pl-hidden")
        self.arrange(self._placeholder_note, self._body)

    def set_results(self, results: Results | None) -> None:
        """Draw ``results``, unless they are already displayed. An error hides the previous results."""
        if results is not self._results:
            self._results = results
            is_drawable = results is not None and self.can_draw(results)
            controls.set_visible(self._placeholder_note, not is_drawable)
            self.call_guarded(self.redraw_results)
            controls.set_visible(self._body, is_drawable and not self.message.value)

    def redraw_results(self) -> None:
        """Draw the current results, if there are enough of them."""
        if self._results and self.can_draw(self._results):
            with self.suppress_callbacks():  # drawing fills the menus
                self.draw_results(self._results)

    def can_draw(self, results: Results) -> bool:
        """Return whether ``results`` hold what this tab displays."""
        return bool(results.fits)

    def draw_results(self, results: Results) -> None:
        """Update the tab's widgets from ``results`` and from its own menus."""
        raise NotImplementedError


class ParametersView(ResultsView):
    """The table of every subject's estimates and intervals for one model."""

    def __init__(self) -> None:
        self.model_menu, self._table = controls.dropdown("Model", []), layout.html()
        self._description, self._notes = layout.note().add_class("pl-model-description"), layout.note()
        legend = layout.note(
            "Under each estimate is its <b>95% interval</b>. A shaded estimate is at the edge of the range "
            "that was searched, or these trials do not pin it down; read its interval, not its value. "
            "R² compares the proportions of responses on trials with both cues."
        )
        header = layout.grid(self.model_menu, self._description).add_class("pl-wide-fields")
        super().__init__(header, self._table, self._notes, legend)
        self.on_change([self.model_menu], self.redraw_results)

    def draw_results(self, results: Results) -> None:
        """Tabulate the fits of the selected model."""
        controls.set_options(self.model_menu, results.fits.models)
        fits = results.fits.of(self.model_menu.value)
        fit_by_label = {label: fit for fit in fits for label in fit.parameters}
        headers = [Cell(label, describe_parameter(fit, label)) for label, fit in fit_by_label.items()]
        rows = [_build_subject_row(fit, list(fit_by_label), results.checks[fit]) for fit in fits]
        if len(fits) > 1:
            summary = fits.summary().droplevel("model").to_dict("index")
            mean_cells = [_build_mean_cell(summary[label]) for label in fit_by_label]
            rows.insert(0, [Cell("Mean", "± s.e.m.\nmedian", "pl-total"), *mean_cells, ""])
        self._description.value = escape(describe_model(next(iter(fits)).model))
        self._notes.value = _format_notes(fits)
        self._table.value = format_table(["Person", *headers, "R²"], rows)


class PredictionView(ResultsView):
    """The plot of one subject's responses against one model's predictions."""

    def __init__(self) -> None:
        self.subject_menu, self.model_menu = controls.dropdown("Person", []), controls.dropdown("Model", [])
        self._check_banner, self._figure = Banner(), FigureSlot("data-against-fit")
        menus = layout.grid(self.subject_menu, self.model_menu).add_class("pl-wide-fields")
        super().__init__(menus, self._check_banner, self._figure)
        self.on_change([self.subject_menu, self.model_menu], self.redraw_results)

    def draw_results(self, results: Results) -> None:
        """Plot the selected fit, below the outcome of its check."""
        controls.set_options(self.subject_menu, results.fits.subjects)
        subject = self.subject_menu.value
        controls.set_options(self.model_menu, [fit.name for fit in results.fits if fit.subject == subject])
        fit = results.fits[self.model_menu.value, subject]
        level = "good" if results.checks[fit].passed else "warning"
        self._check_banner.show_message(results.format_check(fit), level)
        self._figure.show_plot(plot_fit(fit), f"{fit.name}, {fit.subject}")


class ScriptView(ResultsView):
    """The listing of the script that repeats the analysis."""

    placeholder = "Choose your trials and models, and the script appears here."

    def __init__(self) -> None:
        self._code_html = layout.html()
        note = layout.note(
            "These lines repeat the analysis when run in the folder that holds your files. In Python you "
            "can also fix or bound parameters, cross-validate, and sample the posterior."
        )
        super().__init__(note, self._code_html)

    def can_draw(self, results: Results) -> bool:
        """Return whether there is a script, which needs no finished fit."""
        return bool(results.script)

    def draw_results(self, results: Results) -> None:
        """Display the script."""
        self._code_html.value = f"<pre>{escape(results.script)}</pre>"


def _format_notes(fits: cues.Fits) -> str:
    """Return the notes of ``fits`` as HTML. A note that only some subjects have names them."""
    subjects_by_note: dict[str, list[Hashable]] = {}
    for fit in fits:
        for note in fit.notes:
            subjects_by_note.setdefault(format_error(note, OPTION_HINTS), []).append(fit.subject)
    return "<br>".join(
        escape(note if len(subjects) == len(fits) else f"For {format_list(subjects)}: {note}")
        for note, subjects in subjects_by_note.items()
    )


def _format_estimate(value: float) -> str:
    """Format ``value`` with about three significant digits, never in exponent notation."""
    if abs(value) >= 99.95:
        return format_signed(value, "z,.0f")
    return format_signed(value, "#.3g" if abs(value) >= 0.1 else "z.3f")


def _build_mean_cell(row: Mapping[Hashable, Any]) -> Cell:
    """Return the cell of one row of ``Fits.summary``, with the median since an outlier can shift the mean."""
    mean, sem, median = (_format_estimate(row[column]) for column in ("mean", "sem", "median"))
    is_flagged = row["at_bound"] or row["undetermined"]
    return Cell(mean, f"± {sem}\n{median}" if row["subjects"] > 1 else "", "pl-flag" if is_flagged else "")


def _build_subject_row(fit: cues.Fit, labels: list[str], check: CheckSummary) -> list[Cell | str]:
    """Return the cells of one fit: the subject, the parameters in ``labels``, and R²."""
    warning_flags = {"search did not converge": not fit.converged, "model does not fit": check.clear}
    warnings = [text for text, is_set in warning_flags.items() if is_set]
    detail = "\n".join([f"{fit.n_trials:,} trials", *warnings])
    header = Cell(fit.subject, detail, "pl-flag" if warnings else "")
    cells = {label: _build_estimate_cell(row) for label, row in fit.to_frame().to_dict("index").items()}
    return [header, *(cells.get(label, "") for label in labels), format_signed(fit.r_squared, ".3f")]


def _build_estimate_cell(row: Mapping[Hashable, Any]) -> Cell:
    """Return the cell of one row of ``Fit.to_frame``: the estimate, its interval and any unusual status."""
    range_text = f"{_format_estimate(row['low'])} to {_format_estimate(row['high'])}" if "low" in row else "…"
    if row["status"] == ParameterStatus.FITTED:
        return Cell(_format_estimate(row["estimate"]), range_text)
    return Cell(_format_estimate(row["estimate"]), f"{range_text}\n{row['status']}", "pl-flag")
