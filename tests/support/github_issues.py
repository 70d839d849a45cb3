"""The issues of the stand-in for GitHub."""

import re
from dataclasses import dataclass, field

PAGE = 3  # far fewer than are asked for, so that every test pages


def _at(minute):
    return f"2026-01-01T00:{minute:02}:00Z"


def _user(login):
    return login and {"login": login}


@dataclass
class Issue:
    number: int
    title: str
    body: str = ""
    author: str | None = "owner"
    labels: dict = field(default_factory=dict)  # name: (by whom, at which minute)
    edits: tuple = ()  # (by whom, at which minute), as are renames
    renames: tuple = ()
    comments: tuple = ()  # (by whom, text)
    blocked_by: tuple = ()
    state: str = "OPEN"
    reason: str | None = None


class Issues:
    def __init__(self):
        self.by_number = {}
        self.people = {"owner": True, "reader": False}  # whether each collaborator may push
        self.knows_links = True

    def add(self, title, **more):
        number = max(self.by_number, default=0) + 1
        self.by_number[number] = Issue(number, title, **more)
        return self.by_number[number]

    @property
    def open(self):
        return [issue.number for issue in self.by_number.values() if issue.state == "OPEN"]

    def page(self, given):
        label = given.get("labels")
        issues = [self.by_number[number] for number in self.open]
        issues = [issue for issue in issues if not label or label in issue.labels]
        issues = [issue for issue in issues if issue.number > int(given.get("after", 0))]
        shown = issues[:PAGE]
        cursor = str(shown[-1].number) if shown else None
        info = {"hasNextPage": len(issues) > PAGE, "endCursor": cursor}
        return {"pageInfo": info, "nodes": [self.node(issue.number) for issue in shown]}

    def node(self, number):
        issue = self.by_number[number]
        events = [
            {"__typename": "LabeledEvent", "label": {"name": name}, **self._event(*by)}
            for name, by in issue.labels.items()
        ]
        events += [{"__typename": "RenamedTitleEvent", **self._event(*by)} for by in issue.renames]
        edits = [{"editor": _user(who), "editedAt": _at(minute)} for who, minute in issue.edits]
        repository = {"nameWithOwner": "acme/shop"}
        blockers = [
            {"number": it, "state": self.by_number[it].state, "repository": repository}
            for it in issue.blocked_by
        ]
        comments = [{"author": _user(who), "body": text} for who, text in issue.comments]
        return {
            "__typename": "Issue",
            "id": str(number),
            "number": number,
            "title": issue.title,
            "body": issue.body,
            "state": issue.state,
            "author": _user(issue.author),
            "lastEditedAt": edits[-1]["editedAt"] if edits else None,
            "labels": {"nodes": [{"name": name} for name in issue.labels]},
            "comments": {"nodes": comments},
            "userContentEdits": {"totalCount": len(edits), "nodes": edits},
            "timelineItems": {"nodes": events},
            "blockedBy": {"nodes": blockers},
            "subIssues": {"nodes": []},
        }

    def close(self, given):
        self.by_number[int(given["issueId"])].state = "CLOSED"
        return {"issue": {"id": given["issueId"]}}

    def rest(self, path):
        if path == "/collaborators":
            return [
                {"login": name, "permissions": {"push": it}} for name, it in self.people.items()
            ]
        issue = self.by_number.get(int(re.fullmatch(r"/issues/(\d+)", path)[1]))
        return issue and {
            "number": issue.number,
            "state": issue.state.lower(),
            "state_reason": issue.reason,
            "labels": [{"name": name} for name in issue.labels],
        }

    def _event(self, who, minute):
        return {"actor": _user(who), "createdAt": _at(minute)}
