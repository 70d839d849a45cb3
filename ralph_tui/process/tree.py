"""Finds the processes that a job started, and freezes or ends them."""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM
else:  # `signal` would load `enum` and more into the keeper.
    from _signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM

GRACE_SECONDS = 0.8  # agents take up to 0.7 s to report their cost
GIVE_UP_SECONDS = 5.0  # on a process of another user, or one stuck in the kernel
_FREEZE_ROUNDS = 20


class TreeMember:
    """One process of a job."""

    def __init__(
        self, pid: int, group: int = 0, handles_term: bool = False, parent: int = 0
    ) -> None:
        self.parent = parent
        self.pid = pid
        self.group = group
        self.handles_term = handles_term

    def signal(self, number: int) -> None:
        _signal(self.pid, number)


class JobTree:
    """The agent and all that it started."""

    look_every: float | None = None  # the seconds between calls of `look`, if it needs any

    def __init__(self, agent: int) -> None:
        self.agent = agent

    def members(self) -> "Iterator[TreeMember]":
        raise NotImplementedError

    def look(self) -> None:
        """Takes note of the job's processes while it runs."""

    def suspects(self, directory: str) -> list[int]:
        """Processes that may have escaped from a job that ran in this directory."""
        return []

    def is_empty(self) -> bool:
        return not any(self.members())

    def kill(self) -> None:
        for member in self.members():
            member.signal(SIGKILL)

    def freeze(self) -> None:
        stopped: set[int] = set()
        for _ in range(_FREEZE_ROUNDS):  # One may have forked before the signal reached it.
            count = len(stopped)
            for member in self.members():
                member.signal(SIGSTOP)
                stopped.add(member.pid)
            if len(stopped) == count:
                return

    def thaw(self) -> None:
        for member in self.members():
            member.signal(SIGCONT)


class AdoptedTree(JobTree):
    """Everything below this process, which must be a Linux subreaper: no orphan gets out."""

    def members(self) -> "Iterator[TreeMember]":
        ours = {os.getpid()}
        undecided: dict[int, list[TreeMember]] = {}
        # Newest first and at once, to catch a process that keeps moving to a new pid.
        for pid in sorted(map(int, filter(str.isdigit, os.listdir("/proc"))), reverse=True):
            # Most pids are the kernel's threads, which have no session: that is quick to ask.
            if not (session_of(pid) and (fields := _stat(pid))):
                continue
            parent, group, handled = int(fields[1]), int(fields[2]), int(fields[31])
            handles_term = bool(handled & (1 << (SIGTERM - 1)))
            member = TreeMember(pid, group, handles_term, parent)
            if parent not in ours:
                undecided.setdefault(parent, []).append(member)
                continue
            family = [member]
            while family:
                member = family.pop()
                ours.add(member.pid)
                family += undecided.pop(member.pid, ())
                yield member

    def is_empty(self) -> bool:
        if sys.platform == "linux":
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                return True
        return False

    def kill(self) -> None:
        # A group dies as one, however fast it forks. The agent has a session of its own and
        # no group spans sessions, so these groups hold nobody else.
        for member in self.members():
            if member.group > 1 and member.group != os.getpgrp():
                _signal(-member.group, SIGKILL)
            member.signal(SIGKILL)


class Sweep:
    """Ends a tree: politely at once, then by force. Call `advance` until it returns True."""

    def __init__(self, tree: JobTree) -> None:
        self._tree = tree
        self._began = time.monotonic()
        self._terminated: set[int] = set()
        self._next_scan = 0.0
        self._spared = {tree.agent}  # from TERM
        if not tree.is_empty():
            # Listed beforehand, to spare the helpers that an agent starts in order to wind up.
            members = list(tree.members())
            self._interrupt_agent(members)
            self._terminate(members)

    def advance(self, agent_alive: bool) -> bool:
        """Sends the signals that are due. True once the tree is gone, or we have given up."""
        if self._tree.is_empty():
            return True
        elapsed = time.monotonic() - self._began
        if elapsed >= GRACE_SECONDS:
            self._tree.kill()
        elif not agent_alive and elapsed >= self._next_scan:
            members = self._tree.members()
            self._terminate([member for member in members if member.pid not in self._terminated])
            self._next_scan = elapsed * 1.5
        return elapsed >= GIVE_UP_SECONDS

    def finish(self) -> None:
        """Sees it through, for a caller that has nothing else to do meanwhile."""
        while not self.advance(agent_alive=False):
            time.sleep(self.pause())

    def pause(self) -> float:
        """How long to wait before the next `advance`."""
        return 0.005 if time.monotonic() - self._began < GRACE_SECONDS else 0.0005

    def _interrupt_agent(self, members: list[TreeMember]) -> None:
        # Bash carries on with its script unless its command, too, dies of the INT. So the whole
        # group gets it, as from a terminal, unless that would cut short one that tidies on TERM.
        agent = leader = self._tree.agent
        if confined := _inside_bubblewrap(agent, members):
            agent, leader = confined.pid, confined.group
            self._spared.add(agent)
        group = [member for member in members if member.group == leader]
        if any(member.pid == agent for member in group):
            spare = any(member.handles_term and member.pid != agent for member in group)
            _signal(agent if spare else -leader, SIGINT)

    def _terminate(self, members: list[TreeMember]) -> None:
        for member in members:
            if member.pid not in self._spared:
                member.signal(SIGTERM)
            member.signal(SIGCONT)
            self._terminated.add(member.pid)


def _inside_bubblewrap(outer: int, members: list[TreeMember]) -> TreeMember | None:
    """The command that bubblewrap runs, if `outer` is bubblewrap, which passes no signal on."""
    if _status(outer, b"Name:") != [b"bwrap"]:
        return None
    inits = {member.pid for member in members if member.parent == outer}
    for member in members:  # The command is process 2 of its namespace.
        if member.parent in inits and _status(member.pid, b"NSpid:")[-1:] == [b"2"]:
            return member
    return None


def _status(pid: int, label: bytes) -> list[bytes]:
    try:
        with open(f"/proc/{pid}/status", "rb") as file:
            return next((line.split()[1:] for line in file if line.startswith(label)), [])
    except OSError:
        return []


def _stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat after the name, which may itself hold anything."""
    try:
        descriptor = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            return os.read(descriptor, 2048).rpartition(b")")[2].split()
        finally:
            os.close(descriptor)
    except OSError:
        return []


def process_group(pid: int) -> int:
    """0 for a process that has gone."""
    try:
        return os.getpgid(pid)
    except OSError:
        return 0


def session_of(pid: int) -> int:
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def _signal(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return
