"""The server and its template, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.pages.browser import DASHBOARDS, BrowserClient, expect_figure_change, find_slider, run_server
from tests.server.client import HttpClient, wait_until
from tests.server.conftest import link_template


def test_navigation_from_home_and_back_stops_each_kernel(browser_client):
    page = browser_client.context.new_page()
    page.goto(browser_client.server.url)
    client = HttpClient(browser_client.server)
    home_kernel_id = json.loads(page.locator("#jupyter-config-data").text_content())["kernelId"]
    wait_until(lambda: client.get_status(f"/api/kernels/{home_kernel_id}") == 404)  # no code cells
    page.locator('a[href$="ventriloquist.ipynb"]', has=page.locator("img")).first.click()
    expect(page.locator(".pl-figure").first).to_be_visible()
    kernel_id = json.loads(page.locator("#jupyter-config-data").text_content())["kernelId"]
    assert client.get_status(f"/api/kernels/{kernel_id}") == 200
    page.get_by_role("link", name="← perceptlib").click()
    wait_until(lambda: client.get_status(f"/api/kernels/{kernel_id}") == 404)


def test_page_reconnects_and_banner_reports_each_status(browser, room_server):
    browser_client = BrowserClient(browser, room_server)
    browser_client.context.request.post(
        f"{room_server.url}/join", form={"code": room_server.token, "name": "Ada"}
    )
    page = browser_client.open_notebook("probe", ".jupyter-button")
    banner, online_script = page.locator(".pl-connection-banner"), "dispatchEvent(new Event('online'))"
    page.get_by_role("button", name="0").click()
    page.get_by_role("button", name="1").wait_for()

    browser_client.context.set_offline(True)
    page.evaluate(  # as after a suspend that exhausts the reconnection attempts
        "kernel = jupyterapp.widgetManager.kernel; kernel._reconnectAttempt = 99; kernel._ws.close()"
    )
    page.evaluate(online_script)
    expect(banner).to_contain_text("Keep this page open", use_inner_text=True)
    browser_client.context.set_offline(False)
    page.wait_for_function("kernel.connectionStatus === 'connected'")
    expect(banner).to_be_hidden()
    page.get_by_role("button", name="1").click()
    page.get_by_role("button", name="2").wait_for()

    page.evaluate("dispatchEvent(new Event('pagehide'))")  # the only event that a phone sends
    expect(banner).to_contain_text("Reload", use_inner_text=True)
    browser_client.context.clear_cookies()
    page.evaluate(online_script)
    expect(banner).to_contain_text("Join again", use_inner_text=True)
    browser_client.close()


@pytest.mark.parametrize(
    "delay_overrides", [{100: 5000}, {4000: 0}], ids=["slow polling", "per-widget fallback"]
)
def test_widgets_load_despite_ipywidgets_timeouts(browser, room_server, delay_overrides):
    """ipywidgets polls for a model every 100 ms, and its request for all states times out after 4 s."""
    browser_client = BrowserClient(browser, room_server)
    browser_client.context.request.post(
        f"{room_server.url}/join", form={"code": room_server.token, "name": "Ada"}
    )
    browser_client.context.add_init_script(
        f"const nativeTimeout = setTimeout, delays = {delay_overrides};"
        "window.setTimeout = (callback, ms, ...rest) => nativeTimeout(callback, delays[ms] ?? ms, ...rest)"
    )
    page = browser_client.open_notebook("probe", ".jupyter-widgets")
    assert page.locator(".jupyter-widgets").first.inner_text() == "0"
    browser_client.close()


def test_student_joins_through_the_printed_url(browser):
    with run_server("--room") as server:
        browser_client = BrowserClient(browser, server)
        expect(browser_client.join_room("Ada").get_by_role("link", name="Ada · Leave")).to_be_visible()
        page = browser_client.open_notebook("ventriloquist")
        with expect_figure_change(page, "responses"):
            find_slider(page, "p_common").press("PageUp")
        browser_client.close()
        assert browser_client.external_requests == browser_client.page_errors == []


def test_dashboards_work_in_jupyterlab(browser, tmp_path, monkeypatch):
    (tmp_path / "jupyter_server_config.json").write_text('{"ServerApp": {"allow_root": true}}')  # for CI
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_PATH", str(link_template(tmp_path)))
    with run_server("lab", str(tmp_path / "class")) as server:
        browser_client = BrowserClient(browser, server)
        page = browser_client.context.new_page()
        page.goto(f"{server.url}/lab?token={server.token}")
        for notebook, slider_name, figure_name in DASHBOARDS:
            page.locator(".jp-DirListing-itemText").get_by_text(f"{notebook}.ipynb", exact=True).dblclick()
            panel = page.locator(".jp-NotebookPanel", has_text=f"widgets.{notebook}")
            panel.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]').wait_for()
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
            with expect_figure_change(page, figure_name):
                find_slider(page, slider_name).press("Home")
        browser_client.open_notebook(
            "lesson1_two_cues", ready="mjx-container"
        )  # Voilà inside this server, as on Binder
        browser_client.context.close()
        assert browser_client.external_requests == []
