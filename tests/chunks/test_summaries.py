"""The extraction of chunks from networks, and the suggested prior."""

import numpy as np
import pytest

from perceptlib import chunks


def test_always_active_latent_is_divided_by_its_inhibitors():
    weights = [[12, 12, 0, 0, 12, 12, 0, 0], [-12, -12, 12, 12, 0, 0, 0, 0], [0, 0, 0, 0, -12, -12, 12, 12]]
    network = chunks.Network("ABCDEFGH", weights, [6, 0, 0])
    assert network.labels == ("ABEF", "CD −AB", "GH −EF")
    assert network.chunks == (("A", "B"), ("C", "D"), ("E", "F"), ("G", "H"))


def test_every_learned_chunk_occurs_in_training():
    scenes = ["ABEF", "ABGH", "CDEF", "CDGH"] * 12
    best_network = chunks.learn(scenes, rng=0, effective_size=20).best
    assert best_network.weights.min() < 0
    assert all(any(set(chunk) <= set(scene) for scene in scenes) for chunk in best_network.chunks)


def test_labels_write_out_inhibition_of_word_names():
    network = chunks.Network(["star", "moon", "sun", "sky"], [[12, 12, -12, -12]], [0])
    assert network.labels == ("star + moon (silences sun + sky)",)


def test_noise_converges_with_no_chunks():
    posterior = chunks.learn(
        np.random.default_rng(0).random((30, 8)) < 0.3, rng=0, effective_size=100, budget=4
    )
    assert posterior.converged
    assert all(len(chunk) == 1 for chunk in posterior.best.chunks)
    assert np.triu(posterior.together, 1).max() < 0.2


def test_constant_scene_is_one_chunk():
    assert chunks.learn(["ABC"] * 30, rng=0).best.chunks == (("A", "B", "C"),)


@pytest.mark.parametrize(
    "design",
    [
        *map(chunks.experiment, (1, 2, 3, 4)),
        chunks.Design(["AB", "CD", "EF", "GH"], 2, noise=0.05, length=200),
    ],
)
def test_suggested_prior_recovers_combos_from_presence_table(design):
    scenes = design.scenes(rng=0)
    assert chunks.learn(scenes, chunks.suggest_prior(scenes), rng=0).best.chunks == design.combos


def test_suggested_prior_is_default_when_combos_are_independent():
    for scenes in (chunks.bars(4).scenes(rng=0), chunks.Design(["AB", "BC"], None).scenes(rng=0), ["A"]):
        assert chunks.suggest_prior(scenes) == chunks.Prior()
    assert chunks.suggest_prior(chunks.experiment(1).grids(rng=0)) == chunks.PlacesPrior()
