"""Proposes edits that may tick a task, the neatest first.

`mark.py` tries each in turn, so a wrong proposal does no harm.
"""

import re
from collections.abc import Iterator

from ralph_tui.plans.json_yaml import DONE_FLAGS
from ralph_tui.plans.model import Task
from ralph_tui.plans.task_text import DONE_WORDS, OPEN_SIGNS, OPEN_WORDS, starts_with_task_id
from ralph_tui.plans.text_edits import (
    TextEdit,
    add_flag,
    after_words,
    is_fenced_data,
    line_at,
    nearest,
    outline_nodes,
    spellings,
)

_OPEN_BOX = re.compile(r"(?<=\[)(?: {0,2}|[~!?/>-])(?=\\?\])")
_OPEN_BOX_IN_LIST = re.compile(r"([-*+.)] +(?:\*\*)?\\?\[)(?: {0,2}|[~!?/>-])(?=\\?\])")
_OPEN_BOX_AFTER_LABEL = re.compile(r":[* ]*\[( ?)\]")
_STATUS_LABEL = re.compile(r"(?i)\b(?:status|state)[*_ ]*[:：][*_` ]*([^\r\n]*?)[*_` ]*(?![^\r\n])")
_CELL = re.compile(r"\|[ \t]?([^|]*?)[ \t]*(?=\|)")
_OPEN_WORD = rf"(?i:{OPEN_WORDS})(?:-\w+)*\b"
_OPEN_STATUS = re.compile(
    rf"(?P<sign>[{OPEN_SIGNS}]\ufe0f?)(?:(?P<gap>[ *]*){_OPEN_WORD})?|\b{_OPEN_WORD}"
)

_FLAG_NAME = "|".join(flag.replace("is", "is[_-]?", 1) for flag in DONE_FLAGS)
_SCALAR = r"""["']?[ \t]*:[ \t]*["']?([^"',}#\r\n]*[^"',}#\s])"""
_FLAG = re.compile(rf"(?i)(?<![\w-])(?P<name>{_FLAG_NAME}){_SCALAR}")
_STATUS_FIELD = re.compile(rf"(?i)(?<![\w-])(?P<name>status|state){_SCALAR}")
_DONE_WORD = re.compile(rf"(?i){DONE_WORDS}")


def tick_in_markdown(text: str, task: Task) -> Iterator[TextEdit]:
    """Ticks the task's box or those of its criteria, or else rewrites its status."""
    if is_fenced_data(text, task):
        yield from tick_in_data(text, task)
        return
    line = line_at(text, task.line)
    for box in _OPEN_BOX.finditer(text, *line.span()):
        yield *box.span(), "x"

    nodes = outline_nodes(text, task_lines=starts_with_task_id(line[0].strip("\ufeff ")))
    own_nodes = (node for node in nodes if node.line + 1 == task.line)
    end = line_at(text, max((node.end for node in own_nodes), default=task.line)).end()
    yield line.start(), end, _OPEN_BOX_IN_LIST.sub(r"\1x", text[line.start() : end])

    for box in _OPEN_BOX_AFTER_LABEL.finditer(text, line.end(), end):
        yield *box.span(1), "x"

    # A title may use a word such as "open" too, so the last one on its line is tried first.
    yield from reversed(list(_statuses_done(text, *line.span())))
    for label in _STATUS_LABEL.finditer(text, line.end(), end):
        yield from _statuses_done(text, *label.span(1))
        yield *label.span(1), "Done"
    for cell in _CELL.finditer(text, *line.span()):
        yield *cell.span(1), "Done"
    for tag in re.compile(rf"\[({_OPEN_WORD})\]").finditer(text, line.end(), end):
        yield from _statuses_done(text, *tag.span(1))
    yield after_words(line, " ✅")


def _statuses_done(text: str, start: int, end: int) -> Iterator[TextEdit]:
    """Turns each open status into a done one of the same style."""
    for status in _OPEN_STATUS.finditer(text, start, end):
        word = "DONE" if status[0].isupper() else "done" if status[0].islower() else "Done"
        if not status["sign"]:
            yield *status.span(), word
            continue
        if status["gap"] is not None:
            yield *status.span(), f"✅{status['gap']}{word}"
        yield *status.span("sign"), "✅"


def tick_in_data(text: str, task: Task) -> Iterator[TextEdit]:
    """For JSON and YAML: sets the flag or status that is there, or else adds a flag."""
    flags = nearest(_FLAG, text, task)
    for flag in flags:
        yield *flag.span(2), "true"

    statuses = [status[2] for status in _STATUS_FIELD.finditer(text)]
    usual_word = next(filter(_DONE_WORD.fullmatch, statuses), "done")
    for status in nearest(_STATUS_FIELD, text, task):
        yield *status.span(2), usual_word

    if task.line:
        yield from add_flag(text, task, flags[0]["name"] if flags else "done")
    yield from _in_string(text, task)


def _in_string(text: str, task: Task) -> Iterator[TextEdit]:
    """Ticks a task that is only a string in a list."""
    title = "|".join(map(re.escape, spellings(task)))
    for string in nearest(re.compile(rf"(?:\[( ?)\][^\[\]\r\n]*?)?(?:{title})"), text, task):
        if string[1] is not None:
            yield *string.span(1), "x"
        elif (quote := text.rfind('"', 0, string.start())) >= 0:
            yield quote + 1, quote + 1, "[x] "
