import pytest

from forge.errors import ForgeError, Outage
from forge.git.remote import Remote
from tests.forge.conftest import Folder
from tests.forge.test_worktree import checkout, commit, edit
from tests.support.agents import edits
from tests.support.github import GitHubHost, faults, run_github
from tests.support.host import git


def add_submodule(host, url, pinned, path="vendor/lib"):
    host.push("main", {".gitmodules": f'[submodule "lib"]\npath = {path}\nurl = {url}\n'})
    git(host.scratch, "clone", "-q", host.push_url, clone := host.scratch / f"super-{pinned}")
    git(clone, "update-index", "--add", "--cacheinfo", f"160000,{pinned},{path}")
    git(clone, "commit", "-qm", "Add a submodule")
    git(clone, "push", "-q")


def sibling(host):
    return f"../{host.url.rpartition('/')[2]}"


@pytest.fixture
def worktree(folder, mirror_of, tmp_path):
    library, inner = Folder(tmp_path, "library"), Folder(tmp_path, "inner")
    library.push("main", {"lib.txt": "pinned\n"})
    add_submodule(library, inner.url, inner.push("main", {"inner.txt": "x"}), "inner")
    add_submodule(folder, sibling(library), library.branches()["main"])
    library.push("main", {"lib.txt": "later\n"})
    return checkout(mirror_of(folder), tmp_path / "item")


def test_nested_submodules_are_checked_out_at_their_pins(worktree):
    assert (worktree.path / "vendor/lib/lib.txt").read_text() == "pinned\n"
    assert (worktree.path / "vendor/lib/inner/README.md").exists()
    assert worktree.changes() == []
    assert git(worktree.path, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    "shell",
    [
        "cd vendor/lib; echo moved > lib.txt; git commit -qam moved; git config core.fsmonitor 'touch RAN'",
        "rm -rf vendor/lib/.git; echo x > vendor/lib/lib.txt",
        "rm -rf vendor/lib/.git; echo nonsense > vendor/lib/.git",
    ],
)
def test_an_agent_cannot_move_a_submodule(worktree, tmp_path, shell):
    edit(worktree, f"echo x > new; {shell}".replace("RAN", str(tmp_path / "ran")))

    assert worktree.mirror.changed_paths(worktree.base, commit(worktree)) == ["new"]
    assert (worktree.path / "vendor/lib/lib.txt").read_text() == "pinned\n"
    assert not (tmp_path / "ran").exists()


def test_edits_inside_submodules_are_noticed_and_build_output_is_not(worktree):
    edit(worktree, "echo x > vendor/lib/lib.o; echo x > README.md")
    assert worktree.submodule_edits(worktree.base) == []

    edit(worktree, "echo x > vendor/lib/lib.txt; rm vendor/lib/inner/inner.txt")

    assert worktree.submodule_edits(worktree.base) == ["vendor/lib/lib.txt", "vendor/lib/inner/inner.txt"]


@pytest.mark.parametrize("fate", ["reset", "committed", "ignored"])
@pytest.mark.parametrize("replaced", ["vendor", "vendor/lib", "vendor/lib/inner"])
def test_a_link_in_a_submodules_place_is_not_written_through(worktree, tmp_path, replaced, fate):
    for name in ("lib/inner", "inner"):
        (tmp_path / "outside" / name).mkdir(parents=True)
    before = sorted((tmp_path / "outside").rglob("*"))
    edit(worktree, f"rm -rf {replaced}; ln -s {tmp_path}/outside {replaced}")

    if fate == "ignored":
        edit(worktree, r"printf '.gitignore\nvendor\n' > .gitignore")

    commit(worktree) if fate == "committed" else worktree.reset(worktree.base)

    assert sorted((tmp_path / "outside").rglob("*")) == before


def test_an_agents_gitmodules_is_not_believed(worktree):
    edit(worktree, "git config -f .gitmodules submodule.lib.url /nowhere")

    commit(worktree)

    assert (worktree.path / "vendor/lib/lib.txt").exists()


