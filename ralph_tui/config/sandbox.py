"""Checks the sandbox's options without starting it."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ralph_tui.config.options import Options
from ralph_tui.config.setup import from_root
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo


def engine_program(options: Options) -> str:
    """The path of bwrap, docker or podman."""
    if found := shutil.which(options.sandbox):
        return os.path.abspath(found)
    package = "bubblewrap (Linux only)" if options.sandbox == "bwrap" else options.sandbox
    raise RalphError(
        f"The sandbox cannot start: {options.sandbox} is not on PATH.", f"Install {package}."
    )


def image_for(options: Options) -> str:
    return options.sandbox_image or "ralph-tui-sandbox"


def named_paths(names: Iterable[str], root: Path) -> list[Path]:
    return [from_root(root, name) for name in names]


def uses_image(options: Options) -> bool:
    """Whether the agent and the checks come from a container's image, and not from PATH."""
    return options.sandbox in ("docker", "podman")


def login_hint(options: Options) -> str:
    """How to give the agent a login that works where it runs."""
    agent = options.chosen_agent
    if uses_image(options) and agent.container_login_hint:
        return agent.container_login_hint
    return agent.login_hint


def check_sandbox_image(options: Options) -> None:
    if options.sandbox_image.startswith("-"):
        raise UsageError(f"{options.sandbox_image} is not the name of an image.")
    if options.sandbox_image and not options.sandbox:
        raise UsageError("An image is named, but no sandbox.", "Add --sandbox docker or podman.")


def can_commit_in_sandbox(git_dir: Path) -> bool:
    """Whether a git directory can be both guarded and writable.

    The guard needs a `commondir` file to mount on. Given one, git opens a main git directory's
    reftable twice, and fails on its own lock. A linked worktree has a real `commondir`.
    """
    return not (git_dir / "reftable").is_dir() or (git_dir / "gitdir").is_file()


def check_agent_can_commit(options: Options, repo: Repo) -> None:
    if not options.parallel and not can_commit_in_sandbox(repo.git_dir):
        raise RalphError(
            "A sandboxed agent cannot commit in the main work tree of a reftable repository.",
            "Run in a linked worktree (`git worktree add`) or with --parallel 1, "
            "or convert it with `git refs migrate --ref-format=files`.",
        )


def check_sandbox(options: Options, root: Path) -> None:
    """Raises if the sandbox lacks its program or a named path, or cannot work in this repo."""
    if not options.sandbox:
        return
    engine_program(options)
    if (root / ".git").exists():
        check_agent_can_commit(options, Repo.open(root))
    _check_tracker_commands(options, root)
    for path in named_paths((*options.sandbox_write, *options.sandbox_read), root):
        if os.path.exists(path):
            continue
        if "$" in str(path):
            hint = "Variables are not expanded: write ~ for your home folder."
        else:
            hint = "Create it, or take it out of sandbox_write or sandbox_read."
        raise RalphError(f"The sandbox is to show {path}, which does not exist.", hint)


def _check_tracker_commands(options: Options, root: Path) -> None:
    """They run outside the sandbox, so an agent must not be able to rewrite them."""
    for word in re.findall(r"[\w./~-]+", f"{options.plan_command} {options.close_command}"):
        path = from_root(root, word)
        if path.is_relative_to(root) and os.path.isfile(path):
            raise RalphError(
                f"The tracker's commands run outside the sandbox, and the agent can change {word}.",
                "Move that file out of the repo.",
            )


def sandbox_doubts(options: Options, root: Path) -> list[str]:
    """A warning for each setting that would silently do nothing."""
    if not options.sandbox:
        return []
    warnings = []
    for entry in options.sandbox_env:
        if "=" in entry or "$" in entry:
            name = entry.partition("=")[0].strip("${}")
            warnings.append(f"sandbox_env takes names, such as {name}, and no more.")
    for path in named_paths((*options.sandbox_write, *options.sandbox_read), root):
        target = path.resolve()
        if path.is_relative_to(root) and not target.is_relative_to(root):
            warnings.append(
                f"The sandbox follows no link in the work tree: name {target}, not {path.name}."
            )
    return warnings
