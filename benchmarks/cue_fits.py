"""Fitting, uncertainty, comparison and planning, beside bcitoolbox's fits of the same trials."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import chain

from benchmarks import bcitoolbox_baseline
from benchmarks.lab_designs import simulate_liu_trials
from benchmarks.measure import Case, print_report
from perceptlib import cues, published
from perceptlib.plots import fits as plots

TYPICAL_OBSERVER = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT)
BUTTONS, POINTER = cues.Buttons(published.POSITIONS), cues.Pointer(published.POSITIONS)
SERIAL_OPTIONS = {"n_jobs": 1, "progress": False}


def generate_baseline_cases() -> Iterator[Case]:
    """Yield the paper's fit, with that of bcitoolbox as the baseline."""
    for task, options, target_speedup in ((BUTTONS, {}, 200), (POINTER, {"n_sim": 2000}, 10)):
        trials = cues.simulate(TYPICAL_OBSERVER, task, rng=11)
        data = bcitoolbox_baseline.build_data(trials)
        run_fit = partial(cues.fit, cues.CausalInference, task, trials, paper=True)
        run_baseline = partial(bcitoolbox_baseline.build_model(data, task).fit, data, **options)
        yield Case(
            f"fit, {type(task).__name__}, 4 parameters", "525 trials", run_fit, run_baseline, target_speedup
        )


def generate_fit_cases() -> Iterator[Case]:
    """Yield fits of each model and task, and the methods of a fit."""
    fit_model = partial(cues.fit, cues.CausalInference)
    trials = cues.simulate(replace(TYPICAL_OBSERVER, lapse=0.02), BUTTONS, rng=12)
    for model in cues.models_for(BUTTONS):
        yield Case(f"fit, Buttons, {model.name}", "525 trials", partial(cues.fit, model, BUTTONS, trials))
    yield Case("fit, Buttons, paper=True", "525 trials", partial(fit_model, BUTTONS, trials, paper=True))
    yield Case(
        "fit by R²", "published proportions", partial(fit_model, BUTTONS, published.beierholm_figure2())
    )
    for task, repeat_count in (
        (BUTTONS, 28_572),
        (cues.Buttons(range(-35, 36, 5)), 4),
        (POINTER, 15),
        (POINTER, 150),
    ):
        long_trials = cues.simulate(TYPICAL_OBSERVER, task, repeat_count, rng=13)
        size_label = f"{len(long_trials):,} trials, {len(task.positions)} positions"
        yield Case(f"fit, {type(task).__name__}", size_label, partial(fit_model, task, long_trials))
    unity_task = cues.Unity(range(-20, 21, 5), levels_v=[1, 2, 3])
    unity_trials = cues.simulate(
        replace(TYPICAL_OBSERVER, p_common=0.6, sigma_v=(2, 5, 10)), unity_task, 4, rng=14
    )
    yield Case(
        "fit, Unity, 3 levels", f"{len(unity_trials)} trials", partial(fit_model, unity_task, unity_trials)
    )

    fit_result = fit_model(BUTTONS, trials)
    copy_fit = partial(replace, fit_result)  # a fit caches its intervals and held-out scores
    yield Case("intervals", "525 trials", lambda: copy_fit(_intervals={}).intervals())
    yield Case("check", "525 trials", lambda: copy_fit().check())
    yield Case("cross_validate", "5 folds", lambda: copy_fit(_held_out_scores={}).cross_validate())
    yield Case("sample", "100 steps", partial(fit_result.sample, rng=0, most_steps=100))
    yield Case(
        "plot_fit, saved as SVG", "525 trials", lambda: plots.plot_fit(fit_result).save(BytesIO(), "svg")
    )


def generate_slow_cases() -> Iterator[Case]:
    """Yield the slowest fits: pointing with motor noise, and the design of Liu et al."""
    pointing_observer = replace(TYPICAL_OBSERVER, lapse=0.02, sigma_motor=1.5)
    for strategy in ("averaging", "map"):
        trials = cues.simulate(replace(pointing_observer, strategy=strategy), POINTER, rng=17)
        for is_joint in (False, True):
            run_fit = partial(
                cues.fit,
                type(TYPICAL_OBSERVER),
                POINTER,
                trials,
                fixed={"strategy": strategy},
                joint=is_joint,
            )
            yield Case(f"fit, Pointer, {strategy}, joint={is_joint}", "525 trials", run_fit)
    observer = replace(
        pointing_observer, p_common=0.57, sigma_v=(1.5, 2.8, 4.7), sigma_a=5, gain_a=1.4, sigma_motor=0.5
    )
    task, trials = simulate_liu_trials(observer, 18)
    yield Case(
        "fit, Liu's design, defaults", "3,000 trials", partial(cues.fit, type(TYPICAL_OBSERVER), task, trials)
    )
    run_fit = partial(
        cues.fit,
        type(TYPICAL_OBSERVER),
        task,
        trials,
        paper=True,
        free=["lapse", "sigma_motor", "gain_a", "attention_v", "attention_a"],
    )
    yield Case("fit, Liu's design, their 11 parameters", "3,000 trials", run_fit)


def generate_group_cases(observers: list[cues.Observer], fits: cues.Fits) -> Iterator[Case]:
    """Yield the analyses of many fits."""
    json_text = fits.to_json()
    for name, run_analysis in {
        "compare": lambda: cues.compare(fits).to_frame(),
        "bias_test": partial(cues.bias_test, fits),
        "to_csv": fits.to_csv,
        "to_json": fits.to_json,
        "from_json": partial(cues.Fits.from_json, json_text),
    }.items():
        yield Case(name, "76 fits", run_analysis)
    populations = [
        observers[:2],
        cues.population(cues.Bresciani(sigma_v=2, sigma_a=8, sigma_coupling=10), 2, rng=0),
    ]
    yield Case("recover", "4 people", partial(cues.recover, observers[:4], BUTTONS, rng=0, **SERIAL_OPTIONS))
    yield Case(
        "confusion",
        "2 models, 2 people each",
        partial(cues.confusion, populations, BUTTONS, rng=0, **SERIAL_OPTIONS),
    )
    yield Case(
        "trials_needed",
        "35 conditions",
        partial(cues.trials_needed, TYPICAL_OBSERVER, BUTTONS, {"p_common": 0.05}),
    )


def main() -> None:
    """Print the timings."""
    warnings.filterwarnings("ignore", "After 100 steps")
    print_report(chain(generate_baseline_cases(), generate_fit_cases(), generate_slow_cases()))
    observers, start_time = cues.population(TYPICAL_OBSERVER, 19, rng=15), time.perf_counter()
    fits = cues.fit_many(
        cues.PAPER_MODELS, BUTTONS, cues.simulate_people(observers, BUTTONS, rng=16), **SERIAL_OPTIONS
    )
    print(f"\n19 people by the paper's four models, on one core: {time.perf_counter() - start_time:.1f} s.\n")
    print_report(generate_group_cases(observers, fits))


if __name__ == "__main__":
    main()
