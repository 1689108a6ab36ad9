"""The free parameters of a model as coordinates of the unit box, with bounds scaled to the stimuli.

A *field* is a parameter of the observer class, such as ``sigma_v``. A field that varies by a column of the
trials has one value for each level of that column. Each value has a ``ParameterKey``, whose *label*, such
as ``"sigma_v[1]"``, names it in options and results. Each value that is not fixed has an ``Axis``.
"""

import math
from collections.abc import Hashable
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.fitting.data import FitData, TaskLike
from perceptlib.cues.fitting.models import Model, validate_name
from perceptlib.cues.fitting.ranges import Interval, compute_range
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.parameters import Parameter
from perceptlib.errors import InputError

MAX_PARAMETERS = 60

#: The fields that vary by reliability level by default, with the column that holds the level.
LEVEL_COLUMNS = {"sigma_v": "level_v", "sigma_a": "level_a"}


class ParameterStatus(StrEnum):  # numpydoc ignore=PR01
    """How well the data constrain a free parameter. Each member equals its string.

    Attributes
    ----------
    FITTED
        ``"fitted"``: the interval is limited on both sides, by the data, by 0 or by a probability of 1.
    AT_LOWER_BOUND, AT_UPPER_BOUND
        ``"at lower bound"``, ``"at upper bound"``: the estimate equals a bound. A lapse rate of 0 is
        ordinary, but a sigma at a bound is not a measurement.
    NO_LOWER_LIMIT, NO_UPPER_LIMIT
        ``"no lower limit"``, ``"no upper limit"``: the interval reaches a bound. Report the other end of
        the interval instead of the estimate.
    UNDETERMINED
        ``"undetermined"``: any value fits about as well. Fix the parameter, or add conditions.
    """

    FITTED = "fitted"
    AT_LOWER_BOUND = "at lower bound"
    AT_UPPER_BOUND = "at upper bound"
    NO_LOWER_LIMIT = "no lower limit"
    NO_UPPER_LIMIT = "no upper limit"
    UNDETERMINED = "undetermined"

    __repr__ = str.__repr__


