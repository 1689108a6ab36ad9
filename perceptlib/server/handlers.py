"""The HTTP handlers of a room: signing in and out, inviting students, and submitting work.

`auth.DenialMatcher` has checked each request before it arrives here. The application's settings hold
the ``room``, the ``kernel_manager``, and the server as ``voila``.
"""

import json
import re
from asyncio import wrap_future
from concurrent.futures import ThreadPoolExecutor

import segno
from tornado.web import HTTPError, RequestHandler

from perceptlib.errors import InputError
from perceptlib.server.addresses import build_join_url, list_local_addresses
from perceptlib.server.auth import COOKIE_NAME, authenticate_request, require_user
from perceptlib.server.pages import send_page
from perceptlib.server.store import MAX_ITEM_BYTES, Item, RoomStore, User

MAX_NAME_LENGTH = 60
MAX_REQUEST_BYTES = 2 * MAX_ITEM_BYTES
_COOKIE_LIFETIME_DAYS = 180
#: Reads and writes of work wait for the disk on this thread, so that they never block the event loop.
_DISK_EXECUTOR = ThreadPoolExecutor(1)


class _RoomHandler(RequestHandler):
    """A handler with access to the room's store."""

    def initialize(self) -> None:
        """Read the room from the application's settings."""
        self.room: RoomStore = self.settings["room"]


class _JoinHandler(_RoomHandler):
    """Sign in with the join code and a name, with a return code, or with the teacher's key."""

    def get(self) -> None:
        """Sign the teacher in from the URL, and send the form to anyone else."""
        user = self.room.find_user(self.get_argument("code", ""))
        if user and user.is_teacher:
            self._sign_in_user(user)
        else:
            self._send_form()

    def post(self) -> None:
        """Sign in with the submitted code, or send the form again with the error."""
        submitted_code = self.get_argument("code", "")
        try:
            self._sign_in_user(self.room.find_user(submitted_code) or self._register_student(submitted_code))
        except ValueError as error:
            self._send_form(problem=str(error))

    def _register_student(self, join_code: str) -> User:
        """Add a student, unless this browser is already signed in under the same name."""
        name = " ".join(self.get_argument("name", "").split())
        if not self.room.is_join_code(join_code):
            raise InputError("That is not this room's code. Check it against your teacher's screen.")
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise InputError(f"Give your name, in up to {MAX_NAME_LENGTH} letters.")
        user = authenticate_request(self.room, self.request)
        return user if user and user.name.casefold() == name.casefold() else self.room.add_student(name)

    def _send_form(self, problem: str = "") -> None:
        """Send the sign-in form, filled with the submitted values."""
        form = {field: self.get_argument(field, "") for field in ("code", "name")}
        status = 403 if problem else 200
        send_page(self, "join_form", status, problem=problem, max_name_length=MAX_NAME_LENGTH, **form)

    def _sign_in_user(self, user: User) -> None:
        """Set the user's cookie, and redirect to the requested page."""
        code = self.room.get_access_code(user)
        lifetime_days = _COOKIE_LIFETIME_DAYS if self.get_argument("remember", "") else None
        self.set_cookie(COOKIE_NAME, code, expires_days=lifetime_days, httponly=True, samesite="Strict")
        page_name = re.sub(r"[^\w-]", "", self.get_argument("page", ""), flags=re.ASCII)
        default_page = "teacher" if user.is_teacher else "index"
        self.redirect(f"/voila/render/{page_name or default_page}.ipynb", status=303)


class _LeaveHandler(_RoomHandler):
    """Show a student's return code, and sign a user out."""

    def get(self) -> None:
        """Send the confirmation form."""
        user = require_user(self.room, self.request)
        # The teacher's key is never displayed, because the teacher's screen may be projected.
        return_code = "" if user.is_teacher else self.room.get_access_code(user)
        send_page(self, "leave_form", name=user.name, return_code=return_code)

    async def post(self) -> None:
        """Stop the user's kernels, and delete their cookie."""
        await self.settings["kernel_manager"].shutdown_user_kernels(require_user(self.room, self.request))
        self.clear_cookie(COOKIE_NAME)
        self.redirect("/join", status=303)


class _InvitationHandler(_RoomHandler):
    """Show the join URL as a full-screen QR code, for one of this computer's addresses."""

    def get(self) -> None:
        """Send the page for the ``address`` argument, or for the first address."""
        addresses, port, code = list_local_addresses(), self.settings["voila"].port, self.room.join_code
        requested_address = self.get_argument("address", "")
        address = addresses.pop(addresses.index(requested_address) if requested_address in addresses else 0)
        qr_uri = segno.make_qr(build_join_url(address, port, code)).svg_data_uri(omitsize=True)
        send_page(self, "invitation", qr_uri=qr_uri, host=f"{address}:{port}", code=code, fallbacks=addresses)


class _ReturnCodesHandler(_RoomHandler):
    """List every student's return code."""

    def get(self) -> None:
        """Send the list, sorted by name."""
        students = sorted(self.room.students, key=lambda student: student.name.casefold())
        names_and_codes = [(student.name, self.room.get_access_code(student)) for student in students]
        send_page(self, "return_codes", names_and_codes=names_and_codes)


class _WorkHandler(_RoomHandler):
    """Read and submit the signed-in student's items, as JSON."""

    def prepare(self) -> None:
        """Identify the student, and reject a request made for another."""
        self.student_id = require_user(self.room, self.request).id
        self.set_header("Cache-Control", "no-store")
        # A tab that the previous student left open must not submit work under the current student's id.
        if self.get_query_argument("student", self.student_id) != self.student_id:
            raise HTTPError(403)

    async def get(self) -> None:
        """Send the student's items."""
        items = await wrap_future(_DISK_EXECUTOR.submit(self.room.read_items, self.student_id))
        self.finish({"items": items})

    async def post(self) -> None:
        """Store the submitted items, or respond with status 400 and the problem."""
        try:
            items, page = _parse_submission(self.request.body)
            await wrap_future(_DISK_EXECUTOR.submit(self.room.submit_items, self.student_id, items, page))
        except (ValueError, RecursionError) as error:
            self.set_status(400)
            self.finish({"problem": str(error)})
        else:
            self.finish({})


def _parse_submission(request_body: bytes) -> tuple[list[Item], str]:
    """Return the unvalidated items and the page name in a request's body."""
    if len(request_body) > MAX_REQUEST_BYTES:
        raise InputError(f"A room takes up to {MAX_REQUEST_BYTES / 1e6:g} MB at a time.")
    match json.loads(request_body):
        case {"page": str(page), "items": list(items)}:
            return items, page[:100]
    raise InputError("Send a page and a list of items.")


ROOM_ROUTES = [
    ("/join", _JoinHandler),
    ("/leave", _LeaveHandler),
    ("/room/teacher/invite", _InvitationHandler),
    ("/room/teacher/codes", _ReturnCodesHandler),
    ("/room/work", _WorkHandler),
]
