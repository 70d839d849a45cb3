"""Everything that a run needs, settled before it starts."""

import shlex
from pathlib import Path

from msgspec import Struct

from ralph_tui.agents.base import Agent, Launch, Request
from ralph_tui.agents.table import agent_for
from ralph_tui.config.options import Options
from ralph_tui.config.paths import relative_to_root
from ralph_tui.plans.model import PlanKind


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
    prompt_file: Path | None = None
    contract: str = ""  # a built-in prompt, used in place of any other
    planning: Planning | None = None  # the run only writes the plan

    @property
    def agent(self) -> Agent:
        return agent_for(self.options.agent, self.options.agent_command)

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
        return self.relative(self.prompt_file) or "given with --prompt"

    @property
    def own_files(self) -> list[Path]:
        """The plan and the prompt file, which are snapshotted even when git ignores them."""
        return [path for path in (self.plan, self.prompt_file) if path]

    def relative(self, path: Path | None) -> str:
        if path is None:
            return ""
        return relative_to_root(self.root, path)

    def launch(self, prompt: str, prompt_file: Path, budget_usd: float = 0) -> Launch:
        request = Request(
            root=self.root,
            git_dirs=self.git_dirs,
            prompt=prompt,
            prompt_file=prompt_file,
            model=self.options.model,
            permissions=self.options.permissions,
            extra=self.options.agent_args,
            budget_usd=budget_usd,
            confined=bool(self.options.sandbox),
        )
        return self.agent.launch(request)

    def command_line(self) -> str:
        """The agent's command, to show to the user."""
        return shlex.join(
            self.launch("{prompt}", Path("{prompt_file}"), self.options.max_cost).argv
        )
