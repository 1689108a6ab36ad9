"""The chunk learners: time to converge, scaling, and effective draws a second against a NumPy baseline."""

import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import numpy_chunk_sampler
from benchmarks.measure import Case, print_report
from perceptlib import chunks
from perceptlib.chunks.mcmc.convergence import compute_diagnostics

SINGLE_PARENT_PRIOR = chunks.Prior(max_parents=1)
learn = partial(chunks.learn, rng=1, progress=False)


def simulate_independent_combos(combo_count: int, combo_size: int, scene_count: int) -> np.ndarray:
    """Simulate a presence table in which each combo occurs with probability 0.3."""
    return np.repeat(np.random.default_rng(0).random((scene_count, combo_count)) < 0.3, combo_size, axis=1)


def compute_first_result(scenes: np.ndarray, prior: chunks.Prior | None) -> chunks.Posterior:
    """Sample for one time slice, and compute the summaries that a page first shows."""
    sampler = chunks.Sampler(scenes, prior, rng=1)
    sampler.advance()
    posterior = sampler.posterior()
    _ = posterior.best, posterior.choice_probability("AB", "AE"), posterior.choice_probability("CD", "CE")
    return posterior


def iterate_spatial_cases() -> Iterator[Case]:
    """Yield the cases of the spatial learners."""
    pairs = [
        first_shape + second_shape
        for first_shape, second_shape in zip("ACEGIKMOQSUW", "BDFHJLNPRTVX", strict=True)
    ]
    designs = {f"Experiment {number}": chunks.experiment(number) for number in range(1, 6)} | {
        "places alone": chunks.places_alone(),
        "overlapping combos": chunks.Design(["AB/.C", "CD/.E", "F/G", "HI"], 2, length=144, grid=(5, 5)),
        "5% noise": chunks.Design(["AB", "C/D", "E./.F", "GH"], 2, length=144, grid=(5, 5), noise=0.05),
        "24 shapes": chunks.Design(pairs, 3, length=288, grid=(5, 5)),
        "Experiment 3, ten times the scenes": replace(chunks.experiment(3), length=2240),
    }
    for name, design in designs.items():
        yield Case("learn, with places", name, partial(learn, design.grids(rng=0)))
    grids = chunks.experiment(1).grids(rng=0)
    yield Case("first answer, with places", "Experiment 1", partial(compute_first_result, grids, None))
    yield Case(
        "AssociativeLearner", "Experiment 1", lambda: chunks.AssociativeLearner(grids).log_odds("AB", "AE")
    )


