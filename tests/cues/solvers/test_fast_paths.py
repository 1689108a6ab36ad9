"""Each fast path against the lattice, which runs the model's own equations, and the choice between them."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from perceptlib import cues
from perceptlib.cues.model.observer import resolve_observer
from perceptlib.cues.solvers.dispatch import FAST_PATHS, create_distribution
from perceptlib.cues.solvers.gaussian import GaussianSolver, LinearSolver
from perceptlib.cues.solvers.lattice import LatticeSolver
from perceptlib.cues.solvers.search import SearchSolver
from tests.cues.cases import OBSERVERS, PAPER, POSITIONS, Capture, draw_observers

BUTTONS = cues.Buttons(POSITIONS)
scale_factors = st.floats(0.7, 1.5)


def get_solver_type(method):
    """Return the type of the solver to which a quantity of a distribution is bound."""
    return type(method.__self__)


def test_every_fast_path_has_a_test_case():
    assert {(type(observer), observer.decision_rule) for observer in OBSERVERS.values()} == set(FAST_PATHS)


@pytest.mark.parametrize("name", OBSERVERS)
@settings(max_examples=4)
@given(data=st.data(), assumed_factor=scale_factors, attention=scale_factors, gain=scale_factors)
def test_fast_paths_agree_with_the_lattice(name, data, assumed_factor, attention, gain):
    observer, edges = data.draw(draw_observers(name, (2, 15))), BUTTONS.edges
    observer = replace(observer, assumed_v=assumed_factor, attention_a=attention, gain_a=gain, offset_v=1)
    # The lattice is least accurate where estimates are discontinuous, or nearly so.
    tolerance = {"map": 2e-2, "grid": 1e-2}.get(name, 2e-3)
    for block in BUTTONS.blocks:
        lattice = LatticeSolver(resolve_observer(observer, block.levels, block.is_bimodal), block)
        calls = [("compute_choices" if name == "map" else "compute_bins", cue, edges) for cue in block.cues]
        if block.is_bimodal:
            joint_call = (
                ("compute_joint_choices", edges) if name == "map" else ("compute_joint_bins", (edges, edges))
            )
            calls += [joint_call, ("compute_unity",)]
        for method_name, *arguments in calls:
            fast_method = getattr(create_distribution(observer, block), method_name)
            assert get_solver_type(fast_method) is not LatticeSolver
            assert_allclose(
                fast_method(*arguments), getattr(lattice, method_name)(*arguments), atol=tolerance
            )


@pytest.mark.parametrize(
    ("observer", "condition_count", "expected"),
    [
        (PAPER, 100, GaussianSolver),
        (PAPER, 101, LatticeSolver),
        (OBSERVERS["fusion"], 101, LinearSolver),
        (Capture(sigma_v=2, sigma_a=7), 101, SearchSolver),
    ],
)
def test_density_solver_depends_on_the_observer_and_the_condition_count(observer, condition_count, expected):
    (block,) = cues.Pointer(conditions=[(s, 0) for s in range(condition_count)]).blocks
    assert get_solver_type(create_distribution(observer, block).compute_densities) is expected


def test_subclass_does_not_inherit_a_fast_path():
    @dataclass(frozen=True, kw_only=True)
    class HalvedPrior(cues.CausalInference):
        @property
        def belief(self):
            return replace(super().belief, p_common=self.p_common / 2)

    observer = HalvedPrior(**asdict(PAPER))
    for block in BUTTONS.blocks:
        assert get_solver_type(create_distribution(observer, block).compute_bins) is LatticeSolver
    expected = cues.predict(replace(PAPER, p_common=0.14), BUTTONS).auditory
    assert_allclose(cues.predict(observer, BUTTONS).auditory, expected, atol=1e-4)


@pytest.mark.parametrize("strategy", cues.STRATEGIES)
def test_likelihood_of_many_conditions_matches_the_sum_over_batches(strategy):
    observer, rng = replace(PAPER, strategy=strategy, sigma_motor=1, lapse=0.01), np.random.default_rng(0)
    task = cues.Pointer(conditions=rng.uniform(-15, 15, (150, 2)))
    trials = cues.simulate(observer, task, 1, rng=rng)
    batch_total = sum(
        cues.log_likelihood(observer, task, trials[start : start + 50]) for start in (0, 50, 100)
    )
    assert cues.log_likelihood(observer, task, trials) == pytest.approx(batch_total, abs=0.25)


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_lattice_likelihood_is_smooth_in_the_parameters(strategy):
    observer = cues.CausalInference.using("heading")(
        **asdict(PAPER) | {"strategy": strategy}, growth_v=0.05, growth_a=0.02
    )
    observer, task = replace(observer, sigma_motor=1, lapse=0.02), cues.Pointer(POSITIONS)
    likelihood = cues.Likelihood(task, cues.simulate(observer, task, rng=0))
    for sigma in (1.9, 2.14, 2.4):
        local_slope, secant_slope = (
            (
                likelihood(replace(observer, sigma_v=sigma + step))
                - likelihood(replace(observer, sigma_v=sigma - step))
            )
            / (2 * step)
            for step in (1e-6, 1e-2)
        )
        assert local_slope == pytest.approx(secant_slope, abs=0.3)
