"""Runs a program on a pseudo-terminal and reads its screen.

As a script: terminal.py COMMAND STEPS, where STEPS is JSON: [[text to wait for, keys], ...].
"""

import fcntl
import json
import os
import re
import select
import shlex
import subprocess
import sys
import termios
import time

import pyte

# Keyboard-protocol and mode queries, which pyte would print as text.
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[(?:[<>=][0-9;]*u|\?[0-9]+\$p)")


class Terminal:
    def __init__(self, argv, cwd=None, env=None, size=(120, 36)):
        self.raw = bytearray()
        self._parsed = 0
        self._screen = pyte.Screen(*size)
        self._parser = pyte.ByteStream(self._screen)
        self._ours, self.tty = os.openpty()
        termios.tcsetwinsize(self.tty, size[::-1])
        self.modes_before = termios.tcgetattr(self.tty)
        # A test runner's COLUMNS and LINES would outweigh the terminal's own size.
        inherited = {k: v for k, v in (env or os.environ).items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**inherited, "TERM": "xterm-256color"},
            stdin=self.tty,
            stdout=self.tty,
            stderr=self.tty,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.kill()
        self.hang_up()
        self.process.wait()

    @property
    def text(self):
        self._parser.feed(_UNKNOWN_TO_PYTE.sub(b"", self.raw[self._parsed :]))
        self._parsed = len(self.raw)
        return "\n".join(self._screen.display)

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def wait_for(self, wanted, timeout=150):
        holds = wanted if callable(wanted) else lambda: wanted in self.text
        deadline = time.monotonic() + timeout
        while not holds():
            assert time.monotonic() < deadline, f"never saw {wanted}:\n{self.text}"
            self.read()

    def read(self, patience=0.02):
        if readable := select.select([self._ours], [], [], patience)[0]:
            self.raw += os.read(self._ours, 2**20)
        return bool(readable)

    def exit_code(self):
        self.wait_for(lambda: self.process.poll() is not None)
        while self.read(0):
            pass
        return self.process.returncode

    def hang_up(self):
        if self._ours is not None:
            os.close(self._ours)
            os.close(self.tty)
            self._ours = None


if __name__ == "__main__":
    with Terminal(shlex.split(sys.argv[1])) as terminal:
        for text, keys in json.loads(sys.argv[2]):
            terminal.wait_for(text)
            terminal.press(keys)
        sys.exit(terminal.exit_code())
