"""The machine and the repo misbehave. The run works or says why not, and the next one finishes."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.stage import RALPH, GitRepo, Ralph, alive, checklist, wait_until
from tests.support.terminal import Terminal

MODES = {"plain": (), "gate": ("--review",), "lanes": ("--parallel", 2)}
# In any mode, it does one task. While $STAGE/hold exists it waits, with its work not yet committed.
AGENT = """
case $RALPH_ROLE in plan) echo "{}"; exit ;; review) echo "<score>90</score>"; exit ;; esac
task=${RALPH_TASK:-$(sed -n 's/^- \\[ \\] //p' PRD.md | head -n 1)}
echo "$task" > "$task é.txt"
[ ! -e "$STAGE/also" ] || . "$STAGE/also"
touch "$STAGE/began"
for _ in $(seq 2400); do [ -e "$STAGE/hold" ] || break; sleep 0.05; done
plan=$(sed "s/\\[ \\] $task\\$/[x] $task/" PRD.md) && echo "$plan" > PRD.md
git add -A && git commit -qm "$task"
"""
# Stands in for setting the machine's clock: every Python process reads the offset from a file.
CLOCK = """
import os, pathlib, time
offset, true_time = pathlib.Path(os.environ["STAGE"], "offset"), time.time
time.time = lambda: true_time() + float(os.readlink(offset))
"""


class Stage:
    def __init__(self, folder, ralph):
        self.folder, self.ralph = folder, ralph
        folder.mkdir()
        (folder / "agent").write_text(AGENT)
        self.command = ("run", "--agent-command", shlex.join(["sh", str(folder / "agent")]))

    def run(self, *more, **popen):
        return self.ralph(*self.command, *more, **popen)

    def hold(self, *more):
        """A run whose agent is at work."""
        (self.folder / "hold").touch()
        running = self.ralph.start(*self.command, *more)
        wait_until(lambda: (self.folder / "began").exists() or running.poll() is not None)
        assert running.poll() is None, running.communicate()
        return running

    def release(self):
        (self.folder / "hold").unlink()

    def also(self, script):
        (self.folder / "also").write_text(script)

    def set_clock(self, offset):
        (self.folder / "next").symlink_to(str(offset))
        (self.folder / "next").replace(self.folder / "offset")

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STAGE") == str(self.folder) and alive(process.pid):
                    found.append(process.cmdline())
        return found


@pytest.fixture
def stage(tmp_path, repo, ralph, monkeypatch):
    monkeypatch.setenv("STAGE", str(tmp_path / "stage"))
    repo.commit({"PRD.md": checklist("One")})
    stage = Stage(tmp_path / "stage", ralph)
    yield stage
    (stage.folder / "hold").unlink(missing_ok=True)
    wait_until(lambda: not stage.survivors())


def refused(result, *words):
    assert result.exit_code == 1, result
    assert [word for word in words if word not in result.err] == [], result.err
    assert "Exception" not in result.err


class Disk:
    """A small file system in a mount namespace of its own, holding a copy of the repo."""

    def __init__(self, holder, path):
        self._enter = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        self.path = path

    def sh(self, script):
        done = subprocess.run(
            [*self._enter, "sh", "-c", f'cd "$0" && {script}', self.path],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def break_(self, fault):
        self.sh(
            'mount -o remount,bind,ro "$PWD"' if fault == "read-only" else "! cat /dev/zero > fill"
        )

    def hint(self):
        self.sh('mount -o remount,bind,rw "$PWD" && rm -f fill')

    @property
    def command(self):
        return [*self._enter, "sh", "-c", 'cd "$0/repo" && exec "$@"', str(self.path), *RALPH]


@pytest.fixture
def disk(tmp_path, repo, stage, monkeypatch):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter")
    (path := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=4m none "$0" && cp -a "$1" "$0" && echo ready && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, path, repo.path], **pipes) as it:
        if not it.stdout.readline():
            pytest.skip("cannot mount a tmpfs in a user namespace")
        disk = Disk(it, path)
        with monkeypatch.context() as patch:
            patch.setattr("tests.support.stage.RALPH", disk.command)
            yield disk


@pytest.mark.parametrize(("fault", "cause"), [("full", "No space"), ("read-only", "Read-only")])
def test_a_disk_that_takes_nothing_between_runs(stage, ralph, disk, fault, cause):
    disk.break_(fault)
    refused(stage.run(), cause, "space")
    assert not (stage.folder / "began").exists()
    disk.hint()
    assert stage.run().exit_code == 0

    disk.break_(fault)
    refused(ralph("undo"), "space")
    assert ralph.report()["outcome"] == "complete"
    assert disk.sh("cd repo && git --no-optional-locks status --short && cat One*") == "One\n"
    disk.hint()
    assert ralph("undo").exit_code == 0


@pytest.mark.parametrize("mode", ["plain", "gate"])
def test_the_disk_fills_during_a_run(stage, ralph, disk, mode):
    running = stage.hold(*MODES[mode])
    disk.break_("full")
    stage.release()
    refused(ralph.finish(running), "space")
    report = ralph.report()
    assert (report["outcome"], "space" in report["reason"]) == ("error", True)
    assert disk.sh("cat repo/One*") == "One\n"

    disk.hint()
    again = stage.run(*MODES[mode])
    assert again.exit_code == 0, again
    assert disk.sh("cd repo && git fsck --no-dangling && cat One*") == "One\n"


def test_the_git_folder_turns_read_only_during_a_run(stage, ralph, disk):
    running = stage.hold()
    disk.sh("mount --bind repo/.git repo/.git && mount -o remount,bind,ro repo/.git")
    stage.release()
    refused(ralph.finish(running), "Read-only", "permissions")
    disk.sh("umount repo/.git")
    assert stage.run().exit_code == 0
    assert disk.sh("cat repo/One*") == "One\n"


@pytest.mark.parametrize("deleted", ["", "control.sock"])
def test_deleted_state_ends_the_run_and_keeps_its_journal(repo, stage, ralph, deleted):
    running = stage.hold()
    subprocess.run(["rm", "-r", repo.path / ".git/ralph-tui" / deleted], check=True)
    refused(ralph.finish(running), "was deleted", "start again")
    assert (ralph.report()["outcome"], repo.read("One é.txt")) == ("error", "One\n")
    stage.release()
    assert stage.run().exit_code == 0
    assert [it["number"] for it in ralph.report()["iterations"]] == [2]


def test_the_dashboard_says_that_the_state_was_deleted(repo, stage):
    (stage.folder / "hold").touch()
    with Terminal([*RALPH, *stage.command], cwd=repo.path) as terminal:
        terminal.wait_for(lambda: "RUNNING" in terminal.text and (stage.folder / "began").exists())
        shutil.rmtree(repo.path / ".git/ralph-tui")
        terminal.wait_for("The run's state in", timeout=60)
        terminal.press("q")
        assert terminal.exit_code() == 1


def test_no_second_engine_starts_where_the_lock_was_deleted(repo, stage, ralph):
    engine = psutil.Process((running := stage.hold()).pid)
    engine.suspend()  # so that it cannot notice and leave
    try:
        shutil.rmtree(repo.path / ".git/ralph-tui")
        refused(stage.run(), "already live")
    finally:
        engine.resume()
    refused(ralph.finish(running), "was deleted")


@pytest.mark.parametrize("mode", MODES)
def test_the_repo_moves_during_a_run(tmp_path, repo, stage, ralph, mode):
    running = stage.hold(*MODES[mode])
    old = repo.path
    repo.path = ralph.directory = old.rename(tmp_path / "moved")
    refused(ralph.finish(running), "was moved")
    assert not old.exists()
    stage.release()
    again = stage.run(*MODES[mode])
    assert again.exit_code == 0, again
    assert repo.git("show", "main:One é.txt") == "One"


def test_history_moves_with_the_repo(tmp_path, repo, stage, ralph):
    stage.run()
    report, tree = ralph.report(), repo.git("rev-parse", "HEAD^{tree}")
    repo.path = ralph.directory = repo.path.rename(tmp_path / "moved")
    assert ralph.report() == report
    with Terminal([*RALPH, "replay"], cwd=repo.path) as terminal:
        terminal.wait_for("REPLAY 0 of 1")
        terminal.press(" ")
        terminal.wait_for("1/1 tasks")
    assert ralph("undo").exit_code == 0
    assert not (repo.path / "One é.txt").exists()
    assert ralph("redo").exit_code == 0
    assert repo.git("rev-parse", "HEAD^{tree}") == tree


REBASE = "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi --autostash HEAD"


@pytest.mark.parametrize("mode", MODES)
def test_no_task_starts_in_the_middle_of_a_rebase(repo, stage, mode):
    subprocess.run(REBASE, shell=True, cwd=repo.path, check=True)
    refused(stage.run(*MODES[mode]), "A rebase is in progress", "git rebase --abort")
    assert not (stage.folder / "began").exists()


def test_a_rebase_that_begins_during_a_run_is_told_and_left_alone(repo, stage, ralph):
    stage.also(REBASE)
    assert "A rebase is in progress" in stage.run().err
    refused(ralph("undo"), "A rebase is in progress")
    repo.git("rebase", "--continue")
    assert ralph("undo").exit_code == 0


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_detached_head(repo, stage, ralph, when):
    main = repo.git("rev-parse", "main")
    if when == "before":
        repo.git("switch", "--detach")
        for mode in ("gate", "lanes"):
            refused(stage.run(*MODES[mode]), "branch")
    stage.also("git switch -q --detach")
    assert (stage.run().exit_code, ralph.verdicts()) == (0, ["done"])
    assert ralph("undo").exit_code == 0
    assert (repo.git("rev-parse", "main"), repo.git("diff", "main")) == (main, "")


@pytest.mark.parametrize("mode", ["plain", "lanes"])
def test_a_submodule_keeps_its_files(tmp_path, repo, stage, ralph, mode):
    (library := GitRepo(tmp_path / "library")).commit({"lib.py": "x = 1\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "lib")
    repo.commit({})
    ran = stage.run(*MODES[mode])
    assert ran.exit_code == 0, ran
    repo.write({"lib/lib.py": "mine\n"})
    assert ralph("undo").exit_code == 0
    assert (repo.read("lib/lib.py"), repo.read("PRD.md")) == ("mine\n", checklist("One"))


@pytest.fixture
def clock(stage, monkeypatch):
    (stage.folder / "sitecustomize.py").write_text(CLOCK)
    stage.set_clock(0)
    monkeypatch.setenv("PYTHONPATH", str(stage.folder), prepend=os.pathsep)


@pytest.mark.parametrize("jump", [86400, -86400])
def test_a_clock_jump_is_no_working_time(repo, stage, ralph, clock, jump):
    repo.commit({"PRD.md": checklist("One", "Two")})
    running = stage.hold("--max-time", "1h", "--timeout", "1h")
    stage.set_clock(jump)
    stage.release()
    assert ralph.finish(running).exit_code == 0
    report = ralph.report()
    assert 0 < sum(it["seconds"] for it in report["iterations"]) <= report["seconds"] < 3600


def test_a_clock_set_back_does_not_stretch_a_wait(repo, stage, ralph, clock):
    repo.commit({"PRD.md": checklist("One", "Two")})
    running = ralph.start(*stage.command, "--delay", 2)
    next(line for line in running.stdout if line.startswith("Waiting"))
    stage.set_clock(-86400)
    assert ralph.finish(running).exit_code == 0


def test_closed_standard_streams(repo, stage, ralph):
    def close():
        os.closerange(0, 3)

    assert stage.run("--check", "echo checked", preexec_fn=close).exit_code == 0
    assert ralph("undo", preexec_fn=lambda: os.close(1)).exit_code == 0
    assert ralph.report()["iterations"][0]["undone"]


def test_an_error_never_goes_to_stdout(ralph):
    result = ralph("report", preexec_fn=lambda: os.close(2))
    assert (result.exit_code, result.out) == (1, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_stdout_on_a_full_disk(stage, ralph):
    with open("/dev/full", "w") as full:
        assert stage.run(stdout=full).exit_code == 0
        refused(ralph("report", stdout=full), "No space")


@pytest.mark.parametrize(("mode", "locale"), [("plain", "C"), ("lanes", "C.UTF-8")])
def test_spaces_and_other_letters_in_every_path(tmp_path, stage, monkeypatch, mode, locale):
    repo = GitRepo(tmp_path / "mes projets" / ("größe 日本語 " * 6))
    repo.commit({"PRD.md": checklist("Añadir 名前")})
    stage.ralph = ralph = Ralph(repo.path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "état d'ici"))
    for name in ("LANG", "LC_ALL"):
        monkeypatch.setenv(name, locale)
    running = stage.hold(*MODES[mode])
    assert ralph("note", "café").exit_code == 0
    stage.release()
    assert "closed  Añadir 名前" in ralph.finish(running).out
    assert repo.read("Añadir 名前 é.txt") == "Añadir 名前\n"
    assert "Reopened: Añadir 名前" in ralph("undo").out
    assert not (repo.path / "Añadir 名前 é.txt").exists()
