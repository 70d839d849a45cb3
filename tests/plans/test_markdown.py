from pathlib import Path

import pytest

from ralph_tui.plans.model import PlanError
from ralph_tui.plans.read import parse_plan


def tasks(text):
    return parse_plan(Path("plan.md"), {"": text.encode()}).tasks


def summary(text):
    """The titles, with a + before those that are done."""
    return ["+" * task.done + task.title for task in tasks(text)]


BOXES = {
    "bullets": ("- [ ] a\n* [x] b\n+ [X] c\n1. [ ] d\n2) [x] e", ["a", "+b", "+c", "d", "+e"]),
    "odd marks": ("- [~] a\n- [-] b\n- [!] c\n- [?] d\n- [] e", ["a", "b", "c", "d", "e"]),
    "typed by hand": ("- [x ] a\n- [✓] b\n- [x]c\n-\xa0[\xa0] d", ["+a", "+b", "+c", "d"]),
    "no space after the bullet": ("-[ ] a\n-[x] b", ["a", "+b"]),
    "no bullet": ("[ ] a\n[x] b", ["a", "+b"]),
    "not boxes": ("- [P] a\n- [x](http://b)\n- [x][c]\n- `[ ]` d\n- e [ ]", []),
    "repeats": ("- [x] a\n- [x] a", ["+a", "+a"]),
    "leaves": ("- [x] group\n  - [ ] a\n    - note\n  - [x] b", ["a", "+b"]),
    "deep indent": ("Phase\n\n        - [ ] a\n", ["a"]),
    "numbers after text": ("Next\n4. [ ] a\n5. [x] b", ["a", "+b"]),
    "fence": ("- [ ] a\n  ```\n  - [ ] no\n  ```\n~~~\n- [x] no\n~~~", ["a"]),
    "unclosed fence": ("- [x] a\n\n```sh\nmake\n\n- [ ] b\n", ["+a", "b"]),
    "comment": ("- [ ] a\n<!--\n\n- [ ] no\n-->\n- [ ] b <!-- c -->", ["a", "b"]),
    "unclosed comment": ("- [x] a\n<!-- oops\n- [ ] b", ["+a", "b"]),
    "html wrapper": ("<details>\n<summary>Old</summary>\n- [x] a\n</details>", ["+a"]),
    "quote": ("> - [ ] group\n>   - [x] a\n> ```\n> - [ ] no\n> ```\n- [ ] b", ["+a", "b"]),
    "front matter": ("---\nlist:\n- [x]\n---\n- [ ] a", ["a"]),
    "legend": ("- [ ] Not started\n- [x] Done\n\n## Work\n- [ ] a", ["a"]),
    "labelled legend": ("Legend:\n- [ ] is open\n- [x] is done\n\n## Work\n- [ ] a", ["a"]),
    "a chart's legend": ("## Legend\n- [x] Draw it\n- [ ] Place it", ["+Draw it", "Place it"]),
    "tasks named like states": ("- [x] Review\n- [ ] Next", ["+Review", "Next"]),
    "table": ("|#|Task|Status|\n|-|-|-|\n|1|a|[x]|\n|2|b|[ ] soon|", ["+1. a", "2. b"]),
    "boxed headings": ("### [ ] a\ntext\n### [x] b\n### 3. [x] c", ["a", "+b", "+3. c"]),
    "boxed heading as a group": ("## [ ] group\n- [x] a\n- [ ] b", ["+a", "b"]),
    "boxed story": ("## [x] a\nAcceptance criteria:\n- [ ] works", ["+a"]),
    "stories": (
        "## US-1: a\n**Acceptance Criteria:**\n- [x] p\n- [x] q\n"
        "## US-2: b\n### Acceptance criteria\n- [x] p\n- [ ] q",
        ["+US-1: a", "US-2: b"],
    ),
    "criteria of the whole plan": ("# Shop\n## Acceptance criteria\n- [ ] a\n- [x] b", ["a", "+b"]),
    "status lines": (
        "## Stage 1: a\n- x\n**Status**: Complete\n## Stage 2: b\nStatus: Not complete\n## Notes",
        ["+Stage 1: a", "Stage 2: b"],
    ),
    "tags": ("## 1. a [DONE]\n## 2. b\n## 3. ✅ c", ["+1. a", "2. b", "+3. c"]),
    "unnumbered": ("## a\nStatus: done\n## b\nStatus: todo\n## Notes", ["+a", "b"]),
    "emoji rows": ("|Task|Status|\n|-|-|\n|a|✅|\n|b|🔄|\n|c||", ["+a", "b", "c"]),
    "emoji list": ("## Tasks\n- ✅ a\n- ⬜ b", ["+a", "b"]),
    "boxes beat states": ("## 1. a ✅\n## 2. b ✅\n- [ ] c", ["c"]),
    "comparison": ("|Tool|Fast|Free|\n|-|-|-|\n|a|✅|❌|\n|b|❌|✅|", []),
    "prose": ("# Spec\nStatus: Draft\n## 1. Goals\n- fast\n## 2. Design", []),
    "fenced JSON": ('## Tasks\n```json\n[{"title": "a", "passes": true}]\n```', ["+a"]),
    "fenced boxes": ("```markdown\n- [ ] a\n- [x] b\n```", ["a", "+b"]),
    "fenced sketch": ('## Features\n```json\n{"title": string, "done": boolean}\n```', []),
    "fenced example": ("## Task format\n```\n- [ ] a\n```", []),
    "fenced data model": (
        '# PRD\n## Model\n```json\n[{"title": "a", "done": true}]\n```\n\n\n',
        [],
    ),
}


