"""The user's copies of the notebooks, and the JupyterLab server that opens them.

A copy is *unedited* if its digest is that of a version that perceptlib wrote. The manifest beside the
copies records the digest of each file as it was copied. Releases before 0.3.0 wrote no manifest, so
``legacy_digests.json`` lists the digests of their files; later releases never need to extend it.
"""

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from perceptlib.errors import InputError
from perceptlib.io.serialization import write_atomically
from perceptlib.server import NOTEBOOK_DIRECTORY

MANIFEST_NAME = ".perceptlib-manifest.json"
#: The cell metadata that editors write when a cell is run, scrolled or collapsed.
_VIEW_STATE_KEYS = {"collapsed", "scrolled", "jupyter", "trusted", "execution", "ExecuteTime"}
#: The cell metadata that JupyterLab's property inspector writes when a cell is only selected.
_DEFAULT_METADATA = {"editable": True, "slideshow": {"slide_type": ""}, "tags": []}


def copy_notebooks(directory: Path) -> list[Path]:
    """Copy the notebooks and their images to ``directory``, and update the copies that are unedited.

    A copy whose cells equal the current ones is not rewritten, so it keeps its outputs. A symbolic
    link, a read-only file and a file that cannot be read or parsed are never replaced.

    Returns
    -------
    list of pathlib.Path
        The copies that were kept although they differ: those that are edited or cannot be replaced.

    Raises
    ------
    InputError
        If ``directory`` holds the originals.
    """
    if directory.resolve() == NOTEBOOK_DIRECTORY.resolve():
        problem = f"{directory} holds the pages that are served."
        raise InputError(problem, "Name another directory, or none.", parameter="directory", value=directory)
    legacy_digests = json.loads(Path(__file__).with_name("legacy_digests.json").read_bytes())
    manifest = _read_manifest(directory)
    kept_paths = []
    for source in sorted(NOTEBOOK_DIRECTORY.rglob("*")):
        if source.is_dir() or ".ipynb_checkpoints" in source.parts:
            continue
        file_name = source.relative_to(NOTEBOOK_DIRECTORY).as_posix()
        target, source_digest = directory / file_name, compute_digest(source)
        outdated_digests = {manifest.get(file_name), *legacy_digests.get(file_name, ())} - {
            source_digest,
            None,
        }
        is_replaceable = target.is_file() and not target.is_symlink() and target.stat().st_mode & stat.S_IWUSR
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, source.read_bytes())
        elif is_replaceable and compute_digest(target) in outdated_digests:
            with suppress(OSError):  # a read-only directory can still be opened
                write_atomically(target, source.read_bytes())
                print(f"Updated {target}, which you had not edited.")
        if compute_digest(target) == source_digest:
            manifest[file_name] = source_digest
        else:
            kept_paths.append(target)
    with suppress(OSError):  # without a manifest, an outdated copy is kept as if it were edited
        write_atomically(directory / MANIFEST_NAME, json.dumps(manifest, indent=1).encode())
    return kept_paths


def compute_digest(path: Path) -> str | None:
    """Return the SHA-256 digest of a notebook's cells or another file's bytes; None if it is unreadable.

    Running or autosaving a notebook does not change its digest. Empty cells at the end are ignored, because
    JupyterLab appends one when the last cell is run.
    """
    try:
        content = path.read_bytes()
        if path.suffix == ".ipynb":
            cells = [_extract_cell_content(cell) for cell in json.loads(content)["cells"]]
            while cells and cells[-1][1:] == [""]:
                cells.pop()
            content = json.dumps(cells).encode()
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return hashlib.sha256(content).hexdigest()


def _extract_cell_content(cell: dict[str, Any]) -> list[object]:
    """Return a cell's type and source, followed by any attachments and metadata that a user has added."""
    metadata = {
        key: value
        for key, value in cell.get("metadata", {}).items()
        if key not in _VIEW_STATE_KEYS and value != _DEFAULT_METADATA.get(key)
    }
    return [cell["cell_type"], "".join(cell["source"]), *filter(None, [cell.get("attachments"), metadata])]


def _read_manifest(directory: Path) -> dict[str, str | None]:
    """Return the recorded digests by relative path; none if the manifest is missing or corrupt."""
    try:
        manifest = json.loads((directory / MANIFEST_NAME).read_bytes())
        return {relative_path: str(digest) for relative_path, digest in manifest.items()}
    except (OSError, ValueError, AttributeError):
        return {}


def serve_lab(directory: Path, port: int, open_browser: bool) -> None:
    """Run JupyterLab on loopback, behind its token, with its requests for news and updates disabled."""
    from jupyterlab.labapp import LabApp

    arguments = [
        f"--ServerApp.root_dir={directory}",
        "--ServerApp.ip=127.0.0.1",
        f"--ServerApp.port={port}",
        f"--LabApp.open_browser={open_browser}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    LabApp.launch_instance(arguments)
