"""Who may write to a Gitea repository. Only an administrator may ask that outright."""

import threading
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from cachetools import TTLCache, cachedmethod
from cachetools.keys import methodkey

from forge.errors import NotFound, Refused
from forge.transport import Transport

ACCESS_SECONDS = 60
WRITING = ("write", "admin", "owner")
UNSURE = (
    "A team that cannot push has access to this repository, so only the organisation's owners and the token's own "
    "team-mates can be confirmed as writers. An owner's token can confirm everyone."
)


class Access:
    def __init__(self, http: Transport, slug: str) -> None:
        self._http, self._repo, self._owner = http, f"/repos/{slug}", slug.partition("/")[0]
        self._answers: TTLCache[object, Any] = TTLCache(maxsize=10_000, ttl=ACCESS_SECONDS)
        self._asking = threading.Condition()

    def can_write(self, login: str) -> bool:
        # Writers can be assigned, but so can the members of any team that can read pull requests.
        return login.casefold() in self._assignable() and (not self._has_weak_team() or self._confirmed(login))

    def caveats(self) -> tuple[str, ...]:
        return (UNSURE,) if self._has_weak_team() else ()

    @cachedmethod(lambda self: self._answers, partial(methodkey, of="people"), condition=lambda self: self._asking)
    def _assignable(self) -> frozenset[str]:
        return frozenset(user["login"].casefold() for user in self._http.pages(f"{self._repo}/assignees"))

    @cachedmethod(lambda self: self._answers, partial(methodkey, of="teams"), condition=lambda self: self._asking)
    def _teams(self) -> dict[int, bool]:
        """Whether each team with access can push."""
        try:
            teams = self._http.get(f"{self._repo}/teams") or ()
        except Refused as refusal:
            if refusal.status == 405:  # it belongs to a person
                return {}
            raise
        return {team["id"]: (team["units_map"] or {}).get("repo.code") in WRITING for team in teams}

    def _has_weak_team(self) -> bool:
        return not all(self._teams().values())

    @cachedmethod(lambda self: self._answers, condition=lambda self: self._asking)
    def _confirmed(self, login: str) -> bool:
        """Each of these is open to some tokens only, and the first overlooks a team's rights."""
        name = quote(login, safe="")
        return bool(
            self._visible(f"{self._repo}/collaborators/{name}/permission").get("permission") in WRITING
            or self._visible(f"/users/{name}/orgs/{self._owner}/permissions").get("is_owner")
            or any(self._visible(f"/teams/{team}/members/{name}") for team, pushes in self._teams().items() if pushes)
        )

    def _visible(self, path: str) -> dict[str, Any]:
        with suppress(NotFound, Refused):
            return dict(self._http.get(path))
        return {}
