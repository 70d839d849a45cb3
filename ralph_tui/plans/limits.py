"""How large a plan may be. Each limit is far beyond any plan written in earnest."""

from pathlib import Path

from ralph_tui.plans.model import PlanError

MAX_BYTES = 16 * 2**20
MAX_LINES = 250_000  # of Markdown
MAX_VALUES = 2_000_000  # in YAML, with aliases expanded
MAX_DEPTH = 64


def too_large(path: Path, limit: str = f"{MAX_BYTES // 2**20} MB") -> PlanError:
    return PlanError(
        f"{path} is too large for a plan (over {limit}).",
        "Move finished tasks out of it, or name another plan with --plan.",
    )


def too_deep(path: Path, line: int) -> PlanError:
    return PlanError(
        f"{path}, line {line}: nested more than {MAX_DEPTH} levels deep.", "Flatten the plan."
    )
