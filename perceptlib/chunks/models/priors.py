"""The hyperparameters of the presence model and of the spatial model."""

from dataclasses import dataclass

from perceptlib._validation import validate_float, validate_int

_RANGES = {"shape_bias": (-30, 30), "complexity": (1e-9, 0.99), "weight_mean": (-100, 100)}


def _validate_fields(prior: object, scale_range: tuple[float, float], optional_name: str) -> None:
    """Check each field of a frozen ``prior`` and convert it in place; ``optional_name`` may be None."""
    for name, value in vars(prior).items():
        if name == optional_name and value is None:
            continue
        if name == "max_parents":
            vars(prior)[name] = validate_int(name, value, 1)
        else:
            vars(prior)[name] = validate_float(name, value, *_RANGES.get(name, scale_range))


@dataclass(frozen=True)
class Prior:
    """The prior of the 2005 learner (Orbán, Fiser, Aslin & Lengyel), with the paper's values as defaults.

    Passing it to :func:`learn` selects the model that ignores the positions of shapes. Weights and
    biases are in log odds.

    Parameters
    ----------
    weight_mean : float, default 12
        The mean of the Laplace prior on the weight of a link, from −100 to 100.
    weight_scale : float, default 2
        The scale of that prior, from 0.01 to 20.
    latent_bias_scale : float, default 2
        The scale of the zero-mean Laplace prior on the bias of a latent, from 0.01 to 20.
    shape_bias : float, default -6
        The fixed log odds that a shape appears with no active parent, from −30 to 30.
    complexity : float, default 0.1
        The factor by which each further latent, and each further link, multiplies the prior probability
        of a network, from 1e-9 to 0.99.
    max_parents : int, optional
        The largest number of latents that may be linked to one shape. With 1, chunks cannot overlap.

    Raises
    ------
    InputError
        If a value is outside its range.
    """

    weight_mean: float = 12.0
    weight_scale: float = 2.0
    latent_bias_scale: float = 2.0
    shape_bias: float = -6.0
    complexity: float = 0.1
    max_parents: int | None = None

    def __post_init__(self) -> None:
        _validate_fields(self, scale_range=(0.01, 20), optional_name="max_parents")


@dataclass(frozen=True)
class PlacesPrior:
    """The prior of the spatial model (Orbán, Fiser, Aslin & Lengyel 2008).

    Passing it to :func:`learn` selects the model that also explains the positions of shapes. The defaults
    are the paper's, except for ``jitter``, ``spread`` and ``complexity``. Weights and biases are in log
    odds. Each value must lie from 0.05 to 20, unless another range is stated.

    Parameters
    ----------
    jitter : float, default 0.5
        The standard deviation of a shape about its position in a chunk, in cells.
    spread : float, optional
        The standard deviation of a chunk about the centre of the grid, in cells. The default is the root
        mean square of the training scenes' coordinates.
    weight_scale : float, default 6
        The mean of the exponential prior on the weight of a link.
    offset_sd : float, default √2
        The standard deviation of the normal prior on a shape's position in its chunk, in cells.
    latent_bias_scale : float, default √2
        The scale of the zero-mean Laplace prior on the bias of a latent.
    shape_bias : float, default -8
        The mean of the Laplace prior on the log odds that a shape appears with no active parent, from
        −30 to 30.
    shape_bias_scale : float, default 1
        The scale of that prior.
    complexity : float, default 0.1
        The factor by which each further latent, and each further link, multiplies the prior probability
        of a network, from 1e-9 to 0.99.

    Raises
    ------
    InputError
        If a value is outside its range.
    """

    jitter: float = 0.5
    spread: float | None = None
    weight_scale: float = 6.0
    offset_sd: float = 2**0.5
    latent_bias_scale: float = 2**0.5
    shape_bias: float = -8.0
    shape_bias_scale: float = 1.0
    complexity: float = 0.1

    def __post_init__(self) -> None:
        _validate_fields(self, scale_range=(0.05, 20), optional_name="spread")


#: The prior with the 2008 paper's jitter and spread. They exceed its grids, so positions say little.
PAPER_WIDTHS = PlacesPrior(jitter=2, spread=4)
