"""A minimal Jupyter kernel: it executes one page's cells, and afterwards serves only its widgets.

ipykernel runs a dozen threads, which cannot start before the fork, and takes 20 MB more for each page.
"""

import io
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import comm
import ipywidgets
import numpy as np
import zmq
from comm.base_comm import BaseComm, CommManager
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.session import Session
from traitlets.config import Config

JsonDict = dict[str, Any]
_WIDGET_TARGET = "jupyter.widget"
_KERNEL_INFO = {
    "protocol_version": "5.3",
    "implementation": "perceptlib",
    "implementation_version": "1",
    "language_info": {"name": "python"},
    "banner": "",
}


class PageKernel:
    """The kernel, which the fork server creates once. Each forked child calls `serve_page`."""

    def __init__(self) -> None:
        self._send_lock = threading.Lock()
        self._request: JsonDict = {}
        self._comm_manager = CommManager()
        self._comm_manager.register_target(f"{_WIDGET_TARGET}.control", self._handle_browser_connection)
        self._session = Session(check_pid=False)
        self._has_browser = False
        self._shell = _Shell.instance(
            config=Config(HistoryManager=Config(enabled=False)),  # history would start a thread
            displayhook_class=_DisplayHook,
            display_pub_class=_DisplayPublisher,
        )
        self._shell.run_cell("pass")  # the children share what the first execution initializes

    def serve_page(self, connection_file: str, directory: str, environment: dict[str, str]) -> NoReturn:
        """Serve requests until the fork server exits, and then kill this process and its workers."""
        os.setpgid(0, 0)
        try:
            self._initialize_process(directory, environment)
            self._serve_requests(json.loads(Path(connection_file).read_text("utf-8")))
        except Exception:
            logging.exception("A page's kernel failed.")
        os.killpg(0, signal.SIGKILL)
        raise SystemExit

    def publish_message(self, message_type: str, content: JsonDict, **options: Any) -> None:
        """Send a message on the IOPub channel.

        Comm messages are dropped until the browser connects, since it then requests every widget's state.
        """
        if self._has_browser or not message_type.startswith("comm_"):
            with self._send_lock:
                self._session.send(self._iopub, message_type, content, parent=self._request, **options)

    def _initialize_process(self, working_directory: str, environment: dict[str, str]) -> None:
        """Replace the process state inherited from the fork server."""
        global _publish_message
        _publish_message = self.publish_message
        for signal_number in (signal.SIGCHLD, signal.SIGINT):
            signal.signal(signal_number, signal.SIG_DFL)
        os.chdir(working_directory)
        os.environ.update(environment)
        np.random.seed()  # noqa: NPY002 (a fork copies NumPy's global generator; Python reseeds its own)
        logging.basicConfig(stream=sys.stderr)
        sys.stdout, sys.stderr = _OutputStream("stdout"), _OutputStream("stderr")
        comm.create_comm, comm.get_comm_manager = _Comm, lambda: self._comm_manager

    def _serve_requests(self, connection_info: JsonDict) -> None:
        """Bind the channels of ``connection_info``, and handle requests while the fork server runs."""
        zmq_context, poller, parent_pid = zmq.Context(), zmq.Poller(), os.getppid()
        self._session.key, self._session.session = connection_info["key"].encode(), os.urandom(16).hex()

        def bind_socket(channel: str, socket_type: int) -> zmq.Socket:
            socket = zmq_context.socket(socket_type)
            socket.sndhwm = 0  # no high-water mark, so no message is dropped
            socket.bind(f"tcp://{connection_info['ip']}:{connection_info[f'{channel}_port']}")
            return socket

        self._iopub = bind_socket("iopub", zmq.PUB)
        for channel in ("shell", "control", "stdin"):
            poller.register(bind_socket(channel, zmq.ROUTER), zmq.POLLIN)
        while os.getppid() == parent_pid:
            for socket, _ in poller.poll(1000):
                identities, self._request = self._session.recv(socket)  # type: ignore[assignment]
                self.publish_message("status", {"execution_state": "busy"})
                reply = self._handle_request(self._request["msg_type"], self._request["content"])
                if reply is not None:
                    reply_type = self._request["msg_type"].replace("_request", "_reply")
                    reply = {"status": "ok"} | reply
                    with self._send_lock:
                        self._session.send(socket, reply_type, reply, self._request, identities)
                self.publish_message("status", {"execution_state": "idle"})

    def _handle_request(self, message_type: str, content: JsonDict) -> JsonDict | None:
        """Return the content of the reply, if there is one. Code is not executed once a browser connects."""
        match message_type:
            case "kernel_info_request":
                return _KERNEL_INFO
            case "execute_request" if not self._has_browser:
                # IPython looks in the history for a trailing semicolon, which suppresses the result.
                execution_result = self._shell.run_cell(content["code"], store_history=True)
                sys.stdout.flush()
                sys.stderr.flush()
                return {"execution_count": 0} | ({} if execution_result.success else self._shell.error_reply)
            case "comm_info_request":  # the browser's fallback when the request for all states times out
                comms = dict(self._comm_manager.comms)
                widget_ids = [comm_id for comm_id in comms if comms[comm_id].target_name == _WIDGET_TARGET]
                return {"comms": {comm_id: {"target_name": _WIDGET_TARGET} for comm_id in widget_ids}}
            case "comm_open" | "comm_msg" | "comm_close":
                getattr(self._comm_manager, message_type)(None, None, self._request)
        return None

    def _handle_browser_connection(self, control_comm: BaseComm, message: JsonDict) -> None:
        """Start publishing comm messages, when the browser opens the widgets' control comm."""
        self._has_browser = True
        ipywidgets.Widget.handle_control_comm_opened(control_comm, message)


