"""Time the imports, and the compilation on a first launch."""

import subprocess
import sys
import tempfile
import time

from benchmarks.pages import run_benchmark_server
from tests.pages.browser import BrowserClient, launch_chromium


def report_import_times() -> None:
    """Print the minimum time of each import in a new interpreter."""
    print("| Import | ms |\n|---|---|")
    for statement in ("import perceptlib", "from perceptlib import cues", "from perceptlib import chunks"):
        timing_code = (
            f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
        )
        import_seconds = min(
            float(subprocess.check_output([sys.executable, "-c", timing_code])) for _ in range(3)
        )
        print(f"| `{statement}` | {import_seconds * 1e3:,.1f} |", flush=True)


def report_first_launch(browser: object) -> None:
    """Print the time to each dashboard's first result, with an empty numba cache."""
    print("\n| First-ever launch | Seconds from the command to a result | CPU seconds of its kernel |")
    print("|---|---|---|")
    for notebook_name, result_selector in (("ventriloquist", "text=R² ="), ("chunks", r"text=/\(\d+%\)/")):
        start_time = time.perf_counter()
        with (
            tempfile.TemporaryDirectory() as cache_directory,
            run_benchmark_server(NUMBA_CACHE_DIR=cache_directory) as server,
        ):
            browser_client = BrowserClient(browser, server)
            browser_client.open_notebook(notebook_name, result_selector)
            elapsed_seconds, cpu_seconds = (
                time.perf_counter() - start_time,
                sum(server.list_kernels()[0].cpu_times()[:2]),
            )
            print(f"| {notebook_name} | {elapsed_seconds:.1f} | {cpu_seconds:.1f} |", flush=True)
            browser_client.close()


def main() -> None:
    """Print both reports."""
    report_import_times()
    with launch_chromium() as browser:
        report_first_launch(browser)


if __name__ == "__main__":
    main()
