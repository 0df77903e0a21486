"""Parallel work does not break the base."""

import threading

import pytest

from tests.delivery.story import PASSING, settings
from tests.support.agents import edits, reviews, verdicts
from tests.support.programs import until

NOT_BOTH = 'check = ["sh", "-c", "! { ls lef? && ls righ?; } || { echo they-clash; exit 1; }"]'


def files(host, branch="main"):
    return set(host.git("ls-tree", "--name-only", branch).split())


def approved_together(agents, count, action=lambda call: None):
    together = threading.Barrier(count, timeout=120)
    agents.on("review", reviews(meanwhile=lambda call: (action(call), together.wait())), round=1)


def clashing(host, agents):
    numbers = [host.issue(title) for title in ("left", "right", "apart")]
    for number, name in zip(numbers, ("left", "right", "apart"), strict=True):
        agents.on("implement", edits(f"echo {name} > {name}"), number=number)
    return numbers


def test_two_changes_that_pass_alone_and_fail_together_never_both_land(host, service, agents):
    service.add(host, settings(NOT_BOTH))
    left, right, apart = clashing(host, agents)
    approved_together(agents, 3)

    items = service.run(status=1)

    assert sorted(items[number]["state"] for number in (left, right)) == ["failed", "merged"]
    assert items[apart]["state"] == "merged"
    assert not any({"left", "right"} <= files(host, commit) for commit in host.git("rev-list", "main").split())
    (repair,) = agents.seen("repair")
    assert "\nthey-clash" in repair.prompt


def test_the_ejected_change_is_repaired_on_top_of_the_other_and_lands(local, service, agents):
    service.add(local, settings(NOT_BOTH))
    clashing(local, agents)
    approved_together(agents, 3)
    agents.on("repair", edits("cat left right > both && rm left right"))

    assert {item["state"] for item in service.run().values()} == {"merged"}
    assert local.read("main", "both") == "left\nright"


def test_with_only_the_forges_checks_each_branch_is_updated_and_checked_again(hosted, service, agents):
    service.add(hosted, settings(delivery="max_repairs = 0", grace=5))
    left, right, apart = clashing(hosted, agents)
    approved_together(agents, 3)
    command, reported = service.start("run", service.NAME), set()

    def ci():
        for commit in {tip for name, tip in hosted.branches().items() if name != "main"} - reported:
            hosted.report(commit, "ci", "failed" if {"left", "right"} <= files(hosted, commit) else "passed")
            reported.add(commit)
        return command.poll() is not None

    until(ci, 240)

    states = service.states()
    assert (sorted(states[number] for number in (left, right)), states[apart]) == (["failed", "merged"], "merged")
    tested = {hosted.git("rev-parse", f"{commit}^{{tree}}") for commit in reported}
    assert set(hosted.git("log", "--format=%T", "-2", "main").split()) <= tested
    assert len(agents.seen("review")) == 3, "the service's own merge needs no review"


def test_the_queue_is_checked_in_parallel_and_each_tree_only_once(local, service, agents):
    numbers = range(1, 5)
    service.add(local, settings(PASSING, merge=False))
    for number in numbers:
        local.issue(f"Change {number}")
    service.run()
    # No check can end until all four have begun.
    gather = "f=$XDG_CACHE_HOME.runs; ls | wc -l >> $f; until [ $(wc -l < $f) -ge 4 ]; do sleep 0.1; done"
    service.configure(settings(f"command_timeout = 60\ncheck = ['sh', '-c', '{gather}']"))

    assert {item["state"] for item in service.run("--again", "--command-slots", 4).values()} == {"merged"}
    assert sorted(next(service.home.glob("caches/*/xdg.runs")).read_text().split()) == ["2", "3", "4", "5"]


def test_a_base_that_moves_after_the_check_is_checked_again(github, story, agents):
    told = story(github, NOT_BOTH, "max_repairs = 0")
    agents.on("implement", edits(f"touch left {told.file}"))

    def once_it_has_passed(request, serve):
        if told.service.sql("SELECT 1 FROM tasks_trial") and "right" not in files(github):
            github.push("main", {"right": "x"})
        return serve()

    github.server.inject(once_it_has_passed, "graphql/Issues", times=None)

    assert "combined with main" in told.run(status=1)["reason"]
    told.assert_untouched(draft=True)


def test_a_check_that_passes_only_with_ignored_files_lands_nothing(local, story, agents):
    local.push("main", {".gitignore": "generated\n"})
    told = story(local, 'check = ["sh", "-c", "test ! -e change-?.txt || test -e generated"]', "max_repairs = 0")
    agents.on("implement", edits(f"touch generated {told.file}"))

    assert told.run(status=1)["state"] == "failed"
    told.assert_untouched(draft=True)


def test_a_broken_base_is_waited_for_and_costs_no_repair(local, story):
    told = story(local, "check = ['sh', '-c', '! grep -s broken state']")
    told.in_review(lambda: local.push("main", {"state": "broken"}))

    assert told.run()["waits_for"] == "red_base"
    told.assert_untouched()

    local.push("main", {"state": "mended"})

    told.assert_merged(told.run())


def test_a_base_that_insists_on_an_updated_branch_gets_one(hosted, story, agents):
    told = story(hosted, PASSING, grace=5)
    told.in_review(lambda: (hosted.push("main", {"news.txt": "x"}), hosted.protect(checks=["ci"], strict=True)))
    command, reported = told.start(), set()

    def ci():
        if (tip := hosted.branches().get(told.branch)) and tip not in reported:
            hosted.report(tip, "ci", "passed")
            reported.add(tip)
        return command.poll() is not None

    until(ci, 240)

    told.assert_merged(told.item)
    assert (len(reported), len(agents.calls)) == (2, 4)


def test_an_interrupted_runs_place_does_not_hold_up_the_lane(local, service):
    hangs_once = "mkdir -p $XDG_CACHE_HOME; case $PWD in */trial-1/*) sleep 600;; esac"
    service.add(local, settings(f"check = ['sh', '-c', '{hangs_once}']"))
    first, second = local.issue("One"), local.issue("Two")
    command = service.start("run", service.NAME, first)
    until(lambda: service.sql("SELECT 1 FROM tasks_job WHERE step = 'trial'"))
    command.terminate()
    command.wait(60)

    assert service.run(second)[second]["state"] == "merged"
    assert files(local) == {"README.md", f"change-{second}.txt"}


@pytest.mark.parametrize("reason", [{"paths": ["src/a.py"]}, {"depends_on": [1]}])
def test_an_issue_on_the_same_files_or_a_dependent_one_starts_once_the_other_has_merged(local, service, agents, reason):
    service.add(local, settings(PASSING))
    first, second = local.issue("One"), local.issue("Two")
    agents.on("triage", verdicts({first: {"paths": ["./src/a.py"]}, second: reason}))
    agents.on("implement", lambda call: edits(f"ls; touch change-{call.numbers[0]}.txt"))

    assert {item["state"] for item in service.run().values()} == {"merged"}
    assert "change-" in agents.seen("implement")[1].shown
