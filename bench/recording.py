"""A terminal that notes when bytes arrive, and reads its screen only afterwards.

Parsing a screen takes longer than a frame, so doing it live would slow what is being timed.
"""

import re
import time

import pyte

from tests.support.terminal import Terminal

NEVER = float("inf")
# A program may hold its first frame until the terminal has answered these.
_REPLIES = {
    b"\x1b]10;?": "\x1b]10;rgb:eeee/eeee/eeee\x07",
    b"\x1b]11;?": "\x1b]11;rgb:1111/1111/1111\x07",
    b"\x1b[6n": "\x1b[1;1R",
    b"\x1b[c": "\x1b[?6c",
}
_QUERY = re.compile(b"|".join(map(re.escape, _REPLIES)))
_BEYOND_PYTE = re.compile(rb"\x1b[P_][^\x1b]*\x1b\\|\x1b\[[<=>][0-?]*[@-~]|\x1b\[[0-?]*[ $nu][pq]?")


class Recording(Terminal):
    def __init__(self, argv, cwd, env, size):
        self._size, self._arrivals = size, []
        self.launched = time.monotonic()
        super().__init__(argv, cwd, env, size)

    def read(self, patience=0.02):
        start = len(self.raw)
        if got := super().read(patience):
            self._arrivals.append((time.monotonic(), start, len(self.raw)))
            if self.raw.find(b"\x1b", start) >= 0:
                for query in _QUERY.findall(self.raw, start):
                    self.press(_REPLIES[query])
        return got

    def first_shown(self, *texts):
        """For each text, when the bytes arrived that first put it on the screen."""
        screen, shown = pyte.Screen(*self._size), {}
        parser, columns = pyte.ByteStream(screen), range(screen.columns)
        for at, start, end in self._arrivals:
            parser.feed(_BEYOND_PYTE.sub(b"", self.raw[start:end]))
            rows = ["".join(screen.buffer[y][x].data for x in columns) for y in screen.dirty]
            screen.dirty.clear()
            shown = {text: at for text in texts if any(text in row for row in rows)} | shown
            if len(shown) == len(texts):
                break
        return [shown.get(text, NEVER) for text in texts]
