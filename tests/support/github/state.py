"""What the double knows and how it behaves, whichever API asks."""

import itertools
import re
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.double import BareRepo
from tests.support.github.ci import Ci
from tests.support.host import git

MAX_TITLE, MAX_BODY = 256, 65_536
ROLES = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}
CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:#|\S+/issues/)(\d+)\b", re.I)
MENTION = re.compile(r"(?:#|/issues/)(\d+)\b")

new_id = itertools.count(2**32).__next__  # past GraphQL's Int, as real ids are


class Denied(Exception):
    def __init__(self, status, message, detail=""):
        super().__init__(message)
        self.status, self.message, self.detail = status, message, detail


def invalid(detail):
    return Denied(422, "Validation Failed", detail)


@dataclass
class User:
    login: str  # an app's ends in [bot]
    id: int
    kind: str = "User"  # or Bot, or Mannequin
    token: str = field(default_factory=lambda: f"ghp_{secrets.token_hex(18)}")
    scopes: str | None = "repo, workflow"  # None for a token that is not a classic one
    read_only: bool = False  # a token with fewer rights than its account
    deleted: bool = False
    reads_checks: bool = True  # a fine-grained token cannot, in a private repository
    only: frozenset | None = field(default=None, compare=False)  # the repositories that an installation token is for


@dataclass
class Comment:
    author: User
    body: str
    at: str
    minimized: bool = False
    id: int = field(default_factory=new_id)


@dataclass
class Event:
    kind: str  # its GraphQL type
    actor: User
    at: str
    subject: object = None  # a label's name, or the thread that mentions this one


@dataclass(eq=False)
class Thread:
    """An issue, or with a `branch` a pull request."""

    repo: "Repo" = field(repr=False)
    number: int
    title: str
    body: str
    author: User
    created_at: str
    updated_at: str
    edited_at: str | None = None
    state: str = "open"
    state_reason: str | None = None
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    id: int = field(default_factory=new_id)
    branch: str = ""
    base: str = ""
    head: str = ""
    stale_head: str = ""  # what the APIs show while they lag behind a push
    head_repo: "Repo | None" = field(default=None, repr=False)
    draft: bool = False
    merged_at: str | None = None
    heads: set = field(default_factory=set)  # each commit that has been its head
    reviews: list = field(default_factory=list)
    review_threads: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)  # who has been asked for a review
    unknown_reads: int = 0  # how many more reads find its mergeability still being worked out
    linked: set = field(default_factory=set)  # issues tied to it in the sidebar

    @property
    def url(self):
        return f"{self.repo.url}/{'pull' if self.branch else 'issues'}/{self.number}"

    @property
    def node_id(self):
        return f"{'PR' if self.branch else 'I'}_{self.id}"

    @property
    def opinions(self):
        """Each login's latest verdict, unless it was dismissed."""
        latest = {r.author.login: r.state for r in self.reviews if r.state not in ("PENDING", "COMMENTED")}
        return {login: state for login, state in latest.items() if state != "DISMISSED"}

    @property
    def closes(self):
        """Keywords count only in a pull request into the default branch."""
        keywords = CLOSING.findall(self.body) if self.base == self.repo.default_branch else ()
        return self.linked | set(map(int, keywords))


@dataclass
class Rules:
    """What a branch demands. As on GitHub by default, an administrator's merge is not held to it."""

    checks: tuple = ()
    reviews: int = 0
    strict: bool = False
    ruleset: bool = False  # whether a ruleset says so, rather than branch protection
    queue: bool = False


class World:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.users, self.repos, self.apps = {}, {}, []
        self._clock = 0
        self.backdating = 0  # seconds, as room for a long burst of events
        self.logs = None  # the server that keeps jobs' logs
        for login in ("maintainer", "bot", "stranger"):
            self.add_user(login)

    def add_user(self, login, **fields):
        self.users[login] = User(login, len(self.users) + 1, **fields)
        return self.users[login]

    def now(self):
        """GitHub stamps in whole seconds. Here no two events share one, so their order is always plain."""
        self._clock = max(self._clock + 1, int(time.time()) - self.backdating)
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._clock))

    def await_clock(self):
        """A burst of events puts the stamps ahead of the time. Call this before the service is to compare the two."""
        time.sleep(max(0, self._clock + 1 - time.time()))

    def repo(self, slug, user):
        """A repository answers to its former names too."""
        found = self.repos.get(slug.lower())
        if not found or found.permission(user) == "none":
            raise Denied(404, "Not Found")
        return found


