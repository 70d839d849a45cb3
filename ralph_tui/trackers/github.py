"""A repo's GitHub issues, through `gh`."""

import re
from collections.abc import Iterator, Sequence, Set
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.plans.model import Plan, Task
from ralph_tui.text import plural
from ralph_tui.trackers.base import Tracker, TrackerError
from ralph_tui.trackers.gh_environment import for_gh
from ralph_tui.trackers.github_issue import FIELDS, LINK_FIELDS, Issue

_QUERY = """query($owner: String!, $name: String!, $labels: [String!], $after: String) {
repository(owner: $owner, name: $name) {
issues(first: 50, after: $after, states: OPEN, labels: $labels,
  orderBy: {field: CREATED_AT, direction: ASC}) {
pageInfo { hasNextPage endCursor } nodes { FIELDS } } } }"""
_MOST_PAGES = 40
_IS_GONE = re.compile(r"HTTP 4(04|10)")
_LACKS_LINKS = re.compile(r"(blockedBy|subIssues)' doesn't exist")


class _Project(NamedTuple):
    host: str
    name: str  # owner/name


class _Address(Struct):
    url: str


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Page(Struct, rename="camel"):
    page_info: _PageInfo
    nodes: list[Issue]


class _Label(Struct):
    name: str


class _State(Struct):
    number: int
    state: str
    state_reason: str | None = None
    labels: list[_Label] = []


class GitHubIssues(Tracker):
    install_hint = "Install the GitHub CLI, and run `gh auth login`."
    failure_hint = "See what `gh issue list` says."

    def __init__(self, directory: Path, name: str, *, trusts_all: bool) -> None:
        super().__init__(directory)
        self.name = name
        self._label = name.partition(":")[2]
        self._trusts_all = trusts_all
        self._fields = f"{FIELDS}\n{LINK_FIELDS}"

    def read(self, known: Sequence[Task] = ()) -> Plan:
        listed = {f"#{issue.number}": issue for issue in self._open_issues()}
        wanted = [issue for issue in listed.values() if not issue.is_rejected]
        writers = None if self._trusts_all or not wanted else self._writers
        taken = [it for it in wanted if writers is None or it.is_trusted(writers, self._label)]
        departed = (self._as_it_is_now(task) for task in known if task.id not in listed)
        earlier = [task for task in departed if task]
        ids = {task.id for task in earlier} | {f"#{issue.number}" for issue in taken}
        tasks = [*earlier, *self._tasks(taken, writers, ids)]
        tasks.sort(key=lambda task: int(task.id[1:]))
        warning = ""
        if left_out := len(wanted) - len(taken):
            warning = (
                f"Left out: {plural(left_out, 'issue')} by people without write access. "
                "Read one and label it to let it in."
            )
        return Plan(Path(self.name), "tracker", tuple(tasks), warning=warning)

    def close_command(self, task: Task) -> list[str]:
        return ["gh", "issue", "close", task.id.removeprefix("#")]

    def may_be_its(self, task: Task) -> bool:
        return bool(re.fullmatch(r"#[0-9]+", task.id))

    def _environment(self) -> dict[str, str]:
        return for_gh(super()._environment())

    @cached_property
    def _project(self) -> _Project:
        """The one that the agent's own `gh issue` commands act on."""
        url = urlsplit(self._json(_Address, ("gh", "repo", "view", "--json=url")).url)
        return _Project(url.netloc, url.path.strip("/"))

    @cached_property
    def _writers(self) -> frozenset[str]:
        """An author's association would not do: a member or a collaborator may only read."""
        path = f"repos/{self._project.name}/collaborators?per_page=100"
        logins = "--jq=.[] | select(.permissions.push) | .login"
        try:
            return frozenset(self._output(self._api(path, "--paginate", logins)).split())
        except TrackerError as error:
            raise TrackerError(
                f"Cannot tell who has write access to {self._project.name}. {error.cause}",
                "Log in as someone who has, or take anyone's issues with --trust-all-issues.",
            ) from None

    def _api(self, path: str, *flags: str) -> tuple[str, ...]:
        return ("gh", "api", path, f"--hostname={self._project.host}", *flags)

    def _open_issues(self) -> Iterator[Issue]:
        cursor = None
        for _ in range(_MOST_PAGES):
            page = self._page(cursor)
            yield from page.nodes
            if not page.page_info.has_next_page:
                return
            cursor = page.page_info.end_cursor
        raise TrackerError("There are too many open issues.", "Narrow it: --plan github:LABEL.")

    def _page(self, cursor: str | None) -> _Page:
        owner, name = self._project.name.split("/")
        query = _QUERY.replace("FIELDS", self._fields)
        # GraphQL takes one value for a list of one.
        given = {
            "query": query,
            "owner": owner,
            "name": name,
            "labels": self._label,
            "after": cursor,
        }
        fields = (f"--raw-field={key}={value}" for key, value in given.items() if value)
        try:
            return self._json(_Page, self._api("graphql", *fields, "--jq=.data.repository.issues"))
        except TrackerError as error:
            if self._fields == FIELDS or not _LACKS_LINKS.search(error.cause):
                raise
            self._fields = FIELDS
            return self._page(cursor)

    def _state(self, task_id: str) -> _State | None:
        """None if it was deleted, or moved to another repo."""
        number = int(task_id[1:])
        try:
            found = self._json(_State, self._api(f"repos/{self._project.name}/issues/{number}"))
        except TrackerError as error:
            if _IS_GONE.search(error.cause):
                return None
            raise
        return found if found.number == number else None

    def _as_it_is_now(self, task: Task) -> Task | None:
        """For a task that is no longer listed. None if it has left without being done."""
        if task.done:
            return task
        found = self._state(task.id)
        if found is None or found.state_reason in ("not_planned", "duplicate"):
            return None
        if found.state == "closed":
            return replace(task, done=True)
        labels = {label.name.casefold() for label in found.labels}
        slipped_between_pages = not self._label or self._label.casefold() in labels
        return task if slipped_between_pages else None

    def _tasks(
        self, issues: list[Issue], writers: Set[str] | None, ids: set[str]
    ) -> Iterator[Task]:
        """One that waits for an open issue outside the plan is set aside as blocked."""

        @cache
        def is_open(task_id: str) -> bool:
            found = self._state(task_id)
            return found is not None and found.state == "open"

        for issue in issues:
            task = issue.as_task(writers)
            linked = [
                f"{link.repository.name_with_owner}#{link.number}".removeprefix(self._project.name)
                for link in issue.open_blockers
            ]
            waits_outside = not ids.issuperset(linked) or any(
                is_open(needed) for needed in task.depends_on if needed not in ids
            )
            inside = dict.fromkeys(it for it in (*linked, *task.depends_on) if it in ids)
            aside = task.aside or ("blocked" if waits_outside else "")
            yield replace(task, depends_on=tuple(inside), aside=aside)
