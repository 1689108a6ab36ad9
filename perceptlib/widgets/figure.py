"""Display a matplotlib plot as two SVG layers: the axes, drawn once, below the artists that change."""

import re
from collections.abc import Iterable
from io import StringIO
from typing import Generic, TypeVar

import ipywidgets
import matplotlib
import traitlets
from matplotlib.artist import Artist
from matplotlib.backends.backend_svg import RendererSVG

from perceptlib.io.serialization import encode_csv
from perceptlib.plots.style import Plot, describe_figure
from perceptlib.widgets.assets import build_esm
from perceptlib.widgets.download import Download

PlotType = TypeVar("PlotType", bound=Plot)
POINTS_PER_INCH, PIXELS_PER_INCH = 72, 96


class LiveFigure(Download, Generic[PlotType]):
    """A plot on a page, with buttons that download it as SVG or PNG and its data as CSV.

    Parameters
    ----------
    plot : Plot
        The plot to display.
    name : str
        The start of the names of downloaded files. The widget has the CSS class ``pl-figure-<name>``.
    downloads : bool, optional
        Whether to display the download buttons.
    alt : str, optional
        The text for screen readers, in place of the plot's own description.

    Attributes
    ----------
    plot : Plot
        The current plot.
    static_layer, moving_layer : str
        The SVG of the axes, and of the plot's moving artists.
    file_stem : str
        The name of a downloaded file, without its suffix.
    """

    _esm = build_esm("dom.js", "download.js", "figure.js")
    static_layer = traitlets.Unicode().tag(sync=True)
    moving_layer = traitlets.Unicode().tag(sync=True)
    alt = traitlets.Unicode().tag(sync=True)
    caption = traitlets.Unicode().tag(sync=True)
    file_stem = traitlets.Unicode().tag(sync=True)
    downloads = traitlets.Bool().tag(sync=True)

    def __init__(self, plot: PlotType, name: str, downloads: bool = True, alt: str = "") -> None:
        self.name, self._alt_override = name, alt
        has_table = downloads and type(plot).table is not Plot.table
        csv_source = (lambda: f"{self.file_stem}.csv", lambda: encode_csv(self.plot.table()))
        super().__init__(
            {"CSV": csv_source} if has_table else {},
            file_stem=name,
            downloads=downloads,
            _dom_classes=["jupyter-widgets", "pl-figure", f"pl-figure-{name}"],
        )
        self.set_plot(plot)

    def set_model_label(self, model: str, details: str = "") -> None:
        """Identify the plotted model in the downloads.

        Parameters
        ----------
        model : str
            The text to add to file names and to the caption of a downloaded image.
        details : str, optional
            Further text for the caption, such as parameter values.
        """
        with self.hold_sync():
            self.file_stem = "-".join([self.name, *re.findall(r"[^\W_]+", model.lower())])[:120]
            self.caption = f"{model}: {details}" if details else model

    def update(self, *args: object, **kwargs: object) -> None:
        """Update the plot and send its moving artists to the browser, which takes a few milliseconds.

        Parameters
        ----------
        *args, **kwargs
            The arguments of the plot's ``update`` method.
        """
        self.plot.update(*args, **kwargs)  # type: ignore[attr-defined]
        self.redraw_artists()

    def redraw_artists(self) -> None:
        """Send the plot's moving artists to the browser in their current state."""
        artists = sorted(self.plot.moving_artists, key=lambda artist: artist.get_zorder())
        with self.hold_sync():
            self.moving_layer = self._render_svg(artists)
            self.alt = self._alt_override or self.plot.description or self._default_alt
            self.clear_files()

    def set_plot(self, plot: PlotType) -> None:
        """Draw both layers, which takes tens of milliseconds.

        Parameters
        ----------
        plot : Plot
            A new plot, or the current one after a change of its limits or labels.
        """
        self.plot = plot
        width = plot.figure.get_figwidth() * PIXELS_PER_INCH
        with self.layout.hold_sync():
            self.layout.flex = f"{width:.0f} 1 {0.8 * width:.0f}px"
            self.layout.max_width = f"{1.3 * width:.0f}px"
        for artist in plot.moving_artists:
            artist.set_animated(True)  # Figure.draw omits animated artists, and savefig includes them
        with self.hold_sync():
            self.static_layer = self._render_svg([plot.figure])
            self._default_alt = describe_figure(plot.figure) or self.name.replace("-", " ")
            self.redraw_artists()

    def _render_svg(self, artists: Iterable[Artist]) -> str:
        """Draw ``artists`` into an ``<svg>`` element of the figure's size."""
        figure, buffer = self.plot.figure, StringIO()
        if figure.dpi != POINTS_PER_INCH:  # the SVG renderer works in points
            figure.set_dpi(POINTS_PER_INCH)
        width, height = figure.get_size_inches() * POINTS_PER_INCH
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        renderer = RendererSVG(width, height, buffer, metadata=metadata)
        # Text elements are smaller than paths, and selectable. rc_context would copy every setting per frame.
        font_type, matplotlib.rcParams["svg.fonttype"] = matplotlib.rcParams["svg.fonttype"], "none"
        try:
            for artist in artists:
                artist.draw(renderer)
        finally:
            matplotlib.rcParams["svg.fonttype"] = font_type
        renderer.finalize()
        # The first <defs> holds a CSS rule for "*", which would restyle the whole page; style.css scopes it.
        attributes, _, body = buffer.getvalue().partition("<svg")[2].partition("<defs>")
        return f"<svg{attributes}{body.partition('</defs>')[2]}"


class FigureSlot(ipywidgets.Box):
    """A container that creates its :class:`LiveFigure` at the first plot, and reuses it for later ones.

    ``name`` and ``downloads`` are passed to the figure.
    """

    def __init__(self, name: str, downloads: bool = True) -> None:
        super().__init__(_dom_classes=["pl-slot"])
        self._name, self._has_downloads = name, downloads
        self._figure: LiveFigure[Plot] | None = None

    def show_plot(self, plot: Plot, model: str = "") -> None:
        """Display ``plot``, label its downloads with ``model``, and offer its data to the browser."""
        if self._figure is None:
            self._figure = LiveFigure(plot, self._name, self._has_downloads)
            self.children = [self._figure]
        else:
            self._figure.set_plot(plot)
        self._figure.set_model_label(model)
        self._figure.offer()


def make_scrollable(figure: LiveFigure) -> ipywidgets.Box:
    """Wrap a wide ``figure`` so that on a narrow screen it scrolls, instead of shrinking until illegible."""
    figure.layout.min_width = f"{0.72 * PIXELS_PER_INCH * figure.plot.figure.get_figwidth():.0f}px"
    return ipywidgets.Box([figure], layout={"overflow": "auto hidden"})
