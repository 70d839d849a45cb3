"""Carries out the offers that the user took. It replaces no file."""

from collections.abc import Iterator, Sequence

from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.save import add_keys, config_text, sort_out
from ralph_tui.errors import RalphError
from ralph_tui.git.identity import set_identity
from ralph_tui.git.init import commit_new, create_repo
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.project.init_plan import PROMPT_NAME, Offers
from ralph_tui.project.starters import notes_text, starter_plan
from ralph_tui.project.survey import occupant
from ralph_tui.prompts.contracts import contract_text

Said = tuple[bool, str]  # whether it went well, and what happened


def scaffold(offers: Offers) -> Iterator[Said]:
    """All but the planner's run. It says each thing when it is done."""
    site = offers.site
    if site.repo is None and not offers.takes("repo"):
        raise RalphError("A run needs a git repository. Nothing was changed.", "Run `git init`.")
    # Settled first: bad input then leaves nothing behind, and each new file changes the offers.
    files, commits = _new_files(offers), offers.takes("commit")
    config = occupant(site.root, CONFIG_NAME) if offers.takes("config") else None
    new_keys, conflicts = sort_out(site.config, offers.saved)
    repo = site.repo or create_repo(site.root)
    if site.repo is None:
        yield True, f"Started a git repository in {site.root}"
    if offers.takes("identity"):
        set_identity(repo, *offers.author)
        yield True, "Set this repo's identity to {} <{}>".format(*offers.author)
    for name, text in files.items():
        path = site.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
        yield True, f"Wrote {name}"
    if config:
        add_keys(config, new_keys)
        yield True, f"Added {', '.join(new_keys)} to {config.name}"
    for conflict in conflicts:
        yield False, f"{CONFIG_NAME} conflicts. {conflict}"
    if site.prompt and "contract" in site.flags:
        yield False, f"There is a prompt already ({site.prompt}), so --contract is not saved."
    if commits:
        yield from commit(repo, list(files), "Set up ralph-tui")


def commit(repo: Repo, names: Sequence[str], message: str) -> Iterator[Said]:
    try:
        if committed := commit_new(repo, names, message):
            yield True, f"Committed {', '.join(committed)}"
    except GitError as error:
        yield False, f"The new files are not committed: {error.cause}"


def _new_files(offers: Offers) -> dict[str, str]:
    site, options, kind = offers.site, offers.options, offers.plan_kind
    files, config = {}, config_text(offers.saved)
    if offers.takes("prompt"):
        notes = offers.notes_name
        files[PROMPT_NAME] = contract_text(offers.contract, site.plan_name, kind, notes, options)
    if offers.takes("notes"):
        files[offers.notes_name] = notes_text(site.root, options.check)
    if offers.takes("config") and not occupant(site.root, CONFIG_NAME):
        files[CONFIG_NAME] = config
    if offers.takes("plan") and site.plan_name.casefold() in map(str.casefold, files):
        raise RalphError(f"{site.plan_name} cannot also be the plan.", "Name another with --plan.")
    if offers.takes("plan") and not offers.spends:
        name, text = starter_plan(site.plan_name, kind, offers.goal)
        files[name] = text
    return files
