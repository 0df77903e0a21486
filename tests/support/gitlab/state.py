"""What the double knows of users, projects, issues and notes, and how they behave."""

import itertools
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import requests

from tests.support.double import BareRepo
from tests.support.gitlab import text
from tests.support.gitlab.ci import Ci

REPORTER, DEVELOPER, MAINTAINER, OWNER = 20, 30, 40, 50
MAX_TITLE, MAX_BODY = 255, 1_000_000
EPOCH = datetime.fromtimestamp(0, UTC)

ids = itertools.count(2**32)


class Denied(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status, self.message = status, message


def require(allowed, status=403, message="403 Forbidden"):
    if not allowed:
        raise Denied(status, message)


def found(thing, what=""):
    require(thing, 404, f"404 {what} Not Found" if what else "404 Not found")
    return thing


@dataclass(eq=False)
class User:
    login: str
    id: int = field(default_factory=ids.__next__)
    token: str = field(default_factory=lambda: f"glpat-{secrets.token_hex(10)}")
    scopes: tuple = ("api",)
    state: str = "active"


@dataclass
class Note:
    author: User
    body: str
    at: datetime
    system: bool = False
    internal: bool = False
    imported: bool = False
    is_unreadable: bool = False  # a mention from a project that the reader cannot see
    id: int = field(default_factory=ids.__next__)


@dataclass(eq=False)
class Discussion:
    notes: list
    is_thread: bool = False
    position: dict | None = None
    resolved: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(20))


class Issue:
    kind, sign, hook = "issues", "#", "Issue Hook"

    def __init__(self, project, author, title):
        self.project, self.author, self.title, self.id = project, author, title, next(ids)
        self.iid = len(project.lists[self.kind]) + 1
        self.created_at = self.updated_at = project.world.now()
        self.description, self.state = "", "opened"
        self.labels, self.label_events, self.assignees, self.discussions = [], [], [], []
        self.confidential = self.imported = self.is_duplicate = False
        self.issue_type, self.mentioned_by = "issue", []

    @property
    def url(self):
        return f"{self.project.url}/-/{self.kind}/{self.iid}"

    @property
    def notes(self):
        return sorted((note for discussion in self.discussions for note in discussion.notes), key=lambda note: note.id)

    def open(self, description):
        self.project.admit(self.author, self.title, description)
        self.project.lists[self.kind][self.iid] = self
        self.description = self._interpret(self.author, description)
        self._mention(self.author, f"{self.title}\n{self.description}")
        self.announce("open")
        return self

    def tell(self, user, what, **marks):
        self.discussions.append(Discussion([Note(user, what, self.project.world.now(), system=True, **marks)]))

    def announce(self, action, **more):
        subject = {"iid": self.iid, "action": action}
        self.project.emit(self.hook, object_attributes=subject, labels=_titles(self.labels), **more)

    def update(self, user, title=None, description=None, state_event=None, add_labels=(), remove_labels=()):
        project, before = self.project, list(self.labels)
        project.admit(user, title, description)
        require(user is self.author or project.role(user) >= REPORTER)
        self.updated_at = project.world.now()
        if title is not None and title.strip() != self.title:
            self.tell(user, f"changed title from **{self.title}** to **{title}**")
            self.title = title.strip()
        if description is not None and (kept := self._interpret(user, description)) != self.description:
            has_ticked = kept.count("[x]") != self.description.count("[x]")
            self.tell(user, "marked the checklist item as completed" if has_ticked else "changed the description")
            self.description = kept
            self._mention(user, kept)
        if state_event and self.state != "merged":
            self.state = {"close": "closed", "reopen": "opened"}[state_event]
        if project.role(user) >= REPORTER:  # anybody else's labels are dropped in silence
            for name in add_labels:
                project.labels.setdefault(name, {"id": next(ids), "name": name, "color": "#6699cc"})
            self.labels = [name for name in dict.fromkeys([*self.labels, *add_labels]) if name not in remove_labels]
        for name in {*before} ^ {*self.labels}:
            self.label_events.append((user, "remove" if name in before else "add", name, project.world.now()))
        labels = {"labels": {"previous": _titles(before), "current": _titles(self.labels)}}
        self.announce(state_event or "update", changes=labels if before != self.labels else {})

    def say(self, user, body, discussion=None, internal=False):
        """None if it held nothing but commands."""
        self.project.admit(user, body=body)
        require(body.strip(), 400, '400 Bad request - Note {:note=>["can\'t be blank"]}')
        if not (kept := self._interpret(user, body)):
            return None
        note, discussion = Note(user, kept, self.project.world.now(), internal=internal), discussion or Discussion([])
        if discussion.notes:
            discussion.is_thread = True
        else:
            self.discussions.append(discussion)
        discussion.notes.append(note)
        if note.at - self.updated_at > timedelta(minutes=1):
            self.updated_at = note.at
        self._mention(user, kept)
        self.project.emit("Note Hook", object_attributes={"id": note.id}, **{self.kind[:-1]: {"iid": self.iid}})
        return note

    def _interpret(self, user, words):
        kept, commands = text.extracted(words)
        for name, argument in commands:
            self.project.world.commands_run.append((user.login, name))
            if user is self.author or self.project.role(user) >= REPORTER:
                self.run(user, name, argument)
        return kept

    def run(self, user, command, argument):
        names = [word.strip('~"') for word in argument.split()]
        if command in ("close", "reopen"):
            self.update(user, state_event=command)
        elif command == "title":
            self.update(user, title=argument)
        elif command in ("label", "unlabel"):
            self.update(user, **{"add_labels" if command == "label" else "remove_labels": names})
        elif command == "confidential":
            self.confidential = True

    def _mention(self, user, words):
        """A mention stays after it is edited away."""
        for target in filter(None, map(self.project.lists["issues"].get, text.mentioned_issues(words))):
            if target is not self and self not in target.mentioned_by:
                target.mentioned_by.append(self)
                target.tell(user, f"mentioned in {self.kind[:-1].replace('_', ' ')} {self.sign}{self.iid}")


