"""Models: an observer class together with the choice of which parameters to fit."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields, replace
from typing import Any, TypeVar

import numpy as np

from perceptlib.cues.fitting.data import TaskLike
from perceptlib.cues.model import observers
from perceptlib.cues.model.observer import Observer
from perceptlib.errors import Hint, InputError

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class Model:
    """An observer class, with options that say which of its parameters to fit.

    By default every parameter that the trials can identify is fitted, with these exceptions.
    ``sigma_motor`` is 0 unless the subjects pointed. ``mu_p`` is 0 if the stimuli are centred on 0, within
    a tenth of their span. Attention and assumed noise are 1. ``sigma_v`` and ``sigma_a`` have one value for
    each reliability level.

    Parameters
    ----------
    observer : subclass of Observer
        The observer class.
    name : str, optional
        The name in tables and plots; by default, that of the class and any strategy.
    fixed : dict, optional
        Values to hold constant, such as ``{"lapse": 0, "strategy": "matching"}``.
    free : iterable of str, optional
        Parameters to fit that would be fixed by default, such as ``["mu_p"]``.
    bounds : dict of str to (float, float), optional
        Bounds that replace those scaled to the stimuli, such as ``{"sigma_a": (1, 30)}``.
    vary : dict of str to str or list of str, optional
        For each parameter, the columns for each of whose values it has a separate estimate, such as
        ``{"p_common": "block"}``. The estimates are labelled ``p_common[1]`` and so on, in ``fixed`` and
        ``bounds`` too. ``{"sigma_v": []}`` gives one estimate for all reliability levels.

    Raises
    ------
    InputError
        If an option names an unknown parameter or has an invalid value, or if a fixed parameter is also
        free, bounded or varying.

    Examples
    --------
    >>> from perceptlib import cues
    >>> cues.Model(cues.CausalInference, fixed={"strategy": "matching"}).name
    'CausalInference (matching)'
    """

    observer: type[Observer]
    _: KW_ONLY
    name: str = ""
    fixed: Mapping[str, Any] = field(default_factory=dict)  # a field of a user's observer can have any type
    free: Iterable[str] = ()
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    vary: Mapping[str, Iterable[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.observer, type) and issubclass(self.observer, Observer)):
            hint = Hint("Give an observer class or a model", code="cues.Model(cues.Fusion, fixed={…})")
            raise InputError.from_value("model", self.observer, hint)
        for option in ("fixed", "bounds", "vary"):
            if not isinstance(getattr(self, option), Mapping):
                raise InputError.from_value(option, getattr(self, option), "Give a dict keyed by parameter.")
        strategy, parameters = self.fixed.get("strategy", "averaging"), self.observer.parameters()
        vars(self).update(  # the dataclass is frozen
            name=str(self.name)
            or self.observer.get_title() + ("" if strategy == "averaging" else f" ({strategy})"),
            fixed={label: self._validate_fixed_value(label, value) for label, value in self.fixed.items()},
            free=_to_names(self.free),
            bounds={label: self._validate_bounds(label, limits) for label, limits in self.bounds.items()},
            vary={name: _to_names(columns) for name, columns in self.vary.items()},
        )
        for option in ("free", "vary"):
            for name in getattr(self, option):
                validate_name(option, name, parameters)
        for label in (*self.free, *self.bounds, *self.vary):
            if label in self.fixed:
                problem = f"{label} is fixed, so it cannot also be free, bounded or varying."
                raise InputError(problem, parameter="fixed", value=label)
        for observer_field in fields(self.observer):
            is_required = observer_field.default is MISSING and observer_field.default_factory is MISSING
            if is_required and observer_field.name not in (*parameters, *self.fixed):
                hint = Hint("Give its value", "fixed", {observer_field.name: ...})
                problem = f"{self.name} cannot fit its {observer_field.name}."
                raise InputError(problem, hint, parameter=observer_field.name)

    def __repr__(self) -> str:
        # Checkpoint files and the browser's stored fits are keyed by this text.
        options = {option: getattr(self, option) for option in ("name", "fixed", "free", "bounds", "vary")}
        arguments = [f"{option}={value!r}" for option, value in options.items() if value]
        return f"Model({', '.join([self.observer.__name__, *arguments])})"

    @property
    def specified_fields(self) -> set[str]:
        """The fields of the observer that any option names. The others follow the defaults."""
        return set(map(_parse_field_name, (*self.fixed, *self.free, *self.bounds, *self.vary)))

    def _validate_fixed_value(self, label: str, value: object) -> object:
        """Return the validated value of one entry of ``fixed``."""
        name = validate_name("fixed", _parse_field_name(label), _list_fields(self.observer))
        parameter = self.observer.parameters().get(name)
        return parameter.validate(value) if parameter else value

    def _validate_bounds(self, label: str, limits: tuple[float, float]) -> tuple[float, float]:
        """Return the validated limits of one entry of ``bounds``."""
        parameters = self.observer.parameters()
        parameter = parameters[validate_name("bounds", _parse_field_name(label), parameters)]
        hint = Hint("Give two finite numbers, the lower first.")
        if np.shape(limits) == (2,):
            low, high = map(parameter.validate, limits)
            if None not in (low, high) and low < high:
                return low, high
            if low == high:
                hint = Hint("Hold it constant instead", "fixed", {label: low})
        raise InputError(f"The bounds of {label} are {limits!r}.", hint, parameter="bounds", value=limits)


ModelLike = Model | type[Observer]
Models = ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike]


def to_model(model: ModelLike, **options: Any) -> Model:
    """Return ``model`` as a ``Model``, overridden by the keyword arguments of ``Model`` that are not None."""
    options = {option: value for option, value in options.items() if value is not None}
    if not isinstance(model, Model):
        return Model(model, **options)
    if isinstance(options.setdefault("fixed", {}), Mapping):  # validation needs the non-numeric fields
        numeric_fields = model.observer.parameters()
        settings = {key: value for key, value in model.fixed.items() if key not in numeric_fields}
        options["fixed"] = {**settings, **options["fixed"]}
    overrides = Model(model.observer, **options)
    freed_labels = [*overrides.free, *overrides.bounds, *overrides.vary]
    return Model(
        model.observer,
        name="" if model.name == replace(model, name="").name else model.name,
        fixed={**_omit_fields(model.fixed, freed_labels), **overrides.fixed},
        free=[name for name in dict.fromkeys([*model.free, *overrides.free]) if name not in overrides.fixed],
        bounds={**_omit_fields(model.bounds, overrides.fixed), **overrides.bounds},
        vary={**_omit_fields(model.vary, overrides.fixed), **overrides.vary},
    )


def to_model_list(models: Models) -> list[Model]:
    """Return one model, several, or a mapping from names to models, as a list with distinct names."""
    if isinstance(models, Mapping):
        model_list = [replace(to_model(model), name=name) for name, model in models.items()]
    elif isinstance(models, Iterable) and not isinstance(models, str):
        model_list = list(map(to_model, models))
    else:
        model_list = [to_model(models)]
    names = [model.name for model in model_list]
    if not names or len(set(names)) < len(names):
        hint = Hint("Give at least one, each with a distinct name", code="cues.Model(…, name=…)")
        raise InputError.from_value("models", names, hint)
    return model_list


def apply_shared_options(models: list[Model], **options: Any) -> list[Model]:
    """Override each model with the entries of ``options`` that name one of its fields.

    An entry that names a field of no model is passed to all, so that it raises an ``InputError``.
    """
    all_fields = {name for model in models for name in _list_fields(model.observer)}

    def select_entries(option: Iterable[str] | None, model: Model) -> Iterable[str] | None:
        """Return ``option`` without the entries that belong only to other models."""
        unsupported_fields = all_fields.difference(_list_fields(model.observer))
        if isinstance(option, Mapping):
            return _omit_fields(option, unsupported_fields)
        return list(_omit_fields(dict.fromkeys(_to_names(option)), unsupported_fields)) or None

    return [
        to_model(model, **{name: select_entries(option, model) for name, option in options.items()})
        for model in models
    ]


def validate_name(option: str, name: str, choices: Collection[str]) -> str:
    """Return ``name``, which appears in ``option``, if it is one of ``choices``."""
    if name not in list(choices):
        hint = f"Choose one of {', '.join(map(repr, choices))}."
        raise InputError(f"A name in {option} is {name!r}.", hint, parameter=option, value=name)
    return name


def _parse_field_name(label: str) -> str:
    """Return the field of a label that the user typed: "sigma_v" for "sigma_v[blurred]"."""
    return str(label).partition("[")[0]


def _omit_fields(option: Mapping[str, T], names: Collection[str]) -> dict[str, T]:
    """Return ``option`` without the entries whose label or field is in ``names``."""
    return {key: value for key, value in option.items() if {key, _parse_field_name(key)}.isdisjoint(names)}


def _list_fields(observer: type[Observer]) -> list[str]:
    """Return the names of all fields of ``observer``, numeric or not."""
    return [field.name for field in fields(observer)]


def _to_names(names: Iterable[str] | None) -> tuple[str, ...]:
    """Return one name, several or None as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names or ())


