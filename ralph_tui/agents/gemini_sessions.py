"""Reads usage from Gemini CLI's chat logs. Its output has none until a turn has ended."""

from pathlib import Path

from ralph_tui.agents.entries import Usage
from ralph_tui.agents.json_stream import Json, count, identifier, mapping, parse_object
from ralph_tui.agents.meter import SessionUsage
from ralph_tui.agents.prices import Tokens

_ID_CHARACTERS_IN_NAME = 8


def find_log(folder: Path, session_id: str) -> Path | None:
    """`folder` has a sub-folder for each project."""
    logs = folder.glob(f"*/chats/session-*-{session_id[:_ID_CHARACTERS_IN_NAME]}.jsonl")
    return min(filter(Path.is_file, logs), default=None)


class GeminiSession:
    """Follows one conversation's log, and reads each line once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._log: Path | None = None
        self._offset = 0
        self._replies: dict[str, tuple[str, Tokens]] = {}  # by id: each is logged several times

    def read(self, session_id: str) -> SessionUsage | None:
        try:
            self._log = self._log or find_log(self._folder, session_id)
            if self._log:
                self._read_new_lines(self._log)
        except OSError:
            return None
        if not self._replies:
            return None
        by_model: dict[str, Tokens] = {}
        for model, tokens in self._replies.values():
            by_model[model] = by_model.get(model, Tokens()) + tokens
        tokens = sum(by_model.values(), Tokens())
        return SessionUsage(Usage(tokens.input, tokens.cache_read, tokens.output), by_model)

    def _read_new_lines(self, path: Path) -> None:
        with path.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):  # It is still being written.
                    return
                self._offset += len(line)
                if b'"tokens"' in line:
                    self._add(parse_object(line) or {})

    def _add(self, message: Json) -> None:
        if used := mapping(message.get("tokens")):
            cached = count(used.get("cached"))
            fresh = max(0, count(used.get("input")) - cached)
            output = count(used.get("output")) + count(used.get("thoughts"))
            model, tokens = identifier(message.get("model")), Tokens(fresh, 0, cached, output)
            self._replies[identifier(message.get("id"))] = model, tokens
