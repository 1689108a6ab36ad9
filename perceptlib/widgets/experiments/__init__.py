"""Two experiments that run in the browser, each followed by the participant's results."""

from perceptlib.widgets.experiments.page import build_shapes_page, build_ventriloquist_page

__all__ = ["build_shapes_page", "build_ventriloquist_page"]
