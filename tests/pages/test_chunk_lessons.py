"""A browser test of the last lesson on chunks."""

import re

import pytest
from playwright.sync_api import expect

from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import set_slider


@pytest.mark.main_path
def test_revealed_panels_train_the_learners_and_display_their_results(browser_client):
    page = browser_client.open_notebook("lesson6_wholes_and_parts")
    page.get_by_role("button", name="AB, by a long way").click()
    page.get_by_role("button", name="Train the 2005 learner").click()
    panel = page.locator(".pl-explore", has_text="AB against AD")
    expect(panel).to_contain_text(re.compile(r"0\.[01] for its part"))
    set_slider(panel, "Typical link weight", 12)
    expect(panel.locator(".pl-figure-triplets-and-parts")).to_contain_text(re.compile(r"99\.[5-8]"))

    expect(page.locator(".pl-figure-associative-choices")).to_have_count(0)
    page.get_by_role("button", name="Only the chunk learner").click()
    page.get_by_role("button", name="Run Experiment 5").press("Enter")
    result_row = page.get_by_role("row").filter(has_text="true against false triplet")
    expect(result_row.get_by_role("cell").nth(2)).to_have_text("0.0")
    assert find_accessibility_violations(page) == []
