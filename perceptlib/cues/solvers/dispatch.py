"""Selection of the solver for each quantity. No other module selects one."""

from functools import partial

from perceptlib.cues.model.grid_prior import GridPrior
from perceptlib.cues.model.observer import Observer, resolve_observer
from perceptlib.cues.model.observers import Bresciani, CausalInference, Fusion, Roach, Segregation
from perceptlib.cues.model.strategies import AVERAGING, MAP, MATCHING, SELECTION, Strategy
from perceptlib.cues.solvers.blocks import Block
from perceptlib.cues.solvers.gaussian import GaussianSolver, LinearSolver, MapSolver, SelectionSolver
from perceptlib.cues.solvers.grid_thresholds import GridSolver
from perceptlib.cues.solvers.joint import compute_raked_bins
from perceptlib.cues.solvers.lattice import CONDITION_COUNT_THRESHOLD, LatticeSolver
from perceptlib.cues.solvers.matching import MatchingSolver
from perceptlib.cues.solvers.protocol import ResponseDistribution, Solver
from perceptlib.cues.solvers.search import SearchSolver
from perceptlib.cues.solvers.thresholds import ThresholdSolver

#: The specialized solver class (fast path) for each exact observer type and strategy. A subclass, composed
#: or not, may change any equation, so it never inherits one. ``GaussianSolver`` solves model averaging, and
#: is also the base class of every other solver here except ``GridSolver``.
FAST_PATHS: dict[tuple[type[Observer], Strategy], type[ThresholdSolver]] = {
    (CausalInference, AVERAGING): GaussianSolver,
    (CausalInference, SELECTION): SelectionSolver,
    (CausalInference, MATCHING): MatchingSolver,
    (CausalInference, MAP): MapSolver,
    (Roach, AVERAGING): GaussianSolver,
    (Bresciani, AVERAGING): LinearSolver,
    (Fusion, AVERAGING): LinearSolver,
    (Segregation, AVERAGING): LinearSolver,
    (GridPrior, AVERAGING): GridSolver,
}


def create_distribution(observer: Observer, block: Block, sigma_motor: float = 0.0) -> ResponseDistribution:
    """Choose the solver of each quantity of the observer's responses in ``block``.

    The main solver is the first of these that applies:

    1. The entry of ``FAST_PATHS``. With one cue, ``LinearSolver`` replaces ``GaussianSolver`` and its
       subclasses.
    2. ``SearchSolver``, if ``belief.is_smooth`` is false (as when the observer overrides ``estimate`` or
       another of ``INFERENCE_METHODS``) and ``is_applicable()``. The estimates may then be discontinuous
       anywhere, and root finding locates a discontinuity more exactly than a lattice does.
    3. ``LatticeSolver``.

    The lattice also computes whatever the main solver cannot, or could only slowly; the comments below
    list these cases. ``sigma_motor`` is the motor noise that acts in the task.
    """
    model = resolve_observer(observer, block.levels, block.is_bimodal)
    # The class of the main solver; None selects the lattice.
    solver_type = FAST_PATHS.get((type(observer), model.strategy))
    if solver_type and not block.is_bimodal and issubclass(solver_type, GaussianSolver):
        solver_type = LinearSolver
    if not solver_type and not model.belief.is_smooth and SearchSolver(model, block).is_applicable():
        solver_type = SearchSolver
    # With split_peaks, the lattice treats the two peaks of the posterior as separate outcomes, because the
    # MAP estimate is discontinuous where their heights are equal.
    lattice_solver = LatticeSolver(model, block, sigma_motor, split_peaks=solver_type is MapSolver)
    solver: Solver = solver_type(model, block, sigma_motor) if solver_type else lattice_solver

    # A ThresholdSolver's joint bins omit motor noise. With sigma_motor > 0 the lattice computes them, and
    # raking (iterative proportional fitting) rescales them to the main solver's more accurate marginals.
    needs_raking = solver_type is not None and sigma_motor > 0
    # GaussianSolver and its subclasses fit one spline per condition for densities, which is slow above
    # CONDITION_COUNT_THRESHOLD conditions. The exception is LinearSolver, whose density has a closed form.
    prefers_lattice = len(block.rows) > CONDITION_COUNT_THRESHOLD and isinstance(solver, GaussianSolver)
    density_solver = lattice_solver if prefers_lattice and solver_type is not LinearSolver else solver
    return ResponseDistribution(
        model.observer,
        block,
        solver.compute_bins,
        partial(compute_raked_bins, lattice_solver, solver) if needs_raking else solver.compute_joint_bins,
        density_solver.compute_densities,
        solver.compute_means,
        solver.compute_unity,
        # Of the ThresholdSolvers, only the classes named below implement moments and choices. Only the
        # lattice implements compute_joint_densities and compute_signs.
        (solver if isinstance(solver, LinearSolver) else lattice_solver).compute_moments,
        (solver if isinstance(solver, (LinearSolver, MapSolver)) else lattice_solver).compute_choices,
        (solver if isinstance(solver, MapSolver) else lattice_solver).compute_joint_choices,
        lattice_solver.compute_joint_densities,
        lattice_solver.compute_signs,
    )
