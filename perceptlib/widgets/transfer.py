"""Receive data from the browser that may exceed the server's limit of 10 MB for one message."""

from typing import Any

import anywidget


class ChunkReceiver(anywidget.AnyWidget):
    """A widget that reassembles what ``sendPayload`` of ``transfer.js`` sends in chunks."""

    def __init__(self, **traits: object) -> None:
        super().__init__(**traits)
        self._buffer = bytearray()
        self.on_msg(self._receive_message)

    def _receive_message(self, _widget: object, message: dict[str, Any], chunks: list[memoryview]) -> None:
        """Store a chunk at its offset. A message without one carries the metadata, and ends the transfer."""
        if chunks:
            self._buffer[message["offset"] :] = chunks[0]
        else:
            payload, self._buffer = bytes(self._buffer), bytearray()
            self._handle_payload(payload, message)

    def _handle_payload(self, payload: bytes, metadata: dict[str, Any]) -> None:
        """Process a complete transfer."""
        raise NotImplementedError
