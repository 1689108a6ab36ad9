"""The sampler with the presence model: correctness, convergence, budgets and learning curves."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from perceptlib import chunks
from perceptlib.chunks.mcmc.convergence import assess_convergence, compute_diagnostics
from perceptlib.chunks.models.presence.model import PresenceModel
from perceptlib.chunks.posterior import ConvergenceStatus
from perceptlib.errors import InputError
from tests.chunks import reference_presence as reference

SINGLE_PARENT_PRIOR = chunks.Prior(max_parents=1)
FOUR_SCENES = chunks.as_scenes(["AB", "AB", "C", "ABC"])
TEST_SCENES = chunks.as_scenes(["AB", "AC", ""], "ABC")


def sample_posterior(scenes, prior=None, ratio_error=0.0, **options):
    """Sample with the acceptance ratio multiplied by exp(``ratio_error``) for each latent or link added."""
    sampler = chunks.Sampler(scenes, prior, rng=0, effective_size=4000, **options)
    sampler._model.context["prior"]["log_complexity"] += ratio_error
    return sampler.run()


def measure_prior_error(prior, **options):
    """Return the largest error in the CDFs of K and L, sampled with no scenes."""
    posterior = sample_posterior(np.zeros((0, 3)), prior, **options)
    latent_counts, weights, _ = reference.draw_prior(prior, 3, 100_000, np.random.default_rng(0))
    sample_pairs = (
        (posterior.traces["latents"], latent_counts),
        (posterior.traces["links"], (weights != 0).sum(axis=(1, 2))),
    )
    return max(
        abs((actual <= n).mean() - (expected <= n).mean())
        for actual, expected in sample_pairs
        for n in range(5)
    )


@cache
def get_enumerated_posterior():
    """Return the reference posterior, computed once."""
    return reference.enumerate_posterior(chunks.Prior(), FOUR_SCENES, TEST_SCENES, np.random.default_rng(0))


def is_close_to_enumeration(posterior):
    """Return whether P(K) and the predictions match the reference."""
    latent_pmf, log_probabilities = get_enumerated_posterior()
    actual_log_p = [posterior.log_probability(scene) for scene in TEST_SCENES]
    return np.allclose(posterior.latent_count[:5], latent_pmf, atol=0.02) and np.allclose(
        actual_log_p, log_probabilities, atol=0.15
    )


@pytest.mark.parametrize(
    "prior", [chunks.Prior(), chunks.Prior(complexity=0.5), chunks.Prior(complexity=0.5, max_parents=1)]
)
def test_empty_training_set_recovers_prior(prior):
    assert measure_prior_error(prior) < 0.025


def test_enumeration_gives_reference_values():
    latent_pmf, log_probabilities = get_enumerated_posterior()
    assert latent_pmf[1:] == pytest.approx([0.099, 0.827, 0.068, 0.006], abs=0.006)
    assert log_probabilities == pytest.approx([-1.05, -5.21, -1.72], abs=0.06)


@pytest.mark.parametrize("options", [{}, {"tempering": False}, {"moves": chunks.SIMPLE_MOVES}])
def test_posterior_matches_enumeration(options):
    assert is_close_to_enumeration(sample_posterior(FOUR_SCENES, **options))


def test_biased_acceptance_ratio_fails_prior_and_posterior_checks():
    assert measure_prior_error(chunks.Prior(), ratio_error=np.log(1.5)) > 0.025
    assert not is_close_to_enumeration(sample_posterior(FOUR_SCENES, ratio_error=np.log(1.5)))


def test_tempering_preserves_tail_probability_of_weights():
    # Hot replicas favour such weights, so a fault in the exchanges would show here.
    prior, scenes = (
        chunks.Prior(weight_mean=6, weight_scale=1, shape_bias=-2),
        chunks.as_scenes([""] * 30, "A"),
    )
    sampler = chunks.Sampler(scenes, prior, rng=0, effective_size=8000, structure=["A"])
    w, b = np.meshgrid(np.arange(-15, 20, 0.05), np.arange(-25, 15, 0.05))
    log_p = reference.compute_log_probabilities(w[..., None, None], b[..., None], -2, [[0]])[..., 0]
    mass = np.exp(30 * log_p - abs(w - 6) - abs(b) / 2)
    assert (sampler.run().draws.weights < 2).mean() == pytest.approx(
        mass[w < 2].sum() / mass.sum(), abs=0.015
    )


@pytest.mark.parametrize(("number", "mean"), [(1, 3.03), (2, 4.07)])
def test_pilots_recover_their_combos(number, mean):
    design = chunks.pilot(number)
    posterior = chunks.learn(design.scenes(30, rng=0), rng=0)
    assert posterior.converged
    assert posterior.best.chunks == design.combos
    assert posterior.traces["latents"].mean() == pytest.approx(mean, abs=0.05)


@pytest.mark.parametrize(
    ("number", "log_odds"), [(1, [10.5]), (2, [10.0, 0.35]), (3, [18.0, 5.8]), (4, [22.2, 12.0, 0.95])]
)
@pytest.mark.parametrize("seed", range(3))
def test_single_parent_prior_recovers_experiments(number, log_odds, seed):
    design = chunks.experiment(number)
    posterior = chunks.learn(design.scenes(rng=seed), SINGLE_PARENT_PRIOR, rng=seed)
    assert posterior.converged
    assert posterior.best.chunks == design.combos
    assert [posterior.log_odds(test.target, test.foil) for test in design.tests] == pytest.approx(
        log_odds, abs=0.3
    )


def test_experiment_4_visits_four_symmetric_modes_equally():
    posterior = chunks.learn(chunks.experiment(4).scenes(rng=0), rng=0)
    assert posterior.converged
    assert posterior.log_likelihood.mean() > -180
    assert [probability for _, probability in posterior.structures(4)] == pytest.approx([0.25] * 4, abs=0.06)


def test_experiment_3_has_negative_links_without_parent_limit():
    sampler = chunks.Sampler(chunks.experiment(3).scenes(rng=0), rng=0, budget=2)
    while not sampler.done:
        sampler.advance()
    assert all(network.weights.min() < 0 for network in sampler.posterior().best_of_each_run)


@pytest.mark.filterwarnings("ignore::perceptlib.chunks.ConvergenceWarning")
def test_bars_are_recovered():
    design = chunks.bars(4)
    assert set(chunks.learn(design.scenes(rng=0), rng=0, budget=2).best.chunks) == set(design.combos)


def test_runs_in_symmetric_modes_are_not_converged():
    # Without these moves or tempering, each run stays in its mode. The modes have equal likelihood and size.
    moves = set(chunks.MOVES) - {"complement", "recode", "swap shapes"}
    sampler = chunks.Sampler(["AB", "CD"] * 200, rng=0, runs=8, moves=moves, tempering=False, budget=1)
    with pytest.warns(chunks.ConvergenceWarning):
        posterior = sampler.run()
    assert posterior.status == ConvergenceStatus.BUDGET_EXHAUSTED
    assert "budget" in posterior.diagnosis.options
    assert len({network.labels for network in posterior.best_of_each_run}) > 1
    assert not posterior.converged
    assert posterior.diagnostics().r_hat["disputed_chunk"] > 1.5


def test_outlier_draws_prevent_convergence():
    draws = chunks.learn(FOUR_SCENES, rng=0, effective_size=1500).draws
    assert assess_convergence(draws.compute_traces(4), 400)[0] == 1
    draws.networks["log_likelihood"][:12:4] -= 500
    assert assess_convergence(draws.compute_traces(4), 400)[0] < 1


def test_folded_r_hat_detects_unequal_variances():
    trace = np.random.default_rng(0).normal(size=(4, 1000))
    assert compute_diagnostics(trace).r_hat < 1.01
    assert compute_diagnostics(trace * [[1], [1], [1], [3]]).r_hat > 1.1


def test_size_limit_sets_status_and_warns():
    with pytest.warns(chunks.ConvergenceWarning, match="127"):
        posterior = chunks.learn(np.zeros((0, 1)), chunks.Prior(complexity=0.99), rng=0, budget=1)
    assert not posterior.converged
    assert posterior.status == ConvergenceStatus.SIZE_LIMIT


def test_slicing_snapshots_and_interrupts_do_not_change_draws():
    scenes = chunks.experiment(4).scenes(rng=0)
    sampler = chunks.Sampler(scenes, SINGLE_PARENT_PRIOR, rng=1)
    assert not sampler.posterior().converged
    assert sampler.posterior().status == ConvergenceStatus.SAMPLING

    def raise_interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sampler.run(progress=raise_interrupt)
    while not sampler.done:
        assert 0 <= sampler.progress < 1
        sampler.advance(0)
        sampler.posterior()
    same_seed_run, other_seed_run = (chunks.learn(scenes, SINGLE_PARENT_PRIOR, rng=seed) for seed in (1, 2))
    assert np.array_equal(sampler.posterior().log_likelihood, same_seed_run.log_likelihood)
    assert (
        sampler.posterior().log_probability("AB")
        == same_seed_run.log_probability("AB")
        != other_seed_run.log_probability("AB")
    )


def test_exhausted_budget_warns_and_can_be_extended():
    sampler = chunks.Sampler(chunks.experiment(1).scenes(rng=0), SINGLE_PARENT_PRIOR, rng=0, budget=1e-6)
    with pytest.warns(chunks.ConvergenceWarning):
        assert not sampler.run().converged
    assert sampler.run(budget=10).converged


def test_budget_includes_greedy_initialization():
    sampler = chunks.Sampler(np.random.default_rng(0).random((5000, 64)) < 0.5, rng=0, budget=0.02)
    with pytest.warns(chunks.ConvergenceWarning):
        assert sampler.run().status == ConvergenceStatus.BUDGET_EXHAUSTED
    assert sampler._replicas.operation_count < 0.03e9


def test_fixed_structure_learns_only_parameters():
    posterior = chunks.learn(["AB", "A", "", "A"] * 50, structure=["AB"], rng=0)
    assert posterior.best_probability == 1
    assert posterior.best.chunks == (("A", "B"),)
    assert posterior.best.weights[0, 1] == pytest.approx(6 + np.log(1 / 2), abs=0.2)
    assert posterior.best.rates == pytest.approx([0.75], abs=0.02)


def test_step_ratios_match_reference():
    prior = chunks.Prior(complexity=0.3, max_parents=2)
    sampler = chunks.Sampler(FOUR_SCENES, prior, rng=0)
    steps = [sampler.step() for _ in range(400)]
    assert 0 < sum(step.accepted for step in steps) < len(steps)
    for step, next_step in pairwise(steps):
        old_network, new_network = step.current, step.proposed
        assert np.array_equal(
            next_step.current.weights, (new_network if step.accepted else old_network).weights
        )
        assert step.accepted or step.log_ratio < 0
        old_log_p, new_log_p = (
            reference.compute_log_probabilities(network.weights, network.biases, -6, FOUR_SCENES).sum()
            for network in (old_network, new_network)
        )
        assert step.log_likelihood_ratio == pytest.approx(new_log_p - old_log_p, abs=1e-9)
        old_log_p, new_log_p = (
            reference.compute_log_prior(network.weights, network.biases, prior)
            for network in (old_network, new_network)
        )
        is_allowed = (new_network.weights != 0).sum(axis=0).max() <= 2
        assert step.log_prior_ratio == (
            pytest.approx(new_log_p - old_log_p, abs=1e-9) if is_allowed else -np.inf
        )


def test_incremental_likelihood_is_exact_with_64_shapes():
    rng = np.random.default_rng(0)
    scenes = np.repeat(rng.random((300, 16)) < 0.3, 4, axis=1)
    posterior = chunks.learn(scenes, SINGLE_PARENT_PRIOR, rng=0, effective_size=50)
    assert np.array_equal(posterior.best.weights != 0, np.repeat(np.eye(16), 4, axis=1))
    expected_log_p = PresenceModel(posterior.prior, posterior.tally).compute_log_likelihood(posterior.draws)
    assert posterior.log_likelihood == pytest.approx(expected_log_p, abs=1e-8)


def test_greedy_start_finds_chunks_in_many_distinct_scenes():
    scenes = np.repeat(np.random.default_rng(0).random((5000, 32)) < 0.3, 2, axis=1)
    best_network = chunks.Sampler(scenes, SINGLE_PARENT_PRIOR, rng=0).posterior().best
    assert np.array_equal(best_network.weights[:32] > 0, np.repeat(np.eye(32), 2, axis=1))


def test_million_scenes_are_learned():
    scenes = np.tile(chunks.as_scenes(["AB", "CD", "ABCD", ""]), (250_000, 1))
    assert chunks.learn(scenes, SINGLE_PARENT_PRIOR, rng=0).best.labels == ("AB", "CD")


def test_learning_curve_rises_to_number_of_combos():
    scenes = chunks.pilot(2).scenes(30, rng=0)
    curve = chunks.learning_curve(scenes, lengths=[0, 1, 10, 30], rng=0)
    assert curve.mean == pytest.approx([1 / 9, 1.0, 4.07, 4.07], abs=0.15)
    assert list(curve.to_frame()) == ["scenes", "mean", "sd", "converged"]
    *partial_curves, final_curve = chunks.learning_curve_steps(scenes, lengths=[0, 1, 10, 30], rng=0)
    assert np.array_equal(final_curve.mean, curve.mean)
    assert all(
        np.array_equal(partial_curve.mean, curve.mean[: len(partial_curve.mean)])
        for partial_curve in partial_curves
    )


@pytest.mark.parametrize("count", [0, 1, 7, 30, 31, 424, 1_000_000])
def test_default_lengths_end_at_last_scene(count):
    lengths = chunks.curve._list_default_lengths(count)
    assert (len(lengths), lengths[-1]) == (min(max(count, 1), 30), count)
    assert (np.diff(lengths) > 0).all()


@pytest.mark.parametrize(
    ("options", "parameter", "pattern"),
    [
        ({"prior": {"max_parents": 1}}, "prior", "max_parents"),
        ({"budget": -1}, "budget", "-1"),
        ({"runs": 1}, "runs", " 1"),
        ({"moves": ["jump"]}, "moves", "'jump'"),
        ({"moves": ["weight"]}, "moves", "'birth or death'"),
        ({"structure": "AB"}, "structure", "'AB'"),
        ({"structure": []}, "structure", " 0 "),
        ({"structure": ["ABC"] * 20}, "structure", " 20 "),
        ({"structure": ["AB", "BC"], "prior": SINGLE_PARENT_PRIOR}, "structure", "max_parents"),
    ],
)
def test_invalid_options_report_parameter_and_value(options, parameter, pattern):
    with pytest.raises(InputError, match=pattern) as error:
        chunks.learn(FOUR_SCENES, **options)
    assert error.value.parameter == parameter


@pytest.mark.parametrize(
    ("prior", "included_name", "excluded_name"),
    [(chunks.Prior(), "inhibit", "own latent"), (chunks.PlacesPrior(), "own latent", "inhibit")],
)
def test_each_model_uses_the_named_moves_that_it_has(prior, included_name, excluded_name):
    grids = chunks.as_grids(["AB/..", "../.C"])
    default_moves = chunks.Sampler(grids, prior).moves
    assert chunks.Sampler(grids, prior, moves=chunks.MOVES).moves == default_moves
    assert {included_name, excluded_name} & set(default_moves) == {included_name}
    moves = chunks.Sampler(grids, prior, moves=[*chunks.SIMPLE_MOVES, included_name, excluded_name]).moves
    assert {included_name, excluded_name, "transfer"} & set(moves) == {included_name}


def test_unknown_shape_in_structure_is_reported():
    with pytest.raises(InputError, match="'Z'"):
        chunks.learn(FOUR_SCENES, structure=["AZ"])
