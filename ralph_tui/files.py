"""Reads text files however an editor saved them, and replaces files safely."""

import codecs
import os
import shutil
from json import detect_encoding
from pathlib import Path


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def decode_text(data: bytes) -> str:
    """A UTF-8, UTF-16, UTF-32 or Windows-1252 file as text, with `\\n` line ends and no BOM."""
    # Not a statistical detector: those take some valid UTF-8 plans for another encoding.
    text = data.decode(detect_encoding(data), errors="windows-1252")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joined files have a BOM in the middle, and DOS tools end a file with Ctrl+Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a\0")


def lossless_codec(data: bytes) -> tuple[str, str]:
    """The encoding and error handler with which to edit a file and keep every other byte.

    A BOM stays in the text, as U+FEFF. Only damaged UTF-16 or UTF-32 fails to decode with them.
    """
    encoding: str = detect_encoding(data)
    if encoding.startswith("utf-8"):
        return "utf-8", "surrogateescape"
    if encoding in ("utf-16", "utf-32"):  # These would write this machine's byte order.
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    return encoding, "surrogatepass"


def write_atomically(path: Path, data: bytes) -> None:
    """Creates or replaces a file, keeping its mode. A reader sees all the old bytes or all the new.

    A link at `path` is replaced. To write to the file that it names, resolve the path first.
    """
    draft = path.with_name(f".ralph-tui-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def end_of(path: Path, most_bytes: int) -> str:
    """The last bytes of a job's output, which may be of any size."""
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - most_bytes))
        return file.read().decode(errors="replace")
