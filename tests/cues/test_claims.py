"""Every figure in bold on docs/cue-claims.md is what the library computes, to the digits documented."""

import re
from pathlib import Path

import pytest

from benchmarks.studies import cue_claims
from perceptlib import cues

PAGE_TEXT = (Path(__file__).parents[2] / "docs" / "cue-claims.md").read_text("utf-8").replace("−", "-")
FIGURES_BY_ROW = {
    int(row): re.findall(r"\*\*(-?[\d.]+)\*\*", text)
    for row, text in re.findall(r"^\| (\d+) \|(.*)", PAGE_TEXT, re.M)
}


@pytest.mark.parametrize("row", sorted({*FIGURES_BY_ROW, *cue_claims.FIGURES}))
def test_documented_figures_match_computed_values(row):
    for figure_text, actual in zip(FIGURES_BY_ROW[row], cue_claims.FIGURES[row](), strict=True):
        assert actual == pytest.approx(
            float(figure_text), abs=0.7 * 10 ** -len(figure_text.partition(".")[2])
        )


@pytest.mark.parametrize(
    ("model", "r_squared", "parameters"),
    [
        (cues.CausalInference, 0.968, {"p_common": 0.22, "sigma_v": 1.61, "sigma_a": 7.4, "sigma_p": 10.8}),
        (cues.Roach, 0.956, {"omega": 0.06, "sigma_v": 1.59, "sigma_a": 6.7, "sigma_coupling": 9.0}),
        (cues.Bresciani, 0.954, {"sigma_v": 1.59, "sigma_a": 6.8, "sigma_coupling": 10.9}),
    ],
)
def test_pooled_fits_match_independent_reference(model, r_squared, parameters):
    fit = cue_claims.fit_pooled(model)
    assert fit.r_squared == pytest.approx(r_squared, abs=0.001)
    assert fit.parameters == pytest.approx(parameters, rel=0.02)
