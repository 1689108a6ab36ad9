"""The Chunks dashboard in a browser."""

import re

import pytest

from perceptlib import chunks
from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import download_content, expect_figure_change, find_slider

expect = pytest.importorskip("playwright.sync_api").expect


def find_cell(page, card_index, row, column):
    return page.locator(f'.ce-combos [data-position="{card_index},{row},{column}"]')


def find_palette_shape(page, name):
    return page.locator(f'.ce-combos .ce-palette [data-shape="{name}"]')


def find_moving_layer(page, figure_name):
    return page.locator(f".pl-figure-{figure_name} .pl-moving")


def find_alert(page):
    return page.locator(".pl-panel [role=alert]:not(:empty)")


def download_design(page):
    return chunks.Design.from_json(download_content(page, page.get_by_role("button", name="Save design")))


def upload_file(page, name, text):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )


def test_editor_supports_click_drag_keyboard_and_reload(browser_client):
    page = browser_client.open_notebook("chunks")
    combo_names = page.locator(".ce-combos .ce-card b")
    page.get_by_label("Design (experiments").select_option("Your own design")
    expect(combo_names).to_have_text(["AB", "CD", "EF"])

    find_palette_shape(page, "G").click()
    find_cell(page, 0, 1, 3).click()
    find_palette_shape(page, "H").drag_to(find_cell(page, 1, 2, 1))
    find_cell(page, 2, 1, 2).drag_to(page.locator("h1"))
    expect(combo_names).to_have_text(["ABG", "CDH", "E"])

    page.get_by_role("button", name="Add a combo").press("Enter")
    for key in ("i", "ArrowRight", "j", "ArrowDown", "k", "Delete", "ArrowUp", "Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.get_by_label("Frequency of combo 4").fill("2")
    page.keyboard.press("Tab")
    page.get_by_text("Combos never in one scene").click()
    page.get_by_role("button", name="Keep apart").click()
    expect(find_moving_layer(page, "choices")).to_contain_text("IJ v.")

    design = download_design(page)
    assert design.combos == (tuple("ABG"), tuple("CDH"), ("E",), ("I", "J"))
    assert design.layouts[3] == ((0, 0), (1, 1))
    assert design.frequencies == (1, 1, 1, 2)
    assert design.apart == (design.combos[:2],)
    expect(page.locator(".pl-note", has_text="Chunks:")).to_contain_text("IJ (")
    page.get_by_role("button", name="Allow ABG | CDH together").press("Enter")
    expect(page.get_by_text("Combos never in one scene (0)")).to_be_focused()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Combos never in one scene (1)")).to_be_visible()

    page.get_by_label("Design (experiments").select_option("Experiment 3: triplets")
    expect(combo_names).to_have_text(["ABC", "DEF", "GHI", "JKL"])
    page.get_by_label("Grid", exact=True).select_option("3×3")
    expect(find_alert(page)).to_contain_text("3×3")
    upload_file(page, "design.json", design.to_json())
    expect(combo_names).to_have_text(["ABG", "CDH", "E", "IJ"])
    expect(find_alert(page)).to_have_count(0)
    assert download_design(page) == design
    page.reload()
    expect(combo_names).to_have_text(["ABG", "CDH", "E", "IJ"])


@pytest.mark.main_path
def test_drop_on_grid_line_snaps_to_cell_and_edit_reverses_choice(browser_client):
    page = browser_client.open_notebook("chunks")
    choice_image, chunk_image = (
        page.locator(f".pl-figure-{name} .pl-static") for name in ("choices", "chunks")
    )
    expect(page.get_by_text("Converged:")).to_be_visible()
    expect(choice_image).to_have_attribute("aria-label", re.compile(r"ADG, [678]\d%.*B\./\.A, (5[1-9]|6\d)%"))
    assert find_accessibility_violations(page) == []
    bounds = find_cell(page, 0, 2, 2).bounding_box()
    find_cell(page, 0, 1, 1).hover()
    page.mouse.down()
    page.mouse.move(bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] + 0.5, steps=3)
    page.mouse.up()
    expect(find_cell(page, 0, 1, 1)).not_to_have_attribute("data-shape", "A")
    expect(page.locator(".ce-combos .ce-card b").first).to_have_text("ABC")
    find_cell(page, 0, 0, 0).press("Control+z")
    expect(find_cell(page, 0, 1, 1)).to_have_attribute("data-shape", "A")
    find_cell(page, 0, 1, 1).drag_to(find_cell(page, 0, 2, 2))
    expect(chunk_image).to_have_attribute("aria-label", re.compile(re.escape("B../.A./..C")))
    expect(choice_image).to_have_attribute("aria-label", re.compile(r"B\./\.A, [34]\d%"))


def test_predictions_follow_controls_and_uploaded_scenes(browser_client):
    page = browser_client.open_notebook("chunks")
    expect(page.get_by_text("Converged:")).to_be_visible()
    bounds = page.locator(".ce-designer").bounding_box()
    assert bounds["y"] + bounds["height"] < 768
    with expect_figure_change(page, "choices"):
        find_slider(page, "β").press("Home")

    upload_file(page, "mine.csv", "star,<b>moon</b>,sun\n1,1,0\n0,7,1\n")
    expect(find_alert(page)).to_contain_text(re.compile("row 3.*'<b>moon</b>'.*'7'"))
    upload_file(page, "mine.csv", "star,<b>moon</b>,sun\n" + "1,1,0\n0,0,1\n1,1,1\n" * 5)
    expect(find_moving_layer(page, "network")).to_contain_text("<b>moon</b>")
    for name, ordinal in (("sun", "First"), ("star", "Second")):
        page.locator(f'.ce-test .ce-palette [data-shape="{name}"]').click()
        page.get_by_label(f"{ordinal} display, row 1, column 1").click()
    expect(find_moving_layer(page, "choices")).to_contain_text("sun v. star")

    page.get_by_role("button", name="Watch the sampler").click()
    page.get_by_role("button", name="Step", exact=True).click()
    expect(page.get_by_text("Step 2,")).to_be_visible()
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_text("move: ✗ rejected")).to_be_visible()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Rival learners").click()
    expect(page.get_by_role("row", name="Pair frequency")).to_contain_text("✓ 0.7")
