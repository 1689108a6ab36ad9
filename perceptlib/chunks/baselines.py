"""The simpler learners that the papers argue against, and the tests that each one passes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from perceptlib._lazy import pd
from perceptlib._validation import validate_int
from perceptlib.chunks.associative import AssociativeLearner
from perceptlib.chunks.choices import Floats, Learner, sigmoid
from perceptlib.chunks.designs.choice_tests import ChoiceTest
from perceptlib.chunks.designs.design import Seed
from perceptlib.chunks.designs.experiments import experiment
from perceptlib.chunks.designs.scenes import as_scene, as_scenes
from perceptlib.chunks.human_data import build_experiment_sampler
from perceptlib.chunks.models.selection import SINGLE_PARENT_PRIOR, Prior
from perceptlib.chunks.network import Network
from perceptlib.chunks.sampler import learn
from perceptlib.errors import InputError

#: Log odds that count as a preference: 52.5% at beta = 1, and more than one extra scene can cause.
PREFERENCE_MARGIN = 0.1

MAX_FIXED_LATENTS = 10
MAX_JOINT_TABLE_SIZE = 1 << 20  # distinct scenes × states of the latents
_FIXED_WEIGHT_SD = Prior.weight_mean
_BLOCK_SIZE = 10_000  # scenes converted to floats at once


class _CountingLearner(Learner):
    """A learner that keeps only the co-occurrence count of each pair of shapes."""

    def __init__(self, scenes: object) -> None:
        table = as_scenes(scenes)
        rows, counts = table.distinct()
        # Half a count keeps the logarithm finite for a pair that never occurred.
        self.shapes, self._pair_counts = table.shapes, np.full((len(table.shapes),) * 2, 0.5)
        for start in range(0, len(rows), _BLOCK_SIZE):
            block = rows[start : start + _BLOCK_SIZE].astype(float)
            self._pair_counts += (block.T * counts[start : start + _BLOCK_SIZE]) @ block

    @abstractmethod
    def _compute_statistics(self, pair_counts: Floats) -> Floats:
        """Return the statistic of each shape or pair, from the counts among the shapes of one scene."""

    def log_odds(self, first: object, second: object) -> float:
        """Compute the log ratio of the two scenes' mean statistics.

        Parameters
        ----------
        first, second : str or array_like
            Shapes such as ``"ABC"``, or displays, whose positions are ignored.

        Returns
        -------
        float
            The log ratio, or 0 if either scene has no shape or pair to count.
        """
        indices = (np.flatnonzero(as_scene(scene, self.shapes)) for scene in (first, second))
        count_blocks = (self._pair_counts[np.ix_(j, j)] for j in indices)
        first_stats, second_stats = map(self._compute_statistics, count_blocks)
        if not (len(first_stats) and len(second_stats)):
            return 0.0
        return float(np.log(first_stats.mean() / second_stats.mean()))


class ShapeFrequency(_CountingLearner):
    """A learner whose statistic is the count ``n_i`` of each shape, plus one half.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes. Positions are ignored.
    """

    def _compute_statistics(self, pair_counts: Floats) -> Floats:
        """Return the count of each shape."""
        return pair_counts.diagonal()


class PairFrequency(_CountingLearner):
    """A learner whose statistic is the count ``n_ij`` of each pair of shapes, plus one half.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes. Positions are ignored.
    """

    def _compute_statistics(self, pair_counts: Floats) -> Floats:
        """Return the count of each pair."""
        return pair_counts[np.triu_indices_from(pair_counts, 1)]


class CrossCorrelation(_CountingLearner):
    """A learner whose statistic is ``n_ij / √(n_i n_j)`` for each pair, with one half added to each count.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes. Positions are ignored.
    """

    def _compute_statistics(self, pair_counts: Floats) -> Floats:
        """Return the count of each pair, divided by the geometric mean of its shapes' counts."""
        scales = np.sqrt(pair_counts.diagonal())
        return (pair_counts / np.outer(scales, scales))[np.triu_indices_from(pair_counts, 1)]


