import json
import shutil
from pathlib import Path

import pytest

from ralph_tui.plans.mark import marked
from ralph_tui.plans.model import PlanError
from ralph_tui.plans.read import read_plan

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "plans"
INDEX = CORPUS / "expected.json"
CASES = [case["path"] for case in json.loads(INDEX.read_bytes())] if INDEX.exists() else []
MARK = " (SKIPPED by the user)"


def skip_and_back(path, index):
    """Skips an open task and takes that back. Returns the file as it was in between."""
    plan = read_plan(path)
    task = plan.open_tasks[index]
    file, data = marked(plan, task, skipped=True)
    original = file.read_bytes()
    file.write_bytes(data)
    after = read_plan(path)
    assert [(t.key, t.done, t.aside) for t in after.tasks] == [
        (t.key, t.done, "skipped" if t is task else t.aside) for t in plan.tasks
    ]
    if task.aside != "skipped":
        assert marked(after, after.open_tasks[index], skipped=False) == (file, original)
    file.write_bytes(original)
    return data


# Each text has « and » around what a skip of its last task adds.
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.md", f"- [ ] Café\n- [ ] Café«{MARK}»  \n  more"),
        ("p.md", f"| Task | Status |\n|-|-|\n| A | done |\n| B | todo«{MARK}» |\n"),
        ("p.md", f"## Task 1: A [DONE]\n## Task 2: B«{MARK}» ##\n"),
        ("p.md", '# Tasks\n```json\n[{«"skipped": true, »"title": "A", "passes": false}]\n```\n'),
        ("p.json", '[\n {\n  «"skipped": true,\n  »"title": "A",\n  "optional": true\n }\n]'),
        ("p.json", '[{"title":"A"},{«"skipped": true, »"title":"B"}]'),
        ("p.json", f'{{"tasks": ["[ ] A", "[ ] B«{MARK}»"]}}'),
        ("p.yaml", "tasks:\n  - title: A # why«\n    skipped: true»\n    done: false\n"),
        ("p.yaml", "tasks:\n- «skipped: true\n  »title: >\n    A\n  done: false\n"),
        ("p.yaml", "tasks:\n- {«skipped: true, »title: A, done: false}\n"),
        ("issues/1-a.md", f"# Café«{MARK}»\n\nStatus: ready\n"),
        ("issues/1-a.md", f"---\ntitle: A\n---\n«{MARK.strip()}\n\n»Words.\n"),
    ],
)
def test_only_the_mark_is_written(name, text, line_end, encoding, tmp_path):
    text = text.replace("\n", line_end)
    (tmp_path / "issues").mkdir()
    (tmp_path / name).write_bytes((text.split("«")[0] + text.split("»")[1]).encode(encoding))

    written = skip_and_back(tmp_path / name.split("/")[0], -1)
    assert written == text.replace("«", "").replace("»", "").encode(encoding)


def test_a_status_written_by_hand_is_taken_back(tmp_path):
    (path := tmp_path / "p.json").write_text('[{"title": "A", "status": "skipped"}]')
    plan = read_plan(path)
    assert marked(plan, plan.tasks[0], skipped=False)[1] == b'[{"title": "A", "status": "pending"}]'


def test_edits_since_the_reading_are_kept(tmp_path):
    (path := tmp_path / "p.md").write_text("- [ ] A\n- [ ] B\n")
    plan = read_plan(path)
    path.write_text("- [ ] New\n\n- [ ] B\n")
    assert marked(plan, plan.tasks[1], skipped=True)[1].decode() == f"- [ ] New\n\n- [ ] B{MARK}\n"
    with pytest.raises(PlanError, match="has changed"):
        marked(plan, plan.tasks[0], skipped=True)


@pytest.mark.parametrize(("text", "skipped"), [("- [x] A", True), ("## Deferred\n- [ ] A", False)])
def test_what_cannot_be_marked_is_refused(text, skipped, tmp_path):
    (path := tmp_path / "p.md").write_text(text)
    plan = read_plan(path)
    with pytest.raises(PlanError):
        marked(plan, plan.tasks[0], skipped=skipped)


@pytest.mark.skipif(not CASES, reason="the corpus of public plans is not in ../shared/plans")
@pytest.mark.parametrize("name", CASES, ids=lambda name: name.split("/")[1])
def test_a_public_plans_first_and_last_open_tasks(name, tmp_path):
    source = CORPUS / name
    copy = shutil.copytree if source.is_dir() else shutil.copyfile
    path = copy(source, tmp_path / source.name)
    for index in (0, -1) if read_plan(path).open_tasks else ():
        skip_and_back(path, index)
