"""One project's corner of GitLab's API, and the readings that its users share."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from more_itertools import chunked

from forge.allowance import Allowance
from forge.errors import ForgeError, NotFound, Outage, Refused
from forge.snapshots import Comment, PullRequest, PullState, Thread
from forge.transport import Params, Transport

PER_PAGE = 100
ADDRESS_SECONDS = 60
REST = timedelta(seconds=90)
MAX_IID = 2**31 - 1
LISTS: dict[Thread, str] = {"issue": "/issues", "pull": "/merge_requests"}
DRAFT_PREFIX = re.compile(r"^(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.I)
# The author of a note comes without a flag, so a token's or a service's account is known by the name that GitLab gave.
BOT_NAME = re.compile(r"(?:project|group)_\d+_bot\w*|service_account_\w+|(?:support|alert)-bot|GitLabDuo", re.I)
_STATES: dict[str, PullState] = {"closed": "closed", "merged": "merged"}  # `locked` is open, and being merged

Json = dict[str, Any]


class Api:
    """Paths are below the project's own."""

    def __init__(self, url: str, token: str, allowance: Allowance | None = None) -> None:
        parts = urlsplit(url.removesuffix(".git"))
        self._origin, self._names = f"{parts.scheme}://{parts.netloc}", parts.path.strip("/").split("/")
        # A server may live under a path, which its address does not tell from a group.
        depths = range(1 if parts.hostname == "gitlab.com" else len(self._names) - 1)
        self._places = {
            depth: Transport(f"{self._site(depth)}/api/v4", f"Bearer {token}", allowance=allowance) for depth in depths
        }
        self._id, self._id_expires = 0, 0.0

    def _site(self, depth: int) -> str:
        return "/".join([self._origin, *self._names[:depth]])

    def project(self) -> Json:
        """As it is now."""
        failures: list[Exception] = []
        for depth, http in self._places.items():
            try:
                found = http.get(f"/projects/{quote('/'.join(self._names[depth:]), safe='')}")
            except (ForgeError, Outage) as error:
                if len(self._places) == 1 or _comes_from_gitlab(error, http):
                    raise
                failures.append(error)
                continue
            self._places = {depth: http}
            self._id, self._id_expires = found["id"], time.monotonic() + ADDRESS_SECONDS
            return dict(found)
        raise next((failure for failure in failures if isinstance(failure, Outage)), failures[0])

    @property
    def id(self) -> int:
        """A project that has moved takes writes only by this. It expires, since another may take over the address."""
        return self._id if time.monotonic() < self._id_expires else int(self.project()["id"])

    @property
    def _depth(self) -> int:
        if not self._id:
            self.project()
        return next(iter(self._places))

    @property
    def site(self) -> str:
        return self._site(self._depth)

    @property
    def http(self) -> Transport:
        depth = self._depth
        return self._places[depth]

    def path(self, below: str) -> str:
        return f"/projects/{self.id}{below}"

    def get(self, below: str, params: Params | None = None) -> Any:
        return self.http.get(self.path(below), params)

    def pages(self, below: str, params: Params | None = None) -> Iterator[Json]:
        return self.http.pages(self.path(below), {**(params or {}), "per_page": PER_PAGE})

    def write(self, method: str, below: str, body: Json | None = None) -> Any:
        try:
            return self.http.write(method, self.path(below), body).data
        except Refused as refusal:
            if refusal.status == 409 and "Resource lock" in refusal.said:  # somebody else wrote at the same moment
                raise Outage(f"GitLab was busy with another change. {refusal}") from refusal
            raise

    def optional(self, below: str) -> Any:
        """None where the project lacks it. A project that is itself out of reach is an error."""
        try:
            return self.get(below)
        except NotFound:
            self.project()
            return None

    def numbered(self, thread: Thread, numbers: Sequence[int]) -> list[Json]:
        """Those that exist, in the order asked."""
        wanted = possible(numbers)
        found: dict[int, Json] = {}
        for batch in chunked(wanted, PER_PAGE):
            query = urlencode({"iids[]": batch, "per_page": PER_PAGE}, doseq=True)
            found |= {entry["iid"]: entry for entry in self.http.pages(self.path(f"{LISTS[thread]}?{query}"))}
        return [found[number] for number in wanted if number in found]

    def notes(self, thread: Thread, number: int) -> list[Json]:
        """Oldest first, GitLab's own among them."""
        return list(self.pages(f"{LISTS[thread]}/{number}/notes", {"order_by": "created_at", "sort": "asc"}))


def _comes_from_gitlab(error: Exception, http: Transport) -> bool:
    if isinstance(error, Outage):
        return error.kind != "forge"
    with suppress(ForgeError, Outage):
        return "revision" in http.get("/version")
    return False


def possible(numbers: Iterable[int]) -> list[int]:
    return [number for number in dict.fromkeys(numbers) if 0 < number <= MAX_IID]


def username(user: Json | None) -> str:
    return str((user or {}).get("username", ""))


def author(data: Json) -> str:
    # What an import brought in may be posted as the importer, whoever wrote it.
    return "" if data.get("imported") else username(data.get("author"))


def comment_of(note: Json) -> Comment:
    return Comment(
        id=str(note["id"]),
        author=author(note),
        body=note["body"],
        hidden=bool(note.get("internal")),  # for members only, so it must not reach a public merge request
        bot=bool(BOT_NAME.fullmatch(author(note))),
        at=datetime.fromisoformat(note["created_at"]),
    )


def comments_in(notes: Iterable[Json]) -> list[Comment]:
    return [comment_of(note) for note in notes if not note["system"] and note["type"] != "DiffNote"]


def pull_of(data: Json) -> PullRequest:
    return PullRequest(
        number=data["iid"],
        url=data["web_url"],
        title=DRAFT_PREFIX.sub("", data["title"]),
        body=data["description"] or "",
        state=_STATES.get(data["state"], "open"),
        draft=data["draft"],
        branch=data["source_branch"],
        base=data["target_branch"],
        head=data["sha"] or "",  # none while a new one is being prepared
        from_fork=data["source_project_id"] != data["target_project_id"],
        author=author(data),
        activity=_activity(data),
    )


def _activity(data: Json) -> str:
    """A note moves the time at most once a minute, and a listing may be cached until it does. So it changes again
    once that minute is surely over.
    """
    has_rested = datetime.now(UTC) - datetime.fromisoformat(data["updated_at"]) > REST
    return f"{data['updated_at']} {data['user_notes_count']} {has_rested}"
