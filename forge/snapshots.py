"""What a forge said at one moment, in terms that no host owns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Thread = Literal["issue", "pull"]
PullState = Literal["open", "closed", "merged"]


@dataclass(frozen=True)
class Account:
    login: str
    name: str
    email: str


@dataclass(frozen=True)
class RepoInfo:
    url: str  # the clone URL as it is now, after any rename
    default_branch: str
    can_push: bool
    archived: bool
    has_issues: bool
    account: Account
    caveats: tuple[str, ...] = ()  # what this host or token cannot do, a line each


@dataclass(frozen=True)
class Comment:
    id: str
    author: str
    body: str
    hidden: bool = False  # minimised by a moderator


@dataclass(frozen=True)
class Labelling:
    label: str
    actor: str
    at: datetime


@dataclass(frozen=True)
class IssueSummary:
    """What a listing tells of an issue."""

    number: int
    title: str
    body: str
    author: str
    url: str
    open: bool
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    updated_at: datetime
    comment_count: int


@dataclass(frozen=True)
class Issue(IssueSummary):
    comments: tuple[Comment, ...]
    labellings: tuple[Labelling, ...]
    # The latest moment at which an outsider may have changed the title or body; None if nobody did.
    edited_at: datetime | None
    open_pulls: tuple[int, ...]  # open pull requests of this repository that claim to resolve it


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    title: str
    body: str
    state: PullState
    draft: bool
    branch: str
    base: str
    head: str
    from_fork: bool