def _titles(labels):
    return [{"title": name} for name in labels]


class World:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.users, self.projects = {}, {}
        self.commands_run = []  # each quick action, as (login, name)
        self.courier, self._clock = ThreadPoolExecutor(1), 0
        for login in ("maintainer", "bot", "stranger"):
            self.add_user(login)

    def add_user(self, login, **fields):
        return self.users.setdefault(login, User(login, **fields))

    def now(self):
        """In milliseconds, and no two events share one."""
        self._clock = max(self._clock + 1, int(time.time() * 1000))
        return EPOCH + timedelta(milliseconds=self._clock)

    def visible(self, path, user):
        """By its id, its path or a former path."""
        project = self.projects.get(path.lower())
        return project if project and (project.role(user) or not project.private) else None


class Project(BareRepo):
    def __init__(self, world, path):
        self.world, self.id = world, next(ids)
        super().__init__(world.folder / f"{self.id}.git", "refs/merge-requests")
        self.rename(path)
        self.lists = {"issues": {}, "merge_requests": {}}
        self.roles, self.labels, self.releases, self.hooks = {}, {}, [], []
        self.ci, self.train, self.tips = Ci(self), [], {}
        self.private, self.approvals_required, self.push_rule = False, 0, ""
        self.may_merge = {}  # the role that a protected branch asks for
        self.settings = {
            "default_branch": "main",
            "archived": False,
            "issues_access_level": "enabled",
            "builds_access_level": "enabled",
            "merge_method": "merge",
            "squash_option": "default_off",
            "only_allow_merge_if_pipeline_succeeds": False,
            "only_allow_merge_if_all_discussions_are_resolved": False,
        }

    def rename(self, path):
        self.path, self.url = path, f"{self.world.url}/{path}"
        self.world.projects |= {path.lower(): self, str(self.id): self}

    def role(self, user):
        return self.roles.get(user.login, 0)

    def may_write(self, user):
        return self.role(user) >= DEVELOPER and "api" in user.scopes and not self.settings["archived"]

    def admit(self, user, title=None, body=None):
        require(not self.settings["archived"])
        require(title is None or title.strip(), 400, {"title": ["can't be blank"]})
        require(len(title or "") <= MAX_TITLE, 400, {"title": [f"is too long (maximum is {MAX_TITLE} characters)"]})
        require(len(body or "") <= MAX_BODY, 400, {"description": ["is too long"]})

    def issue(self, iid):
        return found(self.lists["issues"].get(iid))

    def merge_request(self, iid):
        return found(self.lists["merge_requests"].get(iid))

    def pushed(self, branches=None):
        heads = self.git_dir / "refs/heads"
        names = (str(ref.relative_to(heads)) for ref in heads.rglob("*") if ref.suffix != ".lock")
        before, self.tips = self.tips, {name: tip for name in names if (tip := self.tip(name))}
        for name, tip in self.tips.items() - before.items():
            self.emit("Push Hook", ref=f"refs/heads/{name}", after=tip)
        for project in set(self.world.projects.values()):
            for request in project.lists["merge_requests"].values():
                if request.state == "opened" and request.source is self:
                    request.follow()

    def emit(self, event, **payload):
        for url, secret in self.hooks:
            headers = {"X-Gitlab-Event": event, "X-Gitlab-Token": secret}
            stamped = payload | {"project": {"id": self.id}, "at": self.world.now().isoformat()}
            self.world.courier.submit(_deliver, url, stamped, headers)


def _deliver(url, payload, headers):
    with requests.Session() as session:
        session.trust_env = False
        session.post(url, json=payload, headers=headers, timeout=10)
