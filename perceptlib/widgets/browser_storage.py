"""Store a page's state in the browser, so that it survives a reload and the kernel."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

import traitlets

from perceptlib.widgets.assets import build_esm
from perceptlib.widgets.transfer import ChunkReceiver

#: Values by name. Each is JSON, in which bytes may appear anywhere.
Entries = dict[str, Any]
_BYTES_KEY = "base64 bytes"


class BrowserStorage(ChunkReceiver):
    """Named entries in IndexedDB, which belong to the user in a room and otherwise to the browser tab.

    Create it with ``Panel.keep``.

    Parameters
    ----------
    key : str
        The name under which the entries are stored.
    on_load : callable
        Called once with the stored entries, if there are any.
    """

    _esm = build_esm("storage.js", "transfer.js", "browser_storage.js")
    key = traitlets.Unicode().tag(sync=True)

    def __init__(self, key: str, on_load: Callable[[Entries], object]) -> None:
        super().__init__(key=key)
        self._on_load = on_load
        self._is_loaded = False
        self._pending_entries: Entries = {}  # saved before the browser has sent what it holds

    def save(self, **entries: object) -> None:
        """Replace ``entries`` in the browser, and leave the other entries unchanged."""
        if not self._is_loaded:
            self._pending_entries |= entries
        elif entries:
            buffers = [json.dumps(value, default=_encode_bytes).encode() for value in entries.values()]
            self.send({"save": list(entries)}, buffers)

    def _handle_payload(self, payload: bytes, metadata: Entries) -> None:
        """Load the stored entries, which take precedence over any that were saved before they arrived."""
        if self._is_loaded:  # the panel is displayed a second time
            return
        entries, self._is_loaded = json.loads(payload, object_hook=_decode_bytes), True
        self.save(**{name: value for name, value in self._pending_entries.items() if name not in entries})
        if entries:
            self._on_load(entries)


def _encode_bytes(value: bytes) -> dict[str, str]:
    """Represent bytes as a JSON object."""
    return {_BYTES_KEY: b64encode(value).decode()}


def _decode_bytes(record: Entries) -> Entries | bytes:
    """Invert ``_encode_bytes``, and return any other JSON object unchanged."""
    return b64decode(record[_BYTES_KEY]) if record.keys() == {_BYTES_KEY} else record
