"""Comparison of learners with human scores: Figure 3 of the 2005 paper, and the 18 scores of 2008."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from perceptlib._lazy import pd
from perceptlib.chunks.associative import AssociativeLearner
from perceptlib.chunks.choices import Floats, Learner, compute_percent_correct, fit_beta
from perceptlib.chunks.designs.choice_tests import ChoiceTest
from perceptlib.chunks.designs.design import Seed
from perceptlib.chunks.designs.experiments import experiment
from perceptlib.chunks.designs.scenes import Grids
from perceptlib.chunks.models.selection import SINGLE_PARENT_PRIOR, ChunkPrior, PlacesPrior
from perceptlib.chunks.posterior import Posterior
from perceptlib.chunks.sampler import Sampler
from perceptlib.errors import Hint, InputError
from perceptlib.published import HumanScore, load_chunk_scores

#: A group of subjects: the number of their experiment, and "full" or "half" for their length of training.
SubjectGroup = tuple[int, str]

_EMBEDDED_TRIPLET = ChoiceTest("embedded triplet", ".C/AB", ".I/AE")  # added to Experiment 4 in 2008


def get_default_beta(prior: ChunkPrior) -> float:
    """Return the beta that fits the human scores, for the default prior of the same type as ``prior``.

    The values are stored so that a page can open without sampling. A test checks them against the fits.
    """
    return 0.05 if isinstance(prior, PlacesPrior) else 0.07


def get_human_score(number: int, test: ChoiceTest, training: str = "full") -> HumanScore | None:
    """Return the published score in ``test`` of experiment ``number``, or None if there is none."""
    scores = {(score.experiment, score.test, score.training): score for score in load_chunk_scores()}
    return scores.get((number, test.kind, training))


@dataclass(frozen=True, eq=False, repr=False)
class HumanComparison:
    """A learner's log odds and the human scores, with one entry for each test.

    Attributes
    ----------
    experiments : tuple of int
        The experiment of each test.
    tests : tuple of ChoiceTest
        The tests.
    log_odds : ndarray
        The learner's log odds for each target.
    human_percent, sem : ndarray
        The digitised mean percent correct and its standard error, or NaN where none was published.
    trainings : tuple of str
        ``"full"`` or ``"half"`` for each test. It is empty if all are ``"full"``.
    """

    experiments: tuple[int, ...]
    tests: tuple[ChoiceTest, ...]
    log_odds: Floats
    human_percent: Floats
    sem: Floats
    trainings: tuple[str, ...] = ()

    @property
    def beta(self) -> float:
        """The single beta that fits all human scores best, by least squares."""
        scored_mask = ~np.isnan(self.human_percent)
        return fit_beta(self.log_odds[scored_mask], self.human_percent[scored_mask])

    @property
    def correlation(self) -> float:
        """Pearson's r between the human scores and the learner's at the fitted beta."""
        scored_mask = ~np.isnan(self.human_percent)
        model_scores, human_scores = self.predict_percent()[scored_mask], self.human_percent[scored_mask]
        return float(np.corrcoef(model_scores, human_scores)[0, 1]) if np.ptp(model_scores) else np.nan

    @property
    def error(self) -> float:
        """The root mean square difference from the human scores at the fitted beta, in percentage points."""
        return float(np.sqrt(np.nanmean((self.predict_percent() - self.human_percent) ** 2)))

    def predict_percent(self, beta: float | None = None) -> Floats:
        """Return the learner's percent correct in each test, at ``beta`` or by default the fitted beta."""
        return compute_percent_correct(self.log_odds, self.beta if beta is None else beta)

    def columns(self) -> dict[str, object]:
        """Return the columns of a table that has a row for each test."""
        return {
            "experiment": self.experiments,
            **({"training": self.trainings} if self.trainings else {}),
            "test": [test.kind for test in self.tests],
            "scenes": [test.label for test in self.tests],
            "log_odds": self.log_odds,
            "model_beta_1": self.predict_percent(1),
            "model_beta_fitted": self.predict_percent(),
            "people": self.human_percent,
            "people_sem": self.sem,
        }

    def to_frame(self) -> "pd.DataFrame":
        """Return ``columns()`` as a DataFrame."""
        return pd.DataFrame(self.columns())

    def __repr__(self) -> str:
        summary = f"Fitted beta {self.beta:.3f}, r = {self.correlation:.2f}, error {self.error:.1f} points"
        return f"{self.to_frame().round(1).to_string(index=False)}\n{summary}"


def compare_with_people(posteriors: Mapping[int, Posterior], scoring: str = "whole") -> HumanComparison:
    """Compare a chunk learner with the published human scores in the tests of some experiments.

    Parameters
    ----------
    posteriors : mapping of int to Posterior
        The posterior after each experiment, by its number, as :func:`learn_experiments` returns.
    scoring : {"whole", "present"}, default "whole"
        As for :meth:`Posterior.log_probability`.

    Returns
    -------
    HumanComparison
        The comparison. It has the ``log_odds`` of each test, the fitted ``beta``, the ``correlation``, the
        root mean square ``error`` in percentage points, and ``to_frame()``.

    Raises
    ------
    InputError
        If ``posteriors`` is empty.
    """
    if not posteriors:
        hint = Hint("Give at least one experiment's posterior", code="chunks.learn_experiments()")
        raise InputError("posteriors is empty.", hint, parameter="posteriors")
    test_keys = [(number, test) for number in posteriors for test in experiment(number).tests]
    log_odds = [posteriors[number].log_odds(*test.displays, scoring=scoring) for number, test in test_keys]
    numbers, tests = zip(*test_keys, strict=True)
    scores = map(get_human_score, numbers, tests)
    means_and_sems = [(score.percent_correct, score.sem) if score else (np.nan, np.nan) for score in scores]
    return HumanComparison(numbers, tests, np.array(log_odds), *np.array(means_and_sems).T)


