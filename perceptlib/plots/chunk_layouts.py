"""A diagram of the chunks that the spatial learner has inferred, each with its layout."""

from typing import Unpack

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba

from perceptlib.chunks import Posterior
from perceptlib.chunks.designs.notation import format_shapes
from perceptlib.errors import Hint, InputError
from perceptlib.plots.chunk_diagrams import Diagram, build_grid_lines, compute_tiling
from perceptlib.plots.shapes import get_glyph_indices
from perceptlib.plots.style import BLUE, GRAY, LIGHT_GRAY, SKY, Columns, PlotArgs

_HEADER_HEIGHT, _CAPTION_HEIGHT, _MAX_CELL = 0.14, 0.17, 0.36  # inches


def format_chunks(posterior: Posterior) -> list[str]:
    """Return each chunk of the best structure with its posterior probability, as in "ABC (98%)"."""
    chunk_probabilities = zip(posterior.best.chunks, posterior.chunk_probabilities, strict=True)
    return [f"{format_shapes(chunk)} ({probability:.0%})" for chunk, probability in chunk_probabilities]


class ChunksPlot(Diagram):
    """The chunks of a posterior's best structure, with each shape at its inferred relative position.

    A halo extends two posterior standard deviations of the position beyond each shape. The opacity
    of a chunk increases with its posterior probability.

    Parameters
    ----------
    posterior : Posterior, optional
        A posterior learnt from scenes with positions. By default the plot is empty.
    title : str, optional
        The title.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.

    Raises
    ------
    InputError
        If ``posterior`` was learnt without positions.
    """

    def __init__(
        self,
        posterior: Posterior | None = None,
        *,
        title: str = "Learnt chunks",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, **kwargs)
        self.update(posterior)

    def update(self, posterior: Posterior | None) -> None:
        """Draw another posterior.

        Parameters
        ----------
        posterior : Posterior or None
            A posterior learnt from scenes with positions, or None to clear the plot.

        Raises
        ------
        InputError
            If ``posterior`` was learnt without positions.
        """
        if posterior is not None and not posterior.sees_places:
            hint = Hint("Draw its best network instead", code="NetworkPlot(posterior.best)")
            raise InputError("The posterior was learnt without positions.", hint, parameter="posterior")
        self.clear_moving_artists()
        self.posterior = posterior
        if posterior is None:
            return
        chunks_text = "; ".join(posterior.best.displays) or "none"
        self.description = f"Learnt chunks, with a slash between rows and a dot for a gap: {chunks_text}"
        if posterior.best.chunks:
            caption = "Below: how probable the chunk is. A halo is doubt about a place."
            self.add_text(0, 0.02, caption, ha="left", color=GRAY, size=8.5)
            self._draw_chunks(posterior)
        else:
            self._draw_empty_message("No shapes are found to go together")

    def _draw_chunks(self, posterior: Posterior) -> None:
        """Draw each chunk on its own grid, centred in a tile that fits the largest chunk."""
        network, area = posterior.best, (self.width, self.height - _HEADER_HEIGHT)
        grid_shapes = np.array([np.round(layout.max(axis=0)) + 1 for layout in network.layouts], int)
        tile_shape = grid_shapes.max(axis=0)
        corners, cell_size = compute_tiling(len(grid_shapes), tile_shape, area, _CAPTION_HEIGHT, _MAX_CELL)
        tile_height, tile_width = cell_size * tile_shape
        tile_centers = corners + np.array([tile_width / 2, tile_height / 2 + _HEADER_HEIGHT])
        lines, centers, colors = [], [], []
        for index, (x, y) in enumerate(tile_centers):
            layout, probability = network.layouts[index], posterior.chunk_probabilities[index]
            grid_lines = build_grid_lines(*grid_shapes[index]) - grid_shapes[index, ::-1] / 2
            lines += list((x, y) + cell_size * grid_lines)
            centers += list((x, y) + cell_size * (layout - layout.max(axis=0) / 2)[:, ::-1])
            colors += [to_rgba(BLUE, 0.25 + 0.75 * probability)] * len(layout)
            name, max_name_length = format_shapes(network.chunks[index]), int((tile_width + 0.1) / 0.07) - 5
            label = f"{name} {probability:.0%}" if len(name) <= max_name_length else f"{probability:.0%}"
            self.add_text(x, y + tile_height / 2 + 0.09, label, size=8)
        self.add_collection(LineCollection(lines, colors=LIGHT_GRAY, linewidths=0.7, zorder=0))
        halo_diameters = cell_size * (0.7 + 4 * np.concatenate(posterior.layout_sds))
        self._draw_circles(centers, halo_diameters, fc=SKY, alpha=0.22, lw=0)
        shape_indices = [network.shapes.index(name) for chunk in network.chunks for name in chunk]
        glyph_indices = np.take(get_glyph_indices(network.shapes), shape_indices)
        self._draw_glyphs(glyph_indices, centers, 0.66 * cell_size, colors)

    def table(self) -> Columns:
        """Return one row for each shape of each chunk, with its position in cells and that position's SD.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        if self.posterior is None:
            return {}
        network = self.posterior.best
        chunk_indices = np.repeat(np.arange(len(network.chunks)), [len(chunk) for chunk in network.chunks])
        rows, columns = np.concatenate([np.zeros((0, 2)), *network.layouts]).T
        return {
            "chunk": chunk_indices + 1,
            "probability": np.take(self.posterior.chunk_probabilities, chunk_indices),
            "shape": [name for chunk in network.chunks for name in chunk],
            "row": rows,
            "column": columns,
            "place_sd": np.concatenate([[], *self.posterior.layout_sds]),
        }
