"""Reads an agent's command line in a script: the agent, its model, its prompt and its flags."""

import os
import re
from collections import deque
from collections.abc import Callable

from msgspec import Struct

from ralph_tui.scripts.find import AGENT_PROGRAMS
from ralph_tui.scripts.model import Included
from ralph_tui.scripts.values import PLACEHOLDER, Values

_CONFINING = {
    *("docker", "podman", "sbx", "bwrap", "firejail", "sandbox-exec", "srt", "devcontainer"),
    *("nono", "safehouse", "ssh"),
}
_WRAPPERS = {
    *("timeout", "gtimeout", "env", "nohup", "nice", "time", "exec", "command", "sudo", "stdbuf"),
    *("unbuffer", "script", "caffeinate", "setsid", "npx", "bunx", "pnpm", "yarn", "bun", "uvx"),
    *("mise", "op", "dotenv", "xargs", *_CONFINING),
}
_RUN_WORDS = {"exec", "e", "run", "chat", "agent", "code", "--", ".", "-"}
_OTHER_JOBS = {
    *("--version", "-v", "-V", "--help", "-h", "version", "mcp", "login", "logout", "auth"),
    *("config", "update", "upgrade", "doctor", "serve", "models", "status", "plugin", "stats"),
    *("export", "session", "setup-token"),
}
_PROMPT_FLAGS = {"-p", "--print", "--prompt", "-x", "--execute", "--message", "--text", "-i"}
_FILE_FLAGS = {"-f", "--file", "--prompt-file", "--message-file", "--instructions"}
_SYSTEM_FLAGS = {"--system-prompt", "--append-system-prompt"}
_SYSTEM_FILE_FLAGS = {f"{flag}-file" for flag in _SYSTEM_FLAGS}
_ANYTHING_FLAGS = re.compile(
    r"--dangerously-.*|--yolo|-y|-f|--force|--allow-all.*|--trust-all-tools|--yes-always"
    r"|.* (bypassPermissions|danger-full-access|yolo)"
)
# These only shape the output, or ask for what every run does anyway.
_ROUTINE_FLAGS = re.compile(
    r"--(verbose|json|full-auto|no-session.*|include-partial-messages|skip-git-repo-check|quiet"
    r"|stream-json|print-logs|no-interactive|ephemeral|debug)|-q"
    r"|--(output-format|format|color|output-last-message|title|log-level|cd|dir|workspace) .*"
    r"|-[oC] .*"
    r"|.* (acceptEdits|workspace-write|auto_edit|never)"
)
_SWITCHES = re.compile(r"--(continue|chrome|search|no-[\w-]+|strict-mcp-config|thinking)")
_TEXT_FLAGS = re.compile(r"--(allowed|disallowed|tools|settings|mcp-config|agents|title).*|-c")
_TOOL = re.compile(r"([A-Z][A-Za-z]+|mcp__\w+)(\(.*\))?")


class AgentCall(Struct):
    agent: str
    model: str = ""  # These two may hold placeholders.
    prompt: str = ""
    other_flags: list[str] = []
    allows_anything: bool = False
    confined_by: str = ""
    timeout: str = ""


def agent_position(words: list[str]) -> int | None:
    """The index of the agent's program, if this command gives an agent work."""
    is_wrapped = os.path.basename(words[0]) in _WRAPPERS
    if words[0] == "command" and words[1:2] in (["-v"], ["-V"]):
        return None
    for position in range(len(words) if is_wrapped else 1):
        is_option_value = position > 0 and words[position - 1] in ("--name", "-u", "--user")
        if _agent_at(words, position) and not is_option_value:
            return None if _OTHER_JOBS & set(words[position + 1 : position + 2]) else position
    return None


def _agent_at(words: list[str], position: int) -> str:
    name = os.path.basename(words[position]).partition("@")[0]  # as in @openai/codex@latest
    if words[:position] in (["sbx", "run"], ["docker", "sandbox", "run"]):
        name = name.partition("-")[0]  # A sandbox is named after its agent, as in claude-shop.
    return AGENT_PROGRAMS.get(name, "")


