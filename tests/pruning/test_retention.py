"""What goes with time, and what an item can still do afterwards."""

import os
import time
from datetime import timedelta

from tests.support.agents import edits, reviews
from tests.support.github import faults
from tests.support.host import git
from tests.support.programs import until
from tests.support.up import service_up

FAILING = '[loop]\ncheck = "false"\n'


def test_each_thing_goes_when_its_time_is_up_and_the_item_can_still_be_taken_up(local, service, agents, janitor):
    service.add(local, FAILING + "[retention]\nrescue_days = 30\n")
    kept, lost = local.issue("Change A"), local.issue("Change B")
    service.run(status=1)
    head = service.sql("SELECT head FROM tasks_item ORDER BY id")[1]["head"]
    for name in ("wave-1", "trial-1", "wave-77", "item-77", "notes"):
        (service.home / "worktrees" / name / "tree").mkdir(parents=True)
    janitor.age(13)

    done = janitor.done()

    assert {action["name"] for action in done.values()} == {"wave-1", "trial-1"}
    assert "cannot be restored" in service.refusal("restore", done["scratch", kept]["id"])
    assert [row["bytes"] > 0 for row in service.sql("SELECT bytes FROM tasks_footprint")] == [True, True]

    janitor.age(2)
    done = janitor.done()

    assert set(done) == {(what, number) for what in ("worktree", "state") for number in (kept, lost)}
    assert janitor.folders() == ["item-77", "notes", "wave-77"]
    assert service.sql("SELECT * FROM tasks_footprint") == []
    service.configure("[retention]\nrescue_days = 30\n")
    assert service.run(kept, "--again")[kept]["state"] == "approved"
    assert len(agents.seen("implement", number=kept)) == 1
    assert "refs/spar/items/1" in janitor.refs()

    janitor.age(31)
    assert janitor.outcomes() == {("rescue", kept): "removed", ("rescue", lost): "removed"}
    assert "outlived" in service.refusal("restore", done["worktree", lost]["id"])
    assert len(list((service.home / "calls").iterdir())) == len(agents.calls)

    janitor.age(60)
    assert set(janitor.done()) == {("transcripts", number) for number in (kept, lost, None)}
    assert list((service.home / "calls").iterdir()) == []
    assert len(service.sql("SELECT * FROM tasks_agentcall")) == len(agents.calls)

    # The next pack is due, and by then the expired commit has lain unused for long enough.
    assert head in git(janitor.mirror, "cat-file", "--batch-all-objects", "--batch-check")
    for pack in janitor.mirror.glob("objects/pack/*.mtimes"):
        pack.unlink()
        os.utime(pack.with_suffix(".pack"), (0, time.time() - 3 * 86400))
    service.sql("UPDATE tasks_upkeep SET packed_at = '2000-01-01'")
    janitor.clean()
    assert head not in git(janitor.mirror, "cat-file", "--batch-all-objects", "--batch-check")
    git(janitor.mirror, "fsck", "--no-dangling")
    assert service.run(lost, "--again")[lost]["state"] == "approved"
    assert local.read(f"issue-{lost}", f"change-{lost}.txt") == "made"


def test_a_pruned_branch_without_a_pull_request_is_pushed_anew_under_another_name(github, service, janitor):
    service.add(github)
    number = github.issue("Change")
    github.server.inject(faults.status(422, "Validation Failed"), "pulls/create")
    service.run(status=1)
    tip = github.branches()[f"issue-{number}"]
    assert janitor.outcomes("--all")["branch", number] == "removed"
    git(janitor.mirror, "push", "-q", github.push_url, f"{tip}:refs/heads/issue-{number}")

    assert service.run("--again")[number]["state"] == "approved"
    assert [pull.branch for pull in github.pulls()] == [f"issue-{number}-2"]


def test_live_work_is_left_alone_and_cancelled_work_can_be_had_back(local, service, agents, janitor):
    service.add(local)
    writing, reviewed = local.issue("Change A"), local.issue("Change B")
    agents.on("implement", edits("echo half > half.txt", meanwhile=agents.hold), number=writing)
    agents.on("review", reviews(meanwhile=agents.hold), number=reviewed)
    run = service.start("run", service.NAME)
    until(lambda: agents.seen("review") and (janitor.tree(writing) / "half.txt").exists())

    assert janitor.done("--all") == {}

    service.cli("cancel", 1)
    done = janitor.done("--all")
    run.wait(60)

    assert (janitor.folders(), f"issue-{reviewed}" in local.branches()) == ([], True)
    janitor.restore(done["worktree", writing])
    assert (janitor.tree(writing) / "half.txt").read_text() == "half\n"


def test_the_service_prunes_by_itself(local, service, janitor):
    service.add(local, FAILING)
    local.issue("Change")
    service.run(status=1)
    janitor.age(15)
    service.backdate("tasks_repository", "created_at", timedelta(hours=2))

    with service_up(service):
        until(lambda: janitor.refs("refs/spar/items") == [])

    assert janitor.folders() == []
    assert {action["by"] for action in janitor.log()} == {"the schedule"}


def test_a_busy_mirror_is_packed_once_its_refs_are_many_and_loses_none(local, service, agents, janitor):
    service.add(local)
    number = local.issue("Change")
    agents.on("implement", edits("echo made > change.txt", agents.hold))
    run = service.start("run", service.NAME)
    until(lambda: agents.seen("implement"))
    pack = "from tasks.pruning.packing import pack_busy; pack_busy()"

    def loose():
        return list(janitor.mirror.glob("refs/spar/items/*"))

    def pin(numbers):
        for each in numbers:
            git(janitor.mirror, "update-ref", f"refs/spar/items/{each}", local.branches()["main"])

    pin([100])
    janitor.script(pack)
    assert janitor.mirror / "refs/spar/items/100" in loose()

    pin(range(101, 140))
    refs = janitor.refs()
    janitor.script(pack)
    until(lambda: len(loose()) < 32)  # the run's own worker may have come first
    assert janitor.refs() == refs

    agents.released.set()
    assert (run.wait(60), service.states()) == (0, {number: "approved"})
