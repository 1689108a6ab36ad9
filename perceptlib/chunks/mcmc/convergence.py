"""Convergence diagnostics over independent runs (Vehtari, Gelman, Simpson, Carpenter & Bürkner 2021)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_DRAWS_PER_RUN = 32


class Diagnostics(NamedTuple):
    """The diagnostics of one scalar trace.

    Attributes
    ----------
    r_hat : float
        The larger of the bulk and the folded split R-hat. The folded form detects runs that differ
        only in their spread.
    effective_size : float
        The bulk effective sample size.
    """

    r_hat: float
    effective_size: float


def compute_diagnostics(trace: NDArray[np.number]) -> Diagnostics:
    """Compute R-hat and the effective sample size of a ``trace`` of shape (runs, draws)."""
    if trace.shape[1] < MIN_DRAWS_PER_RUN:
        return Diagnostics(np.inf, 0.0)
    if np.ptp(trace) < 1e-9:
        return Diagnostics(1.0, float(trace.size))
    from arviz_stats.base import array_stats  # deferred: the import takes a second

    with np.errstate(all="ignore"):  # a constant run has no variance
        r_hat = np.nan_to_num(array_stats.rhat(trace, method="z_scale"), nan=np.inf, posinf=np.inf)
        r_hat = np.fmax(r_hat, array_stats.rhat(trace, method="folded"))
        return Diagnostics(float(r_hat), float(np.nan_to_num(array_stats.ess(trace, method="bulk"))))


def assess_convergence(
    traces: Mapping[str, NDArray[np.number]], target_size: float
) -> tuple[float, str, Diagnostics]:
    """Measure progress towards convergence on the first of ``traces`` that has not converged.

    Parameters
    ----------
    traces : mapping of str to ndarray
        Arrays of shape (runs, draws). One must be named ``"log_likelihood"``.
    target_size : float
        The required effective sample size. R-hat must be under 1 + 4 / ``target_size``: 1.01 for 400.

    Returns
    -------
    progress : float
        From 0 to 1. It is 1 only if every trace has converged.
    name : str
        The trace that limits ``progress``.
    diagnostics : Diagnostics
        The diagnostics of that trace.
    """
    for name, trace in traces.items():
        r_hat, effective_size = diagnostics = compute_diagnostics(trace)
        progress = min(effective_size / target_size, 4 / target_size / max(r_hat - 1, 1e-12))
        if progress < 1:
            return progress, name, diagnostics
    # Rank statistics miss a few draws from a far worse mode, which a run left just after the warm-up.
    minimum, lower_decile, median, upper_decile = np.percentile(traces["log_likelihood"], [0, 10, 50, 90])
    if minimum < median - 50 - 10 * (upper_decile - lower_decile):
        return 0.9, "log_likelihood", compute_diagnostics(traces["log_likelihood"])
    return 1.0, name, diagnostics
