"""Build the page's downloads, including the Python script that repeats its analysis."""

import io
import re
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from zipfile import ZIP_DEFLATED, ZipFile

from perceptlib import cues
from perceptlib.cues.analysis.psychometrics import select_curve_tasks
from perceptlib.io.serialization import encode_csv
from perceptlib.io.sources import Upload
from perceptlib.widgets.download import FileSource
from perceptlib.widgets.fit import example
from perceptlib.widgets.fit.reading import Dataset
from perceptlib.widgets.fit.selection import ModelSelection
from perceptlib.widgets.python_code import format_call

SCRIPT_NAME = "fit.py"


def build_script(dataset: Dataset, selection: ModelSelection) -> str:
    """Return a script that fits ``selection`` to ``dataset``. Its outputs overwrite no uploaded file."""
    file_names = [file.name for file in dataset.files]
    lines = ["from perceptlib import cues"]
    source_code = repr(file_names if len(file_names) > 1 else file_names[0])
    if file_names == [example.FILE_NAME] and dataset.files == [example.file()]:
        lines.append("from perceptlib.widgets.fit import example")
        source_code = "example.file()"
    if _has_renamed_files(dataset):
        lines += ["", "# Some of your files shared a name. The download holds them under the names below."]
    stem = re.sub(r"\W+", "-", PurePath(file_names[0]).stem) if len(file_names) == 1 else "all"
    while any(file.name.lower().startswith(f"{stem}-fit".lower()) for file in dataset.source.uploads):
        stem += "-new"
    lines += [
        "",
        format_call("trials = cues.read_trials", source_code, **dataset.read_options),
        format_call("task = cues.infer_task", "trials", **dataset.task_options),
        f"models = {selection.code}",
        format_call("fits = cues.fit_many", "models, task, trials", intervals=True, **selection.options),
        f'fits.to_csv("{stem}-fit-parameters.csv")',
        f'fits.to_json("{stem}-fits.json")',
        "",
        'columns = ["subject", "model", "parameter", "estimate", "low", "high", "status"]',
        "print(fits.to_frame()[columns].round(3).to_string(index=False))",
        "for fit in fits:",
        '    print(f"{fit.name}, {fit.subject}: {fit.check().message}")',
    ]
    if len(selection.models) > 1:
        lines.append("print(cues.compare(fits).to_frame().round(2).to_string())")
        if selection.is_factorial:
            lines.append("print(cues.Factorial(fits).to_frame().round(2).to_string())")
    if select_curve_tasks(dataset.task):
        lines.append("print(cues.psychometrics(task, trials))")
    return "\n".join(lines) + "\n"


def build_downloads(fits: cues.Fits, script: str, dataset: Dataset) -> dict[str, FileSource]:
    """Build the file of each download button now, and return them as the argument of ``Download``."""
    files = {
        "Parameters (CSV)": Upload("parameters.csv", encode_csv(fits.to_frame())),
        "All fits (JSON)": Upload("fits.json", fits.to_json().encode()),
        "Python script": _package_script(script, dataset),
    }
    with suppress(ValueError):  # no subject has fits of two models
        table = cues.compare(fits).to_frame().sort_values("delta_bic").reset_index()
        files["Comparison (CSV)"] = Upload("comparison.csv", encode_csv(table))
    return {label: (file.name, partial(bytes, file.content)) for label, file in files.items()}


def _package_script(script: str, dataset: Dataset) -> Upload:
    """Return the script as a file, or as a ZIP archive with the data files if any of them was renamed."""
    if not _has_renamed_files(dataset):
        return Upload(SCRIPT_NAME, script.encode())
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        archive.writestr(SCRIPT_NAME, script)
        for file in dataset.files:
            archive.writestr(file.name, file.content)
    return Upload("fit.zip", buffer.getvalue())


def _has_renamed_files(dataset: Dataset) -> bool:
    """Return whether a file was renamed because another upload had the same name."""
    return not set(dataset.files) <= set(dataset.source.uploads)
