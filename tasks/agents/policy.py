"""What a confined process may touch. Each platform's confinement enforces this same policy."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tasks import home

SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/opt", "/nix", "/snap", "/proc",
    "/sys", "/System", "/Library", "/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/select",
)  # fmt: skip
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm")
# Root owns these, so a service that runs as root could otherwise read them.
SYSTEM_SECRETS = (
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/sudoers", "/etc/sudoers.d", "/etc/ssh",
    "/etc/ssl/private", "/etc/letsencrypt", "/etc/environment", "/etc/default", "/etc/systemd", "/etc/spar-web",
    "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/kubernetes", "/etc/redis", "/etc/postgresql", "/etc/gitea",
    "/etc/wireguard", "/etc/NetworkManager", "/etc/krb5.keytab", "/Library/Keychains",
)  # fmt: skip
HOME_SECRETS = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".pypirc",
    ".config/gh", ".config/gcloud", ".config/git", ".claude", ".claude.json", ".codex", ".cargo/credentials",
    ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties",
    ".local/share/uv/credentials", ".local/share/keyrings", ".gemini", ".local/share/opencode", ".config/opencode",
    ".config/cursor", ".aider", ".aider.conf.yml",
)  # fmt: skip


@dataclass(frozen=True)
class Policy:
    """Real paths that exist. Each is open together with everything below it.

    They are strings, because there are hundreds for each call and a `Path` costs more than the system calls on it.
    """

    readable: tuple[str, ...]
    writable: tuple[str, ...]
    listable: tuple[str, ...] = ()  # folders that would be readable but for a credential: only the names show

    def may_read(self, path: Path) -> bool:
        return any(_within(path, opened) for opened in (*self.readable, *self.writable))

    def may_write(self, path: Path) -> bool:
        return any(_within(path, opened) for opened in self.writable)


def _within(path: str | Path, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _real(paths: Iterable[str | Path]) -> list[str]:
    return list(dict.fromkeys(os.path.realpath(os.path.expanduser(path)) for path in paths))  # noqa: PTH111


def _around(path: str, hidden: list[str], split: list[str]) -> Iterator[str]:
    """`path` without what is hidden below it. Rules can only allow, so that takes a rule for each other entry.

    The folders that had to be taken apart are added to `split`.
    """
    prefix = f"{path.rstrip('/')}/"
    below = [secret for secret in hidden if f"{secret}/".startswith(prefix)]
    if not below:
        yield path
    elif path not in below and os.access(path, os.R_OK | os.X_OK):
        split.append(path)
        holding = {secret.removeprefix(prefix).partition("/")[0] for secret in below}
        with os.scandir(path) as entries:
            for entry in (entry for entry in entries if not entry.is_symlink()):
                yield from _around(entry.path, below, split) if entry.name in holding else [entry.path]


def _existing(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(path for path in dict.fromkeys(map(str, paths)) if os.access(path, os.F_OK))


def known_credentials() -> list[str]:
    operator = Path.home()
    return _real(_existing([*SYSTEM_SECRETS, *(f"{operator}/{name}" for name in HOME_SECRETS)]))


def is_credential(path: Path) -> bool:
    return any(_within(path, secret) for secret in known_credentials())


def build_policy(
    *,
    own_readable: Iterable[Path],
    own_writable: Iterable[Path],
    toolchains: Iterable[Path],
    named_readable: Iterable[str],
    named_writable: Iterable[str],
    toolchain_secrets: Iterable[str | Path] = (),
) -> Policy:
    """`own` paths are the service's choice and open whole. The rest never expose its data or a credential.

    The operator may open a credential by naming exactly that path.
    """
    service, secrets = str(home.operators()), [*known_credentials(), *_real(toolchain_secrets)]
    homes = [service, *_real([Path.home()])]
    split: list[str] = []

    def named(paths: Iterable[str]) -> Iterator[str]:
        for path in _existing(_real(paths)):
            if not _within(path, service):
                yield from _around(path, [service, *(secret for secret in secrets if secret != path)], split)

    automatic = (path for path in _real(_existing([*SYSTEM, *toolchains])) if not _within(path, service))
    found = [part for path in automatic for part in _around(path, [*homes, *secrets], split)]
    devices = [part for path in _real(DEVICES) for part in _around(path, homes, split)]
    return Policy(
        readable=tuple(dict.fromkeys([*found, *named(named_readable), *_existing(_real(own_readable))])),
        writable=_existing([*devices, *named(named_writable), *_real(own_writable)]),
        listable=_existing(folder for folder in split if not any(_within(private, folder) for private in homes)),
    )
