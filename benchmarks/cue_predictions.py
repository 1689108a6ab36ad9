"""The cue model's predictions, likelihoods and single trials, beside bcitoolbox where it has the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from benchmarks import bcitoolbox_baseline
from benchmarks.measure import Case, format_milliseconds, measure_min_time, print_report
from perceptlib import cues, published

POSITIONS = published.POSITIONS
PAPER_OBSERVER = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT)
TASKS = cues.Buttons(POSITIONS), cues.Pointer(POSITIONS), cues.Unity(POSITIONS)


@dataclass(frozen=True, kw_only=True)
class CustomObserver(cues.Observer):
    """Written in NumPy alone, as a user would."""

    limit: cues.Scale = 6.0

    def common_cause(self, x_v, x_a):
        return 1 / (1 + ((x_a - x_v) / self.limit) ** 2)

    def estimate(self, x_v, x_a):
        shift = self.common_cause(x_v, x_a) * (x_a - x_v) / (self.sigma_v**2 + self.sigma_a**2)
        return x_v + shift * self.sigma_v**2, x_a - shift * self.sigma_a**2


def build_observers() -> dict[str, cues.Observer]:
    noise_sigmas = {"sigma_v": 1.7, "sigma_a": 7.5}
    return {strategy: replace(PAPER_OBSERVER, strategy=strategy) for strategy in cues.STRATEGIES} | {
        "Fusion": cues.Fusion(**noise_sigmas),
        "Segregation": cues.Segregation(**noise_sigmas, sigma_p=11),
        "Bresciani": cues.Bresciani(**noise_sigmas, sigma_coupling=10),
        "Roach": cues.Roach(**noise_sigmas, sigma_coupling=9, omega=0.06),
        "GridPrior": cues.GridPrior(**noise_sigmas, positions=POSITIONS, table=1 + 5 * np.eye(5)),
        "own observer": CustomObserver(**noise_sigmas),
    }


def build_baseline_cases() -> Iterator[Case]:
    for task, strategy in product(TASKS[:2], ["averaging", "selection", "matching"]):
        observer = replace(PAPER_OBSERVER, strategy=strategy)
        data = bcitoolbox_baseline.build_data(cues.simulate(observer, task, rng=0))
        model = bcitoolbox_baseline.build_model(data, task, strategy)
        run_baseline = partial(model.predict, data, bcitoolbox_baseline.convert_parameters(observer))
        target_speedup = 30 if isinstance(task, cues.Pointer) else 200 if strategy == "averaging" else 50
        name = f"predict, {strategy}, {type(task).__name__}"
        yield Case(name, "35 conditions", partial(cues.predict, observer, task), run_baseline, target_speedup)


def build_function_cases() -> Iterator[Case]:
    motor_noise_observer = replace(PAPER_OBSERVER, sigma_motor=1.5, lapse=0.02)
    for task in TASKS:
        task_name = type(task).__name__
        observer = motor_noise_observer if isinstance(task, cues.Pointer) else PAPER_OBSERVER
        for repeat_count in (15, 3000):
            trials = cues.simulate(observer, task, repeat_count, rng=1)
            size_label = f"{len(trials):,} trials"
            yield Case(
                f"simulate, {task_name}",
                size_label,
                partial(cues.simulate, observer, task, repeat_count, rng=1),
            )
            yield Case(
                f"log_likelihood, {task_name}",
                size_label,
                partial(cues.log_likelihood, observer, task, trials),
            )
            yield Case(
                f"prepared Likelihood, {task_name}",
                size_label,
                partial(cues.Likelihood(task, trials), observer),
            )
    for task, observer in product(TASKS[:2], (PAPER_OBSERVER, motor_noise_observer)):
        name = f"{type(task).__name__}, {'with' if observer.sigma_motor else 'no'} motor noise"
        yield Case(
            f"joint, {name}",
            "35 conditions",
            partial(lambda *args: cues.predict(*args).joint, observer, task),
        )
        yield Case(
            f"bias, {name}",
            "35 conditions",
            partial(lambda *args: cues.predict(*args).bias(), observer, task),
        )
    cue_grid = np.linspace(-30, 30, 120)
    for name in ("averaging", "map", "GridPrior"):
        observer = build_observers()[name]
        yield Case(
            f"estimate, {name}", "120 × 120 cues", partial(observer.estimate, cue_grid[:, None], cue_grid)
        )
    yield Case(
        "common_cause", "120 × 120 cues", partial(PAPER_OBSERVER.common_cause, cue_grid[:, None], cue_grid)
    )
    yield Case("infer", "241 points", partial(cues.infer, PAPER_OBSERVER, -5, 10))
    yield Case(
        "posterior_and_responses", "241 points", partial(cues.posterior_and_responses, PAPER_OBSERVER, -5, 10)
    )


def iterate_corner_observers(observer: cues.Observer) -> Iterator[cues.Observer]:
    bounds = {"scale": (0.3, 40), "probability": (0.01, 0.99), "ratio": (0.001, 10)}
    free_parameters = {
        name: spec
        for name, spec in observer.parameters().items()
        if spec.kind in bounds and spec.default != 0
    }
    for corner_values in product(*(bounds[parameter.kind] for parameter in free_parameters.values())):
        yield replace(observer, **dict(zip(free_parameters, corner_values, strict=True)))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_observer_table() -> None:
    print("\nMilliseconds for `predict`: at ordinary values, and at the slowest corner of the sliders.\n")
    print_row("Observer", *(type(task).__name__ for task in TASKS))
    print_row(*["---"] * 4)
    for name, observer in build_observers().items():
        cells = []
        for task in TASKS:
            cues.predict(observer, task)  # compile
            typical_seconds = measure_min_time(partial(cues.predict, observer, task), 0.05)
            max_seconds = max(
                measure_min_time(partial(cues.predict, corner_observer, task), 0.01)
                for corner_observer in iterate_corner_observers(observer)
            )
            cells.append(f"{format_milliseconds(typical_seconds)}, {format_milliseconds(max_seconds)}")
        print_row(name, *cells)


def print_scaling_table() -> None:
    print("\nNanoseconds for each number that `predict` returns, as positions 5° apart are added.\n")
    position_counts = (5, 10, 20, 50)
    print_row("Observer", "Task", *(f"{position_count} positions" for position_count in position_counts))
    print_row(*["---"] * (2 + len(position_counts)))
    for strategy, task_class in product(cues.STRATEGIES, (cues.Buttons, cues.Pointer, cues.Unity)):
        cells = []
        for position_count in position_counts:
            task = task_class(5 * (np.arange(position_count) - (position_count - 1) / 2))
            value_count = len(task.stimuli) * (1 if isinstance(task, cues.Unity) else 2 * len(task.responses))
            min_seconds = measure_min_time(
                partial(cues.predict, replace(PAPER_OBSERVER, strategy=strategy), task), 0.1
            )
            cells.append(f"{min_seconds / value_count * 1e9:,.0f}")
        print_row(strategy, task_class.__name__, *cells)


def main() -> None:
    print_report([*build_baseline_cases(), *build_function_cases()])
    print_observer_table()
    print_scaling_table()


if __name__ == "__main__":
    main()
