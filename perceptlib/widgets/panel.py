"""The base class of every dashboard and lesson widget: guarded callbacks and background jobs."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from html import escape
from operator import call
from typing import ClassVar, Generic, TypeVar

import anywidget
import ipywidgets

from perceptlib.widgets.assets import read_assets
from perceptlib.widgets.browser_storage import BrowserStorage, Entries
from perceptlib.widgets.errors import OptionHints, format_error

Result = TypeVar("Result")
Callback = Callable[[], object]

#: Held while widgets or plots change, because JupyterLab and background jobs call from other threads.
PAGE_LOCK = threading.RLock()
#: The duration of a control's callback after which the figures are marked as updating.
SLOW_CALLBACK_SECONDS = 0.3


def set_stale(widget: ipywidgets.DOMWidget, stale: bool, updating: bool = False) -> None:
    """Set whether ``widget`` is dimmed, labelled as out of date and stripped of its download buttons.

    With ``updating``, the label says that a new result is being computed.
    """
    css_classes = [name for name in widget._dom_classes if name not in ("pl-stale", "pl-updating")]
    if stale:
        css_classes += ["pl-stale", "pl-updating"] if updating else ["pl-stale"]
    widget._dom_classes = css_classes


class Banner(ipywidgets.HTML):
    """A coloured banner of plain text, which takes no space while it is empty.

    Attributes
    ----------
    level : str
        The level of the current text, or ``""`` if there is none.
    """

    def __init__(self) -> None:
        super().__init__(_dom_classes=["pl-message"])
        self.level = ""

    def show_message(self, text: str, level: str = "info") -> None:
        """Display ``text``, escaped, at ``level``: info, good, warning or error. Empty text hides it."""
        role = "alert" if level == "error" else "status"
        self.level = level if text else ""
        self.value = f'<div class="pl-{level}" role="{role}">{escape(text)}</div>' if text else ""

    def clear(self) -> None:
        """Hide the banner."""
        self.show_message("")


class _RenderNotifier(anywidget.AnyWidget):
    """An invisible widget that loads the style sheet and messages the kernel once it is rendered."""

    _esm = "export default { render({ model }) { model.send({}); } };"
    _css = read_assets("style.css")


@dataclass
class _Job(Generic[Result]):
    """The arguments of one call of ``Panel.run``."""

    steps: Iterator[Result]
    on_result: Callable[[Result], object]
    pending_outputs: list[ipywidgets.DOMWidget]
    on_cancel: Callback
    skip_repeats: bool
    last_result: object = field(default_factory=object)  # initially identical to no result

    def deliver_result(self, result: Result) -> None:
        """Pass ``result`` to ``on_result``, and mark the outputs as current."""
        if not (self.skip_repeats and result is self.last_result):
            self.last_result = result
            self.on_result(result)
            self.release_outputs(stale=False)

    def release_outputs(self, stale: bool) -> None:
        """Stop marking the outputs as updating. Only the first call has an effect."""
        while self.pending_outputs:
            set_stale(self.pending_outputs.pop(), stale)


class Panel(ipywidgets.VBox):
    """A column of widgets that displays the errors of its callbacks and runs background jobs.

    A subclass creates its controls, connects them with :meth:`on_change` and :meth:`on_click`, and then
    calls :meth:`arrange`. Voilà discards an exception that a plain ipywidgets callback raises.

    Attributes
    ----------
    message : Banner
        The banner in which errors appear.
    option_hints : mapping
        The advice to display in place of each ``Hint.option`` that this page has a control for.
    """

    option_hints: ClassVar[OptionHints] = {}

    def __init__(self) -> None:
        super().__init__(_dom_classes=["pl-panel"])
        self.message = Banner()
        notifier = _RenderNotifier(_dom_classes=["pl-hidden"])
        notifier.on_msg(lambda *_: self._mark_rendered())
        self._invisible_widgets: list[ipywidgets.Widget] = [notifier]
        self._is_rendered = False
        self._change_callbacks: set[Callback] = set()
        self._deferred_callbacks: dict[Callback, None] | None = None  # an ordered set
        # By job name: the unfinished job, the thread that runs such jobs in turn, and its last submission.
        self._jobs: dict[str, _Job] = {}
        self._executors: dict[str, ThreadPoolExecutor] = {}
        self._futures: dict[str, Future[None]] = {}

    def arrange(self, *rows: ipywidgets.Widget) -> None:
        """Set the panel's content.

        Parameters
        ----------
        *rows : ipywidgets.Widget
            The widgets to display from top to bottom, below :attr:`message`.
        """
        self.children = (*self._invisible_widgets, self.message, *rows)

    def keep(self, key: str, restore: Callable[[Entries], object]) -> BrowserStorage:
        """Create storage in the browser, so that the page's state survives a reload.

        Call this before :meth:`arrange`.

        Parameters
        ----------
        key : str
            The name of the storage, such as ``"fit/1"``.
        restore : callable
            Called with the saved entries, by name, when the page opens and the browser has any.

        Returns
        -------
        BrowserStorage
            The storage, whose ``save`` method writes entries.
        """
        storage = BrowserStorage(key, lambda entries: self.call_guarded(partial(restore, entries)))
        self._invisible_widgets.append(storage)
        return storage

    def on_change(self, controls: Iterable[ipywidgets.Widget], callback: Callback) -> None:
        """Register a callback for changes of value.

        Parameters
        ----------
        controls : iterable of ipywidgets.Widget
            The widgets whose ``value`` is observed.
        callback : callable
            Called with no arguments. The figures are marked as stale if it is slow or raises.
        """
        self._change_callbacks.add(callback)
        for control in controls:
            control.observe(lambda _: self.call_guarded(callback), "value")

    def on_click(self, button: ipywidgets.Button, callback: Callback) -> None:
        """Register a callback for clicks.

        Parameters
        ----------
        button : ipywidgets.Button
            The button.
        callback : callable
            Called with no arguments.
        """
        button.on_click(lambda _: self.call_guarded(callback))

    def call_guarded(self, callback: Callback, clear_error: bool = True) -> None:
        """Call a function under ``PAGE_LOCK``, and display any exception in :attr:`message`.

        Parameters
        ----------
        callback : callable
            Called with no arguments. Inside :meth:`batch_changes`, the call is deferred.
        clear_error : bool, optional
            Whether to remove the previous error first.
        """
        with PAGE_LOCK:
            if self._deferred_callbacks is not None:
                self._deferred_callbacks[callback] = None
                return
            if clear_error:
                self.message.clear()
                self.remove_class("pl-failed")
            try:
                with self._mark_stale_figures() if callback in self._change_callbacks else nullcontext():
                    callback()
            except Exception as error:
                self.message.show_message(self.format_error(error), "error")

    def format_error(self, error: Exception | str) -> str:
        """Format an error or a message with this page's :attr:`option_hints`.

        Parameters
        ----------
        error : Exception or str
            The error, or a ``Message``.

        Returns
        -------
        str
            Plain text without Python-only advice.
        """
        return format_error(error, self.option_hints)

    @contextmanager
    def suppress_callbacks(self) -> Iterator[Iterable[Callback]]:
        """Return a context in which controls can be set without running their callbacks.

        Yields
        ------
        iterable of callable
            The callbacks that have been suppressed so far.
        """
        with PAGE_LOCK:
            outer_callbacks, self._deferred_callbacks = self._deferred_callbacks, {}
            try:
                yield self._deferred_callbacks
            finally:
                self._deferred_callbacks = outer_callbacks

    @contextmanager
    def batch_changes(self) -> Iterator[None]:
        """Return a context in which to set several controls. Each of their callbacks runs once at its end.

        Yields
        ------
        None
        """
        with PAGE_LOCK:
            with self.suppress_callbacks() as callbacks:
                yield
            for callback in callbacks:
                self.call_guarded(callback, clear_error=False)

    def run(
        self,
        steps: Iterator[Result],
        on_result: Callable[[Result], object] | None = None,
        job: str = "main",
        outputs: Sequence[ipywidgets.DOMWidget] = (),
        on_cancel: Callback = lambda: None,
        skip_repeats: bool = False,
    ) -> None:
        """Advance an iterator on a background thread, and display each result.

        The job starts once the panel is rendered: earlier results would be lost in transit, and the work
        would delay the loading of the page.

        Parameters
        ----------
        steps : iterator
            The work. A job can be cancelled only between steps, and a busy kernel is never culled, so
            keep the steps short and their number bounded.
        on_result : callable, optional
            Called with each result, under ``PAGE_LOCK``. By default each result is itself called.
        job : str, optional
            The name of the job. An unfinished job of the same name is cancelled.
        outputs : sequence of ipywidgets.DOMWidget, optional
            The widgets to mark as stale until the first result is displayed.
        on_cancel : callable, optional
            Called if the job is cancelled or replaced before its end.
        skip_repeats : bool, optional
            Whether to ignore a result that is the same object as the previous one.
        """
        with PAGE_LOCK:
            self.cancel_jobs(job)
            for output in outputs:
                set_stale(output, True, updating=True)
            self._jobs[job] = _Job(steps, on_result or call, list(outputs), on_cancel, skip_repeats)
            if self._is_rendered:
                self._submit_job(job)

    def run_once(
        self,
        function: Callable[[], Result],
        on_result: Callable[[Result], object],
        job: str = "main",
        outputs: Sequence[ipywidgets.DOMWidget] = (),
    ) -> None:
        """Run a background job that has a single step.

        Parameters
        ----------
        function : callable
            The work, called with no arguments.
        on_result : callable
            Called with the return value of ``function``, under ``PAGE_LOCK``.
        job : str, optional
            The name of the job. An unfinished job of the same name is cancelled.
        outputs : sequence of ipywidgets.DOMWidget, optional
            The widgets to mark as stale until the result is displayed.
        """
        self.run(map(call, [function]), on_result, job, outputs)

    def is_running(self, job: str = "main") -> bool:
        """Return whether a job is unfinished.

        Parameters
        ----------
        job : str, optional
            The name of the job.

        Returns
        -------
        bool
            True from :meth:`run` until the job ends or is cancelled.
        """
        return job in self._jobs

    def cancel_jobs(self, *names: str) -> None:
        """Cancel jobs, so that none of their further results is displayed.

        Parameters
        ----------
        *names : str
            The names of the jobs; by default ``"main"``.
        """
        with PAGE_LOCK:
            for name in names or ["main"]:
                if job := self._jobs.pop(name, None):
                    job.release_outputs(stale=True)
                    job.on_cancel()

    def wait_for_jobs(self) -> None:
        """Block until every job has ended. This is for scripts and tests; in a callback it deadlocks."""
        self._mark_rendered()
        while pending_futures := [future for future in list(self._futures.values()) if not future.done()]:
            pending_futures[0].result()

    def _mark_rendered(self) -> None:
        """Start the jobs that were waiting for the panel to be rendered."""
        with PAGE_LOCK:
            if not self._is_rendered:
                self._is_rendered = True
                for name in self._jobs:
                    self._submit_job(name)

    def _submit_job(self, name: str) -> None:
        """Queue the job called ``name`` behind any cancelled one that is still in its last step."""
        executor = self._executors.setdefault(name, ThreadPoolExecutor(1))
        self._futures[name] = executor.submit(self._execute_job, name, self._jobs[name])

    def _execute_job(self, name: str, job: _Job) -> None:
        """Advance ``job`` until it ends, raises or is no longer the job called ``name``."""
        try:
            while self._jobs.get(name) is job:
                result = next(job.steps)
                with PAGE_LOCK:
                    if self._jobs.get(name) is job:
                        self.call_guarded(partial(job.deliver_result, result), clear_error=False)
        except Exception as error:
            with PAGE_LOCK:
                if self._jobs.get(name) is job:
                    self._jobs.pop(name).release_outputs(stale=True)
                    if not isinstance(error, StopIteration):
                        self.message.show_message(self.format_error(error), "error")

    @contextmanager
    def _mark_stale_figures(self) -> Iterator[None]:
        """Mark the figures as stale while the block is slow, as during compilation, or if it raises."""
        timer = threading.Timer(SLOW_CALLBACK_SECONDS, self.add_class, ["pl-slow"])
        timer.start()
        try:
            yield
        except Exception:
            self.add_class("pl-failed")
            raise
        finally:
            timer.cancel()
            timer.join()
            self.remove_class("pl-slow")
