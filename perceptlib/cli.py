"""The ``perceptlib`` command.

The server's modules are imported inside the commands, so that the fork server and the compilation of
the models start before those slow imports.
"""

import argparse
import multiprocessing
import os
import signal
from pathlib import Path

from perceptlib._warmup import compile_all_kernels
from perceptlib.errors import InputError
from perceptlib.server import NOTEBOOK_DIRECTORY
from perceptlib.server.kernels.fork_server import fork_server
from perceptlib.server.lab import copy_notebooks, serve_lab
from perceptlib.server.store import RoomStore


def main(argv: list[str] | None = None) -> None:
    """Run the command that ``argv`` names. The default is ``sys.argv[1:]``."""
    parser = _build_parser()
    arguments = parser.parse_args(argv)
    if not 0 < arguments.port < 65536:
        parser.error(f"--port is {arguments.port}; give a number from 1 to 65535.")
    if arguments.max_pages is not None and arguments.max_pages < 1:
        parser.error(f"--max-pages is {arguments.max_pages}; give 1 or more.")
    if arguments.room in _COMMANDS or (arguments.room and arguments.command):
        parser.error(f"--room serves the dashboards only; leave out '{arguments.command or arguments.room}'.")
    try:
        _COMMANDS.get(arguments.command, _run_server)(arguments)
    except (OSError, InputError) as error:
        parser.exit(1, f"perceptlib: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\nperceptlib: stopped.\n")


def _run_server(arguments: argparse.Namespace) -> None:
    """Serve the pages with Voilà."""
    room = RoomStore(Path(arguments.room).resolve()) if arguments.room else None
    fork_server.start()
    # In a room the compilation has normal priority; otherwise each student's kernel would repeat it.
    _start_background_compilation(low_priority=room is None)
    from perceptlib.server.app import serve_pages

    serve_pages(NOTEBOOK_DIRECTORY, arguments.port, not arguments.no_browser, room, arguments.max_pages)


def _run_lab(arguments: argparse.Namespace) -> None:
    """Copy the notebooks to a directory, and open JupyterLab there."""
    copy_directory = Path(arguments.directory or "perceptlib-notebooks").resolve()
    for kept_path in copy_notebooks(copy_directory):
        print(f"Kept your {kept_path}; delete it to get the original back.")
    _start_background_compilation(low_priority=True)
    serve_lab(copy_directory, arguments.port, not arguments.no_browser)


def _run_export(arguments: argparse.Namespace) -> None:
    """Write the lessons as static HTML."""
    from perceptlib.server.export import export_lessons

    print("Open", export_lessons(NOTEBOOK_DIRECTORY, Path(arguments.directory or "site")))


def _run_warmup(_arguments: argparse.Namespace) -> None:
    """Compile the models in this process."""
    print("Compiling the models; this takes a while the first time.", flush=True)
    compile_all_kernels()


_COMMANDS = {"lab": _run_lab, "export": _run_export, "warm": _run_warmup}


def _start_background_compilation(low_priority: bool) -> None:
    """Compile the models in a daemon process while the server starts."""
    spawn_context = multiprocessing.get_context("spawn")
    spawn_context.Process(target=_compile_in_subprocess, args=[low_priority], daemon=True).start()


def _compile_in_subprocess(low_priority: bool) -> None:
    """Compile the models; with ``low_priority``, yield the CPU to the kernels of open pages."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the process without a traceback
    if low_priority and hasattr(os, "nice"):
        os.nice(19)
    compile_all_kernels()


def _build_parser() -> argparse.ArgumentParser:
    """Declare the commands and their options."""
    parser = argparse.ArgumentParser(
        prog="perceptlib",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        usage="%(prog)s [lab [DIR] | export [DIR] | warm] [options]",
        description="With no command, serve the dashboards and lessons on this computer.\n\n"
        "  lab [DIR]     copy the notebooks to DIR, never over an edited file, and open JupyterLab\n"
        "  export [DIR]  write the lessons to DIR as static HTML\n"
        "  warm          compile the models now, so that no page waits for it",
    )
    parser.add_argument("command", nargs="?", choices=_COMMANDS, help=argparse.SUPPRESS)
    parser.add_argument("directory", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, default=8866, metavar="N", help="first port to try (8866)")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and open nothing")
    parser.add_argument(
        "--room",
        nargs="?",
        const="perceptlib-room.sqlite",
        metavar="FILE",
        help="serve a class, behind a join code, and keep its work in FILE (%(const)s)",
    )
    parser.add_argument("--max-pages", type=int, metavar="N", help="pages open at once (what memory allows)")
    return parser
