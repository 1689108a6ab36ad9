"""The associative learner."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from perceptlib import chunks
from perceptlib.errors import InputError


def test_predictions_match_importance_sampling_from_prior():
    all_scenes = np.array(list(product((0, 1), repeat=2)))
    counts, features = np.array([5, 1, 0, 6]), np.column_stack([all_scenes, all_scenes.prod(axis=1)])
    energy = np.random.default_rng(0).normal(0, [2, 2, 4], (400_000, 3)) @ features.T
    log_p = energy - logsumexp(energy, axis=1, keepdims=True)
    expected_log_p = logsumexp((log_p @ counts)[:, None] + log_p, axis=0) - logsumexp(log_p @ counts)
    learner = chunks.AssociativeLearner(np.repeat(all_scenes, counts, axis=0))
    assert [learner.log_probability(scene) for scene in all_scenes] == pytest.approx(expected_log_p, abs=0.05)


def test_pairs_prefer_their_training_offset():
    learner = chunks.AssociativeLearner(chunks.experiment(1).grids(rng=0))
    assert learner.log_odds("AB", "BA") > learner.log_odds("AB", "A/B") > 1
    assert learner.log_odds("E./.F", "F./.E") > 1


def test_balanced_correlations_give_zero_log_odds():
    learner = chunks.AssociativeLearner(chunks.experiment(5).grids(rng=0))
    assert learner.log_odds("A./CD", "E./GH") == pytest.approx(0, abs=1e-3)
    assert learner.log_odds("E./GH", "I./JL") > 5


def test_million_scenes_are_fitted_and_21_shapes_rejected():
    scenes = np.tile(chunks.as_scenes(["AB", "CD", "ABCD", ""]), (250_000, 1))
    assert chunks.AssociativeLearner(scenes).log_probability("AB") == pytest.approx(np.log(1 / 4), abs=1e-3)
    with pytest.raises(InputError, match="21 shapes"):
        chunks.AssociativeLearner(np.eye(21))
