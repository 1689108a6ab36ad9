"""The baseline learners, their table of tests, and the least-squares fit of beta."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import check_grad

from perceptlib import chunks
from perceptlib.chunks.baselines import _compute_loss
from perceptlib.chunks.choices import compute_percent_correct
from perceptlib.errors import InputError

SCENES = ["AB"] * 3 + ["ABC", "C", "CD"]


def test_counting_learners_match_known_counts():
    # A: 4, B: 4, C: 3, D: 1; AB: 4, AC: 1, BC: 1, CD: 1; each plus a half.
    assert chunks.ShapeFrequency(SCENES).log_odds("AB", "CD") == pytest.approx(np.log(4.5 / 2.5))
    assert chunks.PairFrequency(SCENES).log_odds("ABC", "AD") == pytest.approx(np.log(2.5 / 0.5))
    assert chunks.CrossCorrelation(SCENES).log_odds("AB", "CD") == pytest.approx(-np.log(1.5 / 3.5) / 2)
    assert chunks.PairFrequency(SCENES).choice_probability("AB", "CD") == pytest.approx(0.75)
    assert chunks.PairFrequency(SCENES).choice_probability("A", "D") == 0.5


def test_fixed_network_loss_matches_likelihood_and_numerical_gradient():
    scenes, table = chunks.as_scenes(SCENES), np.random.default_rng(0).normal(0, 3, (2, 5))
    loss_args = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]]), *scenes.distinct()
    network = chunks.Network(scenes.shapes, table[:, 1:], table[:, 0])
    assert _compute_loss(table.ravel(), *loss_args)[0] == pytest.approx(
        (table**2).sum() / 288 - network.log_likelihood(scenes)
    )
    assert (
        check_grad(
            lambda x: _compute_loss(x, *loss_args)[0],
            lambda x: _compute_loss(x, *loss_args)[1],
            table.ravel(),
        )
        < 1e-4
    )


def test_fixed_network_learns_independent_combos():
    learner = chunks.FixedNetwork(chunks.Design(["AB", "CD"], None).scenes(300, rng=0), 2, starts=5, rng=0)
    assert sorted((learner.networks[0].weights > 6).tolist()) == [[0, 0, 1, 1], [1, 1, 0, 0]]
    assert learner.choice_probability("AB", "AC") > 0.99
    with pytest.raises(InputError) as error:
        chunks.FixedNetwork(SCENES, 11)
    assert (error.value.parameter, error.value.value) == ("latents", 11)


def test_only_spatial_model_passes_every_test():
    table = chunks.rival_table(rng=0)
    marks = {
        name: "".join("✓" if passes else "·" for passes in table.compute_pass_mask(name))
        for name in table.log_odds
    }
    assert marks.pop("Fixed network")[7] == "·"  # its other marks vary with the random starts
    assert marks.pop("Chunk learner, present shapes only")[:8] == "✓·✓✓·✓✓·"
    associative_marks = marks.pop("Associative learner")
    assert associative_marks[:2] + associative_marks[3:] == "✓✓✓✓✓✓·✓··"  # single shapes are at the margin
    assert marks == {
        "Shape frequency": "··✓········",
        "Pair frequency": "✓··✓·✓✓·✓··",
        "Cross-correlation": "✓✓·✓·✓✓·✓··",
        "Chunk learner": "✓✓✓✓✓✓✓✓✓··",
        "Chunk learner with places": "✓✓✓✓✓✓✓✓✓✓✓",
    }
    assert table.to_frame().shape == (88, 5)
    assert repr(table).count("✓") == table.to_frame().passes.sum()


@given(st.floats(0.002, 3))
def test_beta_is_recovered(beta):
    log_odds = [0.4, -1, 6, 20]
    assert chunks.fit_beta(log_odds, compute_percent_correct(log_odds, beta)) == pytest.approx(beta, rel=1e-3)


def test_beta_is_zero_for_scores_below_chance():
    assert chunks.fit_beta([1, 2], [40, 30]) == 0


@pytest.mark.parametrize(
    ("scores", "pattern"),
    [([70], "2 .* 1 "), ([70, np.nan], "nan"), ([0.6, 0.7], "0.6, 0.7")],
)
def test_invalid_scores_are_rejected(scores, pattern):
    with pytest.raises(InputError, match=pattern) as error:
        chunks.fit_beta([1, 2], scores)
    assert error.value.parameter == "percent"
