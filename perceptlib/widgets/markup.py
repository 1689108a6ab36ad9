"""Format tables, counts and lists for a page. The HTML functions escape all text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Cell:
    """A table cell with more than a plain value.

    Attributes
    ----------
    value : object
        The content, which is converted to text.
    detail : str
        Small text below the value.
    css_class : str
        The CSS class of the cell.
    prefix_html : str
        Trusted HTML to insert before the value, without escaping.
    """

    value: object
    detail: str = ""
    css_class: str = ""
    prefix_html: str = ""


def format_table(headers: Iterable[object], rows: Iterable[Iterable[object]], scrollable: bool = True) -> str:
    """Return the HTML of a table. A header or a cell is a plain value or a :class:`Cell`.

    A ``scrollable`` table has a fixed header row and first column, and truncates long cells.
    """
    html_rows = [_format_row(headers, "th"), *(_format_row(row, "td") for row in rows)]
    table_html = f"<table>{''.join(html_rows)}</table>"
    return f'<div class="pl-scroll" tabindex="0">{table_html}</div>' if scrollable else table_html


def _format_row(values: Iterable[object], tag: str) -> str:
    """Return a table row whose cells are ``tag`` elements."""
    html = ""
    for value in values:
        cell = value if isinstance(value, Cell) else Cell(value)
        detail = f"<br><small>{escape(cell.detail)}</small>" if cell.detail else ""
        html += f'<{tag} class="{cell.css_class}">{cell.prefix_html}{escape(str(cell.value))}{detail}</{tag}>'
    return f"<tr>{html}</tr>"


def format_details(title: str, text: str) -> str:
    """Return the HTML of a collapsed section, which preserves the line breaks of ``text``."""
    return f'<details><summary>{escape(title)}</summary><div class="pl-lines">{escape(text)}</div></details>'


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return plain text such as "1 fit" or "1,200 fits". ``plural`` defaults to ``singular`` with an s."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_list(items: Sequence[object], max_items: int = 6) -> str:
    """Return plain text that lists the first ``max_items`` of ``items`` and counts the rest."""
    remainder_text = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(map(str, items[:max_items])) + remainder_text
