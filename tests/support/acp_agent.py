"""A scripted ACP server: python acp_agent.py SCRIPT.json LOG

The script has `turns`, a list of steps for each prompt, and may have `loads` and `refuses_session`.
A step is {"say"}, {"run"}, {"write"}, {"update"}, {"ask"}, {"error"} or {"reply"}.
Each message from the client is appended to LOG. Turns are counted across processes.
"""

import json
import subprocess
import sys
from pathlib import Path

script, log = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
OPTIONS = [
    {"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def receive():
    line = sys.stdin.readline() or sys.exit(0)
    with log.open("a") as file:
        file.write(line)
    return json.loads(line)


def is_allowed(call_id, **call):
    update("tool_call", toolCallId=call_id, status="pending", **call)
    request = {"toolCall": {"toolCallId": call_id}, "options": OPTIONS}
    send(id=1, method="session/request_permission", params=request)
    if receive()["result"]["outcome"]["optionId"] == "allow_once":
        return True
    update("tool_call_update", toolCallId=call_id, status="failed")
    return False


def play(steps):
    """Returns the reply. Like several real agents, it ends its turn at a refusal."""
    for call_id, step in enumerate(steps):
        if "say" in step:
            for start in range(0, len(step["say"]), 5):
                say(step["say"][start : start + 5])
        elif "run" in step:
            assert is_allowed(str(call_id), kind="execute", title=step["run"])
            done = subprocess.run(step["run"], shell=True, capture_output=True, text=True)
            output = {"output": done.stdout + done.stderr, "exitCode": done.returncode}
            update(
                "tool_call_update", toolCallId=str(call_id), status="completed", rawOutput=output
            )
        elif "write" in step:
            if not is_allowed(str(call_id), kind="edit", locations=[{"path": step["write"]}]):
                break
            Path(step["write"]).write_text("written\n")
            update("tool_call_update", toolCallId=str(call_id), status="completed")
        elif "update" in step:
            update(step["update"].pop("kind"), **step["update"])
        elif "ask" in step:
            send(id="theirs", method=step["ask"], params={})
            receive()
        else:
            return {"error": step["error"]} if "error" in step else {"result": step["reply"]}
    return {"result": {"stopReason": "end_turn"}}


def answer(method):
    if method == "initialize":
        return {"result": {"agentCapabilities": {"loadSession": script.get("loads", True)}}}
    if method == "session/new" and "refuses_session" in script:
        return {"error": script["refuses_session"]}
    if method == "session/load":
        say("Replayed words.\n")
    if method == "session/prompt":
        turn = log.read_text().count('"session/prompt"') - 1
        return play(script["turns"][min(turn, len(script["turns"]) - 1)])
    return {"result": {"sessionId": "talk-1"}}


while True:
    request = receive()
    send(id=request["id"], **answer(request["method"]))
