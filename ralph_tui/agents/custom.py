"""Any command as an agent: words with no shell, and plain text out."""

import os
import re
import shlex

from ralph_tui.agents.base import Agent, Launch, Needs, Permissions, Request
from ralph_tui.agents.entries import Failure, Output
from ralph_tui.agents.failures import failure_despite_exit_zero, failure_in_last_lines
from ralph_tui.agents.lines import ENTRY_SIZE, LineBuffer, batches, decode, tail
from ralph_tui.agents.stream import Stream
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.process.system import argument_bytes, fits_command_line
from ralph_tui.text import one_line, plain

_PLACEHOLDER = re.compile(r"\{prompt(_file)?\}")
_QUOTED_LINES = 3  # so many of the prompt's lines in a row are an echo, not an answer


class PlainStream(Stream):
    """Reads plain text. The final message is the last paragraph that is not the prompt's echo."""

    def _begin(self) -> None:
        self._tail = ""

    @property
    def partial(self) -> str:
        # A character that is cut in two is left out until the rest of it arrives.
        return plain(decode([self._stdout.pending])).rstrip("\ufffd")

    def _read(self, lines: list[bytes]) -> None:
        text = decode(lines)
        self._entries += map(Output, batches(text))
        self._tail = f"{self._tail}{text}\n"[-len(self._prompt) - 4 * ENTRY_SIZE :]

    def _finish(self, exit_code: int) -> None:
        own = "\n".join(self._own_lines()).strip()
        self.final = tail(re.split(r"\n\s*\n", own)[-1])
        if exit_code == 0:
            self.failure = failure_despite_exit_zero(own, plain(self._stderr_tail), self._now)

    def _diagnose(self, message: str) -> Failure:
        stdout, stderr = "\n".join(self._own_lines()), plain(self._stderr_tail)
        failure = failure_in_last_lines(stdout, stderr, self._now)
        return failure or Failure("other", one_line(message, 500))

    def _error_message(self) -> str:
        if message := super()._error_message():
            return message
        # Some agents print their errors on stdout. Longer output is a report.
        own = [line for line in self._own_lines() if line.strip()]
        if len(own) > 2:
            return ""
        return " ".join(own)

    def _own_lines(self) -> list[str]:
        """The end of stdout, without an echo of the prompt."""
        buffer = LineBuffer()  # so that the prompt is clipped just as its echo was
        prompt = decode(buffer.feed(self._prompt.encode(errors="replace") + b"\n"))
        return _after_echo(plain(self._tail).split("\n"), plain(prompt))


def _after_echo(lines: list[str], prompt: str) -> list[str]:
    """The lines that follow the last echo of the prompt. Indents and blank lines may differ."""
    asked = "\n".join(filter(None, map(str.strip, prompt.split("\n"))))
    places = [index for index, line in enumerate(lines) if line.strip()]
    said = [lines[index].strip() for index in places]
    text = "\n" + "\n".join(said) + "\n"
    # A prompt of one line could be any word, so it must fill its line. A longer one may have
    # a label before it, and the answer straight after it.
    echo = asked if "\n" in asked else f"\n{asked}\n"
    if asked and (start := text.rfind(echo)) >= 0:
        end = start + len(echo.rstrip("\n"))
        rest = text[end : text.index("\n", end)]
        return [rest, *lines[places[text.count("\n", 0, end) - 1] + 1 :]]
    last_lines = "\n".join(said[-_QUOTED_LINES:])
    if len(said) > 1 and f"\n{last_lines}\n" in f"\n{asked}\n":  # It ends inside an echo.
        return []
    return lines


class Custom(Agent):
    """The command given with --agent-command."""

    name = "custom"
    login_hint = "Run the agent's command by hand, and log in."
    install_hint = "Check the first word of --agent-command."
    stream_type = PlainStream

    def __init__(self, command: str) -> None:
        self.words = split_command(command, "--agent-command")
        self.program = self.words[0]

    @property
    def needs(self) -> Needs:
        return Needs(settings=files_named_in(self.words))

    def allows(self, permissions: Permissions) -> str:
        return "May do whatever the command itself allows: --permissions does not apply."

    def launch(self, request: Request) -> Launch:
        def fill(placeholder: re.Match[str]) -> str:
            if placeholder[0] == "{prompt_file}":
                return str(request.prompt_file)
            return request.prompt

        argv = (*(_PLACEHOLDER.sub(fill, word) for word in self.words), *request.extra)
        _check_fits(argv)
        return Launch(
            argv=argv,
            unset=("CLAUDECODE",),  # The command may well start Claude Code.
            prompt_on_stdin=not any(map(_PLACEHOLDER.search, self.words)),
            direct=False,
        )


def split_command(command: str, flag: str) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(command))
    except ValueError as error:
        raise UsageError(
            f"{flag} cannot be split into words: {str(error).lower()}.",
            "Quote it as you would for a shell.",
        ) from None
    if not words or not words[0] or "\0" in command:
        raise UsageError(f"{flag} names no program.", "Give a command to run.")
    return words


def files_named_in(words: tuple[str, ...]) -> tuple[str, ...]:
    """In a sandbox, a command needs the files that it names, such as its script."""
    return tuple(filter(os.path.isfile, filter(os.path.isabs, words)))


def _check_fits(argv: tuple[str, ...]) -> None:
    hint = "Use {prompt_file} in --agent-command, or no placeholder to send it on stdin."
    if any("\0" in word for word in argv):
        raise RalphError("The prompt holds a NUL byte, which a command line cannot carry.", hint)
    if not fits_command_line(argv):
        size = max(map(argument_bytes, argv))
        raise RalphError(f"The prompt is too long for a command line ({size:,} bytes).", hint)
