"""Lays one more style over part of a row."""

from ralph_tui.ui.output.rows import Row, Span


def marked(row: Row, start: int, end: int, style: str) -> Row:
    spans: list[Span] = []
    for text, ink in row:
        first, last = max(0, start), max(0, end)
        over = f"{ink} {style}".strip() if isinstance(ink, str) else style
        spans += [(text[:first], ink), (text[first:last], over), (text[last:], ink)]
        start, end = start - len(text), end - len(text)
    return tuple(span for span in spans if span[0])
