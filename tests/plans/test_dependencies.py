import json
from pathlib import Path

import pytest

from ralph_tui.journal.state import Run
from ralph_tui.plans.compare import next_task
from ralph_tui.plans.read import parse_plan
from ralph_tui.rules.dependencies import (
    ready_tasks,
    refuse_broken_dependencies,
    stated_dependencies,
    tasks_to_ask_about,
)
from tests.plans.test_compare import plan


@pytest.mark.parametrize(
    ("words", "needed"),
    [
        ("(after 2 seconds)", ()),
        ("(after 1.5s)", ()),
        ("Requires: 18 or later", ()),
        ("(after 2)", ("2",)),
        ("(after 2 and 3)", ("2", "3")),
        ("(after #2 lands)", ("2",)),
        ("(depends on 2 being done)", ("2",)),
        ("(depends on [T1](tasks.md))", ("T1",)),
    ],
)
def test_a_quantity_is_no_dependency(words, needed):
    assert plan(f"- [ ] Show a spinner {words}").tasks[0].depends_on == needed


@pytest.mark.parametrize(
    "reference", ["#2", "002-db", "002-db.md", "[002-db](002-db.md)", "[Add the db](./002-db.md)"]
)
def test_an_issue_is_named_by_number_file_or_link(reference):
    files = {"001-api.md": f"# API\n\nBlocked by {reference}\n".encode(), "002-db.md": b"# Db\n"}

    assert next_task(parse_plan(Path("issues"), files)).title == "Db"


def test_a_group_passes_its_dependencies_down_and_stands_for_its_boxes():
    read = plan(
        "- [ ] T3 Receipt (depends on T1)\n"
        "- [ ] T1 Checkout (depends on T2)\n  - [ ] Pay\n  - [ ] Ship\n"
        "- [ ] T2 Cart\n"
    )
    receipt, pay, ship, cart = (task.key for task in read.tasks)

    refuse_broken_dependencies(read)
    assert stated_dependencies(read) == {
        receipt: {pay, ship},
        pay: {cart},
        ship: {cart},
        cart: set(),
    }
    assert next_task(read).key == cart


def test_a_label_keeps_an_id_that_is_only_part_of_a_word():
    text = '[{"id": "1", "title": "Add 10 rows", "passes": false}]'

    assert plan(text, "prd.json").tasks[0].label == "1 Add 10 rows"


def in_groups(*tasks):
    return plan(json.dumps([{"passes": False, **task} for task in tasks]), "prd.json")


def ready(read):
    return [task.id for task in ready_tasks(Run(), read, {})]


def test_parallel_groups_run_in_order_and_none_is_group_zero():
    tasks = [
        {"id": "last", "parallel_group": 10, "priority": 1},
        {"id": "a", "parallel_group": 2},
        {"id": "none"},
        {"id": "zero", "parallel_group": 0},
        {"id": "b", "parallel_group": 2},
    ]
    for expected in (["none", "zero"], ["a", "b"], ["last"]):
        read = in_groups(*tasks)
        assert ready(read) == expected
        assert next_task(read).id == expected[0]
        assert tasks_to_ask_about(Run(), read) == []
        tasks = [task | {"passes": True} if task["id"] in expected else task for task in tasks]


@pytest.mark.parametrize("reason", [{"dependsOn": ["b"]}, {"status": "blocked"}])
def test_a_task_that_cannot_start_holds_up_no_group(reason):
    read = in_groups({"id": "a", "parallel_group": 1, **reason}, {"id": "b", "parallel_group": 2})

    assert next_task(read).id == "b"
    assert "b" in ready(read)
