"""Measure the dashboards in a browser: the latency from each control to the screen.

Arguments select sections: slider, choices, every_control and loading. The default is all but loading.
"""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import ipywidgets
import nbformat
import numpy as np
import psutil
from playwright.sync_api import ElementHandle, Locator, Page

from perceptlib.server.lab import copy_notebooks
from perceptlib.widgets.slider import Slider
from perceptlib.widgets.ventriloquist import Ventriloquist
from perceptlib.widgets.ventriloquist.options import OBSERVERS, TASKS
from tests.pages.browser import BrowserClient, Server, find_slider, launch_chromium, run_server
from tests.widgets.test_ventriloquist import find_widgets, select_option, set_checkbox

#: For each dashboard, a selector that matches once it has loaded.
READY_SELECTORS = {
    "ventriloquist": ".pl-figure-responses .pl-moving text",
    "chunks": ".pl-figure .pl-static svg",
    "fit": ".pl-button",
}
#: How ``LATENCY_SCRIPT`` operates each type of control, by selector.
CONTROL_ACTIONS = {
    "input[type=range]": "step",
    "input[type=checkbox]": "click",
    ".pl-button:enabled": "click",
    "select": "next",
}
LABEL_SCRIPT = "control => control.closest('.jupyter-widgets').innerText.split('\\n')[0].slice(0, 45)"

#: Baseline pages: a minimal page that imports numba, and Figure 2 redrawn in full at each change.
BASELINES = {
    "bare": "import ipywidgets, numba, numpy\nipywidgets.FloatSlider()",
    "redraw": """
import io, ipywidgets, numpy as np
from matplotlib.figure import Figure
from perceptlib import cues, published
from perceptlib.widgets import controls
human, task, x = published.beierholm_figure2(), cues.Buttons(published.POSITIONS), np.linspace(-25, 25, 81)
control, image = controls.slider("p_common", 0.28, 0, 1), ipywidgets.Image(_dom_classes=["pl-moving"])
def redraw_figure(_=None):
    observer = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT | {"p_common": control.value})
    model, figure, file = cues.predict(observer, task), Figure(figsize=(10.5, 6)), io.BytesIO()
    grid, side = figure.subfigures(1, 2, width_ratios=[3, 2])
    for i, ax in enumerate(grid.subplots(6, 6, sharex=True, sharey=True).flat[:35]):
        ax.plot(model.visual[i], "-", model.auditory[i], "--", human.visual[i], ".", human.auditory[i], ".")
    bias, plane = side.subplots(2)
    bias.plot(*model.bias())
    plane.contourf(x, x, observer.common_cause(x[:, None], x))
    figure.savefig(file, format="png")
    image.value = file.getvalue()
control.observe(redraw_figure, "value")
redraw_figure()
ipywidgets.VBox([control, image], _dom_classes=["pl-panel"])""",
}

#: Operates a control, and returns the milliseconds until three events are painted: the ``first`` change
#: outside the control, the first change to a ``figure``, and the ``last`` change. It waits ``timeoutMs`` for
#: a first change, and ends after ``idleMs`` without one.
LATENCY_SCRIPT = """async (control, [action, idleMs, timeoutMs]) => {
  const controlWidget = control.closest(".jupyter-widgets"), latencies = {};
  let lastChangeTime = performance.now();
  const observer = new MutationObserver(mutations => {
    const targets = mutations.map(mutation => mutation.target).filter(node => !controlWidget.contains(node));
    if (!targets.length) return;
    lastChangeTime = performance.now();
    const isFigureChange = targets.some(node => node.closest?.(".pl-moving"));
    requestAnimationFrame(() => setTimeout(() => {
      latencies.last = performance.now() - startTime;
      latencies.first ??= latencies.last;
      if (isFigureChange) latencies.figure ??= latencies.last;
    }));
  });
  observer.observe(document.body, { subtree: true, childList: true, attributeFilter: ["src", "class"] });
  const startTime = performance.now();
  if (action === "click") control.click();
  else if (action === "next") {
    control.selectedIndex = (control.selectedIndex + 1) % control.length;
    control.dispatchEvent(new Event("change", { bubbles: true }));
  } else {
    const lastDirection = control.dataset.direction;
    const isIncrement = lastDirection ? lastDirection === "down" : control.value === "0";
    control.dataset.direction = isIncrement ? "up" : "down";
    isIncrement ? control.stepUp() : control.stepDown();
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const deadline = startTime + timeoutMs + 1000; // some controls start a long-running job
  while (performance.now() < Math.min(lastChangeTime + (latencies.first ? idleMs : timeoutMs), deadline))
    await new Promise(resolve => setTimeout(resolve, 20));
  observer.disconnect();
  return latencies;
}"""


