"""Fit several models to several subjects, in parallel and with checkpoints."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Generator, Hashable, Mapping
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, field, replace
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice
from perceptlib.cues.fitting.collection import Fits, load_fits
from perceptlib.cues.fitting.data import TaskLike, is_proportion_table
from perceptlib.cues.fitting.estimation import fit
from perceptlib.cues.fitting.models import Model, Models, apply_shared_options, to_model_list
from perceptlib.cues.fitting.parameter_space import format_level
from perceptlib.cues.fitting.result import Failure, Fit
from perceptlib.cues.tasks import validate_task
from perceptlib.errors import Hint, InputError, Message

T = TypeVar("T")
JobKey = tuple[str, Hashable]  # the name of the model, and the subject

MIN_PARALLEL_TRIALS = 15_000  # summed over the fits; with fewer, starting workers costs more than it saves
WORKER_KILLED_MESSAGE = Message("its worker process was killed, perhaps for lack of memory.")
INTERRUPTED_MESSAGE = Message("the batch was interrupted first.")


@dataclass(frozen=True, eq=False)
class FitJob:
    """One fit of a batch. ``intervals``, ``folds`` and ``options`` are as in ``fit_many``."""

    model: Model
    task: TaskLike
    trials: pd.DataFrame
    subject: Hashable
    intervals: bool = False
    folds: int | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def run(self) -> Fit | Failure:
        """Return the fit, or any error as a ``Failure``, because raising it would stop the other jobs."""
        try:
            job_fit = replace(fit(self.model, self.task, self.trials, **self.options), subject=self.subject)
            if self.intervals:
                job_fit.intervals()
            if self.folds is not None:
                job_fit.cross_validate(self.folds)
        except InputError as error:
            return Failure(self.model.name, self.subject, error.message)
        except Exception as error:
            error_text = str(error) if isinstance(error, ValueError) else repr(error)
            return Failure(self.model.name, self.subject, Message(error_text))
        return job_fit

    def compute_digest(self) -> str:
        """Return a hash of the job. Checkpoint files store it, so its inputs must not change."""
        import joblib
        from pandas.util import hash_pandas_object

        trials = self.trials
        data_key = (
            trials if is_proportion_table(trials) else hash_pandas_object(trials, index=False).to_numpy()
        )
        settings = self.subject, self.intervals, self.folds, self.options
        return joblib.hash((repr(self.model), repr(self.task), data_key, settings))


def fit_many(
    models: Models,
    task: TaskLike,
    trials: pd.DataFrame,
    *,
    by: str | list[str] | None = "subject",
    intervals: bool = False,
    folds: int | None = None,
    n_jobs: int | None = None,
    progress: bool | Callable[[int, int], object] = True,
    resume: str | PathLike[str] | None = None,
    **options: Any,
) -> Fits:
    """Fit each model to each subject.

    A fit that fails, or kills its worker process, gives a warning and an entry in ``Fits.failures``, and the
    others continue. Ctrl-C returns the finished fits, and lists the rest as failures.

    Parameters
    ----------
    models : Model, subclass of Observer, or a list or dict of them
        The models. The keys of a dict become their names.
    task : Task or Several
        The task that produced the trials.
    trials : pandas.DataFrame or proportions
        The trials of all subjects.
    by : str, list of str or None
        The columns that identify a subject. None pools all trials.
    intervals : bool
        Also compute the 95% intervals of each fit.
    folds : int, optional
        Also compute the cross-validated log-likelihood of each fit, with this many folds.
    n_jobs : int, optional
        The number of worker processes, as in joblib. By default an active ``joblib.parallel_config``, such
        as ``backend="dask"``, applies; otherwise every core is used once the fits total 15,000 trials.
    progress : bool or callable
        Whether to show a progress bar, or a function to call with (done, total) after each fit.
    resume : path-like, optional
        A JSON file to which fits are added as they finish. Fits already in it are not repeated.
    **options
        Options of ``fit``. An entry that names a parameter applies to the models that have it.

    Returns
    -------
    Fits
        The fits and the failures.

    Raises
    ------
    InputError
        If an argument is invalid, every fit fails, or ``resume`` holds a fit of the same model and subject
        that was made with other trials or options.

    Examples
    --------
    >>> from perceptlib import cues
    >>> task = cues.Buttons([-10, -5, 0, 5, 10])
    >>> observers = cues.population(cues.Fusion(sigma_v=2, sigma_a=8, sigma_p=12), 2, rng=0)
    >>> trials = cues.simulate_people(observers, task, rng=0)
    >>> cues.fit_many([cues.Fusion, cues.Segregation], task, trials, paper=True).subjects
    [1, 2]
    """
    from tqdm import tqdm

    validate_task(task)
    signature(fit).bind(None, task, trials, **options)  # an unknown option raises here, not in every job
    shared_options = {name: options.pop(name, None) for name in ("fixed", "free", "bounds", "vary")}
    models = to_model_list(apply_shared_options(to_model_list(models), **shared_options))
    if by is None or options.get("pool"):
        by, options["pool"] = None if by == "subject" else by, True
    jobs = {
        (model.name, subject): FitJob(model, task, subject_trials, subject, intervals, folds, options)
        for subject, subject_trials in _split_subjects(trials, by)
        for model in models
    }
    checkpoint = None if resume is None else _Checkpoint(Path(resume), jobs)
    results: dict[JobKey, Fit | Failure] = dict(checkpoint.get_finished_fits()) if checkpoint else {}
    pending_jobs = {key: job.run for key, job in jobs.items() if key not in results}
    trial_count = 0 if is_proportion_table(trials) else sum(len(jobs[key].trials) for key in pending_jobs)
    default_n_jobs = -1 if len(pending_jobs) > 1 and trial_count > MIN_PARALLEL_TRIALS else 1
    progress_bar = tqdm(
        total=len(pending_jobs), unit="fit", delay=1, leave=False, disable=progress is not True
    )
    try:
        with progress_bar, closing(run_jobs(pending_jobs, n_jobs, default_n_jobs)) as job_results:
            for key, result in job_results:
                results[key] = result or Failure(*key, WORKER_KILLED_MESSAGE)
                if checkpoint and isinstance(result, Fit):
                    checkpoint.add_fit(result)
                progress_bar.update()
                if callable(progress):
                    progress(len(results), len(jobs))
    except KeyboardInterrupt:
        if not any(isinstance(result, Fit) for result in results.values()):
            raise
    finally:
        if checkpoint:
            checkpoint.save_file()

    fits = Fits.from_results([results.get(key) or Failure(*key, INTERRUPTED_MESSAGE) for key in jobs])
    if fits.failures:
        message = fits.failures[0].to_message()
        if not fits:
            raise InputError(message.problem, *message.hints)
        warnings.warn(f"{len(fits.failures)} of {len(jobs)} fits failed. {message}", stacklevel=2)
    return fits


def run_jobs(
    jobs: Mapping[JobKey, Callable[[], T]], n_jobs: int | None, default_n_jobs: int
) -> Generator[tuple[JobKey, T | None], None, None]:
    """Yield (key, result) for each of ``jobs``, in any order. A job that kills its worker yields None.

    ``default_n_jobs`` applies if neither ``n_jobs`` nor a ``joblib.parallel_config`` is given.
    """
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import LokyBackend, get_active_backend

    backend, configured_n_jobs = get_active_backend()
    if n_jobs is None and configured_n_jobs is None and isinstance(backend, LokyBackend):
        n_jobs = default_n_jobs
    can_stream = backend.supports_return_generator
    executor = Parallel(n_jobs, return_as="generator_unordered" if can_stream else "list")
    batch_size = None if can_stream else 8 * effective_n_jobs(n_jobs)
    pending_jobs, is_isolating = dict(jobs), False
    while pending_jobs:
        # After a worker dies, the oldest job runs alone to determine whether it was the cause.
        keys = list(pending_jobs)[: 1 if is_isolating else batch_size]
        try:
            for key, result in executor([delayed(_run_with_key)(key, pending_jobs[key]) for key in keys]):
                del pending_jobs[key]
                yield key, result
            is_isolating = False
        except BrokenProcessPool:
            if is_isolating:
                del pending_jobs[keys[0]]
                yield keys[0], None
            is_isolating = not is_isolating


def _run_with_key(key: JobKey, job: Callable[[], T]) -> tuple[JobKey, T]:
    """Return the result of ``job`` with its key, because results arrive out of order."""
    return key, job()


class _Checkpoint:
    """The file from which a batch resumes. Each fit in it carries the digest of the job that made it."""

    def __init__(self, path: Path, jobs: Mapping[JobKey, FitJob]) -> None:
        self._path, self._digests = path, {key: job.compute_digest() for key, job in jobs.items()}
        observers = [job.model.observer for job in jobs.values()]
        self._fits = list(load_fits(path, observers)) if path.exists() else []
        # JSON may have converted the label of a subject to text.
        digests = {(name, str(subject)): digest for (name, subject), digest in self._digests.items()}
        for saved_fit in self._fits:
            name, subject, digest = saved_fit.name, saved_fit.subject, saved_fit._job_digest
            if digests.get((name, str(subject)), digest) != digest:
                problem = f"{path} has a fit of {name} to {subject} with other trials or options."
                hint = Hint("Repeat the call that made it, or give a new file", "resume")
                raise InputError(problem, hint, parameter="resume", value=path)
        self.save_file()  # an unwritable path fails before the work starts

    def get_finished_fits(self) -> dict[JobKey, Fit]:
        """Return the saved fits that belong to the jobs of this batch."""
        saved_fits = {fit._job_digest: fit for fit in self._fits}
        finished_fits = {
            key: saved_fits[digest] for key, digest in self._digests.items() if digest in saved_fits
        }
        return {key: replace(fit, subject=key[1]) for key, fit in finished_fits.items()}

    def add_fit(self, result: Fit) -> None:
        """Record ``result``, and save the file if a save is due."""
        self._fits.append(replace(result, _job_digest=self._digests[result.name, result.subject]))
        if time.monotonic() >= self._next_save_time:
            self.save_file()

    def save_file(self) -> None:
        """Write the file, and schedule the next save so that saving takes at most a tenth of the time."""
        start_time = time.monotonic()
        Fits(self._fits).to_json(self._path)
        self._next_save_time = start_time + 10 * (time.monotonic() - start_time)


def _split_subjects(trials: pd.DataFrame, by: str | list[str] | None) -> list[tuple[Hashable, pd.DataFrame]]:
    """Return each subject with their trials, in order of first appearance."""
    if is_proportion_table(trials):
        return [(None, trials)]
    if not isinstance(trials, pd.DataFrame | Mapping) or not len(trials):
        hint = Hint("Give a table of trials", code="cues.read_trials(…)")
        raise InputError(f"trials is a {type(trials).__name__} with no rows.", hint, parameter="trials")
    trials = pd.DataFrame(trials)
    if by is None or (by == "subject" and by not in trials):
        return [("pooled" if "subject" in trials else None, trials)]
    columns = [validate_choice("by", name, trials.columns) for name in ([by] if isinstance(by, str) else by)]
    blank_mask = trials[columns].isna().any(axis=1)
    if blank_mask.any():
        problem = f"{' or '.join(columns)} is blank in row {blank_mask.idxmax()}."
        raise InputError(problem, "Give every trial a subject.", parameter="by", value=by)
    groups = trials.groupby(columns, sort=False, observed=True)
    if len(columns) > 1:
        return [(", ".join(map(format_level, key)), rows) for key, rows in groups]
    # tolist converts the subject to a Python scalar.
    return [(rows[columns[0]].iloc[:1].tolist()[0], rows) for _, rows in groups]
