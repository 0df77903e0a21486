"""The service's bare copy of a repository. Agents can read its objects and never write it."""

import hashlib
import re
import shutil
import uuid
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from forge import fence
from forge.errors import ForgeError, MergeRefused, NotFound, Outage
from forge.git.command import GitError, Output, git
from forge.git.landing import Landing
from forge.git.remote import PASSING_TROUBLE, Remote
from forge.locks import SharedLock
from forge.snapshots import Account

_LOST_LARGE_FILE = re.compile(r"missing object|\[404\]")
TRACKING = "refs/remotes/origin/"
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color")
_STAT = ("--stat=200", "--stat-count=500")


def tracking_ref(branch: str) -> str:
    """One flat name, so that `a/b` can be fetched where `a` once was."""
    return TRACKING + branch.replace("%", "%25").replace("/", "%2F")


def _read_receipt(receipt: Path) -> tuple[str, str]:
    """The latest fetch that has begun, and the tip if it has ended. It has a name, since machines' clocks differ."""
    with suppress(FileNotFoundError):
        name, _, tip = receipt.read_text().partition(" ")
        return name, tip
    return "", ""


def _write_receipt(receipt: Path, name: str, tip: str) -> None:
    (draft := receipt.with_suffix(".draft")).write_text(f"{name} {tip}")
    draft.rename(receipt)


@dataclass(frozen=True)
class Author:
    name: str
    email: str
    sign: bool = False
    signing_key: str = ""


NOBODY = Author("spar-web", "spar-web@localhost")  # of commits that are never pushed


