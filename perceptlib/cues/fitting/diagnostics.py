"""Test goodness of fit by a parametric bootstrap.

1. Simulate subjects from the fitted model on the same trials.
2. For the real subject and each simulated one, sum features of the standardized responses (mean, spread,
   tails and correlation) over several partitions of the trials, and convert the sums to z-scores.
3. Project out the directions in which a change of the parameters moves those z-scores. A fit follows its
   own data more closely than new data; the projection allows for that without refitting each subject.
4. Reduce the z-scores of each feature and partition (a *symptom*) to one score. The p-value is the rank of
   the real subject's largest score among those of the simulated subjects.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting.data import FitData
from perceptlib.cues.fitting.objectives import LogLikelihood
from perceptlib.cues.fitting.optimizer import evaluate_derivatives
from perceptlib.cues.fitting.parameter_space import ParameterSpace, format_level
from perceptlib.cues.fitting.proportions import coarsen_values
from perceptlib.errors import Hint, Message

REPLICATE_COUNT = 199  # the subjects simulated from the fit
PERTURBED_REPLICATE_COUNT = 12  # the subjects simulated for each perturbation of the parameters
MAX_TRIALS = 5_000  # of more trials, a random sample is checked
MAX_RESIDUAL = 3.0  # residuals are clipped at this many mean absolute deviations, so no outlier dominates

CONDITION_COLUMNS = ["report", "s_v", "s_a", "where"]
COLUMN_HINT = Hint("Check which columns were read as which stimulus and response, and their units and signs.")
CALIBRATION_HINT = Hint("Fit the gains and offsets, and do not fix them", "paper", False)
MODEL_HINTS = Hint("Compare other models and strategies."), Hint("List them", code="cues.models_for(task)")
PRIOR_HINT = Hint("Try another prior", "prior", "peaked", code='.using(prior="peaked")')
NOISE_HINT = Hint("Try a noise that does so too", "noise", "saturating", code='.using(noise="saturating")')
ATTENTION_HINT = Hint("Allow for divided attention", "free", ["attention_v", "attention_a"])
LAPSE_HINT = Hint("Let lapse be fitted, and see that missed responses are blank.")
JOINT_HINT = Hint("Compare other strategies, or score the reports as independent", "joint", False)


class Symptom(NamedTuple):
    """One type of misfit: a ``feature`` of the responses, summed within each level of ``columns``.

    A symptom without a ``hint`` is nonspecific: it responds to any misfit.
    """

    feature: str
    columns: list[str]
    description: str
    hint: Hint | None = None


#: The first two also give the z-scores in the table of conditions.
SYMPTOMS = [
    Symptom("mean", CONDITION_COLUMNS, "the mean response is off in some conditions"),
    Symptom("spread", CONDITION_COLUMNS, "the spread of the responses is off in some conditions"),
    Symptom("mean", ["report", "disparity"], "the cues pull on each other differently"),
    Symptom("mean", ["report", "target"], "the mean response follows the stimulus differently", PRIOR_HINT),
    Symptom(
        "spread", ["report", "target"], "the spread of the responses changes with the stimulus", NOISE_HINT
    ),
    Symptom(
        "spread", ["report", "unimodal"], "a cue is not as precise alone as with the other", ATTENTION_HINT
    ),
    Symptom("tails", ["report"], "the number of stray responses is off", LAPSE_HINT),
    Symptom("correlation", ["disparity"], "the two reports of a trial go together differently", JOINT_HINT),
]


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(Displayable):  # numpydoc ignore=PR01
    """The result of a goodness-of-fit test, as returned by ``Fit.check``.

    Attributes
    ----------
    p : float
        The fraction of subjects, real and simulated, who deviate from the fit at least as much as the
        real one. The least possible value is 0.005.
    clear : bool
        Whether the misfit is far beyond that of every simulated subject, or the lapse rate exceeds 0.4.
    message : Message
        The conclusion. For a misfit it names the symptom, and its hints give the likely remedy.
    """

    p: float
    clear: bool
    message: Message
    _table: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether ``p`` exceeds 0.05 without a clear misfit. It is False for 5% of correct models."""
        return self.p > 0.05 and not self.clear

    def to_frame(self) -> pd.DataFrame:
        """Return the misfit of each condition and report, the largest first.

        Returns
        -------
        pandas.DataFrame
            The observed and predicted mean and standard deviation of the responses, and ``z``, the larger
            of the discrepancies in mean and in spread, in standard errors.
        """
        return self._table.copy()

    def _format_heading(self) -> list[str]:
        """State the conclusion."""
        return [self.message, "The conditions furthest from the fit:"]

    def _build_display_table(self) -> pd.DataFrame:
        """Return the six worst conditions."""
        return self._table.head(6)


