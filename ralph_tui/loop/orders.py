"""The commands that only a live run can carry out."""

import msgspec

from ralph_tui.errors import RalphError
from ralph_tui.loop.children import kill_child
from ralph_tui.loop.context import Context
from ralph_tui.loop.server import Audience, Handlers
from ralph_tui.record.control import Command
from ralph_tui.record.events import ContractChosen, NoteLeft, Ruled, Ruling, SplitRequested
from ralph_tui.setup.contracts import next_contract
from ralph_tui.text import one_line


def live_handlers(context: Context, audience: Audience) -> Handlers:
    controls = context.controls
    return {
        "pause": lambda _: controls.pause(),
        "resume": lambda _: controls.resume(),
        "step": lambda _: controls.step(),
        "abort": lambda command: (
            controls.abort_lane(command.number) if command.number else controls.abort()
        ),
        "give-way": lambda _: controls.give_way(),
        "freeze": lambda _: _freeze(context),
        "thaw": lambda _: controls.thaw(),
        "limit": lambda command: controls.change_limit(command.number),
        "kill": lambda command: kill_child(
            command.number, controls.keeper_pids(), [it.pid for it in context.pulses.activities()]
        ),
        "contract": lambda _: _switch_contract(context),
        "rule": lambda command: _rule(context, command),
        "split": lambda _: _ask_for_split(context),
        "finish": lambda _: controls.finish(),
        "detach": lambda _: audience.detach(),
    }


def _switch_contract(context: Context) -> str:
    setup = context.setup
    if not context.run.plan or setup.planning:
        raise RalphError("A contract needs a plan with tasks.")
    contract = next_contract(context.run.contract, setup)
    context.journal.record(ContractChosen(contract=contract))
    named = f"the {contract} contract" if contract else "your own prompt"
    return f"The next iteration uses {named}."


def _ask_for_split(context: Context) -> str:
    if context.setup.options.parallel:
        raise RalphError("Tasks cannot be split while lanes run.", "Edit the plan (e) instead.")
    builds = [it for it in context.run.iterations if it.start.role == "build"]
    if not builds or not (task := builds[-1].start.task):
        raise RalphError("No task has been tried yet, so there is none to split.")
    context.journal.record(SplitRequested(task=task))
    if context.run.state != "paused":
        return f"After this iteration the planner splits: {one_line(task.title, 80)}"
    context.controls.step()
    return f"The planner is splitting: {one_line(task.title, 80)}"


def _rule(context: Context, command: Command) -> str:
    ruling, key = msgspec.convert(command.words, tuple[Ruling, str])
    held = [track for track in context.run.tracks if track.stage == "held"]
    if not (track := next((track for track in held if track.task.key == key), None)):
        raise RalphError("That task is not held.")
    notes = [NoteLeft(text=command.text.strip())] if command.text.strip() else []
    context.journal.record(*notes, Ruled(task=track.task, ruling=ruling))
    context.controls.resume()
    doing = {"retry": "Trying again", "merge": "Merging anyway", "skip": "Skipped"}[ruling]
    return f"{doing}: {one_line(track.task.title, 80)}"


def _freeze(context: Context) -> str:
    if (kind := context.setup.options.sandbox) not in ("", "bwrap"):
        raise RalphError(f"A {kind} container's processes cannot be frozen.", "Pause or abort.")
    return context.controls.freeze()
