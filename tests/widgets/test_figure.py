"""The two SVG layers of ``LiveFigure``."""

from io import BytesIO

from perceptlib.plots.chunk_results import LatentsPlot
from perceptlib.widgets.figure import LiveFigure


def render_png(plot):
    buffer = BytesIO()
    plot.save(buffer, "png")
    return buffer.getvalue()


def test_moving_artists_are_omitted_from_the_static_layer_but_still_saved():
    plot = LatentsPlot([0.25, 0.75])
    plot.add_text(3, 0.5, "moving text")
    expected_png = render_png(plot)
    figure = LiveFigure(plot, "latents")
    assert "moving text" in figure.moving_layer and "moving text" not in figure.static_layer
    assert "Number of latents" in figure.static_layer
    assert render_png(plot) == expected_png
