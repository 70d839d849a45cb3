"""Makes text from agents, plans and git safe to show, and formats numbers for people."""

import re
import time
from collections.abc import Sequence

_ESCAPE = re.compile(
    r"(?P<colour>\x1b\[[0-9;:]*m)"
    r"|\x1b\[[0-?]*[ -/]*[@-~]?"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
    r"|\x1b[ -/]*[0-~]?"
    # Control characters but tab and newline, and marks that reorder the text around them.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(text: str, *, keep_colour: bool = False) -> str:
    """The text with no terminal escape, control character or unprintable byte."""
    if text.isprintable():
        return text
    return _SURROGATE.sub("\ufffd", _ESCAPE.sub(r"\g<colour>" if keep_colour else "", text))


def one_line(text: str, width: int = 200) -> str:
    """The text as one plain line, cut with an ellipsis if it is longer than `width`."""
    line = " ".join(plain(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def plural(count: int, noun: str) -> str:
    """A count with its noun, as in "1 task" and "1,200 tasks"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int) -> str:
    """The first few, as in "a, b and 7 more"."""
    return ", ".join(names[:most]) + and_more(len(names) - most)


def and_more(count: int) -> str:
    """The end of a shortened list, as in " and 7 more"; empty if nothing was left out."""
    return f" and {count:,} more" if count > 0 else ""


def duration(seconds: float) -> str:
    """A length of time, as in "45s", "3m05s" and "1h20m"."""
    minutes, second = divmod(max(0, round(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minute:02}m"
    if minute:
        return f"{minute}m{second:02}s"
    return f"{second}s"


def dollars(amount: float) -> str:
    """As in "$1.20" and "<$0.01"; empty for nothing, never a false $0.00."""
    if amount >= 0.005:
        return f"${amount:,.2f}"
    return "<$0.01" if amount else ""


def compact(number: int) -> str:
    """A large number in few characters, as in "1.5k" and "2M"."""
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.1f}".removesuffix(".0") + suffix
    return str(number)


def clock_time(at: float) -> str:
    """As in "14:05", with the day before it if that is not today."""
    is_today = time.localtime(at)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%d %b %H:%M", time.localtime(at))