def learn_experiments(prior: ChunkPrior = SINGLE_PARENT_PRIOR, *, rng: Seed = None) -> dict[int, Posterior]:
    """Learn from simulated training for each experiment of the learner's paper.

    Parameters
    ----------
    prior : Prior or PlacesPrior, default Prior(max_parents=1)
        The prior. A :class:`Prior` gets Experiments 1 to 4, and a :class:`PlacesPrior` 1 to 5.
    rng : int or numpy.random.Generator, optional
        The seed of the scenes and the samplers.

    Returns
    -------
    dict of int to Posterior
        The posterior after each experiment, by its number.
    """
    factories, last_number = build_group_samplers(prior, rng), 5 if isinstance(prior, PlacesPrior) else 4
    return {number: factories[number, "full"]().run() for number in range(1, last_number + 1)}


def build_group_samplers(prior: ChunkPrior, rng: Seed) -> dict[SubjectGroup, Callable[[], Sampler]]:
    """Return, for each group of the 2008 paper, a function that builds a sampler on its simulated scenes."""
    generator = np.random.default_rng(rng)
    grids = simulate_group_grids(generator)
    seeds = dict(zip(grids, generator.spawn(len(grids)), strict=True))
    return {key: partial(build_experiment_sampler, key[0], grids[key], prior, seeds[key]) for key in grids}


def build_experiment_sampler(number: int, grids: Grids, prior: ChunkPrior, rng: Seed) -> Sampler:
    """Build a sampler with the options that suit experiment ``number``.

    The 2005 learner mixes slowly among the mirror-image modes of Experiment 5, so it gets a lower target
    there. In the spatial model, runs do not follow one that finds a distant mode, so more budget is wasted.
    """
    if isinstance(prior, PlacesPrior):
        return Sampler(grids, prior, rng=rng, budget=5)
    return Sampler(grids, prior, rng=rng, effective_size=100 if number == 5 else 400)


def simulate_group_grids(rng: Seed) -> dict[SubjectGroup, Grids]:
    """Simulate the training scenes of each group of the 2008 paper."""
    seeds = np.random.default_rng(rng).spawn(5)
    grids = {number: experiment(number).grids(rng=seed) for number, seed in enumerate(seeds, 1)}
    groups = dict.fromkeys((score.experiment, score.training) for score in load_chunk_scores())
    return {
        (n, training): grids[n][: len(grids[n]) // 2 if training == "half" else None]
        for n, training in groups
    }


def compare_groups(learners: Mapping[SubjectGroup, Learner] | None, **options: str) -> HumanComparison:
    """Compare the 18 scores of the 2008 paper with a learner trained for each group.

    With ``learners=None``, use the authors' published log odds. ``options`` go to ``log_odds``.
    """
    test_map = {
        (n, test.kind): test for n in range(1, 6) for test in (_EMBEDDED_TRIPLET, *experiment(n).tests)
    }
    rows = []
    for score in load_chunk_scores():
        test, odds = test_map[score.experiment, score.test], score.authors_log_odds
        if learners is not None:
            odds = learners[score.experiment, score.training].log_odds(*test.displays, **options)
        rows.append((score.experiment, test, odds, score.percent_correct, score.sem, score.training))
    numbers, tests, log_odds, percent, sem, trainings = zip(*rows, strict=True)
    return HumanComparison(numbers, tests, np.array(log_odds), np.array(percent), np.array(sem), trainings)


def compare_learners(*, rng: Seed = None) -> dict[str, HumanComparison]:
    """Compare each learner, and the authors' published model, with the 18 scores of the 2008 paper.

    Parameters
    ----------
    rng : int or numpy.random.Generator, optional
        The seed. All learners see the same simulated scenes.

    Returns
    -------
    dict of str to HumanComparison
        A comparison, as from :func:`compare_with_people`, for each of ``"The authors' model"``,
        ``"Associative learner"``, ``"Chunk learner"`` and ``"Chunk learner with places"``.
    """
    seed = int(np.random.default_rng(rng).integers(2**63))
    learners = {group: AssociativeLearner(grids) for group, grids in simulate_group_grids(seed).items()}
    comparisons = {"The authors' model": compare_groups(None)}
    comparisons["Associative learner"] = compare_groups(learners)
    for name, prior in (("Chunk learner", SINGLE_PARENT_PRIOR), ("Chunk learner with places", PlacesPrior())):
        factories = build_group_samplers(prior, seed).items()
        comparisons[name] = compare_groups(
            {group: factory().run(progress=False) for group, factory in factories}
        )
    return comparisons
