"""Simulated trials in the codings that labs use, each with the table that it should be read as."""

import numpy as np

from perceptlib import cues
from perceptlib.io.sources import Upload

CORE_COLUMNS = ["s_v", "s_a", "r_v", "r_a"]
OBSERVER = cues.CausalInference(p_common=0.5, sigma_v=2, sigma_a=5, sigma_p=30)
POSITIONS = [-20, -10, 0, 10, 20]


def simulate_trials(task, observer=OBSERVER):
    """Simulate 20 repeats of each condition."""
    return cues.simulate(observer, task, repeats=20, rng=0)[CORE_COLUMNS]


POINTING, BUTTONS = simulate_trials(cues.Pointer(POSITIONS)), simulate_trials(cues.Buttons(POSITIONS))
BUTTONS_WITHOUT_ZERO = simulate_trials(cues.Buttons([-15, -5, 5, 15]))
NUMBERED_TRIALS = simulate_trials(
    cues.Buttons(range(1, 6)), cues.CausalInference(p_common=0.25, sigma_v=0.4, sigma_a=1, sigma_p=2, mu_p=3)
)


def map_reports(trials, transform):
    """Apply ``transform`` to both report columns."""
    return trials.assign(r_v=transform(trials["r_v"]), r_a=transform(trials["r_a"]))


def replace_every_20th_report(trials, code):
    """Replace every 20th auditory report by ``code``."""
    return trials.assign(r_a=trials["r_a"].mask((trials.index % 20 == 7) & trials["s_a"].notna(), code))


def read_as_csv(frame, **options):
    """Save ``frame`` as CSV and read it as trials."""
    return cues.read_trials(Upload("lab.csv", frame.to_csv(index=False).encode()), **options)


def assert_same_trials(trials, expected):
    """Assert that the stimuli and the reports agree."""
    np.testing.assert_allclose(trials[CORE_COLUMNS], expected[CORE_COLUMNS], atol=1e-8)


SIDES = map_reports(simulate_trials(cues.Pointer([-8, -4, -2, -1, 1, 2, 4, 8])), np.sign)
AUDITORY_FIRST_COLUMNS = {"r_a": "resp1", "r_v": "resp2"}
UNAMBIGUOUS_CODINGS = {
    "0 for absent": (BUTTONS_WITHOUT_ZERO.fillna(0), BUTTONS_WITHOUT_ZERO),
    "0 for absent stimuli only": (BUTTONS_WITHOUT_ZERO.fillna({"s_v": 0, "s_a": 0}), BUTTONS_WITHOUT_ZERO),
    "0 for absent, one report": (
        BUTTONS_WITHOUT_ZERO.fillna(0).drop(columns="r_v"),
        BUTTONS_WITHOUT_ZERO.assign(r_v=np.nan),
    ),
    "sound reported first": (POINTING.rename(columns=AUDITORY_FIRST_COLUMNS), POINTING),
    "light reported first": (BUTTONS.rename(columns={"r_v": "resp1", "r_a": "resp2"}), BUTTONS),
    "keypad": (
        map_reports(BUTTONS, lambda r: r.map({s: f"num_{k}" for k, s in enumerate(POSITIONS, 1)})),
        BUTTONS,
    ),
    "left and right": (map_reports(SIDES, lambda r: r.map({-1: "Left", 1: "right"})), SIDES),
    "sides as 0 and 1": (map_reports(SIDES, lambda r: (r + 1) / 2), SIDES),
    "sides as 1 and 2": (map_reports(SIDES, lambda r: (r + 3) / 2), SIDES),
    "sides as -1 and 1": (SIDES, SIDES),
    "numbered stimuli": (NUMBERED_TRIALS, NUMBERED_TRIALS),
}


MISSED_SIDES = replace_every_20th_report(SIDES, np.nan)
NARROW_BUTTONS = simulate_trials(cues.Buttons([-10, -5, 5, 10]))
# Each entry is the coded table, the options that resolve it, and the expected table.
AMBIGUOUS_CODINGS = {
    "divided by 30": (map_reports(POINTING, lambda r: r / 30), {"scale": 30}, POINTING),
    "radians": (map_reports(POINTING, np.radians), {"scale": 180 / np.pi}, POINTING),
    "times 10": (map_reports(POINTING, lambda r: r * 10), {"scale": 0.1}, POINTING),
    "times 2.54": (map_reports(POINTING, lambda r: r * 2.54), {"scale": 1 / 2.54}, POINTING),
    "buttons divided by 10": (map_reports(BUTTONS, lambda r: r / 10), {"scale": 10}, BUTTONS),
    "slider": (map_reports(POINTING, lambda r: 50 + r * 10 / 9), {"scale": {0: -45, 100: 45}}, POINTING),
    "wide slider": (map_reports(POINTING, lambda r: 50 + r * 5 / 9), {"scale": {0: -90, 100: 90}}, POINTING),
    "mirrored": (map_reports(POINTING, lambda r: -r), {"scale": -1}, POINTING),
    "missed as 0": (
        replace_every_20th_report(NARROW_BUTTONS, 0),
        {"missed": 0},
        replace_every_20th_report(NARROW_BUTTONS, np.nan),
    ),
    "missed pointing": (
        replace_every_20th_report(POINTING, 0),
        {"missed": 0},
        replace_every_20th_report(POINTING, np.nan),
    ),
    "missed side": (
        replace_every_20th_report(map_reports(SIDES, lambda r: (r + 3) / 2), 0),
        {"missed": 0},
        MISSED_SIDES,
    ),
    "one stray 6": (
        NUMBERED_TRIALS.assign(r_a=[6, *NUMBERED_TRIALS["r_a"][1:]]),
        {"missed": 6},
        NUMBERED_TRIALS.assign(r_a=[np.nan, *NUMBERED_TRIALS["r_a"][1:]]),
    ),
    "0 for absent, sound alone unasked": (
        BUTTONS_WITHOUT_ZERO.dropna(subset="s_a").fillna(0).drop(columns="r_v"),
        {"absent": 0},
        BUTTONS_WITHOUT_ZERO.dropna(subset="s_a").assign(r_v=np.nan),
    ),
}
