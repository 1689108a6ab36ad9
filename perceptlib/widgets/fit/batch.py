"""The fits that the page's controls request: running them, caching them and reporting their progress."""

import time
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from perceptlib import cues
from perceptlib.cues.fitting.batch import FitJob
from perceptlib.cues.fitting.models import apply_shared_options
from perceptlib.cues.fitting.result import Failure
from perceptlib.errors import InputError
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.fit.labels import OPTION_HINTS
from perceptlib.widgets.fit.reading import Dataset
from perceptlib.widgets.fit.selection import ModelSelection
from perceptlib.widgets.markup import format_count, format_list

MAX_FIT_COUNT = 2_000  # a busy kernel is never culled, so the job must be bounded
REFRESH_SECONDS = 15  # between updates of a long job's results, each of which the browser stores


class CheckSummary(NamedTuple):
    """The fields of ``Fit.check`` that the page displays and the browser stores, in this order."""

    passed: bool
    clear: bool
    message: str


class CacheEntry(NamedTuple):
    """The outcome of one job. A ``Fit`` has a ``check``, and a ``Failure`` has none."""

    result: cues.Fit | Failure
    check: CheckSummary | None


#: The finished jobs on one dataset, by a key that identifies the subject, the model and the options.
FitCache = dict[str, CacheEntry]
#: The finished fraction of a stage and its description, or None when there are new results to display.
Progress = tuple[float, str] | None


