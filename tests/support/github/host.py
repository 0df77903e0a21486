"""People's doings go straight into the double's state, so the requests that it counts are the service's alone."""

import secrets
from functools import wraps

from tests.support.github.state import Repo
from tests.support.host import Host, Pull


def _locked(verb):
    @wraps(verb)
    def held(self, *args, **options):
        with self.server.lock:
            return verb(self, *args, **options)

    return held


class GitHubHost(Host):
    kind = "github"

    def __init__(self, server, scratch, empty=False):
        super().__init__(scratch)
        self.server, self.token, self.users = server, server.tokens["bot"], server.world.users
        self.slug = f"maintainer/project-{secrets.token_hex(4)}"
        with server.lock:
            self.repo = Repo(server.world, self.slug)
        self.repo.roles["bot"] = "write"
        self.url, self.git_dir = f"{self.repo.url}.git", self.repo.git_dir
        if not empty:
            self.push("main", {"README.md": "A project.\n"})

    @property
    def push_url(self):
        return str(self.git_dir)

    def push(self, *args, **options):
        commit = super().push(*args, **options)
        with self.server.lock:
            self.repo.pushed()
        return commit

    def _update(self, number, by="maintainer", **changes):
        with self.server.lock:
            self.repo.update(self.users[by], self.repo.thread(number), **changes)

    @_locked
    def issue(self, title, body="Please change this.", by="maintainer"):
        return self.repo.open_issue(self.users[by], title, body).number

    def is_open(self, number):
        return self.repo.thread(number).state == "open"

    def comments(self, number):
        return [comment.body for comment in self.repo.thread(number).comments]

    @_locked
    def pulls(self):
        return [
            Pull(p.number, p.title, p.body, p.branch, p.base, "merged" if p.merged_at else p.state, p.draft)
            for p in self.repo.pulls()
        ]

    @_locked
    def comment(self, number, body, by="maintainer", minimized=False):
        self.repo.comment(self.users[by], self.repo.thread(number), body).minimized = minimized

    def edit(self, number, body, by="maintainer"):
        self._update(number, by, body=body)

    def retitle(self, number, title, by="maintainer"):
        self._update(number, by, title=title)

    def close(self, number):
        self._update(number, state="closed")

    close_pull = close

    @_locked
    def label(self, number, name):
        self.repo.label(self.users["maintainer"], self.repo.thread(number), name)

    def assign(self, number, login):
        self._update(number, assignees=[self.users[login]])

    @_locked
    def open_pull(self, branch, body, base="main"):
        return self.repo.open_pull(self.users["maintainer"], branch, base, "A change", body).number

    def retarget(self, number, base):
        self._update(number, base=base)

    def freeze_head(self, number, frozen=True):
        """The APIs go on showing the pull request's present head, whatever is pushed."""
        pull = self.repo.thread(number)
        pull.stale_head = pull.head if frozen else ""
