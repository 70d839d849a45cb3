"""Odd runs that must be left to finish, and the only warnings that each may get."""

from tests.detector.script import CHECK, TASKS, Script, appends, calls, does, edits, plan
from tests.support.stage import COMPLETE, checklist

TESTS = (
    "def test_sum():\n    assert add(1, 2) == 3\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
)
ABSTRACT = (
    "class Shape(ABC):\n    @abstractmethod\n"
    "    def area(self):\n        raise NotImplementedError\n"
)
TODO_APP = 'TODO = "TODO"\nclass Todo:\n    """A TODO: item."""\n    hint = "# TODO: buy milk"\n'
POLL = ("sleep 5; curl -s localhost/health", "starting", "ok")
FIXED = {"fault": ""}


def commits_by(command):
    return [does(n, commits=False, runs=command) for n in range(2)]


HEALTHY = {
    "says the same each time": Script([does(n, says="Done.") for n in range(6)], tasks=6),
    "mentions errors and limits": Script(
        [does(n, says="Handled Error: 429 rate limit exceeded.") for n in range(2)]
    ),
    "ticks several for one change": Script([does(0, ticks=list(TASKS))], tasks=6),
    "grows the plan": Script([does(0, plan(checklist(*TASKS[:3]))), does(1), does(2)], tasks=1),
    "prunes done items": Script([does(0), does(1, plan(checklist("Store")))]),
    "deletes items as it finishes them": Script(
        [
            edits(n, plan("- [x] Setup\n" + checklist(*TASKS[n + 1 :])), commits=True)
            for n in range(6)
        ],
        files=plan("- [x] Setup\n" + checklist(*TASKS)),
    ),
    "cleans the plan up at the end": Script(
        [does(0), edits(1, plan("- [x] Parse\n"), commits=True)]
    ),
    "rewords a title": Script([does(0, plan(checklist("Parse", "Store the rows"))), does(1)]),
    "splits a task": Script(
        [edits(1, plan(checklist("Render", "Export", "Store"))), does(2), does(3), does(1)]
    ),
    "verifies the last tasks": Script(
        [does(0), *({"ticks": t} for t in TASKS[1:4])], tasks=4, warns={"empty-tick"}
    ),
    "ticks an iteration late": Script([edits(1, commits=True), {"ticks": "Parse"}, does(1)]),
    "reopens a task once": Script(
        [
            does(0),
            edits(1, plan(checklist("Parse", "Store"))),
            edits(2, ticks="Parse", commits=True),
            does(1),
        ]
    ),
    "writes tests first": Script(
        [does(0, {"fault": "FAIL add"}), edits(1), does(1, FIXED)],
        options=CHECK,
        warns={"same-failure"},
    ),
    "shrinks the failing count": Script(
        [*(edits(n, {"fault": f"{n} failed"}) for n in (9, 6, 4, 2, 1)), does(0, FIXED), does(1)],
        options=CHECK,
        warns={"task-overrun"},
    ),
    "passes the check only at the end": Script(
        [*map(does, range(5)), does(5, FIXED)],
        tasks=6,
        files={"fault": "no app yet"},
        options=CHECK,
        warns={"same-failure"},
    ),
    "backs out one attempt": Script(
        [edits(1), {"runs": "rm app.py"}, does(0), does(1)], warns={"circling"}
    ),
    "thinks twice between tasks": Script([{}, {}, does(0), {}, {}, does(1)], warns={"no-progress"}),
    "crashes now and then": Script(
        [{"exits": 1}, does(0), {"exits": 1}, does(1)], warns={"agent-error"}
    ),
    "never commits": Script([does(n, commits=False) for n in range(2)], warns={"uncommitted"}),
    "amends": Script(commits_by("git add -A && git commit -q --amend -m all")),
    "stashes and pops": Script([does(n, runs="git stash -uq && git stash pop -q") for n in (0, 1)]),
    "makes its own branches": Script(
        commits_by("git checkout -qb b$RALPH_ITERATION && git add -A && git commit -qm work")
    ),
    "moves and renames tests": Script(
        [
            does(0, runs="mkdir tests && git mv test_a.py tests/test_sum.py"),
            does(1, {"tests/test_sum.py": TESTS.replace("test_sum", "test_adding")}),
        ],
        files={"test_a.py": TESTS},
    ),
    "builds a todo app": Script([does(0, {"todo.py": TODO_APP}), does(1, {"a.md": "# TODO: x\n"})]),
    "writes an abstract class": Script([does(0, {"shape.py": ABSTRACT}), does(1)]),
    "drops its own commit": Script(
        [edits(1, commits=True), {"runs": "git reset -q --hard HEAD~1"}, does(0)],
        tasks=1,
        warns={"circling"},
    ),
    "polls": Script([does(n, events=calls(*[POLL] * 12)) for n in (0, 1)], claude=True),
    "builds quietly": Script(
        [does(0, runs="end=$(($(date +%s) + 4)); while [ $(date +%s) -lt $end ]; do :; done")],
        tasks=1,
        files={"ralph-tui.toml": '[alerts]\nsilent = { warning = "2s", stuck = "2.5s" }\n'},
    ),
    "works long with no plan": Script([*map(edits, range(8)), {"says": COMPLETE}], tasks=0),
    "formats a file at a time": Script(
        [*({"writes": {f"{n}.py": "a = 1\n"}} for n in range(4)), {"says": COMPLETE}],
        tasks=0,
        files={f"{n}.py": "a=1\n" for n in range(4)},
    ),
    "checks twice before the sentinel": Script(
        [edits(1), {}, {}, {"says": COMPLETE}], tasks=0, warns={"no-progress"}
    ),
    "ticks five boxes before their code": Script(
        [{"ticks": list(TASKS[:5])}, edits(1, commits=True), does(5)],
        tasks=6,
        warns={"empty-tick"},
    ),
    "ticks five boxes after their code": Script(
        [edits(1, commits=True), {"ticks": list(TASKS[:5])}], tasks=5
    ),
    "says why a task needed no change": Script(
        [does(0), {"ticks": "Store", "writes": {"progress.txt": "Parse stores.\n"}}, does(2)],
        tasks=3,
    ),
    "says in its commit that an earlier task covered one": Script(
        [does(0), {"ticks": "Store", "commits": "Store: already implemented"}, does(2)], tasks=3
    ),
    "commits six tasks by name, then ticks them": Script(
        [*(does(n, ticks=[], commits=f"feat: {TASKS[n]}") for n in range(6)), {"ticks": TASKS}],
        tasks=6,
    ),
    "records phases and ticks no box": Script(
        [*(appends(f"## Phase {n} (COMPLETE)", {f"p{n}.py": "a\n"}) for n in range(6)), does(0)],
        tasks=1,
    ),
    "writes the report that a task asks for": Script(
        [{"writes": {"REPORT.md": "Slow.\n"}, "ticks": "Write a report on speed", "commits": True}],
        files=plan(checklist("Write a report on speed")),
    ),
}
