"""Signing in to a room, and what each user may access."""

import ipaddress
import re

import psutil
import pytest
import websocket

from tests.server.client import HttpClient, wait_until
from tests.server.conftest import parse_report


def test_join_url_has_an_ip_address_and_a_grouped_code(room_server):
    ipaddress.ip_address(room_server.announced_host)
    assert re.fullmatch("[2-9A-Z]{4}-[2-9A-Z]{4}", room_server.token)


@pytest.mark.parametrize(
    "path",
    [
        "/voila/files/image.svg",
        "/voila/render/image.svg",
        "/voila/static/voila.js",
        "/voila/templates/lab/static/index.css",
        "/room/teacher/invite",
        "/room/work",
        "/login",
    ],
)
def test_unauthenticated_request_is_forbidden(room_server, path):
    assert HttpClient(room_server).get_status(path) == 403


def test_unauthenticated_page_request_redirects_through_sign_in(room_server):
    client = HttpClient(room_server)
    form_response = client.get("/voila/render/probe.ipynb")
    assert "Your teacher sees" in form_response.text and room_server.token not in form_response.text
    typed_code = room_server.token.lower().replace("-", " ")
    page_response = client.post(
        form_response.url.removeprefix(room_server.url), data={"code": typed_code, "name": "Ada"}
    )
    assert page_response.url.endswith("/probe.ipynb")
    assert client.get_status("/voila/files/image.svg") == 200


def test_wrong_codes_are_rejected_without_lockout(room_server):
    client = HttpClient(room_server)
    for wrong_code in ("", "é", room_server.token[:-1], *(f"AAAA-{index:04}" for index in range(50))):
        response = client.post("/join", data={"code": wrong_code, "name": "Eve"})
        assert response.status_code == 403 and "not this room" in response.text
    assert not client.cookies
    assert "Give your name" in client.post("/join", data={"code": room_server.token, "name": " "}).text
    assert HttpClient(room_server).join_room("Ada").get_status("/leave") == 200


def test_student_cannot_access_teacher_routes(room_server):
    teacher, student = HttpClient(room_server).join_as_teacher(), HttpClient(room_server).join_room("Teacher")
    assert parse_report(teacher.open_notebook("teacher"))["join_urls"][0] == room_server.join_url
    assert room_server.token in teacher.get("/room/teacher/invite").text
    assert parse_report(student.open_notebook("probe"))["join_urls"] == []
    for path in ("/room/teacher/invite", "/room/teacher/codes", "/voila/render/teacher.ipynb"):
        assert student.get_status(path) == 403
    for path in ("render/x%2F..%2Fteacher", "render//teacher", "render/TEACHER", "api/contents/teacher"):
        assert student.get_status(f"/voila/{path}.ipynb") == 404
    assert student.get_status("/voila/files/teacher.ipynb") == 403


def test_kernel_rejects_other_users_and_execute_requests(room_server, tmp_path):
    page, other_student = (
        HttpClient(room_server).join_room("Ada").open_notebook("probe"),
        HttpClient(room_server).join_room("Ada"),
    )
    assert (
        other_student.get_status(page.kernel_path)
        == other_student.delete(page.kernel_path).status_code
        == 404
    )
    assert other_student.post(f"/voila/api/shutdown/{page.config['kernelId']}").status_code == 404
    with pytest.raises(websocket.WebSocketBadStatusException):
        page.connect_socket(other_student)
    assert page.client.post("/api/kernels").status_code == 404
    page.connect_socket().send_message(
        "execute_request", {"code": f"open({str(tmp_path / 'ran')!r}, 'w')", "silent": False}
    )
    assert page.fetch_widget_states()  # requests are handled in order
    assert not (tmp_path / "ran").exists()


def test_user_names_are_escaped(room_server):
    name = '</script><img src=x onerror="alert(1)">'
    client = HttpClient(room_server).join_room(name)
    page = client.open_notebook("probe")
    assert parse_report(page)["name"] == name
    codes_html = HttpClient(room_server).join_as_teacher().get("/room/teacher/codes").text
    assert "<img src=x" not in page.html + client.get("/leave").text + codes_html


def test_sign_out_stops_kernels_and_return_code_restores_the_user(room_server):
    client = HttpClient(room_server).join_room("Ada")
    page = client.join_room("ada").open_notebook("probe")  # joining twice under one name
    assert page.config["perceptlibUser"]["name"] == "Ada"
    return_code = re.search(r'class="code">(.*?)<', client.get("/leave").text)[1]
    assert return_code in HttpClient(room_server).join_as_teacher().get("/room/teacher/codes").text
    client.post("/leave")
    assert client.get_status("/voila/files/image.svg") == 403
    assert not psutil.pid_exists(parse_report(page)["pid"])
    second_page = HttpClient(room_server).join_room("", return_code).open_notebook("probe")
    assert second_page.config["perceptlibUser"] == page.config["perceptlibUser"]


def test_codes_and_users_persist_after_sigkill_and_kernels_exit(run_probe_server, tmp_path):
    with run_probe_server("--room", tmp_path / "class.sqlite") as first_server:
        client = HttpClient(first_server).join_room("Ada")
        first_page = client.open_notebook("probe")
        kernel_process = psutil.Process(parse_report(first_page)["pid"])
        first_server.process.kill()
        wait_until(lambda: not kernel_process.is_running() or kernel_process.status() == psutil.STATUS_ZOMBIE)
    with run_probe_server("--room", tmp_path / "class.sqlite", port=first_server.port) as second_server:
        assert (second_server.join_url, second_server.teacher_url) == (
            first_server.join_url,
            first_server.teacher_url,
        )
        assert client.open_notebook("probe").config["perceptlibUser"] == first_page.config["perceptlibUser"]
