"""Observer classes composed from a noise function and a prior function.

The arguments of each function become dataclass fields, so they are validated, fitted and saved like any
other parameter.
"""

import copyreg
import inspect
from abc import ABCMeta
from collections.abc import Callable
from dataclasses import MISSING, field, make_dataclass
from functools import cache, partial
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from perceptlib._validation import validate_choice
from perceptlib.cues.arrays import Floats
from perceptlib.cues.model.encoding import NOISES
from perceptlib.cues.model.parameters import Parameterized
from perceptlib.cues.model.priors import PRIORS
from perceptlib.errors import InputError

#: A name in ``NOISES`` or ``PRIORS``, or a function.
Component = str | Callable[..., Floats]

#: For each slot: the keyword of ``using``, its named options, the suffix of its fields, and the number of
#: leading arguments of its function that are not parameters.
COMPONENT_SLOTS = {
    "noise_v": ("noise", NOISES, "_v", 1),
    "noise_a": ("noise", NOISES, "_a", 1),
    "prior": ("prior", PRIORS, "", 2),
}


class Composable(Parameterized):
    """A class from which ``using`` derives variants. ``base.using(**components)`` recreates the class."""

    base: ClassVar[Any]
    components: ClassVar[dict[str, Any]]
    _slots: ClassVar[tuple[str, ...]] = ("noise_v", "noise_a")
    #: For each slot that is filled: its function, and the field that supplies each of its arguments.
    _functions: ClassVar[dict[str, tuple[Callable[..., Floats], dict[str, str]]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.base, cls.components = cls, {}

    @classmethod
    def using(
        cls, noise: Component | tuple[Component, Component] | None = None, prior: Component | None = None
    ) -> type[Self]:
        """Derive an observer class with another noise or prior, whose parameters become fields.

        Parameters
        ----------
        noise : str, callable or a pair of them, optional
            A name in ``NOISES``, or a function of ``(s, *parameters)`` that returns sigma(s) / sigma. A
            pair gives the visual noise, then the auditory one. Each parameter becomes a field for each
            cue, with the suffix ``_v`` or ``_a``. By default the noise is unchanged.
        prior : str or callable, optional
            A name in ``PRIORS``, or a function of ``(s - mu_p, sigma_p, *parameters)`` that returns a
            smooth, unnormalized density. By default the prior is unchanged.

        Returns
        -------
        type
            A subclass. Equal arguments return the same class.

        Raises
        ------
        InputError
            If a name is unknown, this observer cannot take the component, or a field exists already.

        Examples
        --------
        >>> from perceptlib import cues
        >>> "rise_v" in cues.CausalInference.using(noise="saturating").parameters()
        True
        """
        noise = cls.components.get("noise", "constant") if noise is None else noise
        prior = cls.components.get("prior", "gaussian") if prior is None else prior
        noises = tuple(noise) if isinstance(noise, (tuple, list)) else (noise, noise)
        if len(noises) != 2:
            raise InputError.from_value("noise", noise, "Give one noise, or a pair for vision and hearing.")
        return _compose_class(cls.base, *noises, prior)

    @classmethod
    def is_composed(cls) -> bool:
        """Test for a noise that is not constant, or a prior that is not Gaussian.

        Returns
        -------
        bool
            Whether the class, or one of its bases, was made by ``using``.
        """
        return bool(cls._functions)

    @classmethod
    def get_title(cls) -> str:
        """Get a short name for tables and plots.

        Returns
        -------
        str
            For example, ``"CausalInference (saturating, peaked)"``.
        """
        names = [name for role, name in cls.get_component_names().items() if role in cls.components]
        return cls.base.__name__ + (f" ({', '.join(names)})" if names else "")

    @classmethod
    def get_component_names(cls) -> dict[str, str]:
        """Get the names of the noise and the prior.

        Returns
        -------
        dict of str to str
            The names under the keys ``"noise"`` and ``"prior"``.
        """
        names = {slot: _format_component(function) for slot, (function, _) in cls._functions.items()}
        noises = dict.fromkeys(names.get(slot, "constant") for slot in ("noise_v", "noise_a"))
        return {"noise": " and ".join(noises), "prior": names.get("prior", "gaussian")}

    @classmethod
    def compute_typical_noise(cls, stimuli: ArrayLike, cue: int = 0) -> float:
        """Compute the factor by which a noise function without parameters scales sigma.

        Parameters
        ----------
        stimuli : array_like
            Source positions. NaN is ignored.
        cue : {0, 1}
            The visual or the auditory cue.

        Returns
        -------
        float
            The median of sigma(s) / sigma; 1 if the noise is constant or has parameters.
        """
        function, field_names = cls._functions.get(("noise_v", "noise_a")[cue], (None, None))
        if function is None or field_names:
            return 1.0
        return float(np.nanmedian(function(np.asarray(stimuli, float))))

    def _bind_component(self, slot: str) -> Callable[..., Floats] | None:
        """Return the function in ``slot`` with this observer's parameter values; None for the default."""
        if slot not in self._functions:
            return None
        function, field_names = self._functions[slot]
        return partial(function, **{argument: getattr(self, name) for argument, name in field_names.items()})


class _ComposedType(ABCMeta):
    """The metaclass of composed classes, which ``copyreg`` needs to select their reducer."""


class _Composed(metaclass=_ComposedType):
    """The mixin that gives a composed class its metaclass."""


def _reduce_class(cls: Any) -> str | tuple[Callable[..., _ComposedType], tuple[object, ...]]:
    """Pickle a composed class as the call that creates it, and its ordinary subclasses by name."""
    if not vars(cls).get("components"):
        return cls.__qualname__
    return cls.base.using, (cls.components.get("noise"), cls.components.get("prior"))


copyreg.pickle(_ComposedType, _reduce_class)


@cache
def _compose_class(base: Any, noise_v: Component, noise_a: Component, prior: Component) -> Any:
    """Create the subclass of ``base`` with these components, or return ``base`` if all are defaults."""
    functions, new_fields = {}, []
    for slot, component in zip(COMPONENT_SLOTS, (noise_v, noise_a, prior), strict=True):
        role, options, suffix, fixed_argument_count = COMPONENT_SLOTS[slot]
        function = component if callable(component) else options[validate_choice(role, component, options)]
        if function is None:
            continue
        if slot not in base._slots or base.is_composed():
            problem = f"{base.__name__} cannot take the {role} {_format_component(function)}."
            raise InputError(problem, "Use CausalInference.", parameter=role, value=component)
        annotations = get_type_hints(function, include_extras=True)
        arguments = list(inspect.signature(function).parameters.values())[fixed_argument_count:]
        functions[slot] = function, {argument.name: argument.name + suffix for argument in arguments}
        for argument in arguments:
            name = argument.name + suffix
            if name in base.__dataclass_fields__:
                hint = f"Rename that argument of {_format_component(function)}."
                raise InputError(f"{base.__name__} already has {name}.", hint, parameter=role)
            default_value: Any = MISSING if argument.default is argument.empty else argument.default
            new_fields.append((name, annotations.get(argument.name, float), field(default=default_value)))
    if not functions:
        return base

    components = {"noise": noise_v if noise_v == noise_a else (noise_v, noise_a), "prior": prior}
    components = {role: value for role, value in components.items() if value not in ("constant", "gaussian")}
    arguments_text = ", ".join(f"{role}={_format_component(value)}" for role, value in components.items())
    name = f"{base.__name__}.using({arguments_text})"
    cls: Any = make_dataclass(name, new_fields, bases=(base, _Composed), frozen=True, kw_only=True)
    cls.base, cls.components, cls._functions, cls.__module__ = base, components, functions, __name__
    cls.parameters()  # raises if a parameter has no kind
    if not any(map(callable, (noise_v, noise_a, prior))):
        # cloudpickle consults copyreg only for a class that it can find by name, and copies any other.
        cls.__qualname__ = f"{base.__name__}_{noise_v}_{noise_a}_{prior}"
        globals()[cls.__qualname__] = cls
    return cls


def _format_component(component: object) -> str:
    """Return the Python source of a component, or of a pair of them."""
    if isinstance(component, tuple):
        return f"({', '.join(map(_format_component, component))})"
    return getattr(component, "__name__", None) or repr(component)