class ParameterKey(NamedTuple):
    """One value of a field: the field's ``name``, and the level of each column by which it varies."""

    name: str
    levels: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The public name of the value, such as ``"sigma_v[1]"``."""
        return f"{self.name}[{', '.join(self.levels)}]" if self.levels else self.name


@dataclass(frozen=True)
class Axis:
    """The mapping between one free parameter and its position from 0 to 1.

    The position is linear in the log odds of a probability, in the log of a scale, ratio or rate, and in
    the value of anything else. Below about ``linear_width`` it becomes linear in the value, or for a scale
    in its square, as the likelihood does. A pure logarithm would stretch the approach to 0 into a plateau
    on which the optimizer stalls. The optimizer starts within ``start_limits``.
    """

    key: ParameterKey
    kind: str
    low: float
    high: float
    start_limits: Interval
    linear_width: float

    def to_value(self, position: float) -> float:
        """Convert a position to a value of the parameter, clipped to the bounds."""
        if not 0 < position < 1:
            return self.high if position > 0 else self.low
        origin, length = self._transformed_extent
        value = origin + length * position
        if self.kind == "probability":
            value = (1 + 2 * self.linear_width) / (1 + math.exp(-value)) - self.linear_width
        elif self.kind == "scale":
            value = math.sqrt(max(math.exp(2 * value) - self.linear_width**2, 0.0))
        elif self.kind in ("ratio", "rate"):
            value = math.exp(value) - self.linear_width
        return min(max(value, self.low), self.high)

    def to_position(self, value: float) -> float:
        """Convert a value of the parameter, clipped to the bounds, to a position."""
        origin, length = self._transformed_extent
        return (self._transform_value(min(max(value, self.low), self.high)) - origin) / length

    def classify_estimate(self, estimate: float, low: float, high: float) -> ParameterStatus:
        """Return the status of ``estimate``, whose confidence interval is from ``low`` to ``high``."""
        if low <= self.low and high >= self.high:
            return ParameterStatus.UNDETERMINED
        if estimate in (self.low, self.high):
            return ParameterStatus.AT_LOWER_BOUND if estimate == self.low else ParameterStatus.AT_UPPER_BOUND
        if low <= self.low and (self.low != 0 or self.kind == "location"):
            return ParameterStatus.NO_LOWER_LIMIT
        if high >= self.high and (self.high != 1 or self.kind != "probability"):
            return ParameterStatus.NO_UPPER_LIMIT
        return ParameterStatus.FITTED

    def compute_log_prior(self, position: float) -> float:
        """Return the unnormalized log prior density of ``position``, for ``Fit.sample``.

        The prior is uniform over a probability or a location, and over the log of anything else.
        """
        low, high = self.to_value(position - 1e-6), self.to_value(position + 1e-6)
        if self.kind not in ("probability", "location"):
            offset = 0.0 if self.low else self.linear_width
            low, high = math.log(low + offset), math.log(high + offset)
        return math.log(high - low)

    def _transform_value(self, value: float) -> float:
        """Apply the transform in which the position is linear."""
        if self.kind == "probability":
            return math.log((value + self.linear_width) / (1 - value + self.linear_width))
        if self.kind == "scale":
            return math.log(math.hypot(value, self.linear_width))
        return math.log(value + self.linear_width) if self.kind in ("ratio", "rate") else value

    @cached_property
    def _transformed_extent(self) -> tuple[float, float]:
        """The transformed lower bound, and its distance from the transformed upper bound."""
        origin = self._transform_value(self.low)
        return origin, self._transform_value(self.high) - origin


class TrialGroup(NamedTuple):
    """Trials that share the value of every field, and therefore one observer."""

    levels: dict[str, Hashable]  # the value of each column by which a field varies
    rows: Indices
    fixed_values: dict[str, Any]  # by field, which can have any type
    axis_indices: dict[str, int]  # by free field


class ParameterSpace:
    """The mapping from a point of the unit box to one observer for each group of trials.

    Parameters
    ----------
    model : Model
        The observer class and its options.
    data : FitData
        The trials, to which the bounds are scaled.
    joint : bool
        Whether reports are scored in pairs, which gives ``sigma_motor`` a positive lower bound.
    center_offsets : bool
        Measure each offset at the centre of the stimuli instead of at 0, where it is nearly uncorrelated
        with its gain. ``to_point`` does not invert this.

    Attributes
    ----------
    vary : dict of str to tuple of str
        The columns by which each field varies, the default reliability levels included.
    center, span : float
        The midpoint and the extent of the stimuli.
    keys : dict of str to ParameterKey
        The key of each label, except for the fields that are fixed as a whole.
    labels : list of str
        The label of each axis.
    axes : list of Axis
        The free parameters.
    groups : list of TrialGroup
        The partition of the trials.
    """

    def __init__(
        self, model: Model, data: FitData, joint: bool = False, center_offsets: bool = False
    ) -> None:
        self.model, self.vary = model, _resolve_vary(model, data)
        self.center, self.span = data.center, data.span
        specified_fields = model.specified_fields
        parameters = {
            name: parameter
            for name, parameter in model.observer.parameters().items()
            if name not in model.fixed and (name in specified_fields or not parameter.is_optional)
        }
        field_keys = {name: [ParameterKey(name)] for name in parameters}
        key_indices = {}
        for name, columns in self.vary.items():
            field_keys[name], key_indices[name] = _assign_levels(name, columns, data)
        self.keys = {key.label: key for keys in field_keys.values() for key in keys}
        self._field_names = {field.name for field in fields(model.observer)}
        for label in (*model.fixed, *model.bounds):
            if label not in self._field_names:
                validate_name("fixed" if label in model.fixed else "bounds", label, self.keys)
        self.labels = [label for label in self.keys if label not in model.fixed]
        if len(self.labels) > MAX_PARAMETERS:
            problem = f"The model has {len(self.labels):,} free parameters; the limit is {MAX_PARAMETERS}."
            raise InputError(problem, "Vary by columns with fewer values.", parameter="vary")

        free_keys = [self.keys[label] for label in self.labels]
        self.axes = [
            _build_axis(key, parameters[key.name], model, data, joint, center_offsets) for key in free_keys
        ]
        self.groups = self._build_groups(data, field_keys, key_indices)
        self._offset_gain_indices = []
        for index, key in enumerate(free_keys if center_offsets else []):
            gain_key = key._replace(name=key.name.replace("offset", "gain"))
            if gain_key != key and gain_key in free_keys:
                self._offset_gain_indices.append((index, free_keys.index(gain_key)))

    def to_values(self, x: Floats) -> list[float]:
        """Convert a point of the box to the values of the free parameters, in the order of ``labels``."""
        values = [axis.to_value(position) for axis, position in zip(self.axes, x.tolist(), strict=True)]
        for offset_index, gain_index in self._offset_gain_indices:
            values[offset_index] -= (values[gain_index] - 1) * self.center
        return values

    def to_parameters(self, x: Floats) -> dict[str, float]:
        """Convert a point of the box to the values of the free parameters by label."""
        return dict(zip(self.labels, self.to_values(x), strict=True))

    def to_point(self, parameters: dict[str, float]) -> Floats:
        """Convert the values of the free parameters by label to a point of the box."""
        return np.array([axis.to_position(parameters[axis.key.label]) for axis in self.axes])

    def build_observer(self, group: TrialGroup, values: list[float]) -> Observer:
        """Return the observer of ``group`` for ``values``, which are in the order of ``labels``."""
        free_values = {name: values[index] for name, index in group.axis_indices.items()}
        return self.model.observer(**group.fixed_values, **free_values)

    def generate_points(self, point_count: int, batch_index: int = 0) -> Floats:
        """Return a batch of points of a fixed Sobol sequence; shape (point_count, axis_count).

        Even batches cover the ``start_limits`` of the axes, and odd batches the whole box. All levels of
        a field share one coordinate of the sequence.
        """
        names, name_indices = np.unique([axis.key.name for axis in self.axes], return_inverse=True)
        sequence = _generate_sobol_sequence(len(names), (4 * point_count).bit_length())
        fractions = sequence[batch_index * point_count :][:point_count, name_indices]
        low, high = np.array([list(map(axis.to_position, axis.start_limits)) for axis in self.axes]).T
        # The user's bounds may exclude the start limits. Equal limits mean a fixed starting value.
        whole_axis_mask = (high - low < 0.01) | (batch_index % 2 == 1)
        whole_axis_mask &= [axis.start_limits[0] < axis.start_limits[1] for axis in self.axes]
        low, high = np.where(whole_axis_mask, 0.03, low), np.where(whole_axis_mask, 0.97, high)
        return low + (high - low) * fractions

    def _build_groups(
        self, data: FitData, field_keys: dict[str, list[ParameterKey]], key_indices: dict[str, Indices]
    ) -> list[TrialGroup]:
        """Partition the trials by the index into ``field_keys`` that each has for every varying field."""
        table, fixed_values = data.table, self.model.fixed
        # A trial without a cue can use any sigma of that cue, but must not determine its group's levels.
        unassigned_counts = sum((indices < 0 for indices in key_indices.values()), np.zeros(len(table)))
        key_indices = {name: np.maximum(indices, 0) for name, indices in key_indices.items()}
        partition = table.groupby(list(key_indices.values())).indices if key_indices else {}
        columns = dict.fromkeys(column for columns in self.vary.values() for column in columns)
        groups = []
        for rows in map(np.asarray, partition.values() or [np.arange(len(table))]):
            ranked_rows = rows[np.argsort(unassigned_counts[rows], kind="stable")]
            levels = {name: next(iter(table[name].iloc[ranked_rows].dropna()), None) for name in columns}
            group = TrialGroup(
                levels, rows, {name: fixed_values[name] for name in self._field_names & {*fixed_values}}, {}
            )
            for name, keys in field_keys.items():
                label = keys[key_indices[name][rows[0]] if name in key_indices else 0].label
                if label in fixed_values:
                    group.fixed_values[name] = fixed_values[label]
                else:
                    group.axis_indices[name] = self.labels.index(label)
            groups.append(group)
        return groups


def format_level(value: object) -> str:
    """Format a value of a column as it appears in a label. A missing value is "none"."""
    if value is None or value != value:
        return "none"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def list_level_keys(task: TaskLike, name: str) -> list[ParameterKey]:
    """Return the key of the field ``name`` at each reliability level of ``task``; none unless a sigma."""
    levels = {"sigma_v": task.levels_v, "sigma_a": task.levels_a}.get(name, ())
    return [ParameterKey(name, (format_level(level),)) for level in levels]


def _resolve_vary(model: Model, data: FitData) -> dict[str, tuple[str, ...]]:
    """Return ``model.vary`` with the default variation of each sigma by reliability level."""
    default_vary = {
        name: (column,)
        for name, column in LEVEL_COLUMNS.items()
        if name not in model.fixed and column in data.table and data.table[column].nunique() > 1
    }
    return {name: tuple(columns) for name, columns in {**default_vary, **model.vary}.items() if columns}


def _assign_levels(name: str, columns: tuple[str, ...], data: FitData) -> tuple[list[ParameterKey], Indices]:
    """Return the sorted keys of a varying field, and each trial's index into them.

    A trial without a cue adds no key for the sigma of that cue. Its index is -1 if no key has its levels.
    """
    categories = {"level_v": list(data.task.levels_v), "level_a": list(data.task.levels_a)}
    dtypes = {column: pd.CategoricalDtype(categories[column]) for column in columns if categories.get(column)}
    table = data.table[list(columns)].astype(dtypes)
    level_codes = table.groupby(list(columns), dropna=False, observed=True).ngroup().to_numpy()
    rows = np.arange(len(table))
    if name in LEVEL_COLUMNS:
        rows = rows[~np.isnan(data.stimuli[:, list(LEVEL_COLUMNS).index(name)])]
    if not len(rows):
        raise InputError(f"{name} cannot vary, because no trial has its cue.", parameter="vary", value=name)
    used_codes, first_indices = np.unique(level_codes[rows], return_index=True)
    levels = table.iloc[rows[first_indices]].astype(object)
    levels = levels.where(levels.notna(), None)
    keys = [ParameterKey(name, tuple(map(format_level, row))) for row in levels.to_numpy()]
    return keys, pd.Index(used_codes).get_indexer(pd.Index(level_codes))


def _build_axis(
    key: ParameterKey, parameter: Parameter, model: Model, data: FitData, joint: bool, center_offsets: bool
) -> Axis:
    """Return the axis of ``key``, with the user's bounds or else bounds scaled to the stimuli."""
    span, is_offset = data.span, parameter.is_shift
    if key.name in LEVEL_COLUMNS:  # a Weber fraction is a sigma divided by the stimulus
        cue = list(LEVEL_COLUMNS).index(key.name)
        stimuli = data.stimuli[~np.isnan(data.stimuli[:, cue]), cue]
        if len(stimuli):
            span /= model.observer.compute_typical_noise(stimuli, cue) or 1
    (low, high), _, start_limits, linear_width, _ = compute_range(parameter, data.center, span)
    if key.name == "sigma_motor" and joint:
        low = _compute_min_motor_noise(data)
    if is_offset and not center_offsets:  # an offset must be able to cancel a gain at the centre
        low, high = low - 4 * abs(data.center), high + 4 * abs(data.center)
    if (parameter.kind == "factor" or is_offset) and parameter.default is not MISSING:
        start_limits = parameter.default, parameter.default  # these converge from any start
    low, high = model.bounds.get(key.label, model.bounds.get(key.name, (low, high)))
    if parameter.kind == "scale":
        linear_width = min(linear_width, high / 10)
    return Axis(key, parameter.kind, low, high, start_limits, linear_width)


def _compute_min_motor_noise(data: FitData) -> float:
    """Return the least ``sigma_motor`` for pairs of pointing reports: that of their rounding, or more."""
    if not any(subtask.continuous and len(subtask.response_columns) == 2 for subtask in data.task.parts):
        return 0.0
    resolution = np.diff(np.unique(data.table[["r_v", "r_a"]].dropna().round(9))).min(initial=data.span / 10)
    return max(0.002 * data.span, float(resolution) / math.sqrt(12))


@cache
def _generate_sobol_sequence(dimension_count: int, log2_count: int) -> Floats:
    """Return 2**log2_count points of a scrambled Sobol sequence with a fixed seed."""
    from scipy.stats import qmc

    return qmc.Sobol(dimension_count, seed=0).random_base2(log2_count)
