"""Which remote takes the pull requests, and where it is. Nothing here uses the network."""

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
    wanted = [_setting(repo, f"branch.{base}.remote"), "origin", *names[: len(names) == 1]]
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
