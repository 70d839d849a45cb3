from pathlib import Path

import pytest

from ralph_tui.plans.find import candidates, find_file, find_plans, names_plan
from ralph_tui.plans.model import PlanError

OPEN, DONE = "- [ ] a", "- [x] a"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def best(root, prompt=""):
    return str(find_plans(root, prompt)[0].path.relative_to(root))


@pytest.mark.parametrize(
    "name",
    ["Implementation_Plan.MD", ".ralph/@fix_plan.md", "Scripts/Ralph/prd.md", "specs/1/tasks.md"],
)
def test_the_usual_places_in_any_letter_case(tmp_path, name):
    write(tmp_path, {name: OPEN, "vendor/x/plan.md": OPEN, "README.md": OPEN})

    assert list(candidates(tmp_path)) == [tmp_path / name]
    assert best(tmp_path) == name


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("", "PRD.md"),
        ("Follow @fix_plan.md.", "fix_plan.md"),
        ("Do **docs/work.md**", "docs/work.md"),
        ("Do `my list.md`", "my list.md"),
        ("Do {root}/docs/work.md", "docs/work.md"),
        ("Do $DIR/fix_plan.md", "fix_plan.md"),
        ("Read README.md, AGENTS.md and specs/api.md, then docs/work.md", "docs/work.md"),
        ("Read README.md and tsconfig.json", "PRD.md"),
        ("Read issues/prd.md", "issues"),
        ("See https://example.com/issues/3", "PRD.md"),
    ],
)
def test_the_named_plan_comes_first_and_then_one_with_open_tasks(tmp_path, prompt, expected):
    others = ["PRD.md", "README.md", "AGENTS.md", "specs/api.md", "docs/work.md", "my list.md"]
    write(tmp_path, dict.fromkeys([*others, "issues/prd.md"], OPEN))
    write(tmp_path, {"fix_plan.md": DONE, "issues/done/1.md": "", "tsconfig.json": "// x"})

    assert best(tmp_path, prompt.format(root=tmp_path)) == expected


def test_a_plan_with_no_tasks_is_only_a_candidate(tmp_path):
    write(tmp_path, {"PRD.md": "Prose."})

    assert (find_plans(tmp_path), list(candidates(tmp_path))) == ([], [tmp_path / "PRD.md"])


def test_a_progress_log_is_never_the_plan(tmp_path):
    write(tmp_path, {"progress.txt": DONE})

    assert find_plans(tmp_path, "Append to @progress.txt") == []


def test_a_broken_best_candidate_is_not_passed_over(tmp_path):
    write(tmp_path, {"prd.json": "{", "TODO.md": OPEN})

    with pytest.raises(PlanError, match=r"prd\.json, line 1"):
        find_plans(tmp_path)
    assert best(tmp_path, "Work through TODO.md") == "TODO.md"


@pytest.mark.parametrize(
    ("text", "plan", "expected"),
    [
        ("Read FIX_PLAN.md.", ".ralph/fix_plan.md", True),
        ("Read fix_plan.md", "plan.md", False),
        ("Read plan.md", "docs/plan.md", False),
        ("Move it to issues/done/", "issues", True),
        ("Report issues upstream", "issues", False),
    ],
)
def test_whether_a_prompt_names_a_plan(tmp_path, text, plan, expected):
    write(tmp_path, dict.fromkeys([".ralph/fix_plan.md", "plan.md", "docs/plan.md"], OPEN))
    write(tmp_path, {"issues/1.md": ""})

    assert names_plan(text, tmp_path / plan, tmp_path) is expected
    assert names_plan(text, Path(plan), tmp_path) is expected


def test_a_file_is_found_in_its_exact_case_first(tmp_path):
    write(tmp_path, {"ralph/PROMPT.md": "upper", "ralph/prompt.md": "lower"})

    assert find_file(tmp_path, "Ralph/prompt.md").read_text() == "lower"
    assert find_file(tmp_path, "ralph/prompt.md/x") is None
