"""The Fit your data page in a browser."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from perceptlib import cues
from perceptlib.widgets.upload import MAX_MEGABYTES
from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import PHONE, click_button, download_content
from tests.widgets.test_fit_panel import simulate_subject


def download_by_label(page, label):
    return download_content(page, page.get_by_role("button", name=label, exact=True))


@pytest.mark.main_path
def test_example_is_fitted_compared_and_downloaded(browser_client):
    page = browser_client.open_notebook("fit", ".pl-drop")
    click_button(page, "Try an example")
    expect(page.get_by_text("Simulated data")).to_be_visible()
    for model in ("CausalInference (map)", "Roach"):
        page.get_by_label(model).uncheck()
    page.get_by_label("No gains, offsets or lapses").check()
    click_button(page, "Fit")
    expect(page.get_by_text("Done: 10 fits")).to_be_visible()
    fits = cues.Fits.from_json(download_by_label(page, "All fits (JSON)"))
    estimate, low, high, _ = fits["CausalInference", "simulated 1"].intervals().loc["sigma_v"]
    expect(page.locator("tr", has_text="simulated 1")).to_contain_text(
        f"{estimate:.2f}{low:.2f} to {high:.2f}"
    )
    assert find_accessibility_violations(page) == []

    click_button(page, "Data against fit")
    page.get_by_label("Person").select_option("simulated 3")
    expect(page.locator(".pl-figure-data-against-fit")).to_contain_text("simulated 3")
    click_button(page, "Comparison")
    expect(page.get_by_text("CausalInference has the best BIC")).to_be_visible()
    assert b"Bresciani" in download_by_label(page, "Comparison (CSV)")
    page.set_viewport_size(PHONE)
    assert page.locator(".pl-panel").first.evaluate("panel => panel.scrollWidth") <= PHONE["width"]


def test_uploads_are_size_limited_chunked_and_escaped(browser_client, tmp_path):
    page = browser_client.open_notebook("fit", ".pl-drop")
    upload_files = page.locator("input[type=file]").set_input_files
    csv_path = tmp_path / "large.csv"
    csv_path.write_bytes(bytes((MAX_MEGABYTES + 1) * 10**6))
    upload_files(csv_path)
    expect(page.get_by_text(f"this page takes up to {MAX_MEGABYTES} MB")).to_be_visible()

    simulate_subject(0).assign(notes="x" * 125_000).to_csv(
        csv_path
    )  # over the 10 MB that one message can carry
    upload_files(csv_path)
    expect(page.get_by_text("90 trials of 1 person").first).to_be_visible()

    subjects = ["<b id=bold>ann", "=1+1"]
    tables = [
        simulate_subject(i).rename(columns={"r_a": "ear"}).drop(columns="r_v").assign(subject=subjects[i])
        for i in (0, 1)
    ]
    upload_files(
        [
            {"name": f"<b id=bold>{i}.csv", "mimeType": "text/csv", "buffer": table.to_csv(sep=";").encode()}
            for i, table in enumerate(tables)
        ]
    )
    expect(page.get_by_text("no column is known to hold")).to_be_visible()
    page.get_by_label("Auditory report").select_option("ear")
    for model in ("CausalInference (map)", "Roach", "Bresciani"):
        page.get_by_label(model).uncheck()
    click_button(page, "Fit")
    expect(page.get_by_text("Done: 2 fits")).to_be_visible()
    expect(page.locator("td", has_text=subjects[0])).to_be_visible()
    click_button(page, "Data against fit")
    expect(page.locator(".pl-figure-data-against-fit")).to_contain_text(subjects[0])
    assert page.locator("#bold").count() == 0
    assert set(pd.read_csv(io.BytesIO(download_by_label(page, "Parameters (CSV)")))["subject"]) == {
        subjects[0],
        "'=1+1",
    }


def test_results_survive_an_invalid_file_a_lost_kernel_and_a_reload(browser_client):
    page = browser_client.open_notebook("fit", ".pl-drop")

    def upload_file(name, content):
        page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})

    upload_file("ann.csv", simulate_subject(0).rename(columns={"r_a": "ear"}).to_csv().encode("utf-16"))
    expect(page.get_by_text("90 trials of 1 person").first).to_be_visible()
    page.get_by_label("Auditory report").select_option("ear")
    for model in ("CausalInference (map)", "Roach", "Bresciani"):
        page.get_by_label(model).uncheck()
    page.get_by_label("No gains, offsets or lapses").check()
    click_button(page, "Fit")
    expect(page.get_by_text("Done: 1 fit.")).to_be_visible()
    upload_file("paper.pdf", b"%PDF-1.7")
    expect(page.get_by_text("paper.pdf is not a table")).to_be_visible()
    expect(page.get_by_role("button", name="Parameters (CSV)")).to_be_visible()

    page.evaluate("() => { WebSocket.prototype.send = () => {}; }")  # disconnects the kernel
    csv_content = download_by_label(page, "Parameters (CSV)")
    assert b"low,high" in csv_content and b"'r_a': 'ear'" in download_by_label(page, "Python script")
    page.reload()
    expect(page.get_by_text("Done: 1 fit.")).to_be_visible()
    page.get_by_label("Segregation").check()
    expect(page.get_by_text("Not yet fitted with Segregation")).to_be_visible()
    expect(page.locator("td", has_text="90 trials")).to_be_visible()
    assert download_by_label(page, "Parameters (CSV)") == csv_content
