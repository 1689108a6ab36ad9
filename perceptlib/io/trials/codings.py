"""Inference of codings from the values: zeros that mark an absent cue, sides, key numbers and units."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from perceptlib._validation import validate_float
from perceptlib.errors import Hint, InputError, Message
from perceptlib.io.trials import records
from perceptlib.io.trials.records import FileTrials, Scale, list_positions, make_missed_hint, pool_values
from perceptlib.io.trials.roles import REPORTS, STANDARDS, STIMULI, STIMULUS_OF, ColumnOverrides
from perceptlib.io.trials.values import SMALL_INTEGERS, compute_trend, drop_nan, infer_buttons, is_count_set

MAX_GAIN = 3.2  # human gains range from 0.7 to 2.5, and a prior only reduces them
MAX_SHARED_GAIN = 2.0  # the limit if both modalities exceed it
_SAMPLE_SIZE = 50_000  # the number of trials that the check of a whole file uses
_SIDE_CODES = [(-1, 1), (1, 2), (0, 1)]  # possible codes for (left, right)


def order_numbered_reports(file: FileTrials, overrides: ColumnOverrides) -> None:
    """Assign columns such as resp1 and resp2 to the cues, according to the stimulus that each follows."""
    columns = file.columns
    numbered_columns = file.table.match_columns(r"(s|stim|stimulus|r|resp|response)[12]")
    numbered_roles = [
        role for role in REPORTS if role not in overrides and columns.get(role) in numbered_columns
    ]
    if not numbered_roles:
        return
    # A trial votes +1 if the first report follows the visual cue, and -1 if it follows the other.
    s_v, s_a, report_1, report_2 = (file.values[role] for role in STIMULI + REPORTS)
    unimodal_votes = (np.isnan(s_a) * 1.0 - np.isnan(s_v)) * (np.isnan(report_2) * 1.0 - np.isnan(report_1))
    votes = np.nan_to_num(np.sign((report_1 - report_2) * (s_v - s_a))) + unimodal_votes
    subjects = file.table.get_text(columns["subject"]) if "subject" in columns else np.zeros(len(votes))
    z_score, subject_z_scores = _score_votes(votes), pd.Series(votes).groupby(subjects).agg(_score_votes)
    is_unanimous = (subject_z_scores * np.sign(z_score) > -3).all()
    is_consistent = is_unanimous and abs(unimodal_votes.sum()) >= 0.9 * abs(unimodal_votes).sum()
    has_numbered_stimuli = all(columns[role] in numbered_columns for role in STIMULI)
    if not (is_consistent and (has_numbered_stimuli or (len(numbered_roles) == 2 and abs(z_score) > 3))):
        mapping = {role: columns[role] for role in numbered_roles}
        raise InputError(
            f"{file.table.name}: the responses do not show which cue "
            f"{mapping[numbered_roles[0]]!r} is about.",
            Hint("If that was the same on every trial, say which is which", "columns", mapping),
        )
    if len(numbered_roles) == 2 and z_score < -3:
        file.values["r_v"], file.values["r_a"] = report_2, report_1
        columns["r_v"], columns["r_a"] = columns["r_a"], columns["r_v"]


def recode_sides(files: list[FileTrials]) -> Sequence[str]:
    """Recode reports of 0 and 1, or 1 and 2, as -1 (left) and +1 (right). Return the roles that are sides."""
    positions = list_positions(files)
    if len(positions) < 2 or (is_count_set(positions) and (files[0].has_count_names() or len(positions) < 5)):
        return []
    for roles in (REPORTS, REPORTS[:1], REPORTS[1:]):
        stimuli, responses = _pool_responses(files, roles)
        other_reports = drop_nan([pool_values(files, role) for role in REPORTS if role not in roles])
        codes = _find_side_codes(responses, positions)
        if codes and not (len(other_reports) and np.isin(other_reports, SMALL_INTEGERS).all()):
            break
    else:
        return []
    left_code, right_code = codes
    hint = make_missed_hint(_list_numbers(np.setdiff1d(responses, codes)[:12]))
    reason = f"but the responses look like left ({left_code}) and right ({right_code})."
    _require_values(files, roles, codes, reason, hint)
    if compute_trend(stimuli, responses) < (-3 if left_code == -1 else 2):
        raise InputError(
            f"{files[0].table.name}: the responses take two values, but do not rise with the stimuli.",
            "Check that they say which side, not whether it was correct.",
            Hint("Say which is the lower side", "keys", {right_code: -1, left_code: 1}),
        )
    for file in files:
        for role in roles:
            file.values[role] = np.sign(file.values[role] - (left_code + right_code) / 2)
        if left_code != -1:
            file.notes.append(Message(f"Responses {left_code} and {right_code} were read as left and right."))
    return roles


def recode_key_numbers(files: list[FileTrials]) -> None:
    """Recode the keys 1 to n as the n stimulus positions, if that is the only plausible reading."""
    stimuli, responses = _pool_responses(files, REPORTS)
    if not len(responses) or np.isin(responses, SMALL_INTEGERS).mean() < 0.9:
        return
    positions, pressed_keys = list_positions(files), np.unique(responses)
    if is_count_set(positions):  # stimuli may be numbered from 0 and keys from 1, or the reverse
        shifts = [1, -1]
        if files[0].has_count_names():
            shifts = [1] if positions[0] == 0 else []
        if not any(np.array_equal(np.unique(stimuli) + shift, pressed_keys) for shift in shifts):
            return
    elif np.isin(responses, positions).mean() >= 0.9:
        return
    key_count = len(positions)
    key_numbers, is_increasing = np.arange(key_count) + 1, compute_trend(stimuli, responses) > 0
    if len(pressed_keys) != key_count and np.isin([1, key_count], pressed_keys).all():
        reason = f"but the responses look like keys 1 to {key_count}."
        _require_values(files, REPORTS, key_numbers, reason, make_missed_hint())
    is_ordered_range = is_increasing and pressed_keys[0] == 1 and pressed_keys[-1] == key_count
    if not is_ordered_range or is_count_set(positions):
        keys = _list_numbers(pressed_keys if len(pressed_keys) == key_count else key_numbers[:15])
        key_map = dict(
            zip(keys, _list_numbers(positions if is_increasing else positions[::-1]), strict=False)
        )
        raise InputError(
            f"{files[0].table.name}: the responses ({_format_numbers(pressed_keys)}) look like key numbers, "
            f"but do not clearly match the positions ({_format_numbers(positions)}).",
            Hint("Say where each key is", "keys", key_map),
            Hint("If they are not keys, list them", "buttons"),
        )
    note = f"Responses 1 to {key_count} were read as keys for the positions {_format_numbers(positions)}."
    for file in files:
        for role in REPORTS:
            file.values[role] = np.r_[np.nan, positions][np.nan_to_num(file.values[role]).astype(int)]
        file.notes.append(Message(note))


def reject_outliers(files: list[FileTrials], roles: Sequence[str], buttons: Sequence[float] | None) -> None:
    """Reject a response that is not a button, or a pointing value that recurs whatever the stimulus."""
    stimuli, responses = _pool_responses(files, roles)
    if not len(responses):
        return
    positions = list_positions(files)

    def is_position(value: float) -> bool:
        """Return whether ``value`` is reported more often when the stimulus is near it, unlike a code."""
        return compute_trend(abs(stimuli - value), (responses == value).astype(float)) < -2.3

    valid_values = infer_buttons(positions, responses) if buttons is None else np.array(buttons)
    if buttons is None and not len(valid_values):
        values, counts = np.unique(responses, return_counts=True)
        index = int(np.argmax(counts))
        neighbor_count = np.delete(counts[max(0, index - 2) : index + 3], min(index, 2)).max(initial=1)
        is_spike = counts[index] >= max(5 * neighbor_count, 0.005 * len(responses))
        if is_spike and not is_position(values[index]):
            missed_code = _list_numbers(values)[index]
            hints = (
                make_missed_hint(missed_code),
                Hint("If not, declare the responses continuous", "buttons", []),
            )
            _require_values(files, roles, np.delete(values, index), "whatever the stimulus.", *hints)
    elif len(valid_values):
        if buttons is None and not files[0].has_count_names() and np.isin(responses, positions).mean() >= 0.6:
            valid_values = np.array(
                [value for value in valid_values if value in positions or is_position(value)]
            )
        hints = make_missed_hint(), Hint("If it is a button, list them all", "buttons")
        reason = f"which is none of the buttons {_format_numbers(valid_values)}."
        _require_values(files, roles, valid_values, reason, *hints)


def clear_absent_zeros(files: list[FileTrials], declared_roles: Collection[str]) -> None:
    """Replace by NaN the zeros that can only mark an absent cue, and reject those that are ambiguous.

    The stimuli in ``declared_roles``, whose codes the user gave, are left unchanged.
    """
    stimuli = {role: pool_values(files, role) for role in STIMULI}
    # If blanks mark the absence of a cue, 0 does not.
    roles = [role for role, s in stimuli.items() if 0 in s and not np.isnan(s).any()]
    roles = [role for role in roles if role not in declared_roles]
    if not roles:
        return
    reports = {STIMULUS_OF[role]: pool_values(files, role) for role in REPORTS}
    s_v, s_a = (np.nan_to_num(s) for s in stimuli.values())
    positions, has_double_zero = np.union1d(s_v, s_a), ((s_v == 0) & (s_a == 0)).any()
    hint = None
    if files[0].has_count_names() or (is_count_set(positions) and len(positions) > 2 and not has_double_zero):
        # Some experiments ask for the number of flashes when there were none, and fit that 0 as a stimulus.
        absent_roles = roles
        is_certain = not any(np.nan_to_num(reports[role][stimuli[role] == 0]).any() for role in roles)
    elif has_double_zero:
        absent_roles = roles if len(roles) == 2 and all(map(_has_excess_zeros, stimuli.values())) else []
        is_certain, hint = False, Hint("If it is both, empty the cells where the cue was absent.")
    else:
        unreported_roles = [role for role in roles if _is_unreported_at_zero(stimuli[role], reports[role])]
        empty_roles = [role for role in roles if np.isnan(reports[role]).all()]
        is_irregular = {"s_v": _is_zero_irregular(s_v, s_a), "s_a": _is_zero_irregular(s_a, s_v)}
        absent_roles = unreported_roles + [
            role for role in empty_roles if unreported_roles or is_irregular[role]
        ]
        # A precise modality also reports 0 for every stimulus at 0, but not as a blank, nor by pointing.
        is_certain = bool(unreported_roles) and (
            len(absent_roles) == 2
            or np.isnan(reports[unreported_roles[0]][stimuli[unreported_roles[0]] == 0]).all()
            or np.isin(drop_nan(reports[unreported_roles[0]]), positions).mean() < 0.5
        )
    if absent_roles and not is_certain:
        role = absent_roles[0]
        count_text = records.format_trial_count((stimuli[role] == 0).sum())
        raise InputError(
            f"{files[0].table.name}: {files[0].columns[role]!r} is 0 in {count_text}, "
            "which may be a stimulus of 0 or mark an absent cue.",
            hint
            or Hint("If the cue was absent, say so", "absent", 0 if len(absent_roles) > 1 else {role: 0}),
            Hint("If 0 is always a stimulus, say so", "absent", []),
        )
    for file in files:
        for role in absent_roles:
            for name in {role, STANDARDS[STIMULI.index(role)]} & file.values.keys():
                file.values[name][file.values[name] == 0] = np.nan
            file.notes.append(Message(f"0 in {file.columns[role]!r} was read as an absent cue."))
        file.drop_rows_without_stimulus()


def rescale_reports(files: list[FileTrials], scale: Scale) -> None:
    """Multiply the reports by a factor, or apply the linear map through two (response, position) points."""
    mapping = scale if isinstance(scale, Mapping) else {0: 0, 1: scale}
    points = [[validate_float("A number in scale", value) for value in point] for point in mapping.items()]
    if len(points) != 2 or points[0][1] == points[1][1]:
        raise InputError.from_value("scale", scale, "Give a factor, or two responses with their positions.")
    (r0, s0), (r1, s1) = points
    for file in files:
        for role in REPORTS:  # rounding makes a rescaled button equal its position
            file.values[role] = np.round(s0 + (file.values[role] - r0) * (s1 - s0) / (r1 - r0), 10)


def validate_units(file: FileTrials, roles: Sequence[str]) -> None:
    """Check the units of a whole file, and of each subject whose responses differ from the others'.

    Otherwise a fitted gain would hide a change of units.
    """
    stimuli = drop_nan(pool_values([file], *STIMULI))
    sample_mask = np.random.default_rng(0).random(len(file.table)) < _SAMPLE_SIZE / len(file.table)
    _validate_row_units(file, roles, stimuli, sample_mask, "responses")
    subject_indices, subjects = pd.factorize(file.values["subject"])
    if len(subjects) == 1:
        return
    for role in roles:
        moments = pd.Series(file.values[role]).groupby(subject_indices).agg(["mean", "std"])
        median_moments = moments.median()
        spread_mask = ~moments["std"].between(median_moments["std"] / 3, median_moments["std"] * 3)
        offset_mask = abs(moments["mean"] - median_moments["mean"]) > median_moments["std"]
        for subject_index in np.flatnonzero((spread_mask | offset_mask) & (moments["std"] > 0)):
            label = f"responses of subject {subjects[subject_index]}"
            _validate_row_units(file, roles, stimuli, subject_indices == subject_index, label)


def _pool_responses(files: list[FileTrials], roles: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the stimuli and the responses of all answered reports in ``roles``."""
    stimuli = pool_values(files, *(STIMULUS_OF[role] for role in roles))
    responses = pool_values(files, *roles)
    return stimuli[~np.isnan(responses)], drop_nan(responses)


