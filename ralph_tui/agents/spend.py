"""Adds up what agents spend, and says it in the same way in every view.

`~` before a figure marks an estimate, and `+` after it a lower bound.
"""

import time
from collections.abc import Iterable

from ralph_tui.agents.entries import LimitWarning, Usage
from ralph_tui.text import compact, dollars


def total(usages: Iterable[Usage]) -> Usage:
    parts = list(usages)
    return Usage(
        input=sum(part.input for part in parts),
        cached=sum(part.cached for part in parts),
        output=sum(part.output for part in parts),
        cost_usd=_sum_known(part.cost_usd for part in parts),
        context=next((part.context for part in reversed(parts) if part.context), 0),
        estimated_usd=_sum_known(part.estimated_usd for part in parts),
        unpriced=sum(part.unpriced for part in parts),
        incomplete=any(part.incomplete for part in parts),
    )


def _sum_known(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 6) if known else None


def spend(usage: Usage, unit: str = "tokens") -> str:
    """Dollars where they are known, else tokens, else nothing: never a false $0.00."""
    return cost_text(usage) or tokens_text(usage, unit)


def cost_text(usage: Usage) -> str:
    """As in "$1.20", "~$1.20" and "$1.20+"; empty if no cost is known."""
    if not usage.dollars:
        return ""
    before = "~" if usage.estimated_usd else ""
    after = "+" if usage.cost_is_lower_bound else ""
    if (before or after) and usage.dollars < 0.005:  # "<$0.01" would claim an upper bound.
        return f"{before}${max(usage.dollars, 0.001):.3f}{after}"
    return f"{before}{dollars(usage.dollars)}{after}"


def tokens_text(usage: Usage, unit: str = "tokens") -> str:
    """As in "1.5k tokens" and "1.5k+ tokens"; empty if none are known."""
    return f"{token_count(usage)} {unit}" if usage.tokens else ""


def token_count(usage: Usage) -> str:
    return compact(usage.tokens) + ("+" if usage.incomplete else "")


def explain_marks(usage: Usage) -> str:
    """What the marks in `spend(usage)` mean, for a view that has room to say so."""
    text = spend(usage)
    meanings = {"~": "estimated", "+": "a lower bound"}
    return ", ".join(meaning for mark, meaning in meanings.items() if mark in text)


def limit_warning_text(warning: LimitWarning) -> str:
    if warning.overage:
        text = f"The subscription's {warning.limit} is used up, and extra usage is being billed."
    elif warning.used:
        text = f"{warning.used:.0%} of the subscription's {warning.limit} is used."
    else:
        text = f"The subscription's {warning.limit} is nearly used."
    if warning.resets_at:
        text += time.strftime(" It resets on %a %d %b at %H:%M.", time.localtime(warning.resets_at))
    return text


def short_limit_warning(warning: LimitWarning) -> str:
    if warning.overage:
        return "extra usage was billed"
    share = f"{warning.used:.0%}" if warning.used else "most"
    return f"{share} of the {warning.limit} used"


def json_fields(usage: Usage) -> dict[str, float | bool | None]:
    """The public JSON fields. They are a contract: add, never rename."""
    return {
        "cost_usd": usage.cost_usd,
        "estimated_cost_usd": usage.estimated_usd,
        "cost_is_lower_bound": usage.cost_is_lower_bound,
        "tokens": usage.tokens,
        "tokens_is_lower_bound": usage.incomplete,
    }


def limit_use_text(use: LimitWarning) -> str:
    """As in "5-hour 94%"."""
    if use.overage:
        return "extra usage"
    return f"{use.limit.removesuffix(' limit')} {f'{use.used:.0%}' if use.used else 'nearly used'}"
