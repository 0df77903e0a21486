"""A repository's commit statuses, check suites and check runs. States are in GraphQL's words."""

import itertools
from dataclasses import dataclass, field

WORDS = {"pending": "PENDING", "passed": "SUCCESS", "failed": "FAILURE"}
GOOD = ("SUCCESS", "NEUTRAL", "SKIPPED")

_ids = itertools.count(1)


@dataclass
class Status:
    name: str
    state: str
    summary: str
    at: str
    id: int = field(default_factory=_ids.__next__)


@dataclass(eq=False)
class Suite:
    commit: str
    workflow: str | None  # None for another app's
    event: str
    state: str | None = None  # where its jobs do not tell
    id: int = field(default_factory=_ids.__next__)


@dataclass
class Job:
    suite: Suite
    name: str
    state: str
    log: str | None  # None once it has expired
    summary: str
    id: int = field(default_factory=_ids.__next__)


class Ci:
    def __init__(self):
        self.statuses, self.suites, self.jobs = {}, [], []

    def report(self, commit, name, state, summary, at):
        self.statuses.setdefault(commit, {})[name] = Status(name, state, summary, at)

    def suite(self, commit, workflow="CI", event="pull_request", anew=False):
        known = [s for s in self.suites if (s.commit, s.workflow, s.event) == (commit, workflow, event)]
        if known and not anew:
            return known[-1]
        self.suites.append(Suite(commit, workflow, event))
        return self.suites[-1]

    def latest(self, suite):
        return {job.name: job for job in self.jobs if job.suite is suite}

    def run(self, suite, name, state, log, summary):
        """Finishes the pending job of that name, or adds one. Earlier attempts stay on the commit."""
        job = self.latest(suite).get(name)
        if job and job.state == "PENDING":
            job.state, job.log, job.summary = state, log, summary
        else:
            self.jobs.append(Job(suite, name, state, log, summary))

    def outcome(self, suite):
        states = {job.state for job in self.latest(suite).values()}
        if suite.state or not states or "PENDING" in states:
            return suite.state or "PENDING"
        return "SUCCESS" if states <= set(GOOD) else "FAILURE"

    def rerun(self, suite, finish):
        for job in self.latest(suite).values():
            if job.state not in GOOD:
                self.run(suite, job.name, job.state if finish else "PENDING", job.log, job.summary)

    def has_passed(self, commit, name):
        jobs = {(j.suite.workflow, j.suite.event): j for j in self.jobs if (j.suite.commit, j.name) == (commit, name)}
        results = [*jobs.values(), *filter(None, [self.statuses.get(commit, {}).get(name)])]
        return bool(results) and all(result.state in GOOD for result in results)
