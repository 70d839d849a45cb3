import json

import pytest

from ralph_tui.plans.lint import find_cycles, lint, unknown_dependencies
from ralph_tui.plans.model import Task
from ralph_tui.plans.read import read_plan
from tests.support.stage import SHARED


def task(title, done=False, **more):
    return Task(title, title, done, **more)


def needs(id, *others, done=False):
    return task(f"Add part {id}", done, id=id, depends_on=others)


@pytest.mark.parametrize(
    ("tasks", "kinds"),
    [
        ([task("Fix bugs"), task("Polish the UI.")], ["vague"] * 2),
        ([task("Fix bugs", criteria=("Login works",)), task("Fix login"), task("登录")], []),
        ([task("Fix bugs", done=True), task("Misc", aside="optional")], []),
        ([task("Rewrite the entire backend")], ["too-big"]),
        ([task("Add a cart", criteria=tuple("abcdefghijklmnop"))], ["too-big"]),
        ([task("Add " + ", ".join("abcdefghijk"))], ["too-big"]),
        ([task(f"Add a model ({', '.join('abcdefghijk')})")], []),
        ([task("Add login"), task("add  login.")], ["duplicate"]),
        ([task("Add tests", headings=("Cart",)), task("Add tests", headings=("Login",))], []),
        ([needs("1", "9")], ["unknown-dependency"]),
        ([needs("1", "2"), needs("2", "1", done=True), needs("3", "3")], []),
    ],
)
def test_findings(tasks, kinds):
    assert [finding.kind for finding in lint(tasks)] == kinds


@pytest.mark.parametrize(("limit", "found"), [(0, 0), (1, 1), (2, 0)])
def test_more_open_tasks_than_the_limit(limit, found):
    assert len(lint([needs("1"), needs("2"), needs("3", done=True)], limit)) == found


def test_a_cycle_names_its_members_and_no_bystander():
    tasks = [needs("1", "2"), needs("2", "#3"), needs("3", "002"), needs("4", "1", "3")]
    assert find_cycles(tasks) == [(tasks[1], tasks[2])]
    assert unknown_dependencies(tasks) == []
    assert '"Add part 2" -> "Add part 3" -> 2' in lint(tasks)[0].message


def test_a_diamond_is_no_cycle():
    assert not find_cycles([needs("1", "2", "3"), needs("2", "4"), needs("3", "4"), needs("4")])


def test_a_ring_far_deeper_than_the_stack():
    tasks = [needs(f"T{n}", f"T{(n + 1) % 20_000}") for n in range(20_000)]
    assert find_cycles(tasks) == [tuple(tasks)]
    assert len(lint(tasks)[0].message) < 300


@pytest.mark.skipif(not (SHARED / "plans").exists(), reason="needs the corpus in ../shared/plans")
def test_public_plans_rarely_get_a_finding():
    cases = json.loads((SHARED / "plans/expected.json").read_text())
    plans = [read_plan(SHARED / "plans" / case["path"]) for case in cases]
    open_tasks = sum(len(plan.open_tasks) for plan in plans)
    assert sum(len(lint(plan.tasks)) for plan in plans) < open_tasks / 100
