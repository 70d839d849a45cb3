"""`completion`: a script for bash, zsh or fish, made from the tables of commands and options."""

import re
from argparse import Namespace
from collections.abc import Iterator
from shlex import quote

from msgspec import Struct

from ralph_tui.cli.commands import COMMANDS, DASHBOARD, Command
from ralph_tui.config.options import OPTIONS, Option
from ralph_tui.config.values import Expected
from ralph_tui.errors import UsageError


class _Word(Struct, frozen=True):
    """A flag, or with no leading dash a positional."""

    name: str
    help: str
    metavar: str = ""

    @property
    def is_flag(self) -> bool:
        return self.name.startswith("-")

    @property
    def choices(self) -> str:
        return self.metavar.replace("|", " ") if "|" in self.metavar else ""

    @property
    def takes_file(self) -> bool:
        return self.metavar.endswith(("PATH", "FILE"))


def completion(arguments: Namespace) -> int:
    scripts = {"bash": _bash, "zsh": _zsh, "fish": _fish}
    if arguments.shell not in scripts:
        cause = f"There is no completion for {arguments.shell}." if arguments.shell else "No shell."
        raise UsageError(cause, "Name bash, zsh or fish, as in `ralph-tui completion zsh`.")
    print(scripts[arguments.shell](), end="")
    return 0


def _words(command: Command) -> Iterator[_Word]:
    yield _Word("-C", "work in DIR", "DIR")
    yield _Word("--help", "show the help")
    if command is DASHBOARD:
        yield _Word("--version", "show the version")
    for own in command.arguments:
        yield _Word(own.name, own.help, own.metavar)
    for option in OPTIONS if command.takes_options else ():
        for name in filter(None, (option.short, option.flag) if option.has_flag else ()):
            yield _Word(name, option.help, _choices(option) or option.metavar)


def _choices(option: Option) -> str:
    """A reader of choices lists them when it refuses a value, as `one, two or three`."""
    try:
        option.read(None)
    except Expected as expected:
        if re.fullmatch(r"[\w-]+(, [\w-]+)* or [\w-]+", str(expected)):
            return re.sub(", | or ", "|", str(expected))
    return ""


def _valued_flags() -> list[str]:
    """Those that can stand before the command, and whose value is not it."""
    return [word.name for word in _words(DASHBOARD) if word.metavar]


_BASH = """\
_ralph_tui() {
    local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]}
    local command= flags= offer= i line
    COMPREPLY=()
    # Bash makes three words of --flag=value.
    if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
            --) return ;;
            %(valued)s) [[ ${COMP_WORDS[i+1]} == = ]] && ((i++)); ((i++)) ;;
            -*) ;;
            *) command=${command:-${COMP_WORDS[i]}} ;;
        esac
    done
    case $command in
%(cases)s
    esac
    [[ $cur == -* ]] && offer=$flags
    case $offer in
        -f|-d) compopt -o filenames 2>/dev/null; set -- "$offer" ;;
        *) set -- -W "$offer" ;;
    esac
    while IFS= read -r line; do COMPREPLY+=("$line"); done < <(compgen "$@" -- "$cur")
}
complete -F _ralph_tui ralph-tui
"""


def _bash() -> str:
    def offer(word: _Word) -> str:
        return quote("-f" if word.takes_file else "-d" if word.metavar == "DIR" else word.choices)

    def case(command: Command) -> Iterator[str]:
        flags = [word for word in _words(command) if word.is_flag]
        positionals = [offer(word) for word in _words(command) if not word.is_flag]
        if command is DASHBOARD:
            positionals = [quote(" ".join(other.name for other in COMMANDS))]
        yield f"{quote(command.name)})"
        yield f"    flags={quote(' '.join(word.name for word in flags))}"
        yield "    case $prev in"
        yield from (
            f"        {word.name}) offer={offer(word)} ;;" for word in flags if word.metavar
        )
        yield from (f"        *) offer={first} ;;" for first in positionals[:1])
        yield "    esac ;;"

    cases = (f"        {line}" for command in (DASHBOARD, *COMMANDS) for line in case(command))
    return _BASH % {"valued": "|".join(_valued_flags()), "cases": "\n".join(cases)}


_ZSH = """\
#compdef ralph-tui
_ralph_tui() {
    local command= i
    local -a commands=(
%(commands)s
    )
    for ((i = 2; i < CURRENT; i++)); do
        case $words[i] in
            --) return 1 ;;
            %(valued)s) ((i++)) ;;
            -*) ;;
            *) command=${command:-$words[i]} ;;
        esac
    done
    case $command in
%(cases)s
    esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _ralph_tui "$@"
else
    compdef _ralph_tui ralph-tui
fi
"""


def _zsh() -> str:
    def spec(word: _Word) -> str:
        listed = f"({word.choices})" if word.choices else " "
        action = "_files" if word.takes_file else "_files -/" if word.metavar == "DIR" else listed
        value = f":{word.metavar}:{action}" if word.metavar else ""
        if not word.is_flag:
            return value
        equals = "=" if value and word.name.startswith("--") else ""
        help = re.sub(r"[][\\:]", r"\\\g<0>", word.help)
        return f"*{word.name}{equals}[{help}]{value}"

    def case(command: Command) -> str:
        first = ":command: " if command.name else ":command:{_describe command commands}"
        specs = map(quote, (first, *map(spec, _words(command))))
        return " \\\n            ".join(
            (f"        {quote(command.name)}) _arguments", *specs, ";;")
        )

    return _ZSH % {
        "commands": "\n".join(f"        {quote(f'{c.name}:{c.help}')}" for c in COMMANDS),
        "valued": "|".join(_valued_flags()),
        "cases": "\n".join(map(case, (DASHBOARD, *COMMANDS))),
    }


_FISH = """\
function __ralph_tui_in --argument-names wanted
    set -l words (commandline -opc)
    set -l found
    contains -- -- $words; and return 1
    while set -q words[2]
        if contains -- $words[2] %(valued)s
            set -e words[1]
        else if not string match -q -- '-*' $words[2]
            set found $words[2]
            break
        end
        set -e words[1]
    end
    test "$found" = "$wanted"
end
complete -c ralph-tui -f
%(rules)s
"""


def _fish() -> str:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"

    def rule(word: _Word) -> str:
        listed = "(__fish_complete_directories)" if word.metavar == "DIR" else word.choices
        values = "-F" if word.takes_file else f"-f -a {quoted(listed)}" if listed else "-f"
        if not word.is_flag:
            return values
        name = f"-l {word.name[2:]}" if word.name.startswith("--") else f"-s {word.name[1:]}"
        return f"{name} -d {quoted(word.help)}" + (f" -r {values}" if word.metavar else "")

    rules = [("", f"-a {command.name} -d {quoted(command.help)}") for command in COMMANDS]
    rules += [(c.name, rule(word)) for c in (DASHBOARD, *COMMANDS) for word in _words(c)]
    lines = (
        f"complete -c ralph-tui -n {quoted(f'__ralph_tui_in {name}'.strip())} {text}"
        for name, text in rules
    )
    return _FISH % {"valued": " ".join(_valued_flags()), "rules": "\n".join(lines)}
