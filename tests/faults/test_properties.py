"""Any journal opens, and undo and redo are each other's inverse."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec import inspect

from ralph_tui.cli.log_lines import event_lines, summary_lines
from ralph_tui.cli.main import main
from ralph_tui.control import commands
from ralph_tui.engine.client import request
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import Snapshotter
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold, fold_all
from ralph_tui.journal.journal import Follower, Journal, decode_event
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.project.survey import survey
from ralph_tui.text import plain
from ralph_tui.ui.replay import replay_steps
from tests.support.stage import GitRepo

STORED = sorted(Path(__file__).parents[1].glob("fixtures/*/*/runs/0001/journal.jsonl"))
WORDS = ["", "a", "PRD.md", "two\nlines", "\x1b]0;title\x07", "caf\udce9", "\0", "--all", "../é"]


def quick(examples):
    return settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def any_value(kind, random):
    """Of a field's type. The pools are small, so that events often name the same thing."""
    match kind:
        case inspect.StructType():
            return kind.cls(**{it.name: any_value(it.type, random) for it in kind.fields})
        case inspect.UnionType():
            return any_value(random.choice(kind.types), random)
        case inspect.VarTupleType():
            return tuple(any_value(kind.item_type, random) for _ in range(random.randrange(3)))
        case inspect.DictType():
            return {any_value(kind.key_type, random): any_value(kind.value_type, random)}
        case inspect.LiteralType():
            return random.choice(kind.values)
    pools = {
        inspect.StrType: WORDS,
        inspect.AnyType: WORDS,
        inspect.IntType: [0, 1, 1, 2, -1, 10**12],
        inspect.FloatType: [0.0, 1.5, -1.0, 1.7e9, 9e10],
        inspect.BoolType: [False, True],
        inspect.NoneType: [None],
    }
    return random.choice(pools[type(kind)])


KINDS = {kind: inspect.type_info(kind) for kind in ev.Event.__subclasses__()}


@st.composite
def histories(draw):
    """Every kind of event, in any order."""
    random = draw(st.randoms(use_true_random=True))
    kinds = [kind for kind in KINDS if kind is not ev.RunStarted]
    kinds += [ev.IterationStarted, ev.IterationEnded, ev.TaskProgressed, ev.AlertRaised] * 3
    random.shuffle(kinds)
    start, *rest = (any_value(KINDS[kind], random) for kind in (ev.RunStarted, *kinds))
    return [msgspec.structs.replace(start, run=1, version=ev.JOURNAL_VERSION), *rest]


@st.composite
def damaged(draw):
    """A real journal with bytes or lines put in, taken out or changed, and then cut."""
    random = draw(st.randoms(use_true_random=True))
    lines = random.choice(STORED).read_bytes().splitlines(keepends=True)
    for _ in range(random.randrange(6)):
        at = random.randrange(1, len(lines))
        line, cut = lines[at], random.randrange(len(lines[at]) + 1)
        number = random.choice([b"1e300", b"NaN", b"1e999", b"9" * 400])
        field = random.choice([b'"at":', b'"seconds":', b'"cost_usd":', b'"input":'])
        lines[at] = random.choice(
            [
                b"",
                random.choice(lines),
                line[:cut] + draw(st.binary(max_size=20)) + line[cut:],
                line.replace(field, field + number + b',"was":'),
            ]
        )
    data = b"".join(lines)
    return data[: random.choice([None, random.randrange(len(data))])]


@pytest.fixture
def folder(repo):
    folder = Store(Repo.open(repo.path).state_dir).folder(1)
    folder.path.mkdir(parents=True)
    return folder


