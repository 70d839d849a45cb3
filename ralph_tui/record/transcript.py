"""An iteration's output as common entries, one a line.

Each line stands alone, so a viewer can start anywhere in a file of any size.
"""

from collections.abc import Sequence
from pathlib import Path

from ralph_tui.agents.entries import Entry
from ralph_tui.record.jsonl import Appender, Decoder, Tail, encode

decode_entry: Decoder[Entry] = Decoder(Entry)


class TranscriptWriter(Appender):
    def write(self, entries: Sequence[Entry]) -> None:
        if entries:
            self.append(b"".join(map(encode, entries)))


def tail_transcript(path: Path) -> Tail[Entry]:
    return Tail(path, decode_entry)
