"""One repository's corner of Gitea's API, and the readings that its users share."""

import re
from dataclasses import replace
from typing import Any

from forge.errors import NotFound
from forge.snapshots import PullRequest
from forge.transport import Transport

PAGE = {"limit": 50}
DRAFT_PREFIX = re.compile(r"^(WIP:|\[WIP\])\s*", re.I)


class Api:
    def __init__(self, http: Transport, slug: str) -> None:
        self.http, self.repo = http, f"/repos/{slug}"

    def optional(self, path: str) -> Any:
        """None where the repository lacks it. A repository that is itself out of reach is an error."""
        try:
            return self.http.get(f"{self.repo}{path}")
        except NotFound:
            self.http.get(self.repo)
            return None

    def pull(self, data: dict[str, Any]) -> PullRequest:
        """Gitea shows the branch's present tip even after a merge. Only the pull request's own ref stays put."""
        pull = pull_of(data)
        if pull.state != "merged":
            return pull
        found = self.http.get(f"{self.repo}/git/refs/pull/{pull.number}/head")
        return replace(pull, head=(found[0] if isinstance(found, list) else found)["object"]["sha"])


def login(data: dict[str, Any]) -> str:
    # What a migration brought in is posted as the importer, whoever wrote it.
    return "" if data.get("original_author") else str((data.get("user") or {}).get("login", ""))


def pull_of(data: dict[str, Any]) -> PullRequest:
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
