"""Scripted participants, whose only input is what the page displays and plays."""

import math
from collections import Counter
from itertools import permutations

import numpy as np

# Records every display with its time, and every sound with its level and onset in each channel.
RECORDER_SCRIPT = """
window.recordedEvents = [];
new MutationObserver((mutations) => {
  for (const { target } of mutations) {
    if (!target.closest?.(".pl-stage")) continue;
    const dots = [...target.querySelectorAll("circle")].map((dot) => dot.cx.baseVal.value);
    const shapes = [...target.querySelectorAll("polygon")].map((shape) => {
      const { e: x, f: y } = shape.transform.baseVal[0].matrix;
      return [shape.getAttribute("points"), x, y];
    });
    if (dots.length) recordedEvents.push({ dots, time: performance.now() });
    if (target.querySelector(".pl-grid")) recordedEvents.push({ shapes, time: performance.now() });
  }
}).observe(document, { childList: true, subtree: true });
window.AudioContext = class extends AudioContext {
  constructor() {
    super();
    window.recordedAudioContext = this;
  }
};
const originalStart = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const channels = [0, 1].map((index) => this.buffer.getChannelData(index));
  const levels = channels.map((samples) => Math.hypot(...samples));
  const onsets = channels.map((samples) => samples.findIndex(Boolean));
  const { currentTime, baseLatency, outputLatency } = this.context;
  const time = performance.now() + 1000 * (when - currentTime + baseLatency + outputLatency);
  recordedEvents.push({ levels, onsets, time });
  originalStart.call(this, when);
};
"""
SEED_SCRIPT = "() => { let seed = 1; Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647; }"


class Participant:
    """A participant on a page with a fake clock, which only ``advance_clock`` moves during trials."""

    def __init__(self, browser_client, notebook):
        if not hasattr(browser_client, "has_recorder"):
            browser_client.has_recorder = True
            browser_client.context.add_init_script(RECORDER_SCRIPT)
            browser_client.context.clock.install()
        self.page = browser_client.open_notebook(notebook, ready=".pl-experiment")

    def find_button(self, name):
        return self.page.get_by_role("button", name=name).locator("visible=true").last

    def start_session(self, name):
        self.page.get_by_label("Your name").fill(name)
        self.open_stage("Start")

    def open_stage(self, label):
        self.page.evaluate(SEED_SCRIPT)
        self.find_button(label).click()
        self.page.clock.pause_at(self.page.evaluate("Date.now()") / 1000 + 5)

    def reload_page(self):
        self.page.clock.resume()
        self.page.reload()
        self.page.locator(".pl-experiment").wait_for()

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(str(key))

    def advance_clock(self, milliseconds):
        self.page.clock.run_for(milliseconds)
        return self.page.evaluate("recordedEvents.splice(0)")


class ShapeLearner(Participant):
    """Counts each spatial relation between two shapes, and chooses the display with the higher count."""

    def __init__(self, browser_client):
        super().__init__(browser_client, "try_shapes")
        self.relation_counts, self.scenes = Counter(), []

    def watch_scenes(self, scene_count):
        self.press_keys("Enter")
        displays = self.advance_clock(3000 * scene_count)
        for display in displays:
            self.relation_counts.update(_list_relations(display["shapes"]))
        self.scenes += [display["shapes"] for display in displays if display["shapes"]]
        return displays

    def answer_trial(self, correctly=True, use_mouse=False):
        displays = [display["shapes"] for display in self.advance_clock(6000) if display["shapes"]]
        first_count, second_count = (self.relation_counts[_list_relations(shapes)[0]] for shapes in displays)
        key = 1 if (first_count > second_count) == correctly else 2
        self.find_button(f"{key}: ").click() if use_mouse else self.press_keys(key)


def _list_relations(shapes):
    return [
        (shape_1, shape_2, x_2 - x_1, y_2 - y_1)
        for (shape_1, x_1, y_1), (shape_2, x_2, y_2) in permutations(shapes, 2)
    ]


class Localizer(Participant):
    """A model-averaging observer, independent of the library. Its visual noise is the dots' scatter."""

    P_COMMON, SIGMA_V, SIGMA_A, SIGMA_P = 0.5, 5 / math.sqrt(8), 6.0, 12.0

    def __init__(self, browser_client):
        super().__init__(browser_client, "try_ventriloquist")
        self.rng, self.flash_lags_ms = np.random.default_rng(0), []

    def run_headphone_check(self, is_swapped=False):
        self.press_keys("Enter")
        self.page.get_by_text("Which ear?").wait_for()  # the audio context resumes in real time
        for _ in range(6):
            left_level, right_level = self.advance_clock(1500)[-1]["levels"]
            assert min(left_level, right_level) == 0
            self.press_keys("ArrowLeft" if (left_level > right_level) != is_swapped else "ArrowRight")

    def learn_positions(self):
        """Calibrate the interaural level difference against the demonstrated positions."""
        self.press_keys("Enter")
        sounds = self.advance_clock(12_000)[:5]
        self.degrees_per_decibel = 10 / _compute_level_difference(sounds[-1])
        self.press_keys("Enter")
        return sounds

    def run_practice(self):
        self.run_headphone_check()
        self.learn_positions()
        self.press_keys("Enter")
        for _ in range(4):
            self.answer_trial()
        self.press_keys("Enter")

    def answer_trial(self, use_mouse=False):
        events = self.advance_clock(2000)
        flash, sound = (next((event for event in events if key in event), None) for key in ("dots", "levels"))
        x_v = flash and np.mean(flash["dots"])
        azimuth = sound and self.degrees_per_decibel * _compute_level_difference(sound)
        x_a = sound and azimuth + self.rng.normal(0, self.SIGMA_A)
        if flash and sound:
            self.flash_lags_ms.append(flash["time"] - sound["time"])
        for cue, estimate in self._compute_estimates(x_v, x_a).items():
            key = int(np.clip(round(estimate / 5), -2, 2)) + 3
            if use_mouse:
                self.page.get_by_role("group", name=cue).get_by_role("button", name=str(key)).click()
            else:
                self.press_keys(key)

    def _compute_estimates(self, x_v, x_a):
        var_v, var_a, var_p = self.SIGMA_V**2, self.SIGMA_A**2, self.SIGMA_P**2
        cues = {"sound": (x_a, var_a), "flash": (x_v, var_v)}
        unimodal_estimates = {
            cue: x * var_p / (variance + var_p) for cue, (x, variance) in cues.items() if x is not None
        }
        if len(unimodal_estimates) == 1:
            return unimodal_estimates
        x, common_covariance = np.array([x_v, x_a]), np.diag([var_v, var_a]) + var_p
        densities = [
            np.exp(-x @ np.linalg.solve(covariance, x) / 2) / np.linalg.det(covariance) ** 0.5
            for covariance in (common_covariance, common_covariance * np.eye(2))
        ]
        common_probability = 1 / (1 + (1 - self.P_COMMON) * densities[1] / (self.P_COMMON * densities[0]))
        fused_estimate = (x_v / var_v + x_a / var_a) / (1 / var_v + 1 / var_a + 1 / var_p)
        return {
            cue: common_probability * fused_estimate + (1 - common_probability) * estimate
            for cue, estimate in unimodal_estimates.items()
        }


def _compute_level_difference(sound):
    left_level, right_level = sound["levels"]
    return 20 * math.log10(right_level / left_level)
