"""Locks on the shared disk, git's own, and the fence."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import Timeout

from forge import fence, locks
from forge.git import upkeep
from forge.git.mirror import Author, Mirror, tracking_ref
from forge.git.remote import Remote
from forge.git.worktree import Worktree
from forge.transport import Transport
from tests.support.host import git

HOLDER = """
import pathlib, sys
from forge import locks
from forge.errors import Outage
from forge.git.command import git
locks.TOUCH_SECONDS = 0.05
with locks.SharedLock(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    input()
    try:
        git("version")
    except Outage as error:
        print(error)
"""


@pytest.fixture
def holder(tmp_path):
    argv = [sys.executable, "-c", HOLDER, tmp_path / "a.lock"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "held\n"
        yield process
        process.kill()


@pytest.fixture
def origin_folder(tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", "origin")
    git(tmp_path / "origin", "commit", "--allow-empty", "-m", "Begin")
    return tmp_path / "origin"


@pytest.fixture
def mirror(tmp_path, origin_folder):
    return Mirror(tmp_path / "mirror.git", Remote.for_folder(str(origin_folder)))


def test_a_slow_holder_keeps_its_lock_and_a_frozen_one_loses_it_and_runs_no_git(tmp_path, holder, monkeypatch):
    monkeypatch.setattr(locks, "FROZEN_AFTER_SECONDS", 3)
    lock = locks.SharedLock(tmp_path / "a.lock")
    with pytest.raises(Timeout):
        lock.acquire(timeout=4)

    holder.send_signal(signal.SIGSTOP)

    with lock.acquire(timeout=60):
        holder.send_signal(signal.SIGCONT)
        assert "another took a.lock from it" in holder.communicate("\n")[0]
        with pytest.raises(Timeout):  # the old holder's release has not freed it
            locks.SharedLock(tmp_path / "a.lock").acquire(timeout=0)


def test_a_killed_holder_frees_its_lock_at_once(tmp_path, holder):
    holder.kill()
    holder.wait()

    with locks.SharedLock(tmp_path / "a.lock").acquire(timeout=0), pytest.raises(Timeout):
        locks.SharedLock(tmp_path / "a.lock").acquire(timeout=0)


def test_threads_take_turns(tmp_path):
    (counter := tmp_path / "count").write_text("0")

    def count():
        for _ in range(25):
            with locks.SharedLock(tmp_path / "a.lock"):
                counter.write_text(str(int(counter.read_text()) + 1))

    threads = [threading.Thread(target=count) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert counter.read_text() == "200"


def test_what_a_killed_git_leaves_stops_nothing(tmp_path, mirror, origin_folder):
    def leave(*names):
        for name in names:
            (mirror.path / name).parent.mkdir(parents=True, exist_ok=True)
            (mirror.path / name).touch()

    leave("config.lock", "HEAD.lock", "shallow.lock", f"{tracking_ref('main')}.lock")
    tip = mirror.fetch("main")
    leave("refs/spar/one.lock")
    mirror.pin("refs/spar/one", tip)
    leave("packed-refs.lock", "packed-refs.new")
    upkeep.pack(mirror)
    assert upkeep.refs(mirror, "refs/spar") == {"refs/spar/one": tip}
    leave("packed-refs.lock", "packed-refs.new", "refs/spar/one.lock")
    mirror.update_refs({"refs/spar/one": None})

    assert (tip, upkeep.refs(mirror, "refs/spar")) == (git(origin_folder, "rev-parse", "main"), {})


def test_no_ref_that_moves_while_refs_are_packed_is_lost_or_set_back(mirror, origin_folder):
    tree = git(origin_folder, "rev-parse", "main^{tree}")
    tip, author = mirror.fetch("main"), Author("A", "a@example.org")
    commits = [mirror.commit(tree, [tip], f"Number {number}", author) for number in range(25)]

    def advance(ref):
        for commit in commits:
            mirror.pin(ref, commit)
            assert git(mirror.path, "rev-parse", ref) == commit

    refs = [f"refs/spar/items/{number}" for number in range(3)]
    with ThreadPoolExecutor() as pool:
        movers = [pool.submit(advance, ref) for ref in refs]
        while not all(mover.done() for mover in movers):
            upkeep.pack_recent(mirror)

    assert [mover.result() for mover in movers] == [None] * 3
    assert upkeep.refs(mirror, "refs/spar/items") == dict.fromkeys(refs, commits[-1])
    assert upkeep.present(mirror, commits) == set(commits)


def test_a_fetch_that_began_earlier_is_never_shared(mirror, origin_folder):
    mirror.fetch("main")
    git(origin_folder, "commit", "--allow-empty", "-m", "More")

    assert mirror.fetch("main") == git(origin_folder, "rev-parse", "main")


def test_behind_the_fence_nothing_is_pushed_sent_or_removed(tmp_path, mirror, origin_folder, github_server):
    tip = mirror.fetch("main")
    (worktree := Worktree(mirror, tmp_path / "item", tip)).reset(tip)
    transport, requests = Transport(github_server.url, github_server.tokens["bot"]), github_server.count()

    def lost():
        raise LookupError

    effects = [
        lambda: mirror.push(tip, "new", ""),
        lambda: transport.write("POST", "/repos/a/b/issues", {"title": "Late"}),
        worktree.touch,
        worktree.remove,
    ]
    with fence.guarded_by(lost):
        for effect in effects:
            with pytest.raises(LookupError):
                effect()

    assert (worktree.clean_at, github_server.count()) == (tip, requests)
    assert git(origin_folder, "branch", "--list", "new") == ""
