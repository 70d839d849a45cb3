"""Reads usage from Codex's session logs: one JSON-lines file for each agent or subagent.

Codex prints no model and no subagent's tokens, and prints its own tokens only when a turn succeeds.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from ralph_tui.agents.entries import LimitWarning, Usage
from ralph_tui.agents.json_stream import (
    Json,
    count,
    identifier,
    mapping,
    number,
    parse_object,
    string,
)
from ralph_tui.agents.meter import SessionUsage
from ralph_tui.agents.prices import Tokens

_DAY = timedelta(days=1)
_LIMIT_NAMES = {5 * 60: "5-hour limit", 7 * 24 * 60: "weekly limit"}  # by minutes in the window


def codex_tokens(usage: Json) -> Tokens:
    """Codex counts what is read from the cache, and what is written to it, as part of the input."""
    cache_read = count(usage.get("cached_input_tokens"))
    uncached = max(0, count(usage.get("input_tokens")) - cache_read)
    cache_write = min(uncached, count(usage.get("cache_write_input_tokens")))
    output = count(usage.get("output_tokens"))
    return Tokens(uncached - cache_write, cache_write, cache_read, output)


class CodexSessions:
    """Follows the logs that are written after `since`, and reads each line once."""

    def __init__(self, folder: Path, since: float) -> None:
        self._folder = folder
        self._since = datetime.fromtimestamp(since, UTC)
        self._since_text = self._since.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3]  # as in the logs
        self._offsets: dict[Path, int] = {}
        self._of_other_sessions: set[Path] = set()
        self._by_model: dict[str, Tokens] = {}
        self._limit_use: LimitWarning | None = None

    def read(self, session_id: str) -> SessionUsage | None:
        try:
            for path in self._recent_logs():
                self._read_new_lines(path, session_id)
        except OSError:
            return None
        if not self._by_model:
            return None
        tokens = sum(self._by_model.values(), Tokens())
        usage = Usage(tokens.input + tokens.cache_write, tokens.cache_read, tokens.output)
        return SessionUsage(usage, dict(self._by_model), self._limit_use)

    def _recent_logs(self) -> Iterator[Path]:
        """They are filed by the agent's local date, which in a container may not be ours."""
        day = self._since.date() - _DAY
        while day <= date.today() + _DAY:
            for path in (self._folder / f"{day:%Y/%m/%d}").glob("rollout-*.jsonl"):
                if path not in self._of_other_sessions and path.is_file():
                    yield path
            day += _DAY

    def _read_new_lines(self, path: Path, session_id: str) -> None:
        with path.open("rb") as log:
            log.seek(self._offsets.get(path, 0))
            for line in log:
                if not line.endswith(b"\n"):  # It is still being written.
                    return
                if path not in self._offsets and not _starts_log_of(line, session_id):
                    self._of_other_sessions.add(path)
                    return
                self._offsets[path] = self._offsets.get(path, 0) + len(line)
                if b'"token_usage_record"' in line:
                    self._add(parse_object(line) or {}, path)
                elif b'"used_percent"' in line:
                    self._limit_use = _fullest_limit(parse_object(line) or {}) or self._limit_use

    def _add(self, record: Json, path: Path) -> None:
        request = mapping(record.get("payload"))
        # A forked thread's log repeats its parent's history, and a resumed one has its own.
        is_own = path.stem.endswith(string(request.get("thread_id")))
        is_new = string(record.get("timestamp")) >= self._since_text
        if record.get("type") == "token_usage_record" and is_own and is_new:
            model = identifier(request.get("model"))
            tokens = codex_tokens(mapping(request.get("usage")))
            self._by_model[model] = self._by_model.get(model, Tokens()) + tokens


def _fullest_limit(record: Json) -> LimitWarning | None:
    limits = mapping(mapping(record.get("payload")).get("rate_limits"))
    windows = (mapping(limits.get(name)) for name in ("primary", "secondary"))
    fullest = max(windows, key=lambda window: number(window.get("used_percent")))
    if not (percent := number(fullest.get("used_percent"))):
        return None
    name = _LIMIT_NAMES.get(count(fullest.get("window_minutes")), "usage limit")
    return LimitWarning(name, used=min(1.0, percent / 100))


def _starts_log_of(line: bytes, session_id: str) -> bool:
    """A subagent's log, at any depth, names the session of the main agent."""
    return mapping((parse_object(line) or {}).get("payload")).get("session_id") == session_id
