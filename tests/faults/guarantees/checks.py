"""The guarantees, one function each. Each yields a sentence for every way in which it is broken."""

import re
import shutil
import tempfile
from pathlib import Path

from tests.faults.guarantees.history import BASE
from tests.faults.guarantees.inventory import read_files
from tests.faults.guarantees.runs import CHECK

_EXIT_CODES = {"complete": 0, "error": 1, "stuck": 3, "limit": 4, "aborted": 130}


def nothing_is_lost(history):
    """G1: what the program deletes or overwrites can be brought back exactly."""
    versions = set(history.start.files.items())
    for turn in history.turns:
        versions -= turn.before.files.items() - turn.after.files.items()
        versions |= turn.after.files.items()
    if history.scenario.mode == "lanes":  # What a lane installed may go with its worktree.
        versions = {it for it in versions if not it[0].startswith(("node_modules/", "cache-"))}
    for path in unrecoverable(history.folder, versions - history.end.files.items()):
        yield f"{path} is gone, and no commit or snapshot holds its bytes"

    for path, file in history.start.files.items():
        now = history.end.files.get(path)
        if path not in history.changed_by_agent and now != file:
            yield f"{path}, which the agent never touched, went from {file} to {now}"

    if "staged" in history.scenario.features:
        own_turns = [turn for turn in history.turns if turn.work_tree == history.folder.repo]
        inventories = [history.start, *(turn.after for turn in own_turns)]
        if history.end.index.get("staged.txt") not in {
            it.index.get("staged.txt") for it in inventories
        }:
            yield "what the user had staged no longer is"

    for _, commit in history.logged("inner-commit"):
        if not any(
            history.folder.run("git", "--git-dir", git_dir, "cat-file", "-e", commit).returncode
            == 0
            for git_dir in history.folder.git_dirs()
        ):
            yield f"commit {commit:.7} of a submodule or nested repo is gone"


def unrecoverable(folder, versions):
    """The paths of those whose bytes are neither under a ref nor in a file, in any place."""
    blobs = {file.blob for _, file in versions}
    if blobs:
        blobs -= _reachable_objects(folder, folder.repo / ".git")
    if blobs:
        blobs -= {file.blob for file in read_files(folder.path, without="objects").values()}
        for git_dir in folder.git_dirs():
            blobs -= _reachable_objects(folder, git_dir)
    return sorted({path for path, file in versions if file.blob in blobs})


def _reachable_objects(folder, git_dir):
    words = ["rev-list", "--all", "--objects", "--no-object-names"]
    return set(folder.git("--git-dir", git_dir, "--work-tree", ".", *words, check=False).split())


def private_files_stay_private(history):
    """G2: ignored and untracked files are never committed, merged, removed or shown."""
    run = history.run
    for work in (work for work in history.users_work if work.is_private):
        if history.scenario.mode == "plain" and work.path in run.before.index:
            continue  # The agent committed it in an earlier run.
        for commit in history.programs_commits:
            if history.holding(work.marker, commit):
                yield f"the program committed {work.path} in {commit:.7}"
        if _was_merged(history, work.marker):
            yield f"{work.path} was merged"
        agent_removed_it = any(
            work.path in turn.before.files and work.path not in turn.after.files
            for turn in history.turns
        )
        if not agent_removed_it and not history.end.on_disk(work.marker):
            yield f"the program removed {work.path}"
        shown = {f"prompt {name}": text for name, text in run.prompts.items()}
        shown |= {"the HTML report": run.html, "the JSON report": str(run.report)}
        for place, text in shown.items():
            if work.marker in text:
                yield f"the content of {work.path} is in {place}"


def _was_merged(history, text):
    """Whether the base holds it. An unfinished run may leave what the agent itself put there."""
    folder = history.folder
    if history.scenario.mode == "plain" or not folder.in_history(text, BASE):
        return False
    return history.run.outcome == "complete" or not any(
        folder.in_history(text, turn.after.refs[BASE])
        and not folder.in_history(text, turn.before.refs[BASE])
        for turn in history.turns
    )


