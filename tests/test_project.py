import pytest

from ralph_tui.project.check_commands import suggest_checks

SCRIPT = '{"scripts": {"test": "vitest run"}}'


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({}, []),
        ({"pyproject.toml": "[project]"}, []),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, ["uv run pytest"]),
        ({"test_a.py": "", "Makefile": "lint check: a\n"}, ["make check", "pytest"]),
        ({"Makefile": "test := 1\n.PHONY: test\nunit-test:\n"}, []),
        ({"package.json": SCRIPT}, ["npm test"]),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, ["pnpm test"]),
        ({"package.json": SCRIPT, "bun.lock": ""}, ["bun run test"]),
        ({"package.json": SCRIPT.replace("vitest run", "echo no test specified")}, []),
        ({"package.json": "[1]"}, []),
        ({"package.json": "{"}, []),
        ({"Cargo.toml": "", "go.mod": ""}, ["cargo test", "go test ./..."]),
        ({"mvnw": "", "gradlew": ""}, ["./mvnw test", "./gradlew test"]),
        ({"App.sln": "", "Project.swift": ""}, ["dotnet test", "tuist test"]),
    ],
)
def test_the_projects_own_checks_are_recognised(tmp_path, files, checks):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert suggest_checks(tmp_path) == checks
