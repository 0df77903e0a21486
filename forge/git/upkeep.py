"""Takes branches off the remote, and refs and objects out of the mirror."""

import re
from collections.abc import Collection, Iterable, Mapping
from urllib.parse import unquote

from forge.git.command import git
from forge.git.mirror import TRACKING, Mirror, tracking_ref

_KEPT = "refs/spar/kept/"
_PUSH_LINE = re.compile(r"^([-!])\t.*?:refs/heads/(\S+)\t(.*)$", re.M)
# An object that nothing refers to may be one that a step has just made.
GRACE = "1.day.ago"


def refs(mirror: Mirror, *prefixes: str) -> dict[str, str]:
    if not mirror.objects.exists():
        return {}
    lines = mirror.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).text.split("\n")
    return dict(line.split(" ") for line in lines if line)


def tracked_branches(mirror: Mirror) -> list[str]:
    return [unquote(ref.removeprefix(TRACKING)) for ref in refs(mirror, TRACKING)]


def present(mirror: Mirror, commits: Iterable[str]) -> set[str]:
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    lines = mirror.git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked).text.splitlines()
    return {line.split()[0] for line in lines if line.endswith(" commit")}


def forget_branches(mirror: Mirror, branches: Collection[str]) -> None:
    """The next fetch brings them back."""
    with mirror.lock():
        for branch in branches:
            mirror.receipt(branch).unlink(missing_ok=True)
        mirror.update_refs(dict.fromkeys(map(tracking_ref, branches)))


def checked_out(mirror: Mirror) -> dict[str, str]:
    """Where the remote is a folder, its branches that are checked out, each with the place."""
    if not mirror.remote.url.startswith("/"):
        return {}
    listing = git("-C", mirror.remote.url, "worktree", "list", "--porcelain", "-z", operator_config=True).text
    found = re.findall("worktree ([^\0]*)\0HEAD [^\0]*\0branch refs/heads/([^\0]*)", listing)
    return {branch: place for place, branch in found}


def delete_branches(mirror: Mirror, tips: Mapping[str, str]) -> dict[str, str]:
    """Deletes each remote branch that is still at its tip, and returns the others with what the remote said.

    After an `Outage`, any of them may or may not be gone.
    """
    mirror.require_unprotected(*tips)
    leases = (f"--force-with-lease=refs/heads/{branch}:{tip}" for branch, tip in tips.items())
    output = mirror.online("push", "--porcelain", "--no-signed", *leases, "origin", *(f":refs/heads/{b}" for b in tips))
    said = {branch: words for _, branch, words in _PUSH_LINE.findall(output.text)}
    if not (doubted := [branch for branch in tips if said.get(branch) != "[deleted]"]):
        return {}
    left, kept = mirror.remote_branches(*doubted), {}
    for branch in (branch for branch in doubted if branch in left):
        if left[branch] != tips[branch]:
            kept[branch] = "it has moved"
        elif len(tips) > 1 and "remote rejected" in said.get(branch, ""):  # a hook turns down all for the sake of one
            kept |= delete_branches(mirror, {branch: tips[branch]})
        else:
            kept[branch] = said.get(branch) or output.complaint
    return kept


def pin_needed(mirror: Mirror, needed: Iterable[str]) -> None:
    """These commits, and no earlier call's, outlast `drop_unreachable`."""
    pins: dict[str, str | None] = dict.fromkeys(refs(mirror, _KEPT))
    mirror.update_refs(pins | {f"{_KEPT}{commit}": commit for commit in present(mirror, needed)})


def pack(mirror: Mirror) -> None:
    """Loses no object, so it is safe beside any work."""
    _repack(mirror, "--cruft")
    _pack_refs(mirror)


def pack_recent(mirror: Mirror) -> None:
    """Like `pack`, but it leaves large packs as they are."""
    _repack(mirror, "--geometric=2")
    _pack_refs(mirror)


def _pack_refs(mirror: Mirror) -> None:
    with mirror.lock(), mirror.rewriting_refs():  # a fetch clears git's locks on its own refs
        mirror.git("pack-refs", "--all")


def has_unreachable(mirror: Mirror) -> bool:
    return any(mirror.objects.glob("pack/*.mtimes"))


def drop_unreachable(mirror: Mirror) -> None:
    """Call it under the mirror's lock, while no step runs: a fetch might build on an object as it goes."""
    _repack(mirror, "--cruft", f"--cruft-expiration={GRACE}")
    mirror.git("prune", f"--expire={GRACE}")


def _repack(mirror: Mirror, *options: str) -> None:
    mirror.git("repack", "-d", "-q", "-n", "--no-write-bitmap-index", *options, config={"pack.threads": "1"})
