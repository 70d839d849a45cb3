"""Carries out the steps of `init` that the user took. It replaces no file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.paths import existing_path
from ralph_tui.config.save import add_keys, config_text, describe_conflicts, unsaved_keys
from ralph_tui.errors import RalphError
from ralph_tui.git.commits import commit_new
from ralph_tui.git.config import set_identity
from ralph_tui.git.init import create_repo
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.project.init_plan import PROMPT_NAME, InitPlan
from ralph_tui.project.starters import notes_text, starter_plan
from ralph_tui.prompts.contracts import contract_text


class ScaffoldResult(NamedTuple):
    """Something that was changed, or a warning about something that was not."""

    message: str
    changed: bool = True


def scaffold(init: InitPlan) -> Iterator[ScaffoldResult]:
    """Does every step but the planner's run, and reports each when it is done."""
    project = init.project
    if project.repo is None and not init.takes("repo"):
        raise RalphError("A run needs a git repository. Nothing was changed.", "Run `git init`.")

    # Decide everything first: bad input then leaves nothing behind, and a step that is asked
    # after a file was written would give another answer.
    files = _new_files(init)
    commits = init.takes("commit")
    sets_identity = init.takes("identity")
    config_to_extend = init.takes("config") and existing_path(project.root, CONFIG_NAME)
    new_keys = unsaved_keys(project.config, init.to_save)
    conflicts = describe_conflicts(project.config, init.to_save)

    repo = project.repo
    if repo is None:
        repo = create_repo(project.root)
        yield ScaffoldResult(f"Started a git repository in {project.root}")
    if sets_identity:
        author, email = init.author
        set_identity(repo, author, email)
        yield ScaffoldResult(f"Set this repo's identity to {author} <{email}>")
    for name, text in files.items():
        path = project.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
        yield ScaffoldResult(f"Wrote {name}")
    if config_to_extend:
        add_keys(config_to_extend, new_keys)
        yield ScaffoldResult(f"Added {', '.join(new_keys)} to {config_to_extend.name}")
    for conflict in conflicts:
        yield ScaffoldResult(conflict, changed=False)
    if project.own_prompt and "contract" in project.flags:
        warning = f"There is a prompt already ({project.own_prompt}), so --contract is not saved."
        yield ScaffoldResult(warning, changed=False)
    if commits:
        yield from _commit(repo, list(files))


def _commit(repo: Repo, names: Sequence[str]) -> Iterator[ScaffoldResult]:
    try:
        if committed := commit_new(repo, names, "Set up ralph-tui"):
            yield ScaffoldResult(f"Committed {', '.join(committed)}")
    except GitError as error:
        yield ScaffoldResult(f"The new files are not committed: {error.cause}", changed=False)


def _new_files(init: InitPlan) -> dict[str, str]:
    """The text of each file to create, by its name."""
    root = init.project.root
    config = config_text(init.to_save)  # Also refuses a value that no config could hold.
    files = {}
    if init.takes("prompt"):
        files[PROMPT_NAME] = contract_text(
            init.contract, init.plan_name, init.plan_kind, init.notes_name, init.options
        )
    if init.takes("notes"):
        files[init.notes_name] = notes_text(root, init.options.check)
    if init.takes("config") and not existing_path(root, CONFIG_NAME):
        files[CONFIG_NAME] = config
    if init.takes("plan") and init.plan_name.casefold() in map(str.casefold, files):
        raise RalphError(f"{init.plan_name} cannot also be the plan.", "Name another with --plan.")
    if init.takes("plan") and not init.runs_planner:
        name, text = starter_plan(init.plan_name, init.plan_kind, init.goal)
        files[name] = text
    return files
