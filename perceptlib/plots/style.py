"""Colours, text formatting and the base class that all plots share.

The palette is that of Okabe and Ito, which readers with colour-vision deficiency can distinguish.
"""

import math
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from io import BytesIO
from os import PathLike
from types import MappingProxyType
from typing import Any, BinaryIO, Self, TypedDict, TypeVar

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import ArrayLike

from perceptlib._lazy import pd

BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
DARK_GRAY, GRAY, LIGHT_GRAY = "#1f2933", "#5f6b76", "#d9dee3"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
#: The colours of the two cues, of the common cause and of the prior, in plots and on controls.
VISUAL, AUDITORY, COMMON, PRIOR = BLUE, VERMILION, GREEN, PURPLE
CUE_COLORS = (VISUAL, AUDITORY)
#: The colours of what the chunk learner infers, and of the choices that it predicts.
POSTERIOR_COLOR, CHOICE_COLOR = BLUE, GREEN

_LEGEND_SPACING = {"borderpad": 0.1, "borderaxespad": 0.2, "handlelength": 1.6, "handletextpad": 0.5}

ArtistT = TypeVar("ArtistT", bound=Artist)
#: Width and height, in inches.
Size = tuple[float, float]
#: The space to the left of, below, to the right of and above the axes, in inches.
Margins = tuple[float, float, float, float]
#: Columns of equal length, by name.
Columns = Mapping[str, ArrayLike]


class PlotArgs(TypedDict, total=False):
    """The keyword arguments that a subclass passes on to :class:`Plot`."""

    ax: Axes | None
    size: Size | None


def escape_mathtext(text: object) -> str:
    """Return ``text`` as a string in which matplotlib does not parse dollar signs as mathtext."""
    return str(text).replace("$", r"\$")


def format_signed(number: object, spec: str = "g") -> str:
    """Format ``number`` by the format specification ``spec``, with the Unicode minus sign of tick labels."""
    return format(number, spec).replace("-", "−")


def append_unit(text: str, unit: str) -> str:
    """Return ``text`` followed by ``unit`` in parentheses, unless ``unit`` is empty."""
    return f"{text} ({unit})" if unit else text


