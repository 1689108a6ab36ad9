"""One network of latent causes, and the chunks that it implies."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from perceptlib._lazy import pd
from perceptlib._validation import validate_float
from perceptlib.chunks.choices import sigmoid
from perceptlib.chunks.designs.notation import format_display, format_shapes
from perceptlib.chunks.designs.scenes import Scenes, as_grids, as_scenes
from perceptlib.chunks.models.selection import PlacesPrior, Prior, build_model
from perceptlib.chunks.models.shared.draws import Draws, Floats
from perceptlib.chunks.models.shared.model import ChunkModel
from perceptlib.chunks.models.shared.records import MAX_LATENTS
from perceptlib.chunks.models.spatial.equations import compute_position_constants
from perceptlib.errors import InputError

_MIN_EXPLAINED_VARIANCE = 0.08  # the fraction of a shape's variance that makes it a member of a latent
_ALWAYS_ACTIVE_RATE = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A sigmoid belief network in which binary latents x cause the shapes y.

    The model is ``P(x_i = 1) = sigmoid(biases[i])`` and
    ``P(y_j = 1 | x) = sigmoid(shape_bias + Σ_i weights[i, j]·x_i)``.

    Parameters
    ----------
    shapes : str or sequence of str
        The names of the shapes.
    weights : array_like, shape (latents, shapes)
        The weight of each link in log odds, and 0 where there is no link.
    biases : array_like, shape (latents,)
        The log odds that each latent is active.
    shape_bias : float, default -6
        The log odds that a shape appears with no active parent.

    Raises
    ------
    InputError
        If the sizes of the arrays disagree, or a value is not finite.

    Examples
    --------
    >>> Network("ABC", weights=[[12, 12, 0], [-9, 0, 12]], biases=[0, 0])
    Network(AB, C −A)
    """

    shapes: tuple[str, ...]
    weights: Floats
    biases: Floats
    shape_bias: float | Floats = Prior.shape_bias  # an array only in PlacesNetwork

    def __post_init__(self) -> None:
        shapes = as_scenes([], self.shapes).shapes
        weights, biases = np.array(self.weights, float), np.array(self.biases, float)
        if biases.ndim != 1 or weights.shape != (len(biases), len(shapes)):
            problem = f"weights has shape {weights.shape} and biases {biases.shape}."
            hint = f"Give each latent one bias and a row of {len(shapes)} weights."
            raise InputError(problem, hint, parameter="weights")
        if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
            hint = "Give finite numbers, and 0 for no link."
            raise InputError("A weight or bias is NaN or infinite.", hint, parameter="weights")
        vars(self).update(shapes=shapes, weights=weights, biases=biases)

    @property
    def rates(self) -> Floats:
        """The probability that each latent is active."""
        return sigmoid(self.biases)

    @cached_property
    def members(self) -> NDArray[np.bool_]:
        """Whether each latent excites each shape and explains 8% of its variance; shape (latents, shapes).

        A latent that is always active and has weak links only makes its shapes frequent, so has no members.
        """
        rates, baseline = self.rates[:, None], sigmoid(self.shape_bias)
        increase = sigmoid(self.shape_bias + self.weights) - baseline
        p_present = baseline + rates * increase
        explained_variance = rates * sigmoid(-self.biases)[:, None] * increase**2
        min_variance = _MIN_EXPLAINED_VARIANCE * p_present * (1 - p_present)
        return (self.weights > 0) & (explained_variance >= min_variance)

    @property
    def chunks(self) -> tuple[tuple[str, ...], ...]:
        """The groups of shapes that appear together, without inhibited or merely frequent shapes."""
        return tuple(self._get_names(shape_indices) for _, shape_indices in self.chunk_links)

    @cached_property
    def chunk_links(self) -> list[tuple[int, NDArray[np.intp]]]:
        """The latent index and the shape indices of each of ``chunks``.

        A chunk is usually the ``members`` of one latent. The members of a latent that is nearly always
        active are divided according to the latents that inhibit them.
        """
        latent_by_chunk: dict[tuple[int, ...], int] = {}
        for i, member_mask in enumerate(self.members):
            inhibited_mask = (self.weights < 0) & (self.shape_bias + self.weights[i] + self.weights < 0)
            inhibited_mask &= self.rates[i] > _ALWAYS_ACTIVE_RATE
            shapes_by_inhibitors: dict[bytes, list[int]] = {}
            for j in np.flatnonzero(member_mask).tolist():
                shapes_by_inhibitors.setdefault(inhibited_mask[:, j].tobytes(), []).append(j)
            latent_by_chunk = dict.fromkeys(map(tuple, shapes_by_inhibitors.values()), i) | latent_by_chunk
        return [(latent_by_chunk[chunk], np.array(chunk)) for chunk in sorted(latent_by_chunk)]

    @property
    def labels(self) -> tuple[str, ...]:
        """A description of each latent: ``"EFGH −ABCD"`` causes E to H and inhibits A to D."""
        has_letter_names, labels = format_shapes(self.shapes) == "".join(self.shapes), []
        templates = "{}", "(weakly {})", "−{}" if has_letter_names else "(silences {})"
        for member_mask, weights in zip(self.members, self.weights, strict=True):
            roles = zip(templates, (member_mask, (weights > 0) & ~member_mask, weights < 0), strict=True)
            phrases = [
                template.format(format_shapes(self._get_names(mask)))
                for template, mask in roles
                if mask.any()
            ]
            labels.append(" ".join(phrases) or format_shapes([]))
        return tuple(labels)

    def log_likelihood(self, scenes: object) -> float:
        """Compute log P(scenes | network), with the latents summed out exactly.

        Parameters
        ----------
        scenes : Scenes, Grids or array_like
            The scenes. Named shapes are matched by name.

        Returns
        -------
        float
            The log-likelihood of all scenes together.

        Raises
        ------
        InputError
            If the network exceeds the model's limit on latents or on overlap.
        """
        model, draws = self._build_scoring_inputs(scenes)
        log_likelihood = model.compute_log_likelihood(draws)[0] if len(self.biases) < MAX_LATENTS else -np.inf
        if log_likelihood > -np.inf:
            return float(log_likelihood)
        hint = f"Give at most {model.SIZE_LIMIT_TEXT}."
        raise InputError("This network is too large to score.", hint, parameter="weights")

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate the links.

        Returns
        -------
        pandas.DataFrame
            A row for each link, with its ``latent``, that latent's ``bias``, its ``shape`` and ``weight``.
        """
        i, j = np.nonzero(self.weights)
        columns = {"latent": i, "bias": self.biases[i], "shape": np.take(self.shapes, j)}
        return pd.DataFrame(columns | {"weight": self.weights[i, j]})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self.labels) or 'no latents'})"

    def _get_names(self, selection: NDArray[np.intp | np.bool_]) -> tuple[str, ...]:
        """Return the names of the shapes that a mask or an array of indices selects."""
        return tuple(np.array(self.shapes, object)[selection])

    def _build_scoring_inputs(self, scenes: object) -> tuple[ChunkModel, Draws]:
        """Return the model of ``scenes``, and this network as one draw."""
        if isinstance(scenes, Scenes) and set(scenes.shapes) == set(self.shapes):
            scenes = scenes[:, [scenes.shapes.index(name) for name in self.shapes]]
        prior = Prior(shape_bias=validate_float("shape_bias", self.shape_bias))
        model = build_model(as_scenes(scenes, self.shapes), prior)
        return model, Draws.from_dense(self.weights != 0, self.weights, self.biases)


@dataclass(frozen=True, eq=False, repr=False)
class PlacesNetwork(Network):
    """A network of the spatial model, in which each link also has a spatial offset.

    Parameters
    ----------
    shapes : str or sequence of str
        The names of the shapes.
    weights : array_like, shape (latents, shapes)
        The positive weight of each link in log odds, and 0 where there is no link.
    biases : array_like, shape (latents,)
        The log odds that each latent is active.
    shape_bias : ndarray, shape (shapes,)
        The log odds that each shape appears with no active parent.
    offsets : ndarray, shape (latents, shapes, 2)
        The row and column offset of each link, in cells: c in the model's equations.
    prior : PlacesPrior
        The source of ``jitter`` and ``spread``.
    """

    offsets: Floats = field(kw_only=True)
    prior: PlacesPrior = field(kw_only=True)

    @property
    def layouts(self) -> tuple[Floats, ...]:
        """For each of ``chunks``, the expected row and column of its shapes, in cells from its top left."""
        gain = compute_position_constants(self.prior.jitter, self.prior.spread or 1.0)["offset_gain"]
        layouts = (gain * self.offsets[i, shape_indices] for i, shape_indices in self.chunk_links)
        return tuple(layout - layout.min(axis=0) for layout in layouts)

    @property
    def displays(self) -> tuple[str, ...]:
        """The ``layouts`` to the nearest cell, such as ``"AB/.C"``. Shapes that would coincide form a row."""
        displays = []
        for chunk, layout in zip(self.chunks, self.layouts, strict=True):
            cells = (layout - layout[0]).round().astype(int)
            while len(unique_indices := np.unique(cells, axis=0, return_index=True)[1]) < len(cells):
                cells[np.setdiff1d(range(len(cells)), unique_indices), 1] += 1
            displays.append(format_display(chunk, cells.tolist()))
        return tuple(displays)

    @property
    def chunk_rates(self) -> Floats:
        """The probability that the latent of each of ``chunks`` is active."""
        return self.rates[[i for i, _ in self.chunk_links]]

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate the links.

        Returns
        -------
        pandas.DataFrame
            The columns of :meth:`Network.to_frame`, ``shape_bias``, and the offset's ``row`` and ``column``.
        """
        i, j = np.nonzero(self.weights)
        rows, columns = self.offsets[i, j].T
        return super().to_frame().assign(shape_bias=np.take(self.shape_bias, j), row=rows, column=columns)

    def _build_scoring_inputs(self, scenes: object) -> tuple[ChunkModel, Draws]:
        """Return the model of ``scenes``, and this network as one draw."""
        draws = Draws.from_dense(self.weights != 0, self.weights, self.biases, self.offsets, self.shape_bias)
        return build_model(as_grids(scenes, self.shapes), self.prior), draws


def compute_median_network(draws: Draws, model: ChunkModel) -> Network:
    """Summarise draws that share a structure by their median parameters and mean offsets.

    The latents of the result are in the order of their shapes.
    """
    shapes, prior = model.scenes.shapes, model.prior
    links, weight_draws, bias_draws, offset_draws = draws.align_latents(len(shapes))
    weights, offsets = np.zeros(links.shape), np.zeros((*links.shape, draws.offsets.shape[1]))
    weights[links], biases = np.median(weight_draws, axis=0), np.median(bias_draws, axis=0)
    order = np.lexsort((weights <= 0).T[::-1])
    weights, biases = weights[order], biases[order]
    if isinstance(prior, Prior):
        return Network(shapes, weights, biases, prior.shape_bias)
    offsets[links], shape_biases = offset_draws.mean(axis=0), np.median(draws.shape_biases, axis=0)
    return PlacesNetwork(shapes, weights, biases, shape_biases, offsets=offsets[order], prior=prior)
