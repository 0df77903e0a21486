"""Turns what a person typed for a repository into a forge and an address."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from forge.errors import ForgeError

KINDS = ("github", "gitea", "local")
KNOWN_HOSTS = {"github.com": "github", "codeberg.org": "gitea", "gitea.com": "gitea"}

_NAME = r"(?!\.+(?:/|$))[\w.-]+"
_SCP_STYLE = re.compile(r"[\w.-]+@([\w.-]+):/?(.+)")


@dataclass(frozen=True)
class Source:
    kind: str
    url: str  # an http(s) clone URL, or an absolute path

    @property
    def name(self) -> str:
        return self.url.removesuffix(".git").rstrip("/").rpartition("/")[2]


def split_url(url: str) -> tuple[str, str]:
    """The site and the `owner/name` of a clone URL. A site may live under a path."""
    site, owner, name = url.removesuffix(".git").rsplit("/", 2)
    return site, f"{owner}/{name}"


def parse_source(text: str, kind: str | None = None) -> Source:
    text = text.strip()
    if kind and kind not in KINDS:
        raise ForgeError(f"There is no {kind} adapter. Use one of: {', '.join(KINDS)}.")
    folder = Path(text.removeprefix("file://")).expanduser()
    if kind == "local" or (not kind and text and folder.is_dir()):
        if not folder.is_dir():
            raise ForgeError(f"{folder} is not a folder. Give the path of a git repository.")
        return Source("local", str(folder.resolve()))
    if re.fullmatch(rf"[A-Za-z0-9][\w-]*/{_NAME}", text) and kind in (None, "github"):
        text = f"https://github.com/{text}"
    elif scp := _SCP_STYLE.fullmatch(text):
        text = f"https://{scp[1]}/{scp[2]}"
    elif text.lower().partition("/")[0] in KNOWN_HOSTS:
        text = f"https://{text}"
    return _from_url(text, kind)


def _from_url(text: str, kind: str | None) -> Source:
    unusable = ForgeError("That is not a clone URL, an owner/name on GitHub or an existing folder. Check its spelling.")
    try:
        parts = urlsplit(text)
        host, port = (parts.hostname or "").removeprefix("www."), parts.port
    except ValueError:
        raise unusable from None
    scheme, netloc = parts.scheme, host if host in KNOWN_HOSTS and not port else parts.netloc.lower()
    if scheme == "ssh":
        scheme, netloc = "https", host
    elif parts.username or parts.password:
        raise ForgeError("The URL holds credentials. Take them out, and name the token's variable with --token-env.")
    path = parts.path.rstrip("/").removesuffix(".git")
    if host in KNOWN_HOSTS:
        path = "/".join(path.split("/")[:3])  # so that the address of any of its pages will do
    if scheme not in ("http", "https") or not host or not re.fullmatch(rf"(/{_NAME}){{2,}}", path):
        raise unusable
    if host in KNOWN_HOSTS:
        scheme = "https"
    kind = kind or KNOWN_HOSTS.get(host) or ("github" if host.endswith(".ghe.com") else None)
    if not kind:
        raise ForgeError(f"Cannot tell what {host} runs. Add --forge github or --forge gitea.")
    return Source(kind, f"{scheme}://{netloc}{path}.git")
