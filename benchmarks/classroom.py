"""Load-test one server with a class, over loopback: ``python -m benchmarks.classroom [STUDENT_COUNT]``.

One student uses a browser. The others are scripts that join at a constant rate, fetch the static files that
the browser fetched, open a lesson, and answer a question every few seconds. They share the server's cores.
"""

import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from html import unescape
from itertools import cycle
from urllib.parse import urlsplit

import numpy as np
import psutil

from perceptlib._warmup import compile_all_kernels
from tests.pages.browser import BrowserClient, Server, launch_chromium, run_server
from tests.server.client import HttpClient, PageClient

LESSON_NAME = "lesson1_two_cues"
JOIN_INTERVAL_SECONDS = 1.15
ANSWER_INTERVAL_RANGE = (4, 10)
#: How long the run continues after the last student has joined.
TRAILING_SECONDS = 15
PAGE_NAMES = ("index", LESSON_NAME, "ventriloquist", "chunks", "fit", "try_shapes")


def sum_over_processes(server: Server, measure_process: Callable[[psutil.Process], float]) -> float:
    """Sum a measurement over the server and its descendants."""
    total = 0.0
    for process in server.list_processes():
        with suppress(psutil.NoSuchProcess):
            total += measure_process(process)
    return total


def measure_megabytes(server: Server) -> float:
    """Return the proportional set size, in which shared memory counts once."""
    return sum_over_processes(server, lambda process: process.memory_full_info().pss / 1e6)


def measure_cpu_seconds(server: Server) -> float:
    """Return the user and system CPU time so far."""
    return sum_over_processes(server, lambda process: sum(process.cpu_times()[:2]))


def wait_until_idle(server: Server) -> None:
    """Wait until the server uses under 5% of a core."""
    previous_seconds = -1.0
    while (cpu_seconds := measure_cpu_seconds(server)) - previous_seconds > 0.02:
        previous_seconds = cpu_seconds
        time.sleep(0.4)


def report_marginal_page_cost(browser_client: BrowserClient, page_names: Sequence[str] = PAGE_NAMES) -> None:
    """Print the memory, CPU time and latency of a second instance of each page."""
    print("| One more page | MB | CPU s, with its first job | Served, s | On screen, s |")
    print("|---" * 5 + "|")
    server = browser_client.server
    client = HttpClient(server).join_room("Grace")
    for page_name in page_names:
        first_page = client.open_notebook(page_name)  # loads what later pages share
        wait_until_idle(server)
        initial_megabytes, initial_cpu_seconds = measure_megabytes(server), measure_cpu_seconds(server)
        start_time = time.perf_counter()
        second_page = client.open_notebook(page_name)
        response_seconds = time.perf_counter() - start_time
        second_page.connect_socket().fetch_widget_states()
        wait_until_idle(server)
        added_megabytes = measure_megabytes(server) - initial_megabytes
        cpu_seconds = measure_cpu_seconds(server) - initial_cpu_seconds
        first_page.shutdown_kernel()
        second_page.shutdown_kernel()
        page = browser_client.context.new_page()
        page.goto(f"{browser_client.url}/voila/render/{page_name}.ipynb", wait_until="commit")
        render_time_script = (
            "document.querySelector('.pl-panel, .pl-cards')?.offsetHeight && performance.now()"
        )
        render_seconds = page.wait_for_function(render_time_script).json_value() / 1e3
        page.goto("about:blank")
        timings_text = f"{cpu_seconds:.2f} | {response_seconds:.2f} | {render_seconds:.2f}"
        print(f"| {page_name} | {added_megabytes:.0f} | {timings_text} |", flush=True)


def find_choices(page: PageClient) -> list[tuple[str, str, str]]:
    """Return (question title, choice text, button id) for every choice of every question."""
    states, choices = page.fetch_widget_states(), []
    for quiz_state in (state for state in states.values() if "pl-quiz" in state.get("_dom_classes", ())):
        descendant_ids = [child.removeprefix("IPY_MODEL_") for child in quiz_state["children"]]
        for model_id in descendant_ids:  # breadth-first search: the list grows during the loop
            descendant_ids += [
                child.removeprefix("IPY_MODEL_") for child in states[model_id].get("children", ())
            ]
        html = "".join(str(states[model_id].get("value")) for model_id in descendant_ids)
        title = unescape(re.search('data-question="(.*?)"', html)[1])
        button_ids = [
            model_id for model_id in descendant_ids if "pl-choice" in states[model_id]["_dom_classes"]
        ]
        choices += [(title, states[model_id]["description"], model_id) for model_id in button_ids]
    return choices


def measure_feedback_latency(page: PageClient, button_id: str) -> float:
    """Click a choice, and return the seconds until its feedback has arrived."""
    start_time = time.perf_counter()
    replies = page.send_comm_message(button_id, method="custom", content={"event": "click"})
    assert any(reply["content"].get("data", {}).get("state", {}).get("value") for reply in replies)
    return time.perf_counter() - start_time


