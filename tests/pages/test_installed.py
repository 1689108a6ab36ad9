"""The package works outside its checkout, when installed from a wheel or from git."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.pages.browser import DASHBOARDS, BrowserClient, expect_figure_change, find_slider, run_server

REPOSITORY_ROOT = Path(__file__).parents[2]
PIP_COMMAND = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_command_serves_both_dashboards(browser, source, tmp_path):
    if source == "git" and not (REPOSITORY_ROOT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    requirement = f"git+{REPOSITORY_ROOT.as_uri()}" if source == "git" else str(REPOSITORY_ROOT)
    subprocess.run(
        [*PIP_COMMAND, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, requirement], check=True
    )

    # A new environment that imports this one's dependencies, so that the test needs no network.
    venv_directory = tmp_path / "environment"
    venv.create(venv_directory)
    venv_paths = sysconfig.get_paths("venv", vars={"base": venv_directory, "platbase": venv_directory})
    wheel_path = next(tmp_path.glob("*.whl"))
    subprocess.run([*PIP_COMMAND, "--python", venv_directory, "install", "--no-deps", wheel_path], check=True)
    Path(venv_paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert (venv_directory / "share/jupyter/voila/templates/perceptlib/index.html.j2").exists()
    jupyter_path = os.pathsep.join(
        str(Path(prefix, "share/jupyter")) for prefix in (venv_directory, sys.prefix)
    )

    command = [Path(venv_paths["scripts"], "perceptlib")]
    with run_server(command=command, env=os.environ | {"JUPYTER_PATH": jupyter_path}) as server:
        browser_client = BrowserClient(browser, server)
        for _ in range(3):
            for notebook_name, slider_name, figure_name in DASHBOARDS:
                page = browser_client.open_notebook(notebook_name)
                with expect_figure_change(page, figure_name):
                    find_slider(page, slider_name).press("Home")
                page.goto("about:blank")
        browser_client.close()
    assert browser_client.external_requests == browser_client.page_errors == []
    assert list(Path(venv_paths["purelib"], "perceptlib").rglob("*.nbi")), (
        "the compiled models were not cached"
    )
