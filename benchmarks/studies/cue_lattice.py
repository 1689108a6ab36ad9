"""The errors of the lattice on the paper's design, measured against the fast paths."""

from dataclasses import replace

import numpy as np

from perceptlib import cues, published
from perceptlib.cues.model.observer import resolve_observer
from perceptlib.cues.solvers.dispatch import FAST_PATHS
from perceptlib.cues.solvers.lattice import LatticeSolver
from perceptlib.cues.solvers.spline import FINE_TOLERANCE

BUTTONS, POINTER = cues.Buttons(published.POSITIONS), cues.Pointer(published.POSITIONS)
TYPICAL_OBSERVER = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT, sigma_motor=1.0)


def compute_errors(observer: cues.Observer) -> list[float]:
    """Return the lattice's errors for one observer, in the order of the table's columns."""
    (block,) = (block for block in BUTTONS.blocks if block.is_bimodal)
    resolved_observer = resolve_observer(observer, block.levels, is_bimodal=True)
    exact_solver = FAST_PATHS[type(observer), resolved_observer.strategy](resolved_observer, block)
    lattice_solver = LatticeSolver(resolved_observer, block)
    reports = cues.simulate(observer, POINTER, 20, rng=0).r_a[:500].to_numpy(copy=True)
    conditions, sigma_motor = np.repeat(np.arange(25), 20), observer.sigma_motor
    expected = exact_solver.fit_spline(1, sigma_motor, FINE_TOLERANCE).compute_densities(
        conditions, reports, sigma_motor
    )
    actual = LatticeSolver(resolved_observer, block, sigma_motor).compute_densities(1, conditions, reports)
    log_errors = np.log(actual / expected)
    return [
        np.abs(
            exact_solver.compute_bins(1, BUTTONS.edges) - lattice_solver.compute_bins(1, BUTTONS.edges)
        ).max(),
        np.abs(exact_solver.compute_unity() - lattice_solver.compute_unity()).max(),
        log_errors.std(),
        abs(log_errors.sum()),
    ]


def main() -> None:
    """Print the largest errors over 20 observers for each strategy."""
    print("| Strategy | Button probability | Unity | Log density, r.m.s. | Its sum over 500 reports |")
    for strategy in cues.STRATEGIES:
        subjects = cues.population(replace(TYPICAL_OBSERVER, strategy=strategy), 20, spread=0.4, rng=0)
        max_errors = np.max(
            [compute_errors(replace(subject, sigma_motor=1.0)) for subject in subjects], axis=0
        )
        print("|", strategy, *(f"| {error:.0e}" for error in max_errors), "|")


if __name__ == "__main__":
    main()
