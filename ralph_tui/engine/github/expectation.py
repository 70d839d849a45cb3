"""Tells "no CI" from "CI has not started", which look the same on a new pull request."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ralph_tui.engine.github.model import Check, Checked
from ralph_tui.git.repo import Repo
from ralph_tui.git.trees import list_tree, read_blob

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_OTHER_CI = (
    *(".buildkite", ".circleci", ".cirrus.yml", ".drone.yml", ".semaphore", ".travis.yml"),
    *(".woodpecker", ".woodpecker.yml", "Jenkinsfile", "appveyor.yml", "azure-pipelines.yml"),
)
_PULL_EVENTS = ("pull_request", "pull_request_target")
_SECONDS_IF_POSSIBLE = 60
_SECONDS_IF_UNKNOWN = 10


class Expectation(Struct, frozen=True):
    has_workflows: bool = False
    workflows: frozenset[str] = frozenset()  # those that are sure to run, by name
    other_ci: bool = False  # something besides GitHub Actions is sure to report
    grace: float = 0  # seconds to allow for checks that may or may not come

    def missing(self, checks: Sequence[Check]) -> list[str]:
        seen = {check.workflow_name for check in checks}
        other = ["the CI outside GitHub Actions"] if self.other_ci and "" not in seen else []
        return [*sorted(self.workflows - seen), *other]


def expect(repo: Repo, commit: str, base: str, merged: Sequence[Checked]) -> Expectation:
    """From the commit's CI files, and from what reported on the pull requests merged last."""
    paths = list_tree(repo, commit, ".github", *_OTHER_CI)
    files = list(filter(_WORKFLOW.fullmatch, paths))
    sure, possible = set(), False
    for path in files:
        workflow = _parse(read_blob(repo, paths[path].sha))
        chances = [_fires(event, rules, base) for event, rules in _triggers(workflow).items()]
        possible = possible or None in chances or not workflow
        if any(chances):
            sure.add(str(workflow.get("name") or path))
    configured = any(path.partition("/")[0] in _OTHER_CI for path in paths)
    reported = [any(not check.workflow_name for check in pull.checks) for pull in merged]
    other_ci = all(reported) if merged else configured
    if possible or (not other_ci and (configured or any(reported))):
        grace = _SECONDS_IF_POSSIBLE
    else:
        grace = 0 if merged or sure or other_ci else _SECONDS_IF_UNKNOWN
    return Expectation(bool(files), frozenset(sure), other_ci, grace)


def _parse(text: bytes) -> dict[str, Any]:
    import yaml

    try:
        workflow = yaml.load(text, yaml.BaseLoader)  # all strings, or `on` would be read as true
    except (yaml.YAMLError, RecursionError):
        return {}
    return workflow if isinstance(workflow, dict) else {}


def _triggers(workflow: dict[str, Any]) -> dict[str, Any]:
    events = workflow.get("on", {})
    return events if isinstance(events, dict) else dict.fromkeys(_listed(events))


def _fires(event: str, rules: Any, base: str) -> bool | None:
    """None when it depends on filters that only GitHub can be trusted to apply."""
    if event not in ("push", *_PULL_EVENTS):
        return False
    rules = dict(rules) if isinstance(rules, dict) else {}
    branches = _listed(rules.pop("branches", []))
    patterned = any(re.search(r"[*?+!\[]", branch) for branch in branches)
    if event == "push":
        only_tags = not branches and rules and rules.keys() <= {"tags", "tags-ignore"}
        if only_tags or (branches and not patterned):  # A task's branch is not listed by name.
            return False
        return None if rules or branches else True
    types = {"opened", "synchronize"}
    wanted = types.intersection(_listed(rules.pop("types", list(types))))
    if not wanted or (branches and not patterned and base not in branches):
        return False
    return None if rules or patterned or wanted != types else True


def _listed(value: Any) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]