def truncate_text(text: str, max_length: int) -> str:
    """Limit ``text`` to ``max_length`` characters, of which the last is an ellipsis if any are removed."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def describe_figure(figure: Figure) -> str:
    """Generate alternative text for ``figure`` from its titles, axis labels, tick labels and legends."""
    phrases = [figure.get_suptitle()]
    for ax in figure.axes:
        x_label = ax.get_xlabel() or figure.get_supxlabel()
        y_label = ax.get_ylabel() or figure.get_supylabel()
        phrases.append(ax.get_title("left") or ax.get_title())
        phrases.append(" against ".join(filter(None, [y_label, x_label])))
        for axis, label, heading in ((ax.yaxis, y_label, "Rows"), (ax.xaxis, x_label, "Columns")):
            if ax.axison and not label and (tick_labels := axis.get_ticklabels()):
                phrases.append(f"{heading}: {', '.join(map(Text.get_text, tick_labels))}".replace("\n", " "))
    for legend in filter(None, [*figure.legends, *map(Axes.get_legend, figure.axes)]):
        phrases.append("Shows " + ", ".join(map(Text.get_text, legend.get_texts())))
    sentences = (text if text[-1] in ".?" else f"{text}." for text in dict.fromkeys(phrases) if text)
    return " ".join(sentences).replace("\n", ". ").replace(r"\$", "$")


class Plot:
    """One set of axes, with static artists drawn by ``__init__`` and moving artists changed by ``update``.

    A live page renders the static artists once and the moving artists at every frame. A plot also
    displays itself in a notebook. Each subclass defines the parameters of its own ``update``.

    Parameters
    ----------
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    size : tuple of float, optional
        The width and height of the new figure, in inches; a page shows an inch as about 96 pixels.
        The default is the class attribute ``size``. Ignored if ``ax`` is given.

    Attributes
    ----------
    ax : matplotlib.axes.Axes
        The axes.
    moving_artists : list of matplotlib.artist.Artist
        The artists that ``update`` changes.
    description : str
        Alternative text for screen readers. If empty, it is generated from the labels and the legend.
    margins : tuple of float
        The space to the left of, below, to the right of and above the axes of a new figure, in inches.
        Margins are fixed because matplotlib's automatic layout is too slow for a live page.
    """

    description = ""
    size: Size = (4.2, 3.0)
    margins: Margins = (0.6, 0.5, 0.12, 0.3)

    def __init__(self, ax: Axes | None = None, size: Size | None = None) -> None:
        self.ax = _create_axes(1, 1, size or self.size, self.margins)[0] if ax is None else ax
        self.moving_artists: list[Artist] = []
        self.ax.spines[["top", "right"]].set_visible(False)
        self.ax.spines[["left", "bottom"]].set_color(GRAY)
        self.ax.tick_params(labelsize=9, length=3, color=GRAY, labelcolor=DARK_GRAY)

    @property
    def figure(self) -> Figure:
        """The top-level matplotlib figure that contains ``ax``."""
        figure = self.ax.get_figure(root=True)
        assert figure is not None
        return figure

    def moving(self, artist: ArtistT) -> ArtistT:
        """Register an artist as one that ``update`` changes.

        Parameters
        ----------
        artist : matplotlib.artist.Artist
            An artist of ``ax``. A live page redraws it at every frame, above the static artists.

        Returns
        -------
        matplotlib.artist.Artist
            ``artist``.
        """
        self.moving_artists.append(artist)
        return artist

    def clear_moving_artists(self) -> None:
        """Remove all moving artists, for an ``update`` that creates new ones."""
        while self.moving_artists:
            self.moving_artists.pop().remove()

    def add_line(self, x: ArrayLike = (), y: ArrayLike = (), **style: Any) -> Line2D:
        """Add a moving line, without changing the axis limits.

        Parameters
        ----------
        x, y : array_like, optional
            The data coordinates of the vertices. By default the line is empty.
        **style
            Properties of ``matplotlib.lines.Line2D``.

        Returns
        -------
        matplotlib.lines.Line2D
            The line.
        """
        return self.moving(self.ax.add_line(Line2D(x, y, **style)))

    def add_text(self, x: float, y: float, text: str = "", **style: Any) -> Text:
        """Add moving text, by default centred, dark grey and 9 points high.

        Parameters
        ----------
        x, y : float
            The position, in data coordinates unless ``style`` has a ``transform``.
        text : str, optional
            The text, which is not parsed as mathtext.
        **style
            Properties of ``matplotlib.text.Text``.

        Returns
        -------
        matplotlib.text.Text
            The text artist.
        """
        style = {"size": 9, "color": DARK_GRAY, "ha": "center", "va": "center_baseline", **style}
        return self.moving(self.ax.text(x, y, escape_mathtext(text), **style))

    def add_collection(self, collection: Collection) -> None:
        """Add a moving collection that is not clipped and does not change the axis limits.

        Parameters
        ----------
        collection : matplotlib.collections.Collection
            The lines, polygons or ellipses to add.
        """
        self.moving(self.ax.add_collection(collection, autolim=False)).set_clip_on(False)

    def set_labels(self, title: str = "", x: str = "", y: str = "", pad: float = 6) -> None:
        """Set the title and the axis labels, none of which is parsed as mathtext.

        Parameters
        ----------
        title, x, y : str, optional
            The title, and the labels of the horizontal and vertical axes.
        pad : float, optional
            The space between the title and the axes, in points.
        """
        # A fixed y disables matplotlib's search for a title position that avoids the tick labels.
        title, x, y = map(escape_mathtext, (title, x, y))
        self.ax.set_title(title, loc="left", y=1.0, pad=pad, size=10, weight="bold", color=DARK_GRAY)
        self.ax.set_xlabel(x, size=9.5, color=DARK_GRAY)
        self.ax.set_ylabel(y, size=9.5, color=DARK_GRAY)

    def add_legend(self, **options: Any) -> None:
        """Add a compact legend without a frame.

        Parameters
        ----------
        **options
            Keyword arguments of ``matplotlib.axes.Axes.legend``.
        """
        options = _LEGEND_SPACING | options
        self.ax.legend(frameon=False, fontsize=8.5, labelcolor=DARK_GRAY, columnspacing=1.1, **options)

    def table(self) -> Columns:
        """Return the plotted numbers.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, which ``pandas.DataFrame`` accepts. Empty for a diagram.
        """
        return {}

    def save(self, file: str | PathLike[str] | BinaryIO, format: str | None = None) -> None:
        """Write the figure to a file, cropped to its contents.

        Parameters
        ----------
        file : path or binary file
            The destination.
        format : {"svg", "pdf", "png"}, optional
            The file format; by default, the suffix of ``file``. PNG has 300 pixels per inch.
        """
        self.figure.savefig(file, format=format, dpi=300, bbox_inches="tight")

    def _repr_svg_(self) -> str:
        """Render the figure as SVG, for IPython."""
        buffer = BytesIO()
        self.save(buffer, "svg")
        return buffer.getvalue().decode()

    def _repr_html_(self) -> str:
        """Render the figure as an HTML image, which unlike bare SVG has alternative text."""
        alt_text = escape(self.description or describe_figure(self.figure))
        encoded_svg = b64encode(self._repr_svg_().encode()).decode()
        return f'<img alt="{alt_text}" src="data:image/svg+xml;base64,{encoded_svg}">'


class TablePlot(Plot):
    """A plot that stores its numbers in ``_columns`` when it draws them."""

    _columns: Columns = MappingProxyType({})

    def table(self) -> Columns:
        """Return the numbers that were last drawn.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        return self._columns

    def set_table(self, frame: "pd.DataFrame") -> Self:
        """Store the columns of ``frame`` as the plotted numbers.

        Parameters
        ----------
        frame : pandas.DataFrame
            The numbers. Its index is discarded.

        Returns
        -------
        TablePlot
            This plot.
        """
        self._columns = {str(name): column.to_numpy() for name, column in frame.items()}
        return self


def create_panels(
    count: int, max_columns: int, size: Size, margins: Margins = (0.72, 0.5, 0.12, 0.3)
) -> list[TablePlot]:
    """Create a figure of ``count`` plots, each with ``size`` and ``margins``, in row-major order."""
    return [TablePlot(ax) for ax in _create_axes(count, min(max_columns, count), size, margins)]


def _create_axes(axes_count: int, column_count: int, size: Size, margins: Margins) -> list[Axes]:
    """Create a figure with a grid of ``axes_count`` axes, each with ``size`` and ``margins``."""
    (width, height), (left, bottom, right, top) = size, margins
    row_count = math.ceil(axes_count / column_count)
    figure = Figure(figsize=(column_count * width, row_count * height))
    extent = (1 - (left + right) / width) / column_count, (1 - (bottom + top) / height) / row_count
    for index in range(axes_count):
        row, column = divmod(index, column_count)
        corner = (column + left / width) / column_count, (row_count - 1 - row + bottom / height) / row_count
        figure.add_axes((*corner, *extent))
    return figure.axes
