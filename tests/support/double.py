"""What the forges' doubles share: HTTP on loopback, faults, the log of requests, and real git."""

import base64
import hashlib
import json
import re
import subprocess
import tempfile
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import wraps
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.host import GIT_ENV, Host, git

GIT_PATH = re.compile(r"/(.+?)(?:\.git)?(/info/refs|/git-upload-pack|/git-receive-pack)")
PUSHED = re.compile(rb"[0-9a-f]{40} ([0-9a-f]{40}) refs/heads/([^\0\s]+)")
GIT_NAMES = ("git/fetch", "git/push")


class Violation(Exception):
    """Traffic that the real forge does not allow, or that the double cannot serve."""


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def json(cls, status, data, headers=None):
        return cls(status, json.dumps(data).encode(), {"Content-Type": "application/json", **(headers or {})})

    def tagged_for(self, request, salt=""):
        """With an ETag, or as a 304 to one who has it."""
        if (request.method, self.status) == ("GET", 200):
            self.headers["ETag"] = tag = f'W/"{hashlib.sha1(salt.encode() + self.body).hexdigest()}"'
            if request.headers.get("If-None-Match") == tag:
                return Answer(304, headers={"ETag": tag})
        return self


@dataclass
class Request:
    method: str
    target: str
    headers: object
    body: bytes
    name: str = ""
    status: int | None = None  # None if it got no answer

    def is_named(self, pattern):
        """No pattern means any request to the API."""
        return fnmatchcase(self.name, pattern) if pattern else self.name not in GIT_NAMES


