"""HTTP for every adapter: paging, conditional requests, rate limits, redirects and lost replies."""

import pickle
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import requests
from cachetools import LRUCache
from requests.adapters import HTTPAdapter
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from forge import fence
from forge.allowance import MAX_RATE_WAIT, Allowance, OwnAllowance
from forge.errors import ForgeError, NotFound, Outage, Refused, ServerError, Unauthorized
from forge.tokens import Token, value_of

TIMEOUT = (10, 60)
MAX_REDIRECTS = 5
MAX_PAGES = 2000
DOWNLOAD_SECONDS = 120
DEFAULT_PAGE_SIZE = 30
CACHE_BYTES = 8 * 2**20  # of replies that are compressed, since parsed ones take many times the room

Params = Mapping[str, str | int]


@dataclass(frozen=True)
class Reply:
    data: Any
    headers: Mapping[str, str]
    next_page: str | None


@dataclass(frozen=True)
class _FencedBody:
    """Connecting can take seconds, so the fence is asked again once only the body is left to send."""

    data: bytes

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[bytes]:
        fence.check()
        yield self.data


_retry_reads = retry(
    retry=retry_if_exception(lambda error: isinstance(error, Outage) and error.kind == "forge"),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.1),
    reraise=True,
)


class Transport:
    """Talks to one origin, and never lets the token leave it. Reads are retried; a write is sent once."""

    def __init__(
        self,
        base: str,
        token: Token,
        headers: Mapping[str, str] | None = None,
        scheme: Callable[[str], str] = str,
        allowance: Allowance | None = None,
    ) -> None:
        """`scheme` makes the Authorization header of the token."""
        self.base = base.rstrip("/")
        self._origin = urlsplit(self.base)
        self._token, self._scheme = token, scheme
        self._session = requests.Session()
        self._session.headers.update({"Accept": "application/json", "User-Agent": "spar-web", **(headers or {})})
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self._session.mount(f"{self._origin.scheme}://", HTTPAdapter(pool_maxsize=32))
        self._cache: LRUCache[str, bytes] = LRUCache(CACHE_BYTES, getsizeof=len)
        self._cache_lock = threading.Lock()
        self._allowance = allowance or OwnAllowance(self._origin.netloc)

    def get(self, path: str, params: Params | None = None) -> Any:
        return self.read(path, params).data

    def pages(self, path: str, params: Params | None = None) -> Iterator[Any]:
        """Every entry of a list."""
        return (entry for reply in self.replies(path, params) for entry in reply.data)

    def replies(self, path: str, params: Params | None = None) -> Iterator[Reply]:
        """Every page of a list, following `Link` headers."""
        reply = self.read(path, params, paging=True)
        for _ in range(MAX_PAGES):
            if not isinstance(reply.data, list):
                raise Outage(f"{self._origin.netloc} answered with something other than a list.")
            yield reply
            if not reply.next_page:
                return
            reply = self.read(reply.next_page, paging=True)
        raise ForgeError(f"{path} has more than {MAX_PAGES} pages.")

    @_retry_reads
    def read(self, path: str, params: Params | None = None, *, paging: bool = False) -> Reply:
        url = self._url(path) + (f"?{urlencode(params)}" if params else "")
        known = self._recall(url)
        if known and paging and _may_hide_a_page(url, known):
            known = None
        response = self._exchange("GET", url, headers={"If-None-Match": known.headers["ETag"]} if known else None)
        if known and response.status_code == 304:
            return known
        reply = self._decode(response)
        if "ETag" in reply.headers and len(packed := zlib.compress(pickle.dumps(reply), 1)) < CACHE_BYTES:
            with self._cache_lock:
                self._cache[url] = packed
        return reply

    def _recall(self, url: str) -> Reply | None:
        with self._cache_lock:
            packed = self._cache.get(url)
        return pickle.loads(zlib.decompress(packed)) if packed else None

    @_retry_reads
    def query(self, path: str, body: Any) -> Reply:
        """A POST that changes nothing, and so can be repeated."""
        return self._decode(self._exchange("POST", self._url(path), body))

    def write(self, method: str, path: str, body: Any = None) -> Reply:
        return self._decode(self._exchange(method, self._url(path), body, is_write=True))

    @_retry_reads
    def allows(self, path: str) -> bool:
        """Whether the token may read `path`, whatever is there."""
        response = self._exchange("GET", self._url(path))
        if response.ok:
            return True
        if isinstance(failure := self._failure(response), Outage) and failure.kind != "login":
            raise failure
        return False

    @_retry_reads
    def tail(self, path: str, size: int) -> bytes:
        """The last `size` bytes of a file that the API keeps elsewhere, behind a signed link that needs no token."""
        response = self._exchange("GET", self._url(path), may_leave=True)
        if not response.is_redirect:
            if not response.ok:
                raise self._failure(response)
            return response.content[-size:]
        link = urljoin(response.url, response.headers["Location"])
        if urlsplit(link).scheme not in ("https", self._origin.scheme):
            raise ForgeError(f"{self._origin.netloc} gave a link that is not HTTPS.")
        return _download_tail(link, size)

    def rate_limited(self, headers: Mapping[str, str]) -> Outage:
        """Holds back the account's requests until the time that `headers` give."""
        wait = _stated_wait(headers, datetime.now(UTC))
        return self._allowance.spent(min(wait, MAX_RATE_WAIT) if wait > timedelta() else None)

    def _send(self, method: str, url: str, body: Any, headers: Mapping[str, str] | None) -> requests.Response:
        """A renewable token may have been revoked. A 401 did nothing, so even a write can go again with the next."""

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = self._scheme(token)
            if isinstance(request.body, bytes):
                request.body = _FencedBody(request.body)  # type: ignore[assignment]
            return request

        for _ in range(2):
            token = value_of(self._token)
            fence.check()
            # As `auth` rather than a header, so that ~/.netrc cannot replace it.
            response = self._session.request(
                method, url, json=body, headers=headers, auth=sign, timeout=TIMEOUT, allow_redirects=False
            )
            if response.status_code != 401 or isinstance(self._token, str):
                break
            self._token.discard(token)
        return response

    def _url(self, path: str) -> str:
        if path.startswith("/"):
            return self.base + path
        # Behind a proxy a server may call itself by another name, so only the path of its links is believed.
        return urlsplit(path)._replace(scheme=self._origin.scheme, netloc=self._origin.netloc).geturl()

    def _exchange(
        self,
        method: str,
        url: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        *,
        may_leave: bool = False,
        is_write: bool = False,
    ) -> requests.Response:
        """With `may_leave`, a redirect to another origin is returned. It is never followed."""
        self._allowance.admit(is_write=is_write)
        # Redirects are followed here, because `requests` would turn a redirected write into a GET.
        for _ in range(MAX_REDIRECTS):
            try:
                response = self._send(method, url, body, headers)
            except requests.exceptions.SSLError as error:
                raise Outage(
                    f"No trusted TLS connection to {self._origin.netloc}. "
                    "Check the URL, or name its certificate authority in REQUESTS_CA_BUNDLE and GIT_SSL_CAINFO."
                ) from error
            except requests.RequestException as error:
                raise Outage(f"No answer from {self._origin.netloc} ({type(error).__name__}).") from error
            if not response.is_redirect:
                return response
            if response.status_code == 303 and method != "GET":
                raise Outage(f"{self._origin.netloc} answered a write with a redirect to another page.")
            url = urljoin(url, response.headers["Location"])
            if urlsplit(url)[:2] != self._origin[:2]:
                if may_leave:
                    return response
                target = urlsplit(url)
                raise ForgeError(
                    f"{self._origin.netloc} redirects to {target.scheme}://{target.netloc}, where the token may not "
                    "follow. If the repository has moved, add it by its new URL."
                )
        raise ForgeError(f"{self._origin.netloc} redirects in a loop.")

    def _decode(self, response: requests.Response) -> Reply:
        if response.status_code >= 300:
            raise self._failure(response)
        try:
            data = response.json() if response.content or response.request.method == "GET" else None
        except requests.JSONDecodeError as error:
            raise Outage(f"{self._origin.netloc} answered with something other than JSON.") from error
        return Reply(data, response.headers, response.links.get("next", {}).get("url"))

    def _failure(self, response: requests.Response) -> Exception:
        status, headers, host = response.status_code, response.headers, self._origin.netloc
        sent = str(response.request.headers["Authorization"]).split()[-1]
        said = _complaint(response).replace(sent, "[token]")[:500]
        spent = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0" or "rate limit" in said.lower()
        if status == 429 or (status == 403 and spent) or (status == 422 and "was submitted too quickly" in said):
            return self.rate_limited(headers)
        if status == 401:
            return Unauthorized(host)
        if status >= 500 or status == 408:
            return (ServerError if status == 500 else Outage)(f"{host} answered {status}.")
        asked = f"{response.request.method} {urlsplit(response.url).path}"
        if status in (404, 410):
            return NotFound(f"{host} has nothing at {asked}.")
        return Refused(f"{host} refused {asked} ({status}): {said}", status, said)


