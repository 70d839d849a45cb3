"""Everything that a run needs, settled before it starts."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Agent, Launch, Request
from ralph_tui.agents.table import agent_label
from ralph_tui.config.options import Options, options_for
from ralph_tui.plans.find import find_file
from ralph_tui.plans.model import PlanKind
from ralph_tui.scripts.model import NotFollowed, PromptPart


def from_root(root: Path, name: str) -> Path:
    return Path(os.path.normpath(root / os.path.expanduser(name)))


def relative_to_root(root: Path, path: Path) -> str:
    """The path as it is shown and stored: relative inside the root, absolute outside it."""
    if path.is_relative_to(root):
        return str(path.relative_to(root))
    return str(path)


def in_any_case(root: Path, name: str) -> Path:
    """The path of this name, or of the file that differs from it only in letter case."""
    path = from_root(root, name)
    if not path.is_relative_to(root):
        return path
    # Even if the path exists: a disk may ignore case, but git knows a file by one spelling.
    listed = find_file(root, str(path.relative_to(root))) or path
    is_respelling = str(listed).casefold() == str(path).casefold()
    return listed if is_respelling or not os.path.exists(path) else path


def existing_path(root: Path, name: str) -> Path | None:
    """Whatever has this name, in any letter case. A broken link counts."""
    path = root
    for part in Path(name).parts:
        if os.path.lexists(path / part):
            path /= part
            continue
        if not path.is_dir():
            return None
        matches = [entry for entry in os.listdir(path) if entry.casefold() == part.casefold()]
        if not matches:
            return None
        path /= min(matches)
    return path


def specs_folder(root: Path) -> Path | None:
    """The project's specs/ folder, if it holds any Markdown."""
    folder = find_file(root, "specs")
    if folder and any(folder.rglob("*.md")):
        return folder
    return None


def is_runnable(directory: Path, program: str) -> bool:
    """`directory` is where agents and checks run, and so where a relative path starts."""
    return bool(shutil.which(directory / program if os.sep in program else program))


def origin_of(origins: Mapping[str, str], *keys: str) -> str:
    """Where the values of these options come from, as in "from ralph.sh, from a flag"."""
    return ", ".join(dict.fromkeys(origins[key] for key in keys if key in origins))


class Planning(Struct, frozen=True):
    """What a plan is to be written from."""

    goal: str
    source: Path | None  # a file, or a folder of specs
    commits: bool = False  # a new plan is committed, should the planner not have


class Setup(Struct, frozen=True, kw_only=True):
    root: Path
    git_dirs: tuple[Path, ...]
    options: Options  # with the agent filled in
    plan: Path | None
    plan_kind: PlanKind | None = None
    tracker: str = ""  # the name of the one that has the tasks; `plan` is then None
    prompt_file: Path | None = None
    contract: str = ""  # a built-in prompt, used in place of any other
    planning: Planning | None = None  # the run only writes the plan
    once: bool = False  # it was started by the command `once`
    folder: str = ""  # of a monorepo, in which agents and checks run; relative to the root
    script: str = ""  # the user's own loop, which this run follows
    script_prompt: tuple[PromptPart, ...] = ()  # unless it is simply the prompt file
    script_sentinels: tuple[str, ...] | None = None  # None unless the prompt is the script's
    origins: dict[str, str] = {}  # where each setting comes from, in words, by its key
    not_followed: tuple[NotFollowed, ...] = ()  # still to be told to the user
    flags: dict[str, Any] = {}  # kept for `run --again`

    @property
    def directory(self) -> Path:
        return self.root / self.folder

    @property
    def plan_name(self) -> str:
        return self.tracker or self.relative(self.plan)

    @property
    def agent(self) -> Agent:
        return self.options.chosen_agent

    @property
    def agent_label(self) -> str:
        return agent_label(self.agent.name, self.options.model)

    @property
    def allows(self) -> str:
        if kind := self.options.sandbox:
            return f"In a {kind} sandbox: may edit this repo, run commands, use the web and commit."
        return self.agent.allows(self.options.permissions)

    @property
    def prompt_source(self) -> str:
        if self.planning:
            return "built-in planner"
        if self.contract:
            return f"built-in {self.contract} contract"
        if self.script_prompt and not self.prompt_file:
            return self.script
        return self.relative(self.prompt_file) or "given with --prompt"

    @property
    def own_files(self) -> list[Path]:
        """The plan and the prompt file, which are snapshotted even when git ignores them."""
        return [path for path in (self.plan, self.prompt_file) if path]

    def relative(self, path: Path | None) -> str:
        if path is None:
            return ""
        return relative_to_root(self.root, path)

    def for_agent(self, path: Path | None) -> str:
        """The path as a prompt gives it, from the folder in which the agent runs."""
        if path and path.is_relative_to(self.root):
            return os.path.relpath(path, self.directory)
        return self.relative(path)

    def with_plan_at(self, name: str) -> "Setup":
        """For a plan that has moved. If it is also the prompt, that has moved with it."""
        path = self.root / name
        if self.prompt_file == self.plan:
            return replace(self, plan=path, prompt_file=path)
        return replace(self, plan=path)

    def with_agent(self, choice: str) -> "Setup":
        """For the agent that is named as AGENT[:MODEL]."""
        return replace(self, options=options_for(self.options, choice))

    def with_settings_of(self, other: "Setup") -> "Setup":
        """With all that the user can change during a run. `other` may be another work tree's."""
        prompt_file = None
        if other.prompt_file:
            is_the_plan = other.prompt_file == other.plan  # which may have moved since
            prompt_file = (
                self.plan if is_the_plan else self.root / other.relative(other.prompt_file)
            )
        return replace(
            self,
            options=other.options,
            prompt_file=prompt_file,
            contract=other.contract,
            script_prompt=other.script_prompt,
            script_sentinels=other.script_sentinels,
            flags=other.flags,
        )

    def launch(
        self,
        prompt: str,
        prompt_file: Path,
        budget_usd: float = 0,
        command_env: dict[str, str] | None = None,
        session: str = "",
    ) -> Launch:
        request = Request(
            root=self.root,
            folder=self.folder,
            git_dirs=self.git_dirs,
            prompt=prompt,
            prompt_file=prompt_file,
            model=self.options.model,
            permissions=self.options.permissions,
            extra=self.options.agent_args,
            budget_usd=budget_usd,
            confined=bool(self.options.sandbox),
            command_env=command_env or {},
            session=session,
        )
        return self.agent.launch(request)

    def command_line(self) -> str:
        """The agent's command, to show to the user."""
        return shlex.join(
            self.launch("{prompt}", Path("{prompt_file}"), self.options.max_cost).argv
        )
