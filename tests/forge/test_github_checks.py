import json
import tracemalloc
from contextlib import nullcontext

import pytest

from forge.errors import Outage, Refused
from tests.forge.conftest import forge_of, propose, seen, states
from tests.support.github import faults


@pytest.fixture
def forge(github):
    return forge_of(github)


@pytest.fixture
def pull(github, forge):
    return propose(github, forge)


def results(forge, pull):
    return sorted((check.name, check.state) for check in seen(forge, pull).checks)


def test_three_dozen_pull_requests_cost_one_request(github, forge, pull):
    numbers = [pull.number]
    for index in range(36):
        github.git("branch", f"copy-{index}", "work")
        numbers.append(github.open_pull(f"copy-{index}", ""))
    github.run_job(pull.head, "tests", "passed")
    github.protect(checks=["tests"])
    github.server.requests.clear()

    assert list(forge.observe(numbers[:36])) == numbers[:36]
    assert github.server.count() == github.server.count("graphql/Observe") == 1
    assert [states(found.checks) for found in forge.observe(numbers).values()] == [{"tests": "passed"}] * 37


def test_each_conclusion_has_its_meaning(github, forge, pull):
    failures = ("FAILURE", "CANCELLED", "TIMED_OUT", "ACTION_REQUIRED", "STALE", "STARTUP_FAILURE")
    meanings = {"SUCCESS": "passed", "NEUTRAL": "skipped", "SKIPPED": "skipped", "PENDING": "pending"}
    meanings |= dict.fromkeys(failures, "failed")
    for word in meanings:
        github.run_job(pull.head, word, word)
    for word in ("ERROR", "EXPECTED"):
        github.report(pull.head, word, word)

    assert states(seen(forge, pull).checks) == meanings | {"ERROR": "failed", "EXPECTED": "pending"}


@pytest.mark.parametrize("elsewhere", [{"workflow": "Other"}, {"event": "push"}, {"workflow": None}, None])
def test_a_pass_under_the_same_name_elsewhere_hides_no_failure(github, forge, pull, elsewhere):
    github.run_job(pull.head, "tests", "failed")
    if elsewhere:
        github.run_job(pull.head, "tests", "passed", **elsewhere)
    else:
        github.report(pull.head, "tests", "passed")

    assert results(forge, pull) == [("tests", "failed"), ("tests", "passed")]


def test_a_later_attempt_or_run_replaces_an_earlier_one(github, forge, pull):
    github.run_job(pull.head, "tests", "failed")
    github.run_job(pull.head, "tests", "passed")
    assert results(forge, pull) == [("tests", "passed")]

    github.run_job(pull.head, "matrix", "CANCELLED")
    github.run_job(pull.head, "tests", "pending", anew=True)
    assert results(forge, pull) == [("tests", "pending")]


@pytest.mark.parametrize(
    ("workflow", "jobs", "expected"),
    [
        (None, [], [("CI", "pending")]),
        ("PENDING", ["build"], [("CI", "pending"), ("build", "passed")]),
        ("STARTUP_FAILURE", [], [("CI", "failed")]),
        ("FAILURE", ["build"], [("CI", "failed"), ("build", "passed")]),
        ("SUCCESS", [], []),
    ],
)
def test_a_workflow_speaks_for_the_jobs_that_it_does_not_show(github, forge, pull, workflow, jobs, expected):
    github.repo.ci.suite(pull.head, workflow=None)  # an app that never reports
    github.repo.ci.suite(pull.head).state = workflow
    for name in jobs:
        github.run_job(pull.head, name, "passed")

    assert results(forge, pull) == expected


def test_long_lists_of_workflows_and_labels_come_whole(github, forge, pull):
    for index in range(101):
        github.run_job(pull.head, "tests", "passed", workflow=f"W{index}")
        github.label(pull.number, f"label {index}")
    github.repo.ci.suite(pull.head, workflow="Late")

    standing = seen(forge, pull)

    assert (len(standing.checks), len(standing.labels), states(standing.checks)["Late"]) == (102, 101, "pending")


def test_a_head_that_lags_is_shown_with_its_own_checks(github, forge, pull):
    github.report(pull.head, "tests", "failed")
    github.freeze_head(pull.number)
    github.report(github.push("work", {"more.txt": "x"}), "tests", "passed")

    assert (seen(forge, pull).head, results(forge, pull)) == (pull.head, [("tests", "failed")])