def _download_tail(link: str, size: int) -> bytes:
    """The link is a secret itself, so no error repeats it."""
    kept, host, deadline = b"", urlsplit(link).hostname, time.monotonic() + DOWNLOAD_SECONDS
    try:
        # An `auth` that does nothing keeps ~/.netrc out of it.
        with requests.get(link, auth=lambda sent: sent, stream=True, timeout=TIMEOUT, allow_redirects=False) as reply:
            if reply.status_code != 200:
                raise ForgeError(f"{host} answered {reply.status_code}.")
            for chunk in reply.iter_content(size):
                kept = (kept + chunk)[-size:]
                if time.monotonic() > deadline:
                    raise ForgeError(f"{host} took more than {DOWNLOAD_SECONDS} s.")
    except requests.RequestException as error:
        raise ForgeError(f"No answer from {host} ({type(error).__name__}).") from None
    return kept


def _complaint(response: requests.Response) -> str:
    try:
        data = response.json()
        details = map(_detail, data.get("errors") or ())
        text = " ".join(
            [_words(data.get("message") or data.get("error_description") or data.get("error", "")), *details]
        )
    except (ValueError, AttributeError, TypeError):
        text = response.reason
    return " ".join(text.split())


def _detail(error: Any) -> Any:
    """GitHub gives some as a field and a code, with no words."""
    if not isinstance(error, dict):
        return error
    return error.get("message") or f"{error.get('field', '')} {error.get('code', '')}"


