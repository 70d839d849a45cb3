"""The files of a work tree's runs, in `<git-dir>/ralph-tui/runs/<run>/`, and their transcripts.

Each line of a transcript stands alone, so a viewer can start anywhere in a file of any size.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ralph_tui.agents.entries import Entry
from ralph_tui.journal.jsonl import Appender, Decoder, Tail, encode


class RunFolder(Struct, frozen=True):
    path: Path

    @property
    def id(self) -> int:
        return int(self.path.name)

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    def transcript(self, number: int) -> Path:
        """An iteration's output as common entries, one a line."""
        return self.path / f"{number}.jsonl"

    def prompt(self, number: int) -> Path:
        return self.path / f"{number}.prompt.md"

    def stdout(self, number: int) -> Path:
        return self.path / f"{number}.stdout"

    def check_output(self, number: int, index: int, lane: int = 0) -> Path:
        """Number 0, before any iteration, is every lane's."""
        owner = f"lane-{lane}" if lane and not number else number
        return self.path / f"{owner}.check-{index}.txt"

    def service_output(self, index: int) -> Path:
        return self.path / f"service-{index}.txt"

    def stderr(self, number: int) -> Path:
        return self.path / f"{number}.stderr"


class Store(Struct, frozen=True):
    path: Path

    def folder(self, run: int) -> RunFolder:
        return RunFolder(self.path / "runs" / f"{run:04}")

    def next_run(self) -> int:
        return max((folder.id for folder in self.folders()), default=0) + 1

    def folders(self) -> list[RunFolder]:
        """Oldest first."""
        found = (path for path in self.path.glob("runs/*") if path.name.isdecimal())
        return sorted(map(RunFolder, found), key=lambda folder: folder.id)


decode_entry: Decoder[Entry] = Decoder(Entry)


class TranscriptWriter(Appender):
    def write(self, entries: Sequence[Entry]) -> None:
        if entries:
            self.append(b"".join(map(encode, entries)))


def tail_transcript(path: Path) -> Tail[Entry]:
    return Tail(path, decode_entry)
