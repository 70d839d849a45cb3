import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.plans.compare import compare, follow_keys, next_task
from ralph_tui.plans.model import PlanChange
from ralph_tui.plans.read import parse_plan


def plan(text, name="plan.md"):
    return parse_plan(Path(name), {"": text.encode()})


def change(before, after):
    """The keys that were ticked, vanished, added and reopened."""
    found = compare(before, follow_keys(before, after))
    groups = (found.ticked, found.vanished, found.added, found.reopened)
    return [[task.key for task in group] for group in groups]


@pytest.mark.parametrize(
    "reworded",
    [
        "Add purchase flow (done: 12 tests, commit 1a2b)",
        "Add purchase flow — uses the stock table, with a lock held until the payment is through",
        "~~Add purchase flow~~ ✅ 2026-01-02",
        "Implement the purchase flow with stock check",
        "Add purchase flows",
        "Add purchsae flow",
        "7. Add purchase flow",
    ],
)
def test_a_reworded_and_moved_task_keeps_its_key(reworded):
    before = plan("## Open\n- [ ] Add purchase flow\n- [ ] Add refund flow")
    after = plan(f"## Open\n- [ ] Add refund flow\n## Completed\n- [x] {reworded}")

    assert change(before, after) == [["Open > Add purchase flow"], [], [], []]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Add widget 1", "Add widget 2"),
        ("Add widget 1", "Add widget 12 (done)"),
        ("Add the user login form", "Add the user logout form"),
        ("Paint it (red)", "Paint it (blue)"),
        ("Add the cache", "Remove the cache"),
        ("1. Write the parser", "1. Deploy to staging"),
    ],
)
def test_a_similar_task_is_another_task(old, new):
    before = plan(f"- [ ] {old}")

    ticked, vanished, _, _ = change(before, plan(f"- [x] {new}"))

    assert vanished == [before.tasks[0].key] != ticked


def test_renumbering_moves_no_key():
    before, after = (
        plan("- [ ] 1. Cart\n- [ ] 2. Pay"),
        plan("- [ ] 1. Shop\n- [x] 2. Cart\n- [ ] 3. Pay"),
    )

    assert change(before, after) == [["1"], [], ["1 (2)"], []]


def test_an_id_holds_through_any_rewording():
    assert change(plan("- [ ] T001 Cart"), plan("- [x] T001 Basket")) == [["T001"], [], [], []]


def test_repeats_are_told_apart():
    before = plan("- [x] Test\n- [ ] Test\n- [ ] Test")

    assert change(before, plan("- [x] Test\n- [x] Test\n- [ ] Test")) == [["Test (2)"], [], [], []]
    assert change(before, plan("- [ ] Test\n- [ ] Test")) == [[], [], [], []]


def test_pruning_is_no_change_and_unticking_is():
    before = plan("- [x] Cart\n- [x] Pay")

    assert change(before, plan("- [ ] Pay")) == [[], [], [], ["Pay"]]


def test_an_issue_keeps_its_key_in_done():
    before = parse_plan(Path("issues"), {"cart.md": b"# Cart"})
    after = parse_plan(Path("issues"), {"done/cart.md": b"# Basket"})

    assert change(before, after) == [["cart"], [], [], []]


def test_thousands_of_reworded_tasks_are_followed():
    before = plan("".join(f"- [ ] Add widget {n}\n" for n in range(3000)))
    after = plan("".join(f"- [x] Build the widget {n} quickly\n" for n in reversed(range(3000))))

    assert change(before, after) == [[task.key for task in reversed(before.tasks)], [], [], []]


TITLES = st.lists(st.sampled_from(["Add", "cart", "1.", "T1", "(done)", "pay"]), max_size=3)
PLANS = st.lists(st.tuples(st.sampled_from(" x"), TITLES.map(" ".join)), max_size=8)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(PLANS, PLANS, st.data())
def test_keys_stay_unique_and_reordering_changes_nothing(first, second, data):
    shuffled = data.draw(st.permutations(first))
    before, after, reordered = (
        plan("".join(f"- [{mark}] {title}\n" for mark, title in tasks))
        for tasks in (first, second, shuffled)
    )

    assert len({task.key for task in follow_keys(before, after).tasks}) == len(after.tasks)
    assert compare(before, follow_keys(before, reordered)) == PlanChange()


def test_the_next_task_is_ready_and_most_urgent():
    stories = [
        {"id": "done", "passes": True, "priority": 0},
        {"id": "unranked"},
        {"id": "aside", "priority": 1, "status": "blocked"},
        {"id": "waits", "priority": 1, "dependsOn": ["unranked"]},
        {"id": "next", "priority": 5, "dependsOn": ["done", "pruned"]},
        {"id": "later", "priority": 5},
    ]

    assert next_task(plan(json.dumps(stories), "prd.json")).id == "next"
    assert next_task(plan("- [ ] a (priority: low)\n- [ ] b")).title == "b"
    assert next_task(plan("- [x] a\n- [ ] b (optional)")) is None
