"""Walks through a shell script as if it ran with no arguments, and runs nothing.

A loop's body is walked once. Where a condition cannot be decided, every branch is walked, and the
values on which they differ are marked as guesses. The result is a list of the commands that the
script would start.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from ralph_tui.scripts.agent_calls import agent_position
from ralph_tui.scripts.conditions import Conditions, Status, any_true, negated, operands
from ralph_tui.scripts.find import AGENT_NAME, AGENT_PROGRAMS
from ralph_tui.scripts.model import (
    Included,
    IterationLimit,
    IterationNumber,
    TooComplex,
    Unreadable,
)
from ralph_tui.scripts.programs import Programs
from ralph_tui.scripts.repo_files import RepoFiles, read_script_text
from ralph_tui.scripts.state import LONGEST_VALUE, ShellState
from ralph_tui.scripts.syntax import parse, source_of, statements
from ralph_tui.scripts.values import Unknown, Values
from ralph_tui.scripts.words import Expander

_MOST_STEPS = 5000
_MOST_OTHER_SCRIPTS = 100_000  # characters
_MOST_ITEMS = 20
_AGENT_VARIABLE = re.compile(r"(?i)tool|agent|engine|cli|backend|provider|runner|harness")
_AGENT_SETTING = re.compile(
    r"(ANTHROPIC|GEMINI)_MODEL|\w+_BASE_URL|CLAUDE_CONFIG_DIR|CODEX_HOME|OPENCODE_CONFIG\w*"
)
_LIMIT_VARIABLE = re.compile(r"(?i)(\w*_)?max_?(iter|loop|run|round|cycle)[a-z]*|iterations")
_COUNTING = re.compile(r"\(\( *(?:\+\+(\w+)|(\w+) *(?:\+\+|\+= *1)|(\w+) *= *\$?\3 *\+ *1) *\)\)")
_BOUND = re.compile(r"(?:\.\.|<=?|-l[te]|seq(?: +[01])?) *\"?(?:(\d{1,9})\b|\$?\{?(\w+))")

Action = Callable[[], Status]


class Command(Struct, frozen=True):
    """A command that the script would start."""

    words: list[str]
    stdin: str
    cwd: Path
    in_loop: bool
    limit: int | None  # of the outermost loop around it; 0 for none
    is_agent: bool
    settings: dict[str, str] = {}  # the variables that an agent reads
    outer: list[str] = []  # the command that is given this one as text, as in `sh -c`


class Trace(Struct):
    commands: list[Command] = []
    stop_phrases: list[str] = []  # what the script searches for in order to leave its loop
    named_files: list[str] = []
    can_switch_agent: bool = False  # a variable holds the agent's name


class _Jump(Exception):
    """An `exit`, `return`, `break` or `continue`."""

    def __init__(self, keyword: str, status: Status) -> None:
        self.keyword = keyword
        self.status = status


class Interpreter:
    def __init__(
        self, root: Path, script: Path, cwd: Path, *, agent: str = "", assumes_nothing: bool = False
    ) -> None:
        """For a script that can start several agents, `agent` stands in for its default.

        With `assumes_nothing`, the script may have any arguments, and any file may exist.
        """
        self.values = Values()
        self.trace = Trace()
        self._root, self._agent = root, agent
        self._state = ShellState(self.values, script, cwd, knows_arguments=not assumes_nothing)
        files = RepoFiles(root, script)
        self.programs = Programs(self.values, self._state, files, knows_files=not assumes_nothing)
        self._expander = Expander(self.values, self._state, self._output_of)
        self._searches: list[str] = []
        self._conditions = Conditions(self.values, self.programs.test_file, self._searches.append)
        self._functions: dict[str, Node] = {}
        self._running: list[str] = []  # the functions and scripts that have not returned
        self._shadowed: list[dict[str, list[str]]] = []  # by `local`, in each running function
        self._limits: list[int | None] = []  # of the loops around the current command
        self._stdin = ""
        self._steps = 0
        self._other_scripts_size = 0
        self._has_started_agent = False

    def walk(self, script: Node) -> Trace:
        with suppress(_Jump):
            self._run(script)
        return self.trace

    def value_of(self, variable: str) -> str:
        return self.values.likely("".join(self._state.lookup(variable) or ())) or ""

    # Statements

    def _run(self, node: Node, redirects: Sequence[Node] = ()) -> Status:
        self._steps += 1
        if self._steps > _MOST_STEPS or len(self._state.output) > LONGEST_VALUE:
            raise TooComplex
        children = statements(node)
        # The grammar hangs a redirection on a whole list or pipeline. It is the last command's.
        match node.type:
            case "redirected_statement":
                body = node.child_by_field_name("body")
                own = [child for child in children if child != body]
                return self._run_with_heredoc_tail(body, [*own, *redirects])
            case "list":
                left, right = partial(self._run, children[0]), children[-1]
                operator = source_of(node.children[1])
                return self._run_list(left, operator, partial(self._run, right, redirects))
            case "pipeline":
                stages = [partial(self._run, child) for child in children[:-1]]
                return self._run_pipeline([*stages, partial(self._run, children[-1], redirects)])
            case "negated_command":
                return negated(self._run(children[0], redirects))
            case "command":
                return self._run_command(node, redirects)
        with self._redirected(redirects):
            return self._run_compound(node, children)

    def _run_compound(self, node: Node, children: list[Node]) -> Status:
        match node.type:
            case "variable_assignment":
                self._assign(node)
            case "declaration_command":
                self._declare(node)
            case "unset_command":
                for child in children:
                    self._state.assign(source_of(child), [])
            case "function_definition":
                self._functions[source_of(children[0])] = children[1]
            case "if_statement":
                return self._choose(self._if_branches(node))
            case "case_statement":
                return self._choose(self._case_branches(node))
            case "for_statement" | "c_style_for_statement" | "while_statement":
                self._run_loop(node)
            case "subshell":
                self._state.output += self._output_of(node)
                return None
            case "test_command" | "compound_statement" if source_of(node).startswith("(("):
                if counting := _COUNTING.match(source_of(node)):
                    self._count(next(filter(None, counting.groups())))
                return None
            case "test_command":
                words = ["".join(map(self._expander.value, word)) for word in operands(node)]
                self._note_files(words)
                return self._conditions.test(words)
            case _:
                return self._run_all(children)
        return True

    def _run_all(self, nodes: Sequence[Node]) -> Status:
        status: Status = True
        for node in nodes:
            status = self._run(node)
        return status

    def _run_pipeline(self, stages: Sequence[Action]) -> Status:
        outer_stdin = self._stdin
        try:
            for stage in stages[:-1]:
                self._stdin = self._captured(stage)
            return stages[-1]()
        finally:
            self._stdin = outer_stdin

    def _captured(self, action: Action) -> str:
        earlier, self._state.output = self._state.output, ""
        try:
            action()
            return self._state.output
        finally:
            self._state.output = earlier

    def _output_of(self, subshell: Node) -> str:
        def run() -> None:
            for child in statements(subshell):
                if child.type == "file_redirect":  # as in $(<file)
                    name = self._expander.value(child.named_children[-1])
                    self._state.output += self.programs.read(name)
                    continue
                try:
                    self._run(child)
                except _Jump:
                    return

        before = self._state.snapshot()
        output = self._captured(run)
        before.written = self._state.written
        self._state.restore(before)
        return output

    # Redirections

    def _run_with_heredoc_tail(self, body: Node | None, redirects: list[Node]) -> Status:
        """The grammar puts the rest of a here-document's first line inside its redirection."""
        action: Action = partial(self._run, body, redirects) if body else lambda: True
        for heredoc in (node for node in redirects if node.type == "heredoc_redirect"):
            if right := heredoc.child_by_field_name("right"):
                operator = source_of(heredoc.child_by_field_name("operator"))
                action = partial(self._run_list, action, operator, partial(self._run, right))
            for pipe in (node for node in heredoc.named_children if node.type == "pipeline"):
                action = partial(self._run_pipeline, [action, partial(self._run, pipe)])
        return action()

    @contextmanager
    def _redirected(self, redirects: Sequence[Node]) -> Iterator[None]:
        outer_stdin, target, appends = self._stdin, None, False
        for redirect in _flattened(redirects):
            operator = source_of(next(child for child in redirect.children if not child.is_named))
            descriptor = source_of(redirect.child_by_field_name("descriptor"))
            operand = next(iter(redirect.children_by_field_name("destination")), None)
            if redirect.type == "heredoc_redirect":
                self._stdin = self._here_document(redirect, strips_tabs=operator == "<<-")
            elif redirect.type == "herestring_redirect":
                self._stdin = self._expander.value(redirect.named_children[-1]) + "\n"
            elif operator == "<":
                self._stdin = self.programs.read(self._expander.value(operand))
            elif descriptor in ("", "1"):
                target = "/dev/null" if operator == ">&" else self._expander.value(operand)
                appends = operator.endswith(">>")
        earlier = self._state.output
        if target is not None:
            self._state.output = ""
        try:
            yield
        finally:
            self._stdin = outer_stdin
            if target is not None:
                self.programs.write(target, self._state.output, appends=appends)
                self._state.output = earlier

    def _here_document(self, redirect: Node, *, strips_tabs: bool) -> str:
        parts = {child.type: child for child in redirect.named_children}
        if not (body := parts.get("heredoc_body")):
            return ""
        before_body = (redirect.text or b"")[: body.start_byte - redirect.start_byte]
        indent = before_body.rpartition(b"\n")[2].decode(errors="replace")
        text = (indent + source_of(body)).rstrip("\t")
        if strips_tabs:
            text = re.sub(r"(?m)^\t+", "", text)
        is_quoted = re.search(r"['\"\\]", source_of(parts.get("heredoc_start")))
        return text if is_quoted else self._expander.here_document(text)

    # Variables

    def _assign(self, node: Node) -> None:
        name, value = source_of(node.child_by_field_name("name")), node.child_by_field_name("value")
        if re.fullmatch(rf'"?\$\(\( *\$?{re.escape(name)} *\+ *1 *\)\)"?', source_of(value)):
            self._count(name)
            return
        is_array = value is not None and value.type == "array"
        if value and is_array:
            items = self._expander.words(statements(value))
        else:
            items = [self._expander.value(value)]
        if source_of(node.children[1]) == "+=":
            old = self._state.lookup(name) or []
            items = [*old, *items] if is_array else ["".join([*old[:1], *items])]
        is_first = name not in self._state.variables
        if is_first and _AGENT_VARIABLE.search(name) and "".join(items) in AGENT_PROGRAMS:
            self.trace.can_switch_agent = True
            items = [self._agent] if self._agent else items
        elif _LIMIT_VARIABLE.fullmatch(name) and not self.values.likely("".join(items)):
            items = [self.values.of(IterationLimit())]
        match self.values.parts("".join(items)):
            case [Unknown(kind="choice")]:  # Its name tells the user more than its command.
                items = [self.values.unknown(f"${name}")]
        self._note_files(items)
        self._state.assign(name, items)

    def _declare(self, node: Node) -> None:
        is_local = self._shadowed and node.children[0].type in ("local", "declare", "typeset")
        for child in statements(node):
            name = source_of(child.child_by_field_name("name") or child)
            if is_local:
                self._shadowed[-1].setdefault(name, self._state.variables.get(name, []))
            if child.type == "variable_assignment":
                self._assign(child)
            elif is_local:
                self._state.assign(name, [""])

    def _count(self, name: str) -> None:
        self._state.assign(name, [self.values.of(IterationNumber())])

    def _note_files(self, words: Sequence[str]) -> None:
        for word in words:
            is_document = re.fullmatch(r"[^\n]{1,300}\.(md|json|ya?ml|txt)", word)
            if is_document and (path := self.programs.locate(word)):
                self.trace.named_files.append(path)

    # Branches

    def _if_branches(self, node: Node) -> Iterator[tuple[Action, Action]]:
        children = statements(node)
        clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
        for clause in (node, *clauses):
            own = [child for child in statements(clause) if child not in clauses]
            then = next((child.start_byte for child in clause.children if child.type == "then"), 0)
            condition = [child for child in own if child.start_byte < then]
            yield partial(self._run_all, condition), partial(self._run_all, own[len(condition) :])

    def _case_branches(self, node: Node) -> Iterator[tuple[Action, Action]]:
        value = self._expander.value(node.child_by_field_name("value"))

        def matches(patterns: list[Node]) -> Status:
            globs = map(self._expander.value, patterns)
            return any_true([self._conditions.matches(value, glob) for glob in globs])

        for item in (child for child in node.named_children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            body = [child for child in statements(item) if child not in patterns]
            yield partial(matches, patterns), partial(self._run_all, body)

    def _run_list(self, left: Action, operator: str, right: Action) -> Status:
        before = self._state.output
        start = self._position()
        status = left()
        if operator == "&&":
            second = self._choose(iter([(lambda: status, right)]), start)
            return negated(any_true(map(negated, (status, second))))
        match self.values.parts(self._state.output[len(before) :]):
            case [Included() as file]:  # as in `cat notes.md || echo "No notes yet"`
                fallback = self.values.shown(self._walk_aside(right))
                self._state.output = before + self.values.of(replace(file, fallback=fallback))
                return True
        if status is None:  # Commands mostly succeed.
            self._walk_aside(right)
            return None
        return status or self._choose(iter([(lambda: True, right)]), start)

    def _walk_aside(self, action: Action) -> str:
        """Walks a branch that is unlikely to be taken, and gives what it would print."""
        before = self._state.snapshot()
        with suppress(_Jump):
            action()
        printed = self._state.output[len(before.output) :]
        self._state.restore(before)
        return printed

    def _position(self) -> tuple[int, int]:
        """How many searches have been made, and how many variables read."""
        return len(self._searches), len(self._state.names_read)

    def _choose(
        self, branches: Iterator[tuple[Action, Action]], start: tuple[int, int] | None = None
    ) -> Status:
        """Walks each branch that may be taken, given as its condition and its body.

        `start` is the position before the condition, if that has been walked already.
        """
        outcomes: list[ShellState] = []
        is_certain = True
        status: Status = True
        for condition, body in branches:
            first_search, first_name = start or self._position()
            holds = condition()
            if holds is False:
                continue
            phrases, names = self._searches[first_search:], self._state.names_read[first_name:]
            is_certain = is_certain and holds is True
            before = self._state.snapshot()
            try:
                status = body()
            except _Jump as jump:
                if jump.keyword == "break" or (jump.keyword == "exit" and jump.status):
                    self.trace.stop_phrases += phrases
                # Until the agent starts, an `exit` only refuses a missing argument or file.
                if is_certain and (jump.keyword != "exit" or self._has_started_agent):
                    raise
                self._state.restore(before)
                if is_certain:
                    self._state.require(names)
                continue
            outcomes.append(self._state.snapshot())
            if holds:
                break
            self._state.restore(before)
        else:
            outcomes.insert(0, self._state.snapshot())  # No branch need be taken.
        self._state.merge(outcomes)
        return status if is_certain else None

    # Loops

    def _run_loop(self, node: Node) -> None:
        body = node.child_by_field_name("body")
        assert body
        header = (node.text or b"")[: body.start_byte - node.start_byte].decode(errors="replace")
        if node.type == "while_statement":
            first_search = len(self._searches)
            holds = self._run_all([child for child in statements(node) if child != body])
            self.trace.stop_phrases += self._searches[first_search:]
            if holds is header.startswith("until") and not _BOUND.search(header):
                return
        elif node.type == "c_style_for_statement":
            self._count(re.findall(r"\w+", header + " i")[1])
        elif not self._run_for_each(node, body, header):
            return
        self._limits.append(self._take_limit(header))
        try:
            self._run_body(body)
        finally:
            self._limits.pop()

    def _run_for_each(self, node: Node, body: Node, header: str) -> bool:
        """Walks a loop over a few fixed words. True if it is another kind, still to be walked."""
        name = source_of(node.child_by_field_name("variable"))
        items = self._expander.words(node.children_by_field_name("value"))
        if not re.search(r"\bin\b", header):
            items = self._state.lookup("@") or []
        if _BOUND.search(header) or items[:1] == ["1"]:
            self._count(name)
            return True
        if len(items) > _MOST_ITEMS or any("*" in (self.values.certain(it) or "*") for it in items):
            self._state.assign(name, [self.values.unknown(f"${name}")])
            return True
        for item in items:
            self._state.assign(name, [item])
            if not self._run_body(body):
                break
        return False

    def _run_body(self, body: Node) -> bool:
        """False if it ends the loop."""
        try:
            self._run(body)
        except _Jump as jump:
            if jump.keyword not in ("break", "continue"):
                raise
            return jump.keyword == "continue"
        return True

    def _take_limit(self, header: str) -> int | None:
        """The loop's bound. From here on, its variable stands for the run's own limit."""
        bound = _BOUND.search(header)
        if bound and bound[1]:
            return int(bound[1])
        names = [bound[2]] if bound else filter(_LIMIT_VARIABLE.fullmatch, self._state.variables)
        for name in names:
            value = self.values.certain("".join(self._state.lookup(name) or ())) or ""
            limit = self.values.of(IterationLimit())
            if name == "1":
                self._state.arguments = [limit]
            elif not name.isdecimal():
                self._state.assign(name, [limit])
            return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else None
        return 0 if re.match(r"while +(true|:)", header) else None

    # Commands

    def _run_command(self, node: Node, outer_redirects: Sequence[Node]) -> Status:
        redirects = [*node.children_by_field_name("redirect"), *outer_redirects]
        nodes = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        for redirect in _flattened(redirects):  # The grammar gives it the words that follow it.
            nodes += redirect.children_by_field_name("destination")[1:]
            nodes += redirect.children_by_field_name("argument")
        words = self._expander.words(nodes)
        self._note_files(words)
        for prefix in (child for child in node.children if child.type == "variable_assignment"):
            if _AGENT_SETTING.fullmatch(source_of(prefix.child_by_field_name("name"))):
                self._assign(prefix)
        with self._redirected(redirects):
            return self._start(words) if words else True

    def _start(self, words: list[str]) -> Status:
        name, arguments = words[0].replace(self.values.guess, ""), words[1:]
        if name in self._functions and name not in self._running:
            return self._call(name, self._functions[name], arguments)
        match name:
            case "exit" | "return" | "break" | "continue":
                code = self.values.certain("".join(arguments[:1]) or "0")
                raise _Jump(name, None if code is None else code == "0")
            case "shift":
                self._state.arguments = self._state.arguments and self._state.arguments[1:]
                return True
            case "test" | "[":
                return self._conditions.test([word for word in arguments if word != "]"])
            case "read":
                return self._read(arguments)
            case "eval":
                return self._evaluate(" ".join(arguments))
            case "grep" | "egrep" | "rg":
                self._searches += [word for word in arguments if not word.startswith("-")][:1]
        if agent_position([self.values.shown(word) for word in words]) is not None:
            return self._start_program(words, is_agent=True)
        for position, word in enumerate(words[:-1], 1):
            if re.fullmatch(r"-\w*c", word) and AGENT_NAME.search(words[position]):
                return self._evaluate_inside(words[:position], words[position])  # bash -c "…"
        if self._walk_other_script(name, arguments):
            return None
        return self._start_program(words, is_agent=False)

    def _start_program(self, words: list[str], *, is_agent: bool) -> Status:
        limit = self._limits[0] if self._limits else None
        in_loop = bool(self._limits)
        command = Command(words, self._stdin, self._state.cwd, in_loop, limit, is_agent)
        if is_agent:
            names = filter(_AGENT_SETTING.fullmatch, self._state.variables)
            settings = {name: "".join(self._state.variables[name]) for name in names}
            command = replace(command, settings=settings)
        self.trace.commands.append(command)
        self._has_started_agent |= is_agent
        output, status = self.programs.run(words, self._stdin)
        self._state.output += output
        return status

    def _call(self, name: str, body: Node, arguments: list[str]) -> Status:
        outer_arguments, self._state.arguments = self._state.arguments, arguments
        self._running.append(name)
        self._shadowed.append({})
        try:
            return self._run(body)
        except _Jump as jump:
            if jump.keyword != "return":
                raise
            return jump.status
        finally:
            self._running.pop()
            self._state.variables.update(self._shadowed.pop())
            self._state.arguments = outer_arguments

    def _read(self, arguments: list[str]) -> Status:
        names = [word for word in arguments if word.isidentifier()] or ["REPLY"]
        reads_all = "" in arguments and any(re.fullmatch(r"-\w*d", word) for word in arguments)
        for name in names:
            value = self._stdin.strip() if reads_all else self.values.unknown(f"${name}")
            self._state.assign(name, [value])
        return None

    def _evaluate(self, text: str) -> Status:
        try:
            script = parse(text)
        except Unreadable:
            return None
        return self._run(script)

    def _evaluate_inside(self, wrapper: list[str], text: str) -> Status:
        first = len(self.trace.commands)
        status = self._evaluate(text)
        for index, command in enumerate(self.trace.commands[first:], first):
            self.trace.commands[index] = replace(command, outer=wrapper)
        return status

    def _walk_other_script(self, name: str, arguments: list[str]) -> bool:
        """Walks a script of the repo that this one sources or starts. False if it is none."""
        is_sourced = name in ("source", ".")
        if name in ("source", ".", "bash", "sh", "exec") and arguments:
            name, *arguments = arguments
        path = self.programs.locate(name) if is_sourced or name.endswith(".sh") else None
        # An environment file holds keys, which must not reach a prompt or the screen.
        if not path or path in self._running or re.search(r"\benv\b", os.path.basename(path)):
            return False
        try:
            text = read_script_text(self._root / path)
            self._other_scripts_size += len(text)
            if self._other_scripts_size > _MOST_OTHER_SCRIPTS:
                return False
            script = parse(text)
        except Unreadable:
            return False
        if is_sourced:
            self._call(path, script, arguments or self._state.arguments or [])
            return True
        before = self._state.snapshot()
        self._state.script = self._root / path
        with suppress(_Jump):
            self._call(path, script, arguments)
        before.output, before.written = self._state.output, self._state.written
        self._state.restore(before)
        return True


def _flattened(redirects: Sequence[Node]) -> Iterator[Node]:
    for redirect in redirects:
        yield redirect
        yield from _flattened(redirect.children_by_field_name("redirect"))
