"""Starting, limiting and stopping the kernels of pages."""

import json
import os
import re
import signal
import time

import psutil
import pytest

import perceptlib
from perceptlib.server.kernels.fork_server import CAN_FORK
from perceptlib.server.kernels.manager import MAX_PAGES_PER_STUDENT
from tests.server.client import TIMEOUT_SECONDS, HttpClient, PageClient, wait_until
from tests.server.conftest import parse_report

requires_fork = pytest.mark.skipif(not CAN_FORK, reason="only Linux forks its kernels")
DISABLE_FORK_CODE = "from perceptlib.server.kernels import fork_server; fork_server.CAN_FORK = False"


def click_counter(page):
    """Click the probe's button, and return its count."""
    button_id = next(
        model_id for model_id, state in page.fetch_widget_states().items() if "button_style" in state
    )
    page.send_comm_message(button_id, method="custom", content={"event": "click"})
    return int(page.fetch_widget_states()[button_id]["description"])


def collect_outputs(server):
    """Return the plain-text outputs of the outputs notebook, and whether its HTML has each marker."""
    html = HttpClient(server).open_notebook("outputs").html
    outputs = [
        json.loads(payload) for payload in re.findall(r'cell-output\+json">(.*?)</script>', html, re.S)
    ]
    output_texts = [output["data"]["text/plain"] for output in outputs if "data" in output]
    return output_texts, [
        marker in html for marker in ("printed 1", "image/png", "ZeroDivisionError", "after the error")
    ]


@requires_fork
def test_kernels_share_the_fork_server_but_not_random_state(room_server):
    first_report, second_report = (
        parse_report(HttpClient(room_server).join_room(name).open_notebook("probe")) for name in ("Ada", "Bo")
    )
    assert first_report["parent_pid"] == second_report["parent_pid"] != room_server.process.pid
    assert first_report["package_path"] == perceptlib.__file__
    assert len({*first_report["random_numbers"], *second_report["random_numbers"]}) == 6
    assert psutil.Process(first_report["pid"]).nice() == min(
        19, psutil.Process(room_server.process.pid).nice() + 5
    )


def test_page_kernel_outputs_match_ipykernel(local_server, run_probe_server):
    with run_probe_server(setup_code=DISABLE_FORK_CODE) as ipykernel_server:
        expected_outputs = collect_outputs(ipykernel_server)
        page = HttpClient(ipykernel_server).open_notebook("probe")
        assert parse_report(page)["parent_pid"] == ipykernel_server.process.pid
        assert click_counter(page.connect_socket()) == 1
    assert collect_outputs(local_server) == expected_outputs
    assert expected_outputs[0][:2] == ["'displayed'", "42"] and expected_outputs[1] == [
        True,
        True,
        True,
        False,
    ]


@requires_fork
def test_fork_server_never_compiles_and_is_restarted(run_probe_server, tmp_path):
    with run_probe_server(env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) as server:
        page = HttpClient(server).open_notebook("probe")
        fork_server = psutil.Process(parse_report(page)["parent_pid"])
        # scipy.stats is the last module that it preloads.
        wait_until(lambda: any("scipy/stats" in mapping.path for mapping in fork_server.memory_maps()))
        assert list(tmp_path.rglob("*.nbc")) == []
        fork_server.kill()
        wait_until(lambda: not page.is_alive)  # the kernel exits, and is not restarted
        assert click_counter(HttpClient(server).open_notebook("probe").connect_socket()) == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Referer": "http://elsewhere.example/"},
        {"Origin": "null"},
    ],
)
def test_cross_site_request_starts_no_kernel(local_server, room_server, headers):
    for client in (HttpClient(local_server), HttpClient(room_server).join_room("Ada")):
        previous_kernels = set(client.server.list_kernels())
        response = client.get("/voila/render/probe.ipynb", headers=headers)
        assert response.status_code == 403 and 'href="/voila/render/probe.ipynb"' in response.text
        assert set(client.server.list_kernels()) <= previous_kernels


