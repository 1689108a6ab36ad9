"""The observers, tasks and presets in the dashboard's menus.

Only the paper's parameter values were measured. The others are illustrations.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from perceptlib import cues, published
from perceptlib.plots.style import AUDITORY, COMMON, CUE_COLORS, GRAY, PRIOR, VISUAL


@dataclass(frozen=True)
class ObserverOption:
    """An entry of the observer menu: a class, the sentence shown for it, and any decision strategy."""

    observer_class: type[cues.Observer]
    description: str
    strategy: str | None = None

    @property
    def is_composable(self) -> bool:
        """Whether the observer can take another form of noise or prior."""
        return self.observer_class in (cues.CausalInference, cues.Fusion, cues.Segregation)

    @property
    def allows_flat_prior(self) -> bool:
        """Whether the observer accepts ``sigma_p=None``."""
        return any(parameter.allows_flat for parameter in self.observer_class.parameters().values())


_STRATEGIES = {
    "averaging": ("", "Weighs one source against two, and averages the two estimates."),
    "map": (": most probable", "Weighs one source against two, and gives the answer likeliest to be right."),
    "selection": (": selection", "Decides on one source or two, whichever is more probable."),
    "matching": (": matching", "Bets on one source as often as it is probable."),
}
OBSERVERS = {
    f"Causal inference{suffix}": ObserverOption(cues.CausalInference, description, strategy)
    for strategy, (suffix, description) in _STRATEGIES.items()
} | {
    "Fusion": ObserverOption(cues.Fusion, "Always assumes one source."),
    "Segregation": ObserverOption(cues.Segregation, "Always assumes two sources."),
    "Bresciani": ObserverOption(cues.Bresciani, "Assumes two sources that lie near each other."),
    "Roach": ObserverOption(cues.Roach, "Assumes that the sources lie near each other, or else anywhere."),
    "Grid prior": ObserverOption(
        cues.GridPrior, "Has a table for a prior: here, a ridge along its diagonal."
    ),
}

_CUE_PARAMETER_LABELS = {"rate": "steepness", "attention": "factor", "assumed": "factor"}
#: The label and the colour of each parameter's slider. {0} and {1} stand for the names of the cues.
SLIDER_STYLES = {
    "p_common": ("One source", COMMON),
    "sigma_v": ("{0} noise", VISUAL),
    "sigma_a": ("{1} noise", AUDITORY),
    "sigma_p": ("Prior width", PRIOR),
    "sigma_coupling": ("Coupling", COMMON),
    "omega": ("Flat background", PRIOR),
    "ridge": ("Weight of the diagonal", COMMON),
    "mu_p": ("Prior mean", PRIOR),
    "lapse": ("Random answers", GRAY),
    "sigma_motor": ("Hand noise", GRAY),
    "report_gain_a": ("Stretch of pointing", AUDITORY),
    "report_offset_a": ("Shift of pointing", AUDITORY),
    "kappa": ("Criterion", COMMON),
    "peak_weight": ("Share in the peak", PRIOR),
    "peak_scale": ("Width of the peak", PRIOR),
} | {
    f"{name}_{suffix}": (f"{{{cue}}} {_CUE_PARAMETER_LABELS.get(name, name)}", CUE_COLORS[cue])
    for cue, suffix in enumerate("va")
    for name in ("gain", "offset", "rise", "growth", *_CUE_PARAMETER_LABELS)
}
#: The parameters whose sliders are always visible. “Fit to people” estimates them, apart from ``ridge``.
MAIN_PARAMETERS = ("ridge", "p_common", "kappa", "sigma_v", "sigma_a", "sigma_p", "sigma_coupling", "omega")
#: The parameters under “More parameters”, by heading.
EXTRA_PARAMETERS = {
    "Decision": (),
    "Calibration of the senses": ("gain_v", "offset_v", "gain_a", "offset_a"),
    "Prior": ("peak_weight", "peak_scale", "mu_p"),
    "Noise away from the middle": ("rise_v", "rate_v", "growth_v", "rise_a", "rate_a", "growth_a"),
    "Noise when attention is divided": ("attention_v", "attention_a"),
    "Its noise as it judges it": ("assumed_v", "assumed_a"),
    "Answering": ("lapse", "sigma_motor", "report_gain_a", "report_offset_a"),
}
CRITERION_DESCRIPTION = "Assumes one source whenever the cues lie within a fixed distance."


@dataclass(frozen=True)
class TaskOption:
    """An entry of the task menu.

    Attributes
    ----------
    task : Task
        The task.
    initial_values : mapping of str to float
        The initial parameter values, where they differ from the defaults.
    center, span : float
        The centre and the range of the stimuli, in the task's unit. They scale the sliders.
    noises : tuple of str
        The forms of noise that suit the task.
    human_data : ResponseProportions or None
        The published responses in this task.
    description : str
        The text shown in place of the bias curves, if the task has no metric responses.
    """

    task: cues.Task
    initial_values: Mapping[str, float]
    center: float = 0.0
    span: float = 20.0
    noises: tuple[str, ...] = ("constant", "saturating", "heading")
    human_data: published.ResponseProportions | None = None
    description: str = ""


_UNITLESS_VALUES = {"omega": 0.2, "ridge": 3.0, "rise_v": 1.0, "rise_a": 1.0}
_DEGREE_VALUES = {**_UNITLESS_VALUES, **published.CAUSAL_INFERENCE_FIT, "sigma_coupling": 5.0, "kappa": 6.0}
_COUNT_SIGMAS = {"sigma_v": 0.7, "sigma_a": 0.3, "sigma_p": 1.5, "sigma_coupling": 0.5}
_COUNT_VALUES = {**_UNITLESS_VALUES, **_COUNT_SIGMAS, "p_common": 0.7, "kappa": 1.5, "mu_p": 2.0}
_POSITIONS = [-15, -10, -5, 0, 5, 10, 15]
_STANDARDS = [(0, None), (None, 0), (0, 0), (4, -4), (-4, 4)]

TASKS = {
    "Five buttons (the paper's)": TaskOption(
        cues.Buttons(published.POSITIONS), _DEGREE_VALUES, human_data=published.beierholm_figure2()
    ),
    "Pointing": TaskOption(cues.Pointer(published.POSITIONS, limits=(-25, 25), points=51), _DEGREE_VALUES),
    "Same or different?": TaskOption(
        cues.Unity(_POSITIONS),
        {**_DEGREE_VALUES, "p_common": 0.5},
        description="The observer answers “same” when its cues land where the probability below is over 50%, "
        "inside the black line. Noise scatters the cues around the stimuli, so the answer varies from trial "
        "to trial. Matching instead answers “same” as often as it is probable.",
    ),
    "Left or right?": TaskOption(
        cues.LeftRight(_POSITIONS, report="auditory"),
        _DEGREE_VALUES,
        description="The observer says whether the sound was left or right of 0°. A light pulls the sound "
        "toward itself, which shifts the curve; more auditory noise flattens it.",
    ),
    "Two intervals": TaskOption(
        cues.TwoInterval([-15, -10, -6, -3, 0, 3, 6, 10, 15], standards=_STANDARDS, report="auditory"),
        {**_DEGREE_VALUES, "p_common": 0.98, "sigma_v": 3.5, "sigma_a": 5.0},
        description="A standard comes, then a test with the same cues in one place. With both cues the "
        "observer compares the sounds. Fusion makes that curve steeper than either cue's alone, and where "
        "the standard's cues conflict, it crosses ½ nearer the more reliable one.",
    ),
    "Count flashes and beeps": TaskOption(
        cues.Buttons([1, 2, 3, 4], names=("flash", "beep"), unit=""),
        _COUNT_VALUES,
        center=2.5,
        span=4.0,
        noises=("constant", "saturating", "weber"),
    ),
}

#: Overrides of a task's initial values. A sigma is a multiple of its initial value.
PRESETS: dict[str, dict[str, float]] = {
    "Sure of one source": {"p_common": 1.0},
    "Sure of two sources": {"p_common": 0.0},
    "A convincing puppet": {"p_common": 0.9},
    "Blurred vision": {"sigma_v": 7.0, "p_common": 0.7},
    "Sharp hearing": {"sigma_a": 0.25},
}
