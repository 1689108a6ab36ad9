"""Time cases, cold and warm, beside a baseline from the same run."""

import time
import tracemalloc
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """One row of the table. ``goal`` is the minimum ratio of the baseline's time to ours."""

    name: str
    size: str
    run: Callable[[], object]
    baseline: Callable[[], object] | None = None
    goal: float | None = None


def time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_min_time(function: Callable[[], object], budget_seconds: float = 0.3) -> float:
    """Return the seconds of the fastest call within ``budget_seconds``; noise only adds time."""
    durations = [time_call(function)]
    while sum(durations) < budget_seconds and len(durations) < 500:
        durations.append(time_call(function))
    return min(durations)


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def print_report(cases: Iterable[Case]) -> None:
    """Print a Markdown table. Cold is the first call in this process; warm is the fastest later call."""
    print("| Case | Input | Cold ms | Warm ms | Peak MB | Baseline ms | Ratio | Goal |\n" + "|---" * 8 + "|")
    for case in cases:
        cold_seconds, warm_seconds = time_call(case.run), measure_min_time(case.run)
        cells = [case.name, case.size, format_milliseconds(cold_seconds), format_milliseconds(warm_seconds)]
        cells += [f"{measure_peak_megabytes(case.run):.1f}", "", "", ""]
        if case.baseline:
            baseline_seconds = measure_min_time(case.baseline)
            cells[5:7] = format_milliseconds(baseline_seconds), f"{baseline_seconds / warm_seconds:,.0f}×"
            if case.goal:
                cells[7] = (
                    f"{case.goal:g}× {'met' if baseline_seconds / warm_seconds >= case.goal else 'MISSED'}"
                )
        print("| " + " | ".join(cells) + " |", flush=True)


def format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"
