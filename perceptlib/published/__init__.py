"""The papers' numbers, each with its source. None of them is computed by this library."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from perceptlib._validation import validate_choice

#: The five positions, in degrees, of the stimuli and buttons in Beierholm et al. (2007).
POSITIONS = (-10.0, -5.0, 0.0, 5.0, 10.0)

#: Means of the 19 individual likelihood fits in Beierholm et al. (2007), section 3.1.
CAUSAL_INFERENCE_FIT = {"p_common": 0.28, "sigma_v": 2.14, "sigma_a": 9.2, "sigma_p": 12.3}

#: R² of each model on the pooled data in Beierholm et al. (2007), section 3.
R_SQUARED = {"CausalInference": 0.97, "Roach": 0.96, "Bresciani": 0.91}


@dataclass(frozen=True, eq=False)
class ResponseProportions:  # numpydoc ignore=PR01
    """The proportion of trials on which each button was pressed.

    Attributes
    ----------
    conditions : ndarray of shape (condition_count, 2)
        The stimuli ``s_v`` and ``s_a``, with NaN for an absent cue.
    visual, auditory : ndarray of shape (condition_count, button_count)
        The proportions for each report. A row is NaN where its cue was absent.
    """

    conditions: NDArray[np.float64]
    visual: NDArray[np.float64]
    auditory: NDArray[np.float64]


@dataclass(frozen=True)
class HumanScore:  # numpydoc ignore=PR01
    """The published mean score of human subjects in one two-alternative test.

    Attributes
    ----------
    experiment : int
        The number of the experiment, from 1 to 5.
    test : str
        The name of the test, such as ``"embedded triplet"``.
    percent_correct, sem : float
        The mean score and its standard error, in percentage points.
    training : {"full", "half"}
        Whether the group was tested after all of the scenes or after half of them.
    authors_log_odds : float
        The log odds of the target against the foil under the 2008 paper's model.
    """

    experiment: int
    test: str
    percent_correct: float
    sem: float
    training: str = "full"
    authors_log_odds: float = np.nan


def beierholm_figure2(source: str = "people") -> ResponseProportions:
    """Load the response proportions of Figure 2 of Beierholm, Körding, Shams & Ma (NIPS 2007).

    The values are digitised from the figure, with a resolution of about 0.003.

    Parameters
    ----------
    source : {"people", "authors_model"}, default "people"
        The pooled responses of 19 subjects, or the curves of the authors' model.

    Returns
    -------
    ResponseProportions
        35 conditions: the 25 pairs (``s_a`` varies fastest), then vision alone, then hearing alone.
    """
    validate_choice("source", source, ("people", "authors_model"))
    conditions = [(s_v, s_a) for s_v in POSITIONS for s_a in POSITIONS]
    conditions += [(s_v, np.nan) for s_v in POSITIONS] + [(np.nan, s_a) for s_a in POSITIONS]
    condition_indices = {(str(s_v), str(s_a)): i for i, (s_v, s_a) in enumerate(conditions)}
    reports = {name: np.full((len(conditions), len(POSITIONS)), np.nan) for name in ("visual", "auditory")}
    for row in _read_rows("beierholm2007_figure2.csv"):
        if row["source"] == source:
            row_index = condition_indices[row["s_v"] or "nan", row["s_a"] or "nan"]
            reports[row["report"]][row_index] = [float(row[f"p_{button:g}"]) for button in POSITIONS]
    return ResponseProportions(np.array(conditions), **reports)


def load_chunk_scores() -> tuple[HumanScore, ...]:
    """Load the 18 human scores of the five chunk experiments, with the log odds of the authors' model.

    Digitised from SI Figure 5A of Orbán, Fiser, Aslin & Lengyel (PNAS 2008). Experiments 1 to 4 are those of
    Fiser & Aslin (2001, 2005). Experiment 2's single-shape test is missing, since that figure lacks it.

    Returns
    -------
    tuple of HumanScore
        One score for each test and training length.
    """
    return tuple(
        HumanScore(
            int(row["experiment"]),
            row["test"],
            float(row["percent_correct"]),
            float(row["sem"]),
            row["training"],
            float(row["authors_log_odds"]),
        )
        for row in _read_rows("chunk_human_scores.csv")
    )


@cache
def _read_rows(file_name: str) -> list[dict[str, str]]:
    """Read one of this package's CSV files."""
    return list(csv.DictReader(files(__name__).joinpath(file_name).read_text("utf-8").splitlines()))
