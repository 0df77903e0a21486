"""The REST API that Gitea and Forgejo share."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any
from urllib.parse import quote, urlsplit

from forge.errors import NotFound, Outage
from forge.git.remote import Remote
from forge.gitea.access import Access
from forge.references import claimed_issues
from forge.snapshots import Account, Comment, Issue, IssueSummary, Labelling, PullRequest, RepoInfo, Thread
from forge.source import split_url
from forge.transport import Transport

PAGE = {"limit": 50}
DRAFT_PREFIX = re.compile(r"^(WIP:|\[WIP\])\s*", re.I)
# An event and the update time that it causes are stamped separately, in whole seconds.
STAMP_SKEW = timedelta(seconds=1)
CAVEATS = ("Gitea has no 'not planned' state, so a declined issue is simply closed.",)


class Gitea:
    def __init__(self, url: str, token: str) -> None:
        self._site, slug = split_url(url)
        self._http = Transport(f"{self._site}/api/v1", f"token {token}")
        self._repo = f"/repos/{slug}"
        self._access = Access(self._http, slug)
        self.remote = Remote.with_token(url, token)

    def describe(self) -> RepoInfo:
        repo, user = self._http.get(self._repo), self._http.get("/user")
        email = f"{user['login']}@noreply.{urlsplit(self._site).hostname}"
        return RepoInfo(
            url=f"{self._site}/{repo['full_name']}.git",
            default_branch=repo["default_branch"],
            can_push=repo["permissions"]["push"],
            archived=repo["archived"],
            has_issues=repo["has_issues"] and not repo.get("external_tracker"),
            account=Account(user["login"], user["full_name"] or user["login"], email),
            caveats=(*CAVEATS, *self._access.caveats()),
        )

    def can_write(self, login: str) -> bool:
        return self._access.can_write(login)

    def open_issues(self) -> Iterator[IssueSummary]:
        listed = self._http.pages(f"{self._repo}/issues", {"state": "open", "type": "issues", **PAGE})
        by_number = {entry["number"]: _summary(entry) for entry in listed}
        return (by_number[number] for number in sorted(by_number))

    def issues(self, numbers: Sequence[int]) -> dict[int, Issue]:
        with ThreadPoolExecutor(4) as pool:
            return {issue.number: issue for issue in pool.map(self._issue, dict.fromkeys(numbers)) if issue}

    def _optional(self, path: str) -> Any:
        """None where the repository lacks it. A repository that is itself out of reach is an error."""
        try:
            return self._http.get(f"{self._repo}{path}")
        except NotFound:
            self._http.get(self._repo)
            return None

    def _issue(self, number: int) -> Issue | None:
        data = self._optional(f"/issues/{number}")
        if not data or data.get("pull_request"):
            return None
        summary = _summary(data)
        # Without paging parameters the timeline comes whole.
        events = self._http.get(f"{self._repo}/issues/{number}/timeline") or []  # an empty one is null
        return Issue(
            **vars(summary),
            comments=tuple(_comment(event) for event in events if event["type"] == "comment"),
            labellings=tuple(
                Labelling(event["label"]["name"], _login(event), datetime.fromisoformat(event["created_at"]))
                for event in events
                if event["type"] == "label" and event["body"] == "1" and event["label"]
            ),
            edited_at=summary.updated_at - STAMP_SKEW,  # the API keeps no history of edits, so any update may be one
            open_pulls=_claiming_pulls(data, events),
        )

    def create_issue(self, title: str, body: str) -> int:
        return int(self._http.write("POST", f"{self._repo}/issues", {"title": title, "body": body}).data["number"])

    def close_as_not_planned(self, number: int) -> None:
        self._http.write("PATCH", f"{self._repo}/issues/{number}", {"state": "closed"})

    def comments(self, thread: Thread, number: int) -> list[Comment]:
        with self._thread(number) as path:
            return [_comment(entry) for entry in self._http.pages(f"{path}/comments")]

    def comment(self, thread: Thread, number: int, body: str) -> Comment:
        with self._thread(number) as path:
            return _comment(self._http.write("POST", f"{path}/comments", {"body": body}).data)

    @contextmanager
    def _thread(self, number: int) -> Iterator[str]:
        """The comment endpoints answer 500 for a number that is gone, and that would be waited on for ever."""
        path = f"{self._repo}/issues/{number}"
        try:
            yield path
        except Outage:
            self._http.get(path)
            raise

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> PullRequest:
        wanted = {"head": branch, "base": base, "title": f"WIP: {title}" if draft else title, "body": body}
        return _pull(self._http.write("POST", f"{self._repo}/pulls", wanted).data)

    def find_pull(self, branch: str, base: str) -> PullRequest | None:
        if not (data := self._optional(f"/pulls/{quote(base, safe='')}/{quote(branch)}")):
            return None
        if (first := _pull(data)).state == "open":
            return first
        # That lookup gives the first one ever opened from the branch.
        listed = map(_pull, self._http.pages(f"{self._repo}/pulls", {"state": "all", "base_branch": base, **PAGE}))
        later = takewhile(lambda pull: pull.number > first.number, listed)
        ours = [pull for pull in later if (pull.branch, pull.base, pull.from_fork) == (branch, base, False)]
        return max([first, *ours], key=lambda pull: (pull.state == "open", pull.number))

    def pull(self, number: int) -> PullRequest:
        return _pull(self._http.get(f"{self._repo}/pulls/{number}"))

    def set_pull_body(self, number: int, body: str) -> None:
        self._http.write("PATCH", f"{self._repo}/pulls/{number}", {"body": body})

    def mark_ready(self, number: int) -> None:
        pull = self.pull(number)
        if pull.draft:
            self._http.write("PATCH", f"{self._repo}/pulls/{number}", {"title": pull.title})


def _login(data: dict[str, Any]) -> str:
    # What a migration brought in is posted as the importer, whoever wrote it.
    return "" if data.get("original_author") else str((data.get("user") or {}).get("login", ""))


def _summary(data: dict[str, Any]) -> IssueSummary:
    return IssueSummary(
        number=data["number"],
        title=data["title"],
        body=data["body"] or "",
        author=_login(data),
        url=data["html_url"],
        open=data["state"] == "open",
        labels=tuple(label["name"] for label in data["labels"] or ()),
        assignees=tuple(user["login"] for user in data["assignees"] or ()),
        updated_at=datetime.fromisoformat(data["updated_at"]),
        comment_count=data["comments"],
    )


def _comment(data: dict[str, Any]) -> Comment:
    return Comment(str(data["id"]), _login(data), data["body"])


def _claiming_pulls(issue: dict[str, Any], events: list[dict[str, Any]]) -> tuple[int, ...]:
    claiming = {
        source["number"]
        for event in events
        if (source := event.get("ref_issue"))
        and source.get("pull_request")
        and source["state"] == "open"
        and source["repository"]["id"] == issue["repository"]["id"]
        and (
            event["ref_action"] == "closes" or issue["number"] in claimed_issues(f"{source['title']}\n{source['body']}")
        )
    }
    return tuple(sorted(claiming))


def _pull(data: dict[str, Any]) -> PullRequest:
    head, base = data["head"], data["base"]
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        title=DRAFT_PREFIX.sub("", data["title"]),
        body=data["body"] or "",
        state="merged" if data["merged"] else data["state"],
        draft=bool(DRAFT_PREFIX.match(data["title"])),
        branch=head["label"],  # `ref` changes once the branch is deleted
        base=base["ref"],
        head=head["sha"],
        from_fork=head["repo_id"] != base["repo_id"],
    )
