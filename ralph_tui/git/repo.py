"""Opens a repository, and runs git beside a working agent: with no lock taken and no hook run.

GitPython only starts the processes. Its object layer keeps helper processes alive and is slow on
long logs, so the other modules here parse git's machine-readable output instead.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Self

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.git.interrupt import GitInterrupted, can_be_interrupted, interruptible
from ralph_tui.process.locks import await_heirs, inheritable_lock
from ralph_tui.process.marked_tree import new_mark

_DISK_FAULTS = ("No space left", "Out of diskspace", "quota exceeded", "Read-only file system")
_LEFTOVER_SECONDS = 10  # A daemon that git started, such as a signing agent, may keep the lock.
_LONGEST_REASON = 1000
_SETTINGS = (
    "color.ui=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "diff.autoRefreshIndex=false",
    "diff.suppressBlankEmpty=false",
    "gc.auto=0",
    "log.showSignature=false",
    "maintenance.auto=false",
)
_ENVIRONMENT = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
# A hook or an alias that starts us passes these on. They would aim git at other files.
_NOT_INHERITED = (
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
)
# These change the work tree and may talk as they go. If we are killed, the broken pipe would end
# them halfway, so a shell does the listening. Only their complaints are passed on.
_SEEN_THROUGH = ("checkout", "cherry-pick", "commit", "merge", "reset")
_ROLLED_BACK = ("checkout", "cherry-pick", "merge", "read-tree")
_LISTENER = 'said=$("$@" 2>&1 >/dev/null); code=$?; printf %s "$said" >&2; exit $code'
# Python keeps bytes that are not UTF-8 as lone surrogates, which JSON cannot hold.
_TO_PRIVATE_USE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_TO_SURROGATE = {private: surrogate for surrogate, private in _TO_PRIVATE_USE.items()}
_extra_settings: ContextVar[Sequence[str]] = ContextVar("extra_settings", default=())


class GitError(RalphError):
    """Git is missing, refused the repository, or failed."""


class NotARepo(GitError):
    """No git repository is around the directory."""


def own_environment() -> dict[str, str]:
    """Ours, for a program whose git must act on the work tree in which it is started."""
    return {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}


@contextmanager
def extra_settings(settings: Sequence[str]) -> Iterator[None]:
    """Config, as KEY=VALUE, for every command that this thread runs inside."""
    token = _extra_settings.set(settings)
    try:
        yield
    finally:
        _extra_settings.reset(token)


def decode(raw: bytes) -> str:
    """Git's bytes as text that a journal can store and that `os_name` turns back."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode(errors="surrogateescape").translate(_TO_PRIVATE_USE)


def os_name(text: str) -> str:
    """A decoded name as the file system spells it. Arguments to `Repo.run` need no such step."""
    return text if text.isascii() else text.translate(_TO_SURROGATE)


