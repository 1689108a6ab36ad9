"""The controls that specify the training scenes: presets, the editor, files, and undo and redo."""

from collections import deque
from collections.abc import Callable
from functools import partial
from html import escape
from itertools import count
from typing import NamedTuple

from perceptlib.chunks import Design, Grids, Scenes, bars, experiment, pilot, places_alone, read_scenes
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.widgets import controls, layout
from perceptlib.widgets.browser_storage import Entries
from perceptlib.widgets.chunks.draft import INDEPENDENT, LISTED, Draft, normalize_cards, resize_cards
from perceptlib.widgets.chunks.editor import CardEditor, Source
from perceptlib.widgets.download import Download
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.upload import DropZone

# The labels in the menu are also keys in browser storage, so they must not change.
CUSTOM_DESIGN, CUSTOM_SCENES, EDITED_SUFFIX = "Your own design", "Your own scenes", ", edited"
TOPICS = {1: "pairs", 2: "rare pairs", 3: "triplets", 4: "quadruples", 5: "parts of squares"}
PRESETS: dict[str, Callable[[], Design]] = {
    **{f"Experiment {number}: {topic}": partial(experiment, number) for number, topic in TOPICS.items()},
    "Places alone": places_alone,
    "Pilot 1: combos of 5, 2 and 1": partial(pilot, 1),
    "Pilot 2: four pairs": partial(pilot, 2),
    "Földiák's bars, 4×4": partial(bars, 4),
}
MAX_UNDO_COUNT = 200
_EDITOR_MODES = {INDEPENDENT: "probability", LISTED: "listed"}
_LENGTH_STOPS = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000, 2000, 5000)

Entry = Draft | Scenes | Grids


class _State(NamedTuple):
    """One step of the undo history: the selected label, and the user's entries in the menu by label."""

    label: str
    entries: dict[str, Entry]

    def get_selected_entry(self) -> Entry:
        """Return the user's entry for ``label``, or else a draft of that preset."""
        if self.label in self.entries:
            return self.entries[self.label]
        return Draft.from_design(PRESETS[self.label]())

    @property
    def origin(self) -> str:
        """The preset of which the selected entry is a copy, or else the label itself.

        The label is the only link between the two in browser storage.
        """
        return self.label.partition(EDITED_SUFFIX)[0]


