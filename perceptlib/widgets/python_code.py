"""Generate and display the Python script that reproduces a page's results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from html import escape

from perceptlib.widgets import controls, layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.panel import Panel

_EXPORT_LOOP = """for name, table in tables.items():
    print(name, pd.DataFrame(table), sep="\\n")
    pd.DataFrame(table).to_csv(directory / f"{name}.csv", index=False)"""


class CodeViewer:
    """A "Show the Python" checkbox, and the script that is displayed while it is checked.

    Parameters
    ----------
    panel : Panel
        The panel that displays any error.
    build_code : callable
        Returns the script. It is not called while the script is hidden.
    file_name : str, optional
        The name for a download button. With a button, the script scrolls in a box of limited height.

    Attributes
    ----------
    checkbox, view : ipywidgets.Widget
        The two widgets, for the panel to arrange.
    """

    def __init__(self, panel: Panel, build_code: Callable[[], str], file_name: str | None = None) -> None:
        self._build_code, self._code_html = build_code, layout.html()
        self._pre_attributes = ' class="pl-code" tabindex="0"' if file_name else ""
        buttons = [Download({"Download the script": (file_name, build_code)})] if file_name else []
        self.checkbox = controls.checkbox("Show the Python")
        self.view = layout.column(self._code_html, *buttons)
        panel.on_change([self.checkbox], self.update_code)
        controls.link_visibility(self.checkbox, self.view)

    def update_code(self) -> None:
        """Rebuild the script, if it is visible."""
        if self.checkbox.value:
            self._code_html.value = f"<pre{self._pre_attributes}>{escape(self._build_code())}</pre>"


def format_value(value: object, multiline: bool = False) -> str:
    """Return a Python expression for ``value``.

    A class of ``cues`` or ``chunks`` is qualified by its package. A dataclass instance becomes a call that
    omits default arguments, with one argument on each line if ``multiline``. A tuple becomes a list.
    """
    if isinstance(value, type):
        return f"{value.__module__.split('.')[1]}.{value.__name__}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_value, value))}]"
    if not is_dataclass(value):
        return repr(value)
    field_map = {field: getattr(value, field.name) for field in fields(value)}
    args = [format_value(item) for field, item in field_map.items() if field.default is MISSING]
    options = {field.name: item for field, item in field_map.items() if field.default not in (MISSING, item)}
    return format_call(format_value(type(value)), *args, multiline=multiline, **options)


def format_call(function: str, /, *expressions: str, multiline: bool = False, **options: object) -> str:
    """Return a call of ``function`` on ``expressions``, which are code, and ``options``, which are values."""
    arguments = [*expressions, *(f"{name}={format_value(value)}" for name, value in options.items())]
    if multiline:
        return format_block(f"{function}(", arguments, ")")
    return f"{function}({', '.join(arguments)})"


def format_block(prefix: str, elements: Iterable[str], suffix: str) -> str:
    """Return ``elements`` between ``prefix`` and ``suffix``, one per indented line with a comma."""
    return "\n".join([prefix, *(f"    {element}," for element in elements), suffix])


def build_export_script(
    imports: Sequence[str],
    statements: Sequence[str],
    tables: Mapping[str, str] | None = None,
    plots: Mapping[LiveFigure, str] | None = None,
    directory_prefix: str = "",
) -> str:
    """Return a script that prints a page's tables and saves them as CSV files.

    Parameters
    ----------
    imports : sequence of str
        The import statements that ``statements`` need. pandas is imported as ``pd``.
    statements : sequence of str
        The code that computes the results.
    tables : mapping of str to str, optional
        An expression for the columns of each table, by file stem.
    plots : mapping of LiveFigure to str, optional
        In place of ``tables``: the arguments with which to construct each figure's plot. The script saves
        each plot as SVG too.
    directory_prefix : str, optional
        The prefix of a new directory for the files. By default they go in the working directory.

    Returns
    -------
    str
        The script.
    """
    standard_imports, path_code = ["from pathlib import Path"], "Path()"
    if directory_prefix:
        standard_imports.append("from tempfile import mkdtemp")
        path_code = f'Path(mkdtemp(prefix="{directory_prefix}", dir="."))  # new, so that nothing is replaced'
    export_lines = [f"directory = {path_code}", _EXPORT_LOOP]
    if plots:
        plot_types = {figure: type(figure.plot) for figure in plots}
        imports = [
            *imports,
            *sorted({f"from {cls.__module__} import {cls.__name__}" for cls in plot_types.values()}),
        ]
        items = [f'"{figure.file_stem}": {plot_types[figure].__name__}({plots[figure]})' for figure in plots]
        output_lines = [format_block("plots = {", items, "}")]
        output_lines.append("tables = {name: plot.table() for name, plot in plots.items()}")
        export_lines.append('    plots[name].save(directory / f"{name}.svg")')
    else:
        output_lines = [
            format_block("tables = {", (f'"{stem}": {code}' for stem, code in (tables or {}).items()), "}")
        ]
    header_lines = [*standard_imports, "", "import pandas as pd", "", *imports, ""]
    return "\n".join([*header_lines, *statements, *output_lines, *export_lines, ""])
