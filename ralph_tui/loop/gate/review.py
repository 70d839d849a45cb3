"""One review of a task's branch, by a fresh agent."""

from msgspec.structs import replace

from ralph_tui.loop.file_end import end_of
from ralph_tui.loop.gate.branch import TaskBranch
from ralph_tui.loop.iteration import Brief
from ralph_tui.loop.workspace import Look
from ralph_tui.record.events import IterationEnded, Reviewed
from ralph_tui.repo.diff import patch
from ralph_tui.rules.gate import findings_of, score_of
from ralph_tui.setup.reviewing import review_prompt, reviewer_options

_PLAIN_OUTPUT_READ = 8000


def review(branch: TaskBranch) -> tuple[IterationEnded, Reviewed]:
    context, workspace = branch.context, branch.workspace
    setup = replace(workspace.setup, options=reviewer_options(workspace.setup.options))
    before, said = workspace.look().snapshot, ""

    def objection(_: Look, final: str) -> str:
        nonlocal said
        said = final
        return "It ended with no score." if score_of(final) is None else ""

    prompt = _prompt(branch, before.head)
    ended = branch.iterate(
        Brief(role="review", task=branch.task, prompt=prompt, setup=setup, objection=objection)
    )
    score = score_of(said) if ended.verdict == "progress" else None
    if setup.options.agent_command:  # Its final message is only its last paragraph.
        said = end_of(context.journal.folder.stdout(ended.number), _PLAIN_OUTPUT_READ)
    reviewed = Reviewed(
        task=branch.track.task,
        number=ended.number,
        score=score,
        passed=score is not None and score >= (setup.options.review or 0),
        findings=findings_of(said) if score is not None else ended.why,
        set_aside=tuple(branch.set_aside_since(before)[:100]),
    )
    return ended, reviewed


def _prompt(branch: TaskBranch, head: str) -> str:
    run, repo, track = branch.context.run, branch.repo, branch.track
    fork = repo.run("merge-base", f"refs/heads/{track.base}", head)
    checks = [
        *(f"`{c.command}` {'passed' if c.passed else 'failed'}" for c in branch.workspace.checks),
        *(f"`{command}` (smoke test) passed" for command in branch.workspace.setup.options.smoke),
    ]
    warnings = [
        f"{alert.kind}: {alert.evidence}"
        for it in run.iterations
        if it.start.task and it.start.task.key == branch.task.key and not it.undone
        for alert in it.alerts
        if alert.kind not in ("review", "lane")
    ]
    warnings += [
        f"The branch also closes “{closed.title}”. Review that task too."
        for it in run.iterations
        if it.end and it.start.task and it.start.task.key == branch.task.key and not it.undone
        for closed in it.end.closed
        if closed.key != branch.task.key
    ]
    setup = replace(branch.workspace.setup, root=branch.context.repo.root)
    span = f"{fork[:12]} {head[:12]}"
    return review_prompt(setup, branch.task, checks, warnings, span, patch(repo, fork, head))
