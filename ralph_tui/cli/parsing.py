"""Adapts click to this command line, and to its shell completion.

It makes click options of the fields of `Options`, lets options stand before the command, hands
the words after `--` to the agent, and gives every usage error a hint.
"""

import glob
import os
import re
from collections import deque
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    ShellComplete,
    ZshComplete,
)

from ralph_tui.config import values
from ralph_tui.config.options import OPTIONS, OptionSpec, find_rivals, with_paths
from ralph_tui.config.values import InvalidValue, ValueType, did_you_mean
from ralph_tui.errors import UsageError
from ralph_tui.scripts.find import is_script

PROGRAM = "ralph-tui"
COMPLETION_VARIABLE = "_RALPH_TUI_COMPLETE"
ANY_PATH = click.Path(readable=False)  # It completes file names, and checks nothing.

_HELP_FLAGS = ["-h", "--help"]
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")


def run_command_line(cli: click.Group, words: Sequence[str]) -> int:
    """Runs a command, and gives its exit code.

    Click's own `main` would print errors itself, and exit 1 on Ctrl+C and on a closed pipe.
    """
    try:
        with cli.make_context(
            PROGRAM, list(words), help_option_names=_HELP_FLAGS, max_content_width=100
        ) as context:
            return cli.invoke(context) or 0
    except click.exceptions.Exit as stop:  # After --help or --version.
        return stop.exit_code


def typed(value_type: ValueType) -> dict[str, Any]:
    """The settings with which a click option or argument is read as this type of value."""

    def read(context: click.Context, parameter: click.Parameter, written: object) -> Any:
        if written is None:
            return None
        if isinstance(parameter, click.Option):
            return _read(context, parameter.opts[-1], value_type, written)
        return _read(context, parameter.human_readable_name.strip("[]"), value_type, written)

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        return [choice for choice in value_type.choices if choice.startswith(start)]

    if value_type is values.PATH:
        return {"callback": read, "type": ANY_PATH}
    return {"callback": read, "shell_complete": complete}


def _read(context: click.Context, name: str, value_type: ValueType, written: object) -> Any:
    try:
        return value_type.read(written)
    except InvalidValue as error:
        cause = f"{name} must be {error.expected}, not {written!r}."
        raise UsageError(cause, _see_help(context)) from None


class Subcommand(click.Command):
    """A command that takes `-C`, and with `run_options` all the options of a run.

    Its function is given `directory`, and with `run_options` also `flags`: the options that
    were given, by their config keys.
    """

    def __init__(self, *args: Any, run_options: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.run_options = run_options
        self.params.append(_directory_option())
        if run_options:
            self.params += _run_options()

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)
        if self.run_options:
            pieces.append("[-- AGENT_ARGS]")
        return pieces

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words, agent_args = self.prepare_words(ctx, args)
        try:
            rest = super().parse_args(ctx, words)
        except click.NoSuchOption as error:
            known = [flag for parameter in self.get_params(ctx) for flag in parameter.opts]
            hint = did_you_mean(error.option_name, known) or _see_help(ctx)
            raise UsageError(f"Unknown option {error.option_name}.", hint) from None
        except click.UsageError as error:
            raise UsageError(
                error.format_message().removesuffix(".") + ".", _see_help(ctx)
            ) from None
        if ctx.resilient_parsing:  # Completion needs no values.
            return rest
        if self.run_options:
            ctx.params["flags"] = _take_flags(ctx, agent_args)
        elif agent_args:
            raise UsageError(
                "Words after -- go to an agent, and this command runs none.", _see_help(ctx)
            )
        return rest

    def prepare_words(self, ctx: click.Context, args: list[str]) -> tuple[list[str], list[str]]:
        """The words for click to parse, and those for the agent."""
        words, agent_args = _split_agent_args(args)
        if any(word in _HELP_FLAGS for word in words):  # Whatever else is wrong.
            return ["--help"], []
        options, positionals = self.sort_words(ctx, words)
        return [*options, "--", *positionals], agent_args

    def sort_words(self, ctx: click.Context, words: list[str]) -> tuple[list[str], list[str]]:
        """Separates the options, with their values, from the positional arguments.

        By itself click would take `--dry-run` for the prompt in `-p --dry-run`, a file for the
        score in `--review PROMPT.md`, "=5" for the limit in `-n=5`, and the text of
        `note "- use tabs"` for an option.
        """
        takes_value = {
            flag
            for option in self.params
            if isinstance(option, click.Option) and not option.is_flag
            for flag in option.opts
        }
        options, positionals = [], []
        remaining = deque(words)
        while remaining:
            word = remaining.popleft()
            flag, equals, value = word.partition("=")
            if flag not in takes_value:
                if _looks_like_option(word) or word[:2] in takes_value:  # as in "-pDo it"
                    options.append(word)
                else:
                    positionals.append(word)
            elif equals:
                options += [flag, value]
            elif flag == "--review" and not (remaining and remaining[0][:1].isdigit()):
                options += [flag, ""]
            elif remaining and not _looks_like_option(remaining[0]):
                options += [flag, remaining.popleft()]
            elif not ctx.resilient_parsing:
                raise UsageError(f"{flag} needs a value.", _see_help(ctx))
        return options, positionals


