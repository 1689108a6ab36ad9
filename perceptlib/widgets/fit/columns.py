"""The Data tab, in which the user confirms the role of each column and the codes in it."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape

from perceptlib import cues
from perceptlib.errors import InputError, Message
from perceptlib.io.tables import Table
from perceptlib.io.trials.roles import SINGLE_REPORT, STANDARDS, propose_columns
from perceptlib.io.trials.summary import format_summary
from perceptlib.plots.style import format_signed
from perceptlib.widgets import controls, layout
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.fit import labels
from perceptlib.widgets.fit.labels import ROLE_LABELS, TEXT_BOXES
from perceptlib.widgets.fit.reading import TASK_TYPES, Choices, Dataset, OpenedFiles, open_files, read_dataset
from perceptlib.widgets.markup import Cell, format_count, format_details, format_table
from perceptlib.widgets.panel import Banner, Panel

#: The roles and the options of ``read_trials`` whose controls are hidden until "More options" is checked.
ADVANCED_ROLES = (*SINGLE_REPORT, *STANDARDS, "above")
ADVANCED_OPTIONS = {"absent", *TEXT_BOXES}
PREVIEW_ROW_COUNT, PREVIEW_COLUMN_COUNT, PREVIEW_CELL_LENGTH = 5, 60, 60


class ColumnsView(Panel):
    """The controls of ``read_trials`` and ``infer_task``, with a preview of the first table.

    Parameters
    ----------
    on_dataset_change : callable
        Called with no arguments whenever ``dataset`` changes.

    Attributes
    ----------
    source : OpenedFiles or None
        The current files.
    dataset : Dataset or None
        Their trials, or None while they are being read or cannot be read.
    """

    option_hints = labels.OPTION_HINTS

    def __init__(self, on_dataset_change: Callable[[], object]) -> None:
        super().__init__()
        self.source: OpenedFiles | None = None
        self.dataset: Dataset | None = None
        self._on_dataset_change = on_dataset_change
        self._assigned_columns: dict[str, str | None] = {}  # by role; only those that the user chose
        self.role_menus = {role: controls.dropdown(label, []) for role, label in ROLE_LABELS.items()}
        self.sheet_menu = controls.dropdown(labels.SHEET_LABEL, {"choose one": ""})
        task_types = {"told from the data": ""} | {name: name for name in TASK_TYPES}
        self.settings = {
            **{key: controls.text_box(label, "", hint) for key, (label, hint) in TEXT_BOXES.items()},
            "kind": controls.dropdown(labels.TASK_TYPE_LABEL, task_types),
            "unit": controls.text_box("Unit of the stimuli", placeholder="e.g. ms"),
            "condition": controls.dropdown("Condition to compare", {"none": ""}),
        }
        self.advanced_checkbox = controls.checkbox("More options: codes, keys, units, conditions")
        self._warning_banner, self._preview, self._summary = Banner(), layout.html(), layout.note()
        self._sheet_grid = layout.grid(self.sheet_menu).add_class("pl-wide-fields")
        basic_grid = layout.grid(
            *(menu for role, menu in self.role_menus.items() if role not in ADVANCED_ROLES)
        )
        advanced_grid = layout.grid(
            *self.settings.values(), *(self.role_menus[role] for role in ADVANCED_ROLES)
        )
        self._table_widgets = [basic_grid, self.advanced_checkbox, self._preview]
        controls.link_visibility(self.advanced_checkbox, advanced_grid)
        for role, menu in self.role_menus.items():
            self.on_change([menu], partial(self._assign_column, role))
        self.on_change(self.settings.values(), self._read_dataset)
        self.on_change([self.sheet_menu], self._change_sheet)
        form_widgets = (self._sheet_grid, basic_grid, self.advanced_checkbox, advanced_grid)
        self.arrange(self._warning_banner, *form_widgets, self._preview, self._summary)

    def set_source(self, source: OpenedFiles, choices: Choices) -> None:
        """Reset the controls to ``choices``, or to their defaults where it has none, and read ``source``."""
        self.source, self._assigned_columns = source, dict(choices.get("columns", {}))
        column_options = {name: name for name in source.first_table.columns} if source.first_table else {}
        sheet_options = {f"{name} ({size})": name for name, size in source.sheet_sizes.items()}
        with self.suppress_callbacks():
            controls.set_options(self.sheet_menu, {"choose one": ""} | sheet_options, source.sheet)
            for menu in (*self.role_menus.values(), self.settings["condition"]):
                blank_label = "one a file" if menu is self.role_menus["subject"] else "none"
                menu.options, menu.index = [(blank_label, ""), *column_options.items()], 0
            for key, control in self.settings.items():
                control.value = choices.get(key, "")
        controls.set_visible(self._sheet_grid, bool(sheet_options))
        controls.set_visible(self._table_widgets, bool(column_options))
        self.advanced_checkbox.value = any(control.value for control in self.settings.values())
        self._read_dataset()

    def format_error(self, error: Exception | str) -> str:
        """Format ``error`` for the page, and reveal the advanced controls if a hint refers to one."""
        message = error.message if isinstance(error, InputError) else error
        for hint in message.hints if isinstance(message, Message) else ():
            roles = hint.value if hint.option == "columns" and isinstance(hint.value, Mapping) else {}
            if hint.option in ADVANCED_OPTIONS or roles.keys() & ADVANCED_ROLES:
                self.advanced_checkbox.value = True
        if isinstance(error, InputError) and error.parameter == "columns" and isinstance(error.value, list):
            # Roles are missing. The hint's role is only an example, so it must not select one menu.
            return format_error(error, {"columns": lambda hint: f"{hint.text} in the menus below."})
        return super().format_error(error)

    def _change_sheet(self) -> None:
        """Open the same files at the selected sheet, and discard the other choices."""
        if source := self.source:
            choices = {"sheet": self.sheet_menu.value, "sheets": source.sheet_sizes}
            self._clear_dataset()
            reopen_files = partial(open_files, source.uploads, source.is_simulated, choices)
            self.run_once(reopen_files, partial(self.set_source, choices={}))

    def _assign_column(self, role: str) -> None:
        """Give the selected column ``role``, and remove it from any other role."""
        name = self.role_menus[role].value or None
        other_roles = {
            key: None if column == name else column for key, column in self._assigned_columns.items()
        }
        self._assigned_columns = other_roles | {role: name}
        self._read_dataset()

    def _read_dataset(self) -> None:
        """Start reading the files with the current choices."""
        source = self.source
        assert source is not None  # the controls are not displayed until there are files
        if table := source.first_table:
            proposals = propose_columns(table, self._assigned_columns)
            self._show_roles(table, {role: names[0] for role, names in proposals.items() if len(names) == 1})
        choices = {key: control.value for key, control in self.settings.items()}
        choices |= {"columns": self._assigned_columns, "sheet": source.sheet, "sheets": source.sheet_sizes}
        self._clear_dataset()
        self.run_once(partial(read_dataset, source, choices), self._set_dataset)

    def _clear_dataset(self) -> None:
        """Remove the dataset and its description, which no longer match the controls."""
        self.dataset, self._summary.value = None, ""
        self.message.show_message("Reading…")
        self._warning_banner.clear()
        self._on_dataset_change()

    def _show_roles(self, table: Table, columns: Mapping[str, str]) -> None:
        """Display ``columns``, a column name by role, in the menus and in the preview of ``table``."""
        columns = {role: name for role, name in columns.items() if name in table.columns}
        with self.suppress_callbacks():
            for role, menu in self.role_menus.items():
                menu.value = columns.get(role, "")
        self._preview.value = _format_preview(table, {name: role for role, name in columns.items()})

    def _set_dataset(self, dataset: Dataset) -> None:
        """Store ``dataset``, and display how it was read."""
        self.dataset, attrs = dataset, dataset.trials.attrs
        if dataset.files[0] == next(iter(dataset.source.tables)):  # values may overrule the proposed roles
            self._show_roles(dataset.source.tables[dataset.files[0]][0], attrs["columns"])
        status = f"{attrs['count_lines'][0]} Responses: {'; '.join(map(_describe_task, dataset.task.parts))}."
        if skipped_count := sum(attrs["rows"].values()) - len(dataset.trials):
            status += f" {format_count(skipped_count, 'other row')} left out."
        self.message.show_message(status, "good")
        warnings = [f"Left out: {self.format_error(error)}" for error in dataset.errors]
        warnings += map(self.format_error, attrs["notes"])
        self._warning_banner.show_message("\n".join(warnings), "warning")
        role_labels = {role: f"“{label}”" for role, label in ROLE_LABELS.items()}
        summary = format_summary(attrs, role_labels=role_labels, format_note=self.format_error)
        self._summary.value = format_details("How each file was read", summary)
        self._on_dataset_change()


def _describe_task(task: cues.Task) -> str:
    """Return the response type of ``task`` and its number of conditions."""
    description = task.description
    if task.metric and not task.continuous:
        min_label, max_label = (format_signed(task.responses[index]) for index in (0, -1))
        description = f"{len(task.responses)} {description} from {min_label} to {max_label}"
    return f"{description}, in {len(task.stimuli):,} conditions"


def _format_preview(table: Table, role_by_column: Mapping[str, str]) -> str:
    """Return the first rows of ``table`` as HTML. Columns that have a role come first, with a badge."""
    row_labels = ["Row", *table.row_numbers[:PREVIEW_ROW_COUNT]]
    columns = [[Cell(label, css_class="pl-unused") for label in row_labels]]
    for name in sorted(table.columns, key=lambda name: name not in role_by_column)[:PREVIEW_COLUMN_COUNT]:
        css_class, badge = "pl-unused", ""
        if role := role_by_column.get(name):
            css_class = ""
            badge = f'<span class="pl-role pl-role-{role.partition("_")[2]}">{ROLE_LABELS[role]}</span><br>'
        texts = [text[:PREVIEW_CELL_LENGTH] for text in table.get_text(name, PREVIEW_ROW_COUNT)]
        columns.append([Cell(name, "", css_class, badge), *(Cell(text, "", css_class) for text in texts)])
    headers, *rows = zip(*columns, strict=True)
    return f"<b>The first rows of {escape(table.name)}</b>{format_table(headers, rows)}"
