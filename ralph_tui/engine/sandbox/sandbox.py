"""One work tree's sandbox: turns a job into the same job, confined."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.base import Needs
from ralph_tui.config.options import reviewer_options
from ralph_tui.config.sandbox import HINTS, engine_program, image_for, named_paths
from ralph_tui.config.setup import Setup
from ralph_tui.engine.sandbox import engines, guarded, mounts, protection, toolchains
from ralph_tui.engine.sandbox.mounts import View, real
from ralph_tui.engine.sandbox.protection import guard, hide_records
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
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
_TRIAL_SECONDS = 60
_NO_NEEDS = Needs()


class Sandbox:
    """Runs one job at a time. A service's has a `name` of its own, and cannot commit."""

    def __init__(self, setup: Setup, repo: Repo, name: str = "work") -> None:
        self._setup, self._repo, self._options = setup, repo, setup.options
        self._commits = name == "work"
        self._program = engine_program(setup.options)
        self._is_container = setup.options.sandbox != "bwrap"
        self._home = real(Path.home())
        if self._home.is_relative_to(repo.root):
            raise RalphError(
                f"The sandbox cannot hide the home folder: it is within {repo.root}.",
                "Run in a repository that does not hold it.",
            )
        self._private = protection.folder_for(repo) / name
        self._record = self._private.with_suffix(".job")
        protection.settle(repo, self._record, move_new=False)
        self.close()
        for folder in ("home", "tmp", "nothing"):
            (self._private / folder).mkdir(mode=0o700, parents=True)
        self._tools: list[Path] = []
        if not self._is_container:
            self._tools = toolchains.toolchains(os.environ.get("PATH", ""), repo.root, self._home)
            self._tools += (Path(os.environ[it]) for it in _CERTIFICATES if os.environ.get(it))

    def close(self) -> None:
        protection.settle(self._repo, self._record)
        mounts.remove(self._private)

    def prove(self) -> None:
        """Raises unless it starts, with git and every agent of the run in it."""
        reviewing = replace(self._setup, options=reviewer_options(self._options))
        agents = [self._setup.agent, *([reviewing.agent] * (self._options.review is not None))]
        script = (
            'for it; do command -v "$it" >/dev/null || { echo "$it is not in it" >&2; exit 1; }'
        )
        argv = ("/bin/sh", "-c", f"{script}; done", "sh", "git", *(it.program for it in agents))
        job = Job(argv, self._repo.root, dict(os.environ), Path(os.devnull))
        with self.confine(job, lambda _: None, self._setup.agent.needs) as trial:
            try:
                done = subprocess.run(
                    trial.argv,
                    env=trial.env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_TRIAL_SECONDS,
                    start_new_session=True,
                )
                said = done.stderr.decode(errors="replace").strip()
                problem = done.returncode and (said or f"exit code {done.returncode}")
            except (OSError, subprocess.TimeoutExpired) as error:
                problem = getattr(error, "strerror", "it did not answer")
        if problem:
            kind = self._options.sandbox
            raise RalphError(
                f"The {kind} sandbox cannot start: {one_line(problem, 400).rstrip('.')}.",
                HINTS[kind],
            )

    @contextmanager
    def confine(
        self,
        job: Job,
        notice: Callable[[str], object],
        needs: Needs = _NO_NEEDS,
        reads: Sequence[Path] = (),
    ) -> Iterator[Job]:
        """Leave only once the job has ended."""
        try:
            yield self.wrap(job, needs, reads)
        finally:
            for text in protection.settle(self._repo, self._record):
                notice(text)

    def wrap(self, job: Job, needs: Needs = _NO_NEEDS, reads: Sequence[Path] = ()) -> Job:
        protection.settle(self._repo, self._record, move_new=False)  # a service that died
        git = guarded.GitSettings(self._repo)
        view = self._view(git, needs)
        for path in named_paths(self._options.sandbox_read, self._repo.root):
            view.protect(path)
        sources = [path for path in (self._setup.plan, self._setup.prompt_file) if path]
        left = guard(view, self._repo, git, needs, sources, commits=self._commits)
        hide_records(view, self._repo, self._private / "nothing")
        view.show([self._repo.state_dir / "no-push.gitconfig", *reads])
        name = f"ralph-tui-{os.urandom(6).hex()}"
        removal: tuple[str, ...] = (
            (self._program, "rm", "--force", name) if self._is_container else ()
        )
        if self._options.sandbox == "podman":
            removal += ("--time=0",)
        replace(left, remove_container=removal).save(self._record)
        mounts.prepare_mount_points(view, self._private)
        passed = self._variables(job, needs)
        fixed = {"HOME": str(self._home), "TMPDIR": "/tmp", "PWD": str(job.cwd)}
        if not self._is_container:
            words = engines.bwrap_words(self._program, view, job.cwd)
            return replace(job, argv=(*words, *job.argv), env=passed | fixed)
        variables = [*sorted(passed.keys() - fixed.keys()), *map("=".join, fixed.items())]
        words = engines.container_words(
            self._program,
            view,
            job.cwd,
            name=name,
            image=image_for(self._options),
            variables=variables,
        )
        return replace(job, argv=(*words, *job.argv))  # The client needs the whole environment.

    def _variables(self, job: Job, needs: Needs) -> dict[str, str]:
        named = (*_VARIABLES, *needs.variables, *self._options.sandbox_env)
        named += () if self._is_container else _HOST_VARIABLES
        return {
            name: value
            for name, value in job.env.items()
            if value != os.environ.get(name)  # set by us
            or any(fnmatchcase(name, pattern) for pattern in named)
        }

    def _view(self, git: guarded.GitSettings, needs: Needs) -> View:
        view, repo, home = View(), self._repo, self._home
        if not self._is_container:
            view.show(toolchains.SYSTEM)
        view.place(self._private / "tmp", Path("/tmp"), writable=True)
        view.place(self._private / "home", home, writable=True)
        view.show([repo.root], writable=True)
        if (plan := self._setup.plan) and not plan.is_relative_to(repo.root):
            view.show([plan], writable=True)
        view.show(named_paths(self._options.sandbox_write, repo.root), writable=True)
        view.show(named_paths(self._options.sandbox_read, repo.root))
        view.show([*self._tools, *git.needs(), home / ".config/git/ignore"])
        view.show([repo.common_dir, *filter(None, [self._setup.prompt_file])])
        mounts.put(self._private / "home", Path(".gitconfig"), os.fsencode(git.habits()))
        self._admit_agent(view, needs)
        return view

    def _admit_agent(self, view: View, needs: Needs) -> None:
        home, inside = self._home, self._private / "home"
        for folder in needs.folders:  # No settings are left over from the job before.
            if (home / folder).is_relative_to(home):
                mounts.remove(mounts.make_way(inside, (home / folder).relative_to(home)))
        for name in needs.copied:
            if (home / name).is_file() and (home / name).is_relative_to(home):
                mounts.put(inside, (home / name).relative_to(home), (home / name).read_bytes())
        for name in needs.state:
            if name.endswith("/"):
                (home / name).mkdir(parents=True, exist_ok=True)
        view.show((home / name for name in needs.state), writable=True)
        view.show(home / name for name in needs.settings)
        for name in (*needs.settings, *needs.copied):
            view.protect(home / name)
