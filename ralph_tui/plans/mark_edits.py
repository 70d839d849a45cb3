"""Proposes edits that may add or remove a task's skip mark, the neatest first.

`mark.py` tries each in turn, so a wrong proposal does no harm.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ralph_tui.plans.markdown import data_language
from ralph_tui.plans.markdown_outline import read_outline
from ralph_tui.plans.model import Task
from ralph_tui.plans.task_text import SKIP_MARK

TextEdit = tuple[int, int, str]  # the start and end of what is replaced, and what replaces it

_MOST_TRIES = 40  # of one sort: each costs a reading of the plan
_BREAK = r"(?:\r\r\n|\r\n|\r|\n)"
_LINE = re.compile(rf"([^\r\n]*)({_BREAK}|\Z)")
_LINE_ENDING = re.compile(r"(?:\s#+|(?<!\\)\||\\)?[\s\x1a\0]*$")
_FLAG = r"""(?<![\w-])["']?skip(?:ped)?["']?[ \t]*:[ \t]*"""
_FLAG_OFF = re.compile(rf"(?i){_FLAG}(false|no|null)\b")
_FLAG_ON = re.compile(rf"(?i){_FLAG}(true|yes)\b")
_OWN_FLAG = re.compile(
    rf'"?skipped"?: true,\s*|{_BREAK}[ \t]*skipped: true(?![^\r\n])|(?<=- )skipped: true\s+'
)
_STATUS = re.compile(
    r"""(?i)(?:\b(?:status|state)["'*_ ]*:|\|)["'*_` ]*(skipped|deferred|cancell?ed)\b"""
)
_TAG = re.compile(r"(?i) ?(?:[(\[]skip(?:ped)?\b[^()\[\]\r\n]*[)\]]|[—–-] skip(?:ped)?\b)")
_FIRST_KEY = re.compile(r"""[\ufeff \t]*(?:-[ \t]+)*(?=["']?\w[^:]*:(?:\s|$))""")


def skip_in_markdown(text: str, task: Task) -> Iterator[TextEdit]:
    """Marks the task's line, unless the task is data in a code fence."""
    if _is_fenced_data(text, task):
        yield from skip_in_data(text, task)
    else:
        yield _after_words(_line(text, task.line))


def skip_in_data(text: str, task: Task) -> Iterator[TextEdit]:
    """For JSON and YAML: turns on a flag that is there, or else adds one."""
    line = _line(text, task.line)
    for flag in _nearest(_FLAG_OFF, text, task):
        yield *flag.span(1), "true"
    yield from _in_braces(text, line, task)
    yield from _in_block(line)
    yield from _in_block(_line(text, task.line + 1))  # The first may hold only an anchor.
    yield from _in_string(text, task)


def unskip_edits(text: str, task: Task) -> Iterator[TextEdit]:
    """For any format: removes our own mark, or turns off one that the user wrote."""
    own_line = rf"(?:(?<![^\r\n\ufeff]){re.escape(SKIP_MARK.strip())}{_BREAK}{{2}})"
    for pattern in (re.compile(f"{own_line}|{re.escape(SKIP_MARK)}"), _OWN_FLAG, _TAG):
        for mark in _nearest(pattern, text, task):
            yield *mark.span(), ""
    for pattern, undone in ((_FLAG_ON, "false"), (_STATUS, "pending")):
        for mark in _nearest(pattern, text, task):
            yield *mark.span(1), undone


def _is_fenced_data(text: str, task: Task) -> bool:
    outline = read_outline(Path(), re.sub(_BREAK, "\n", text).lstrip("\ufeff"))
    return any(
        node.kind == "fence" and node.line < task.line <= node.end and data_language(node)
        for node in outline.root.walk()
    )


def _line(text: str, number: int) -> re.Match[str]:
    *_, line = islice(_LINE.finditer(text), max(number, 1))
    return line


def _line_break(text: str) -> str:
    if found := re.search(_BREAK, text):
        return found[0]
    return "\n"


def _spellings(task: Task) -> list[str]:
    """How the end of a title may be written in JSON or YAML."""
    end = task.title[-40:]
    escaped = (json.dumps(end, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True))
    return list(dict.fromkeys((end, *escaped, end.replace("'", "''"))))


def _nearest(pattern: re.Pattern[str], text: str, task: Task) -> list[re.Match[str]]:
    """A pattern's matches, those nearest to the task first."""
    start = _line(text, task.line).start()
    if not task.line or text.count("{", start, _line(text, task.line).end()) > 1:
        # The line says little: a bare string has none, and minified JSON has only one.
        start = max(start, *(text.find(words, start) for words in _spellings(task)))
    matches = sorted(pattern.finditer(text), key=lambda found: abs(found.start() - start))
    return matches[:_MOST_TRIES]


def _after_words(line: re.Match[str]) -> TextEdit:
    """Marks a line's end, but before a row's last bar, closing hashes or a hard line break."""
    words = line[1].rstrip(" \t\x1a\0")
    end = line.start() + len((words[:-80] + _LINE_ENDING.sub("", words[-80:], 1)).rstrip())
    return end, end, SKIP_MARK


def skip_in_issue(text: str, task: Task) -> Iterator[TextEdit]:
    """Marks the issue's heading, or else adds a line at its top."""
    lines = (line for line in _LINE.finditer(text) if re.match(r"\ufeff?#+ ", line[1]))
    yield from map(_after_words, islice(lines, 1))
    front_matter = re.match(rf"(?s)\ufeff?(?:---.*?[\r\n]---[ \t]*{_BREAK})?", text)
    start = front_matter.end() if front_matter else 0
    yield start, start, SKIP_MARK.strip() + _line_break(text) * 2


def _in_braces(text: str, line: re.Match[str], task: Task) -> Iterator[TextEdit]:
    """Adds the flag to a `{...}` mapping. In JSON, a quote or a comment follows the brace."""
    for brace in _nearest(re.compile(r"\{(\s*)(?=[^\s}])"), text, task):
        if line.start() <= brace.start() < line.end():
            name = '"skipped"' if text[brace.end()] in '"/' else "skipped"
            yield brace.end(), brace.end(), f"{name}: true,{brace[1] or ' '}"


def _in_block(line: re.Match[str]) -> Iterator[TextEdit]:
    """Adds the flag to a YAML block mapping."""
    if lead := _FIRST_KEY.match(line[1]):
        new_line = _line_break(line.string) + " " * len(lead[0].lstrip("\ufeff"))
        yield line.end(1), line.end(1), f"{new_line}skipped: true"
        key = line.start() + lead.end()  # The first value goes on over more lines.
        if lead[0].strip():
            yield key, key, f"skipped: true{new_line}"
        elif before := re.search(rf"{_BREAK}\Z", line.string[: line.start()][-3:]):
            end = line.start() - len(before[0])
            yield end, end, f"{new_line}skipped: true"


def _in_string(text: str, task: Task) -> Iterator[TextEdit]:
    """Marks a task that is only a string in a list."""
    ends = re.compile("|".join(map(re.escape, _spellings(task))))
    for found in _nearest(ends, text, task):
        yield found.end(), found.end(), SKIP_MARK
