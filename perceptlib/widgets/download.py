"""Buttons that save files, which are built on a click or sent to the browser in advance."""

from collections.abc import Callable, Mapping
from typing import TypedDict

import anywidget
import traitlets

from perceptlib.widgets.assets import build_esm
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.panel import PAGE_LOCK

#: A file's name, or a function that returns it, and a function that returns its content.
FileSource = tuple[str | Callable[[], str], Callable[[], bytes | str]]


class BuiltFile(TypedDict):
    """A file as the browser receives it."""

    name: str
    content: bytes


class Download(anywidget.AnyWidget):
    """A row of download buttons.

    Parameters
    ----------
    files : mapping of str to tuple
        For each button label: the file name or a function that returns it, and a function that returns
        the content as bytes or text.
    **traits
        Initial values of other traits.
    """

    _esm = build_esm("dom.js", "download.js", code="const render = renderDownloadButtons;")
    labels = traitlets.List(traitlets.Unicode()).tag(sync=True)
    offered_files = traitlets.Dict().tag(sync=True)

    def __init__(self, files: Mapping[str, FileSource], **traits: object) -> None:
        super().__init__(labels=list(files), **traits)
        self.files = files
        self.on_msg(self._handle_request)

    def offer(self) -> None:
        """Send every file to the browser now, so that it can be saved even if the server is lost."""
        self.offered_files = {label: self.build_file(label) for label in self.files}

    def clear_files(self) -> None:
        """Remove the offered files from the browser, because they are out of date."""
        self.offered_files = {}

    def build_file(self, label: str) -> BuiltFile:
        """Build the file of one button.

        Parameters
        ----------
        label : str
            The label of the button.

        Returns
        -------
        dict
            The file's ``name``, and its ``content`` as bytes.
        """
        name, build_content = self.files[label]
        with PAGE_LOCK:
            content = build_content()
            content_bytes = content.encode() if isinstance(content, str) else content
            return {"name": name() if callable(name) else name, "content": content_bytes}

    def _handle_request(self, _widget: object, request: dict[str, str], _buffers: object) -> None:
        """Reply to a click with the file, or with the error that building it raised."""
        try:
            file = self.build_file(request["label"])
        except Exception as error:
            self.send({**request, "error": format_error(error)})
        else:
            self.send({**request, "name": file["name"]}, [file["content"]])