@contextmanager
def run_benchmark_server(fork: bool = True, **environment: str) -> Iterator[Server]:
    """Run the server with the baseline pages added. ``fork`` uses the fork server, which needs Linux."""
    with tempfile.TemporaryDirectory() as directory:
        copy_notebooks(Path(directory))
        for name, source in BASELINES.items():
            notebook = nbformat.read(Path(directory, "ventriloquist.ipynb"), as_version=4)
            notebook.cells[-1].source = source
            nbformat.write(notebook, Path(directory, f"{name}.ipynb"))
        code = f"from perceptlib import cli; cli.NOTEBOOK_DIRECTORY = cli.Path({directory!r}); cli.main()"
        if not fork:
            code = f"from perceptlib.server.kernels import fork_server; fork_server.CAN_FORK = False; {code}"
        with run_server(command=(sys.executable, "-c", code), env=os.environ | environment) as server:
            yield server


def measure_slider_latency(page: Page, label: str, step_count: int) -> float:
    """Return the median milliseconds from one step of a slider to the last change on the screen."""
    handle = find_slider(page, label).element_handle()
    latencies = [handle.evaluate(LATENCY_SCRIPT, ["step", 100, 20_000]) for _ in range(step_count)]
    return statistics.median(latency["last"] for latency in latencies)


def find_newest_kernel(server: Server) -> psutil.Process:
    """Return the kernel process that started last."""
    return max(server.list_kernels(), key=psutil.Process.create_time)


def report_load_times(client: BrowserClient) -> None:
    """Print each page's load time with and without the fork server, and its kernel's memory."""
    selectors = {"bare": ".noUi-handle", **READY_SELECTORS}
    load_seconds, kernel_megabytes = defaultdict(list), {}
    with run_benchmark_server(fork=False) as unforked_server:
        unforked_client = BrowserClient(client.context.browser, unforked_server)
        # Interleaved, so that background load affects every page equally. Round 0 warms the caches.
        for round_index, name, current_client in product(range(4), selectors, (unforked_client, client)):
            page = current_client.context.new_page()
            page.goto(f"{current_client.server.url}/voila/render/{name}.ipynb", wait_until="commit")
            load_ms_handle = page.wait_for_function(
                f"document.querySelector({selectors[name]!r}) && performance.now()"
            )
            load_seconds[name, current_client].append(load_ms_handle.json_value() / 1e3)
            if round_index == 0 and current_client is unforked_client:
                page.wait_for_timeout(4000)
                kernel_megabytes[name] = find_newest_kernel(unforked_server).memory_info().rss / 1e6
            page.goto("about:blank")
            page.wait_for_timeout(500)
            page.close()
        unforked_client.close()
    median_seconds = {key: statistics.median(durations[1:]) for key, durations in load_seconds.items()}
    print("| Page | Load ms | Ratio | Not forked | Ratio | Kernel MB |\n" + "|---" * 6 + "|")
    for name in selectors:
        durations = median_seconds[name, client], median_seconds[name, unforked_client]
        cells = [
            f"{duration * 1e3:,.0f} | {duration / median_seconds['bare', unforked_client]:.2f}×"
            for duration in durations
        ]
        print(f"| {name} | {' | '.join(cells)} | {kernel_megabytes[name]:.0f} |", flush=True)


def report_slider_latency(client: BrowserClient) -> None:
    """Print the latency of one slider, with each process's CPU time, which is robust to background load."""
    page = client.open_notebook("redraw", "img")
    baseline_ms = measure_slider_latency(page, "p_common", 3)
    page.goto("about:blank")
    page, step_count = client.open_notebook("ventriloquist", READY_SELECTORS["ventriloquist"]), 40
    measure_slider_latency(page, "p_common", 4)
    devtools = client.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    processes = find_newest_kernel(client.server), psutil.Process(client.server.process.pid)

    def read_cpu_seconds() -> np.ndarray:
        metrics = {
            metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]
        }
        return np.array([*(sum(process.cpu_times()[:2]) for process in processes), metrics["TaskDuration"]])

    initial_cpu_seconds = read_cpu_seconds()
    latency_ms = measure_slider_latency(page, "p_common", step_count)
    cpu_ms = (read_cpu_seconds() - initial_cpu_seconds) * 1e3 / step_count
    cpu_text = "kernel {:.0f}, server {:.0f}, browser {:.0f}".format(*cpu_ms)
    print(
        f"Slider to pixels: {latency_ms:.0f} ms (CPU: {cpu_text}); a full redraw, {baseline_ms:.0f} ms; "
        f"{baseline_ms / latency_ms:.0f}×."
    )
    page.goto("about:blank")


