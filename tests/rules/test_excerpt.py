from ralph_tui.rules.excerpt import excerpt


def test_the_error_and_the_summary_survive_the_noise():
    noise = [f"tests/test_errors.py::test_{number} PASSED" for number in range(5000)]
    error = ["\x1b[31mAssertionError: 3 != 4\x1b[0m", "  at shop.py:41"]

    trimmed = excerpt("\n".join([*noise, *error, *noise, "1 failed"]))

    assert "\nAssertionError: 3 != 4\n  at shop.py:41\n" in trimmed
    assert trimmed.endswith("1 failed")
    assert len(trimmed) < 2000


def test_a_progress_bar_keeps_its_last_state():
    assert excerpt("10%\r100%\r\ndone\r\n") == "100%\ndone"
