"""Presses Tab in the real shells, and reads back the line that they then run."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest

from tests.support.command_line import parse
from tests.support.stage import PROJECT, RALPH, wait_until

LINES = {
    "doc\t": "doctor",
    "-C fol\t stat\t --j\t": "-C folder status --json",
    "-m run doctor --js\t": "-m run doctor --json",
    "run --agent op\t --on-stuck sk\t": "run --agent opencode --on-stuck skip",
    "run --permissions=ed\t": "run --permissions=edits",
    "run PRO\t --plan my\t": "run PROMPT.md --plan my plan.md",
    "run --plan=PRO\t": "run --plan=PROMPT.md",
    "--review --sandbox bw\t onc\t --hea\t": "--review --sandbox bwrap once --headless",
    "completion z\t": "completion zsh",
    "status --max-i\t": "status --max-i",
    "run --model PRO\t": "run --model PRO",
}
SHELLS = {"bash": ["--norc", "-i"], "zsh": ["-fi"], "fish": ["--no-config", "-i"]}
# It answers the shell's questions as the real program, and logs any other call.
PROGRAM = f"""#!/bin/sh
if [ -n "$_RALPH_TUI_COMPLETE" ] || [ -n "$2" -a "$1" = completion -a ! -s ../log ]; then
    exec {shlex.join(RALPH)} "$@"
fi
echo "$*" >> ../log
"""


def install_line(shell):
    page = (PROJECT / "docs/commands.md").read_text()
    line = re.search(rf"^\| {shell} .*`(.*)` \|$", page, re.M)[1].replace("\\|", "|")
    if shell == "zsh":
        return f"autoload compinit; compinit -uD; {line}"
    return line


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_choices_and_files(shell, repo, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    repo.write({"PROMPT.md": "", "my plan.md": "", "folder/a": "", "follow.txt": ""})
    (log := tmp_path / "log").touch()
    (tmp_path / "bin/ralph-tui").write_text(PROGRAM)
    (tmp_path / "bin/ralph-tui").chmod(0o755)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "dumb"}
    process = subprocess.Popen(
        [shell, *SHELLS[shell]],
        cwd=repo.path,
        env=environment,
        preexec_fn=lambda: os.login_tty(theirs),
    )

    def enter(keys):
        def has_run():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 65536)
            return log.read_text().splitlines()[before:]

        before = len(log.read_text().splitlines())
        os.write(ours, f"{keys}\n".encode())
        return wait_until(has_run, 20)[0].replace("/", "")

    try:
        enter(f"{install_line(shell)}; ralph-tui loaded")
        assert {keys: enter(f"ralph-tui {keys}") for keys in LINES} == LINES
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("arguments", [[], ["tcsh"]])
def test_another_shell_is_a_usage_error(ralph, arguments):
    result = ralph("completion", *arguments)
    assert (result.exit_code, result.out) == (2, "")
    assert "bash, zsh or fish" in result.err


def test_every_scripts_one_line_equivalent_parses():
    page = (PROJECT / "docs/getting-started.md").read_text().partition("## Coming from")[2]
    lines = [part.splitlines()[0] for part in page.split("# becomes\n")[1:]]
    assert len(lines) == page.count("```") // 2 > 0
    for line in lines:
        assert parse(shlex.split(line)[1:])["flags"].keys() & {"agent", "agent_command"}
