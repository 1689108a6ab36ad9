"""Text and HTML representations of results: a few lines of heading above a table."""

from __future__ import annotations

from html import escape

from numpy.typing import ArrayLike

from perceptlib._lazy import pd


class Displayable:
    """A result that is displayed as a heading above a table, in a terminal and in a notebook.

    ``str`` and the notebook display begin with the lines of ``_format_diagnostics``, which may be
    expensive to compute. ``repr`` omits them.
    """

    def to_frame(self) -> pd.DataFrame:
        """Return the result as a table."""
        raise NotImplementedError

    def _format_heading(self) -> list[str]:
        """Return the lines above the table."""
        raise NotImplementedError

    def _format_diagnostics(self) -> list[str]:
        """Return the warnings that precede the heading."""
        return []

    def _build_display_table(self) -> pd.DataFrame:
        """Return the table below the heading."""
        return self.to_frame()

    def __repr__(self) -> str:
        table_text = self._build_display_table().to_string(float_format="{:.4g}".format, index_names=False)
        return "\n".join([*self._format_heading(), table_text])

    def __str__(self) -> str:
        return "\n".join([*self._format_diagnostics(), repr(self)])

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook displays."""
        heading_html = "<br>".join(map(escape, [*self._format_diagnostics(), *self._format_heading()]))
        table = self._build_display_table()
        table_html = table.to_html(max_rows=60, na_rep="", float_format="{:.4g}".format, index_names=False)
        return f"<p>{heading_html}</p>{table_html}"


class ColumnarResult(Displayable):
    """A result of the forward model. Its table may be long, so ``repr`` gives only the heading."""

    def columns(self) -> dict[str, ArrayLike]:
        """Return the columns of ``to_frame`` without importing pandas.

        Returns
        -------
        dict of str to array_like
            The columns by name, all of one length.
        """
        raise NotImplementedError

    def to_frame(self) -> pd.DataFrame:
        """Return the result as a table.

        Returns
        -------
        pandas.DataFrame
            The arrays of ``columns``.
        """
        return pd.DataFrame(self.columns())

    def summary(self) -> pd.DataFrame:
        """Return the table that a notebook displays.

        Returns
        -------
        pandas.DataFrame
            The table of ``to_frame``, unless a subclass condenses it.
        """
        return self.to_frame()

    def _build_display_table(self) -> pd.DataFrame:
        """Return the summary."""
        return self.summary()

    def __repr__(self) -> str:
        return f"<{' '.join(self._format_heading())}>"
