"""Time reading trial files in each format, and measure the peak memory for a million rows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

from benchmarks.measure import Case, print_report
from perceptlib import cues
from perceptlib.io.serialization import format_csv

# Runs in a subprocess, so that the peak is that of reading alone. Linux reports kB, and macOS bytes.
MEASUREMENT_SCRIPT = """
import resource, sys, time
from perceptlib import cues
start, cpu = time.perf_counter(), time.process_time()
cues.infer_task(cues.read_trials(sys.argv[1]))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(f"{time.perf_counter() - start:.1f} | {time.process_time() - cpu:.1f} | {peak:.0f}")
"""


def simulate_pointing(row_count: int, extra_count: int = 0) -> pd.DataFrame:
    """Simulate pointing trials. All responses are distinct, which is the most costly case."""
    rng = np.random.default_rng(row_count)
    stimuli = rng.choice([-20, -10, 0, 10, 20, np.nan], (row_count, 2))
    trials = pd.DataFrame(np.c_[stimuli, rng.normal(stimuli, 4)], columns=["s_v", "s_a", "r_v", "r_a"])
    extra_columns = {f"time {i}": rng.random(row_count).round(6) for i in range(extra_count)}
    return trials.assign(subject=np.arange(row_count) // 525, **extra_columns)


def iterate_cases(directory: Path) -> Iterator[Case]:
    """Write sample files to ``directory``, and yield a case for each format and size."""
    for row_count in (525, 20_000):
        trials, size_label, path = (
            simulate_pointing(row_count),
            f"{row_count:,} rows",
            directory / f"{row_count}.csv",
        )
        trials.to_csv(path, index=False)
        trials.to_csv(path.with_suffix(".txt"), index=False, sep=";", decimal=",")
        trials.to_excel(path.with_suffix(".xlsx"), index=False)
        savemat(path.with_suffix(".mat"), {"data": trials.to_numpy()[:, :4]})
        yield Case("read_trials, CSV", size_label, partial(cues.read_trials, path))
        for format_name, suffix in [("decimal commas", ".txt"), ("Excel", ".xlsx"), ("MATLAB", ".mat")]:
            yield Case(
                f"read_trials, {format_name}", size_label, partial(cues.read_trials, path.with_suffix(suffix))
            )
        yield Case("read_trials, DataFrame", size_label, partial(cues.read_trials, trials))
        yield Case("infer_task", size_label, partial(cues.infer_task, trials))
        yield Case("CSV export", size_label, partial(format_csv, trials))
    (directory / "class").mkdir()
    for subject, trials in simulate_pointing(30 * 525).groupby("subject"):
        trials.to_csv(directory / "class" / f"{subject}.csv", index=False)
    yield Case(
        "read_trials, a folder", "30 files of 525 rows", partial(cues.read_trials, directory / "class")
    )


def main() -> None:
    """Print the timings, then the time and memory for a million rows."""
    with tempfile.TemporaryDirectory() as directory:
        print_report(iterate_cases(Path(directory)))
        print(
            "\n| A million rows | File MB | Seconds | CPU seconds | Peak MB of the process |\n"
            + "|---" * 5
            + "|"
        )
        for extra_count in (0, 10):
            path = Path(directory, "million.csv")
            header, body = simulate_pointing(100_000, extra_count).to_csv(index=False).split("\n", 1)
            with path.open("w") as stream:
                stream.writelines([header, "\n", *[body] * 10])
            stdout = subprocess.check_output([sys.executable, "-c", MEASUREMENT_SCRIPT, path], text=True)
            print(f"| {5 + extra_count} columns | {path.stat().st_size / 1e6:.0f} | {stdout.strip()} |")


if __name__ == "__main__":
    main()
