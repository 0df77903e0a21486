import shutil
import tempfile
from pathlib import Path

import pytest

from forge.errors import ForgeError
from tests.forge.test_worktree import checkout, commit, edit
from tests.support.agents import edits
from tests.support.github import run_github
from tests.support.host import git, write_files
from tests.support.programs import need

ATTRIBUTES = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}
POINTER = "version https://git-lfs.github.com/spec/v1"


def clone(host, branch):
    folder = Path(tempfile.mkdtemp(dir=host.scratch))
    git(folder, "clone", "-q", "-b", branch, host.push_url, ".")
    git(folder, "lfs", "install", "--local")
    git(folder, "lfs", "pull")
    return folder


def push_large(host, branch, files):
    folder = clone(host, branch)
    write_files(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Add large files")
    git(folder, "push", "-q")


@pytest.fixture(params=["folder", "gitea"])
def large(request):
    need("git-lfs")
    host = request.getfixturevalue(request.param)
    push_large(host, "main", ATTRIBUTES | {"old.bin": "old content\n"})
    return host


def test_large_files_come_and_go_whole_and_so_do_a_persons(large, mirror_of, tmp_path):
    worktree = checkout(mirror := mirror_of(large), tmp_path / "item")
    assert (worktree.path / "old.bin").read_text() == "old content\n"
    assert worktree.changes() == []
    edit(worktree, "echo new content > new.bin")

    assert mirror.push(commit(worktree), "work", "", large_files=True)

    assert large.read("work", "new.bin").startswith(POINTER)
    assert (clone(large, "work") / "new.bin").read_text() == "new content\n"
    push_large(large, "work", {"theirs.bin": "their content\n"})
    worktree.reset(mirror.fetch("work"))
    assert (worktree.path / "theirs.bin").read_text() == "their content\n"


def test_an_agents_lfsconfig_sends_nothing_anywhere(large, mirror_of, tmp_path):
    worktree = checkout(mirror := mirror_of(large), tmp_path / "item")
    with run_github() as elsewhere:
        settings = f"[lfs]\nurl = {elsewhere.url}/a\npushurl = {elsewhere.url}/a\n"
        edit(worktree, f"printf '{settings}' > .lfsconfig; echo new > new.bin")

        assert mirror.push(commit(worktree), "work", "", large_files=True)
        assert elsewhere.requests == []


def test_a_large_file_that_the_server_lacks_is_an_error_and_no_endless_wait(large, mirror_of, tmp_path):
    large.push("main", {"lost.bin": f"{POINTER}\noid sha256:{'a' * 64}\nsize 5\n"})

    with pytest.raises(ForgeError, match="large file"):
        checkout(mirror_of(large), tmp_path / "item")


def test_an_issue_is_worked_in_a_repository_with_large_files(gitea, service, agents):
    need("git-lfs")
    push_large(gitea, "main", ATTRIBUTES | {"old.bin": "old content\n"})
    gitea.api("PATCH", "", {"private": True})
    service.add(gitea, '[loop]\ncheck = ["grep", "-q", "OLD CONTENT", "new.bin"]\n')
    agents.on("implement", edits("tr a-z A-Z < old.bin > new.bin; git status --porcelain"))
    number = gitea.issue("Shout")

    assert service.run()[number]["state"] == "approved"
    assert agents.seen("implement")[0].shown.strip() == "?? new.bin"
    assert gitea.changed(f"issue-{number}") == ["new.bin"]
    assert gitea.read(f"issue-{number}", "new.bin").startswith(POINTER)
    assert (clone(gitea, f"issue-{number}") / "new.bin").read_text() == "OLD CONTENT\n"


def test_a_missing_git_lfs_is_named_before_any_agent_is_paid(github, service, agents, tmp_path):
    github.push("main", ATTRIBUTES)
    github.issue("A")
    service.add(github)
    (tools := tmp_path / "bin").mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    service.env["PATH"] = str(tools)

    assert "Install git-lfs" in service.refusal("run", service.NAME)
    assert agents.calls == []
