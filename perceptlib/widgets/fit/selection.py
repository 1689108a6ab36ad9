"""The controls that select what to fit: models by name, or every combination of some components."""

from dataclasses import dataclass
from typing import Any

import ipywidgets

from perceptlib import cues
from perceptlib.widgets import controls, layout
from perceptlib.widgets.fit.labels import FACTORIAL_MODE, FIT_OPTION_LABELS, NAMED_MODE, describe_model
from perceptlib.widgets.fit.reading import Dataset
from perceptlib.widgets.python_code import format_block, format_call

#: The heading and the levels of each keyword argument of ``factorial_models``.
FACTORS = {
    "observers": ("One source or two, by", ["CausalInference", "FixedCriterion"]),
    "noises": ("Noise", cues.NOISES),
    "priors": ("Prior", cues.PRIORS),
    "strategies": ("Strategy", cues.STRATEGIES),
}
#: The value that each option of ``fit_many`` takes when its checkbox is checked.
FIT_OPTION_VALUES = {"paper": True, "pool": True, "joint": False, "free": ["attention_v", "attention_a"]}


@dataclass(frozen=True)
class ModelSelection:
    """The selected ``models``, the Python ``code`` that builds them, and the ``options`` of ``fit_many``."""

    models: list[cues.Model]
    code: str
    options: dict[str, Any]
    is_factorial: bool


class ModelSelector:
    """The controls of the sidebar's second step.

    Attributes
    ----------
    controls : dict
        Every control. The browser stores their values under these keys, so the keys must not change.
    widgets : list
        The widgets to display, from top to bottom.
    """

    def __init__(self) -> None:
        self.controls = {
            "way": controls.dropdown("Choose", [NAMED_MODE, FACTORIAL_MODE]),
            "vary": controls.dropdown("Differs between conditions", ["p_common", "sigma_v", "sigma_a"]),
            "more": controls.checkbox("More choices"),
            **{option: controls.checkbox(label) for option, label in FIT_OPTION_LABELS.items()},
        }
        for name, model in cues.MODELS.items():
            self.controls[name] = controls.checkbox(name, model in cues.PAPER_MODELS)
            self.controls[name].tooltip = describe_model(model)
        self._named_column = layout.column(*(self.controls[name] for name in cues.MODELS))
        self._factor_column = layout.column()
        for factor, (heading, levels) in FACTORS.items():
            inputs = {f"{factor} {name}": controls.checkbox(name, i == 0) for i, name in enumerate(levels)}
            self.controls |= inputs
            level_row = ipywidgets.Box(list(inputs.values()), _dom_classes=["pl-levels"])
            self._factor_column.children += (layout.note(f"<b>{heading}</b>"), level_row)
        mode_menu, *option_controls = (self.controls[key] for key in ("way", "paper", "vary", "more"))
        advanced_column = layout.column(*(self.controls[option] for option in ("free", "joint", "pool")))
        controls.link_visibility(self.controls["more"], advanced_column)
        self.controls["paper"].add_class("pl-separated")
        self.widgets = [mode_menu, self._named_column, self._factor_column, *option_controls, advanced_column]

    def update_visibility(self, dataset: Dataset | None) -> None:
        """Show only the controls that apply to the selected mode and to ``dataset``."""
        controls.set_visible(self._named_column, self.controls["way"].value == NAMED_MODE)
        controls.set_visible(self._factor_column, self.controls["way"].value == FACTORIAL_MODE)
        controls.set_visible(self.controls["vary"], bool(dataset and "keep" in dataset.read_options))
        if dataset:
            applicable_names = [model.name for model in cues.models_for(dataset.task)]
            for checkbox in self._named_column.children:
                controls.set_visible(checkbox, checkbox.description in applicable_names)

    def build_selection(self, dataset: Dataset) -> ModelSelection:
        """Return the models and options that the controls select for ``dataset``."""
        is_factorial = self.controls["way"].value == FACTORIAL_MODE
        if is_factorial:
            models, code = self._build_factorial_models()
        else:
            models = [model for model in cues.models_for(dataset.task) if self.controls[model.name].value]
            code = format_block("[", (f"cues.MODELS[{model.name!r}]" for model in models), "]")
        options = {name: FIT_OPTION_VALUES[name] for name in FIT_OPTION_LABELS if self.controls[name].value}
        parameter, condition = self.controls["vary"].value, dataset.read_options.get("keep")
        if condition and any(parameter in model.observer.parameters() for model in models):
            columns = (parameter.replace("sigma", "level"), condition)  # a sigma also varies by reliability
            options["vary"] = {parameter: [name for name in columns if name in dataset.trials]}
        return ModelSelection(models, code, options, is_factorial)

    def _build_factorial_models(self) -> tuple[list[cues.Model], str]:
        """Return every combination of the checked levels, and the code that builds them."""
        levels: dict[str, Any] = {
            factor: [name for name in names if self.controls[f"{factor} {name}"].value]
            for factor, (_, names) in FACTORS.items()
        }
        if not all(levels.values()):
            return [], ""
        levels["observers"] = [getattr(cues, name) for name in levels["observers"]]
        return cues.factorial_models(**levels), format_call("cues.factorial_models", multiline=True, **levels)
