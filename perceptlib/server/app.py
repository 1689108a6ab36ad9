"""Configure and run the server of the dashboards and lessons."""

import logging
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import webbrowser
from functools import partial
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from tornado.ioloop import IOLoop
from traitlets.config import Config

from perceptlib.server._voila import VoilaServer
from perceptlib.server.addresses import build_join_url
from perceptlib.server.kernels.manager import CULL_INTERVAL_SECONDS, PageKernelManager
from perceptlib.server.store import RoomStore

_ALLOWED_EXTENSIONS = [
    "anywidget",
    "@jupyter-widgets/jupyterlab-manager",
    "@voila-dashboards/widgets-manager8",
]
_ROOM_BANNER = """
The room is open, and kept in {path}. Ctrl-C closes it.

Students join at
{join_urls}

The teacher's page, with a QR code to project. Keep this address to yourself:
    {teacher_url}
"""


class _NativeKernelSpecManager(KernelSpecManager):
    """Ignore installed kernel specs, so that pages run in the interpreter that has perceptlib."""

    def _kernel_dirs_default(self) -> list[str]:
        """Return no directories to search."""
        return []


def serve_pages(
    notebook_directory: Path, port: int, open_browser: bool, room: RoomStore | None, max_pages: int | None
) -> None:
    """Serve the notebooks of ``notebook_directory`` until SIGINT or SIGTERM.

    Parameters
    ----------
    notebook_directory : pathlib.Path
        The directory whose notebooks become pages.
    port : int
        The first port to try.
    open_browser : bool
        Whether to open the home page, or in a room the teacher's page.
    room : RoomStore or None
        With a room the server listens on every interface and requires a code; without, on loopback only.
    max_pages : int or None
        The limit on open pages. The default depends on the computer's memory.
    """
    config = Config()
    config.VoilaConfiguration.allow_template_override = "NO"
    config.VoilaConfiguration.allow_theme_override = "NO"
    config.VoilaConfiguration.extension_allowlist = _ALLOWED_EXTENSIONS
    config.VoilaConfiguration.kernel_spec_manager_class = _NativeKernelSpecManager
    config.VoilaConfiguration.multi_kernel_manager_class = PageKernelManager
    config.VoilaConfiguration.show_tracebacks = not room
    config.PageKernelManager.cull_interval = CULL_INTERVAL_SECONDS
    config.PageKernelManager.cull_idle_timeout = CULL_INTERVAL_SECONDS  # any positive value enables culling
    if max_pages:
        config.PageKernelManager.max_pages = max_pages
    server = VoilaServer(
        config=config,
        config_file_paths=[],  # a voila.py in the working directory could run code or change the interface
        root_dir=str(notebook_directory),
        ip="0.0.0.0" if room else "127.0.0.1",
        port=port,
        open_browser=False,
        log_level=logging.ERROR,
    )
    server.room = room
    logging.getLogger("tornado").setLevel(logging.ERROR)
    _raise_open_file_limit()
    server.initialize([])
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, partial(_exit_immediately, server))
    IOLoop.current().add_callback(_print_urls, server, open_browser)  # runs once a port is bound
    server.start()


def _print_urls(server: VoilaServer, open_browser: bool) -> None:
    """Print the server's URLs, and optionally open the local one."""
    if server.room:
        local_url = build_join_url("127.0.0.1", server.port, server.room.teacher_key)
        join_urls = "\n".join(f"    {url}" for url in server.list_join_urls())
        banner = _ROOM_BANNER.format(path=server.room.path, join_urls=join_urls, teacher_url=local_url)
    else:
        local_url = f"http://127.0.0.1:{server.port}/"
        banner = f"perceptlib is at {local_url}\nCtrl-C stops it."
    print(banner, flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(local_url,), daemon=True).start()


def _exit_immediately(server: VoilaServer, *_: object) -> None:
    """Exit without waiting for the event loop. Kernels exit with the server, and SQLite loses no commit."""
    for process in multiprocessing.active_children():
        process.kill()
    shutil.rmtree(getattr(server, "connection_dir", ""), ignore_errors=True)
    os._exit(0)


def _raise_open_file_limit() -> None:
    """Allow up to 10,000 file descriptors. A page uses about 15, and the default limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, min(10_000, hard_limit)), hard_limit))