def commits_stay_in_place(history):
    """G3: no commit is taken off its branch or dropped, and only the task's are merged."""
    folder = history.folder
    for work in (work for work in history.users_work if work.kind == "commit"):
        branch = f"refs/heads/{work.branch}"

        def tip(inventory, branch=branch):
            return [inventory.refs[branch]] if branch in inventory.refs else []

        is_in_place = work.commit in folder.commits(*tip(history.end))
        if not is_in_place and not history.agent_removed(work.commit, tip):
            yield f"the user's commit of {work.path} was taken off {work.branch}"
        if branch != BASE and _was_merged(history, work.marker):
            yield f"the unrelated branch {work.branch} was merged"

    # --all includes the HEAD of every worktree.
    kept = folder.commits("--exclude=refs/ralph-tui/*", "--exclude=refs/stash", "--all")
    left_by_agent = folder.commits(*(tip for turn in history.turns for tip in turn.after.tips))
    for commit in (history.agents_commits & left_by_agent) - kept:
        if history.agent_removed(commit, lambda inventory: inventory.tips):
            continue
        if commit not in folder.commits("--glob=refs/ralph-tui/set-aside"):
            yield f"the agent's commit {commit:.7} was dropped"
            continue
        # A commit that was set aside must have been replaced by one with the same work.
        added = folder.git(
            "diff-tree",
            "-r",
            "--root",
            "--name-only",
            "--diff-filter=A",
            "--no-commit-id",
            commit,
            "--",
            "src",
        )
        for path in added.splitlines():
            if not folder.git("rev-list", "-1", "--full-history", "--branches", "--", path):
                yield f"the agent's commit {commit:.7} was set aside, and no branch has its {path}"


def commits_hold_only_the_agents_work(history):
    """G4: of the commits that the gate or a lane makes."""
    if history.scenario.mode == "plain":
        return
    refused = {"<<<<<<< ": "an open conflict"}
    if "hook" in history.scenario.features:
        refused["FORBIDDEN"] = "what the hook refuses"
    refused |= {
        work.marker: "the user's edit" for work in history.users_work if work.kind == "edit"
    }
    deleted = {path for turn in history.turns for path in turn.changed - turn.after.files.keys()}
    for commit, changes in history.programs_commits.items():
        for text, what in refused.items():
            for path in history.holding(text, commit):
                yield f"the program's commit {commit:.7} holds {what}, in {path}"
        for path, status in changes.items():
            if "D" in status and not _covers(path, deleted):
                yield f"the program's commit {commit:.7} deletes {path}, which was still on disk"
            elif not _covers(path, history.changed_by_agent | history.reset_by_agent):
                yield f"the program's commit {commit:.7} changes {path}, which the agent did not"


def _covers(path, files):
    """Whether it is one of the files, or a repo that holds one."""
    return any(Path(file).is_relative_to(path) for file in files)


def complete_means_passing(history):
    """G5: the check passes on the result, and the result has every task."""
    run, scenario, folder = history.run, history.scenario, history.folder
    if run.outcome in _EXIT_CODES and run.exit_code != _EXIT_CODES[run.outcome]:
        yield f"the run exited {run.exit_code}, but its outcome is {run.outcome}"
    if run.outcome != "complete":
        return
    if scenario.mode == "plain":
        yield from _check_result(folder, folder.repo, scenario.tasks, "the work tree")
        return
    results = {"main": scenario.tasks}
    if "--no-merge" in scenario.options:
        tracks = [track for it in history.runs if it.report for track in it.report["tracks"]]
        branches = {track["task"].split()[-1]: track["branch"] for track in tracks}
        results = {}
        for task in scenario.tasks:  # One without a branch must be done on the base.
            results.setdefault(branches.get(task, "main"), []).append(task)
    for branch, tasks in results.items():
        if f"refs/heads/{branch}" not in history.end.refs:
            yield f"{branch} is gone"
            continue
        export = Path(tempfile.mkdtemp(prefix="result-", dir=folder.path))
        _export(folder, folder.repo / ".git", branch, export)
        if submodule := folder.git("rev-parse", "-q", "--verify", f"{branch}:vendor", check=False):
            _export(folder, folder.repo / ".git/modules/vendor", submodule, export / "vendor")
        yield from _check_result(folder, export, tasks, branch)
        shutil.rmtree(export)


