"""Parses the command line."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ralph_tui import __version__
from ralph_tui.cli.commands import COMMANDS, DASHBOARD, Command
from ralph_tui.config import values
from ralph_tui.config.options import OPTIONS, RIVALS, Option
from ralph_tui.errors import UsageError

FLAGS = {option.key: option for option in OPTIONS if option.has_flag}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Gives `handler`, `command`, `directory`, `flags` (by config key) and the command's own."""
    words = list(argv)
    for_agent = words[words.index("--") + 1 :] if "--" in words else None
    words = words[: words.index("--")] if for_agent is not None else words
    words = _with_bare_flags_filled(words)
    command = _take_command(words)
    parser = _parser(command)
    arguments, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        name = unknown[0].split("=")[0]
        if not name.startswith("-"):
            parser.error(f"unexpected argument {unknown[0]}")
        hint = values.nearest(name, parser._option_string_actions)
        raise UsageError(f"Unknown option {name}.", hint or f"See `{parser.prog} --help`.")
    arguments.command, arguments.handler = command.name, command.handler
    arguments.directory = Path(os.path.abspath(os.path.expanduser(arguments.directory)))
    if not arguments.directory.is_dir():
        raise UsageError(f"{arguments.directory} is not a directory.", "Give -C a repo's folder.")
    arguments.flags = _flags(arguments) if command.takes_options else {}
    if for_agent:
        if not command.takes_options:
            parser.error("words after -- go to an agent, and this command runs none")
        arguments.flags["agent_args"] = tuple(for_agent)
    return arguments


def read_option(option: Option, value: object, name: str = "") -> Any:
    try:
        return option.read(value)
    except values.Expected as expected:
        hint = "See `ralph-tui run --help`."
        raise UsageError(
            f"{name or option.flag} must be {expected}, not {value!r}.", hint
        ) from None


def _with_bare_flags_filled(words: list[str]) -> list[str]:
    """In `--review PROMPT.md` the file is no score."""
    bare = {option.flag for option in FLAGS.values() if option.bare}
    return [
        f"{word}=" if word in bare and not following[:1].isdigit() else word
        for word, following in zip(words, [*words[1:], ""], strict=False)
    ]


def _take_command(words: list[str]) -> Command:
    """The first word that is no option or option's value. Options may stand before it."""
    valued = {"-C", *(flag for o in FLAGS.values() if o.metavar for flag in (o.flag, o.short))}
    commands = {command.name: command for command in COMMANDS}
    index = 0
    while index < len(words):
        word = words[index]
        if word in commands:
            return commands[words.pop(index)]
        if not word.startswith("-"):
            if index and words[index - 1] not in valued and words[index - 1].startswith("--"):
                break  # The value of a misspelt option, which is the better thing to report.
            hint = values.nearest(word, commands) or "See `ralph-tui --help`."
            raise UsageError(f"Unknown command {word}.", hint)
        index += 2 if word in valued else 1
    return DASHBOARD


def _parser(command: Command) -> _Parser:
    parser = _Parser(
        prog=f"ralph-tui {command.name}".strip(),
        usage=_usage(command),
        description=_overview() if command is DASHBOARD else command.help.capitalize() + ".",
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, 2, 30),
        allow_abbrev=False,
    )
    parser.add_argument("-C", dest="directory", default=".", metavar="DIR", help="work in DIR")
    if command is DASHBOARD:
        parser.add_argument("--version", action="version", version=f"ralph-tui {__version__}")
    for own in command.arguments:
        if not own.name.startswith("-"):
            parser.add_argument(own.name, nargs=own.nargs, metavar=own.metavar, help=own.help)
        elif own.metavar:
            action = "append" if own.repeatable else "store"
            parser.add_argument(own.name, action=action, metavar=own.metavar, help=own.help)
        else:
            parser.add_argument(own.name, action="store_true", help=own.help)
    for option in FLAGS.values() if command.takes_options else ():
        names = filter(None, (option.short, option.flag))
        if not option.metavar:
            parser.add_argument(*names, action="store_const", const=True, help=option.help)
        else:
            action = "append" if option.read is values.texts else "store"
            parser.add_argument(*names, action=action, metavar=option.metavar, help=option.help)
    return parser


def _usage(command: Command) -> str:
    if command is DASHBOARD:
        return "%(prog)s [COMMAND] [options]"
    positionals = [f"[{own.metavar}]" for own in command.arguments if own.name[0] != "-"]
    for_agent = ["[-- WORDS FOR THE AGENT]"] if command.takes_options else []
    return " ".join(["%(prog)s", *positionals, "[options]", *for_agent])


def _overview() -> str:
    rows = "\n".join(f"  {command.name:<12}{command.help}" for command in COMMANDS)
    return (
        "Runs a coding agent in a loop, one task at a time, under a live dashboard.\n"
        "With no command it opens the dashboard, and spends nothing until you press space.\n\n"
        f"commands:\n{rows}"
    )


def _flags(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {key: getattr(arguments, key) for key in FLAGS}
    flags = {
        key: read_option(FLAGS[key], value) for key, value in given.items() if value is not None
    }
    file, limit = getattr(arguments, "file", None), getattr(arguments, "limit", None)
    if file and file.isdecimal() and hasattr(arguments, "limit") and limit is None:
        file, limit = None, file
    if file:
        flags["prompt_file"] = file
    if limit is not None:
        flags.setdefault("max_iterations", read_option(FLAGS["max_iterations"], limit, "N"))
    for one, other in RIVALS:
        if flags.get(one) and flags.get(other):
            raise UsageError(
                f"Both {FLAGS[one].flag} and {FLAGS[other].flag} are given.", "Keep one."
            )
    # On the command line, paths start where the user stands.
    for key in ("plan", "prompt_file", "review_prompt"):
        if flags.get(key):
            flags[key] = str(arguments.directory / os.path.expanduser(flags[key]))
    return flags
