"""A scripted run, and the turns that they are made of."""

import json
from dataclasses import dataclass, field

from tests.support.stage import checklist

TASKS = ("Parse", "Store", "Render", "Export", "Login", "Search")
# Fails with the text of the file `fault`, expanded by the shell so that it can vary.
CHECK = ("--check", 'test ! -s fault || { eval "echo \\"$(cat fault)\\""; exit 1; }')


@dataclass
class Script:
    turns: list
    stopped_by: str = ""  # the kind of alert; empty for a healthy run
    wasted: int = 3
    good: int = 0  # iterations of real progress before it gets stuck
    warns: set = field(default_factory=set)  # of a healthy run: exactly these kinds
    tasks: int = 2
    files: dict = field(default_factory=dict)
    options: tuple = ()
    claude: bool = False

    def play(self, repo, agent, ralph):
        plan = {"PRD.md": checklist(*TASKS[: self.tasks])} if self.tasks else {}
        repo.commit({"README": "An app\n", **plan, **self.files})
        for turn in self.turns:
            agent.turn(**turn)
        if self.claude:
            agent.pose_as("claude")
        who = ("--agent", "claude") if self.claude else ("--agent-command", agent.command)
        prompt = () if self.tasks else ("-p", "Build it")
        result = ralph("run", "--json", "-n", 12, *who, *prompt, *self.options)
        events = [json.loads(line) for line in result.out.splitlines()]
        alerts = [event["alert"] for event in events if event["event"] == "alert-raised"]
        return Played(result.exit_code, len(agent.calls) - self.good, alerts)


@dataclass
class Played:
    exit_code: int
    wasted: int
    alerts: list

    def kinds(self, level):
        return {alert["kind"] for alert in self.alerts if alert["level"] == level}


def does(index, files=None, **more):
    title = TASKS[index]
    writes = {f"{title.lower()}.py": f"name = {title!r}\n", **(files or {})}
    return {"writes": writes, "ticks": title, "commits": True, **more}


def edits(value, files=None, **more):
    return {"writes": {"app.py": f"value = {value}\n", **(files or {})}, **more}


def appends(line, files):
    """Adds a line to the plan."""
    return {"writes": files, "runs": f"echo '{line}' >> PRD.md", "commits": True}


def plan(text):
    return {"PRD.md": text}


def calls(*made, says="Finished."):
    """Claude Code's stream for shell calls given as (command, output, status)."""
    events = []
    for index, (command, output, status) in enumerate(made):
        use = {"type": "tool_use", "id": f"c{index}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": f"c{index}", "content": output}
        events.append({"type": "assistant", "message": {"id": f"m{index}", "content": [use]}})
        if status == "denied":
            events.append(
                {"type": "system", "subtype": "permission_denied", "tool_use_id": f"c{index}"}
            )
        events.append(
            {"type": "user", "message": {"content": [{**result, "is_error": status != "ok"}]}}
        )
    return [*events, {"type": "result", "subtype": "success", "result": says}]