def test_a_folders_submodule_comes_from_its_own_checkout(folder, mirror_of, tmp_path):
    library = Folder(tmp_path, "library")
    add_submodule(folder, "../known-only-to-the-upstream.git", library.push("main", {"lib.txt": "x"}))
    git(tmp_path, "clone", "-q", library.url, folder.folder / "vendor/lib")

    assert (checkout(mirror_of(folder), tmp_path / "item").path / "vendor/lib/README.md").exists()


def test_a_submodule_on_another_host_never_sees_the_token(github, mirror_of, tmp_path):
    with run_github() as elsewhere:
        library = GitHubHost(elsewhere, tmp_path)
        add_submodule(github, library.url, library.push("main", {"lib.txt": "x"}))
        elsewhere.inject(faults.redirect(elsewhere.url, 301), on="git/*")

        with pytest.raises(ForgeError, match=r"submodule.*could not read Username"):
            checkout(mirror_of(github), tmp_path / "item")

        assert [request.status for request in elsewhere.requests[:2]] == [301, 401]
        assert not any("Authorization" in request.headers for request in elsewhere.requests)


def test_a_hosted_repository_cannot_take_a_folder_as_a_submodule(github, folder, mirror_of, tmp_path):
    add_submodule(github, folder.url, folder.push("main", {"lib.txt": "x"}))

    with pytest.raises(ForgeError, match="not allowed"):
        checkout(mirror_of(github), tmp_path / "item")


def test_a_submodules_outage_is_waited_for(github, mirror_of, tmp_path):
    library = GitHubHost(github.server, tmp_path)
    add_submodule(github, sibling(library), library.push("main", {"lib.txt": "x"}))
    github.server.inject(
        lambda request, serve: faults.Answer(503) if library.slug in request.target else serve(), "git/*", None
    )
    with pytest.raises(Outage):
        checkout(mirror_of(github), tmp_path / "item")

    github.server.heal()

    assert (checkout(mirror_of(github), tmp_path / "item").path / "vendor/lib/lib.txt").exists()


@pytest.mark.parametrize("url", ["../lib.git", "git@git.test:a/lib.git", "ssh://git@git.test:22/a/lib.git"])
def test_a_submodule_on_the_same_host_is_reached_as_its_parent_is(url):
    assert Remote.with_token("https://git.test/a/b.git", "t").for_submodule(url).url == "https://git.test/a/lib.git"


def test_an_issue_is_worked_in_a_repository_with_a_submodule(hosted, service, agents, tmp_path):
    library = type(hosted)(hosted.server, tmp_path)
    if hosted.kind == "gitea":
        library.api("PATCH", "", {"private": True})
    add_submodule(hosted, sibling(library), library.push("main", {"lib.txt": "pinned\n"}))
    service.add(hosted, '[loop]\ncheck = ["cmp", "copy.txt", "vendor/lib/lib.txt"]\n')
    agents.on("implement", edits("cp vendor/lib/lib.txt copy.txt"))
    number = hosted.issue("Use the library")

    assert service.run()[number]["state"] == "approved"
    assert hosted.changed(f"issue-{number}") == ["copy.txt"]
    assert hosted.read(f"issue-{number}", "copy.txt") == "pinned"


def test_an_edit_inside_a_submodule_is_reported_and_kept(github, service, agents, tmp_path):
    library = GitHubHost(github.server, tmp_path)
    add_submodule(github, sibling(library), library.push("main", {"lib.txt": "pinned\n"}))
    service.add(github)
    agents.on("implement", edits("echo patched > vendor/lib/lib.txt; touch a.txt"))
    number = github.issue("Patch the library")

    assert "vendor/lib/lib.txt belongs to a submodule" in service.run(status=1)[number]["reason"]
    assert [file.read_text() for file in service.home.glob("worktrees/*/tree/vendor/lib/lib.txt")] == ["patched\n"]
