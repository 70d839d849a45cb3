"""Puts the guarded files out of a job's reach, and leaves git what it needs to commit."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph_tui.agents.base import Needs
from ralph_tui.engine.sandbox import guarded
from ralph_tui.engine.sandbox.aftermath import Aftermath, link_text
from ralph_tui.engine.sandbox.mounts import View, real
from ralph_tui.files import write_atomically
from ralph_tui.git.repo import Repo


def guard(
    view: View,
    repo: Repo,
    git: guarded.GitSettings,
    needs: Needs,
    sources: Sequence[Path],
    *,
    commits: bool,
) -> Aftermath:
    """`sources` may be edited, but not turned into links: the engine would read what they name."""
    if repo.git_dir != repo.common_dir or not commits:
        view.protect(repo.common_dir)
    controls = dict(_open_for_commits(view, repo)) if commits else {}
    for name, text in needs.insists_on.items():
        if (folder := (repo.root / name).parent).is_dir() and not folder.is_symlink():
            controls[repo.root / name] = text
    stand_ins = [path for path in controls if not os.path.lexists(path)]
    for path in stand_ins:
        _stand_in(path, controls[path])
    named = [
        path
        for path in git.controls()
        if (view.can_write(path) or view.can_write(path.parent))
        and not repo.root.is_relative_to(real(path))
    ]
    pointer = repo.root / ".git"
    paths = [*controls, *guarded.in_work_tree(repo.root), *named]
    for path in (*paths, *filter(Path.is_file, [pointer])):
        view.protect(path)
    if not commits:  # A service lasts the whole run, in which the user makes files too.
        return Aftermath()
    inside = (path for path in sources if path.is_relative_to(repo.root))
    known = filter(os.path.lexists, (pointer, *paths, *inside))
    return Aftermath(
        stand_ins={bytes(path): controls[path] for path in stand_ins},
        known={bytes(path): link_text(path) for path in known},
        missing=tuple(bytes(path) for path in named if not os.path.lexists(path)),
    )


def hide_records(view: View, repo: Repo, covers: Path) -> None:
    """Read-only would not do: a socket still answers. Lanes that start later are hidden too."""
    writable = view.can_write(repo.git_dir)
    folders = (repo.state_dir, repo.common_dir / "ralph-tui", repo.common_dir / "worktrees")
    for index, folder in enumerate(folders):
        (cover := covers / str(index)).mkdir(exist_ok=True)
        view.protect(folder, cover)
    view.place(repo.git_dir, repo.git_dir, writable=writable)


def _open_for_commits(view: View, repo: Repo) -> Iterator[tuple[Path, str | None]]:
    """Yields the controls in the folders that it opens, each with its stand-in."""
    is_linked = repo.git_dir != repo.common_dir
    if is_linked:
        view.show((repo.common_dir / name for name in guarded.SHARED_FOR_COMMITS), writable=True)
    for git_dir in (repo.git_dir, *guarded.submodule_git_dirs(repo.git_dir)):
        view.show([git_dir], writable=True)
        own = is_linked and git_dir == repo.git_dir
        controls = guarded.LINKED_GIT_CONTROLS if own else guarded.GIT_CONTROLS
        yield from ((git_dir / name, text) for name, text in controls.items())


def _stand_in(path: Path, text: str | None) -> None:
    if text is None:
        path.mkdir()
    else:  # Git, which may be running, dies of an empty commondir.
        write_atomically(path, text.encode())
