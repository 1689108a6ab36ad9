"""Servers of small probe notebooks, which start faster than the real pages."""

import json
import re
import sys

import nbformat
import pytest

from perceptlib.server import TEMPLATE_DIRECTORY
from tests.pages.browser import run_server

PROBE_SOURCE = """
import json, os, random, sys
import ipywidgets, numpy as np, perceptlib
from perceptlib.server.kernels.context import get_kernel_context
context = get_kernel_context()
report = {
    "pid": os.getpid(), "parent_pid": os.getppid(), "package_path": perceptlib.__file__,
    "random_numbers": [random.random(), np.random.random(), np.random.default_rng().random()],
    "name": context and context.user.name, "join_urls": context and context.join_urls,
}
print("REPORT", json.dumps(report).encode().hex())
image = ipywidgets.Image(value=b"bytes", format="probe")
button = ipywidgets.Button(description="0")
button.on_click(lambda _: setattr(button, "description", str(int(button.description) + 1)))
button
"""
OUTPUT_SOURCES = [
    "print('printed', 1); display('displayed'); 6 * 7",
    "import matplotlib.pyplot as plt; plt.plot([0, 1]);",
    "1 / 0",
    "print('after the error')",
]


def parse_report(page):
    """Return what the kernel of a probe page reported about itself."""
    return json.loads(bytes.fromhex(re.search(r"REPORT ([0-9a-f]+)", page.html)[1]))


def link_template(data_directory):
    """Link this checkout's template into a directory for ``JUPYTER_PATH``, and return the directory."""
    (data_directory / "voila/templates").mkdir(parents=True)
    (data_directory / "voila/templates/perceptlib").symlink_to(TEMPLATE_DIRECTORY)
    return data_directory


@pytest.fixture(scope="session")
def probe_directory(tmp_path_factory):
    """A directory of notebooks that report on their kernel, and have a button that counts its clicks."""
    directory = tmp_path_factory.mktemp("probes")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(PROBE_SOURCE)])
    notebook.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": "Python"}
    notebook.metadata.voila = {"template": "perceptlib"}
    for name in ("index", "probe", "teacher"):
        nbformat.write(notebook, directory / f"{name}.ipynb")
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in OUTPUT_SOURCES]
    nbformat.write(notebook, directory / "outputs.ipynb")
    notebook.cells = [nbformat.v4.new_code_cell("import time; time.sleep(600)") for _ in range(2)]
    nbformat.write(notebook, directory / "slow.ipynb")
    (directory / "image.svg").write_text("<svg/>")
    return directory


@pytest.fixture(scope="session")
def run_probe_server(probe_directory):
    """A variant of ``run_server`` that serves the probes, after executing ``setup_code``."""

    def start_server(*arguments, setup_code="pass", **options):
        launch_code = f"{setup_code}; from perceptlib import cli; "
        launch_code += f"cli.NOTEBOOK_DIRECTORY = cli.Path({str(probe_directory)!r}); "
        launch_code += "cli._start_background_compilation = lambda **_: None; cli.main()"
        return run_server(*arguments, command=(sys.executable, "-c", launch_code), **options)

    return start_server


@pytest.fixture(scope="session")
def room_server(run_probe_server):
    """A server of the probes, with a room."""
    with run_probe_server("--room") as server:
        yield server


@pytest.fixture(scope="module")
def local_server(run_probe_server):
    """A server of the probes, without a room."""
    with run_probe_server() as server:
        yield server
