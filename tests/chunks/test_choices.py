"""Fits of beta and a lapse rate to single choices."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom

from perceptlib import chunks
from perceptlib.errors import InputError

LOG_ODDS = {"AB": 0.5, "CD": 3.0, "EF": 12.0, "GH": 40.0}


class StubLearner:
    """A learner with fixed log odds for each target, which records its calls."""

    def __init__(self, odds):
        self.odds, self.calls = odds, []

    def log_odds(self, first, second):
        self.calls.append((first, second))
        return self.odds.get(first, 1.0)


def simulate_choices(beta, lapse, trials_per_test, seed=0):
    """Simulate choices in the tests of ``LOG_ODDS``."""
    targets = np.repeat(list(LOG_ODDS), trials_per_test)
    p = lapse / 2 + (1 - lapse) * expit(beta * np.repeat(list(LOG_ODDS.values()), trials_per_test))
    correct_mask = np.random.default_rng(seed).random(len(p)) < p
    return pd.DataFrame({"target": targets, "foil": "AC", "correct": correct_mask})


@pytest.mark.parametrize(
    ("beta", "lapse", "trials_per_test"), [(0.3, 0.2, 400), (0.05, 0, 60), (2, 0.5, 10), (0, 0, 20)]
)
def test_estimate_and_interval_match_grid_search(beta, lapse, trials_per_test):
    choices = simulate_choices(beta, lapse, trials_per_test)
    fit = chunks.fit_choices(choices, {"true": StubLearner(LOG_ODDS)}).loc["true"]
    betas, lapses = np.r_[0, np.geomspace(1e-4, 100, 1500)], np.linspace(0, 1, 201)[:, None]
    log_likelihoods = 0
    for target, odds in LOG_ODDS.items():
        p = lapses / 2 + (1 - lapses) * expit(betas * odds)
        correct_count = choices.correct[choices.target == target].sum()
        log_likelihoods = (
            log_likelihoods
            + binom.logpmf(correct_count, trials_per_test, p)
            - binom.logpmf(correct_count, trials_per_test, 0.5)
            + trials_per_test * np.log(0.5)
        )
    assert 0 <= fit.log_likelihood - log_likelihoods.max() + 1e-9 < 0.02
    interval_betas = betas[log_likelihoods.max(axis=0) > log_likelihoods.max() - 1.92]
    assert [fit.beta_low, min(fit.beta_high, 100)] == pytest.approx(
        [interval_betas[0], interval_betas[-1]], rel=0.03, abs=1e-4
    )


def test_generating_learner_ranks_first_and_parameters_are_recovered():
    learners = {
        "wrong": StubLearner(dict(zip(LOG_ODDS, [3, 40, 0.5, 12], strict=True))),
        "true": StubLearner(LOG_ODDS),
    }
    fits = chunks.fit_choices(simulate_choices(0.3, 0.2, 2000), learners)
    assert list(fits.index) == ["true", "wrong", "guessing"]
    assert fits.loc["true", ["beta", "lapse"]].tolist() == pytest.approx([0.3, 0.2], abs=0.03)
    assert fits.loc["guessing", ["log_likelihood", "parameters"]].tolist() == pytest.approx(
        [8000 * np.log(0.5), 0]
    )


def test_single_difficulty_fixes_lapse_at_zero():
    choices = pd.DataFrame({"target": "CD", "foil": "AC", "correct": [1, 1, 1, 0]})
    fit = chunks.fit_choices(choices, {"true": StubLearner(LOG_ODDS)}).loc["true"]
    assert [fit.beta, fit.lapse, fit.parameters] == pytest.approx([np.log(3) / 3, 0, 1], abs=1e-5)


def test_subjects_are_fitted_separately_with_their_training_lengths():
    subject_tables = [
        simulate_choices(0.4, 0, 300).assign(subject=name, scenes=n) for name, n in (("ann", 1), ("bo", 4))
    ]
    learners = {"growing": lambda n: StubLearner({target: n * odds for target, odds in LOG_ODDS.items()})}
    betas = chunks.fit_choices(pd.concat(subject_tables), learners, lapse=0, by="subject").beta
    assert betas["ann", "growing"] == pytest.approx(4 * betas["bo", "growing"], rel=1e-4)


def test_design_lays_out_tests_of_shapes_task():
    choices = chunks.read_choices(Path(__file__).with_name("saved") / "shapes_choices_v1.csv")
    chunks.fit_choices(choices, {"any": (learner := StubLearner({}))}, chunks.experiment(1))
    assert {"AB", "E./.F", ".H/G.", "I/J"} <= {first for first, _ in learner.calls}
    with pytest.raises(InputError) as error:
        chunks.fit_choices(choices, {"any": learner})
    assert error.value.parameter == "design"


@pytest.mark.parametrize(
    ("corrupt_table", "pattern"),
    [
        (lambda table: table.drop(columns="foil"), "'foil'"),
        (lambda table: table.assign(correct=2), "Row 0 .* 2 .*'correct'"),
        (lambda table: table.assign(target=table.target.where(table.index != 3)), "Row 3 .* nan"),
        (lambda table: table[:0], "no rows"),
    ],
)
def test_invalid_choices_report_column_and_row(corrupt_table, pattern):
    with pytest.raises(InputError, match=pattern):
        chunks.fit_choices(corrupt_table(simulate_choices(1, 0, 2)), {"true": StubLearner(LOG_ODDS)})