def simulate_student(
    server: Server, index: int, static_paths: list[str], start_time: float, end_time: float
) -> tuple[PageClient, float, list[float]]:
    """Return the open page, the seconds from joining until it was loaded, and each feedback latency."""
    time.sleep(max(0, start_time - time.perf_counter()))
    client, rng, latencies = HttpClient(server).join_room(f"Student {index}"), random.Random(index), []
    client.open_notebook("index").shutdown_kernel()
    page = client.open_notebook(LESSON_NAME)
    for path in static_paths:
        client.get(path).raise_for_status()
    choices = cycle(find_choices(page.connect_socket()))
    load_seconds = time.perf_counter() - start_time
    while not latencies or time.perf_counter() < end_time:
        time.sleep(rng.uniform(*ANSWER_INTERVAL_RANGE))
        title, response, button_id = next(choices)
        latencies.append(measure_feedback_latency(page, button_id))
        item = {"format": "perceptlib.answer", "version": 1, "question": title, "given": response}
        item |= {"code": f"s{index}a{len(latencies)}", "started": int(time.time() * 1e3)}
        client.post("/room/work", json={"page": LESSON_NAME, "items": [item]}).raise_for_status()
    return page, load_seconds, latencies


def report_class_load(browser_client: BrowserClient, student_count: int, static_paths: list[str]) -> None:
    """Run the class, and print its latencies and the server's use of memory and CPU."""
    server = browser_client.server
    initial_cpu_seconds, start_time = measure_cpu_seconds(server), time.perf_counter()
    browser_client.open_notebook(LESSON_NAME, ".pl-choice").locator(".pl-choice").first.click()
    end_time, peak_megabytes = start_time + student_count * JOIN_INTERVAL_SECONDS + TRAILING_SECONDS, 0.0
    join_delays = {index: index * JOIN_INTERVAL_SECONDS for index in range(1, student_count)}
    with ThreadPoolExecutor(student_count) as executor:
        futures = [
            executor.submit(simulate_student, server, index, static_paths, start_time + delay, end_time)
            for index, delay in join_delays.items()
        ]
        while not all(future.done() for future in futures):
            peak_megabytes = max(peak_megabytes, measure_megabytes(server))
            time.sleep(10)
    _pages, load_seconds, latencies = zip(*(future.result() for future in futures), strict=True)
    latencies = np.concatenate(latencies)
    last_load_seconds = max(np.add(load_seconds, list(join_delays.values())))
    peak_megabytes = max(peak_megabytes, measure_megabytes(server))
    median_seconds, latency_ms = statistics.median(load_seconds), np.percentile(latencies, 95) * 1e3
    print(f"\n| {student_count} students | |\n|---|---|")
    print(f"| The last had the lesson open after | {last_load_seconds:.0f} s |")
    print(f"| Joining to lesson, median and longest | {median_seconds:.1f}, {max(load_seconds):.1f} s |")
    print(f"| Feedback on {len(latencies)} answers, 95th percentile | {latency_ms:.0f} ms |")
    print(f"| Most memory, with {len(server.list_kernels())} kernels | {peak_megabytes:,.0f} MB |")
    print(
        f"| CPU of the server and those kernels | {measure_cpu_seconds(server) - initial_cpu_seconds:.0f} s |"
    )


def report_latency_under_load(server: Server, job_count: int = 8) -> None:
    """Print the worst feedback latency while other students run a long notebook, until the server exits."""
    page = HttpClient(server).join_room("Grace").open_notebook(LESSON_NAME).connect_socket()
    choices = find_choices(page)
    clients = [HttpClient(server).join_room(f"Busy {index}") for index in range(job_count)]
    _responses = [client.get("/voila/render/paper_figures.ipynb", stream=True) for client in clients]
    time.sleep(2)
    latencies = []
    for *_, button_id in choices:
        time.sleep(0.2)
        latencies.append(measure_feedback_latency(page, button_id))
    print(f"| Slowest feedback beside {job_count} students' long jobs | {max(latencies) * 1e3:.0f} ms |")


def main() -> None:
    """Print the three reports."""
    student_count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    compile_all_kernels()
    with launch_chromium() as browser, run_server("--room") as server:
        browser_client, requested_paths = BrowserClient(browser, server), set()
        browser_client.context.on("request", lambda request: requested_paths.add(urlsplit(request.url).path))
        browser_client.context.request.post(f"{server.url}/join", form={"code": server.token, "name": "Ada"})
        browser_client.open_notebook(LESSON_NAME, "mjx-container").goto("about:blank")
        static_paths = [
            path
            for path in requested_paths
            if re.match("/voila/(static|templates|labextensions|files)/", path)
        ]
        report_marginal_page_cost(browser_client)
        report_class_load(browser_client, student_count, static_paths)
        browser_client.close()
        report_latency_under_load(server)


if __name__ == "__main__":
    main()
