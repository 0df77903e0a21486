"""A commit's check runs, workflow runs and statuses, boiled down to the results that count now."""

from collections.abc import Iterator

from forge.github.graph import Json
from forge.snapshots import Check, CheckState

_FAILURES = ("FAILURE", "ERROR", "CANCELLED", "TIMED_OUT", "ACTION_REQUIRED", "STALE", "STARTUP_FAILURE")
_STATES: dict[str, CheckState] = {"SUCCESS": "passed", "NEUTRAL": "skipped", "SKIPPED": "skipped"}

_RUN = "databaseId event workflow { id name }"
RESULT_FIELDS = f"""__typename
    ... on StatusContext {{ id context state description targetUrl createdAt }}
    ... on CheckRun {{
        databaseId name status conclusion title permalink checkSuite {{ app {{ id }} workflowRun {{ {_RUN} }} }}
    }}"""
SUITE_FIELDS = f"status conclusion updatedAt workflowRun {{ {_RUN} url }}"


def handles(check: Check) -> tuple[str, str]:
    """The ids of its workflow run and of its check run. Either may be empty."""
    run, job, *_ = [*check.id.split(":"), ""]
    return run, job


def current_checks(results: list[Json], suites: list[Json]) -> tuple[Check, ...]:
    # An app that is installed and never reports leaves a suite queued for ever, so only workflows' suites count.
    workflows = sorted((suite for suite in suites if suite["workflowRun"]), key=_run_id)
    newest = {_trigger(suite): suite for suite in workflows}
    jobs = list(_jobs([result for result in results if result["__typename"] == "CheckRun"], newest))
    unexplained = (check for check in map(_workflow, newest.values()) if _adds_to(check, jobs))
    statuses = sorted((r for r in results if r["__typename"] == "StatusContext"), key=lambda r: r["createdAt"])
    return (*jobs, *unexplained, *{status["context"]: _status(status) for status in statuses}.values())


def _state(word: str | None) -> CheckState:
    return "failed" if word in _FAILURES else _STATES.get(word or "", "pending")


def _outcome(run: Json) -> CheckState:
    return _state(run["conclusion"]) if run["status"] == "COMPLETED" else "pending"


def _run_id(suite: Json) -> int:
    return int(suite["workflowRun"]["databaseId"]) if suite["workflowRun"] else 0


def _trigger(suite: Json) -> object:
    """A workflow that runs for both the push and the pull request has to pass both times."""
    run = suite["workflowRun"]
    return (run["workflow"]["id"], run["event"]) if run else (suite["app"] or {}).get("id")


def _jobs(runs: list[Json], newest: dict[object, Json]) -> Iterator[Check]:
    in_order = sorted(runs, key=lambda run: (_run_id(run["checkSuite"]), run["databaseId"]))
    for run in {(_trigger(run["checkSuite"]), run["name"]): run for run in in_order}.values():
        suite = run["checkSuite"]
        if run["conclusion"] == "CANCELLED" and _run_id(suite) < _run_id(newest.get(_trigger(suite)) or suite):
            continue  # it made way for a later run
        handle = f"{_run_id(suite) or ''}:{run['databaseId']}"
        yield Check(run["name"], _outcome(run), handle, run["title"] or _words(run), run["permalink"])


def _workflow(suite: Json) -> Check:
    run = suite["workflowRun"]
    handle = f"{run['databaseId']}::{suite['updatedAt']}"
    return Check(run["workflow"]["name"], _outcome(suite), handle, _words(suite), run["url"])


def _adds_to(workflow: Check, jobs: list[Check]) -> bool:
    """Jobs appear only as they become due, and a workflow that cannot start has none."""
    shown = {job.state for job in jobs if handles(job)[0] == handles(workflow)[0]}
    return workflow.state in ("pending", "failed") and workflow.state not in shown


def _words(run: Json) -> str:
    return str(run["conclusion"] or run["status"]).lower().replace("_", " ")


def _status(data: Json) -> Check:
    handle = f"::{data['id']}:{data['createdAt']}"
    return Check(data["context"], _state(data["state"]), handle, data["description"] or "", data["targetUrl"] or "")
