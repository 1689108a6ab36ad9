"""Predictions, summaries and saved files of a posterior."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from perceptlib import chunks
from perceptlib.chunks.models.presence.model import PresenceModel
from perceptlib.chunks.models.shared.scene_counts import SceneCounts
from perceptlib.chunks.posterior import ConvergenceStatus
from perceptlib.errors import InputError
from tests.chunks import reference_presence as reference

SAVED_DIRECTORY = Path(__file__).with_name("saved")
ALL_SCENES = np.array(list(product((0, 1), repeat=3)))


@pytest.fixture(scope="module")
def posterior():
    scenes = chunks.as_scenes([["sun", "moon"], ["star"], ["sun", "moon", "star"], []] * 3)
    return chunks.learn(scenes, chunks.Prior(complexity=0.3), rng=0)


def test_scene_probabilities_sum_to_one(posterior):
    assert logsumexp([posterior.log_probability(scene) for scene in ALL_SCENES]) == pytest.approx(0, abs=1e-9)


def test_present_scoring_marginalizes_other_shapes(posterior):
    whole_log_p = np.array([posterior.log_probability(scene) for scene in ALL_SCENES])
    for scene in ALL_SCENES:
        expected_log_p = logsumexp(whole_log_p[(scene <= ALL_SCENES).all(axis=1)])
        assert posterior.log_probability(scene, scoring="present") == pytest.approx(expected_log_p, abs=1e-9)


@pytest.mark.parametrize("weight_mean", [4, 12, 24])
def test_rao_blackwellized_predictions_match_quadrature(weight_mean):
    prior, test_scenes = chunks.Prior(weight_mean=weight_mean), [(1, 0), (1, 1), (0, 0)]
    posterior = chunks.learn(["AB", ""] * 20, prior, structure=["AB"], rng=0, effective_size=1500)
    expected = reference.predict_single_chunk(prior, 20, 20, test_scenes)
    assert [posterior.log_probability(test) for test in test_scenes] == pytest.approx(expected, abs=0.03)


def test_split_pairing_matches_long_monte_carlo_average():
    # With so few links, a long run draws the splits that P(A) depends on. Nothing else is near as large.
    prior = chunks.Prior(weight_mean=24, weight_scale=1, max_parents=1)
    short_run, long_run = (
        chunks.learn(["AB"] * 30, prior, rng=0, effective_size=size) for size in (1500, 60_000)
    )
    test_model = PresenceModel(prior, SceneCounts.from_scenes(chunks.as_scenes(["A"], "AB")))
    log_likelihoods = test_model.compute_log_likelihood(long_run.draws)
    assert short_run.log_probability("A") == pytest.approx(
        logsumexp(log_likelihoods) - np.log(len(log_likelihoods)), abs=0.2
    )


def test_seeds_agree_on_embedded_pair_of_experiment_4():
    scenes = chunks.experiment(4).scenes(rng=0)
    assert np.ptp([chunks.learn(scenes, rng=seed).choice_probability("AB", "AE") for seed in range(4)]) < 0.05


def test_choice_probability_is_sigmoid_of_scaled_log_odds(posterior):
    log_odds = posterior.log_probability("sun moon") - posterior.log_probability(["sun", "star"])
    assert log_odds > 2
    for beta in (0, 0.07, 1, 1000):
        assert posterior.choice_probability("sun moon", "sun star", beta) == pytest.approx(
            expit(beta * log_odds)
        )


def test_summaries_are_consistent(posterior):
    structures = posterior.structures(10_000)
    sizes = [len(network.biases) for network, _ in structures]
    assert np.bincount(sizes, [p for _, p in structures]) == pytest.approx(posterior.latent_count)
    assert len({tuple(sorted(map(bytes, network.weights != 0))) for network, _ in structures}) == len(
        structures
    )
    assert posterior.best.chunks == (("sun", "moon"), ("star",))
    assert len(posterior.to_frame()) == len(posterior.log_likelihood)
    assert "sun + moon" in repr(posterior)


def test_best_network_keeps_weights_aligned_with_links():
    scenes = [
        "A" * has_a + "B" * (has_a and has_b) + "C" * has_c
        for has_a in (0, 1)
        for has_b in (0, 1)
        for has_c in (0, 0, 0, 1)
    ] * 40
    best_network = chunks.learn(scenes, chunks.Prior(max_parents=1), rng=0).best
    assert best_network.labels == ("AB", "C")
    assert best_network.weights[0, 1] == pytest.approx(6, abs=0.2)
    assert best_network.rates == pytest.approx([0.5, 0.25], abs=0.02)


def test_save_and_load_preserve_predictions(posterior, tmp_path):
    posterior.save(tmp_path / "saved")
    loaded_posterior = chunks.load_posterior(tmp_path / "saved")
    assert (repr(loaded_posterior), loaded_posterior.prior, loaded_posterior.status) == (
        repr(posterior),
        posterior.prior,
        posterior.status,
    )
    assert loaded_posterior.log_probability("sun") == posterior.log_probability("sun")


def test_version_1_file_loads():
    posterior = chunks.load_posterior(SAVED_DIRECTORY / "posterior_v1.npz")
    assert (posterior.best.labels, posterior.converged, posterior.prior.max_parents) == (("AB", "C"), True, 1)
    assert posterior.choice_probability("AB", "AC") > 0.95
    assert posterior.status == ConvergenceStatus.CONVERGED


@pytest.mark.parametrize(
    ("file_name", "status", "draw_count", "log_odds"),
    [
        ("posterior_v2.npz", ConvergenceStatus.CONVERGED_UNTEMPERED, 192, 5.451870769535728),
        ("posterior_v2_budget_exhausted.npz", ConvergenceStatus.BUDGET_EXHAUSTED, 54, 5.40455554319745),
    ],
)
def test_version_2_file_without_status_loads(file_name, status, draw_count, log_odds, tmp_path):
    posterior = chunks.load_posterior(SAVED_DIRECTORY / file_name)
    assert (posterior.status, posterior.converged) == (status, status != ConvergenceStatus.BUDGET_EXHAUSTED)
    assert (posterior.prior, posterior.runs) == (chunks.PlacesPrior(spread=0.7637626158259734), 2)
    assert (posterior.best.displays, len(posterior.to_frame())) == (("AB", "C/D"), draw_count)
    assert posterior.log_odds("AB", "BA") == pytest.approx(log_odds, abs=1e-9)

    posterior.save(tmp_path / file_name)
    with np.load(SAVED_DIRECTORY / file_name) as old_file, np.load(tmp_path / file_name) as new_file:
        assert json.loads(str(new_file["about"])) == json.loads(str(old_file["about"])) | {"status": status}
        assert new_file.files == old_file.files
        assert all(
            np.array_equal(new_file[name], old_file[name]) for name in old_file.files if name != "about"
        )


@pytest.mark.parametrize(
    "corrupt_arrays",
    [
        lambda saved: {"about": saved["about"].item().replace('"version": 1', '"version": 3')},
        lambda saved: {"about": np.array([{}], object)},
        lambda saved: {"weights": saved["weights"][:-1]},
    ],
)
def test_damaged_or_newer_file_is_rejected(posterior, tmp_path, corrupt_arrays):
    posterior.save(path := tmp_path / "saved.npz")
    with np.load(path) as file:
        saved_arrays = dict(file)
    np.savez(path, **saved_arrays | corrupt_arrays(saved_arrays))
    with pytest.raises(InputError, match=r"saved\.npz"):
        chunks.load_posterior(path)


def test_file_of_another_format_is_rejected(tmp_path):
    (tmp_path / "scenes.csv").write_text("A,B\n1,0\n")
    with pytest.raises(InputError, match=r"scenes\.csv"):
        chunks.load_posterior(tmp_path / "scenes.csv")


def test_invalid_prediction_arguments_are_reported(posterior):
    with pytest.raises(InputError, match="'comet'"):
        posterior.log_probability("sun comet")
    with pytest.raises(InputError) as error:
        posterior.choice_probability("sun", "moon", beta=-1)
    assert (error.value.parameter, error.value.value) == ("beta", -1)
    with pytest.raises(InputError) as error:
        posterior.log_probability("sun", scoring="all")
    assert (error.value.parameter, error.value.value) == ("scoring", "all")
