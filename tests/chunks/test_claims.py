"""Recompute every bold figure of docs/chunk-claims.md."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from perceptlib import chunks, published
from perceptlib.chunks.human_data import get_default_beta

CLAIMS_TEXT = (Path(__file__).parents[2] / "docs" / "chunk-claims.md").read_text("utf-8")
DOCUMENTED_FIGURES = {
    line.split("|")[1].strip(): [float(n.replace("−", "-")) for n in re.findall(r"\*\*(.+?)\*\*", line)]
    for line in CLAIMS_TEXT.splitlines()
    if "**" in line
}


@cache
def learn_with_single_parent():
    """Return the posteriors of Experiments 1 to 4 with ``max_parents=1``."""
    return chunks.learn_experiments(rng=0)


@cache
def compare_figure_3(scoring="whole"):
    """Return the comparison of Figure 3 of the 2005 paper."""
    return chunks.compare_with_people(learn_with_single_parent(), scoring)


@cache
def learn_without_parent_limit(number):
    """Sample briefly: runs find the best mode long before they mix among its mirror images."""
    sampler = chunks.Sampler(chunks.experiment(number).scenes(rng=0), rng=0, budget=1.5)
    while not sampler.done:
        sampler.advance()
    return sampler.posterior()


@cache
def learn_pilot(number, length=30):
    """Return the posterior after ``length`` scenes of a pilot."""
    return chunks.learn(chunks.pilot(number).scenes(length, rng=0), rng=0, progress=False)


def compute_mean_latent_count(posterior):
    """Return the posterior mean of K."""
    return posterior.latent_count @ np.arange(len(posterior.latent_count))


def has_recovered_combos(posterior, design):
    """Return whether the best network is exactly the combos, with no negative link."""
    return set(posterior.best.chunks) == set(design.combos) and (posterior.best.weights >= 0).all()


def compute_baseline_log_odds(baseline, number):
    """Return a baseline learner's log odds in each test of an experiment."""
    design = chunks.experiment(number)
    return [baseline(design.scenes(rng=0)).log_odds(test.target, test.foil) for test in design.tests]


def count_recovered_bars(seed):
    """Count the bars that a fixed network finds from one random start."""
    design = chunks.bars(4)
    weights = chunks.FixedNetwork(design.scenes(rng=seed), 8, starts=1, rng=seed).networks[0].weights
    return len({tuple(np.compress(row > 6, design.shapes)) for row in weights} & set(design.combos))


def compute_embedded_pair_log_odds(weight_mean):
    """Return the log odds of Experiment 3's embedded pair under ``weight_mean``."""
    prior = chunks.Prior(weight_mean=weight_mean, max_parents=1)
    return chunks.learn(chunks.experiment(3).scenes(rng=0), prior, rng=0).log_odds("AB", "AD")


@cache
def compare_2008_scores():
    """Return the comparisons in the order of the documented columns."""
    comparisons = chunks.compare_learners(rng=0)
    return [
        comparisons[name] for name in ("Chunk learner with places", "Chunk learner", "Associative learner")
    ]


def get_log_odds(*test_indices):
    """Return the log odds of some tests of Figure 3."""
    return list(compare_figure_3().log_odds[list(test_indices)])


