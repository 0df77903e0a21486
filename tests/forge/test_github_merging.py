import pytest

from forge.errors import MergeRefused, Outage
from tests.forge.conftest import forge_of, merge, propose, refusal_of, seen
from tests.support.github import GitHubHost, faults, run_github


@pytest.fixture
def forge(github):
    return forge_of(github)


@pytest.fixture
def pull(github, forge):
    return propose(github, forge)


def test_a_merge_after_an_observation_is_one_request(github, forge, pull):
    seen(forge, pull)
    github.server.requests.clear()

    merge(forge, pull)

    assert [request.name for request in github.server.requests] == ["pulls/merge"]


def test_nothing_is_sent_while_mergeability_is_unknown(github, forge, pull):
    github.unknown_for(pull.number, 3)

    assert refusal_of(forge, pull).kind == "stale"
    assert [seen(forge, pull).mergeable for _ in range(3)] == [None, None, True]
    assert github.server.count("pulls/merge") == 0


@pytest.mark.parametrize(
    ("meddle", "kind"),
    [
        (lambda host: host.push("work", {"more.txt": "x"}), "stale"),
        (lambda host: host.push("main", {"new.txt": "Else"}), "stale"),
        (lambda host: host.make_draft(1), "stale"),
        (lambda host: host.close_pull(1), "stale"),
        (lambda host: host.protect(checks=["approval app"]), "stale"),
        (lambda host: host.protect(reviews=1), "policy"),
        (lambda host: host.require_queue(), "policy"),
        (lambda host: host.repo.methods.remove("squash"), "policy"),
    ],
)
def test_githubs_own_refusal_at_the_last_moment_is_classified(github, forge, pull, meddle, kind):
    github.server.inject(faults.before(lambda: meddle(github)), on="pulls/merge")

    assert refusal_of(forge, pull).kind == kind
    assert (github.server.count("pulls/merge"), github.pulls()[0].state == "merged") == (1, False)


@pytest.mark.parametrize("rule", [{"checks": ["tests"]}, {"strict": True}, None])
def test_an_administrators_token_goes_round_no_rule(github, pull, rule):
    base = github.push("main", {"other.txt": "x"})
    github.protect(**rule) if rule else github.require_queue()

    refusal_of(forge_of(github, github.server.tokens["maintainer"]), pull)

    assert github.branches()["main"] == base


@pytest.mark.parametrize("code", [None, 500, 502])
def test_a_lost_reply_is_an_outage_and_the_merge_is_not_sent_again(github, forge, pull, code):
    github.server.inject(faults.lost_reply(code), on="pulls/merge")

    with pytest.raises(Outage):
        forge.merge(pull.number, pull.head, "squash", "A", "")
    assert (github.server.count("pulls/merge"), seen(forge, pull).state) == (1, "merged")


def test_the_queue_takes_only_the_named_head_and_gives_it_back(github, forge, pull):
    github.require_queue()
    head = github.push("work", {"more.txt": "x"})

    with pytest.raises(MergeRefused) as caught:
        forge.enqueue(pull.number, pull.head)
    assert (caught.value.kind, seen(forge, pull).needs_queue, seen(forge, pull).queued) == ("stale", True, False)
    for leave in (forge.dequeue, github.eject):
        forge.enqueue(pull.number, head)
        assert seen(forge, pull).queued
        leave(pull.number)
        github.run_queue()
        assert (seen(forge, pull).state, seen(forge, pull).queued) == ("open", False)
    forge.enqueue(pull.number, head)
    github.run_queue()
    assert (seen(forge, pull).state, seen(forge, pull).head, github.read("main", "more.txt")) == ("merged", head, "x")


def test_leaving_a_queue_that_has_just_merged_it_is_no_error(github, forge, pull):
    github.require_queue()
    forge.enqueue(pull.number, pull.head)
    github.server.inject(faults.before(github.run_queue), on="graphql/Dequeue")

    forge.dequeue(pull.number)

    assert seen(forge, pull).state == "merged"


def test_a_forks_pull_request_is_known_for_one(github, forge, tmp_path):
    fork = GitHubHost(github.server, tmp_path, empty=True)
    fork.git("fetch", "-q", github.git_dir, "main:main")
    fork.push("work", {"a": "a"})
    theirs = github.repo.open_pull(github.users["maintainer"], "work", "main", "A", "", fork=fork.repo)

    assert seen(forge, theirs).from_fork


def test_a_merge_into_another_branch_closes_no_issue(github, forge):
    issue = github.issue("A")
    github.push("release", {"r.txt": "x"})

    merge(forge, propose(github, forge, body=f"Closes #{issue}", base="release"))

    assert github.is_open(issue)
    forge.close_as_completed(issue)
    assert github.repo.thread(issue).state_reason == "completed"


def test_a_push_by_the_service_starts_ci_that_enterprise_server_reruns_and_merges(tmp_path, mirror_of):
    with run_github(description="ghes-3.17") as server:
        host = GitHubHost(server, tmp_path)
        forge, mirror = forge_of(host), mirror_of(host)
        host.on_push = lambda branch, commit: host.run_job(commit, branch, "failed", "It broke.")
        host.on_rerun = lambda commit: host.run_job(commit, "copy", "passed")
        host.push("work", {"a": "a"})
        mirror.push(mirror.fetch("work"), "copy", "")
        pull = forge.open_pull("copy", "main", "A", "", draft=False)

        [red] = seen(forge, pull).checks
        assert (forge.check_log(red), forge.rerun([red])) == ("It broke.", True)
        assert [check.state for check in seen(forge, pull).checks] == ["passed"]
        merge(forge, pull)
        assert host.read("main", "a") == "a"
