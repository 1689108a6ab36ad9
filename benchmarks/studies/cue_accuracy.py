"""The largest errors of the cue model's predictions against the slow references, over random observers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from perceptlib import cues
from tests.cues import naive
from tests.cues.cases import OBSERVERS, POSITIONS, sample_observer

OBSERVER_COUNT = 30


def compute_button_errors(observer_name: str, rng: np.random.Generator) -> tuple[float, float]:
    """Return the error against slow quadrature, and that of the joint's sums against the marginals."""
    observer, row = sample_observer(observer_name, rng), rng.integers(25)
    prediction = cues.predict(observer, cues.Buttons(POSITIONS))
    expected = [
        naive.compute_button_probabilities(observer, cue, *prediction.conditions[row], POSITIONS)
        for cue in range(2)
    ]
    marginals = np.array([prediction.visual[:25], prediction.auditory[:25]])
    joint_sums = np.array([prediction.joint[:25].sum(axis=2), prediction.joint[:25].sum(axis=1)])
    return np.abs(marginals[:, row] - expected).max(), np.abs(marginals - joint_sums).max()


def compute_unity_error(observer_name: str, rng: np.random.Generator) -> float:
    """Return the error of the probability of "same" in a random condition."""
    observer, stimuli = sample_observer(observer_name, rng, (1, 15)), rng.choice(POSITIONS, 2)
    return abs(
        cues.predict(observer, cues.Unity(conditions=[stimuli])).same[0]
        - naive.compute_same_probability(observer, *stimuli)
    )


def compute_density_error(observer_name: str, rng: np.random.Generator) -> float:
    """Return the error of the log density of a simulated auditory report, with motor noise."""
    observer = replace(sample_observer(observer_name, rng, (1, 15)), sigma_motor=rng.uniform(1, 3))
    task = cues.Pointer(POSITIONS, report="auditory")
    trials = cues.simulate(observer, task, 1, rng=rng)
    likelihood, row = cues.Likelihood(task, trials), rng.integers(25)
    expected = naive.compute_log_density(
        observer, trials.s_v[row], trials.s_a[row], r_a=trials.r_a[row], point_count=401, truncation_sigmas=7
    )
    return abs(likelihood.log_probabilities(observer)[likelihood.cell_indices[row, 0]] - expected)


def format_max_errors(
    compute_error: Callable[[str, np.random.Generator], ArrayLike], observer_name: str
) -> list[str]:
    """Format the maximum of each error over ``OBSERVER_COUNT`` random observers."""
    rng = np.random.default_rng(0)
    return [
        f"{max_error:.0e}"
        for max_error in np.max(
            [np.ravel(compute_error(observer_name, rng)) for _ in range(OBSERVER_COUNT)], axis=0
        )
    ]


def main() -> None:
    """Print the table of errors."""
    print("| Observer | Buttons | Joint's sums | Unity | Pointer, log density |\n" + "|---" * 5 + "|")
    for name in OBSERVERS:
        cells = format_max_errors(compute_button_errors, name)
        cells += (
            format_max_errors(compute_unity_error, name) if name in ("averaging", "roach", "grid") else [""]
        )
        cells += format_max_errors(compute_density_error, name) if name in ("averaging", "roach") else [""]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
