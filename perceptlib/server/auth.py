"""Access control: the checks that every request passes before it reaches a handler."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from urllib.parse import quote, urlsplit

from tornado.httputil import HTTPServerRequest
from tornado.routing import Matcher
from tornado.web import HTTPError, RequestHandler

from perceptlib.server.pages import send_page
from perceptlib.server.store import RoomStore, User

#: The cookie that holds a signed-in user's access code.
COOKIE_NAME = "perceptlib-room"


class Denial(StrEnum):
    """The reason why a request is denied. Each but ``UNKNOWN_KERNEL`` names a macro of the pages."""

    NOT_LOOPBACK = auto()
    CROSS_SITE = auto()
    SIGNED_OUT = auto()
    TEACHER_ONLY = auto()
    UNKNOWN_KERNEL = auto()


def authenticate_request(room: RoomStore, request: HTTPServerRequest) -> User | None:
    """Return the user whose access code is in the request's cookie, if any."""
    cookie = request.cookies.get(COOKIE_NAME)
    return room.find_user(cookie.value) if cookie else None


def require_user(room: RoomStore, request: HTTPServerRequest) -> User:
    """Return the signed-in user, or raise ``HTTPError(403)``."""
    user = authenticate_request(room, request)
    if user is None:
        raise HTTPError(403)
    return user


@dataclass
class DenialMatcher(Matcher):
    """Match the requests to deny. Its route to `DenialHandler` must precede every other route.

    Attributes
    ----------
    room : RoomStore or None
        Without a room, only requests addressed to loopback are allowed.
    is_kernel_owner : callable
        Takes a user and a kernel id, and returns whether the kernel serves one of that user's pages.
    """

    room: RoomStore | None
    is_kernel_owner: Callable[[User, str], bool]

    def match(self, request: HTTPServerRequest) -> dict[str, object] | None:
        """Return the arguments of `DenialHandler`, or None if ``request`` is allowed."""
        denial = self._check_access(request)
        return {"target_kwargs": {"denial": denial}} if denial else None

    def _check_access(self, request: HTTPServerRequest) -> Denial | None:
        """Return the first check that ``request`` fails."""
        if not self.room and request.host_name not in ("127.0.0.1", "localhost", "[::1]"):
            return Denial.NOT_LOOPBACK  # prevents DNS rebinding
        is_sign_in = self.room and request.path == "/join"
        if _is_cross_site(request) and not (is_sign_in and request.method == "GET"):
            return Denial.CROSS_SITE
        if not self.room or is_sign_in:
            return None
        user = authenticate_request(self.room, request)
        if not user:
            return Denial.SIGNED_OUT
        if request.path.startswith("/room/teacher") and not user.is_teacher:
            return Denial.TEACHER_ONLY
        kernel_match = re.match("/(?:api/kernels|voila/api/shutdown)/([^/]*)", request.path)
        if kernel_match and not self.is_kernel_owner(user, kernel_match[1]):
            return Denial.UNKNOWN_KERNEL
        return None


class DenialHandler(RequestHandler):
    """Respond to a denied request, whatever its method."""

    def initialize(self, denial: Denial) -> None:
        """Receive the reason from `DenialMatcher`."""
        self.denial = denial

    def prepare(self) -> None:
        """Redirect a signed-out user's page request to the sign-in form, and reject anything else."""
        path = self.request.path
        page_match = re.fullmatch(r"/voila/render/([\w-]+)\.ipynb", path)
        if self.denial is Denial.UNKNOWN_KERNEL:
            self.set_status(404)
            self.finish({"message": "You have no such kernel."})
        elif self.denial is Denial.SIGNED_OUT and path in ("/", "/leave"):
            self.redirect("/join")
        elif self.denial is Denial.SIGNED_OUT and page_match:
            self.redirect(f"/join?page={quote(page_match[1])}")
        else:
            # A link that starts with two slashes would lead to another host.
            send_page(self, self.denial, 403, path="/" + path.lstrip("/\\"))


def _is_cross_site(request: HTTPServerRequest) -> bool:
    """Return whether another site initiated ``request``.

    Browsers send Sec-Fetch-Site to loopback. On a plain HTTP network a site can omit every header that
    identifies it, but the browser then withholds the SameSite cookie.
    """
    if "Sec-Fetch-Site" in request.headers:
        return request.headers["Sec-Fetch-Site"] not in ("same-origin", "none")
    origin = request.headers.get("Origin") or request.headers.get("Referer")
    return origin is not None and urlsplit(origin).netloc != request.host
