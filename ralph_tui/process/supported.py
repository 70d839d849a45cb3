"""Refuses a system on which the program cannot work. This module must import on any system."""

import sys

from ralph_tui.errors import RalphError


def require_posix() -> None:
    if sys.platform == "win32" or not _has_file_locks():
        raise RalphError(
            "This program does not run on Windows itself.",
            "Use WSL: run `wsl --install`, then install ralph-tui inside it.",
        )


def _has_file_locks() -> bool:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        return False
    return True
