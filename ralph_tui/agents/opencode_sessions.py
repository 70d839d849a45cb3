"""Reads usage from OpenCode's database. Its output has the main session's, and no subagent's."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ralph_tui.agents.entries import Usage
from ralph_tui.agents.json_stream import number
from ralph_tui.agents.meter import SessionUsage

_BUSY_SECONDS = 0.2
_TOTALS = """
WITH RECURSIVE family(id) AS (
    SELECT :session
    UNION SELECT session.id FROM session JOIN family ON session.parent_id = family.id
)
SELECT
    count(*),
    total(json_extract(data, '$.tokens.input')) + total(json_extract(data, '$.tokens.cache.write')),
    total(json_extract(data, '$.tokens.cache.read')),
    total(json_extract(data, '$.tokens.output')) + total(json_extract(data, '$.tokens.reasoning')),
    total(json_extract(data, '$.cost'))
FROM message
WHERE session_id IN family AND time_created >= :since_ms
"""


def read_session(database: Path, since: float, session_id: str) -> SessionUsage | None:
    """What a session and its subagents have used after `since`."""
    if not database.is_file():
        return None
    address = f"{database.absolute().as_uri()}?mode=ro"
    parameters = {"session": session_id, "since_ms": int(since * 1000)}
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS, uri=True)) as connection:
            totals = connection.execute(_TOTALS, parameters).fetchone()
    except sqlite3.Error:
        return None
    messages, fresh, cached, output, cost = map(number, totals)
    if not messages:
        return None
    return SessionUsage(Usage(int(fresh), int(cached), int(output), float(cost)))
