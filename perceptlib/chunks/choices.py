"""From log odds to choices (Equation 6 of the 2005 paper), and fits of that function to human choices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptlib._lazy import pd
from perceptlib._validation import validate_float
from perceptlib.chunks.designs.design import Design
from perceptlib.errors import Hint, InputError

Floats = NDArray[np.float64]

MAX_BETA = 100.0
MAX_TESTS = 10_000
_BETA_GRID = np.r_[0, np.geomspace(1e-4, MAX_BETA, 121)]
_MIN_DIFFICULTY_RATIO = 1.5  # tests whose absolute log odds are within this ratio count as equally hard
_PROFILE_MARGIN = 1.92  # the decrease in log-likelihood at the ends of a 95% interval


def sigmoid(values: ArrayLike) -> Floats:
    """Return the logistic function of ``values``, without overflow and without importing SciPy."""
    return np.exp(-np.logaddexp(0, -np.asarray(values, float)))


def compute_choice_probability(log_odds: ArrayLike, beta: float = 1.0) -> Floats:
    """Return sigmoid(``beta`` · ``log_odds``), the probability of choosing the first of two scenes."""
    return sigmoid(validate_float("beta", beta, 0) * np.asarray(log_odds, float))


def compute_percent_correct(log_odds: ArrayLike, beta: float = 1.0) -> Floats:
    """Return the choice probability as a percentage."""
    return 100 * compute_choice_probability(log_odds, beta)


class Learner(ABC):
    """A trained learner, which compares the familiarity of two scenes."""

    @abstractmethod
    def log_odds(self, first: object, second: object) -> float:
        """Return the log odds that ``first`` is the more familiar scene."""

    def choice_probability(
        self, first: object, second: object, beta: float = 1.0, *args: str, **options: str
    ) -> float:
        """Return the probability that ``first`` is chosen as the more familiar: sigmoid(beta · log odds).

        Parameters
        ----------
        first, second : str or array_like
            The two scenes, in any form that ``log_odds`` accepts.
        beta : float, default 1
            The non-negative slope of the choice function. At 0 the choice is a guess.
        *args, **options
            Passed to ``log_odds``, such as ``scoring`` for a :class:`Posterior`.

        Returns
        -------
        float
            The probability.
        """
        return float(compute_choice_probability(self.log_odds(first, second, *args, **options), beta))


#: A trained learner, or a function that trains one on a number of scenes.
LearnerSource = Learner | Callable[[int], Learner]


def fit_beta(log_odds: ArrayLike, percent: ArrayLike) -> float:
    """Fit the slope of the choice function to mean scores, by least squares.

    Parameters
    ----------
    log_odds : array_like, shape (tests,)
        A learner's log odds for the target of each test.
    percent : array_like, shape (tests,)
        The observed percent correct in each test, from 0 to 100.

    Returns
    -------
    float
        The beta, from 0 to 100, for which 100 · sigmoid(beta · ``log_odds``) is nearest to ``percent``.

    Raises
    ------
    InputError
        If the lengths differ, a value is not finite, or the scores appear to be proportions.
    """
    odds, scores = np.asarray(log_odds, float), np.asarray(percent, float)
    if odds.ndim != 1 or odds.shape != scores.shape or not len(odds):
        problem = f"There are {odds.size} log odds and {scores.size} scores."
        raise InputError(problem, "Give one of each for every test.", parameter="percent")
    for test_odds, score in zip(odds, scores, strict=True):
        validate_float("log_odds", test_odds)
        validate_float("percent", score, 0, 100)
    if scores.max() <= 1:
        raise InputError.from_value("percent", scores.tolist(), "Give percentages, not proportions.")
    # The squared error can have several minima, so search a wide grid and then refine it three times.
    betas = np.r_[0, np.geomspace(1e-4, MAX_BETA, 300)]
    for _ in range(4):
        best_index = ((compute_percent_correct(np.outer(betas, odds)) - scores) ** 2).sum(axis=1).argmin()
        low, beta, high = betas.take([best_index - 1, best_index, best_index + 1], mode="clip")
        betas = np.linspace(low, high, 41)
    return float(beta)


def fit_choices(
    choices: "pd.DataFrame",
    learners: Mapping[str, LearnerSource],
    design: Design | None = None,
    *,
    lapse: float | None = None,
    by: str | None = None,
) -> "pd.DataFrame":
    """Fit lapse/2 + (1 − lapse) · sigmoid(beta · log odds) to choices, for each learner.

    Parameters
    ----------
    choices : pandas.DataFrame
        One row for each choice, with the columns ``target``, ``foil`` and ``correct`` (0 or 1), as
        :func:`read_choices` returns.
    learners : mapping of str to learner or callable
        Trained learners by name. Where the length of training varies, give a function that takes the
        value in the column ``scenes`` and returns a trained learner.
    design : Design, optional
        The design that lays out targets and foils given as lists of shapes. Without it they are read
        as displays.
    lapse : float, optional
        A fixed fraction of guesses. By default it is fitted, unless all tests are about equally hard
        (within a factor of 1.5 in log odds), when it cannot be separated from beta and is 0.
    by : str, optional
        A column, such as ``"subject"``, whose values are fitted separately. By default all trials are
        pooled as if independent.

    Returns
    -------
    pandas.DataFrame
        A row for each learner and one for ``"guessing"``, with the lowest BIC first. The columns are
        ``beta``, its 95% profile-likelihood interval ``beta_low`` and ``beta_high``, ``lapse``,
        ``log_likelihood``, ``parameters``, ``trials``, ``bic`` and ``delta_bic``.

    Raises
    ------
    InputError
        If a column or a value is missing, there are more than 10,000 distinct tests, or the choices come
        from the shapes task and ``design`` is not given.
    """
    if not isinstance(learners, Mapping) or not learners:
        hint = Hint("Give each a name", "learners", {"places": ...})
        raise InputError("There are no named learners.", hint, parameter="learners")
    _validate_choices(choices, design, by)
    lapse = None if lapse is None else validate_float("lapse", lapse, 0, 1)
    test_columns = [name for name in ("target", "foil", "scenes") if name in choices]
    test_indices = choices.groupby(test_columns, sort=False, dropna=False).ngroup().to_numpy()
    tests, outcomes = choices.drop_duplicates(test_columns), choices["correct"].to_numpy(float)
    if len(tests) > MAX_TESTS:
        problem = f"The choices hold {len(tests):,} distinct tests."
        raise InputError(problem, f"Give at most {MAX_TESTS:,}.", parameter="choices")
    log_odds = {name: _compute_log_odds(learner, tests, design) for name, learner in learners.items()}
    log_odds.setdefault("guessing", np.zeros(len(tests)))
    tables = {}
    for group, rows in (choices.groupby(by).indices if by else {None: np.arange(len(choices))}).items():
        counts = np.array(
            [np.bincount(test_indices[rows], y[rows], len(tests)) for y in (outcomes, 1 - outcomes)]
        )
        fits = [_fit_learner(odds, counts, lapse) for odds in log_odds.values()]
        table = pd.DataFrame(fits, pd.Index(log_odds, name="learner"))
        bic = table["parameters"] * np.log(len(rows)) - 2 * table["log_likelihood"]
        tables[group] = table.assign(trials=len(rows), bic=bic, delta_bic=bic - bic.min()).sort_values("bic")
    return pd.concat(tables, names=[by]) if by else tables[None]


def _fit_learner(log_odds: Floats, counts: NDArray[np.number], lapse: float | None) -> dict[str, float]:
    """Fit ``counts`` of correct and incorrect choices, of shape (2, tests), and profile beta."""
    from scipy.optimize import brentq, minimize_scalar

    log_odds, counts = log_odds[counts.any(axis=0)], counts[:, counts.any(axis=0)].ravel()
    magnitudes = abs(log_odds[log_odds != 0])
    has_beta = len(magnitudes) > 0
    if lapse is None and not (has_beta and magnitudes.max() >= _MIN_DIFFICULTY_RATIO * magnitudes.min()):
        lapse = 0.0  # with one level of difficulty, a lapse is indistinguishable from a low beta

    def maximize_over_lapse(beta: float) -> tuple[float, float]:
        """Return the profile log-likelihood of ``beta``, and its lapse rate, in which it is concave."""
        p = compute_choice_probability(np.r_[log_odds, -log_odds], beta).clip(1e-100)

        def compute_slope(rate: float) -> float:
            """Return the derivative of the log-likelihood at the lapse rate ``rate``."""
            return counts @ ((0.5 - p) / (p + rate * (0.5 - p)))

        if lapse is not None:
            rate = lapse
        elif compute_slope(0) <= 0:
            rate = 0.0
        else:
            rate = 1.0 if compute_slope(1) >= 0 else brentq(compute_slope, 0, 1)
        return float(counts @ np.log(p + rate * (0.5 - p))), rate

    # The profile can have several maxima, so a grid brackets the highest one.
    profile = np.array([maximize_over_lapse(beta)[0] for beta in _BETA_GRID])
    bounds = _BETA_GRID.take([profile.argmax() - 1, profile.argmax() + 1], mode="clip")
    optimum = minimize_scalar(lambda x: -maximize_over_lapse(x)[0], bounds=bounds, options={"xatol": 1e-8})
    beta = float(optimum.x if -optimum.fun > profile.max() else _BETA_GRID[profile.argmax()])
    log_likelihood, fitted_lapse = maximize_over_lapse(beta)
    threshold = log_likelihood - _PROFILE_MARGIN

    def find_crossing(low: float, high: float) -> float:
        """Find where the profile crosses ``threshold``, between two values of beta that bracket it."""
        return brentq(lambda x: maximize_over_lapse(x)[0] - threshold, low, high)

    interval_betas = np.r_[beta, _BETA_GRID[profile > threshold]]
    lower_betas = _BETA_GRID[interval_betas.min() > _BETA_GRID]
    upper_betas = _BETA_GRID[interval_betas.max() < _BETA_GRID]
    beta_low = find_crossing(interval_betas.min(), lower_betas[-1]) if len(lower_betas) else 0
    beta_high = find_crossing(interval_betas.max(), upper_betas[0]) if len(upper_betas) else np.inf
    estimates = {"beta": beta, "beta_low": beta_low, "beta_high": beta_high, "lapse": fitted_lapse}
    estimates = estimates if has_beta else dict.fromkeys(estimates, np.nan)
    return estimates | {"log_likelihood": log_likelihood, "parameters": has_beta + (lapse is None)}


def _compute_log_odds(learner: LearnerSource, tests: "pd.DataFrame", design: Design | None) -> Floats:
    """Return the log odds of ``learner`` for the target of each row of ``tests``."""
    if callable(learner) and "scenes" not in tests:
        problem = "The choices have no column 'scenes' to train on."
        raise InputError(problem, "Add it, or give trained learners.", parameter="choices", value="scenes")
    train_learner = cache(learner) if callable(learner) else lambda _: learner
    design_displays = {test.displays for test in design.tests} if design else set()
    log_odds = []
    for test in tests.to_dict("records"):
        pair = str(test["target"]), str(test["foil"])
        displays = pair if design is None or pair in design_displays else design.test(*pair).displays
        log_odds.append(validate_float("log_odds", train_learner(test.get("scenes")).log_odds(*displays)))
    return np.array(log_odds)


def _validate_choices(choices: "pd.DataFrame", design: Design | None, by: str | None) -> None:
    """Raise an ``InputError`` if ``choices`` lacks a column, a value or a design that it needs."""
    for name in ("target", "foil", "correct", *([by] if by else [])):
        if name not in getattr(choices, "columns", ()):
            hint = Hint("Give a table of choices", code="chunks.read_choices(path)")
            raise InputError(f"The choices have no column {name!r}.", hint, parameter="choices", value=name)
        column = choices[name]
        bad_cells = column[~column.isin([0, 1]) if name == "correct" else column.isna() | (column == "")]
        if len(bad_cells):
            problem = f"Row {bad_cells.index[0]} of the choices has {bad_cells.tolist()[0]!r} for {name!r}."
            raise InputError(problem, "Give two displays, and 1 or 0 for correct.", parameter=name)
    if choices.empty:
        raise InputError("The choices have no rows.", "Give at least one choice.", parameter="choices")
    if design is None and "drawings" in choices:
        problem = "These choices come from the shapes task, whose files need not say how a test was laid out."
        hint = Hint("Give its design, which by default is", code="design=chunks.experiment(1)")
        raise InputError(problem, hint, parameter="design")
