"""The panel that shows one Markov chain proposing, accepting and rejecting moves."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from perceptlib import chunks
from perceptlib.chunks import Step
from perceptlib.chunks.models.selection import SINGLE_PARENT_PRIOR, ChunkPrior
from perceptlib.errors import InputError
from perceptlib.plots.chunk_diagrams import NetworkPlot
from perceptlib.plots.chunk_results import TracePlot
from perceptlib.plots.style import truncate_text
from perceptlib.widgets import controls, layout
from perceptlib.widgets.figure import LiveFigure, make_scrollable
from perceptlib.widgets.markup import format_table
from perceptlib.widgets.panel import Banner, Panel

#: A function that returns scenes, or None if there are none yet, and a prior.
ExampleFactory = Callable[[], tuple[chunks.Scenes | chunks.Grids | None, ChunkPrior]]

EXAMPLES: dict[str, ExampleFactory] = {
    "Pilot 2: 30 scenes of four pairs": lambda: (chunks.pilot(2).scenes(rng=0), chunks.Prior()),
    "Four scenes: AB, AB, C, ABC": lambda: (chunks.as_scenes(["AB", "AB", "C", "ABC"]), chunks.Prior()),
    "Experiment 3, one latent a shape": lambda: (chunks.experiment(3).scenes(rng=0), SINGLE_PARENT_PRIOR),
    "Experiment 3, with places": lambda: (chunks.experiment(3).grids(rng=0), chunks.PlacesPrior()),
    "Experiment 4, the paper's prior": lambda: (chunks.experiment(4).scenes(rng=0), chunks.Prior()),
}
#: Limits on the steps of one chain, of one skip, and of one playback. A busy kernel is never culled.
MAX_CHAIN_STEPS, MAX_SKIP_STEPS, MAX_PLAYBACK_STEPS = 5000, 200, 600
_INTRODUCTION = (
    "The sampler proposes a change. It always takes one with a log ratio above 0, and others by chance. In "
    "the long run it spends time in each network in proportion to its posterior probability."
)


class SamplerStepper(Panel):
    """One untempered Metropolis-Hastings chain, shown one proposal at a time.

    Parameters
    ----------
    custom_example : callable, optional
        An extra entry for the menu of scenes. It is called at each restart, and returns scenes and a prior.

    Attributes
    ----------
    steps : list of Step
        The steps of the current chain.
    """

    def __init__(self, custom_example: ExampleFactory | None = None) -> None:
        super().__init__()
        custom_entry = {"Those of “Design and learn”": custom_example} if custom_example else {}
        self.example_menu = controls.dropdown("Scenes", EXAMPLES | custom_entry)
        self.step_button, self.play_button = controls.button("Step", primary=True), controls.button("Play")
        self.skip_button = controls.button("Skip to a new structure")
        restart_button = controls.button("Restart")
        self._all_moves_checkbox = controls.checkbox("Also bolder moves, such as split and merge")
        self._speed_slider = controls.count_slider("Steps a second, in play", 3, 1, 15)
        self._banner, self._ratio_note, self._move_table = Banner(), layout.note(), layout.html()
        proposal_plot = NetworkPlot(title="Proposed network (changes in orange)")
        trace_plot = TracePlot(title="How well the current network explains the scenes", x="Step")
        self.current_figure = LiveFigure(NetworkPlot(title="Current network"), "current-network")
        self.proposal_figure = LiveFigure(proposal_plot, "proposed-network")
        self.trace_figure, self._seed = LiveFigure(trace_plot, "trace"), -1
        self.on_change([self.example_menu, self._all_moves_checkbox], self._restart_chain)
        self.on_click(restart_button, self._restart_chain)
        self.on_click(self.step_button, self._advance_chain)
        self.on_click(self.skip_button, partial(self._advance_chain, MAX_SKIP_STEPS))
        self.on_click(self.play_button, self._toggle_playback)
        button_row = layout.row(self.step_button, self.play_button, restart_button, self.skip_button)
        input_widgets = self.example_menu, self._all_moves_checkbox, button_row, self._speed_slider
        sidebar = layout.sidebar(layout.note(_INTRODUCTION), *input_widgets, self._move_table)
        network_row = layout.row(self.current_figure, self.proposal_figure)
        trace_view = make_scrollable(self.trace_figure)
        self.arrange(
            layout.row(sidebar, layout.column(network_row, self._banner, self._ratio_note, trace_view))
        )
        self.call_guarded(self._restart_chain)

    def restart_if_outdated(self) -> None:
        """Restart the chain if ``custom_example`` is selected and its scenes or its prior have changed."""
        if self.example_menu.label not in EXAMPLES:
            scenes, prior = self.example_menu.value()
            if scenes is not self._scenes or prior != self._prior:
                self.call_guarded(self._restart_chain)

    def _restart_chain(self) -> None:
        """Start a chain with the next seed, and show its first step."""
        self.cancel_jobs()
        self._seed += 1
        self._scenes, self._prior = self.example_menu.value()
        for button in (self.step_button, self.play_button, self.skip_button):
            button.disabled = self._scenes is None
        if self._scenes is None:
            hint = "Mend its design, or wait, and restart."
            raise InputError("“Design and learn” has no scenes just now.", hint, parameter="scenes")
        create_sampler = partial(chunks.Sampler, self._scenes, self._prior, rng=self._seed, tempering=False)
        has_all_moves = self._all_moves_checkbox.value
        self._sampler = create_sampler() if has_all_moves else create_sampler(moves=chunks.SIMPLE_MOVES)
        self.steps: list[Step] = []
        # The log-likelihood of the initial state and after each step, and that of each rejected proposal.
        self._chain_trace: list[float] = []
        self._rejected_trace = [math.nan]
        self._advance_chain()

    def _toggle_playback(self) -> None:
        """Start or pause playback."""
        if self.is_running():
            self.cancel_jobs()
        else:
            self.run(self._iterate_playback(), on_cancel=self._reset_play_button)
            self.play_button.description = "Pause"

    def _reset_play_button(self) -> None:
        """Label the button for the start of playback."""
        self.play_button.description = "Play"

    def _iterate_playback(self) -> Iterator[Callable[[], None]]:
        """Yield the action for each tick of playback, at the selected speed. The last one pauses it."""
        for _ in range(MAX_PLAYBACK_STEPS):
            yield self._advance_chain
            time.sleep(1 / self._speed_slider.value)
        yield self.cancel_jobs

    def _advance_chain(self, max_step_count: int = 1) -> None:
        """Take up to ``max_step_count`` steps, stop at one that changes the structure, and show the last."""
        if len(self.steps) >= MAX_CHAIN_STEPS:
            self.cancel_jobs()
            raise InputError(f"That was {MAX_CHAIN_STEPS:,} steps.", "Restart to watch another chain.")
        for _ in range(max_step_count):
            step = self._sampler.step()
            if not self.steps:
                self._chain_trace.append(step.current.log_likelihood(self._scenes))
            self.steps.append(step)
            proposed_log_likelihood = self._chain_trace[-1] + step.log_likelihood_ratio
            self._chain_trace.append(proposed_log_likelihood if step.accepted else self._chain_trace[-1])
            self._rejected_trace.append(math.nan if step.accepted else proposed_log_likelihood)
            if step.accepted and sorted(step.proposed.labels) != sorted(step.current.labels):
                break
        self.current_figure.update(step.current, _format_latents(step.current))
        self.proposal_figure.update(step.proposed, _format_latents(step.proposed), against=step.current)
        self.trace_figure.update(self._chain_trace, self._rejected_trace)
        outcome, level = ("✓ accepted", "good") if step.accepted else ("✗ rejected", "warning")
        self._banner.show_message(f"Step {len(self.steps):,}, “{step.move}” move: {outcome}", level)
        self._ratio_note.value, self._move_table.value = _format_ratio(step), _format_move_table(self.steps)


def _format_latents(network: chunks.Network) -> str:
    """Return a one-line list of the latents of ``network``."""
    return truncate_text(", ".join(network.labels), 60)


def _format_ratio(step: Step) -> str:
    """Return HTML with the acceptance probability of ``step``, and the three terms of its log ratio."""
    if not math.isfinite(step.log_ratio):
        return "It had no chance: the prior rules this network out."
    probability = math.exp(min(step.log_ratio, 0))
    percent_text = "under 0.1%" if probability < 0.001 else f"{100 * probability:.3g}%"
    return (
        f"Its chance was <b>{percent_text}</b>. Log ratio <b>{step.log_ratio:z.1f}</b> = "
        f"fit to the scenes <b>{step.log_likelihood_ratio:z.1f}</b> + "
        f"prior <b>{step.log_prior_ratio:z.1f}</b> + "
        f"ease of undoing the move <b>{step.log_proposal_ratio:z.1f}</b>"
    ).replace(">-", ">−")


def _format_move_table(steps: list[Step]) -> str:
    """Return an HTML table of how often each move was proposed and accepted."""
    proposal_counts = Counter(step.move for step in steps)
    acceptance_counts = Counter(step.move for step in steps if step.accepted)
    rows = ([move, proposal_counts[move], acceptance_counts[move]] for move in sorted(proposal_counts))
    return format_table(["Move", "Tried", "Taken"], rows, scrollable=False)
