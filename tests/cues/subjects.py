"""Simulated subjects and fits that the fitting tests share."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from perceptlib import cues, published
from perceptlib.cues.fitting.identifiability import CALIBRATION

BUTTONS = cues.Buttons(published.POSITIONS)
TYPICAL_OBSERVER = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT, lapse=0.02)

#: Options of ``cues.fit`` for the paper's parameters and a lapse rate, which are fast to fit.
FAST_OPTIONS = {"paper": True, "free": "lapse"}


@dataclass(frozen=True, kw_only=True)
class LinearBias(cues.Observer):
    """A user-defined observer whose auditory estimate is a weighted mean of the two cues."""

    weight: cues.Probability

    def estimate(self, x_v, x_a):
        """Return the visual cue, and the auditory cue shifted toward it by ``weight``."""
        return x_v + np.zeros_like(x_a), x_a + self.weight * (x_v - x_a)


def fit_calibrated(model, task, trials, fixed=None, joint=False, **options):
    """Fit without gains or offsets, scoring the reports as independent, as ``log_likelihood`` does."""
    calibration = {name: cues.Observer.parameters()[name].default for name in CALIBRATION}
    return cues.fit(model, task, trials, fixed=calibration | (fixed or {}), joint=joint, **options)


def simulate_subject(seed=0, observer=TYPICAL_OBSERVER, task=BUTTONS, repeats=15):
    """Simulate the trials of one subject."""
    return cues.simulate(observer, task, repeats, rng=seed)


def simulate_group(subject_count=4):
    """Simulate the trials of subjects drawn around ``TYPICAL_OBSERVER``."""
    return cues.simulate_people(cues.population(TYPICAL_OBSERVER, subject_count, rng=0), BUTTONS, rng=1)


@cache
def get_group_fits():
    """Return the cached fits of three models to the subjects of ``simulate_group``."""
    models = [cues.CausalInference, cues.Bresciani, cues.Fusion]
    return cues.fit_many(models, BUTTONS, simulate_group(), n_jobs=1, progress=False, **FAST_OPTIONS)
