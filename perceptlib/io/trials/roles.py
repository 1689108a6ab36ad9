"""Assignment of a table's columns to roles, from their names.

A role is a standard column of the trial table, such as ``s_v``.
"""

import re
from collections.abc import Iterable, Mapping

from perceptlib.errors import Hint, InputError
from perceptlib.io.tables import Table, normalize_name

#: The column that the user chose for each role, or None for a role to leave unused.
ColumnOverrides = Mapping[str, str | None]

STIMULI, REPORTS, LEVELS = ("s_v", "s_a"), ("r_v", "r_a"), ("level_v", "level_a")
STANDARDS = ("standard_v", "standard_a")
#: One column that holds both reports, and the column that says which cue each is about.
SINGLE_REPORT = ("response", "asked")
TRIAL_COLUMNS = ("subject", *STIMULI, *STANDARDS, *REPORTS, "unity", "above", *LEVELS)
ROLES = TRIAL_COLUMNS + SINGLE_REPORT
#: The stimulus role of the cue to which a role belongs.
STIMULUS_OF = dict(zip(STIMULI + REPORTS + LEVELS + STANDARDS, 4 * STIMULI, strict=True))
#: Each role in words, for messages.
ROLE_DESCRIPTIONS = {
    "subject": "subject",
    "unity": "same/different judgement",
    "above": "judgement of the test against the standard",
    "response": "single report",
    "asked": "cue that was asked for",
    "s_v": "visual stimulus",
    "s_a": "auditory stimulus",
    "r_v": "visual report",
    "r_a": "auditory report",
    "level_v": "visual reliability",
    "level_a": "auditory reliability",
    "standard_v": "visual standard",
    "standard_a": "auditory standard",
}

# For each cue, its possible names and the words that indicate each. The first name is the default.
_CUE_NAMES = {
    "s_v": {"visual": "v|vis|visual|vision|light", "flashes": "flash|flashes"},
    "s_a": {
        "auditory": "a|aud|audio|auditory|sound|speaker",
        "beeps": "beep|beeps",
        "vestibular": "vest|vestibular",
        "haptic": "hap|haptic",
        "tactile": "tac|tact|tactile|touch",
    },
}
#: For each stimulus role, all the words for its cue.
CUE_WORDS = {stimulus: "|".join(names.values()).split("|") for stimulus, names in _CUE_NAMES.items()}
_QUANTITY_WORDS = "pos|position|loc|location|heading|angle|azimuth|az|num|number|count|deg|degrees|ms|cm|mm"
_QUANTITY_WORDS += "|hz|size|height|rate"
_ROLE_WORDS = {
    STIMULI: f"stim|stimulus|target|true|source|test|comparison|probe|{_QUANTITY_WORDS}",
    STANDARDS: "standard",
    REPORTS: "resp|response|report|reported|est|estimate|answer|perceived|key|keys|button|choice",
    LEVELS: "level|noise|reliability|rel|coherence|coh|blur",
}
_NAME_PATTERNS = {
    "subject": "(subject|subj|sub|sbj|participant|observer|person|student|pp|ppt|vp)"
    "(id|nr|no|num|number|code|name)?",
    "unity": "(resp|response|r|report)?(unity|same|samedifferent|samesource|common|commoncause|commonsource)"
    "(resp|response|report|judge?ment)?(keys)?",
    "above": "(chose|judged|resp|response)?(test|comparison|probe)?"
    "(above|higher|greater|larger|taller|longer)|chose(test|comparison|probe)",
    "response": "choice|resp|response|report|estimate|answer|(key)?(resp|response)keys",
    "asked": "asked|probe|probed|postcue|(resp|response|report|reported|task)modality|modality",
}
#: Names of a column that may identify subjects, but may equally label trials or conditions.
GENERIC_ID_PATTERN = "id|pid|sid|name|initials"


def propose_columns(table: Table, overrides: ColumnOverrides) -> dict[str, list[str]]:
    """Return the candidate columns of each role: the user's choice, or else the unassigned name matches."""
    candidates = {role: [table.find_column(name)] for role, name in overrides.items() if name is not None}
    for role, names in _match_roles(table).items():
        unassigned_names = [name for name in names if [name] not in candidates.values()]
        if unassigned_names and role not in overrides:
            candidates[role] = unassigned_names
    if "above" not in overrides and candidates.keys().isdisjoint(STANDARDS):
        candidates.pop("above", None)  # without standards, a name such as "higher" may mean anything
    if set(SINGLE_REPORT) - candidates.keys() or set(REPORTS) & candidates.keys():
        for role in set(SINGLE_REPORT) - overrides.keys():
            candidates.pop(role, None)
    return candidates


