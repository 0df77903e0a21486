"""The periodic merge check."""

import psutil
import pytest

from tests.support.agents import edits, verdicts
from tests.support.programs import until
from tests.support.up import service_up


def approved(story, host, **options):
    told = story(host, merge=False, **options)
    assert told.run()["state"] == "approved"
    return told


def test_a_persons_merge_days_later_is_tidied_up_and_starts_the_dependent_issue(host, story, service, agents):
    told = story(host, merge=False)
    dependent = host.issue("Use it")
    agents.on("triage", verdicts({dependent: {"depends_on": [told.number]}}))
    assert service.run()[dependent]["waits_for"] == "dependency"
    service.sql("UPDATE tasks_job SET due_at = '2999-01-01'")
    service.sql("UPDATE tasks_repository SET patrolled_at = '2000-01-01'")

    host.merge_pull(told.pull.number)
    with service_up(service):
        until(lambda: service.states() == {told.number: "merged", dependent: "approved"}, 120)

    told.assert_merged(told.item)
    assert told.has_landed(f"issue-{dependent}")


def test_a_later_conflict_reopens_it_within_its_repair_budget(host, story, agents):
    told = approved(story, host, delivery="max_repairs = 1", loop="setup = 'touch installed'")
    agents.on("repair", edits(f"ls installed; echo both > {told.file}"))

    def conflict(text):
        told.conflict(text=text)
        told.patrol()
        return told.run()

    assert conflict("theirs\n")["state"] == "approved"
    assert host.read(told.branch, told.file) == "both"
    assert [(call.step, call.shown) for call in agents.calls[4:]] == [("repair", "installed"), ("review", "")]

    item = conflict("theirs again\n")

    assert (item["state"], "repairs are used up" in item["reason"]) == ("approved", True)
    assert (len(agents.calls), told.pull.draft) == (6, False)


def test_a_later_red_check_reopens_it(hosted, story, agents):
    told = approved(story, hosted)
    hosted.report(told.head, "nightly", "failed")
    agents.on("repair", edits("touch mend.txt"))

    told.patrol()

    assert told.run()["state"] == "approved"
    assert "mend.txt" in hosted.changed(told.branch)


def test_a_later_push_is_reviewed(github, story, agents):
    told = approved(story, github)
    pushed = github.push(told.branch, {"theirs.txt": "x"})

    told.patrol()

    assert pushed[:10] in told.run()["reason"]
    assert (told.head, len(agents.seen("review"))) == (pushed, 2)


@pytest.mark.parametrize("act", ["nothing", "red base", "retarget", "hold", "hold the issue", "close the issue"])
def test_it_leaves_alone_what_needs_nothing_or_a_person_has_taken_over(github, story, service, act):
    github.push("develop", {"next.txt": "x"})
    told = approved(story, github)
    before = told.item
    if act != "nothing":
        github.report(told.head, "ci", "failed")
        {
            "red base": lambda: github.report(github.branches()["main"], "ci", "failed"),
            "retarget": lambda: github.retarget(told.pull.number, "develop"),
            "hold": lambda: github.label_pull(told.pull.number, "spar:hold"),
            "hold the issue": lambda: github.label(told.number, "spar:hold"),
            "close the issue": lambda: github.close(told.number),
        }[act]()

    told.patrol()

    assert github.server.count("graphql/Observe") == 2
    assert (told.item, told.pull.draft) == (before, False)


def test_a_pull_request_closed_later_ends_the_item_and_keeps_its_branch(github, story):
    told = approved(story, github)
    github.close_pull(told.pull.number)

    told.patrol()

    assert told.run()["state"] == "cancelled"
    told.assert_untouched()


def test_closing_the_issue_ends_an_agent_that_is_running(local, story, service, agents):
    told = story(local, merge=False)
    agents.on("implement", edits("touch half-done.txt", agents.hold))
    told.start()
    agent = psutil.Process(until(lambda: sum(call.pid for call in agents.seen("implement"))))

    service.cli("issue", "close", service.NAME, told.number)

    agent.wait(120)
    assert "closed the issue" in told.end()["reason"]
    assert local.pulls() == []


def test_a_look_at_many_goes_batch_by_batch_and_is_followed_by_a_rest(github, service):
    service.add(github)
    numbers = [github.issue(f"Change {letter}") for letter in "ABC"]
    pulls = [item["pull_request"] for item in service.run().values()]
    among_many = """
from tasks.engine import patrol
from tasks.rules import waiting
patrol.BATCH, waiting.MANY, waiting.REST_FOR_MANY = 2, 1, waiting.REST_FOR_MANY * 100
patrol.patrol()
"""

    def look():
        service.sql("UPDATE tasks_repository SET patrolled_at = '2000-01-01'")
        service.cli("shell", "-v", 0, "-c", among_many)
        return service.states()

    look()
    for pull in pulls:
        github.close_pull(pull)
    assert look() == dict.fromkeys(numbers, "approved")

    service.sql("UPDATE tasks_schedule SET last_at = '2000-01-01'")
    assert look() == dict.fromkeys(numbers, "cancelled")


def test_nothing_is_reopened_in_a_repository_that_is_being_removed(github, story, service):
    told = approved(story, github)
    told.conflict()
    service.sql("UPDATE tasks_repository SET being_removed = TRUE")
    told.patrol()
    assert service.states() == {told.number: "approved"}

    service.sql("UPDATE tasks_repository SET being_removed = FALSE")
    told.patrol()
    assert service.states() != {told.number: "approved"}
