"""Takes a task's branch through a pull request. Any step can be redone after a crash."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from ralph_tui.engine.github import description
from ralph_tui.engine.github.commands import Commands, InterruptedByUserError
from ralph_tui.engine.github.expectation import expect
from ralph_tui.engine.github.github import BRIEF_PATIENCE, GitHub
from ralph_tui.engine.github.model import Delivery, Project, Pull
from ralph_tui.engine.github.upstream import Upstream
from ralph_tui.engine.github.watch import Watch, closed, merged, retargeted
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.errors import RalphError
from ralph_tui.git import branches
from ralph_tui.git.remotes import find_remote
from ralph_tui.journal.events import TaskProgress
from ralph_tui.text import plural

_LISTING_DELAYS = (0, 0.5, 1, 2, 4)  # A new pull request can take a moment to be listed.


class _Forge(Struct, frozen=True):
    github: GitHub
    upstream: Upstream
    project: Project


class Pulls:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._repo = jobs.worktree.repo
        self._commands = Commands(jobs)
        self._forges: dict[str, _Forge] = {}

    def prepare(self, base: str) -> None:
        """Refuses what would fail only after money was spent. An abort just returns."""
        with suppress(InterruptedByUserError):
            forge = self._forge(base)
            if forge.project.is_archived or forge.project.viewer_permission in ("READ", "TRIAGE"):
                raise RalphError(
                    f"gh's login cannot write to {forge.github.name}.",
                    "Log in with an account that can, or leave out --pr.",
                )
            tip, remote = forge.upstream.fetch(base, BRIEF_PATIENCE), forge.upstream.name
            if ahead := branches.commits_ahead(self._repo, f"refs/heads/{base}", tip):
                raise RalphError(
                    f"{base} has {plural(ahead, 'commit')} that {remote} lacks, "
                    "which would slip into the first pull request.",
                    f"Run `git push {remote} {base}` first.",
                )

    def fetch_base(self, base: str) -> str:
        """The remote base's commit. If the run ends meanwhile, the local one: nothing to do."""
        with suppress(InterruptedByUserError):
            return self._forge(base).upstream.fetch(base)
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
            forge = self._forge(progress.base)
            commit = forge.upstream.local_tip(progress.branch)
            delivery = self._deliver(forge, progress, commit, findings, merge, on_opened)
        except InterruptedByUserError:
            return Delivery("interrupted", self._jobs.cancel.ending or "")
        except RalphError as error:
            return Delivery("blocked", str(error))
        if delivery.state == "merged":
            self._remove_branch(forge, progress, commit)
        return delivery

    def _deliver(
        self,
        forge: _Forge,
        progress: TaskProgress,
        commit: str,
        findings: str,
        merge: bool,
        on_opened: Callable[[str], None],
    ) -> Delivery:
        body = description.body(progress, self._jobs.worktree.state().last_good_plan, findings)
        pull = _ours(
            forge.github, progress, commit
        )  # Before the push, which would revive a branch.
        if pull and (pull.state != "OPEN" or pull.base_ref_name != progress.base):
            on_opened(pull.url)
            return _already_over(forge, pull, progress, commit)
        if refusal := forge.upstream.push(progress.branch):
            return refusal
        if pull is None:
            pull = self._open(forge.github, progress, commit, body)
        elif (body := description.refreshed(pull.body, body)) != pull.body:
            ran = forge.github.set_body(pull, body)
            if not ran.ok:
                self._jobs.journal.notice(
                    f"{pull.url} still shows an older review: {ran.complaint}"
                )
        on_opened(pull.url)
        return Watch(
            self._jobs,
            self._commands,
            forge.github,
            forge.upstream,
            progress=progress,
            pull=pull,
            commit=commit,
            expected=expect(
                self._repo, commit, progress.base, forge.github.lately_merged(progress.base)
            ),
            methods=forge.project.merge_flags if merge else None,
        ).until_settled()

    def _open(self, github: GitHub, progress: TaskProgress, commit: str, body: str) -> Pull:
        ran = github.create(progress.branch, progress.base, description.title(progress), body)
        # After a failure too: perhaps only the answer was lost.
        for delay in _LISTING_DELAYS if ran.ok else _LISTING_DELAYS[:1]:
            self._commands.sleep(delay)
            if pull := _ours(github, progress, commit):
                return pull
        why = "GitHub does not list it." if ran.ok else ran.complaint
        raise RalphError(f"Cannot open a pull request for {progress.branch}: {why}")

    def _remove_branch(self, forge: _Forge, progress: TaskProgress, commit: str) -> None:
        try:
            with suppress(InterruptedByUserError):
                forge.upstream.remove(progress.branch, commit)
        except RalphError as error:
            self._jobs.journal.notice(
                f"{progress.branch} is merged but still on the remote: {error}"
            )

    def _forge(self, base: str) -> _Forge:
        if base not in self._forges:
            remote = find_remote(self._repo, base)
            github = GitHub(self._commands, remote)
            upstream = Upstream(self._commands, self._repo, remote.name)
            self._forges[base] = _Forge(github, upstream, github.project())
        return self._forges[base]


def _ours(github: GitHub, progress: TaskProgress, commit: str) -> Pull | None:
    """Branch names come round again, so one that is over must be ours by link or by commit."""
    known = [
        pull
        for pull in github.pulls_from(progress.branch)
        if pull.state == "OPEN" or pull.url == progress.url or pull.head_ref_oid == commit
    ]
    return min(known, key=lambda pull: (pull.state != "OPEN", pull.state != "MERGED"), default=None)


def _already_over(forge: _Forge, pull: Pull, progress: TaskProgress, commit: str) -> Delivery:
    if pull.base_ref_name != progress.base:
        return retargeted(pull, progress)
    if pull.state == "CLOSED":
        return closed(pull)
    return merged(forge.github, forge.upstream, pull, progress, commit)
