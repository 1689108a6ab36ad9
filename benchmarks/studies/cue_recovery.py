"""Measure how often fits reach the optimum, intervals cover the truth, and the check detects a misfit.

python -m benchmarks.studies.cue_recovery [buttons] [pointing] [misfit] [product] [strays] [subject count]
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from perceptlib import cues, published
from perceptlib.cues.fitting.optimizer import evaluate_derivatives
from perceptlib.cues.fitting.uncertainty import compute_variance_inflation

TYPICAL_OBSERVER = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT)
BUTTONS, POINTER = cues.Buttons(published.POSITIONS), cues.Pointer(published.POSITIONS)
WIDE_POINTER = cues.Pointer([-20, -10, 0, 10, 20])
POINTING_PARAMETERS = {
    "p_common": 0.5,
    "sigma_v": 2,
    "sigma_a": 5,
    "sigma_p": 30,
    "lapse": 0.02,
    "sigma_motor": 1,
}
STUDIES = {
    "buttons": (replace(TYPICAL_OBSERVER, lapse=0.02), BUTTONS),
    "pointing": (cues.CausalInference(**POINTING_PARAMETERS), WIDE_POINTER),
}


def measure_coverage(study_name: str, subject_count: int) -> None:
    """Fit subjects with an auditory gain of 0.7 to 2 and an offset of up to 6°."""
    (observer, task), rng = STUDIES[study_name], np.random.default_rng(1)

    def generate_outcomes() -> Iterator[dict[str, bool]]:
        """Yield the outcome of each simulated subject."""
        for _ in range(subject_count):
            (true_observer,) = cues.population(observer, 1, rng=rng)
            true_observer = replace(true_observer, gain_a=rng.uniform(0.7, 2), offset_a=rng.uniform(-6, 6))
            trials = cues.simulate(true_observer, task, rng=rng)
            fit = cues.fit(cues.CausalInference, task, trials)
            lower_bound, upper_bound = fit.interval("p_common")
            yield {
                "as likely as the truth": fit.log_likelihood
                >= cues.log_likelihood(true_observer, task, trials, joint=True),
                "p_common covered": lower_bound <= true_observer.p_common <= upper_bound,
                "within 0.15": abs(fit.observer.p_common - true_observer.p_common) < 0.15,
                "check passed": fit.check().passed,
                "clear misfit": fit.check().clear,
            }

    print_running_rates(study_name, generate_outcomes())


def print_running_rates(study_name: str, outcomes: Iterator[dict[str, bool]]) -> None:
    """Print the rate of every outcome so far, after every ten subjects."""
    rows = []
    for subject_count, row in enumerate(outcomes, 1):
        rows.append(row)
        if subject_count % 10 == 0:
            rates_text = ", ".join(f"{key} {rate:.1%}" for key, rate in pd.DataFrame(rows).mean().items())
            print(f"{study_name}, {subject_count} people: {rates_text}", flush=True)


def compute_doubling_noise(s):
    """Return a noise profile that doubles from 0° to 20°."""
    return 1 + np.abs(s) / 20


def measure_check_power(subject_count: int) -> None:
    """Check fits to 1,015 pointing trials of subjects whose noise doubles from the centre to the edge."""
    observers = cues.population(
        cues.CausalInference.using(noise=compute_doubling_noise)(**POINTING_PARAMETERS), subject_count, rng=4
    )
    tables = (cues.simulate(observer, WIDE_POINTER, 29, rng=seed) for seed, observer in enumerate(observers))
    checks = (cues.fit(cues.CausalInference, WIDE_POINTER, trials).check() for trials in tables)
    print_running_rates(
        "misfit",
        (
            {
                "caught": not check.passed,
                "clear": check.clear,
                "noise named": "noise" in check.message.options,
            }
            for check in checks
        ),
    )


def measure_false_rejections() -> None:
    """Print how often a 5% likelihood-ratio test rejects a true value if the reports count as independent.

    Asymptotically the statistic is a chi-square times the ratio of sandwich to nominal variance.
    """
    fusing_observer = replace(TYPICAL_OBSERVER, p_common=0.9, sigma_v=5, sigma_a=6, lapse=0.02)
    for name, (observer, task) in (STUDIES | {"buttons, mostly fused": (fusing_observer, BUTTONS)}).items():
        trials, free_names = (
            cues.simulate(observer, task, 300, rng=6),
            ["lapse"] + ["sigma_motor"] * task.continuous,
        )
        fit = cues.fit(type(observer), task, trials, paper=True, free=free_names, starts=1)
        likelihood = fit._build_likelihood()
        rejection_rates = stats.chi2.sf(
            stats.chi2.isf(0.05, 1)
            / compute_variance_inflation(likelihood, evaluate_derivatives(likelihood, fit._x)),
            1,
        )
        print(
            name,
            ", ".join(
                f"{label} {rate:.1%}" for label, rate in zip(fit.parameters, rejection_rates, strict=True)
            ),
        )


def add_outliers(
    trials: pd.DataFrame, task: cues.Buttons | cues.Pointer, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the trials with 2% of the responses replaced at random."""
    reports = trials[["r_v", "r_a"]]
    is_pointer = isinstance(task, cues.Pointer)
    outliers = (
        rng.uniform(*task.limits, reports.shape) if is_pointer else rng.choice(task.buttons, reports.shape)
    )
    return trials.assign(**reports.mask(reports.notna() & (rng.random(reports.shape) < 0.02), outliers))


def measure_outlier_effect(task: cues.Buttons | cues.Pointer, subject_count: int, **options: object) -> None:
    """Print the relative change in each sigma that 2% of outliers cause."""
    rng = np.random.default_rng(3)
    clean_trials = cues.simulate_people(
        cues.population(TYPICAL_OBSERVER, subject_count, rng=rng), task, rng=rng
    )
    clean_estimates, contaminated_estimates = (
        pd.DataFrame(
            fit.parameters
            for fit in cues.fit_many(
                type(TYPICAL_OBSERVER), task, trials, n_jobs=1, progress=False, **options
            )
        )
        for trials in (clean_trials, add_outliers(clean_trials, task, rng))
    )
    relative_changes = (contaminated_estimates / clean_estimates - 1)[["sigma_v", "sigma_a", "sigma_p"]]
    cells = [
        f"{column.median():+.1%} ({(column.abs() < 0.1).mean():.0%})"
        for _, column in relative_changes.items()
    ]
    print(f"| {type(task).__name__} | {options} | {subject_count} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Run the studies named in the arguments, or all of them."""
    subject_count = next((int(argument) for argument in sys.argv[1:] if argument.isdigit()), 200)
    study_names = [argument for argument in sys.argv[1:] if not argument.isdigit()] or [
        *STUDIES,
        "misfit",
        "product",
        "strays",
    ]
    for name in STUDIES:
        if name in study_names:
            measure_coverage(name, subject_count)
    if "misfit" in study_names:
        measure_check_power(subject_count)
    if "product" in study_names:
        measure_false_rejections()
    if "strays" in study_names:
        print("\nMedian change with 2% stray responses (and people within 10%)\n")
        print("| Task | Options | People | sigma_v | sigma_a | sigma_p |\n" + "|---" * 6 + "|")
        for task, subject_count in ((BUTTONS, 50), (POINTER, 30)):
            measure_outlier_effect(
                task, subject_count, paper=True, free=["lapse"] + ["sigma_motor"] * task.continuous
            )
            measure_outlier_effect(task, subject_count, paper=True)


if __name__ == "__main__":
    main()