_BASIC_MODELS = [
    Model(observers.CausalInference),
    Model(observers.CausalInference, fixed={"strategy": "map"}),
    Model(observers.Roach),
    Model(observers.Bresciani),
    Model(observers.CausalInference, fixed={"strategy": "selection"}),
    Model(observers.CausalInference, fixed={"strategy": "matching"}),
    Model(observers.Fusion),
    Model(observers.Segregation),
]

_CALIBRATED_VALUES = {
    "gain_v": 1,
    "offset_v": 0,
    "offset_a": 0,
    "report_gain_a": 1,
    "report_offset_a": 0,
    "mu_p": 0,
}
# Its observer reports the side with more posterior mass.
_ACERBI_FIXED = {**_CALIBRATED_VALUES, "gain_a": 1, "strategy": "map"}

_PUBLISHED_MODELS = [
    Model(observers.Liu, fixed=_CALIBRATED_VALUES, free=["gain_a", "attention_v", "attention_a"]),
    Model(observers.CausalInference.using(noise="heading"), name="Acerbi", fixed=_ACERBI_FIXED),
    Model(
        observers.FixedCriterion.using(noise="heading"), name="Acerbi (fixed criterion)", fixed=_ACERBI_FIXED
    ),
]

#: Every built-in model that has parameters to fit, by name.
MODELS = {model.name: model for model in (*_BASIC_MODELS, *_PUBLISHED_MODELS)}

#: The four models that Beierholm et al. (2007) compare in section 3.1.
PAPER_MODELS = tuple(_BASIC_MODELS[:4])


def models_for(task: TaskLike) -> list[Model]:
    """List the built-in models that make distinct predictions for a task.

    Parameters
    ----------
    task : Task or Several
        The task.

    Returns
    -------
    list of Model
        Entries of ``MODELS``, without the slower models of Liu et al. and Acerbi et al.
    """
    if not any(subtask.reported for subtask in task.parts):  # the others are constant, or equal averaging
        return [MODELS[name] for name in ("CausalInference", "CausalInference (matching)", "Roach")]
    return list(_BASIC_MODELS)
