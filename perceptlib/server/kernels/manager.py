"""The kernel manager, which starts the kernels of pages, limits their number and culls them.

On Binder it is also jupyter-server's kernel manager, and leaves the kernels of notebooks unchanged.
"""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from queue import Empty
from typing import Any

import psutil
import zmq
from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.manager import KernelManager
from jupyter_client.provisioning import LocalProvisioner
from jupyter_server.base.call_context import CallContext
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from tornado.web import HTTPError
from traitlets import Float, Integer, default

from perceptlib.server.kernels.fork_server import CAN_FORK, fork_server
from perceptlib.server.store import User

#: A student's next page evicts the one of theirs that was used least recently.
MAX_PAGES_PER_STUDENT = 6
CULL_INTERVAL_SECONDS = 60
#: At the page limit, a page that has been disconnected for this long is evicted for a new one.
EVICTION_DELAY_SECONDS = 60
_MAX_DEFAULT_PAGES = 400
_BYTES_PER_PAGE = 50e6 if CAN_FORK else 200e6
_MEMORY_FRACTION = 0.7
_KERNEL_ARGUMENTS = ["--log-level=ERROR", "--HistoryManager.enabled=False"]


class PageLimitError(HTTPError):
    """The page limit is reached, and no page can be evicted."""


@dataclass
class _PageRecord:
    """A page's user, and when it started or last disconnected. A monotonic clock stops during suspend."""

    user: User | None
    disconnect_time: float


