import pytest

from ralph_tui.git.branches import tip
from ralph_tui.git.repo import Repo


@pytest.mark.parametrize(
    ("words", "branch"),
    [
        (("status",), "main"),
        (("pack-refs", "--all"), "main"),
        (("switch", "-qc", "naïve/one"), "naïve/one"),
        (("switch", "-q", "--detach"), ""),
        (("symbolic-ref", "HEAD", "refs/heads/alias"), "main"),
    ],
)
def test_head_is_read_as_git_reads_it(repo, words, branch):
    repo.commit({"file": "1"})
    repo.git("symbolic-ref", "refs/heads/alias", "refs/heads/main")
    repo.git(*words)
    opened, head = Repo.open(repo.path), repo.git("rev-parse", "HEAD")

    assert opened.position() == (head, branch)
    assert [tip(opened, name) for name in ("main", "alias", "none")] == [head, head, ""]
