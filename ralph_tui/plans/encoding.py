"""Turns a text file's bytes into text, however an editor saved it."""

import codecs

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_STRAY_BYTES = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)
}


def decode(data: bytes) -> str:
    """Text with `\\n` line ends and no BOM. Never fails: what is not UTF is Windows-1252."""
    if wide := _wide_encoding(data):
        text = data.decode(wide, "replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            # Byte by byte, so that one stray byte does not garble the UTF-8 around it.
            text = data.decode(errors="surrogateescape").translate(_STRAY_BYTES)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joined files have marks in the middle, and DOS tools end a file with Ctrl+Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a\0")


def lossless_codec(data: bytes) -> tuple[str, str]:
    """An encoding and an error handler with which these bytes survive a round trip."""
    wide = _wide_encoding(data)
    return (wide, "surrogatepass") if wide else ("utf-8", "surrogateescape")


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    if b"\0" not in head:
        return None
    # With no mark, the zero bytes of spaces, digits and line ends give the layout away.
    zeros = [head[offset::4].count(0) for offset in range(4)]
    units = len(head) // 4
    if units and zeros[3] >= units > zeros[0] and zeros[2] * 2 > units:
        return "utf-32-le"
    if units and zeros[0] >= units > zeros[3] and zeros[1] * 2 > units:
        return "utf-32-be"
    even, odd = zeros[0] + zeros[2], zeros[1] + zeros[3]
    if max(even, odd) * 20 < len(head) or min(even, odd) * 4 > max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
