"""Each task is inferred from its saved trials, and a fit to them recovers the observer."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from perceptlib import cues
from perceptlib.cues.tasks import TASKS
from perceptlib.cues.tasks.judgement import Judgement
from perceptlib.errors import InputError
from tests.io.trials.codings import OBSERVER, POSITIONS, map_reports, read_as_csv

SIDE_POSITIONS = [-8, -4, -2, -1, 1, 2, 4, 8]


@pytest.mark.parametrize(
    "task",
    [
        cues.Buttons(POSITIONS, report="auditory"),
        cues.Buttons([-1, 1]),
        cues.Buttons(range(-55, 60, 5)),
        cues.Pointer(POSITIONS, levels_v=["blurred", "sharp"]),
        cues.LeftRight(SIDE_POSITIONS),
        cues.LeftRight([-10, 10]),
        cues.LeftRight(range(20, 41, 5), reference=30),
        cues.Unity(POSITIONS),
        cues.TwoInterval(POSITIONS, standards=[(0, 0), (-2, 2), (0, None), (None, 0)]),
        cues.Several(cues.Pointer(POSITIONS), cues.Unity(POSITIONS)),
        cues.Several(
            cues.LeftRight(SIDE_POSITIONS, report="auditory"),
            cues.Pointer(SIDE_POSITIONS, report="visual"),
            cues.Unity(SIDE_POSITIONS),
        ),
    ],
    ids=lambda task: task.description,
)
def test_task_is_inferred_from_its_saved_trials(task):
    trials = cues.simulate(OBSERVER, task, 8, rng=0)
    parsed_trials = read_as_csv(trials)
    inferred_task = cues.infer_task(parsed_trials)
    assert [(type(subtask), subtask.response_columns) for subtask in inferred_task.parts] == [
        (type(subtask), subtask.response_columns) for subtask in task.parts
    ]
    expected = cues.Likelihood(task, trials)(OBSERVER)  # with no lapses, a pointer's limits do not matter
    assert cues.Likelihood(inferred_task, parsed_trials)(OBSERVER) == pytest.approx(expected, rel=1e-4)


def test_left_right_fit_recovers_the_noise():
    observer = cues.Segregation(sigma_v=3, sigma_a=3, sigma_p=None)
    trials = read_as_csv(
        map_reports(cues.simulate(observer, cues.LeftRight(SIDE_POSITIONS), 20, rng=0), lambda r: (r + 3) / 2)
    )
    fit = cues.fit(cues.Segregation, cues.infer_task(trials), trials, fixed={"sigma_p": None})
    assert [fit.parameters["sigma_v"], fit.parameters["sigma_a"]] == pytest.approx([3, 3], abs=0.4)


@pytest.mark.parametrize("decimals", [0, 1])
def test_rounded_pointing_at_continuous_stimuli_is_inferred_as_pointing(decimals):
    stimuli = np.random.default_rng(0).uniform(-20, 20, (1500, 2))
    trials = cues.simulate(OBSERVER, cues.Pointer(conditions=stimuli), 1, rng=0).round(decimals)
    assert cues.infer_task(read_as_csv(trials)).description == "pointing"


def test_two_interval_columns_are_matched_by_name():
    trials = cues.simulate(OBSERVER, cues.TwoInterval(POSITIONS), 10, rng=0)
    column_names = {
        "s_v": "visual_test",
        "s_a": "haptic_test",
        "standard_v": "visual_standard",
        "standard_a": "standard_haptic",
    }
    frame = trials.rename(columns=column_names | {"above": "response"})
    columns = [*column_names, "above"]
    pd.testing.assert_frame_equal(read_as_csv(frame)[columns], trials[columns], check_dtype=False)
    with pytest.raises(InputError, match="'response'"):
        read_as_csv(frame.assign(response=1 - frame["response"]))


def test_kind_selects_one_task_and_options_reach_the_tasks_that_accept_them():
    trials = cues.simulate(OBSERVER, cues.Several(cues.Pointer(POSITIONS), cues.Unity(POSITIONS)), 3, rng=0)
    assert cues.infer_task(trials, cues.Unity).response_columns == ("unity",)
    pointer, unity = cues.infer_task(trials, limits=(-45, 45), unit="cm").parts
    assert (pointer.limits, unity.unit) == ((-45, 45), "cm")
    with pytest.raises(InputError, match="'limit'"):
        cues.infer_task(trials, limit=45)


def test_registered_custom_task_is_read_and_inferred():
    @dataclass(frozen=True, repr=False)
    class SoundToTheRight(Judgement):
        column: ClassVar = "sound_right"
        needs_both_cues: ClassVar = True

        def compute_evidence(self, observer, x_v, x_a):
            return x_a - x_v

    TASKS.append(SoundToTheRight)
    try:
        trials = read_as_csv(cues.simulate(OBSERVER, SoundToTheRight(POSITIONS), 3, rng=0))
        np.testing.assert_array_equal(cues.infer_task(trials).stimuli, SoundToTheRight(POSITIONS).stimuli)
    finally:
        TASKS.remove(SoundToTheRight)
