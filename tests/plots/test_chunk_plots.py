"""Tests of the chunk model's diagrams and charts."""

from io import BytesIO
from itertools import combinations

import numpy as np
import pytest
from matplotlib.path import Path

from perceptlib import chunks
from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.chunks.human_data import HumanComparison
from perceptlib.plots.chunk_diagrams import NetworkPlot, ScenesPlot
from perceptlib.plots.chunk_figures import design_figure, learning_figure
from perceptlib.plots.chunk_layouts import ChunksPlot
from perceptlib.plots.chunk_results import ChoicesPlot, CurvePlot, LatentsPlot, PeoplePlot, TracePlot
from perceptlib.plots.shapes import build_outline, get_glyph_indices

NETWORK = chunks.Network(("A", "$b^$", "C"), [[12, 12, -14], [0, 0, 12]], [0, np.log(3)])
CURVE = chunks.LearningCurve(np.array([1, 10, 300]), np.array([1, 2, 3.0]), np.full(3, 0.2), np.arange(3) < 2)
TESTS = chunks.experiment(2).tests
COMPARISON = HumanComparison(
    (2, 2), TESTS, np.array([10, 0.4]), np.array([73, np.nan]), np.array([6, np.nan])
)


def get_texts(plot):
    """Return the strings of the plot's text artists."""
    return [text.get_text() for text in plot.ax.texts]


def get_max_coordinates(collection, axis):
    """Return the largest coordinate along ``axis`` of each path in ``collection``."""
    return [path.vertices[:, axis].max() for path in collection.get_paths()]


def test_all_glyph_pairs_differ_in_over_a_tenth_of_the_cell_area():
    points = np.stack(np.meshgrid(*[np.linspace(-0.49, 0.49, 30)] * 2), axis=-1).reshape(-1, 2)
    fill_masks = [
        Path(build_outline(index)).contains_points(points) for index in get_glyph_indices(SHAPE_NAMES)
    ]
    assert min((mask != other_mask).mean() for mask, other_mask in combinations(fill_masks, 2)) > 0.1


def test_glyph_of_a_letter_is_independent_of_the_other_names():
    assert get_glyph_indices(["C", "star", "A", "moon"]) == [2, 1, 0, 3]


@pytest.mark.parametrize("source", [chunks.experiment(1), chunks.experiment(1).scenes(rng=0)])
def test_scenes_draw_every_shape_inside_the_axes(source):
    plot = ScenesPlot(source, 20, rng=0)
    glyph_collection = plot.ax.collections[-1]
    assert len(glyph_collection.get_paths()) == 20 * 6
    assert max(get_max_coordinates(glyph_collection, 0)) <= plot.width
    assert max(get_max_coordinates(glyph_collection, 1)) <= plot.height


def test_a_network_shows_its_rates_and_dashes_negative_links():
    plot = NetworkPlot(NETWORK)
    assert {"50%", "75%"} <= set(get_texts(plot))
    assert [dashes is not None for _, dashes in plot.ax.collections[1].get_linestyles()] == [0, 0, 1, 0]
    assert list(plot.table()["weight"]) == [12, 12, -14, 12]


def test_chunks_plot_shows_the_inferred_positions_and_their_uncertainty():
    design = chunks.Design(["A./.B", "C/D"], grid=(4, 4))
    short_plot, long_plot = (
        ChunksPlot(chunks.learn(design.grids(scene_count, rng=0), structure=design.combos, rng=0))
        for scene_count in (6, 60)
    )
    lines, halos, shapes = long_plot.ax.collections
    center_a, center_b, center_c, center_d = halos.get_offsets()
    cell_size = np.diff(lines.get_segments()[0][:, 0]).item() / 2
    assert np.r_[center_b - center_a, center_d - center_c] / cell_size == pytest.approx(
        [1, 1, 0, 1], abs=0.15
    )
    assert max(get_max_coordinates(shapes, 0)) <= long_plot.width
    assert (short_plot.table()["place_sd"] > 2 * long_plot.table()["place_sd"]).all()
    assert "A./.B; C/D" in long_plot.description
    assert {"AB 100%", "CD 100%"} <= set(get_texts(long_plot))


def test_common_prefix_is_stripped_from_shape_labels():
    names = [f"shape_{number}" for number in range(1, 25)]
    assert {"1", "12", "24"} <= set(get_texts(NetworkPlot(chunks.Network(names, np.full((1, 24), 12), [0]))))


def test_bar_lengths_equal_the_plotted_values():
    assert get_max_coordinates(LatentsPlot([0, 0.25, 0.75]).ax.collections[0], 1) == [0.25, 0.75]
    assert get_max_coordinates(
        ChoicesPlot(TESTS, [np.log(9), 0], beta=0.5).ax.collections[0], 0
    ) == pytest.approx([75, 50])
    human_heights, unit_beta_heights, fitted_heights = (
        get_max_coordinates(bars, 1) for bars in PeoplePlot(COMPARISON).ax.collections[:3]
    )
    assert human_heights == [73, 0]
    assert [unit_beta_heights[0], fitted_heights[0]] == pytest.approx([100, 73], abs=0.01)


def test_a_curve_marks_points_that_have_not_converged():
    plot = CurvePlot({"Mine": CURVE})
    assert {"━ Mine", "○ not converged"} <= set(get_texts(plot))
    assert [list(line.get_ydata()) for line in plot.ax.lines] == [[1, 2, 3], [3]]


@pytest.mark.parametrize(
    "create_plot",
    [
        lambda: design_figure(chunks.bars(4), NETWORK, rng=0),
        lambda: learning_figure(chunks.Network(("A",), np.zeros((0, 1)), []), CURVE),
        lambda: NetworkPlot(chunks.Network(SHAPE_NAMES, np.zeros((20, 64)), np.zeros(20))),
        lambda: TracePlot(np.zeros((4, 9))),
        lambda: PeoplePlot(COMPARISON),
    ],
)
def test_figures_save_as_pdf(create_plot):
    buffer = BytesIO()
    create_plot().save(buffer, "pdf")
    assert buffer.getvalue().startswith(b"%PDF")