def iterate_cases(directory: Path) -> Iterator[Case]:
    """Yield every case; ``directory`` receives the saved posterior."""
    yield from iterate_spatial_cases()
    scene_tables = {number: chunks.experiment(number).scenes(rng=1) for number in (1, 2, 3, 4)}
    for number, scenes in scene_tables.items():
        yield Case(
            "learn, max_parents=1", f"Experiment {number}", partial(learn, scenes, SINGLE_PARENT_PRIOR)
        )
    for number in (1, 2):
        scenes = chunks.pilot(number).scenes(30, rng=1)
        yield Case("learn", f"pilot {number}, 30 scenes", partial(learn, scenes))
        yield Case(
            "learning_curve", f"pilot {number}, 30 points", partial(chunks.learning_curve, scenes, rng=1)
        )
    compute_curve = partial(chunks.learning_curve, scene_tables[3], SINGLE_PARENT_PRIOR, rng=1)
    yield Case("learning_curve, max_parents=1", "Experiment 3, 30 points", compute_curve)
    yield Case("learn", "Experiment 4", partial(learn, scene_tables[4]))

    for repeat_count in (100, 6900):
        scenes = np.tile(scene_tables[1], (repeat_count, 1))
        yield Case(
            "learn, max_parents=1",
            f"{len(scenes):,} scenes, 8 distinct",
            partial(learn, scenes, SINGLE_PARENT_PRIOR),
        )
    wide_scenes = simulate_independent_combos(16, 4, 2000)
    for scenes in (
        simulate_independent_combos(7, 2, 300),
        wide_scenes,
        simulate_independent_combos(32, 2, 20_000),
    ):
        size_label = f"{scenes.shape[1]} shapes, {len(np.unique(scenes, axis=0)):,} distinct scenes"
        yield Case("learn, max_parents=1", size_label, partial(learn, scenes, SINGLE_PARENT_PRIOR))

    path = directory / "posterior.npz"
    for size_label, scenes, prior in (
        ("Experiment 2", scene_tables[2], None),
        ("64 shapes", wide_scenes, SINGLE_PARENT_PRIOR),
    ):
        yield Case("first answer", size_label, partial(compute_first_result, scenes, prior))
        sampler = chunks.Sampler(scenes, SINGLE_PARENT_PRIOR, rng=1)
        posterior = sampler.run(progress=False)
        yield Case("Sampler.posterior", size_label, sampler.posterior)
        yield Case("Sampler.step", size_label, sampler.step)
        yield Case("Posterior.structures", size_label, posterior.structures)
        yield Case(
            "Posterior.choice_probability", size_label, partial(posterior.choice_probability, "AB", "AE")
        )
        yield Case("Posterior.diagnostics", size_label, posterior.diagnostics)
        yield Case("Posterior.save", size_label, partial(posterior.save, path))
        yield Case("load_posterior", size_label, partial(chunks.load_posterior, path))
        yield Case("Network.log_likelihood", size_label, partial(posterior.best.log_likelihood, scenes))


def print_effective_draw_rates() -> None:
    """Compare mixing rates. The library's time includes warm-up; the baseline starts at the mode."""
    print("\n| Effective draws a second | Ours | NumPy, same ladder | Ratio | Goal | Untempered | Ratio |")
    print("|---" * 7 + "|")
    for name, design, prior in (
        ("Experiment 1, max_parents=1", chunks.experiment(1), SINGLE_PARENT_PRIOR),
        ("Experiment 3, max_parents=1", chunks.experiment(3), SINGLE_PARENT_PRIOR),
        ("Pilot 2", chunks.pilot(2), chunks.Prior()),
    ):
        scenes, library_rates = design.scenes(rng=1), []
        for seed in range(5):  # one run takes a tenth of a second, too short to time alone
            start_time = time.perf_counter()
            sampler = chunks.Sampler(scenes, prior, rng=seed)
            posterior = sampler.run(progress=False)
            elapsed_seconds = time.perf_counter() - start_time
            library_rates.append(
                compute_diagnostics(posterior.traces["log_likelihood"]).effective_size / elapsed_seconds
            )
        library_rate = np.median(library_rates)
        baseline_rates = []
        for ladder in (sampler.ladder, [1.0]):
            rng, start_time = np.random.default_rng(1), time.perf_counter()
            trace = numpy_chunk_sampler.sample_trace(
                scenes, prior, posterior.best, ladder, 4000 // len(ladder), rng
            )
            elapsed_seconds = time.perf_counter() - start_time
            baseline_rates.append(compute_diagnostics(trace[None]).effective_size / elapsed_seconds)
        tempered_rate, untempered_rate = baseline_rates
        goal_status = "met" if library_rate >= 300 * tempered_rate else "MISSED"
        print(
            f"| {name} | {library_rate:,.0f} | {tempered_rate:.1f} | {library_rate / tempered_rate:,.0f}× "
            f"| 300× {goal_status} | {untempered_rate:.1f} | {library_rate / untempered_rate:,.0f}× |",
            flush=True,
        )


def main() -> None:
    """Run the benchmarks and print their tables."""
    warnings.simplefilter("error", chunks.ConvergenceWarning)  # a time counts only if the run converged
    with tempfile.TemporaryDirectory() as directory:
        print_report(iterate_cases(Path(directory)))
    print_effective_draw_rates()


if __name__ == "__main__":
    main()
