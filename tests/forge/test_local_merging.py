import pytest

from forge.local import Local
from tests.forge.conftest import merge, propose, refusal_of, seen
from tests.forge.test_local import plant_hooks, state_of
from tests.support.host import git, write_files

METHODS = pytest.mark.parametrize("method", ["squash", "merge", "rebase"])


@pytest.fixture
def pull(folder, local_forge):
    issue = local_forge.create_issue("A", "")
    made = propose(folder, local_forge, body=f"Closes #{issue}")
    folder.push("main", {"other.txt": "x"})
    return made


def around_advance(monkeypatch, act):
    advance = Local.advance
    monkeypatch.setattr(Local, "advance", lambda *args, **options: act(lambda: advance(*args, **options)))


@METHODS
def test_it_merges_as_the_folders_owner_beside_work_on_another_branch(folder, local_forge, pull, method):
    for key, value in (("user.name", "Owner"), ("user.email", "o@example.invalid"), ("commit.gpgSign", "true")):
        folder.git("config", key, value)
    git(folder.folder, "switch", "-qc", "mine")
    write_files(folder.folder, {"README.md": "Half a thought"})
    plant_hooks(folder)
    before = state_of(folder.folder)

    merge(local_forge, pull, method)

    author = "maintainer" if method == "rebase" else "Owner"
    assert folder.git("log", "-1", "--format=%an, %cn %ce", "main") == f"{author}, Owner o@example.invalid"
    assert state_of(folder.folder) == before


def test_a_dirty_checkout_waits_for_its_owner(folder, local_forge, pull):
    write_files(folder.folder, {"README.md": "Half a thought"})
    before = state_of(folder.folder)

    refusal = refusal_of(local_forge, pull)

    assert (refusal.kind, seen(local_forge, pull).state, state_of(folder.folder)) == ("policy", "open", before)
    assert "uncommitted" in str(refusal)
    git(folder.folder, "commit", "-qam", "A whole thought")
    merge(local_forge, pull)
    assert (folder.folder / "new.txt").read_text() == "work"


@pytest.mark.parametrize("checked_out", [True, False])
@pytest.mark.parametrize("move", ["forward", "back"])
def test_a_base_that_moves_at_the_last_moment_stays_there(folder, local_forge, pull, monkeypatch, move, checked_out):
    moved = []
    if not checked_out:
        git(folder.folder, "switch", "-qc", "mine")

    def get_in_first(advance):
        if move == "forward":
            folder.push("main", {"late.txt": "x"})
        else:
            git(folder.folder, *(("reset", "-q", "--hard") if checked_out else ("branch", "-f", "main")), "main~")
        moved.append(folder.branches()["main"])
        advance()

    around_advance(monkeypatch, get_in_first)

    assert refusal_of(local_forge, pull).kind == "stale"
    assert ([folder.branches()["main"]], seen(local_forge, pull).state) == (moved, "open")


@METHODS
@pytest.mark.parametrize("landed", [True, False])
def test_after_a_crash_it_is_merged_exactly_if_the_base_moved(folder, local_forge, pull, monkeypatch, method, landed):
    def die(advance):
        if landed:
            advance()
        raise SystemExit

    around_advance(monkeypatch, die)
    with pytest.raises(SystemExit):
        merge(local_forge, pull, method)
    later = folder.push("work", {"later.txt": "x"})

    after = seen(local_forge, pull)

    assert (after.state, after.head) == (("merged", pull.head) if landed else ("open", later))
    assert local_forge.issues([1])[1].open != landed


@pytest.mark.parametrize("resolved", [False, True])
def test_a_rebase_drops_a_merge_of_the_base_but_never_what_it_resolved(folder, local_forge, pull, resolved):
    base = folder.branches()["main"]
    git(folder.folder, "switch", "-q", "work")
    git(folder.folder, "merge", "-q", "--no-commit", "main")
    write_files(folder.folder, {"new.txt": "Resolved"} if resolved else {})
    git(folder.folder, "commit", "-qam", "Take in main")
    head = folder.branches()["work"]

    if resolved:
        assert refusal_of(local_forge, pull, head, "rebase").kind == "policy"
        assert folder.branches()["main"] == base
    else:
        merge(local_forge, pull, "rebase", head)
        assert (
            folder.git("log", "--format=%P %T", f"{base}..main") == f"{base} {folder.git('rev-parse', 'work^{tree}')}"
        )


def test_a_change_that_was_squashed_by_hand_adds_no_empty_commit(folder, local_forge, pull):
    base = folder.push("main", {"new.txt": "work"})

    merge(local_forge, pull)

    assert (folder.branches()["main"], seen(local_forge, pull).state) == (base, "merged")
