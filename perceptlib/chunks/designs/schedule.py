"""Which combos share a scene, how often, and in what order.

A *combo set* is the set of combos in one scene. ``combo_sets`` has one row of combo indices per set.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from perceptlib.errors import Hint, InputError

MAX_COMBO_SETS = 1_000_000

ComboSets = NDArray[np.integer]
Probabilities = NDArray[np.float64]


def enumerate_combo_sets(
    combo_count: int, per_scene: int, exclusion_groups: Sequence[Sequence[int]]
) -> ComboSets:
    """Return each set of ``per_scene`` combos with at most one from each of ``exclusion_groups``."""
    successor_mask = np.triu(np.ones((combo_count, combo_count), bool), 1)
    for group in exclusion_groups:
        successor_mask[np.ix_(group, group)] = False
    combo_sets, allowed_mask = np.zeros((1, 0), np.uint8), np.ones((1, combo_count), bool)
    for remaining_count in reversed(range(per_scene)):
        candidate_mask = allowed_mask[:, : combo_count - remaining_count]
        if np.count_nonzero(candidate_mask) > MAX_COMBO_SETS:
            problem = f"{per_scene} of {combo_count} combos make over {MAX_COMBO_SETS:,} sets of combos."
            hints = "Put fewer combos in a scene.", Hint("Or make them independent", "per_scene", None)
            raise InputError(problem, *hints, parameter="per_scene", value=per_scene)
        parents, new_indices = np.nonzero(candidate_mask)
        combo_sets = np.column_stack([combo_sets[parents], new_indices.astype(np.uint8)])
        if remaining_count:
            allowed_mask = allowed_mask[parents] & successor_mask[new_indices]
    if not len(combo_sets):
        problem = f"No scene can hold {per_scene} combos while those named are kept apart."
        raise InputError(problem, "Lower the number in a scene, or keep fewer apart.", parameter="apart")
    return combo_sets


def count_combo_sets(combo_sets: Sequence[Sequence[int]]) -> tuple[ComboSets, Probabilities]:
    """Return the distinct combo sets and their relative frequencies. Short rows repeat indices."""
    width = max(map(len, combo_sets))
    rows = [np.resize(sorted(combo_set), width) for combo_set in combo_sets]
    distinct_rows, counts = np.unique(rows, axis=0, return_counts=True)
    return distinct_rows, counts / len(combo_sets)


def compute_rates(combo_sets: ComboSets, probabilities: Probabilities, combo_count: int) -> Probabilities:
    """Return the fraction of scenes that holds each combo."""
    return np.sum([np.bincount(column, probabilities, combo_count) for column in combo_sets.T], axis=0)


def fit_probabilities(combo_sets: ComboSets, frequencies: Sequence[float] | None) -> Probabilities:
    """Scale uniform set probabilities iteratively until the combos have the relative ``frequencies``.

    Weighting each set by the product of its frequencies would fall short, because combos compete within
    a scene: 2, 1, 1, 1 with two per scene would give a ratio of 3:2. Iterative scaling gives 2:1.
    """
    probabilities = np.full(len(combo_sets), 1 / len(combo_sets))
    if frequencies is None or len(set(frequencies)) == 1:
        return probabilities
    weights = np.array(frequencies) / max(frequencies)
    target_rates = compute_rates(combo_sets, probabilities, len(weights)) * weights
    for _ in range(500):
        rates = compute_rates(combo_sets, probabilities, len(weights))
        factors = np.sqrt(np.divide(target_rates, rates, out=np.ones_like(rates), where=rates > 0))
        scaled_mass = probabilities * factors[combo_sets].prod(axis=1)
        probabilities, previous_mass = scaled_mass / scaled_mass.sum(), probabilities
        if np.abs(probabilities - previous_mass).sum() < 1e-9:
            break
    return probabilities


def sample_stratified(probabilities: Probabilities, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Draw ``count`` set indices. A set of probability p occurs once, at a random time, in every 1/p."""
    support = np.flatnonzero(probabilities > 1e-12)
    stratum_counts = np.ceil(probabilities[support] * count).astype(int) + 1
    indices = np.repeat(support, stratum_counts)
    strata = np.arange(len(indices)) - np.repeat(np.cumsum(stratum_counts) - stratum_counts, stratum_counts)
    times = (strata + rng.random(len(indices))) / probabilities[indices]
    return indices[np.argsort(times)[:count]]
