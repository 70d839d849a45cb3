"""One review of a task's branch, by a fresh agent."""

from msgspec.structs import replace

from ralph_tui.config.options import reviewer_options
from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.engine.iteration import IterationSpec
from ralph_tui.engine.worktree import WorktreeState
from ralph_tui.files import end_of
from ralph_tui.git.diff import patch
from ralph_tui.journal.events import IterationEnded, Reviewed
from ralph_tui.prompts.review import review_prompt
from ralph_tui.rules.gate import findings_of, score_of

_PLAIN_OUTPUT_READ = 8000


def review(branch: TaskBranch) -> tuple[IterationEnded, Reviewed]:
    context, worktree = branch.context, branch.worktree
    setup = replace(worktree.setup, options=reviewer_options(worktree.setup.options))
    before, said = worktree.look().snapshot, ""

    def objection(_: WorktreeState, final: str) -> str:
        nonlocal said
        said = final
        return "It ended with no score." if score_of(final) is None else ""

    prompt = _prompt(branch, before.head)
    ended = branch.iterate(
        IterationSpec(
            role="review", task=branch.task, prompt=prompt, setup=setup, objection=objection
        )
    )
    score = score_of(said) if ended.verdict == "progress" else None
    if setup.options.agent_command:  # Its final message is only its last paragraph.
        said = end_of(context.journal.folder.stdout(ended.number), _PLAIN_OUTPUT_READ)
    reviewed = Reviewed(
        task=branch.progress.task,
        number=ended.number,
        score=score,
        passed=score is not None and score >= (setup.options.review or 0),
        findings=findings_of(said) if score is not None else ended.why,
        set_aside=tuple(branch.set_aside_since(before)[:100]),
    )
    return ended, reviewed


def _prompt(branch: TaskBranch, head: str) -> str:
    run, repo, progress = branch.context.run, branch.repo, branch.progress
    fork = repo.run("merge-base", f"refs/heads/{progress.base}", head)
    checks = [
        *(f"`{c.command}` {'passed' if c.passed else 'failed'}" for c in branch.worktree.checks),
        *(f"`{command}` (smoke test) passed" for command in branch.worktree.setup.options.smoke),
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
    setup = replace(branch.worktree.setup, root=branch.context.repo.root)
    span = f"{fork[:12]} {head[:12]}"
    return review_prompt(setup, branch.task, checks, warnings, span, patch(repo, fork, head))
