"""Statistics of stimuli and responses that the reader and the tasks share.

``positions`` always denotes the distinct stimulus values in increasing order.
"""

import numpy as np
from numpy.typing import ArrayLike

#: The values that a number of flashes or beeps, or a key number, can take.
SMALL_INTEGERS = np.arange(13)
_MAX_BUTTONS = 15
_MAX_SPEAKERS = 36  # the limit on buttons if every response is the position of a stimulus


def drop_nan(values: ArrayLike) -> np.ndarray:
    """Return the values that are not NaN, as a flat array of floats."""
    array = np.asarray(values, float)
    return array[~np.isnan(array)]


def is_count_set(positions: np.ndarray) -> bool:
    """Return whether the stimuli are counts, such as 0, 2 and 3, and not locations, such as 0, 5 and 10."""
    return bool(np.isin(positions, SMALL_INTEGERS).all() and (positions[-1] <= 4 or 1 in np.diff(positions)))


def infer_buttons(positions: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Return the buttons that produced ``responses``, ignoring outliers; empty if they are continuous."""
    values, counts = np.unique(responses, return_counts=True)

    def compute_coverage(candidates: np.ndarray) -> float:
        """Return the fraction of the responses that are among ``candidates``."""
        return counts[np.isin(values, candidates)].sum() / counts.sum()

    if is_count_set(positions) and compute_coverage(SMALL_INTEGERS) >= 0.9:
        max_button = positions[-1]
        while max_button + 1 in values:
            max_button += 1
        return np.arange(min(positions[0], values[np.isin(values, SMALL_INTEGERS)][0]), max_button + 1)
    frequent_values = values[counts >= max(3, 0.01 * counts.sum())]
    position_coverage, frequent_coverage = compute_coverage(positions), compute_coverage(frequent_values)
    if len(positions) > _MAX_BUTTONS:  # rounded pointing also coincides with a dense set of stimuli
        if len(positions) <= _MAX_SPEAKERS and position_coverage == 1 and len(values) > _MAX_BUTTONS:
            return positions
        is_discrete = 1 < len(frequent_values) <= _MAX_BUTTONS and frequent_coverage >= 0.95
        return frequent_values if is_discrete else np.empty(0)
    if position_coverage < 0.9 and (len(frequent_values) > _MAX_BUTTONS or frequent_coverage < 0.9):
        return np.empty(0)
    if position_coverage < 0.6:
        return np.union1d(frequent_values, values[np.isin(values, positions)])
    buttons = np.union1d(positions, frequent_values)
    return buttons if np.allclose(np.diff(buttons, 2), 0) else positions


def compute_trend(x: np.ndarray, y: np.ndarray) -> float:
    """Return the z-score of the Pearson correlation of ``x`` and ``y``, ignoring pairs with NaN."""
    complete_mask = ~np.isnan(x + y)
    x, y = x[complete_mask], y[complete_mask]
    if not len(x) or not np.ptp(x) or not np.ptp(y):
        return 0.0
    return float(np.corrcoef(x, y)[0, 1] * np.sqrt(len(x)))
