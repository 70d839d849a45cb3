"""Textual's terminal driver, changed to read `esc` at once and to set the window title.

Textual's own reader holds a bare escape for 100 to 200 ms, and wakes ten times a second. Replacing
it takes a private module. This is the only file that uses one, and why the version is pinned.
"""

import os
import select
import signal
import threading
from codecs import getincrementaldecoder
from contextlib import suppress

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

_ESCAPE = b"\x1b"
_ESCAPE_KEY = b"\x1b[27u"  # as the kitty protocol sends it, which starts no other sequence
_ESCAPE_SECONDS = 0.004  # A terminal writes a whole sequence at once.


class TerminalDriver(LinuxDriver):
    _stop_pipe: tuple[int, int] | None = None  # Closing its write end stops the reader.

    def start_application_mode(self) -> None:
        self._stop_pipe = os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._app.watch(self._app, "title", self._set_title)

    def disable_input(self) -> None:
        pipe, self._stop_pipe = self._stop_pipe, None
        if pipe:
            os.close(pipe[1])
        super().disable_input()
        if pipe:
            os.close(pipe[0])

    def run_input_thread(self) -> None:
        if self._stop_pipe is None:
            return
        stop = self._stop_pipe[0]
        parser = XTermParser()
        decoder = getincrementaldecoder("utf-8")("replace")
        timeout: float | None = None  # for the rest of a sequence
        while True:
            readable = select.select([self.fileno, stop], [], [], timeout)[0]
            if stop in readable:
                return
            if readable:
                data = self._read()
                if not data:
                    _report_hangup()
                    return
                text = decoder.decode(data)
                messages = parser.feed(text) if text else ()
                timeout = ESCAPE_DELAY * 1.1
            else:
                messages = parser.tick()
                timeout = None
            for message in messages:
                self.process_message(message)

    def _read(self) -> bytes:
        """The next bytes from the terminal; none once it has closed."""
        with suppress(OSError):
            data = os.read(self.fileno, 4096)
            if data == _ESCAPE and not select.select([self.fileno], [], [], _ESCAPE_SECONDS)[0]:
                return _ESCAPE_KEY
            return data
        return b""

    def _set_title(self, title: str) -> None:
        if self._stop_pipe:  # Otherwise the terminal is an editor's, or the shell's again.
            self.write(f"\x1b]2;{title}\x1b\\")


def _report_hangup() -> None:
    """No SIGHUP comes under nohup or setsid, and on macOS `poll` does not see a hang-up."""
    if main_thread := threading.main_thread().ident:
        signal.pthread_kill(main_thread, signal.SIGHUP)
