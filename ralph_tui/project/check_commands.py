"""Suggests a project's own test commands as checks, and finds a check's missing program.

No check is run here.
"""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.files import decode_text

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
# `bun test` is bun's own runner, not the project's script.
_SCRIPTS = {"npm": "npm test", "pnpm": "pnpm test", "yarn": "yarn test", "bun": "bun run test"}
_MARKERS = (
    ("cargo test", ("Cargo.toml",)),
    ("go test ./...", ("go.mod",)),
    ("./mvnw test", ("mvnw",)),
    ("./gradlew test", ("gradlew",)),
    ("dotnet test", ("*.sln", "*.slnx", "*.csproj", "*.fsproj")),
    ("tuist test", ("Tuist.swift", "Project.swift", "Workspace.swift")),
)

_ASSIGNMENT = re.compile(r"\w+=")
_PROGRAM_NAME = re.compile(r"[\w./+-]+")
_OTHER_OPERATORS = {";", "|", "||", "&", "(", "()"}
_MAY_CHANGE_PATH = {".", "source", "eval", "export", "alias"}


def suggest_checks(root: Path) -> list[str]:
    """The likeliest first: a make target usually wraps the others."""
    marked = (command for command, patterns in _MARKERS if _has(root, *patterns))
    return [*_make(root), *_pytest(root), *_package_script(root), *marked]


def _make(root: Path) -> Iterator[str]:
    text = _text(root / "GNUmakefile") or _text(root / "makefile") or _text(root / "Makefile")
    rules = re.findall(r"^([\w.-][\w. -]*):(?!:*=)", text, re.MULTILINE)
    targets = " ".join(rules).split()
    if "test" in targets:
        yield "make test"
    elif "check" in targets:
        yield "make check"


def _pytest(root: Path) -> Iterator[str]:
    configs = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
    files = ("pytest.ini", "conftest.py", "test_*.py", "test/test_*.py", "tests/test_*.py")
    if not _has(root, *files) and not any("pytest" in _text(root / name) for name in configs):
        return
    runners = {
        "uv.lock": "uv run pytest",
        "poetry.lock": "poetry run pytest",
        ".venv/bin/pytest": ".venv/bin/pytest",
    }
    yield next((command for name, command in runners.items() if _has(root, name)), "pytest")


def _package_script(root: Path) -> Iterator[str]:
    try:
        package = json.loads(_text(root / "package.json"))
        script = package["scripts"]["test"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return
    if isinstance(script, str) and script.strip() and "no test specified" not in script:
        named = str(package.get("packageManager")).partition("@")[0]
        locked = next((tool for name, tool in _LOCK_FILES.items() if _has(root, name)), "npm")
        yield _SCRIPTS.get(named, _SCRIPTS[locked])


def _has(root: Path, *patterns: str) -> bool:
    try:
        return any(any(root.glob(pattern)) for pattern in patterns)
    except OSError:
        return False


def _text(path: Path) -> str:
    """Empty for a file that is missing or cannot be read."""
    with suppress(OSError):
        if path.is_file():
            return decode_text(path.read_bytes())
    return ""


def missing_program(check: str, root: Path) -> str | None:
    """The first program or script of a check that does not exist."""
    changed_directory = False
    for program in _programs_of(check):
        if program == "cd":
            changed_directory = True
        elif "/" not in program:
            if not _shell_knows(program, root):
                return program
        elif not changed_directory and not (root / program).exists():
            return program
    return None


def _programs_of(check: str) -> Iterator[str]:
    """Reads only the form `a && b`. What other shell code runs shows only by running it."""
    lexer = shlex.shlex(check, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return
    if "\n" in check.strip() or _OTHER_OPERATORS.intersection(words):
        return
    starts_command = True
    for word in words:
        if starts_command:
            if word in _MAY_CHANGE_PATH or word.startswith("PATH="):
                return
            if _ASSIGNMENT.match(word):
                continue
            if _PROGRAM_NAME.fullmatch(word):
                yield word
        starts_command = word == "&&"


def _shell_knows(name: str, root: Path) -> bool:
    """Asks the shell, which also knows its built-ins."""
    command = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", name]
    return subprocess.run(command, cwd=root, capture_output=True).returncode == 0


def missing_script(check: str, directory: Path) -> str | None:
    """A script that the check lacks, which may be the agent's to add. Raises for a program."""
    program = missing_program(check, directory)
    if program and "/" not in program:
        raise RalphError(
            f"`{check}` cannot run: {program} is not on PATH.", "Install it, or fix the check."
        )
    return program
