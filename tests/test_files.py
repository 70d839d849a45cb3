import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.files import decode_text, lossless_codec, write_atomically

WIDE = [f"utf-{bits}-{order}" for bits in (16, 32) for order in ("le", "be")]
# Each way of saving is a BOM, or none, and an encoding.
SAVED = [("", "cp1252")] + [(bom, name) for bom in ("", "\ufeff") for name in ("utf-8", *WIDE)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("bom", "encoding"), SAVED)
def test_any_way_of_saving_reads_the_same_and_is_written_back_the_same(bom, encoding, line_end):
    for text in ("- [ ] Café – menu\n- [x] Tea\n", "a – b\n", "- [ ] Ünï\n", "a\n" * 9999 + "é"):
        data = (bom + text.replace("\n", line_end)).encode(encoding)
        codec = lossless_codec(data)

        assert decode_text(data) == text
        assert (data.decode(*codec) + "x").encode(*codec) == data + "x".encode(encoding)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\x1a\r\ufeff")))
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert decode_text(text.encode()) == text


def test_a_stray_byte_leaves_the_rest_alone():
    assert decode_text("✅ ❌ caf".encode() + b"\xe9 \x81") == "✅ ❌ café \ufffd"


def test_a_replaced_file_keeps_its_mode_and_its_readers_keep_the_old_bytes(tmp_path):
    path = tmp_path / "run.sh"
    write_atomically(path, b"old")
    path.chmod(0o750)

    with path.open("rb") as reader:
        write_atomically(path, b"new")
        assert reader.read() == b"old"

    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o750)
    assert os.listdir(tmp_path) == ["run.sh"]


def test_a_failed_write_leaves_no_draft(tmp_path):
    (tmp_path / "folder").mkdir()

    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "folder", b"new")

    assert os.listdir(tmp_path) == ["folder"]
