"""The live list of this user's runs: a screen of the dashboard, and all of `ps --watch`."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rich.cells import cell_len
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList, Static

from ralph_tui.control import commands
from ralph_tui.control.abort import abort_and_wait
from ralph_tui.control.client import send
from ralph_tui.errors import RalphError
from ralph_tui.process.foreground import run_in_foreground
from ralph_tui.project.live_runs import HEADINGS, LiveRun, LiveRuns
from ralph_tui.text import one_line, plural
from ralph_tui.threads import in_background
from ralph_tui.ui.rows import GAP, badge, clip, concat, dotted, inline, joined, key_hint, muted
from ralph_tui.ui.run import guarded_terminal
from ralph_tui.ui.theme import MUTED, WARNING, colour_of, set_up_theme

_POLL_SECONDS = 1
_WIDE = 110  # Below it, the agent's column goes, and a repo is shown by its name.
_WIDEST_REPO = {False: 18, True: 40}
_AGENT_COLUMN = HEADINGS.index("Agent")


def watch_live_runs() -> None:
    app = _WatchApp()
    with guarded_terminal(lambda: app.call_from_thread(app.exit)):
        app.run()
    if app.return_code:
        raise RalphError("The list crashed. The runs go on.", "`ralph-tui ps` prints it once.")


class _WatchApp(App[None], inherit_bindings=False):
    TITLE = "ralph-tui ps"
    ENABLE_COMMAND_PALETTE = False

    def on_mount(self) -> None:
        set_up_theme(self)
        self.push_screen(LiveRunsScreen(), lambda _: self.exit())


class _Text(Static):
    def show(self, content: Content) -> None:
        """Only a change is drawn, since that lays the whole screen out again."""
        if content != self.content:
            self.update(content)


class LiveRunsScreen(Screen[None]):
    DEFAULT_CSS = """
    LiveRunsScreen {
        Static { padding: 0 1; }
        #detail { height: auto; max-height: 5; }
        OptionList, OptionList:focus {
            height: 1fr;
            max-height: 100%;
            padding: 0 1;
            border: none;
            background: transparent;
            background-tint: transparent;
            scrollbar-size-vertical: 1;
            text-wrap: nowrap;
            text-overflow: ellipsis;
            & > .option-list--option-highlighted {
                color: $foreground;
                background: $primary 25%;
                text-style: none;
            }
        }
    }
    """
    BINDINGS = [
        Binding("j,down", "move(1)", priority=True),
        Binding("k,up", "move(-1)", priority=True),
        Binding("enter", "attach", priority=True),
        Binding("space", "toggle_pause", priority=True),
        Binding("x", "abort_selected", priority=True),
        Binding("q,escape,E,ctrl+c,ctrl+q", "dismiss", priority=True),
    ]

    def __init__(self, own_root: Path | None = None) -> None:
        """`own_root` is the repo of the dashboard that is under this screen."""
        super().__init__()
        self._own_root = own_root
        self._source = LiveRuns()
        self._runs: list[LiveRun] = []
        self._rows: list[Content] = []
        self._list = OptionList()
        self._title, self._headings = _Text(), _Text()
        self._detail, self._keys = _Text(id="detail"), _Text()

    def compose(self) -> ComposeResult:
        yield from (self._title, self._headings, self._list, self._detail, self._keys)

    def on_mount(self) -> None:
        self._show(self._source.look())
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_resize(self) -> None:
        self._show(self._runs)

    def on_option_list_option_highlighted(self) -> None:
        self._show_selected()

    @property
    def _selected(self) -> LiveRun | None:
        index = self._list.highlighted
        return self._runs[index] if index is not None else None

    def action_move(self, by: int) -> None:
        if self._runs:
            index = self._list.highlighted
            self._list.highlighted = 0 if index is None else max(0, index + by)

    def action_attach(self) -> None:
        """Opens that run's dashboard, and comes back here when it is left."""
        if not (selected := self._selected):
            return
        if selected.root == self._own_root:
            self.dismiss()
            return
        dashboard = [sys.executable, "-P", "-m", "ralph_tui", "-C", str(selected.root)]
        with self.app.suspend():
            run_in_foreground(dashboard, Path("/"))
        self.refresh(layout=True)
        self._poll()

    def action_toggle_pause(self) -> None:
        if selected := self._selected:
            command = commands.Resume() if selected.run.pause else commands.Pause()
            wanted = commands.Thaw() if selected.run.frozen else command
            self._tell(selected, partial(send, selected.folder.store, wanted))

    def action_abort_selected(self) -> None:
        if selected := self._selected:
            self._tell(selected, partial(abort_and_wait, selected.folder.store))

    def _tell(self, run: LiveRun, request: Callable[[], str]) -> None:
        """On a thread, since an engine may be slow to answer."""
        app = self.app

        def ask() -> None:
            try:
                reply = request()
            except RalphError as error:
                reply = str(error)
            app.notify(one_line(f"{run.root.name}: {reply}", 400), timeout=3, markup=False)
            self.call_later(self._poll)

        in_background(ask)

    def _poll(self) -> None:
        runs = self._source.look()
        if [id(it.run) for it in runs] != [id(it.run) for it in self._runs]:
            self._show(runs)

    def _show(self, runs: list[LiveRun]) -> None:
        """The selection stays on its run. If that has ended, none is selected for `x` to hit."""
        selected, was_empty = self._selected, not self._runs
        self._runs = runs
        headings, *rows = _table(runs, self.app.size.width)
        self._show_rows(rows)
        folders = [run.folder for run in runs]
        if selected and selected.folder in folders:
            self._list.highlighted = folders.index(selected.folder)
        else:
            self._list.highlighted = 0 if runs and was_empty else None
        waiting = sum(run.needs_person for run in runs)
        needs = inline(f"{waiting} waiting for you" if waiting else None, f"bold {WARNING}")
        self._title.show(joined([inline(plural(len(runs), "live run"), "bold"), needs]))
        hint = muted("Start one with `ralph-tui run` in any repo, and it appears here.")
        self._headings.show(headings if runs else hint)
        self._show_selected()

    def _show_rows(self, rows: list[Content]) -> None:
        if [row.plain for row in rows] != [row.plain for row in self._rows]:
            self._list.set_options(rows)
        self._rows = rows

    def _show_selected(self) -> None:
        selected, keys, lines = self._selected, {"j/k": "select"}, []
        if selected:
            run = selected.run
            pause = "resume" if run.pause or run.frozen else "pause"
            keys |= {"enter": "attach", "space": pause, "x": "abort"}
            about = dotted(run.start.root, run.start.branch, f"pid {run.start.pid}")
            lines = [muted(about)]
            lines += [badge(it.level) + inline(it.evidence) for it in selected.alerts[:2]]
        keys["q"] = "back" if self._own_root else "quit"
        self._detail.show(Content("\n").join(lines))
        self._keys.show(joined((key_hint(key, meaning) for key, meaning in keys.items()), GAP))


