"""A stand-in for GitHub: its API on a loopback port for the real gh, over a bare repository.

The port is gh's proxy for every host and forwards nothing, so gh can reach nothing else.
Git may only use the file protocol. RALPH_TEST_GH names another gh than the one on PATH.
"""

import io
import json
import os
import re
import shutil
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support.github_graphql import answer
from tests.support.github_issues import Issues

GH = os.environ.get("RALPH_TEST_GH") or shutil.which("gh")
HOST = "github.localhost"  # the one host to which gh speaks plain HTTP
URL = f"http://{HOST}/acme/shop"
API = f"http://api.{HOST}/repos/acme/shop"
TOKEN = "dummy-token"
WORKFLOW = {".github/workflows/ci.yml": "name: CI\non: [pull_request]\n"}
_TIME = "2026-01-01T00:00:00Z"


def job(conclusion=None, name="test", run=7, started="10:00"):
    """A job of the workflow CI; still running if it has no conclusion."""
    return {
        "__typename": "CheckRun",
        "name": name,
        "status": "COMPLETED" if conclusion else "IN_PROGRESS",
        "conclusion": conclusion,
        "detailsUrl": f"{URL}/actions/runs/{run}/job/70",
        "startedAt": f"2026-01-01T{started}:00Z",
        "checkSuite": {"workflowRun": {"workflow": {"name": "CI"}}},
    }


def commit_status(state):
    return {"__typename": "StatusContext", "context": "ci/other", "state": state}


class RefusalError(Exception):
    pass


@dataclass
class PullRequest:
    number: int
    branch: str
    base: str = "main"
    title: str = ""
    body: str = ""
    state: str = "OPEN"
    head: str = ""
    checks: tuple = ()
    merged_by: str = ""
    looks: int = 0  # how often its checks were read at this head

    @property
    def url(self):
        return f"{URL}/pull/{self.number}"


