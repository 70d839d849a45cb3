"""Reads the end of a job's output, which may be of any size."""

import os
from pathlib import Path


def end_of(path: Path, most_bytes: int) -> str:
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - most_bytes))
        return file.read().decode(errors="replace")
