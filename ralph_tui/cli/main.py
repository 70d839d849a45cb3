"""The entry point: runs one command, and turns expected errors into messages and exit codes."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from ralph_tui.errors import RalphError
from ralph_tui.process.supported import require_posix
from ralph_tui.text import plain

# Imports make many objects and little garbage. At Python's 700, collecting takes 30 ms of start-up.
_OBJECTS_PER_COLLECTION = 100_000
_WORK_ANYWHERE = {"-h", "--help", "--version"}


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    _fill_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if argv is None:
        argv = sys.argv[1:]
    try:
        exit_code = _run(argv)
        sys.stdout.flush()
    except RalphError as error:
        print(plain(f"ralph-tui: {error.cause}\n{error.hint}".strip()), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `ralph-tui tasks | head`.
        _drop_output()
        return 0
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(plain(f"ralph-tui: {where}{error.strerror or error}."), file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again as it exits, and complain in its own words.
            _drop_output()
        return 1
    return exit_code


def _run(argv: Sequence[str]) -> int:
    if _WORK_ANYWHERE.isdisjoint(argv):
        require_posix()
    from ralph_tui.cli.commands import cli
    from ralph_tui.cli.parsing import COMPLETION_VARIABLE, complete, run_command_line

    if request := os.environ.get(COMPLETION_VARIABLE):  # The user pressed Tab.
        return complete(cli, request)
    return run_command_line(cli, argv)


def _fill_closed_streams() -> None:
    """After `>&-`, the next file opened would become stdout: a lock, or the journal."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            fd = os.open(os.devnull, os.O_RDWR)  # The lowest free number, which is the stream's.
            os.set_inheritable(fd, True)
            setattr(sys, name, os.fdopen(fd, mode, errors="replace"))


def _drop_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