def assign_columns(table: Table, overrides: ColumnOverrides, has_custom_columns: bool) -> dict[str, str]:
    """Return the one column of each role, or raise an ``InputError`` if it is ambiguous or missing.

    ``has_custom_columns`` says that the table has columns of a user-defined task, and so needs no standard
    response column.
    """
    columns = {}
    for role, names in propose_columns(table, overrides).items():
        if len(names) > 1:
            problem = f"{table.name}: the {ROLE_DESCRIPTIONS[role]} could be {' or '.join(map(repr, names))}."
            raise InputError(problem, Hint("Choose one", "columns", {role: names[0]}), parameter="columns")
        columns[role] = names[0]
    for name in columns.values():
        labels = [ROLE_DESCRIPTIONS[role] for role in columns if columns[role] == name]
        if len(labels) > 1:
            problem = f"{table.name}: {name!r} is given as both the {labels[0]} and the {labels[1]}."
            raise InputError(problem, "Choose one.", parameter="columns", value=name)
    _validate_required_roles(table, set(columns), has_custom_columns)
    return {role: columns[role] for role in ROLES if role in columns}


def describe_roles(roles: Iterable[str]) -> str:
    """List roles in words, as alternatives. The column of a user-defined task keeps its name."""
    return " or ".join(ROLE_DESCRIPTIONS.get(role, role) for role in roles)


def infer_cue_name(stimulus_role: str, column: str) -> str:
    """Return the cue that a stimulus column names, such as "vestibular"; by default visual or auditory."""
    (default_name, _), *other_cues = _CUE_NAMES[stimulus_role].items()
    return next((name for name, pattern in other_cues if re.search(pattern, column.lower())), default_name)


def infer_unit(column: str) -> str | None:
    """Return the unit, other than degrees, that ends a name such as "visual_pos_cm"."""
    match = re.search(r"[\W_](ms|cm|mm)\W*$", column.lower())
    return match[1] if match else None


def _match_roles(table: Table) -> dict[str, list[str]]:
    """Return the columns whose names match each role. A column named as the role itself takes precedence."""
    if not table.has_header:  # four unnamed columns are in the order of bcitoolbox
        if len(table.columns) < 4 or not all(table.match_cells(name).all() for name in table.columns[4:]):
            return {}
        return {role: [name] for role, name in zip(STIMULI + REPORTS, table.columns, strict=False)}
    columns_by_role = {}
    for role in ROLES:
        fallback_patterns = [GENERIC_ID_PATTERN] if role == "subject" else []
        pattern = _NAME_PATTERNS.get(role) or _build_cue_pattern(role)
        if names := table.match_columns(normalize_name(role), pattern, *fallback_patterns):
            columns_by_role[role] = names
    for role in LEVELS & columns_by_role.keys():
        columns_by_role[role] = [name for name in columns_by_role[role] if not table.match_cells(name).all()]
    if STANDARDS[0] in columns_by_role and "above" not in columns_by_role and "response" in columns_by_role:
        columns_by_role["above"] = columns_by_role.pop("response")
    return columns_by_role


def _build_cue_pattern(role: str) -> str:
    """Build the pattern of names that have a word for the role and one for its cue, in either order."""
    role_pair = next(role_pair for role_pair in _ROLE_WORDS if role in role_pair)
    cue_regex, role_regex = f"({'|'.join(CUE_WORDS[STIMULUS_OF[role]])})", _ROLE_WORDS[role_pair]
    cue_number = role_pair.index(role) + 1
    affix_regex = (
        f"({role_regex}|{_QUANTITY_WORDS}{'|stim|stimulus' if role_pair == STANDARDS else ''}){{0,3}}"
    )
    patterns = [
        f"n?{affix_regex}({role_regex}){affix_regex}{cue_regex}{affix_regex}",
        f"n?{affix_regex}{cue_regex}{affix_regex}({role_regex}){affix_regex}",
    ]
    if role_pair == STIMULI:
        patterns += [f"[ns]?{cue_regex}{affix_regex}", f"(s|stim|stimulus){cue_number}"]
    if role_pair == REPORTS:
        patterns += [f"r{cue_regex}{affix_regex}", f"(r|resp|response){cue_number}"]
    return "|".join(patterns)


def _validate_required_roles(table: Table, roles: set[str], has_custom_columns: bool) -> None:
    """Check that ``roles`` include both stimuli and a complete set of response columns."""
    required_roles = list(STIMULI)
    if roles & {*STANDARDS, "above"}:
        required_roles += [*STANDARDS, "above"]
    elif not roles & {*REPORTS, "unity", "response"} and not has_custom_columns:
        required_roles.append("r_v")  # stands for any of the three standard responses
    elif roles & set(SINGLE_REPORT):
        required_roles += SINGLE_REPORT
        if roles & set(REPORTS):
            problem = f"{table.name} is given both a single report and a report for each cue."
            raise InputError(problem, "Choose one or the other.", parameter="columns")
    if missing_roles := [role for role in required_roles if role not in roles]:
        example_column = _match_roles(table).get("response", [...])[0] if missing_roles[0] == "r_v" else ...
        roles_text = ", nor the ".join(
            describe_roles([*REPORTS, "unity"] if role == "r_v" else [role]) for role in missing_roles
        )
        raise InputError(
            f"{table.name}: no column is known to hold the {roles_text}.",
            Hint("Its columns are", code=table.format_columns()),
            Hint("Say which is which", "columns", {missing_roles[0]: example_column}),
            parameter="columns",
            value=missing_roles,
        )