def test_server_without_a_room_accepts_only_loopback_hosts(local_server):
    assert local_server.announced_host == "127.0.0.1"
    assert HttpClient(local_server).get_status("/voila/files/image.svg") == 200
    assert HttpClient(local_server).get_status("/voila/files/image.svg", Host="elsewhere.example") == 403


def test_page_limit_returns_503_exempts_the_teacher_and_evicts_disconnected_pages(run_probe_server):
    setup_code = "from perceptlib.server.kernels import manager; manager.EVICTION_DELAY_SECONDS = 0"
    with run_probe_server("--room", "--max-pages", 2, setup_code=setup_code) as server:
        ada_page, bo_page = (
            HttpClient(server).join_room(name).open_notebook("probe").connect_socket()
            for name in ("Ada", "Bo")
        )
        assert click_counter(ada_page) == click_counter(bo_page) == 1
        third_student = HttpClient(server).join_room("Cy")
        response = third_student.get("/voila/render/probe.ipynb")
        assert (
            response.status_code == 503
            and "The room is full" in response.text
            and "Refresh" in response.headers
        )
        HttpClient(server).join_as_teacher().open_notebook("teacher").shutdown_kernel()
        bo_page.socket.close()
        wait_until(lambda: third_student.get_status("/voila/render/probe.ipynb") == 200)
        assert ada_page.is_alive and not bo_page.is_alive


def test_per_student_limit_evicts_the_oldest_page(room_server):
    client = HttpClient(room_server).join_room("Ada")
    pages = [client.open_notebook("probe") for _ in range(MAX_PAGES_PER_STUDENT + 1)]
    assert [page.is_alive for page in pages] == [False] + [True] * MAX_PAGES_PER_STUDENT


def test_disconnect_timeout_counts_from_the_disconnection(run_probe_server):
    """The monotonic clock is mocked by the log's access time, so the machine's speed does not matter."""
    mock_clock_code = (
        "import os, types; from perceptlib.server.kernels import manager; "
        "manager.CULL_INTERVAL_SECONDS = 1; "
        "manager.time = types.SimpleNamespace(perf_counter=manager.time.perf_counter, "
        "monotonic=lambda: os.stat('log').st_atime)"
    )
    with run_probe_server(setup_code=mock_clock_code) as server:
        os.utime(server.log_path, (0, 0))
        page, unconnected_page = (
            HttpClient(server).open_notebook("probe").connect_socket(),
            HttpClient(server).open_notebook("probe"),
        )
        assert click_counter(page) == 1
        os.utime(server.log_path, (7200, 0))  # two hours connected
        wait_until(lambda: not unconnected_page.is_alive)
        page.socket.close()
        wait_until(lambda: page.client.get(page.kernel_path).json()["connections"] == 0)
        os.utime(server.log_path, (7200 + 20 * 60, 0))
        time.sleep(1.5)
        assert click_counter(page.connect_socket()) == 2
        page.socket.close()
        wait_until(lambda: page.client.get(page.kernel_path).json()["connections"] == 0)
        os.utime(server.log_path, (7200 + 60 * 60, 0))
        wait_until(lambda: not page.is_alive)


@requires_fork
def test_shutdown_during_load_and_sigint_log_no_traceback(run_probe_server):
    with run_probe_server() as server:
        client, html = HttpClient(server), ""
        lines = client.get("/voila/render/slow.ipynb", stream=True).iter_lines(1, decode_unicode=True)
        while "</script>" not in html.partition('id="jupyter-config-data"')[2]:
            html += next(lines)
        PageClient(client, html).shutdown_kernel()
        assert "</html>" in "".join(lines)
        _connections = (
            client.open_notebook("probe").connect_socket(),
            HttpClient(server).get("/voila/render/slow.ipynb", stream=True),
        )
        wait_until(lambda: len(server.list_kernels()) == 2)
        kernels = server.list_kernels()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(TIMEOUT_SECONDS) == 0
        wait_until(lambda: not psutil.wait_procs(kernels, timeout=0)[1])
        assert "Traceback" not in server.log_path.read_text()
