import ast
import subprocess
import sys

import pytest

from tests.support.stage import PROJECT

LAYERS = [
    {"cli"},
    {"ui", "engine", "demo", "report"},
    {"project"},
    {"prompts"},
    {"rules"},
    {"control"},
    {"journal"},
    {"config"},
    {"agents", "plans", "git"},
    {"process"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}


def imports(package):
    for path in (PROJECT / "ralph_tui" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("package", sorted(DEPTH))
def test_imports_point_one_way(package):
    names = [name.split(".") for name in imports(package)]
    ours = {parts[1] for parts in names if parts[0] == "ralph_tui"} & DEPTH.keys() - {package}
    assert {other for other in ours if DEPTH[other] <= DEPTH[package]} == set()
    assert package == "ui" or "textual" not in {parts[0] for parts in names}


@pytest.mark.parametrize("command", ["status", "abort", "--help"])
def test_quick_commands_import_nothing_heavy(repo, command):
    argv = [sys.executable, "-X", "importtime", "-m", "ralph_tui", command]
    log = subprocess.run(argv, cwd=repo.path, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"textual", "git", "markdown_it", "yaml", "psutil", "watchfiles"}