class Repo(Struct, frozen=True):
    root: Path
    git_dir: Path
    common_dir: Path  # differs from git_dir in a linked worktree

    @classmethod
    def open(cls, directory: Path) -> Self:
        """The work tree around a directory. Commands that need no more never load GitPython."""
        if not os.path.isdir(directory):
            raise GitError(f"{directory} is not a directory.", "Check the path.")
        questions = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir")
        answers = _locate(directory, *questions).split("\n")
        if len(answers) != len(questions):  # A folder's name holds a line break.
            answers = [_locate(directory, question) for question in questions]
        return cls(*((directory / answer).resolve() for answer in answers))

    @classmethod
    def at(cls, directory: Path) -> Self:
        """For commands that need no repository, or make one. Nothing is checked."""
        return cls(directory, directory / ".git", directory / ".git")

    @property
    def state_dir(self) -> Path:
        return self.git_dir / "ralph-tui"

    @property
    def own_refs(self) -> str:
        """Git's per-worktree refs would not do: a gc in another worktree overlooks them."""
        worktree = "" if self.git_dir == self.common_dir else f"worktrees/{self.git_dir.name}/"
        return f"refs/ralph-tui/{worktree}"

    def run(
        self, *args: str, env: Mapping[str, str] | None = None, input: str | bytes | None = None
    ) -> str:
        """What git prints, without the last line break."""
        return decode(self.run_bytes(*args, env=env, input=input)).removesuffix("\n")

    def run_bytes(
        self,
        *args: str,
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        limit: int | None = None,
    ) -> bytes:
        """Exactly what git prints. With a `limit`, git is ended after that many bytes."""
        if isinstance(input, str):
            input = os.fsencode(os_name(input))
        if not _changes_work_tree(args):
            return self._execute(args, env, input, limit)
        with inheritable_lock(self.common_dir / "refs") as lock, self._rollback(args):
            return self._execute(args, env, input, limit, lock)

    def _rollback(self, args: tuple[str, ...]) -> AbstractContextManager[None]:
        if args[0] not in _ROLLED_BACK or not can_be_interrupted():
            return nullcontext()
        from ralph_tui.git.rollback import rolled_back_if_interrupted

        return rolled_back_if_interrupted(self, args)

    def _execute(
        self,
        args: tuple[str, ...],
        env: Mapping[str, str] | None,
        input: bytes | None,
        limit: int | None,
        inherited: tuple[int, ...] = (),
    ) -> bytes:
        if not os.access(self.root, os.X_OK):  # GitPython would run in our own directory instead.
            raise GitError(f"{self.root} is gone or cannot be entered.", "Restore the folder.")
        try:
            from git.cmd import Git
            from git.exc import CommandError
        except ImportError as error:
            raise _no_git() from error

        unset = [word for name in _NOT_INHERITED if name in os.environ for word in ("-u", name)]
        mark, started_at = new_mark(), time.time()
        variables = {**_ENVIRONMENT, **(env or {}), mark: "1"}
        # GitPython can add to the environment but not take from it.
        clean = ["env", *unset, *map("=".join, variables.items())] if unset else []
        listener = ["/bin/sh", "-c", _LISTENER, "sh"] if _changes_work_tree(args) else []
        all_settings = (*_SETTINGS, *_extra_settings.get())
        settings = [word for setting in all_settings for word in ("-c", setting)]
        try:
            running = Git(self.root).execute(
                [
                    *listener,
                    *clean,
                    _program(os.environ.get("PATH")),
                    *settings,
                    *map(os_name, args),
                ],
                as_process=True,
                istream=None if input is None else subprocess.PIPE,
                env=variables,
                pass_fds=inherited,
                start_new_session=True,  # out of reach of the terminal's Ctrl+C
            )
        except (CommandError, OSError, ValueError) as error:
            raise GitError(f"git could not be started: {error}") from error
        process: subprocess.Popen[bytes] | None = running.proc
        assert process is not None
        try:
            with interruptible(process.pid, mark, lambda: process.returncode == 0):
                output, complaint = _communicate(process, input, limit)
        except GitInterrupted:
            from ralph_tui.git.stale_locks import clear_stale_locks

            clear_stale_locks(self, started_at)
            raise
        if process.returncode and len(output) != limit:
            command = next((word for word in args if word[:1] != "-" and "=" not in word), "")
            reason = _reason(complaint, process.returncode)
            if any(words in reason for words in _DISK_FAULTS):
                raise GitError(
                    f"git {command} failed: {reason}.", "Check free space and permissions."
                )
            raise GitError(f"git {command} failed: {reason}")
        return output

    def await_leftover_git(self) -> None:
        """Waits for a merge, checkout or commit that has outlived a killed engine."""
        await_heirs(self.common_dir / "refs", _LEFTOVER_SECONDS)

    def position(self) -> tuple[str, str]:
        """HEAD's commit (empty before the first) and its branch (empty when detached)."""
        if (branch := branch_from_file(self.git_dir)) and (
            head := tip_from_file(self.common_dir, branch)
        ):
            return head, branch
        try:
            answer = self.run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
            head, ref = answer.split("\n")[:2]
        except GitError:
            head, ref = "", self.run("symbolic-ref", "HEAD")
        return head, ref.removeprefix("refs/heads/") if ref.startswith("refs/") else ""

    def head(self) -> str:
        return self.position()[0]

    def branch(self) -> str:
        return self.position()[1]

    def watch_dirs(self) -> list[Path]:
        """Where a move of HEAD shows, watched without recursion. Ask again after each change."""
        heads = self.common_dir / "refs" / "heads"
        folders = Path(os_name(self.branch())).parents
        candidates = [
            self.git_dir,
            self.git_dir / "logs",
            self.git_dir / "reftable",
            self.common_dir,
            self.common_dir / "reftable",
            *(heads / folder for folder in folders),
            heads,
        ]
        return [path for path in dict.fromkeys(candidates) if path.is_dir()]


