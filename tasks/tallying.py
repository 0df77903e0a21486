"""Keeps the totals that Insights reads, so that a page adds up days and not items.

What each item added is kept. When it changes, that is taken off and it is counted afresh, so counting twice is safe.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import date

from django.db import Error as DatabaseError
from django.db import connection, transaction
from more_itertools import chunked

from tasks.engine.app import app
from tasks.models import AgentCall, Contribution, Finding, Item, Repository, Tally
from tasks.models.call import UNCOUNTED_CALL
from tasks.models.item import UNCOUNTED
from tasks.rules import insights
from tasks.rules.insights import SHARED, WEEK, Figures
from tasks.rules.states import State

BATCH = 500  # for one transaction, so that a long history does not hold up the workers
STINT_SECONDS, REST_SECONDS = 5, 0.05
Shares = dict[int, tuple[date, dict[str, Figures]]]  # for each row, its day and what it adds for each agent


@app.task(name="spar.tally")
def tally() -> None:
    """Counts in the background, so that a page finds little left. It rests between batches to let other writers in."""
    until = time.monotonic() + STINT_SECONDS
    with suppress(DatabaseError), closing(connection):
        while catch_up(BATCH) and time.monotonic() < until:
            time.sleep(REST_SECONDS)


def catch_up(most: int | None = None) -> int:
    """Counts the newest `most` items, and as many calls that have no item. Returns how many that leaves."""
    left = 0
    for kind, uncounted, to_owner, count in (
        ("item", Item.objects.filter(UNCOUNTED), "issue__repository", _of_items),
        ("call", AgentCall.objects.filter(UNCOUNTED_CALL), "repository", _of_calls),
    ):
        # With an order or a limit, either database would pass over the index of the uncounted and read every row.
        pks = sorted(uncounted.order_by().values_list("pk", flat=True), reverse=True)
        due, rows = defaultdict[int, list[int]](list), uncounted.model._default_manager
        for batch in chunked(pks[:most], BATCH):
            for owner, pk in rows.filter(pk__in=batch).values_list(to_owner, "pk"):
                due[owner].append(pk)
        for owner, repository in Repository.objects.only("pk").in_bulk(due).items():
            for batch in chunked(due[owner], BATCH):
                _recount(repository, kind, batch, count)
        left += len(pks) - len(pks[:most])
    return left


@transaction.atomic
def _recount(repository: Repository, kind: str, ids: list[int], count: Callable[[list[int]], Shares]) -> None:
    repository.lock()
    changes = defaultdict[tuple[int, date, str], list[Figures]](list)

    def add(day: date, agent: str, figures: Figures) -> None:
        changes[1, day, agent].append(figures)
        changes[WEEK, insights.monday(day), agent].append(figures)

    earlier, shares = Contribution.objects.filter(**{f"{kind}__in": ids}), count(ids)
    for day, by_agent in earlier.values_list("day", "by_agent"):
        for agent, values in by_agent.items():
            add(day, agent, Figures(*(-value for value in values)))
    for day, by_agent in shares.values():
        for agent, figures in by_agent.items():
            add(day, agent, figures)
    earlier.delete()
    Contribution.objects.bulk_create(
        Contribution(day=day, by_agent=by_agent, **{f"{kind}_id": pk}) for pk, (day, by_agent) in shares.items()
    )

    touched = Tally.objects.filter(repository=repository, days__in=(1, WEEK), start__in={key[1] for key in changes})
    for days, start, agent, *values in touched.values_list("days", "start", "agent", *Figures._fields):
        changes[days, start, agent].append(Figures(*values))
    touched.delete()
    Tally.objects.bulk_create(
        Tally(repository=repository, days=days, start=start, agent=agent, **figures._asdict())
        for (days, start, agent), parts in changes.items()
        if any(figures := insights.rounded(insights.total(parts)))
    )


def _of_items(ids: list[int]) -> Shares:
    items = Item.objects.filter(pk__in=ids)
    items.update(counted=True)  # first, so that a change from here on is noticed
    spent, authors = defaultdict[int, list[Figures]](list), {}
    calls = AgentCall.objects.filter(item__in=ids).order_by("pk")
    for pk, step, agent, cost, charged in calls.values_list("item", "step", "agent", "cost_usd", "charged"):
        spent[pk].append(insights.of_call(cost, charged=charged))
        if step == "implement" and charged:
            authors[pk] = agent

    shares: Shares = {}
    columns = ("pk", "ended_at", "state", "round", "landed", "binding", "parent__kind")
    for pk, ended_at, state, rounds, landed, binding, parent in items.values_list(*columns):
        if ended_at:
            in_spec, begun = parent == "spec", (bool(binding) and state != State.SPLIT) or pk in authors
            outcome = insights.of_item(state, rounds, landed=landed, begun=begun, in_spec=in_spec)
            author = SHARED if in_spec else authors.get(pk, SHARED)
            shares[pk] = ended_at.date(), {author: insights.total([outcome, *spent[pk]])}

    findings = Finding.objects.filter(item__in=list(shares)).order_by()
    for pk, agent, status, in_scope in findings.values_list("item", "raised_by", "status", "in_scope"):
        by_agent = shares[pk][1]
        by_agent[agent] = insights.total(
            [by_agent.get(agent, Figures()), insights.of_finding(status, in_scope=in_scope)]
        )
    return shares


def _of_calls(ids: list[int]) -> Shares:
    """Triage's and screening's, which belong to no item."""
    calls = AgentCall.objects.filter(pk__in=ids)
    calls.update(counted=True)
    return {
        pk: (started_at.date(), {SHARED: insights.of_call(cost, charged=charged)})
        for pk, started_at, cost, charged in calls.values_list("pk", "started_at", "cost_usd", "charged")
    }
