"""Fits as JSON and CSV, including the files of earlier releases."""

import csv
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptlib import cues, published
from perceptlib.cues.fitting.parameter_space import ParameterStatus
from perceptlib.cues.fitting.result import Failure
from perceptlib.errors import Hint, InputError, Message
from tests.cues.subjects import (
    BUTTONS,
    FAST_OPTIONS,
    TYPICAL_OBSERVER,
    LinearBias,
    fit_calibrated,
    get_group_fits,
    simulate_subject,
)

VERSION_1_PATH = Path(__file__).with_name("fits_version_1.json")
VERSION_2_PATH = Path(__file__).with_name("fits_version_2.json")  # saved by perceptlib 0.2


def build_varied_fits():
    """Return fits with levels, a flat prior, array fields, ``vary``, intervals and proportions."""
    unity_task, pointer_task = (
        cues.Unity([-10, 0, 10], levels_v=[0.5, 2]),
        cues.Pointer([-5, 5], names=("seen", "felt")),
    )
    grid_fields = {"positions": np.array([-10, 10]), "table": np.eye(2) + 1}
    block_trials = simulate_subject(repeats=2).assign(block=["a", "b"] * 35, subject="é")
    fits = [
        fit_calibrated(
            cues.CausalInference,
            unity_task,
            simulate_subject(0, replace(TYPICAL_OBSERVER, sigma_v=(2, 8)), unity_task, 3),
        ),
        fit_calibrated(
            cues.Segregation,
            pointer_task,
            simulate_subject(task=pointer_task, repeats=3),
            fixed={"sigma_p": None},
        ),
        fit_calibrated(cues.GridPrior, BUTTONS, block_trials, fixed=grid_fields, starts=1),
        fit_calibrated(
            cues.Bresciani, BUTTONS, block_trials, vary={"sigma_a": "block"}, joint=True, starts=1
        ),
        fit_calibrated(cues.Roach, BUTTONS, published.beierholm_figure2()),
    ]
    fits[1].intervals(), fits[1].cross_validate()
    return cues.Fits(fits)


def test_json_round_trip_preserves_fits(tmp_path):
    fits = build_varied_fits()
    fits.to_json(tmp_path / "fits.json")
    json.loads((tmp_path / "fits.json").read_text(), parse_constant=pytest.fail)
    loaded_fits = cues.load_fits(tmp_path / "fits.json")
    assert loaded_fits.to_json() == fits.to_json()
    pd.testing.assert_frame_equal(loaded_fits.to_frame(), fits.to_frame())
    assert [(fit.task, fit.observers) for fit in loaded_fits] == [(fit.task, fit.observers) for fit in fits]
    pd.testing.assert_frame_equal(
        loaded_fits["Bresciani", "é"].intervals(), fits["Bresciani", "é"].intervals()
    )


def test_version_1_file_loads():
    fits = cues.load_fits(VERSION_1_PATH)
    assert fits.models == ["CausalInference", "Segregation", "GridPrior", "Bresciani", "Roach"]
    assert fits["Roach", None].r_squared == pytest.approx(0.956, abs=0.001)
    for fit, record in zip(list(fits)[:4], json.loads(VERSION_1_PATH.read_text())["fits"], strict=False):
        assert fit.parameters == record["parameters"]
        assert fit.aic == 2 * len(record["parameters"]) - 2 * record["log_likelihood"]
        assert {(observer.gain_a, observer.offset_v) for _, observer in fit.observers} == {(1, 0)}
        scores = [
            cues.log_likelihood(observer, fit.task, trials, joint=fit.joint)
            for _, observer, trials in fit.split_trials()
        ]
        assert sum(scores) == pytest.approx(fit.log_likelihood, abs=1e-3)


def test_custom_observer_must_be_passed_to_load():
    fit = cues.fit(
        LinearBias, BUTTONS, simulate_subject(), fixed={"sigma_v": 2, "sigma_a": 8, "weight": 0.3}, starts=1
    )
    json_text = cues.Fits([fit]).to_json()
    with pytest.raises(InputError, match="'LinearBias'"):
        cues.Fits.from_json(json_text)
    assert cues.Fits.from_json(json_text, [LinearBias])["LinearBias", 1].observer == fit.observer


