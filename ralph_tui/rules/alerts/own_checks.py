"""The agent's own test, build and lint commands, which stand in for a check when none is set."""

import re
from collections import deque
from typing import NamedTuple

from ralph_tui.agents.check_commands import CheckCommand, check_command
from ralph_tui.agents.entries import Counts, Tool
from ralph_tui.journal.events import CheckResult
from ralph_tui.rules.excerpt import excerpt
from ralph_tui.text import one_line

_MOST_REMEMBERED = 50
_EXIT_CODE_LINE = r"\AExit code \d+\n"  # Claude Code's


class _Attempt(NamedTuple):
    command: CheckCommand
    counts: Counts
    output: str

    @property
    def tests(self) -> int:
        return self.counts.passed + self.counts.failed


class OwnChecks:
    """Remembers the commands that failed, until a later one passes."""

    def __init__(self) -> None:
        self._failures: deque[_Attempt] = deque(maxlen=_MOST_REMEMBERED)

    @property
    def failing(self) -> CheckResult | None:
        """The last one that failed and did not pass afterwards."""
        if not self._failures:
            return None
        last = self._failures[-1]
        output = re.sub(_EXIT_CODE_LINE, "", last.output)
        command = one_line(last.command.text)
        return CheckResult(command, passed=False, excerpt=excerpt(output), counts=last.counts)

    def add(self, call: Tool) -> None:
        """Notes a shell call that has ended."""
        command = check_command(call.input or call.summary)
        if command is None or call.status not in ("ok", "failed"):
            return
        attempt = _Attempt(command, call.counts or Counts(), call.output)
        if attempt.counts.failing or (call.status == "failed" and command.owns_failure):
            self._failures.append(attempt)
        elif call.status == "ok" or attempt.counts.passed:
            left = [failure for failure in self._failures if not _clears(attempt, failure)]
            self._failures = deque(left, maxlen=_MOST_REMEMBERED)


def _clears(passed: _Attempt, failure: _Attempt) -> bool:
    """Whether a pass makes up for an earlier failure, however either command was spelled."""
    if not failure.counts.failed:  # No test failed: it did not compile, or the program is missing.
        return not passed.command.purposes.isdisjoint(failure.command.purposes)
    if passed.tests:
        return passed.tests >= failure.tests or passed.command.text == failure.command.text
    is_narrower = passed.command.text.startswith(f"{failure.command.text} ")
    return "test" in passed.command.purposes and passed.command.owns_success and not is_narrower
