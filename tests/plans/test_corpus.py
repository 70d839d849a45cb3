"""Public plans with model-labelled answers. They are kept outside the project."""

import json
from pathlib import Path

import pytest

from ralph_tui.plans.read import parse_plan, read_plan

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "plans"
if not (CORPUS / "expected.json").exists():
    pytest.skip("the corpus of public plans is not in ../shared/plans", allow_module_level=True)
CASES = json.loads((CORPUS / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["path"].split("/")[1])
def test_a_public_plan_is_counted_right(case):
    plan = read_plan(CORPUS / case["path"])

    assert [len(plan.tasks), plan.done_count] in [[case["total"], case["done"]], *case["also"]]
    if plan.kind != "issues":
        from_windows = plan.text.replace("\n", "\r\n").encode("utf-16")
        assert parse_plan(plan.path, {"": from_windows}) == plan
