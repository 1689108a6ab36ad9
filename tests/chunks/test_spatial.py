"""The spatial model: its likelihood, posterior, predictions and summaries."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptlib import chunks
from perceptlib.chunks.posterior import ConvergenceStatus
from perceptlib.errors import InputError
from tests.chunks import reference_spatial as reference

# Independent log odds (± 0.5) with the combos as the structure, at the default widths and at the paper's.
REFERENCE_ODDS = {
    1: [("AB", "IE", 13.5, 12.6), ("AB", "BA", 5.4, 0.3), ("AB", "A/B", 2.7, 0.1)],
    2: [("CD", "AE", 13.5, 13.0)],
    3: [("A../.B./..C", "A../.D./..G", 25.8, 24.1), ("A./.B", "A./.D", 9.4, 9.1)],
    4: [
        (".CD/AB.", ".EF/AB.", 28.0, 25.2),
        ("I./.J", "A./.E", 15.8, 15.3),
        ("AB", "AE", 3.7, 3.5),
        (".C/AB", ".I/AE", 17.1, 16.1),
    ],
    5: [("A./CD", "K./JL", 10.7, 5.9), ("E./GH", "I./JL", 3.6, 2.2), ("A./CD", "E./GH", 3.7, 3.4)],
    "places alone": [("AB", "AC", 8.8, None), ("AB", "BA", 4.6, None)],
}
# Weak enough that averaging over the prior is accurate.
WEAK_PRIOR = chunks.PlacesPrior(0.8, 1.0, weight_scale=2, offset_sd=0.8, shape_bias=-2, complexity=0.3)
TINY_GRIDS = chunks.as_grids(["AB/..", "../AB", "../.."])


def get_centered_positions(grids):
    """Return positions in cells from the centre of the grid."""
    return grids.get_positions() - (np.array(grids.shape[1:]) - 1) / 2


def get_design(name):
    """Return the design for a key of ``REFERENCE_ODDS``."""
    return chunks.places_alone() if name == "places alone" else chunks.experiment(name)


@cache
def get_finished_sampler(name):
    """Return a sampler that has run on the named design, computed once."""
    sampler = chunks.Sampler(get_design(name).grids(rng=0), rng=0)
    sampler.run(progress=False)
    return sampler


@cache
def get_posterior(name):
    """Return the posterior of the named design, computed once."""
    return get_finished_sampler(name).posterior()


@settings(max_examples=40)
@given(
    latent_count=st.integers(0, 5),
    density=st.sampled_from([0.2, 0.5, 1]),
    jitter=st.sampled_from([0.3, 2]),
    spread=st.sampled_from([1, 4]),
    seed=st.integers(0, 1000),
)
def test_likelihood_matches_enumeration_and_quadrature(latent_count, density, jitter, spread, seed):
    rng, prior = np.random.default_rng(seed), chunks.PlacesPrior(jitter, spread)
    parameters = reference.draw_parameters(prior, rng.random((1, latent_count, 4)) < density, rng)
    weights, biases, offsets, shape_biases = (array[0] for array in parameters)
    cells = np.array([rng.permutation(12) for _ in range(5)]).reshape(5, 3, 4)
    cells[cells >= rng.integers(5, size=(5, 1, 1))] = -1
    grids = chunks.as_grids(cells[[0, 1, 2, 3, 4, 0]], "ABCD")
    network = chunks.PlacesNetwork("ABCD", weights, biases, shape_biases, offsets=offsets, prior=prior)
    expected_log_p = sum(
        np.log(reference.compute_probabilities(*parameters, prior, scene)[0])
        for scene in get_centered_positions(grids)
    )
    assert network.log_likelihood(grids) == pytest.approx(expected_log_p, abs=1e-4)


@cache
def get_enumerated_posterior():
    """Return the reference posterior, computed once."""
    tests = np.array([[[0, -0.5], [0, 0.5]], [[0, 0.5], [0, -0.5]], [[0, 0], [np.nan] * 2]])
    return reference.enumerate_posterior(
        WEAK_PRIOR, get_centered_positions(TINY_GRIDS), tests, np.random.default_rng(0)
    )


def measure_enumeration_errors(ratio_error=0.0, **options):
    """Return the largest errors in P(K, L) and in the log predictions."""
    sampler = chunks.Sampler(TINY_GRIDS, WEAK_PRIOR, rng=0, effective_size=4000, **options)
    sampler._model.context["prior"]["log_complexity"] += ratio_error
    posterior, (table, log_probabilities) = sampler.run(), get_enumerated_posterior()
    frequencies = np.zeros((50, 100))
    np.add.at(frequencies, (posterior.traces["latents"], posterior.traces["links"]), 1)
    frequencies = frequencies[: len(table), : table.shape[1]]
    predictions = [posterior.log_probability(display) for display in ("AB", "BA", "A")]
    return abs(frequencies / frequencies.sum() - table).max(), abs(predictions - log_probabilities).max()


@pytest.mark.parametrize("options", [{}, {"tempering": False}, {"moves": chunks.SIMPLE_MOVES}])
def test_posterior_matches_enumeration(options):
    structure_error, prediction_error = measure_enumeration_errors(**options)
    assert structure_error < 0.025
    assert prediction_error < 0.1


def test_biased_acceptance_ratio_fails_enumeration_check():
    assert measure_enumeration_errors(ratio_error=np.log(1.5))[0] > 0.025


@pytest.mark.parametrize("name", REFERENCE_ODDS)
def test_experiments_recover_combos_layouts_and_reference_log_odds(name):
    posterior, design = get_posterior(name), get_design(name)
    assert posterior.converged
    assert (posterior.status == ConvergenceStatus.CONVERGED_UNTEMPERED) == (
        len(get_finished_sampler(name).ladder) == 1
    )
    assert posterior.best.chunks == design.combos
    assert posterior.chunk_probabilities.min() > 0.9
    for learned_layout, sds, layout in zip(
        posterior.best.layouts, posterior.layout_sds, design.layouts, strict=True
    ):
        assert learned_layout == pytest.approx(np.array(layout), abs=0.15)
        assert 0.01 < sds.min() <= sds.max() < 0.1
    log_odds = [posterior.log_odds(target, foil) for target, foil, *_ in REFERENCE_ODDS[name]]
    assert log_odds == pytest.approx([row[2] for row in REFERENCE_ODDS[name]], abs=0.5)


@pytest.mark.parametrize("number", [1, 5])
def test_paper_widths_give_reference_log_odds(number):
    design = chunks.experiment(number)
    posterior = chunks.learn(design.grids(rng=0), chunks.PAPER_WIDTHS, rng=0, structure=design.combos)
    log_odds = [posterior.log_odds(target, foil) for target, foil, *_ in REFERENCE_ODDS[number]]
    assert log_odds == pytest.approx([row[3] for row in REFERENCE_ODDS[number]], abs=0.5)


def test_greedy_start_recovers_layouts_before_sampling():
    for layout, sign in (("AB", 1), ("BA", -1)):
        grids = chunks.Design([layout, "C/D", "E./.F"], 2, length=60, grid=(4, 4)).grids(rng=0)
        posterior = chunks.Sampler(grids, rng=0).posterior()
        assert set(posterior.best.displays) == {layout, "C/D", "E./.F"}
        assert sign * posterior.log_odds("AB", "BA") > 3


def test_untempered_runs_from_empty_network_find_combos():
    sampler = chunks.Sampler(chunks.places_alone().grids(rng=0), rng=0, tempering=False, effective_size=50)
    assert sampler.posterior().best.chunks == ()
    assert sampler.run().best.displays == ("AB", "C/D", "E./.F")


@pytest.mark.parametrize(
    "design",
    [
        chunks.Design(["AB/.C", "CD/.E", "F/G", "HI"], 2, length=144, grid=(5, 5)),
        chunks.Design(["AB", "C/D", "E./.F", "GH"], 2, length=144, grid=(5, 5), noise=0.05),
    ],
)
def test_overlapping_and_noisy_combos_are_learned(design):
    assert chunks.learn(design.grids(rng=0), rng=0, effective_size=100).best.chunks == design.combos


def test_presence_prior_ignores_positions():
    posterior = chunks.learn(chunks.experiment(1).grids(rng=0), chunks.Prior(max_parents=1), rng=0)
    assert not posterior.sees_places
    assert posterior.log_odds("AB", "B/A") == 0
    with pytest.raises(InputError):
        _ = posterior.layout_sds


def test_step_ratios_match_reference():
    sampler = chunks.Sampler(TINY_GRIDS, WEAK_PRIOR, rng=0, tempering=False)
    steps = [sampler.step() for _ in range(150)]
    assert 0 < sum(step.accepted for step in steps) < len(steps)
    for step, next_step in pairwise(steps):
        old_network, new_network = step.current, step.proposed
        assert np.array_equal(
            next_step.current.weights, (new_network if step.accepted else old_network).weights
        )
        old_log_p, new_log_p = (
            reference.compute_log_prior(
                network.weights, network.biases, network.offsets, network.shape_bias, WEAK_PRIOR
            )
            for network in (old_network, new_network)
        )
        assert step.log_prior_ratio == pytest.approx(new_log_p - old_log_p, abs=1e-9)
        assert step.log_likelihood_ratio == pytest.approx(
            new_network.log_likelihood(TINY_GRIDS) - old_network.log_likelihood(TINY_GRIDS)
        )


def test_present_scoring_favors_subset_of_chunk():
    assert get_posterior(3).log_odds("A./.B", "A../.B./..C") < -2
    assert get_posterior(3).log_odds("A./.B", "A../.B./..C", scoring="present") > 0


def test_together_gives_probability_of_shared_chunk():
    assert get_posterior(1).together == pytest.approx(np.kron(np.eye(6), np.ones((2, 2))), abs=0.05)


def test_save_and_load_preserve_predictions(tmp_path):
    get_posterior(4).save(tmp_path / "saved.npz")
    posterior = chunks.load_posterior(tmp_path / "saved.npz")
    assert (repr(posterior), posterior.prior) == (repr(get_posterior(4)), get_posterior(4).prior)
    assert posterior.log_odds("AB", "BA") == get_posterior(4).log_odds("AB", "BA")
    assert len(posterior.best.to_frame()) == 12


@pytest.mark.parametrize("scene_count", [0, 1, 2])
def test_tiny_training_sets_converge(scene_count):
    posterior = chunks.learn(chunks.experiment(1).grids(rng=0)[:scene_count], rng=0, effective_size=100)
    assert posterior.converged
    assert np.isfinite([posterior.log_odds("AB", ""), *posterior.chunk_probabilities]).all()
    assert len(posterior.layout_sds) == len(posterior.best.layouts)


def test_invalid_input_is_reported():
    with pytest.raises(InputError) as error:
        chunks.PlacesPrior(jitter=0)
    assert (error.value.parameter, error.value.value) == ("jitter", 0)
    with pytest.raises(InputError, match=r"\(3, 3\)"):
        chunks.learn(np.eye(3), chunks.PlacesPrior())
    with pytest.raises(InputError, match="'Z'"):
        get_posterior(1).log_odds("A/Z", "AB")
