"""A modal screen that is cheap to draw over a busy dashboard."""

from functools import lru_cache
from typing import TypeVar

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.geometry import Region
from textual.renderables.background_screen import BackgroundScreen
from textual.screen import ModalScreen
from textual.strip import Strip

Answer = TypeVar("Answer")


class Overlay(ModalScreen[Answer]):
    """Textual dims every segment behind a modal in every frame. This dims each style once."""

    _behind: list[Strip] | None = None

    def render_lines(self, crop: Region) -> list[Strip]:
        self._behind = None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self._behind is None:
            stack = self.app.screen_stack
            below = stack[stack.index(self) - 1] if self in stack else None
            self._behind = below._compositor.render_strips() if below else []
        if y >= len(self._behind):
            return Strip.blank(self.size.width)
        line, tint = self._behind[y], self.styles.background
        dimmed = [Segment(text, _dimmed(style, tint)) for text, style, _ in line]
        return Strip(dimmed, line.cell_length)


@lru_cache(maxsize=512)
def _dimmed(style: Style | None, tint: Color) -> Style | None:
    (segment,) = BackgroundScreen.process_segments([Segment("", style)], tint)
    return segment.style
