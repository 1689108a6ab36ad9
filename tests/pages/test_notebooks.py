"""Every notebook runs without errors under Voilà, renders all its output and is accessible."""

import nbformat
import pytest
from playwright.sync_api import expect

from perceptlib.server import NOTEBOOK_DIRECTORY
from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import PHONE

STDERR_SELECTOR = '[data-mime-type="application/vnd.jupyter.stderr"]'
NOTEBOOK_NAMES = sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb"))


def read_notebook(name):
    return nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", as_version=4)


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_notebook_has_no_outputs_and_is_linked_from_the_index(name):
    notebook = read_notebook(name)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert notebook.metadata.voila.template == "perceptlib"
    assert name == "index" or any(f"{name}.ipynb" in cell.source for cell in read_notebook("index").cells)


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_notebook_renders_under_voila(browser_client, name):
    """Voilà executes every cell, and shows the traceback of one that fails."""
    page = browser_client.open_notebook(name, ready="#rendered_cells h1")
    page.wait_for_function(
        "!document.querySelector('script[type=\"application/vnd.voila.cell-output+json\"]')"
    )
    for output in page.locator(f".jp-OutputArea-output:not({STDERR_SELECTOR})").all():
        expect(output.locator("xpath=*").first).to_be_attached()
        expect(output).not_to_contain_text("Loading widget")
        assert output.bounding_box()["height"] > 10
    for figure in page.locator(".pl-figure:visible").all():
        expect(figure.locator(".pl-static svg")).to_be_visible()
    error_elements = page.locator(f"{STDERR_SELECTOR}, .jupyter-widgets-error-widget, .pl-error")
    # A slow machine may show a progress bar, which is not an error.
    assert [text for text in error_elements.all_inner_texts() if text.strip() and "%|" not in text] == []
    assert (
        page.evaluate("[...document.images].filter(image => !image.naturalWidth).map(image => image.src)")
        == []
    )
    violations = find_accessibility_violations(page)
    top_level_tabs = page.locator(".pl-tabs:visible").first.locator("button")
    for tab in top_level_tabs.all()[1:]:
        previous_view = page.locator(".pl-tabs + .pl-column > *").first.element_handle()
        tab.press("Enter")
        page.wait_for_function("view => !view.isConnected", arg=previous_view)
        expect(page.get_by_text("Drawing…")).to_have_count(0)
        violations += find_accessibility_violations(page)
    assert not violations, "\n".join(dict.fromkeys(violations))
    page.set_viewport_size(PHONE)
    page.wait_for_function("document.getElementById('rendered_cells').scrollWidth <= innerWidth")
