"""Follows one commit of an open pull request through CI and the merge."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.engine.github.gh import (
    Check,
    Checked,
    Delivery,
    GitHub,
    InterruptedByUserError,
    NetworkCommands,
    Pull,
    Status,
    WorkflowRun,
)
from ralph_tui.engine.github.upstream import Upstream
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.git.diff import list_tree, read_blob
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import TaskProgress
from ralph_tui.text import duration, one_line

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_OTHER_CI = (
    *(".buildkite", ".circleci", ".cirrus.yml", ".drone.yml", ".semaphore", ".travis.yml"),
    *(".woodpecker", ".woodpecker.yml", "Jenkinsfile", "appveyor.yml", "azure-pipelines.yml"),
)
_PULL_EVENTS = ("pull_request", "pull_request_target")
_SECONDS_IF_POSSIBLE = 60
_SECONDS_IF_UNKNOWN = 10


class ExpectedCi(Struct, frozen=True):
    has_workflows: bool = False
    workflows: frozenset[str] = frozenset()  # those that are sure to run, by name
    other_ci: bool = False  # something besides GitHub Actions is sure to report
    grace: float = 0  # seconds to allow for checks that may or may not come

    def missing(self, checks: Sequence[Check]) -> list[str]:
        seen = {check.workflow_name for check in checks}
        other = ["the CI outside GitHub Actions"] if self.other_ci and "" not in seen else []
        return [*sorted(self.workflows - seen), *other]


def expected_ci(repo: Repo, commit: str, base: str, merged: Sequence[Checked]) -> ExpectedCi:
    """Tells "no CI" from "CI has not started", which look the same on a new pull request.

    It goes by the commit's CI files, and by what reported on the pull requests merged last.
    """
    paths = list_tree(repo, commit, ".github", *_OTHER_CI)
    files = list(filter(_WORKFLOW.fullmatch, paths))
    sure, possible = set(), False
    for path in files:
        workflow = _parse(read_blob(repo, paths[path].sha))
        chances = [_fires(event, rules, base) for event, rules in _triggers(workflow).items()]
        possible = possible or None in chances or not workflow
        if any(chances):
            sure.add(str(workflow.get("name") or path))
    configured = any(path.partition("/")[0] in _OTHER_CI for path in paths)
    reported = [any(not check.workflow_name for check in pull.checks) for pull in merged]
    other_ci = all(reported) if merged else configured
    if possible or (not other_ci and (configured or any(reported))):
        grace = _SECONDS_IF_POSSIBLE
    elif merged or sure or other_ci:
        grace = 0
    else:
        grace = _SECONDS_IF_UNKNOWN
    return ExpectedCi(bool(files), frozenset(sure), other_ci, grace)


def _parse(text: bytes) -> dict[str, Any]:
    import yaml

    try:
        workflow = yaml.load(text, yaml.BaseLoader)  # all strings, or `on` would be read as true
    except (yaml.YAMLError, RecursionError):
        return {}
    return workflow if isinstance(workflow, dict) else {}


def _triggers(workflow: dict[str, Any]) -> dict[str, Any]:
    events = workflow.get("on", {})
    return events if isinstance(events, dict) else dict.fromkeys(_listed(events))


def _fires(event: str, rules: Any, base: str) -> bool | None:
    """None when it depends on filters that only GitHub can be trusted to apply."""
    if event not in ("push", *_PULL_EVENTS):
        return False
    rules = dict(rules) if isinstance(rules, dict) else {}
    branches = _listed(rules.pop("branches", []))
    patterned = any(re.search(r"[*?+!\[]", branch) for branch in branches)
    if event == "push":
        only_tags = not branches and rules and rules.keys() <= {"tags", "tags-ignore"}
        if only_tags or (branches and not patterned):  # A task's branch is not listed by name.
            return False
        return None if rules or branches else True
    types = {"opened", "synchronize"}
    wanted = types.intersection(_listed(rules.pop("types", list(types))))
    if not wanted or (branches and not patterned and base not in branches):
        return False
    return None if rules or patterned or wanted != types else True


def _listed(value: Any) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


_CI_SECONDS = 3600
_START_SECONDS = 300
_REFUSED_SECONDS = 120
_FIRST_GAP, _LONGEST_GAP = 0.2, 15
_PASSED = ("SUCCESS", "NEUTRAL", "SKIPPED")
_NO_FAULT_OF_THE_CODE = ("CANCELLED", "STALE", "ACTION_REQUIRED")
_WRONG_METHOD = re.compile(r"(?i)(merge|commit)s? (are|is) not allowed|not contain merge commits")
_REVIEWS = {
    "REVIEW_REQUIRED": "The base branch is protected: it needs an approving review.",
    "CHANGES_REQUESTED": "A reviewer on GitHub has requested changes.",
}


class CiWatch:
    def __init__(
        self,
        jobs: JobRunner,
        commands: NetworkCommands,
        github: GitHub,
        upstream: Upstream,
        *,
        progress: TaskProgress,
        pull: Pull,
        commit: str,
        expected: ExpectedCi,
        methods: Sequence[str] | None,  # None: leave the merge to a person
    ) -> None:
        self._jobs, self._commands = jobs, commands
        self._github, self._upstream = github, upstream
        self._progress, self._pull, self._commit = progress, pull, commit
        self._expected, self._methods = expected, methods
        self._began = self._now()
        self._gap = _FIRST_GAP
        self._green: Sequence[Check] | None = None  # as the last poll found them
        self._refused_at: float | None = None
        self._accepted = False  # GitHub has taken the merge, perhaps into a queue
        # A step leaves a pause pending, which must not stop the very work that it asked for.
        self._pause_was_pending = bool(jobs.journal.run.pause)
        self._stepping = False

    def until_settled(self) -> Delivery:
        while not (end := self._poll()):
            self._wait_for_next_poll()
        return end

    def _poll(self) -> Delivery | None:
        status, green_before = self._github.status(self._pull), self._green
        self._green = None
        if status.state == "MERGED":
            pull = replace(self._pull, head_ref_oid=status.head_ref_oid)
            return merged(self._github, self._upstream, pull, self._progress, self._commit)
        if status.state == "CLOSED":
            return closed(self._pull)
        if status.base_ref_name != self._progress.base:
            return retargeted(self._pull, self._progress)
        if status.head_ref_oid != self._commit:
            if self._upstream.tip(self._progress.branch) != self._commit:
                return self._blocked(f"Someone else has changed {self._progress.branch} on GitHub.")
            return self._give_up_after(_START_SECONDS, "GitHub has not shown the pushed commit")
        if status.mergeable == "CONFLICTING" or status.merge_state_status == "DIRTY":
            return Delivery("behind", f"It conflicts with {self._progress.base}, which has moved.")
        if status.merge_state_status == "BEHIND" and not self._accepted:
            return Delivery("behind", f"It must be up to date with {self._progress.base}.")
        checks = self._checks(status)
        if pending := [check.label for check in checks if not check.result]:
            return self._give_up_after(_CI_SECONDS, f"CI has not finished ({_some(pending)})")
        if failed := [check for check in checks if check.result not in _PASSED]:
            return self._not_green(failed)
        if missing := self._expected.missing(checks):
            return self._give_up_after(_START_SECONDS, f"CI has not started ({_some(missing)})")
        if self._now() - self._began < self._expected.grace:
            return None
        self._green = checks
        if checks and checks != green_before:  # One check's end may be what starts the next.
            self._gap = min(self._gap, 2)
            return None
        return Delivery("open") if self._methods is None else self._merge(status, self._methods)

    def _checks(self, status: Status) -> list[Check]:
        """A workflow shows as a check only once a job is queued, and a broken one never does."""
        checks = list(status.checks)
        runs: list[WorkflowRun] = []
        if self._expected.has_workflows and all(check.result for check in checks):
            shown = {check.workflow_name for check in checks}
            runs = self._github.workflow_runs(self._progress.branch, self._commit)
            checks += [
                run.as_check()
                for run in runs
                if run.status != "completed" or run.workflow_name not in shown
            ]
        return _without_superseded(checks, runs)

    def _not_green(self, failed: Sequence[Check]) -> Delivery:
        if broken := [check for check in failed if check.result not in _NO_FAULT_OF_THE_CODE]:
            return Delivery("red", self._github.failure_report(broken))
        listed = _some([f"{c.label}: {c.result.lower().replace('_', ' ')}" for c in failed])
        return self._blocked(f"CI gave no verdict ({listed}). Run it again or approve it.")

    def _merge(self, status: Status, methods: Sequence[str]) -> Delivery | None:
        if self._accepted:
            return self._give_up_after(_CI_SECONDS, "The merge queue has not merged it")
        if status.is_draft:
            return self._blocked("The pull request is a draft. Mark it as ready.")
        if reason := _REVIEWS.get(status.review_decision or ""):
            return self._blocked(reason)
        if self._hold_if_paused():
            return None  # Anything may have changed meanwhile.
        if self._jobs.cancel.ending:
            raise InterruptedByUserError
        if self._upstream.local_tip(self._progress.branch) != self._commit:
            return self._blocked(f"{self._progress.branch} has changed here since it was pushed.")
        error_text = "the repository allows no merge method."
        for method in methods:
            ran = self._github.merge(self._pull, self._commit, method)
            if ran.ok:
                self._accepted, self._began, self._gap = True, self._now(), _FIRST_GAP
                return self._poll()
            # A branch's rules can forbid a method that the repository allows.
            if not _WRONG_METHOD.search(error_text := ran.error_text):
                break
        # A required check may be yet to start, or the answer was lost: the next poll tells.
        self._refused_at = self._refused_at or self._now()
        if self._now() - self._refused_at < _REFUSED_SECONDS and not _WRONG_METHOD.search(
            error_text
        ):
            return None
        # gh goes on to suggest ways round the protection.
        reason = error_text.partition(" To have the pull request merged")[0]
        return self._blocked(f"GitHub refuses the merge: {reason}")

    def _wait_for_next_poll(self) -> None:
        until = self._now() + self._gap
        self._gap = min(self._gap * 1.5, _LONGEST_GAP)
        while (left := until - self._now()) > 0:
            self._pause_was_pending &= bool(self._jobs.journal.run.pause)
            if not self._pause_was_pending and self._hold_if_paused():
                return
            self._commands.sleep(min(left, 0.1))

    def _hold_if_paused(self) -> bool:
        self._stepping &= bool(self._jobs.journal.run.pause)
        if self._stepping or not self._jobs.journal.run.pause:
            return False
        since = self._now()
        with self._jobs.worktree.open_to_others():
            self._jobs.controls.stay_paused(self._jobs.cancel, "before the merge")
        self._began += self._now() - since
        self._stepping = bool(self._jobs.journal.run.pause)
        self._gap, self._refused_at = _FIRST_GAP, None
        return True

    def _give_up_after(self, seconds: float, what: str) -> Delivery | None:
        if self._now() - self._began < seconds:
            return None
        return self._blocked(f"{what} after {duration(seconds)}.")

    def _blocked(self, reason: str) -> Delivery:
        return Delivery("blocked", f"{reason} See {self._pull.url}")

    def _now(self) -> float:
        return self._jobs.controls.clock()


def _without_superseded(checks: Sequence[Check], runs: Sequence[WorkflowRun]) -> list[Check]:
    """GitHub goes on listing the earlier runs of a check on the same commit."""
    events = {str(run.database_id): run.event for run in runs}

    def event(check: Check) -> str:
        """A run whose event is not known is compared only with itself."""
        return events.get(check.run_id, check.run_id)

    def supersedes(other: Check, check: Check) -> bool:
        if other.label != check.label or other.result == "CANCELLED" or not check.result:
            return False
        if check.result == "CANCELLED":  # It gave way, perhaps to the run for another event.
            return True
        # A push and a pull request test different trees, and a skipped job tests nothing.
        tests_the_same = event(other) == event(check) and other.result != "SKIPPED"
        return tests_the_same and other.started_at > check.started_at

    return [check for check in checks if not any(supersedes(other, check) for other in checks)]


def merged(
    github: GitHub, upstream: Upstream, pull: Pull, progress: TaskProgress, commit: str
) -> Delivery:
    """A person may have merged it after adding commits, or just before our last push."""
    if (
        pull.head_ref_oid == commit
        or commit in github.commits(pull)
        or upstream.has_merged(commit, progress.base)
    ):
        return Delivery("merged")
    return Delivery(
        "blocked",
        f"{pull.url} was merged without the latest commits of {progress.branch}. "
        "Merge those by hand, or skip the task.",
    )


def closed(pull: Pull) -> Delivery:
    return Delivery("blocked", f"Someone closed {pull.url}. Reopen it, or skip the task.")


def retargeted(pull: Pull, progress: TaskProgress) -> Delivery:
    return Delivery("blocked", f"{pull.url} is not aimed at {progress.base}. Change its base.")


def _some(names: Sequence[str]) -> str:
    return one_line(", ".join(names), 300)
