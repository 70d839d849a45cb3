"""Waits until a real agent's interface shows a text: open_conversation.py AGENT TEXT COMMAND..."""

import json
import os
import re
import signal
import sys
from pathlib import Path

from terminal import Terminal


def trust_folder(agent):
    """Answers beforehand what each would ask a user the first time."""
    if agent == "claude":
        settings = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
        }
        (Path.home() / ".claude.json").write_text(json.dumps(settings))
    if agent == "codex":
        with (Path.home() / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{os.getcwd()}"]\ntrust_level = "trusted"\n')


def letters(raw):
    """These programs use escapes that pyte does not know, and move the cursor for a space."""
    return re.sub(rb"\x1b\[[^A-Za-z]*[A-Za-z]|\s", b"", raw)


agent, text, *command = sys.argv[1:]
trust_folder(agent)
with Terminal(command, size=(120, 80)) as terminal:
    terminal.wait_for(lambda: b"[Y/n]" in terminal.raw or b"Opening" in terminal.raw)
    if b"This does not" in terminal.raw:
        terminal.press("y\n")
    try:
        terminal.wait_for(lambda: text.replace(" ", "").encode() in letters(terminal.raw), 60)
    finally:
        os.killpg(terminal.process.pid, signal.SIGKILL)
