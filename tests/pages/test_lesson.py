"""Browser tests of the lessons on cues."""

import pytest
from playwright.sync_api import expect

from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import PHONE, expect_figure_change, find_slider, set_slider


@pytest.mark.main_path
def test_question_uncovers_the_figure_and_slider_and_exercise_respond(browser_client):
    page = browser_client.open_notebook("lesson1_two_cues")
    question = page.locator(".pl-quiz", has_text="Where to aim")
    panel = page.locator(".pl-explore", has_text="Where is the robin?").first
    overlay_script = "picture => getComputedStyle(picture, '::after').content"
    expect(question).to_be_visible()
    assert "Answer the question" in panel.locator(".pl-picture").evaluate(overlay_script)

    question.get_by_role("button", name="halfway").click()
    expect(question.get_by_role("status")).to_contain_text("equally good")
    question.get_by_role("button", name="very near the flicker").press("Enter")
    expect(question.get_by_role("status")).to_contain_text("Right.")
    assert panel.locator(".pl-picture").evaluate(overlay_script) == "none"

    with expect_figure_change(page, "belief"):
        set_slider(panel, "Visual noise", 3)
    expect(panel).to_contain_text("The eyes get a weight of 0.80")
    expect(panel.locator(".pl-equations mfrac")).to_be_visible()

    exercise = page.locator(".pl-quiz", has_text="Your turn to aim")
    exercise.get_by_role("textbox").press_sequentially("–1 deg")
    exercise.get_by_role("button", name="Check").click()
    expect(exercise.get_by_role("status")).to_contain_text("Right.")
    solution = exercise.get_by_text("The reliabilities are 4/64")
    expect(solution).to_be_hidden()
    exercise.get_by_text("Solution").click()
    expect(solution).to_be_visible()
    assert find_accessibility_violations(page) == []


def test_keyboard_operation_keeps_the_slider_and_figure_in_a_phone_viewport(browser_client):
    page = browser_client.open_notebook("lesson0_thresholds")
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="about as good as her ears").press("Enter")
    page.get_by_role("button", name="Run the test").press("Enter")
    figure, blur_slider = page.locator(".pl-figure-fusion"), find_slider(page, "Blur")
    expect(figure).to_be_visible()
    expect(page.get_by_role("button", name="Run the test")).to_be_focused()
    figure.scroll_into_view_if_needed()
    with expect_figure_change(page, "fusion"):
        blur_slider.press("ArrowLeft")
    expect(figure).to_be_in_viewport(ratio=0.9)
    expect(blur_slider).to_be_in_viewport()
