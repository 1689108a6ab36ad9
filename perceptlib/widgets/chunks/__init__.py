"""The Chunks dashboard. Each of its panels also works alone, as in a lesson."""

from perceptlib.widgets.chunks.baselines import RivalsPanel
from perceptlib.widgets.chunks.explorer import ChunkExplorer
from perceptlib.widgets.chunks.human_comparison import PeoplePanel
from perceptlib.widgets.chunks.learning_curve import LearningCurvePanel
from perceptlib.widgets.chunks.stepper import SamplerStepper
from perceptlib.widgets.layout import Tabs

__all__ = [
    "ChunkExplorer",
    "LearningCurvePanel",
    "PeoplePanel",
    "RivalsPanel",
    "SamplerStepper",
    "build_dashboard",
]


def build_dashboard() -> Tabs:
    """Build the Chunks dashboard.

    Returns
    -------
    Tabs
        A tab for each panel. The sampler's tab can use the scenes and the prior of the first tab.
    """
    explorer = ChunkExplorer()
    builders = {
        "Design and learn": lambda: explorer,
        "Watch the sampler": lambda: SamplerStepper(
            lambda: (explorer.scenes, explorer.learner_controls.prior)
        ),
        "Occam's razor": LearningCurvePanel,
        "People and model": PeoplePanel,
        "Rival learners": RivalsPanel,
    }
    tabs = Tabs(builders)

    def refresh_stepper() -> None:
        view = tabs.views.get(tabs.selector.value)
        if isinstance(view, SamplerStepper):
            view.restart_if_outdated()

    tabs.on_change([tabs.selector], refresh_stepper)
    return tabs
