"""Reads a loop script: which of its commands is the loop's agent, and what surrounds that."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ralph_tui.scripts.agent_calls import AgentCall, read_call
from ralph_tui.scripts.interpreter import Command, Interpreter
from ralph_tui.scripts.model import Included, NotFollowed, OwnLoop, Unreadable
from ralph_tui.scripts.prompt import ScriptPrompt, read_prompt
from ralph_tui.scripts.syntax import parse
from ralph_tui.scripts.trackers import tracker_in
from ralph_tui.text import listed, one_line

_BUILDING = re.compile(r"(?i)build|implement|\bnext\b")
_OTHER_STEP = re.compile(r"(?i)\b(review|planning|commit message|summari[sz]e|verify|audit)|_plan")
_CHECK = re.compile(
    r"((npm|pnpm|yarn|bun)( run)?|cargo|go|make|just|dotnet|mvn|\./gradlew|mix|swift|deno) "
    r"(test|lint|build|check|type-?check|clippy|vet|verify)\b.*|((uv run|python3? -m) )?pytest\b.*"
)
_NOTABLE_COMMAND = re.compile(r"git (commit|pull|checkout|switch|reset|merge|stash|tag)|gh pr \w+")
_STOP_PHRASE = re.compile(r"(<(\w+)>[^<>]+</\2>|[\w<][\w <>:/!.'-]{2,80})")
_STOP_FILE = re.compile(
    r'(?<!! )-[fe] "?([^\s"]+)"? \]+ *(?:&&|; *then)\s+(?:(?:echo|log|rm)\b.*\s+)*(?:break|exit 0)'
)
_OPEN_TASK_PATTERN = re.compile(r"\[ \\?\]|passes|pending")
_SHOUTED = re.compile(r"<\w+>|[A-Z_]{3}")
_NOT_FINISHED = re.compile(
    r"(?i)block|stuck|fail|error|abort|help|clarif|human|need|limit|quota|overload|gutter|decide"
    r"|continu|auth|credit|pause|planning"
)


class _Step(Struct, frozen=True):
    """One place where the script starts an agent."""

    command: Command
    call: AgentCall
    prompt: ScriptPrompt
    text: str  # of the prompt, with a file's name in place of its text

    @property
    def rank(self) -> tuple[bool, ...]:
        """Lower is likelier to be the step that builds."""
        opening = self.text[:200]
        is_known_to_be_short = len(self.text) < 40 and not (self.prompt.file or self.prompt.problem)
        is_trivial = is_known_to_be_short and not _BUILDING.search(opening)  # as in "Say ok"
        is_other = bool(_OTHER_STEP.search(opening)) and not _BUILDING.search(opening)
        return not self.command.in_loop, is_trivial, is_other, self.prompt.is_missing


def read_shell_script(
    root: Path, script: Path, text: str, directory: Path, agent: str = ""
) -> OwnLoop:
    """Raises Unreadable. If the script can start several agents, `agent` is the one chosen."""
    tree = parse(text)
    for assumes_nothing in (False, True):
        shell = Interpreter(root, script, directory, agent=agent, assumes_nothing=assumes_nothing)
        commands = shell.walk(tree).commands
        if steps := [_read_step(shell, command, root) for command in commands if command.is_agent]:
            return _as_loop(
                shell, steps, root, os.path.relpath(script, root), text, assumes_nothing
            )
    raise Unreadable("starts no known agent (--agent-command runs any other)")


def _read_step(shell: Interpreter, command: Command, root: Path) -> _Step:
    call = read_call(command.words, command.stdin, shell.values, shell.programs.read, command.outer)
    model_variable = {"claude": "ANTHROPIC_MODEL", "gemini": "GEMINI_MODEL"}.get(call.agent, "")
    call.model = call.model or command.settings.get(model_variable, "")
    parts = shell.values.parts(call.prompt)
    pieces = (part.path if isinstance(part, Included) else part for part in parts)
    text = "".join(piece for piece in pieces if isinstance(piece, str))
    return _Step(command, call, read_prompt(parts, root, command.cwd), text)


def _as_loop(
    shell: Interpreter,
    steps: list[_Step],
    root: Path,
    name: str,
    source: str,
    needs_arguments: bool,
) -> OwnLoop:
    step = min(steps, key=lambda step: step.rank)
    call, values = step.call, shell.values
    others = [
        " ".join(map(values.shown, command.words))
        for command in shell.trace.commands
        if not command.is_agent
    ]
    checks = [
        shlex.join(map(values.shown, command.words))
        for command in shell.trace.commands
        if command.in_loop and values.certain("".join(command.words))
    ]
    notable = (found[0] for line in others if (found := _NOTABLE_COMMAND.match(line)))
    trackers = (tracker_in(line) for line in others if line.startswith(("gh ", "bd ", "br ")))
    return OwnLoop(
        script=name,
        agent=call.agent,
        model=values.likely(call.model) or "",
        prompt=step.prompt.parts,
        prompt_file=step.prompt.file,
        lacks_prompt_file=step.prompt.is_missing,
        can_switch_agent=shell.trace.can_switch_agent,
        sentinels=tuple(dict.fromkeys(_sentinels(shell.trace.stop_phrases, step.text))),
        prompt_text=step.text,
        searched_files=tuple(dict.fromkeys(_files_searched_for_tasks(shell))),
        named_files=tuple(dict.fromkeys(shell.trace.named_files)),
        tracker=next(filter(None, trackers), ""),
        repeats=step.command.in_loop,
        directory=os.path.relpath(step.command.cwd, root),
        limit=step.command.limit,
        timeout=call.timeout,
        checks=tuple(dict.fromkeys(filter(_CHECK.fullmatch, checks))),
        other_commands=tuple(dict.fromkeys(notable)),
        agent_args=tuple(call.other_flags),
        allows_anything=call.allows_anything,
        pushes=any(line.startswith("git push") for line in others),
        confined_by=call.confined_by,
        not_followed=tuple(
            NotFollowed(what, f"{name} {problem}")
            for what, problem in _doubts(shell, step, steps, source, needs_arguments)
        ),
    )


def _doubts(
    shell: Interpreter, step: _Step, steps: list[_Step], source: str, needs_arguments: bool
) -> Iterator[tuple[str, str]]:
    values, call = shell.values, step.call
    if step.prompt.problem:
        yield "prompt", step.prompt.problem
    rivals = [other for other in steps if other.command.in_loop == step.command.in_loop]
    if (count := len({other.text.strip() for other in rivals})) > 1:
        yield "prompt", f"has {count} prompts. Only “{one_line(step.text, 40)}” is followed."
    elif needs_arguments:
        yield "prompt", "needs arguments, so what it would run is a guess."
    agents = sorted({other.call.agent for other in rivals})
    if len(agents) > 1:
        yield "agent", f"starts {' or '.join(agents)}, so {call.agent} is a guess."
    elif values.guess in step.command.words[0]:
        yield "agent", f"picks its agent as it runs, so {call.agent} is a guess."
    model = values.likely(call.model)
    if call.model and not model:
        yield "model", "has no default for its model. Name one with --model."
    elif model and (values.guess in call.model or len({it.call.model for it in rivals}) > 1):
        yield "model", f"picks its model as it runs, so {model} is a guess."
    if names := [name for name in step.command.settings if not name.endswith("_MODEL")]:
        yield "environment", f"sets {listed(names, 2)}, and a run does not. Export that yourself."
    elif any(command.words[0] in ("source", ".") for command in shell.trace.commands):
        yield "environment", "loads variables from a file that is not read."
    for name in dict.fromkeys(_STOP_FILE.findall(source)):
        yield "sentinel", f"stops when the file {name} appears, and a run does not."


def _files_searched_for_tasks(shell: Interpreter) -> Iterator[str]:
    for command in shell.trace.commands:
        program, *words = command.words
        if program in ("grep", "jq") and any(map(_OPEN_TASK_PATTERN.search, words[:-1])):
            yield from filter(None, [shell.programs.locate(words[-1])])


def _sentinels(patterns: list[str], prompt: str) -> Iterator[str]:
    """The fixed phrases, among those on which the script stops, that mean "finished"."""
    for pattern in patterns:
        for alternative in re.split(r"\\?\|", pattern):
            text = re.sub(r"\\s\*|\[\[:space:\]\]\*|\.\*|\\b", "", alternative)
            phrase = re.sub(r"\\(.)", r"\1", text).strip("^$ ")
            is_meant = _SHOUTED.search(phrase) or phrase in prompt
            if _STOP_PHRASE.fullmatch(phrase) and is_meant and not _NOT_FINISHED.search(phrase):
                yield phrase