class FitBatch:
    """One job for each subject of ``dataset`` and each model of ``selection``.

    A job whose result is in ``cache`` is not repeated, and new results are added to it.
    """

    def __init__(self, dataset: Dataset, selection: ModelSelection, cache: FitCache) -> None:
        self.dataset, self.selection, self._cache = dataset, selection, cache
        self._options = {name: value for name, value in selection.options.items() if name != "vary"}
        self._trials_by_subject = dataset.split_by_subject(pool="pool" in self._options)
        self._models = apply_shared_options(selection.models, vary=selection.options.get("vary"))
        # The browser stores fits under these keys, so their format must not change.
        self._model_keys = [f"{model!r} {self._options}" for model in self._models]
        self._jobs = {
            f"{subject!r} {model_key}": (model, subject)
            for subject in self._trials_by_subject
            for model, model_key in zip(self._models, self._model_keys, strict=True)
        }

    def get_entries(self) -> FitCache:
        """Return the cache entries of this batch's finished jobs."""
        return {key: self._cache[key] for key in self._jobs if key in self._cache}

    def collect_fits(self) -> cues.Fits:
        """Return the fits and failures so far."""
        return cues.Fits.from_results([entry.result for entry in self.get_entries().values()])

    def collect_checks(self) -> dict[cues.Fit, CheckSummary]:
        """Return the goodness-of-fit check of each fit so far."""
        entries = self.get_entries().values()
        return {fit: check for fit, check in entries if isinstance(fit, cues.Fit) and check}

    def validate_size(self) -> None:
        """Raise ``InputError`` if the batch is empty or has more than ``MAX_FIT_COUNT`` jobs."""
        if not self._models:
            raise InputError("No model is ticked.", "Tick at least one.")
        if len(self._jobs) > MAX_FIT_COUNT:
            size_text = f"{len(self._trials_by_subject):,} people by {len(self._models)} models"
            hint = "Check the Person column, or tick fewer models."
            raise InputError(f"{size_text} is over the limit of {MAX_FIT_COUNT:,} fits.", hint)

    def run_jobs(self) -> Iterator[Progress]:
        """Compute every missing estimate and then the slower intervals, yielding before each step."""
        next_refresh = time.monotonic() + REFRESH_SECONDS
        for stage in (self._compute_estimates(), self._compute_intervals()):
            for progress in stage:
                if time.monotonic() > next_refresh:
                    yield None
                    next_refresh = time.monotonic() + REFRESH_SECONDS
                yield progress
            yield None

    def _compute_estimates(self) -> Iterator[Progress]:
        """Fit and check each job that is not in the cache."""
        for index, (key, (model, subject)) in enumerate(self._jobs.items()):
            if key not in self._cache:
                position_text = f"{index // len(self._models) + 1} of {len(self._trials_by_subject)}"
                yield index / len(self._jobs), f"Fitting {model.name} to person {position_text}…"
                trials, options = self._trials_by_subject[subject], self._options | {"pool": True}
                result = FitJob(model, self.dataset.task, trials, subject, options=options).run()
                check = result.check() if isinstance(result, cues.Fit) else None
                summary = None if check is None else CheckSummary(check.passed, check.clear, check.message)
                self._cache[key] = CacheEntry(result, summary)

    def _compute_intervals(self) -> Iterator[Progress]:
        """Compute the missing profile-likelihood intervals, one model after another."""
        pending_fits = [fit for fit in self.collect_checks() if not fit.has_intervals]
        model_names = [model.name for model in self._models]
        for index, fit in enumerate(sorted(pending_fits, key=lambda fit: model_names.index(fit.name))):
            yield index / len(pending_fits), f"Finding the intervals of {fit.name}…"
            fit.intervals()

    def serialize_fits(self) -> Iterator[tuple[str, dict[str, object]]]:
        """Yield the storage name and record of each model's fits, so that no model overwrites another."""
        entries = self.get_entries()
        for model, model_key in zip(self._models, self._model_keys, strict=True):
            keys = [key for key, entry in entries.items() if entry.check and self._jobs[key][0] is model]
            if keys:
                fits_json = cues.Fits.from_results([entries[key].result for key in keys]).to_json()
                checks = [[key, entries[key].check] for key in keys]
                storage_name = f"fits {model_key}"
                yield storage_name, {"digest": self.dataset.digest, "checks": checks, "json": fits_json}

    def summarize_progress(self) -> tuple[str, bool]:
        """Return a description of the finished and missing work, and whether all of it succeeded."""
        fits, sentences = self.collect_fits(), list(self._describe_missing_fits())
        if pending_count := sum(not fit.has_intervals for fit in fits):
            sentences.append(f"{format_count(pending_count, 'fit has', 'fits have')} no intervals yet.")
        if sentences:
            total_text = format_count(len(self._jobs), "fit")
            summary = f"{len(fits):,} of {total_text} made. {' '.join(sentences)} Press Fit to go on."
        else:
            failed_text = f"; {len(fits.failures):,} failed" if fits.failures else ""
            summary = f"Done: {format_count(len(fits), 'fit')}{failed_text}."
        failure_texts = [format_error(failure.to_message(), OPTION_HINTS) for failure in fits.failures[:3]]
        return "\n".join([summary, *failure_texts]), not (sentences or failure_texts)

    def _describe_missing_fits(self) -> Iterator[str]:
        """Yield one sentence for each set of models that some subjects still lack."""
        models_by_subject: dict[Hashable, list[str]] = {}
        for key, (model, subject) in self._jobs.items():
            if key not in self._cache:
                models_by_subject.setdefault(subject, []).append(model.name)
        subjects_by_models: dict[str, list[Hashable]] = {}
        for subject, names in models_by_subject.items():
            models_text = "any model" if len(names) == len(self._models) > 1 else format_list(names)
            subjects_by_models.setdefault(models_text, []).append(subject)
        for models_text, subjects in subjects_by_models.items():
            is_all_subjects = len(subjects) == len(self._trials_by_subject)
            subjects_text = "everyone" if is_all_subjects else format_list(subjects)
            yield f"Not yet fitted with {models_text}: {subjects_text}."


def deserialize_fits(record: Mapping[str, Any]) -> FitCache:
    """Return the cache entries in a record of :meth:`FitBatch.serialize_fits`."""
    check_fit_pairs = zip(record["checks"], cues.Fits.from_json(record["json"]), strict=True)
    return {key: CacheEntry(fit, CheckSummary(*check)) for (key, check), fit in check_fit_pairs}
