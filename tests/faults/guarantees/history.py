"""Who made what, worked out from the inventories and the agent's log."""

from functools import cached_property

BASE = "refs/heads/main"


class History:
    """A case as it stands after its latest run."""

    def __init__(self, runner):
        self.folder, self.scenario = runner.folder, runner.scenario
        self.users_work = runner.user.work
        self.logged = runner.logged
        self.runs = list(runner.runs)
        self.run = self.runs[-1]
        self.start, self.end = self.runs[0].before, self.run.after
        self.turns = [turn for run in self.runs for turn in run.turns]

    @cached_property
    def changed_by_agent(self):
        """Paths, in whichever work tree."""
        return {path for turn in self.turns for path in turn.changed} | self._committed_changes()

    def _committed_changes(self):
        """A turn that commits a change and then switches branch leaves no sign of it on disk."""
        paths = set()
        for commit in self.agents_commits:
            for line in self.folder.git(
                "diff-tree", "-r", "--root", "--no-commit-id", commit
            ).splitlines():
                *_, blob, _status, path = line.split()
                if path not in self.start.files or self.start.files[path].blob != blob:
                    paths.add(path)
        return paths

    @cached_property
    def reset_by_agent(self):
        """Paths that a soft reset turned from committed work back into uncommitted changes."""
        resetting = {iteration for iteration, name in self.logged("action") if name == "reset_soft"}
        paths = set()
        for turn in (turn for turn in self.turns if turn.iteration in resetting):
            dropped = self.folder.commits(turn.before.refs["HEAD"], f"^{turn.after.refs['HEAD']}")
            for commit in dropped:
                paths.update(self._changes(commit))
        return paths

    @cached_property
    def agents_commits(self):
        return {commit for _, commit in self.logged("commit")}

    @cached_property
    def programs_commits(self):
        """Each commit on a branch that neither the user nor the agent made, with its changes."""
        users = {work.commit for work in self.users_work}
        commits = self.folder.commits(*self.end.tips) - users - self.agents_commits
        return {commit: self._changes(commit) for commit in commits}

    def _changes(self, commit):
        """The status letters of each path that differs from every parent."""
        lines = self.folder.git("diff-tree", "-r", "-c", "--no-commit-id", "--name-status", commit)
        return {path: status for status, path in (line.split("\t") for line in lines.splitlines())}

    def holding(self, text, commit):
        """The paths that the program's commit changed and that hold the text."""
        found = self.folder.git("grep", "-lF", text, commit, check=False).splitlines()
        return sorted(
            {line.partition(":")[2] for line in found} & self.programs_commits[commit].keys()
        )

    def agent_removed(self, commit, tips_of):
        """Whether a turn made it unreachable from the refs that `tips_of` picks in an inventory."""
        return any(
            commit in self.folder.commits(*tips_of(turn.before))
            and commit not in self.folder.commits(*tips_of(turn.after))
            for turn in self.turns
        )

    def alerts(self, kind):
        """The evidence of each alert in the latest run, with its iteration."""
        return [
            (iteration["number"], alert["evidence"])
            for iteration in (self.run.report["iterations"] if self.run.report else [])
            for alert in iteration["alerts"]
            if alert["kind"] == kind
        ]
