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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        module, function = arguments.handler.split(":")
        exit_code: int = getattr(import_module(f"ralph_tui.cli.{module}"), function)(arguments)
        if sys.stdout:
            sys.stdout.flush()
    except RalphError as error:
        print(plain(f"ralph-tui: {error.cause}\n{error.mend}".strip()), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `ralph-tui tasks | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(plain(f"ralph-tui: {where}{error.strerror or error}."), file=sys.stderr)
        return 1
    return exit_code
