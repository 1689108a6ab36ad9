"""The fork server: a process that preloads modules and compiled models, and forks each page's kernel.

It never compiles and starts no thread. It preloads in small steps, and serves a fork request between two.
"""

import gc
import importlib
import io
import json
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

#: System libraries of macOS may crash in a forked child, and Windows cannot fork.
CAN_FORK = sys.platform == "linux"
#: Modules that only some pages import, and that are therefore preloaded last.
_OPTIONAL_MODULES = ("contourpy", "pandas", "scipy.optimize", "scipy.stats")
#: The value that `_iterate_preload_steps` yields when it has no work until the next fork.
_IDLE_SENTINEL = object()
#: Libraries read these at import. A page's arrays are too small to gain from threads.
_KERNEL_ENVIRONMENT = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": "131072",  # returns the memory of a large message to the system
    "NUMPY_MADVISE_HUGEPAGE": "0",  # one write to a shared huge page would copy 2 MB
}


class ForkServer:
    """The web server's handle on the fork server, which exits with it and then kills its kernels."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Start the process, unless it is running or this platform cannot fork."""
        if not CAN_FORK or (self._process and self._process.poll() is None):
            return
        self._connection, child_connection = multiprocessing.Pipe()
        descriptor = child_connection.fileno()
        bootstrap_code = f"import sys; sys.path = {sys.path!r}; from {__name__} import _serve_requests; "
        bootstrap_code += f"_serve_requests({descriptor})"
        with child_connection:
            self._process = subprocess.Popen(
                [sys.executable, "-c", bootstrap_code],
                stdin=subprocess.DEVNULL,
                env=os.environ | _KERNEL_ENVIRONMENT,
                pass_fds=[descriptor],
                start_new_session=True,  # receives no SIGINT from the terminal, and is scheduled separately
            )

    def fork_kernel(self, connection_file: str, working_directory: str, environment: dict[str, str]) -> int:
        """Start a kernel, and return its process id. Restart the fork server first if it has exited."""
        # The request is JSON, because unpickling these strings could import Voilà.
        payload = json.dumps([connection_file, working_directory, environment | _KERNEL_ENVIRONMENT])
        with self._lock:
            self.start()
            self._connection.send(payload)
            return self._connection.recv()


fork_server = ForkServer()


def _serve_requests(descriptor: int) -> None:
    """Serve fork requests from the pipe ``descriptor``. Only a forked child leaves the loop."""
    from perceptlib.server.kernels.page_kernel import PageKernel

    kernel, preload_steps = PageKernel(), _iterate_preload_steps()
    with Connection(descriptor) as connection:
        while True:
            while not connection.poll() and next(preload_steps) is not _IDLE_SENTINEL:
                pass
            try:
                request = json.loads(connection.recv())
            except (EOFError, ConnectionError):
                _kill_kernels_and_exit()
            gc.freeze()  # otherwise a child's collector would write to, and so copy, every memory page
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps exited children
            child_pid = os.fork()
            if child_pid == 0:
                break
            with suppress(ConnectionError):
                connection.send(child_pid)
    kernel.serve_page(*request)


def _kill_kernels_and_exit() -> NoReturn:
    """Kill every descendant, since a kernel that is executing a cell would not notice the exit."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(0)


def _try_import(module_name: str) -> None:
    """Import a module and ignore any error, which the page that needs the module will report."""
    with suppress(Exception):
        importlib.import_module(module_name)


def _iterate_preload_steps() -> Iterator[object]:
    """Import one module or load one numba signature a step. Rescan after each `_IDLE_SENTINEL`."""
    for package_name in ("perceptlib.widgets", "perceptlib.plots"):
        package_path = importlib.import_module(package_name).__path__
        modules = pkgutil.walk_packages(package_path, f"{package_name}.", onerror=lambda _: None)
        yield from map(_try_import, (module.name for module in modules))
    from perceptlib._numba import find_kernels, get_cached_signatures

    dispatchers_by_directory = find_kernels()
    modification_times: dict[str, float] = {}

    def load_models() -> Iterator[object]:
        """Skip unmodified cache directories, because memory written between two forks is not shared."""
        for directory, dispatchers in dispatchers_by_directory.items():
            with suppress(OSError):  # the cache may be deleted at any time
                modification_time = os.stat(directory).st_mtime
                if modification_times.get(directory) != modification_time:
                    modification_times[directory] = modification_time
                    for dispatcher in dispatchers:
                        yield from map(dispatcher.compile, get_cached_signatures(dispatcher))

    yield from load_models()
    yield from _warm_up_matplotlib()
    yield from map(_try_import, _OPTIONAL_MODULES)
    while True:  # on a first launch, another process is still filling the cache
        yield from load_models()
        yield _IDLE_SENTINEL


def _warm_up_matplotlib() -> Iterator[None]:
    """Draw one figure, so that matplotlib finds its fonts and builds its mathtext parser."""
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], "o-", label=r"$\sigma_v$")
    axes.legend()
    figure.savefig(io.BytesIO(), format="svg")
    yield
