"""Takes a task's branch through a pull request. Any step can be redone after a crash."""

import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ralph_tui.engine.github.ci import CiWatch, closed, expected_ci, merged, retargeted
from ralph_tui.engine.github.gh import (
    BRIEF_PATIENCE,
    Delivery,
    GitHub,
    InterruptedByUserError,
    NetworkCommands,
    Project,
    Pull,
)
from ralph_tui.engine.github.upstream import Upstream
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.errors import RalphError
from ralph_tui.git import branches
from ralph_tui.git.remotes import find_remote
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.private_files import PrivateFiles
from ralph_tui.markdown import fenced, inert_title, literal
from ralph_tui.plans.model import Plan, holds_id
from ralph_tui.text import plural

_LISTING_DELAYS = (0, 0.5, 1, 2, 4)  # A new pull request can take a moment to be listed.


class _Connection(Struct, frozen=True):
    github: GitHub
    upstream: Upstream
    project: Project


class Pulls:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._repo = jobs.worktree.repo
        self._commands = NetworkCommands(jobs)
        self._connections: dict[str, _Connection] = {}

    def prepare(self, base: str) -> None:
        """Refuses what would fail only after money was spent. An abort just returns."""
        with suppress(InterruptedByUserError):
            connection = self._connect(base)
            if connection.project.is_archived or connection.project.viewer_permission in (
                "READ",
                "TRIAGE",
            ):
                raise RalphError(
                    f"gh's login cannot write to {connection.github.name}.",
                    "Log in with an account that can, or leave out --pr.",
                )
            connection.github.lately_merged(base, BRIEF_PATIENCE)  # Some tokens cannot read checks.
            tip, remote = connection.upstream.fetch(base, BRIEF_PATIENCE), connection.upstream.name
            if ahead := branches.commits_ahead(self._repo, f"refs/heads/{base}", tip):
                raise RalphError(
                    f"{base} has {plural(ahead, 'commit')} that {remote} lacks, "
                    "which would slip into the first pull request.",
                    f"Run `git push {remote} {base}` first.",
                )

    def fetch_base(self, base: str) -> str:
        """The remote base's commit. If the run ends meanwhile, the local one: nothing to do."""
        with suppress(InterruptedByUserError):
            return self._connect(base).upstream.fetch(base)
        return branches.tip(self._repo, base)

    def deliver(
        self,
        progress: TaskProgress,
        findings: str,
        *,
        merge: bool,
        on_opened: Callable[[str], None],
    ) -> Delivery:
        try:
            if self._jobs.cancel.ending:
                raise InterruptedByUserError
            connection = self._connect(progress.base)
            commit = connection.upstream.local_tip(progress.branch)
            delivery = self._deliver(connection, progress, commit, findings, merge, on_opened)
        except InterruptedByUserError:
            return Delivery("interrupted", self._jobs.cancel.ending or "")
        except RalphError as error:
            return Delivery("blocked", str(error))
        if delivery.state == "merged":
            self._remove_branch(connection, progress, commit)
        return delivery

    def _deliver(
        self,
        connection: _Connection,
        progress: TaskProgress,
        commit: str,
        findings: str,
        merge: bool,
        on_opened: Callable[[str], None],
    ) -> Delivery:
        run, worktree = self._jobs.journal.run, self._jobs.worktree
        redact = PrivateFiles.of(run, worktree.user_files).redactor(Path(run.start.root))
        body = pull_body(progress, worktree.state().last_good_plan, redact(findings))
        pull = _ours(
            connection.github, progress, commit
        )  # Before the push, which would revive a branch.
        if pull and (pull.state != "OPEN" or pull.base_ref_name != progress.base):
            on_opened(pull.url)
            return _already_over(connection, pull, progress, commit)
        if refusal := connection.upstream.push(progress.branch):
            return refusal
        if pull is None:
            pull = self._open(connection.github, progress, commit, body)
        elif (body := refreshed_body(pull.body, body)) != pull.body:
            ran = connection.github.set_body(pull, body)
            if not ran.ok:
                self._jobs.journal.notice(
                    f"{pull.url} still shows an older review: {ran.error_text}"
                )
        on_opened(pull.url)
        return CiWatch(
            self._jobs,
            self._commands,
            connection.github,
            connection.upstream,
            progress=progress,
            pull=pull,
            commit=commit,
            expected=expected_ci(
                self._repo, commit, progress.base, connection.github.lately_merged(progress.base)
            ),
            methods=connection.project.merge_flags if merge else None,
        ).until_settled()

    def _open(self, github: GitHub, progress: TaskProgress, commit: str, body: str) -> Pull:
        ran = github.create(progress.branch, progress.base, pull_title(progress), body)
        # After a failure too: perhaps only the answer was lost.
        for delay in _LISTING_DELAYS if ran.ok else _LISTING_DELAYS[:1]:
            self._commands.sleep(delay)
            if pull := _ours(github, progress, commit):
                return pull
        why = "GitHub does not list it." if ran.ok else ran.error_text
        raise RalphError(f"Cannot open a pull request for {progress.branch}: {why}")

    def _remove_branch(self, connection: _Connection, progress: TaskProgress, commit: str) -> None:
        try:
            with suppress(InterruptedByUserError):
                connection.upstream.remove(progress.branch, commit)
        except RalphError as error:
            self._jobs.journal.notice(
                f"{progress.branch} is merged but still on the remote: {error}"
            )

    def _connect(self, base: str) -> _Connection:
        if base not in self._connections:
            remote = find_remote(self._repo, base)
            github = GitHub(self._commands, remote)
            upstream = Upstream(self._commands, self._repo, remote.name)
            self._connections[base] = _Connection(github, upstream, github.project())
        return self._connections[base]


