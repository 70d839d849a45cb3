"""One work tree's sandbox: turns a job into the same job, confined."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.base import Needs
from ralph_tui.config.options import other_agents
from ralph_tui.config.sandbox import check_agent_can_commit, engine_program, image_for, named_paths
from ralph_tui.config.setup import Setup
from ralph_tui.engine.sandbox import guarded, mounts
from ralph_tui.engine.sandbox.mounts import SYSTEM_PATHS, MountTable, real_path, toolchain_paths
from ralph_tui.engine.sandbox.trial import trial_command, trial_hint
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.process import containers
from ralph_tui.process.keeper_client import Job
from ralph_tui.text import one_line

_VARIABLES = (
    *("USER", "LOGNAME", "TERM", "LANG", "LANGUAGE", "LC_*", "TZ", "NO_COLOR", "CI", "EMAIL"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("GIT_AUTHOR_*", "GIT_COMMITTER_*", "GIT_CONFIG_NOSYSTEM", "RALPH_*"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
# These name things on this machine, which an image does not have.
_HOST_VARIABLES = (
    *("PATH", "SHELL", "VIRTUAL_ENV", "JAVA_HOME", "GOROOT", "PYENV_ROOT", "PYENV_VERSION"),
    *_CERTIFICATES,
)
_NO_NEEDS = Needs()


class Sandbox:
    """Confines one job at a time. A service has one with its own `name`, and cannot commit."""

    def __init__(self, setup: Setup, repo: Repo, name: str = "work") -> None:
        self._setup = setup
        self._repo = repo
        self._options = setup.options
        self._commits = name == "work"
        self._program = engine_program(setup.options)
        self._is_container = setup.options.sandbox != "bwrap"
        self._home = real_path(Path.home())
        if self._home.is_relative_to(repo.root):
            raise RalphError(
                f"The sandbox cannot hide the home folder: it is within {repo.root}.",
                "Run in a repository that does not hold it.",
            )
        self._private = guarded.sandbox_folder(repo) / name
        self._cleanup_file = self._private.with_suffix(".job")
        guarded.settle(repo, self._cleanup_file, move_new=False)
        self.close()
        for folder in ("home", "tmp", "nothing"):
            (self._private / folder).mkdir(mode=0o700, parents=True)
        self._tools: list[Path] = []
        if not self._is_container:
            self._tools = toolchain_paths(os.environ.get("PATH", ""), repo.root, self._home)
            self._tools += (Path(path) for path in map(os.environ.get, _CERTIFICATES) if path)

    def close(self) -> None:
        guarded.settle(self._repo, self._cleanup_file)
        mounts.remove_tree(self._private)

    def prove(self) -> None:
        """Raises RalphError unless the sandbox starts, confines, and lets every agent work."""
        check_agent_can_commit(self._options, self._repo)
        programs = ["git", self._setup.agent.program]
        for other in other_agents(self._options):
            programs.append(replace(self._setup, options=other).agent.program)
        argv = trial_command(self._repo, programs)
        job = Job(argv, self._repo.root, dict(os.environ), Path(os.devnull))
        with self.confine(job, lambda _: None, self._setup.agent.needs) as trial:
            error = containers.trial_error(trial.argv, trial.env)
        if error:
            kind = self._options.sandbox
            raise RalphError(
                f"The {kind} sandbox cannot start: {one_line(error, 400).rstrip('.')}.",
                trial_hint(kind, error),
            )

    @contextmanager
    def confine(
        self,
        job: Job,
        notice: Callable[[str], object],
        needs: Needs = _NO_NEEDS,
        reads: Sequence[Path] = (),
        kept: Path | None = None,
    ) -> Iterator[Job]:
        """Like `wrap`, and cleans up on exit. Leave the block only once the job has ended."""
        try:
            yield self.wrap(job, needs, reads, kept)
        finally:
            for text in guarded.settle(self._repo, self._cleanup_file):
                notice(text)

    def wrap(
        self,
        job: Job,
        needs: Needs = _NO_NEEDS,
        reads: Sequence[Path] = (),
        kept: Path | None = None,
    ) -> Job:
        """The same job, confined. It may also read the paths in `reads`.

        What it writes to the folder `needs.conversations` goes to `kept`, if that is given.
        """
        guarded.settle(self._repo, self._cleanup_file, move_new=False)  # a service that died
        git = guarded.GitSettings(self._repo)
        table = self._mount_table(git, needs)
        for path in named_paths(self._options.sandbox_read, self._repo.root):
            table.protect(path)
        sources = [path for path in (self._setup.plan, self._setup.prompt_file) if path]
        cleanup = guarded.protect_guarded_files(
            table, self._repo, git, needs, sources, commits=self._commits, folder=self._setup.folder
        )
        guarded.hide_state_dirs(table, self._repo, self._private / "nothing")
        table.show([self._repo.state_dir / "no-push.gitconfig", *reads])
        if kept:
            kept.mkdir(exist_ok=True)
            table.mount(kept, self._home / needs.conversations, writable=True)
        name = f"ralph-tui-{os.urandom(6).hex()}"
        if self._is_container:
            podman = self._options.sandbox == "podman"
            removal = containers.removal_command(self._program, name, podman=podman)
            cleanup = replace(cleanup, remove_container=removal)
        cleanup.save(self._cleanup_file)
        mounts.prepare_private_folders(table, self._private)
        return self._with_launcher(job, table, needs, name)

    def _with_launcher(self, job: Job, table: MountTable, needs: Needs, name: str) -> Job:
        """The job behind the command line of bubblewrap, or of a container with that name."""
        passed = self._passed_variables(job, needs)
        fixed = {"HOME": str(self._home), "TMPDIR": "/tmp", "PWD": str(job.cwd)}
        if not self._is_container:
            links = {link: to for link, to in table.links.items() if not table.mount_over(link)}
            words = containers.bwrap_command(self._program, table.mounts, links, job.cwd)
            return replace(job, argv=(*words, *job.argv), env=passed | fixed)
        words = containers.container_command(
            self._program,
            table.mounts,
            job.cwd,
            name=name,
            image=image_for(self._options),
            variables=[*sorted(passed.keys() - fixed.keys()), *map("=".join, fixed.items())],
        )
        return replace(job, argv=(*words, *job.argv))  # The client needs the whole environment.

    def _passed_variables(self, job: Job, needs: Needs) -> dict[str, str]:
        """The part of the job's environment that is let in."""
        patterns = [*_VARIABLES, *needs.variables, *self._options.sandbox_env]
        if not self._is_container:
            patterns += _HOST_VARIABLES
        return {
            name: value
            for name, value in job.env.items()
            if value != os.environ.get(name)  # set by us
            or any(fnmatchcase(name, pattern) for pattern in patterns)
        }

    def _mount_table(self, git: guarded.GitSettings, needs: Needs) -> MountTable:
        """All that the job may see, before the guarded files are protected."""
        table, repo, home, plan = MountTable(), self._repo, self._home, self._setup.plan
        if not self._is_container:
            table.show(map(Path, SYSTEM_PATHS))
        table.mount(self._private / "tmp", Path("/tmp"), writable=True)
        table.mount(self._private / "home", home, writable=True)
        table.show([repo.root], writable=True)
        if plan and not plan.is_relative_to(repo.root):
            table.show([plan], writable=True)
        table.show(named_paths(self._options.sandbox_write, repo.root), writable=True)
        table.show(named_paths(self._options.sandbox_read, repo.root))
        table.show([*self._tools, *git.paths_for_sandbox(), home / ".config/git/ignore"])
        table.show([repo.common_dir])
        if self._setup.prompt_file:
            table.show([self._setup.prompt_file])
        config = os.fsencode(git.config_for_sandbox())
        mounts.write_private_file(self._private / "home", Path(".gitconfig"), config)
        self._add_agent_files(table, needs)
        return table

    def _add_agent_files(self, table: MountTable, needs: Needs) -> None:
        """Lets in the agent's login, state and settings."""
        home, private_home = self._home, self._private / "home"
        for name in needs.folders:  # Emptied, so that no settings are left from the job before.
            folder = home / name
            if folder.is_relative_to(home):
                mounts.remove_tree(mounts.make_parents(private_home, folder.relative_to(home)))
        for name in needs.copied:
            file = home / name
            if file.is_file() and file.is_relative_to(home):
                mounts.write_private_file(private_home, file.relative_to(home), file.read_bytes())
        for name in needs.state:
            if name.endswith("/"):
                (home / name).mkdir(parents=True, exist_ok=True)
        table.show((home / name for name in needs.state), writable=True)
        table.show(home / name for name in needs.settings)
        for name in (*needs.settings, *needs.copied):
            table.protect(home / name)
