"""Measure how often the default search finds a lower optimum than one with four times the starts.

The subjects vary far more than a typical sample, and most are fitted by a misspecified model.
An argument, such as `selection`, selects the models whose name contains it.
"""

import sys

import numpy as np

from perceptlib import cues, published

SUBJECT_COUNT = 20
TASK = cues.Buttons(published.POSITIONS)


def sample_observer(rng: np.random.Generator) -> cues.CausalInference:
    """Draw a causal-inference observer from wide ranges, with a random strategy."""
    sigma_v, sigma_a, sigma_p = np.exp(rng.uniform(np.log([0.7, 2, 5]), np.log([8, 20, 40])))
    return cues.CausalInference(
        p_common=rng.uniform(0.02, 0.98),
        sigma_v=sigma_v,
        sigma_a=sigma_a,
        sigma_p=sigma_p,
        lapse=rng.choice([0, 0.02, 0.08]),
        strategy=str(rng.choice(cues.STRATEGIES)),
    )


def main() -> None:
    """Print the shortfall of the default search for each model."""
    rng = np.random.default_rng(7)
    trial_tables = [
        cues.simulate(sample_observer(rng), TASK, int(rng.choice([4, 15])), rng=rng)
        for _ in range(SUBJECT_COUNT)
    ]
    print(f"| Model | Of {SUBJECT_COUNT} fits, short by over 0.1 | Worst shortfall |\n|---|---|---|")
    for model in (model for model in cues.models_for(TASK) if " ".join(sys.argv[1:]) in model.name):
        default_scores, reference_scores = (
            np.array([cues.fit(model, TASK, trials, **options).log_likelihood for trials in trial_tables])
            for options in ({}, {"starts": 16})
        )
        shortfalls = reference_scores - default_scores
        print(f"| {model.name} | {np.sum(shortfalls > 0.1)} | {max(0, *shortfalls):.2f} |", flush=True)


if __name__ == "__main__":
    main()
