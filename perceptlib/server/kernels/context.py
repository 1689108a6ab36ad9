"""The room context of a page's kernel, which the server passes in an environment variable."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from perceptlib.server.store import User

_ENVIRONMENT_VARIABLE = "PERCEPTLIB_KERNEL_CONTEXT"


@dataclass(frozen=True)
class KernelContext:
    """The user of a page and the file of their room. ``join_urls`` is empty for a student."""

    user: User
    room_path: Path
    join_urls: list[str]

    def to_environment(self) -> dict[str, str]:
        """Return the environment variable that `get_kernel_context` reads."""
        return {_ENVIRONMENT_VARIABLE: json.dumps(asdict(self), default=str)}


def get_kernel_context() -> KernelContext | None:
    """Return this kernel's context, or None outside a room.

    Never call this at import time: modules are imported once, before the kernels are forked.
    """
    if _ENVIRONMENT_VARIABLE not in os.environ:
        return None
    fields = json.loads(os.environ[_ENVIRONMENT_VARIABLE])
    return KernelContext(User(**fields["user"]), Path(fields["room_path"]), fields["join_urls"])
