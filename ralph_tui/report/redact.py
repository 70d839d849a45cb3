"""Keeps the content of the user's private files out of a report."""

from collections.abc import Iterable

from msgspec.structs import replace

from ralph_tui.git.repo import Repo
from ralph_tui.journal.private_files import PrivateFiles, Redactor
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import Store
from ralph_tui.journal.user_files import UserFiles


def private_files(repo: Repo, run: Run, candidates: Iterable[str] = ()) -> PrivateFiles:
    folder = Store(repo.state_dir).folder(run.start.run)
    return PrivateFiles.of(run, UserFiles.read(repo, folder, candidates))


def redacted(repo: Repo, run: Run) -> Run:
    """The run, without what its agents, reviewers and checks have quoted from those files."""
    redact = private_files(repo, run).redactor(repo.root)
    return replace(
        run,
        iterations=tuple(_iteration(iteration, redact) for iteration in run.iterations),
        reviews=tuple(replace(old, findings=redact(old.findings)) for old in run.reviews),
        task_progress=tuple(
            replace(old, why_held=redact(old.why_held)) for old in run.task_progress
        ),
        changes=tuple(replace(old, text=redact(old.text)) for old in run.changes),
        end=run.end and replace(run.end, reason=redact(run.end.reason)),
    )


def _iteration(iteration: Iteration, redact: Redactor) -> Iteration:
    alerts = tuple(replace(old, evidence=redact(old.evidence)) for old in iteration.alerts)
    if end := iteration.end:
        checks = tuple(replace(old, excerpt=redact(old.excerpt)) for old in end.checks)
        end = replace(end, why=redact(end.why), final=redact(end.final), checks=checks)
    return replace(iteration, end=end, alerts=alerts)
