"""What the detail pane can be asked to show."""

from msgspec import Struct


class IterationSubject(Struct, frozen=True):
    number: int


class CommitSubject(Struct, frozen=True):
    sha: str


class TaskSubject(Struct, frozen=True):
    key: str


class TrackSubject(Struct, frozen=True):
    """A task's way through the review gate."""

    key: str
    branch: str


class ChangesSubject(Struct, frozen=True):
    """What is not committed yet."""


class ProgressSubject(Struct, frozen=True):
    """The agent's notes."""


class NowSubject(Struct, frozen=True):
    """What the agent is doing at this moment."""


Subject = (
    IterationSubject
    | CommitSubject
    | TaskSubject
    | TrackSubject
    | ChangesSubject
    | ProgressSubject
    | NowSubject
)
