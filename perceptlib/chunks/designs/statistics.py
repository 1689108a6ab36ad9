"""Statistics for a study of the shapes task: its sample size, and its subjects' scores."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_float, validate_int
from perceptlib.errors import Hint, InputError

MAX_PARTICIPANTS = 100_000


def participants_needed(
    percent: float, trials: int, *, sd: float = 15, power: float = 0.8, alpha: float = 0.05
) -> int:
    """Compute the sample size at which a two-sided t test distinguishes a mean score from chance.

    The variance of the observed scores is that of the true scores plus the binomial variance of ``trials``
    choices. The power is computed from the noncentral t distribution.

    Parameters
    ----------
    percent : float
        The expected mean score, in percent correct. Chance is 50.
    trials : int
        The number of choices that each participant makes.
    sd : float
        The standard deviation of the participants' true scores, in percentage points.
    power : float
        The required probability of a significant result.
    alpha : float
        The significance level.

    Returns
    -------
    int
        The smallest sufficient number of participants, at least 2.

    Raises
    ------
    InputError
        If an argument is out of range, or if over 100,000 participants would be needed.

    Examples
    --------
    >>> participants_needed(60, trials=10**9, sd=20)
    34
    """
    from scipy.stats import nct, t

    if 0 < validate_float("percent", percent, 0, 100) < 1:
        raise InputError.from_value("percent", percent, "That looks like a proportion; give a percentage.")
    max_sd = np.sqrt(percent * (100 - percent))  # reached if everyone is always right or always wrong
    between_variance = min(validate_float("sd", sd, 0, 50), max_sd) ** 2
    variance = between_variance + (max_sd**2 - between_variance) / validate_int("trials", trials, 1)
    effect_size = abs(percent - 50) / max(np.sqrt(variance), 1)
    power, alpha = validate_float("power", power, 0.5, 0.9999), validate_float("alpha", alpha, 1e-6, 0.5)

    def has_power(count: int) -> bool:
        """Return whether ``count`` participants give the required power."""
        return nct.sf(t.isf(alpha / 2, count - 1), count - 1, effect_size * np.sqrt(count)) >= power

    participant_count = bisect_left(range(MAX_PARTICIPANTS + 1), True, lo=2, key=has_power)
    if participant_count > MAX_PARTICIPANTS:
        problem = f"percent is {percent:g}, so near chance that {MAX_PARTICIPANTS:,} subjects are too few."
        raise InputError(problem, "Choose an easier test.", parameter="percent", value=percent)
    return participant_count


def score_choices(choices: pd.DataFrame) -> pd.DataFrame:
    """Compute the percent correct of each subject at each training length.

    Parameters
    ----------
    choices : pandas.DataFrame
        A table from :func:`read_choices`, with the columns ``subject``, ``scenes`` and ``correct``.

    Returns
    -------
    pandas.DataFrame
        One row per ``subject`` and ``scenes``. It has the number of ``trials``, the number ``correct``, the
        ``percent`` correct with its exact 95% interval from ``low`` to ``high`` (Clopper & Pearson, 1934),
        and ``p_guessing``, the probability of at least that many correct choices by chance.

    Raises
    ------
    InputError
        If ``choices`` lacks one of the three columns.
    """
    from scipy.special import bdtrc, betaincinv

    if missing_columns := [name for name in ("subject", "scenes", "correct") if name not in choices]:
        hint = Hint("Give the table from", code="chunks.read_choices(…)")
        raise InputError(f"choices has no column {missing_columns[0]!r}.", hint, parameter="choices")
    scores = choices.groupby(["subject", "scenes"])["correct"].agg(trials="size", correct="sum").reset_index()
    n, k = scores["trials"].to_numpy(), scores["correct"].to_numpy()
    return scores.assign(
        percent=100 * k / n,
        low=100 * np.where(k > 0, betaincinv(k, n - k + 1, 0.025), 0),
        high=100 * np.where(k < n, betaincinv(k + 1, n - k, 0.975), 1),
        p_guessing=bdtrc(k - 1, n, 0.5),
    )
