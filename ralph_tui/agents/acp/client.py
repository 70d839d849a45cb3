"""Takes an agent through one prompt over the Agent Client Protocol.

It is a program of its own, `python -IS client.py OPTIONS -- AGENT...`, so that the keeper can run
it like any agent: the prompt comes on stdin, and events go to stdout. It stays outside a sandbox,
whose command line is then part of AGENT. It starts with each iteration, so it imports little.

It prints each notification of the agent as it came, and its own events as {"client": KIND, ...}.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

_METHOD_NOT_FOUND = -32601
_EXIT_SECONDS = 1  # The keeper ends an agent that takes longer to leave.
_WRITING_KINDS = ("edit", "delete", "move")
_MOST_PROMPTS = 4
_AFTER_A_REFUSAL = (
    "That was refused: you may change files only inside this repository. Nobody is there to ask. "
    "Go on in another way, and finish the iteration."
)


class AgentError(Exception):
    def __init__(self, method: str, error: Json) -> None:
        super().__init__(method)
        self.method = method
        self.error = error


class AgentGone(Exception):
    """It closed its output while a request was open."""


class Client:
    def __init__(self, agent: "subprocess.Popen[bytes]", writable: list[str]) -> None:
        """With no `writable` folders, the agent may write anywhere."""
        assert agent.stdin and agent.stdout
        self._to_agent, self._from_agent = agent.stdin, agent.stdout
        self._writable = [os.path.realpath(folder) for folder in writable]
        self._requests = 0
        self._is_replaying = False
        self._ended_on_refusal = False
        # A permission request may leave out what was said of its call before.
        self._calls: dict[str, Json] = {}

    def converse(self, prompt: str, session: str, model: str) -> None:
        hello = self._ask("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
        can_load = _mapping(hello.get("agentCapabilities")).get("loadSession") is True
        place = {"cwd": os.getcwd(), "mcpServers": []}
        if session:
            self._is_replaying = True
            opened = self._ask("session/load", {"sessionId": session, **place})
            self._is_replaying = False
        else:
            opened = self._ask("session/new", place)
            session = opened.get("sessionId", "")
        if model:
            self._choose_model(session, model, opened)
        _report("session", id=session if can_load else "", model=model or _current_model(opened))

        for _ in range(_MOST_PROMPTS):  # Some agents end their turn at a refusal.
            self._ended_on_refusal = False
            text = [{"type": "text", "text": prompt}]
            reply = self._ask("session/prompt", {"sessionId": session, "prompt": text})
            _report("turn", reply=reply)
            if not self._ended_on_refusal:
                break
            prompt = _AFTER_A_REFUSAL
        _report("result", stop_reason=reply.get("stopReason"))

    def _choose_model(self, session: str, model: str, opened: Json) -> None:
        if option := _model_option(opened):
            choice = {"sessionId": session, "configId": option.get("id"), "value": model}
            self._ask("session/set_config_option", choice)
        else:
            self._ask("session/set_model", {"sessionId": session, "modelId": model})

    def _ask(self, method: str, params: Json) -> Json:
        """Sends a request, and deals with all that the agent says until it has replied."""
        self._requests += 1
        self._send(id=self._requests, method=method, params=params)
        for line in self._from_agent:
            message = _parse(line)
            if "method" in message and "id" in message:
                self._answer(message)
            elif "method" in message or message.get("id") != self._requests:
                self._pass_on(line, message)
            elif message.get("error"):
                raise AgentError(method, _mapping(message["error"]))
            else:
                return _mapping(message.get("result"))
        raise AgentGone

    def _pass_on(self, line: bytes, message: Json) -> None:
        if self._is_replaying and message:  # The transcript already has the conversation so far.
            return
        update = _mapping(_mapping(message.get("params")).get("update"))
        if _is_from_the_model(update):
            self._ended_on_refusal = False
        if update.get("status") in ("completed", "failed"):
            self._calls.pop(str(update.get("toolCallId")), None)
        elif "toolCallId" in update:
            self._calls.setdefault(str(update["toolCallId"]), {}).update(update)
        _print(line.rstrip(b"\n"))

    def _answer(self, request: Json) -> None:
        if request["method"] != "session/request_permission":
            error = {"code": _METHOD_NOT_FOUND, "message": "Method not found"}
            self._send(id=request["id"], error=error)
            return
        params = _mapping(request.get("params"))
        call = _mapping(params.get("toolCall"))
        allowed = self._allows(self._calls.get(str(call.get("toolCallId")), {}) | call)
        # An answer for "always" may be saved in the user's own settings.
        wanted = ("allow_once", "allow_always") if allowed else ("reject_once",)
        options = _mappings(params.get("options"))
        chosen = [option for kind in wanted for option in options if option.get("kind") == kind]
        outcome: Json = {"outcome": "cancelled"}
        if chosen:
            outcome = {"outcome": "selected", "optionId": chosen[0].get("optionId")}
        self._ended_on_refusal = not (allowed and chosen)
        _report("permission", call=call, allowed=not self._ended_on_refusal)
        self._send(id=request["id"], result={"outcome": outcome})

    def _allows(self, call: Json) -> bool:
        if not self._writable or call.get("kind") not in _WRITING_KINDS:
            return True
        places = [*_mappings(call.get("locations")), *_mappings(call.get("content"))]
        paths = [os.path.realpath(str(place["path"])) for place in places if place.get("path")]
        return all(
            any(os.path.commonpath([path, folder]) == folder for folder in self._writable)
            for path in paths
        )

    def _send(self, **message: object) -> None:
        with suppress(BrokenPipeError):  # Its last words are still to be read.
            self._to_agent.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._to_agent.flush()


def _is_from_the_model(update: Json) -> bool:
    """Copilot words its own notices like the model's."""
    if update.get("sessionUpdate") == "agent_message_chunk":
        return not str(_mapping(update.get("content")).get("text")).startswith("Info: ")
    return update.get("sessionUpdate") == "tool_call"


def _model_option(opened: Json) -> Json:
    options = _mappings(opened.get("configOptions"))
    return next((it for it in options if "model" in (it.get("category"), it.get("id"))), {})


def _current_model(opened: Json) -> object:
    current = _model_option(opened).get("currentValue")
    return current or _mapping(opened.get("models")).get("currentModelId")


def _parse(line: bytes) -> Json:
    try:
        return _mapping(json.loads(line.decode(errors="replace"), strict=False))
    except (ValueError, RecursionError):
        return {}


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _report(kind: str, **fields: object) -> None:
    _print(json.dumps({"client": kind, **fields}).encode())


def _print(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _exit_code(agent: "subprocess.Popen[bytes]") -> int:
    """Closes the agent's input, which asks it to leave. 0 if it is slow to."""
    with suppress(BrokenPipeError, subprocess.TimeoutExpired):
        assert agent.stdin
        agent.stdin.close()
        code = agent.wait(_EXIT_SECONDS)
        return code if code >= 0 else 128 - code
    return 0


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--session", default="")
    parser.add_argument("--model", default="")
    parser.add_argument("--writable", action="append", default=[])
    parser.add_argument("agent", nargs="+")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    try:
        agent = subprocess.Popen(options.agent, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        print(f"Cannot start {options.agent[0]}: {error.strerror}.", file=sys.stderr)
        return 1
    try:
        Client(agent, options.writable).converse(prompt, options.session, options.model)
    except AgentError as failure:
        _report("error", method=failure.method, error=failure.error)
        _exit_code(agent)
        return 1
    except AgentGone:
        _report("gone")
        return _exit_code(agent) or 1
    _exit_code(agent)
    return 0


if __name__ == "__main__":
    sys.exit(main())
