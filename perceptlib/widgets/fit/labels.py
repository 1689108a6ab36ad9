"""The page's labels for the library's roles, options and parameters."""

from collections.abc import Mapping

from perceptlib import cues
from perceptlib.errors import Hint
from perceptlib.widgets.errors import OptionHints

ROLE_LABELS = {
    "s_v": "Visual stimulus",
    "s_a": "Auditory stimulus",
    "r_v": "Visual report",
    "r_a": "Auditory report",
    "subject": "Person",
    "unity": "Same or different",
    "level_v": "Visual reliability",
    "level_a": "Auditory reliability",
    "response": "Single report",
    "asked": "Which cue it was about",
    "standard_v": "Visual standard",
    "standard_a": "Auditory standard",
    "above": "Test above the standard",
}
#: The label and placeholder of the text box for each option of ``read_trials``. ``absent`` has one a cue.
TEXT_BOXES = {
    "s_v": ("Absent visual cue is marked", "e.g. 999"),
    "s_a": ("Absent auditory cue is marked", "e.g. 999"),
    "missed": ("Missed response is marked", "e.g. -1 timeout"),
    "keys": ("Keys stand for", "e.g. -5 0 5, or z=-1 m=1"),
    "scale": ("Scale of the responses", "e.g. 30, or 0=-45 100=45"),
    "buttons": ("All the buttons", "e.g. 0 1 2 3 4"),
    "same": ("“Same” is marked", "e.g. 2"),
}
TASK_TYPE_LABEL, SHEET_LABEL = "Responses are", "Sheet or variable"
#: What the user types for an empty list of codes.
NO_CODES = "never"
#: The label of the checkbox for each option of ``fit_many``.
FIT_OPTION_LABELS = {
    "paper": "No gains, offsets or lapses",
    "free": "Fit divided attention",
    "joint": "Score two reports apart",
    "pool": "Pool everyone as one observer",
}
NAMED_MODE, FACTORIAL_MODE = "Models by name", "Combinations of parts"

_PARAMETER_DESCRIPTIONS = {
    "p_common": "prior of one cause",
    "kappa": "criterion",
    "sigma": "noise",
    "sigma_p": "width of prior",
    "mu_p": "centre of prior",
    "sigma_coupling": "width of coupling",
    "omega": "weight of “apart”",
    "lapse": "share of guesses",
    "sigma_motor": "pointing noise",
    "report_gain": "stretch of report",
    "report_offset": "shift of report",
    "rise": "rise of noise",
    "rate": "rate of rise",
    "growth": "growth of noise",
    "attention": "noise when divided",
    "peak_weight": "share of prior's peak",
    "peak_scale": "width of prior's peak",
}
_READ_OPTION_LABELS = {option: label for option, (label, _) in TEXT_BOXES.items()}
_READ_OPTION_LABELS |= {"absent": "Absent … cue is marked", "sheet": SHEET_LABEL}


def _format_column_hint(hint: Hint) -> str:
    """Direct the user to the menu of the role that ``hint`` names, or else to all the menus."""
    roles = list(hint.value) if isinstance(hint.value, Mapping) else []
    location = f"under “{ROLE_LABELS[roles[0]]}”" if len(roles) == 1 else "in the menus below"
    return f"{hint.text} {location}."


def _format_read_hint(hint: Hint) -> str:
    """Direct the user to the control for an option of ``read_trials``, with the text to type in it."""
    option, value = str(hint.option), hint.value
    if option == "buttons" and value == []:
        return f"{hint.text} under “{TASK_TYPE_LABEL}”."
    if option == "absent" and isinstance(value, Mapping) and len(value) == 1:
        ((option, value),) = value.items()
    input_text = _format_input(value)
    instruction = f" by typing {input_text}" if input_text.strip("…") else ""
    return f"{hint.text}{instruction} under “{_READ_OPTION_LABELS[option]}”."


def _format_input(value: object) -> str:
    """Return the text that ``reading.parse_text_options`` converts to ``value``."""
    if isinstance(value, Mapping):
        return " ".join(f"{_format_input(key)}={_format_input(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return " ".join(map(_format_input, value)) or NO_CODES
    return "…" if value is ... else str(value)


#: The replacement for each hint that names a keyword argument for which the page has a control.
OPTION_HINTS: OptionHints = {
    "noise": f"Try a noise that depends on the stimulus: choose “{FACTORIAL_MODE}” and tick saturating.",
    "prior": f"Try another prior: choose “{FACTORIAL_MODE}” and tick peaked.",
    "paper": f"Untick “{FIT_OPTION_LABELS['paper']}”.",
    "free": f"Tick “{FIT_OPTION_LABELS['free']}” under More choices.",
    "joint": f"Tick “{FIT_OPTION_LABELS['joint']}” under More choices.",
    "columns": _format_column_hint,
    **dict.fromkeys(_READ_OPTION_LABELS, _format_read_hint),
}


def describe_parameter(fit: cues.Fit, label: str) -> str:
    """Return a short description of the parameter ``label`` of ``fit``, with its cue and its unit."""
    parameter, task = fit.model.observer.parameters()[fit.parameter_keys[label].name], fit.task
    stem = parameter.name.removesuffix("_v").removesuffix("_a")
    cue_suffix = f", {task.names['va'.index(parameter.name[-1])]}" if stem != parameter.name else ""
    unit_suffix = f" ({task.unit})" if task.unit and parameter.kind in ("scale", "location") else ""
    return _PARAMETER_DESCRIPTIONS.get(stem, stem.replace("_", " ")) + cue_suffix + unit_suffix


def describe_model(model: cues.Model) -> str:
    """Return the first paragraph of the observer's docstring, followed by its non-default components."""
    summary = " ".join((model.observer.base.__doc__ or "").split("\n\n")[0].split())
    components = {**model.observer.components, "strategy": model.fixed.get("strategy", "averaging")}
    sentences = (f"{role.capitalize()}: {name}." for role, name in components.items() if name != "averaging")
    return " ".join([summary, *sentences])
