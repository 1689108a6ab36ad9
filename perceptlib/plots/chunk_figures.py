"""Figures 1 and 2 of Orbán et al. (2005). Their Figure 3 is ``chunk_results.PeoplePlot``."""

import numpy as np
from matplotlib.figure import Figure

from perceptlib.chunks import ChoiceTest, Design, Network
from perceptlib.chunks.designs.design import Seed
from perceptlib.plots.chunk_diagrams import NetworkPlot, ScenesPlot, get_shape_colors
from perceptlib.plots.chunk_results import CurvePlot, LearningCurves


def design_figure(design: Design, network: Network, *, rng: Seed = None) -> NetworkPlot:
    """Draw the paper's Figure 1: the combos of a design, four of its scenes and a learnt network.

    Parameters
    ----------
    design : Design
        The design.
    network : Network
        A network learnt from the design's scenes, such as ``posterior.best``.
    rng : int or numpy.random.Generator, optional
        The seed for generating the scenes.

    Returns
    -------
    NetworkPlot
        The network's panel. Its ``save`` writes the whole figure.
    """
    figure = Figure(figsize=(7.4, 2.7))
    combo_grids = [design.test_grids(ChoiceTest("combo", combo, ()))[0] for combo in design.combos]
    combo_plot = ScenesPlot(title="Combos", ax=figure.add_axes((0.01, 0.52, 0.44, 0.38)))
    combo_plot.draw_grids(np.array(combo_grids), design.shapes, get_shape_colors(design))
    ScenesPlot(design, 4, rng=rng, ax=figure.add_axes((0.01, 0.01, 0.44, 0.38)))
    return NetworkPlot(network, ax=figure.add_axes((0.5, 0.1, 0.49, 0.8)))


def learning_figure(network: Network, curves: LearningCurves) -> CurvePlot:
    """Draw the paper's Figure 2: a learnt network, and the number of latents against training length.

    Parameters
    ----------
    network : Network
        The network, such as ``posterior.best``.
    curves : LearningCurve or mapping of str to LearningCurve
        One learning curve, or several by name.

    Returns
    -------
    CurvePlot
        The curves' panel. Its ``save`` writes the whole figure.
    """
    figure = Figure(figsize=(7.4, 2.5))
    NetworkPlot(network, ax=figure.add_axes((0.01, 0.08, 0.48, 0.8)))
    return CurvePlot(curves, ax=figure.add_axes((0.59, 0.2, 0.39, 0.68)))
