"""The timeline and the burn-down chart, as inline SVG."""

from ralph_tui.report.digest import Digest
from ralph_tui.report.markup import Markup, tag
from ralph_tui.text import duration

_WIDTH, _LEFT, _RIGHT = 900, 36, 24
_SPAN = _WIDTH - _LEFT - _RIGHT
_LANE, _PLOT, _TOP = 38, 150, 12
_LABELS = 15
GLYPHS = {"done": "✓", "progress": "◐", "idle": "○", "failed": "✗", "aborted": "■", "undone": "↶"}


def timeline(digest: Digest) -> Markup:
    """By the clock, so that pauses and waits show as gaps."""
    spans = [
        (it.start.at, it.end.at if it.end else it.start.at + row.seconds, row)
        for row in digest.rows
        for it in [row.iteration]
    ]
    start = spans[0][0]
    total = max(max(end for _, end, _ in spans) - start, 0.001)
    lanes = sorted({row.iteration.start.lane for row in digest.rows})
    shapes = []
    for began, ended, row in spans:
        x = _LEFT + (began - start) / total * _SPAN
        width = max((ended - began) / total * _SPAN - 2, 1.5)
        y, number = lanes.index(row.iteration.start.lane) * _LANE, row.iteration.number
        hint = tag("title", f"#{number} {row.verdict}, {duration(row.seconds)}: {row.title}")
        bar = tag("rect", x=x, y=y, width=width, height=_LANE - 6, rx=4)
        words = f"{GLYPHS.get(row.verdict, '●')} {number}"
        label = _label(words, x + width / 2, y + 21) if width > 9 * len(words) else ""
        shapes.append(tag("a", hint, bar, label, href=f"#i{number}", class_=row.verdict))
    bottom = len(lanes) * _LANE + 14
    shares = (0, 0.25, 0.5, 0.75, 1) if total >= 8 else (0, 1)
    ticks = [_label(duration(total * share), _LEFT + _SPAN * share, bottom) for share in shares]
    return _svg("Iterations over time", bottom + 6, *shapes, *ticks)


def burn_down(digest: Digest) -> Markup:
    start = digest.run.start
    points = [("start", start.tasks_total - start.tasks_done)]
    ends = (end for end in digest.run.ended if end.after)
    points += [(f"#{end.number}", end.tasks_total - end.tasks_done) for end in ends]
    most = max(1, *(count for _, count in points))

    def height(count: int) -> float:
        return _TOP + _PLOT * (1 - count / most)

    shapes = []
    for count in sorted({0, most // 2, most}):
        y = height(count)
        shapes.append(tag("line", x1=_LEFT, x2=_LEFT + _SPAN, y1=y, y2=y, class_="grid"))
        shapes.append(_label(str(count), _LEFT - 20, y + 4))
    xs = [_LEFT + _SPAN * index / max(1, len(points) - 1) for index in range(len(points))]
    line = " ".join(f"{x:.1f},{height(n):.1f}" for x, (_, n) in zip(xs, points, strict=True))
    area = f"{_LEFT},{height(0)} {line} {xs[-1]:.1f},{height(0)}"
    shapes += [tag("polygon", points=area), tag("polyline", points=line)]
    for x, (name, count) in list(zip(xs, points, strict=True))[:: len(points) // _LABELS + 1]:
        hint = tag("title", f"{name}: {count} open")
        shapes.append(tag("circle", hint, cx=x, cy=height(count), r=4))
        shapes.append(_label(name, x, height(0) + 22))
    return _svg(f"Open tasks went from {points[0][1]} to {points[-1][1]}", height(0) + 28, *shapes)


def _label(text: str, x: float, y: float) -> Markup:
    return tag("text", text, x=x, y=y)


def _svg(description: str, height: float, *shapes: str) -> Markup:
    return tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", aria_label=description)