class DesignControls:
    """A menu of designs and scenes, with the editor. Whatever is edited or opened gets its own menu entry.

    Parameters
    ----------
    panel : Panel
        The panel that runs the callbacks and owns the browser storage.
    source : Design, Scenes or Grids
        The initial selection.
    on_change : callable
        Called after ``source`` or ``error`` changes, with True for another entry and False for an edit.

    Attributes
    ----------
    view : ipywidgets.Widget
        The container of the controls.
    source : Design, Scenes or Grids
        The last valid selection.
    error : ValueError or None
        The reason why the current draft is not a valid design.
    seed : int
        The seed for the scenes and the sampler.
    """

    def __init__(self, panel: Panel, source: Source, on_change: Callable[[bool], None]) -> None:
        self._panel, self._on_change, self.source, self.seed = panel, on_change, source, 0
        self._undo_stack, self._redo_stack = deque[_State](maxlen=MAX_UNDO_COUNT), deque[_State]()
        self._active_slider: object = None
        self._files: dict[str, Upload] = {}
        self._storage = panel.keep("chunks/designs/1", self._restore_entries)
        self.menu = controls.dropdown("Design (experiments are reconstructed)", PRESETS)
        self.editor, self._note = CardEditor(), layout.note()
        self.per_scene_menu = controls.dropdown("Combos in a scene", [])
        self.grid_menu = controls.dropdown("Grid", [])
        self.pinned_checkbox = controls.checkbox("Fix in place")
        self.length_slider = controls.log_slider("Training scenes", 30, 1, 5000, integer=True)
        self.noise_slider = controls.slider("Noise", 0, 0, 0.2)
        self.undo_button, self.redo_button = controls.button("Undo"), controls.button("Redo")
        self.save_button = Download({"Save design": ("design.json", lambda: self._get_design().to_json())})
        export_button = Download({"Export images": ("stimuli.zip", self._build_archive)})
        drop_zone = DropZone(panel, self._open_files, label="Open design or data")
        slider_row = layout.row(self.length_slider, self.noise_slider).add_class("ce-training")
        editor_column = layout.column(
            self.editor, layout.row(self.per_scene_menu, self.grid_menu), slider_row
        )
        toolbar = layout.row(self.undo_button, self.redo_button, self.pinned_checkbox)
        file_row = layout.row(self.save_button, export_button, drop_zone)
        self.view = layout.sidebar(self.menu, toolbar, editor_column, self._note, file_row).add_class(
            "ce-designer"
        )
        self._draft_widgets = editor_column, self.pinned_checkbox, self.save_button, export_button
        # In the order of the fields of Draft that follow the cards.
        self._settings = (self.per_scene_menu, self.length_slider, self.noise_slider, self.pinned_checkbox)
        self._display_state(_create_initial_state(source))

        for control in (self.editor, *self._settings):
            panel.on_change([control], partial(self._handle_edit, control))
        panel.on_change([self.menu], lambda: self._push_state(self._state._replace(label=self.menu.value)))
        panel.on_change([self.grid_menu], self._resize_grid)
        panel.on_click(self.undo_button, partial(self._pop_state, self._undo_stack, self._redo_stack))
        panel.on_click(self.redo_button, partial(self._pop_state, self._redo_stack, self._undo_stack))
        buttons = {"undo": self.undo_button, "redo": self.redo_button}
        self.editor.on_msg(lambda _widget, command, _buffers: buttons[command].click())

    @property
    def experiment_number(self) -> int | None:
        """The number of the paper's experiment, while the source is that experiment unedited."""
        is_design = isinstance(self.source, Design)
        return next((number for number in TOPICS if is_design and self.source == experiment(number)), None)

    @property
    def file_name(self) -> str:
        """The name of the file that the scenes were read from, or ``""``."""
        return self._files[self._state.label].name if self._state.label in self._files else ""

    def _get_design(self) -> Design:
        """Return the design to download, or raise ``InputError`` if there is no valid one."""
        entry = self._state.get_selected_entry()
        if not isinstance(entry, Draft):
            raise InputError("These are scenes, and no design.", "Choose a design first.", parameter="design")
        return entry.to_design()

    def _build_archive(self) -> bytes:
        """Return a ZIP archive of the design's stimuli."""
        from perceptlib.plots.chunk_stimuli import build_design_archive

        return build_design_archive(self._get_design(), rng=self.seed)

    def _handle_edit(self, control: object) -> None:
        """Record the controls as a draft. Editing a preset creates a copy; reverting the copy removes it."""
        label, entries = self._state.label, dict(self._state.entries)
        previous_draft = self._state.get_selected_entry()
        assert isinstance(previous_draft, Draft)
        setting_values = (setting.value for setting in self._settings)
        draft = Draft(previous_draft.base, normalize_cards(self.editor.value), *setting_values)
        if label in PRESETS:
            label = self._make_unique_label(label + EDITED_SUFFIX)
        entries[label] = draft
        if label == self._state.label and self._state.origin in PRESETS and not draft.is_edited:
            del entries[label]
            label = self._state.origin
        slider = control if isinstance(control, controls.Slider) else None
        self._push_state(_State(label, entries), is_new_source=False, slider=slider)

    def _resize_grid(self) -> None:
        """Move the cards to the selected grid, or restore the menu and explain why they do not fit."""
        try:
            self.editor.value = resize_cards(self.editor.value, self.grid_menu.value)
        except InputError as error:
            self._display_state(self._state)
            self._note.value = f'<span class="pl-problem" role="alert">{escape(str(error))}</span>'

    def _open_files(self, files: list[Upload]) -> None:
        """Add an uploaded design or table of scenes to the menu, and select it."""
        if len(files) > 1:
            hint = "Open one design, or one table of scenes."
            raise InputError(f"Those are {len(files)} files.", hint, parameter="files")
        file, label = files[0], self._make_unique_label(files[0].name)
        is_design = file.name.lower().endswith(".json")
        entry = Draft.from_design(Design.from_json(file.content)) if is_design else read_scenes(file)
        if not is_design:
            self._files[label] = file
            self._storage.save(files={label: vars(upload) for label, upload in self._files.items()})
        self._push_state(_State(label, self._state.entries | {label: entry}))

    def _make_unique_label(self, label: str) -> str:
        """Return ``label``, with a number appended if the menu already has it."""
        candidates = (f"{label} ({number})" if number > 1 else label for number in count(1))
        return next(name for name in candidates if name not in self._state.entries and name not in PRESETS)

    def _restore_entries(self, storage: Entries) -> None:
        """Restore the files, the drafts and the selected label from browser storage."""
        self._files = {label: Upload(**record) for label, record in storage.get("files", {}).items()}
        entries = self._state.entries | {label: read_scenes(file) for label, file in self._files.items()}
        entries |= {label: Draft.from_record(record) for label, record in storage.get("drafts", {}).items()}
        label = storage["label"] if storage.get("label") in [*entries, *PRESETS] else self._state.label
        self._set_state(_State(label, entries), is_new_source=True)

    def _push_state(self, state: _State, is_new_source: bool = True, slider: object = None) -> None:
        """Apply ``state`` as a new step of the history. Consecutive moves of one ``slider`` are one step."""
        if slider is None or slider is not self._active_slider:
            self._undo_stack.append(self._state)
        self._redo_stack.clear()
        self._set_state(state, is_new_source)
        self._active_slider = slider

    def _pop_state(self, stack: deque[_State], opposite_stack: deque[_State]) -> None:
        """Undo or redo: apply the top of ``stack``, and push the current state on ``opposite_stack``."""
        if stack:
            opposite_stack.append(self._state)
            state = stack.pop()
            self._set_state(state, is_new_source=state.origin != self._state.origin)

    def _set_state(self, state: _State, is_new_source: bool) -> None:
        """Display ``state``, notify the panel, and save the drafts in browser storage."""
        self._active_slider = None
        self._display_state(state)
        self._on_change(is_new_source)
        drafts = {label: item.to_record() for label, item in state.entries.items() if isinstance(item, Draft)}
        self._storage.save(label=state.label, drafts=drafts)

    def _display_state(self, state: _State) -> None:
        """Make ``state`` current, and set the controls to it without running their callbacks."""
        self._state, entry = state, state.get_selected_entry()
        self.error: ValueError | None = None
        self.undo_button.disabled, self.redo_button.disabled = not self._undo_stack, not self._redo_stack
        controls.set_visible(self._draft_widgets, isinstance(entry, Draft))
        self.save_button.clear_files()
        with self._panel.suppress_callbacks():
            controls.set_options(self.menu, [*PRESETS, *state.entries], state.label)
            if isinstance(entry, Draft):
                self._display_draft(entry)
                return
        self.source = entry
        detail = "with their places" if isinstance(entry, Grids) else "with no places, so drawn in a line"
        self._note.value = f"{len(entry):,} scenes of {len(entry.shapes)} shapes, {detail}."

    def _display_draft(self, draft: Draft) -> None:
        """Set the editor and its settings to ``draft``, and update ``source`` or ``error``."""
        try:
            self.source = design = draft.to_design()
        except ValueError as error:
            self.error, self.editor.rates, self._note.value = error, [], ""
        else:
            self.editor.rates, self._note.value = design.rates.tolist(), _describe_hidden_settings(design)
            self.save_button.offer()
        with self.editor.hold_sync():
            self.editor.set_palette(draft.base.shapes, include_unused=True)
            self.editor.mode = _EDITOR_MODES.get(draft.per_scene, "frequency")
            if normalize_cards(self.editor.value) != draft.cards:  # an echo would interrupt the next drag
                self.editor.value = draft.cards
        menu_options = {str(number): number for number in sorted({*range(1, 9), max(draft.per_scene, 1)})}
        menu_options |= {"Each by chance": INDEPENDENT} | (
            {"As listed": LISTED} if draft.base.lineups else {}
        )
        controls.set_options(self.per_scene_menu, menu_options, draft.per_scene)
        grid = tuple(draft.cards["grid"])
        grid_sizes = sorted({(side, side) for side in range(2, 11)} | {grid})
        controls.set_options(self.grid_menu, {"{}×{}".format(*size): size for size in grid_sizes}, grid)
        self.length_slider.stops = stops = sorted({*_LENGTH_STOPS, draft.base.length})
        self.length_slider.min, self.length_slider.max = stops[0], stops[-1]
        self.noise_slider.max = max(0.2, draft.base.noise)
        self.length_slider.value, self.noise_slider.value = draft.length, draft.noise
        self.pinned_checkbox.value = draft.pinned


def _create_initial_state(source: Source) -> _State:
    """Return the state that selects ``source``: as a preset if it equals one, or else as a custom entry."""
    example_design = Design(["AB", "CD", "EF"], length=30, grid=(4, 4))
    entries: dict[str, Entry] = {CUSTOM_DESIGN: Draft.from_design(example_design)}
    if not isinstance(source, Design):
        return _State(CUSTOM_SCENES, entries | {CUSTOM_SCENES: source})
    for label, create_design in PRESETS.items():
        if create_design() == source:
            return _State(label, entries)
    return _State(CUSTOM_DESIGN, {CUSTOM_DESIGN: Draft.from_design(source)})


def _describe_hidden_settings(design: Design) -> str:
    """Return HTML that describes the lineups and joins of ``design``, which have no controls."""
    note_text = "Scenes follow a list, and may show only part of a combo. " if design.lineups else ""
    return note_text + escape(" ".join(f"{join} appears whenever its shapes meet." for join in design.joins))