class FixedNetwork(Learner):
    """The 2005 network without structure learning: every latent is linked to every shape.

    The weights and biases maximise the posterior, by L-BFGS-B from random starts. Very different networks
    fit equally well, so predictions average over all starts, weighted by posterior density. The paper's
    prior would hold every weight near 12; here it is normal with mean 0 and SD 12, so that a link can vanish.

    Parameters
    ----------
    scenes : Scenes, Grids or array_like
        The training scenes. Positions are ignored.
    latents : int
        The number of latents, from 1 to 10. Distinct scenes × 2^``latents`` may be at most 2^20.
    starts : int, default 20
        The number of random starts, up to 1,000.
    rng : int or numpy.random.Generator, optional
        The seed of the starts.

    Attributes
    ----------
    networks : list of Network
        The optimum from each start, best first.

    Raises
    ------
    InputError
        If ``latents`` or ``starts`` is out of range.
    """

    def __init__(self, scenes: object, latents: int, *, starts: int = 20, rng: Seed = None) -> None:
        from scipy.optimize import minimize

        table, latent_count = as_scenes(scenes), validate_int("latents", latents, 1, MAX_FIXED_LATENTS)
        rows, counts = table.distinct()
        if len(rows) << latent_count > MAX_JOINT_TABLE_SIZE:
            raise InputError.from_value("latents", latents, f"Give fewer for {len(rows):,} distinct scenes.")
        states = (np.arange(1 << latent_count)[:, None] >> np.arange(latent_count)) & 1
        loss_args = states.astype(float), rows.astype(float), counts
        start_shape = validate_int("starts", starts, 1, 1000), latent_count * (1 + len(table.shapes))
        start_points = np.random.default_rng(rng).normal(0, 2, start_shape)
        results = [
            minimize(_compute_loss, x0, loss_args, "L-BFGS-B", jac=True, tol=1e-6) for x0 in start_points
        ]
        results.sort(key=lambda result: result.fun)
        optima = [result.x.reshape(latent_count, -1) for result in results]
        self.networks = [Network(table.shapes, optimum[:, 1:], optimum[:, 0]) for optimum in optima]
        self._log_posteriors = -np.array([result.fun for result in results])

    def log_odds(self, first: object, second: object) -> float:
        """Compute the log odds that ``first`` is more familiar than ``second``.

        Parameters
        ----------
        first, second : str or array_like
            Shapes such as ``"ABC"``, or displays, whose positions are ignored.

        Returns
        -------
        float
            The log ratio of their probabilities, each averaged over ``networks``.
        """
        return self._compute_log_familiarity(first) - self._compute_log_familiarity(second)

    def _compute_log_familiarity(self, scene: object) -> float:
        """Return the log probability of ``scene`` averaged over ``networks``, up to a constant."""
        row = as_scene(scene, self.networks[0].shapes)[None]
        log_likelihoods = [network.log_likelihood(row) for network in self.networks]
        return float(np.logaddexp.reduce(self._log_posteriors + log_likelihoods))


def _compute_loss(parameters: Floats, x: Floats, y: Floats, counts: NDArray) -> tuple[float, Floats]:
    """Return the negative log posterior and its gradient, for a row of (bias, weights) for each latent.

    The gradient needs P(x | y) for every state ``x`` and scene ``y``, which the kernel never forms.
    """
    table = parameters.reshape(x.shape[1], -1)
    biases, activations = table[:, 0], Prior.shape_bias + x @ table[:, 1:]
    log_joint = y @ activations.T + x @ biases - np.logaddexp(0, activations).sum(axis=1)
    log_joint -= np.logaddexp(0, biases).sum()
    maxima = log_joint.max(axis=1, keepdims=True)
    joint = np.exp(log_joint - maxima)
    marginals = joint.sum(axis=1)
    responsibilities = joint * (counts / marginals)[:, None]
    state_counts = responsibilities.sum(axis=0)
    weight_gradient = x.T @ (responsibilities.T @ y - state_counts[:, None] * sigmoid(activations))
    gradient = np.column_stack([state_counts @ (x - sigmoid(biases)), weight_gradient]).ravel()
    penalty = parameters @ parameters / (2 * _FIXED_WEIGHT_SD**2)
    return penalty - counts @ (np.log(marginals) + maxima[:, 0]), parameters / _FIXED_WEIGHT_SD**2 - gradient