def _ours(github: GitHub, progress: TaskProgress, commit: str) -> Pull | None:
    """Branch names come round again, so one that is over must be ours by link or by commit."""
    known = [
        pull
        for pull in github.pulls_from(progress.branch)
        if pull.state == "OPEN" or pull.url == progress.url or pull.head_ref_oid == commit
    ]
    return min(known, key=lambda pull: (pull.state != "OPEN", pull.state != "MERGED"), default=None)


def _already_over(
    connection: _Connection, pull: Pull, progress: TaskProgress, commit: str
) -> Delivery:
    if pull.base_ref_name != progress.base:
        return retargeted(pull, progress)
    if pull.state == "CLOSED":
        return closed(pull)
    return merged(connection.github, connection.upstream, pull, progress, commit)


_BEGIN, _END = "<!-- ralph-tui -->", "<!-- /ralph-tui -->"
_WIDTH = 100
# Three parts of this size stay under GitHub's limit of 65,536 characters.
_MOST_CHARACTERS = 15_000


def pull_title(progress: TaskProgress) -> str:
    return inert_title(_name(progress)) or progress.branch


def pull_body(progress: TaskProgress, plan: Plan | None, findings: str) -> str:
    tasks = plan.tasks if plan else ()
    named = [task for task in tasks if progress.task.names(task.key, task.title)]
    task = min(named, key=lambda task: task.key != progress.task.key, default=None)
    blocks = [_BEGIN, "## Task", literal(_name(progress))]
    if task and task.detail.strip():
        blocks.append(_quoted(task.detail))
    if task and task.criteria:
        listed = "\n".join(f"- {literal(criterion)}" for criterion in task.criteria)
        if len(listed) > _MOST_CHARACTERS:  # Between lines, so that no code span is left open.
            listed = listed[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n- …"
        blocks += ["### Acceptance criteria", listed]
    blocks.append(f"## Review: {'no score' if progress.score is None else f'{progress.score}/100'}")
    if progress.forced:
        blocks.append("**This did not pass the gate. The user chose to merge it anyway.**")
    blocks.append(_quoted(findings) if findings.strip() else "No findings.")
    return "\n\n".join([*blocks, _END])


def refreshed_body(old: str, new: str) -> str:
    """What a person wrote around our part stays, and so does a body that is all theirs."""
    before, _, rest = old.partition(_BEGIN)
    _, end, after = rest.rpartition(_END)
    return before + new + after if end else old


def _name(progress: TaskProgress) -> str:
    task = progress.task
    return task.title if holds_id(task.title, task.id) else f"{task.id}: {task.title}"


def _quoted(text: str) -> str:
    """Wrapped, because a code block is not."""
    lines = text.strip()[: _MOST_CHARACTERS + 1].splitlines()
    wrapped = "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)
    if len(wrapped) > _MOST_CHARACTERS:
        wrapped = wrapped[:_MOST_CHARACTERS] + "…"
    return fenced(wrapped)
