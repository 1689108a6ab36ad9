"""Time reading and scoring the files of the shapes task."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.measure import Case, print_report
from perceptlib import chunks
from perceptlib.io.serialization import encode_csv
from perceptlib.io.sources import Upload

TRIAL_COUNT = 36


def simulate_file(subject_index: int) -> Upload:
    """Simulate the choice file of one subject."""
    outcomes = np.random.default_rng(subject_index).binomial(1, 0.7, TRIAL_COUNT)
    columns = {
        "subject": [f"subject {subject_index}"] * TRIAL_COUNT,
        "trial": range(TRIAL_COUNT),
        "scenes": [144] * TRIAL_COUNT,
    }
    return Upload(f"{subject_index}.csv", encode_csv(columns | {"correct": outcomes}))


def iterate_cases() -> Iterator[Case]:
    """Yield the cases for one file and for a large class."""
    for subject_count in (1, 300):
        files = [simulate_file(subject) for subject in range(subject_count)]
        size_label = f"{subject_count} × {TRIAL_COUNT} choices"
        yield Case("read_choices", size_label, partial(chunks.read_choices, files))
        yield Case("score_choices", size_label, partial(chunks.score_choices, chunks.read_choices(files)))


def main() -> None:
    """Print the timings."""
    print_report(iterate_cases())


if __name__ == "__main__":
    main()
