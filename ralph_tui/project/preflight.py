"""What a run needs, item by item. It starts no agent, runs no check and writes nothing."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from ralph_tui.agents.table import agent_for
from ralph_tui.config.load import CONFIG_NAME, read_config
from ralph_tui.config.options import Options, merge
from ralph_tui.config.paths import relative_to_root
from ralph_tui.config.sandbox import check_sandbox, engine_program, sandbox_doubts
from ralph_tui.errors import RalphError
from ralph_tui.git.identity import identity
from ralph_tui.git.remotes import find_remote
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.status import refuse_if_busy, uncommitted_files, unfinished_operation
from ralph_tui.git.undo import within
from ralph_tui.plans.find import find_file
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.lint import Finding, lint
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.project.discover import Sources, discover, find_sources, with_agent
from ralph_tui.project.starters import is_starter
from ralph_tui.project.test_commands import suggest_checks
from ralph_tui.text import plural

Status = Literal["found", "missing", "warning"]

_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN_WORD = re.compile(r"[\w./+-]+")
_MAY_CHANGE_PATH = {".", "source", "eval", "export", "alias"}


class Item(Struct, frozen=True):
    name: str
    status: Status
    detail: str
    hint: str = field(default="", name="mend")
    blocks: bool = False  # a run cannot start until it is fixed
    findings: tuple[Finding, ...] = ()


class _Scene(Struct, frozen=True):
    root: Path
    repo: Repo | GitError
    options: Options
    sources: Sources
    plan_error: RalphError | None
    prompt_error: RalphError | None

    @property
    def plan(self) -> Plan | None:
        """One without tasks counts as none."""
        return self.sources.plan if self.sources.plan and self.sources.plan.tasks else None

    @property
    def has_prompt(self) -> bool:
        return bool(self.options.prompt.strip() or self.sources.prompt_file)

    def relative(self, path: Path) -> str:
        return relative_to_root(self.root, path)


def examine(directory: Path, flags: Mapping[str, Any]) -> list[Item]:
    """Goes on past whatever is missing. Only a mistake in the config raises (UsageError)."""
    scene = _survey(directory, flags)
    items = [look(scene) for look in _LOOKS]
    if scene.options.sandbox:
        items.append(_sandbox(scene))
    if scene.options.pr:
        items += [_remote(scene), _gh()]
    if isinstance(scene.repo, Repo) and not any(item.blocks for item in items):
        try:
            discover(scene.repo, flags)  # It has the last word, so the two cannot disagree.
        except RalphError as error:
            return [_refused("config", error) if it.name == "config" else it for it in items]
    return items


def _survey(directory: Path, flags: Mapping[str, Any]) -> _Scene:
    repo: Repo | GitError
    try:
        repo = Repo.open(directory)
    except GitError as error:
        repo = error
    root = repo.root if isinstance(repo, Repo) else directory
    options = usable = merge(read_config(root), flags)
    sources, plan_error, prompt_error = Sources(None, [], None), None, None
    for _ in range(3):  # Leave out what cannot be read, and look for the rest.
        try:
            sources = find_sources(root, usable)
            break
        except PlanError as error:
            plan_error, usable = plan_error or error, replace(usable, plan="")
        except RalphError as error:
            prompt_error, usable = prompt_error or error, replace(usable, prompt=" ")
    return _Scene(root, repo, options, sources, plan_error, prompt_error)


def _refused(name: str, error: RalphError) -> Item:
    return Item(name, "missing", error.cause, error.hint, blocks=True)


def _git(scene: _Scene) -> Item:
    if isinstance(repo := scene.repo, GitError):
        return _refused("git", repo)
    records = repo.state_dir if repo.state_dir.exists() else repo.git_dir
    if not (records.is_dir() and os.access(records, os.W_OK)):
        hint = "Runs are recorded there: make it a writable folder."
        return Item("git", "missing", f"Cannot write to {records}.", hint, blocks=True)
    try:
        head, branch = repo.position()
    except GitError as error:
        return _refused("git", error)
    where = f"on {branch}" if branch else "on a detached HEAD"
    return Item("git", "found", f"{repo.root}, {where}{'' if head else ', no commit yet'}")


def _identity(scene: _Scene) -> Item:
    if who := identity(scene.root):
        return Item("identity", "found", who)
    hint = "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
    return Item("identity", "missing", "Git has no name or address, so commits would fail.", hint)


def _tree(scene: _Scene) -> Item:
    if not isinstance(scene.repo, Repo):
        return Item("tree", "missing", "There is no work tree yet.")
    try:
        if unfinished_operation(scene.repo) and not scene.options.prompt:
            refuse_if_busy(scene.repo)
        changes = scene.repo.run("status", "--porcelain", "-z", "--no-renames", "-unormal")
    except RalphError as error:
        return _refused("tree", error)
    if not (paths := [line[3:] for line in changes.split("\0") if line]):
        return Item("tree", "found", "clean")
    listed = ", ".join([*paths[:3], "…"] if len(paths) > 3 else paths)
    detail = f"{plural(len(paths), 'uncommitted change')}: {listed}"
    hint, blocks = "Commit first, or the agent may commit them as its own.", False
    if scene.options.parallel:
        plan = scene.relative(scene.plan.path) if scene.plan else ""
        loose = {
            path: new for path, new in uncommitted_files(scene.repo).items() if within(path, [plan])
        }
        blocks = any(loose.values())  # A plan that git does not track is in no lane.
        hint = (
            "Commit the plan: lanes start from the last commit."
            if loose
            else "Lanes start from the last commit, and will not see them."
        )
    elif scene.options.review is not None:
        hint = "Commit first: the gate does not start beside work of yours."
        # After a run, they may be a task's own or the litter of its checks.
        blocks = not scene.repo.state_dir.exists()
    return Item("tree", "warning", detail, hint, blocks=blocks)


def _config(scene: _Scene) -> Item:
    if path := find_file(scene.root, CONFIG_NAME):
        return Item("config", "found", scene.relative(path))
    return Item("config", "missing", f"No {CONFIG_NAME}; none is needed.")


def _agent(scene: _Scene) -> Item:
    try:
        options = with_agent(scene.options, scene.root)
    except RalphError as error:
        return _refused("agent", error)
    name = options.agent_command or agent_for(options.agent).name
    has_model = options.model and not options.agent_command
    return Item("agent", "found", f"{name}, model {options.model}" if has_model else name)


def _plan(scene: _Scene) -> Item:
    if scene.plan_error:
        return _refused("plan", scene.plan_error)
    if (plan := scene.plan) is None:
        empty = scene.sources.plan
        detail = f"{scene.relative(empty.path)} has no tasks." if empty else "No plan was found."
        hint = "Write tasks such as `- [ ] Add login` in PRD.md, or name a plan with --plan."
        options = scene.options
        needed = bool(options.contract or options.parallel) or options.review is not None
        if is_starter(empty) and not options.prompt.strip():
            hint, needed = "Write some there, or run `ralph-tui plan GOAL`.", True
        return Item("plan", "missing", detail, hint, blocks=needed or not scene.has_prompt)
    counts = f"{plan.done_count:,} of {plural(len(plan.tasks), 'task')} done"
    detail = f"{scene.relative(plan.path)}: {counts}, {len(plan.open_tasks):,} open"
    if not plan.open_tasks:
        return Item("plan", "warning", detail, "Add a task: there is nothing left to do.")
    findings = tuple(lint(plan.tasks, scene.options.max_iterations))
    status: Status = "warning" if findings else "found"
    unordered = any(it.kind in ("cycle", "unknown-dependency") for it in findings)
    refused = bool(scene.options.parallel and unordered)
    return Item("plan", status, detail, blocks=refused, findings=findings)


def _prompt(scene: _Scene) -> Item:
    if scene.prompt_error:
        return _refused("prompt", scene.prompt_error)
    if scene.options.contract:
        return Item("prompt", "found", f"built-in {scene.options.contract} contract")
    if scene.sources.prompt_file:
        return Item("prompt", "found", scene.relative(scene.sources.prompt_file))
    if scene.has_prompt:
        return Item("prompt", "found", "given with --prompt")
    if scene.plan:
        return Item("prompt", "found", f"built-in {FORMATS[scene.plan.kind].contract} contract")
    hint = "A plan brings a built-in one. Or write PROMPT.md, or give the text with -p."
    return Item("prompt", "missing", "No prompt was found.", hint)


def _checks(scene: _Scene) -> Item:
    if not (checks := scene.options.check):
        likely = shlex.quote(next(iter(suggest_checks(scene.root)), "COMMAND"))
        detail = "None, so nothing verifies the agent's work."
        return Item("checks", "warning", detail, f"Pass --check {likely}.")
    if scene.options.sandbox not in ("", "bwrap"):  # Their programs are the image's.
        return Item("checks", "found", "; ".join(checks))
    absent = [(check, name) for check in checks if (name := _absent_program(check, scene.root))]
    for check, name in absent:
        if "/" not in name:
            detail = f"`{check}` cannot run: {name} is not on PATH."
            return Item("checks", "missing", detail, "Install it, or fix the check.", blocks=True)
    for check, name in absent:  # A run starts all the same: the script may be the agent's to add.
        detail = f"`{check}` will fail: there is no {name}."
        return Item("checks", "warning", detail, "Add it, or have the first task add it.")
    return Item("checks", "found", "; ".join(checks))


def _sandbox(scene: _Scene) -> Item:
    try:
        check_sandbox(scene.options, scene.root)
    except RalphError as error:
        return _refused("sandbox", error)
    if doubts := sandbox_doubts(scene.options, scene.root):
        return Item("sandbox", "warning", " ".join(doubts))
    return Item("sandbox", "found", f"{engine_program(scene.options)}; tried when a run starts")


def _remote(scene: _Scene) -> Item:
    if not isinstance(scene.repo, Repo):
        return Item("remote", "missing", "There is no repository yet.")
    try:
        remote = find_remote(scene.repo, scene.repo.branch())
    except RalphError as error:
        return _refused("remote", error)
    return Item("remote", "found", f"{remote.name}: {remote.host}/{remote.project}")


def _gh() -> Item:
    """Trying the login takes the network, so that is left to the run."""
    if path := shutil.which("gh"):
        return Item("gh", "found", f"{path}; its login is tried when a run starts")
    detail, hint = "--pr needs gh, the GitHub CLI.", "Install it and run `gh auth login`."
    return Item("gh", "missing", detail, hint, blocks=True)


def _absent_program(check: str, root: Path) -> str | None:
    """Reads only a plain `a && b`. What other shell code would run cannot be told unrun."""
    lexer = shlex.shlex(check, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    if "\n" in check.strip() or {";", "|", "||", "&", "(", "()"}.intersection(words):
        return None
    starts, moved = True, False
    for word in words:
        if starts and (word in _MAY_CHANGE_PATH or word.startswith("PATH=")):
            break
        if starts and _ASSIGNMENT.match(word):
            continue
        if starts and _PLAIN_WORD.fullmatch(word):
            moved = moved or word == "cd"
            if not ((moved or (root / word).exists()) if "/" in word else _shell_knows(word, root)):
                return word
        starts = word == "&&"
    return None


def _shell_knows(name: str, root: Path) -> bool:
    """Asks the shell, which also knows its built-ins."""
    asking = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", name]
    return subprocess.run(asking, cwd=root, capture_output=True).returncode == 0


_LOOKS: tuple[Callable[[_Scene], Item], ...] = (
    _git,
    _identity,
    _tree,
    _config,
    _agent,
    _plan,
    _prompt,
    _checks,
)