@pytest.mark.parametrize(
    ("substring", "replacement", "parameter"),
    [
        ('"version": 1', '"version": 3', "version"),
        ("perceptlib fits", "other", "format"),
        ('{"format"', "format", "format"),
        ('"parameters"', '"values"', "fits"),
        ('"Unity"', '"Other"', "fits"),
        ('"fitted"', '"other"', "fits"),
    ],
)
def test_invalid_file_raises_input_error(substring, replacement, parameter):
    with pytest.raises(InputError) as error:
        cues.Fits.from_json(VERSION_1_PATH.read_text().replace(substring, replacement))
    assert error.value.parameter == parameter


def test_version_2_file_loads():
    document, fits = json.loads(VERSION_2_PATH.read_text()), cues.load_fits(VERSION_2_PATH)
    resaved_document = json.loads(fits.to_json())
    assert all(resaved_document[key] == document[key] for key in ("fits", "tasks", "trials"))

    composed_fit, record = fits["Composed", 1], document["fits"][0]
    assert composed_fit.model.observer is cues.CausalInference.using(noise=("heading", "constant"))
    assert composed_fit.parameter_keys["p_common[late]"] == ("p_common", ("late",))
    assert composed_fit.status["sigma_v[blurred]"] is ParameterStatus.FITTED
    assert composed_fit.to_frame()[["low", "high"]].to_numpy().tolist() == record["intervals"]["0.95"]
    assert composed_fit.cross_validate(2) == record["cross_validated"]["2"]
    scores = [
        cues.log_likelihood(observer, composed_fit.task, trials)
        for _, observer, trials in composed_fit.split_trials()
    ]
    assert sum(scores) == pytest.approx(record["log_likelihood"], abs=1e-3)

    assert [type(note) for note in fits["CausalInference", "Ana"].notes] == [Message, Message]
    assert [fit.is_proportions for fit in fits] == [False, False, True]
    assert fits["Roach", None].r_squared == pytest.approx(0.956, abs=0.001)
    (failure,) = fits.failures
    assert (failure.subject, failure.message.problem) == (2, document["failures"][0]["message"])


def test_failure_is_saved_as_text():
    message = Message("A problem.", Hint("Pool", "pool", True))
    json_text = cues.Fits([], [Failure("Fusion", 1, message)]).to_json()
    assert json.loads(json_text)["failures"] == [{"model": "Fusion", "subject": 1, "message": message}]
    assert cues.Fits.from_json(json_text).failures == [Failure("Fusion", 1, message)]


@pytest.mark.parametrize("method", ["to_json", "to_csv"])
def test_failed_save_preserves_existing_file(tmp_path, monkeypatch, method):
    def raise_disk_full(_):
        """Imitate a full disk."""
        raise OSError(28, "No space left on device")

    (output_path := tmp_path / "fits").write_text("old")
    fits = get_group_fits().of("Fusion")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        getattr(fits, method)(output_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_names_are_escaped_in_csv_and_html(tmp_path):
    name = '=HYPERLINK("x")<b>é'
    trials = simulate_subject().assign(subject=name)
    fits = cues.fit_many(
        {"<i>": cues.Fusion, "+b": cues.Bresciani}, BUTTONS, trials, intervals=True, **FAST_OPTIONS
    )
    fits.to_csv(tmp_path / "fits.csv")
    rows = list(csv.DictReader((tmp_path / "fits.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[-1]["subject"], rows[-1]["model"]) == ("'" + name, "'+b")
    assert all(float(row["low"]) <= float(row["estimate"]) <= float(row["high"]) for row in rows)
    for result in (fits, fits["<i>", name], cues.compare(fits)):
        assert "<i>" not in result._repr_html_()
        assert "<b>" not in result._repr_html_()
