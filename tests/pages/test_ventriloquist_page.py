"""The Ventriloquist dashboard in a browser."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import LAPTOP, download_content, expect_figure_change, find_slider, set_slider


@pytest.mark.main_path
def test_keyboard_controls_update_figures_and_downloads(browser_client):
    page = browser_client.open_notebook("ventriloquist")
    response_figure = page.locator(".pl-figure-responses")
    expect(response_figure).to_contain_text("R² = 0.941")
    assert page.locator("#rendered_cells > div").bounding_box()["height"] <= LAPTOP["height"]

    table = pd.read_csv(io.BytesIO(download_content(page, response_figure.get_by_text("CSV"))))
    reference_row = table.query("s_v == -5 and s_a == 10 and report == 'auditory' and response == 10")
    assert reference_row["probability"].item() == pytest.approx(0.3323731, abs=1e-6)
    assert download_content(page, response_figure.get_by_text("PNG")).startswith(b"\x89PNG")
    assert b"<svg" in download_content(page, response_figure.get_by_text("SVG"))

    with (
        expect_figure_change(page, "responses"),
        expect_figure_change(page, "bias"),
        expect_figure_change(page, "common-cause"),
    ):
        find_slider(page, "sigma_a").press("ArrowLeft")
    set_slider(page, "p_common", 0.9)
    page.get_by_label("Show the Python").check()
    expect(page.locator("pre")).to_contain_text("p_common=0.9, sigma_v=2.14, sigma_a=9")

    page.get_by_role("button", name="Fit to people").click()
    expect(response_figure).to_contain_text("R² = 0.968")
    page.get_by_role("button", name="Reset").click()
    expect(response_figure).to_contain_text("R² = 0.941")

    page.get_by_role("button", name="A single trial").press("Enter")
    with expect_figure_change(page, "auditory-posterior"):
        find_slider(page, "x_v").press("End")
    page.get_by_label("More parameters").press("Space")
    with expect_figure_change(page, "prior"):
        page.get_by_label("Form of the prior").select_option("peaked")
    assert find_accessibility_violations(page) == []