class Double(ThreadingHTTPServer):
    """A subclass has a `world`, `repo_at(slug, user)`, `finish()` and `route(request, user)`.

    That last one names an API request, and returns what serves it.
    """

    request_queue_size = 256
    root = ""  # the path that the site lives under

    def __init__(self, latency):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.root}"
        self.latency = latency  # seconds added to each API request
        self.requests, self.violations = [], []
        self.lock = threading.RLock()  # hold it to change the world while requests are coming in
        self._faults = []

    @property
    def tokens(self):
        return {login: user.token for login, user in self.world.users.items()}

    def count(self, pattern=""):
        return sum(request.is_named(pattern) for request in self.requests)

    def inject(self, fault, on="", times=1, after=0):
        """Lets `after` requests named like `on` pass, then applies `fault` to `times` of them (None: to all)."""
        with self.lock:
            self._faults.append({"fault": fault, "on": on, "times": times, "after": after})

    def heal(self):
        with self.lock:
            self._faults.clear()

    def handle_error(self, request, client_address):
        """A client that was killed in mid-request breaks no rule."""

    def answer(self, request):
        try:
            with self.lock:
                self.requests.append(request)
                serve = self._route(request)
                fault = self._fault_for(request)
            if request.is_named(""):
                time.sleep(self.latency)
            return fault(request, serve) if fault else serve()
        except Exception as error:
            said = str(error) if isinstance(error, Violation) else traceback.format_exc()
            self.violations.append(f"{request.method} {request.target}: {said}")
            return Answer.json(400, {"message": said})

    def _fault_for(self, request):
        for rule in self._faults:
            if request.is_named(rule["on"]) and rule["times"] != 0:
                if rule["after"]:
                    rule["after"] -= 1
                    continue
                rule["times"] = rule["times"] and rule["times"] - 1
                return rule["fault"]
        return None

    def _route(self, request):
        if any(token in request.target for token in self.tokens.values()):
            raise Violation("a token is in the URL")
        user = self._user(request)
        if found := GIT_PATH.fullmatch(urlsplit(request.target).path.removeprefix(self.root)):
            request.name = GIT_NAMES["git-receive-pack" in request.target]
            return lambda: self._git(request, user, *found.groups())
        return self.route(request, user)

    def _user(self, request):
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            secret = base64.b64decode(secret).decode().partition(":")[2]
        return next((user for user in self.world.users.values() if user.token == secret), None)

    def _git(self, request, user, slug, service):
        if not user:
            return Answer(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        if not (repo := self.repo_at(slug, user)):
            return Answer(404, b"Repository not found.", {"Content-Type": "text/plain"})
        if request.name == "git/push" and not repo.may_write(user):
            return Answer(403, f"Permission to {slug}.git denied.".encode(), {"Content-Type": "text/plain"})
        variables = {
            "GIT_PROJECT_ROOT": str(repo.git_dir),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": service,
            "QUERY_STRING": urlsplit(request.target).query,
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": user.login,
            "CONTENT_LENGTH": str(len(request.body)),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=request.body, env=GIT_ENV | variables, capture_output=True)
        if service == "/git-receive-pack":
            tips = {name.decode(): tip.decode() for tip, name in PUSHED.findall(request.body.partition(b"PACK")[0])}
            with self.lock:
                repo.pushed(tips)
            for branch, commit in tips.items():
                if repo.on_push and repo.tip(branch) == commit:
                    repo.on_push(branch, commit)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Answer(int(headers.pop("Status", "200")[:3]), body, headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        request = Request(self.command, self.path, self.headers, self._body())
        if request.body is None or not (answer := self.server.answer(request)):
            self.close_connection = True
            return
        request.status = answer.status
        self.send_response(answer.status)
        for name, value in (answer.headers | {"Content-Length": len(answer.body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def _body(self):
        """None if its sender was killed or fenced before the end."""
        if self.headers.get("Transfer-Encoding") != "chunked":
            body = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
            return body if len(body) == size else None
        chunks = []
        while line := self.rfile.readline():
            chunks.append(self.rfile.read((size := int(line, 16)) + 2)[:-2])
            if not size:
                return b"".join(chunks)
        return None

    def log_message(self, *unused):
        pass


@contextmanager
def running(make):
    """`make` takes a folder and gives a `Double`. Leaving the block fails on any violation."""
    with (
        tempfile.TemporaryDirectory(prefix="spar-double-", ignore_cleanup_errors=True) as folder,
        make(Path(folder)) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            server.finish()
            assert not server.violations, "\n".join(server.violations)


class BareRepo:
    """Where a double keeps a repository's git. `own_refs` are the forge's, which nobody may push to."""

    on_push = on_rerun = None

    def __init__(self, git_dir, own_refs):
        self.git_dir = git_dir
        git("/", "init", "-q", "--bare", "--template=", "-b", "main", git_dir)
        with (git_dir / "config").open("a") as config:
            config.write(f"[receive]\nautogc = false\nhideRefs = {own_refs}\n[uploadpack]\nallowAnySHA1InWant = true\n")

    def tip(self, branch):
        with suppress(OSError):
            return (self.git_dir / "refs/heads" / branch).read_text().strip()
        with suppress(FileNotFoundError):  # only a benchmark packs refs
            before, found, _ = (self.git_dir / "packed-refs").read_text().partition(f" refs/heads/{branch}\n")
            return before.rpartition("\n")[2] if found else ""
        return ""


def attempt(folder, *args):
    """What git printed, or None if it failed."""
    done = subprocess.run(["git", *args], cwd=folder, env=GIT_ENV, capture_output=True, text=True)
    return None if done.returncode else done.stdout.strip()


def locked(verb):
    @wraps(verb)
    def held(self, *args, **options):
        with self.server.lock:
            return verb(self, *args, **options)

    return held


def _hook(name):
    return property(lambda self: getattr(self.repo, name), lambda self, call: setattr(self.repo, name, call))


class DoubleHost(Host):
    """People's doings go straight into the double's state, so the requests that it counts are the service's alone."""

    on_push = _hook("on_push")  # called with (branch, commit) before the service's push returns
    on_rerun = _hook("on_rerun")  # called with the commit, its failed jobs now pending. Without it they fail again

    @property
    def push_url(self):
        return str(self.git_dir)

    def push(self, *args, **options):
        commit = super().push(*args, **options)
        with self.server.lock:
            self.repo.pushed()
        return commit

    @locked
    def delete_branch(self, branch):
        super().delete_branch(branch)
        self.repo.pushed()

    def _push_to_fork(self, repo, branch, files, base):
        source = self.git_dir if base else None
        commit = self.push_to(repo.git_dir, branch, files, base or branch, force=bool(base), source=source)
        repo.pushed()
        return commit