def check_fit(
    space: ParameterSpace, data: FitData, x: Floats, joint: bool, is_calibration_fixed: bool
) -> CheckResult:
    """Test the fit at ``x``. ``is_calibration_fixed`` says that an identifiable gain or offset was fixed."""
    bootstrap = _Bootstrap(space, data, x, joint)
    # Row 0 of every array is the real subject. One trial's variance is added, or a rare response dominates.
    feature_sums = bootstrap.sum_features(bootstrap.responses)
    standard_deviations = np.sqrt(feature_sums[1:].var(axis=0) + 1)
    z = (feature_sums - feature_sums[1:].mean(axis=0)) / standard_deviations

    # One seed gives the same noise at every point, so the differences are due to the parameters alone.
    points = _perturb_point(space, data, x)
    simulations = (bootstrap.simulate_responses(point, PERTURBED_REPLICATE_COUNT, 1) for point in points)
    means = np.array([bootstrap.sum_features(responses).mean(axis=0) for responses in simulations])
    basis = np.linalg.qr(((means[1:] - means[0]) / standard_deviations).T)[0]
    residuals = np.split(z - z @ basis @ basis.T, bootstrap.split_indices, axis=1)

    # The cube root of a chi-square variable is nearly normal (Wilson-Hilferty).
    scores = np.cbrt([(residual**2).sum(axis=1) for residual in residuals])
    scores = (scores - scores[:, 1:].mean(axis=1)[:, None]) / (scores[:, 1:].std(axis=1)[:, None] + 1e-3)
    max_scores = scores.max(axis=0)
    p = float(np.mean(max_scores >= max_scores[0]))
    is_clear = bool(max_scores[0] > max_scores[1:].max() + 0.5)

    symptom = SYMPTOMS[(scores[:, 0] * [1 if symptom.hint else 0.7 for symptom in SYMPTOMS]).argmax()]
    description, hint, lapse = symptom.description, symptom.hint, space.to_parameters(x).get("lapse", 0)
    gain_positions = {x[index] for index, axis in enumerate(space.axes) if "gain" in axis.key.name}
    if lapse > 0.4:
        is_clear, description, hint = True, f"it takes {lapse:.0%} of the responses for guesses", COLUMN_HINT
    elif bootstrap.table["metric"].any() and gain_positions & {0, 1}:
        hint = COLUMN_HINT
    elif is_calibration_fixed and symptom.feature == "mean":
        hint = CALIBRATION_HINT
    message = Message(f"The trials are like those simulated from the fit (p = {p:.2f}).")
    if is_clear or p <= 0.05:
        problem = f"The model {'does' if is_clear else 'may'} not describe these trials: {description}."
        message = Message(problem, hint) if hint else Message(problem, *MODEL_HINTS)
    condition_z = np.abs(np.split(z[0], bootstrap.split_indices)[:2]).max(axis=0)
    return CheckResult(p, is_clear, message, bootstrap.summarize_conditions(condition_z, data.span))