def _changes_work_tree(args: tuple[str, ...]) -> bool:
    return args[0] in _SEEN_THROUGH or (args[0] == "read-tree" and "-u" in args)


def _communicate(
    process: subprocess.Popen[bytes], input: bytes | None, limit: int | None
) -> tuple[bytes, bytes]:
    if limit is None:
        return process.communicate(input)
    assert process.stdout is not None and input is None
    output = os.fdopen(process.stdout.fileno(), "rb", closefd=False).read(limit)
    if len(output) == limit:
        process.kill()
    return output, process.communicate()[1]


@lru_cache(maxsize=1)
def _program(path: str | None) -> str:
    """Found once: else each start tries every folder on PATH."""
    found = shutil.which("git", path=path)
    return found if found and os.path.isabs(found) and "=" not in found else "git"


def _locate(directory: Path, *questions: str) -> str:
    return read_quickly(directory, "rev-parse", *questions)


def read_quickly(directory: Path, *args: str) -> str:
    """What a read-only command prints. It does not load GitPython, so the first frame may ask."""
    if not shutil.which("git"):
        raise _no_git()
    try:
        result = subprocess.run(
            ["git", *args],
            cwd=directory,
            env=own_environment() | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
        )
    except OSError as error:
        raise GitError(
            f"git cannot run in {directory}: {error.strerror}.", "Check the folder's permissions."
        ) from error
    if result.returncode:
        raise _refusal(directory.absolute(), _reason(result.stderr, result.returncode))
    return os.fsdecode(result.stdout).removesuffix("\n")


def _refusal(directory: Path, reason: str) -> GitError:
    if "dubious ownership" in reason or "unsafe repository" in reason:
        return GitError(
            f"git does not trust the repository at {directory}: another user owns it.",
            "If you trust it, run `git config --global --add safe.directory` with its root.",
        )
    if "not a git repository" in reason:
        return NotARepo(
            f"{directory} is not in a git repository.",
            "Run `git init` there, or name a repository with -C.",
        )
    if "work tree" in reason or "bare repository" in reason:
        return GitError(
            f"{directory} is a bare repository or a git directory: it has no work tree.",
            "Run ralph-tui in a checkout.",
        )
    return GitError(f"git cannot open {directory}: {reason}", "See what `git status` says there.")


def _no_git() -> GitError:
    return GitError("git was not found on PATH.", "Install git and try again.")


def _reason(complaint: bytes, code: int) -> str:
    # Git lists the files that an error is about on indented lines below it.
    lines = decode(complaint).strip().replace(":\n\t", ": ").replace("\n\t", ", ").splitlines()
    errors = [line.partition(": ")[2] for line in lines if line.startswith(("fatal: ", "error: "))]
    return "; ".join(errors[:3] or lines[-1:])[:_LONGEST_REASON] or f"exit code {code}"


_ON_A_BRANCH = "ref: refs/heads/"
_HEX = set("0123456789abcdef")


def branch_from_file(git_dir: Path) -> str:
    head = _line(git_dir / "HEAD")
    return head.removeprefix(_ON_A_BRANCH) if head.startswith(_ON_A_BRANCH) else ""


def tip_from_file(common_dir: Path, branch: str) -> str:
    commit = _line(common_dir / f"refs/heads/{branch}")
    return commit if len(commit) in (40, 64) and _HEX.issuperset(commit) else ""


def _line(path: Path) -> str:
    with suppress(OSError, ValueError), path.open("rb", buffering=0) as file:
        return file.read(1024).decode("ascii").removesuffix("\n")
    return ""
