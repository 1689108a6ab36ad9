"""No notebook or example writes to a path that may hold the user's data."""

import re
from pathlib import Path

import nbformat
import pytest

from perceptlib.server import NOTEBOOK_DIRECTORY
from tests.test_docs import PAGES, extract_examples

OUTPUT_PATH_PATTERN = re.compile(r"\.(?:save|export|to_csv|to_json|to_html|to_excel|savefig)\(([^,)]+)")
USER_TABLES = {
    "research_chunks": "star,moon,sun\n1,1,0\n0,0,1\n1,1,1\n",
    "research_cues": "s_v,s_a,r_v,r_a\n-5,5,-5,0\n0,0,0,0\n5,-5,5,0\n",
}


def read_code_cells(name):
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", as_version=4)
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("name", sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")))
def test_a_notebook_writes_only_in_its_results_directory(name):
    targets = OUTPUT_PATH_PATTERN.findall("\n".join(read_code_cells(name)))
    assert [target for target in targets if not target.startswith("results / ")] == []
    assert targets or name not in USER_TABLES


@pytest.mark.parametrize("name", USER_TABLES)
def test_a_research_notebook_preserves_its_input_and_saves_in_a_new_directory(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    input_path = Path("results", "input.csv")
    input_path.parent.mkdir()
    input_path.write_text(USER_TABLES[name])
    namespace = {}
    for cell in read_code_cells(name):
        exec(cell.replace("FILE = None", f"FILE = {str(input_path)!r}"), namespace)
        if "(FILE or" in cell:
            break
    assert input_path.read_text() == USER_TABLES[name]
    assert list(namespace["results"].iterdir()) == []


@pytest.mark.parametrize("name", PAGES)
def test_an_example_writes_sample_data_only_in_a_temporary_directory(name):
    for example in extract_examples(name):
        assert "mkdtemp()" in example or not re.search(r"write_text|write_bytes|savemat|savetxt", example)