class MainCommand(Subcommand, click.Group):
    """`ralph-tui` itself: the group of all commands, and with none the dashboard."""

    command_class = Subcommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # as they are declared, not by the alphabet

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands come before the long list of options."""
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def prepare_words(self, ctx: click.Context, args: list[str]) -> tuple[list[str], list[str]]:
        """Moves the command to the front, so that it gets the options that stood before it."""
        words, _ = _split_agent_args(args)
        for position, word in enumerate(words):
            if _looks_like_option(word):
                continue
            _, positionals = self.sort_words(ctx, words[: position + 1])
            if not positionals:  # The word is an option's value.
                continue
            if word in self.commands:
                before, after = args[:position], args[position + 1 :]
                if before[-1:] == ["--review"]:  # In `--review run 20`, the 20 is no score.
                    before[-1] = "--review="
                return [word, *before, *after], []
            if not ctx.resilient_parsing:
                # It may be the value of a misspelt option, which is the better thing to report.
                self.make_context(PROGRAM, words[:position], help_option_names=_HELP_FLAGS)
                hint = did_you_mean(word, self.commands) or _see_help(ctx)
                raise UsageError(f"Unknown command {word}.", hint)
        return super().prepare_words(ctx, args)


def _split_agent_args(words: list[str]) -> tuple[list[str], list[str]]:
    if "--" not in words:
        return words, []
    position = words.index("--")
    return words[:position], words[position + 1 :]


def _looks_like_option(word: str) -> bool:
    """A sentence or a negative number may start with a dash too."""
    if " " in word or _NEGATIVE_NUMBER.fullmatch(word):
        return False
    return word.startswith("-") and word != "-"


def _see_help(context: click.Context) -> str:
    if context.parent:
        return f"See `{PROGRAM} {context.info_name} --help`."
    return f"See `{PROGRAM} --help`."


@cache
def _directory_option() -> click.Option:
    def read(_context: click.Context, _parameter: click.Parameter, written: str) -> Path:
        directory = Path(os.path.abspath(os.path.expanduser(written)))
        if not directory.is_dir():
            raise UsageError(f"{directory} is not a directory.", "Give -C a repo's folder.")
        return directory

    return click.Option(
        ["-C", "directory"],
        type=click.Path(file_okay=False, readable=False),
        default=".",
        callback=read,
        metavar="DIR",
        help="Work in DIR.",
    )


@cache
def _run_options() -> list[click.Parameter]:
    return [_click_option(spec) for spec in OPTIONS.values() if spec.flags]


def _click_option(spec: OptionSpec) -> click.Option:
    text = f"{spec.help.text}."
    if spec.type is values.SWITCH:
        return click.Option(spec.flags, is_flag=True, help=text)
    is_repeatable = spec.type.is_list
    if is_repeatable:
        text += " Repeatable."
    if spec.default:
        text += f" Default: {spec.default}."
    metavar = spec.help.metavar or spec.type.metavar
    return click.Option(
        spec.flags, multiple=is_repeatable, metavar=metavar, help=text, **typed(spec.type)
    )


def _take_flags(context: click.Context, agent_args: list[str]) -> dict[str, Any]:
    """Takes the options of a run out of the command's parameters, and gives those that were set."""
    parameters = context.params
    flags = {}
    for key in OPTIONS:
        value = parameters.pop(key, None)
        if context.get_parameter_source(key) is ParameterSource.COMMANDLINE:
            flags[key] = value
    if agent_args:
        flags["agent_args"] = tuple(agent_args)

    # The positionals of `run [PROMPT_FILE] [N]` are short for two of the options.
    takes_limit = "limit" in parameters
    file, limit = parameters.pop("file", None), parameters.pop("limit", None)
    if takes_limit and limit is None and file and file.isdecimal():
        file, limit = None, _read(context, "N", values.COUNT, file)
    if file:
        flags["script" if is_script(file) else "prompt_file"] = file
    if limit is not None:
        flags.setdefault("max_iterations", limit)

    if rivals := find_rivals(flags):
        first, second = (OPTIONS[key].flag for key in rivals)
        raise UsageError(f"Both {first} and {second} are given.", "Keep one.")
    # A path starts where the user stands.
    directory = parameters["directory"]
    if flags.get("plan") and os.path.lexists(directory / flags["plan"]):  # It wins over a tracker.
        flags["plan"] = str(directory / flags["plan"])
    return with_paths(flags, lambda path: str(directory / os.path.expanduser(path)))


# Shell completion. Click's scripts ask the program for the candidates on every Tab. They do not
# complete `--flag=value`, so these classes add that.


class _Bash(BashComplete):
    def get_completion_args(self) -> tuple[list[str], str]:
        """Bash makes three words of `--flag=value`."""
        words, incomplete = super().get_completion_args()
        return [word for word in words if word != "="], incomplete


class _WholeWordComplete(ShellComplete):
    """For a shell that replaces all of `--flag=value`: each candidate must start with the flag."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        items = super().get_completions(args, incomplete)
        flag, equals, start = incomplete.partition("=")
        if not (equals and flag.startswith("-")):
            return items
        candidates = []
        for item in items:
            if item.type == "plain":
                candidates.append(item.value)
            else:
                candidates += sorted(glob.glob(glob.escape(os.path.expanduser(start)) + "*"))
        return [CompletionItem(f"{flag}={candidate}") for candidate in candidates]


class _Zsh(_WholeWordComplete, ZshComplete):
    pass


class _Fish(_WholeWordComplete, FishComplete):
    pass


_SHELLS: dict[str, type[ShellComplete]] = {"bash": _Bash, "zsh": _Zsh, "fish": _Fish}


def completion_script(cli: click.Command, shell: str) -> str:
    return _SHELLS[shell](cli, {}, PROGRAM, COMPLETION_VARIABLE).source()


def complete(cli: click.Command, request: str) -> int:
    """Answers a script's request, such as "bash_complete"."""
    shell = _SHELLS.get(request.removesuffix("_complete"))
    if shell is None:
        raise UsageError(
            f"{COMPLETION_VARIABLE} is set, but not by a completion script.", "Unset it."
        )
    print(shell(cli, {}, PROGRAM, COMPLETION_VARIABLE).complete())
    return 0
