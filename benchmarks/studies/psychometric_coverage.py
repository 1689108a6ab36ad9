"""Measure the coverage of the 95% intervals of ``cues.psychometrics``, and its time for each subject."""

import time

import numpy as np

from perceptlib import cues

SUBJECT_COUNT = 200
TASK = cues.TwoInterval(np.linspace(-12, 12, 9), standards=[(0, None), (None, 0), (-3, 3), (3, -3)])


def main() -> None:
    """Print the coverage of each quantity, for short and long sessions."""
    quantities = ["threshold", "optimal_threshold", "weight_v", "optimal_weight_v", "bias"]
    print(f"| Trials a curve | {' | '.join(quantities)} | CPU ms a person |\n" + "|---" * 7 + "|")
    rng = np.random.default_rng(0)
    for repeat_count in (4, 40):
        coverage_rows, cpu_seconds = [], 0.0
        for _ in range(SUBJECT_COUNT):
            sigma_v, sigma_a = rng.uniform(1.5, 6, 2)
            observer = cues.Fusion(sigma_v=sigma_v, sigma_a=sigma_a, sigma_p=None, lapse=rng.uniform(0, 0.06))
            trials, start_time = cues.simulate(observer, TASK, repeat_count, rng=rng), time.process_time()
            bimodal_row = cues.psychometrics(TASK, trials).to_frame().iloc[-1]
            cpu_seconds += time.process_time() - start_time
            true_values = (
                [2**0.5 * sigma_v * sigma_a / np.hypot(sigma_v, sigma_a)] * 2
                + [sigma_a**2 / (sigma_v**2 + sigma_a**2)] * 2
                + [0]
            )
            coverage_rows.append(
                [
                    bimodal_row[f"{name}_low"] < true_value < bimodal_row[f"{name}_high"]
                    for name, true_value in zip(quantities, true_values, strict=True)
                ]
            )
        coverage_text = " | ".join(f"{coverage:.0%}" for coverage in np.mean(coverage_rows, axis=0))
        print(f"| {9 * repeat_count} | {coverage_text} | {1000 * cpu_seconds / SUBJECT_COUNT:.0f} |")


if __name__ == "__main__":
    main()
