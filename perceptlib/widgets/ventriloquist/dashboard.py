"""The Ventriloquist dashboard: controls on the left, and the selected view on the right."""

from collections import defaultdict
from functools import partial

from perceptlib import cues
from perceptlib.widgets import controls
from perceptlib.widgets.layout import Tabs, column, row, sidebar
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.python_code import CodeViewer, build_export_script
from perceptlib.widgets.ventriloquist.observer_controls import ObserverControls
from perceptlib.widgets.ventriloquist.options import PRESETS, TASKS
from perceptlib.widgets.ventriloquist.views import VIEWS


class Ventriloquist(Panel):
    """The dashboard of the cue-combination model, which shows any observer's predictions for any task."""

    def __init__(self) -> None:
        super().__init__()
        self._task_menu = controls.dropdown("Task", TASKS)
        self._controls = ObserverControls(self, self._task_menu.value, self._update_view)
        self._preset_menu = controls.dropdown("Preset", ["Choose…", *PRESETS])
        self._code_viewer = CodeViewer(self, self.build_code, "ventriloquist.py")
        self._tabs = Tabs({title: partial(view, self._controls) for title, view in VIEWS.items()})
        self._views_by_task = defaultdict(dict, {self._task_menu.label: self._tabs.views})

        self.on_change([self._task_menu], self._change_task)
        self.on_change([self._tabs.selector], self._update_view)
        self.on_change([self._preset_menu], self._apply_preset)
        settings_view = sidebar(
            self._task_menu, self._controls.view, self._preset_menu, self._code_viewer.checkbox
        )
        self.arrange(row(settings_view.add_class("pl-scrolling"), column(self._code_viewer.view, self._tabs)))
        self.call_guarded(self._update_view)

    @property
    def observer(self) -> cues.Observer:
        """The observer that the controls specify."""
        return self._controls.observer

    @property
    def task(self) -> cues.Task:
        """The selected task."""
        return self._task_menu.value.task

    def build_code(self) -> str:
        """Return a Python script that prints and saves every CSV file of the selected tab."""
        statements, tables = self._tabs.current_view.build_code()
        return build_export_script(
            ["import numpy as np", "from perceptlib import cues, published"],
            [f"observer = cues.{self.observer!r}", f"task = cues.{self.task!r}", *statements],
            tables={figure.file_stem: columns for figure, columns in tables.items()},
        )

    def _update_view(self) -> None:
        """Update the selected tab and the displayed script."""
        self._tabs.current_view.update_figures()
        self._code_viewer.update_code()

    def _change_task(self) -> None:
        """Switch to the views of the selected task, which are built once and cached."""
        self._controls.set_task(self._task_menu.value)
        self._tabs.views = self._views_by_task[self._task_menu.label]
        self._tabs.show_selected_view()
        self._update_view()

    def _apply_preset(self) -> None:
        """Reset the observer, apply the selected preset, and return the menu to its placeholder."""
        if self._preset_menu.value not in PRESETS:
            return
        initial_values = self._task_menu.value.initial_values
        overrides = dict(PRESETS[self._preset_menu.value])
        for name in overrides.keys() & {"sigma_v", "sigma_a"}:
            overrides[name] *= initial_values[name]
        with self.batch_changes():
            if (
                "p_common" in overrides
                and self._controls.menu.value.observer_class is not cues.CausalInference
            ):
                self._controls.menu.index = 0
            self._controls.reset_values()
            self._controls.set_values(overrides)
            self._preset_menu.index = 0
