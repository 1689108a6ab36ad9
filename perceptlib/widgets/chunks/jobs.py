"""Run samplers as background jobs, in short steps that each yield the whole result so far.

A step with nothing new yields the previous object again, which ``Panel.run`` skips with ``skip_repeats``.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from html import escape
from typing import NamedTuple, TypeVar

from perceptlib.chunks import PlacesPrior, Posterior, Sampler
from perceptlib.chunks.posterior import ConvergenceStatus

Key = TypeVar("Key")
Result = TypeVar("Result")

#: The minimum interval between redraws while a sampler runs. They share one core with it.
FRAME_SECONDS = 0.3
STEP_SECONDS = 0.02
COMPILING_TEXT = "Starting. The very first start compiles the sampler, which takes a little while."


class SamplerProgress(NamedTuple):
    """A snapshot of a sampler.

    Attributes
    ----------
    posterior : Posterior
        The posterior so far.
    fraction : float
        The fraction of the work that is complete, from 0 to 1.
    done : bool
        Whether the sampler has stopped.
    """

    posterior: Posterior
    fraction: float
    done: bool

    @property
    def state(self) -> str:
        """The state of convergence in one or two words, for display."""
        if self.posterior.converged:
            return "converged"
        return "not converged" if self.done else "sampling…"

    @property
    def can_continue(self) -> bool:
        """Whether more sampling could help."""
        return not self.posterior.converged and self.posterior.status is not ConvergenceStatus.SIZE_LIMIT

    @property
    def caption(self) -> str:
        """The caption for a plot of the most probable network."""
        caption = f"Probability {self.posterior.best_probability:.2f}. Circle: how often a latent is on."
        return f"{caption} Dashed: silences." if (self.posterior.best.weights < 0).any() else caption

    def format_status(self, hint: str, has_continue_button: bool = True) -> str:
        """Return a line of HTML. ``hint`` is an imperative clause to show if the runs have not converged."""
        if self.posterior.converged:
            is_untempered = self.posterior.status is ConvergenceStatus.CONVERGED_UNTEMPERED
            caveat = " A distant network could be better." if is_untempered else ""
            return f"<b>Converged:</b> {self.posterior.runs} runs agree.{caveat}"
        if not self.done:
            return f'<b>Sampling…</b> <progress value="{self.fraction:.2f}" aria-label="Progress"></progress>'
        prefix = "Keep going, or" if has_continue_button and self.can_continue else "To mend that,"
        return f'<span class="pl-problem">{escape(self.posterior.diagnosis.problem)} {prefix} {hint}.</span>'


def iterate_sampler(
    create_sampler: Callable[[], Sampler], include_initial: bool = False
) -> Iterator[SamplerProgress]:
    """Run a sampler to its end, and yield after each short step.

    Parameters
    ----------
    create_sampler : callable
        Returns the sampler. It is called at the first step, in the background, since it may compile.
    include_initial : bool, optional
        Whether to begin with the sampler's state before any step, which is available almost immediately.

    Yields
    ------
    SamplerProgress
        The latest snapshot. A new one is taken first, last, and once a frame in between.
    """
    sampler = create_sampler()
    if include_initial:
        yield SamplerProgress(sampler.posterior(), sampler.progress, done=False)

    next_frame_time = 0.0
    while True:
        # The initial state of the spatial learner needs little compilation, so it is shown first.
        if next_frame_time or not isinstance(sampler.prior, PlacesPrior):
            sampler.advance(STEP_SECONDS)
        start_time = time.monotonic()
        is_new_frame = sampler.done or start_time > next_frame_time
        if is_new_frame:
            progress = SamplerProgress(sampler.posterior(), sampler.progress, sampler.done)
            progress.posterior.log_probability([])  # fills a cache here, outside the lock held while drawing
        yield progress
        if progress.done:
            return
        if is_new_frame:
            next_frame_time = _schedule_frame(start_time)


def interleave_jobs(jobs: Mapping[Key, Iterator[Result]]) -> Iterator[dict[Key, Result]]:
    """Advance ``jobs`` round-robin, and after each step yield the latest result of each that has one."""
    latest_results: dict[Key, Result] = {}
    queue = deque(jobs)
    while queue:
        key = queue.popleft()
        result = next(jobs[key], None)
        if result is not None:
            queue.append(key)
            if result is not latest_results.get(key):
                latest_results = latest_results | {key: result}
            yield latest_results


def throttle_results(results: Iterator[Result]) -> Iterator[Result]:
    """Yield a new item of ``results`` once a frame and at the end, and otherwise repeat the previous one."""
    next_frame_time = 0.0
    for result in results:
        start_time = time.monotonic()
        if start_time > next_frame_time:
            frame_result = result
            yield frame_result
            next_frame_time = _schedule_frame(start_time)
        else:
            yield frame_result
    if next_frame_time:
        yield result


def _schedule_frame(start_time: float) -> float:
    """Return the time of the next frame, which is later if the one begun at ``start_time`` was slow."""
    now = time.monotonic()
    return now + min(max(FRAME_SECONDS, 3 * (now - start_time)), 5 * FRAME_SECONDS)
