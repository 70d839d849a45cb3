"""The manual and the program list the same things, and every link leads somewhere."""

import re
import shlex
import tomllib
from typing import get_args

import pytest
from markdown_it import MarkdownIt

from ralph_tui.cli.commands import cli
from ralph_tui.cli.main import main
from ralph_tui.config.options import OPTIONS, Options
from ralph_tui.config.thresholds import DEFAULTS
from ralph_tui.journal.events import EXIT_CODES, Verdict
from ralph_tui.ui.keys import KEYS
from tests.support.command_line import parse
from tests.support.options_table import options_table
from tests.support.stage import PROJECT, checklist

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
SOURCE = PROJECT / "ralph_tui"
COMMANDS = ["", *cli.commands]  # With no command, it opens the dashboard.
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def manual(name):
    return (PROJECT / "docs" / f"{name}.md").read_text()


def rows(name, first_heading):
    """The cells of every table on a page whose first column has this heading."""
    tables = re.findall(
        rf"^\| {re.escape(first_heading)} .*\n.*\n((?:\|.*\n)+)", manual(name), re.M
    )
    assert tables
    lines = "".join(tables).splitlines()
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def code(text):
    return re.findall(r"`([^`]+)`", text)


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", text))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def fences(page, *languages):
    return [it.content for it in tokens(page) if it.type == "fence" and it.info in languages]


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = filter(None, (it.attrGet("href") or it.attrGet("src") for it in inline))
    return [target for target in targets if "://" not in target]


def anchors(page):
    found = tokens(page)
    headings = (found[n + 1].content for n, it in enumerate(found) if it.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_rows():
    listed = rows("commands", "Command")
    return {code(row[0])[0].removeprefix("ralph-tui").split(" ")[0]: row for row in listed}


def test_commands():
    assert list(command_rows()) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_flags_are_those_of_its_help(command, capsys):
    usage, own, _ = command_rows()[command]
    documented = flags(own) | {"-h", "--help", "-C"}
    if usage.endswith("*"):
        documented |= flags(" ".join(row[1] for row in rows("config", "Key")))
    assert main([*command.split(), "--help"]) == 0
    helped = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.M)
    assert documented == flags(" ".join(helped))


def test_the_table_of_options_is_up_to_date():
    assert options_table() in manual("config"), "Run `python -m tests.support.options_table`."


def test_alert_kinds():
    documented = {kind for row in rows("alerts", "Kind") for kind in code(row[0])}
    assert documented == {*DEFAULTS, "review", "lane"}  # A held task's two have no threshold.


def test_verdicts_and_exit_codes():
    assert tuple(code(row[0])[0] for row in rows("alerts", "Verdict")) == get_args(Verdict)
    codes = rows("commands", "Code")
    assert {code(name)[0]: int(number) for number, name, _ in codes if name} == EXIT_CODES


def test_dashboard_keys():
    documented = [tuple(row) for row in rows("dashboard", "Key | Does")]
    assert sorted(documented) == sorted((f"`{key.shown}`", key.help) for key in KEYS if key.shown)


def test_variables():
    source = "".join(path.read_text() for path in (SOURCE / "engine").rglob("*.py"))
    real = set(re.findall(r'"(RALPH_[A-Z]+)"', source))
    assert {code(row[0])[0] for row in rows("config", "Variable")} == real
    assert set(re.findall(r"RALPH_[A-Z]+", manual("stability"))) == real


def test_the_reports_json_fields(repo, agent, loop, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    loop()
    page = manual("reports")
    named = {*code(re.sub(r"```.*?```", "", page, flags=re.S)), *re.findall(r'"(\w+)":', page)}
    report, runs = ralph.report(), ralph("runs", "--json").json
    assert {*report, *report["iterations"][0], *runs["runs"][0]} <= named


def test_the_map_names_every_package_and_only_real_files():
    mapped = {name for row in rows("architecture", "In") for name in code(row[0])}
    packages = {path.parent for path in SOURCE.glob("*/**/__init__.py")}
    assert mapped == {f"{path.relative_to(SOURCE)}/" for path in packages}
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", manual("architecture")):
        assert (SOURCE / name).exists() or (PROJECT / name).exists(), name


def test_examples_parse():
    shell = "".join(it for page in PAGES for it in fences(page, "sh", "bash", "powershell"))
    lines = re.findall(r"^ralph-tui\b(.*?)(?: [|>] .*)?$", shell, re.M)
    configs = [tomllib.loads(it) for page in PAGES for it in fences(page, "toml")]
    assert lines and configs
    for line in lines:
        parse(shlex.split(line, comments=True))
    for config in configs:
        Options(**{key: OPTIONS[key].type.read(value) for key, value in config.items()})


@each_page
def test_links_and_anchors_resolve(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_and_the_test_command_of_ci():
    readme, *pages = PAGES
    assert set(pages) <= {PROJECT / link for link in links(readme)}
    (command,) = re.findall(r"^.*pytest.*$", readme.read_text(), re.M)
    assert f"\n{command} || exit\n" in (PROJECT / ".ci/run").read_text()
