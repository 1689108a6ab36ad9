"""Measure the server's memory and time for each additional open page of each lesson."""

from benchmarks.classroom import report_marginal_page_cost
from perceptlib.server import NOTEBOOK_DIRECTORY
from tests.pages.browser import BrowserClient, launch_chromium, run_server


def main() -> None:
    """Print the cost of one more open page of each lesson."""
    with launch_chromium() as browser, run_server("--room") as server:
        browser_client = BrowserClient(browser, server)
        browser_client.join_room("Ada")
        report_marginal_page_cost(
            browser_client, sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("lesson*.ipynb"))
        )
        browser_client.close()


if __name__ == "__main__":
    main()
