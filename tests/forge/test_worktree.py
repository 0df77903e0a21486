"""Whatever is left in a worktree is data: it is committed as it stands, and never run or followed."""

import os
import subprocess

import pytest

from forge.git.mirror import Author
from forge.git.worktree import Worktree
from tests.support.host import GIT_ENV, git

AUTHOR = Author("A", "a@example.invalid")


def checkout(mirror, root):
    worktree = Worktree(mirror, root, mirror.fetch("main"))
    worktree.reset(worktree.base)
    return worktree


def edit(worktree, shell):
    worktree.touch()
    subprocess.run(["sh", "-ec", shell], cwd=worktree.path, env=GIT_ENV, check=True, capture_output=True)


def commit(worktree):
    made = worktree.mirror.commit(worktree.stage(worktree.changes()), [worktree.base], "A change", AUTHOR)
    worktree.reset(made)
    assert worktree.changes() == []
    return made


def modes(worktree, made):
    entries = worktree.mirror.git("ls-tree", "-rz", made).paths
    return {entry.split("\t", 1)[1]: entry[:6] for entry in entries if not entry.endswith("\tREADME.md")}


@pytest.fixture
def worktree(folder, mirror_of, tmp_path):
    folder.push("main", {"file": "old\n", "dir/inner": "old\n"})
    return checkout(mirror_of(folder), tmp_path / "item")


@pytest.fixture
def outside(tmp_path):
    """A folder that must come out as it went in."""
    (outside := tmp_path / "outside").mkdir()
    (outside / "inner").write_text("private\n")
    yield outside
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"inner": "private\n"}


FILE, PROGRAM, LINK = "100644", "100755", "120000"
BOTH = {"file": FILE, "dir/inner": FILE}
NESTED = "git init -q {0}; echo x > {0}/x; git -C {0} add x; git -C {0} commit -qm x"


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        ("chmod +x file; mv dir moved", {"file": PROGRAM, "moved/inner": FILE}),
        ("rm file; mkdir file; echo x > file/x", {"file/x": FILE, "dir/inner": FILE}),
        ("rm file; mkdir file", {"dir/inner": FILE}),
        ("rm -r dir; echo x > dir", {"file": FILE, "dir": FILE}),
        ("rm file; mkfifo file pipe", {"dir/inner": FILE}),
        ("rm -r dir; ln -s OUTSIDE dir; ln -sf OUTSIDE/inner file", {"file": LINK, "dir": LINK}),
        ("echo x > new; git add -A; git commit -qm mine; git checkout -qb other", BOTH | {"new": FILE}),
        ("rm -rf .git; ln -s OUTSIDE .git; echo x > new", BOTH | {"new": FILE}),
        (NESTED.format("new") + "; " + NESTED.format("new/deep"), BOTH | {"new/x": FILE, "new/deep/x": FILE}),
        (NESTED.format("dir"), BOTH | {"dir/x": FILE}),
        ("rm file; " + NESTED.format("file"), {"file/x": FILE, "dir/inner": FILE}),
        ("mkdir .GIT __pycache__; echo x > .GIT/config; echo x > __pycache__/a.pyc", BOTH),
        ("echo '*' > .gitignore; echo x > ignored", BOTH),
    ],
)
def test_the_commit_holds_the_files_as_they_were_left(worktree, outside, shell, expected):
    edit(worktree, shell.replace("OUTSIDE", str(outside)))

    assert modes(worktree, commit(worktree)) == expected
    assert git(worktree.path, "status", "--porcelain") == ""


def test_odd_names_survive(worktree):
    names = ["a b", " lead", "trail ", "-rf", "new\nline", "tab\t", 'q"\\', "*", ":(top)x", "é🙂", os.fsdecode(b"\xff")]
    for name in names:
        (worktree.path / name).write_bytes(b"crlf\r\n\0")
    worktree.touch()

    made = commit(worktree)

    assert sorted(worktree.mirror.changed_paths(worktree.base, made)) == sorted(names)
    assert {worktree.mirror.read(made, name) for name in names} == {b"crlf\r\n\0"}


def test_no_hook_filter_or_setting_in_the_worktree_is_run(worktree, outside, operator_home, tmp_path):
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {outside}/ran\ncat\n")
    trap.chmod(0o755)
    settings = f"[core]\nfsmonitor = {trap}\n[filter.x]\nclean = {trap}\nsmudge = {trap}\n[diff.x]\ntextconv = {trap}\n"
    (operator_home / ".gitconfig").write_text(settings)
    edit(worktree, f"{NESTED.format('new')}; {NESTED.format('dir')}; echo '* filter=x diff=x' > .gitattributes")
    for private in (worktree.path / name / ".git" for name in (".", "new", "dir")):
        (private / "config").write_text(settings)
        (private / "hooks").mkdir(exist_ok=True)
        for hook in ("pre-commit", "pre-push", "post-checkout", "post-index-change", "reference-transaction"):
            (private / "hooks" / hook).symlink_to(trap)

    made = commit(worktree)

    assert "+x" in worktree.mirror.diff(worktree.base, made)
    assert worktree.mirror.push(made, "work", "")
    assert str(trap) not in (worktree.path / ".git/config").read_text()
    worktree.reset(worktree.base)
    assert not (outside / "ran").exists()


def test_the_operators_own_attributes_do_not_change_a_commit(worktree, operator_home):
    (operator_home / ".config/git").mkdir(parents=True)
    (operator_home / ".config/git/attributes").write_text("* text\n")
    edit(worktree, r"printf 'a\r\n' > file")

    assert worktree.mirror.read(commit(worktree), "file") == b"a\r\n"


def test_neither_a_reset_nor_a_removal_follows_a_link(worktree, outside):
    links = f"rm -r dir; ln -s {outside} dir; ln -sf {outside}/inner file; ln -s {outside} new"
    edit(worktree, links)
    assert [worktree.regular_file(path) for path in ("file", "dir/inner")] == [None, None]

    worktree.reset(worktree.base)

    assert sorted(path.name for path in worktree.path.iterdir()) == [".git", "README.md", "dir", "file"]
    assert (worktree.path / "dir/inner").read_text() == (worktree.path / "file").read_text() == "old\n"
    edit(worktree, links)
    worktree.remove()
    assert not worktree.root.exists()


def test_a_reset_restores_a_folder_that_was_moved_and_linked_to(worktree):
    edit(worktree, "mv dir moved; ln -s moved dir")

    worktree.reset(worktree.base)

    assert (worktree.path / "dir/inner").read_text() == "old\n"
    assert worktree.changes() == []


def test_a_repository_behind_a_link_is_left_alone(worktree, tmp_path):
    (theirs := tmp_path / "theirs/inner/.git").mkdir(parents=True)
    edit(worktree, f"rm -r dir; ln -s {tmp_path}/theirs dir")

    assert modes(worktree, commit(worktree)) == {"file": FILE, "dir": LINK}
    assert theirs.exists()


def test_what_setup_made_stays_in_place_and_out_of_commits(worktree):
    edit(worktree, "mkdir build; echo x > build/out; echo x > 'a [1]* '")
    worktree.ignore_new_files()
    edit(worktree, "echo x > 'a 1x'")

    assert modes(worktree, commit(worktree)) == BOTH | {"a 1x": FILE}
    assert (worktree.path / "build/out").exists()