def _score_votes(votes: ArrayLike) -> float:
    """Return the z-score of a sign test of ``votes``."""
    return np.sum(np.asarray(votes)) / np.sqrt(max(1, np.abs(votes).sum()))


def _find_side_codes(responses: np.ndarray, positions: np.ndarray) -> tuple[int, int] | None:
    """Return the codes for left and right that account for nearly all ``responses``, if any do."""
    response_count = max(len(responses), 1)
    fractions = {code: np.count_nonzero(responses == code) / response_count for code in (-1, 0, 1, 2)}
    used_pairs = [(left, right) for left, right in _SIDE_CODES if fractions[left] and fractions[right]]
    scored_pairs = ((fractions[pair[0]] + fractions[pair[1]], pair) for pair in used_pairs)
    coverage, codes = max(scored_pairs, default=(0, (0, 0)))
    if len(responses) < 10 or (codes == (1, 2) and len(positions) == 2):  # one key for each position
        return None
    is_zero_missed = coverage >= 0.7 and len(positions) > 3 and np.isin(responses, [*codes, 0]).all()
    return codes if coverage >= 0.9 or is_zero_missed else None


def _require_values(
    files: list[FileTrials], roles: Sequence[str], valid_values: ArrayLike, reason: str, *hints: Hint
) -> None:
    """Raise an ``InputError`` for the first response in ``roles`` that is not in ``valid_values``."""
    for file in files:
        for role in roles:
            values = file.values[role]
            file.raise_if_invalid(role, ~np.isnan(values) & ~np.isin(values, valid_values), reason, *hints)