def read_call(
    words: list[str], stdin: str, values: Values, read_file: Callable[[str], str], outer: list[str]
) -> AgentCall:
    """`outer` is the command that is given this one as text, as in `docker run … sh -c`."""
    shown = [values.shown(word) for word in words]
    position = agent_position(shown) or 0
    call = AgentCall(_agent_at(shown, position))
    _read_wrapper(call, [*map(values.shown, outer), *shown[:position]])

    system: list[str] = []
    texts: list[str] = []
    remaining = deque(words[position + 1 :])
    while remaining:
        word = remaining.popleft()
        bare = word.replace(values.guess, "")
        flag, equals, value = bare.partition("=")
        if not re.fullmatch(r"--?[A-Za-z][\w-]*", flag):
            if re.fullmatch(r"@\S+", bare):
                texts.append(read_file(word[1:]) if call.agent == "pi" else word)
            elif bare not in _RUN_WORDS and not re.fullmatch(r"/\S*/\S*", bare):
                texts.append(word)
            continue
        is_prompt_flag = flag in _PROMPT_FLAGS and (call.agent, flag) != ("codex", "-p")
        if not equals and not is_prompt_flag:
            value = _take_value(flag, remaining, values)
        if is_prompt_flag:
            texts.append(value)
        elif flag in ("-m", "--model") or value.startswith("model="):
            call.model = value.removeprefix("model=").strip("\"'")
        elif flag in _FILE_FLAGS and value and call.agent != "cursor":
            texts.append(read_file(value))
        elif flag in _SYSTEM_FLAGS | _SYSTEM_FILE_FLAGS:
            system.append(read_file(value) if flag in _SYSTEM_FILE_FLAGS else value)
        else:
            _read_other_flag(call, f"{flag} {values.shown(value)}".strip())
    pieces = [*(text for text in system if not _is_notes_file(text, values)), stdin, *texts]
    pieces = [piece for piece in pieces if piece.strip()]
    call.prompt = "\n\n".join([*(piece.rstrip("\n") for piece in pieces[:-1]), *pieces[-1:]])
    return call


def _is_notes_file(text: str, values: Values) -> bool:
    """The agent reads such a file anyway."""
    match values.parts(text):
        case [Included(path="CLAUDE.md" | "AGENTS.md")]:
            return True
    return False


def _read_wrapper(call: AgentCall, words: list[str]) -> None:
    for position, word in enumerate(map(os.path.basename, words)):
        rest = words[position + 1 :]
        if word in _CONFINING and not call.confined_by:
            subcommands = [name for name in rest[:2] if name in ("sandbox", "run", "exec")]
            call.confined_by = " ".join([word, *subcommands])
        elif word in ("timeout", "gtimeout"):
            call.timeout = next((time for time in rest if re.fullmatch(r"\d+[smh]?", time)), "")


def _take_value(flag: str, remaining: deque[str], values: Values) -> str:
    """Takes a flag's value, if it has one. After an unknown flag, a sentence is the prompt."""
    is_switch = any(it.fullmatch(flag) for it in (_SWITCHES, _ROUTINE_FLAGS, _ANYTHING_FLAGS))
    if is_switch or not remaining or re.fullmatch(r"--?[A-Za-z]\S*|--?", remaining[0]):
        return ""
    following = values.without_unset(remaining[0]).replace(values.guess, "")
    needs_value = flag in ("-m", "--model", *_SYSTEM_FLAGS) or _TEXT_FLAGS.fullmatch(flag)
    may_be_prompt = " " in following or "\n" in following or PLACEHOLDER.fullmatch(following)
    if may_be_prompt and not needs_value and len(remaining) == 1:
        return ""
    if len(following) > 100 and not needs_value:
        return ""
    value = remaining.popleft()
    while flag.casefold().endswith("tools") and remaining and _TOOL.fullmatch(remaining[0]):
        value += f",{remaining.popleft()}"
    return value


def _read_other_flag(call: AgentCall, flag: str) -> None:
    if _ANYTHING_FLAGS.fullmatch(flag):
        call.allows_anything = True
    elif (call.agent, flag) in (("gemini", "--sandbox"), ("gemini", "-s")):
        call.confined_by = f"gemini {flag}"
    elif not _ROUTINE_FLAGS.fullmatch(flag):
        call.other_flags.append(flag)
