"""Measure the width and the coverage of intervals for each length of the ventriloquist experiment."""

import numpy as np

from perceptlib import cues, published
from perceptlib.widgets.experiments.ventriloquist_results import FIT_OPTIONS

SUBJECT_COUNT = 60
TRUE_PARAMETERS = published.CAUSAL_INFERENCE_FIT


def main() -> None:
    """Print a row of median intervals for each length."""
    task = cues.Buttons(published.POSITIONS)
    observer = cues.CausalInference(**TRUE_PARAMETERS, lapse=0.02, gain_a=1.4, offset_a=2)
    rng = np.random.default_rng(0)
    print(f"Median 95% interval (and coverage) of {SUBJECT_COUNT} simulated people: {observer}\n")
    print("| Trials | " + " | ".join(TRUE_PARAMETERS) + " |\n" + "|---" * (len(TRUE_PARAMETERS) + 1) + "|")
    for repeat_count in (4, 15):
        data_sets = [
            cues.simulate(observer, task, repeats=repeat_count, rng=rng) for _ in range(SUBJECT_COUNT)
        ]
        intervals = [
            cues.fit(cues.CausalInference, task, trials, **FIT_OPTIONS).intervals() for trials in data_sets
        ]
        cells = []
        for name, true_value in TRUE_PARAMETERS.items():
            lower_bounds, upper_bounds = np.array(
                [table.loc[name, ["low", "high"]] for table in intervals], float
            ).T
            coverage = np.mean((lower_bounds <= true_value) & (true_value <= upper_bounds))
            cells.append(f"{np.median(lower_bounds):.3g} to {np.median(upper_bounds):.3g} ({coverage:.0%})")
        print(f"| {len(data_sets[0])} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
