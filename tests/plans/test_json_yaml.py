import json
from pathlib import Path

import pytest
import yaml

from ralph_tui.plans.model import PlanError
from ralph_tui.plans.read import parse_plan

A, B = {"title": "a", "passes": True}, {"title": "b", "passes": False}
SHAPES = {
    "array": [A, B],
    "user stories": {"name": "x", "userStories": [A, B]},
    "any key": {"prd": {"work_list": [A, B]}},
    "task master": {"other": {"tasks": [B]}, "master": {"tasks": [A, B]}},
    "phases": {"phases": [{"name": "1", "status": "done", "tasks": [A]}, {"tasks": [B]}]},
    "by id": {"tasks": {"T1": A, "T2": B}},
    "the list with a state": {"features": [{"title": "x"}], "tasks": [A, B]},
    "status": [{"story": "a", "status": "Completed"}, {"description": "b", "status": "pending"}],
    "flag over status": [A, {**B, "status": "done"}],
    "flags as text": [{"name": "a", "done": "yes"}, {"name": "b", "done": "false"}],
    "subtasks": {"tasks": [{**A, "subtasks": [B]}, {"title": "b"}]},
    "criteria": {
        "requirements": [
            {"title": "a", "acceptance_criteria": [{"passed": True}]},
            {"title": "b", "acceptance_criteria": [{"passed": True}, {"passed": False}]},
        ]
    },
}


def tasks(name, text):
    return parse_plan(Path(name), {"": text.encode()}).tasks


@pytest.mark.parametrize(("name", "dump"), [("prd.json", json.dumps), ("PRD.YML", yaml.dump)])
@pytest.mark.parametrize("data", SHAPES.values(), ids=SHAPES)
def test_the_task_list_is_found(data, name, dump):
    found = [(task.title, task.done) for task in tasks(name, dump(data))]

    assert found == [("a", True), ("b", False)]


@pytest.mark.parametrize(
    "text",
    ["", "7", "tasks:\n- name: Install\n  apt: git", "tasks:\n  build:\n    cmds: [make]"],
)
def test_other_yaml_has_no_tasks(text):
    assert tasks("tasks.yaml", text) == ()


def test_an_entry_fills_the_fields():
    entry = {"id": 2, "title": "Pay\nnow", "description": "By card", "steps": ["Call"]}
    entry |= {"acceptanceCriteria": ["Works"], "priority": "P1", "dependsOn": [1]}
    entry |= {"status": "blocked", "parallel_group": 1}

    _, task = tasks("prd.json", f'{{"tasks": [\n{json.dumps(A)},\n\n{json.dumps(entry)}]}}')

    assert (task.key, task.title, task.line, task.aside) == ("2", "Pay now", 4, "blocked")
    assert (task.detail, task.criteria) == ("By card\n\n- Call", ("Works",))
    assert (task.priority, task.depends_on, task.parallel_group) == (1, ("1",), 1)


def test_yaml_keeps_ids_as_written_and_merges_defaults():
    text = "base: &b {completed: true}\ntasks:\n- {id: 1.10, title: no, <<: *b}\n- {id: 010}"

    found = [(task.id, task.title, task.done, task.line) for task in tasks("t.yaml", text)]

    assert found == [("1.10", "no", True, 3), ("010", "010", False, 4)]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("prd.json", '[\n{"a": 1}\n{"b": 2}]', r"prd\.json, line 3: not valid JSON"),
        ("prd.json", '/* a\nb */ [[1,\n],\n{"a": 1} // c\n{"b": 2}]', "line 5: not valid JSON"),
        ("prd.json", '[[1,\n],\n{"a": tru},\n{}]', "line 3: not valid JSON"),
        ("prd.json", '[\n{"a": 1},\n/* never closed\n', "line 2: not valid JSON"),
        ("t.yaml", "tasks:\n- title: a: b", r"t\.yaml, line 2: not valid YAML"),
        ("t.yaml", "a: &a [*a]", "line 1: not valid YAML"),
        ("prd.json", "[" * 100_000, "nested more than 64"),
        ("t.yaml", "[" * 100_000, "nested more than 64"),
        ("plan.md", "- " * 1000 + "[ ] a", "nested more than 64"),
        ("t.yaml", BOMB, "too large"),
        ("plan.md", "\n" * 250_001, "too large"),
    ],
    ids=range(11),
)
def test_a_broken_or_oversized_plan_says_why(name, text, message):
    with pytest.raises(PlanError, match=message):
        tasks(name, text)
