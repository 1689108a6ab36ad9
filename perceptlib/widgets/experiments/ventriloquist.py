"""The conditions of the ventriloquist experiment, after Beierholm et al. (2007)."""

import math

from perceptlib import cues
from perceptlib.published import POSITIONS
from perceptlib.widgets.experiments.experiment import Experiment, build_task_esm

TASK = cues.Buttons(POSITIONS)
#: The number of repetitions of each of the 35 conditions, by version.
REPEAT_COUNTS = {"classroom": 4, "full": 15}
MIN_TRIAL_COUNT = 70
SECONDS_PER_TRIAL, SETUP_MINUTES = 3, 3  # estimates, used only in the labels


class VentriloquistExperiment(Experiment):
    """The ventriloquist experiment, in a classroom version and a full version."""

    _esm = build_task_esm("sound.js", "ventriloquist.js")

    def __init__(self) -> None:
        conditions = [[None if math.isnan(s) else s for s in stimuli] for stimuli in TASK.stimuli.tolist()]
        versions = {}
        for name, repeat_count in REPEAT_COUNTS.items():
            trial_count = repeat_count * len(conditions)
            duration_minutes = 5 * round((SETUP_MINUTES + trial_count * SECONDS_PER_TRIAL / 60) / 5)
            label = f"{name.capitalize()} version: {trial_count} trials, about {duration_minutes} minutes"
            versions[name] = {"label": label, "repeat_count": repeat_count}
        resources = {"positions": POSITIONS, "conditions": conditions}
        super().__init__(versions=versions, resources=resources, min_trial_count=MIN_TRIAL_COUNT)
