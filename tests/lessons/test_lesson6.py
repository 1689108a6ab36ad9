"""Verify the numbers, answers and panels of lesson 6 against the library."""

import math

import numpy as np
import pytest

from perceptlib import chunks, published
from tests.lessons.notebook import Lesson

LESSON_NAME = "lesson6_wholes_and_parts"
HUMAN_SCORES = {
    (score.experiment, score.test): score
    for score in published.load_chunk_scores()
    if score.training == "full"
}


@pytest.fixture(scope="module")
def lesson():
    """Return the lesson, with its cells executed."""
    lesson = Lesson(LESSON_NAME)
    (lesson.baseline_panel,) = lesson.run_cells()
    return lesson


@pytest.fixture(scope="module")
def panels(lesson):
    """Return the lesson's panels by name, with their jobs finished."""
    names = "test", "embedded", "experiments_1_to_4", "experiment_5"
    revealed_panels = {name: lesson.reveal_panel(index) for index, name in enumerate(names)}
    return revealed_panels | {"baselines": lesson.baseline_panel}


def get_choice_percents(panel, **control_values):
    """Set the controls to ``control_values``, and return the percentages of the second figure."""
    panel.set_values(**control_values)
    panel.wait_for_jobs()
    return panel.figures[1].plot.percent


def test_every_number_in_the_text_matches_the_library(lesson):
    posterior = lesson.variables["train_2005_learner"](12)
    score_text = {key: f"{value.percent_correct:.1f}" for key, value in HUMAN_SCORES.items()}
    embedded_score = HUMAN_SCORES[3, "embedded pair"]
    upper_limit = embedded_score.percent_correct + 2 * embedded_score.sem
    lesson.assert_answer("Is that really chance?", upper_limit)
    triplet_score = HUMAN_SCORES[5, "true against false triplet"]
    assert round((triplet_score.percent_correct - 50) / triplet_score.sem) == 3
    lesson.assert_contains(
        f"each {math.log(10):.1f} is a factor of ten",
        f"watches {chunks.experiment(1).length} scenes",
        f"score {score_text[3, 'triplet']}% on triplets, "
        f"but only {score_text[3, 'embedded pair']}% on embedded",
        f"score {score_text[4, 'pair']}% on the first and {score_text[4, 'embedded pair']}% on the second",
        f"scored {score_text[3, 'embedded pair']}% on Experiment 3's embedded pairs",
        f"a standard error of {embedded_score.sem}",
        f"{score_text[3, 'embedded pair']} + 2 × {embedded_score.sem} = {upper_limit:.1f}%",
        f"in {triplet_score.percent_correct:.1f}% of trials, with a standard error of {triplet_score.sem}",
        f"or log odds of about {posterior.log_odds('AB', 'AD'):.0f}",
        f"over {math.floor(100 * posterior.choice_probability('AB', 'AD'))}% correct",
        f"triplet has log odds of about {posterior.log_odds('ABC', 'ADG'):.0f}",
    )
    design = chunks.experiment(3)
    correlation = chunks.CrossCorrelation(design.scenes(rng=0))
    lesson.assert_answer("What a part should score", math.exp(correlation.log_odds("AB", "AD")))
    assert correlation.log_odds("ABC", "ADG") == pytest.approx(correlation.log_odds("AB", "AD"), abs=0.03)
    weights = [[12 * (shape in combo) for shape in design.shapes] for combo in design.combos]
    network = chunks.Network(design.shapes, weights, np.zeros(4))
    likelihood_ratio = math.exp(network.log_likelihood(["AB"]) - network.log_likelihood(["AD"]))
    lesson.assert_answer("Check the paper by hand", round(likelihood_ratio, -1))
    scenes = np.array(chunks.experiment(5).scenes(rng=0), float)
    cooccurrence = scenes.T @ scenes / len(scenes)
    assert cooccurrence[:4, :4] == pytest.approx(cooccurrence[4:8, 4:8]) and cooccurrence[0, 0] == 0.5
    lesson.assert_answer("Balance the pairs", 100 * cooccurrence[0, 2])
    lesson.assert_contains(f"2/6, or {cooccurrence[0, 2]:.0%}")
    assert lesson.find_unverified() == []


def test_choice_percent_follows_beta_and_the_typed_displays(panels):
    panel = panels["test"]
    assert get_choice_percents(panel) > 99 and 50 < get_choice_percents(panel, beta=0.01) < 55
    assert get_choice_percents(panel, second="cd", beta=1) == pytest.approx(50, abs=5)
    assert get_choice_percents(panel, second="BA") > get_choice_percents(panel, second="a/b") > 80
    get_choice_percents(panel, second="Z")
    assert "Z" in panel.message.value


def test_only_cross_correlation_prefers_the_rare_pair(panels):
    panel = panels["baselines"]
    panel.controls["selection"].index = 1
    rows = panel.readout.value.split("<tr>")[2:5]
    outcomes = "prefers the mixture", "has to guess", "prefers it"
    assert all(outcome in row for outcome, row in zip(outcomes, rows, strict=True))


def test_embedded_pairs_are_at_chance_only_with_large_weights(panels):
    assert get_choice_percents(panels["embedded"], weight=30) == pytest.approx([100, 50], abs=4)
    assert get_choice_percents(panels["embedded"], weight=12).min() > 99
    for percent, test in zip(
        get_choice_percents(panels["embedded"], beta=0.05), ("triplet", "embedded pair"), strict=True
    ):
        assert abs(percent - HUMAN_SCORES[3, test].percent_correct) < HUMAN_SCORES[3, test].sem


def test_scoring_only_present_shapes_equates_embedded_and_true_pairs():
    posterior = chunks.learn(chunks.experiment(4).scenes(rng=0), chunks.Prior(max_parents=1), rng=0)
    embedded_log_odds, pair_log_odds = (
        posterior.log_odds(pair, "AE", scoring="present") for pair in ("AB", "IJ")
    )
    assert embedded_log_odds == pytest.approx(pair_log_odds, abs=0.1) and embedded_log_odds > 0.5


def get_log_odds(panel, **control_values):
    """Return the associative learner's and the chunk learner's log odds, by kind of test."""
    get_choice_percents(panel, **control_values)
    plots = (figure.plot for figure in panel.figures)
    return [
        {test.kind: log_odds for test, log_odds in zip(plot.tests, plot.log_odds, strict=True)}
        for plot in plots
    ]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_both_learners_rank_embedded_pairs_lowest_in_experiments_1_to_4(panels, number):
    for log_odds in get_log_odds(panels["experiments_1_to_4"], number=number):
        embedded_log_odds = log_odds.pop("embedded pair", 0)
        assert min(log_odds.values()) > embedded_log_odds + 2


def test_only_the_chunk_learner_discriminates_true_from_false_triplets(panels):
    test_kind = "true against false triplet"
    associative_log_odds, chunk_log_odds = get_log_odds(panels["experiment_5"])
    assert associative_log_odds[test_kind] == pytest.approx(0, abs=0.01) and chunk_log_odds[test_kind] > 2
    assert get_choice_percents(panels["experiment_5"])[-1] < HUMAN_SCORES[5, test_kind].percent_correct