def _table(runs: Sequence[LiveRun], width: int) -> list[Content]:
    """The headings, and a row for each run."""
    is_wide = width >= _WIDE
    rows = [[Content.styled(heading, MUTED) for heading in HEADINGS]]
    for run in runs:
        status, repo, *middle, now = run.cells
        if not is_wide or cell_len(repo) > _WIDEST_REPO[is_wide]:
            repo = repo.rpartition("/")[2]
        colour = colour_of(status) if run.needs_person else WARNING if run.alerts else ""
        state = badge(status) + inline(status, colour_of(status))
        name = clip(inline(repo, "bold"), _WIDEST_REPO[is_wide])
        rows.append([state, name, *map(inline, middle), inline(now, colour)])
    if not is_wide:
        rows = [row[:_AGENT_COLUMN] + row[_AGENT_COLUMN + 1 :] for row in rows]
    widths = [max(cell.cell_length for cell in column) for column in zip(*rows, strict=True)]
    return [_in_columns(row, widths) for row in rows]


def _in_columns(cells: Sequence[Content], widths: Sequence[int]) -> Content:
    """The last cell is not padded, so that only a long one ends in an ellipsis."""
    pairs = zip(cells[:-1], widths, strict=False)
    padded = (concat(cell, " " * (size - cell.cell_length), GAP) for cell, size in pairs)
    return concat(*padded, cells[-1])
