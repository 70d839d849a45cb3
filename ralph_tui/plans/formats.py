"""The table of plan formats. Whatever differs from one format to another is in its row."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.plans import json_yaml, lenient_json, mark_edits, markdown, tick_edits
from ralph_tui.plans.model import PlanKind, Task
from ralph_tui.plans.text_edits import TextEdit

_MEDIUM_PRIORITY = 2


class PlanFormat(Struct, frozen=True, kw_only=True):
    """How to read and edit one kind of plan, and what to tell an agent about it."""

    suffixes: tuple[str, ...]
    parse: Callable[[Path, str], list[Task]] | None  # None for a folder, which is no single text
    warning: Callable[[Path, str], str] | None = None  # about a text that parses all the same
    skip_edits: Callable[[str, Task], Iterator[TextEdit]]  # ways to mark a task as skipped
    tick_edits: Callable[[str, Task], Iterator[TextEdit]] | None  # None if its file is moved
    default_priority: float  # of a task that states none
    numbers_are_positions: bool = False  # "3." passes to another task when one is inserted
    is_tracker: bool = False  # It is no file, and its keys are settled when it is read.
    gone_means_closed: bool = True  # False where closing is confirmed
    contract: str  # the built-in prompt that suits it
    how_to_close: str  # a step of that prompt; {plan} is the plan's path
    how_to_write: str  # told to the planner
    how_to_add: str  # told to the user, in the plan that `init` writes
    starter: Callable[[str, str], str]  # that plan's text, from a goal and advice


_TRACKER = PlanFormat(
    suffixes=(),
    parse=None,
    skip_edits=lambda text, task: iter(()),
    tick_edits=None,
    default_priority=_MEDIUM_PRIORITY,
    is_tracker=True,
    gone_means_closed=False,
    contract="tdd",
    how_to_close="Close the task in the way that is given below.",
    how_to_write="",
    how_to_add="",
    starter=markdown.starter_introduction,
)

FORMATS: dict[PlanKind, PlanFormat] = {
    "markdown": PlanFormat(
        suffixes=(".md", ".markdown"),
        parse=markdown.markdown_tasks,
        skip_edits=mark_edits.skip_in_markdown,
        tick_edits=tick_edits.tick_in_markdown,
        default_priority=_MEDIUM_PRIORITY,  # In prose, only the exceptions are given one.
        numbers_are_positions=True,
        contract="orchestrator",
        how_to_close="Mark the task done in {plan} (`[x]`).",
        how_to_write="""\
A Markdown checklist. Each task is one box; its acceptance criteria are plain bullets, not boxes:

- [ ] Short title of the task
  - Something that can be checked once it is done""",
        how_to_add="Give each a line under Tasks: a dash, a space, `[ ]` and its title.",
        starter=markdown.markdown_starter,
    ),
    "json": PlanFormat(
        suffixes=(".json", ".jsonc"),
        parse=json_yaml.json_tasks,
        warning=lenient_json.leniency_warning,
        skip_edits=mark_edits.skip_in_data,
        tick_edits=tick_edits.tick_in_data,
        default_priority=math.inf,  # In data, a task without one is an afterthought.
        contract="ticketed",
        how_to_close="Mark it done in {plan}, in the field that the file uses (such as `passes`).",
        how_to_write="""\
Strict JSON, like this:

{"userStories": [{"id": "US-001", "title": "Short title", "description": "What and why",
  "acceptanceCriteria": ["Something that can be checked"], "priority": 1, "dependsOn": [],
  "passes": false, "notes": ""}]}""",
        how_to_add=(
            "Give each an entry in userStories, with id, title, acceptanceCriteria and passes."
        ),
        starter=json_yaml.json_starter,
    ),
    "yaml": PlanFormat(
        suffixes=(".yaml", ".yml"),
        parse=json_yaml.yaml_tasks,
        skip_edits=mark_edits.skip_in_data,
        tick_edits=tick_edits.tick_in_data,
        default_priority=math.inf,
        contract="ticketed",
        how_to_close=(
            "Mark it done in {plan}, in the field that the file uses (such as `completed`)."
        ),
        how_to_write="""\
YAML, like this:

tasks:
  - id: T1
    title: Short title
    acceptance_criteria: [Something that can be checked]
    dependencies: []
    completed: false""",
        how_to_add="Give each an entry in tasks, with title and completed.",
        starter=json_yaml.yaml_starter,
    ),
    "issues": PlanFormat(
        suffixes=(),
        parse=None,
        skip_edits=mark_edits.skip_in_issue,
        tick_edits=None,
        default_priority=_MEDIUM_PRIORITY,
        contract="tdd",
        how_to_close="Finish the issue by moving its file to {plan}/done/.",
        how_to_write="""\
A folder with one Markdown file a task, named like 001-short-title.md. Each has a `# Title`, what
to build, an `## Acceptance criteria` list, and `Blocked by #1` where it needs another.""",
        how_to_add=(
            "Give each a file here, such as `001-add-login.md`; it moves to `done/` when done."
        ),
        starter=markdown.starter_introduction,
    ),
    "tracker": _TRACKER,
    "command": replace(_TRACKER, gone_means_closed=True, default_priority=math.inf),
}


def kind_of_suffix(path: Path) -> PlanKind | None:
    """The format that a file's extension names, if it names one."""
    for kind, plan_format in FORMATS.items():
        if path.suffix.casefold() in plan_format.suffixes:
            return kind
    return None
