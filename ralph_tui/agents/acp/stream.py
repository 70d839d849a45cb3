"""Reads what `client.py` prints: the agent's `session/update` notifications, and its own events."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from ralph_tui.agents.delta_stream import DeltaStream
from ralph_tui.agents.entries import Failure, Tool, ToolStatus, Usage
from ralph_tui.agents.failures import classify
from ralph_tui.agents.json_stream import (
    Json,
    count,
    identifier,
    mapping,
    mappings,
    number,
    string,
)
from ralph_tui.agents.lines import ENTRY_SIZE
from ralph_tui.agents.prices import Tokens
from ralph_tui.text import one_line

# Each kind of call in the protocol, as the tool that is described in the same way.
_TOOLS = {
    "execute": "shell",
    "read": "read",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "search": "grep",
    "fetch": "webfetch",
}
_STOPS = {
    "max_tokens": Failure("context", "The agent reached its limit on tokens."),
    "max_turn_requests": Failure("turns", "The agent reached its limit on turns."),
    "refusal": Failure("other", "The model refused to go on."),
    "cancelled": Failure("other", "The agent was interrupted."),
}
_LOGIN_REQUIRED = -32000
# Copilot passes these off as the model's words, each in one piece. A model's pieces are shorter.
_NOTICE = re.compile(r"(?:Info|Warning): \S+ \S")
_ERROR = re.compile(r"Error: \S+ \S")
_EXIT_CODE_NOTE = re.compile(r"\n?<shellId: \S+ completed with exit code (\d+)>\s*$")


class AcpStream(DeltaStream):
    def _begin(self) -> None:
        super()._begin()
        self._known: dict[str, Json] = {}  # all that was said of each open call
        self._refused: set[str] = set()
        self._thought = ""
        self._error = ""  # It is a failure if the turn ends on it.
        self._counts_each_request = False

    @property
    def without_cost(self) -> Mapping[str, Tokens]:
        if self._cost is not None:
            return {}
        return {self.model: Tokens(self._input, 0, self._cached, self._output)}

    @property
    def omits_usage(self) -> bool:
        """A reply may count the session, the turn or the last request: agents differ."""
        return self.usage.tokens > 0 and not self._counts_each_request

    def includes(self, earlier: Usage) -> bool:
        """The protocol's cost is that of the whole session."""
        return self._cost is not None and self._cost >= earlier.dollars > 0

    def _event(self, event: Json) -> bool:
        if event.get("method") == "session/update":
            self._update(mapping(mapping(event.get("params")).get("update")))
            return True
        match event.get("client"):
            case "session":
                self._name_session(event.get("id"))
                self.model = _model_name(identifier(event.get("model")))
            case "permission":
                self._permission(mapping(event.get("call")), event.get("allowed") is True)
            case "turn":
                self._end_turn(mapping(event.get("reply")))
            case "result":
                self._result(string(event.get("stop_reason")))
            case "error":
                self._request_failed(string(event.get("method")), mapping(event.get("error")))
            case "gone":
                self._stderr_tail = self._stderr_tail or "The agent left without an ACP reply."
            case _:
                return "jsonrpc" in event
        return True

    def _update(self, update: Json) -> None:
        text = string(mapping(update.get("content")).get("text"))
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self._text(text)
                self._count_request(mapping(mapping(update.get("_meta")).get("usage")))
            case "agent_thought_chunk":
                self._end_message()
                self._thought += text
                if len(self._thought) >= ENTRY_SIZE:
                    self._end_thought()
            case "tool_call" | "tool_call_update":
                self._tool_call(update)
            case "plan":
                self._list_todos(update.get("entries"))
            case "usage_update":
                self._context = count(update.get("used")) or self._context
                cost = mapping(update.get("cost"))
                if cost.get("currency") == "USD":
                    self._cost = float(number(cost.get("amount")))

    def _text(self, text: str) -> None:
        if _NOTICE.match(text):
            self._end_message()
            self._notice(text)
        elif text:
            self._model_goes_on()
            if _ERROR.match(text):
                self._error = text
            else:
                self._say_piece(text)

    def _model_goes_on(self) -> None:
        self.retry = None
        self._end_thought()
        if self._error:
            self._say_piece(self._error)
            self._error = ""

    def _end_thought(self) -> None:
        if self._thought:
            self._think(self._thought)
            self._thought = ""

    def _permission(self, call: Json, allowed: bool) -> None:
        """Some agents name the command only here, and some announce the call only here."""
        call_id = identifier(call.get("toolCallId"))
        if not allowed:
            self._refused.add(call_id)
        arguments = mapping(call.get("rawInput"))
        known = mapping(self._known.get(call_id, {}).get("rawInput"))
        self._tool_call({**call, "rawInput": arguments | known, "status": "pending"})

    def _tool_call(self, update: Json) -> None:
        """An update has only what has changed."""
        call_id = identifier(update.get("toolCallId"))
        if call_id not in self._calls:
            self._model_goes_on()
            self._end_message()
        known = self._known.setdefault(call_id, {})
        known |= {key: value for key, value in update.items() if value}
        if diffs := [it for it in mappings(update.get("content")) if it.get("type") == "diff"]:
            known["diffs"] = diffs
        call = self._described(call_id, known)
        if earlier := self._calls.get(call_id):
            self._calls[call_id] = replace(call, started=earlier.started)
        else:
            self._start_call(call)
        if known.get("status") in ("completed", "failed"):
            self._end_call(call_id, *_outcome(known))

    def _described(self, call_id: str, known: Json) -> Tool:
        title, arguments = string(known.get("title")), mapping(known.get("rawInput"))
        tool = _TOOLS.get(string(known.get("kind")))
        if tool is None:
            return self._describe_call(call_id, title, arguments)
        if tool == "shell":
            return self._describe_call(call_id, tool, {"command": title} | arguments)
        places = [*mappings(known.get("diffs")), *mappings(known.get("locations"))]
        if tool != "grep" and places:
            arguments = {"path": places[0].get("path")} | arguments
        if "diffs" in known:
            arguments = arguments | {"edits": known["diffs"]}
        return self._describe_call(call_id, tool, arguments or {"description": title})

    def _end_call(self, call_id: str, status: ToolStatus, output: str = "") -> None:
        self._known.pop(call_id, None)
        if call_id in self._refused:
            self._refused.remove(call_id)
            status = "denied"
        super()._end_call(call_id, status, output)

    def _count_request(self, usage: Json) -> None:
        if usage:
            self._counts_each_request = self.model_replied = True
            tokens = _tokens(usage)
            self._input += tokens.input
            self._cached += tokens.cache_read
            self._output += tokens.output

    def _end_turn(self, reply: Json) -> None:
        self._end_thought()
        self._end_message()
        tokens = _tokens(mapping(reply.get("usage")))
        if not self._counts_each_request and tokens.total > self.usage.tokens:
            self._input, self._cached, self._output = tokens.input, tokens.cache_read, tokens.output

    def _result(self, stop_reason: str) -> None:
        self.has_result, self.retry = True, None
        if self._error:
            self.failure = classify(self._error.removeprefix("Error: "), self._now)
        else:
            self.failure = _STOPS.get(stop_reason)
        if not self.failure:
            self.final = self._last_message

    def _request_failed(self, method: str, error: Json) -> None:
        self.has_result, self.retry = True, None
        data, code = error.get("data"), error.get("code")
        details = string(data) or string(
            mapping(data).get("details") or mapping(data).get("message")
        )
        message = ": ".join(filter(None, (string(error.get("message")), details)))
        message = message.removeprefix("Internal error: ") or f"{method} failed."
        if method.startswith("session/set_"):
            self.failure = Failure("other", one_line(f"The model cannot be set: {message}", 500))
            return
        self.failure = classify(message, self._now, count(code))
        if code == _LOGIN_REQUIRED and method != "session/prompt":  # Later it may mean anything.
            self.failure = replace(self.failure, kind="auth")

    def _finish(self, exit_code: int) -> None:
        self._end_thought()
        super()._finish(exit_code)


