"""Save and load fits as versioned JSON.

Each distinct task and table of trials is stored once, and the fits refer to them by index. A file holds no
code: observer classes are stored by name. Version 2 added composed observers, gains and offsets.
"""

import json
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_float
from perceptlib.cues.fitting.data import PROPORTION_COLUMN, TaskLike, list_numeric_columns
from perceptlib.cues.fitting.identifiability import CALIBRATION, FixedReason
from perceptlib.cues.fitting.models import MODELS, Model
from perceptlib.cues.fitting.parameter_space import ParameterStatus
from perceptlib.cues.fitting.result import Failure, Fit
from perceptlib.cues.model.grid_prior import GridPrior
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.observers import FixedCriterion
from perceptlib.cues.tasks import from_record
from perceptlib.errors import Hint, InputError, Message
from perceptlib.io.serialization import parse_saved_json

Record = dict[str, Any]  # a JSON object

FORMAT, VERSION = "perceptlib fits", 2
SAVED_FIELDS = ("subject", "objective", "joint", "parameters", "status", "converged", "n_left_out", "held")


def encode_fits(fits: Iterable[Fit], failures: Iterable[Failure]) -> str:
    """Return ``fits`` and ``failures`` as JSON text."""
    task_indices: dict[str, int] = {}  # the index of each distinct JSON text
    table_indices: dict[str, int] = {}
    records = []
    for fit in fits:
        columns = fit.trials.astype(object).where(fit.trials.notna(), None).to_dict("list")
        record = {
            "model": vars(fit.model) | {"observer": _encode_observer(fit.model.observer)},
            "task": task_indices.setdefault(_to_json(fit.task.to_record()), len(task_indices)),
            "trials": table_indices.setdefault(_to_json(columns), len(table_indices)),
            **{name: getattr(fit, name) for name in SAVED_FIELDS},
            "log_likelihood": None if fit.is_proportions else fit.log_likelihood,
            "intervals": fit._intervals,
            "cross_validated": fit._held_out_scores,
            "job": fit._job_digest,
        }
        records.append(record)
    document = {"format": FORMAT, "version": VERSION, "fits": records, "failures": list(map(vars, failures))}
    document |= {"tasks": [*map(json.loads, task_indices)], "trials": [*map(json.loads, table_indices)]}
    return _to_json(document) + "\n"


def decode_fits(text: str | bytes, observers: Iterable[type[Observer]]) -> list[Fit | Failure]:
    """Return the fits and the failures in ``text``. ``observers`` adds to the built-in classes."""
    document = parse_saved_json(text, FORMAT, (1, VERSION), "saved fits")
    built_ins: list[type[Observer]] = [model.observer for model in MODELS.values()]
    classes = {
        observer.__name__: observer for observer in (GridPrior, FixedCriterion, *built_ins, *observers)
    }
    try:
        tasks = list(map(from_record, document["tasks"]))
        records = map(_migrate_version_1, document["fits"]) if document["version"] == 1 else document["fits"]
        fits = [_decode_fit(record, classes, tasks, document["trials"]) for record in records]
        failures = map(itemgetter("model", "subject", "message"), document["failures"])
        return [*fits, *(Failure(model, subject, Message(text)) for model, subject, text in failures)]
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        problem = f"These saved fits are damaged ({error!r})."
        raise InputError(problem, "Save them again.", parameter="fits") from None


def _decode_fit(
    record: Record, classes: dict[str, type[Observer]], tasks: list[TaskLike], tables: list[Record]
) -> Fit:
    """Build a fit from its record, and validate its parameters against its model."""
    task, trials = tasks[record["task"]], pd.DataFrame(tables[record["trials"]])
    score = record["log_likelihood"]
    attributes = {name: record[name] for name in SAVED_FIELDS}
    attributes["status"] = {label: ParameterStatus(status) for label, status in record["status"].items()}
    attributes["held"] = {label: FixedReason(reason) for label, reason in record["held"].items()}
    fit = Fit(
        model=Model(**record["model"] | {"observer": _decode_observer(record["model"]["observer"], classes)}),
        task=task,
        trials=trials.astype({name: float for name in list_numeric_columns(task) if name in trials}),
        log_likelihood=np.nan if PROPORTION_COLUMN in trials else validate_float("log_likelihood", score),
        _intervals={float(level): intervals for level, intervals in record["intervals"].items()},
        _held_out_scores={int(folds): score for folds, score in record["cross_validated"].items()},
        _job_digest=record["job"],
        **attributes,
    )
    fit.observers  # noqa: B018  (building the observers validates the parameters)
    return fit


def _migrate_version_1(record: Record) -> Record:
    """Convert the record of a fit to version 2, with gains of 1, offsets of 0 and no components."""
    model_record = record["model"]
    calibration = {name: Observer.parameters()[name].default for name in CALIBRATION}
    observer_record = {"name": model_record["observer"], "base": model_record["observer"], "parts": {}}
    model_record = model_record | {"observer": observer_record, "fixed": model_record["fixed"] | calibration}
    return record | {"model": model_record, "held": {}, "job": ""}


def _encode_observer(observer: type[Observer]) -> Record:
    """Describe a class by names. Its components are omitted if any is a user's function."""
    components = observer.components
    has_names = all(isinstance(name, str) for value in components.values() for name in np.ravel(value))
    class_names = {"name": observer.__name__, "base": observer.base.__name__}
    return class_names | {"parts": components if has_names else {}}


def _decode_observer(record: Record, classes: dict[str, type[Observer]]) -> type[Observer]:
    """Look up an observer class by name, or compose it from its base and its components."""
    name, base_name, components = record["name"], record["base"], record["parts"]
    if name not in classes and not (components and base_name in classes):
        problem = f"These fits are of an unknown observer, {name!r}."
        raise InputError(problem, Hint("Pass its class", "observers"), parameter="observers", value=name)
    return classes.get(name) or classes[base_name].using(**components)


def _to_json(record: object) -> str:
    """Serialize ``record``, converting NumPy values to Python ones, and labels such as dates to text."""
    return json.dumps(record, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
