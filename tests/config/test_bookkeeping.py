import pytest

from ralph_tui.config.bookkeeping import work_test

is_work = work_test(["docs/plan [v2].md", "issues"], ["notes/*.md", "*.trace"])


@pytest.mark.parametrize(
    "path",
    ["src/progress.py", "src/logs/view.ts", "issues.py", "docs/plan v.md", "src/notes/a.md"],
)
def test_work(path):
    assert is_work(path)


@pytest.mark.parametrize(
    "path",
    [
        *("docs/plan [v2].md", "issues/done/1.md", "scripts/ralph/progress.txt", "claude.md"),
        *(".ralph/state/x", "logs/1.txt", "a/b.log", "notes/a.md", "deep/x.trace"),
    ],
)
def test_bookkeeping(path):
    assert not is_work(path)
