"""The Hypothesis profile, and the fixtures of the browser tests."""

import os

import pytest
from hypothesis import settings

from tests.pages.browser import (
    TIMEOUT_MS,
    BrowserClient,
    find_chromium,
    launch_chromium,
    launch_firefox,
    run_server,
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def browser():
    """Chromium, or Firefox if ``PERCEPTLIB_FIREFOX`` is set."""
    launch_browser = launch_firefox if "PERCEPTLIB_FIREFOX" in os.environ else launch_chromium
    if launch_browser is launch_chromium and not find_chromium():
        reason = "no Chromium on PATH: install it, or set PERCEPTLIB_CHROMIUM to a Chrome or Chromium program"
        (pytest.fail if os.environ.get("PERCEPTLIB_REQUIRE_BROWSER") else pytest.skip)(reason)
    from playwright.sync_api import expect

    expect.set_options(timeout=TIMEOUT_MS)
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(browser):
    """A ``perceptlib`` server for a single user."""
    with run_server() as server:
        yield server


@pytest.fixture
def browser_client(browser, server):
    """A new browser context. The test fails if a page throws an error or requests another machine."""
    client = BrowserClient(browser, server)
    yield client
    client.close()
    assert client.external_requests == []
    assert client.page_errors == []