class Mirror:
    def __init__(self, path: Path, remote: Remote, protects: Callable[[str], bool] = lambda branch: False) -> None:
        self.path = path
        self.remote = remote
        self._protects = protects

    @classmethod
    def offline(cls, path: Path) -> Self:
        """With no way to the forge, so that it needs no token."""
        return cls(path, Remote.for_folder(str(path)))

    def require_unprotected(self, *branches: str) -> None:
        for branch in filter(self._protects, branches):
            raise GitError(f"{branch} is protected (git.protected), so it is never pushed to or deleted.")

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    def git(
        self,
        *args: str,
        config: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        ok: Container[int] | None = (0,),
        operator_config: bool = False,
    ) -> Output:
        aimed = (f"--git-dir={self.path}", *args)
        return git(*aimed, cwd=self.path, config=config, env=env, stdin=stdin, ok=ok, operator_config=operator_config)

    def lock(self) -> SharedLock:
        return SharedLock(self.path.with_suffix(".lock"))

    def clear_locks(self, *names: str) -> None:
        """Git's own, as a killed git leaves them. The caller must be the only one who may write what they guard."""
        fence.check()
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def rewriting_refs(self) -> Iterator[None]:
        """Whoever packs or deletes refs holds this. Packing takes git's lock on each, whoever's ref it is."""
        with SharedLock(self.path / "packed-refs.turn"):
            self.clear_locks("packed-refs.lock", "packed-refs.new")
            yield

    def _locks_under(self, space: str) -> list[str]:
        return [str(left.relative_to(self.path)) for left in self.path.glob(f"{space}/**/*.lock")]

    def online(self, *args: str) -> Output:
        return self.git(*args, config=self.remote.config, env=self.remote.env, ok=None, operator_config=True)

    def _fetch(self, *refspecs: str) -> Output:
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow")
        self.clear_locks("shallow.lock")
        return self.online("fetch", *options, "origin", *refspecs)

    def receipt(self, branch: str) -> Path:
        return self.path / f"fetched-{hashlib.sha256(branch.encode()).hexdigest()[:16]}"

    def fetch(self, branch: str) -> str:
        """The tip of the remote's branch as it is now. Callers that queue up behind one fetch share the next."""
        ref, receipt = tracking_ref(branch), self.receipt(branch)
        too_early, _ = _read_receipt(receipt)
        with self.lock():
            self._create()
            latest, tip = _read_receipt(receipt)
            if tip and latest != too_early:
                return tip
            self.clear_locks(f"{ref}.lock")
            _write_receipt(receipt, latest := uuid.uuid4().hex, "")
            output = self._fetch(f"+refs/heads/{branch}:{ref}")
            if "couldn't find remote ref" in output.errors:
                raise NotFound(f"{self.remote.url} has no branch {branch}.")
            if output.status:
                raise self.remote.trouble(output)
            tip = self.git("rev-parse", "--verify", ref).text
            _write_receipt(receipt, latest, tip)
            return tip

    def _create(self) -> None:
        if not self.objects.exists():
            self.clear_locks("config.lock", "HEAD.lock")
            git("init", "--quiet", "--bare", "--template=", "--initial-branch=unused", str(self.path))

    def fetch_into(self, source: str, ref: str) -> str:
        """Points `ref` at what the remote's ref `source` holds now, and returns that."""
        with self.lock():
            self._create()
            self.clear_locks(f"{ref}.lock")
            output = self._fetch(f"+{source}:{ref}")
        if "couldn't find remote ref" in output.errors:
            raise NotFound(f"{self.remote.url} has no {source}.")
        if output.status:
            raise self.remote.trouble(output)
        return self.git("rev-parse", "--verify", ref).text

    def fetch_pruning(self, *refspecs: str) -> None:
        """Under `lock`. Copies of what the remote no longer has are dropped."""
        self._create()
        self.clear_locks(*self._locks_under("refs/spar/fetched"))
        if (output := self._fetch("--prune", "--no-prune-tags", "--refmap=", *refspecs)).status:
            raise self.remote.trouble(output)

    def fetch_commit(self, commit: str) -> None:
        """Brings in a submodule's commit. Not every server hands one out by id, so branches are the second try."""
        if self.has(commit):
            return
        space = f"refs/spar/modules/{hashlib.sha256(self.remote.url.encode()).hexdigest()[:16]}"
        with self.lock():
            self.clear_locks(*self._locks_under(space))
            output = self._fetch(f"{commit}:{space}/pinned/{commit}")
            if output.status:
                output = self._fetch(f"+refs/heads/*:{space}/heads/*", f"+refs/tags/*:{space}/tags/*")
        if not self.has(commit):
            if PASSING_TROUBLE.search(output.errors):
                raise self.remote.trouble(output)
            raise ForgeError(
                f"Cannot fetch commit {commit[:10]} of the submodule at {self.remote.url}. {output.complaint}"
            )

    def fetch_large_files(self, commit: str) -> None:
        if not shutil.which("git-lfs"):
            raise ForgeError("This repository uses Git LFS. Install git-lfs where spar-web runs.")
        self._transfer_large_files("fetch", commit)

    def _transfer_large_files(self, direction: str, commit: str) -> None:
        if (output := self.online("lfs", direction, "origin", commit)).status:
            if _LOST_LARGE_FILE.search(output.errors + output.text):
                raise ForgeError(f"A large file of commit {commit[:10]} is missing from Git LFS: {output.complaint}")
            raise self.remote.trouble(output)

    def remote_branches(self, *patterns: str) -> dict[str, str]:
        """Needs no copy on disk."""
        found = self.remote_refs("--heads", *(f"refs/heads/{pattern}" for pattern in patterns))
        return {ref.removeprefix("refs/heads/"): commit for ref, commit in found.items()}

    def remote_refs(self, kind: str, *refs: str) -> dict[str, str]:
        return self._advertised(kind, "origin", *refs)

    def require_push_access(self) -> None:
        """Over SSH, asks the side that takes pushes for its refs, which a key that only reads is refused."""
        self._advertised("--heads", "--upload-pack=git-receive-pack", "origin", "HEAD")

    def _advertised(self, *args: str) -> dict[str, str]:
        remote = self.remote
        output = git("ls-remote", *args, config=remote.config, env=remote.env, ok=None, operator_config=True)
        if output.status:
            raise self.remote.trouble(output)
        pairs = (line.split("\t") for line in output.text.splitlines())
        return {ref: commit for commit, ref in pairs}

    def push(self, commit: str, branch: str, expected: str, *, large_files: bool = False) -> bool:
        """Moves the remote's branch to `commit` if it is still at `expected` ("" for absent). False if it is not."""
        self.require_unprotected(branch)
        if expected and not self.is_ancestor(expected, commit):
            raise GitError(f"Pushing {commit[:10]} would drop commits from {branch}.")
        return self.push_ref(commit, f"refs/heads/{branch}", expected, large_files=large_files)

    def push_ref(self, commit: str, ref: str, expected: str, *, large_files: bool = False) -> bool:
        """Like `push`, but its caller answers for any commits that it drops."""
        if large_files:
            self._transfer_large_files("push", commit)
        _, kind, branch = ref.split("/", 2)
        options = ("--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        output = self.online("push", *options, f"--force-with-lease={ref}:{expected}", "origin", f"{commit}:{ref}")
        if not output.status:
            return True
        if "(stale info)" in output.text:
            return False
        if refusal := re.search(r"\[remote rejected\] \((.*)\)", output.text):
            if "currently checked out" in refusal[1]:
                raise Outage(f"{branch} is checked out in {self.remote.url}. Switch to another branch there.")
            # The server refuses in its own words when somebody gets in while the push is under way.
            if (tip := self.remote_refs(f"--{kind}", ref).get(ref, "")) != expected:
                return tip == commit
            if ".lock': File exists" in output.errors:
                raise Outage(f"{branch} is locked in {self.remote.url}. {output.complaint}")
            raise GitError(f"The push to {branch} was refused: {refusal[1]}. {output.complaint}")
        raise self.remote.trouble(output)

    def has(self, commit: str) -> bool:
        return not self.git("cat-file", "-e", f"{commit}^{{commit}}", ok=None).status

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return not self.git("merge-base", "--is-ancestor", earlier, later, ok=(0, 1)).status

    def merge_base(self, one: str, other: str) -> str:
        return self.git("merge-base", one, other).text

    def tree_of(self, commit: str) -> str:
        return _tree_of(self.path, commit)

    def read(self, commit: str, path: str) -> bytes:
        """A file's content, or nothing where the commit lacks it."""
        return self.git("cat-file", "blob", f"{commit}:{path}", ok=None).raw

    def names_in(self, commit: str, *folders: str) -> tuple[str, ...]:
        """The paths directly inside these folders, each given with a closing slash."""
        return _names_in(self.path, commit, folders)

    def pin(self, ref: str, commit: str) -> None:
        self.update_refs({ref: commit})

    def update_refs(self, changes: Mapping[str, str | None]) -> None:
        """None deletes. Each ref must be the caller's alone: a lock on it is then packing's, or a dead process's."""
        if not changes:
            return
        lines = "".join(f"update {ref} {commit}\n" if commit else f"delete {ref}\n" for ref, commit in changes.items())
        update = partial(self.git, "update-ref", "--stdin", stdin=lines.encode())
        if None in changes.values() or update(ok=None).status:
            with self.rewriting_refs():
                self.clear_locks(*(f"{ref}.lock" for ref in changes))
                update()

    def commit(
        self, tree: str, parents: list[str], message: str, author: Author, env: Mapping[str, str] | None = None
    ) -> str:
        identity = {f"GIT_{role}_NAME": author.name for role in ("AUTHOR", "COMMITTER")}
        identity |= {f"GIT_{role}_EMAIL": author.email for role in ("AUTHOR", "COMMITTER")}
        identity |= env or {}
        options = [f"-S{author.signing_key}" if author.sign else "--no-gpg-sign"]
        options += [word for parent in parents for word in ("-p", parent)]
        return self.git(
            "commit-tree", *options, tree, env=identity, stdin=message.encode(), operator_config=author.sign
        ).text

    def merged_tree(self, ours: str, theirs: str) -> str | None:
        """None where they conflict."""
        tree, conflicts = self.merge_with_conflicts(ours, theirs)
        return None if conflicts else tree

    def merge_with_conflicts(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, with conflict markers in its files, and the paths that conflict."""
        options = ("--write-tree", "--no-messages", "--name-only", "-z")
        output = self.git("merge-tree", *options, ours, theirs, ok=(0, 1))
        if not output.paths:
            raise GitError(output.complaint)
        tree, *conflicts = output.paths
        return tree, conflicts or (["(a folder that both sides moved)"] if output.status else [])

    def rebases_whole(self, head: str, onto: str) -> bool:
        """Whether a rebase gives the same files as a merge. It drops whatever was done inside a merge commit."""
        try:
            return bool(
                Landing(str(self.path), Account("", "trial", "trial@localhost")).build(onto, head, "rebase", "")
            )
        except MergeRefused:
            return False

    def changed_paths(self, old: str, new: str) -> list[str]:
        """A rename counts as both of its paths."""
        return self.git(*_DIFF, "--name-only", "--no-renames", "-z", old, new, "--").paths

    def diff(self, old: str, new: str) -> str:
        return self.git(*_DIFF, "--find-renames", old, new, "--").text

    def diff_stat(self, old: str, new: str) -> str:
        return self.git(*_DIFF, *_STAT, old, new, "--").text

    def stat_and_diff(self, old: str, new: str) -> tuple[str, str]:
        """Both from one process."""
        stat, _, diff = self.git(*_DIFF, *_STAT, "--patch", "--find-renames", old, new, "--").text.partition("\n\n")
        return stat, diff

    def uses_large_files(self, commit: str) -> bool:
        return _uses_large_files(self.path, commit)

    def submodule_urls(self, commit: str) -> dict[str, str]:
        """By path."""
        return _submodule_urls(self.path, commit)

    def gitlinks(self, commit: str, paths: list[str]) -> dict[str, str]:
        entries = (entry.split("\t", 1) for entry in self.git("ls-tree", "-z", commit, "--", *paths).paths)
        return {path: meta.split()[2] for meta, path in entries if meta.startswith("160000 ")}


# A commit never changes, and every item of a run asks the same questions of the same base.


@lru_cache(1024)
def _tree_of(mirror: Path, commit: str) -> str:
    return git(f"--git-dir={mirror}", "rev-parse", "--verify", f"{commit}^{{tree}}").text


@lru_cache(256)
def _names_in(mirror: Path, commit: str, folders: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(git(f"--git-dir={mirror}", "ls-tree", "-z", "--name-only", commit, "--", *folders).paths)


@lru_cache(256)
def _uses_large_files(mirror: Path, commit: str) -> bool:
    search = ("grep", "-qE", "^[^#]*filter=lfs", commit, "--", ":(glob)**/.gitattributes")
    return not git(f"--git-dir={mirror}", *search, ok=(0, 1)).status


@lru_cache(256)
def _submodule_urls(mirror: Path, commit: str) -> dict[str, str]:
    listing = ("config", "-z", "--no-includes", "--blob", f"{commit}:.gitmodules", "--get-regexp", r"^submodule\.")
    entries = git(f"--git-dir={mirror}", *listing, ok=(0, 1)).paths
    settings = {key: value for key, _, value in (entry.partition("\n") for entry in entries)}
    names = [key.removesuffix(".path") for key in settings if key.endswith(".path")]
    return {
        settings[f"{name}.path"]: settings[f"{name}.url"]
        for name in names
        if f"{name}.url" in settings and settings.get(f"{name}.update") != "none"
    }
