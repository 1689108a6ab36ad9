"""Diagrams of scenes and networks, drawn with the shapes that a participant sees."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike, NDArray

from perceptlib.chunks import Design, Grids, Network, Scenes
from perceptlib.chunks.designs.design import Seed
from perceptlib.chunks.designs.scenes import EMPTY, as_grids, as_scenes, format_grid, has_positions
from perceptlib.plots import style
from perceptlib.plots.shapes import build_outline, get_glyph_indices, strip_common_prefix
from perceptlib.plots.style import BLUE, DARK_GRAY, GRAY, ORANGE, PALETTE, PlotArgs

Floats = NDArray[np.float64]
_TILE_GAP = 0.1  # inches


def get_shape_colors(design: Design) -> list[str]:
    """Return a colour for each shape: that of its combo, or dark grey unless it is in exactly one combo."""
    memberships = [[i for i, combo in enumerate(design.combos) if name in combo] for name in design.shapes]
    return [PALETTE[indices[0] % len(PALETTE)] if len(indices) == 1 else DARK_GRAY for indices in memberships]


def compute_tiling(
    count: int,
    grid_shape: Sequence[int],
    area: style.Size,
    caption_height: float = 0,
    max_cell: float = math.inf,
) -> tuple[Floats, float]:
    """Arrange equal grids in the rows and columns that give the largest cells.

    Parameters
    ----------
    count : int
        The number of grids.
    grid_shape : sequence of int
        The number of rows and of columns in each grid.
    area : tuple of float
        The available width and height, in inches.
    caption_height : float, optional
        The space to reserve below each grid, in inches.
    max_cell : float, optional
        The upper limit on the side of a cell, in inches.

    Returns
    -------
    corners : ndarray of shape (count, 2)
        The (x, y) of each grid's top left corner, in inches.
    cell_size : float
        The side of a cell, in inches.
    """

    def compute_cell_size(column_count: int) -> float:
        """Return the largest cell side that fits ``column_count`` grids in a row."""
        width = (area[0] + _TILE_GAP) / column_count - _TILE_GAP
        height = (area[1] + _TILE_GAP) / math.ceil(count / column_count) - _TILE_GAP - caption_height
        return min(width / grid_shape[1], height / grid_shape[0], max_cell)

    # The order breaks ties: most columns with captions, fewest without.
    column_count = max(range(count, 0, -1) if caption_height else range(1, count + 1), key=compute_cell_size)
    cell_size = compute_cell_size(column_count)
    pitch = cell_size * np.flip(grid_shape) + (_TILE_GAP, _TILE_GAP + caption_height)
    rows, columns = np.divmod(np.arange(count), column_count)
    return np.column_stack([columns, rows]) * pitch, cell_size


def build_grid_lines(row_count: int, column_count: int) -> NDArray[np.intp]:
    """Return the end points of the lines of a grid, in cells; shape (line_count, 2, 2)."""
    row_lines = [[(0, row), (column_count, row)] for row in range(row_count + 1)]
    return np.array(row_lines + [[(column, 0), (column, row_count)] for column in range(column_count + 1)])


class Diagram(style.Plot):
    """A plot without axis lines, whose data coordinates are inches from its top left corner.

    Attributes
    ----------
    width, height : float
        The size of the axes, in inches.
    """

    size, margins = (4.7, 1.9), (0.02, 0.02, 0.02, 0.3)

    def __init__(self, title: str, **kwargs: Unpack[PlotArgs]) -> None:
        super().__init__(**kwargs)
        self.set_labels(title)
        self.width, self.height = self.ax.get_position().size * self.figure.get_size_inches()
        self.ax.set(xlim=(0, self.width), ylim=(self.height, 0), aspect="equal")
        self.ax.set_axis_off()

    def _draw_empty_message(self, text: str) -> None:
        """Draw ``text`` in place of a result that has no elements."""
        self.add_text(self.width / 2, self.height / 3, text, color=GRAY)

    def _draw_glyphs(
        self, indices: Iterable[int], centers: ArrayLike, side: float, colors: ColorType | Sequence[ColorType]
    ) -> None:
        """Draw the glyphs ``indices`` at ``centers``, each in a square of ``side`` inches."""
        glyph_centers = zip(indices, np.asarray(centers), strict=True)
        polygons = [center + side * build_outline(index) for index, center in glyph_centers]
        self.add_collection(PolyCollection(polygons, facecolors=colors, linewidths=0))

    def _draw_circles(self, centers: ArrayLike, diameters: ArrayLike, **options: Any) -> None:
        """Draw circles in data coordinates; ``options`` are properties of the collection."""
        options |= {"units": "xy", "offsets": centers, "offset_transform": self.ax.transData}
        self.add_collection(EllipseCollection(diameters, diameters, 0, **options))


class ScenesPlot(Diagram):
    """The first scenes of a training set, each on its grid.

    The shapes of scenes that have no positions fill a square grid in row-major order.

    Parameters
    ----------
    source : Design, Grids, Scenes or sequence of scenes, optional
        The scenes, or a design from which to generate them. By default the plot is empty.
    count : int, optional
        The maximum number of scenes to draw.
    rng : int or numpy.random.Generator, optional
        The seed for generating the scenes of a design.
    reveal : bool, optional
        Whether to colour each shape of a design by its combo, which participants never see.
    title : str, optional
        The title.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.
    """

    size = (7.6, 1.3)

    def __init__(
        self,
        source: object = None,
        count: int = 7,
        *,
        rng: Seed = None,
        reveal: bool = False,
        title: str = "Training scenes",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, **kwargs)
        self.count = count
        if source is not None:
            self.update(source, rng=rng, reveal=reveal)

    def update(self, source: object, *, rng: Seed = None, reveal: bool = False) -> None:
        """Draw other scenes.

        Parameters
        ----------
        source : Design, Grids, Scenes or sequence of scenes
            The scenes, or a design from which to generate them.
        rng : int or numpy.random.Generator, optional
            The seed for generating the scenes of a design.
        reveal : bool, optional
            Whether to colour each shape of a design by its combo.
        """
        if isinstance(source, Design):
            self.draw_scenes(source.grids(self.count, rng=rng), get_shape_colors(source) if reveal else [])
        else:
            self.draw_scenes(as_grids(source) if has_positions(source) else as_scenes(source))

    def draw_scenes(self, scenes: Scenes | Grids, colors: Sequence[str] = ()) -> None:
        """Draw the first ``count`` scenes.

        Parameters
        ----------
        scenes : Scenes or Grids
            The scenes.
        colors : sequence of str, optional
            The colour of each of ``scenes.shapes``. By default all are dark grey.
        """
        batch = scenes[: self.count]
        self.draw_grids(batch if isinstance(batch, Grids) else _pack_into_grids(batch), scenes.shapes, colors)

    def draw_grids(self, grids: NDArray[np.int8], shapes: Sequence[str], colors: Sequence[str] = ()) -> None:
        """Draw all of ``grids``, at the largest size that fits.

        Parameters
        ----------
        grids : ndarray of int, shape (scene_count, row_count, column_count)
            The index in ``shapes`` of the shape in each cell, or -1 for an empty cell.
        shapes : sequence of str
            The names of the shapes.
        colors : sequence of str, optional
            The colour of each of ``shapes``. By default all are dark grey.
        """
        self.clear_moving_artists()
        grids_text = "; ".join(format_grid(grid, shapes) for grid in grids[:7] if (grid != EMPTY).any())
        self.description = f"Grids of shapes, with a slash between rows: {grids_text or 'none'}."
        if not len(grids):
            return
        corners, cell_size = compute_tiling(len(grids), grids.shape[1:], (self.width, self.height))
        lines = (corners[:, None, None] + cell_size * build_grid_lines(*grids.shape[1:])).reshape(-1, 2, 2)
        self.add_collection(LineCollection(list(lines), colors=style.LIGHT_GRAY, linewidths=0.7))
        scene_indices, rows, columns = np.nonzero(grids != EMPTY)
        shape_indices = np.asarray(grids)[scene_indices, rows, columns]
        centers = corners[scene_indices] + cell_size * (np.column_stack([columns, rows]) + 0.5)
        fills = [colors[index] for index in shape_indices] if colors else DARK_GRAY
        self._draw_glyphs(np.take(get_glyph_indices(shapes), shape_indices), centers, 0.78 * cell_size, fills)


class NetworkPlot(Diagram):
    """A network, with its latents above the shapes that they cause.

    The width of a link is proportional to its weight, and a negative link is dashed. A latent is
    labelled with the probability that it is active.

    Parameters
    ----------
    network : Network, optional
        The network, such as ``posterior.best``. By default the plot is empty.
    title : str, optional
        The title.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.
    """

    def __init__(
        self,
        network: Network | None = None,
        *,
        title: str = "Most probable network",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, **kwargs)
        self.update(network)

    def update(self, network: Network | None, caption: str = "", against: Network | None = None) -> None:
        """Draw another network.

        Parameters
        ----------
        network : Network or None
            The network, or None to draw only the caption.
        caption : str, optional
            A line of text below the title.
        against : Network, optional
            A reference network. Weights and biases that it does not have are drawn in orange.
        """
        self.clear_moving_artists()
        self.network = network
        self.add_text(0, 0.02, caption, ha="left", color=GRAY, size=8.5)
        if network is None:
            return
        self.description = f"A network whose latents cause {'; '.join(network.labels) or 'nothing'}."
        pitch = self.width / len(network.shapes)
        size = min(0.72 * pitch, 0.26)
        shape_x, shape_y = (np.arange(len(network.shapes)) + 0.5) * pitch, self.height - 0.2 - size / 2
        self._draw_glyphs(get_glyph_indices(network.shapes), [(x, shape_y) for x in shape_x], size, DARK_GRAY)
        if pitch > 0.11:  # narrower columns cannot hold a label
            for name, x in zip(strip_common_prefix(network.shapes), shape_x, strict=True):
                label = style.truncate_text(name, max(3, int(pitch / 0.062)))
                self.add_text(x, self.height - 0.08, label, color=GRAY, size=8)
        if len(network.weights):
            self._draw_latents(network, against or network, shape_x, shape_y - size / 2 - 0.05)
        else:
            self._draw_empty_message("No latents: every shape is a surprise")

    def _draw_latents(self, network: Network, baseline: Network, shape_x: Floats, end_y: float) -> None:
        """Draw the latents, and their links to the points (``shape_x``, ``end_y``)."""
        spacing = min(0.5, self.width / len(network.weights))
        radius = min(0.19, 0.45 * spacing)
        x, y = self._position_latents(network, shape_x, spacing), 0.17 + radius
        latent_indices, shape_indices = np.nonzero(network.weights)
        weights = network.weights[latent_indices, shape_indices]
        changed_mask = (baseline.weights[:, shape_indices] != weights).all(axis=0)
        endpoints = zip(x[latent_indices], shape_x[shape_indices], strict=True)
        links = LineCollection(
            [[(start_x, y + radius), (end_x, end_y)] for start_x, end_x in endpoints],
            linewidths=np.clip(abs(weights) / 7, np.where(changed_mask, 1.7, 0.7), 4),
            colors=np.select([changed_mask, weights < 0], [ORANGE, style.VERMILION], BLUE).tolist(),
            linestyles=["--" if weight < 0 else "-" for weight in weights] or "-",
        )
        self.add_collection(links)
        edge_colors = np.where(np.isin(network.biases, baseline.biases), BLUE, ORANGE).tolist()
        centers = [(center_x, y) for center_x in x]
        self._draw_circles(centers, 2 * radius, fc="white", ec=edge_colors, lw=1.5, zorder=2.5)
        if radius > 0.14:  # smaller circles cannot hold a label
            for center_x, rate in zip(x, network.rates, strict=True):
                self.add_text(center_x, y, f"{rate:.0%}", size=8)

    def _position_latents(self, network: Network, shape_x: Floats, spacing: float) -> Floats:
        """Return each latent's x: the mean x of its shapes, shifted to a minimum gap of ``spacing``."""
        link_weights = np.select([network.weights > 0, network.weights < 0], [1, 0.01]) + 1e-6
        mean_x = link_weights @ shape_x / link_weights.sum(axis=1)
        order, packed_x = np.argsort(mean_x, kind="stable"), (np.arange(len(mean_x)) + 0.5) * spacing
        shifts = np.maximum.accumulate(mean_x[order] - packed_x)
        return (packed_x + np.clip(shifts, 0, self.width - len(mean_x) * spacing))[np.argsort(order)]

    def table(self) -> style.Columns:
        """Return one row for each link: the latent's number and bias, the shape and the weight.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        if self.network is None:
            return {}
        latent_indices, shape_indices = np.nonzero(self.network.weights)
        return {
            "latent": latent_indices + 1,
            "latent_bias": self.network.biases[latent_indices],
            "shape": [self.network.shapes[index] for index in shape_indices],
            "weight": self.network.weights[latent_indices, shape_indices],
        }


def _pack_into_grids(scenes: Scenes) -> NDArray[np.int8]:
    """Place the shapes of each scene in row-major order on a square grid of at least 3 × 3 cells."""
    side_length = max(3, math.ceil(math.sqrt(scenes.sum(axis=1).max(initial=0))))
    grids = np.full((len(scenes), side_length * side_length), EMPTY, np.int8)
    for grid, scene in zip(grids, scenes, strict=True):
        grid[: scene.sum()] = np.flatnonzero(scene)
    return grids.reshape(-1, side_length, side_length)
