"""How a delivery ends, and what `gh --json` says on the way."""

from typing import Literal

from msgspec import Struct, field


class Delivery(Struct, frozen=True):
    state: Literal["merged", "open", "red", "behind", "blocked", "interrupted"]
    detail: str = ""


class Project(Struct, frozen=True, rename="camel"):
    viewer_permission: str | None
    is_archived: bool
    merge_commit_allowed: bool
    squash_merge_allowed: bool
    rebase_merge_allowed: bool

    @property
    def merge_flags(self) -> list[str]:
        """A merge commit first: it alone keeps the commits that the journal names."""
        allowed = {
            "--merge": self.merge_commit_allowed,
            "--squash": self.squash_merge_allowed,
            "--rebase": self.rebase_merge_allowed,
        }
        return [flag for flag, is_allowed in allowed.items() if is_allowed]


class Check(Struct, frozen=True, rename="camel"):
    """A check run, or a commit status, which has other words for the same things."""

    kind: str = field(name="__typename", default="")
    name: str = ""
    workflow_name: str = ""  # only for GitHub Actions
    status: str = ""
    conclusion: str = ""
    details_url: str = ""
    context: str = ""
    state: str = ""
    target_url: str = ""

    @property
    def label(self) -> str:
        return " / ".join(filter(None, (self.workflow_name, self.name, self.context)))

    @property
    def link(self) -> str:
        return self.details_url or self.target_url

    @property
    def result(self) -> str:
        """Empty until it has one."""
        if self.kind == "StatusContext":
            return "" if self.state in ("PENDING", "EXPECTED") else self.state
        return self.conclusion if self.status == "COMPLETED" else ""


class WorkflowRun(Struct, frozen=True, rename="camel"):
    head_sha: str
    workflow_name: str
    status: str
    conclusion: str
    url: str

    def as_check(self) -> Check:
        return Check(
            workflow_name=self.workflow_name,
            status=self.status.upper(),
            conclusion=self.conclusion.upper(),
            details_url=self.url,
        )


class Pull(Struct, frozen=True, rename="camel"):
    number: int
    url: str
    state: str  # OPEN, CLOSED or MERGED
    body: str
    head_ref_oid: str
    base_ref_name: str
    is_cross_repository: bool


class Checked(Struct, frozen=True, rename="camel"):
    status_check_rollup: tuple[Check, ...] | None

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.status_check_rollup or ()


class Status(Checked, frozen=True, rename="camel"):
    """Asked for in one go, so the checks are those of this head."""

    state: str
    head_ref_oid: str
    base_ref_name: str
    is_draft: bool
    mergeable: str
    merge_state_status: str
    review_decision: str | None
