"""The built-in prompts, for a repo that has a plan and no prompt of its own."""

from ralph_tui.config.options import Options
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import PlanKind

_STEPS = {
    "orchestrator": """\
1. Read {plan}, and `specs/`, `stdlib/` and `progress.txt` where they exist.
2. Pick the most important open task that is ready to start.
3. Search the code before you write any: it may exist already.
4. Build the task in full, with tests.
5. {verify}
6. {close} Add any new work that you found to the plan.
7. Record new facts about building or testing this project in {notes}, briefly.
   If `progress.txt` exists, append what you did.
8. Commit your changes, with a message that says what and why.""",
    "ticketed": """\
1. Read {plan}, and `progress.txt` if it exists.
2. Take only the highest-priority open story whose dependencies are done.
3. Read its notes, then meet every one of its acceptance criteria, and nothing more.
4. {verify}
5. {close} Put what the next story should know in its notes.
6. If `progress.txt` exists, append what you did and learned.
7. Commit your changes, with a message that names the story by its id and title.""",
    "tdd": """\
1. Read {plan} and the latest commits.
2. Take the most important open task that nothing blocks.
3. Write a test for it first, and watch it fail.
4. Write the code that makes it pass, then tidy up. Repeat until the task is met.
5. {verify}
6. {close}
7. Commit your changes, with a message that names the task and any decision you made.""",
}

_CONTRACT = """\
You are one iteration of a loop. You start with no memory: the files and git history are all there
is, and they are all that the next iteration gets.

{steps}

Rules:
- Do one task, then stop.
- No placeholders, stubs or TODOs, and never weaken a test to make it pass.
- Ask no questions: nobody is there to answer. Decide, and write the decision down.
- If you cannot finish, leave the task open and write down what stands in the way.
- If only a person can unblock the task (a key, access, a purchase), leave it open, say which task
  it is, and end your reply with <promise>BLOCKED: what you need</promise> on a line of its own.
- Commit, but never push.
- Only when no task is left open for you, end your reply with {sentinel} on a line of its own.
"""


def contract_text(name: str, plan: str, kind: PlanKind, notes: str, options: Options) -> str:
    """The built-in prompt of that name, for this plan and the agent's notes file."""
    checks = ", ".join(f"`{check}`" for check in options.check) or "the project's tests and checks"
    if FORMATS[kind].is_tracker:
        plan = "the tasks below"
    steps = _STEPS[name].format(
        plan=plan,
        notes=notes,
        close=FORMATS[kind].how_to_close.format(plan=plan),
        verify=f"Run {checks}, and fix what fails before you commit.",
    )
    return _CONTRACT.format(steps=steps, sentinel=options.sentinel or "<promise>COMPLETE</promise>")
