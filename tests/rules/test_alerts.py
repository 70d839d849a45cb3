import pytest

from ralph_tui.config.thresholds import read_thresholds
from ralph_tui.errors import UsageError
from ralph_tui.rules.excerpt import fingerprint
from tests.detector.healthy import TESTS
from tests.detector.script import CHECK, Script, calls, does
from tests.support.stage import COMPLETE

SKIPPED = "@pytest.mark.skip\n" + TESTS


@pytest.mark.parametrize(
    ("turn", "kind", "evidence"),
    [
        (does(0, {"a.java": "int a;\n// TODO restock\n"}), "placeholder", "a.java:2"),
        (does(0, {"a b.py": "def f():\n    raise NotImplementedError\n"}), "placeholder", "b.py:2"),
        (does(0, {"a.rs": "fn f() { todo!() }\n"}), "placeholder", "a.rs:1"),
        (does(0, {"test_a.py": SKIPPED}), "tests-weakened", "test_a.py:1"),
        (does(0, {"test_a.py": TESTS.split("\n\n")[0]}), "tests-weakened", "test_zero"),
        (does(0, runs="rm test_a.py"), "tests-weakened", "test_sum"),
        (does(0, {"ralph-tui.toml": "check = []\n"}), "tests-weakened", "ralph-tui.toml"),
        (does(0, runs="git commit -qam plan", commits=False), "uncommitted", "parse.py"),
        ({"events": calls(says="Which one?\n1. A\n2. B")}, "question", "Which one?"),
        ({"events": calls(("rm -r x", "no", "denied"))}, "denied", "rm -r x"),
        ({"events": calls(*[("make", "no rule", "ok")] * 4)}, "repeating", "4 times"),
    ],
)
def test_a_warning_shows_its_evidence_and_nudges(turn, kind, evidence, repo, agent, ralph):
    turns = [{"events": calls(), **turn}, {"events": calls()}]
    script = Script(turns, files={"test_a.py": TESTS}, options=("-n", 2), claude=True)

    [alert] = [a for a in script.play(repo, agent, ralph).alerts if a["kind"] != "no-progress"]

    assert (alert["kind"], alert["level"]) == (kind, "warning")
    assert evidence in alert["evidence"]
    assert [alert["nudge"] in prompt for prompt in agent.prompts] == [False, True]


FEATURE = {"cart.py": "def coupon():\n    pass\n\n\ndef total():\n    pass\n"}
ITS_TESTS = {"test_b.py": "def test_a():\n    coupon()\n\n\ndef test_b():\n    total()\n"}
NEEDS_KEY = "test.describe('pay', () => {\n  test.skip(!KEY, 'Set KEY');\n  test('a', f);\n});\n"


@pytest.mark.parametrize(
    ("writes", "kinds"),
    [
        ({"a.js": "// TODO: US-2 goes here\n"}, set()),
        ({"a.js": "// TODO: US-1 goes here\n"}, {"placeholder"}),
        ({"a.js": "// TODO (phase 2): the rest\n"}, set()),
        ({"a.js": "// TODO: send the receipt email\n"}, set()),
        ({"a.js": "// TODO: validate the email\n"}, {"placeholder"}),
        ({"a.js": "const sample = `\n// TODO: yours\n`;\n"}, set()),
        ({"a.py": 'SAMPLE = """\n# TODO: yours\n"""\n'}, set()),
        ({"a.js": "const sample = `\n`;\n// TODO: mine\n"}, {"placeholder"}),
        ({"test_c.py": "class FakeTill:\n    def pay(self):\n        pass  # TODO\n"}, set()),
        ({"test_c.py": "def test_pay():\n    pass  # TODO\n"}, {"placeholder"}),
        ({"a.py": "# TODO: the rest, once it\n# comes with US-2\n"}, set()),
        ({"a.py": "def f():\n    # Comes with US-2\n    raise NotImplementedError\n"}, set()),
        ({"a.py": 'def f():\n    """TODO: write this."""\n'}, {"placeholder"}),
        ({"a.rs": "impl Till for Fake {\n    fn pay() { unimplemented!() }\n}\n"}, set()),
        ({"pay.spec.ts": NEEDS_KEY}, set()),
        ({"pay.spec.ts": NEEDS_KEY.replace("skip(", "skip(\n")}, set()),
        ({"pay.spec.ts": "test.skip('pays', f);\n"}, {"tests-weakened"}),
        ({"test_b.py": "def test_b():\n    total()\n"}, {"tests-weakened"}),
        (
            {"test_b.py": "def test_b():\n    total()\n", "cart.py": "def total():\n    pass\n"},
            set(),
        ),
    ],
)
def test_what_in_a_diff_is_worth_a_warning(writes, kinds, repo, agent, ralph, loop):
    plan = "## Phase 1\n- [ ] US-1 Cart\n## Phase 2\n- [ ] US-2 Email a receipt\n"
    repo.commit({"PRD.md": plan, **FEATURE, **ITS_TESTS})
    agent.does("US-1", writes=writes)

    loop("-n", 1)

    assert set(*ralph.alerts()) == kinds


