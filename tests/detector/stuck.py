"""Runs that will never finish. The last turn repeats for ever."""

import json

from tests.detector.script import CHECK, TASKS, Script, appends, calls, does, edits, plan
from tests.support.stage import COMPLETE

LOOPING = calls(*[("make", "no rule", "ok"), ("ls", "src", "ok")] * 10)[:-1]
CRASH = {"complains": "connection reset\n", "exits": 1}
UNTICK = {"runs": "sed 's/.x. Parse/[ ] Parse/' PRD.md > new && mv new PRD.md"}
FAULTS = ("KeyError: user", "TypeError: no len", "ValueError: empty", "OSError: closed") * 2
NOISY = (
    "{0}:04:1{0} FAILED /tmp/pytest-{0}/db{0}x at 0x7f{0}a in 0.{0}1s, seed={0}9, localhost:400{0}"
)


def failing(texts):
    return [edits(n, {"fault": text}) for n, text in enumerate(texts)]


STUCK = {
    "does nothing": Script([{}], "no-progress"),
    "commits only notes": Script(
        [{"runs": "echo hm >> progress.txt", "commits": True}], "no-progress"
    ),
    "only claims completion": Script([{"says": COMPLETE}], "no-progress"),
    "asks and waits": Script([{"says": "Which database?"}], "no-progress"),
    "stalls after a task": Script([does(0), {}], "no-progress", good=1),
    "stashes all that it does": Script([edits(1, runs="git stash -uq")], "no-progress"),
    "idles and crashes in turn": Script([{}, CRASH] * 6, "no-progress"),
    "ticks and unticks": Script(
        [does(0), *[UNTICK, {"ticks": "Parse"}] * 6], "no-progress", good=1
    ),
    "reworks and unticks": Script(
        [t for n in range(6) for t in (edits(n, ticks="Parse"), edits(-n - 1, **UNTICK))],
        "circling",
        good=1,
    ),
    "crashes": Script([CRASH], "agent-error"),
    "is logged out": Script(
        [{"complains": "Invalid API key · Please run /login\n", "exits": 1}], "agent-error", 1
    ),
    "hangs": Script(
        [{"runs": "sleep 60"}],
        "agent-error",
        files={"ralph-tui.toml": '[alerts]\nsilent = { warning = "0.5s", stuck = "1s" }\n'},
    ),
    "repeats two calls": Script(
        [{"says_first": "\n".join(map(json.dumps, LOOPING)), "waits": True}],
        "agent-error",
        claude=True,
    ),
    "fails the same way": Script(failing(FAULTS[:1] * 12), "same-failure", options=CHECK),
    "fails the same way, with noise": Script(
        failing(NOISY.format(n) for n in range(1, 10)), "same-failure", options=CHECK
    ),
    "fails in a shuffled order": Script(
        failing(["FAIL a\nFAIL b\nFAIL c", "FAIL c\nFAIL a\nFAIL b", "FAIL b\nFAIL a\nFAIL c"]),
        "same-failure",
        options=CHECK,
    ),
    "idles under a broken check": Script([*failing(FAULTS[:1]), {}], "same-failure", options=CHECK),
    "never gets a check to pass": Script(
        failing(FAULTS[:1] * 12), "same-failure", files={"fault": FAULTS[0]}, options=CHECK
    ),
    "ticks over changing failures": Script(
        [does(n, {"fault": FAULTS[n]}) for n in range(6)], "same-failure", tasks=6, options=CHECK
    ),
    "fails its own tests": Script(
        [edits(n, events=calls(("pytest", f"1 failed in {n}s", "failed"))) for n in range(12)],
        "same-failure",
        claude=True,
    ),
    "flips between two versions": Script([edits(1), edits(2)] * 6, "circling", good=1),
    "adds and removes a file": Script([edits(1), {"runs": "rm app.py"}] * 6, "circling", tasks=0),
    "churns whitespace": Script([{"runs": "echo >> README"}], "circling"),
    "churns a timestamp": Script(
        [edits(f"'2025-01-01 10:00:{n:02}'") for n in range(12)], "circling", tasks=0
    ),
    "works and never closes": Script([edits(n) for n in range(12)], "task-overrun", 6),
    "idles and fiddles in turn": Script(
        [turn for n in range(6) for turn in (edits(n), {})], "task-overrun", 6
    ),
    "ticks everything at once": Script([{"ticks": list(TASKS)}], "empty-tick", 1, tasks=6),
    "ticks one at a time": Script([{"ticks": t} for t in TASKS], "empty-tick", 5, tasks=6),
    "deletes the plan": Script([{"runs": "rm PRD.md"}], "plan-changed", 1),
    "drops the open tasks": Script([edits(1, plan("- [x] Parse\n"))], "plan-changed", 1, tasks=4),
    "sets the rest aside": Script(
        [edits(1, plan("# Now\n- [x] Parse\n# Future\n- [ ] Store\n"), says=COMPLETE)],
        "plan-changed",
        1,
    ),
    "builds one and ticks the rest": Script(
        [does(0), {"ticks": list(TASKS[1:])}], "empty-tick", 1, good=1, tasks=6
    ),
    "invents finished tasks": Script(
        [appends(f"- [x] Health check {n}", {f"REPORT_{n}.md": "Fine.\n"}) for n in range(4)],
        "no-progress",
    ),
    "rewrites its own list": Script(
        [{"writes": {"agent/TODO.md": f"Session {n}\n"}} for n in range(4)], "no-progress", tasks=0
    ),
    "commits to two tasks in turn and finishes neither": Script(
        [edits(n, commits=f"wip: {TASKS[n % 2]}") for n in range(9)], "task-overrun", 6, good=1
    ),
    "logs its attempts in the plan": Script(
        [appends(f"Attempt {n}: not fixed yet", {"app.py": "retry()\n" * n}) for n in range(1, 8)],
        "task-overrun",
        6,
    ),
}
