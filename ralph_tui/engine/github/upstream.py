"""Git's side of a pull request: fetch the base, push a branch, remove it."""

from ralph_tui.engine.github.gh import PATIENCE, Delivery, NetworkCommands
from ralph_tui.errors import RalphError
from ralph_tui.git import branches, remotes
from ralph_tui.git.repo import Repo
from ralph_tui.rules.excerpt import excerpt
from ralph_tui.text import one_line

_TRANSFER_SECONDS = 1800  # A pre-push hook may run the whole test suite.


class Upstream:
    def __init__(self, commands: NetworkCommands, repo: Repo, name: str) -> None:
        self._commands = commands
        self._repo = repo
        self.name = name

    def fetch(self, base: str, patience: float = PATIENCE) -> str:
        fetching = remotes.fetch_command(self.name, base)
        ran = self._commands.run_with_retries(
            *fetching, patience=patience, timeout=_TRANSFER_SECONDS
        )
        if "couldn't find remote ref" in ran.err:
            raise RalphError(
                f"The branch {base} is not on {self.name}, so no pull request can be aimed at it.",
                f"Run `git push -u {self.name} {base}`, or start from another branch.",
            )
        if not ran.ok:
            raise RalphError(
                f"Cannot fetch {base} from {self.name}: {ran.error_text}",
                f"Make `git fetch {self.name}` work without a prompt.",
            )
        return branches.resolve(self._repo, remotes.tracking_ref(self.name, base))

    def tip(self, branch: str) -> str:
        """Empty if the remote has no such branch."""
        ref = f"refs/heads/{branch}"
        listing = self._commands.output(
            *remotes.list_branch_command(self.name, branch), patience=PATIENCE
        )
        rows = (line.partition("\t") for line in listing.splitlines())
        return next((commit for commit, _, name in rows if name == ref), "")

    def local_tip(self, branch: str) -> str:
        return branches.resolve(self._repo, f"refs/heads/{branch}")

    def has_merged(self, commit: str, base: str) -> bool:
        """Whether the remote base holds this commit, or the same files."""
        tip = self.fetch(base)
        repo = self._repo
        return branches.contains(repo, tip, commit) or branches.have_same_files(repo, commit, tip)

    def push(self, branch: str) -> Delivery | None:
        """None once it is there."""
        pushing = remotes.push_command(self.name, branch)
        ran = self._commands.run_with_retries(
            *pushing, patience=PATIENCE, timeout=_TRANSFER_SECONDS
        )
        if ran.ok:
            return None
        rejection = next((line for line in ran.out.splitlines() if line.startswith("!\t")), "")
        if "[rejected]" in rejection:
            return Delivery(
                "blocked",
                f"{branch} on {self.name} has commits that are not here, and is never overwritten. "
                "Merge them into the branch, or delete it there.",
            )
        if ran.exit_code == 1 and not rejection and self._has_hook():
            return Delivery("red", f"The pre-push hook failed:\n{excerpt(ran.out + ran.err)}")
        why = one_line(rejection.rpartition("\t")[2] + " " + ran.error_text, 700)
        return Delivery("blocked", f"Cannot push {branch} to {self.name}: {why}")

    def remove(self, branch: str, commit: str) -> None:
        """Only while it is still at the commit that was merged."""
        if self.tip(branch) == commit:
            ran = self._commands.run(*remotes.delete_command(self.name, branch, commit))
            if not ran.ok and self.tip(branch):  # GitHub may have been quicker.
                raise RalphError(ran.error_text)

    def _has_hook(self) -> bool:
        # Asked as the user's git, since our own is told that there are no hooks.
        hook = self._commands.run(*remotes.hook_path_command("pre-push")).out
        return (self._repo.root / hook.removesuffix("\n")).is_file()
