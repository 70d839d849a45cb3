"""The rules of docs/architecture.md about what may import what, and what lives where."""

import ast
import re
import subprocess
import sys

import pytest

from tests.support.stage import PROJECT

SOURCE = PROJECT / "ralph_tui"
LAYERS = [
    {"cli"},
    {"ui", "engine", "demo", "report"},
    {"project"},
    {"prompts"},
    {"rules"},
    {"control"},
    {"journal", "trackers"},
    {"config"},
    {"agents", "plans", "git", "scripts"},
    {"process"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
PLATFORM_MODULES = {"psutil", "fcntl", "ctypes", "resource", "platform"}
# It plays an agent, so it stands for a program that is not ours.
SCRIPTED_AGENT = SOURCE / "demo" / "agent.py"


def nodes(path):
    return ast.walk(ast.parse(path.read_text()))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def outside(package):
    return [path for path in SOURCE.rglob("*.py") if not path.is_relative_to(SOURCE / package)]


def runs_git(node):
    """A call such as `repo.run("status")`, or a command line such as `["git", "status"]`."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        on_a_repo = re.search(r"(?i)repo|home", ast.unparse(node.func.value))
        return node.func.attr == "run_bytes" or (
            node.func.attr == "run" and on_a_repo and node.args
        )
    if isinstance(node, ast.List | ast.Tuple) and len(node.elts) > 1:
        program, word = map(ast.unparse, node.elts[:2])
        return program == "'git'" and re.fullmatch(r"'[a-z-]+'|\*\w+", word)
    return False


def test_every_package_has_a_layer():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == DEPTH.keys()


@pytest.mark.parametrize("package", sorted(DEPTH))
def test_imports_point_one_way(package):
    names = [parts for path in (SOURCE / package).rglob("*.py") for parts in imports(path)]
    ours = {parts[1] for parts in names if parts[0] == "ralph_tui"} & DEPTH.keys() - {package}
    assert {other for other in ours if DEPTH[other] <= DEPTH[package]} == set()


@pytest.mark.parametrize(
    ("package", "modules"), [("ui", {"textual"}), ("git", {"git"}), ("process", PLATFORM_MODULES)]
)
def test_a_library_is_used_by_one_package(package, modules):
    assert [
        path for path in outside(package) if modules & {parts[0] for parts in imports(path)}
    ] == []


def test_git_commands_live_in_one_package():
    found = {path for path in SOURCE.rglob("*.py") if any(map(runs_git, nodes(path)))}

    assert SOURCE / "git" / "branches.py" in found
    assert found.intersection(outside("git")) - {SCRIPTED_AGENT} == set()


def test_the_engine_changes_git_only_through_its_guard():
    changes = re.compile(
        r"\b(branches\.(create|delete|move|fast_forward|switch\w*|(at|de)tach_head)"
        r"|commits\.((un)?stage|commit_index|commit_only|copy_commits|\w+_merge|re\w+_index)"
        r"|worktrees\.(add|remove)_worktree)\(|import .*\bput_back\b"
    )

    found = [path for path in outside("git") if changes.search(path.read_text())]

    assert found == [SOURCE / "engine" / "gate" / "safe_git.py"]


def test_only_the_terminal_driver_uses_textuals_internals():
    def is_private(parts):
        return parts[0] == "textual" and any(part.startswith("_") for part in parts)

    found = [path for path in SOURCE.rglob("*.py") if any(map(is_private, imports(path)))]

    assert found == [SOURCE / "ui" / "driver.py"]


def test_platform_code_lives_in_one_package():
    asks_the_system = re.compile(r"sys\.platform|os\.name\b|/proc/|CLOCK_BOOTTIME")
    assert [path for path in outside("process") if asks_the_system.search(path.read_text())] == []


@pytest.mark.parametrize(
    ("command", "exit_code", "says"),
    [("status", 0, "idle"), ("abort", 1, "No run is live"), ("--help", 0, "doctor")],
)
def test_quick_commands_import_nothing_heavy(repo, command, exit_code, says):
    argv = [sys.executable, "-X", "importtime", "-m", "ralph_tui", command]
    done = subprocess.run(argv, cwd=repo.path, capture_output=True, text=True)
    log = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    said = done.stdout + "\n".join(set(done.stderr.splitlines()) - set(log))
    imported = {line.rpartition("|")[2].strip() for line in log}

    assert (done.returncode, says in said, "Traceback" in said) == (exit_code, True, False)
    assert "ralph_tui.cli.main" in imported
    assert not imported & {"textual", "git", "markdown_it", "yaml", "psutil", "watchfiles"}