@dataclass(frozen=True, eq=False, repr=False)
class BaselineTable:
    """Each learner's log odds in each test of the five experiments.

    Attributes
    ----------
    experiments : tuple of int
        The experiment of each test.
    tests : tuple of ChoiceTest
        The tests.
    log_odds : mapping of str to ndarray
        For each learner, its log odds for the target of each test.
    """

    experiments: tuple[int, ...]
    tests: tuple[ChoiceTest, ...]
    log_odds: Mapping[str, Floats]

    def compute_pass_mask(self, learner: str) -> NDArray[np.bool_]:
        """Return whether the named learner behaves as human subjects do in each test.

        Subjects prefer every target except the embedded pairs and the false triplet. Those tests pass if
        the log odds are nearer to 0 than to the lowest log odds of a whole combo in the same experiment.
        """
        odds, experiments = self.log_odds[learner], np.array(self.experiments)
        test_kinds = [test.kind for test in self.tests]
        chance_mask = np.isin(test_kinds, ("embedded pair", "false triplet"))
        combo_mask = ~chance_mask & ~np.isin(test_kinds, "true against false triplet")
        combo_odds = np.array([odds[(experiments == number) & combo_mask].min() for number in experiments])
        return np.where(chance_mask, abs(odds) < combo_odds / 2 - PREFERENCE_MARGIN, odds > PREFERENCE_MARGIN)

    def columns(self) -> dict[str, object]:
        """Return the columns of a table that has a row for each learner and test."""
        return {
            "learner": [name for name in self.log_odds for _ in self.tests],
            "experiment": self.experiments * len(self.log_odds),
            "test": [test.kind for test in self.tests] * len(self.log_odds),
            "log_odds": np.concatenate(list(self.log_odds.values())),
            "passes": np.concatenate([self.compute_pass_mask(name) for name in self.log_odds]),
        }

    def to_frame(self) -> "pd.DataFrame":
        """Return ``columns()`` as a DataFrame."""
        return pd.DataFrame(self.columns())

    def __repr__(self) -> str:
        frame = self.to_frame()
        frame["cell"] = np.where(frame.passes, "✓ ", "✗ ") + frame.log_odds.map("{:z.1f}".format)
        return frame.pivot_table("cell", "learner", ["experiment", "test"], "first", sort=False).to_string()


def rival_table(prior: Prior = SINGLE_PARENT_PRIOR, *, rng: Seed = None) -> BaselineTable:
    """Train the baseline learners and the chunk learners on the five experiments, and test them.

    A learner passes a test if its log odds exceed 0.1. For an embedded pair or the false triplet, they
    must instead be at least 0.1 below half those of the experiment's lowest whole combo, in absolute value.

    Parameters
    ----------
    prior : Prior, default Prior(max_parents=1)
        The prior of the 2005 chunk learner.
    rng : int or numpy.random.Generator, optional
        The seed of the scenes and the learners.

    Returns
    -------
    BaselineTable
        The result. It prints as a table, and ``to_frame()`` gives a row for each learner and test, with
        the columns ``learner``, ``experiment``, ``test``, ``log_odds`` and ``passes``.
    """
    *_, table = iterate_baseline_tables(prior, rng=rng)
    return table


def iterate_baseline_tables(prior: Prior = SINGLE_PARENT_PRIOR, rng: Seed = None) -> Iterator[BaselineTable]:
    """Yield the :func:`rival_table` after each learner is added, fastest learners first."""
    rng = np.random.default_rng(rng)
    designs = {number: experiment(number) for number in range(1, 6)}
    grids = {number: design.grids(rng=rng) for number, design in designs.items()}
    numbered_tests = [(number, test) for number, design in designs.items() for test in design.tests]
    numbers, tests = zip(*numbered_tests, strict=True)
    get_posterior = cache(lambda n: build_experiment_sampler(n, grids[n], prior, rng).run(progress=False))
    learn_with_low_budget = partial(learn, rng=rng, effective_size=100, budget=3, progress=False)
    trainers: dict[str, Callable[[int], Callable[[str, str], float]]] = {
        "Shape frequency": lambda n: ShapeFrequency(grids[n]).log_odds,
        "Pair frequency": lambda n: PairFrequency(grids[n]).log_odds,
        "Cross-correlation": lambda n: CrossCorrelation(grids[n]).log_odds,
        "Associative learner": lambda n: AssociativeLearner(grids[n]).log_odds,
        "Chunk learner": lambda n: get_posterior(n).log_odds,
        "Chunk learner, present shapes only": lambda n: partial(get_posterior(n).log_odds, scoring="present"),
        "Chunk learner with places": lambda n: learn_with_low_budget(grids[n]).log_odds,
        "Fixed network": lambda n: FixedNetwork(grids[n], len(designs[n].combos), rng=rng).log_odds,
    }
    log_odds: dict[str, Floats] = {}
    for name, train_learner in trainers.items():
        scorers = {number: train_learner(number) for number in designs}
        log_odds[name] = np.array([scorers[n](*test.displays) for n, test in numbered_tests])
        yield BaselineTable(numbers, tests, dict(log_odds))
