"""The command that tries a sandbox before a run, and what to do when it fails."""

from collections.abc import Iterable

from ralph_tui.config.sandbox import can_commit_in_sandbox
from ralph_tui.engine.sandbox.guarded import sandbox_folder
from ralph_tui.git.repo import Repo

# It changes nothing: the config is only opened, and the ref transaction is aborted.
_SCRIPT = r"""
config=$1 hidden=$2 commits=$3
shift 3
fail() { echo "$1" >&2; exit 1; }
for name; do command -v "$name" >/dev/null || fail "$name is not in it"; done
if (: >>"$config") 2>/dev/null; then fail "a mount was dropped: $config is writable"; fi
if [ -e "$hidden" ]; then fail "a mount was dropped: $hidden is visible"; fi
[ "$commits" = yes ] || exit 0
head=$(git rev-parse --quiet --verify HEAD 2>/dev/null)
error=$(printf 'start\nverify HEAD %s\nprepare\nabort\n' "$head" |
    git update-ref --stdin 2>&1 >/dev/null) || fail "git cannot update a ref in it: $error"
"""


def trial_command(repo: Repo, programs: Iterable[str]) -> tuple[str, ...]:
    """Run inside, it fails unless the programs are there, the guards hold and git can commit."""
    config, hidden = repo.common_dir / "config", sandbox_folder(repo)
    commits = "yes" if can_commit_in_sandbox(repo.git_dir) else "no"
    return ("/bin/sh", "-c", _SCRIPT, "trial", str(config), str(hidden), commits, *programs)


def trial_hint(kind: str, error: str) -> str:
    """What to do about the error of a trial in bwrap, docker or podman."""
    if "a mount was dropped" in error:
        return f"Without it the agent is not confined. Restart or update {kind}, and try again."
    if "git cannot update a ref" in error:
        return "Check that you can commit here, and that the sandbox's git can read this repo."
    if kind != "bwrap":
        return (
            "Check that the engine runs, and that the image is there and holds git and the agent: "
            "docs/sandbox.md shows how to build it."
        )
    if "uid map" in error:
        return (
            "On Ubuntu 24.04 and later, bwrap needs an AppArmor profile that allows user "
            "namespaces: docs/sandbox.md has one."
        )
    return "It needs unprivileged user namespaces. Add what it cannot see to sandbox_read."
