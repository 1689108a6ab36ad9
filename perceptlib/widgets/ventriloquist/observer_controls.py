"""A menu of observers, with a slider for each parameter that affects the selected one."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING
from functools import cache
from typing import Any

import numpy as np

from perceptlib import cues
from perceptlib.cues.fitting.ranges import compute_range
from perceptlib.cues.model.parameters import Parameter
from perceptlib.plots.style import append_unit
from perceptlib.widgets import controls
from perceptlib.widgets.layout import column, heading, note, row
from perceptlib.widgets.panel import Banner, Panel
from perceptlib.widgets.slider import Slider
from perceptlib.widgets.ventriloquist import options
from perceptlib.widgets.ventriloquist.options import EXTRA_PARAMETERS, MAIN_PARAMETERS, OBSERVERS, TaskOption

#: The weight of the diagonal of the grid prior's table. Only the dashboard has this parameter.
_RIDGE = Parameter("ridge", "ratio", MISSING)


class ObserverControls:
    """The controls that specify one observer.

    Parameters
    ----------
    panel : Panel
        The panel that runs the callbacks and the fit, and displays their errors.
    task_option : TaskOption
        The task, which determines the sliders' ranges and initial values.
    on_change : callable
        Called with no arguments after the observer changes.
    label : str, optional
        The label of the menu, unique within ``panel``.
    observer_name : str, optional
        The key in ``OBSERVERS`` that is selected initially.

    Attributes
    ----------
    view : ipywidgets.Widget
        The container of the controls.
    menu : ipywidgets.Dropdown
        The menu, whose value is an ``ObserverOption``.
    """

    def __init__(
        self,
        panel: Panel,
        task_option: TaskOption,
        on_change: Callable[[], None],
        label: str = "Observer",
        observer_name: str = "Causal inference",
    ) -> None:
        self.panel, self.on_change, self._fit_job = panel, on_change, f"fit {label}"
        self.menu = controls.dropdown(label, OBSERVERS, OBSERVERS[observer_name])
        self._flat_checkbox = controls.checkbox("Flat prior")
        self._extra_checkbox = controls.checkbox("More parameters")
        self._criterion_checkbox = controls.checkbox("A fixed criterion for one source")
        self._noise_menu = controls.dropdown("Form of the noise", task_option.noises)
        self._prior_menu = controls.dropdown("Form of the prior", list(cues.PRIORS))
        self._fit_button, reset_button = controls.button("Fit to people"), controls.button("Reset")
        self._note, self._banner = note(), Banner()
        self._main_column, self._extra_column = column(), column()
        action_row = row(self._flat_checkbox, row(self._fit_button, reset_button), self._extra_checkbox)
        sections = (self._note, self._main_column, action_row, self._banner, self._extra_column)
        self.view = column(self.menu, *sections)
        self._create_heading = cache(heading)
        self._slider_cache: dict[tuple[str, float, float], Slider] = {}  # by name, span and initial value
        self.set_task(task_option)
        checkboxes = self._flat_checkbox, self._extra_checkbox, self._criterion_checkbox
        panel.on_change([self.menu, self._noise_menu, self._prior_menu, *checkboxes], self._handle_selection)
        panel.on_click(self._fit_button, self._start_fit)
        panel.on_click(reset_button, self.reset_values)

    @property
    def observer(self) -> cues.Observer:
        """The observer that the controls specify."""
        free_values = {name: slider.value for name, slider in self._get_free_sliders().items()}
        return self._observer_class(**self._get_fixed_values() | free_values)

    @property
    def observer_name(self) -> str:
        """A short name for the observer, with its components, for captions and file names."""
        name = self.menu.label
        if self._observer_class.base is cues.FixedCriterion:
            name = name.replace("Causal inference", "Fixed criterion")
        components = [f"{component} {role}" for role, component in self._observer_class.components.items()]
        return ", ".join([name, *components]) + (", flat prior" if self._has_flat_prior() else "")

    def set_task(self, task_option: TaskOption) -> None:
        """Show the sliders and the forms of noise that suit another task."""
        self._cancel_fit()
        self.task_option = task_option
        controls.set_visible(self._fit_button, task_option.human_data is not None)
        with self.panel.suppress_callbacks():
            controls.set_options(self._noise_menu, task_option.noises)
        self._update_sliders()

    def reset_values(self) -> None:
        """Reset everything but the choice of observer, including hidden sliders."""
        self._cancel_fit()
        with self.panel.batch_changes():
            self._flat_checkbox.value = self._criterion_checkbox.value = False
            self._noise_menu.index = self._prior_menu.index = 0
            for (_, _, initial_value), slider in self._slider_cache.items():
                slider.value = initial_value

    def set_values(self, values: Mapping[str, float]) -> None:
        """Move the sliders to ``values``, rounded to three significant figures."""
        parameters = cues.CausalInference.parameters() | self._observer_class.parameters()
        with self.panel.batch_changes():
            for name, value in values.items():
                self._get_slider(parameters[name]).value = float(f"{value:.3g}")

    def _get_free_sliders(self) -> dict[str, Slider]:
        """Return the sliders of the parameters that a fit estimates."""
        sliders = self._visible_sliders
        return {name: sliders[name] for name in MAIN_PARAMETERS if name in sliders and name != "ridge"}

    def _get_fixed_values(self) -> dict[str, Any]:
        """Return the observer's other fields. A parameter whose slider is hidden has its initial value."""
        sliders = self._visible_sliders
        fixed_values: dict[str, Any] = {
            name: sliders[name].value if name in sliders else self._get_initial_value(parameter)
            for name, parameter in self._observer_class.parameters().items()
            if name not in MAIN_PARAMETERS
        }
        if self.menu.value.strategy:
            fixed_values["strategy"] = self.menu.value.strategy
        if self._has_flat_prior():
            fixed_values["sigma_p"] = None
        if "ridge" in sliders:
            positions = fixed_values["positions"] = self.task_option.task.positions
            fixed_values["table"] = 1 + (sliders["ridge"].value - 1) * np.eye(len(positions))
        return fixed_values

    def _has_flat_prior(self) -> bool:
        """Return whether a flat prior is both possible and selected."""
        return self.menu.value.allows_flat_prior and self._flat_checkbox.value

    def _start_fit(self) -> None:
        """Fit the free parameters to the human data in the background, within the sliders' ranges."""
        task, data = self.task_option.task, self.task_option.human_data
        assert data is not None  # otherwise the button is hidden
        bounds = {name: (slider.min, slider.max) for name, slider in self._get_free_sliders().items()}
        observer_class, fixed_values = self._observer_class, self._get_fixed_values()

        def fit_observer() -> cues.Fit:
            try:
                return cues.fit(observer_class, task, data, fixed=fixed_values, bounds=bounds)
            except Exception:
                self._banner.clear()
                raise

        def apply_fit(fit: cues.Fit) -> None:
            self.panel.cancel_jobs(self._fit_job)  # otherwise moving the sliders would report a cancellation
            self._banner.clear()
            self.set_values({name: fit.parameters[name] for name in bounds})

        self._banner.show_message("Searching for the values that give the highest R²…")
        self.panel.run_once(fit_observer, apply_fit, self._fit_job)

    def _cancel_fit(self) -> None:
        """Cancel any running fit, whose result would overwrite the user's change."""
        if self.panel.is_running(self._fit_job):
            self.panel.cancel_jobs(self._fit_job)
            warning_text = "The fit was stopped: you changed this observer. Press again to fit."
            self._banner.show_message(warning_text, "warning")

    def _handle_change(self) -> None:
        """Respond to any change of the observer."""
        self._cancel_fit()
        self.on_change()

    def _handle_selection(self) -> None:
        """Respond to a menu or a checkbox, which may change the set of parameters."""
        self._update_sliders()
        self._handle_change()

    def _update_sliders(self) -> None:
        """Compose the observer's class from the menus, and show the controls that apply to it."""
        option, has_extras, is_flat = self.menu.value, self._extra_checkbox.value, self._has_flat_prior()
        selectors = {}  # by heading
        if option.observer_class is cues.CausalInference:
            selectors["Decision"] = [self._criterion_checkbox]
        has_criterion = has_extras and "Decision" in selectors and self._criterion_checkbox.value
        self._observer_class = cues.FixedCriterion if has_criterion else option.observer_class
        if has_extras and option.is_composable:
            prior = "gaussian" if is_flat else self._prior_menu.value
            self._observer_class = self._observer_class.using(self._noise_menu.value, prior)
            selectors["Noise away from the middle"] = [self._noise_menu]
            selectors["Prior"] = [] if is_flat else [self._prior_menu]

        sliders = self._visible_sliders = self._select_sliders()
        self._main_column.children = [sliders[name] for name in MAIN_PARAMETERS if name in sliders]
        extra_widgets = []
        for title, names in EXTRA_PARAMETERS.items() if has_extras else []:
            widgets = [*selectors.get(title, ()), *(sliders[name] for name in names if name in sliders)]
            if widgets:
                extra_widgets += [self._create_heading(title), *widgets]
        self._extra_column.children = extra_widgets
        self._note.value = options.CRITERION_DESCRIPTION if has_criterion else option.description
        controls.set_visible(self._flat_checkbox, option.allows_flat_prior)

    def _select_sliders(self) -> dict[str, Slider]:
        """Return the sliders to show, omitting those that have no effect with this prior and task."""
        task, parameters = self.task_option.task, {"ridge": _RIDGE} | self._observer_class.parameters()
        has_effect = {
            "ridge": self._observer_class is cues.GridPrior,
            "sigma_motor": task.metric,
            **dict.fromkeys(["sigma_p", "mu_p"], not self._has_flat_prior()),
            **dict.fromkeys(["report_gain_a", "report_offset_a"], task.continuous),
        }
        names = [name for name in parameters if name in MAIN_PARAMETERS or self._extra_checkbox.value]
        return {name: self._get_slider(parameters[name]) for name in names if has_effect.get(name, True)}

    def _get_initial_value(self, parameter: Parameter) -> float:
        """Return the task's value for ``parameter``, or else its default, or else a typical value."""
        value = self.task_option.initial_values.get(parameter.name, parameter.default)
        if value is not MISSING:
            return value
        typical_value = compute_range(parameter, self.task_option.center, self.task_option.span).typical_value
        return float(f"{typical_value:.2g}")

    def _get_slider(self, parameter: Parameter) -> Slider:
        """Return the cached slider for ``parameter``, which keeps its value across observers and tasks."""
        initial_value = self._get_initial_value(parameter)
        key = parameter.name, self.task_option.span, initial_value
        if key not in self._slider_cache:
            self._slider_cache[key] = _create_slider(parameter, self.task_option, initial_value)
            self.panel.on_change([self._slider_cache[key]], self._handle_change)
        return self._slider_cache[key]


def _create_slider(parameter: Parameter, task_option: TaskOption, value: float) -> Slider:
    """Create a slider for ``parameter``, with the label, unit and range that suit the task."""
    template, color = options.SLIDER_STYLES[parameter.name]
    label = template.format(*task_option.task.names).capitalize()
    if parameter is _RIDGE:
        return controls.log_slider(label, value, 1, 100, color)
    unit = task_option.task.unit if parameter.kind in ("scale", "location") else ""
    label = append_unit(f"{label}, {parameter.name}", unit)
    value_range = compute_range(parameter, task_option.center, task_option.span)
    low, high = (float(f"{limit:.3g}") for limit in value_range.slider_limits)
    if value_range.is_logarithmic:
        return controls.log_slider(label, value, low, high, color)
    return controls.slider(label, value, low, high, 0.01 if high - low <= 2 else 0.1, color)