def _words(message: Any) -> str:
    """GitLab's may be a list of faults, or one for each field."""
    if isinstance(message, dict):
        return "; ".join(f"{field} {_words(faults)}" for field, faults in message.items())
    return ", ".join(map(_words, message)) if isinstance(message, list) else str(message)


def _may_hide_a_page(url: str, reply: Reply) -> bool:
    """A full last page can gain a successor while its ETag stays the same."""
    if reply.next_page or not isinstance(reply.data, list):
        return False
    if "X-Next-Page" in reply.headers:  # GitLab drops unreadable notes after paging, so a short page may be full
        return True
    query = dict(parse_qsl(urlsplit(url).query))
    return len(reply.data) >= int(query.get("per_page") or query.get("limit") or DEFAULT_PAGE_SIZE)


def _stated_wait(headers: Mapping[str, str], now: datetime) -> timedelta:
    """Zero where the headers state none."""
    with suppress(KeyError, ValueError, OverflowError):
        if after := headers.get("Retry-After"):
            return timedelta(seconds=int(after)) if after.isdigit() else parsedate_to_datetime(after).astimezone() - now
        if headers.get("X-RateLimit-Remaining") == "0":
            return datetime.fromtimestamp(int(headers["X-RateLimit-Reset"]), UTC) - now
    return timedelta()
