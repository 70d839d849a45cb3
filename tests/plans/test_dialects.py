"""Plans whose tasks are lines with a status under them, and ids in lower case."""

from pathlib import Path

import pytest

from ralph_tui.plans.lint import find_cycles
from ralph_tui.plans.markdown import markdown_tasks
from tests.support.stage import checklist

COMPLETION = "## Tasks\n\nT1. Login\n\n- completion: [x]\n\nT2. Search\n\n- completion: [ ]\n"
DESIGN = (
    "# Shop\n## 2. Design\n### 2.1 Database\nSQL.\n### 2.2 API\nREST.\n## 3. Tasks\n### 3.1 Core\n"
)
STATUSES = "**Task 1{}\n- **Status:** FINISHED\n\n**Task 2{}\n- **Status:** NOT STARTED\n"


def tasks(text):
    return markdown_tasks(Path("PRD.md"), text)


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (COMPLETION, ["T1. Login", "T2. Search"]),
        ("### ~~1. Crash~~ FIXED\n### 2. Leak\n", ["1. Crash", "2. Leak"]),
        ("### ~~1. Crash~~ Fixed in v2\n### 2. Leak\n", ["1. Crash", "2. Leak"]),
        (DESIGN + STATUSES.format(": Login**", ": Search**"), ["Task 1: Login", "Task 2: Search"]),
        (DESIGN + STATUSES.format("** Login", "** Search"), ["Task 1 Login", "Task 2 Search"]),
        (DESIGN + STATUSES.format("**", "**"), ["Task 1", "Task 2"]),
    ],
)
def test_the_first_is_done_and_the_second_open(text, titles):
    assert [(task.title, task.done) for task in tasks(text)] == [
        (titles[0], True),
        (titles[1], False),
    ]


def test_lower_case_ids_count_where_the_plan_depends_on_them():
    plan = checklist(
        "t3 Publish blocked-by:t1,auth-2",
        "t1 Write",
        "auth-2 Log in",
        "s3 upload (depends on oauth2)",
        "Deploy (blocked by s3 outage)",
    )
    assert [(task.id, task.depends_on, task.aside) for task in tasks(plan)] == [
        ("t3", ("t1", "auth-2"), ""),
        ("t1", (), ""),
        ("auth-2", (), ""),
        ("", (), ""),
        ("", (), "blocked"),
    ]


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_a_cycle_through_a_group(case):
    plan = "- [ ] {0} Group\n  - [ ] Child (depends on {1})\n- [ ] {1} Other (depends on {0})\n"
    (cycle,) = find_cycles(tasks(plan.format(case("t1"), case("t2"))))
    assert [task.title.split(" (")[0] for task in cycle] == ["Child", f"{case('t2')} Other"]