def _list_numbers(values: np.ndarray) -> list[float]:
    """Convert an array to Python numbers for a hint, as integers where they are whole."""
    return [int(value) if value % 1 == 0 else value for value in values.tolist()]


def _format_numbers(values: np.ndarray) -> str:
    """List the first 12 values."""
    return ", ".join(f"{value:g}" for value in values[:12]) + (", …" if len(values) > 12 else "")


def _is_unreported_at_zero(stimuli: np.ndarray, reports: np.ndarray) -> bool:
    """Return whether the report is 0 or NaN wherever the stimulus is 0, with a probability under 0.01."""
    blank_mask, zero_mask = np.nan_to_num(reports) == 0, stimuli == 0
    if zero_mask.sum() < 3 or zero_mask.all() or not blank_mask[zero_mask].all():
        return False
    return bool(blank_mask[~zero_mask].mean() ** zero_mask.sum() < 0.01)


def _is_zero_irregular(stimuli: np.ndarray, other_stimuli: np.ndarray) -> bool:
    """Return whether the nonzero stimuli match the other cue's, or are evenly spaced only without 0."""
    levels = np.unique(stimuli[stimuli != 0])
    is_uniform, is_uniform_with_zero = (
        np.allclose(np.diff(grid, 2), 0) for grid in (levels, np.union1d(levels, 0))
    )
    if len(levels) > 2 and is_uniform and not is_uniform_with_zero:
        return True
    return len(levels) > 1 and np.array_equal(levels, np.unique(other_stimuli[other_stimuli != 0]))