def report_kernel_times() -> None:
    """Print the kernel's CPU time for one slider step, for each observer and task, without a browser."""
    page = Ventriloquist()
    set_checkbox(page, "More")
    components = {"Form of the noise": "saturating", "Form of the prior": "peaked"}
    rows = [(name, name, False, {}) for name in OBSERVERS]
    rows.append(("Fixed criterion", "Causal inference", True, {}))
    rows += [(f"{name}, saturating, peaked", name, False, components) for name in list(OBSERVERS)[:4]]
    rows.append(("Fixed criterion, saturating, peaked", "Causal inference", True, components))
    print("\n| CPU ms a step of a slider | " + " | ".join(TASKS) + " |\n|---" + "|---" * len(TASKS) + "|")
    for title, observer_name, has_criterion, selections in rows:
        next(find_widgets(page, ipywidgets.Button, "Reset")).click()
        select_option(page, "Observer", observer_name)
        if has_criterion:
            set_checkbox(page, "A fixed")
        for menu_label, option_label in selections.items():
            select_option(page, menu_label, option_label)
        cells = []
        for task_name in TASKS:
            select_option(page, "Task", task_name)
            slider = next(slider for slider in find_widgets(page, Slider) if "sigma_a" in slider.description)
            cpu_seconds = []
            for factor in (1.05, 1 / 1.05):
                start_time = time.process_time()
                slider.value *= factor
                cpu_seconds.append(time.process_time() - start_time)
            cells.append(page.message.value or f"{min(cpu_seconds) * 1e3:.0f}")
        print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


def report_control_latency(page_name: str, control: Locator | ElementHandle, action: str, label: str) -> None:
    """Operate one control, and print its row."""
    latencies = control.evaluate(LATENCY_SCRIPT, [action, 400, 1500])
    cells = [f"{latencies[key]:,.0f}" if key in latencies else "–" for key in ("first", "figure", "last")]
    print(f"| {page_name} | {label} | " + " | ".join(cells) + " |", flush=True)


def find_unmeasured_control(page: Page, measured_labels: set[str]) -> tuple[ElementHandle, str, str] | None:
    """Return the first visible control whose label is not in ``measured_labels``, its action and label."""
    for selector, action in CONTROL_ACTIONS.items():
        for control in page.locator(f"{selector}:visible").element_handles():
            label = control.evaluate(LABEL_SCRIPT)
            if label not in measured_labels:
                return control, action, label
    return None


def report_all_controls(client: BrowserClient) -> None:
    """Print the latency of every tab and control of every dashboard, including those that others reveal."""
    print("\nA dash is no change on the page, as when a box only chooses what a later fit does.")
    print("\n| Page | Control | Response ms | Picture ms | Settled ms |\n" + "|---" * 5 + "|")
    for page_name, selector in READY_SELECTORS.items():
        page, measured_labels = client.open_notebook(page_name, selector), set()
        page.wait_for_timeout(3000)
        tabs = page.locator(".pl-tabs button:visible")
        for tab_index in range(max(tabs.count(), 1)):
            if tab_index > 0:
                tab = tabs.nth(tab_index)
                report_control_latency(page_name, tab, "click", f"Tab: {tab.inner_text()}")
            while match := find_unmeasured_control(page, measured_labels):
                control, action, label = match
                measured_labels.add(label)
                report_control_latency(page_name, control, action, label)
        page.goto("about:blank")


def main() -> None:
    """Run the sections that the command line names."""
    browser_reports = {
        "slider": report_slider_latency,
        "every_control": report_all_controls,
        "loading": report_load_times,
    }
    sections = set(sys.argv) & {"choices", *browser_reports} or {"slider", "choices", "every_control"}
    if "choices" in sections:
        report_kernel_times()
    reports = [report for name, report in browser_reports.items() if name in sections]
    if reports:
        with launch_chromium() as browser, run_benchmark_server() as server:
            client = BrowserClient(browser, server)
            for report in reports:
                report(client)
            client.close()


if __name__ == "__main__":
    main()
