import json
from pathlib import Path

import pytest

from ralph_tui.plans.read import parse_plan


def read(name, text):
    files = {name: text.encode()} if name[0].isdigit() else {"": text.encode()}
    return parse_plan(Path(name), files)


@pytest.mark.parametrize(
    "title",
    [
        "Buy the domain (human)",
        "[HUMAN] Buy the domain",
        "T004 [P] [Human] Buy the domain",
        "**[HUMAN]** Buy the domain",
        "`[HUMAN]` Buy the domain",
        "Buy the domain `[HUMAN]`",
        "Buy the domain _(needs human)_ by Friday",
        "Buy the domain (human: needs the card)",
        "Buy the domain (needs human approval)",
        "HITL: buy the domain",
        "2.1 HITL Buy the domain",
        "Buy the domain — HITL",
        "Buy the domain HITL",
        "Buy the domain (HITL)",
    ],
)
def test_a_marked_title(title):
    assert read("a.md", f"- [ ] {title}\n").persons_tasks
    assert read("a.json", json.dumps([{"title": title, "passes": False}])).persons_tasks


@pytest.mark.parametrize(
    "title",
    [
        "Add human-readable output",
        "Print sizes (human-readable)",
        "Report results (human + JSON)",
        "Add a HITL queue",
        "Add support for HITL",
        "Add human-in-the-loop (HITL) approval",
        "Implement greet(human)",
        "Parse the `[HUMAN]` tag",
        "Link to [human](https://example.com/human)",
        "Flag any order that needs human review",
        "Human: add the sprite",
        "Add a flag\n  - mode: human\n  - [HUMAN] It looks right",
    ],
)
def test_a_mention_is_no_mark(title):
    assert not read("a.md", f"- [ ] {title}\n").persons_tasks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "## Launch (human)\n### Shop\n- [ ] Buy\n## HITL queue\n- [ ] Code\n"),
        ("a.md", "## HITL tasks\n- [ ] Buy\n## Rest\n- [ ] Code\n"),
        ("a.md", "## Launch\n**Type**: HITL\n\n- [ ] Buy\n## Rest\n- [ ] Code\n"),
        ("a.md", "- [ ] [HUMAN] Launch\n  - [ ] Buy\n- [ ] Code\n"),
        ("a.md", "- [ ] Buy\n  - Owner: human\n- [ ] Code\n"),
        ("a.md", "|Task|Type|Status|\n|-|-|-|\n|Buy|HITL|todo|\n|Code|AFK|todo|\n"),
        ("a.yaml", "tasks:\n- {title: Buy, labels: [ui, human]}\n- {title: Code, type: human}\n"),
        ("a.yaml", "tasks:\n- {title: Buy, needs_human: yes}\n- {title: Code, hitl: no}\n"),
        ("a.yaml", "epics:\n- {name: A, type: HITL, tasks: [{title: Buy, done: no}]}\n"),
        ("1-buy.md", "# Buy\n\n## Type\n\nHITL\n"),
        ("1-buy.md", "---\nlabels: [ready-for-human]\n---\n# Buy\n"),
        ("1-buy.md", "# Buy\n\n- **Type:** HITL (needs the card)\n"),
    ],
)
def test_marks_on_groups_and_in_fields(name, text):
    assert [task.title for task in read(name, text).persons_tasks] == ["Buy"]


def test_what_depends_on_a_persons_task_waits_too():
    text = "- [ ] T1 Buy (human)\n- [ ] T2 Host (after T1)\n- [ ] T3 Mail (after T2)\n- [ ] T4 Log"
    assert [task.id for task in read("a.md", text).waiting] == ["T4"]
    ticked = read("a.md", text.replace("[ ]", "[x]", 1))
    assert [task.id for task in ticked.waiting] == ["T2", "T3", "T4"]
