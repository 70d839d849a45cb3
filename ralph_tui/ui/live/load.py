"""Measures the processes under the agents' keepers."""

from collections.abc import Iterable
from contextlib import suppress

import psutil

from ralph_tui.ui.view import Load


class LoadMeter:
    def __init__(self) -> None:
        self._agents: frozenset[int] = frozenset()
        self._keepers: list[psutil.Process] = []
        self._members: dict[int, psutil.Process] = {}
        self._seen: set[int] = set()

    def measure(self, agent_pids: Iterable[int]) -> Load | None:
        agents, everyone = frozenset(agent_pids), set(psutil.pids())
        # Walking the tree reads every process on the machine, so it waits for a new member.
        if agents != self._agents or any(map(self._is_child, everyone - self._seen)):
            self._find_members(agents)
        self._seen = everyone
        count, cpu, rss = 0, 0.0, 0
        for process in self._members.values():
            with suppress(psutil.Error):
                cpu += process.cpu_percent()
                memory = process.memory_info().rss
                count, rss = count + bool(memory), rss + memory  # A zombie has none.
        return Load(count, cpu, rss) if count else None

    def _is_child(self, pid: int) -> bool:
        with suppress(psutil.Error):
            parent = psutil.Process(pid).ppid()
            return parent in self._members or any(parent == it.pid for it in self._keepers)
        return False

    def _find_members(self, agents: frozenset[int]) -> None:
        self._agents, self._keepers = agents, []
        members: list[psutil.Process] = []
        for pid in agents:
            with suppress(psutil.Error):
                if (keeper := psutil.Process(pid).parent()) and keeper.pid != 1:
                    self._keepers.append(keeper)
                    members += keeper.children(recursive=True)
        # The old objects hold the CPU times that a percentage is measured from.
        self._members = {it.pid: self._members.get(it.pid, it) for it in members}
