"""Retake the pictures of the home page and the README: ``python -m docs.screenshots``."""

from perceptlib.server import NOTEBOOK_DIRECTORY
from tests.pages.browser import BrowserClient, launch_chromium, run_server

if __name__ == "__main__":
    with run_server() as server, launch_chromium() as browser:
        client = BrowserClient(browser, server, viewport={"width": 1366, "height": 720})
        for name in ("ventriloquist", "chunks", "fit"):
            page = client.open_notebook(name)
            if name == "fit":
                page.get_by_role("button", name="Try an example").click()
                page.get_by_role("button", name="Fit", exact=True).click()
                page.get_by_text("Done:").wait_for()
                page.get_by_role("button", name="Data against fit").click()
            page.wait_for_timeout(10_000)  # for the sampler and the fits to finish
            page.screenshot(path=NOTEBOOK_DIRECTORY / "pictures" / f"{name}.png")
        client.close()