class GitHub:
    def __init__(self, bare):
        self.bare = bare
        # An earlier one without checks: how a repository with no CI looks.
        self.earlier = [PullRequest(1, "earlier", state="MERGED", head="1" * 40)]
        self.pulls = []
        self.issues = Issues()
        self.ci = lambda pull: []  # the checks that a look at an open pull request finds
        self.runs = []  # (status, conclusion) of the workflow's runs for the newest head
        self.events = {}  # what started each further, finished run, by its id
        self.may_read_checks = True  # A fine-grained token may not.
        self.log = ""
        self.log_in_archive = True
        self.fields = {}  # of every open pull request, in GitHub's words
        self.methods = {"MERGE", "SQUASH", "REBASE"}
        self.forbidden_by_rules = set()
        self.permission = "WRITE"
        self.queue = None  # a list, if the base has a merge queue
        self.before_merge = lambda: None
        self.faults = []  # (word, when): 502 for the next request with it, "before" or "after"
        self.requests = []
        self.strays = []

    def git(self, *arguments):
        done = subprocess.run(["git", "-C", self.bare, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @property
    def branches(self):
        rows = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
        return dict(row.split() for row in rows.splitlines())

    def merge(self, pull, method="MERGE"):
        self._follow(pull)
        tree = self.git("merge-tree", "--write-tree", pull.base, pull.head)
        parents = ["-p", pull.base, *(["-p", pull.head] if method == "MERGE" else [])]
        merged = self.git("commit-tree", tree, *parents, "-m", pull.title)
        self.git("update-ref", f"refs/heads/{pull.base}", merged)
        pull.state, pull.merged_by = "MERGED", method

    def respond(self, method, path, body):
        if path != "/graphql":
            return self._rest(method, path.removeprefix("/repos/acme/shop"), body)
        request = json.loads(body)
        if "blockedBy" in request["query"] and not self.issues.knows_links:
            return {"errors": [{"message": "Field 'blockedBy' doesn't exist on type 'Issue'"}]}
        try:
            return {"data": answer(request["query"], self._root(request.get("variables") or {}))}
        except RefusalError as error:
            return {"errors": [{"type": "UNPROCESSABLE", "message": str(error)}]}

    def _root(self, given):
        repository = {
            "id": "R",
            "name": "shop",
            "owner": {"login": "acme"},
            "defaultBranchRef": {"name": "main"},
            "viewerPermission": self.permission,
            "isArchived": False,
            "url": URL,
            "hasIssuesEnabled": True,
            "issues": lambda: self.issues.page(given),
            "issueOrPullRequest": lambda: self.issues.node(given["number"]),
            "mergeCommitAllowed": "MERGE" in self.methods,
            "squashMergeAllowed": "SQUASH" in self.methods,
            "rebaseMergeAllowed": "REBASE" in self.methods,
            "pullRequests": lambda: self._list(given),
            "pullRequest": lambda: self._node(self._numbered(given["pr_number"])),
        }
        return {
            "repository": repository,
            "viewer": {"login": "tester"},
            "__type": {"fields": [{"name": "isInMergeQueue"}, {"name": "isMergeQueueEnabled"}]},
            "closeIssue": lambda: self.issues.close(given["input"]),
            "createPullRequest": lambda: self._create(given["input"]),
            "mergePullRequest": lambda: self._merge(given["input"]),
            "enablePullRequestAutoMerge": lambda: self.queue.append(given["input"]) or {},
        }

    def _numbered(self, number):
        return next(pull for pull in self.earlier + self.pulls if pull.number == int(number))

    def _list(self, given):
        nodes = [
            self._node(pull)
            for pull in reversed(self.earlier + self.pulls)
            if (given.get("headBranch") or given.get("headRefName")) in (None, pull.branch)
            and pull.state in (given.get("state") or given.get("states") or [pull.state])
        ]
        return {"nodes": nodes, "totalCount": len(nodes), "pageInfo": {"hasNextPage": False}}

    def _follow(self, pull):
        if pull.state == "OPEN" and (head := self.branches[pull.branch]) != pull.head:
            pull.head, pull.looks = head, 0

    def _node(self, pull):
        def rollup():
            if pull.state == "OPEN":
                pull.looks += 1
                pull.checks = self.ci(pull)
            if pull.checks and not self.may_read_checks:
                path = "repository.pullRequest.statusCheckRollup.nodes.0.commit.statusCheckRollup"
                raise RefusalError(f"Resource not accessible by personal access token ({path})")
            return {"contexts": {"nodes": list(pull.checks)}} if pull.checks else None

        def mergeable():
            trial = ["git", "-C", self.bare, "merge-tree", "--write-tree", pull.base, pull.head]
            conflicts = subprocess.run(trial, capture_output=True).returncode == 1
            return "CONFLICTING" if conflicts else "MERGEABLE"

        self._follow(pull)
        return {
            "id": str(pull.number),
            "number": pull.number,
            "url": pull.url,
            "title": pull.title,
            "body": pull.body,
            "state": pull.state,
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "headRepositoryOwner": {"login": "acme"},
            "mergeable": mergeable,
            "mergeStateStatus": "CLEAN",
            "isMergeQueueEnabled": self.queue is not None,
            "commits": {"nodes": [{"commit": {"oid": pull.head, "statusCheckRollup": rollup}}]},
            **(self.fields if pull.state == "OPEN" else {}),
        }

    def _create(self, given):
        branch = given["headRefName"]
        if any(pull.branch == branch and pull.state == "OPEN" for pull in self.pulls):
            raise RefusalError(f"A pull request already exists for acme:{branch}.")
        number = len(self.earlier + self.pulls) + 1
        pull = PullRequest(number, branch, given["baseRefName"], given["title"], given["body"])
        self.pulls.append(pull)
        return {"pullRequest": self._node(pull)}

    def _merge(self, given):
        self.before_merge()
        pull, method = self._numbered(given["pullRequestId"]), given["mergeMethod"]
        self._follow(pull)
        if given.get("expectedHeadOid", pull.head) != pull.head:
            raise RefusalError("Head branch was modified. Review and try the merge again.")
        if method not in self.methods - self.forbidden_by_rules:
            raise RefusalError(f"{method.title()} commits are not allowed on this repository.")
        self.merge(pull, method)
        return {}

    def _rest(self, method, path, body):
        if path.startswith(("/issues/", "/collaborators")):
            return self.issues.rest(path)
        if method == "PATCH" and (found := re.fullmatch(r"/pulls/(\d+)", path)):
            self._numbered(found[1]).body = json.loads(body)["body"]
            return {}
        failed = {"status": "completed", "conclusion": "failure"}
        run = {"id": 7, "workflow_id": 3, "created_at": _TIME, "html_url": f"{URL}/actions/runs/7"}
        run |= {"jobs_url": f"{API}/actions/runs/7/jobs", "head_sha": self.pulls[-1].head}
        runs = [{**run, "status": status, "conclusion": end} for status, end in self.runs]
        runs += [
            {**run, "id": number, "event": event, "status": "completed"}
            for number, event in self.events.items()
        ]
        workflow = {"id": 3, "name": "CI", "state": "active"}
        steps = [{"name": "pytest", "number": 1, **failed}]
        log = "".join(f"{_TIME} {line}\n" for line in self.log.splitlines())
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("test/1_pytest.txt" if self.log_in_archive else "other.txt", log)
        return {
            "/actions/runs": {"total_count": len(runs), "workflow_runs": runs},
            "/actions/runs/7": run | failed,
            "/actions/runs/7/jobs": {
                "jobs": [{"id": 70, "run_id": 7, "name": "test", "steps": steps, **failed}]
            },
            "/actions/runs/7/logs": archive.getvalue(),
            "/actions/jobs/70/logs": log.encode(),
            "/actions/workflows": {"total_count": 1, "workflows": [workflow]},
            "/actions/workflows/3": workflow,
        }.get(path)


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        github, url = self.server.github, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if url.hostname != f"api.{HOST}":
            github.strays.append(self.path)
            return self._send(403, {"message": "Not the stand-in"})
        if TOKEN not in self.headers.get("Authorization", ""):
            return self._send(401, {"message": "Bad credentials"})
        github.requests.append(f"{self.command} {url.path} {body}")
        fault = next((fault for fault in github.faults if fault[0] in body), None)
        if not fault or fault[1] == "after":
            reply = github.respond(self.command, url.path, body)
        if fault:
            github.faults.remove(fault)
            return self._send(502, {"message": "Bad Gateway"})
        return (
            self._send(404, {"message": "Not Found"}) if reply is None else self._send(200, reply)
        )

    do_GET = do_POST = do_PATCH = do_CONNECT = handle_any

    def _send(self, status, reply):
        raw = isinstance(reply, bytes)
        data = reply if raw else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream" if raw else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(repo, monkeypatch):
    """Makes it the repo's `origin`. Nothing is pushed yet."""
    if not GH:
        pytest.skip("gh is not installed")
    folder = repo.path.parent
    bare = folder / "origin.git"
    repo.git("init", "-q", "--bare", "-b", "main", str(bare))
    repo.git("remote", "add", "origin", f"{URL}.git")
    repo.git("config", f"url.{bare}.insteadOf", f"{URL}.git")
    (folder / "bin/gh").symlink_to(GH)
    monkeypatch.setenv("TMPDIR", str(folder))  # gh keeps logs there, by the run's id and second.
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.github = GitHub(bare)
    for name in list(os.environ):
        if name.startswith(("GH_", "GITHUB_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    proxy = f"http://127.0.0.1:{server.server_port}"
    sealed = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "GIT_ALLOW_PROTOCOL": "file"}
    for name, value in {**sealed, "GH_HOST": HOST, "GH_TOKEN": TOKEN, "DO_NOT_TRACK": "1"}.items():
        monkeypatch.setenv(name, value)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server.github
    finally:
        server.shutdown()
        server.server_close()
    assert server.github.strays == []
