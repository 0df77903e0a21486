"""A person's own folder is never disturbed."""

import pytest

from forge.errors import ForgeError, Outage, Refused
from forge.local import Local
from tests.forge.test_mirror import child
from tests.support.host import git, write_files


def state_of(folder):
    """Every byte that says what the person is in the middle of."""
    files = [path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts]
    files += [folder / ".git" / name for name in ("HEAD", "index", "config")]
    return {path: path.read_bytes() for path in files} | {"head": git(folder, "rev-parse", "HEAD")}


def plant_hooks(folder):
    for name in ("pre-receive", "post-receive", "post-merge", "reference-transaction"):
        (hook := folder.git_dir / "hooks" / name).write_text(f"#!/bin/sh\ntouch {folder.folder}/hook-ran\n")
        hook.chmod(0o755)


def test_a_whole_run_leaves_the_checkout_as_it_was(local, service):
    write_files(local.folder, {"staged.txt": "x"})
    git(local.folder, "add", "staged.txt")
    write_files(local.folder, {"README.md": "Half a thought", "change-1.txt": "Mine"})
    plant_hooks(local)
    before = state_of(local.folder)
    service.add(local)
    number = local.issue("A")

    assert service.run()[number]["state"] == "approved"
    assert state_of(local.folder) == before
    assert local.changed(f"issue-{number}") == ["change-1.txt"]


def test_a_branch_that_the_person_has_checked_out_is_not_pushed_to(folder, mirror_of):
    mirror, tip = mirror_of(folder), folder.push("work", {"a": "a"})
    git(folder.folder, "switch", "-q", "work")
    before = state_of(folder.folder)

    with pytest.raises(Outage, match="checked out"):
        mirror.push(child(mirror, mirror.fetch("work")), "work", tip)
    assert state_of(folder.folder) == before


def test_a_clean_checkout_is_fast_forwarded_with_its_files(folder, local_forge):
    commit = folder.push("work", {"new.txt": "new"})
    write_files(folder.folder, {"notes.txt": "Mine"})
    folder.git("config", "branch.main.mergeOptions", "--squash")
    plant_hooks(folder)

    local_forge.advance("main", commit)

    assert folder.branches()["main"] == commit
    assert git(folder.folder, "status", "--porcelain") == "?? notes.txt"


@pytest.mark.parametrize("case", ["edited", "staged", "untracked", "ignored", "diverged", "diverged elsewhere"])
def test_nothing_else_is_fast_forwarded(folder, local_forge, case):
    commit = folder.push("work", {"new.txt": "new"})
    if case.startswith("diverged"):
        folder.push("main", {"other.txt": "x"})
    else:
        write_files(folder.folder, {"new.txt" if case in ("untracked", "ignored") else "README.md": "Mine"})
    if case == "staged":
        git(folder.folder, "add", "-A")
    if case == "ignored":
        (folder.git_dir / "info/exclude").write_text("new.txt\n")
    if case == "diverged elsewhere":
        git(folder.folder, "switch", "-qc", "mine")
    before = state_of(folder.folder), folder.branches()

    with pytest.raises(Refused):
        local_forge.advance("main", commit)
    assert (state_of(folder.folder), folder.branches()) == before


def test_a_base_is_moved_where_it_is_checked_out_or_else_as_a_ref_alone(folder, local_forge, tmp_path):
    first, second = folder.push("work", {"a": "a"}), folder.push("work", {"b": "b"})
    git(folder.folder, "switch", "-qc", "mine")
    write_files(folder.folder, {"README.md": "Mine"})
    before = state_of(folder.folder)

    local_forge.advance("main", first)
    git(folder.folder, "worktree", "add", "-q", linked := tmp_path / "linked", "main")
    assert git(linked, "rev-parse", "HEAD") == first
    local_forge.advance("main", second)

    assert (git(linked, "rev-parse", "HEAD"), (linked / "b").read_text()) == (second, "b")
    assert state_of(folder.folder) == before
    assert local_forge.describe().default_branch == "main"


@pytest.fixture
def proposed(folder, local_forge):
    issue = local_forge.create_issue("A", "")
    folder.push("work", {"a": "a"})
    return issue, local_forge.open_pull("work", "main", "A", f"Closes #{issue}", draft=False).number


def test_merging_the_branch_by_hand_closes_its_issue(folder, local_forge, proposed):
    git(folder.folder, "merge", "-q", "work")
    folder.git("branch", "-d", "work")

    assert list(local_forge.open_issues()) == []
    assert local_forge.pull(proposed[1]).state == "merged"


def test_a_deleted_branch_is_not_a_merged_one_even_once_its_commits_are_gone(folder, local_forge, proposed):
    issue, pull = proposed
    folder.git("branch", "-D", "work")
    folder.git("gc", "-q", "--prune=now")

    assert local_forge.pull(pull).state == "closed"
    assert local_forge.issues([issue])[issue].open


def test_only_the_top_of_a_repository_will_do(folder, tmp_path):
    (folder.folder / "src").mkdir()

    for path, complaint in ((folder.folder / "src", "top folder"), (tmp_path, "not a usable git repository")):
        with pytest.raises(ForgeError, match=complaint):
            Local(str(path), None).describe()
