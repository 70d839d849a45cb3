"""Proposes edits that may add or remove a task's skip mark, the neatest first.

`mark.py` tries each in turn, so a wrong proposal does no harm.
"""

import re
from collections.abc import Iterator
from itertools import islice

from ralph_tui.plans.model import Task
from ralph_tui.plans.task_text import SKIP_MARK
from ralph_tui.plans.text_edits import (
    BREAK,
    LINE,
    TextEdit,
    add_flag,
    after_words,
    is_fenced_data,
    line_at,
    line_break,
    nearest,
    spellings,
)

_FLAG = r"""(?<![\w-])["']?skip(?:ped)?["']?[ \t]*:[ \t]*"""
_FLAG_OFF = re.compile(rf"(?i){_FLAG}(false|no|null)\b")
_FLAG_ON = re.compile(rf"(?i){_FLAG}(true|yes)\b")
_OWN_FLAG = re.compile(
    rf'"?skipped"?: true,\s*|{BREAK}[ \t]*skipped: true(?![^\r\n])|(?<=- )skipped: true\s+'
)
_STATUS = re.compile(
    r"""(?i)(?:\b(?:status|state)["'*_ ]*:|\|)["'*_` ]*(skipped|deferred|cancell?ed)\b"""
)
_TAG = re.compile(r"(?i) ?(?:[(\[]skip(?:ped)?\b[^()\[\]\r\n]*[)\]]|[—–-] skip(?:ped)?\b)")


def skip_in_markdown(text: str, task: Task) -> Iterator[TextEdit]:
    """Marks the task's line, unless the task is data in a code fence."""
    if is_fenced_data(text, task):
        yield from skip_in_data(text, task)
    else:
        yield after_words(line_at(text, task.line), SKIP_MARK)


def skip_in_data(text: str, task: Task) -> Iterator[TextEdit]:
    """For JSON and YAML: turns on a flag that is there, or else adds one."""
    for flag in nearest(_FLAG_OFF, text, task):
        yield *flag.span(1), "true"
    yield from add_flag(text, task, "skipped")
    yield from _in_string(text, task)


def unskip_edits(text: str, task: Task) -> Iterator[TextEdit]:
    """For any format: removes our own mark, or turns off one that the user wrote."""
    own_line = rf"(?:(?<![^\r\n\ufeff]){re.escape(SKIP_MARK.strip())}{BREAK}{{2}})"
    for pattern in (re.compile(f"{own_line}|{re.escape(SKIP_MARK)}"), _OWN_FLAG, _TAG):
        for mark in nearest(pattern, text, task):
            yield *mark.span(), ""
    for pattern, undone in ((_FLAG_ON, "false"), (_STATUS, "pending")):
        for mark in nearest(pattern, text, task):
            yield *mark.span(1), undone


def skip_in_issue(text: str, task: Task) -> Iterator[TextEdit]:
    """Marks the issue's heading, or else adds a line at its top."""
    lines = (line for line in LINE.finditer(text) if re.match(r"\ufeff?#+ ", line[1]))
    for heading in islice(lines, 1):
        yield after_words(heading, SKIP_MARK)
    front_matter = re.match(rf"(?s)\ufeff?(?:---.*?[\r\n]---[ \t]*{BREAK})?", text)
    start = front_matter.end() if front_matter else 0
    yield start, start, SKIP_MARK.strip() + line_break(text) * 2


def _in_string(text: str, task: Task) -> Iterator[TextEdit]:
    """Marks a task that is only a string in a list."""
    ends = re.compile("|".join(map(re.escape, spellings(task))))
    for found in nearest(ends, text, task):
        yield found.end(), found.end(), SKIP_MARK