def every_reader_copes(repo, folder, data, capsys):
    folder.journal.write_bytes(data)
    follower = Follower(folder)
    events, run, shown = follower.poll(), Run(), []
    for event in events:
        before, run = run, fold(run, event)
        shown += event_lines(event, before, run)
    shown += summary_lines(run)
    assert replay_steps(events, live=False)[-1].run.state == "idle"

    def printed(*command):
        assert main([*command, "-C", str(repo.path)]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    assert json.loads(printed("status", "--json"))["state"] == "idle"
    if run.start.run:
        assert len(json.loads(printed("report", "--json"))["iterations"]) == len(run.iterations)
        shown += [printed("report"), printed("report", "--markdown"), printed("report", "--html")]
    for text in (*shown, printed("runs")):
        assert plain(text) == text


@quick(25)
@given(events=histories())
def test_any_events_in_any_order_can_be_reported(repo, folder, capsys, events):
    every_reader_copes(repo, folder, b"".join(map(encode, events)), capsys)


@quick(25)
@given(data=damaged())
def test_a_damaged_journal_can_be_reported(repo, folder, capsys, data):
    every_reader_copes(repo, folder, data, capsys)


@quick(40)
@given(events=histories(), random=st.randoms(use_true_random=True))
def test_a_cut_costs_only_the_torn_line_and_a_follower_nothing(folder, events, random):
    data = b"".join(map(encode, events))
    assert list(map(decode_event, data.splitlines())) == events
    follower = Follower(folder)
    for cut in sorted(random.sample(range(len(data)), 5)):
        folder.journal.write_bytes(data[:cut])
        follower.poll()
        assert follower.run == fold_all(events[: data[:cut].count(b"\n")])
    with closing(Journal(folder)) as journal:
        journal.record(last := ev.Noticed(at=1, text="after the crash"))
    assert follower.poll()[-1] == last


# "a" and "a/b" cannot both exist, so files turn into folders and back.
NAMES = ["a", "a/b", "a/b/c", "with space", "é*", "-rf", "line\nbreak", os.fsdecode(b"caf\xe9")]
CONTENTS = [b"", b"one\n", b"one\r\ntwo", b"\0\xff", b"one\ntwo\n"]


def edit(repo, random):
    for name in random.sample(NAMES, 4):
        path = repo.path / name
        for place in (*reversed(path.parents[: name.count("/")]), path):
            if place.is_symlink() or place.is_file():
                place.unlink()
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if (kind := random.choice(["file", "file", "program", "link", "gone"])) == "link":
            path.symlink_to("nowhere")
        elif kind != "gone":
            path.write_bytes(random.choice(CONTENTS))
            path.chmod(0o755 if kind == "program" else 0o644)


def commit(repo):
    repo.git("add", "-A")
    repo.git("commit", "-qm", "edits", "--allow-empty")


def contents(repo):
    """What is on the disk, read without git, and what is committed."""
    paths = (path for path in repo.path.rglob("*") if ".git" not in path.parts)
    files = {
        path: os.readlink(path) if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        for path in paths
        if path.is_symlink() or path.is_file()
    }
    return files, repo.git("rev-parse", "HEAD^{tree}")


@quick(8)
@given(random=st.randoms(use_true_random=True))
def test_undo_then_redo_gives_back_the_same_tree(home, tmp_path_factory, random):
    repo = GitRepo(tmp_path_factory.mktemp("undo"))
    opened = Repo.open(repo.path)
    edit(repo, random)
    commit(repo)
    if random.random() < 0.5:  # The user's uncommitted work.
        edit(repo, random)
    before, first = contents(repo), Snapshotter(opened).take()
    edit(repo, random)
    repo.write({"new": "always a change\n"})
    if random.random() < 0.7:
        commit(repo)
    if random.random() < 0.5:
        edit(repo, random)
    after, last = contents(repo), Snapshotter(opened).take()
    with closing(Journal(Store(opened.state_dir).folder(1))) as journal:
        journal.record(
            ev.RunStarted(run=1),
            ev.IterationStarted(number=1, before=first),
            ev.IterationEnded(number=1, verdict="progress", after=last),
        )

    request(survey(repo.path, {}), commands.Undo())
    assert contents(repo) == before
    request(survey(repo.path, {}), commands.Redo())
    assert contents(repo) == after