def _model_name(model_id: str) -> str:
    """Without the provider, as in `acme/NAME` and `$runtime|acme|NAME(acme)`."""
    return re.split(r"[|/]", re.split(r"[(\[]", model_id)[0])[-1]


def _tokens(usage: Json) -> Tokens:
    """Only the total tells whether an agent's input includes what was cached."""
    fresh, cached = count(usage.get("inputTokens")), count(usage.get("cachedReadTokens"))
    output = count(usage.get("outputTokens"))
    total = count(usage.get("totalTokens")) or fresh + cached + output
    if total >= fresh + cached + output:
        fresh += count(usage.get("cachedWriteTokens"))
    else:
        fresh = max(0, fresh - cached)
    return Tokens(fresh, 0, cached, max(output, total - fresh - cached))


def _outcome(call: Json) -> tuple[ToolStatus, str]:
    """Most agents call a command completed, whatever its exit code."""
    raw = mapping(call.get("rawOutput"))
    blocks = (mapping(block.get("content")) for block in mappings(call.get("content")))
    shown = "\n".join(filter(None, (string(block.get("text")) for block in blocks)))
    output = string(raw.get("output")) or shown or string(raw.get("message") or raw.get("stdout"))
    exit_code = count(mapping(raw.get("metadata")).get("exit")) or count(raw.get("exitCode"))
    if note := _EXIT_CODE_NOTE.search(output[-200:]):
        output, exit_code = output.removesuffix(note[0]), int(note[1])
    return "failed" if exit_code or call.get("status") == "failed" else "ok", output