class _Bootstrap:
    """The real subject's responses, and those of subjects simulated from the fit at ``x``.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each response, with the columns by which the symptoms partition them.
    responses : ndarray, shape (1 + REPLICATE_COUNT, response_count)
        The responses in the order of ``table``, the real subject's first.
    split_indices : ndarray of int
        The columns of ``sum_features`` at which each symptom after the first begins.
    """

    def __init__(self, space: ParameterSpace, data: FitData, x: Floats, joint: bool) -> None:
        from scipy.sparse import csr_array

        self._space, self._joint, self._blocks, tables = space, joint, [], []
        sample_mask = np.random.default_rng(0).permutation(len(data.table)) < MAX_TRIALS
        for group in space.groups:
            rows = group.rows[sample_mask[group.rows]]
            level_label = ", ".join(f"{name} {format_level(level)}" for name, level in group.levels.items())
            for component in data.get_likelihood(rows).terms if len(rows) else ():
                task, used_mask = component.task, component.conditions >= 0
                trials = data.table.iloc[rows[used_mask]]
                answered_mask = component.cell_indices[used_mask] >= 0
                self._blocks.append((group, task, component.conditions[used_mask], answered_mask))
                trial_indices, report_indices = np.nonzero(answered_mask)
                stimuli = trials[list(task.stimulus_columns)].to_numpy()[trial_indices]
                columns = {
                    "report": np.array(task.response_labels)[report_indices],
                    "s_v": stimuli[:, 0],
                    "s_a": stimuli[:, 1],
                    "where": level_label,
                    "cue": np.array(task.reported or [1])[report_indices],
                    "metric": task.metric,
                    "starts_pair": np.append(np.diff(trial_indices) == 0, False),
                    "response": trials[list(task.response_columns)].to_numpy()[answered_mask],
                }
                tables.append(pd.DataFrame(columns))
        table = pd.concat(tables, ignore_index=True)
        disparity = coarsen_values(table["s_a"] - table["s_v"], 11)
        table[["s_v", "s_a"]] = table[["s_v", "s_a"]].apply(coarsen_values, max_count=7)
        target = table["s_a"].where(table["cue"] == 1, table["s_v"])
        self.table = table.assign(target=target, disparity=disparity, unimodal=disparity.isna())

        self.responses = np.vstack([table["response"], self.simulate_responses(x, REPLICATE_COUNT, 0)])
        self._means = self.responses.mean(axis=0)
        mean_deviations = np.abs(self.responses - self._means).mean(axis=0)
        self._scales = np.maximum(mean_deviations, 1e-9 * np.ptp(self.responses) + 1e-300)
        partitions = [self.table.groupby(symptom.columns, dropna=False).ngroup() for symptom in SYMPTOMS]
        self._indicators = [csr_array((np.ones(len(table)), (table.index, codes))) for codes in partitions]
        self.split_indices = np.cumsum([indicator.shape[1] for indicator in self._indicators])[:-1]

    def simulate_responses(self, x: Floats, subject_count: int, seed: int) -> Floats:
        """Simulate subjects at ``x``; shape (subject_count, response_count)."""
        values, blocks = self._space.to_values(x), []
        for index, (group, task, conditions, answered_mask) in enumerate(self._blocks):
            observer, rng = self._space.build_observer(group, values), np.random.default_rng([seed, index])
            responses = task.simulate_responses(observer, np.tile(conditions, subject_count), rng)
            blocks.append(responses.reshape(subject_count, *answered_mask.shape)[:, answered_mask])
        return np.hstack(blocks)

    def sum_features(self, responses: Floats) -> Floats:
        """Sum the feature of each symptom within its partition; shape (subject_count, sum_count)."""
        metric_mask, pair_mask = self.table[["metric", "starts_pair"]].to_numpy().T
        residuals = np.clip((responses - self._means) / self._scales, -MAX_RESIDUAL, MAX_RESIDUAL)
        spreads = np.where(metric_mask, np.abs(residuals), 0)
        products = np.where(pair_mask & metric_mask & self._joint, residuals * np.roll(residuals, -1, 1), 0)
        tail_indicators = (spreads == MAX_RESIDUAL).astype(float)
        features = {"mean": residuals, "spread": spreads, "tails": tail_indicators, "correlation": products}
        symptom_indicators = zip(SYMPTOMS, self._indicators, strict=True)
        return np.hstack([features[symptom.feature] @ indicator for symptom, indicator in symptom_indicators])

    def summarize_conditions(self, z: Floats, span: float) -> pd.DataFrame:
        """Return the table of ``CheckResult.to_frame``, given the ``z`` of each condition."""
        replicates = self.responses[1:]
        moments = self.table.assign(predicted=replicates.mean(axis=0), square=(replicates**2).mean(axis=0))
        summary = moments.groupby(CONDITION_COLUMNS, dropna=False, as_index=False).agg(
            trials=("response", "size"),
            observed=("response", "mean"),
            predicted=("predicted", "mean"),
            observed_sd=("response", "std"),
            square=("square", "mean"),
        )
        summary["predicted_sd"] = np.sqrt((summary.pop("square") - summary["predicted"] ** 2).clip(0))
        summary[["s_v", "s_a"]] = summary[["s_v", "s_a"]].round(3 - int(np.log10(span)))
        summary = summary if summary["where"].any() else summary.drop(columns="where")
        return summary.assign(z=z).sort_values("z", ascending=False, ignore_index=True)


def _perturb_point(space: ParameterSpace, data: FitData, x: Floats) -> Iterator[Floats]:
    """Yield ``x``, then a point three standard errors away along each principal axis of its covariance."""
    yield x
    covariance = evaluate_derivatives(LogLikelihood(space, data), x).compute_covariance()
    variances, directions = np.linalg.eigh(covariance / min(MAX_TRIALS / len(data.table), 1))
    for step in (directions * np.minimum(3 * np.sqrt(variances), 0.25)).T:
        # Take the direction that the bounds shorten less.
        yield max(np.clip([x + step, x - step], 0, 1), key=lambda point: float(np.linalg.norm(point - x)))