def test_a_rulesets_checks_are_required(github, forge, pull):
    github.protect(checks=["tests [linux]", "lint"], ruleset=True)

    assert seen(forge, pull).required == ("tests [linux]", "lint")


def test_check_runs_that_the_token_may_not_read_are_not_no_checks(github, forge, pull):
    github.report(pull.head, "lint", "passed")
    github.run_job(pull.head, "tests", "failed")
    github.users["bot"].reads_checks = False

    standing = seen(forge, pull)

    assert [check.state for check in standing.checks] == ["pending"]
    assert "classic token" in standing.checks_withheld
    github.users["bot"].reads_checks = True
    assert not seen(forge, pull).checks_withheld


@pytest.mark.parametrize(
    ("field", "said", "outcome"),
    [
        ("rules", "Upgrade to GitHub Pro or make this repository public to enable this feature.", ()),
        ("rules", "Resource not accessible by integration", ("pending",)),
        ("checkSuites", "Resource not accessible by integration", ("pending",)),
        ("labels", "Resource not accessible by integration", None),
        ("latestOpinionatedReviews", "Resource not accessible by integration", None),
    ],
)
def test_a_refused_part_never_reads_as_empty_unless_the_plan_lacks_it(github, forge, pull, field, said, outcome):
    def refuse_part(request, serve):
        error = {"type": "FORBIDDEN", "message": said, "path": ["repository", "n0", field]}
        return faults.Answer.json(200, json.loads(serve().body) | {"errors": [error]})

    github.server.inject(refuse_part)

    with pytest.raises(Refused) if outcome is None else nullcontext():
        standing = seen(forge, pull)
    assert outcome is None or tuple(check.state for check in standing.checks) == outcome


def test_a_query_that_timed_out_is_an_outage(github, forge, pull):
    github.server.inject(faults.graphql_error(None))

    with pytest.raises(Outage):
        forge.observe([pull.number])


def test_a_log_ends_at_its_error_and_is_fetched_without_any_credential(github, forge, pull, operator_home):
    (operator_home / ".netrc").write_text("machine 127.0.0.1 login someone password not-a-real-one\n")
    lines = ["\x1b[31mFAILED\x1b[0m test_é", "##[error]Exit code 1.", "Post job cleanup."]
    log = "\ufeff" + "".join(f"2026-01-02T03:04:05.0000000Z {line}\r\n" for line in lines)
    github.run_job(pull.head, "tests", "failed", log)

    assert forge.check_log(seen(forge, pull).checks[0]) == "FAILED test_é\n##[error]Exit code 1."


def test_a_huge_log_costs_little_memory(github, forge, pull):
    github.run_job(pull.head, "tests", "failed", b"a line of \xff noise\n" * 3_000_000 + b"The end")
    [check] = seen(forge, pull).checks

    tracemalloc.start()
    try:
        log, peak = forge.check_log(check), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert log.endswith("noise\nThe end") and len(log) == 2**16
    assert peak < 16 * 2**20


@pytest.mark.parametrize("case", ["expired", "store down", "another app"])
def test_without_a_log_the_check_runs_own_output_serves(github, forge, pull, case):
    workflow = None if case == "another app" else "CI"
    github.run_job(
        pull.head, "tests", "failed", None if case == "expired" else "x", "Line 3 is wrong", workflow=workflow
    )
    github.server.world.logs.status = 503

    log = forge.check_log(seen(forge, pull).checks[0])

    assert log.endswith("Line 3 is wrong") and "sig=" not in log
    assert ("not available" in log) == bool(workflow)


def test_each_workflow_run_is_asked_once_to_repeat_its_failed_jobs(github, forge, pull):
    asked = []
    github.on_rerun = asked.append
    for name, state in (("unit", "failed"), ("browser", "failed"), ("lint", "passed")):
        github.run_job(pull.head, name, state)
    github.run_job(pull.head, "outside", "failed", workflow=None)
    failed = [check for check in seen(forge, pull).checks if check.state == "failed"]

    assert forge.rerun(failed)

    after = seen(forge, pull).checks
    assert (asked, github.server.count("actions/re-run*")) == ([pull.head], 1)
    assert states(after) == {"unit": "pending", "browser": "pending", "lint": "passed", "outside": "failed"}
    assert [check.name for check in after if check.id in {old.id for old in failed}] == ["outside"]
    assert not forge.rerun(failed)  # it is still running
