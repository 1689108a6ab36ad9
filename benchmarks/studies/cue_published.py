"""Fit published models to their designs: `liu [SUBJECTS]`, simulated, or `acerbi FILE`, measured."""

import sys
import time
from dataclasses import replace

import numpy as np

from benchmarks.lab_designs import LIU_OBSERVER, simulate_liu_trials
from perceptlib import cues


def run_liu_study(subject_count: str = "30", first_seed: str = "0") -> None:
    """Fit the model of Liu et al. to simulated subjects, and print the time and the likelihood gain."""
    print("| Person | CPU s | Log-likelihood over the truth's | Converged |")
    for seed in range(int(first_seed), int(subject_count)):
        rng = np.random.default_rng(seed)
        (observer,) = cues.population(LIU_OBSERVER, 1, spread=0.3, rng=rng)
        observer = replace(observer, gain_a=rng.uniform(0.8, 2.2), attention_v=rng.uniform(1, 1.6))
        task, trials = simulate_liu_trials(observer, seed)
        start_time = time.process_time()
        fit = cues.fit(cues.MODELS["Liu"], task, trials)
        cpu_seconds, likelihood_gain = (
            time.process_time() - start_time,
            fit.log_likelihood - cues.log_likelihood(observer, task, trials),
        )
        assert len(fit.parameters) == 17
        print(f"| {seed} | {cpu_seconds:.1f} | {likelihood_gain:.1f} | {fit.converged} |", flush=True)


def run_acerbi_study(path: str) -> None:
    """Fit the models of Acerbi et al. to their data in ``path``, with sigma_p free and fixed."""
    trials, start_time = cues.read_trials(path), time.process_time()
    models = [cues.MODELS[name] for name in ("Acerbi", "Acerbi (fixed criterion)")]
    fits = cues.fit_many(models, cues.infer_task(trials), trials, n_jobs=1)
    print(
        f"{time.process_time() - start_time:.0f} CPU s",
        fits.summary().to_string(),
        cues.compare(fits),
        sep="\n",
    )
    stimulus_sd = float(trials[["s_v", "s_a"]].stack().std())
    fixed_prior_fits = cues.fit_many(
        models[0], cues.infer_task(trials), trials, fixed={"sigma_p": stimulus_sd}, n_jobs=1
    )
    likelihood_losses = [
        fits["Acerbi", fit.subject].log_likelihood - fit.log_likelihood for fit in fixed_prior_fits
    ]
    print(
        f"With sigma_p held at {stimulus_sd:.1f}, losing {np.round(likelihood_losses, 1)}:",
        fixed_prior_fits.summary().to_string(),
        sep="\n",
    )


if __name__ == "__main__":
    {"liu": run_liu_study, "acerbi": run_acerbi_study}[sys.argv[1]](*sys.argv[2:])