def _publish_message(message_type: str, content: JsonDict, **options: Any) -> None:
    """Discard the message. A forked child rebinds this name to `PageKernel.publish_message`."""


def _publish_display_data(mime_bundle: JsonDict, metadata: JsonDict | None) -> None:
    """Publish a MIME bundle, after any text printed before it."""
    sys.stdout.flush()
    _publish_message("display_data", {"data": mime_bundle, "metadata": metadata or {}})


class _Comm(BaseComm):
    """A comm that sends on the IOPub channel."""

    def publish_msg(
        self, msg_type: str, data: Any = None, metadata: Any = None, buffers: Any = None, **keys: Any
    ) -> None:
        """Publish one comm message."""
        content = {"comm_id": self.comm_id, "data": data or {}, **keys}
        _publish_message(msg_type, content, metadata=metadata, buffers=buffers)


class _OutputStream(io.StringIO):
    """A replacement for stdout or stderr that publishes its text when flushed."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def flush(self) -> None:
        """Publish and clear the buffered text."""
        if text := self.getvalue():
            self.truncate(self.seek(0))
            _publish_message("stream", {"name": self.name, "text": text})


class _Shell(InteractiveShell):
    """A shell that publishes tracebacks, and keeps the latest as ``error_reply``."""

    error_reply: JsonDict = {"status": "error"}  # noqa: RUF012 (replaced, never mutated)

    def _showtraceback(self, etype: type, evalue: BaseException, stb: list[str]) -> None:
        """Publish an error, and store it for the reply."""
        error_content = {"ename": etype.__name__, "evalue": str(evalue), "traceback": stb}
        self.error_reply = {"status": "error"} | error_content
        _publish_message("error", error_content)

    def enable_gui(self, gui: str | None = None) -> None:
        """Ignore pyplot's request for an event loop, which inline figures do not need."""


class _DisplayPublisher(DisplayPublisher):
    """Publish the arguments of ``display``."""

    def publish(self, data: JsonDict, metadata: JsonDict | None = None, *_: object, **__: object) -> None:
        """Publish a MIME bundle."""
        _publish_display_data(data, metadata)


class _DisplayHook(DisplayHook):
    """Publish the value of a cell's last expression, without a prompt."""

    def write_output_prompt(self) -> None:
        """Write no prompt."""

    def write_format_data(self, format_dict: JsonDict, md_dict: JsonDict | None = None) -> None:
        """Publish the result as display data."""
        _publish_display_data(format_dict, md_dict)
