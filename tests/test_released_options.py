"""Command lines and configs mean what they meant in the first release.

Each row of the table holds what that release made of a `line`, a `config` or both: the values
that it `gives`, without those that are unset, or the message with which it `refused` (exit 2).
"""

import json
import os
import re
import shlex

import msgspec
import pytest

from ralph_tui.config.load import CONFIG_NAME, read_config
from ralph_tui.config.options import OPTIONS, Options, merge
from ralph_tui.errors import UsageError
from tests.support.command_line import parse
from tests.support.stage import PROJECT

TABLE = (PROJECT / "tests/fixtures/released-options.jsonl").read_text()
ROWS = [json.loads(line) for line in TABLE.splitlines()]
# Messages may be reworded, but they keep naming the likely word and the expected form.
ADVICE = re.compile(
    r"Did you mean \S+\?|a whole number|(?<=must be ).*?(?=, not )|Keep one|not valid TOML"
)


@pytest.fixture
def here(tmp_path, home, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path.resolve()


def read_line(line):
    parsed = parse(shlex.split(line))
    if not parsed:
        return {}
    parsed["directory"] = os.path.relpath(parsed["directory"])
    return {
        name: value
        for name, value in parsed.items()
        if name == "command" or not (value is False or value in (None, "", (), {}, "."))
    }


def read_row(row, here):
    if "config" not in row:
        return read_line(row["line"])
    (here / CONFIG_NAME).write_text(row["config"])
    options = merge(read_config(here), read_line(row.get("line", "run")).get("flags", {}))
    changed = [key for key in OPTIONS if getattr(options, key) != getattr(Options(), key)]
    return {key: getattr(options, key) for key in changed}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.get("config", "") + row.get("line", ""))
def test_it_is_read_as_it_was(row, here):
    if "gives" in row:
        read = msgspec.json.encode(read_row(row, here)).decode().replace(str(here), "{here}")
        assert json.loads(read) == row["gives"]
        return
    with pytest.raises(UsageError) as refusal:
        read_row(row, here)
    for advice in ADVICE.findall(row["refused"]):
        assert advice.replace("codex or gemini", "codex, gemini") in str(refusal.value)
