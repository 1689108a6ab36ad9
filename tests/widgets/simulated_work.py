"""Simulated students' items and work files, in the format that their browsers submit."""

import json
from itertools import count

from perceptlib import cues, published
from perceptlib.io.sources import Upload

_timestamps = count(1)


def build_item(item_type, code, **fields):
    """Return an item of format ``perceptlib.<item_type>``, started after every earlier one."""
    if item_type != "answer":
        fields |= {"subject": f"Simulated ({code})", "length": "classroom"}
    header = {"format": f"perceptlib.{item_type}", "version": 1, "code": code, "started": next(_timestamps)}
    return header | fields


def build_answer(question, response):
    """Return an answer item with a unique code."""
    return build_item("answer", str(next(_timestamps)), question=question, given=response)


def build_shapes_session(code, outcomes, **columns):
    """Return a shapes session with one trial for each of ``outcomes``, which are 1 where correct."""
    rows = [{"scenes": 72, "correct": outcome, **columns} for outcome in outcomes]
    return build_item("shapes", code, steps=[0] * 90, done=72 + len(rows), rows=rows)


def simulate_ventriloquist_session(code, rng, repeats=4, **parameters):
    """Return a complete session of the published observer, with ``parameters`` overridden."""
    observer = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT | parameters)
    trials = cues.simulate(observer, cues.Buttons(published.POSITIONS), repeats=repeats, rng=rng)
    shuffled_trials = trials[["s_v", "s_a", "r_v", "r_a"]].sample(frac=1, random_state=0)
    rows = json.loads(shuffled_trials.to_json(orient="records"))
    return build_item("ventriloquist", code, steps=[0] * len(rows), done=len(rows), rows=rows)


def build_work_file(name, *items, student_id=None):
    """Return the file that "Download my work" would save."""
    student = {"id": student_id or name, "name": name}
    document = {"format": "perceptlib.work", "version": 1, "student": student, "items": items}
    return Upload(f"perceptlib-{name}.json", json.dumps(document).encode())
