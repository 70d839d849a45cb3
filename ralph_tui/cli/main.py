"""The entry point. A command's module is imported only when it runs, so `status` starts fast."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ralph_tui.cli.arguments import parse
from ralph_tui.errors import RalphError
from ralph_tui.text import plain


def main(argv: Sequence[str] | None = None) -> int:
    _fill_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        module, function = arguments.handler.split(":")
        exit_code: int = getattr(import_module(f"ralph_tui.cli.{module}"), function)(arguments)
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


def _fill_closed_streams() -> None:
    """After `>&-`, the next file opened would become stdout: a lock, or the journal."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            fd = os.open(os.devnull, os.O_RDWR)  # The lowest free number, which is the stream's.
            os.set_inheritable(fd, True)
            setattr(sys, name, os.fdopen(fd, mode, errors="replace"))


def _drop_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
