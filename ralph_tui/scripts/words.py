"""Expands a script's words as bash would: quotes, variables and their defaults, substitutions."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from msgspec.structs import replace
from tree_sitter import Node

from ralph_tui.scripts.model import Included, TooComplex, Unreadable
from ralph_tui.scripts.state import LONGEST_VALUE, ShellState
from ralph_tui.scripts.syntax import parse, source_of
from ralph_tui.scripts.values import Values

_BREAK = "\0"  # between two words that one expansion gave
_QUOTED = "\1"  # keeps a word that is only "" from vanishing
_LONGEST_TRIMMED = 1000
_ALL_ITEMS = re.compile(r'"\$(@|\{@\}|\{\w+\[@\][^"]*\})"')
_PARAMETER = re.compile(
    r"(?P<prefix>[#!]?)(?P<name>\w+|[@*#?$!-])(?:\[(?P<index>[^\]]*)\])?"
    r"(?P<operator>:?[-=+?]|##?|%%?|//?|,,|\^\^)?(?P<rest>.*)",
    re.DOTALL,
)
_SPECIAL = re.compile(r"\\.|\$(?:[A-Za-z_]\w*|[\d@*#?$!])|\$[({]|`[^`]*`|[\"']", re.DOTALL)
_C_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")


def with_c_escapes(text: str) -> str:
    """As `printf`, `echo -e` and `$'…'` read it."""
    return re.sub(r"\\(.)", lambda found: _C_ESCAPES.get(found[1], found[0]), text)


class Expander:
    def __init__(self, values: Values, state: ShellState, output_of: Callable[[Node], str]) -> None:
        self._values = values
        self._state = state
        self._output_of = output_of

    def words(self, nodes: list[Node]) -> list[str]:
        """The arguments that these nodes give a command."""
        words: list[str] = []
        for node in nodes:
            pieces = self._expand(node, split=True).split(_BREAK)
            words += [piece.replace(_QUOTED, "") for piece in pieces if piece]
        return words

    def value(self, node: Node | None) -> str:
        """One string, as in an assignment."""
        return _joined(self._expand(node, split=False)) if node else ""

    def here_document(self, body: str) -> str:
        return _joined(self._scan(body, escaped="$`\\\n"))

    def _expand(self, node: Node, *, split: bool) -> str:
        source = source_of(node)
        match node.type:
            case "string":
                text = self._scan(source[source.index('"') + 1 : -1], escaped='$`\\\n"')
                return text if _ALL_ITEMS.fullmatch(source) else _QUOTED + text
            case "raw_string":
                return _QUOTED + source[1:-1]
            case "ansi_c_string":
                return _QUOTED + with_c_escapes(source[2:-1])
            case "concatenation" | "command_name" | "translated_string":
                return "".join(self._expand(child, split=split) for child in node.children)
            case "process_substitution":
                return self._state.new_temporary_file(self._output_of(node))
            case kind if kind in _EXPANSIONS:
                text = self._substitute(source.strip(), node)
                return re.sub(r"\s+", _BREAK, self._values.without_unset(text)) if split else text
        return re.sub(r"\\(.)", r"\1", source.replace("\\\n", ""))

    def _scan(self, text: str, *, escaped: str, has_quotes: bool = False) -> str:
        """Expands text that is in double quotes, in a here-document, or a variable's default.

        The grammar overlooks expansions in the last two, so they are found here.
        """
        pieces, position, length = [], 0, 0
        in_double_quotes = False
        while found := _SPECIAL.search(text, position):
            token, end = found[0], found.end()
            if token in ("$(", "${"):
                end = _closing_bracket(text, end - 1) + 1
                token = text[found.start() : end]
            if token[0] == "\\" and token[1] in escaped:
                token = token[1].replace("\n", "")
            elif token[0] in "$`":
                token = self._substitute(token)
            elif token == '"' and has_quotes:
                token, in_double_quotes = "", not in_double_quotes
            elif token == "'" and has_quotes and not in_double_quotes and "'" in text[end:]:
                closing = text.index("'", end)
                token, end = text[end:closing], closing + 1
            pieces += [text[position : found.start()], token]
            position, length = end, length + len(token)
            if length > LONGEST_VALUE:
                raise TooComplex
        return "".join(pieces) + text[position:]

    def _substitute(self, source: str, node: Node | None = None) -> str:
        if source.startswith("$((") and source.endswith("))"):
            return self._values.unknown(source, "context")
        if source.startswith("${"):
            return self._parameter(source[2:-1])
        if not source.startswith(("$(", "`")):
            return self._parameter(source[1:])
        try:
            node = node or parse(f"x={source}").named_children[0].named_children[1]
        except (Unreadable, IndexError):
            return self._values.unknown(source)
        output = self._output_of(node).rstrip("\n")
        match self._values.parts(output[-1:]):
            case [Included() as file]:
                return output[:-1] + self._values.of(replace(file, is_trimmed=True))
        return output

    def _parameter(self, text: str) -> str:
        found = _PARAMETER.fullmatch(text)
        if not found or found["prefix"] == "!" or (found["rest"] and not found["operator"]):
            return self._values.unknown(f"${{{text}}}")
        name, operator = found["name"], found["operator"]
        items = self._state.lookup(name)
        if found["prefix"]:
            if found["index"] in ("@", "*"):
                return str(len(items or ()))
            return self._values.unknown(f"${{{text}}}", "context")
        value = self._chosen(name, items, found["index"])
        if operator is None or operator.endswith("?"):
            return value
        if operator[-1] not in "-=+":
            return self._transformed(value, operator, found["rest"], text)

        is_empty = self._values.without_unset(value) == ""
        is_missing = is_empty if operator[0] == ":" else not items
        if is_missing == (operator[-1] == "+"):
            return "" if is_missing else value
        other = self._operand(found["rest"]) or (value if is_missing else "")
        if operator[-1] == "=":
            self._state.assign(name, [other])
        return other

    def _operand(self, text: str) -> str:
        return self._scan(text, escaped="$`\\\n\"'{}/", has_quotes=True)

    def _chosen(self, name: str, items: list[str] | None, index: str | None) -> str:
        if name in ("@", "*") or index in ("@", "*"):
            return (_BREAK if "@" in (name, index) else " ").join(items or ())
        if not items:
            return self._values.unknown(f"${name}", "unset")
        if index is None:
            return items[0]
        if index.isdecimal() and len(index) < 9:
            return "".join(items[int(index) : int(index) + 1])
        return self._values.unknown(f"${{{name}[{index}]}}")

    def _transformed(self, value: str, operator: str, rest: str, source: str) -> str:
        """A value with a part trimmed or replaced, or in another case."""
        if operator in (",,", "^^"):
            return value.lower() if operator == ",," else value.upper()
        if operator[0] == "/":
            old, new = map(self._operand, [*re.split(r"(?<!\\)/", rest, maxsplit=1), ""][:2])
            match self._values.parts(value):
                case [Included() as file]:
                    return self._values.of(replace(file, edited_with="a replacement"))
            if old and len(value) * len(new) < LONGEST_VALUE * len(old):
                return value.replace(old, new, -1 if operator == "//" else 1)
            return value
        text, pattern = self._values.certain(value), self._operand(rest)
        if text is None or len(text) > _LONGEST_TRIMMED:
            return self._values.unknown(f"${{{source}}}")
        cuts = [(text[:size], text[size:]) for size in range(len(text) + 1)]
        if operator[0] == "#":
            kept = [end for start, end in cuts if fnmatchcase(start, pattern)]
        else:
            kept = [start for start, end in cuts if fnmatchcase(end, pattern)]
        return (min if len(operator) == 2 else max)(kept, key=len, default=text)


def _joined(text: str) -> str:
    return text.replace(_BREAK, " ").replace(_QUOTED, "")


def _closing_bracket(text: str, start: int) -> int:
    """Where the bracket at `start` is closed. Those in a here-document do not count."""
    opening = text[start]
    closing = ")" if opening == "(" else "}"
    skipped = r"\\.|<<-? ?['\"]?(\w+)\b.*?\n\t*\1$|(?<= )'[^'\n]*'"
    tokens = re.compile(rf"{skipped}|[{opening}{closing}]", re.DOTALL | re.MULTILINE)
    depth = 0
    for token in tokens.finditer(text, start):
        depth += (token[0] == opening) - (token[0] == closing)
        if depth == 0:
            return token.start()
    return len(text)
