"""The callbacks, background jobs and error display of ``Panel``."""

import threading

import pytest

from perceptlib.errors import Hint, InputError
from perceptlib.widgets import controls
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.layout import note
from perceptlib.widgets.panel import Panel


def test_new_job_discards_results_of_the_previous_job():
    panel, results, start_event, release_event = Panel(), [], threading.Event(), threading.Event()
    panel.wait_for_jobs()

    def run_blocking_job():
        start_event.set()
        release_event.wait(30)
        yield "old"
        results.append("old job was resumed")

    panel.run(run_blocking_job(), results.append)
    start_event.wait(30)
    panel.run(iter(["new 1", "new 2"]), results.append)
    release_event.set()
    panel.wait_for_jobs()
    assert results == ["new 1", "new 2"]


def test_job_is_deferred_until_the_panel_is_rendered():
    panel, results = Panel(), []
    panel.run(iter([0]), results.append)
    panel.run(iter([1, 2, 3]), results.append)
    assert results == []
    panel.wait_for_jobs()
    assert results == [1, 2, 3]


@pytest.mark.parametrize(("skip_repeats", "expected_count"), [(False, 3), (True, 2)])
def test_skip_repeats_ignores_a_result_identical_to_the_previous_one(skip_repeats, expected_count):
    panel, results = Panel(), []
    panel.run(iter([None, None, 1]), results.append, skip_repeats=skip_repeats)
    panel.wait_for_jobs()
    assert len(results) == expected_count


@pytest.mark.parametrize("in_background", [False, True])
def test_errors_are_displayed_escaped(in_background):
    def raise_error():
        raise ValueError("<b>sigma</b> is -1")

    panel = Panel()
    if in_background:
        panel.run_once(raise_error, print)
    else:
        panel.call_guarded(raise_error)
    panel.wait_for_jobs()
    assert "&lt;b&gt;sigma&lt;/b&gt; is -1" in panel.message.value
    panel.call_guarded(lambda: None)
    assert panel.message.value == ""


def test_batched_changes_call_back_once_and_suppressed_changes_never():
    panel, calls = Panel(), []
    p_slider, sigma_slider = controls.slider("p", 0.5, 0, 1), controls.log_slider("sigma", 1, 0.3, 40)
    panel.on_change([p_slider, sigma_slider], lambda: calls.append((p_slider.value, sigma_slider.value)))
    with panel.suppress_callbacks():
        p_slider.value = 0.9
    with panel.batch_changes():
        with panel.batch_changes():
            p_slider.value = 0.28
        sigma_slider.value = 2.14
    assert calls == [(0.28, 2.14)]


def test_outputs_are_stale_until_a_result_arrives_and_cancellation_is_reported():
    panel, output, events = Panel(), note(), []

    def start_job(steps):
        panel.run(steps, events.append, outputs=[output], on_cancel=lambda: events.append("cancelled"))

    start_job(iter(["never delivered"]))
    assert {"pl-stale", "pl-updating"} <= set(output._dom_classes) and panel.is_running()
    panel.cancel_jobs()
    assert output._dom_classes == ("pl-note", "pl-stale") and not panel.is_running()
    start_job(iter(["replaced"]))
    start_job(iter(["result"]))
    panel.wait_for_jobs()
    panel.cancel_jobs()
    assert events == ["cancelled", "cancelled", "result"] and output._dom_classes == ("pl-note",)
    start_job(map(float, ["not a number"]))
    panel.wait_for_jobs()
    assert output._dom_classes == ("pl-note", "pl-stale") and not panel.is_running()


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [
        (InputError("Two match.", Hint("Choose", "columns", {"s_v": "x"})), "Two match. Pick one below."),
        (InputError("prior is 3.", Hint("Give a prior", code="Prior(max_parents=1)")), "prior is 3."),
        (InputError("Too far.", Hint("Map them", "keys"), "Convert them."), "Too far. Convert them."),
        (InputError("Invalid.", "Write left=-10 right=10."), "Invalid. Write left=-10 right=10."),
        (ValueError("my_file=2.csv is empty.\nChoose another."), "my_file=2.csv is empty.\nChoose another."),
    ],
)
def test_format_error_replaces_or_omits_python_hints(error, expected_text):
    assert format_error(error, {"columns": "Pick one below."}) == expected_text


def test_panel_is_marked_slow_during_a_slow_callback():
    panel, control, slow_event = Panel(), controls.checkbox("compile"), threading.Event()
    panel.observe(lambda change: "pl-slow" in change.new and slow_event.set(), "_dom_classes")
    panel.on_change([control], lambda: slow_event.wait(30))
    control.value = True
    assert slow_event.is_set() and "pl-slow" not in panel._dom_classes
