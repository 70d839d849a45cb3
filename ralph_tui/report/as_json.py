"""The report for scripts. Its fields are a contract: add, never rename."""

import json
from typing import Any

from msgspec.structs import asdict

from ralph_tui.agents.entries import Usage
from ralph_tui.agents.spend import json_fields
from ralph_tui.journal.events import Reviewed
from ralph_tui.journal.state import Change
from ralph_tui.report.digest import Digest, IterationRow
from ralph_tui.report.reviews import GatedTask


def as_json(digest: Digest) -> str:
    run = digest.run
    report = {
        "run": run.start.run,
        "read_before_merging": [asdict(concern) for concern in digest.concerns],
        "outcome": run.end.outcome if run.end else None,
        "reason": run.end.reason if run.end else None,
        "started_at": run.start.at,
        "seconds": round(digest.seconds, 3),
        **json_fields(run.usage),
        "closed": digest.closed,
        "left": digest.left,
        "left_count": digest.left_count,
        "left_open": [task.title for task in run.end.left_open] if run.end else [],
        "skipped": digest.skipped,
        "wasted": [row.iteration.number for row in digest.wasted],
        "pass_mark": run.start.review,
        "reviews": [_review(review) for review in run.reviews],
        "tracks": [_gated_task(task) for task in digest.gated],
        "changes": [_change(change) for change in run.changes],
        "iterations": [_iteration(row) for row in digest.rows],
    }
    return json.dumps(report)


def _change(change: Change) -> dict[str, Any]:
    return {
        **asdict(change),
        "after_iteration": change.after_iteration or None,
        "key": change.key or None,
    }


def _review(review: Reviewed) -> dict[str, Any]:
    return {
        "task": review.task.title,
        "task_id": review.task.id or None,
        "iteration": review.number,
        "score": review.score,
        "passed": review.passed,
        "findings": review.findings,
        "set_aside": review.set_aside,
    }


def _gated_task(task: GatedTask) -> dict[str, Any]:
    progress = task.progress
    return {
        "task": progress.task.title,
        "task_id": progress.task.id or None,
        "branch": progress.branch,
        "base": progress.base,
        "stage": progress.stage,
        "score": progress.score,
        "failed_rounds": progress.rounds,
        "merged_anyway": progress.forced and progress.stage == "merged",
        "branch_kept": bool(task.kept),
        "url": progress.url or None,
    }


def _iteration(row: IterationRow) -> dict[str, Any]:
    iteration, end = row.iteration, row.iteration.end
    closed, commits, checks = (end.closed, end.commits, end.checks) if end else ((), (), ())
    usage = end.usage if end else Usage()
    return {
        "number": iteration.number,
        "role": iteration.start.role,
        "lane": iteration.start.lane or None,
        "agent": iteration.agent or None,
        "model": iteration.model or iteration.reported_model or None,
        "session": iteration.session or None,
        "verdict": iteration.verdict,
        "tasks_closed": len(closed),
        "closed_titles": [task.title for task in closed],
        "commits": len(commits),
        "commit_ids": [commit.sha for commit in commits],
        "alerts": [
            {"kind": alert.kind, "level": alert.level, "evidence": alert.evidence}
            for alert in iteration.alerts
        ],
        "destroyed": [asdict(loss) for loss in end.losses] if end else [],
        "checks": [{"command": check.command, "passed": check.passed} for check in checks],
        "undone": iteration.undone,
        "seconds": round(row.seconds, 3),
        **json_fields(usage),
        "limit_warning": asdict(end.limit_warning) if end and end.limit_warning else None,
    }