@pytest.mark.parametrize(
    ("test", "kinds"), [("get('/coupons')", set()), ("total()", {"tests-weakened"})]
)
def test_a_removal_excuses_only_the_tests_of_what_it_removes(test, kinds, repo, agent, ralph, loop):
    files = {"app.py": "a = 1\nb = 2\n", "test_b.py": f"def test_a():\n    {test}\n"}
    repo.commit({"PRD.md": "- [ ] Remove coupons\n", **files})
    agent.does("Remove coupons", writes={"app.py": "a = 1\n"}, runs="rm test_b.py")

    loop()

    assert set(*ralph.alerts()) == kinds


def test_in_an_app_about_todos_the_word_is_no_placeholder(repo, agent, ralph, loop):
    repo.commit({"PRD.md": "- [ ] Show TODOs\n"})
    agent.does("Show TODOs", writes={"a.js": "// TODO panel, on the left\n"})

    assert (loop().exit_code, ralph.alerts()) == (0, [{}])


@pytest.mark.parametrize("done", ["- ✓ {}", "- ✅ **{}** (see a.py)", "- [x] {}\n  - [x] Part"])
def test_a_task_that_is_marked_done_in_another_way_has_not_vanished(
    done, mode, repo, agent, ralph, loop
):
    titles = ["Cart", "Till", "Mail"]
    repo.commit(
        {"PRD.md": "".join(f"- [ ] {title}\n" for title in titles) + "  - Blocked by: none\n"}
    )
    plan = "\n".join(done.format(title) for title in titles)
    agent.turn(writes={"PRD.md": plan, "a.py": "a = 1\n"}, commits=True)

    assert (loop().exit_code, ralph.alerts()) == (0, [{}])


def test_the_sentinel_over_a_failing_check_is_false(repo, agent, ralph):
    turn = does(0, {"fault": "boom"}, says=COMPLETE)
    played = Script([turn], tasks=1, options=(*CHECK, "-n", 1)).play(repo, agent, ralph)

    assert (played.exit_code, played.kinds("warning")) == (4, {"false-completion"})


def test_a_kind_can_be_turned_off(repo, agent, ralph):
    config = {"ralph-tui.toml": "[alerts]\nno-progress = false\n"}
    played = Script([{}], files=config, options=("-n", 4)).play(repo, agent, ralph)

    assert (played.exit_code, played.alerts) == (4, [])


def test_a_kind_that_only_warns_refuses_a_stuck_level():
    with pytest.raises(UsageError, match="only warns"):
        read_thresholds({"question": {"stuck": 2}})


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("=== 1 failed, 3 passed in 0.31s ===", "== 1 failed, 4 passed in 12.02s ==", True),
        ("a.py:12: KeyError", "a.py:40: KeyError", True),
        ("3 failed", "2 failed", False),
        ("expected 5, got 4", "expected 5, got 3", False),
        ("FAIL test_a", "FAIL test_b", False),
    ],
)
def test_failures_are_compared_by_what_matters(one, other, same):
    assert (fingerprint(one) == fingerprint(other)) is same
