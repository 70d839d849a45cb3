"""Gives the terminal to another program, such as an editor or a shell."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


def run_in_foreground(argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> int:
    """Blocks until it ends, and returns its exit code."""
    # The terminal's ctrl+c is that program's now. A handler, unlike SIG_IGN, is not inherited.
    old_handlers = {
        number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)
    }
    try:
        return subprocess.run(argv, cwd=cwd, env=env, check=False).returncode
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
