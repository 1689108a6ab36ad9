"""Voilà inside jupyter-server, configured as on Binder but with an idle timeout of one second."""

import json
import os
import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from perceptlib.server.kernels.fork_server import CAN_FORK
from tests.pages.browser import BrowserClient, run_server
from tests.server.client import HttpClient, wait_until
from tests.server.conftest import link_template

REPOSITORY_ROOT = Path(__file__).parents[2]
#: From mybinder.org-deploy's values.yaml, which mounts them in /etc/jupyter.
BINDER_CONFIG = {
    "ServerApp": {"allow_origin": "*", "allow_root": True, "base_url": "/user/ada/"},
    "MappingKernelManager": {"cull_idle_timeout": 1, "cull_interval": 1, "cull_connected": True},
}
pytestmark = pytest.mark.skipif(not CAN_FORK, reason="Binder runs Linux")


@pytest.fixture
def binder_server(probe_directory, tmp_path):
    """JupyterLab, started through ``binder/start``."""
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(BINDER_CONFIG))
    link_template(tmp_path)
    environment = os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path), "JUPYTER_PATH": str(tmp_path)}
    command = (
        "sh",
        REPOSITORY_ROOT / "binder/start",
        sys.executable,
        "-m",
        "jupyterlab",
        f"--notebook-dir={probe_directory}",
    )
    with run_server(command=command, env=environment) as server:
        server.url += "/user/ada"
        yield server


def test_page_kernel_is_forked_exempt_from_idle_culling_and_stopped_on_navigation(browser, binder_server):
    browser_client, client = BrowserClient(browser, binder_server), HttpClient(binder_server)
    page = browser_client.context.new_page()
    page.goto(f"{binder_server.url}/voila/render/probe.ipynb?token={binder_server.token}")
    page.get_by_role("button", name="0").click()
    (kernel_process,) = binder_server.list_kernels()
    assert kernel_process.ppid() != binder_server.process.pid

    client.headers["Authorization"] = f"token {binder_server.token}"
    notebook_kernel_id = client.post("/api/kernels").json()["id"]
    wait_until(lambda: client.get_status(f"/api/kernels/{notebook_kernel_id}") == 404)
    page.get_by_role("button", name="1").click()
    expect(page.get_by_role("button", name="2")).to_be_visible()

    page.get_by_role("link", name="← perceptlib").click()
    wait_until(lambda: not psutil.pid_exists(kernel_process.pid))

    page.route("**/api/kernels/*", lambda route: route.fulfill(status=424, body="<h1>Not running</h1>"))
    expect(page.get_by_role("alert")).to_contain_text("original link", use_inner_text=True)
    browser_client.close()
