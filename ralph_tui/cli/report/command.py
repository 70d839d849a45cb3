"""`report`: one run, in the format asked for."""

from argparse import Namespace

from ralph_tui.cli.report.as_html import as_html
from ralph_tui.cli.report.as_json import as_json
from ralph_tui.cli.report.as_markdown import as_markdown
from ralph_tui.cli.report.as_text import as_text
from ralph_tui.cli.report.digest import digest
from ralph_tui.errors import UsageError
from ralph_tui.record.past import find_run
from ralph_tui.record.store import Store
from ralph_tui.repo.git import Repo
from ralph_tui.text import plain


def report(arguments: Namespace) -> int:
    asked = [f"--{name}" for name in ("json", "markdown", "html") if getattr(arguments, name)]
    if len(asked) > 1:
        raise UsageError(f"A report has one format, not {' and '.join(asked)}.", "Keep one.")
    repo = Repo.open(arguments.directory)
    summed = digest(repo, find_run(Store(repo.state_dir), arguments.run))
    if arguments.html:
        page = as_html(summed, repo)
    elif arguments.markdown:
        page = as_markdown(summed)
    else:
        page = as_json(summed) if arguments.json else as_text(summed)
    print(plain(page))
    return 0
