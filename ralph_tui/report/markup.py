"""Builds HTML in which every plain string is escaped."""

from html import escape

from ralph_tui.text import plain


class Markup(str):
    """HTML that is already safe."""


def tag(name: str, /, *children: str, **attributes: str | float) -> Markup:
    """`class_` and `aria_label` give `class` and `aria-label`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Markup) else _escaped(child) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def _escaped(value: str | float) -> str:
    return escape(plain(value)) if isinstance(value, str) else str(round(value, 2))
