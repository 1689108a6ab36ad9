"""The manual's examples run, and its links resolve."""

import doctest
import importlib
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
DOCTEST_MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "perceptlib").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def extract_examples(name):
    return re.findall(r"^```python\n(.*?)^```", PAGES[name].read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if extract_examples(name)])
def test_examples_run(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in extract_examples(name):
        exec(compile(example, name, "exec"), namespace)


@pytest.mark.parametrize("module_name", DOCTEST_MODULES)
def test_docstring_examples_give_their_output(module_name):
    results = doctest.testmod(importlib.import_module(module_name))
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve_to_files(name):
    prose = re.sub(r"```.*?```|`.*?`", "", PAGES[name].read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_readme_lists_every_page():
    readme = PAGES["README.md"].read_text("utf-8")
    assert [
        name for name in PAGES if name not in ("README.md", "changelog.md") and f"docs/{name}" not in readme
    ] == []
