"""The widget kit in a browser, on a small page that uses nothing else."""

import sys

import nbformat
import pytest
from playwright.sync_api import expect

from perceptlib.server import NOTEBOOK_DIRECTORY
from tests.pages.browser import (
    PHONE,
    BrowserClient,
    click_button,
    download_file,
    find_slider,
    run_server,
    set_slider,
)

PAGE_SOURCE = """
import threading
from perceptlib.errors import Hint, InputError
from perceptlib.plots.style import Plot
from perceptlib.widgets import controls, layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.panel import Panel

class Line(Plot):
    def __init__(self):
        super().__init__(size=(4, 9))
        self.set_labels("A line", "Time", "Height")
        self.text = self.moving(self.ax.text(0.5, 0.5, ""))
    def update(self, text):
        self.text.set_text(text)
    def table(self):
        return {"text": [self.text.get_text()]}

def update_figure():
    if p.value == 1:
        raise InputError.from_value("p", 1, Hint("Omit it", "p", None))
    figure.update(f"using {p.value} {sigma.value} {count.value}")
    storage.save(p=p.value)

def run_blocking_job():
    release.wait(100)
    yield "the result"

def show_result(text):
    figure.update(text)
    figure.set_model_label("Roach & co", "omega = 0.2")
    figure.offer()
    files.offer()
    storage.save(file={"content": large_content})

def restore_state(entries):
    p.value = entries["p"]
    panel.message.show_message(f"file restored: {entries['file']['content'] == large_content}")

panel, release, large_content = Panel(), threading.Event(), bytes(range(256)) * 45_000  # over 10 MB
p, sigma = controls.slider("p", 0.28, 0, 1), controls.log_slider("sigma", 9.2, 0.3, 40)
count, figure = controls.count_slider("count", 3, 1, 2000), LiveFigure(Line(), "line")
files, storage = Download({"Results": ("results.txt", lambda: "done")}), panel.keep("test/1", restore_state)
actions = {
    "Reset": lambda: setattr(sigma, "value", 9.2),
    "Start": lambda: panel.run(run_blocking_job(), show_result, outputs=[figure]),
    "Stop": panel.cancel_jobs,
    "Finish": release.set,
}
buttons = [controls.button(label) for label in actions]
for button in buttons:
    panel.on_click(button, actions[button.description])
panel.on_change([p, sigma, count], update_figure)
panel.arrange(layout.row(layout.sidebar(p, sigma, count, layout.row(*buttons), files), figure))
update_figure()
panel
"""


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    directory, notebook = (
        tmp_path_factory.mktemp("pages"),
        nbformat.read(NOTEBOOK_DIRECTORY / "ventriloquist.ipynb", 4),
    )
    notebook.cells[-1].source = PAGE_SOURCE
    nbformat.write(notebook, directory / "kit.ipynb")
    code = f"from perceptlib import cli; cli.NOTEBOOK_DIRECTORY = cli.Path({str(directory)!r}); cli.main()"
    with run_server(command=(sys.executable, "-c", code)) as server:
        yield server


@pytest.mark.main_path
def test_slider_displays_the_value_in_use(browser_client):
    browser_client.context.add_init_script(  # a browser so slow that anywidget's 2 s timeout expires at once
        "const timeout = AbortSignal.timeout.bind(AbortSignal);"
        "AbortSignal.timeout = ms => timeout(ms === 2000 ? 0 : ms)"
    )
    page = browser_client.open_notebook("kit")
    figure = page.locator(".pl-figure")
    for label, input_text, expected_text in [
        ("sigma", "4.1", "0.28 4.1 3"),
        ("p", "0,725", "0.725 4.1 3"),
        ("count", "1,500", "0.725 4.1 1500"),
        ("count", "2.6", "0.725 4.1 3"),
        ("sigma", "99", "0.725 40.0 3"),
        ("p", "a lot", "0.725 40.0 3"),
    ]:
        set_slider(page, label, input_text)
        expect(figure).to_contain_text(f"using {expected_text}")
        displayed_values = [float(readout.input_value()) for readout in page.locator(".widget-readout").all()]
        assert displayed_values == [float(number) for number in expected_text.split()]
    expect(page.get_by_text("Type a number from 0 to 1.")).to_be_visible()
    click_button(page, "Reset")
    expect(page.get_by_label("Type a value: sigma")).to_have_value("9.2")
    for key, expected_text in (("ArrowLeft", "9.0"), ("ArrowRight", "9.2"), ("Home", "0.3")):
        find_slider(page, "sigma").press(key)
        expect(figure).to_contain_text(f"using 0.725 {expected_text} 3")
    expect(page.get_by_role("img", name="A line. Height against Time.")).to_be_visible()


@pytest.mark.main_path
def test_stale_results_are_marked_and_results_survive_a_lost_kernel_and_a_reload(browser_client):
    page = browser_client.open_notebook("kit")
    figure = page.locator(".pl-figure")

    def assert_stale_label(label):
        expect(figure.get_by_text("CSV")).to_be_hidden()
        overlay_script = "getComputedStyle(document.querySelector('.pl-figure'), '::after').content"
        page.wait_for_function(f"{overlay_script}.includes({label!r})")

    set_slider(page, "p", 1)
    expect(page.locator(".pl-error")).to_have_text("p is 1.")
    assert_stale_label("Out of date")
    set_slider(page, "p", 0.6)
    expect(figure.get_by_text("CSV")).to_be_visible()
    click_button(page, "Start")
    assert_stale_label("Updating")
    click_button(page, "Stop")
    assert_stale_label("Out of date")
    click_button(page, "Start")
    click_button(page, "Finish")
    expect(figure.get_by_text("CSV")).to_be_visible()

    page.evaluate("() => { WebSocket.prototype.send = () => {}; }")  # disconnects the kernel
    downloads = dict(download_file(page, button) for button in page.locator(".pl-download button").all())
    assert downloads["results.txt"] == b"done" and b"the result" in downloads["line-roach-co.csv"]
    assert downloads["line-roach-co.png"].startswith(b"\x89PNG")
    assert all(
        text in downloads["line-roach-co.svg"] for text in (b"the result", b"Roach &amp; co: omega = 0.2")
    )

    page.reload()
    expect(page.get_by_text("file restored: True")).to_be_visible()
    expect(figure).to_contain_text("using 0.6")
    other_tab = browser_client.open_notebook("kit")
    set_slider(other_tab, "count", 4)
    expect(other_tab.locator(".pl-figure")).to_contain_text("using 0.28 9.2 4")


def test_slider_and_plot_share_the_viewport_on_a_phone(browser, server):
    browser_client = BrowserClient(browser, server, PHONE, has_touch=True, is_mobile=True)
    page = browser_client.open_notebook("kit")
    expect(page.locator(".pl-static")).to_be_in_viewport(ratio=0.5)
    expect(find_slider(page, "sigma")).to_be_in_viewport(ratio=1)
    plot_bounds, slider_bounds = (
        page.locator(".pl-static").bounding_box(),
        find_slider(page, "sigma").bounding_box(),
    )
    assert slider_bounds["y"] - plot_bounds["y"] > PHONE["height"] / 2 and slider_bounds["height"] >= 40
    browser_client.close()
