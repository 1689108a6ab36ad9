"""The widget that runs an experiment's trials in the browser."""

import anywidget
import traitlets

from perceptlib.widgets import work
from perceptlib.widgets.assets import read_assets


def build_task_esm(*file_names: str) -> str:
    """Return the shared scripts and a task's ``file_names`` as the single module that anywidget takes."""
    paths = [f"experiments/{name}" for name in ("sessions.js", "stage.js", "runner.js", *file_names)]
    return f"{work.SCRIPT}\n{read_assets(*paths)}"


class Experiment(anywidget.AnyWidget):
    """A widget that presents, times and stores trials without the kernel.

    A subclass sets ``_esm`` with :func:`build_task_esm`. When a session ends, the browser sends
    ``{"csv": text}``; it sends empty text to hide the results.

    Attributes
    ----------
    versions : dict
        For each version of the experiment, such as ``"classroom"``: its ``label`` and the task's settings.
    resources : dict
        The data that all versions share.
    min_trial_count : int
        The number of trials after which a participant may stop early and see results.
    """

    _css = work.STYLE + read_assets("experiments/experiment.css")
    versions = traitlets.Dict().tag(sync=True)
    resources = traitlets.Dict().tag(sync=True)
    min_trial_count = traitlets.Int().tag(sync=True)
