"""Each override of Voilà's private parts takes effect in the installed version."""

import re
from pathlib import Path

import pytest
from voila import notebook_renderer

import perceptlib
from perceptlib.server import TEMPLATE_DIRECTORY
from perceptlib.server._voila import VoilaServer
from perceptlib.server.kernels.fork_server import CAN_FORK
from tests.server.client import HttpClient
from tests.server.conftest import parse_report


def test_no_other_module_imports_voila():
    import_pattern = re.compile(r"^\s*(from|import) voila\b", re.MULTILINE)
    module_paths = Path(perceptlib.__file__).parent.rglob("*.py")
    assert [path.name for path in module_paths if import_pattern.search(path.read_text("utf-8"))] == [
        "_voila.py"
    ]


def test_packaged_template_has_precedence_and_is_compiled_once(monkeypatch):
    monkeypatch.setattr(notebook_renderer, "VoilaExporter", notebook_renderer.VoilaExporter)  # restores it
    monkeypatch.setattr("signal.signal", lambda *_: None)
    server = VoilaServer(config_file_paths=[])
    server.initialize([])
    assert server.template_paths[0] == str(TEMPLATE_DIRECTORY)

    def create_environment():
        return notebook_renderer.VoilaExporter(template_paths=server.template_paths).environment

    create_environment().get_template("index.html.j2")
    second_environment = create_environment()
    monkeypatch.setattr(second_environment, "compile", lambda *_: pytest.fail("compiled again"))
    second_environment.get_template("index.html.j2")


def test_user_is_passed_to_page_config_and_kernel(room_server):
    page = HttpClient(room_server).join_room("Ada").open_notebook("probe")
    assert page.config["perceptlibUser"]["name"] == parse_report(page)["name"] == "Ada"
    page.shutdown_kernel()


@pytest.mark.parametrize("path", ["/voila/tree", "/voila/api/contents/probe.ipynb", "/login"])
def test_routes_outside_the_allowlist_are_removed(local_server, path):
    assert HttpClient(local_server).get_status(path) == 404


def test_access_codes_are_not_logged(room_server):
    HttpClient(room_server).get("/missing?code=ABCD-EFGH")
    assert "ABCD-EFGH" not in room_server.log_path.read_text("utf-8")


@pytest.mark.skipif(not CAN_FORK, reason="only Linux forks its kernels")
def test_binary_messages_reach_a_client_of_the_legacy_protocol(room_server):
    page = HttpClient(room_server).join_room("Ada").open_notebook("probe").connect_socket()
    assert "probe" in [state.get("format") for state in page.fetch_widget_states().values()]
    page.shutdown_kernel()


def test_connection_files_are_removed_on_exit(run_probe_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with run_probe_server():
        assert list(tmp_path.glob("voila_*"))
    assert not list(tmp_path.glob("voila_*"))
