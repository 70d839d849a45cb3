import pytest

from ralph_tui.plans.mark import ticked
from ralph_tui.plans.read import read_plan
from tests.plans.test_mark import CASES, CORPUS


# Each text has «before|after» where a tick of its last task changes it.
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.md", "- [ ] Café\n- [« |x»] Café (human)\n"),
        ("p.md", "| Task | Status |\n|-|-|\n| A | done |\n| Open it | «todo|done» |\n"),
        ("p.md", "## Task 1: A\nStatus: done\n## Task 2: B\n**Status:** «Pending|Done»\n"),
        ("p.md", "T1. A\n\n- completion: [x]\n\nT2. B\n\n- completion: [« |x»]\n"),
        ("p.md", "**Task 1: A**\n- Status: FINISHED\n\n**Task 2: B**\n- Status: «TODO|DONE»\n"),
        ("p.json", '[{"title":"A","passes":false},{"title":"B","passes":«false|true»}]'),
        ("p.json", '{"tasks": ["[ ] A", "[« |x»] B"]}'),
        ("p.yaml", "- {title: A, status: closed}\n- {title: B, status: «open|closed»}\n"),
    ],
)
def test_only_the_tick_is_written(name, text, line_end, encoding, tmp_path):
    start, _, rest = text.replace("\n", line_end).partition("«")
    change, _, end = rest.partition("»")
    before, after = (f"{start}{part}{end}".encode(encoding) for part in change.split("|"))
    (tmp_path / name).write_bytes(before)
    plan = read_plan(tmp_path / name)

    assert ticked(plan, plan.tasks[-1]).content == after


@pytest.mark.parametrize("case", CASES)
def test_the_first_open_task_of_a_shared_plan_can_be_ticked(case):
    plan = read_plan(CORPUS / case)
    for task in plan.open_tasks[:1]:
        tick = ticked(plan, task)
        assert tick.moved_from or tick.content != tick.path.read_bytes()
