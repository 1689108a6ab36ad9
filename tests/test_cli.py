"""The arguments of the ``perceptlib`` command, and the copies of the notebooks that ``lab`` maintains."""

import json
import os
import shutil
from pathlib import Path

import nbformat
import pytest

from perceptlib import cli
from perceptlib.server import NOTEBOOK_DIRECTORY, lab

#: try_shapes.ipynb as the last release without a manifest copied it. Its extension keeps linters from it.
LEGACY_NOTEBOOK_PATH = Path(__file__).parent / "server/fixtures/try_shapes_without_manifest.json"
NOTEBOOK_NAME = "try_shapes.ipynb"


@pytest.fixture
def source_directory(tmp_path, monkeypatch):
    """The originals of a mock release: one notebook, which differs from the legacy one, and one image."""
    directory = tmp_path / "originals"
    (directory / "pictures").mkdir(parents=True)
    (directory / "pictures/fit.png").write_bytes(b"first image")
    shutil.copyfile(LEGACY_NOTEBOOK_PATH, directory / NOTEBOOK_NAME)
    append_cell(directory / NOTEBOOK_NAME, "first_release()")
    monkeypatch.setattr(lab, "NOTEBOOK_DIRECTORY", directory)
    return directory


@pytest.fixture
def legacy_copy(tmp_path):
    """A copy of the legacy notebook, in a directory without a manifest."""
    (tmp_path / "copies").mkdir()
    return shutil.copyfile(LEGACY_NOTEBOOK_PATH, tmp_path / "copies" / NOTEBOOK_NAME)


def append_cell(path, source):
    """Add a code cell to the notebook at ``path``."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(source))
    nbformat.write(notebook, path)


def simulate_run(path):
    """Change a notebook as JupyterLab does when the user runs each cell and it autosaves."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.language_info["version"] = "3.12.1"
    notebook.cells[0].metadata.update(editable=True, slideshow={"slide_type": ""}, tags=[])
    notebook.cells[-1].metadata.update(scrolled=True, trusted=True)
    notebook.cells[-1].execution_count = 1
    notebook.cells[-1].outputs = [nbformat.v4.new_output("stream", text="output")]
    notebook.cells.append(nbformat.v4.new_code_cell(""))
    path.write_text(json.dumps(notebook), "utf-8")  # sources as strings, where the original has lists


def test_missing_files_are_copied_and_edited_files_are_kept(tmp_path):
    assert lab.copy_notebooks(tmp_path) == []
    (tmp_path / "chunks.ipynb").write_text("my work")
    (tmp_path / "index.ipynb").unlink()
    assert lab.copy_notebooks(tmp_path) == [tmp_path / "chunks.ipynb"]
    assert (tmp_path / "chunks.ipynb").read_text() == "my work"
    assert (tmp_path / "index.ipynb").read_bytes() == (NOTEBOOK_DIRECTORY / "index.ipynb").read_bytes()


@pytest.mark.parametrize("was_run", [False, True])
def test_unedited_legacy_copy_is_updated(source_directory, legacy_copy, was_run, capsys):
    if was_run:
        simulate_run(legacy_copy)
    assert lab.copy_notebooks(legacy_copy.parent) == []
    assert legacy_copy.read_bytes() == (source_directory / NOTEBOOK_NAME).read_bytes()
    assert str(legacy_copy) in capsys.readouterr().out


def test_edited_legacy_copy_is_kept_on_every_run(source_directory, legacy_copy):
    append_cell(legacy_copy, "my_analysis()")
    edited_content = legacy_copy.read_bytes()
    for _ in range(2):
        assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
        assert legacy_copy.read_bytes() == edited_content


CELL_EDITS = {
    "type": lambda cells: cells[0].update(cell_type="raw"),
    "whitespace": lambda cells: cells[0].update(source=[*cells[0]["source"], " "]),
    "order": lambda cells: cells.reverse(),
    "deletion": lambda cells: cells.pop(),
    "cleared_source": lambda cells: cells[-1].update(source=[]),
    "empty_cell": lambda cells: cells.insert(1, nbformat.v4.new_code_cell("")),
    "tags": lambda cells: cells[0]["metadata"].update(tags=["homework"]),
    "slide_type": lambda cells: cells[0]["metadata"].update(slideshow={"slide_type": "slide"}),
    "attachment": lambda cells: cells[0].update(attachments={"sketch.png": {"image/png": "AAAA"}}),
    "invalid_metadata": lambda cells: cells[0].update(metadata="notes"),
}


