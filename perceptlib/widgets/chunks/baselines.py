"""The panel that shows which learner passes which test."""

from collections import Counter

from perceptlib.chunks.baselines import BaselineTable, iterate_baseline_tables
from perceptlib.chunks.human_data import get_human_score
from perceptlib.errors import InputError
from perceptlib.io.serialization import encode_csv
from perceptlib.widgets import layout
from perceptlib.widgets.chunks.scripts import build_script
from perceptlib.widgets.download import Download
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.python_code import CodeViewer

LEARNER_DESCRIPTIONS = {
    "Shape frequency": "counts each shape",
    "Pair frequency": "counts each two shapes seen together",
    "Cross-correlation": "divides a pair's count by its shapes' own",
    "Associative learner": "learns every pair's coupling and offset",
    "Fixed network": "every latent linked to every shape; learns weights only",
    "Chunk learner, present shapes only": "ignores what a test scene lacks",
    "Chunk learner": "learns the structure; at most one latent a shape",
    "Chunk learner with places": "learns the structure and the layouts",
}
_INTRODUCTION = (
    "Each experiment was built to defeat a simpler learner. The numbers are log odds for the first scene, "
    "computed on reconstructed scenes. <b>✓</b> means that a learner does as people do: it prefers the first "
    "scene, but for an embedded pair or the false triplet it is nearer to chance than to its scores for "
    "whole combos."
)
_FOOTNOTE = (
    "Many fixed networks fit these scenes equally well, so that row changes with the random starts. "
    "People's scores are digitised from Orbán et al. (2008)."
)


class RivalsPanel(Panel):
    """A table of each learner's log odds on each test, which fills in as the learners are trained."""

    def __init__(self) -> None:
        super().__init__()
        self._complete_table: BaselineTable | None = None
        self._table_view = layout.html()
        self._download = Download({"Save as CSV": ("rivals.csv", self._encode_table)})
        code_viewer = CodeViewer(self, self.build_code)
        footer = layout.note(_FOOTNOTE), layout.row(self._download, code_viewer.checkbox), code_viewer.view
        self.arrange(layout.note(_INTRODUCTION), self._table_view, *footer)
        self.run(iterate_baseline_tables(rng=0), self._show_table)

    def build_code(self) -> str:
        """Build the script that "Show the Python" displays.

        Returns
        -------
        str
            Python that computes and saves the table.
        """
        return build_script([], tables={"rivals": "chunks.rival_table(rng=0).columns()"})

    def _show_table(self, table: BaselineTable) -> None:
        """Display ``table``, and offer it for download once it is complete."""
        if len(table.log_odds) == len(LEARNER_DESCRIPTIONS):
            self._complete_table = table
            self._download.offer()
        test_counts = Counter(table.experiments).items()
        header_cells = "".join(
            f'<th colspan="{count}">Experiment {experiment}</th>' for experiment, count in test_counts
        )
        test_cells = "".join(f"<td>{test.kind}<br><small>{test.label}</small></td>" for test in table.tests)
        human_cells = "".join(
            f"<td>{score.percent_correct:.0f} ± {score.sem:.0f}%</td>" if score else "<td>above chance</td>"
            for score in map(get_human_score, table.experiments, table.tests)
        )
        rows = [f"<td></td>{header_cells}", f"<td></td>{test_cells}", f"<th>People</th>{human_cells}"]
        for name, description in LEARNER_DESCRIPTIONS.items():
            rows.append(f"<td><b>{name}</b><br><small>{description}</small></td>{_format_cells(table, name)}")
        body_html = "".join(f"<tr>{row}</tr>" for row in rows)
        self._table_view.value = (
            f'<table tabindex="0" style="width: 100%; min-width: 1100px">{body_html}</table>'
        )

    def _encode_table(self) -> bytes:
        """Return the complete table as CSV."""
        if self._complete_table is None:
            raise InputError("Some learners are still being trained.", "Try again in a moment.")
        return encode_csv(self._complete_table.columns())


def _format_cells(table: BaselineTable, learner_name: str) -> str:
    """Return the HTML cells of ``learner_name``: its log odds on each test, marked as passed or failed."""
    if learner_name not in table.log_odds:
        return f'<td colspan="{len(table.tests)}">Learning…</td>'
    html = ""
    for is_pass, log_odds in zip(
        table.compute_pass_mask(learner_name), table.log_odds[learner_name], strict=True
    ):
        color, mark = ("#e8f6f1", "✓") if is_pass else ("#fdeee5", "✗")
        html += f'<td style="background: {color}"><b>{mark}</b> {log_odds:z.1f}</td>'.replace(" -", " −")
    return html
