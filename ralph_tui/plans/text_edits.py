"""Finds a task's place in the text of a plan, for the edits that skip or tick it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ralph_tui.plans.markdown import data_language
from ralph_tui.plans.markdown_outline import OutlineNode, read_outline
from ralph_tui.plans.model import Task

TextEdit = tuple[int, int, str]  # the start and end of what is replaced, and what replaces it

_MOST_TRIES = 40  # of one sort: each costs a reading of the plan
BREAK = r"(?:\r\r\n|\r\n|\r|\n)"
LINE = re.compile(rf"([^\r\n]*)({BREAK}|\Z)")
_LINE_ENDING = re.compile(r"(?:\s#+|(?<!\\)\||\\)?[\s\x1a\0]*$")
_FIRST_KEY = re.compile(r"""[\ufeff \t]*(?:-[ \t]+)*(?=["']?\w[^:]*:(?:\s|$))""")


def outline_nodes(text: str, *, task_lines: bool = False) -> Iterator[OutlineNode]:
    """The blocks of a Markdown text that still has its own line ends."""
    clean = re.sub(BREAK, "\n", text).lstrip("\ufeff")
    return read_outline(Path(), clean, task_lines=task_lines).root.walk()


def is_fenced_data(text: str, task: Task) -> bool:
    return any(
        node.kind == "fence" and node.line < task.line <= node.end and data_language(node)
        for node in outline_nodes(text)
    )


def line_at(text: str, number: int) -> re.Match[str]:
    *_, line = islice(LINE.finditer(text), max(number, 1))
    return line


def line_break(text: str) -> str:
    if found := re.search(BREAK, text):
        return found[0]
    return "\n"


def spellings(task: Task) -> list[str]:
    """How the end of a title may be written in JSON or YAML."""
    end = task.title[-40:]
    escaped = (json.dumps(end, ensure_ascii=only_ascii)[1:-1] for only_ascii in (False, True))
    return list(dict.fromkeys((end, *escaped, end.replace("'", "''"))))


def nearest(pattern: re.Pattern[str], text: str, task: Task) -> list[re.Match[str]]:
    """A pattern's matches, those nearest to the task first."""
    start = line_at(text, task.line).start()
    if not task.line or text.count("{", start, line_at(text, task.line).end()) > 1:
        # The line says little: a bare string has none, and minified JSON has only one.
        start = max(start, *(text.find(words, start) for words in spellings(task)))
    matches = sorted(pattern.finditer(text), key=lambda found: abs(found.start() - start))
    return matches[:_MOST_TRIES]


def after_words(line: re.Match[str], mark: str) -> TextEdit:
    """Marks a line's end, but before a row's last bar, closing hashes or a hard line break."""
    words = line[1].rstrip(" \t\x1a\0")
    end = line.start() + len((words[:-80] + _LINE_ENDING.sub("", words[-80:], 1)).rstrip())
    return end, end, mark


def _in_braces(text: str, line: re.Match[str], task: Task, name: str) -> Iterator[TextEdit]:
    """Adds the flag to a `{...}` mapping. In JSON, a quote or a comment follows the brace."""
    for brace in nearest(re.compile(r"\{(\s*)(?=[^\s}])"), text, task):
        if line.start() <= brace.start() < line.end():
            key = f'"{name}"' if text[brace.end()] in '"/' else name
            yield brace.end(), brace.end(), f"{key}: true,{brace[1] or ' '}"


def _in_block(line: re.Match[str], name: str) -> Iterator[TextEdit]:
    """Adds the flag to a YAML block mapping."""
    if lead := _FIRST_KEY.match(line[1]):
        new_line = line_break(line.string) + " " * len(lead[0].lstrip("\ufeff"))
        yield line.end(1), line.end(1), f"{new_line}{name}: true"
        key = line.start() + lead.end()  # The first value goes on over more lines.
        if lead[0].strip():
            yield key, key, f"{name}: true{new_line}"
        elif before := re.search(rf"{BREAK}\Z", line.string[: line.start()][-3:]):
            end = line.start() - len(before[0])
            yield end, end, f"{new_line}{name}: true"


def add_flag(text: str, task: Task, name: str) -> Iterator[TextEdit]:
    """Adds `name: true` to the task's mapping in JSON or YAML."""
    line = line_at(text, task.line)
    yield from _in_braces(text, line, task, name)
    yield from _in_block(line, name)
    yield from _in_block(line_at(text, task.line + 1), name)  # The first may hold only an anchor.
