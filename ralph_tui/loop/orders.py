"""The commands that only a live run can carry out."""

from ralph_tui.errors import RalphError
from ralph_tui.loop.children import kill_child
from ralph_tui.loop.context import Context
from ralph_tui.loop.server import Audience, Handlers
from ralph_tui.record.events import ContractChosen, SplitRequested
from ralph_tui.setup.contracts import next_contract
from ralph_tui.text import one_line


def live_handlers(context: Context, audience: Audience) -> Handlers:
    controls = context.controls
    return {
        "pause": lambda _: controls.pause(),
        "resume": lambda _: controls.resume(),
        "step": lambda _: controls.step(),
        "abort": lambda _: controls.abort(),
        "freeze": lambda _: controls.freeze(),
        "thaw": lambda _: controls.thaw(),
        "limit": lambda command: controls.change_limit(command.number),
        "kill": lambda command: kill_child(
            command.number, controls.keeper_pids(), [it.pid for it in context.pulses.activities()]
        ),
        "contract": lambda _: _switch_contract(context),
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
    builds = [it for it in context.run.iterations if it.start.role == "build"]
    if not builds or not (task := builds[-1].start.task):
        raise RalphError("No task has been tried yet, so there is none to split.")
    context.journal.record(SplitRequested(task=task))
    if context.run.state != "paused":
        return f"After this iteration the planner splits: {one_line(task.title, 80)}"
    context.controls.step()
    return f"The planner is splitting: {one_line(task.title, 80)}"