# For each row: a function that computes its figures, and the Monte Carlo error allowed in each.
FIGURE_CHECKS = {
    "1": (
        lambda: [
            learn_pilot(n).best_probability * has_recovered_combos(learn_pilot(n), chunks.pilot(n))
            for n in (1, 2)
        ],
        0.04,
    ),
    "2": (lambda: [compute_mean_latent_count(learn_pilot(1, length)) for length in (1, 10, 30)], 0.1),
    "3": (lambda: [compute_mean_latent_count(learn_pilot(2, length)) for length in (1, 10, 30)], 0.1),
    "4": (
        lambda: [
            compute_mean_latent_count(learn_pilot(1, 100)),
            (learn_pilot(1, 100).best.weights < 0).sum(),
        ],
        0.1,
    ),
    "5": (
        lambda: [
            sum(
                has_recovered_combos(get_posterior(n), chunks.experiment(n))
                for n in learn_with_single_parent()
            )
            for get_posterior in (learn_without_parent_limit, learn_with_single_parent().get)
        ],
        0,
    ),
    "6": (lambda: get_log_odds(0), 0.3),
    "7": (lambda: get_log_odds(1), 0.3),
    "8": (lambda: get_log_odds(2), 0.15),
    "9": (lambda: get_log_odds(3), 0.3),
    "10": (lambda: [*get_log_odds(4), compare_figure_3().predict_percent(1)[4]], [0.3, 0.1]),
    "11": (lambda: get_log_odds(5, 6), 0.3),
    "12": (lambda: [*get_log_odds(7), compare_figure_3().predict_percent(1)[7]], [0.3, 6]),
    "13": (
        lambda: [
            compare_figure_3().predict_percent(1)[[0, 1, 3, 5, 6]].min(),
            compare_figure_3().beta,
            compare_figure_3().correlation,
        ],
        [0.05, 0.005, 0.01],
    ),
    "14": (lambda: compare_figure_3("present").log_odds[[7, 6]], 0.06),
    "15": (lambda: [compute_baseline_log_odds(chunks.PairFrequency, n)[0] for n in (1, 2)], 0.05),
    "16": (
        lambda: [
            compute_baseline_log_odds(chunks.CrossCorrelation, 2)[0],
            *compute_baseline_log_odds(chunks.CrossCorrelation, 3),
        ],
        0.05,
    ),
    "17": (lambda: [np.mean([count_recovered_bars(seed) for seed in range(12)])], 1.2),
    "Log odds, AB over AD": (
        lambda: [compute_embedded_pair_log_odds(mean) for mean in (12, 18, 24, 30)],
        0.3,
    ),
    "Fitted β": (lambda: [comparison.beta for comparison in compare_2008_scores()], 0.003),
    "r": (lambda: [comparison.correlation for comparison in compare_2008_scores()], 0.02),
    "RMS error": (lambda: [comparison.error for comparison in compare_2008_scores()], 0.3),
    **{
        f"{score.experiment}{', half' * (score.training == 'half')}: {score.test}": (
            lambda i=i: [comparison.predict_percent()[i] for comparison in compare_2008_scores()],
            1.5,
        )
        for i, score in enumerate(published.load_chunk_scores())
    },
    "Mean log-likelihood": (
        lambda: [
            p.log_likelihood.mean() for p in (learn_with_single_parent()[4], learn_without_parent_limit(4))
        ],
        2,
    ),
    "Log odds: quadruple, pair, embedded pair": (
        lambda: (
            get_log_odds(5, 6, 7)
            + [learn_without_parent_limit(4).log_odds(t.target, t.foil) for t in chunks.experiment(4).tests]
        ),
        [0.3] * 3 + [0.6] * 3,
    ),
}


@pytest.mark.parametrize("row", DOCUMENTED_FIGURES)
def test_documented_figures_match_library(row):
    compute_figures, tolerance = FIGURE_CHECKS[row]
    actual_figures = np.array(compute_figures())
    assert actual_figures.shape == (len(DOCUMENTED_FIGURES[row]),)
    assert (abs(actual_figures - DOCUMENTED_FIGURES[row]) <= tolerance).all(), actual_figures


def test_default_beta_matches_fitted_beta():
    assert get_default_beta(chunks.PlacesPrior()) == pytest.approx(compare_2008_scores()[0].beta, abs=0.005)
    assert get_default_beta(chunks.Prior()) == pytest.approx(compare_figure_3().beta, abs=0.005)


def test_weak_complexity_penalty_makes_learning_curve_fall():
    scenes, prior = chunks.pilot(2).scenes(rng=0), chunks.Prior(complexity=0.9)
    *_, curve = chunks.learning_curve_steps(scenes, prior, [1, 30], rng=0, budget=0.3)
    assert curve.mean[0] > curve.mean[1] > 4.5
