"""Every command, with its arguments and its help.

Each imports its code only when it runs, so that `status`, `--help` and completion start fast.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ralph_tui import __version__
from ralph_tui.cli.parsing import ANY_PATH, PROGRAM, MainCommand, typed
from ralph_tui.config import values
from ralph_tui.config.values import ValueType
from ralph_tui.errors import UsageError

Flags = Mapping[str, Any]

_ITERATION = ValueType(
    values.POSITIVE.expected,
    values.matching(r"#?[0-9]+"),
    lambda written: values.POSITIVE.read(written.removeprefix("#")),
)
_RUN = values.whole_number("a run's number, as `ralph-tui runs` lists it", least=0)
_LANE = values.whole_number("a lane's number, 1 or more", least=1)
_SHELL = values.one_of("bash", "zsh", "fish")

_prompt_file = click.argument("file", required=False, metavar="[PROMPT_FILE]", type=ANY_PATH)
_limit = click.argument("limit", required=False, metavar="[N]", **typed(values.COUNT))
_run_number = click.argument("number", required=False, metavar="[RUN]", **typed(_RUN))
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_json_events = click.option("--json", "as_json", is_flag=True, help="Print one event a line.")
_headless = click.option(
    "--headless", is_flag=True, help="Print plain lines; automatic without a terminal."
)


@click.group(
    cls=MainCommand, run_options=True, invoke_without_command=True, subcommand_metavar="[COMMAND]"
)
@click.version_option(__version__, message=f"{PROGRAM} %(version)s")
@click.pass_context
def cli(context: click.Context, /, directory: Path, flags: Flags) -> int:
    """Runs a coding agent in a loop, one task at a time, under a live dashboard.

    With no command it opens the dashboard, and spends nothing until you press space.
    """
    if context.invoked_subcommand:
        return 0
    from ralph_tui.cli.run import open_dashboard

    return open_dashboard(directory, flags)


@cli.command(run_options=True)
@_prompt_file
@_limit
@_headless
@_json_events
@click.option("--again", is_flag=True, help="Repeat the last run's flags; new ones win.")
@click.option("--detach", is_flag=True, help="Start in the background; `ralph-tui` attaches.")
@click.option("--dry-run", is_flag=True, help="Only show the exact command and prompt.")
def run(
    directory: Path,
    flags: Flags,
    headless: bool,
    as_json: bool,
    again: bool,
    detach: bool,
    dry_run: bool,
) -> int:
    """Start the loop at once.

    PROMPT_FILE is short for --prompt-file, or for --script if it is a shell script. N is short
    for --max-iterations.
    """
    from ralph_tui.cli.run import run_detached, run_loop, show_dry_run, with_last_settings

    if again:
        directory, flags = with_last_settings(directory, flags)
    if dry_run:
        return show_dry_run(directory, flags)
    if detach and as_json:
        raise UsageError("A detached run prints no events.", "Use `ralph-tui status --json`.")
    if detach:
        return run_detached(directory, flags)
    return run_loop(directory, flags, headless=headless, as_json=as_json)


@cli.command(run_options=True)
@_prompt_file
@_headless
@_json_events
def once(directory: Path, flags: Flags, headless: bool, as_json: bool) -> int:
    """Run one iteration.

    PROMPT_FILE is short for --prompt-file.
    """
    from ralph_tui.cli.run import run_once

    return run_once(directory, flags, headless=headless, as_json=as_json)


@cli.command(run_options=True)
@click.option("--yes", is_flag=True, help="Take every offer, and ask nothing.")
@click.option("--goal", default="", help="What to build: the agent writes the first tasks.")
def init(directory: Path, flags: Flags, yes: bool, goal: str) -> int:
    """Create what a run needs and this folder lacks."""
    from ralph_tui.cli.init import run_init

    return run_init(directory, flags, goal, asks=not yes)


@cli.command(run_options=True)
@click.argument("goal", nargs=-1, metavar="[GOAL]")
@click.option(
    "--from", "source", type=ANY_PATH, metavar="FILE", help="Write a full backlog from this file."
)
@_headless
@_json_events
def plan(
    directory: Path,
    flags: Flags,
    goal: tuple[str, ...],
    source: str | None,
    headless: bool,
    as_json: bool,
) -> int:
    """Have the agent write the plan, or add to it.

    GOAL says in a sentence what to build. Without one, the agent plans from specs/*.md.
    """
    from ralph_tui.cli.run import run_planner
    from ralph_tui.config.setup import from_root

    source_path = from_root(directory, source) if source else None
    return run_planner(
        directory, flags, " ".join(goal), source_path, headless=headless, as_json=as_json
    )


@cli.command()
@click.option(
    "--review",
    metavar="[SCORE]",
    help=f"Show the review gate, with this pass mark; {values.DEFAULT_PASS_MARK} if none is given.",
    **typed(values.PASS_MARK),
)
@click.option("--parallel", metavar="N", help="Show this many lanes.", **typed(values.COUNT))
@_headless
@_json_events
def demo(
    directory: Path, review: int | None, parallel: int | None, headless: bool, as_json: bool
) -> int:
    """Watch a scripted agent; needs no key or network."""
    from ralph_tui.cli.run import run_demo

    return run_demo(review, parallel, headless=headless, as_json=as_json)


@cli.command(run_options=True)
@_prompt_file
@_limit
@_json
@click.option(
    "--try", "tries_login", is_flag=True, help="Make one tiny real call, to try the login."
)
def doctor(directory: Path, flags: Flags, as_json: bool, tries_login: bool) -> int:
    """Say whether a run could start, and lint the plan.

    PROMPT_FILE is short for --prompt-file, and N for --max-iterations.
    """
    from ralph_tui.cli.doctor import run_doctor

    return run_doctor(directory, flags, as_json=as_json, tries_login=tries_login)


@cli.command()
def pause(directory: Path) -> None:
    """Pause the live run after this iteration."""
    from ralph_tui.cli.control import send_command
    from ralph_tui.control.commands import Pause

    send_command(directory, Pause())


@cli.command()
def resume(directory: Path) -> None:
    """Resume the live run."""
    from ralph_tui.cli.control import send_command
    from ralph_tui.control.commands import Resume

    send_command(directory, Resume())


@cli.command()
def step(directory: Path) -> None:
    """Run one iteration of the live run, then pause."""
    from ralph_tui.cli.control import send_command
    from ralph_tui.control.commands import Step

    send_command(directory, Step())


@cli.command()
@click.option("--lane", metavar="N", help="Stop only this lane.", **typed(_LANE))
def abort(directory: Path, lane: int | None) -> None:
    """Stop the live run at once."""
    from ralph_tui.cli.control import abort_run

    abort_run(directory, lane)


@cli.command()
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@click.option(
    "--sign", is_flag=True, help="Append it to the agent's notes file, for every later iteration."
)
@click.option("--now", is_flag=True, help="Interrupt the running agent, and tell it at once.")
@click.option("--lane", metavar="N", help="With --now: tell only this lane.", **typed(_LANE))
def note(directory: Path, text: tuple[str, ...], sign: bool, now: bool, lane: int | None) -> None:
    """Put a note in the next prompt, or tell the agent now."""
    from ralph_tui.cli.steering import leave_note

    leave_note(directory, " ".join(text), as_sign=sign, now=now, lane=lane or 0)


@cli.command()
@click.argument("words", nargs=-1, metavar="[NOTE]")
@click.option("--keep", is_flag=True, help="Leave its changes in place.")
@click.option("--lane", metavar="N", help="The iteration in this lane.", **typed(_LANE))
def retry(directory: Path, words: tuple[str, ...], keep: bool, lane: int | None) -> None:
    """Stop and undo the running or last iteration, and start a fresh one.

    NOTE goes into its prompt.
    """
    from ralph_tui.cli.steering import retry_iteration

    retry_iteration(directory, " ".join(words), keep=keep, lane=lane or 0)


@cli.command("open")
@click.argument("number", required=False, metavar="[N]", **typed(_ITERATION))
def open_command(directory: Path, number: int | None) -> None:
    """Pause, and go on with a conversation in the agent's own interface.

    N is the iteration. Without it, the latest one is opened. If it is running, it is stopped.
    """
    from ralph_tui.cli.steering import open_conversation

    open_conversation(directory, number or 0)


@cli.command("set")
@click.argument("key", metavar="KEY")
@click.argument("words", nargs=-1, required=True, metavar="VALUE")
@click.option("--save", is_flag=True, help="Also write it to ralph-tui.toml.")
def set_command(directory: Path, key: str, words: tuple[str, ...], save: bool) -> None:
    """Change a setting of the live run, from the next iteration on.

    KEY is a key of ralph-tui.toml. A list, such as check, takes one VALUE for each item. An empty
    VALUE takes the setting off.
    """
    from ralph_tui.cli.steering import change_setting

    change_setting(directory, key, words, save=save)


@cli.command()
@_json
def status(directory: Path, as_json: bool) -> None:
    """Say whether a run is live."""
    from ralph_tui.cli.control import print_status

    print_status(directory, as_json=as_json)


@cli.command()
@_json
@click.option("--watch", is_flag=True, help="Keep the list open, to attach, pause or abort.")
def ps(directory: Path, as_json: bool, watch: bool) -> None:
    """List your live runs in every repo."""
    from ralph_tui.cli.ps import list_live_runs

    list_live_runs(as_json=as_json, watch=watch)


@cli.command()
@click.argument("path", required=False, type=ANY_PATH)
@_json
def tasks(directory: Path, path: str | None, as_json: bool) -> None:
    """List the plan as it is read.

    PATH is the plan. Without it, the plan is found as a run would find it.
    """
    from ralph_tui.cli.tasks import print_tasks

    print_tasks(directory, path, as_json=as_json)


@cli.command()
@click.argument("number", required=False, metavar="[N]", **typed(_ITERATION))
@click.option(
    "--keep", multiple=True, type=ANY_PATH, help="Leave this file or folder as it is. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Only list what would change.")
def undo(directory: Path, number: int | None, keep: tuple[str, ...], dry_run: bool) -> int:
    """Take back an iteration's work, and reopen its task.

    N is the iteration. Without it, the latest one that is not undone is taken back.
    """
    from ralph_tui.cli.history import undo_iteration

    return undo_iteration(directory, number, keep, dry_run=dry_run)


@cli.command()
def redo(directory: Path) -> None:
    """Take back the latest undo."""
    from ralph_tui.cli.history import redo_iteration

    redo_iteration(directory)


@cli.command()
@click.option(
    "--keep",
    default="10",
    metavar="N",
    help="How many of the latest runs stay. Default: 10.",
    **typed(values.COUNT),
)
@click.option("--force", is_flag=True, help="Also runs with the only copy of destroyed work.")
def prune(directory: Path, keep: int, force: bool) -> None:
    """Delete old runs and their snapshots."""
    from ralph_tui.cli.history import prune_runs

    prune_runs(directory, keep, force=force)


@cli.command()
@_run_number
@_json
@click.option("--markdown", is_flag=True, help="Print Markdown for a pull request.")
@click.option("--html", is_flag=True, help="Print one self-contained page with charts and diffs.")
def report(directory: Path, number: int | None, as_json: bool, markdown: bool, html: bool) -> None:
    """Sum up a run, and say what to read before merging.

    RUN is the run's number. Without it, the latest run is used.
    """
    from ralph_tui.cli.history import print_report

    formats = {"json": as_json, "markdown": markdown, "html": html}
    chosen = [name for name, is_chosen in formats.items() if is_chosen] or ["text"]
    if len(chosen) > 1:
        raise UsageError(f"A report has one format, not --{' and --'.join(chosen)}.", "Keep one.")
    print_report(directory, number, chosen[0])


@cli.command()
@_json
def runs(directory: Path, as_json: bool) -> None:
    """List the recorded runs."""
    from ralph_tui.cli.history import print_runs

    print_runs(directory, as_json=as_json)


@cli.command()
@_run_number
def replay(directory: Path, number: int | None) -> None:
    """Step through a past run in the dashboard.

    RUN is the run's number. Without it, the latest run is used.
    """
    from ralph_tui.cli.history import replay_run

    replay_run(directory, number)


@cli.command()
@click.argument("shell", default="", metavar="SHELL", **typed(_SHELL))
def completion(directory: Path, shell: str) -> None:
    """Print a completion script for bash, zsh or fish."""
    from ralph_tui.cli.parsing import completion_script

    print(completion_script(cli, shell))
