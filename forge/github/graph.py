"""GitHub's GraphQL endpoint, which reports most failures inside a 200."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from forge.errors import NotFound, Outage, Refused
from forge.transport import Reply, Transport

Json = dict[str, Any]
_PASSING = (None, "INTERNAL", "SERVICE_UNAVAILABLE", "TIMEOUT")


class Graph:
    def __init__(self, http: Transport, url: str) -> None:
        self._http, self._url, self._host = http, url, urlsplit(url).netloc

    def query(
        self, text: str, variables: Mapping[str, object], harmless: Callable[[Json], bool] = lambda error: False
    ) -> Json:
        """An answer with holes in it is a failure, unless each of its errors is `harmless`."""
        return self._data(self._http.query(self._url, {"query": text, "variables": variables}), harmless)

    def mutate(self, text: str, variables: Mapping[str, object]) -> Json:
        reply = self._http.write("POST", self._url, {"query": text, "variables": variables})
        return self._data(reply, lambda error: False)

    def _data(self, reply: Reply, harmless: Callable[[Json], bool]) -> Json:
        answer = reply.data if isinstance(reply.data, dict) else {}
        errors = [error for error in answer.get("errors") or () if not harmless(error)]
        if any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in errors):
            raise self._http.rate_limited(reply.headers)
        for error in errors:
            said = " ".join(str(error.get("message", "")).split())[:500]
            if error.get("type") == "NOT_FOUND":
                raise NotFound(f"{self._host}: {said}")
            # A query that the server's schema does not allow has no type either, but says why in `extensions`.
            if error.get("type") in _PASSING and not error.get("extensions"):
                raise Outage(f"{self._host} could not finish a query: {said}")
            raise Refused(f"{self._host} refused a query: {said}", 403 if error.get("type") == "FORBIDDEN" else 422)
        if not isinstance(answer.get("data"), dict):
            raise Outage(f"{self._host} answered a query with no data.")
        return dict(answer["data"])
