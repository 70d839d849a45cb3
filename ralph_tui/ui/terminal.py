"""Leaves in good order on a signal, and never outlives the terminal."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_GRACE_SECONDS = 2
_SAVE_TITLE = b"\x1b[22;2t"
_RESTORE_TITLE = b"\x1b]2;\x1b\\\x1b[23;2t"  # Cleared first, for terminals that save none.


@contextmanager
def guarded_terminal(leave: Callable[[], object]) -> Iterator[None]:
    """`leave` is called on another thread. A signal becomes the exit code afterwards."""
    received: list[int] = []

    def on_signal(number: int, _frame: object = None) -> None:
        received.append(number)
        if not os.isatty(0):
            _let_go()
        # A handler interrupts the event loop without waking it, perhaps while it holds a lock.
        threading.Thread(target=leave, daemon=True).start()

    def await_hangup() -> None:
        # No SIGHUP comes under nohup or setsid, nor from a shell that keeps it to itself.
        poller = select.poll()
        poller.register(0, 0)
        if any(event & (select.POLLHUP | select.POLLERR) for _, event in poller.poll()):
            on_signal(signal.SIGHUP)

    before = {number: signal.signal(number, on_signal) for number in _SIGNALS}
    if os.isatty(0):
        threading.Thread(target=await_hangup, daemon=True).start()
    _write(_SAVE_TITLE)
    try:
        yield
    finally:
        _write(_RESTORE_TITLE)
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            sys.exit(128 + received[0])


def _write(escape: bytes) -> None:
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, escape)


def _let_go() -> None:
    """Textual's writer dies on a closed terminal, and the app may then wait for it for ever."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [128 + signal.SIGHUP])
    deadline.daemon = True
    deadline.start()
