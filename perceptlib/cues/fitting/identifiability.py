"""Decide which parameters a fit holds fixed, where the model does not say.

The decision depends on the design and not on any estimate, so all subjects of one experiment get the same
model. The one exception is ``cap_prior_width``, which is applied after the search.
"""

from dataclasses import MISSING, replace
from enum import StrEnum

import numpy as np

from perceptlib.cues.arrays import Floats
from perceptlib.cues.fitting.data import FitData, TaskLike
from perceptlib.cues.fitting.models import Model
from perceptlib.cues.fitting.objectives import LogLikelihood
from perceptlib.cues.fitting.optimizer import Evaluation, evaluate_derivatives
from perceptlib.cues.fitting.parameter_space import ParameterSpace
from perceptlib.cues.fitting.uncertainty import CRITICAL_DECREASE, evaluate_profile

#: Of two confounded parameters, the later in this order is fixed, so vision is the reference.
SENSORY_CALIBRATION = ("offset_a", "gain_a", "offset_v", "gain_v")
CALIBRATION = (*SENSORY_CALIBRATION, "report_offset_a", "report_gain_a")
MIN_UNIQUE_INFORMATION = 1e-3  # the fraction of its information that other parameters must not explain


class FixedReason(StrEnum):
    """Why the trials cannot identify a parameter. Saved fits store the strings."""

    NO_EFFECT = "the responses do not depend on them"
    CONFOUNDED = "these trials cannot tell them from other parameters"

    __repr__ = str.__repr__


def resolve_fixed_parameters(
    model: Model, data: FitData, paper: bool = False, is_least_squares: bool = False
) -> tuple[Model, dict[str, FixedReason]]:
    """Return ``model`` with every fixed value in ``fixed``, and the reason for each unidentifiable one."""
    parameters = model.observer.parameters()
    unspecified_names = [name for name in parameters if name not in model.specified_fields]
    default_names = _list_default_fixed_names(model, data)
    paper_names = {*CALIBRATION, "lapse"} if paper or is_least_squares else set()
    if paper:
        paper_names.add("sigma_motor")
    # The order of the names appears in the repr of the fitted model.
    fixed_names = [
        name for group in (default_names, paper_names) for name in unspecified_names if name in group
    ]
    model = _fix_parameters(model, {name: parameters[name].default for name in fixed_names})

    space = ParameterSpace(model, data, center_offsets=True)
    if not space.labels:
        return model, {}
    likelihood = LogLikelihood(space, data)
    x = space.generate_points(5).mean(axis=0)  # a typical observer, no two of whose values are equal
    reasons, effects = {}, {}
    for index, derivatives in enumerate(evaluate_derivatives(likelihood, x).jacobian):
        if np.abs(derivatives).max() < 0.3 and _has_no_effect(likelihood, x, index):
            reasons[space.labels[index]] = FixedReason.NO_EFFECT
        else:
            effects[space.labels[index]] = derivatives * np.sqrt(likelihood.counts)
    candidates = [name for name in CALIBRATION if name in unspecified_names and name in effects]
    reasons |= dict.fromkeys(_find_confounded_names(effects, candidates, data.task), FixedReason.CONFOUNDED)

    placeholders = {}
    for label, value in space.to_parameters(x).items():
        if label in reasons:
            default_value = parameters[space.keys[label].name].default
            placeholders[label] = value if default_value in (MISSING, None) else default_value
    return _fix_parameters(model, placeholders), reasons


def cap_prior_width(likelihood: LogLikelihood, maximum: Evaluation, span: float) -> Evaluation | None:
    """Return the best point with ``sigma_p`` at ``span``, if a wider prior is not significantly better.

    A free gain or a binary response hides the bias toward the prior's mean. A wider prior with a lower
    ``p_common`` then fits about as well, and sampling noise can move the maximum along that ridge to a
    ``p_common`` near 0. The result is None if the cap does not apply.
    """
    space = likelihood.space
    has_free_calibration = any(axis.key.name in CALIBRATION for axis in space.axes)  # not the paper's fit
    has_ridge = has_free_calibration and {"p_common", "sigma_p"} <= set(space.labels)
    if not has_ridge or "sigma_p" in space.model.bounds:
        return None
    index = space.labels.index("sigma_p")
    position = space.axes[index].to_position(span)
    if maximum.x[index] <= position:
        return None
    point = evaluate_profile(likelihood, maximum, index, position)
    return point if point.value > maximum.value - CRITICAL_DECREASE else None


def _list_default_fixed_names(model: Model, data: FitData) -> set[str]:
    """Return the fields that keep their defaults for this task and these stimuli."""
    continuous_cues = {cue for subtask in data.task.parts if subtask.continuous for cue in subtask.reported}
    names = set() if continuous_cues else {"sigma_motor"}
    if len(continuous_cues) < 2:  # one report can be calibrated only against the other
        names |= {"report_gain_a", "report_offset_a"}
    if abs(data.center) < 0.1 * data.span or model.fixed.get("sigma_p", 1) is None:
        names.add("mu_p")
    return names


def _list_unreferenced_calibration(task: TaskLike) -> set[str]:
    """Return the gains and offsets that only the prior's shape identifies, if no response is metric."""
    if any(subtask.metric for subtask in task.parts):
        return set()
    if not any(subtask.reported for subtask in task.parts):  # a unity judgement compares the modalities
        return {"gain_v", "offset_v"}
    has_origin = any(subtask.reported and len(subtask.stimulus_columns) == 2 for subtask in task.parts)
    return {"gain_v", "gain_a"} if has_origin else {"gain_v", "gain_a", "offset_v"}


def _has_no_effect(likelihood: LogLikelihood, typical_x: Floats, index: int) -> bool:
    """Return whether parameter ``index`` changes no response probability, at any of five points."""
    for x in (typical_x, *likelihood.space.generate_points(4)):
        shifted_x = x.copy()
        shifted_x[index] += 0.2 if x[index] < 0.5 else -0.2
        if np.abs(likelihood.compute_terms(x) - likelihood.compute_terms(shifted_x)).max() > 0.01:
            return False
    return True


def _find_confounded_names(effects: dict[str, Floats], candidates: list[str], task: TaskLike) -> list[str]:
    """Return the ``candidates`` without a reference, or whose effect is collinear with the free ones."""
    free_labels = [label for label in effects if label not in candidates]
    unreferenced_names = _list_unreferenced_calibration(task)
    for name in (name for name in candidates if name not in unreferenced_names):
        effect = effects[name]
        regressors = np.array([effects[label] for label in free_labels]).reshape(-1, len(effect)).T
        residual = effect - regressors @ np.linalg.lstsq(regressors, effect, rcond=1e-6)[0]
        if residual @ residual > MIN_UNIQUE_INFORMATION * effect @ effect:
            free_labels.append(name)
    return [name for name in candidates if name not in free_labels]


def _fix_parameters(model: Model, values: dict[str, float]) -> Model:
    """Return ``model`` with ``values`` added to ``fixed`` and removed from ``free`` and ``bounds``."""
    free = [name for name in model.free if name not in values]
    bounds = {label: limits for label, limits in model.bounds.items() if label not in values}
    return replace(model, fixed={**values, **model.fixed}, free=free, bounds=bounds)
