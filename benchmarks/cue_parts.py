"""One likelihood of each observer component on each task, with new stimuli on every trial, at two sizes."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.measure import format_milliseconds, measure_min_time
from perceptlib import cues

TRIAL_COUNTS = 500, 5000
PARAMETER_VALUES = {"p_common": 0.45, "kappa": 9, "sigma_v": 2.3, "sigma_a": 5.5, "sigma_p": 14, "mu_p": 40}
PARAMETER_VALUES |= {
    "rise_v": 1,
    "rise_a": 0.5,
    "rate_v": 0.02,
    "rate_a": 0.04,
    "growth_v": 0.02,
    "growth_a": 0.01,
}
PARAMETER_VALUES |= {"peak_weight": 0.4, "peak_scale": 3, "lapse": 0.02, "sigma_motor": 1}


def build_observer(observer_class: type[cues.Observer], **overrides: float) -> cues.Observer:
    return observer_class(
        **{name: value for name, value in PARAMETER_VALUES.items() if name in observer_class.parameters()}
        | overrides
    )


def build_observers() -> dict[str, cues.Observer]:
    derive_class, base_observer = cues.CausalInference.using, build_observer(cues.CausalInference)
    return {
        **{strategy: replace(base_observer, strategy=strategy) for strategy in cues.STRATEGIES},  # type: ignore[call-arg]
        **{f"{noise} noise": build_observer(derive_class(noise)) for noise in ("saturating", "heading")},
        "weber noise": build_observer(derive_class("weber"), sigma_v=0.06, sigma_a=0.12),
        **{f"{prior} prior": build_observer(derive_class(prior=prior)) for prior in ("peaked", "mixed")},
        "attention, assumed noise": replace(base_observer, attention_v=1.4, assumed_a=0.8),
        "fixed criterion": build_observer(cues.FixedCriterion),
    }


def build_tasks(trial_count: int) -> list[cues.Task]:
    stimuli = np.random.default_rng(0).uniform(25, 55, (trial_count, 4))
    task_options = {"conditions": stimuli[:, :2]}
    return [
        cues.Buttons(**task_options, buttons=range(20, 61, 10)),
        cues.Pointer(**task_options),
        cues.Unity(**task_options),
        cues.LeftRight(**task_options, reference=40),
        cues.TwoInterval(conditions=stimuli),
    ]


def main() -> None:
    small_tasks, large_tasks = map(build_tasks, TRIAL_COUNTS)
    print(f"Milliseconds at {TRIAL_COUNTS[0]:,} trials, and how many times that at {TRIAL_COUNTS[1]:,}.\n")
    print("| Part |", " | ".join(task.description for task in small_tasks), "|\n" + "|---" * 6 + "|")
    for name, observer in build_observers().items():
        cells = []
        for task_pair in zip(small_tasks, large_tasks, strict=True):
            evaluations = [
                partial(cues.Likelihood(task, cues.simulate(observer, task, 1, rng=0)), observer)
                for task in task_pair
            ]
            evaluations[0]()  # compile
            small_seconds, large_seconds = (measure_min_time(evaluate, 0.05) for evaluate in evaluations)
            cells.append(f"{format_milliseconds(small_seconds)}, {large_seconds / small_seconds:.1f}×")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
