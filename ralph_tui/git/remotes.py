"""Which remote takes the pull requests, and the commands that talk to it."""

import re
from contextlib import suppress

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.git.repo import GitError, Repo

_PROJECT = r"(?P<project>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
_URL = re.compile(rf"(?P<scheme>[\w+]+)://(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d+)?/{_PROJECT}")
_SCP_LIKE = re.compile(rf"(?P<scheme>)(?:[^/@]+@)?(?P<host>\w[\w.-]*):/?{_PROJECT}")


class Remote(Struct, frozen=True):
    name: str
    host: str
    project: str  # owner/name
    over_ssh: bool  # The host may then be an alias.


def find_remote(repo: Repo, base: str) -> Remote:
    """The one that the base tracks, else origin, else the only one."""
    names = repo.run("remote").splitlines()
    if not names:
        raise RalphError(
            "--pr needs a remote, and this repository has none.",
            "Add one with `git remote add origin URL`, or leave out --pr to merge locally.",
        )
    wanted = [
        _setting(repo, f"branch.{base}.remote"),
        "origin",
    ]
    if len(names) == 1:
        wanted += names
    if not (name := next((name for name in wanted if name in names), "")):
        raise RalphError(
            f"Cannot tell which remote takes the pull requests: {', '.join(names)}.",
            f"Choose one with `git branch --set-upstream-to REMOTE/{base}`.",
        )
    # `insteadOf` may spell out a short name, or lead to a mirror that is not the forge.
    for url in (repo.run("remote", "get-url", "--", name), _setting(repo, f"remote.{name}.url")):
        if found := _URL.fullmatch(url) or _SCP_LIKE.fullmatch(url):
            over_ssh = not found["scheme"] or "ssh" in found["scheme"]
            return Remote(name, found["host"], found["project"], over_ssh)
    raise RalphError(
        f"The remote {name} is not a GitHub repository.",
        f"Point it at one with `git remote set-url {name} URL`, or leave out --pr.",
    )


def _setting(repo: Repo, key: str) -> str:
    with suppress(GitError):
        return repo.run("config", "--get", key)
    return ""


# The commands below use the network or the user's hooks. The caller runs them under the keeper.


def tracking_ref(remote: str, branch: str) -> str:
    return f"refs/remotes/{remote}/{branch}"


def fetch_command(remote: str, branch: str) -> tuple[str, ...]:
    refspec = f"+refs/heads/{branch}:{tracking_ref(remote, branch)}"
    return ("git", "fetch", "--no-tags", "--", remote, refspec)


def list_branch_command(remote: str, branch: str) -> tuple[str, ...]:
    return ("git", "ls-remote", "--", remote, f"refs/heads/{branch}")


def push_command(remote: str, branch: str) -> tuple[str, ...]:
    ref = f"refs/heads/{branch}"
    return ("git", "push", "--porcelain", "--no-follow-tags", "--", remote, f"{ref}:{ref}")


def delete_command(remote: str, branch: str, commit: str) -> tuple[str, ...]:
    """It fails if the remote branch is no longer at that commit."""
    ref = f"refs/heads/{branch}"
    lease = f"--force-with-lease={ref}:{commit}"
    return ("git", "push", "--no-follow-tags", lease, "--", remote, f":{ref}")


def hook_path_command(hook: str) -> tuple[str, ...]:
    return ("git", "rev-parse", "--git-path", f"hooks/{hook}")