@pytest.mark.parametrize("edit_name", CELL_EDITS)
def test_copy_with_any_cell_edit_is_kept(source_directory, legacy_copy, edit_name):
    notebook = json.loads(legacy_copy.read_bytes())
    CELL_EDITS[edit_name](notebook["cells"])
    legacy_copy.write_text(json.dumps(notebook), "utf-8")
    assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
    assert json.loads(legacy_copy.read_bytes()) == notebook


@pytest.mark.skipif(os.name != "posix", reason="symbolic links need a privilege on Windows")
def test_symbolic_link_is_never_written_through(source_directory, legacy_copy, tmp_path):
    archived_path = legacy_copy.rename(tmp_path / "archived.ipynb")
    legacy_copy.symlink_to(archived_path)
    assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
    assert archived_path.read_bytes() == LEGACY_NOTEBOOK_PATH.read_bytes()
    archived_path.unlink()
    assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
    assert not archived_path.exists()


def test_read_only_copy_is_kept(source_directory, legacy_copy):
    legacy_copy.chmod(0o444)
    assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
    assert legacy_copy.read_bytes() == LEGACY_NOTEBOOK_PATH.read_bytes()


def test_unreadable_copy_is_kept(source_directory, tmp_path):
    (tmp_path / NOTEBOOK_NAME).mkdir()
    assert lab.copy_notebooks(tmp_path) == [tmp_path / NOTEBOOK_NAME]


def test_up_to_date_copy_keeps_its_outputs(source_directory, tmp_path):
    copy_path = tmp_path / "copies" / NOTEBOOK_NAME
    lab.copy_notebooks(copy_path.parent)
    simulate_run(copy_path)
    expected_content = copy_path.read_bytes()
    assert lab.copy_notebooks(copy_path.parent) == []
    assert copy_path.read_bytes() == expected_content


@pytest.mark.parametrize("is_edited", [False, True])
def test_manifest_identifies_unedited_copies_of_later_releases(source_directory, tmp_path, is_edited):
    directory = tmp_path / "copies"
    file_names = ["pictures/fit.png", NOTEBOOK_NAME]
    lab.copy_notebooks(directory)
    simulate_run(directory / NOTEBOOK_NAME)
    if is_edited:
        append_cell(directory / NOTEBOOK_NAME, "my_analysis()")
        (directory / "pictures/fit.png").write_bytes(b"my image")
    for release in ("second", "third"):
        append_cell(source_directory / NOTEBOOK_NAME, f"{release}_release()")
        (source_directory / "pictures/fit.png").write_text(f"{release} image")
        expected_contents = [
            ((directory if is_edited else source_directory) / name).read_bytes() for name in file_names
        ]
        assert lab.copy_notebooks(directory) == (
            [directory / name for name in file_names] if is_edited else []
        )
        assert [(directory / name).read_bytes() for name in file_names] == expected_contents


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff{", b"[1]", b"null", b'{"cells": [1]}', b'{"cells": [{}]}', b'{"try_shapes.ipynb": []}'],
)
def test_corrupt_manifest_and_notebook_overwrite_nothing(source_directory, legacy_copy, content):
    legacy_copy.with_name(lab.MANIFEST_NAME).write_bytes(content)
    legacy_copy.write_bytes(content)
    assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
    assert legacy_copy.read_bytes() == content


def test_failed_write_leaves_the_previous_copy_intact(source_directory, legacy_copy, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError(28, "No space left on device")

    shutil.copytree(source_directory / "pictures", legacy_copy.with_name("pictures"))
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert lab.copy_notebooks(legacy_copy.parent) == [legacy_copy]
    assert legacy_copy.read_bytes() == LEGACY_NOTEBOOK_PATH.read_bytes()
    assert {path.name for path in legacy_copy.parent.iterdir()} == {NOTEBOOK_NAME, "pictures"}


@pytest.mark.parametrize(
    ("argv", "expected_text"),
    [
        (["--port", "70000"], "70000"),
        (["--max-pages", "0"], "--max-pages is 0"),
        (["lab", "--room"], "'lab'"),
        (["--room", "lab"], "'lab'"),
        (["--room", "no/such/directory.sqlite"], "no/such/directory.sqlite"),
        (["lab", str(NOTEBOOK_DIRECTORY)], str(NOTEBOOK_DIRECTORY)),
    ],
)
def test_invalid_argument_is_named_in_the_error(argv, expected_text, capsys):
    with pytest.raises(SystemExit):
        cli.main(argv)
    assert expected_text in capsys.readouterr().err
