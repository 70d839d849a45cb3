"""Reads the terminal without polling, and knows `esc` at once.

Textual's own reader wakes ten times a second, and holds a bare escape for 100 to 200 ms.
"""

import os
import select
from codecs import getincrementaldecoder
from contextlib import suppress

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

_ESCAPE = b"\x1b"
_ESCAPE_KEY = b"\x1b[27u"  # as the kitty protocol sends it, which leaves no doubt
_ESCAPE_SECONDS = 0.01  # A terminal writes a sequence in one go.


class KeyboardDriver(LinuxDriver):
    _stop: tuple[int, int] | None = None  # a pipe, whose closing ends the reader

    def start_application_mode(self) -> None:
        self._stop = os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def disable_input(self) -> None:
        stop, self._stop = self._stop, None
        if stop:
            os.close(stop[1])
        super().disable_input()
        if stop:
            os.close(stop[0])

    def run_input_thread(self) -> None:
        parser, decode = XTermParser(), getincrementaldecoder("utf-8")("replace").decode
        if (stop := self._stop) is None:
            return
        patience: float | None = None  # for the rest of a sequence
        while stop[0] not in (ready := select.select([self.fileno, stop[0]], [], [], patience)[0]):
            if not ready:
                messages, patience = parser.tick(), None
            elif data := self._read():
                text = decode(data)
                messages, patience = parser.feed(text) if text else (), ESCAPE_DELAY * 1.1
            else:
                return
            for message in messages:
                self.process_message(message)

    def _read(self) -> bytes:
        """Nothing once the terminal has closed."""
        with suppress(OSError):
            data = os.read(self.fileno, 4096)
            if data == _ESCAPE and not select.select([self.fileno], [], [], _ESCAPE_SECONDS)[0]:
                return _ESCAPE_KEY
            return data
        return b""
