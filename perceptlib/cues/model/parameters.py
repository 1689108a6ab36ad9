"""The kinds of parameter that an observer can have. Fits and sliders read them from the annotations."""

import math
from dataclasses import Field, dataclass, fields
from enum import Enum, auto
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_type_hints

import numpy as np

from perceptlib._validation import validate_float, validate_positive

Kind = Literal["probability", "scale", "location", "ratio", "factor", "rate"]

# These bounds keep the product of four scales within the range of a float.
MIN_SCALE, MAX_SCALE = 1e-30, 1e30


class Qualifier(Enum):
    """A refinement of a parameter's kind, which the aliases below explain."""

    PER_LEVEL = auto()
    ALLOWS_ZERO = auto()
    ALLOWS_FLAT = auto()
    SHIFT = auto()
    OPTIONAL = auto()


#: A number from 0 to 1.
Probability = Annotated[float, "probability"]
#: A width above 0, in the units of the stimuli.
Scale = Annotated[float, "scale"]
#: A position, in the units of the stimuli.
Location = Annotated[float, "location"]
#: A dimensionless number of at least 0.
Ratio = Annotated[float, "ratio"]
#: A multiplier above 0, usually near 1.
Factor = Annotated[float, "factor"]
#: A number of at least 0, per unit of the stimuli.
Rate = Annotated[float, "rate"]
#: A scale, or a tuple with one scale for each reliability level. ``Observer.at_level`` makes it a float.
Noise = Annotated[Any, "scale", Qualifier.PER_LEVEL]
#: A scale that is 0 if there is no such noise.
OptionalNoise = Annotated[float, "scale", Qualifier.ALLOWS_ZERO]
#: A scale, or None for a flat prior.
PriorWidth = Annotated[float | None, "scale", Qualifier.ALLOWS_FLAT]
#: A signed distance, in the units of the stimuli.
Shift = Annotated[float, "location", Qualifier.SHIFT]
#: A factor that a fit leaves at its default unless it is freed explicitly.
OptionalFactor = Annotated[float, "factor", Qualifier.OPTIONAL]


@dataclass(frozen=True)
class Parameter:
    """One numeric field of an observer.

    Attributes
    ----------
    name : str
        The name of the field.
    kind : {"probability", "scale", "location", "ratio", "factor", "rate"}
        The domain and the units of its values.
    default : object
        The default value, or ``dataclasses.MISSING`` if the field is required.
    qualifier : Qualifier or None
        A refinement of ``kind``.
    typical_range : tuple of float or None
        The (low, high) with which the annotation ends, if any, relative to the span of the stimuli.
    """

    name: str
    kind: Kind
    default: Any
    qualifier: Qualifier | None = None
    typical_range: tuple[float, float] | None = None

    @property
    def cue(self) -> int | None:
        """The index of the cue that the suffix of the name refers to, or None."""
        return {"_v": 0, "_a": 1}.get(self.name[-2:])

    @property
    def is_optional(self) -> bool:
        """Whether a fit leaves the parameter at its default unless it is freed explicitly."""
        return self.qualifier is Qualifier.OPTIONAL

    @property
    def is_shift(self) -> bool:
        """Whether the parameter is a signed distance, rather than a position."""
        return self.qualifier is Qualifier.SHIFT

    @property
    def allows_flat(self) -> bool:
        """Whether the parameter is the width of a prior, which None makes flat."""
        return self.qualifier is Qualifier.ALLOWS_FLAT

    def validate(self, value: object) -> Any:
        """Return ``value`` as a float, a tuple of floats or None, or raise ``InputError``."""
        if self.kind == "probability":
            return validate_float(self.name, value, 0, 1)
        if self.kind == "location":
            return validate_float(self.name, value)
        if self.kind in ("ratio", "rate") or self.qualifier is Qualifier.ALLOWS_ZERO:
            return validate_float(self.name, value, 0)
        if self.allows_flat and (value is None or value == math.inf):
            return None
        if isinstance(value, (tuple, list, np.ndarray)) and self.qualifier is Qualifier.PER_LEVEL:
            scales = np.array(value, dtype=object).ravel()
            if scales.size:
                return tuple(map(self._validate_scale, scales))
        return self._validate_scale(value)

    def _validate_scale(self, value: object) -> float:
        """Return ``value`` as a float from ``MIN_SCALE`` to ``MAX_SCALE``."""
        if type(value) is float and MIN_SCALE <= value <= MAX_SCALE:  # a fit builds thousands of observers
            return value
        return validate_float(self.name, validate_positive(self.name, value), MIN_SCALE, MAX_SCALE)


class Parameterized:
    """Base of frozen dataclasses whose annotated fields are validated and whose repr is valid Python."""

    __dataclass_fields__: ClassVar[dict[str, Field[object]]]

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Parameter]:
        """List the numeric fields.

        Returns
        -------
        dict of str to Parameter
            The ``kind`` and ``default`` of each field, by name. The belief's parameters and the sigmas
            come first, then ``lapse`` and ``sigma_motor``, then the calibration parameters.

        Raises
        ------
        TypeError
            If a field is annotated as a plain ``float``.
        """
        annotations = get_type_hints(cls, include_extras=True)
        parameters = []
        for field in fields(cls):
            kind, *metadata = getattr(annotations[field.name], "__metadata__", [None])
            if kind in get_args(Kind):
                qualifier = next((item for item in metadata if isinstance(item, Qualifier)), None)
                typical_range = next((item for item in metadata if isinstance(item, tuple)), None)
                parameters.append(Parameter(field.name, kind, field.default, qualifier, typical_range))
            elif annotations[field.name] is float:
                raise TypeError(
                    f"{cls.__name__}.{field.name} is a plain float; annotate it as cues.Probability, "
                    "cues.Scale, cues.Location, cues.Ratio or cues.Rate, so that it can be fitted."
                )
        return {parameter.name: parameter for parameter in sorted(parameters, key=_get_display_rank)}

    def __post_init__(self) -> None:
        field_values = vars(self)
        for name, parameter in self.parameters().items():
            if field_values[name] is not parameter.default:
                field_values[name] = parameter.validate(field_values[name])

    def __init_subclass__(cls) -> None:
        if "__repr__" not in vars(cls):  # otherwise the dataclass decorator would generate one
            cls.__repr__ = Parameterized.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        defaults = {field.name: field.default for field in fields(self)}
        value_reprs = {name: repr(getattr(self, name)) for name in [*self.parameters(), *defaults]}
        arguments = [f"{name}={text}" for name, text in value_reprs.items() if text != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _replace_unchecked(self, **changes: float) -> Self:
        """Return a copy with ``changes`` applied, skipping validation."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        for name in self._list_cached_properties():
            vars(copy).pop(name, None)
        return copy

    @classmethod
    @cache
    def _list_cached_properties(cls) -> list[str]:
        """Return the names of the cached properties of the class."""
        return [name for name in dir(cls) if isinstance(getattr(cls, name), cached_property)]


def _get_display_rank(parameter: Parameter) -> int:
    """Return the sort key that puts ``p_common`` first and the calibration parameters last."""
    if parameter.name.startswith(("gain_", "offset_", "report_", "attention_", "assumed_")):
        return 3
    return {"p_common": -1, "lapse": 1, "sigma_motor": 2}.get(parameter.name, 0)
