"""How a run stands."""

from typing import Any

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from tasks.engine.jobs import jobs_of
from tasks.models import AgentCall, Item, Run
from tasks.rules.states import LIVE, Wait
from tasks.rules.waiting import SHORT_WAIT


def items_of(run: Run) -> QuerySet[Item]:
    return (
        run.items.select_related("issue", "binding").defer("issue__body", "issue__comments").order_by("issue__number")
    )


def calls_of(run: Run) -> QuerySet[AgentCall]:
    """The calls made for the run's items since it began, triage included."""
    items = run.items.all()
    theirs = Q(item__in=items) | Q(wave__in=items.values("wave"))
    return AgentCall.objects.filter(theirs, started_at__gte=run.created_at)


def live_runs() -> QuerySet[Run]:
    started = Item.objects.filter(state__in=LIVE).values("run")
    return Run.objects.filter(pk__in=started).select_related("repository").order_by("pk")


def is_moving(run: Run) -> bool:
    """False once every item has ended, or waits on a person, a dependency or a long outage."""
    now = timezone.now()
    soon = Q(due_at__lte=now + SHORT_WAIT) & ~Q(item__waits_for=Wait.DEPENDENCY)
    return jobs_of(run).filter(soon | Q(due_at__lte=now) | ~Q(token="")).exists()


def run_json(run: Run) -> dict[str, Any]:
    items = list(items_of(run).annotate(call_count=Count("calls")))
    return {
        "id": run.pk,
        "repo": run.repository.name,
        "kind": run.kind,
        "finished": not any(item.live for item in items),
        "items": [
            {
                "number": item.issue.number,
                "title": item.issue.title,
                "state": item.state,
                "reason": item.reason,
                "waits_for": item.waits_for or None,
                "pull_request": item.bound.number if item.bound else None,
                "rounds": item.round,
                "agent_calls": item.call_count,
            }
            for item in items
        ],
    }
