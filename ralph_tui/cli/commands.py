"""Every command, once: this table makes the parser and the help."""

from msgspec import Struct


class Argument(Struct, frozen=True):
    """A flag or positional that belongs to a command and is no key of the config."""

    name: str
    help: str
    metavar: str = ""  # empty for a switch
    nargs: str = "?"  # of a positional
    repeatable: bool = False


class Command(Struct, frozen=True):
    name: str
    handler: str  # module:function in this package
    help: str
    arguments: tuple[Argument, ...] = ()
    takes_options: bool = False


_JSON = Argument("--json", "print JSON")
_RUN = Argument("run", "the number of a run (the latest)", "RUN")
_PROMPT_FILE = Argument("file", "the prompt file (found by name)", "PROMPT_FILE")
_LIMIT = Argument("limit", "the iteration limit", "N")
_DETACH = Argument("--detach", "start in the background; `ralph-tui` attaches")
_DRY_RUN = Argument("--dry-run", "show the exact command and prompt, and start nothing")
_OUTPUT = (
    Argument("--headless", "print plain lines (automatic without a terminal)"),
    Argument("--json", "print one event a line"),
)

DASHBOARD = Command("", "running:dashboard", "open the dashboard", takes_options=True)

COMMANDS = (
    Command(
        "run",
        "running:run",
        "start the loop at once",
        (_PROMPT_FILE, _LIMIT, *_OUTPUT, _DETACH, _DRY_RUN),
        takes_options=True,
    ),
    Command("once", "running:once", "run one iteration", (_PROMPT_FILE, *_OUTPUT), True),
    Command(
        "init",
        "init:init",
        "create what a run needs and this folder lacks",
        (
            Argument("--yes", "take every offer, and ask nothing"),
            Argument("--goal", "what to build: the agent writes the first tasks", "TEXT"),
        ),
        takes_options=True,
    ),
    Command(
        "plan",
        "planning:plan",
        "have the agent write the plan, or add to it",
        (
            Argument("goal", "what to build, in a sentence (else: specs/*.md)", "GOAL", nargs="*"),
            Argument("--from", "write a full backlog from this file", "FILE"),
            *_OUTPUT,
        ),
        takes_options=True,
    ),
    Command(
        "demo",
        "running:demo",
        "watch a scripted agent; needs no key or network",
        (
            Argument("--review", "show the review gate, with this pass mark (75)", "SCORE"),
            Argument("--parallel", "show this many lanes", "N"),
            *_OUTPUT,
        ),
    ),
    Command(
        "doctor",
        "doctor:doctor",
        "say whether a run could start, and lint the plan",
        (
            _PROMPT_FILE,
            _LIMIT,
            _JSON,
            Argument("--try", "make one tiny real call to prove the login"),
        ),
        takes_options=True,
    ),
    Command("pause", "steering:steer", "pause the live run after this iteration"),
    Command("resume", "steering:steer", "resume the live run"),
    Command("step", "steering:steer", "run one iteration of the live run, then pause"),
    Command(
        "abort",
        "steering:abort",
        "stop the live run at once",
        (Argument("--lane", "stop only this lane", "N"),),
    ),
    Command(
        "note",
        "steering:note",
        "put a note in the next prompt",
        (
            Argument("text", "what to tell the agent", "TEXT", nargs="+"),
            Argument("--sign", "append it to the agent's notes file, for every later iteration"),
        ),
    ),
    Command("status", "steering:status", "say whether a run is live", (_JSON,)),
    Command(
        "tasks",
        "tasks:tasks",
        "list the plan as it is read",
        (Argument("path", "the plan (found by name)", "PATH"), _JSON),
    ),
    Command(
        "undo",
        "undo:undo",
        "take back an iteration's commits and edits, and reopen its task",
        (
            Argument("number", "the iteration (the last that changed something)", "N"),
            Argument("--keep", "leave this file or folder as it is", "PATH", repeatable=True),
            Argument("--dry-run", "only list what would change"),
        ),
    ),
    Command("redo", "undo:redo", "take back the latest undo"),
    Command(
        "prune",
        "undo:prune",
        "delete old runs and their snapshots",
        (Argument("--keep", "how many of the latest runs stay (10)", "N"),),
    ),
    Command(
        "report",
        "history:report",
        "sum up a run, and say what to read before merging",
        (
            _RUN,
            _JSON,
            Argument("--markdown", "print Markdown for a pull request"),
            Argument("--html", "print one self-contained page with charts and diffs"),
        ),
    ),
    Command("runs", "history:runs", "list the recorded runs", (_JSON,)),
    Command("replay", "replay:replay", "step through a past run in the dashboard", (_RUN,)),
    Command(
        "completion",
        "completion:completion",
        "print a completion script for a shell",
        (Argument("shell", "the shell", "bash|zsh|fish"),),
    ),
)
