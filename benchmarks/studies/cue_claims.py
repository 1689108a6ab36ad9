"""The figures on docs/cue-claims.md, and its picture of the paper's Figure 3 on simulated subjects.

python -m benchmarks.studies.cue_claims [picture.png]
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np

from perceptlib import cues, published

TASK = cues.Buttons(published.POSITIONS)
TYPICAL_OBSERVER = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT)
SPREAD = 0.45  # the paper's standard deviations across subjects are 0.39 to 0.52 of each sigma


@cache
def fit_pooled(model: type[cues.Observer], source: str = "people") -> cues.Fit:
    """Fit ``model`` to the proportions of the paper's Figure 2."""
    return cues.fit(model, TASK, published.beierholm_figure2(source))


@cache
def fit_simulated_group() -> cues.Fits:
    """Fit the paper's four models, without lapses, to 19 simulated causal-inference observers."""
    trials = cues.simulate_people(cues.population(TYPICAL_OBSERVER, 19, SPREAD, rng=0), TASK, 15, rng=1)
    return cues.fit_many(cues.PAPER_MODELS, TASK, trials, paper=True, n_jobs=1, progress=False)


def compute_pooled_bias(column: str, source: str = "people") -> list[float]:
    """Return a column of the bias table of the pooled fit, in percent."""
    return list(100 * cues.bias_table([fit_pooled(cues.CausalInference, source)])[column])


def summarize_differences(model_name: str) -> list[float]:
    """Return the mean, s.e.m. and median log-likelihood of ``model_name`` relative to the best model."""
    differences = cues.compare(fit_simulated_group()).differences()[model_name]
    return [differences.mean(), differences.sem(), differences.median()]


def compute_distance_percent(observer: cues.Observer) -> float:
    """Return the percentage of auditory probability mass that differs between posterior and responses."""
    return 100 * cues.posterior_and_responses(observer, -5, 10).distance[1]


def compute_nonlinearity(p_common: float) -> float:
    """Return the largest deviation of the auditory estimate from a line, for x_a from −20 to 20."""
    x_a = np.linspace(-20, 20, 81)
    estimate = replace(TYPICAL_OBSERVER, p_common=p_common).estimate(0.0, x_a)[1]
    return np.abs(estimate - np.polyval(np.polyfit(x_a, estimate, 1), x_a)).max()


def compute_auditory_means() -> list[float]:
    """Return the auditory estimate from the joint prior over both sources, and from the closed form."""
    s = np.linspace(-60, 60, 601)
    return [
        np.average(s, weights=TYPICAL_OBSERVER.compute_posterior_densities(-5, 10, s)[1]),
        float(TYPICAL_OBSERVER.estimate(-5.0, 10.0)[1]),
    ]


FUSION = cues.Fusion(sigma_v=TYPICAL_OBSERVER.sigma_v, sigma_a=TYPICAL_OBSERVER.sigma_a)

#: The figures in bold on each numbered row of the page, in order.
FIGURES = {
    1: lambda: [compute_distance_percent(FUSION), compute_distance_percent(TYPICAL_OBSERVER)],
    2: lambda: [
        compute_nonlinearity(0),
        compute_nonlinearity(1),
        compute_nonlinearity(TYPICAL_OBSERVER.p_common),
    ],
    3: compute_auditory_means,
    4: lambda: [
        fit_pooled(cues.CausalInference).r_squared,
        *fit_pooled(cues.CausalInference).parameters.values(),
    ],
    5: lambda: [fit_pooled(cues.Roach).r_squared],
    6: lambda: [fit_pooled(cues.Bresciani).r_squared],
    7: lambda: [fit_pooled(cues.CausalInference, "authors_model").r_squared],
    8: lambda: [cues.r_squared(cues.predict(TYPICAL_OBSERVER, TASK), published.beierholm_figure2())],
    9: lambda: compute_pooled_bias("observed"),
    10: lambda: [
        100 * bias for bias in cues.predict(FUSION, cues.Pointer(published.POSITIONS)).bias()[1][[0, -1]]
    ],
    11: lambda: compute_pooled_bias("predicted") + compute_pooled_bias("observed", "authors_model"),
    12: lambda: summarize_differences("Bresciani"),
    13: lambda: summarize_differences("Roach"),
    14: lambda: summarize_differences("CausalInference (map)"),
    15: lambda: [cues.bias_test(fit_simulated_group()).loc["Bresciani", "p"]],
    16: lambda: [cues.bias_test(fit_simulated_group()).loc["Roach", "p"]],
    17: lambda: [cues.bias_test(fit_simulated_group()).loc["CausalInference", "p"]],
}


def main() -> None:
    """Print the figures, and save the picture if a path is given."""
    for row_number, compute_figures in FIGURES.items():
        print(row_number, *(f"{figure:.4g}" for figure in compute_figures()), flush=True)
    if sys.argv[1:]:
        from perceptlib.plots.fits import plot_bias

        plot_bias(fit_simulated_group(), data="simulated people").figure.savefig(sys.argv[1], dpi=130)


if __name__ == "__main__":
    main()
