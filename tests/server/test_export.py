"""Exported lessons, read from the disk in a browser with no scripts and no server."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from perceptlib.server.export import export_lessons
from perceptlib.widgets.controls import count_slider
from perceptlib.widgets.lesson import Explore
from perceptlib.widgets.static_html import render_static_html
from tests.pages.browser import LAPTOP, PHONE
from tests.server.client import wait_until

MARKDOWN_SOURCE = r"""# First
Is $a < b$? See [the next](lesson2_b.ipynb#End) or [a dashboard](chunks.ipynb).

$$\frac{1}{1 + e^{-z}}$$

<details><summary>Solution</summary>

It is $z^2$.

</details>
"""
SLOW_PANEL_SOURCE = """
import time
from perceptlib.plots.style import Plot
from perceptlib.widgets import controls, layout
from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.panel import Panel

def yield_after_delay():
    time.sleep(0.3)
    yield "the late result"

def show_text(text):
    figure.plot.moving(figure.plot.ax.text(0.5, 0.5, text))
    figure.redraw_artists()

panel, figure = Panel(), LiveFigure(Plot(), "slow")
panel.arrange(layout.row(layout.sidebar(controls.slider("Noise <sd>", 0.25, 0, 1)), figure))
panel.run(yield_after_delay(), show_text)
panel
"""
FAILING_PANEL_SOURCE = """
from perceptlib.widgets.panel import Panel
panel = Panel()
panel.run((float(text) for text in ["nonsense"]), print)
panel
"""


def write_notebook(path, title, *cells):
    """Write a notebook of ``cells``."""
    nbformat.write(new_notebook(cells=list(cells), metadata={"title": title}), path)


@contextmanager
def open_offline_page(browser, path):
    """Yield a page without JavaScript, and fail if it requests anything but the exported pages."""
    context, request_urls = browser.new_context(viewport=LAPTOP, java_script_enabled=False, offline=True), []
    context.on("request", lambda request: request_urls.append(request.url))
    page = context.new_page()
    page.goto(path.as_uri())
    yield page
    context.close()
    assert all(url.startswith(path.parent.as_uri()) and ".html" in url for url in request_urls), request_urls


def test_exported_lesson_is_complete_without_a_kernel(browser, tmp_path):
    code_cells = new_code_cell(SLOW_PANEL_SOURCE), new_code_cell("print('<b>' + 'printed')\nPlot()")
    write_notebook(tmp_path / "lesson1_a.ipynb", "First", new_markdown_cell(MARKDOWN_SOURCE), *code_cells)
    write_notebook(tmp_path / "lesson2_b.ipynb", "Second", new_markdown_cell("# Second\n## End"))
    write_notebook(tmp_path / "chunks.ipynb", "Not a lesson", new_code_cell("1 / 0"))
    with open_offline_page(browser, export_lessons(tmp_path, tmp_path / "site")) as page:
        assert page.get_by_role("link").all_inner_texts() == ["First", "Second"]
        page.get_by_role("link", name="First").click()
        expect(page.locator(".pl-moving svg")).to_contain_text("the late result")
        assert page.locator(".pl-moving").bounding_box() == page.locator(".pl-static").bounding_box()
        assert page.locator(".pl-slider").inner_text().split() == ["Noise", "<sd>", "0.25"]
        assert page.locator("img").bounding_box()["height"] > 100
        body_text = page.locator("body").inner_text()
        assert "<b>printed" in body_text and "import" not in body_text and "$" not in body_text
        expect(page.locator("math mfrac")).to_be_visible()
        expect(page.locator("details math")).to_be_hidden()
        page.get_by_text("Solution").click()
        expect(page.locator("details math")).to_be_visible()
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.get_by_role("link", name="a dashboard").click()
        expect(page.locator(":target")).to_have_text("Live pages")
        page.go_back()
        page.get_by_role("link", name="the next").click()
        expect(page.locator("h2:target")).to_contain_text("End")


def test_widget_error_aborts_the_export(tmp_path):
    write_notebook(tmp_path / "lesson1.ipynb", "Broken", new_code_cell(FAILING_PANEL_SOURCE))
    with pytest.raises(CellExecutionError, match="could not convert"):
        export_lessons(tmp_path, tmp_path / "site")


def test_unrelated_index_page_is_not_overwritten(tmp_path):
    write_notebook(tmp_path / "lesson1.ipynb", "First", new_markdown_cell("# First"))
    (tmp_path / "index.html").write_text("My course")
    with pytest.raises(FileExistsError, match=r"index\.html"):
        export_lessons(tmp_path, tmp_path)
    assert (tmp_path / "index.html").read_text() == "My course"


def test_static_variants_are_exported_as_collapsed_sections():
    def describe_square(n):
        yield f"Its square is {n * n}."

    panel = Explore(
        str, {"n": count_slider("n", 2, 1, 9)}, [], compute=describe_square, stills={"See <3>": {"n": 3}}
    )
    visible_html, collapsed_html = render_static_html(panel).split("<details")
    assert (
        "square is 4" in visible_html
        and "square is 9" in collapsed_html
        and "See &lt;3&gt;" in collapsed_html
    )


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_sigint_ends_the_export_without_a_traceback(tmp_path):
    blocking_cell = new_code_cell("open('started', 'w'); import time; time.sleep(600)")
    write_notebook(tmp_path / "lesson1_a.ipynb", "Endless", blocking_cell)
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    script += "from perceptlib import cli; cli.NOTEBOOK_DIRECTORY = cli.Path.cwd(); cli.main(['export'])"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        wait_until((tmp_path / "started").exists)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == b"perceptlib: stopped."
    assert process.returncode == 130
