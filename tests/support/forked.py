"""Runs the real command in a process of its own, forked from one that has done the imports.

Imports are over half of a short command's time, and the suite runs thousands of commands.
"""

import multiprocessing.forkserver
import os
import sys
import tempfile
from pathlib import Path

_PRELOADED = [
    "git.cmd",
    "markdown_it",
    *(f"ralph_tui.cli.{name}" for name in ("main", "commands", "run", "headless", "history")),
    *(f"ralph_tui.cli.{name}" for name in ("control", "doctor", "init")),
    *(f"ralph_tui.engine.modes.{name}" for name in ("plain", "gate", "lanes")),
    "ralph_tui.report.as_json",
    __name__,
]
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(_PRELOADED)


def _read_at_start_up():
    return {
        name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "L", "TZ"))
    }


_AT_FIRST = _read_at_start_up()


def start_server():
    """Before any test has changed the environment."""
    multiprocessing.forkserver.ensure_running()


def can_fork():
    """False if the test has set something that Python reads only as it starts."""
    return _read_at_start_up() == _AT_FIRST


def run_forked(arguments, directory, timeout):
    """Returns the exit code, stdout and stderr."""
    umask = os.umask(0)
    os.umask(umask)
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        settings = (arguments, directory, dict(os.environ), umask, out, err)
        process = _context.Process(target=_run, args=settings)
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, "the command never ended"
        finally:
            process.kill()
        return process.exitcode, out.read_text(), err.read_text()


def _run(arguments, directory, environment, umask, out, err):
    from ralph_tui.cli.main import main

    for number, path in enumerate((os.devnull, out, err)):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    os.environ.clear()
    os.environ.update(environment)
    os.umask(umask)
    os.chdir(directory)
    sys.argv = ["ralph-tui", *arguments]
    sys.exit(main())
