"""A target on which to choose or drop files."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import traitlets

from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.widgets.assets import build_esm
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.transfer import ChunkReceiver

MAX_MEGABYTES = 25


class DropZone(ChunkReceiver):
    """A file input that sends files to the kernel in chunks.

    Parameters
    ----------
    panel : Panel
        The panel that displays errors, including those of ``on_files``.
    on_files : callable
        Called with a list of ``Upload`` once every chosen file has arrived.
    label, hint : str, optional
        The bold text, and the small text below it.
    """

    _esm = build_esm("dom.js", "transfer.js", "upload.js")
    max_bytes = traitlets.Int(MAX_MEGABYTES * 10**6).tag(sync=True)
    label = traitlets.Unicode().tag(sync=True)
    hint = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        panel: Panel,
        on_files: Callable[[list[Upload]], object],
        label: str = "Choose files",
        hint: str = "or drop CSV, Excel, .mat here",
    ) -> None:
        super().__init__(label=label, hint=hint)
        self._panel, self._on_files = panel, on_files

    def _handle_payload(self, payload: bytes, metadata: dict[str, Any]) -> None:
        """Acknowledge the transfer, and pass its files to ``on_files``."""
        self.send("received")
        self._panel.call_guarded(lambda: self._on_files(_split_payload(payload, metadata)))


def _split_payload(payload: bytes, metadata: dict[str, Any]) -> list[Upload]:
    """Return the files in ``payload``, or raise the error that ``upload.js`` reported in ``metadata``."""
    if "rejected_bytes" in metadata:
        megabytes = metadata["rejected_bytes"] / 1e6
        problem = f"That is {megabytes:,.1f} MB, and this page takes up to {MAX_MEGABYTES} MB at a time."
        raise InputError(problem, "Remove the columns you do not need, or read the files in Python.")
    if "unreadable" in metadata:
        raise InputError(
            f"{metadata['unreadable']} cannot be opened.", "If it is a folder, choose its files."
        )
    stream = BytesIO(payload)
    return [Upload(name, stream.read(size)) for name, size in metadata["files"]]
