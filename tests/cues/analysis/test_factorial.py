"""Factorial model comparison."""

import numpy as np
import pytest

from perceptlib import cues
from perceptlib.errors import InputError
from perceptlib.plots.factorial import plot_factors

TASK = cues.Buttons(
    conditions=[(-12, 0), (12, 0), (6, -6), (0, 12), (0, 0), (None, 6)], buttons=range(-15, 16, 5)
)
TRUE_OBSERVER = cues.CausalInference(p_common=0.6, sigma_v=2, sigma_a=5, sigma_p=15, strategy="matching")


@pytest.fixture(scope="module")
def factorial_result():
    """The comparison of two observers by two strategies, on two simulated subjects."""
    trials = cues.simulate_people([TRUE_OBSERVER] * 2, TASK, 150, rng=0)
    observers, strategies = [cues.CausalInference, cues.FixedCriterion], ["averaging", "matching"]
    return cues.factorial(TASK, trials, observers=observers, strategies=strategies, paper=True, starts=1)


def test_true_levels_have_highest_evidence(factorial_result):
    assert {name: comparison.best for name, comparison in factorial_result.factors.items()} == {
        "observer": "CausalInference",
        "strategy": "matching",
    }
    assert "strategy: matching" in repr(factorial_result)


def test_level_evidence_is_mean_over_its_models(factorial_result):
    bic = [
        factorial_result.fits[name, 1].bic
        for name in ("CausalInference (matching)", "FixedCriterion (matching)")
    ]
    table = factorial_result.factors["strategy"].by_subject.set_index(["subject", "model"])
    expected = min(bic) - 2 * np.log(np.mean(np.exp((min(bic) - np.array(bic)) / 2)))
    assert table.loc[(1, "matching"), "bic"] == pytest.approx(expected)


def test_plot_table_matches_frame(factorial_result):
    assert list(plot_factors(factorial_result).table()["frequency"]) == list(
        factorial_result.to_frame()["frequency"]
    )


def test_combinations_are_unique_and_validated():
    models = cues.factorial_models(["constant", "heading", "heading"], cues.PRIORS, "map")
    assert len({model.name for model in models}) == len(models) == 6
    with pytest.raises(InputError) as error:
        cues.factorial(TASK, None)
    assert error.value.value == 1
    with pytest.raises(InputError) as error:
        cues.factorial(TASK, None, priors=cues.PRIORS, criterion="best")
    assert (error.value.parameter, error.value.value) == ("criterion", "best")
