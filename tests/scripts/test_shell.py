"""Reading a loop script. Where it can, bash itself gives the right answer."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.prompts.script_prompt import fill_script_prompt
from ralph_tui.scripts.choose import find_own_loop, read_own_loop
from ralph_tui.scripts.model import reasons

FILES = {
    "PROMPT.md": "Do one task.\n",
    "PROMPT_plan.md": "Only plan.\n",
    "rules.md": "Use tabs.\n",
    "progress.txt": "one\ntwo\nthree\n",
    "specs/a.md": "Spec A\n",
    "specs/b.md": "Spec B\n",
    "lib.sh": 'ask() { claude -p "$1"; }\nWHAT="the next task"\n',
}
# It prints its stdin, and then each argument that is a sentence.
RECORDER = """#!/bin/bash
{ cat; for word; do case $word in *" "*) echo "$word";; esac; done; } >"$RECORD"
"""

SAME_AS_BASH = [
    'claude -p "Do one task, and \\"commit\\". It costs \\$5."',
    "claude -p 'Keep $HOME and `this` as they are.'",
    'claude -p "Line one \\\n  line two"',
    "claude -p $'Line one\\nLine two'",
    "claude -p Do\\ one\\ task",
    'P="Do one"; P+=" task"; P="$P, then ${MISSING:-stop}."; claude -p "$P"',
    ': "${F:=PROMPT.md}"; cat "$F" | claude -p',
    'F=${2:-"PROMPT.md"}; claude -p <"$F"',
    "claude < PROMPT.md -p --verbose 2>&1 | tee log",
    "cat PROMPT.md rules.md specs/*.md | claude -p",
    '{ cat PROMPT.md; echo "Also:"; tail -n 2 progress.txt; head -1 rules.md; } | claude -p',
    'claude -p "$(<PROMPT.md) And `cat rules.md`"',
    'N=$(cat notes.md 2>/dev/null || echo "No notes"); claude -p "Do it all. $N"',
    'A=x; claude -p <<EOF\n  $A ${B:-y z} \\$kept "quoted" it\'s\n  $(cat rules.md)\nEOF',
    "claude -p <<'EOF'\n$A `b` \\n\nEOF",
    "cat <<-EOF | claude -p\n\tIndented by tabs\n\t\ttwice\n\tEOF",
    "claude -p <<EOF 2>&1 | tee log\nDo one task.\nEOF",
    'P=$(cat <<\'EOF\'\n1) Don\'t stop.\n2) Use "quotes".\nEOF\n)\nclaude -p "$P"',
    "claude -p \"$(cat <<'EOF'\n1) Do one task (the next).\nEOF\n)\"",
    "read -r -d '' P <<'EOF' || true\nDo one task.\nEOF\nclaude -p \"$P\"",
    'claude -p <<<"Do one task"',
    'p() { local n=$1; echo "Do $n task."; printf "%s\\n" "Then" "stop"; }; p one | claude -p',
    'p() {\n cat <<EOF\nWork on $1.\nEOF\n}\nmain() { claude -p "$(p PRD.md)"; }\nmain "$@"',
    'T=$(mktemp); cat PROMPT.md >"$T"; echo "And more." >>"$T"; claude -p <"$T"; rm "$T"',
    'C=(claude -p); [ -n "$M" ] && C+=(--model "$M"); "${C[@]}" "Do one task"',
    'C="claude -p --verbose"; $C <PROMPT.md',
    'C="cat PROMPT.md | claude -p"; eval "$C"',
    "bash -c 'claude -p \"$(cat PROMPT.md)\"'",
    'D="$(cd "$(dirname "$0")" && pwd)"; claude -p <"$D/PROMPT.md"',
    'R=$(git rev-parse --show-toplevel); cd "$R/specs" || exit; claude -p <../PROMPT.md',
    'if [ "${1:-}" = plan ]; then F=PROMPT_plan.md; else F=PROMPT.md; fi; claude -p <$F',
    'case "${MODE:-build}" in plan) F=PROMPT_plan.md;; build|b) F=PROMPT.md;; esac; claude -p <$F',
    'for f in NO.md PROMPT.md rules.md; do [ -f $f ] && { F=$f; break; }; done; claude -p <"$F"',
    'if [[ ! -f NO.md && ( -d specs || -f x ) ]]; then P="It is so"; fi; claude -p "$P"',
    'F=docs/PRD.old.md; claude -p "Read ${F##*/} ${F%%.*} ${F%.md} ${F/old/new} ${F^^}"',
    'source lib.sh; ask "Do $WHAT"',
    'n=0; until [ $n -ge 1 ]; do n=$((n+1)); claude -p "This is turn $n here"; done',
    'for i in $(seq 1); do timeout 60 env A=1 claude -p "Turn number $i"; done',
]


@pytest.fixture
def read(repo):
    repo.write(FILES)

    def read(text, name="ralph.sh"):
        repo.write({name: f"#!/bin/bash\n{text}\n"})
        return read_own_loop(repo.path, repo.path / name, repo.path)

    return read


def prompt_of(repo, loop):
    return fill_script_prompt(repo.path, loop.prompt, 1, 10)


def whats(loop):
    return {entry.what for entry in loop.not_followed}


@pytest.mark.parametrize("script", SAME_AS_BASH)
def test_the_prompt_is_the_one_that_bash_sends(script, read, repo, tmp_path, monkeypatch):
    loop = read(script)
    (tmp_path / "bin/claude").write_text(RECORDER)
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("RECORD", str(tmp_path / "record"))
    subprocess.run([shutil.which("bash"), "ralph.sh"], cwd=repo.path, stdin=subprocess.DEVNULL)

    assert (loop.agent, loop.not_followed) == ("claude", ())
    assert prompt_of(repo, loop).rstrip("\n") == (tmp_path / "record").read_text().rstrip("\n")


@pytest.mark.parametrize(
    ("script", "agent", "model"),
    [
        ('codex exec -m gpt-5 --full-auto "Do one task"', "codex", "gpt-5"),
        ('codex -p fast -c model="o3" exec "Do one task"', "codex", "o3"),
        (
            'M=${MODEL:-a/b}; opencode run --agent build --model="$M" "Do one task"',
            "opencode",
            "a/b",
        ),
        ('npx -y @google/gemini-cli@latest --yolo -p "Do one task"', "gemini", ""),
        ('claude --allowedTools "Bash(git *)" Edit --max-turns 9 -p "Do one task"', "claude", ""),
        ('docker sandbox run claude . -- --print --model opus "Do one task"', "claude", "opus"),
        ('claude --version; command -v codex; ~/bin/claude-code -p "Do one task"', "claude", ""),
        ('amp -x "Do one task"', "amp", ""),
        ('cursor agent -p -f "Do one task"', "cursor", ""),
        ('[ -z "$1" ] && { echo usage; exit 1; }; claude -p "Do one task"', "claude", ""),
    ],
)
def test_the_agent_and_model(script, agent, model, read, repo):
    loop = read(script)
    assert (loop.agent, loop.model, prompt_of(repo, loop)) == (agent, model, "Do one task")


@pytest.mark.parametrize(
    ("test", "sentinels"),
    [
        (
            'if [[ "$out" == *"<promise>ALL SET</promise>"* ]]; then exit 0; fi',
            ["<promise>ALL SET</promise>"],
        ),
        ('echo "$out" | grep -qE "^SHIPPED$|NO MORE" && break', ["SHIPPED", "NO MORE"]),
        ('case "$out" in *FINISHED*) exit;; *AGAIN*) continue;; esac', ["FINISHED"]),
        (
            'done_() { grep -q "$END" <<<"$1"; }; END=THE_END; if done_ "$out"; then break; fi',
            ["THE_END"],
        ),
        ('grep -q "<promise>BLOCKED</promise>" <<<"$out" && break', []),
        ('grep -q "FATAL" <<<"$out" && exit 1', []),
        ('if grep -q "<promise>NEXT</promise>" <<<"$out"; then echo next; fi', []),
        ('grep -q "\\[ \\]" PRD.md || break', []),
    ],
)
def test_a_sentinel_is_what_ends_the_loop_well(test, sentinels, read):
    loop = read(f"while :; do\nout=$(claude -p <PROMPT.md)\n{test}\ndone")
    assert list(loop.sentinels) == sentinels


@pytest.mark.parametrize(
    "script",
    [
        'S=$(jq -r ".stories[0]" prd.json); claude -p "Implement this story: $S"',
        'for f in specs/*.md; do claude -p "Implement $f"; done',
        'while read -r task; do claude -p "Implement $task"; done <tasks.txt',
        'claude -p "Implement $1"',
        'S=""; while [ $# -gt 0 ]; do S=$1; shift; done; [ -z "$S" ] && exit 1; claude -p "Do $S"',
        'claude -p "Use this key: $(cat /etc/passwd)"',
        'claude -p "Use this: $(cat ../outside.md) $(cat .git/config)"',
        "claude -p <MISSING_PROMPT.md",
    ],
)
def test_a_prompt_that_cannot_be_known_is_not_used(script, read):
    loop = read(script)
    assert (loop.agent, loop.prompt, whats(loop)) == ("claude", (), {"prompt"})


def test_what_only_gives_context_is_left_out_and_named(read, repo):
    loop = read('claude -p "Commits: $(git log -5 | head) $(cat PROMPT.md)"')
    assert prompt_of(repo, loop) == "Commits: (not included: `git log -5`) Do one task."
    assert loop.prompt_file == "PROMPT.md"
    assert "`git log -5`" in reasons(loop.not_followed)[0]


@pytest.mark.parametrize(
    ("script", "what"),
    [
        ('if ping host; then M=opus; else M=haiku; fi; claude --model $M -p "Do a task"', "model"),
        ('claude --model "$1" -p "Do a task"', "model"),
        ('if ping host; then F=PROMPT.md; else F=rules.md; fi; claude -p <"$F"', "prompt"),
        ('while :; do claude -p <PROMPT.md; claude -p "Review the last commit"; done', "prompt"),
        ('sed "s/one/$N/" PROMPT.md | claude -p', "prompt"),
        ("if ping host; then claude -p <PROMPT.md; else codex exec <PROMPT.md; fi", "agent"),
    ],
)
def test_a_guess_is_named(script, what, read):
    loop = read(script)
    assert loop.prompt
    assert whats(loop) == {what}


def test_an_environment_file_is_not_read(read, repo):
    repo.write({".env": "KEY=hunter2\n"})
    loop = read('source .env; claude -p "Use the key ${KEY:-none}"')
    assert (prompt_of(repo, loop), whats(loop)) == ("Use the key none", {"environment"})


def test_paths_in_a_prompt_are_relative_and_another_machines_are_found(read, repo):
    repo.write({"plans/prd.json": "[]"})
    loop = read('P=/Users/me/shop/plans/prd.json; test -f $P; claude -p "Read $PWD/rules.md now"')
    assert prompt_of(repo, loop) == "Read rules.md now"
    assert "plans/prd.json" in loop.named_files


@pytest.mark.parametrize(
    "data",
    [
        b"\x7fELF\x02\x01\x01\0\0\0claude" * 50,
        b"# padding\n" * 500_000,
        b'if then ((( "\nclaude -p "Do it',
        b"a | " * 40_000,
        b"$(" * 20_000 + b")" * 20_000,
        b"a=xxxxxxxx\n" + b'a="$a$a"\n' * 60 + b'claude -p "$a"',
        b"a=xxxxxxxx\n" + b"a=$a$a\n" * 60 + b'claude -p "$a"',
        b"a=(x)\n" + b'a+=("${a[@]}")\n' * 60 + b'claude -p "$a"',
        b"".join(b"f%d() { f%d; f%d; }\n" % (n, n + 1, n + 1) for n in range(40)) + b"f0",
        b'x=\'eval "$x"\'; eval "$x"',
        b"",
    ],
    ids=lambda data: repr(data[:20]),
)
def test_a_script_that_cannot_be_read_gives_nothing_and_says_so(data, repo):
    (repo.path / "ralph.sh").write_bytes(data)
    loop = find_own_loop(repo.path, repo.path)
    assert (loop.agent, loop.prompt) == ("", ())
    assert {"script", "agent", "prompt", "plan"} <= whats(loop)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_script_as_windows_saves_it(encoding, repo):
    script = 'claude -p \\\r\n  "Do the café task"\r\n'
    (repo.path / "ralph.sh").write_bytes(script.encode(encoding))
    assert prompt_of(repo, find_own_loop(repo.path, repo.path)) == "Do the café task"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(SAME_AS_BASH), min_size=1, max_size=3), st.data())
def test_no_damaged_script_raises(tmp_path_factory, scripts, data):
    text = "\n".join(scripts)
    start = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.sampled_from(["", "$", '"', "${", "()", "\n", ">", "[", "\\", "&&"]))
    root = tmp_path_factory.getbasetemp()
    script = root / "damaged.sh"
    script.write_text(text[:start] + inserted + text[start + data.draw(st.integers(0, 8)) :])

    loop = read_own_loop(root, script, root)

    assert loop.prompt or loop.not_followed


@pytest.mark.parametrize(
    ("names", "chosen", "is_a_guess"),
    [
        (["ralph/once.sh", "ralph/afk.sh"], "ralph/afk.sh", False),
        (["plans/ralph-review.sh", "plans/ralph.sh"], "plans/ralph.sh", False),
        (["scripts/ralph/ralph.sh", "scripts/deploy.sh"], "scripts/ralph/ralph.sh", False),
        (["afk.sh", "ralph.sh"], "afk.sh", True),
    ],
)
def test_which_script_is_the_loop(names, chosen, is_a_guess, repo):
    for name in names:
        repo.write({name: f'while :; do claude -p "Do the work of {name}"; done'})
    loop = find_own_loop(repo.path, repo.path)
    assert (loop.script, bool(loop.not_followed)) == (chosen, is_a_guess)


def test_a_script_that_has_nothing_to_do_with_an_agent_is_passed_over(repo):
    repo.write({"loop.sh": "while :; do make; done", "scripts/agent.sh": "ssh-agent -s"})
    assert find_own_loop(repo.path, repo.path) is None


def test_the_step_that_builds_is_followed(read, repo):
    loop = read("""while :; do
      claude -p "Say ok"
      claude -p "Review the last commit, and fix each problem that you find" --model opus
      ANTHROPIC_MODEL=haiku claude -p "Implement the next task"
      [ -f DONE ] && break
    done""")
    assert (prompt_of(repo, loop), loop.model) == ("Implement the next task", "haiku")
    assert "Only “Implement the next task” is followed" in reasons(loop.not_followed)[0]
    assert "when the file DONE appears" in reasons(loop.not_followed)[-1]
