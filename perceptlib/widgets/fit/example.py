"""The simulated example data, and the instructions that the page displays before it has any data."""

import ipywidgets
import numpy as np

from perceptlib import cues
from perceptlib._lazy import pd
from perceptlib.io.serialization import encode_csv
from perceptlib.io.sources import Upload
from perceptlib.widgets import layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.markup import Cell, format_table

FILE_NAME = "simulated-people.csv"
P_COMMON_VALUES = (0.15, 0.3, 0.45, 0.6, 0.75)
DESCRIPTION_HTML = (
    "<b>Simulated data</b>, not real people: causal-inference observers whose true p_common is "
    f"{', '.join(map(str, P_COMMON_VALUES))}."
)


def file() -> Upload:
    """Simulate one subject for each of ``P_COMMON_VALUES``, and return the trials as a CSV file.

    The task, its length and the approximate sigmas are those of Beierholm et al. (2007). Scripts that
    users have downloaded from the page call ``example.file()``, so this name must not change.
    """
    task, rng = cues.Buttons([-10, -5, 0, 5, 10]), np.random.default_rng(0)
    tables = []
    for subject_number, p_common in enumerate(P_COMMON_VALUES, 1):
        observer = cues.CausalInference(p_common=p_common, sigma_v=2, sigma_a=9, sigma_p=12, lapse=0.02)
        trials = cues.simulate(observer, task, 15, rng=rng, subject=f"simulated {subject_number}")
        tables.append(trials.sample(frac=1, random_state=rng))
    return Upload(FILE_NAME, encode_csv(pd.concat(tables).convert_dtypes()))


def build_instructions() -> list[ipywidgets.Widget]:
    """Return a description of the file format, and a button that downloads the example."""
    descriptions = ["person", "visual stimulus", "auditory stimulus", "visual report", "auditory report", ""]
    rows = [
        ["ann", -5, 10, -5, 5, Cell("a flash and a sound", css_class="pl-unused")],
        ["ann", "", 0, "", 5, Cell("a sound alone", css_class="pl-unused")],
        ["bob", 10, 10, 10, "", Cell("a missed response", css_class="pl-unused")],
    ]
    table_html = format_table(map(Cell, ["subject", "s_v", "s_a", "r_v", "r_a", ""], descriptions), rows)
    instructions_html = f"""<h3>Start with a file that has one row for each trial</h3>{table_html}
        <p>Responses can be buttons, counts, pointing, or “same” and “different”. Other column names, extra
        columns and instruction rows are fine: you confirm what each column holds before the fit.</p>
        <p>For a class or a study, choose all the files at once. They go only to the computer that serves
        this page, and are not stored.</p>"""
    download = Download({"Download the example file": (FILE_NAME, lambda: file().content)})
    return [layout.html("pl-welcome", instructions_html), download]
