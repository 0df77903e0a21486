"""What a push would send, and the remote's tags."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forge.git.command import GitError
from forge.git.mirror import Mirror
from forge.git.refs import ON_REMOTE

BYTES_AT_ONCE = 32 * 2**20
ON_THE_REMOTE = [f"--glob={space}*" for space in ON_REMOTE]  # every commit that has been fetched


@dataclass(frozen=True)
class Commit:
    id: str
    author: str
    committer_email: str
    message: str

    @property
    def line(self) -> str:
        return f"{self.id[:10]} {self.message.partition(chr(10))[0]} ({self.author})"


def commits(mirror: Mirror, tip: str, known: Sequence[str], most: int) -> list[Commit]:
    """Those that `tip` holds and none of `known` does, newest first."""
    options = ("-z", "--no-show-signature", "--format=%H%n%an%n%ce%n%B", f"--max-count={most}")
    raw = mirror.git("log", *options, tip, "--not", *filter(None, known), "--").raw
    entries = (entry.decode(errors="replace").split("\n", 3) for entry in raw.split(b"\0") if entry)
    return [Commit(*entry) for entry in entries]


def fork_point(mirror: Mirror, base: str, commit: str) -> str:
    """The empty tree, where they share no history."""
    return mirror.git("merge-base", base, commit, ok=(0, 1)).text or mirror.git("mktree", stdin=b"").text


def first_holding(mirror: Mirror, tip: str, known: Sequence[str], texts: Sequence[str]) -> str:
    """Names an object of the push that holds one of `texts`: any version of a file, a file's name or a message."""
    listed = mirror.git("rev-list", "--objects", tip, "--not", *filter(None, known), "--").raw
    described = mirror.git("cat-file", "--batch-check=%(objectname) %(objectsize) %(objecttype) %(rest)", stdin=listed)
    wanted = [text.encode(errors="replace") for text in texts]
    for batch in _batches([line.split(b" ", 3) for line in described.raw.split(b"\n") if line]):
        content = mirror.git("cat-file", "--batch=", stdin=b"".join(entry[0] + b"\n" for entry in batch)).raw
        if places := [place for text in wanted if (place := content.find(text)) >= 0]:
            place = min(places)
            for name, size, kind, path in batch:
                if (place := place - int(size) - 2) < 0:  # each comes between two line ends
                    names = {b"blob": path, b"tree": b"A file's name"}
                    return names.get(kind, b"The " + kind + b" " + name[:10]).decode(errors="replace")
    return ""


def _batches(entries: list[list[bytes]]) -> Iterator[list[list[bytes]]]:
    batch, size = list[list[bytes]](), 0
    for entry in entries:
        batch.append(entry)
        if (size := size + int(entry[1])) > BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def remote_tag(mirror: Mirror, name: str) -> tuple[str, str]:
    """The tag's own id and its commit's, or nothing for both."""
    ref = f"refs/tags/{name}"
    found = mirror.remote_refs("--tags", ref, f"{ref}^{{}}")
    return found.get(ref, ""), found.get(f"{ref}^{{}}") or found.get(ref, "")


def push_tag(mirror: Mirror, tag: str, name: str, *, large_files: bool = False) -> None:
    """It can only create."""
    if not mirror.push_ref(tag, f"refs/tags/{name}", "", large_files=large_files):
        raise GitError(f"Somebody else has pushed the tag {name} meanwhile.")


def fetch_objects(mirror: Mirror, source: str) -> None:
    """Brings in what the remote's ref holds, and leaves no ref behind."""
    mirror.fetch_into(source, ref := f"refs/spar/asked/{uuid.uuid4().hex}")
    mirror.update_refs({ref: None})