def _has_excess_zeros(stimuli: np.ndarray) -> bool:
    """Return whether 0 is nearly twice as frequent as any other value, as when it has both meanings."""
    values, counts = np.unique(stimuli, return_counts=True)
    return len(values) > 2 and counts[values == 0][0] >= max(10, 1.6 * counts[values != 0].max())


def _validate_row_units(
    file: FileTrials, roles: Sequence[str], stimuli: np.ndarray, row_mask: np.ndarray, label: str
) -> None:
    """Reject the responses in ``row_mask`` if they are mirrored, or implausible for ``stimuli``."""
    masks = {role: row_mask & ~np.isnan(file.values[role]) for role in roles}
    samples = {
        role: (file.values[STIMULUS_OF[role]][mask], file.values[role][mask])
        for role, mask in masks.items()
        if mask.any()
    }
    gains = {role: _compute_gain_lower_bound(*pair) for role, pair in samples.items()}
    max_gain = MAX_SHARED_GAIN if len(gains) == 2 and min(gains.values()) > MAX_SHARED_GAIN else MAX_GAIN
    for role, (s, r) in samples.items():
        location = f"{file.table.name}: the {label} in {file.get_column(role)!r}"
        if compute_trend(s, r) < -5 and gains[role] < -0.2:
            hint = Hint("If left and right are swapped, say so", "scale", -1)
            raise InputError(f"{location} fall as the stimuli rise.", hint)
        if np.ptp(stimuli) and (gains[role] > max_gain or _is_out_of_range(stimuli, s, r)):
            raise InputError(
                f"{location} ({r.min():.3g} to {r.max():.3g}) seem to be in other units than the stimuli "
                f"({stimuli.min():g} to {stimuli.max():g}).",
                Hint("Give the conversion factor (or two responses with their positions)", "scale"),
                "If the units are the same, the factor is 1.",
            )


