from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES
from tests.support.stage import checklist

LARGE = b"x" * (MAX_UNTRACKED_BYTES + 1)


def test_a_huge_untracked_file_is_left_out_with_a_notice(repo, agent, loop):
    repo.write({"PRD.md": checklist("One"), "dump.bin": LARGE})
    agent.turn(writes={"a.py": "1"}, ticks="One")

    assert "dump.bin" in loop().err


def test_undo_spares_a_file_that_has_outgrown_its_snapshot(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"data.db": "small"}, ticks="One")
    loop()
    repo.write({"data.db": LARGE})

    result = ralph("undo")

    assert (result.exit_code, (repo.path / "data.db").read_bytes()) == (1, LARGE)
    assert "data.db" in result.err
