"""The base of the agents whose text comes in pieces, as the model writes it."""

from ralph_tui.agents.entries import Text
from ralph_tui.agents.json_stream import JsonStream
from ralph_tui.agents.lines import ENTRY_SIZE, LineBuffer, batches, decode, tail
from ralph_tui.text import plain

_LONGEST_BLOCK = 200  # lines


class DeltaStream(JsonStream):
    """Shows each line once it is whole, and keeps the last message."""

    def _begin(self) -> None:
        super()._begin()
        self._deltas = LineBuffer()
        self._block: list[str] = []  # whole lines of a table or a code block that goes on
        self._in_fence = False
        self._message = ""  # the text since the last tool call
        self._earlier_message = ""

    @property
    def partial(self) -> str:
        return "\n".join([*self._block, plain(decode([self._deltas.pending]))])

    @property
    def _last_message(self) -> str:
        return tail(self._message.strip() or self._earlier_message)

    def _say_piece(self, text: str) -> None:
        self.model_replied = True
        self._message = (self._message + text)[-2 * ENTRY_SIZE :]
        self._say_lines(self._deltas.feed(text.encode(errors="replace")))

    def _end_message(self) -> None:
        self._say_lines(self._deltas.flush())
        if self._block:
            self._entries += map(Text, batches("\n".join(self._block)))
        self._block, self._in_fence = [], False
        self._earlier_message = self._message.strip() or self._earlier_message
        self._message = ""

    def _say_lines(self, lines: list[bytes]) -> None:
        """Markdown is read one entry at a time, so a table or a code block has to be one."""
        whole: list[str] = []
        for line in plain(decode(lines)).split("\n") if lines else ():
            self._in_fence ^= line.lstrip().startswith(("```", "~~~"))
            self._block.append(line)
            goes_on = self._in_fence or line.lstrip().startswith("|")
            if not goes_on or len(self._block) >= _LONGEST_BLOCK:
                whole, self._block = whole + self._block, []
        if whole:
            self._entries += map(Text, batches("\n".join(whole)))

    def _finish(self, exit_code: int) -> None:
        self._end_message()
        super()._finish(exit_code)
