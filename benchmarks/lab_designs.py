"""Simulated subjects in the design of Liu, Holland, Ma & Acerbi."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perceptlib import cues

LEVELS = (1, 2, 3)

#: Subject 1 of Liu, Holland, Ma & Acerbi. Their rises are in degrees, and ours in sigmas.
LIU_OBSERVER = cues.MODELS["Liu"].observer(
    **{"sigma_v": (1.22, 1.22 * 1.89, 1.22 * 3.16), "rise_v": 1.36 / 1.22, "rate_v": 0.044},
    **{"sigma_a": 3.24, "rise_a": 0.75 / 3.24, "rate_a": 1.63, "attention_v": 1.47, "attention_a": 1.29},
    **{"sigma_p": 3.7, "peak_weight": 0.83, "peak_scale": 1.09, "gain_a": 1.69, "p_common": 0.57},
    **{"lapse": 0.002, "sigma_motor": 0.25},
)


def build_liu_task(rng: np.random.Generator, trial_count: int = 3000) -> cues.Several:
    """Build five subtasks at three levels. s_v equals s_a on half the trials, or is uniform within 20°."""

    def sample_conditions(
        fraction: float, has_visual: bool = True, has_auditory: bool = True
    ) -> list[tuple[Any, ...]]:
        """Draw the conditions of a ``fraction`` of the trials."""
        row_count = round(fraction * trial_count)
        s_a = rng.choice(np.arange(-15.0, 16, 5), row_count)
        s_v = np.where(
            (rng.random(row_count) < 0.5) & has_auditory, s_a, rng.uniform(-20, 20, row_count).round(1)
        )
        rows = zip(s_v, s_a, rng.choice(LEVELS, row_count), strict=True)
        return [
            (
                visual_position if has_visual else None,
                auditory_position if has_auditory else None,
                level,
                None,
            )
            for visual_position, auditory_position, level in rows
        ]

    pointer_options: dict[str, Any] = {"limits": (-45, 45), "levels_v": LEVELS}
    return cues.Several(
        cues.Pointer(
            conditions=sample_conditions(1 / 6, has_auditory=False) + sample_conditions(1 / 6),
            report="visual",
            **pointer_options,
        ),
        cues.Pointer(
            conditions=sample_conditions(1 / 6, has_visual=False) + sample_conditions(1 / 6),
            report="auditory",
            **pointer_options,
        ),
        cues.Unity(conditions=sample_conditions(1 / 3), levels_v=LEVELS),
    )


def simulate_liu_trials(
    observer: cues.Observer, seed: int, trial_count: int = 3000
) -> tuple[cues.Several, pd.DataFrame]:
    """Return the task, as ``infer_task`` infers it from the simulated trials, and those trials."""
    rng = np.random.default_rng(seed)
    trials = cues.simulate(observer, build_liu_task(rng, trial_count), 1, rng=rng)
    pointer_task, unity_task = cues.infer_task(trials).parts
    return cues.Several(replace(pointer_task, limits=(-45, 45)), unity_task), trials