@pytest.mark.parametrize(("text", "expected"), BOXES.values(), ids=BOXES)
def test_what_counts_as_a_task(text, expected):
    assert summary(text) == expected


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("**Add** `a_b * c` to [docs](http://x)", "Add a_b * c to docs"),
        ("Fix __init__.py, src/**/*.py and List<T>", "Fix __init__.py, src/**/*.py and List<T>"),
        ("A long\n  sentence\n  Files: a.py", "A long sentence"),
        ("\x1b]0;title\x07Plain [/b]", "Plain [/b]"),
    ],
)
def test_a_title_is_one_readable_line(written, title):
    assert summary(f"- [ ] {written}") == [title]


def test_a_task_has_its_place_and_its_fields():
    first, second = tasks(
        "# Shop\n## Core\n- [ ] Cart\n  - [ ] T002 [P] Add totals (depends on T001, T003)\n"
        "    - Priority: high\n    - Acceptance criteria:\n      - Sums up\n"
        "Phase 2: Later\n- [ ] Pay"
    )

    assert (first.key, first.id, first.line, first.headings) == (
        "T002",
        "T002",
        4,
        ("Core", "Cart"),
    )
    assert (first.parallel, first.priority, first.depends_on) == (True, 1, ("T001", "T003"))
    assert first.criteria == ("Sums up",)
    assert first.detail == "- Priority: high\n- Acceptance criteria:\n  - Sums up"
    assert second.key == "Core > Phase 2: Later > Pay"


@pytest.mark.parametrize(
    ("task", "aside"),
    [
        ("* 3. Add tests", "optional"),
        (" (Optional) Add dark mode", "optional"),
        (" T003 [P] Add dark mode (optional)", "optional"),
        (" **Optional:** dark mode", "optional"),
        (" Deploy — SKIP (no account)", "skipped"),
        (" ~~Deploy~~", "skipped"),
        (" [BLOCKED] Deploy", "blocked"),
        (" Deploy (blocked: needs a key)", "blocked"),
        (" Deploy **BLOCKED**", "blocked"),
        (" Deploy - blocked by a missing key", "blocked"),
        (" Deploy\n  - Status: blocked", "blocked"),
        (" Deploy\n  - BLOCKED: no key", "blocked"),
        (" Add optional timeout parameter", ""),
        (" Optional chaining in the parser", ""),
        (" Add name, email (optional)", ""),
        (" Add a timeout (optional) to fetch", ""),
        (" Skip empty lines", ""),
        (" Skip (do not delete) hidden files", ""),
        (" Skip-links for the menu", ""),
        (" Blocked users cannot log in", ""),
        (" Add the BLOCKED state", ""),
        (" Add statuses (blocked, open, closed)", ""),
        (" Show `(skipped)`", ""),
        (" Deploy (Blocked by #3)", ""),
        (" Deploy\n  - Blocked by: #3", ""),
        (" Deploy\n  - Blocked: no", ""),
        (" Deploy\n  - Optional: use a cache", ""),
    ],
)
def test_only_an_explicit_mark_sets_a_task_aside(task, aside):
    assert tasks(f"- [ ]{task}")[0].aside == aside


@pytest.mark.parametrize(
    ("heading", "aside"),
    [
        ("## Optional", "optional"),
        ("## 🔮 Future Enhancements\n### Search", "optional"),
        ("## Phase 4: Polish (Optional)", "optional"),
        ("## 7. Manual testing", "optional"),
        ("**Success Criteria:**", "optional"),
        ("## Blocked", "blocked"),
        ("## Optional parameters", ""),
        ("## Phase 2: Manual trigger endpoint", ""),
        ("## Future-proof the schema", ""),
        ("## User manual", ""),
        ("## Phase 2 (blocked by Phase 1)", ""),
        ("**Optional:**\n- [ ] x\n\n**Required:**", ""),
    ],
)
def test_a_heading_sets_its_tasks_aside(heading, aside):
    first, *_, last = tasks(f"## Work\n- [ ] a\n\n{heading}\n- [ ] b")

    assert (first.aside, last.aside) == ("", aside)


def test_success_criteria_are_the_work_when_there_is_nothing_else():
    assert [task.aside for task in tasks("## Success Criteria\n1. [ ] a\n2. [ ] b")] == ["", ""]


def test_broken_json_in_a_fence_names_the_line_of_the_file():
    with pytest.raises(PlanError, match=r"plan\.md, line 5"):
        tasks('## Tasks\n\n```json\n[{"title": "a", "passes": true}\n{"title": "b"}]\n```')
