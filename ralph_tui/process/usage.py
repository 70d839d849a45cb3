"""Measures the CPU and memory of the processes that agents and checks have started."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil
from msgspec import Struct

from ralph_tui.process.lookup import PSUTIL_ERRORS, processes_under
from ralph_tui.process.tree import process_group

_SHORTEST_SAMPLE_SECONDS = 0.5  # A share of the CPU over less time is mostly rounding.


class RunningCommand(Struct, frozen=True):
    """The latest command that an agent has started in a process group of its own."""

    agent_pid: int
    text: str
    started: float


class TotalUsage(Struct, frozen=True):
    """What several processes use together."""

    processes: int
    cpu_percent: float
    rss_bytes: int
    commands: tuple[RunningCommand, ...] = ()


class ProcessUsage(Struct, frozen=True):
    """What one process uses, and the processes below it."""

    pid: int
    command: tuple[str, ...]
    cpu_percent: float | None  # None until it has been watched for long enough
    rss_bytes: int
    children: "tuple[ProcessUsage, ...]"


class TotalMeter:
    """Adds up all processes under some agents' keepers. It is cheap enough to call often."""

    def __init__(self) -> None:
        self._agents: frozenset[int] = frozenset()
        self._keepers: set[int] = set()
        self._members: dict[int, psutil.Process] = {}
        self._known_pids: set[int] = set()

    def measure(self, agent_pids: Iterable[int]) -> TotalUsage | None:
        """The usage since the last call, or None if no process is left."""
        agents, all_pids = frozenset(agent_pids), set(psutil.pids())
        # Walking the tree reads every process on the machine, so it waits for a new member.
        if agents != self._agents or any(map(self._is_member, all_pids - self._known_pids)):
            self._find_members(agents)
        self._known_pids = all_pids
        count, cpu_percent, rss_bytes = 0, 0.0, 0
        for process in self._members.values():
            with suppress(*PSUTIL_ERRORS):
                cpu_percent += process.cpu_percent()
                memory = process.memory_info().rss
                if memory:  # A zombie has none.
                    count += 1
                    rss_bytes += memory
        if not count:
            return None
        commands = filter(None, map(self._running_command, agents))
        return TotalUsage(count, cpu_percent, rss_bytes, tuple(commands))

    def _running_command(self, agent_pid: int) -> RunningCommand | None:
        """Its own helpers, such as language servers, stay in the agent's group."""
        found = []
        for pid, process in self._members.items():
            with suppress(*PSUTIL_ERRORS):
                if (
                    pid == agent_pid
                    or process_group(pid) != pid
                    or not (words := process.cmdline())
                ):
                    continue
                if agent_pid in (parent.pid for parent in process.parents()):
                    is_shell = words[1:2] in (["-c"], ["-lc"])
                    shown = words[2:] if is_shell else [os.path.basename(words[0]), *words[1:]]
                    found.append(RunningCommand(agent_pid, " ".join(shown), process.create_time()))
        return max(found, key=lambda command: command.started, default=None)

    def _is_member(self, pid: int) -> bool:
        with suppress(*PSUTIL_ERRORS):
            parent = psutil.Process(pid).ppid()
            return parent in self._members or parent in self._keepers
        return False

    def _find_members(self, agents: frozenset[int]) -> None:
        self._agents, self._keepers = agents, set()
        members: list[psutil.Process] = []
        for pid in agents:
            with suppress(*PSUTIL_ERRORS):
                if keeper := _keeper_of(pid):
                    self._keepers.add(keeper.pid)
                    members += processes_under(keeper)
        # The old objects hold the CPU times that a percentage is measured from.
        self._members = {member.pid: self._members.get(member.pid, member) for member in members}


class _CpuSample(Struct, frozen=True):
    taken_at: float
    cpu_seconds: float
    percent: float | None = None  # between the sample before and this one


class TreeMeter:
    """Measures each process under an agent's keeper."""

    def __init__(self) -> None:
        self._samples: dict[psutil.Process, _CpuSample] = {}

    def measure(self, agent_pid: int) -> tuple[ProcessUsage, ...]:
        """The agent and all that it started. Orphans are roots too."""
        self._samples = {
            process: sample for process, sample in self._samples.items() if process.is_running()
        }
        with suppress(*PSUTIL_ERRORS):
            if keeper := _keeper_of(agent_pid):
                return self._measure_children(keeper.pid, _descendants_by_parent(keeper))
        return ()

    def _measure_children(
        self, parent: int, by_parent: dict[int, list[psutil.Process]]
    ) -> tuple[ProcessUsage, ...]:
        measured: list[ProcessUsage] = []
        for process in by_parent.pop(parent, []):
            children = self._measure_children(process.pid, by_parent)
            try:
                with process.oneshot():
                    command = tuple(process.cmdline() or [process.name()])
                    cpu_percent, rss_bytes = self._cpu_percent(process), process.memory_info().rss
            except PSUTIL_ERRORS:
                measured += children
            else:
                measured.append(
                    ProcessUsage(process.pid, command, cpu_percent, rss_bytes, children)
                )
        return tuple(measured)

    def _cpu_percent(self, process: psutil.Process) -> float | None:
        times, now = process.cpu_times(), time.monotonic()
        cpu_seconds = times.user + times.system
        last = self._samples.setdefault(process, _CpuSample(now, cpu_seconds))
        if now - last.taken_at >= _SHORTEST_SAMPLE_SECONDS:
            percent = 100 * (cpu_seconds - last.cpu_seconds) / (now - last.taken_at)
            self._samples[process] = _CpuSample(now, cpu_seconds, percent)
        return self._samples[process].percent


def _keeper_of(agent_pid: int) -> psutil.Process | None:
    parent = psutil.Process(agent_pid).parent()
    if parent is None or parent.pid == 1:  # The keeper has died, and init has adopted the agent.
        return None
    return parent


def _descendants_by_parent(root: psutil.Process) -> dict[int, list[psutil.Process]]:
    by_parent: dict[int, list[psutil.Process]] = defaultdict(list)
    processes = {process.pid: process for process in processes_under(root)}
    for _, process in sorted(processes.items()):
        with suppress(*PSUTIL_ERRORS):
            if process.status() != psutil.STATUS_ZOMBIE:
                parent = process.ppid()
                by_parent[parent if parent in processes else root.pid].append(process)
    return by_parent
