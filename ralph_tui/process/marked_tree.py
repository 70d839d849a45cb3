"""Finds a job's processes where no subreaper adopts its orphans, as on macOS.

A process is the job's if it has the job's mark in its environment, holds the job's marker file
open, or has its parent or its session among the job's. No single test is enough: macOS withholds
the environment of its own programs, such as the shells, and agents start tools in new sessions.
"""

import os
import time

from ralph_tui.process.tree import JobTree, TreeMember, process_group, session_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    import psutil

MARK_PREFIX = "RALPH_JOB_"
_LOOKS_BEFORE_EMPTY = 5
_CLOCK_SLACK_SECONDS = 1  # The system's start times are this coarse.


def new_mark() -> str:
    """The mark is a variable's name, so that a run inside a job keeps the outer mark too."""
    return f"{MARK_PREFIX}{os.urandom(8).hex().upper()}"


class MarkedTree(JobTree):
    """It remembers what it has seen, so the more often it looks, the less escapes.

    Besides its own errors, psutil raises SystemError and RuntimeError on macOS now and then. No
    error about one process may hide the others.
    """

    look_every = 0.1

    def __init__(self, agent: int, mark: str, started_at: float | None = None) -> None:
        """`started_at` is when the agent was started, if that was not just now."""
        super().__init__(agent)
        self._mark = mark
        self._started_at = started_at or time.time()
        self._born_at = self._started_at - 2 * _CLOCK_SLACK_SECONDS  # until the agent is seen
        self._known: set[psutil.Process] = set()
        self._sessions = {agent}
        self._listed: set[int] = set()  # every pid at the last scan
        self._older: set[int] = set()  # pids from before the job
        self._unmarked: set[psutil.Process] = set()
        self._others: list[psutil.Process] = []  # as young as the job, and not proven to be its

    def members(self) -> "Iterator[TreeMember]":
        return (TreeMember(process.pid, process_group(process.pid)) for process in self.processes())

    def processes(self) -> "set[psutil.Process]":
        self.look()
        return self._known

    def is_empty(self) -> bool:
        """A process that forks and exits during a look hides its child from that look."""
        import psutil

        for _ in range(_LOOKS_BEFORE_EMPTY):
            if self.processes():
                return False
            if self._listed.issuperset(psutil.pids()):
                break
        return True

    def look(self) -> None:
        relatives = self._relatives()
        by_owner: dict[int, list[psutil.Process]] = {}  # by parent, and by session
        for process, owners in relatives.items():
            for owner in owners:
                by_owner.setdefault(owner, []).append(process)
        pending = [
            process
            for process, (_, session) in relatives.items()
            if process in self._known or session in self._sessions or self._is_marked(process)
        ]
        self._known, self._sessions = set(), set()  # An empty session's number can be reused.
        while pending:
            process = pending.pop()
            self._known.add(process)
            pending += by_owner.pop(process.pid, ())
            session = relatives[process][1]
            if session and session not in self._older:
                self._sessions.add(session)
                pending += by_owner.pop(session, ())
        self._others = [process for process in relatives if process not in self._known]
        self._unmarked.intersection_update(self._others)

    def suspects(self, directory: str) -> list[int]:
        """Orphans that began in the directory during the job, with an environment we cannot read.

        They could be the user's own, so they are only ever named.
        """
        directory = os.path.realpath(directory)
        # A job cannot join a session from before it, even one whose leader has gone.
        older_sessions = set(map(session_of, self._older))
        return [
            process.pid
            for process in self._others
            if session_of(process.pid) not in older_sessions
            and self._is_suspect(process, directory)
        ]

    def _relatives(self) -> "dict[psutil.Process, tuple[int, int]]":
        """The parent and the session of each live process that may be the job's."""
        import psutil

        pids = self._listed = set(psutil.pids())
        self._older &= pids
        relatives = {}
        for pid in pids - self._older:
            try:
                process, session = psutil.Process(pid), os.getsid(pid)
                if pid == self.agent:
                    self._note_agent(process.create_time())
                # The session counts first, in case the clock was set back.
                is_old = process.create_time() < self._started_at - 2 * _CLOCK_SLACK_SECONDS
                if is_old and session not in self._sessions and process not in self._known:
                    self._older.add(pid)
                elif process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    relatives[process] = (process.ppid(), session)
            except (psutil.Error, OSError):
                continue
            except Exception:
                relatives |= {
                    known: (0, session_of(pid)) for known in self._known if known.pid == pid
                }
        return relatives

    def _note_agent(self, born_at: float) -> None:
        if born_at > self._started_at + _CLOCK_SLACK_SECONDS:
            if all(process.pid != self.agent for process in self._known):  # Its pid was reused.
                self._sessions.discard(self.agent)
        else:
            self._born_at = born_at

    def _is_marked(self, process: "psutil.Process") -> bool:
        """A process is asked until it has answered once: it cannot gain a mark later."""
        if process in self._unmarked or process.pid == os.getpid():
            return False
        try:
            if process.uids().real == os.getuid():
                environment = _environment(process)
                if self._mark in (environment or ()) or self._mark in marks_held_by(process):
                    return True
                if environment is None:
                    return False
        except Exception:
            return False
        self._unmarked.add(process)
        return False

    def _is_suspect(self, process: "psutil.Process", directory: str) -> bool:
        import psutil

        try:
            leader = os.getsid(process.pid)
            if leader == process.pid:
                is_orphan = process.ppid() == 1
            else:
                is_orphan = not psutil.pid_exists(leader)
            return (
                is_orphan
                and process.uids().real == os.getuid()
                and process.create_time() >= self._born_at
                and f"{process.cwd()}/".startswith(f"{directory}/")
                and not _environment(process)
                and not marks_held_by(process)  # It is another job's, such as a service's.
            )
        except Exception:
            return False


def create_marker(mark: str) -> str | None:
    """Creates the marker file, and returns its path. A job can do without one."""
    path = os.path.join(os.environ.get("TMPDIR") or "/tmp", mark)
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except OSError:
        return None
    return path


def marks_held_by(process: "psutil.Process") -> list[str]:
    names = (os.path.basename(file.path) for file in process.open_files())
    return [name for name in names if name.startswith(MARK_PREFIX)]


def _environment(process: "psutil.Process") -> dict[str, str] | None:
    """None if psutil fails."""
    try:
        return process.environ()
    except Exception:
        return None