def _compute_gain_lower_bound(s: np.ndarray, r: np.ndarray) -> float:
    """Return the slope of winsorized responses ``r`` on stimuli ``s``, minus two standard errors."""
    if len(s) < 10 or not np.ptp(s):
        return 0.0
    s, r = s - s.mean(), np.clip(r, *np.percentile(r, [2, 98]))
    slope = s @ r / (s @ s)
    return slope - 2 * np.std(r - slope * s) / np.sqrt(s @ s)


def _is_out_of_range(stimuli: np.ndarray, s: np.ndarray, r: np.ndarray) -> bool:
    """Return whether the responses ``r`` to ``s`` are too narrow, too wide or too offset for any observer."""
    span, center = np.ptp(stimuli), (stimuli.min() + stimuli.max()) / 2
    lower_bound, median, upper_bound = np.percentile(r, [5, 50, 95])
    if len(r) < 10:
        return abs(median - center) > 3 * span
    if np.isin(r[:1000], s[:1000]).mean() > 0.9:
        return False
    trend = compute_trend(s, np.clip(r, lower_bound, upper_bound))
    # A prior can compress reports strongly only if they are too noisy to follow the stimuli closely.
    min_ratio = 0.05
    if trend > 3:
        min_ratio = 0.25 if trend > 0.5 * np.sqrt(len(r)) else 0.15
    is_narrow = 0 < upper_bound - lower_bound < min_ratio * np.ptp(np.percentile(s, [5, 95]))
    is_proportional = stimuli.min() >= 0 and 0.4 * s.mean() < median < 2.6 * s.mean()
    is_offset = abs(median - s.mean()) > span and not is_proportional
    is_one_sided = trend > 3 and r.min() >= 0 and (s < 0).mean() > 0.3 and median > 0.1 * span  # a slider
    return bool(is_narrow or upper_bound - lower_bound > 6 * span or is_offset or is_one_sided)