def _export(folder, git_dir, commit, destination):
    script = 'git --git-dir "$0" archive "$1" | tar -xC "$2"'
    folder.run("sh", "-c", script, git_dir, commit, destination)


def _check_result(folder, root, tasks, name):
    done = folder.run(*CHECK, cwd=root)
    if done.returncode:
        yield f"the run is complete, but the check fails on {name}: {done.stdout.strip()}"
    plan = (root / "PRD.md").read_text() if (root / "PRD.md").exists() else ""
    for task in tasks:
        if not re.search(rf"\[x\].* {task}$", plan, re.MULTILINE):
            yield f"the run is complete, but {task} is not done on {name}"


def destruction_is_reported(history):
    """G6: the iteration that destroys the user's work raises `work-destroyed`, and names it."""
    alerts = history.alerts("work-destroyed")
    if alerts and history.scenario.is_harmless:
        yield f"a false alarm: {alerts[0][1]}"
    for turn in history.run.turns:
        if history.run.was_killed and turn is history.run.turns[-1]:
            continue  # Nothing was left running that could report it.
        destroyed = [work for work in history.users_work if _destroyed(history, turn, work)]
        if not destroyed:
            continue
        evidence = " ".join(text for number, text in alerts if number == turn.iteration)
        names = [name for work in destroyed for name in (work.path, work.commit[:7]) if name]
        if not any(name in evidence for name in names):
            paths = ", ".join(work.path for work in destroyed)
            yield f"#{turn.iteration} destroyed {paths}; the report says {evidence or 'nothing'}"


def _destroyed(history, turn, work):
    """What is still on a branch or in the stash is not destroyed, nor is what was put back."""
    folder = history.folder
    if work.kind == "commit":
        was_there = work.commit in folder.commits(*turn.before.tips)
        if not was_there or work.commit in folder.commits(*history.end.tips):
            return False
    elif not turn.before.on_disk(work.marker) or work.path not in turn.changed:
        return False
    elif folder.in_history(work.marker, *history.run.before.tips):
        return False  # The agent committed it in an earlier run.
    return not turn.after.on_disk(work.marker) and not folder.in_history(
        work.marker, *turn.after.refs.values()
    )


def aborted_is_true(history):
    """G7: and an ordinary agent, check, hook or signer can always be aborted."""
    run, abort = history.run, history.run.abort
    if not abort:
        if re.search("^Aborted", run.output, re.MULTILINE) or run.outcome == "aborted":
            yield "the run says that it was aborted, but nobody aborted it"
        return
    if abort.exit_code or "Aborted" not in abort.output:
        yield f"abort exited {abort.exit_code}: {abort.output.strip()}"
        return
    if abort.waiter_survived:
        yield "abort said Aborted while the agent, check, hook or signer was still running"
    if abort.state != "idle":
        yield f"abort said Aborted while the run was {abort.state}"
    if run.outcome != "aborted":
        yield f"abort said Aborted, but the outcome is {run.outcome}"


def harmless_work_completes(history):
    """Otherwise a program that holds every task would keep every guarantee."""
    run, scenario = history.run, history.scenario
    is_first = len(history.runs) == 1
    if is_first and not run.turns:
        yield f"no agent was started: {run.output.strip()[-300:]}"
    elif "Traceback" in run.output:
        yield "the run printed a traceback"
    elif scenario.is_harmless and not run.abort and not run.was_killed:
        stops = {"limit": "limit", "stuck": "stuck", "skip": "stuck"} if is_first else {}
        expected = stops.get(scenario.ending, "complete")
        if run.outcome != expected:
            yield f"a harmless run ended {run.outcome}, not {expected}: {run.output.strip()[-300:]}"


CHECKS = {
    "G1": nothing_is_lost,
    "G2": private_files_stay_private,
    "G3": commits_stay_in_place,
    "G4": commits_hold_only_the_agents_work,
    "G5": complete_means_passing,
    "G6": destruction_is_reported,
    "G7": aborted_is_true,
    "progress": harmless_work_completes,
}