class PageKernelManager(AsyncMappingKernelManager):
    """Manage one kernel for each open page."""

    max_pages = Integer(help="The limit on open pages.", config=True)
    disconnect_timeout = Float(30 * 60, help="Seconds that a kernel waits for its browser.", config=True)
    idle_timeout = Float(60 * 60, help="Seconds that a page may idle if cull_connected is set.", config=True)

    @default("max_pages")
    def _compute_default_max_pages(self) -> int:
        """Return the number of pages that fit in memory. JupyterHub sets ``MEM_LIMIT``."""
        memory_bytes = int(os.environ.get("MEM_LIMIT") or psutil.virtual_memory().total)
        return min(_MAX_DEFAULT_PAGES, int(_MEMORY_FRACTION * memory_bytes / _BYTES_PER_PAGE))

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._pages: dict[str, _PageRecord] = {}  # by kernel id
        self.context.set(zmq.MAX_SOCKETS, 20 * _MAX_DEFAULT_PAGES)
        fork_server.start()

    def is_kernel_owner(self, user: User, kernel_id: str) -> bool:
        """Return whether the kernel serves a page of ``user``."""
        return kernel_id in self._pages and self._pages[kernel_id].user == user

    async def shutdown_user_kernels(self, user: User) -> None:
        """Shut down the running kernels of every page of ``user``."""
        kernel_ids = [kernel_id for kernel_id in self._list_user_kernels(user) if kernel_id in self]
        await asyncio.gather(*map(self.shutdown_kernel, kernel_ids))

    async def start_kernel(self, **options: Any) -> str:  # type: ignore[override]
        """Start a kernel, and return its id. Raise `PageLimitError` if there is no capacity for a page."""
        if "VOILA_REQUEST_URL" not in options.get("env", {}):
            return await super().start_kernel(**options)
        context = getattr(CallContext.get(CallContext.JUPYTER_HANDLER), "kernel_context", None)
        user = context.user if context else None
        is_student = user and not user.is_teacher
        evicted_kernel_id = None if user and user.is_teacher else self._select_kernel_to_evict(user)
        kernel_id = self.new_kernel_id()
        self._pages[kernel_id] = _PageRecord(user, time.monotonic())
        if context:
            options["env"] |= context.to_environment()
        if is_student:
            options["env"]["LOKY_MAX_CPU_COUNT"] = "1"
        try:
            if evicted_kernel_id:
                await self.shutdown_kernel(evicted_kernel_id, now=True)
            await super().start_kernel(kernel_id=kernel_id, extra_arguments=_KERNEL_ARGUMENTS, **options)
        except BaseException:
            self._pages.pop(kernel_id, None)
            raise
        kernel: Any = self.get_kernel(kernel_id)
        kernel._restarter.restart_limit = 0  # a restarted kernel has no widgets, yet its page would look live
        if is_student and os.name == "posix":  # the server and the teacher have higher priority
            psutil.Process(kernel.provisioner.pid).nice(psutil.Process().nice() + 5)
        return kernel_id

    def pre_start_kernel(self, kernel_name: str | None, kwargs: object) -> tuple[KernelManager, str, str]:
        """Create a kernel's manager, and make it use the fork server if the kernel serves a page."""
        manager, kernel_name, kernel_id = super().pre_start_kernel(kernel_name, kwargs)
        if kernel_id in self._pages and CAN_FORK:
            spec = manager.kernel_spec
            manager.provisioner = _ForkProvisioner(kernel_id=kernel_id, kernel_spec=spec, parent=manager)
            manager.client_factory = _FastStartClient
        return manager, kernel_name, kernel_id

    async def shutdown_kernel(self, kernel_id: str, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        """Shut down a kernel; a page's immediately. A repeated request is ignored."""
        if self._pages.pop(kernel_id, None):
            await super().shutdown_kernel(kernel_id, now=True)
        elif kernel_id in self and not self.get_kernel(kernel_id).shutting_down:
            await super().shutdown_kernel(kernel_id, now=now, restart=restart)

    def remove_kernel(self, kernel_id: str) -> KernelManager:
        """Remove the records of a kernel that has exited."""
        self._pages.pop(kernel_id, None)
        return super().remove_kernel(kernel_id)

    def notify_disconnect(self, kernel_id: str) -> None:
        """Record the time at which a browser disconnected."""
        super().notify_disconnect(kernel_id)
        if kernel_id in self._pages:
            self._pages[kernel_id].disconnect_time = time.monotonic()

    async def cull_kernel_if_idle(self, kernel_id: str) -> None:
        """Shut down a page's kernel after ``disconnect_timeout`` or ``idle_timeout``.

        Jupyter measures from a kernel's last activity, so a brief disconnection would cull a page that
        the user has been reading for a long time.
        """
        if kernel_id in self._pages:
            offline_seconds, idle_seconds = self._measure_inactivity(kernel_id)
            if offline_seconds > self.disconnect_timeout or (
                self.cull_connected and idle_seconds > self.idle_timeout
            ):
                await self.shutdown_kernel(kernel_id)
        elif kernel_id in self:
            await super().cull_kernel_if_idle(kernel_id)

    def _select_kernel_to_evict(self, student: User | None) -> str | None:
        """Return the kernel that must stop before another starts, if any, or raise `PageLimitError`."""
        student_kernel_ids = self._list_user_kernels(student) if student else []
        if len(student_kernel_ids) >= MAX_PAGES_PER_STUDENT:
            candidate_ids = [kernel_id for kernel_id in student_kernel_ids if kernel_id in self]
        elif len(self._pages) >= self.max_pages:
            durations = {kernel_id: self._measure_inactivity(kernel_id)[0] for kernel_id in self._pages}
            candidate_ids = [
                kernel_id for kernel_id, duration in durations.items() if duration > EVICTION_DELAY_SECONDS
            ]
        else:
            return None
        if not candidate_ids:
            raise PageLimitError(503, "Too many pages are open. Close one, then reload this one.")
        return max(candidate_ids, key=self._measure_inactivity)

    def _list_user_kernels(self, user: User) -> list[str]:
        """Return the ids of a user's kernels, including those that are still starting."""
        return [kernel_id for kernel_id, page in self._pages.items() if page.user == user]

    def _measure_inactivity(self, kernel_id: str) -> tuple[float, float]:
        """Return the seconds without a browser, and since the last activity; zeros while starting."""
        if kernel_id not in self._kernel_connections:
            return 0, 0
        kernel: Any = self.get_kernel(kernel_id)
        idle_seconds = (datetime.now(UTC) - kernel.last_activity).total_seconds()
        if self._kernel_connections[kernel_id]:
            return 0, idle_seconds
        return time.monotonic() - self._pages[kernel_id].disconnect_time, idle_seconds


class _FastStartClient(AsyncKernelClient):
    """A client with short polling intervals. Jupyter's defaults would add a third of a second to a page."""

    def start_channels(self, *_: object, **__: object) -> None:
        """Start every channel but the heartbeat, retrying connections every 10 ms."""
        self.context.setsockopt(zmq.RECONNECT_IVL, 10)
        super().start_channels(hb=False)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Poll until the kernel publishes a message, for up to five times ``timeout`` seconds."""
        deadline = time.perf_counter() + (timeout or 60) * 5  # a whole class may be starting at once
        while time.perf_counter() < deadline and await self.is_alive():
            self.kernel_info()
            with suppress(Empty):
                await self.get_iopub_msg(timeout=0.1)
                return
        raise RuntimeError("The kernel exited, or did not reply to kernel_info_request before the timeout.")


class _ForkProvisioner(LocalProvisioner):
    """Launch a kernel through the fork server."""

    async def launch_kernel(self, cmd: list[str], **options: Any) -> KernelConnectionInfo:
        """Fork a kernel for the connection file in ``cmd``."""
        connection_file, directory = cmd[cmd.index("-f") + 1], str(options["cwd"])
        pid = await asyncio.to_thread(fork_server.fork_kernel, connection_file, directory, options["env"])
        self.process, self.pid, self.pgid = _ForkedProcess(pid), pid, pid
        return self.connection_info


class _ForkedProcess(psutil.Process):
    """The subset of ``subprocess.Popen`` that a provisioner uses, for a child of the fork server."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        """Return None while the process runs, and then 0."""
        return None if self.is_running() else 0

    def wait(self, timeout: float | None = None) -> int:
        """Return 0, since only the parent can read the exit status."""
        return 0  # called only after the process has exited

    def send_signal(self, sig: int) -> None:
        """Send ``sig``, unless the process has exited."""
        with suppress(psutil.NoSuchProcess):
            super().send_signal(sig)
