"""The demo's agent: a script that prints Claude Code's stream, with real edits, tests and commits.

It is run by path, as `agent.py ROOT PACE [FLAGS]`, and uses only the standard library. Like any
agent in the loop it remembers nothing: the files and the prompt tell it what to do next.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PLAN, NOTES = "PRD.md", "progress.txt"
NUDGE = "From the loop that runs you:"
SENTINEL = "<promise>COMPLETE</promise>"
NOTICE = "**This is a scripted demo.** No model is called, and the costs are make-believe."
INVITATION = "Try it: press `i`, type anything and press enter, to interrupt me with a note."
NOTE = "A note from the user: "
MODEL = "claude-sonnet-4-5"  # so that the live estimate has a price
TESTS = "python -m unittest"
_BEAT_SECONDS = 0.45

StoryTask = dict[str, Any]  # a table of story.toml


class Tools:
    """The tools of a coding agent. Each does its work, and reports it as Claude Code would."""

    def __init__(self, pace: float) -> None:
        self._pace = pace
        self._messages = 0
        self._parent: str | None = None  # the call whose subagent is at work
        self._emit(
            "system", subtype="init", cwd=os.getcwd(), model="scripted-demo", session_id="demo"
        )

    def think(self, text: str) -> None:
        self._assistant(type="thinking", thinking=text)
        self._wait(2)

    def say(self, text: str) -> None:
        self._assistant(type="text", text=text)
        self._wait(1.5)

    def finish(self, text: str) -> None:
        self.say(text)
        cached = 3400 * sum(range(self._messages + 1))
        usage = {"input_tokens": 2100 * self._messages, "output_tokens": 140 * self._messages}
        usage["cache_read_input_tokens"] = cached
        cost = round(0.0084 * self._messages + 0.3e-6 * cached, 3)
        self._emit("result", subtype="success", result=text, total_cost_usd=cost, usage=usage)

    def read(self, path: str) -> None:
        self._result(self._call("Read", 0.5, file_path=os.path.abspath(path)), text_of(path))

    def grep(self, word: str) -> None:
        call = self._call("Grep", 0.5, pattern=word)
        found = [str(path) for path in Path().glob("*/*.py") if word in text_of(str(path))]
        self._result(call, "\n".join(found) or "No files found")

    @contextmanager
    def subagent(self, description: str, report: str) -> Iterator[None]:
        self._parent = call = self._call("Agent", 0.5, description=description, prompt=description)
        yield
        self._parent = None
        self._result(call, report)

    def piped_tests(self) -> bool:
        """As models run them: the pipe exits 0, and only the output tells of a failure."""
        command = f"{TESTS} 2>&1 | tail -20"
        call = self._call("Bash", 2.5, command=command, description="Run the tests")
        passed, output = _run(TESTS)
        self._result(call, "".join(output.splitlines(keepends=True)[-20:]))
        return passed

    def todos(self, items: list[str], done: int) -> None:
        states = ["completed"] * done + ["in_progress"] + ["pending"] * len(items)
        todos = [
            {"content": item, "status": state} for item, state in zip(items, states, strict=False)
        ]
        self._result(self._call("TodoWrite", 1, todos=todos), "Noted")

    def write(self, path: str, text: str) -> None:
        call = self._call("Write", 1, file_path=os.path.abspath(path), content=text)
        _save(path, text)
        self._result(call, f"Wrote {path}")

    def edit(self, path: str, old: str, new: str, beats: float = 1) -> None:
        """Replaces `old` with `new`, or appends `new` if `old` is empty."""
        full = os.path.abspath(path)
        call = self._call("Edit", beats, file_path=full, old_string=old, new_string=new)
        text = text_of(path)
        _save(path, text.replace(old, new, 1) if old else text + new)
        self._result(call, f"Updated {path}")

    def shell(self, *commands: str, beats: float) -> bool:
        call = self._call("Bash", beats, command=" && ".join(commands))
        output = ""
        for command in commands:
            passed, printed = _run(command)
            output += printed
            if not passed:
                self._result(call, f"Exit code 1\n{output}", failed=True)
                return False
        self._result(call, output)
        return True

    def _call(self, name: str, beats: float, **arguments: object) -> str:
        call = f"call_{self._messages}"
        self._assistant(type="tool_use", id=call, name=name, input=arguments)
        self._wait(beats)
        return call

    def _result(self, call: str, output: str, *, failed: bool = False) -> None:
        block = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        self._emit("user", message={"role": "user", "content": [block]})

    def _assistant(self, **block: object) -> None:
        self._messages += 1
        message = {"id": f"message_{self._messages}", "role": "assistant", "content": [block]}
        usage = {"input_tokens": 2100, "cache_read_input_tokens": 3400 * self._messages}
        self._emit("assistant", message={**message, "model": MODEL, "usage": usage})

    def _emit(self, kind: str, **fields: object) -> None:
        print(json.dumps({"type": kind, "parent_tool_use_id": self._parent, **fields}), flush=True)

    def _wait(self, beats: float) -> None:
        time.sleep(beats * _BEAT_SECONDS * self._pace)


def _run(command: str) -> tuple[bool, str]:
    program, *words = shlex.split(command)
    start = [sys.executable, "-BES"] if program == "python" else [program]
    done = subprocess.run([*start, *words], env=_own_env(), capture_output=True, check=False)
    return done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


def _own_env() -> dict[str, str]:
    """Our environment without GIT_DIR and its like, which could lead a commit out of the demo."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}


