"""Finds the test, build and lint commands in a shell script that an agent ran."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

Purpose = Literal["test", "types", "lint", "build"]

# Programs with one purpose.
_PROGRAMS: dict[Purpose, str] = {
    "test": "pytest py.test unittest tox nox jest vitest mocha ava c8 nyc rspec phpunit pest bats "
    "ctest gotestsum",
    "types": "tsc tsgo vue-tsc svelte-check mypy pyright basedpyright",
    "lint": "eslint oxlint stylelint flake8 pylint rubocop golangci-lint staticcheck swiftlint "
    "shellcheck phpstan",
    "build": "tsup webpack ninja msbuild",
}
_PURPOSES = {name: purpose for purpose, names in _PROGRAMS.items() for name in names.split()}
# Programs whose subcommand or target tells the purpose.
_TASK_RUNNERS = re.compile(
    r"npm|pnpm|yarn|bun|deno|turbo|nx|ng|next|vite|astro|playwright|react-scripts|make|just|task"
    r"|mise|rake|rails|mix|go|cargo|dotnet|swift|zig|dart|flutter|bazel|cmake|sbt|composer|artisan"
    r"|manage\.py|hatch|ruff|biome|mvnw?|gradlew?|xcodebuild"
)
_TARGETS: dict[Purpose, str] = {
    "test": r"tests?|specs?|e2e|nextest|coverage|verify|jest|vitest|pytest",
    "types": r"type-?checks?|types|tsc|mypy",
    "lint": r"lint|eslint|check|clippy|vet|analyze",
    "build": r"build|compile|assemble|package",
}
# Subcommands after which a word such as "test" names a package or a program.
_OTHER_SUBCOMMANDS = re.compile(
    r"add|install|i|remove|uninstall|update|get|new|init|create|generate|list|ls|view|info|why|help"
)
_ONLY_ASKS = {"--version", "--help", "--list", "-list", "--collect-only", "--co", "--listTests"}
# What stands before the program: programs that run another, and their options.
_PREFIX = re.compile(
    r"-.*|\d+[smh]?|time|g?timeout|env|sudo|nice|xvfb-run|xcrun|npx"
    r"|bunx|uvx|uv|poetry|pdm|pipenv|bundle|coverage|run|exec|python[\d.]*|node|php|(?:ba|z)?sh"
)
_PROJECT_SCRIPT = re.compile(r"(?!/tmp/)(?:[\w./-]*/[\w.-]+|[\w.-]+\.(?:sh|py|[cm]?js|ts))")
_FILE_PRINTERS = {"cat", "head", "tail", "grep", "rg", "sed", "awk"}
_NEVER_FAIL = {"tail", "head", "tee", "cat"}  # as the later part of a pipeline
_HEREDOC_OR_COMMENT = (
    r"(?ms)<<-? *['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)|(?:^|(?<= ))# [^\n]*"
)
_OPERATORS = "();<>|&\n"
_LONGEST_SCRIPT = 16_000


class CheckCommand(NamedTuple):
    """The part of a script that tests, builds or lints."""

    text: str  # without pipes and redirections
    purposes: frozenset[Purpose]
    owns_output: bool  # the script prints no other file, which might hold an old summary
    owns_success: bool  # if the script exits 0, the command passed
    owns_failure: bool  # nothing that could fail runs after it


class _Command(NamedTuple):
    after: str  # the operator before it
    words: list[str]
    writes_file: bool = False


@lru_cache(maxsize=64)
def check_command(script: str) -> CheckCommand | None:
    """None if the script neither tests, builds nor lints."""
    try:
        commands = list(_commands(script[:_LONGEST_SCRIPT]))
    except ValueError:  # an open quote
        return None
    purposes = [_purpose(command.words) for command in commands]
    checks = [index for index, purpose in enumerate(purposes) if purpose]
    if not checks:
        return None
    later = commands[checks[-1] + 1 :]
    prints_file = any(it.after != "|" and it.words[0] in _FILE_PRINTERS for it in commands)
    saves_output = any(it.writes_file or it.words[0] == "tee" for it in commands[checks[0] :])
    return CheckCommand(
        text=" && ".join(dict.fromkeys(shlex.join(commands[index].words) for index in checks)),
        purposes=frozenset(filter(None, purposes)),
        owns_output=saves_output or not prints_file,
        owns_success=all(command.after == "&&" for command in later),
        owns_failure=all(it.after == "|" and it.words[0] in _NEVER_FAIL for it in later),
    )


def _commands(script: str) -> Iterator[_Command]:
    """The simple commands of a script, with those inside `sh -c`."""
    script = re.sub(_HEREDOC_OR_COMMENT, r"\2", script.replace("\\\n", " "))
    script = re.sub(r"\d?>&\d|\b2>>? ?[^\s;|&]+|[&\d]?>>? ?/dev/null", " ", script)
    tokens = shlex.shlex(f"{script}\n", posix=True, punctuation_chars=_OPERATORS)
    tokens.whitespace, tokens.commenters, tokens.whitespace_split = " \t\r", "", True
    command = _Command(";", [])
    for token in tokens:
        if not token or token.strip(_OPERATORS):
            command.words.append(token)
        elif "<" in token or ">" in token:
            tokens.get_token()  # the file's name
            command = command._replace(writes_file=command.writes_file or ">" in token)
        elif command.words:
            yield from _unwrapped(command)
            command = _Command(token.strip("()\n").replace("|&", "|"), [])
        elif operator := token.strip("()\n"):
            command = command._replace(after=operator)


def _unwrapped(command: _Command) -> Iterator[_Command]:
    match command.words:
        case [*_, "sh" | "bash" | "zsh", "-c" | "-lc", script]:
            for index, inner in enumerate(_commands(script)):
                yield inner if index else inner._replace(after=command.after)
        case ["if" | "then" | "else" | "do" | "{", *rest] if rest:
            yield command._replace(words=rest)
        case _:
            yield command


def _purpose(words: list[str]) -> Purpose | None:
    if _ONLY_ASKS.intersection(words):
        return None
    for index, word in enumerate(words):
        if re.match(r"[\w-]+=", word):  # an assignment, or an option with its value
            continue
        name, arguments = word.rpartition("/")[2], words[index + 1 :]
        if name in _PURPOSES:
            return _PURPOSES[name]
        if _TASK_RUNNERS.fullmatch(name):
            return _task_purpose(name, arguments)
        if name == "node" and "--test" in arguments:
            return "test"
        if name in ("docker", "podman", "docker-compose"):
            return _container_purpose(arguments)
        is_option_value = index > 0 and re.fullmatch(r"--[\w-]+|-[uwC]", words[index - 1])
        if not (_PREFIX.fullmatch(name) or is_option_value):
            return _named_purpose(name) if _PROJECT_SCRIPT.fullmatch(word) else None
    return None


def _task_purpose(program: str, arguments: list[str]) -> Purpose | None:
    """The purpose of a command such as `npm run test:unit`, `make lint` or `mvn install`."""
    if program in ("go", "cargo", "dotnet", "swift", "zig") and arguments[:1] == ["run"]:
        return None
    for index, word in enumerate(arguments):
        if word == "--" or _OTHER_SUBCOMMANDS.fullmatch(word):
            break
        is_option = word.startswith("-") and word != "--build"
        is_folder = index > 0 and arguments[index - 1] in ("--filter", "--prefix", "-C", "-w")
        if is_option or is_folder or "/" in word:
            continue
        if purpose := _PURPOSES.get(word) or _named_purpose(word):
            return purpose
    if program == "make" and all(re.fullmatch(r"all|-.*|\d+", word) for word in arguments):
        return "build"
    if re.fullmatch(r"mvnw?|xcodebuild", program) and {"install", "-scheme"} & set(arguments):
        return "build"
    return None


def _container_purpose(arguments: list[str]) -> Purpose | None:
    """The purpose of what runs in a container, as in `docker compose exec web pytest`."""
    if {"exec", "run"}.isdisjoint(arguments[:4]):
        return None
    for index, word in enumerate(arguments):
        if word in _PURPOSES or _TASK_RUNNERS.fullmatch(word):
            return _purpose(arguments[index:])
    return None


def _named_purpose(name: str) -> Purpose | None:
    """The purpose that a name such as `test:unit`, `run_tests.sh` or `testDebug` tells of."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name).lower()
    for purpose, pattern in _TARGETS.items():
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", words):
            return purpose
    return None