class Repo(BareRepo):
    def __init__(self, world, slug):
        self.world, self.id, self.threads = world, new_id(), {}
        self.rename(slug)
        self.roles = {self.owner.login: "admin"}
        self.default_branch = "main"
        self.ci, self.rules, self.queue = Ci(), defaultdict(Rules), []
        self.methods = {"merge", "squash", "rebase"}
        self.labels = {}  # by name in lower case, as GitHub tells them apart
        self.releases = []  # oldest first
        self.serves_threads = True  # whether GraphQL does
        self.private, self.archived, self.has_issues, self.has_drafts = False, False, True, True
        super().__init__(world.folder / f"{self.id}.git", "refs/pull")

    def rename(self, slug):
        self.slug, self.url = slug, f"{self.world.url}/{slug}"
        self.owner = self.world.users[slug.partition("/")[0]]
        self.world.repos[slug.lower()] = self

    def permission(self, user):
        if not isinstance(user, User):  # an app itself, which knows only where it is installed
            return user.permission_for(self)
        if user.only is not None and self.id not in user.only:
            return "none" if self.private else "read"
        return ROLES.get(self.roles.get(user.login), "none" if self.private else "read")

    def may_write(self, user):
        return self.permission(user) in ("admin", "write") and not user.read_only and not self.archived

    def thread(self, number, pull=None):
        found = self.threads.get(number)
        if not found or pull not in (None, bool(found.branch)):
            raise Denied(404, "Not Found")
        return found

    def pulls(self):
        return [thread for thread in self.threads.values() if thread.branch]

    def admit(self, user, title="", body="", allowed=True):
        if self.archived:
            raise Denied(403, "Repository was archived so is read-only.")
        if user.read_only or not allowed:
            raise Denied(403, "Resource not accessible by personal access token")
        if len(title or "") > MAX_TITLE or len(body or "") > MAX_BODY:
            raise invalid("title or body is too long")

    def open_issue(self, user, title, body, **fields):
        self.admit(user, title, body)
        number, now = max(self.threads, default=0) + 1, self.world.now()
        self.threads[number] = made = Thread(self, number, title, body or "", user, now, now, **fields)
        self._mention(made, user, f"{title}\n{made.body}")
        return made

    def open_pull(self, user, branch, base, title, body, draft=False, fork=None):
        source = fork or self
        self.admit(user, title, body, source.may_write(user))
        if draft and not self.has_drafts:
            raise Denied(422, "Draft pull requests are not supported in this repository.")
        if not (head := source.tip(branch)) or not self.tip(base):
            raise invalid(f"{'base' if head else 'head'} is invalid")
        if any((p.head_repo, p.branch, p.base, p.state) == (source, branch, base, "open") for p in self.pulls()):
            raise invalid(f"A pull request already exists for {source.owner.login}:{branch}.")
        if not fork and not git(self.git_dir, "rev-list", "-1", head, f"^{self.tip(base)}"):
            raise invalid(f"No commits between {base} and {branch}")
        made = self.open_issue(user, title, body, branch=branch, base=base, draft=draft, head_repo=source)
        self._follow(made)
        return made

    def update(self, user, thread, **changes):
        title, body = changes.get("title"), changes.get("body")
        self.admit(user, title, body, user is thread.author or self.may_write(user))
        if "base" in changes and not self.tip(changes["base"]):
            raise invalid("Proposed base branch was not found")
        thread.updated_at = now = self.world.now()
        if title not in (None, thread.title):
            thread.events.append(Event("RenamedTitleEvent", user, now))
        if body not in (None, thread.body):
            thread.edited_at = now
            self._mention(thread, user, body)
        for name, value in changes.items():
            assert hasattr(thread, name), f"the double cannot change {name}"
            setattr(thread, name, value)

    def create_label(self, user, name, color="ededed", description=None):
        self.admit(user, allowed=self.may_write(user))
        if name.lower() in self.labels or len(name) > 50 or len(description or "") > 100:
            raise invalid("name already_exists, or is too long")
        self.labels[name.lower()] = {"id": new_id(), "name": name, "color": color, "description": description}
        return self.labels[name.lower()]

    def unlabel(self, user, thread, name):
        kept = [label for label in thread.labels if label.lower() != name.lower()]
        if kept == thread.labels:
            raise Denied(404, "Label does not exist")
        self.update(user, thread, labels=kept)

    def label(self, user, thread, name):
        name = (self.labels.get(name.lower()) or self.create_label(user, name))["name"]
        self.update(user, thread, labels=[*dict.fromkeys([*thread.labels, name])])
        thread.events.append(Event("LabeledEvent", user, thread.updated_at, name))

    def comment(self, user, thread, body):
        self.admit(user, body=body)
        thread.updated_at = self.world.now()
        thread.comments.append(Comment(user, body, thread.updated_at))
        self._mention(thread, user, body)
        return thread.comments[-1]

    def _mention(self, source, user, text):
        """A mention stays on the timeline after it is edited away."""
        for target in filter(None, map(self.threads.get, map(int, MENTION.findall(text)))):
            if target is not source and all(event.subject is not source for event in target.events):
                target.events.append(Event("CrossReferencedEvent", user, source.updated_at, source))

    def pushed(self, branches=None):
        for repo in set(self.world.repos.values()):
            for pull in repo.pulls():
                if pull.state == "open" and pull.head_repo is self and (not branches or pull.branch in branches):
                    repo._follow(pull)

    def _follow(self, pull):
        if not (tip := pull.head_repo.tip(pull.branch)):
            pull.state, pull.updated_at = "closed", self.world.now()
        elif tip != pull.head:
            pull.head, pull.updated_at = tip, self.world.now()
            pull.heads.add(tip)
            self.queue = [queued for queued in self.queue if queued is not pull]
            ref = f"refs/pull/{pull.number}/head"
            if pull.head_repo is self:
                git(self.git_dir, "update-ref", ref, tip)
            else:
                git(self.git_dir, "fetch", "-q", pull.head_repo.git_dir, f"+{tip}:{ref}")
