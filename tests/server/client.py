"""A client without a browser, which speaks HTTP and the Jupyter messaging protocol over loopback."""

import json
import re
import time
import uuid
from urllib.parse import urlsplit

import requests
import websocket
from jupyter_server.services.kernels.connection.base import deserialize_binary_message

from tests.pages.browser import TIMEOUT_MS

TIMEOUT_SECONDS = TIMEOUT_MS / 1000


def wait_until(condition):
    """Poll ``condition`` until it is true, and fail after ``TIMEOUT_SECONDS``."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {TIMEOUT_SECONDS} s"
        time.sleep(0.1)


class HttpClient(requests.Session):
    """One user's cookies and requests. Paths are relative to the URL of ``server``."""

    def __init__(self, server):
        super().__init__()
        self.server, self.trust_env = server, False

    def request(self, method, path, **options):
        """Send a request to the server, with a timeout."""
        return super().request(method, self.server.url + path, timeout=TIMEOUT_SECONDS, **options)

    def get_status(self, path, **headers):
        """Return the status code of a GET request, without following redirects."""
        return self.get(path, headers=headers, allow_redirects=False).status_code

    def join_room(self, name, code=None):
        """Sign in with ``code``, by default the join code, and return this client."""
        form = {"name": name, "code": code or self.server.token}
        self.post("/join", data=form, allow_redirects=False).raise_for_status()
        return self

    def join_as_teacher(self):
        """Sign in with the teacher's key, and return this client."""
        self.get(f"/join?{urlsplit(self.server.teacher_url).query}", allow_redirects=False)
        return self

    def open_notebook(self, notebook_name):
        """Request a page, which starts its kernel."""
        response = self.get(f"/voila/render/{notebook_name}.ipynb")
        response.raise_for_status()
        return PageClient(self, response.text)


class PageClient:
    """The HTML of one page, and a connection to its kernel."""

    def __init__(self, client, html):
        self.client, self.html, self.session_id = client, html, uuid.uuid4().hex
        self.config = json.loads(re.search(r'id="jupyter-config-data".*?>(.*?)</script>', html, re.S)[1])
        self.kernel_path = f"/api/kernels/{self.config['kernelId']}"

    @property
    def is_alive(self):
        """Whether the kernel is running."""
        return self.client.get_status(self.kernel_path) == 200

    def connect_socket(self, client=None):
        """Open the kernel's websocket with the cookies of ``client``, and return this page."""
        client = client or self.client
        self.socket = websocket.create_connection(
            f"ws{client.server.url[4:]}{self.kernel_path}/channels?session_id={self.session_id}",
            cookie="; ".join(f"{name}={value}" for name, value in client.cookies.items()),
            timeout=TIMEOUT_SECONDS,
            http_no_proxy=["127.0.0.1"],
            skip_utf8_validation=True,
        )
        return self

    def send_message(self, message_type, content, metadata=None):
        """Send a message on the shell channel, and return its id."""
        message_id = uuid.uuid4().hex
        header = {
            "msg_id": message_id,
            "msg_type": message_type,
            "session": self.session_id,
            "version": "5.3",
        }
        message = {"header": header, "parent_header": {}, "metadata": metadata or {}, "content": content}
        self.socket.send(json.dumps(message | {"channel": "shell"}))
        return message_id

    def send_request(self, message_type, content, metadata=None):
        """Send a message, and return the messages received until the kernel has handled it."""
        message_id, replies = self.send_message(message_type, content, metadata), []
        while True:
            frame = self.socket.recv()
            reply = deserialize_binary_message(frame) if isinstance(frame, bytes) else json.loads(frame)
            is_idle = reply["content"].get("execution_state") == "idle"
            if is_idle and reply["parent_header"].get("msg_id") == message_id:
                return replies
            replies.append(reply)

    def send_comm_message(self, comm_id, **data):
        """Send ``data`` to a widget, and return the replies."""
        return self.send_request("comm_msg", {"comm_id": comm_id, "data": data})

    def fetch_widget_states(self):
        """Return each widget's state by id, requested through the control comm as a browser does."""
        control_comm = {"comm_id": uuid.uuid4().hex, "target_name": "jupyter.widget.control", "data": {}}
        self.send_request("comm_open", control_comm, {"version": "1.0.0"})
        for reply in self.send_comm_message(control_comm["comm_id"], method="request_states"):
            if models := reply["content"].get("data", {}).get("states"):
                return {widget_id: model["state"] for widget_id, model in models.items()}

    def shutdown_kernel(self):
        """Send the request that a browser sends when the page closes."""
        self.client.cookies.set("_xsrf", "00")
        return self.client.post(f"/voila/api/shutdown/{self.config['kernelId']}", data={"_xsrf": "00"})
