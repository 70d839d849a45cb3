"""A modal screen that is cheap to draw over a busy dashboard."""

from typing import TypeVar

from rich.segment import Segment
from rich.style import Style
from textual.renderables.background_screen import BackgroundScreen
from textual.screen import ModalScreen

from ralph_tui.ui.painted import Paint, Painted, Spans

Answer = TypeVar("Answer")


class Overlay(ModalScreen[Answer], Painted):
    """Textual dims every segment behind a modal in every frame. This dims each style once."""

    def rows(self) -> list[Spans]:
        stack = self.app.screen_stack
        if self not in stack:
            return []
        behind = stack[stack.index(self) - 1]._compositor.render_strips()
        return [tuple((text, style or "") for text, style, _ in line) for line in behind]

    def mix(self, paint: Paint) -> Style:
        segment = Segment("", super().mix(paint))
        (dimmed,) = BackgroundScreen.process_segments([segment], self.styles.background)
        return dimmed.style or Style()
