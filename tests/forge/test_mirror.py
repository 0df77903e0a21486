"""Fetching and pushing, with real git on each kind of remote."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from forge.errors import NotFound, Outage
from forge.git.command import GitError, git
from forge.git.mirror import Author
from forge.git.worktree import Worktree
from tests.support.github import faults

AUTHOR = Author("A", "a@example.invalid")


def child(mirror, parent, message="A change"):
    return mirror.commit(mirror.tree_of(parent), [parent], message, AUTHOR)


def test_a_push_moves_a_branch_only_from_where_it_was_last_seen(origin, mirror_of):
    mirror = mirror_of(origin)
    first = child(mirror, mirror.fetch("main"))
    second = child(mirror, first)

    assert mirror.push(first, "work", "")
    assert mirror.push(first, "work", ""), "a push whose reply was lost can be repeated"
    assert not mirror.push(second, "work", ""), "creating never moves, not even forwards"
    assert mirror.push(second, "work", first)
    with pytest.raises(GitError, match="would drop commits"):
        mirror.push(child(mirror, first, "A rewrite"), "work", second)
    theirs = origin.push("work", {"theirs.txt": "x"})
    assert not mirror.push(child(mirror, second), "work", second)
    assert not mirror.push(second, "deleted", first)
    assert origin.branches().keys() == {"main", "work"}
    assert origin.branches()["work"] == mirror.fetch("work") == theirs
    assert mirror.remote_branches("wor*") == {"work": theirs}


def test_of_many_who_create_one_branch_exactly_one_wins(origin, mirror_of):
    mirror = mirror_of(origin)
    commits = [child(mirror, mirror.fetch("main"), f"Try {index}") for index in range(6)]

    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda commit: mirror.push(commit, "work", ""), commits))

    assert won.count(True) == 1
    assert origin.branches()["work"] == commits[won.index(True)]


def test_a_push_that_loses_at_the_last_moment_is_a_lost_lease(github, mirror_of):
    mirror = mirror_of(github)
    ours = child(mirror, mirror.fetch("main"))
    github.server.inject(faults.before(lambda: github.push("work", {"a": "a"})), on="git/push", after=1)

    assert not mirror.push(ours, "work", "")
    assert github.read("work", "a") == "a"


def test_a_refused_push_gives_the_servers_reason(github, mirror_of):
    (github.git_dir / "hooks").mkdir()
    (hook := github.git_dir / "hooks/pre-receive").write_text("#!/bin/sh\necho Commits must be signed; exit 1\n")
    hook.chmod(0o755)
    mirror = mirror_of(github)

    with pytest.raises(GitError, match="must be signed"):
        mirror.push(child(mirror, mirror.fetch("main")), "work", "")


def test_many_items_can_start_at_once_on_a_new_mirror(github, mirror_of, tmp_path):
    def start(index):
        mirror = mirror_of(github)
        worktree = Worktree(mirror, tmp_path / f"item-{index}", mirror.fetch("main"))
        worktree.reset(worktree.base)
        (worktree.path / f"{index}.txt").write_text("x")
        return mirror.changed_paths(worktree.base, worktree.stage(worktree.changes()))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(start, range(16))) == [[f"{index}.txt"] for index in range(16)]


def test_a_fetch_tells_a_missing_branch_from_an_outage(github, mirror_of):
    mirror = mirror_of(github)
    mirror.fetch("main")
    with pytest.raises(NotFound):
        mirror.fetch("absent")

    github.server.inject(faults.status(503), on="git/*", times=None)

    for ask in (mirror.fetch, mirror.remote_branches):
        with pytest.raises(Outage):
            ask("main")


def test_a_fetch_follows_a_forced_push_and_a_branch_that_became_a_folder(folder, mirror_of):
    mirror = mirror_of(folder)
    folder.push("release", {"a": "a"})
    mirror.fetch("release")
    rewritten = folder.push("release", {"b": "b"}, start="main", force=True)
    assert mirror.fetch("release") == rewritten

    folder.git("branch", "-m", "release", "release/1")

    assert mirror.fetch("release/1") == rewritten


def test_a_fetch_that_was_killed_does_not_block_the_next(folder, mirror_of):
    mirror = mirror_of(folder)
    mirror.fetch("main")
    (mirror.path / "refs/remotes/origin/main.lock").touch()

    assert folder.push("main", {"a": "a"}) == mirror.fetch("main")


def test_a_git_that_is_killed_has_given_no_answer(tmp_path, monkeypatch):
    (tmp_path / "git").write_text(f"#!{shutil.which('sh')}\nkill -TERM $$\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(Outage, match="interrupted"):
        git("version", ok=None)