def text_of(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""


def _git_dir() -> Path:
    """The git directory. In a lane's worktree, `.git` is a file that names it."""
    link = Path(".git")
    if not link.is_file():
        return link
    return Path(os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n"))


def _save(path: str, text: str) -> None:
    draft = _git_dir() / "demo-draft"  # An abort must not leave half a file.
    draft.write_text(text, encoding="utf-8")
    Path(path).parent.mkdir(exist_ok=True)
    draft.replace(path)


def open_titles() -> list[str]:
    return re.findall(r"^- \[ \] (.*\S)", text_of(PLAN), re.MULTILINE)


def note(tools: Tools, line: str) -> None:
    if line not in text_of(NOTES):
        tools.edit(NOTES, "", f"{line}\n", beats=0.2)


def commit(tools: Tools, subject: str) -> bool:
    return tools.shell("git add -A", f'git commit -qm "{subject}"', beats=0.5)


def build(tools: Tools, task: StoryTask) -> str:
    tools.think(task["thought"])
    if stall := task.get("stall"):
        note(tools, stall["decision"])
    tools.say(task["intent"])
    if todos := task.get("todos"):
        tools.todos(todos, done=0)
    definition = task["code"].strip().partition("(")[0]
    if search := task.get("search"):
        with tools.subagent(search["asks"], search["reports"]):
            tools.grep(definition)
            tools.read(task["file"])
    else:
        tools.grep(definition)
    if definition not in text_of(task["file"]):
        tools.edit(task["file"], "", task["code"])
    tools.write(task["test_file"], task["test"])
    passed = tools.piped_tests()
    repair = task.get("fix")
    if not passed and repair and repair["new"] not in text_of(task["file"]):
        tools.say(repair["says"])
        tools.edit(task["file"], repair["old"], repair["new"], beats=3)
        passed = tools.piped_tests()
    if not passed:
        return "The tests fail in a way that my script does not cover, so the task stays open."
    if todos:
        tools.todos(todos, done=len(todos) - 1)
    note(tools, f"{task['title']}: {task['summary']}")
    tools.edit(PLAN, f"- [ ] {task['title']}", f"- [x] {task['title']}", beats=0.2)
    commit(tools, task["commit"])
    summary = str(task.get("report", task["summary"])).strip()
    return summary if open_titles() else f"{summary}\n\n{SENTINEL}"


def dither(tools: Tools, task: StoryTask) -> str:
    tools.think(task["stall"]["thought"])
    tools.read(task["file"])
    tools.grep("voucher")
    tools.read(PLAN)
    tools.read(task["file"])
    note(tools, task["stall"]["doubt"])
    return str(task["stall"]["dithers"])


def claim_falsely(tools: Tools, task: StoryTask) -> str:
    tools.read(NOTES)
    tools.think(task["stall"]["excuse"])
    tools.read(task["file"])
    tools.shell(TESTS, beats=2.5)
    return str(task["stall"]["claims"])


def review(tools: Tools, task: StoryTask) -> str:
    verdict = task["review"]
    tools.think("I did not write this. I'll read the code first, then what the tests leave out.")
    tools.read(task["file"])
    tools.read(task["test_file"])
    if (flaw := task.get("flaw")) and flaw["new"] not in text_of(task["file"]):
        tools.say(flaw["doubt"])
        tools.shell(flaw["probe"], beats=2.5)
        verdict = flaw
    else:
        tools.shell(TESTS, beats=2.5)
    return f"{verdict['findings'].strip()}\n\n<score>{verdict['score']}</score>"


def fix(tools: Tools, task: StoryTask, prompt: str) -> str:
    tools.read(task["file"])
    flaw = task.get("flaw")
    if not flaw or flaw["findings"].splitlines()[0] not in prompt:
        return "I am only a script, and have no fix for these findings."
    tools.say(flaw["says"])
    if flaw["new"] not in text_of(task["file"]):
        tools.edit(task["file"], flaw["old"], flaw["new"], beats=3)
    tools.write(task["test_file"], task["test"] + flaw["test"])
    if not tools.shell(TESTS, beats=2.5):
        return "The tests fail in a way that my script does not cover."
    commit(tools, flaw["commit"])
    return str(flaw["summary"])


def propose_needs(tools: Tools, tasks: list[StoryTask]) -> str:
    tools.say(NOTICE)
    tools.read(PLAN)
    numbers = {title: number for number, title in enumerate(open_titles(), 1)}
    needs = {
        numbers[task["title"]]: [
            numbers[title] for title in task.get("needs", ()) if title in numbers
        ]
        for task in tasks
        if task["title"] in numbers
    }
    return f"Three tasks need nothing, and the rest build on them.\n\n{json.dumps(needs)}"


def merge(tools: Tools, task: StoryTask) -> str:
    """Resolves the story's only conflict: two tasks have added to the end of one file."""
    path = task["file"]
    tools.read(path)
    base, ours, theirs = (
        subprocess.run(
            ["git", "show", f":{stage}:{path}"], env=_own_env(), capture_output=True, check=False
        ).stdout.decode(errors="replace")
        for stage in (1, 2, 3)
    )
    if not (base and ours.startswith(base)):
        return "I am only a script, and have no lines for this conflict."
    tools.say(f"Two lanes added to the end of {path}. I'll keep both.")
    tools.write(path, theirs + ours.removeprefix(base))
    if not tools.shell(TESTS, beats=1):
        return "The tests fail in a way that my script does not cover."
    commit(tools, f"Merge into: {task['title']}")
    return "Both additions are kept, and the tests pass."


def take_turn(tools: Tools, tasks: list[StoryTask], prompt: str) -> str:
    """Plays the scene that the role, the plan and the notes call for. Returns the final message."""
    titles = open_titles()
    role, assigned = os.environ.get("RALPH_ROLE"), os.environ.get("RALPH_TASK", "")
    given = next((task for task in tasks if task["title"] in assigned), None)
    if role == "review":
        return review(tools, given) if given else "I have no lines for this review."
    if role == "plan" and os.environ.get("RALPH_LANE"):
        return propose_needs(tools, tasks)
    if given and role == "merge":
        return merge(tools, given)
    if given and given["title"] not in titles:
        return fix(tools, given, prompt)
    task = given or next((task for task in tasks if task["title"] in titles), None)
    if task is tasks[0] and "--resume" not in sys.argv:
        tools.say(f"{NOTICE} {INVITATION}")
    tools.read(PLAN)
    if not task and titles:
        return f"I am only a script, and have no lines for: {titles[0]}"
    if not task:
        return SENTINEL
    stall, notes = task.get("stall"), text_of(NOTES)
    if stall and stall["decision"] not in notes:
        if stall["doubt"] not in notes:
            return dither(tools, task)
        if NUDGE not in prompt:
            return claim_falsely(tools, task)
    return build(tools, task)


def read_story() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("story.toml").read_text(encoding="utf-8"))


def main(root: str, pace: str, *flags: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not _git_dir().resolve().is_relative_to(Path(root, ".git")):
        os.chdir(root)  # Wherever it is started, it edits only the demo or one of its lanes.
    if "--resume" in flags and "-p" not in flags:
        input("A real agent would open its own interface here. Press enter to go back.")
        return
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    tools = Tools(float(pace))
    for text in re.findall(rf"^{NOTE}(.*)", prompt, re.MULTILINE):
        tools.say(f"I have your note: “{text}”. A real agent would act on it; I keep to my script.")
    first_prompt = _git_dir() / "demo-prompt"  # A resumed conversation still has it.
    if "--resume" in flags:
        prompt = text_of(str(first_prompt))
    first_prompt.write_text(prompt, encoding="utf-8")
    tools.finish(take_turn(tools, read_story()["tasks"], prompt))


if __name__ == "__main__":
    main(*sys.argv[1:])
