"""Undo and redo bring back bytes, permissions and the index, whatever git makes of the files."""

import hashlib

import pytest

from tests.stories.test_undo import LINES, disk, succeeds
from tests.support.stage import checklist


@pytest.fixture
def project(repo):
    repo.commit({"PRD.md": checklist("One", "Two", "Three"), "a.txt": LINES, "b.txt": LINES})
    return repo


@pytest.fixture
def round_trip(project, agent, loop, ralph):
    def state():
        return (
            disk(project),
            project.git("ls-files", "-s"),
            project.git("diff", "--cached", "--raw"),
        )

    def check(deed):
        before = state()
        agent.turn(runs=deed)
        loop("-n", 1)
        after = state()
        assert after != before
        project.git("reflog", "expire", "--expire=now", "--all")
        project.git("gc", "-q", "--prune=now")
        succeeds(ralph("undo"))
        assert state() == before
        project.git("gc", "-q", "--prune=now")
        succeeds(ralph("redo"))
        assert state() == after

    return check


CONVERSIONS = {
    "filter=strip": b"cell\nOUTPUT\n",
    "filter=upper": b"same size\n",
    "text": b"dos\r\nunix\n",
    "eol=crlf": b"unix\n",
    "ident": b"$Id: by hand $\n",
    "working-tree-encoding=UTF-16": "big-endian\n".encode("utf-16-be").join([b"\xfe\xff", b""]),
}


@pytest.mark.parametrize("other_files", [0, 250])
def test_converted_files_come_back_byte_for_byte(project, round_trip, other_files):
    project.git("config", "filter.strip.clean", "grep -v OUTPUT")
    project.git("config", "filter.upper.clean", "tr a-z A-Z")
    rules = "".join(f"*.{n} {attribute}\n" for n, attribute in enumerate(CONVERSIONS))
    for name in ("tracked", 'un"tracked\n'):
        for n, content in enumerate(CONVERSIONS.values()):
            (project.path / f"{name}.{n}").write_bytes(content)
        if name == "tracked":
            project.commit({".gitattributes": rules} | {f"x/{n}": "" for n in range(other_files)})
    round_trip("git rm -qf tracked.*; git commit -qm x; git clean -qf")


def test_a_change_that_only_a_filter_hides(project, round_trip):
    project.git("config", "filter.strip.clean", "grep -v OUTPUT")
    project.commit({".gitattributes": "n filter=strip\n", "n": "cell\nOUTPUT 1\n"})
    round_trip("printf 'cell\\nOUTPUT 2\\n' > n")


def test_git_lfs_keeps_the_only_copy_of_its_files(project, round_trip, tmp_path):
    script = tmp_path / "lfs"
    script.write_text(
        'at() { echo ".git/lfs/objects/$(echo $1 | cut -c1-2)/$(echo $1 | cut -c3-4)"; }\n'
        'if [ $1 = smudge ]; then id=$(sed -n "s/^oid sha256://p"); exec cat $(at $id)/$id; fi\n'
        "cat > .git/in$$; id=$(shasum -a 256 < .git/in$$ | cut -c1-64); mkdir -p $(at $id)\n"
        "printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize %d\\n' "
        "$id $(wc -c < .git/in$$); mv .git/in$$ $(at $id)/$id\n"
    )
    for step in ("clean", "smudge"):
        project.git("config", f"filter.lfs.{step}", f"sh {script} {step}")
    project.commit({".gitattributes": "*.psd filter=lfs\n", "art.psd": "layers\n"})
    round_trip("echo more >> art.psd")
    copy = hashlib.sha1(b"blob 7\0layers\n").hexdigest()
    assert copy not in project.git("cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.parametrize("deed", ["rm key run a.txt", "chmod 644 key run a.txt"])
def test_permissions(project, round_trip, deed):
    project.git("config", "core.fileMode", "false")
    project.commit({"run": "#!/bin/sh\n"})
    project.write({"key": "private\n"})
    for name, permissions in {"key": 0o600, "run": 0o755, "a.txt": 0o640}.items():
        (project.path / name).chmod(permissions)
    round_trip(deed)


@pytest.mark.parametrize(
    "deed", ["git reset -q", "git reset -q --hard", "git add -A; git commit -qm x", "rm .git/index"]
)
def test_what_the_user_had_staged(project, round_trip, deed):
    project.write({"a.txt": f"staged\n{LINES}", "new": "staged only\n", "empty": "", "soon": "x\n"})
    project.git("add", "a.txt", "new", "empty")
    project.git("add", "-N", "soon")
    project.git("rm", "-q", "--cached", "b.txt")
    project.write({"a.txt": f"staged\n{LINES}loose\n", "new": "edited since\n"})
    round_trip(deed)


def test_later_edits_are_merged_in_the_bytes_on_disk(project, agent, loop, ralph):
    project.git("config", "core.autocrlf", "input")
    dos = LINES.replace("\n", "\r\n")
    project.commit({"dos": dos})
    agent.turn(runs="printf 'agent\\r\\n' >> dos", commits=True)
    loop("-n", 1)
    (project.path / "dos").write_bytes(f"mine\r\n{dos}agent\r\n".encode())
    (project.path / "dos").chmod(0o600)
    succeeds(ralph("undo"))
    assert disk(project)[project.path / "dos"] == (f"mine\r\n{dos}".encode(), 0o100600)


def test_git_is_not_started_for_each_file(project, agent, loop, ralph, tmp_path, monkeypatch):
    project.commit({f"x/{n}": f"{n}\n{LINES}" for n in range(300)})
    project.write({f"deps/{n}/.gitignore": f"{n}\n" for n in range(300)})
    agent.turn(runs="for f in x/*; do echo agent >> $f; done; echo deps > .gitignore", commits=True)
    loop("-n", 1)
    project.commit({f"x/{n}": f"mine\n{n}\n{LINES}agent\n" for n in range(300)})
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    succeeds(ralph("undo"))
    assert project.read("x/7") == f"mine\n7\n{LINES}"
    assert 0 < (tmp_path / "trace").read_text().count("built-in: git") < 100


def test_an_idle_latest_iteration_is_not_passed_over(project, agent, loop, ralph):
    for title in ("One", "Two"):
        agent.does(title)
        agent.turn(says="Hm")
    loop("-n", 4)
    for options in ((), ("--dry-run",)):
        refused = ralph("undo", *options)
        assert refused.exit_code == 1
        assert "4, changed nothing" in refused.err and "ralph-tui undo 3" in refused.err
    succeeds(ralph("undo", 3))
    assert "Undid iteration 1" in succeeds(ralph("undo"))


def test_a_run_packs_its_snapshots(project, agent, loop, ralph):
    project.git("config", "gc.auto", "0")
    for _ in range(3):
        agent.turn(runs="[ -e data ] || head -c 1000000 /dev/urandom > data; echo more >> data")
    loop("-n", 3)
    stored = sum(path.stat().st_size for path in project.path.glob(".git/objects/*/*"))
    assert stored < 1_500_000
    succeeds(ralph("undo"))
    assert (project.path / "data").stat().st_size == 1_000_010
