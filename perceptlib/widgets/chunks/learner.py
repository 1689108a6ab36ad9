"""The controls for a learner and its prior, which the chunk panels share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from perceptlib.chunks import PlacesPrior, Prior
from perceptlib.chunks.models.selection import SINGLE_PARENT_PRIOR, ChunkPrior
from perceptlib.plots.style import CHOICE_COLOR, POSTERIOR_COLOR
from perceptlib.widgets import controls, layout

PriorType = TypeVar("PriorType", bound=ChunkPrior)

#: The labels of the two chunk learners in the menu.
SPATIAL_MODEL, PRESENCE_MODEL = "Chunks with places (2008)", "Chunks without places (2005)"

#: The label, lower limit, upper limit and step of the slider for each field of either prior.
_SLIDER_SETTINGS = {
    "complexity": ("Tolerance of complexity", 0.01, 0.9, 0.01),
    "jitter": ("Jitter of places (cells)", 0.2, 2, 0.05),
    "weight_mean": ("Typical link weight", 2, 30, 0.5),
    "weight_scale": ("Spread of link weights", 0.5, 8, 0.1),
    "shape_bias": ("Bias of a shape", -12, -1, 0.5),
    "latent_bias_scale": ("Spread of latent biases", 0.5, 8, 0.1),
}
_SPATIAL_FIELDS = ["complexity", "jitter"]
_PRESENCE_FIELDS = [field for field in _SLIDER_SETTINGS if field != "jitter"]


def create_prior_sliders(prior: ChunkPrior, fields: Collection[str]) -> dict[str, controls.Slider]:
    """Return a slider for each of ``fields``, with its range widened to include the value in ``prior``."""
    sliders = {}
    for field in fields:
        label, low, high, step = _SLIDER_SETTINGS[field]
        value = getattr(prior, field)
        limits = min(low, value), max(high, value)
        sliders[field] = controls.slider(label, value, *limits, step, POSTERIOR_COLOR)
    return sliders


def apply_sliders(prior: PriorType, sliders: Mapping[str, controls.Slider]) -> PriorType:
    """Return a copy of ``prior`` with each field in ``sliders`` set to the value of its slider."""
    return replace(prior, **{field: slider.value for field, slider in sliders.items()})


def create_beta_slider(value: float) -> controls.Slider:
    """Return a slider for β, the inverse temperature of the choice rule."""
    return controls.log_slider("β, how decisive it is", value, 0.01, 3, CHOICE_COLOR)


class LearnerControls:
    """A menu of learners, and the controls for the prior of the selected one.

    Parameters
    ----------
    prior : Prior or PlacesPrior
        The initial prior, whose type selects the learner.
    other_learners : sequence of str, optional
        Further entries of the menu, which have no controls.
    compact : bool, optional
        Whether to give each learner only its most influential slider.

    Attributes
    ----------
    menu, view : ipywidgets.Widget
        The menu, and the container of the other controls.
    sliders : dict
        The sliders by learner, then by field of the prior.
    prior_controls : list of ipywidgets.Widget
        Every control that changes :attr:`prior`, apart from the menu.
    """

    def __init__(self, prior: ChunkPrior, other_learners: Sequence[str] = (), compact: bool = False) -> None:
        self._spatial_prior = prior if isinstance(prior, PlacesPrior) else PlacesPrior()
        self._presence_prior = prior if isinstance(prior, Prior) else SINGLE_PARENT_PRIOR
        learner_name = SPATIAL_MODEL if prior is self._spatial_prior else PRESENCE_MODEL
        self.menu = controls.dropdown(
            "Learner", [SPATIAL_MODEL, PRESENCE_MODEL, *other_learners], learner_name
        )
        spatial_sliders = create_prior_sliders(
            self._spatial_prior, ["jitter"] if compact else _SPATIAL_FIELDS
        )
        presence_fields = ["weight_mean"] if compact else _PRESENCE_FIELDS
        presence_sliders = create_prior_sliders(self._presence_prior, presence_fields)
        self.sliders = {SPATIAL_MODEL: spatial_sliders, PRESENCE_MODEL: presence_sliders}
        is_limited = self._presence_prior.max_parents == 1
        self.single_parent_checkbox = controls.checkbox("At most one latent a shape", is_limited)
        self.single_parent_note = layout.note()
        scoring_rules = {"Shapes present and absent": "whole", "Present shapes only (rejected)": "present"}
        self.scoring_menu = controls.dropdown("A test scene is judged by", scoring_rules)
        all_sliders = [*spatial_sliders.values(), *presence_sliders.values()]
        self._initial_values = {slider: slider.value for slider in all_sliders}
        self.prior_controls = [self.single_parent_checkbox, *all_sliders]
        limit_widgets = self.single_parent_checkbox, self.single_parent_note
        presence_column = layout.column(*limit_widgets, *presence_sliders.values(), self.scoring_menu)
        self.view = layout.column(layout.column(*spatial_sliders.values()), presence_column)
        self.menu.observe(lambda _: self._update_visibility(), "value")
        self._update_visibility()

    @property
    def prior(self) -> ChunkPrior:
        """The prior that the controls specify, while a chunk learner is selected."""
        if self.menu.value == SPATIAL_MODEL:
            return apply_sliders(self._spatial_prior, self.sliders[SPATIAL_MODEL])
        prior = apply_sliders(self._presence_prior, self.sliders[PRESENCE_MODEL])
        if self.single_parent_checkbox.value:
            return replace(prior, max_parents=1)
        return replace(prior, max_parents=None) if prior.max_parents == 1 else prior

    @property
    def scoring(self) -> str:
        """The rule that scores a test scene: ``"whole"`` or ``"present"``."""
        return self.scoring_menu.value if self.menu.value == PRESENCE_MODEL else "whole"

    def reset_values(self) -> None:
        """Return the sliders to their initial values, and the scoring rule to ``"whole"``."""
        self.scoring_menu.value = "whole"
        for slider, value in self._initial_values.items():
            slider.value = value

    def _update_visibility(self) -> None:
        """Show only the controls of the selected learner."""
        for learner_name, container in zip(self.sliders, self.view.children, strict=True):
            controls.set_visible(container, learner_name == self.menu.value)
