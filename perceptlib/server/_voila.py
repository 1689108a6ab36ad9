"""The subclasses of Voilà. This is the only Python module that imports it or uses its private parts.

``pyproject.toml`` bounds Voilà's version, and ``tests/server/test_voila.py`` covers each override.
"""

import re
from dataclasses import asdict
from pathlib import Path

import jinja2
from jupyter_server.base.handlers import FileFindHandler
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler
from tornado.web import RedirectHandler
from voila import notebook_renderer
from voila.app import Voila
from voila.exporter import VoilaExporter
from voila.tornado.handler import TornadoVoilaHandler

from perceptlib.server import TEMPLATE_DIRECTORY
from perceptlib.server.addresses import build_join_url, list_local_addresses
from perceptlib.server.auth import Denial, DenialHandler, DenialMatcher, require_user
from perceptlib.server.handlers import ROOM_ROUTES
from perceptlib.server.kernels.context import KernelContext
from perceptlib.server.kernels.manager import PageLimitError
from perceptlib.server.pages import send_page
from perceptlib.server.store import RoomStore

#: The routes of Voilà that a page needs. The others list and read notebooks, or sign in to Jupyter.
_ALLOWED_ROUTE_PATTERN = re.compile("/api/kernels/|/voila/(templates|static|files|api/themes|api/shutdown)/")


class _MemoryCache(dict[str, bytes]):
    """An in-process stand-in for the memcached client that Jinja's bytecode cache expects."""

    set = dict.__setitem__


class _CachingExporter(VoilaExporter):
    """Compile the templates once. Voilà recompiles them for each page, which blocks the event loop."""

    bytecode_cache = jinja2.MemcachedBytecodeCache(_MemoryCache())  # type: ignore[arg-type]

    def _create_environment(self) -> jinja2.Environment:
        """Return a Jinja environment that uses the shared cache."""
        environment = super()._create_environment()
        environment.bytecode_cache = self.bytecode_cache
        return environment


class _PageHandler(TornadoVoilaHandler):
    """Render a notebook, and pass the signed-in user to its kernel and its template."""

    kernel_context: KernelContext | None = None  # read by PageKernelManager.start_kernel

    async def get(self, path: str) -> None:
        """Render the notebook ``path``, if it exists and the user may open it."""
        server: VoilaServer = self.settings["voila"]
        if not path.lower().endswith(".ipynb"):
            return self.redirect_to_file(path)
        # An exact match leaves no other spelling of teacher.ipynb, such as in upper case or through "..".
        if path not in {entry.name for entry in Path(server.root_dir).iterdir()}:
            return send_page(self, "not_found", 404)
        if server.room:
            user = require_user(server.room, self.request)
            if path == "teacher.ipynb" and not user.is_teacher:
                return send_page(self, Denial.TEACHER_ONLY, 403, path=path)
            join_urls = server.list_join_urls() if user.is_teacher else []
            self.kernel_context = KernelContext(user, server.room.path, join_urls)
            self.page_config_hook = lambda config, **_: config | {"perceptlibUser": asdict(user)}
        try:
            await super().get(path)
        except PageLimitError:
            self.set_header("Refresh", "15")
            send_page(self, "room_full", 503)


class VoilaServer(Voila):
    """Voilà with this package's template, access control and routes. Set ``room`` before ``initialize``."""

    room: RoomStore | None = None

    def setup_template_dirs(self) -> None:
        """Prefer this package's template to an installed copy, and cache its compilation."""
        super().setup_template_dirs()
        self.template_paths.insert(0, str(TEMPLATE_DIRECTORY))
        notebook_renderer.VoilaExporter = _CachingExporter

    def init_settings(self) -> dict[str, object]:
        """Return the settings of the Tornado application."""
        return super().init_settings() | {
            "room": self.room,
            "compress_response": bool(self.room),  # a class fetches Voilà's scripts through one access point
            "log_function": lambda _: None,  # a URL may contain an access code
        }

    def init_handlers(self) -> list[tuple[object, ...]]:
        """Return the routes, in order of precedence."""
        page_options = {
            "template_paths": self.template_paths,
            "config": self.config,
            "voila_configuration": self.voila_configuration,
        }
        return [
            (DenialMatcher(self.room, self.kernel_manager.is_kernel_owner), DenialHandler),
            ("/", RedirectHandler, {"url": "/voila/render/index.ipynb", "permanent": False}),
            ("/voila/render/(.*)", _PageHandler, page_options),
            # These file names contain a content hash, so browsers may cache them without revalidation.
            ("/voila/labextensions/(.*)", FileFindHandler, {"path": self.labextensions_path}),
            # Voilà's handler loops forever on a binary message from a browser that has fallen back to the
            # legacy protocol, as it does after one failed connection. That would block the whole server.
            ("/api/kernels/(?P<kernel_id>[\\w-]+)/channels", KernelWebsocketHandler),
            *(route for route in super().init_handlers() if _ALLOWED_ROUTE_PATTERN.match(route[0])),
            *(ROOM_ROUTES if self.room else []),
        ]

    def list_join_urls(self) -> list[str]:
        """Return the room's join URL for each address of this computer."""
        assert self.room
        return [build_join_url(address, self.port, self.room.join_code) for address in list_local_addresses()]
