"""Measure the agreement of the chunk learners among seeds, for the figures of docs/chunk-methods.md.

python -m benchmarks.studies.chunk_seeds [places] [search] [experiments] [pilots] [unrestricted] [bars]
"""

import math
import sys
import time
import warnings

import numpy as np

from perceptlib import chunks


def learn_across_seeds(design, prior=None, scene_count=None, seed_count=10, **options):
    """Return a posterior for each seed, which also generates the scenes, and a summary of CPU seconds."""
    posteriors, cpu_seconds = [], []
    for seed in range(seed_count):
        generate_scenes = design.grids if isinstance(prior, chunks.PlacesPrior) else design.scenes
        scenes, start_time = generate_scenes(scene_count, rng=seed), time.process_time()
        posteriors.append(chunks.learn(scenes, prior, rng=seed, progress=False, **options))
        cpu_seconds.append(time.process_time() - start_time)
    return posteriors, f"{np.median(cpu_seconds):.2f} (at most {max(cpu_seconds):.2f})"


def format_range(values, decimals=2):
    """Format the minimum and maximum of ``values``."""
    min_text, max_text = (f"{value:.{decimals}f}" for value in (min(values), max(values)))
    return min_text if min_text == max_text else f"{min_text} to {max_text}"


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    """Print a table header with the common columns and ``cells``."""
    print()
    print_row("Design", "Converged", "Best is the combos", "Seconds", *cells)
    print("|---" * (4 + len(cells)) + "|")


def summarize_seeds(design, posteriors, time_text):
    """Return the cells of the common columns."""
    recovered_count = sum(sorted(posterior.best.chunks) == sorted(design.combos) for posterior in posteriors)
    return (
        design.name,
        f"{sum(posterior.converged for posterior in posteriors)} of {len(posteriors)}",
        recovered_count,
        time_text,
    )


def run_spatial_study():
    """Print the results of the spatial learner on each experiment."""
    print_header("Log odds")
    for design in (*map(chunks.experiment, range(1, 6)), chunks.places_alone()):
        posteriors, time_text = learn_across_seeds(design, chunks.PlacesPrior(), budget=5)
        odds_texts = [
            f"{test.kind} {format_range([posterior.log_odds(*test.displays) for posterior in posteriors], 1)}"
            for test in design.tests
        ]
        print_row(*summarize_seeds(design, posteriors, time_text), "; ".join(odds_texts))


def estimate_log_mass(draws, shape_count):
    """Estimate log(prior × evidence) of the mode of these draws of one structure, assuming it normal."""
    links, weights, biases, offsets = draws.align_latents(shape_count)
    parameters = np.column_stack([weights, biases, offsets.reshape(len(weights), -1), draws.shape_biases])
    bias_correction = parameters.shape[1] ** 2 / 4 / len(parameters)
    entropy = np.linalg.slogdet(2 * np.pi * np.e * np.cov(parameters.T))[1] / 2 + bias_correction
    log_density = draws.networks["log_prior"] + draws.networks["log_likelihood"]
    return log_density.mean() + entropy + math.lgamma(len(links) + 1)


def run_search_study():
    """Print each long tempered run's best network, and its gain over the combos in nats (± 3)."""
    for design in map(chunks.experiment, (1, 2)):
        grids, shape_count = design.grids(rng=0), len(design.shapes)
        combo_posterior = chunks.learn(
            grids, rng=0, structure=design.combos, effective_size=200, progress=False
        )
        tempered_posterior = chunks.learn(
            grids, rng=0, tempering=True, budget=12, effective_size=9000, progress=False
        )
        run_indices = np.arange(len(tempered_posterior.draws.networks)) % tempered_posterior.runs
        for run_index, network in enumerate(tempered_posterior.best_of_each_run):
            draws = tempered_posterior.draws.select_draws(run_indices == run_index).group_by_structure(1)[0]
            log_mass_gain = estimate_log_mass(draws, shape_count) - estimate_log_mass(
                combo_posterior.draws, shape_count
            )
            print_row(
                design.name,
                network,
                f"{log_mass_gain:+.0f}" if len(draws.networks) > 120 else "too few draws",
            )


def run_experiments_study():
    """Print the results of the 2005 learner with ``max_parents=1``."""
    print_header("Log odds")
    for design in map(chunks.experiment, (1, 2, 3, 4)):
        posteriors, time_text = learn_across_seeds(design, chunks.Prior(max_parents=1))
        odds_texts = [
            f"{test.kind} "
            + format_range([posterior.log_odds(test.target, test.foil) for posterior in posteriors])
            for test in design.tests
        ]
        print_row(*summarize_seeds(design, posteriors, time_text), "; ".join(odds_texts))


def run_pilots_study():
    """Print the number of latents after several lengths of each pilot."""
    print_header("Scenes", "Mean latents")
    for design in map(chunks.pilot, (1, 2)):
        for scene_count in (1, 3, 10, 30):
            posteriors, time_text = learn_across_seeds(design, scene_count=scene_count)
            print_row(
                *summarize_seeds(design, posteriors, time_text),
                scene_count,
                format_range([posterior.traces["latents"].mean() for posterior in posteriors]),
            )


def run_unrestricted_study():
    """Print the results of the 2005 learner under the paper's prior."""
    print_header("Mean log-likelihood", "Choice probabilities, all seeds")
    for design in map(chunks.experiment, (4, 1, 2, 3)):
        seed_count = 3 if design == chunks.experiment(3) else 10  # Experiment 3 is slow
        posteriors, time_text = learn_across_seeds(design, seed_count=seed_count)
        likelihood_text = format_range([posterior.log_likelihood.mean() for posterior in posteriors], 1)
        choice_texts = [
            f"{test.kind} "
            + format_range(
                [posterior.choice_probability(test.target, test.foil) for posterior in posteriors], 3
            )
            for test in design.tests
        ]
        print_row(*summarize_seeds(design, posteriors, time_text), likelihood_text, "; ".join(choice_texts))


def run_bars_study():
    """Print the results on Földiák's bars."""
    print_header()
    for design in map(chunks.bars, (4, 5)):
        print_row(*summarize_seeds(design, *learn_across_seeds(design, budget=10)))


def main():
    """Run the benchmarks and print their tables."""
    warnings.simplefilter("ignore", chunks.ConvergenceWarning)  # counted in the tables instead
    chunks.learn(["AB/..", "../.C"], rng=0)  # loads the kernels and ArviZ
    studies = {
        "places": run_spatial_study,
        "search": run_search_study,
        "experiments": run_experiments_study,
        "pilots": run_pilots_study,
        "unrestricted": run_unrestricted_study,
        "bars": run_bars_study,
    }
    for name in sys.argv[1:] or studies:
        studies[name]()


if __name__ == "__main__":
    main()
