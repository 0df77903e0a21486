"""The branches and tags that a caller may see in the mirror, which also holds submodules and rescued work."""

import re
import tempfile
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from forge.git import upkeep
from forge.git.command import git
from forge.git.mirror import TRACKING, Author, Mirror, tracking_ref
from forge.git.streaming import records

HEADS = "refs/spar/fetched/heads/"
TAGS = "refs/spar/fetched/tags/"
OWN_TAGS = "refs/spar/tags/"
ON_REMOTE = (TRACKING, HEADS, TAGS)
# Where no such ref exists, git takes the name for the output of `git describe`, and gives the commit of that id.
_LIKE_A_DESCRIPTION = re.compile(r"[^~^]+-g[0-9a-fA-F]+(?![^~^])")


@dataclass(frozen=True)
class Tag:
    name: str
    id: str
    commit: str
    local: bool  # made here, and not pushed
    annotated: bool
    date: str
    subject: str


def own_tag(name: str) -> str:
    return OWN_TAGS + tracking_ref(name).removeprefix(TRACKING)


def branch_refs(name: str) -> list[str]:
    """The loop's copy comes first: `fetch_all` moves it too, so it is never the older one."""
    return [tracking_ref(name), HEADS + name]


def tag_refs(name: str) -> list[str]:
    return [own_tag(name), TAGS + name]


def fetch_all(mirror: Mirror) -> None:
    with mirror.lock():
        with mirror.rewriting_refs():
            mirror.fetch_pruning(f"+refs/heads/*:{HEADS}*", f"+refs/tags/*:{TAGS}*")
        known = upkeep.refs(mirror, TRACKING, HEADS)
        copies = {ref: unquote(ref.removeprefix(TRACKING)) for ref in known if ref.startswith(TRACKING)}
        stale = {ref: name for ref, name in copies.items() if known[ref] != known.get(HEADS + name)}
        for name in stale.values():
            mirror.receipt(name).unlink(missing_ok=True)
        mirror.update_refs({ref: known.get(HEADS + name) for ref, name in stale.items()})


def commits_at(mirror: Mirror, revisions: Sequence[str]) -> list[str]:
    """Nothing in the place of one that names no commit. Each must be one line."""
    asked = "".join(f"{revision}^{{commit}}\n" for revision in revisions).encode()
    lines = mirror.git("cat-file", "--batch-check=%(objectname)", stdin=asked).text.split("\n")
    doubtful = {index: found[0] for index, each in enumerate(revisions) if (found := _LIKE_A_DESCRIPTION.match(each))}
    real = upkeep.refs(mirror, *doubtful.values()) if doubtful else {}
    absent = {index for index, ref in doubtful.items() if ref not in real}
    return ["" if " " in line or index in absent else line for index, line in enumerate(lines)]


def is_within(mirror: Mirror, commit: str, spaces: Iterable[str], tips: Iterable[str] = ()) -> bool:
    """Whether it is in the history of one of these commits, or of a ref under one of these prefixes."""
    globs = (f"--glob={space}*" for space in spaces)
    return not mirror.git("rev-list", "-1", commit, "--not", *globs, *tips, "--").raw


def remote_branches(mirror: Mirror, containing: str = "") -> dict[str, str]:
    """As they were last fetched."""
    known = upkeep.refs(mirror, HEADS, TRACKING)
    held = upkeep.refs(mirror, f"--contains={containing}", HEADS, TRACKING) if containing else known
    newest = {ref.removeprefix(HEADS): ref for ref in known if ref.startswith(HEADS)}
    newest |= {unquote(ref.removeprefix(TRACKING)): ref for ref in known if ref.startswith(TRACKING)}
    return {name: known[ref] for name, ref in sorted(newest.items()) if ref in held}


def each_tag(mirror: Mirror, pattern: str = "", containing: str = "") -> Generator[Tag, None, None]:
    """Newest first."""
    fields = "%(refname) %(objectname) %(*objectname) %(creatordate:iso-strict) %(subject)"
    options = ["--sort=-version:refname", "--sort=-creatordate", *([f"--contains={containing}"] if containing else [])]
    for line in records(mirror, "for-each-ref", f"--format={fields}", *options, TAGS, OWN_TAGS):
        ref, target, peeled, date, subject = line.decode(errors="replace").removesuffix("\n").split(" ", 4)
        local = ref.startswith(OWN_TAGS)
        name = unquote(ref.removeprefix(OWN_TAGS)) if local else ref.removeprefix(TAGS)
        if not pattern or fnmatchcase(name, pattern):
            yield Tag(name, target, peeled or target, local, bool(peeled), date, subject)


def tags(mirror: Mirror, pattern: str = "") -> list[Tag]:
    return list(each_tag(mirror, pattern)) if mirror.objects.exists() else []


def make_tag(mirror: Mirror, name: str, commit: str, message: str, author: Author) -> None:
    """Only `git tag` signs, and it insists on writing to refs/tags, so it does that in a scratch repository."""
    signing = (f"--local-user={author.signing_key}" if author.signing_key else "--sign") if author.sign else "--no-sign"
    with tempfile.TemporaryDirectory() as scratch:
        git("init", "--quiet", "--bare", "--template=", scratch)
        env = {"GIT_DIR": scratch, "GIT_OBJECT_DIRECTORY": str(mirror.objects)}
        env |= {"GIT_COMMITTER_NAME": author.name, "GIT_COMMITTER_EMAIL": author.email}
        tagging = ("tag", "--annotate", signing, "--cleanup=verbatim", "--file=-", "--", name, commit)
        git(*tagging, cwd=Path(scratch), env=env, stdin=message.encode(), operator_config=author.sign)
        made = git("rev-parse", "--verify", f"refs/tags/{name}", env=env).text
    mirror.git("update-ref", own_tag(name), made, "")


def record_pushed_tag(mirror: Mirror, name: str) -> None:
    """From now on it is the remote's."""
    with mirror.lock():
        if made := upkeep.refs(mirror, own_tag(name)).get(own_tag(name)):
            mirror.update_refs({TAGS + name: made, own_tag(name): None})
