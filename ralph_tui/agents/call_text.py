"""The words for a tool call, which are the same in the dashboard and in a headless log."""

import re

from ralph_tui.agents.entries import Tool
from ralph_tui.text import one_line, plain

_PATH = re.compile(r"(?<![^\s=\"'(])[\w.@~\[\]()/-]*/[\w.@\[\]()-]+")
_SHORTEST_CUT_PATH = 16
# The agent's tool refuses, the agent corrects itself, and nothing has gone wrong.
_ROUTINE_ERROR = re.compile(
    r"(?i)file has not been read yet|file has been (?:unexpectedly )?modified since"
    r"|you must read (?:the )?file|string to replace not found|oldString not found"
    r"|could not find (?:oldString|the string to replace)|found \d+ matches of the string"
    r"|no changes to (?:make|apply)|exceeds maximum allowed (?:tokens|size)"
    r"|sibling tool call errored|cancelled: parallel tool call"
)
_ONLY_A_SEARCH = re.compile(r"""(?:rg|grep|git grep) (?:"[^"]*"|'[^']*'|[^"';&|])*""")
_NOT_A_REPORT = re.compile(r"[\W_]*$|(?:task_id|agentId|session_id):|</?\w+[^>]*>$|```")


def summary_to_fit(call: Tool, root: str, width: int) -> str:
    """A command that is too long gives way to its description, and a path loses its middle."""
    summary = one_line(relative_paths(call.summary, root), 400)
    if len(summary) <= width:
        return summary
    if call.description:
        return call.description
    paths, short = _PATH.findall(summary), summary
    for path in sorted(paths, key=len, reverse=True):
        room = max(_SHORTEST_CUT_PATH, len(path) - (len(short) - width))
        short = short.replace(path, _without_middle(path, room), 1)
    if len(short) > width and call.kind == "edit" and len(paths) > 1:
        return ", ".join(path.rpartition("/")[2] for path in paths)
    return short


def _without_middle(path: str, width: int) -> str:
    """It keeps the file's name, as much of its folder as fits, and then its start."""
    if len(path) <= width:
        return path
    *folders, end = path.split("/")
    while folders and len(folders[-1]) + len(end) + 3 <= width * 2 // 3:
        end = f"{folders.pop()}/{end}"
    start = path[: max(0, width - len(end) - 2)]
    return min(f"{start}…/{end}", path, key=len)


def relative_paths(text: str, root: str) -> str:
    """The text with the root removed from the start of each path inside it."""
    if not root.strip("/") or root not in text:
        return text
    return re.sub(rf"(?<![\w./-]){re.escape(root.rstrip('/'))}/(?=[\w.])", "", text)


def routine_error(call: Tool) -> str | None:
    """Why a call failed, if that is only part of how the agent's tools work."""
    if call.status != "failed" or call.counts:
        return None
    if not call.output.strip() and _ONLY_A_SEARCH.fullmatch(call.input or call.summary):
        return "no match"
    start = call.output[:300]
    found = _ROUTINE_ERROR.match(start) if call.kind == "shell" else _ROUTINE_ERROR.search(start)
    return found[0].lower() if found else None


def report_line(call: Tool) -> str:
    """The first line of what a subagent reported, without its Markdown marks."""
    if call.kind != "agent" or call.status != "ok":
        return ""
    lines = (line.strip() for line in plain(call.output[:4000]).splitlines())
    first = next((line for line in lines if not _NOT_A_REPORT.match(line)), "")
    return one_line(re.sub(r"^#+ |\*\*|`", "", first), 300)
